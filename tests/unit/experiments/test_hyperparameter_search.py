"""Tests of `search_arms`."""

import pytest

from evenscan.errors import UserError
from evenscan.experiments import hyperparameter_search
from evenscan.experiments.arms import apply_search_results
from evenscan.experiments.hyperparameter_search import search_arms
from evenscan.search.config import SearchConfig
from evenscan.training.trainer import DivergedError
from support.experiments import TINY_BUDGET, make_arm

GRID_CONFIG = SearchConfig(
    **TINY_BUDGET,
    strategy="grid",
    space={"learning_rate": None, "dropout": None},
    choices={"batch_size": [4, 8]},
    rungs=[{"share": 0.5, "size": 32}],
)


def test_best_trial_is_trained_on_every_rung_and_tunes_the_arm(
    training_inputs, executor, run_logger
):
    arm = make_arm()
    results = search_arms(
        [arm], training_inputs, GRID_CONFIG, seed=0, executor=executor, run_logger=run_logger
    )

    result = results["baseline"]
    assert [network.rung for network in result.networks] == [1, 1, 2]
    best_trial = min(result.trials, key=lambda trial: trial.rung_losses[0])
    assert result.best_hyperparameters == best_trial.hyperparameters
    [tuned_arm] = apply_search_results([arm], results)
    assert tuned_arm.classifier.batch_size == best_trial.hyperparameters["batch_size"]

    assert set(run_logger.events) == {
        "search baseline",
        "search baseline/iteration 0",
        "search baseline/iteration 0/trial 1, rung 1",
        "search baseline/iteration 0/trial 2, rung 1",
        f"search baseline/iteration 0/trial {best_trial.member}, rung 2",
    }
    assert run_logger.ended_runs == set(run_logger.events)
    assert run_logger.get_values("metrics", "search baseline")["best_loss"] == best_trial.loss


def test_search_fails_if_every_trial_diverges(training_inputs, executor, run_logger, monkeypatch):
    def raise_diverged_error(*arguments):
        raise DivergedError

    monkeypatch.setattr(hyperparameter_search, "train_arm", raise_diverged_error)
    with pytest.raises(UserError, match="Every trial of `baseline` diverged"):
        search_arms(
            [make_arm()],
            training_inputs,
            GRID_CONFIG,
            seed=0,
            executor=executor,
            run_logger=run_logger,
        )
    trial_tags = run_logger.get_tags("search baseline/iteration 0/trial 1, rung 1")
    assert trial_tags == {"diverged": "true"}
