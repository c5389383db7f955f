"""Tables of the training data, the generators and the checkpoints."""

from evenscan.data.splits import SPLIT_DISPLAY_NAMES
from evenscan.evaluation.records import (
    CheckpointScores,
)
from evenscan.gan.records import FAILURE_MODE_LABELS, FailureMode, GeneratorQuality
from evenscan.reporting.report_data import ReportData
from evenscan.reporting.table_types import Cell, Proportion, Row, Table

# Column titles by field of `GeneratorMetrics`.
GENERATOR_COLUMNS = {
    "kid": "KID",
    "blurred_kid": "KID of real images at ¼ resolution",
    "precision": "Precision",
    "recall": "Recall",
    "diversity_ratio": "Diversity ratio",
    "synthetic_nearest_distance": "Nearest-neighbor distance, synthetic",
    "unseen_nearest_distance": "Nearest-neighbor distance, validation",
}


def build_class_count_table(data: ReportData) -> Table:
    """Build a table of image counts by class and subset."""
    dataset = data.dataset
    counts_by_title = {"Source": dataset.source_counts}
    for split_name, counts in dataset.split_counts.items():
        counts_by_title[SPLIT_DISPLAY_NAMES[split_name].capitalize()] = counts
    counts_by_title["Reserved for GANs"] = dataset.reserved_counts
    if dataset.thinned_counts is not None:
        counts_by_title["Excluded by split.thin"] = dataset.thinned_counts
    counts_by_title["Synthetic"] = data.training.injected_counts
    rows = [
        Row(class_name, [counts.get(class_name, 0) for counts in counts_by_title.values()])
        for class_name in dataset.class_names
    ]
    return Table("data", "Number of images by class", ["Class", *counts_by_title], rows)


def build_generator_table(data: ReportData) -> Table | None:
    """Build a table of each generator's quality metrics, or None without generators."""
    if data.generators is None:
        return None
    rows = []
    for class_name, generator in data.generators.class_generators.items():
        metrics = generator.quality.metrics
        cells: list[Cell] = [
            getattr(metrics, metric_name) if metrics.has_enough_unseen_images else None
            for metric_name in GENERATOR_COLUMNS
        ]
        cells.append(data.training.separability.get(class_name))
        cells.append(_describe_quality_check(generator.quality))
        rows.append(Row(class_name, cells))
    caption = (
        "Synthetic images compared with validation images, in the feature space of "
        f"{data.generators.feature_network}"
    )
    header = ["Class", *GENERATOR_COLUMNS.values(), "Separability", "Quality check"]
    return Table("generators", caption, header, rows)


def _describe_quality_check(quality: GeneratorQuality) -> str:
    if quality.failure_mode != FailureMode.NONE:
        return f"failed: {FAILURE_MODE_LABELS[quality.failure_mode]}"
    return "passed" if quality.is_evaluated else "not evaluated"


def build_checkpoint_table(data: ReportData) -> Table | None:
    """Build a table of each checkpoint's scores, or None without a left-out set."""
    training = data.training
    if not data.has_left_out_scores:
        return None
    header = [
        "Checkpoint",
        "Draw",
        "Epoch",
        "Training recall",
        "Training F1",
        f"Training precision, {data.dataset.rare_class}",
        "Left-out recall",
        "Left-out F1",
        "Test F1",
    ]
    rows = []
    for candidate in training.candidates:
        label = f"run {candidate.run_number}, {candidate.criterion}"
        score_cells = _get_checkpoint_score_cells(candidate.scores)
        cells = [candidate.draw_number, candidate.epoch_number, *score_cells]
        rows.append(Row(label, cells, is_highlighted=candidate == training.selected_checkpoint))
    caption = "Macro-averaged metrics of each checkpoint (%). The selected one is highlighted."
    return Table("checkpoints", caption, header, rows)


def _get_checkpoint_score_cells(scores: CheckpointScores) -> list[Cell]:
    assert scores.train is not None
    assert scores.left_out is not None
    assert scores.unseen is not None
    return [
        Proportion(scores.train.recall),
        Proportion(scores.train.f1),
        Proportion(scores.train.rare_precision),
        Proportion(scores.left_out.recall),
        Proportion(scores.left_out.f1),
        Proportion(scores.unseen.f1),
    ]
