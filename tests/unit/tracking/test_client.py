import os
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests
from mlflow.exceptions import MlflowException

from evenscan.tracking.client import describe_connection_error, open_client
from evenscan.tracking.runs import BufferedMlflowClient

JSON_BODY = b'{"message": "upstream failure"}'


@pytest.fixture(autouse=True)
def disable_retry_delays(project_root):
    """Set variables that `project_root` restores."""
    os.environ["MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR"] = "0"
    os.environ["MLFLOW_HTTP_REQUEST_BACKOFF_JITTER"] = "0"


@contextmanager
def start_mock_server(status_code, body=b"<html></html>"):
    """Yield a tracking server on loopback. Its `status_code` and `body` can be changed."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(server.status_code)
            self.send_header("Retry-After", "3600")
            self.end_headers()
            self.wfile.write(server.body)

        do_GET = do_PUT = do_POST  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status_code = status_code
        server.body = body
        os.environ["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.mark.timeout(30)
@pytest.mark.parametrize("body", [b"<html></html>", JSON_BODY])
@pytest.mark.parametrize("status_code", [429, 502, 503, 504])
@pytest.mark.parametrize("method_name", ["get_experiment", "create_experiment"])
def test_call_is_queued_until_the_server_recovers(
    project_root, caplog, method_name, status_code, body
):
    """MLflow retries a read itself but not a write, and raises different errors for the two."""
    results = []
    with start_mock_server(status_code, body) as server:
        buffered_client = BufferedMlflowClient(project_root, "chest")
        method = getattr(buffered_client.client, method_name)
        buffered_client.enqueue_call(lambda: results.append(method("1")))
        assert results == []
        assert "is unavailable" in caplog.text
        assert f"HTTP {status_code}" in caplog.text or "upstream failure" in caplog.text

        server.status_code = 200
        server.body = b"{}"
        buffered_client.flush()
    assert len(results) == 1


@pytest.mark.parametrize(
    ("status_code", "body"),
    [(404, b"<html></html>"), (400, b'{"error_code": "INVALID_PARAMETER_VALUE"}')],
)
def test_rejected_call_is_raised(project_root, status_code, body):
    with start_mock_server(status_code, body):
        buffered_client = BufferedMlflowClient(project_root, "chest")
        with pytest.raises(MlflowException):
            buffered_client.enqueue_call(lambda: buffered_client.client.create_experiment("1"))


def test_server_that_never_responds_times_out_in_about_a_minute(project_root):
    with socket.create_server(("127.0.0.1", 0)) as server:
        os.environ["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{server.getsockname()[1]}"
        client = open_client(project_root)
        attempt_count = int(os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"]) + 1
        assert attempt_count * int(os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"]) <= 60

        os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"] = "1"
        with pytest.raises(MlflowException) as error_info:
            client.create_experiment("chest")
    assert "MLFLOW_HTTP_REQUEST_TIMEOUT" in describe_connection_error(error_info.value)


def test_failure_of_another_server_is_not_attributed_to_the_tracking_server():
    os.environ["MLFLOW_TRACKING_URI"] = "http://127.0.0.1:5000"
    request = requests.Request("GET", "http://hub.invalid/weights")
    assert describe_connection_error(requests.ConnectionError(request=request)) == ""
