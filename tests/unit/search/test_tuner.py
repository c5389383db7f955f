"""Tests of `run_search` with each strategy, on analytic losses."""

import math

import numpy as np
import pytest

from evenscan.search.config import SearchConfig
from evenscan.search.records import DIVERGED_LOSS, get_best_trial
from evenscan.search.space import CategoricalDimension, ContinuousDimension
from evenscan.search.tuner import run_search

CONTINUOUS_SPACE = {
    "learning_rate": ContinuousDimension(1e-5, 1e-3, is_log_scale=True),
    "dropout": ContinuousDimension(0.05, 0.25),
    "siir": ContinuousDimension(0, 0.5),
}
CATEGORICAL_SPACE = {
    "a": CategoricalDimension([1, 2, 3]),
    "b": CategoricalDimension(["x", "yy"]),
    "c": CategoricalDimension([5, 6]),
}
POPULATION_STRATEGIES = ["sma", "tpe", "random", "genetic"]
POPULATION_SIZE = 8


def compute_quadratic_loss(hyperparameters):
    """The minimum is 0, at (3e-4, 0.19, 0.35). The center of the space has a loss of 0.55."""
    learning_rate_error = math.log10(hyperparameters["learning_rate"] / 3e-4)
    dropout_error = 10 * (hyperparameters["dropout"] - 0.19)
    siir_error = 4 * (hyperparameters["siir"] - 0.35)
    return learning_rate_error**2 + dropout_error**2 + siir_error**2


def search_without_rungs(compute_loss, strategy="sma", seed=0, iterations=9):
    def compute_losses(candidates, rung_index):
        return [compute_loss(candidate) for candidate in candidates]

    config = SearchConfig(
        strategy=strategy, population=POPULATION_SIZE, iterations=iterations, rungs=[]
    )
    return run_search(compute_losses, CONTINUOUS_SPACE, config, seed)


def search_with_three_rungs(compute_loss, strategy):
    def compute_losses(candidates, rung_index):
        return [compute_loss(candidate, rung_index) for candidate in candidates]

    rungs = [{"share": 0.05, "size": 32}, {"share": 0.25, "size": 64}]
    config = SearchConfig(strategy=strategy, population=POPULATION_SIZE, rungs=rungs)
    return run_search(compute_losses, CONTINUOUS_SPACE, config, seed=0)


def search_categorical_space(strategy, configured_values=None):
    def compute_losses(candidates, rung_index):
        return [
            abs(candidate["a"] - 3) + len(candidate["b"]) + abs(candidate["c"] - 4)
            for candidate in candidates
        ]

    config = SearchConfig(strategy=strategy, rungs=[])
    trials = run_search(
        compute_losses, CATEGORICAL_SPACE, config, seed=0, configured_values=configured_values
    )
    assert len(trials) == config.count_trials(CATEGORICAL_SPACE)
    return trials


@pytest.mark.parametrize("strategy", POPULATION_STRATEGIES)
def test_strategy_uses_its_budget_within_bounds_and_approaches_the_optimum(strategy):
    trained_candidates = []

    def compute_loss(hyperparameters):
        trained_candidates.append(hyperparameters)
        return compute_quadratic_loss(hyperparameters)

    trials = search_without_rungs(compute_loss, strategy)

    assert [(trial.iteration, trial.member) for trial in trials] == [
        (iteration, member) for iteration in range(10) for member in range(1, POPULATION_SIZE + 1)
    ]
    for name, dimension in CONTINUOUS_SPACE.items():
        values = [trial.hyperparameters[name] for trial in trials]
        assert dimension.low <= min(values) <= max(values) <= dimension.high
    assert trained_candidates == [trial.hyperparameters for trial in trials if not trial.is_repeat]
    unique_candidates = {tuple(candidate.values()) for candidate in trained_candidates}
    assert len(unique_candidates) == len(trained_candidates)
    assert min(trial.loss for trial in trials) < 0.2


@pytest.mark.parametrize("strategy", POPULATION_STRATEGIES)
def test_seed_determines_the_trials(strategy):
    def search(seed):
        return search_without_rungs(compute_quadratic_loss, strategy, seed, iterations=2)

    trials = search(seed=1)
    assert search(seed=1) == trials
    assert search(seed=2) != trials


