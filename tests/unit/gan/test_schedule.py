"""The phases of progressive growing."""

import pytest

from evenscan.gan.config import GanConfig
from evenscan.gan.schedule import build_schedule


@pytest.mark.parametrize(
    ("network", "is_fine_tuning", "expected_phases"),
    [
        ("progressive", False, [(7, 10), (14, 20), (28, 30)]),
        ("progressive", True, [(28, 5)]),
        ("dense", False, [(28, 30)]),
        ("dense", True, [(28, 5)]),
    ],
)
def test_schedule_lists_image_sizes_and_counts(network, is_fine_tuning, expected_phases):
    config = GanConfig(network=network, size=28, images=[10, 20, 30, 40], tuning_images=5)
    schedule = build_schedule(config, is_fine_tuning=is_fine_tuning)
    assert [(phase.image_size, phase.image_count) for phase in schedule] == expected_phases
    assert schedule[0].get_fade_in_alpha(step=1) is None


def test_later_phase_fades_in_during_configured_fraction_of_its_steps():
    config = GanConfig(size=14, images=[8, 15], batch_sizes=[2, 2], critic_steps=2, fade_in=0.5)
    _, phase = build_schedule(config, is_fine_tuning=False)
    alphas = [phase.get_fade_in_alpha(step) for step in range(1, phase.step_count + 1)]
    assert alphas == [0.25, 0.75, None, None]
