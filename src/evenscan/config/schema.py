"""`Params`, the root model of params.yaml. Most sections are defined by the packages using them."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evenscan.compute.config import ComputeConfig
from evenscan.data.config import PHANTOM, IngestConfig, SplitConfig
from evenscan.evaluation.config import AcceptanceConfig, AuditConfig, CompareConfig, PackageConfig
from evenscan.experiments.arms import ArmConfig
from evenscan.gan.config import GanConfig, PoolConfig
from evenscan.imbalance.config import BalanceConfig
from evenscan.models.config import ClassifierConfig
from evenscan.search.config import SearchConfig
from evenscan.training.config import CrossvalConfig, TrainConfig
from evenscan.utils.config import BaseConfig

FORMAT_VERSION = 1


class DataConfig(BaseConfig):
    """The `data` section: the name under which runs and models are stored."""

    name: str = Field(
        PHANTOM,
        pattern=r"^\w[\w.-]*$",
        max_length=120,
        description="Name of the MLflow experiment and of the registered model.",
    )


class RegisterConfig(BaseConfig):
    """The `register` section: when a model version becomes the champion."""

    promote: Literal["auto", "manual"] = Field(
        "auto",
        description="auto promotes a model that outperforms the champion; manual leaves that to "
        "`evenscan promote`.",
    )
    accept: AcceptanceConfig = Field(
        AcceptanceConfig(),
        description="Minimum metrics for automatic promotion. The train_* and left_out_* keys "
        "require train.choose_by: left-out.",
    )


class ReportConfig(BaseConfig):
    """The `report` section: what the HTML report may contain."""

    real_images: Literal["never", "local", "everywhere"] = Field(
        "local",
        description="Where figures may show real images: never, local (not on a tracking server) "
        "or everywhere.",
    )


class Params(BaseConfig):
    """The content of params.yaml. `validate_params` also checks it for conflicting values."""

    format: int = Field(FORMAT_VERSION, description="Format version of params.yaml.")
    seed: int = Field(
        0, description="Random seed of all training and searching. The splits use split.seed."
    )
    data: DataConfig = Field(
        DataConfig(), description="The model name, which `evenscan use` derives from the source."
    )
    compute: ComputeConfig = Field(
        ComputeConfig(), description="Device, precision, parallel execution and checkpointing."
    )
    ingest: IngestConfig = Field(
        IngestConfig(), description="The data source, and how its images and labels are read."
    )
    split: SplitConfig = Field(
        SplitConfig(),
        description="Training, validation and test (holdout) sets, assigned by a seeded hash.",
    )
    gan: GanConfig = Field(
        GanConfig(), description="The GANs that generate synthetic images, one per class."
    )
    pool: PoolConfig = Field(
        PoolConfig(), description="The pool of synthetic images that is sampled from the GANs."
    )
    classifier: ClassifierConfig = Field(
        ClassifierConfig(),
        description="Architecture and hyperparameters for the search, crossval and train stages.",
    )
    balance: BalanceConfig = Field(
        BalanceConfig(), description="Class-imbalance methods, which can be combined."
    )
    arms: list[ArmConfig] = Field(
        [ArmConfig(name="baseline", balance={"siir": 0.0}), ArmConfig(name="injected")],
        min_length=1,
        description="Configurations to compare, as overrides of classifier and balance. "
        "The first is the baseline.",
    )
    search: SearchConfig = Field(
        SearchConfig(), description="The hyperparameter search, and the training budget of a trial."
    )
    crossval: CrossvalConfig = Field(
        CrossvalConfig(),
        description="Cross-validation of each arm, and the training budget of a fold.",
    )
    compare: CompareConfig = Field(
        CompareConfig(), description="The statistical comparison of each arm with the baseline."
    )
    train: TrainConfig = Field(TrainConfig(), description="Final training of the selected arm.")
    package: PackageConfig = Field(
        PackageConfig(), description="ONNX export and the decision rule of the served model."
    )
    audit: AuditConfig = Field(
        AuditConfig(), description="The audit for shortcut learning and label errors."
    )
    # A field named `register` would shadow the method that pydantic models inherit from ABCMeta.
    register_: RegisterConfig = Field(
        RegisterConfig(),
        alias="register",
        description="Promotion of a model version to champion in the MLflow model registry.",
    )
    report: ReportConfig = Field(ReportConfig(), description="The HTML report and its figures.")

    @model_validator(mode="after")
    def _check_model_name(self) -> Self:
        if self.data.name == PHANTOM and self.ingest.source != PHANTOM:
            raise ValueError(
                f"data.name is still `{PHANTOM}`, but ingest.source is {self.ingest.source!r}. "
                "Set another data.name, so that models trained on phantoms and on real images are "
                "never compared for promotion"
            )
        return self

    @model_validator(mode="after")
    def _check_arms(self) -> Self:
        arm_names = [arm.name for arm in self.arms]
        if len(set(arm_names)) < len(arm_names):
            raise ValueError(f"arms: the names must be unique, but they are {arm_names}")
        if len(arm_names) > 1 and not self.crossval.enabled:
            raise ValueError(
                f"crossval.enabled is false, but selecting among the arms {arm_names} requires "
                "cross-validation. Enable it, or keep only one arm"
            )
        searched_arm_names = [arm.name for arm in self.arms if not arm.tuned_by]
        for arm in self.arms:
            if arm.tuned_by and arm.tuned_by not in searched_arm_names:
                raise ValueError(
                    f"arms: tuned_by of `{arm.name}` is {arm.tuned_by!r}, but it must name an arm "
                    f"that has no tuned_by itself: one of {searched_arm_names}"
                )
        return self

    @model_validator(mode="after")
    def _check_gan_has_training_data(self) -> Self:
        if self.gan.enabled and self.split.reserved == 0:
            raise ValueError(
                "split.reserved is 0, but the GANs train on the reserved images. "
                "Increase it, or set gan.enabled to false"
            )
        return self
