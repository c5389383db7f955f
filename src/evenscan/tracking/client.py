"""Construction of the MLflow client, and classification of its errors."""

import logging
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException, RestException
from requests import RequestException
from requests.exceptions import RetryError
from urllib3.exceptions import ReadTimeoutError

from evenscan.errors import UserError, iterate_causes
from evenscan.tracking.local_store import check_database, prepare_local_store
from evenscan.tracking.store_uri import check_store_uris, remove_credentials
from evenscan_mlflow_plugin import get_database_path

DEFAULT_ENVIRONMENT = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # MLflow's default of 7 takes four minutes to fail
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",  # seconds without any data; MLflow's default is 120
    "MLFLOW_HTTP_RESPECT_RETRY_AFTER_HEADER": "false",  # it could block a stage for hours
}
TRANSIENT_STATUS_CODES = (408, 429, 500, 502, 503, 504)  # those on which MLflow retries a read
STATUS_MESSAGE_PATTERN = re.compile(r"(?:failed with error code|too many) (\d{3}) ")
MAX_REASON_LENGTH = 200


def open_client(project_root: Path) -> MlflowClient:
    """Return a client for the server in MLFLOW_TRACKING_URI, or else the project's mlflow.db."""
    check_store_uris()
    _select_store(project_root)
    return MlflowClient()


def is_local_store() -> bool:
    """Check whether the store that `open_client` opened is a file on this machine."""
    return bool(mlflow.get_tracking_uri().startswith("sqlite:"))


def describe_connection_error(error: BaseException) -> str:
    """Return a message if `error` means that the tracking server is down or busy, else ""."""
    tracking_uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    if not tracking_uri.startswith("http"):
        return ""
    subject = f"The tracking server in MLFLOW_TRACKING_URI, {remove_credentials(tracking_uri)},"
    causes = list(iterate_causes(error))
    for cause in causes:
        if isinstance(cause, RequestException) and not _has_same_host(cause, tracking_uri):
            return ""
        status_code = _get_status_code(cause)
        if status_code in TRANSIENT_STATUS_CODES:
            is_json_response = isinstance(cause, RestException)
            reason = str(cause)[:MAX_REASON_LENGTH] if is_json_response else f"HTTP {status_code}"
            return f"{subject} is unavailable ({reason})."
        if isinstance(cause, RequestException) and cause.response is None:
            if any(isinstance(other_cause, ReadTimeoutError) for other_cause in causes):
                return f"{subject} did not respond within MLFLOW_HTTP_REQUEST_TIMEOUT."
            return f"{subject} cannot be reached."
    return ""


def is_authorization_error(error: BaseException) -> bool:
    """Check whether `error` was caused by HTTP status 401 or 403 from the tracking server."""
    return any(
        isinstance(cause, MlflowException) and cause.get_http_status_code() in (401, 403)
        for cause in iterate_causes(error)
    )


def download_model(project_root: Path, model_uri: str, output_directory: str) -> Path:
    """Download a model such as `models:/NAME@champion`, and return its directory."""
    _select_store(project_root)  # any registry can serve a download
    try:
        return Path(mlflow.artifacts.download_artifacts(model_uri, dst_path=output_directory))
    except MlflowException as error:
        message = f"Could not download {model_uri}: {error.message}"
        raise UserError(describe_connection_error(error) or message) from error


def _select_store(project_root: Path) -> None:
    """Set this process's tracking URI, and the defaults of MLflow's HTTP client."""
    logging.getLogger("mlflow").setLevel(logging.WARNING)
    for name, value in DEFAULT_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    tracking_uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    database_path = get_database_path(tracking_uri)
    if database_path and database_path.is_file():
        check_database(database_path)
    mlflow.set_tracking_uri(tracking_uri or prepare_local_store(project_root))


def _has_same_host(error: RequestException, uri: str) -> bool:
    """Check whether the failed request, if it is known, went to the host of `uri`."""
    if error.request is None:
        return True
    return urlsplit(str(error.request.url)).hostname == urlsplit(uri).hostname


def _get_status_code(error: BaseException) -> int | None:
    """Return the HTTP status of the response that `error` reports, if it reports one."""
    if isinstance(error, RequestException) and error.response is not None:
        return error.response.status_code
    if isinstance(error, RestException):  # a JSON body; 500 unless it has an MLflow error code
        return int(error.get_http_status_code())
    if isinstance(error, MlflowException | RetryError):  # only their messages have the status
        match = STATUS_MESSAGE_PATTERN.search(str(error))
        return int(match[1]) if match else None
    return None
