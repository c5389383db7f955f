"""Chooses the arm of the final model."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evenscan.data.splits import TRAINING
from evenscan.errors import UserError
from evenscan.experiments.arms import Arm
from evenscan.experiments.records import CrossvalResult
from evenscan.experiments.training_inputs import TrainingInputs
from evenscan.gan.records import COMMON_SCOPE, FAILURE_MODE_LABELS, FailureMode, QualityReport
from evenscan.imbalance.injection import inject_synthetic_images

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ArmSelection:
    """The chosen arm, and the arms that were not eligible.

    Attributes:
        excluded_arms: By arm name, its failed generators as fit.json stores them, such as
            "COVID is collapsed, Normal is poor".
    """

    arm: Arm
    excluded_arms: dict[str, str]


def select_final_arm(
    arms: Sequence[Arm],
    inputs: TrainingInputs,
    crossval_results: Mapping[str, CrossvalResult],
    quality_report: QualityReport,
) -> ArmSelection:
    """Choose the arm with the highest mean validation macro-F1 in cross-validation.

    An arm that depends on a failed generator is excluded. A tie goes to the earlier arm.

    Raises:
        UserError: If every arm is excluded.
    """
    failures = {arm.name: find_failed_generators(arm, inputs, quality_report) for arm in arms}
    eligible_arms = [arm for arm in arms if not failures[arm.name]]
    if not eligible_arms:
        raise UserError(
            "Every arm uses a generator that failed the quality check: "
            f"{_describe_failures(failures[arms[0].name])}. Raise gan.images, or add the arm "
            "{name: baseline, balance: {siir: 0.0}}."
        )

    excluded_arms = {}
    for arm_name, failure_modes in failures.items():
        if failure_modes:
            logger.warning(
                "%s cannot be the final model, because it uses a generator that failed the "
                "quality check: %s.",
                arm_name,
                _describe_failures(failure_modes),
            )
            excluded_arms[arm_name] = ", ".join(
                f"{class_name} is {mode.value}" for class_name, mode in failure_modes.items()
            )

    def get_validation_macro_f1(arm: Arm) -> float:
        result = crossval_results.get(arm.name)  # None if cross-validation is disabled
        return 0.0 if result is None else result.validation_metrics.macro_f1

    return ArmSelection(max(eligible_arms, key=get_validation_macro_f1), excluded_arms)


def find_failed_generators(
    arm: Arm, inputs: TrainingInputs, quality_report: QualityReport
) -> dict[str, FailureMode]:
    """Return the failure mode, by class name, of each failed generator that `arm` depends on.

    An arm depends on a generator if its final training run would inject images of that class. An
    arm that injects also depends on each generator whose pool is empty because it only produced
    memorized samples: the injected count of that class is 0 whatever the arm requests.
    """
    if not arm.balance.is_injection_enabled:
        return {}
    store = inputs.data.store
    real_dataset = store.get_dataset(inputs.data.splits.get_indices(TRAINING))
    pool = inputs.pools[COMMON_SCOPE]
    # The seed selects the images, and does not affect their counts.
    injection = inject_synthetic_images(
        real_dataset, store.class_names, pool.dataset, arm.balance, seed=0
    )
    failure_modes: dict[str, FailureMode] = {}
    for class_name, quality in quality_report.scopes[COMMON_SCOPE].items():
        is_used = injection.injected_counts[class_name] > 0 or pool.class_counts[class_name] == 0
        if is_used and quality.failure_mode is not FailureMode.NONE:
            failure_modes[class_name] = quality.failure_mode
    return failure_modes


def _describe_failures(failure_modes: Mapping[str, FailureMode]) -> str:
    return ", ".join(
        f"{class_name} ({FAILURE_MODE_LABELS[mode]})" for class_name, mode in failure_modes.items()
    )
