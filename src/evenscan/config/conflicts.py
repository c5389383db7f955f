"""Find parameter values that are valid individually but not in combination."""

from collections.abc import Iterator, Sequence

from pydantic import ValidationError

from evenscan.config.schema import Params
from evenscan.experiments.arms import Arm, resolve_arms
from evenscan.search.space import SearchSpace, is_block_dimension

MAX_TRIAL_COUNT = 100_000


def find_conflicts(params: Params) -> list[str]:
    """Return one message for each conflict. The arms' overrides must already be valid."""
    arms = resolve_arms(params.arms, params.classifier, params.balance)
    search_spaces = {arm.name: arm.get_search_space(params.search) for arm in arms}
    conflicts = [*_find_unknown_search_keys(params, arms), *_find_section_conflicts(params)]
    for arm in arms:
        conflicts += _find_tuned_arm_conflicts(params, arm, search_spaces[arm.tuned_by])
    return conflicts


def _find_unknown_search_keys(params: Params, arms: Sequence[Arm]) -> Iterator[str]:
    known_keys = {"activation"}  # a valid key, although it is tunable for only one network
    for arm in arms:
        known_keys.update(arm.get_tunable_values(), arm.fixed_keys)
    for key in sorted(set(params.search.choices) - known_keys):
        yield (
            f"search.choices: `{key}` is not a key of classifier or balance. "
            "Use a dotted key within one of those sections, such as augment.zoom."
        )


def _find_section_conflicts(params: Params) -> Iterator[str]:
    if params.ingest.multi_label and params.gan.enabled:
        yield (
            "ingest.multi_label and gan.enabled are both true, but a GAN generates images of a "
            "single class. Set gan.enabled to false, as the recipe no-gan does."
        )
    if params.ingest.multi_label and params.split.thin:
        yield (
            f"split.thin is {params.split.thin}, but with ingest.multi_label, subsampling one "
            "label would also subsample others. Set split.thin to {}."
        )
    acceptance_thresholds = params.register_.accept.checkpoint_minimums
    if acceptance_thresholds and params.train.choose_by != "left-out":
        yield (
            f"register.accept sets {', '.join(acceptance_thresholds)}, which requires "
            f"train.choose_by to be left-out, not {params.train.choose_by}."
        )


def _find_tuned_arm_conflicts(params: Params, arm: Arm, space: SearchSpace) -> list[str]:
    """Check the arm with each grid value of each hyperparameter that its search may set."""
    trial_count = params.search.count_trials(space)
    if trial_count > MAX_TRIAL_COUNT:
        return [
            f"search: the arm `{arm.name}` would need {trial_count:,} trials, and the limit is "
            f"{MAX_TRIAL_COUNT:,}. Reduce the search space, or change search.strategy."
        ]
    try:
        variants = list(_iterate_arm_variants(arm, space)) or [arm]
    except ValidationError as error:
        details = error.errors()[0]
        dotted_key = ".".join(str(key) for key in ("search", "choices", *details["loc"]))
        return [f"{dotted_key}: {details['msg']}."]

    conflicts: list[str] = []
    for variant in variants:
        conflicts.extend(_find_arm_conflicts(params, variant))
    return list(dict.fromkeys(conflicts))  # without repetitions, in order


def _iterate_arm_variants(arm: Arm, space: SearchSpace) -> Iterator[Arm]:
    """Yield copies of `arm` that each set one hyperparameter to one of its grid values."""
    for name, dimension in space.items():
        if is_block_dimension(name):  # these have many values, which are all valid
            continue
        for coordinate in dimension.get_grid_coordinates():
            yield arm.with_hyperparameters({name: dimension.decode_coordinate(coordinate)})


def _find_arm_conflicts(params: Params, arm: Arm) -> Iterator[str]:
    balance = arm.balance
    changes_class_counts = balance.is_injection_enabled or balance.sampling != "natural"
    if params.ingest.multi_label and changes_class_counts:
        yield (
            f"arms: `{arm.name}` injects or resamples a class, which is undefined with "
            "ingest.multi_label. Set its balance to {siir: 0}. Any balance.loss is supported."
        )
    elif balance.is_injection_enabled and not params.gan.enabled:
        yield (
            f"arms: `{arm.name}` injects synthetic images, but gan.enabled is false. "
            "Enable it, or set the arm's balance.siir and balance.dari to 0."
        )
    if params.train.choose_by == "left-out" and balance.sampling != "under":
        yield (
            f"train.choose_by is left-out, but the arm `{arm.name}` does not undersample. "
            "Set its balance.sampling to under."
        )
