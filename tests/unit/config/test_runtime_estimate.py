import pytest

from evenscan.config import runtime_estimate
from evenscan.config.recipes import compose_params

CLASS_COUNTS = {"common": 900, "rare": 100}
SMALL_MODELS = [
    "classifier={network: dl_crc, weights: random, frozen_groups: 0}",
    "gan.size=7",
    "arms=[{name: injected}]",
    "search.strategy=none",
]


@pytest.fixture(autouse=True)
def fix_device_speed(monkeypatch):
    monkeypatch.setattr(runtime_estimate, "_measure_flops_per_second", lambda device_config: 1e10)


def estimate_with(*assignments):
    params = compose_params({}, "quick", assignments=[*SMALL_MODELS, *assignments])
    return runtime_estimate.estimate_runtime(params, CLASS_COUNTS)


def test_disabled_stages_take_no_time():
    estimate = estimate_with("gan.enabled=false", "balance.siir=0", "crossval.enabled=false")
    assert estimate.gan_seconds == estimate.search_seconds == estimate.crossval_seconds == 0
    assert estimate.total_seconds == pytest.approx(estimate.train_seconds + estimate.other_seconds)


def test_estimate_is_proportional_to_the_number_of_training_runs():
    base = estimate_with("gan.tuning_images=0")
    scaled = estimate_with(
        "gan={tuning_images: 0, per_fold: true}", "crossval.seeds=2", "train.repeats=2"
    )
    assert scaled.gan_seconds == pytest.approx(4 * base.gan_seconds)  # all data and three folds
    assert scaled.crossval_seconds == pytest.approx(2 * base.crossval_seconds)
    assert scaled.train_seconds == pytest.approx(3 * base.train_seconds)
    assert base.gan_seconds > 0
