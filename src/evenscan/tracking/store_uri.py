"""Validation of the MLflow store's address. It neither imports MLflow nor opens a connection."""

import os
import re
from urllib.parse import urlsplit

from evenscan.errors import UserError

STORE_URI_VARIABLES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")
DATABRICKS_SCHEME_PATTERN = re.compile(r"databricks(-uc)?(:|$)")
DATABRICKS_DOMAINS = (".databricks.com", ".azuredatabricks.net")


def check_store_uris() -> None:
    """Raise `UserError` if the environment selects Databricks for tracking or as the registry."""
    for variable in STORE_URI_VARIABLES:
        uri = os.environ.get(variable, "")
        host_name = urlsplit(uri).hostname or ""
        if DATABRICKS_SCHEME_PATTERN.match(uri) or host_name.endswith(DATABRICKS_DOMAINS):
            raise UserError(
                f"{variable} is {remove_credentials(uri)}, but evenscan does not support "
                "Databricks. Set it to an MLflow server, or unset it to use the project's "
                "mlflow.db."
            )


def remove_credentials(uri: str) -> str:
    """Return `uri` without its user name and password."""
    return re.sub(r"//[^/]*@", "//", uri)