def test_sma_neither_starts_on_the_diagonal_nor_collapses_to_the_lower_bound():
    trials = search_without_rungs(compute_quadratic_loss)
    dropout = np.array([trial.hyperparameters["dropout"] for trial in trials])
    siir = np.array([trial.hyperparameters["siir"] for trial in trials])
    initial_correlation = np.corrcoef(dropout[:POPULATION_SIZE], siir[:POPULATION_SIZE])[0, 1]
    assert abs(initial_correlation) < 0.9
    assert (siir == 0).mean() < 0.1


@pytest.mark.parametrize("loss_scale", [1, 0.001])
def test_sma_finds_an_off_center_optimum_at_any_loss_scale(loss_scale):
    def compute_shifted_loss(hyperparameters):
        shifted_values = hyperparameters | {"siir": hyperparameters["siir"] - 0.1}
        return 0.3 + loss_scale * compute_quadratic_loss(shifted_values)

    optima = []
    for seed in range(9):
        trials = search_without_rungs(compute_shifted_loss, seed=seed, iterations=19)
        optima.append(get_best_trial(trials).hyperparameters)

    assert np.median([abs(optimum["siir"] - 0.45) for optimum in optima]) < 0.03
    assert np.median([abs(optimum["dropout"] - 0.19) for optimum in optima]) < 0.01


def test_diverged_trial_gets_a_finite_loss_and_the_search_continues():
    def compute_loss(hyperparameters):
        if hyperparameters["siir"] < 0.2:
            return math.nan
        return compute_quadratic_loss(hyperparameters)

    trials = search_without_rungs(compute_loss)
    assert max(trial.loss for trial in trials) == DIVERGED_LOSS
    assert min(trial.loss for trial in trials) < 0.3


@pytest.mark.parametrize("strategy", ["sma", "tpe", "random"])
def test_only_the_best_trials_advance_to_longer_training_runs(strategy):
    evaluations = []

    def compute_loss(hyperparameters, rung_index):
        evaluations.append((tuple(hyperparameters.values()), rung_index))
        return compute_quadratic_loss(hyperparameters) + 2 - rung_index

    trials = search_with_three_rungs(compute_loss, strategy)

    assert len(set(evaluations)) == len(evaluations)
    bottom_count, middle_count, top_count = np.bincount([index for _, index in evaluations])
    assert bottom_count > 1.5 * middle_count > 2 * top_count
    candidates = [trial.hyperparameters for trial in trials]
    assert get_best_trial(trials).hyperparameters == min(candidates, key=compute_quadratic_loss)
    expected_losses = [compute_quadratic_loss(candidate) for candidate in candidates]
    assert [trial.loss for trial in trials] == pytest.approx(expected_losses)


def test_trial_that_diverges_on_the_top_rung_is_not_the_best():
    def compute_loss(hyperparameters, rung_index):
        if rung_index == 2 and hyperparameters["learning_rate"] > 1e-4:
            return math.inf
        return compute_quadratic_loss(hyperparameters)

    trials = search_with_three_rungs(compute_loss, "random")
    assert any(trial.rung_losses[2:] == [DIVERGED_LOSS] for trial in trials)
    assert not get_best_trial(trials).has_diverged


def test_grid_search_evaluates_every_combination_once():
    trials = search_categorical_space("grid")
    assert len({tuple(trial.hyperparameters.values()) for trial in trials}) == len(trials) == 12


def test_coordinate_search_keeps_the_best_of_each_generation_including_the_parent():
    trials = search_categorical_space("fittest", configured_values={"a": 1, "b": "yy", "c": 4})
    assert [tuple(trial.hyperparameters.values()) for trial in trials if not trial.is_repeat] == [
        (1, "yy", 4),
        (2, "yy", 4),
        (3, "yy", 4),
        (3, "x", 4),
        (3, "x", 5),
        (3, "x", 6),
    ]
    assert get_best_trial(trials).hyperparameters == {"a": 3, "b": "x", "c": 4}
