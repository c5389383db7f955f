"""The choice of charts, and their SVG output."""

from itertools import product

from evenscan.reporting.charts import build_charts
from evenscan.reporting.evaluation_plots import plot_roc_curves
from evenscan.search.records import DIVERGED_LOSS, SearchResult, Trial
from support.report_records import make_prediction_table, make_report_data


def make_search_result(strategy):
    trials = []
    for member, (learning_rate, dropout) in enumerate(product([0.001, 0.1], [0.0, 0.5]), start=1):
        loss = DIVERGED_LOSS if member == 4 else member / 8
        trial = Trial(
            iteration=0,
            member=member,
            hyperparameters={"learning_rate": learning_rate, "dropout": dropout},
            rung_losses=[loss],
            loss=loss,
            is_repeat=False,
        )
        trials.append(trial)
    return SearchResult(
        best_hyperparameters=trials[0].hyperparameters,
        trials=trials,
        networks=[],
        strategy=strategy,
    )


def test_only_a_grid_over_two_hyperparameters_is_drawn_as_a_heatmap():
    search_results = {"a": make_search_result("grid"), "b": make_search_result("random")}
    searches = build_charts(make_report_data(search_results=search_results)).searches
    assert b"0.375" in searches["a"].grid_losses
    assert searches["a"].history is None
    assert searches["b"].grid_losses is None
    assert b"learning_rate" in searches["b"].history


def test_svg_is_deterministic_and_keeps_class_names_as_text():
    svg = plot_roc_curves(make_prediction_table())
    assert b"0.750 =&lt;b&gt;$a|b$*" in svg
    assert svg == plot_roc_curves(make_prediction_table())
