import importlib
import os

import evenscan
from evenscan.telemetry import TELEMETRY_OPT_OUTS


def test_importing_evenscan_sets_the_opt_outs_that_the_user_has_not_set(monkeypatch):
    for name in TELEMETRY_OPT_OUTS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    importlib.reload(evenscan)
    values = {name: os.environ.get(name) for name in TELEMETRY_OPT_OUTS}
    assert values == TELEMETRY_OPT_OUTS | {"RAY_USAGE_STATS_ENABLED": "1"}
