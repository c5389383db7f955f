"""`evenscan inspect`: summarizes a data source without changing the project."""

from pathlib import Path

from evenscan.cli.formatting import print_table
from evenscan.config.io import read_yaml_mapping
from evenscan.config.recipes import compose_params
from evenscan.data.records import SourceSummary
from evenscan.data.scan import scan_source
from evenscan.data.sources.resolve import list_source
from evenscan.data.splits import SPLIT_DISPLAY_NAMES
from evenscan.data.summary import EXPECTED_RECALL, summarize_source
from evenscan.data.text import truncate_list
from evenscan.pipeline import paths
from evenscan.utils.progress import track_progress
from evenscan.utils.records import format_json

MAX_LISTED_ITEMS = 8
MAX_LISTED_SIZES = 4


def inspect_source(source: str, assignments: list[str], as_json: bool) -> None:
    """Print a summary of `source`, with the parameters that `evenscan use --data` would write.

    Args:
        source: A value of `ingest.source`.
        assignments: The `KEY=VALUE` overrides of `--set`.
        as_json: Print one JSON object instead of text.
    """
    current_values = read_yaml_mapping(paths.PARAMS) if paths.PARAMS.exists() else {}
    params = compose_params(current_values, None, source, assignments)
    listing = list_source(params.ingest, Path.cwd())
    with track_progress("Reading images") as on_progress:
        scan = scan_source(listing, params.ingest, on_progress=on_progress)
    summary = summarize_source(scan, params.split)
    if as_json:
        print(format_json(summary))
    else:
        _print_summary(summary)


def _print_summary(summary: SourceSummary) -> None:
    print(
        f"{summary.image_count:,} images of {summary.patient_count:,} known patients, in "
        f"{summary.group_count:,} groups (the largest have {summary.largest_group_sizes} images). "
        f"{summary.mask_count:,} have a mask."
    )
    _print_classes(summary)
    _print_image_sizes(summary)
    if summary.stored_count < summary.image_count:
        print(f"ingest.max_per_class keeps {summary.stored_count:,} of the images.")
    if summary.site_class_counts:
        _print_sites(summary)
    if summary.splits:
        _print_splits(summary)

    duplicate_lines = list(map(_format_cluster, summary.duplicate_clusters))
    conflict_lines = list(map(_format_cluster, summary.label_conflicts))
    skipped_lines = [f"{file.path}: {file.reason}" for file in summary.skipped_files]
    _print_list("Sets of duplicates", duplicate_lines)
    _print_list("Duplicates with conflicting labels", conflict_lines)
    _print_list("Unmatched manifest rows", summary.unmatched_rows)
    _print_list("Skipped files", skipped_lines)
    _print_list("Warnings", summary.warnings, max_items=None)
    _print_list("Errors that would stop the pipeline", summary.errors, max_items=None)


def _format_cluster(image_paths: list[str]) -> str:
    return " = ".join(truncate_list(image_paths, MAX_LISTED_ITEMS))


def _print_classes(summary: SourceSummary) -> None:
    rows = [
        (class_name, count, f"{count / summary.image_count:.1%}")
        for class_name, count in summary.class_counts.items()
    ]
    print_table(["Class", "Images", "Fraction"], rows)
    if summary.imbalance_ratio is not None:
        print(
            f"The largest class has {summary.imbalance_ratio:.1f} times as many images as "
            f"{summary.rare_class}."
        )


def _print_image_sizes(summary: SourceSummary) -> None:
    size_texts = [f"{size} ({count:,})" for size, count in summary.size_counts.items()]
    if len(size_texts) > MAX_LISTED_SIZES:
        size_texts = [*size_texts[:MAX_LISTED_SIZES], "..."]
    print(f"Image sizes: {', '.join(size_texts)}")


def _print_sites(summary: SourceSummary) -> None:
    class_names = list(summary.class_counts)
    rows = []
    for site, class_counts in summary.site_class_counts.items():
        counts = [class_counts.get(class_name, 0) for class_name in class_names]
        rows.append([site, *counts])
    print_table(["Site", *class_names], rows)


def _print_splits(summary: SourceSummary) -> None:
    rows = [
        (
            SPLIT_DISPLAY_NAMES[split_name],
            split.image_count,
            split.rare_group_count,
            f"{split.recall_interval_width:.0%}",
        )
        for split_name, split in summary.splits.items()
    ]
    print_table(["Split", "Images", f"{summary.rare_class} groups", "Interval width"], rows)
    print(
        "A group is a patient's images and all their duplicates. The width is that of the 95% "
        f"confidence interval around a recall of {EXPECTED_RECALL:.0%}."
    )


def _print_list(title: str, items: list[str], max_items: int | None = MAX_LISTED_ITEMS) -> None:
    """Print a titled list, unless it is empty."""
    if not items:
        return
    print(f"\n{title} ({len(items):,}):")
    listed_items = items[:max_items]
    for item in listed_items:
        print(f"  {item}")
    if len(listed_items) < len(items):
        print(f"  and {len(items) - len(listed_items):,} more; --json lists them all")
