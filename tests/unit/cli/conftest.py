import pytest
from typer.testing import CliRunner

from evenscan.cli import app
from evenscan.cli.logging_setup import LOG_LEVEL_VARIABLE


@pytest.fixture
def invoke_cli(tmp_path, monkeypatch):
    """Return a function that runs a command in this process, with `tmp_path` as the project."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(LOG_LEVEL_VARIABLE, raising=False)

    def invoke(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return invoke
