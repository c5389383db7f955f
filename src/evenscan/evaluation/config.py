"""The `compare`, `audit`, `package` and `register.accept` sections of params.yaml."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evenscan.utils.config import BaseConfig

RuleObjective = Literal["macro_f1", "balanced_accuracy", "accuracy"]


class CompareConfig(BaseConfig):
    """The comparison of each arm with the baseline."""

    margin: float = Field(
        0.02,
        gt=0,
        lt=1,
        description="Equivalence margin: a macro-F1 difference whose interval is within it is "
        "reported as no difference.",
    )


class AuditConfig(BaseConfig):
    """The shortcut audit."""

    frame: float = Field(
        0.125,
        ge=0.04,
        le=0.4,
        description="Width of the image border that is tested for shortcuts, as a fraction of the "
        "image size.",
    )
    max_images: int = Field(
        2000,
        ge=10,
        description="Maximum number of training images, and of validation images, per class in "
        "the audit.",
    )
    pictures: int = Field(
        6,
        ge=0,
        le=100,
        description="Number of confident errors, and of likely label errors, that the report "
        "shows.",
    )


class AcceptanceConfig(BaseConfig):
    """The minimum scores that a model needs before it is compared with the champion."""

    validation_recall: float | None = Field(
        None, gt=0, le=1, description="Minimum macro recall on the validation set; null for none."
    )
    validation_f1: float | None = Field(
        None, gt=0, le=1, description="Minimum macro-F1 on the validation set; null for none."
    )
    validation_rare_recall: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Minimum recall of the rare class on the validation set; null for none.",
    )
    train_recall: float | None = Field(
        None, gt=0, le=1, description="Minimum macro recall on the training images; null for none."
    )
    train_f1: float | None = Field(
        None, gt=0, le=1, description="Minimum macro-F1 on the training images; null for none."
    )
    train_rare_precision: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Minimum precision of the rare class on the training images; null for none.",
    )
    left_out_recall: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Minimum macro recall on the images that undersampling left out; null for "
        "none.",
    )
    left_out_f1: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Minimum macro-F1 on the images that undersampling left out; null for none.",
    )

    @property
    def checkpoint_minimums(self) -> dict[str, float]:
        """The minimums that are set and that require `train.choose_by: left-out`."""
        minimums = self.model_dump(exclude_none=True)
        return {key: value for key, value in minimums.items() if not key.startswith("validation_")}


class OperatingPointConfig(BaseConfig):
    """A target sensitivity or specificity for one class."""

    label: str | None = Field(
        None,
        description="Class whose threshold is fitted to a target, such as COVID; null for none.",
    )
    sensitivity: float | None = Field(
        None, gt=0, lt=1, description="Target sensitivity for operating_point.label, such as 0.95."
    )
    specificity: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="Target specificity for operating_point.label. Mutually exclusive with "
        "sensitivity.",
    )

    @model_validator(mode="after")
    def _check_target_count(self) -> Self:
        targets = [target for target in (self.sensitivity, self.specificity) if target is not None]
        expected_count = 0 if self.label is None else 1
        if len(targets) != expected_count:
            raise ValueError(
                "set label with exactly one of sensitivity and specificity, or none of the three; "
                f"got label={self.label!r}, sensitivity={self.sensitivity} and "
                f"specificity={self.specificity}"
            )
        return self


class PackageConfig(BaseConfig):
    """The exported model's precision and decision rule."""

    quantise: bool = Field(
        True,
        description="Package an int8 model if its validation predictions agree with the float "
        "model's.",
    )
    rule: RuleObjective = Field(
        "macro_f1",
        description="Metric that the predicted labels maximize: macro_f1, balanced_accuracy or "
        "accuracy.",
    )
    operating_point: OperatingPointConfig = Field(
        OperatingPointConfig(),
        description="Target sensitivity or specificity that overrides package.rule for one class.",
    )
