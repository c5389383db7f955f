"""The stored results of cross-validation and of final training."""

from enum import StrEnum
from typing import Any

from pydantic import Field

from evenscan.evaluation.records import AggregatedFoldMetrics, CheckpointScores
from evenscan.experiments.arms import ResolvedArmConfig
from evenscan.training.config import CheckpointCriterion, CrossvalConfig, TrainConfig
from evenscan.training.records import EpochMetrics, LayerPruningResult
from evenscan.utils.records import Record


class LineageCoverage(StrEnum):
    """How much is known of the data that a classifier's initial weights were trained on.

    Random weights and timm's published weights count as `COMPLETE`.
    """

    COMPLETE = "complete"
    IMAGES_ONLY = "images only"
    UNKNOWN = "unknown"

    @property
    def warning(self) -> str | None:
        """The consequence for the model's metrics, or None if there is none."""
        match self:
            case LineageCoverage.COMPLETE:
                return None
            case LineageCoverage.IMAGES_ONLY:
                return (
                    "The initial weights were trained with a different patient key. Their "
                    "training images are excluded from evaluation, but other images of the same "
                    "patients may not be, in which case the metrics are too high."
                )
            case LineageCoverage.UNKNOWN:
                return (
                    "The initial weights have unknown lineage. If they were trained on any of "
                    "the evaluated images or patients, the metrics are too high."
                )


class CrossvalResult(Record):
    """The cross-validation of one arm. data/crossval.json maps each arm's name to one.

    An arm has one training run for each seed and fold.

    Attributes:
        out_of_fold_metrics: Aggregated over the runs, each evaluated on the fold that it left out.
        validation_metrics: Aggregated over the runs, each evaluated on the validation set.
        arm_config: The arm's configuration, with the hyperparameters that the search found.
        confusion_matrices: One per run, on its fold. Rows are true classes.
        leaked_count: The number of fold images, summed over the runs, that were not evaluated
            because they are in the model's lineage.
        max_repeated_count: The largest number, in any run, of injected images that repeat another
            because a synthetic pool was too small.
    """

    out_of_fold_metrics: AggregatedFoldMetrics = Field(alias="cv")
    validation_metrics: AggregatedFoldMetrics = Field(alias="validation")
    arm_config: ResolvedArmConfig = Field(alias="settings")
    crossval_config: CrossvalConfig = Field(alias="length")
    confusion_matrices: list[list[list[int]]] = Field(alias="confusions")
    parameter_count: int = Field(alias="parameters")
    leaked_count: int = Field(alias="dropped")
    max_repeated_count: int = Field(alias="repeated")


class CheckpointCandidate(Record):
    """One checkpoint of one final training run, and the scores that model selection compares.

    Attributes:
        run_number: The training run, from 1.
        draw_number: The run's sample of undersampled and injected images, from 1. The runs of
            `train.repeats` reuse the best draw.
        criterion: Why the training loop retained this checkpoint.
        selection_score: Macro-F1 on the images that `train.choose_by` names. The highest wins.
    """

    run_number: int = Field(alias="run")
    draw_number: int = Field(alias="draw")
    criterion: CheckpointCriterion = Field(alias="checkpoint")
    epoch_number: int = Field(alias="epoch")
    selection_score: float = Field(alias="merit")
    scores: CheckpointScores


class PruningSummary(Record):
    """The network before channel pruning, and what pruning did to each of its layers."""

    unpruned_parameter_count: int = Field(alias="parameters")
    unpruned_best_epoch: EpochMetrics = Field(alias="epoch")
    layers: list[LayerPruningResult]


class RunSummary(Record):
    """One final training run, and its selected checkpoint.

    Attributes:
        arm_config: The configuration that rebuilds the network, with any pruned widths.
        device_description: The device and precision, such as "cpu, fp32".
        injected_counts: The number of synthetic training images by class name. Empty if the arm
            injects none.
        repeated_counts: By class name, how many of those repeat another image because the pool
            was too small.
        separability: By class name, how well the model's features distinguish real validation
            images from synthetic ones, as an AUROC. Empty if there is no synthetic pool.
        candidates: The checkpoints that `selected_checkpoint` was selected from.
        pruning: None unless the network was pruned.
        epochs: The learning curve. After pruning, it is that of the fine-tuning.
    """

    arm_config: ResolvedArmConfig = Field(alias="settings")
    parameter_count: int = Field(alias="parameters")
    device_description: str = Field(alias="hardware")
    injected_counts: dict[str, int] = Field(alias="injected")
    repeated_counts: dict[str, int] = Field(alias="repeated")
    separability: dict[str, float] = Field(alias="told_apart")
    selected_checkpoint: CheckpointCandidate = Field(alias="chosen")
    candidates: list[CheckpointCandidate]
    pruning: PruningSummary | None = Field(alias="cut")
    epochs: list[EpochMetrics]


class TrainingSummary(RunSummary):
    """The content of models/classifier/fit.json: the best run, with the candidates of all runs.

    Attributes:
        real_image_counts: The number of real training images by class name.
        recipe: The overrides of params.yaml that train this arm again without a search.
        excluded_arms: For each arm that could not be chosen, a description of its failed
            generators.
        initial_lineage_coverage: How much of the initial weights' training data is in the model's
            lineage.
    """

    arm_name: str = Field(alias="arm")
    real_image_counts: dict[str, int] = Field(alias="trained_on")
    train_config: TrainConfig = Field(alias="length")
    recipe: dict[str, Any]
    excluded_arms: dict[str, str] = Field(alias="barred")
    initial_lineage_coverage: LineageCoverage = LineageCoverage.COMPLETE
