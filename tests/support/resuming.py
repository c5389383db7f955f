"""Helpers that test whether interrupted work resumes exactly."""

import torch

from evenscan.compute.checkpoint import CheckpointManager

MAX_START_COUNT = 100


def run_with_interruptions(function, checkpoint_path):
    """Call `function(checkpoint)` until it returns, interrupting it after every checkpoint save.

    Returns:
        The function's result, and the number of times that it was started.
    """

    def interrupt():
        raise KeyboardInterrupt

    for start_count in range(1, MAX_START_COUNT):
        checkpoint = CheckpointManager(checkpoint_path, interval_seconds=0, on_save=interrupt)
        try:
            return function(checkpoint), start_count
        except KeyboardInterrupt:
            torch.manual_seed(start_count)  # a new process has another RNG state
    raise AssertionError(f"{function} did not finish in {MAX_START_COUNT} starts")


def assert_bitwise_equal(actual, expected):
    """Compare tensors, arrays, or containers of them, with no tolerance."""
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
