"""Tests of arms, their search spaces and their hyperparameters."""

import pytest
from pydantic import ValidationError

from evenscan.experiments.arms import ArmConfig, resolve_arms
from evenscan.imbalance.config import BalanceConfig
from evenscan.models.config import ClassifierConfig
from evenscan.search.config import SearchConfig

DAG_OVERRIDES = {"network": "topology", "weights": "random"}


def resolve_arm(**fields):
    [arm] = resolve_arms([ArmConfig(name="arm", **fields)], ClassifierConfig(), BalanceConfig())
    return arm


def test_overrides_are_merged_into_the_sections_and_become_fixed_keys():
    arm = resolve_arm(
        classifier={"augment": {"zoom": 0.3}}, balance={"class_factors": {"Grade 1.5": 2}}
    )
    assert arm.classifier.augment.zoom == 0.3
    assert arm.classifier.augment.shift == ClassifierConfig().augment.shift
    assert arm.fixed_keys == {"augment.zoom", "class_factors"}
    assert arm.with_hyperparameters({}) == arm


def test_search_space_omits_fixed_unbounded_and_unused_keys():
    config = SearchConfig(
        space={"dropout": None}, choices={"batch_size": [8, 16], "activation": ["elu", "relu"]}
    )
    space = resolve_arm(balance={"siir": 0.0}).get_search_space(config)
    assert list(space) == ["learning_rate", "batch_size"]
    assert space["learning_rate"].is_log_scale


def test_search_space_is_empty_without_a_strategy_or_if_tuned_by_another_arm():
    assert resolve_arm().get_search_space(SearchConfig(strategy="none")) == {}
    assert resolve_arm(tuned_by="other").get_search_space(SearchConfig()) == {}


def test_hyperparameters_reach_both_sections_but_not_fixed_keys():
    arm = resolve_arm(classifier={"dropout": 0.4})
    tuned_arm = arm.with_hyperparameters({"dropout": 0.1, "siir": 0.3, "augment.zoom": 0.2})
    assert tuned_arm.classifier.dropout == 0.4
    assert tuned_arm.classifier.augment.zoom == 0.2
    assert tuned_arm.balance.siir == 0.3


def test_invalid_hyperparameter_is_rejected():
    with pytest.raises(ValidationError, match="batch_size"):
        resolve_arm().with_hyperparameters({"batch_size": 0})


def test_each_dag_block_is_one_dimension():
    arm = resolve_arm(classifier=DAG_OVERRIDES)
    space = arm.get_search_space(SearchConfig(blocks=True))
    assert list(space)[-3:] == ["block 1", "block 2", "block 3"]
    assert len(space["block 2"].values) == 2**6
    tuned_arm = arm.with_hyperparameters({"block 2": "111111"})
    assert tuned_arm.classifier.topology.blocks[1] == "111111"


def test_fixed_blocks_are_not_searched():
    arm = resolve_arm(classifier=DAG_OVERRIDES | {"topology": {"blocks": ["100101"] * 3}})
    assert "block 1" not in arm.get_search_space(SearchConfig(blocks=True))
