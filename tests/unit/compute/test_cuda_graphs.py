"""Capture and replay of a step as a CUDA graph."""

import pytest
import torch

from evenscan.compute.cuda_graphs import wrap_with_cuda_graph
from support.cuda import requires_cuda, select_cuda_device

pytestmark = requires_cuda


@pytest.mark.parametrize(("is_synchronizing", "expected_call_count"), [(False, 2), (True, 5)])
def test_step_is_replayed_unless_it_synchronizes_the_gpu(is_synchronizing, expected_call_count):
    device = select_cuda_device().device
    call_count = 0

    def double_value(value):
        nonlocal call_count
        call_count += 1
        if is_synchronizing:
            value.item()
        return 2 * value

    wrapped_step = wrap_with_cuda_graph(double_value, device)
    outputs = [wrapped_step(torch.tensor(value, device=device)) for value in range(5)]

    assert [int(output) for output in outputs] == [0, 2, 4, 6, 8]
    assert call_count == expected_call_count  # a replayed step runs in warm-up and capture only
