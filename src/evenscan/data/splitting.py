"""Assigns each group of images to a split and a fold by a seeded hash.

An image's *split key* is its patient digest or, without a patient, its content hash. Assignments
are hashes of the split key, so adding unrelated images moves no image to another split or fold.
"""

import re
from datetime import date, datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenscan.data.config import SplitConfig
from evenscan.data.datasets import Indices
from evenscan.data.splits import (
    EXCLUDED,
    HOLDOUT,
    MERGED_GROUP_PREFIX,
    SPLIT_DISPLAY_NAMES,
    SPLIT_NAMES,
    TRAINING,
    VALIDATION,
    DataSplits,
)
from evenscan.data.text import normalize_category, truncate_list
from evenscan.errors import UserError
from evenscan.utils.seeding import hash_to_unit_interval

MAX_LISTED_ERRORS = 20  # a label column of free text has a class for each image

# Hash inputs. Changing one reassigns the images of every existing project.
SPLIT_SALT = "part"
FOLD_SALT = "fold"
RESERVED_SALT = "reserved"

# 2024-06-30, 2024/6/30, 2024.06.30 or 20240630, optionally followed by a time.
_YEAR_FIRST_DATE_PATTERN = re.compile(
    r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))(?:[ T].*)?"
)


def split_images(index: pd.DataFrame, config: SplitConfig) -> DataSplits:
    """Split the stored images.

    If the test set is a site, a period or the source's own, it has exactly those images, and the
    other images of their groups are excluded from every split.

    Args:
        index: `ImageStore.index`. Its images that are not stored also take part in assigning their
            groups, so `ingest.max_per_class` and `ingest.classes` move no image.
        config: The split parameters.

    Raises:
        UserError: If `holdout_sites` or `holdout_from` does not apply to the images.
    """
    stored_images = index[index["taken"]]
    is_holdout = _find_explicit_holdout(index, config)
    representatives = _select_group_representatives(index, config, is_holdout is None)
    representatives = representatives.loc[stored_images["group"]]
    split_keys = representatives["split_key"]

    split_names = np.array(SPLIT_NAMES)[representatives["split_index"]]
    if is_holdout is not None:
        # Moving the rest of a group to the test set would mix other sites or periods into it.
        held_out_groups = index["group"][is_holdout | index["test"]]
        split_names = np.select(
            [is_holdout[index["taken"]], stored_images["group"].isin(held_out_groups)],
            [HOLDOUT, EXCLUDED],
            default=split_names,
        )
    table = stored_images[["id", "label", "labels", "group"]].assign(part=split_names)
    is_training = (table["part"] == TRAINING).to_numpy()
    fold_indices = (_hash_keys(split_keys, config.seed, FOLD_SALT) * config.folds).astype(int)
    table["fold"] = np.where(is_training, 1 + fold_indices, 0)
    sort_keys = pd.Series(_hash_keys(split_keys, config.seed, RESERVED_SALT), table.index)
    table["reserved"] = _select_reserved_images(table, sort_keys.where(is_training), config)
    table["thinned"] = _select_thinned_images(table, sort_keys.where(is_training), config)
    return DataSplits(table)


def find_split_errors(splits: DataSplits, config: SplitConfig) -> list[str]:
    """Return an error message for each class that is missing from a split or a fold.

    This can happen because hashing stratifies only approximately. Unknown classes in `config.thin`
    are also reported.
    """
    label_tuples = splits.table["labels"]
    classes_by_subset = {
        subset_name: set(label_tuples.iloc[indices].explode())
        for subset_name, indices in _get_required_subsets(splits, config).items()
    }
    images_by_class = splits.table.explode("labels").groupby("labels")
    class_names = list(images_by_class.groups)

    errors = []
    unknown_classes = sorted(set(config.thin) - set(class_names))
    if unknown_classes:
        errors.append(f"split.thin names {unknown_classes}, but the classes are {class_names}.")
    for class_name, images in images_by_class:
        missing_subsets = [
            subset_name
            for subset_name, subset_classes in classes_by_subset.items()
            if class_name not in subset_classes
        ]
        if missing_subsets:
            errors.append(
                f"The class `{class_name}` is too small to split: its {len(images):,} images, in "
                f"{images['group'].nunique():,} groups, leave none for "
                f"{', '.join(missing_subsets)}. Add images, lower split.folds ({config.folds}), "
                f"change split.seed ({config.seed}), or merge or drop the class in ingest.labels."
            )
    if errors:
        # Excluded images can be the cause.
        return truncate_list(errors, MAX_LISTED_ERRORS) + splits.get_warnings()
    return []


def _hash_keys(split_keys: "pd.Series[str]", seed: int, salt: str) -> NDArray[np.float64]:
    """Hash each split key to a uniformly distributed number in [0, 1)."""
    return np.array([hash_to_unit_interval(seed, salt, split_key) for split_key in split_keys])


