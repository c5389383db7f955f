"""The typed input of the report: the results of every earlier stage."""

from dataclasses import dataclass, field

from PIL import Image

from evenscan.audit.records import AuditResult
from evenscan.evaluation.prediction_tables import PredictionTable
from evenscan.evaluation.records import ComparedMetrics, Comparison, SplitMetrics
from evenscan.evaluation.registration import Registration
from evenscan.experiments.records import CrossvalResult, TrainingSummary
from evenscan.export.records import PackageSummary
from evenscan.gan.records import FailureMode, GeneratorEntry, GeneratorQuality
from evenscan.imaging.types import ImageArray
from evenscan.search.records import SearchResult

# With fewer groups, the 95% interval of a recall near 90% is over 20 points wide.
MIN_RARE_GROUP_COUNT = 30

ClassCounts = dict[str, int]
"""The number of images by class name."""


@dataclass(frozen=True)
class DatasetSummary:
    """The classes of the dataset and the sizes of its splits.

    Attributes:
        notes: The warnings of the `ingest` stage about the data.
        source_counts: The images in the source, before `ingest.max_per_class` is applied.
        split_counts: The images of each split, by split name, without thinned images.
        reserved_counts: The training images that are reserved for the GANs.
        thinned_counts: The images that `split.thin` excludes from training, if there are any.
        holdout_rare_group_count: The number of evaluated holdout groups with the rare class.
    """

    class_names: list[str]
    rare_class: str
    is_phantom: bool
    is_multi_label: bool
    data_hash: str
    notes: list[str]
    source_counts: ClassCounts
    split_counts: dict[str, ClassCounts]
    reserved_counts: ClassCounts
    thinned_counts: ClassCounts | None
    holdout_rare_group_count: int


@dataclass(frozen=True)
class CrossvalData:
    """The outputs of the `crossval` and `compare` stages.

    Attributes:
        results: The cross-validation of each arm, by arm name.
        selected_arm: The name of the arm that the final model was trained with.
        predictions: That arm's out-of-fold predictions, of all seeds.
    """

    results: dict[str, CrossvalResult]
    comparison: Comparison
    selected_arm: str
    predictions: PredictionTable

    @property
    def selected_result(self) -> CrossvalResult:
        """The cross-validation of the selected arm."""
        return self.results[self.selected_arm]

    @property
    def pooled_metrics(self) -> ComparedMetrics:
        """The metrics of the selected arm's pooled out-of-fold predictions."""
        return self.comparison.arms[self.selected_arm].scores


@dataclass(frozen=True)
class TrainedGenerator:
    """A generator's training record and its samples, with one grid row per resolution."""

    entry: GeneratorEntry
    sample_grid: Image.Image


@dataclass(frozen=True)
class ClassGenerator(TrainedGenerator):
    """The generator of one class, with its evaluation.

    Attributes:
        pool_grid: The first images of its synthetic pool, or None if the pool is empty.
    """

    quality: GeneratorQuality
    pool_grid: Image.Image | None


@dataclass(frozen=True)
class GeneratorFailure:
    """A generator that failed the quality checks. `scope` is as in `gan.records`."""

    class_name: str
    scope: str
    failure_mode: FailureMode


@dataclass(frozen=True)
class GeneratorData:
    """The outputs of the `gan` and `pool` stages.

    Attributes:
        shared_generator: The generator that was pretrained on all classes, if there is one.
        class_generators: The generators of the common scope, by class name.
        failures: The failed generators of all scopes.
        feature_network: The network in whose feature space the samples were evaluated.
    """

    shared_generator: TrainedGenerator | None
    class_generators: dict[str, ClassGenerator]
    failures: list[GeneratorFailure]
    feature_network: str


@dataclass(frozen=True)
class RealImages:
    """The only dataset images in the report. `report.real_images` decides where they may go.

    Attributes:
        flagged_images: The images that the audit flagged, by image id.
        nearest_pair_grids: By class name, a grid of synthetic images above their nearest
            training images.
    """

    flagged_images: dict[str, ImageArray] = field(default_factory=dict)
    nearest_pair_grids: dict[str, Image.Image] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        """Whether there is no image to show."""
        return not self.flagged_images and not self.nearest_pair_grids


@dataclass(frozen=True)
class ReportData:
    """Everything that the report, the metrics file and the DVC plots are built from.

    It holds no dataset image: those are passed separately, as `RealImages`.

    Attributes:
        generators: None if the GANs are disabled.
        search_results: The hyperparameter searches, by arm name.
        crossval: None if cross-validation is disabled.
        holdout_predictions: The packaged model's predictions for the holdout split.
        params_yaml: The parameters as YAML, without those that describe the source.
    """

    dataset: DatasetSummary
    generators: GeneratorData | None
    search_results: dict[str, SearchResult]
    crossval: CrossvalData | None
    training: TrainingSummary
    package: PackageSummary
    holdout_predictions: PredictionTable
    audit: AuditResult
    registration: Registration
    params_yaml: str

    @property
    def holdout_metrics(self) -> SplitMetrics:
        """The packaged model's metrics on the holdout split."""
        return self.package.holdout.metrics

    @property
    def has_few_rare_groups(self) -> bool:
        """Whether the holdout split has too few groups of the rare class for a precise recall."""
        return self.dataset.holdout_rare_group_count < MIN_RARE_GROUP_COUNT

    @property
    def headline_crossval(self) -> CrossvalData | None:
        """The cross-validation, if the headline metrics come from it instead of the holdout split.

        They do if the holdout split has few groups of the rare class and the folds have more.
        """
        if self.crossval is None or not self.has_few_rare_groups:
            return None
        if self.crossval.comparison.rare_group_count <= self.dataset.holdout_rare_group_count:
            return None
        return self.crossval

    @property
    def has_different_crossval_budget(self) -> bool:
        """Whether cross-validation and final training differ in image size or training length."""
        if self.crossval is None:
            return False
        crossval_budget = self.crossval.selected_result.crossval_config
        final_budget = self.training.train_config
        return (
            crossval_budget.size != final_budget.size
            or crossval_budget.epochs != final_budget.epochs
            or crossval_budget.max_epoch_images != final_budget.max_epoch_images
        )

    @property
    def has_other_champion(self) -> bool:
        """Whether the champion is a version other than the model that the report describes."""
        return self.registration.champion not in (None, self.registration.version)

    @property
    def has_left_out_scores(self) -> bool:
        """Whether checkpoints were selected on the images that undersampling left out."""
        return self.training.selected_checkpoint.scores.left_out is not None
