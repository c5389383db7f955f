"""Tiny arms and an in-memory run logger, for tests that train without a project."""

from collections import defaultdict

from evenscan.compute.run_logger import RunLogger
from evenscan.experiments.arms import ArmConfig, resolve_arms
from evenscan.imbalance.config import BalanceConfig
from evenscan.models.config import ClassifierConfig
from evenscan.utils.config import flatten_dict

TINY_CLASSIFIER = ClassifierConfig(
    network="test_resnet", weights="random", frozen_groups=0, batch_size=8
)
TINY_DAG_OVERRIDES = {"network": "topology", "topology": {"blocks": ["100101"], "widths": [8]}}
TINY_BUDGET = {"size": 32, "epochs": 1, "max_epoch_images": 16}


def make_arm(name="baseline", classifier=None, **balance):
    """Return an arm of `TINY_CLASSIFIER` that injects nothing unless `balance` sets `siir`."""
    config = ArmConfig(name=name, classifier=classifier or {}, balance={"siir": 0.0, **balance})
    [arm] = resolve_arms([config], TINY_CLASSIFIER, BalanceConfig())
    return arm


class RecordingLogger(RunLogger):
    """Stores the events of a tree of runs by run path, with `/` between the names."""

    def __init__(self, path=(), parent=None):
        super().__init__(path)
        self.events = parent.events if parent else defaultdict(list)
        self.ended_runs = parent.ended_runs if parent else set()

    def emit_event(self, event):
        self.events["/".join(self.path)].append(event)

    def get_child(self, name, **tags):
        return RecordingLogger((*self.path, name), self)

    def end(self):
        self.ended_runs.add("/".join(self.path))

    def get_values(self, kind, run_path=""):
        """Return the last value of each dotted key of a run's `params` or `metrics`."""
        values = {}
        for event in self.events[run_path]:
            if event.kind == kind:
                values |= flatten_dict(event.values)
        return values

    def get_tags(self, run_path=""):
        """Return the tags that were set on a run after its creation."""
        return {event.key: event.value for event in self.events[run_path] if event.kind == "tag"}
