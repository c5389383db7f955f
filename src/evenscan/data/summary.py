"""Summarizes a source, and estimates how precisely its splits measure the rare class's recall."""

import math
from collections import Counter

import pandas as pd

from evenscan.data.config import SplitConfig
from evenscan.data.records import SkippedFileSummary, SourceSummary, SplitSummary
from evenscan.data.scan import MIN_CLASS_COUNT, SourceScan
from evenscan.data.splits import SPLIT_NAMES, DataSplits
from evenscan.data.splitting import find_split_errors, split_images
from evenscan.data.store_writer import select_images
from evenscan.errors import UserError

EXPECTED_RECALL = 0.9
Z_SCORE_95 = 1.96
LARGEST_GROUP_COUNT = 5


def summarize_source(scan: SourceScan, split_config: SplitConfig) -> SourceSummary:
    """Summarize `scan`, and the splits that `split_config` would produce from it."""
    images = scan.labeled_images
    class_counts = scan.count_classes()
    index = select_images(scan)
    errors = scan.get_errors()
    warnings = scan.get_warnings()

    rare_class = None
    imbalance_ratio = None
    if class_counts:
        rare_class = min(class_counts, key=lambda class_name: class_counts[class_name])
        imbalance_ratio = max(class_counts.values()) / class_counts[rare_class]

    split_summaries = {}
    if _is_splittable(scan):
        try:
            splits = split_images(index, split_config)
        except UserError as error:
            errors.append(str(error))
        else:
            errors += find_split_errors(splits, split_config)
            warnings += splits.get_warnings()
            for split_name in SPLIT_NAMES:
                split_summaries[split_name] = _summarize_split(splits, split_name, rare_class)

    size_counts = Counter(f"{width}x{height}" for width, height in images["original_size"])
    return SourceSummary(
        image_count=len(images),
        class_counts=class_counts,
        stored_count=int(index["taken"].sum()),
        rare_class=rare_class,
        imbalance_ratio=imbalance_ratio,
        patient_count=images["patient"][images["patient"] != ""].nunique(),
        group_count=images["group"].nunique(),
        largest_group_sizes=images["group"].value_counts().head(LARGEST_GROUP_COUNT).tolist(),
        mask_count=int((images["mask"] != "").sum()),
        size_counts=dict(size_counts.most_common()),
        site_class_counts=_count_classes_by_site(images),
        splits=split_summaries,
        skipped_files=[
            SkippedFileSummary(path=file.path, reason=file.reason) for file in scan.skipped_files
        ],
        duplicate_clusters=scan.get_duplicate_clusters(),
        label_conflicts=scan.get_label_conflicts(),
        unmatched_rows=scan.unmatched_rows,
        warnings=warnings,
        errors=errors,
    )


def compute_interval_width(sample_count: int) -> float:
    """Return the width of the 95% Wilson interval around a recall of `EXPECTED_RECALL`.

    `scipy.stats.binomtest` does not apply, because the expected number of successes is fractional.
    """
    z = Z_SCORE_95
    variance = sample_count * EXPECTED_RECALL * (1 - EXPECTED_RECALL)
    return 2 * z * math.sqrt(variance + z**2 / 4) / (sample_count + z**2)


def _is_splittable(scan: SourceScan) -> bool:
    """Return whether the labels define a valid classification task."""
    if len(scan.count_classes()) < MIN_CLASS_COUNT:
        return False
    return scan.config.multi_label or bool(scan.labeled_images["labels"].map(len).max() == 1)


def _summarize_split(splits: DataSplits, split_name: str, rare_class: str | None) -> SplitSummary:
    images = splits.table.iloc[splits.get_indices(split_name)]
    rare_group_count = images["group"][images["label"] == rare_class].nunique()
    return SplitSummary(
        image_count=len(images),
        rare_group_count=rare_group_count,
        recall_interval_width=compute_interval_width(rare_group_count),
    )


def _count_classes_by_site(images: pd.DataFrame) -> dict[str, dict[str, int]]:
    label_rows = images[images["site"] != ""].explode("labels")
    return {
        str(site): dict(Counter(class_names.dropna()))
        for site, class_names in label_rows.groupby("site")["labels"]
    }
