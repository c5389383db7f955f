import logging

import pytest

from evenscan.cli import init
from evenscan.cli.logging_setup import LOG_LEVEL_VARIABLE
from evenscan.errors import UserError

VERBOSE_OUTPUT = "detail\nprogress\nWarning: problem\n"
DEFAULT_OUTPUT = "progress\nWarning: problem\n"
QUIET_OUTPUT = "Warning: problem\n"


@pytest.fixture(autouse=True)
def replace_init_with_logging_stub(monkeypatch):
    def log_at_each_level(project_directory):
        logger = logging.getLogger("evenscan.stub")
        logger.debug("detail")
        logger.info("progress")
        logger.warning("problem")
        print("result")

    monkeypatch.setattr(init, "init_project", log_at_each_level)


@pytest.mark.parametrize(
    ("arguments", "expected_stderr"),
    [
        (["init", "."], DEFAULT_OUTPUT),
        (["--verbose", "init", "."], VERBOSE_OUTPUT),
        (["init", ".", "--verbose"], VERBOSE_OUTPUT),
        (["--quiet", "init", "."], QUIET_OUTPUT),
        (["init", "--quiet", "."], QUIET_OUTPUT),
    ],
)
def test_flags_set_the_level_before_and_after_the_command_name(
    invoke_cli, arguments, expected_stderr
):
    result = invoke_cli(*arguments)
    assert result.stderr == expected_stderr
    assert result.stdout == "result\n"


def test_environment_variable_sets_the_level_unless_a_flag_is_given(invoke_cli, monkeypatch):
    monkeypatch.setenv(LOG_LEVEL_VARIABLE, "warning")
    assert invoke_cli("init", ".").stderr == QUIET_OUTPUT
    assert invoke_cli("init", ".", "--verbose").stderr == VERBOSE_OUTPUT


def test_invalid_environment_variable_is_rejected(invoke_cli, monkeypatch):
    monkeypatch.setenv(LOG_LEVEL_VARIABLE, "loud")
    with pytest.raises(UserError, match=r"EVENSCAN_LOG_LEVEL is 'loud'.*DEBUG, INFO, WARNING"):
        invoke_cli("init", ".")


def test_verbose_and_quiet_are_mutually_exclusive(invoke_cli):
    with pytest.raises(UserError, match="mutually exclusive"):
        invoke_cli("--verbose", "init", ".", "--quiet")


def test_messages_are_not_duplicated_by_root_handlers_or_repeated_commands(invoke_cli, monkeypatch):
    root_records = []
    root_handler = logging.Handler()
    root_handler.emit = root_records.append
    monkeypatch.setattr(logging.root, "handlers", [root_handler])
    root_level = logging.root.level

    invoke_cli("init", ".", "--verbose")
    assert invoke_cli("init", ".").stderr == DEFAULT_OUTPUT
    assert root_records == []
    assert logging.root.handlers == [root_handler]
    assert logging.root.level == root_level
