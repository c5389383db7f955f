"""The content of reports/metrics.json and reports/plots."""

from collections import Counter

from evenscan.reporting.dvc_outputs import build_dvc_plots, build_report_metrics
from support.report_records import BASELINE, RARE_CLASS, make_crossval_data, make_report_data


def test_metrics_have_crossval_keys_only_if_crossval_ran():
    common_keys = ["data", "arm", "audit", "holdout", "validation"]
    assert list(build_report_metrics(make_report_data()).model_dump()) == common_keys
    metrics = build_report_metrics(make_report_data(crossval=make_crossval_data({})))
    assert list(metrics.model_dump()) == [*common_keys, "cv", "pooled"]


def test_plots_have_the_file_names_and_fields_of_dvc_yaml():
    plots = build_dvc_plots(make_report_data(crossval=make_crossval_data({}))).model_dump()
    assert list(plots) == ["holdout-confusion", "cv-confusion", "epochs", "arms"]
    assert plots["arms"] == [{"arm": BASELINE, "validation_macro_f1": 0.85}]
    assert len(plots["cv-confusion"]) == 12
    pair_counts = Counter((row["truth"], row["predicted"]) for row in plots["holdout-confusion"])
    assert pair_counts[RARE_CLASS, RARE_CLASS] == 43


def test_confusion_plots_are_empty_for_multi_label_data():
    plots = build_dvc_plots(make_report_data(is_multi_label=True, crossval=make_crossval_data({})))
    assert plots.holdout_confusion == []
    assert plots.crossval_confusion == []
