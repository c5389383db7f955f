"""`evenscan evaluate`: evaluate a registered model on an external dataset."""

from evenscan.cli.formatting import print_table
from evenscan.evaluation.records import ExclusionCounts, ExternalClassMetrics, ExternalMetrics
from evenscan.pipeline.external_evaluation import (
    EvaluatedModel,
    EvaluationRequest,
    run_external_evaluation,
)
from evenscan.utils.records import format_json

MAX_LISTED_LABELS = 12
CLASS_TABLE_HEADER = ["Class", "Images", "Recall", "95% CI", "AUROC", "With warning"]


def evaluate_source(
    source: str,
    model: str | None,
    label_mappings: list[str],
    assignments: list[str],
    has_other_patients: bool,
    excludes_project_images: bool,
    as_json: bool,
) -> None:
    """Evaluate `model` on `source`, and print a summary or, with `as_json`, one JSON object.

    `EvaluationRequest` describes the other arguments.
    """
    request = EvaluationRequest(
        source=source,
        model=model,
        label_mappings=label_mappings,
        assignments=assignments,
        has_other_patients=has_other_patients,
        excludes_project_images=excludes_project_images,
    )
    evaluated_model = run_external_evaluation(request)
    if as_json:
        _print_json(evaluated_model)
    else:
        _print_summary(evaluated_model)


def _print_json(model: EvaluatedModel) -> None:
    document = {
        "model": model.metadata.model_name,
        "version": model.version,
        **model.evaluation.metrics.model_dump(),
        "phantom": model.metadata.is_phantom,
        "unknown_labels": model.evaluation.unknown_label_counts,
    }
    print(format_json(document))


def _print_summary(model: EvaluatedModel) -> None:
    metrics = model.evaluation.metrics
    print(
        f"Evaluated version {model.version} ({model.metadata.model_name}) on "
        f"{metrics.image_count:,} images."
    )
    if model.metadata.is_phantom:
        print("The model was trained on phantom images, not on real images.")
    _print_exclusions(metrics.exclusion_counts)
    if metrics.project_duplicate_count > 0:
        print(
            f"{metrics.project_duplicate_count:,} evaluated images are also in this project's "
            "data. --external excludes them."
        )
    if model.evaluation.unknown_label_counts:
        _print_unknown_labels(model.evaluation.unknown_label_counts)
    rows = [_format_class_row(*item) for item in metrics.per_class.items()]
    print_table(CLASS_TABLE_HEADER, rows)
    _print_overall_metrics(metrics)


def _print_exclusions(counts: ExclusionCounts) -> None:
    # This count is printed even if it is zero, to show that the leakage check ran.
    print(f"Excluded: {counts.training_duplicates:,} duplicates of the model's training images.")
    other_exclusions = [
        (counts.same_patient_id, "images with a training patient's ID (see --other-patients)"),
        (counts.project_duplicates, "duplicates of this project's other images"),
        (counts.same_group, "further images of the same patients"),
        (counts.no_class, "images with none of the model's classes"),
        (counts.several_classes, "images with several of the model's classes"),
    ]
    for count, description in other_exclusions:
        if count:
            print(f"Excluded: {count:,} {description}.")


def _print_unknown_labels(label_counts: dict[str, int]) -> None:
    descriptions = [f"{label} ({count:,})" for label, count in label_counts.items()]
    listed_labels = ", ".join(descriptions[:MAX_LISTED_LABELS])
    ending = ", ..." if len(descriptions) > MAX_LISTED_LABELS else "."
    print(f"Unknown labels, which --label can map: {listed_labels}{ending}")


def _format_class_row(class_name: str, metrics: ExternalClassMetrics) -> list[object]:
    interval = metrics.recall_interval
    return [
        class_name,
        metrics.image_count,
        f"{metrics.recall:.1%}",
        f"{interval.low:.1%} to {interval.high:.1%}",
        "" if metrics.auroc is None else f"{metrics.auroc:.2f}",
        f"{metrics.warning_rates.any_warning:.1%}",
    ]


def _print_overall_metrics(metrics: ExternalMetrics) -> None:
    rates = metrics.warning_rates
    print(
        f"Balanced accuracy is {metrics.balanced_accuracy:.1%}. {rates.any_warning:.1%} of the "
        f"images have a warning ({rates.out_of_distribution:.1%} out-of-distribution), and "
        f"{rates.wrong_without_warning:.1%} are misclassified without one."
    )
