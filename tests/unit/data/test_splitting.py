import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenscan.data.config import SplitConfig
from evenscan.data.splits import EXCLUDED, HOLDOUT, SPLIT_NAMES, TRAINING, VALIDATION
from evenscan.data.splitting import find_split_errors, split_images
from evenscan.errors import UserError
from support.factories import make_store_index

seeds = st.integers(0, 10**6)
patient_lists = st.lists(st.sampled_from(["", *"abcdefghijklmnop"]), min_size=1, max_size=80)

IS_EXPECTED_HOLDOUT = np.arange(200) >= 150


def make_splits(index, **config_values):
    return split_images(index, SplitConfig(**config_values))


@given(seeds, patient_lists, patient_lists)
def test_adding_images_keeps_existing_assignments(seed, old_patients, new_patients):
    old_index = make_store_index(len(old_patients), patients=old_patients)
    new_index = make_store_index(len(new_patients), start=1000, patients=new_patients)
    combined_index = pd.concat([new_index, old_index], ignore_index=True)
    old_rows = make_splits(combined_index, seed=seed).table.iloc[len(new_index) :]
    expected_rows = make_splits(old_index, seed=seed).table
    pd.testing.assert_frame_equal(old_rows.reset_index(drop=True), expected_rows)


@given(seeds, st.lists(st.integers(0, 12), min_size=30, max_size=30), st.integers(2, 6))
def test_whole_group_goes_to_last_split_of_its_images(seed, groups, max_reserved):
    ungrouped_table = make_splits(make_store_index(30), seed=seed).table
    index = make_store_index(30, group=groups)
    table = make_splits(index, seed=seed, max_reserved=max_reserved).table

    assert (table.groupby("group")[["part", "fold", "reserved"]].nunique() == 1).all(axis=None)
    ungrouped_split_indices = ungrouped_table["part"].map(SPLIT_NAMES.index)
    expected_split_indices = ungrouped_split_indices.groupby(groups).transform("max")
    assert table["part"].map(SPLIT_NAMES.index).equals(expected_split_indices)
    assert (table[table["reserved"]]["label"].value_counts() <= max_reserved).all()


@given(seeds, st.integers(1, 59))
def test_assignments_do_not_depend_on_which_images_are_stored(seed, stored_count):
    index = make_store_index(60, group=np.arange(60) % 25)
    limited_index = index.assign(taken=np.arange(60) < stored_count)
    expected_table = make_splits(index, seed=seed).table.iloc[:stored_count]
    pd.testing.assert_frame_equal(make_splits(limited_index, seed=seed).table, expected_table)


def test_split_sizes_match_configured_fractions():
    splits = make_splits(make_store_index(6000))
    fractions = [len(splits.get_indices(split_name)) / 6000 for split_name in SPLIT_NAMES]
    assert fractions == pytest.approx([0.15, 0.15, 0.7], abs=0.02)
    reserved_counts = splits.table["label"].iloc[splits.reserved_indices].value_counts()
    assert reserved_counts["common"] == SplitConfig().max_reserved
    assert reserved_counts["rare"] == pytest.approx(1500 * 0.7 / 2, rel=0.1)


def test_folds_partition_the_unreserved_training_images():
    splits = make_splits(make_store_index(600), folds=4)
    test_indices = np.concatenate([splits.get_fold_test_indices(fold) for fold in splits.folds])
    all_indices = sorted([*test_indices, *splits.reserved_indices])
    assert all_indices == splits.get_indices(TRAINING).tolist()
    for fold in splits.folds:
        train_indices = set(splits.get_fold_train_indices(fold))
        assert train_indices.issuperset(splits.reserved_indices)
        assert train_indices.isdisjoint(splits.get_fold_test_indices(fold))


parametrize_explicit_holdout = pytest.mark.parametrize(
    ("columns", "config_values"),
    [
        ({"test": IS_EXPECTED_HOLDOUT}, {}),
        ({"site": np.where(IS_EXPECTED_HOLDOUT, "South", "North")}, {"holdout_sites": ["south."]}),
        (
            {"date": np.where(IS_EXPECTED_HOLDOUT, "20240630", "2024-06-29 10:00")},
            {"holdout_from": "2024-06-30"},
        ),
        (
            {"date": np.where(IS_EXPECTED_HOLDOUT, "01/07/2024", "07/01/2024")},
            {"holdout_from": "2024-06-30", "date_format": "%d/%m/%Y"},
        ),
    ],
    ids=["predefined test set", "site", "year-first date", "custom date format"],
)


