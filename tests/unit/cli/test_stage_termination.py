"""A stage terminates with the DVC process that started it, through any shell, and no other."""

import shlex
import subprocess
import sys
import time

import psutil
import pytest

from evenscan.utils.process_pool import POLL_INTERVAL_SECONDS
from support.processes import is_alive, wait_until

STAGE_SCRIPT = """
import os
from evenscan.cli.stage import terminate_on_dvc_exit
terminate_on_dvc_exit()
print(os.getpid(), flush=True)
os.read(0, 1)
"""
PARENT_SCRIPT = "import subprocess, sys; subprocess.run(sys.argv[1], shell=True)"


@pytest.mark.parametrize(
    ("command_template", "should_terminate"),
    [
        pytest.param("export DVC_STAGE=train; exec {}", True, id="direct child"),
        pytest.param(
            "export DVC_STAGE=train; exec sh -c '\"$@\"; true' sh {}", True, id="through a shell"
        ),
        pytest.param("exec {}", False, id="not started by DVC"),
    ],
)
def test_stage_terminates_only_if_dvc_started_it(command_template, should_terminate):
    stage_command = command_template.format(shlex.join([sys.executable, "-c", STAGE_SCRIPT]))
    parent_command = [sys.executable, "-c", PARENT_SCRIPT, stage_command]
    with subprocess.Popen(parent_command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        stage = psutil.Process(int(parent.stdout.readline()))
        time.sleep(POLL_INTERVAL_SECONDS)
        assert is_alive(stage)
        parent.kill()
        if should_terminate:
            wait_until(lambda: not is_alive(stage), timeout_seconds=60)
        else:
            time.sleep(3 * POLL_INTERVAL_SECONDS)
            assert is_alive(stage)
