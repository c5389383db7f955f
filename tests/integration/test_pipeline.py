"""The whole pipeline at tiny size, started by `mlflow run` with one process per stage."""

import json

import pandas as pd
import pytest

from evenscan.stages import report
from support.factories import make_dicom_bytes, make_phantom_image, write_files
from support.project import SPECIAL_CLASS_NAME, Project

PATIENT_NAME = "Zzplanted"


def build_full_pipeline_project(directory):
    """Run every stage on PNG and DICOM files whose names and tags contain `PATIENT_NAME`."""
    files = {f"Clear/{PATIENT_NAME} {seed}.png": seed for seed in range(55)}
    for seed in range(100, 145):
        files[f"{SPECIAL_CLASS_NAME}/IM{seed}"] = make_dicom_bytes(
            make_phantom_image(seed, "Lobar"),
            PatientName=PATIENT_NAME,
            PatientID=f"{PATIENT_NAME}{seed}",
        )
    source = write_files(directory / "x rays", files)
    overrides = ["gan.per_fold=true", "package.quantise=true"]
    project = Project.create(directory, overrides, has_database=False)
    project.run("mlflow", "run", ".", "--env-manager", "local", "-P", f"data={source}")
    return project


@pytest.fixture
def project(project_cache, tmp_path):
    return project_cache.copy_project(build_full_pipeline_project, tmp_path)


def test_metrics_match_the_predictions_and_exclude_arms_with_failed_generators(project):
    metrics = project.read_json("reports/metrics.json")
    predictions = project.read_parquet("models/candidate-record/holdout.parquet")
    assert metrics["holdout"]["accuracy"] == (predictions["truth"] == predictions["label"]).mean()
    assert {"accuracy", "balanced_accuracy", "macro_f1", "std"} <= set(metrics["cv"])
    excluded_arms = project.read_json("models/classifier/fit.json")["barred"]
    assert "Clear is poor" in excluded_arms["injected"]
    assert metrics["arm"] in ("baseline", "oversampling")


def test_dvc_shows_the_metrics_and_plots(project):
    assert "holdout.macro_f1" in project.run("dvc", "metrics", "show", "--md").stdout
    plots = json.loads(project.run("dvc", "plots", "show", "--json").stdout)
    assert len(plots["data"]) == 4
    assert plots.get("errors") is None


def test_report_escapes_class_names_and_describes_the_generators(project):
    html = project.read_text("reports/report.html")
    assert "&lt;i&gt;$x$ &amp; 肺" in html
    assert "<i>$" not in html
    assert "Generators that failed the quality checks" in html
    assert "Nearest pairs" in html


def test_no_model_is_fitted_on_its_evaluation_images(project):
    split = project.read_parquet("data/split.parquet")
    is_training = split["part"] == "training"
    expected_masks = {
        "models/generators/common": is_training,
        "data/pools/fold-1": split["reserved"] | (split["fold"] == 2),
        "data/pools/fold-2": split["reserved"] | (split["fold"] == 1),
        "models/candidate-record": is_training,
    }
    for directory, expected_mask in expected_masks.items():
        lineage = project.read_parquet(f"{directory}/lineage.parquet")
        assert set(lineage["id"]) == set(split["id"][expected_mask])
    crossval_results = project.read_json("data/crossval.json").values()
    assert {result["dropped"] for result in crossval_results} == {0}
    assert not list((project.root / "models/champion").rglob("*.parquet"))


def index_runs_by_path(runs):
    """Key each run by the names of its ancestors and itself, joined with `/`."""
    runs_by_id = {run.info.run_id: run for run in runs}

    def get_path(run):
        parent_id = run.data.tags.get("mlflow.parentRunId")
        if parent_id is None:
            return run.info.run_name
        return f"{get_path(runs_by_id[parent_id])}/{run.info.run_name}"

    return {get_path(run): run for run in runs}


def test_mlflow_runs_are_nested_and_have_metrics_and_artifacts(project):
    runs = index_runs_by_path(project.list_runs())
    expected_metrics = {
        "gan/gan shared start": {"007px.critic_loss", "014px.generator_loss"},
        "gan/gan Clear, fold-2": {"014px.critic_loss"},
        "pool": {"common.Clear.kid", "fold-1.Clear.nearest"},
        "search/search injected/iteration 0/trial 5, rung 1": {"loss"},
        "search/search injected/iteration 2": {"member.siir"},
        "crossval/crossval baseline/fold 2, seed 1": {"cv.macro_f1", "epoch.validation_loss"},
    }
    for run_path, metric_keys in expected_metrics.items():
        assert metric_keys <= set(runs[run_path].data.metrics), run_path
    artifacts = project.client.list_artifacts(runs["gan/gan shared start"].info.run_id)
    assert [artifact.path for artifact in artifacts] == ["samples-007px.png", "samples-014px.png"]


def test_mlflow_runs_are_finished_and_tagged_with_the_commit_and_data_hash(project):
    commit = project.run("git", "rev-parse", "HEAD").stdout.strip()
    data_hash = project.read_json("data/store/store.json")["hash"]
    runs = project.list_runs()
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert {run.data.tags["mlflow.source.git.commit"] for run in runs} == {commit}
    assert {run.data.tags["data_hash"] for run in runs} == {data_hash}


