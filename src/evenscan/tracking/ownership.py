"""Which project owns a registered model's name. This module does not import MLflow."""

import sqlite3
from contextlib import closing
from pathlib import Path

from evenscan.errors import UserError

PROJECT_TAG = "project"  # of the registered model; its value is `PatientKey.project_id`


def check_owner_id(model_name: str, owner_id: str | None, project_id: str) -> None:
    """Raise `UserError` if the model has an `owner_id` other than `project_id`."""
    if owner_id not in (None, project_id):
        raise UserError(
            f"The registered model `{model_name}` belongs to another project, or this project's "
            ".evenscan/patient.key was deleted or replaced. Copy the key of the project that "
            "registered the model to that path, or choose another data.name. If that key is lost, "
            f"delete the model's `{PROJECT_TAG}` tag in MLflow."
        )


def read_local_owner_id(database_path: Path, model_name: str) -> str | None:
    """Read the model's owner from an MLflow SQLite store, in about a millisecond.

    Returns:
        None if the model has no owner, or the database is missing, empty or damaged. Opening the
        store with MLflow reports any damage.
    """
    if not database_path.is_file():
        return None
    query = "SELECT value FROM registered_model_tags WHERE name = ? AND key = ?"
    try:
        with closing(sqlite3.connect(database_path)) as connection:
            row = connection.execute(query, [model_name, PROJECT_TAG]).fetchone()
    except sqlite3.DatabaseError:
        return None
    return str(row[0]) if row else None