def _select_group_representatives(
    index: pd.DataFrame, config: SplitConfig, has_random_holdout: bool
) -> pd.DataFrame:
    """Assign each image to a split, and select the image that determines each group's assignment.

    If the images of a group fall into several splits, the whole group goes to the last of them in
    the order holdout, validation, training. That rule would send most groups with several split
    keys to training, so a group that DICOM ids have merged follows the image that its id names.

    Returns:
        A table indexed by group id, with `split_key` and `split_index` (into `SPLIT_NAMES`).
    """
    split_keys = index["patient"].where(index["patient"] != "", index["id"])
    hash_values = _hash_keys(split_keys, config.seed, SPLIT_SALT)
    is_holdout = has_random_holdout & (hash_values < config.holdout)
    validation_end = config.holdout + config.validation
    is_validation = (hash_values >= config.holdout) & (hash_values < validation_end)
    split_indices = np.select(
        [is_holdout, is_validation],
        [SPLIT_NAMES.index(HOLDOUT), SPLIT_NAMES.index(VALIDATION)],
        default=SPLIT_NAMES.index(TRAINING),
    )
    assignments = pd.DataFrame(
        {"group": index["group"], "split_key": split_keys, "split_index": split_indices}
    )
    assignments["is_anchor"] = index["group"] == MERGED_GROUP_PREFIX + index["id"]
    sorted_assignments = assignments.sort_values(["is_anchor", "split_index", "split_key"])
    return sorted_assignments.drop_duplicates("group", keep="last").set_index("group")


def _select_reserved_images(
    table: pd.DataFrame, sort_keys: "pd.Series[float]", config: SplitConfig
) -> "pd.Series[bool]":
    """Reserve whole groups for the GANs, up to `config.max_reserved` images per class.

    `sort_keys` is uniform in [0, 1), equal within a group, and NaN outside the training set.
    """
    candidate_keys = sort_keys.where(sort_keys < config.reserved)
    # Tied images get the highest of their ranks, so a group that crosses the limit is excluded.
    ranks = candidate_keys.groupby(table["label"]).rank("max")
    is_within_limit = ranks <= config.max_reserved
    return is_within_limit.groupby(table["group"]).transform("all")


def _select_thinned_images(
    table: pd.DataFrame, sort_keys: "pd.Series[float]", config: SplitConfig
) -> "pd.Series[bool]":
    """Mark the training images of each class that exceed its limit in `config.thin`.

    Reserved images rank first, so that the GANs and every fold train on the same images.
    """
    reserved_first_keys = sort_keys.where(table["reserved"], sort_keys + 1)
    ranks = reserved_first_keys.groupby(table["label"]).rank("first")
    class_limits = table["label"].map(config.thin).astype(float)  # NaN for no limit
    return ranks > class_limits


def _get_required_subsets(splits: DataSplits, config: SplitConfig) -> dict[str, Indices]:
    """Return the subsets that must contain every class, by their names in error messages."""
    subsets = {
        f"the {SPLIT_DISPLAY_NAMES[split_name]}": splits.get_indices(split_name)
        for split_name in (HOLDOUT, VALIDATION)
    }
    for fold in range(1, config.folds + 1):
        subsets[f"fold {fold}"] = splits.get_fold_test_indices(fold)
    if config.reserved > 0:
        subsets["the images reserved for the GANs"] = splits.reserved_indices
    return subsets


def _find_explicit_holdout(index: pd.DataFrame, config: SplitConfig) -> NDArray[np.bool] | None:
    """Mark the images of the configured sites and period, or else the source's own test set.

    Returns:
        A mask over `index`, or None if the holdout split is a random fraction.
    """
    if not config.holdout_sites and config.holdout_from is None:
        return index["test"].to_numpy() if index["test"].any() else None

    site_keys = index["site"].map(normalize_category)
    for site in config.holdout_sites:
        if normalize_category(site) not in set(site_keys):
            known_sites = sorted(set(index["site"]) - {""}) or "none; set ingest.manifest.site"
            raise UserError(
                f"split.holdout_sites: no image is from `{site}`. Sites: {known_sites}."
            )
    is_holdout = site_keys.isin(map(normalize_category, config.holdout_sites)).to_numpy()

    if config.holdout_from is not None:
        is_in_period = {
            date_text: _parse_date(date_text, config.date_format) >= config.holdout_from
            for date_text in index["date"].unique()
        }
        is_holdout = is_holdout | index["date"].map(is_in_period).to_numpy(bool)
    return is_holdout


def _parse_date(text: str, date_format: str | None) -> date:
    """Parse a date that starts with the year, or else one in `date_format`."""
    if not text:
        raise UserError(
            "split.holdout_from needs a date for every image, but some have none. "
            "Add the dates, or set ingest.manifest.date to their column."
        )
    match = _YEAR_FIRST_DATE_PATTERN.fullmatch(text)
    try:
        if match:
            year, month, day = (int(digits) for digits in match.groups() if digits)
            return date(year, month, day)
        return datetime.strptime(text, date_format or "%Y-%m-%d").date()
    except ValueError:
        raise UserError(
            f"split.holdout_from: the date `{text}` is ambiguous or invalid. Write dates year "
            "first (2024-06-30), or set split.date_format, for example to '%d/%m/%Y'."
        ) from None
