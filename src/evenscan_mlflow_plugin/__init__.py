"""An MLflow artifact repository for `evenscan:` URIs, which stay valid when a project moves.

MLflow stores absolute artifact paths. An `evenscan:` URI is such a path inside a project's
`mlruns/evenscan`, and is resolved relative to the `mlflow.db` that is in use.

Every program that imports MLflow loads this plug-in. It is therefore a separate top-level package
without side effects: importing `evenscan` would set that program's telemetry variables.
"""

from pathlib import Path
from typing import Any

URI_SCHEME = "evenscan"
ARTIFACT_DIRECTORY = "mlruns/evenscan"
SQLITE_PREFIX = "sqlite:///"


def format_artifact_uri(directory: Path) -> str:
    """Return the `evenscan:` URI of an absolute path inside `ARTIFACT_DIRECTORY`."""
    return URI_SCHEME + directory.as_uri().removeprefix("file")


def get_database_path(tracking_uri: str) -> Path | None:
    """Return the absolute path of the file in a `sqlite:` URI, or None for any other URI."""
    if not tracking_uri.startswith(SQLITE_PREFIX):
        return None
    from sqlalchemy.engine import make_url  # whether it decodes the path depends on its version

    return Path(make_url(tracking_uri).database or "").resolve()


def create_artifact_repository(
    artifact_uri: str, tracking_uri: str | None = None, **options: Any
) -> Any:
    """Return a local artifact repository for an `evenscan:` URI. This is the entry point."""
    # MLflow loads its plug-ins while it is being imported.
    from mlflow import get_tracking_uri
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

    file_uri = _resolve_file_uri(artifact_uri, tracking_uri or get_tracking_uri())
    return LocalArtifactRepository(file_uri, tracking_uri, **options)


def _resolve_file_uri(artifact_uri: str, tracking_uri: str) -> str:
    """Prefer the location beside the tracking database to the absolute path in `artifact_uri`."""
    recorded_uri = "file" + artifact_uri.removeprefix(URI_SCHEME)
    _, separator, relative_path = recorded_uri.rpartition(f"/{ARTIFACT_DIRECTORY}/")
    database_path = get_database_path(tracking_uri)
    if not separator or database_path is None:
        return recorded_uri
    artifact_directory = database_path.parent / ARTIFACT_DIRECTORY
    if not artifact_directory.is_dir():
        return recorded_uri
    relocated_uri = f"{artifact_directory.as_uri()}/{relative_path}"
    belongs_to_another_project = _is_existing(recorded_uri) and not _is_existing(relocated_uri)
    return recorded_uri if belongs_to_another_project else relocated_uri


def _is_existing(file_uri: str) -> bool:
    from mlflow.utils.file_utils import local_file_uri_to_path

    return Path(local_file_uri_to_path(file_uri)).exists()
