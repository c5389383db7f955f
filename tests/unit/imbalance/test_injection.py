"""The injection equations, checked against the paper's tables, and the drawing from pools."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenscan.data.datasets import WeightedDataset
from evenscan.errors import UserError
from evenscan.imbalance.config import BalanceConfig
from evenscan.imbalance.injection import (
    compute_class_deficits,
    compute_injection_counts,
    compute_injection_weights,
    inject_synthetic_images,
)
from support.classifier_inputs import make_blank_dataset

PAPER_TABLE_1_COUNTS = {"COVID": 3616, "Viral": 1345, "Opacity": 6012, "Normal": 10192}


def inject_blank_images(real_counts, pool_counts, **config_values):
    real_dataset = make_blank_dataset(real_counts)
    pool = make_blank_dataset(pool_counts)
    config = BalanceConfig(**config_values)
    return inject_synthetic_images(real_dataset, ["common", "rare"], pool, config, seed=0)


def test_deficits_and_weights_match_table_2_of_the_paper():
    deficits = compute_class_deficits(PAPER_TABLE_1_COUNTS)
    weights = compute_injection_weights(PAPER_TABLE_1_COUNTS, {})
    assert list(deficits.values()) == [6576, 8847, 4180, 0]
    assert [round(weight, 2) for weight in weights.values()] == [0.34, 0.45, 0.21, 0]


def test_counts_follow_equations_6_and_7_of_the_paper():
    counts = compute_injection_counts(PAPER_TABLE_1_COUNTS, BalanceConfig(siir=0.2))
    assert counts == {"COVID": 1775, "Viral": 2388, "Opacity": 1128, "Normal": 0}


@given(st.lists(st.integers(1, 5000), min_size=2, max_size=6), st.floats(0, 0.9), st.floats(0.1, 9))
def test_siir_is_the_synthetic_fraction_for_any_class_factor(class_sizes, siir, factor):
    real_counts = {str(label): size for label, size in enumerate(class_sizes)}
    config = BalanceConfig(siir=siir, class_factors={"0": factor})
    counts = compute_injection_counts(real_counts, config)
    assert sum(counts.values()) == round(siir * sum(class_sizes) / (1 - siir))
    assert min(counts.values()) >= 0


def test_balanced_classes_get_equal_weights():
    assert compute_injection_weights({"a": 9, "b": 9}, {}) == {"a": 0.5, "b": 0.5}


def test_class_factor_multiplies_the_weight():
    weights = compute_injection_weights({"a": 1, "b": 1, "c": 9}, {"a": 3})
    assert weights == {"a": 0.75, "b": 0.25, "c": 0}


@pytest.mark.parametrize(
    ("class_factors", "expected_message"),
    [({"typo": 2}, r"names \['typo'\]"), ({"a": 0}, r"positive factor to one of \['a'\]")],
)
def test_invalid_class_factors_are_rejected(class_factors, expected_message):
    with pytest.raises(UserError, match=expected_message):
        compute_injection_weights({"a": 1, "b": 9}, class_factors)


@pytest.mark.parametrize(
    ("siir", "injected_count", "repeated_counts"), [(0.2, 5, {}), (0.6, 30, {"rare": 20})]
)
def test_images_repeat_only_after_the_pool_is_exhausted(siir, injected_count, repeated_counts):
    result = inject_blank_images([15, 5], [10, 10], siir=siir, even_shares=False)
    _, synthetic_dataset = result.dataset.datasets
    assert synthetic_dataset.labels.tolist() == [1] * injected_count
    assert len(set(synthetic_dataset.indices)) == min(injected_count, 10)
    assert result.injected_counts == {"common": 0, "rare": injected_count}
    assert result.repeated_counts == repeated_counts
    assert set(result.dataset.sampling_weights) == {1}


def test_real_images_fill_the_target_size_of_a_class_with_an_empty_pool():
    result = inject_blank_images([15, 5], [10, 0], siir=0.2, even_shares=False)
    assert result.injected_counts == {"common": 0, "rare": 0}
    assert result.repeated_counts == {}
    assert result.dataset.get_effective_class_counts(2).tolist() == [15, 10]


def test_even_shares_gives_every_class_the_same_synthetic_fraction():
    dataset = inject_blank_images([700, 100], [200, 200], siir=0.2).dataset
    indices = dataset.sample_indices(10_000, np.random.default_rng(0))
    labels = dataset.labels[indices]
    is_synthetic = indices >= len(dataset.real_dataset)

    assert (labels == 1).mean() == pytest.approx(0.3, abs=0.01)  # the size from the equations
    for label in (0, 1):
        assert is_synthetic[labels == label].mean() == pytest.approx(0.2, abs=0.01)
    assert set(indices) == set(range(1000))


@pytest.mark.parametrize(
    ("dari_below", "dari", "injected_count"), [(0.1, 1, 0), (0.11, 0.5, 50), (0.11, 2, 200)]
)
def test_dari_injects_only_into_classes_below_its_threshold(dari_below, dari, injected_count):
    result = inject_blank_images([900, 100], [300, 300], siir=0, dari=dari, dari_below=dari_below)
    _, synthetic_dataset = result.dataset.datasets
    assert synthetic_dataset.labels.tolist() == [1] * injected_count
    assert set(result.dataset.sampling_weights) == {1}


@given(st.integers(1, 50), st.integers(1, 200))
def test_no_image_repeats_before_all_have_been_sampled(image_count, sample_count):
    dataset = WeightedDataset.from_datasets(make_blank_dataset([image_count]))
    indices = dataset.sample_indices(sample_count, np.random.default_rng(0))
    assert len(indices) == sample_count
    assert np.ptp(np.bincount(indices, minlength=image_count)) <= 1
