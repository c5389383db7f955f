import subprocess
from unittest.mock import Mock

import pytest

from evenscan.cli.logging_setup import LOG_LEVEL_VARIABLE
from evenscan.cli.run import STDERR_FILE_DESCRIPTOR
from evenscan.evaluation.registration import Registration, RegistrationDecision
from evenscan.pipeline import paths
from evenscan.utils.records import write_json


@pytest.fixture
def dvc_call(tmp_path, monkeypatch):
    """Create a minimal project, and replace the DVC subprocess with a mock."""
    (tmp_path / paths.PARAMS).write_text("seed: 0\n")
    mock_call = Mock(return_value=0)
    monkeypatch.setattr(subprocess, "call", mock_call)
    return mock_call


def write_results(project_directory, champion_version):
    registration = Registration(
        name="scans",
        version=2,
        package_hash="",
        decision=RegistrationDecision.NOT_PROMOTED,
        reason="",
        champion=champion_version,
    )
    write_json(project_directory / paths.REGISTRATION, registration)
    (project_directory / paths.SUMMARY).write_text("The summary.\n")


@pytest.mark.parametrize(
    ("flags", "expected_level", "expected_dvc_stdout"),
    [
        ([], "INFO", STDERR_FILE_DESCRIPTOR),
        (["--verbose"], "DEBUG", STDERR_FILE_DESCRIPTOR),
        (["--quiet"], "WARNING", subprocess.DEVNULL),
    ],
)
def test_log_level_is_passed_to_stages_and_results_are_always_printed(
    invoke_cli, tmp_path, dvc_call, flags, expected_level, expected_dvc_stdout
):
    write_results(tmp_path, champion_version=1)
    assert "The summary." in invoke_cli("run", *flags).stdout
    assert dvc_call.call_args.kwargs["env"][LOG_LEVEL_VARIABLE] == expected_level
    assert dvc_call.call_args.kwargs["stdout"] == expected_dvc_stdout


@pytest.mark.parametrize(
    ("champion_version", "expected_uri"), [(1, "models:/scans@champion"), (None, "models:/scans/2")]
)
def test_serve_command_uses_the_champion_if_there_is_one(
    invoke_cli, tmp_path, dvc_call, champion_version, expected_uri
):
    write_results(tmp_path, champion_version)
    assert f"mlflow models serve -m {expected_uri} " in invoke_cli("run").stdout


def test_failed_pipeline_returns_its_exit_code_and_prints_no_results(invoke_cli, dvc_call):
    dvc_call.return_value = 255
    result = invoke_cli("run")
    assert result.exit_code == 255
    assert result.stdout == ""
