"""Tables of the shortcut audit's trials and subgroups."""

from evenscan.audit.records import AuditResult, SliceMetrics
from evenscan.reporting.table_types import Cell, Proportion, Row, Table


def build_audit_table(audit: AuditResult, class_names: list[str]) -> Table:
    """Build a table of each audit trial's metrics."""
    auroc_titles = [f"AUROC, {class_name}" for class_name in class_names]
    header = ["Trial", "Images", "Accuracy", "Macro-F1", *auroc_titles]
    rows = []
    for trial_name, trial in audit.trials.items():
        cells: list[Cell] = [
            trial.image_count,
            Proportion(trial.accuracy),
            Proportion(trial.macro_f1),
            *(trial.auroc.get(class_name) for class_name in class_names),
        ]
        label = audit.get_trial_label(trial_name)
        rows.append(Row(label, cells, is_highlighted=bool(trial.revealed_classes)))
    caption = (
        "Audit trials on the validation set, with accuracy and macro-F1 in percent. Highlighted "
        "rows indicate a shortcut."
    )
    return Table("audit", caption, header, rows)


def build_slice_tables(audit: AuditResult, class_names: list[str]) -> list[Table]:
    """Build a table per metadata column. Names are numbered: a column name is not a file name."""
    recall_titles = [f"{class_name} recall" for class_name in class_names]
    tables = []
    for number, (column_name, slices) in enumerate(audit.slices.items(), start=1):
        caption = (
            f"Metrics by {column_name} on the validation and test sets (%), with 95% confidence "
            "intervals"
        )
        header = [column_name, "Images", "Accuracy", *recall_titles]
        rows = [_build_slice_row(slice_metrics, class_names) for slice_metrics in slices]
        tables.append(Table(f"slices-{number}", caption, header, rows))
    return tables


def _build_slice_row(metrics: SliceMetrics, class_names: list[str]) -> Row:
    cells: list[Cell] = [
        metrics.image_count,
        Proportion.from_interval(metrics.accuracy, metrics.accuracy_interval),
    ]
    for class_name in class_names:
        image_count = metrics.class_counts[class_name]
        if image_count:
            recall = metrics.recall[class_name]
            interval = metrics.recall_intervals[class_name]
            cells.append(Proportion(recall, interval.low, interval.high, image_count=image_count))
        else:
            cells.append(None)
    return Row(metrics.value, cells)
