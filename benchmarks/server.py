"""Run `mlflow models serve` on a free loopback port."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import requests

HOST = "127.0.0.1"
REQUEST_TIMEOUT_SECONDS = 600
POLL_INTERVAL_SECONDS = 0.2


@dataclass(frozen=True)
class ModelServer:
    """A running scoring server.

    Attributes:
        launcher: The `mlflow` process. The worker that handles requests is a descendant of it.
    """

    url: str
    launcher: psutil.Process

    def post(self, **request_options: Any) -> requests.Response:
        """Send a request to /invocations, with the options of `requests.post`."""
        url = f"{self.url}/invocations"
        return requests.post(url, timeout=REQUEST_TIMEOUT_SECONDS, **request_options)

    def measure_memory_megabytes(self) -> dict[str, float]:
        """Return the resident memory of the `worker`, and of `all` processes with the launchers."""
        descendants = self.launcher.children(recursive=True)
        (worker,) = [process for process in descendants if process.net_connections()]
        total_bytes = sum(process.memory_info().rss for process in [self.launcher, *descendants])
        return {"worker": round(worker.memory_info().rss / 1e6), "all": round(total_bytes / 1e6)}


@contextmanager
def serve_model(model_uri: str | Path, **popen_options: Any) -> Iterator[ModelServer]:
    """Start a server, yield it once it responds, and kill its processes afterwards."""
    port = _find_free_port()
    command = ["mlflow", "models", "serve", "-m", str(model_uri), "--env-manager", "local"]
    launcher = psutil.Popen([*command, "-p", str(port)], stdout=subprocess.DEVNULL, **popen_options)
    server = ModelServer(f"http://{HOST}:{port}", launcher)
    try:
        while not _is_responding(server):
            exit_code = launcher.poll()
            if exit_code is not None:
                raise RuntimeError(f"The server of {model_uri} exited with code {exit_code}.")
            time.sleep(POLL_INTERVAL_SECONDS)
        yield server
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in launcher.children(recursive=True):
                process.kill()
        with suppress(psutil.NoSuchProcess):
            launcher.kill()
        launcher.wait()


def _find_free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def _is_responding(server: ModelServer) -> bool:
    try:
        requests.get(f"{server.url}/ping", timeout=REQUEST_TIMEOUT_SECONDS)
    except requests.ConnectionError:
        return False
    return True
