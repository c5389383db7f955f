"""Run commands in subprocesses that never outlive the test, even if it fails or times out."""

import os
import resource
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def start_process(command, max_file_bytes=resource.RLIM_INFINITY, **popen_options):
    """Yield a `Popen` in a new process group, and kill the group and its descendants afterwards.

    Args:
        command: The program and its arguments.
        max_file_bytes: Writing past this file size fails, as on a full disk.
        popen_options: Passed to `subprocess.Popen`.
    """

    def prepare_child():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background shell's jobs ignore SIGINT
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, resource.RLIM_INFINITY))

    with subprocess.Popen(
        command, start_new_session=True, preexec_fn=prepare_child, **popen_options
    ) as process:
        try:
            yield process
        finally:
            _kill_process_tree(process)


def run_command(*command, exit_code=0, **popen_options):
    """Run a command, assert its exit code, and return a `CompletedProcess` with text output."""
    # Files, not pipes: reading a pipe would block on a daemon that has inherited it.
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        with start_process(command, stdout=stdout, stderr=stderr, **popen_options) as process:
            process.wait()
        stdout.seek(0)
        stderr.seek(0)
        result = subprocess.CompletedProcess(
            command, process.returncode, stdout.read(), stderr.read()
        )
    assert result.returncode == exit_code, f"{command}\n{result.stdout}\n{result.stderr}"
    return result


def _kill_process_tree(process):
    descendants = []
    if process.poll() is None:
        descendants = psutil.Process(process.pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):  # macOS denies signals to zombies
        os.killpg(process.pid, signal.SIGKILL)
    for descendant in descendants:  # these may have started process groups of their own
        with suppress(psutil.NoSuchProcess):
            descendant.kill()
