"""Helpers for tests that start processes and servers."""

import socket
import time

import psutil


def wait_until(condition, process=None, timeout_seconds=240):
    """Poll `condition` and return its first truthy value. Fail if `process` exits before that."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s"
        assert process is None or process.poll() is None, f"{process.args} exited early"
        time.sleep(0.01)
    return value


def is_alive(process):
    """Check that a `psutil.Process` exists and is not a zombie."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_port_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
