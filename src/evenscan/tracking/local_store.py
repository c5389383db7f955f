"""The project's own MLflow store: mlflow.db, with its artifacts in mlruns/evenscan."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from sqlalchemy.engine import URL

from evenscan.errors import UserError, iterate_causes
from evenscan.utils.atomic_io import write_atomically
from evenscan_mlflow_plugin import ARTIFACT_DIRECTORY, URI_SCHEME, get_database_path

DATABASE_FILE_NAME = "mlflow.db"
CREATION_LOCK = ".evenscan/mlflow.lock"
BUSY_TIMEOUT_SECONDS = 60
DAMAGED_DATABASE_MESSAGES = ("database disk image is malformed", "file is not a database")
DAMAGED_DATABASE_FIX = (
    "Restore it from a backup, or move it away to start a new one without the earlier runs and "
    "model versions."
)
ARTIFACT_URI_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def prepare_local_store(project_root: Path) -> str:
    """Create or migrate the project's database, and return its tracking URI."""
    database_path = project_root / DATABASE_FILE_NAME
    tracking_uri = _format_tracking_uri(database_path)
    if database_path.exists():
        check_database(database_path)
        _migrate_artifact_uris(database_path)
    else:
        with FileLock(project_root / CREATION_LOCK):
            if not database_path.exists():
                _create_database(database_path)
    return tracking_uri


def check_database(database_path: Path) -> None:
    """Raise `UserError` if an existing file is truncated, or is not a SQLite database."""
    message = f"{database_path} is damaged. {DAMAGED_DATABASE_FIX}"
    try:
        with closing(sqlite3.connect(database_path, BUSY_TIMEOUT_SECONDS)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")
            (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    except sqlite3.DatabaseError as error:
        if is_damaged_database_error(error):
            raise UserError(message) from error
        raise
    if database_path.stat().st_size % page_size:  # SQLite pads a truncated last page with zeros
        raise UserError(message)


def is_damaged_database_error(error: BaseException) -> bool:
    """Check whether SQLite's report of a damaged file caused `error`."""
    return any(
        message in str(cause)
        for cause in iterate_causes(error)
        for message in DAMAGED_DATABASE_MESSAGES
    )


def _create_database(database_path: Path) -> None:
    """Create the database atomically. MLflow cannot open one whose creation was interrupted."""
    # MLflow keeps its connection open, which prevents the cleanup on Windows.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        template_path = Path(temporary_directory, DATABASE_FILE_NAME)
        MlflowClient(_format_tracking_uri(template_path)).search_experiments()
        with write_atomically(database_path) as temporary_path:
            shutil.copyfile(template_path, temporary_path)


def _migrate_artifact_uris(database_path: Path) -> None:
    """Give the `file:` URIs that release 0.1 stored the `evenscan:` scheme, in one transaction.

    MLflow has no API that changes an artifact location. Other programs' artifacts are left alone,
    and a database with nothing to migrate is only read.
    """
    pattern = f"file://*/{ARTIFACT_DIRECTORY}/*"
    with closing(sqlite3.connect(database_path, BUSY_TIMEOUT_SECONDS)) as connection, connection:
        table_names = connection.execute("SELECT name FROM sqlite_master").fetchall()
        if ("experiments",) not in table_names:  # MLflow creates the tables of an empty file
            return
        query = "SELECT 1 FROM experiments WHERE artifact_location GLOB ?"
        if connection.execute(query, [pattern]).fetchone() is None:
            return
        for table, column in ARTIFACT_URI_COLUMNS:
            connection.execute(
                f"UPDATE {table} SET {column} = ? || substr({column}, instr({column}, ':')) "
                f"WHERE {column} GLOB ?",
                [URI_SCHEME, pattern],
            )


def _format_tracking_uri(database_path: Path) -> str:
    tracking_uri = URL.create("sqlite", database=database_path.as_posix()).render_as_string()
    if get_database_path(tracking_uri) != database_path.resolve():
        raise UserError(
            f"SQLAlchemy before 2.1 cannot open {database_path}. Upgrade it, or move the project "
            "to a path without `?`."
        )
    return tracking_uri