@parametrize_explicit_holdout
def test_explicit_holdout_replaces_random_fraction(columns, config_values):
    splits = make_splits(make_store_index(200, **columns), **config_values)
    random_splits = make_splits(make_store_index(200))
    assert np.array_equal(splits.get_indices(HOLDOUT), np.flatnonzero(IS_EXPECTED_HOLDOUT))
    assert set(splits.get_indices(VALIDATION)) <= set(random_splits.get_indices(VALIDATION))


@parametrize_explicit_holdout
def test_other_images_of_held_out_groups_are_excluded(columns, config_values):
    patients = [f"patient {number % 180}" for number in range(200)]  # 0-19 recur as 180-199
    splits = make_splits(make_store_index(200, patients=patients, **columns), **config_values)
    assert np.array_equal(splits.get_indices(HOLDOUT), np.flatnonzero(IS_EXPECTED_HOLDOUT))
    assert splits.get_indices(EXCLUDED).tolist() == list(range(20))
    assert not splits.table.iloc[:20][["fold", "reserved"]].any(axis=None)
    (warning,) = splits.get_warnings()
    assert warning.startswith("20 images (common: 15, rare: 5) are in no split")


def test_predefined_test_set_is_excluded_if_a_site_is_held_out():
    sites = np.where(IS_EXPECTED_HOLDOUT, "South", "North")
    index = make_store_index(200, site=sites, test=np.arange(200) < 10)
    splits = make_splits(index, holdout_sites=["South"])
    assert np.array_equal(splits.get_indices(HOLDOUT), np.flatnonzero(IS_EXPECTED_HOLDOUT))
    assert splits.get_indices(EXCLUDED).tolist() == list(range(10))


def test_random_holdout_excludes_no_image():
    assert make_splits(make_store_index(200, group=np.arange(200) % 50)).get_warnings() == []


def test_error_counts_excluded_images_of_class_that_is_too_small():
    index = make_store_index(200, test=IS_EXPECTED_HOLDOUT, group=np.arange(200) % 50)
    assert "150 images" in find_split_errors(make_splits(index), SplitConfig())[-1]


def test_ambiguous_date_raises():
    with pytest.raises(UserError, match=r"`01/07/2024` is ambiguous.*split\.date_format"):
        make_splits(make_store_index(9, date="01/07/2024"), holdout_from="2024-06-30")


def test_unknown_holdout_site_raises():
    with pytest.raises(UserError, match=r"`West`\. Sites: \['North'\]"):
        make_splits(make_store_index(9, site="North"), holdout_sites=["West"])


def test_error_names_class_that_is_too_small_to_split():
    splits = make_splits(make_store_index(400, label=["tiny"] * 3 + ["large"] * 397))
    (error,) = find_split_errors(splits, SplitConfig())
    assert "`tiny` is too small to split: its 3 images" in error


@given(seeds, st.integers(1, 60))
def test_thinning_limits_training_images_and_keeps_evaluation_images(seed, class_limit):
    index = make_store_index(400)
    full_splits = make_splits(index, seed=seed)
    thinned_splits = make_splits(index, seed=seed, thin={"common": class_limit})
    common_indices = set(np.flatnonzero(index["label"] == "common"))
    training_indices = set(thinned_splits.get_indices(TRAINING))

    kept_indices = common_indices & training_indices
    assert len(kept_indices) == class_limit
    assert common_indices & set(thinned_splits.reserved_indices) == kept_indices
    assert set(full_splits.get_indices(TRAINING)) - common_indices <= training_indices
    for fold in full_splits.folds:
        assert common_indices & set(thinned_splits.get_fold_train_indices(fold)) == kept_indices
        assert np.array_equal(
            thinned_splits.get_fold_test_indices(fold), full_splits.get_fold_test_indices(fold)
        )
    for split_name in (HOLDOUT, VALIDATION):
        assert np.array_equal(
            thinned_splits.get_indices(split_name), full_splits.get_indices(split_name)
        )


@pytest.mark.parametrize(("class_limit", "expected_class"), [(20, "common"), (150, "rare")])
def test_rare_class_accounts_for_thinning(class_limit, expected_class):
    splits = make_splits(make_store_index(400), thin={"common": class_limit})
    assert splits.get_rare_class("rare") == expected_class


def test_thinning_unknown_class_is_an_error():
    splits = make_splits(make_store_index(400))
    (error,) = find_split_errors(splits, SplitConfig(thin={"Rare": 5}))
    assert "split.thin names ['Rare'], but the classes are ['common', 'rare']" in error
