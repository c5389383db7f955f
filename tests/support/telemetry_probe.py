"""Load the model package at argv[1] as a server does, and print the telemetry state as JSON.

Nothing is sent, even if the package fails to opt out: the MLflow client that could receive events
is a mock, and the import of ONNX Runtime fails unless its telemetry is already disabled.
"""

import json
import os
import sys
from unittest.mock import Mock

import mlflow.pyfunc
import pandas as pd
from mlflow.telemetry import client, utils


def check_onnxruntime_import(event, arguments):
    is_onnxruntime_import = event == "import" and arguments[0] == "onnxruntime"
    if is_onnxruntime_import and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        raise AssertionError("onnxruntime was imported before ORT_DISABLE_TELEMETRY was set")


def main():
    package_directory = sys.argv[1]
    assert "onnxruntime" not in sys.modules
    sys.addaudithook(check_onnxruntime_import)

    # MLflow creates no client under pytest. Give it the state that it has in a server.
    mock_client = Mock(config=None)
    client._MLFLOW_TELEMETRY_CLIENT = mock_client
    client.TelemetryClient = lambda: mock_client
    utils._IS_IN_CI_ENV_OR_TESTING = False
    assert not utils.is_telemetry_disabled()

    model = mlflow.pyfunc.load_model(package_directory)
    model.predict(pd.DataFrame(model.input_example))
    state = {
        "has_mlflow_client": client.get_telemetry_client() is not None,
        "mlflow_event_count": mock_client.add_record.call_count,
        "has_imported_onnxruntime": "onnxruntime" in sys.modules,
        "has_imported_evenscan": "evenscan" in sys.modules,
        "ray_usage_stats": os.environ["RAY_USAGE_STATS_ENABLED"],
    }
    json.dump(state, sys.stdout)


if __name__ == "__main__":
    main()
