import os

import pytest
from hypothesis import HealthCheck, settings

from evenscan.compute.config import ComputeConfig

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Tests never use the tracking server, the project or the log level of whoever runs them.
for name in "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "DVC_ROOT", "EVENSCAN_LOG_LEVEL":
    os.environ.pop(name, None)


@pytest.fixture(scope="session")
def cpu_device():
    from evenscan.compute.device import select_device

    return select_device(ComputeConfig(device="cpu", precision="fp32"))
