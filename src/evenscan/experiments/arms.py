"""Arms: the named configurations that the pipeline tunes, cross-validates and chooses among."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self, TypeVar

from pydantic import Field, ValidationError

from evenscan.errors import UserError
from evenscan.imbalance.config import BalanceConfig
from evenscan.models.config import DL_CRC, TOPOLOGY, ClassifierConfig
from evenscan.models.dag_encoding import canonicalize_encoding
from evenscan.search.config import SearchConfig
from evenscan.search.records import SearchResult
from evenscan.search.space import (
    LOG_SCALE_HYPERPARAMETERS,
    CategoricalDimension,
    ContinuousDimension,
    Dimension,
    HyperparameterValue,
    format_block_name,
)
from evenscan.utils.config import BaseConfig, flatten_dict, merge_dicts, unflatten_key

BLOCKS_KEY = "topology.blocks"
LEAF_KEYS = frozenset({"class_factors"})  # its keys are class names, and not parameters

ConfigT = TypeVar("ConfigT", bound=BaseConfig)


class ArmConfig(BaseConfig):
    """One entry of `arms` in params.yaml."""

    name: str = Field(
        pattern=r"^\w[\w.-]*$",
        max_length=60,
        description="Name of the arm in reports and MLflow runs.",
    )
    tuned_by: str | None = Field(
        None, description="Another arm whose search result this arm uses instead of its own search."
    )
    classifier: dict[str, Any] = Field(
        {}, description="Overrides of the classifier section. The search does not change them."
    )
    balance: dict[str, Any] = Field(
        {}, description="Overrides of the balance section. The search does not change them."
    )


class ResolvedArmConfig(BaseConfig):
    """The complete `classifier` and `balance` sections with which an arm is trained."""

    classifier: ClassifierConfig
    balance: BalanceConfig


@dataclass(frozen=True)
class Arm:
    """An arm whose overrides have been applied to the `classifier` and `balance` sections.

    Attributes:
        tuned_by: The name of the arm whose search result applies. It may be this arm's name.
        fixed_keys: The dotted keys that the arm overrides. A search does not change them.
    """

    name: str
    tuned_by: str
    classifier: ClassifierConfig
    balance: BalanceConfig
    fixed_keys: frozenset[str] = frozenset()

    @property
    def config(self) -> ResolvedArmConfig:
        """Both sections as one value, for logs and stored results."""
        return ResolvedArmConfig(classifier=self.classifier, balance=self.balance)

    def get_search_space(self, config: SearchConfig) -> dict[str, Dimension]:
        """Return the dimensions to search for this arm. They are empty if it runs no search."""
        if config.strategy == "none" or self.tuned_by != self.name:
            return {}
        space: dict[str, Dimension] = {}
        for name, bounds in config.space:
            if bounds is not None:
                low, high = bounds
                space[name] = ContinuousDimension(low, high, name in LOG_SCALE_HYPERPARAMETERS)
        for name, values in config.choices.items():
            if values:
                space[name] = CategoricalDimension(values)
        if config.blocks:
            for name, encoding in self._get_block_encodings().items():
                space[name] = _build_block_dimension(len(encoding))
        tunable_values = self.get_tunable_values()
        return {name: dimension for name, dimension in space.items() if name in tunable_values}

    def get_tunable_values(self) -> dict[str, Any]:
        """Return the current value of each hyperparameter that a search may set, by its name."""
        values = flatten_dict(self.classifier.model_dump() | self.balance.model_dump(), LEAF_KEYS)
        if self.classifier.network != DL_CRC:
            del values["activation"]  # no other network reads it
        tunable_values = {key: value for key, value in values.items() if key not in self.fixed_keys}
        if BLOCKS_KEY not in self.fixed_keys:
            tunable_values |= self._get_block_encodings()
        return tunable_values

    def with_hyperparameters(self, hyperparameters: Mapping[str, HyperparameterValue]) -> Self:
        """Return a copy with the given values. Those that this arm cannot tune are ignored.

        Raises:
            pydantic.ValidationError: If a value is not valid for its key.
        """
        values = {
            name: hyperparameters.get(name, current_value)
            for name, current_value in self.get_tunable_values().items()
        }
        block_encodings = [values[name] for name in self._get_block_encodings() if name in values]
        if block_encodings:
            values[BLOCKS_KEY] = block_encodings
        return replace(
            self,
            classifier=_set_dotted_values(self.classifier, values),
            balance=_set_dotted_values(self.balance, values),
        )

    def _get_block_encodings(self) -> dict[str, str]:
        """Return the canonical bit string of each DAG block, by hyperparameter name."""
        if self.classifier.network != TOPOLOGY:
            return {}
        return {
            format_block_name(block_number): canonicalize_encoding(encoding)
            for block_number, encoding in enumerate(self.classifier.topology.blocks, start=1)
        }


def resolve_arms(
    arm_configs: Sequence[ArmConfig], classifier: ClassifierConfig, balance: BalanceConfig
) -> list[Arm]:
    """Apply each arm's overrides to the `classifier` and `balance` sections.

    Raises:
        pydantic.ValidationError: If an override is not valid.
    """
    return [
        Arm(
            name=config.name,
            tuned_by=config.tuned_by or config.name,
            classifier=_apply_overrides(classifier, config.classifier),
            balance=_apply_overrides(balance, config.balance),
            fixed_keys=frozenset(flatten_dict(config.classifier | config.balance, LEAF_KEYS)),
        )
        for config in arm_configs
    ]


def apply_search_results(arms: Sequence[Arm], results: Mapping[str, SearchResult]) -> list[Arm]:
    """Give each arm the best hyperparameters of the search that its `tuned_by` names, if any."""
    tuned_arms = []
    for arm in arms:
        result = results.get(arm.tuned_by)
        hyperparameters = {} if result is None else result.best_hyperparameters
        tuned_arms.append(arm.with_hyperparameters(hyperparameters))
    return tuned_arms


def expand_search_choices(
    arms: Sequence[Arm], config: SearchConfig, keys: Collection[str]
) -> list[Arm]:
    """Return a copy of each arm for each combination of values that a search may give `keys`.

    Only `search.choices` is expanded. An arm for which none of `keys` is searched appears once.

    Raises:
        UserError: If a combination is not a valid configuration.
    """
    search_spaces = {arm.name: arm.get_search_space(config) for arm in arms}
    variants = []
    for arm in arms:
        choices = {
            key: dimension.values
            for key, dimension in search_spaces[arm.tuned_by].items()
            if key in keys and key not in arm.fixed_keys
            if isinstance(dimension, CategoricalDimension)
        }
        for values in product(*choices.values()):
            hyperparameters = dict(zip(choices, values, strict=True))
            try:
                variants.append(arm.with_hyperparameters(hyperparameters))
            except ValidationError as error:
                raise UserError(
                    f"search.choices: the combination {hyperparameters} is not valid for the arm "
                    f"`{arm.name}`. {error.errors()[0]['msg']}."
                ) from error
    return variants


def list_weights_sources(arms: Sequence[Arm], config: SearchConfig) -> set[str]:
    """Return every value of `classifier.weights` that `arms` may be trained with."""
    variants = expand_search_choices(arms, config, keys={"network", "weights"})
    return {variant.classifier.weights for variant in variants}


def _build_block_dimension(bit_count: int) -> CategoricalDimension:
    encodings = [f"{number:0{bit_count}b}" for number in range(2**bit_count)]
    return CategoricalDimension(encodings, canonicalize_encoding)


def _apply_overrides(config: ConfigT, overrides: Mapping[str, Any]) -> ConfigT:
    return config.model_validate(merge_dicts(config.model_dump(), overrides))


def _set_dotted_values(config: ConfigT, values: Mapping[str, Any]) -> ConfigT:
    """Return a copy of `config` with those of `values` whose dotted key starts with its fields."""
    config_values = config.model_dump()
    for dotted_key, value in values.items():
        field_name, _, _ = dotted_key.partition(".")
        if field_name in type(config).model_fields:
            config_values = merge_dicts(config_values, unflatten_key(dotted_key, value))
    return config.model_validate(config_values)
