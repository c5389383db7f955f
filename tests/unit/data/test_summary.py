import json

import pytest
from scipy.stats import binomtest

from evenscan.cli.inspect import inspect_source
from evenscan.data.config import SplitConfig
from evenscan.data.summary import compute_interval_width, summarize_source
from support.factories import scan_test_source, write_files

FILES = {"A/1.png": 1, "A/2.png": 2, "A/3.png": 3, "B/3.png": 3, "B/notes.txt": b"text"}


def test_interval_width_matches_scipy_wilson_interval():
    interval = binomtest(k=45, n=50).proportion_ci(method="wilson")
    assert compute_interval_width(50) == pytest.approx(interval.high - interval.low, abs=1e-4)


def test_invalid_split_config_is_reported_as_an_error(tmp_path):
    scan = scan_test_source(write_files(tmp_path, FILES))
    summary = summarize_source(scan, SplitConfig(holdout_sites=["West"]))
    assert summary.splits == {}
    assert "split.holdout_sites" in summary.errors[0]


def test_site_counts_omit_multi_label_images_without_labels(tmp_path):
    manifest = b"path,label,site\nA/1.png,X|Y,North\nA/2.png,none,North\n"
    write_files(tmp_path, {**FILES, "manifest.csv": manifest})
    scan = scan_test_source(tmp_path / "manifest.csv", multi_label=True, classes=["X", "Y"])
    summary = summarize_source(scan, SplitConfig())
    assert summary.site_class_counts == {"North": {"X": 1, "Y": 1}}


def test_inspect_json_prints_only_the_documented_object(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    inspect_source(str(write_files(tmp_path / "source", FILES)), [], as_json=True)
    summary = json.loads(capsys.readouterr().out)
    assert " ".join(summary) == (
        "images classes taken rare_class imbalance patients groups largest_groups masks sizes "
        "sites parts skipped duplicates conflicts unmatched_rows notes problems"
    )
    assert summary["classes"] == {"A": 3, "B": 1}
    assert summary["largest_groups"] == [2, 1, 1]
    assert list(summary["parts"]["holdout"]) == ["images", "rare_groups", "recall_interval_width"]


def test_inspect_text_lists_conflicts_and_errors(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    inspect_source(str(write_files(tmp_path / "source", FILES)), [], as_json=False)
    output = capsys.readouterr().out
    assert "Duplicates with conflicting labels (1)" in output
    assert "`B` is too small to split" in output


def test_excluded_images_are_reported_as_a_warning(tmp_path):
    files = {"train/A/1.png": 1, "train/B/2.png": 2, "test/A/1.png": 1}
    summary = summarize_source(scan_test_source(write_files(tmp_path, files)), SplitConfig())
    assert summary.splits["holdout"].image_count == 1
    assert summary.warnings[-1].startswith("1 images (A: 1) are in no split")
