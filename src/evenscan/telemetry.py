"""Opt out of the usage reporting of dependencies. Bundled in model packages."""

import os

TELEMETRY_OPT_OUTS = {
    "DO_NOT_TRACK": "true",  # read by MLflow and Hugging Face, besides their own variables
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def disable_telemetry() -> None:
    """Set each variable of `TELEMETRY_OPT_OUTS` that the user has not set.

    evenscan handles patient data, so no dependency may report usage unless the user opts in.
    Call this before importing the libraries, which read the variables on import. Child processes
    inherit them.
    """
    for name, value in TELEMETRY_OPT_OUTS.items():
        os.environ.setdefault(name, value)
