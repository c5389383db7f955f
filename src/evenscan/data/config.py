"""The `ingest` and `split` sections of params.yaml."""

from datetime import date
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from evenscan.utils.config import BaseConfig

# The values of `ingest.source` that are not paths.
PHANTOM = "phantom"
KAGGLE = "kaggle"

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


class ManifestConfig(BaseConfig):
    """How to read a CSV or xlsx manifest that lists images and their labels."""

    path: str | None = Field(
        None, description="Manifest column of image paths; null detects it by name."
    )
    label: str | None = Field(
        None, description="Manifest column of labels; null detects it by name."
    )
    patient: str | None = Field(
        None, description="Manifest column of patient ids; null detects it by name."
    )
    site: str | None = Field(
        None, description="Manifest column of hospitals or devices; null detects it by name."
    )
    date: str | None = Field(
        None, description="Manifest column of study dates; null detects it by name."
    )
    mask: str | None = Field(
        None, description="Manifest column of lung mask paths; null detects it by name."
    )
    folder: str = Field(
        ".", description="Directory of the images, relative to the manifest's directory."
    )
    join_tag: str | None = Field(
        None,
        description="DICOM keyword, such as AccessionNumber, that matches rows to files "
        "instead of a path.",
    )
    join_column: str | None = Field(
        None,
        description="Manifest column with the values of join_tag; null for the column "
        "named like the tag.",
    )
    keep_rows: dict[str, list[str]] = Field(
        {}, description="Row filter: the accepted values of each column, such as {view: [PA, AP]}."
    )
    audit_by: list[str] = Field(
        [],
        description="Columns, besides the site, that define the audit's subgroups, "
        "such as [view, sex].",
    )
    separators: str = Field(
        "|,;", description="Characters that separate several labels in one manifest cell."
    )


class IngestConfig(BaseConfig):
    """Which images to read into the image store, and with which labels."""

    source: str = Field(
        PHANTOM,
        min_length=1,
        description="Data source: a directory, a zip, a CSV or xlsx manifest, kaggle or phantom.",
    )
    classes: list[str] | None = Field(
        None, min_length=2, description="Classes to include; null includes every class."
    )
    labels: dict[str, str | None] = Field(
        {},
        description="Maps a source label to a class, or to null to drop it. "
        "Labels mapped to one class are merged.",
    )
    multi_label: bool = Field(
        False, description="Multi-label classification: an image may have several labels, or none."
    )
    max_per_class: int | None = Field(
        None, ge=1, description="Maximum number of images stored per class; null for no limit."
    )
    size: int = Field(
        224, ge=64, le=1024, description="Width and height of the stored images, in pixels."
    )
    skip_unreadable: bool = Field(
        False, description="Skip unreadable and missing images instead of stopping with an error."
    )
    keep_tags: dict[str, list[str]] = Field(
        {},
        description="DICOM filter: the accepted values of each keyword, "
        "such as {ViewPosition: [PA, AP]}.",
    )
    patients_within_site: bool = Field(
        False, description="Treat the same patient id at two sites as two different patients."
    )
    ignore_patients: list[str] = Field(
        [], description="Placeholder patient ids to treat as missing, such as [ANONYMOUS]."
    )
    manifest: ManifestConfig = Field(
        ManifestConfig(), description="How to read the source if it is a CSV or xlsx manifest."
    )
    phantom_images: int = Field(
        1200, ge=20, description="Number of images to generate if the source is phantom."
    )


class SplitConfig(BaseConfig):
    """How to divide the image store into test, validation and training sets, and folds."""

    seed: int = Field(0, description="Seed of the split. Changing it moves images between splits.")
    holdout: float = Field(
        0.15,
        gt=0,
        lt=1,
        description="Fraction of the data in the test set, which is used only to report metrics.",
    )
    validation: float = Field(
        0.15,
        gt=0,
        lt=1,
        description="Fraction of the data in the validation set, used for model selection "
        "and calibration.",
    )
    folds: int = Field(5, ge=2, description="Number of cross-validation folds of the training set.")
    reserved: float = Field(
        0.5,
        ge=0,
        le=0.5,
        description="Fraction of the training set reserved to train the GANs. "
        "No fold is evaluated on it.",
    )
    max_reserved: int = Field(
        1024, ge=2, description="Maximum number of images per class reserved to train the GANs."
    )
    thin: dict[str, PositiveInt] = Field(
        {}, description="Maximum number of training images of named classes, such as {COVID: 50}."
    )
    holdout_sites: list[str] = Field(
        [], description="Sites whose images form the test set, instead of a random fraction."
    )
    holdout_from: date | None = Field(
        None,
        description="Images from this date on form the test set, instead of a random fraction. "
        "Quote it: '2024-06-30'.",
    )
    date_format: str | None = Field(
        None,
        description="strptime format of dates that do not start with the year, such as '%d/%m/%Y'.",
    )

    @model_validator(mode="after")
    def _check_training_fraction(self) -> Self:
        if self.holdout + self.validation >= 1:
            raise ValueError(
                f"holdout ({self.holdout}) and validation ({self.validation}) must add up to "
                "less than 1, or the training set is empty"
            )
        return self