def has_patient_name(path):
    if path.suffix == ".parquet":  # compressed
        content = pd.read_parquet(path).to_csv().encode()
    else:
        content = path.read_bytes()
    return PATIENT_NAME.lower().encode() in content.lower()


def test_patient_names_occur_only_in_the_untracked_lookup_table(project):
    file_paths = [path for path in project.root.rglob("*") if path.is_file()]
    assert list(filter(has_patient_name, file_paths)) == [project.root / "data/lookup.csv"]
    git_status = project.run("git", "status", "--porcelain", "--untracked-files=all")
    assert "lookup" not in git_status.stdout


def test_report_for_a_tracking_server_contains_no_real_images(project, monkeypatch):
    monkeypatch.setattr(report, "is_local_store", lambda: False)
    artifact_directory = project.root / "mlruns"
    previous_paths = set(artifact_directory.rglob("report.html"))
    project.run_stages("report")

    (uploaded_path,) = set(artifact_directory.rglob("report.html")) - previous_paths
    uploaded_html = uploaded_path.read_text()
    assert "Nearest pairs" in project.read_text("reports/report.html")
    assert "Nearest pairs" not in uploaded_html
    assert "This report contains no patient images" in uploaded_html
    assert 'alt="Class activation map"' not in uploaded_html


def test_repeated_repro_changes_nothing(project):
    run_count = len(project.list_runs())
    lock_text = project.read_text("dvc.lock")
    assert project.reproduce() == ["register"]  # the copy has a new mlflow.db
    assert project.reproduce_in_subprocess() == []
    assert len(project.list_runs()) == run_count
    assert project.read_text("dvc.lock") == lock_text


def test_invalid_parameter_of_a_late_stage_fails_the_first_stage(project):
    params_path = project.root / "params.yaml"
    params_path.write_text(params_path.read_text().replace("promote: auto", "promote: always"))
    result = project.run("dvc", "repro", exit_code=255)
    assert "register.promote: Input should be 'auto' or 'manual'" in result.stderr
    assert "failed to reproduce 'check'" in result.stderr
    assert "Traceback" not in result.stdout + result.stderr


def test_code_edits_rerun_only_their_stages_and_documentation_edits_rerun_none(project):
    project.reproduce()
    metrics = project.read_json("reports/metrics.json")
    package_directory = project.install_source_copy()
    trainer_path = package_directory / "training/trainer.py"
    gan_losses_path = package_directory / "gan/losses.py"

    def reproduce_with_edited_code():
        # `check` is the stage that fingerprints the code, so it must import the edited copy.
        return project.reproduce(subprocess_stages={"check"})

    for path in (trainer_path, gan_losses_path):
        edited_code = path.read_text().replace('"""', '"""An edited docstring. ', 1)
        path.write_text(f"# A new comment.\n{edited_code}")
    assert reproduce_with_edited_code() == []

    # The outputs of these stages do not change, so DVC skips the stages after them.
    trainer_path.write_text(trainer_path.read_text() + "NEW_CONSTANT = 1\n")
    assert reproduce_with_edited_code() == ["search", "crossval", "train"]
    gan_losses_path.write_text(gan_losses_path.read_text() + "NEW_CONSTANT = 1\n")
    assert reproduce_with_edited_code() == ["gan"]
    assert project.read_json("reports/metrics.json") == metrics


def test_champion_lifecycle_of_promotion_rollback_experiment_and_retraining(project):
    assert project.get_champion_number() == 1
    assert_better_model_is_promoted(project)
    assert_rerun_keeps_a_manual_rollback(project)
    assert_experiment_is_registered_but_not_promoted(project)
    assert_retrain_recipe_reuses_the_champion_parameters(project)


def assert_better_model_is_promoted(project):
    project.set_params("train={epochs: 25, max_epoch_images: null, max_validation_images: null}")
    assert project.reproduce() == ["train", "package", "audit", "register", "report"]
    tags = project.get_version_tags(2)
    assert tags["decision"] == "promoted", tags["reason"]
    assert "paired bootstrap resamples" in tags["reason"]
    assert project.get_champion_number() == 2


def assert_rerun_keeps_a_manual_rollback(project):
    project.invoke_cli("promote", 1)
    # A new process must export a package with the same hash, which is then not registered again.
    project.reproduce(
        "--force", "--single-item", "package", "register", subprocess_stages={"package"}
    )
    assert project.get_champion_number() == 1
    assert len(project.client.search_model_versions()) == 2


def assert_experiment_is_registered_but_not_promoted(project):
    project.run_dvc("exp", "run", "--set-param", "train.epochs=24")
    assert project.get_version_tags(3)["decision"] == "registered"
    assert project.get_champion_number() == 1


def assert_retrain_recipe_reuses_the_champion_parameters(project):
    project.invoke_cli("promote", 2)
    previous_run_ids = {run.info.run_id for run in project.list_runs()}
    project.invoke_cli("use", "retrain")
    project.reproduce()

    new_runs = [run for run in project.list_runs() if run.info.run_id not in previous_run_ids]
    assert {run.info.run_name for run in new_runs} - {"register"} == {"train", "audit", "report"}
    assert project.read_json("models/classifier/fit.json")["length"]["epochs"] == 25
    assert "cv" not in project.read_json("reports/metrics.json")
