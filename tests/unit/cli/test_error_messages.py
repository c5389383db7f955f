import errno
import os
import threading
from concurrent.futures.process import BrokenProcessPool
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from evenscan.cli.error_messages import describe_environment_error


def get_tracking_server_error(status_code):
    """Return the exception that MLflow raises when a local server responds with `status_code`."""

    class ErrorHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status_code)

    with HTTPServer(("127.0.0.1", 0), ErrorHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(MlflowException) as exception_info:
            MlflowClient(f"http://127.0.0.1:{server.server_port}").get_experiment("1")
    return exception_info.value


@pytest.mark.parametrize("status_code", [401, 403])
def test_authorization_error_names_the_credential_variables(status_code):
    description = describe_environment_error(get_tracking_server_error(status_code))
    assert "MLFLOW_TRACKING_TOKEN" in description


def test_other_server_errors_have_no_description():
    assert describe_environment_error(get_tracking_server_error(404)) is None


def test_disk_full_error_is_found_in_the_cause_chain():
    error = RuntimeError("could not save")
    error.__cause__ = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert "Free some disk space" in describe_environment_error(error)


@pytest.mark.parametrize("error", [MemoryError(), BrokenProcessPool()])
def test_memory_errors_name_the_fix(error):
    assert "raise the memory limit" in describe_environment_error(error)


def test_database_damage_that_is_found_late_names_the_fix():
    error = RuntimeError("(sqlite3.DatabaseError) database disk image is malformed")
    assert "backup" in describe_environment_error(error)
