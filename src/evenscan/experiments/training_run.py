"""One training run of one arm: the step that search, cross-validation and final training share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.device import DeviceConfig, select_device
from evenscan.compute.run_logger import RunLogger
from evenscan.compute.tasks import ResultT, SharedArgument, Task, TaskContext
from evenscan.data.datasets import Indices, WeightedDataset
from evenscan.data.splits import TRAINING, VALIDATION
from evenscan.evaluation.evaluator import Evaluator, PredictFn, Predictions, make_resumable
from evenscan.experiments.arms import Arm
from evenscan.experiments.training_inputs import TrainingInputs, build_lineage, select_pool_scope
from evenscan.imbalance.injection import inject_synthetic_images
from evenscan.imbalance.rebalancing import rebalance_dataset
from evenscan.models.classifier import Classifier
from evenscan.models.pretrained import StateDict, load_pretrained_weights
from evenscan.training.config import CheckpointCriterion, TrainingBudget
from evenscan.training.prediction import predict_logits
from evenscan.training.records import EpochMetrics
from evenscan.training.trainer import DivergedError, TrainingResult, train_classifier
from evenscan.utils.subsampling import subsample_stratified

EVALUATOR_CACHE_SIZE = 16


@dataclass(frozen=True)
class TrainingSpec:
    """What distinguishes one training run from another on the same `TrainingInputs`.

    Attributes:
        seed: Seeds the initialization, the batch order and the augmentation.
        fold: The fold to leave out, or None to train on the whole training set.
        sampling_seed: Seeds the injection and the undersampling, so that runs with different
            `seed` values can train on the same images. None means `seed`.
    """

    arm: Arm
    budget: TrainingBudget
    seed: int
    fold: int | None = None
    sampling_seed: int | None = None


@dataclass(frozen=True)
class TrainingSet:
    """The images of one training run, after the arm's class-imbalance methods were applied.

    Attributes:
        injected_counts: The number of synthetic images by class name. Empty without injection.
        repeated_counts: By class name, how many of those repeat another image because the pool
            was too small.
    """

    dataset: WeightedDataset
    injected_counts: dict[str, int]
    repeated_counts: dict[str, int]

    @property
    def real_indices(self) -> Indices:
        """The store indices of the real images, without those that undersampling left out."""
        return self.dataset.sampled_real_dataset.indices


@dataclass(frozen=True)
class TrainedArm:
    """A finished training run, and what is needed to evaluate its model.

    Attributes:
        result: The model, its learning curve and its retained checkpoints.
        validation_indices: The store indices of the images that each epoch was validated on.
        evaluator: Excludes the images that are in this model's lineage.
        checkpoint: The task's checkpoint, in which prediction passes save their progress.
    """

    arm: Arm
    result: TrainingResult
    training_set: TrainingSet
    validation_indices: Indices
    evaluator: Evaluator
    device_config: DeviceConfig
    checkpoint: CheckpointManager

    def restore_checkpoint(self, criterion: CheckpointCriterion) -> Predictions:
        """Load a retained checkpoint into the model, and return its validation predictions."""
        snapshot = self.result.restore_snapshot(criterion)
        store = self.evaluator.store
        return Predictions.from_logits(store, self.validation_indices, snapshot.validation_logits)

    def make_predict_fn(self, pass_name: str) -> PredictFn:
        """Return a function for one resumable prediction pass with the model's current weights.

        Logits are cached under `pass_name`, so within a task it must identify both the images
        and the weights.
        """
        predict = partial(predict_logits, self.result.model, self.device_config)
        return make_resumable(predict, self.checkpoint, pass_name)


def train_arm(
    task_context: TaskContext,
    inputs: TrainingInputs,
    spec: TrainingSpec,
    initial_weights: StateDict | Classifier | None = None,
    *,
    checkpoint_key: str = "fit",
) -> TrainedArm:
    """Build the arm's training set, and train a classifier on it.

    Args:
        task_context: Receives the checkpoints, the progress and the logs.
        inputs: The real and synthetic images.
        spec: The arm, its training budget, its seeds and its fold.
        initial_weights: Pretrained weights, a model to fine-tune, or None to load the weights here.
        checkpoint_key: Identifies this run in the checkpoint of a task that trains more than once.

    Returns:
        The run, whose model holds the weights of the epoch with the lowest validation loss.

    Raises:
        DivergedError: If any epoch diverges.
    """
    store = inputs.data.store
    run_logger = task_context.run_logger
    device_config = select_device(inputs.compute_config)

    pool_scope = select_pool_scope(inputs, spec.arm, spec.fold)
    training_set = _build_training_set(inputs, spec, pool_scope)
    if pool_scope is not None:
        run_logger.set_tag("pools", inputs.pools[pool_scope].version)
    _log_run_params(run_logger, spec, training_set)

    real_indices = tuple(training_set.real_indices.tolist())
    evaluator = _get_evaluator(inputs, real_indices, pool_scope, spec.arm.classifier.weights)
    unseen_indices = evaluator.get_evaluation_indices(inputs.data.splits.get_indices(VALIDATION))
    validation_indices = subsample_stratified(
        unseen_indices, store.labels[unseen_indices], spec.budget.max_validation_images
    )

    try:
        result = train_classifier(
            training_set.dataset,
            store.get_dataset(validation_indices),
            class_count=len(store.class_names),
            config=spec.arm.classifier,
            budget=spec.budget,
            device_config=device_config,
            seed=spec.seed,
            initial_weights=initial_weights,
            on_progress=task_context.on_progress,
            on_epoch=partial(_log_epoch, run_logger),
            checkpoint=task_context.checkpoint,
            checkpoint_key=checkpoint_key,
        )
    except DivergedError as error:
        fold_description = "" if spec.fold is None else f", fold {spec.fold}"
        raise DivergedError(f"Arm `{spec.arm.name}`{fold_description}: {error}") from error
    return TrainedArm(
        arm=spec.arm,
        result=result,
        training_set=training_set,
        validation_indices=validation_indices,
        evaluator=evaluator,
        device_config=device_config,
        checkpoint=task_context.checkpoint,
    )


def build_training_task(
    function: Callable[..., ResultT],
    inputs: TrainingInputs,
    spec: TrainingSpec,
    *,
    result_type: type[ResultT],
    run_logger: RunLogger,
    extra_arguments: Sequence[object] = (),
) -> Task[ResultT]:
    """Return the task `function(task_context, inputs, spec, initial_weights, *extra_arguments)`.

    The pretrained weights are loaded here and sent with the task, so that a worker needs no
    network access.
    """
    initial_weights = load_pretrained_weights(spec.arm.classifier, spec.budget.size)
    arguments = (SharedArgument(inputs), spec, SharedArgument(initial_weights), *extra_arguments)
    return Task(function, arguments, result_type, run_logger, key=spec.arm.config.model_dump())


def _build_training_set(
    inputs: TrainingInputs, spec: TrainingSpec, pool_scope: str | None
) -> TrainingSet:
    """Select the run's real images, inject synthetic images, and then resample and reweight."""
    store = inputs.data.store
    balance_config = spec.arm.balance
    sampling_seed = spec.seed if spec.sampling_seed is None else spec.sampling_seed
    if spec.fold is None:
        real_indices = inputs.data.splits.get_indices(TRAINING)
    else:
        real_indices = inputs.data.splits.get_fold_train_indices(spec.fold)
    real_dataset = store.get_dataset(real_indices)

    if pool_scope is None:
        training_set = TrainingSet(WeightedDataset.from_datasets(real_dataset), {}, {})
    else:
        pool_dataset = inputs.pools[pool_scope].dataset
        injection = inject_synthetic_images(
            real_dataset, store.class_names, pool_dataset, balance_config, sampling_seed
        )
        training_set = TrainingSet(
            injection.dataset, injection.injected_counts, injection.repeated_counts
        )

    rebalanced_dataset = rebalance_dataset(
        training_set.dataset, len(store.class_names), balance_config, sampling_seed
    )
    return replace(training_set, dataset=rebalanced_dataset)


@lru_cache(EVALUATOR_CACHE_SIZE)
def _get_evaluator(
    inputs: TrainingInputs,
    real_indices: tuple[int, ...],
    pool_scope: str | None,
    weights_source: str,
) -> Evaluator:
    """Return a cached evaluator: comparing perceptual hashes takes longer than a short trial."""
    lineage = build_lineage(inputs, np.array(real_indices), pool_scope, weights_source)
    return Evaluator(inputs.data.store, lineage, inputs.data.patient_key)


def _log_run_params(run_logger: RunLogger, spec: TrainingSpec, training_set: TrainingSet) -> None:
    # The budget may be a whole section of params.yaml, whose other keys do not describe this run.
    budget_values = spec.budget.model_dump(include=set(TrainingBudget.model_fields))
    run_logger.log_params(
        {
            **spec.arm.config.model_dump(),
            **budget_values,
            "real_images": len(training_set.real_indices),
            "injected": training_set.injected_counts,
            "repeated": training_set.repeated_counts,
        }
    )


def _log_epoch(run_logger: RunLogger, epoch: EpochMetrics) -> None:
    run_logger.log_metrics({"epoch": epoch.model_dump(exclude={"number"})}, step=epoch.number)
