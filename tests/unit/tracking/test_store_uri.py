import pytest

from evenscan.errors import UserError
from evenscan.tracking.store_uri import STORE_URI_VARIABLES, check_store_uris


@pytest.mark.parametrize("variable", STORE_URI_VARIABLES)
@pytest.mark.parametrize(
    "uri",
    [
        "databricks",
        "databricks://profile",
        "databricks-uc",
        "https://token:secret@example.cloud.databricks.com/",
    ],
)
def test_databricks_uri_is_rejected(monkeypatch, variable, uri):
    monkeypatch.setenv(variable, uri)
    with pytest.raises(UserError, match=f"{variable} is .* not support Databricks") as error_info:
        check_store_uris()
    assert "secret" not in str(error_info.value)


@pytest.mark.parametrize("uri", ["", "http://127.0.0.1/databricks", "sqlite:///databricks.db"])
def test_other_uris_are_accepted(monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    check_store_uris()
