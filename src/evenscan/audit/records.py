"""The content of reports/audit.json."""

from enum import StrEnum

from pydantic import Field

from evenscan.evaluation.records import Interval
from evenscan.utils.records import Record

SITE_COLUMN = "site"


class AuditFinding(StrEnum):
    """The overall result of the shortcut audit."""

    SHORTCUT = "shortcut"
    NONE_FOUND = "none found"
    INCONCLUSIVE = "too few images to tell"


class AuditTrial(StrEnum):
    """The stored names of the audit's trials. See also `get_column_trial_name`."""

    MAJORITY_CLASS = "majority guess"
    BORDER_ONLY = "frame alone"
    THUMBNAIL_ONLY = "thumbnail alone"
    SITE_ONLY = "site alone"
    MODEL = "the model"
    BORDER_OCCLUDED = "frame hidden"
    CENTER_OCCLUDED = "centre hidden"
    MODEL_ON_MASKED_IMAGES = "the model, where masks exist"
    LUNGS_OCCLUDED = "lungs hidden"


TRIAL_LABELS: dict[str, str] = {
    AuditTrial.MAJORITY_CLASS: "Majority-class baseline",
    AuditTrial.BORDER_ONLY: "Image border only",
    AuditTrial.THUMBNAIL_ONLY: "Thumbnail only",
    AuditTrial.SITE_ONLY: "Site only",
    AuditTrial.MODEL: "Model",
    AuditTrial.BORDER_OCCLUDED: "Model, border occluded",
    AuditTrial.CENTER_OCCLUDED: "Model, center occluded",
    AuditTrial.MODEL_ON_MASKED_IMAGES: "Model, images with lung masks",
    AuditTrial.LUNGS_OCCLUDED: "Model, lungs occluded",
}


def get_column_trial_name(column_name: str) -> str:
    """Return the stored name of the trial that predicts the class from one metadata column."""
    if column_name == SITE_COLUMN:
        return AuditTrial.SITE_ONLY
    return f"column {column_name} alone"


class TrialResult(Record):
    """The validation metrics of one probe or occlusion trial.

    Attributes:
        auroc: One-vs-rest AUROC by class name, for the classes where it is defined.
        revealed_classes: The classes for which this trial indicates a shortcut.
        is_underpowered: Whether there are too few groups to detect even a strong shortcut. None
            if the trial is shown only for reference and is not tested.
    """

    image_count: int = Field(alias="images")
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    auroc: dict[str, float]
    revealed_classes: list[str] = Field(alias="reveals")
    is_underpowered: bool | None = Field(
        default=None, alias="could_miss", exclude_if=lambda value: value is None
    )


class SliceMetrics(Record):
    """The model's metrics on the images that have one value in a metadata column.

    Attributes:
        class_counts: The number of images by class name, for every class.
        recall: Recall by class name, for the classes that occur.
        recall_intervals: The confidence interval of each of those.
    """

    value: str
    image_count: int = Field(alias="images")
    class_counts: dict[str, int] = Field(alias="counts")
    accuracy: float
    accuracy_interval: Interval = Field(alias="interval")
    recall: dict[str, float]
    recall_intervals: dict[str, Interval]


class ExplainedImage(Record):
    """An image that a person should review, with the model's class activation map.

    Attributes:
        label: The image's labels in the dataset, joined with `|`.
        probability: The probability of `predicted_class`.
        heatmap: The class activation map of `predicted_class`, as a base64-encoded PNG.
    """

    image_id: str = Field(alias="id")
    label: str
    predicted_class: str = Field(alias="answer")
    probability: float
    heatmap: str


class ShortcutResult(Record):
    """The result of the shortcut tests.

    Attributes:
        summary: The finding in a few sentences.
        trials: The results by stored trial name.
    """

    finding: AuditFinding
    summary: str
    trials: dict[str, TrialResult]


class AuditResult(ShortcutResult):
    """The content of reports/audit.json.

    Attributes:
        border_fraction: The border's width, as a fraction of the image size.
        slices: For each metadata column, the metrics by value on the validation and test sets.
        confident_errors: The most confident errors on the validation set.
        label_issues: The likeliest label errors.
        label_issues_split: The split that `label_issues` come from: training if there are
            out-of-fold predictions, else validation.
        burned_in_image_ids: The images whose DICOM header declares text in their pixels. The
            report must not show them.
    """

    border_fraction: float = Field(alias="frame")
    slices: dict[str, list[SliceMetrics]]
    confident_errors: list[ExplainedImage] = Field(alias="errors")
    label_issues: list[ExplainedImage] = Field(alias="labels")
    label_issues_split: str = Field(alias="labels_from")
    burned_in_image_ids: list[str]

    def get_trial_label(self, trial_name: str) -> str:
        """Return the display label of a key of `trials`, such as "Image border only"."""
        column_labels = {
            get_column_trial_name(column_name): f"Column {column_name} only"
            for column_name in self.slices
        }
        return (column_labels | TRIAL_LABELS)[trial_name]
