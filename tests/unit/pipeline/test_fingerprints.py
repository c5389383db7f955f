"""dvc.yaml and the code fingerprints list all that a stage uses, and nothing else."""

import re
from pathlib import Path

import pytest

from evenscan.config.io import read_yaml_mapping
from evenscan.pipeline.fingerprints import (
    FINGERPRINT_EXCLUDED_MODULES,
    PACKAGE_ROOT,
    STAGES,
    TEMPLATE_DIRECTORY,
    list_code_files,
)
from evenscan.tracking.model_package import list_bundled_files

STAGE_DEFINITIONS = read_yaml_mapping(Path(__file__).parents[3] / "dvc.yaml")["stages"]
SECTIONS_USED_ONLY_IN_MESSAGES = {"split": {"ingest"}}
CLASSIFIER_PACKAGES = ("models", "training", "imbalance", "search", "experiments", "evaluation")


def list_packages(stage_name):
    return {path.partition("/")[0] for path in list_code_files(stage_name)}


def list_files(pattern):
    paths = [path for path in PACKAGE_ROOT.glob(pattern) if path.name != "__init__.py"]
    assert paths, f"{pattern} matches no file"
    return {path.relative_to(PACKAGE_ROOT).as_posix() for path in paths}


def test_stages_directory_holds_exactly_the_stages_of_dvc_yaml():
    assert list(STAGE_DEFINITIONS) == ["check", *STAGES]
    assert list_files("stages/*.py") == {f"stages/{name}.py" for name in STAGE_DEFINITIONS}


@pytest.mark.parametrize("stage_name", STAGES)
def test_stage_depends_on_its_fingerprint_and_the_sections_that_it_reads(stage_name):
    definition = STAGE_DEFINITIONS[stage_name]
    assert f"data/fingerprints/{stage_name}" in definition["deps"]

    # The layer contract lets only these two packages receive the whole `Params`.
    source = "".join(
        (PACKAGE_ROOT / path).read_text()
        for path in list_code_files(stage_name)
        if path.startswith(("stages/", "pipeline/"))
    )
    if "format_public_params(" in source:
        assert definition["params"] == [{"params.yaml": None}]
        return
    # The experiment's name decides where a stage logs, and does not affect its outputs.
    source = re.sub(r"start_stage_run\(\s*stage_context,\s*params.data.name", "", source)
    read_sections = set(re.findall(r"\bparams\.(?!yaml)([a-z]+)", source))
    read_sections -= SECTIONS_USED_ONLY_IN_MESSAGES.get(stage_name, set())
    assert {key.partition(".")[0] for key in definition["params"]} == read_sections


@pytest.mark.parametrize("stage_name", ["ingest", "split", "gan", "pool"])
def test_data_and_gan_stages_do_not_depend_on_classifier_code(stage_name):
    assert set(CLASSIFIER_PACKAGES) <= list_packages("train")  # fails if a package is renamed
    assert not list_packages(stage_name) & set(CLASSIFIER_PACKAGES)


@pytest.mark.parametrize("stage_name", ["gan", "pool", "search", "crossval", "train"])
@pytest.mark.parametrize(
    "pattern", ["reporting/*.py", "export/*.py", "audit/*.py", "data/sources/*.py"]
)
def test_training_stages_do_not_depend_on_readers_export_audit_or_reporting(stage_name, pattern):
    assert not list_files(pattern) & set(list_code_files(stage_name))


@pytest.mark.parametrize(
    ("stage_name", "pattern"),
    [
        ("ingest", "imaging/*.py"),
        ("ingest", "data/sources/*.py"),
        ("gan", "gan/trainer.py"),
        ("gan", "gan/losses.py"),
        ("train", "training/*.py"),
        ("package", f"{TEMPLATE_DIRECTORY}/*.md"),
    ],
)
def test_fingerprint_covers_the_code_that_does_the_work(stage_name, pattern):
    assert list_files(pattern) <= set(list_code_files(stage_name))


def test_package_fingerprint_covers_every_bundled_module():
    bundled_paths = {path.relative_to(PACKAGE_ROOT).as_posix() for path in list_bundled_files()}
    docstring_only_paths = {path for path in bundled_paths if path.endswith("/__init__.py")}
    assert "inference/predictor.py" in bundled_paths
    assert bundled_paths - docstring_only_paths <= set(list_code_files("package"))


def test_every_report_template_is_in_the_report_fingerprint_only():
    other_templates = list_files(f"{TEMPLATE_DIRECTORY}/gallery.*")
    other_templates |= list_files(f"{TEMPLATE_DIRECTORY}/*.md")
    report_templates = list_files(f"{TEMPLATE_DIRECTORY}/**/*.*") - other_templates
    assert report_templates <= set(list_code_files("report"))
    assert not report_templates & set(list_code_files("package"))


def test_excluded_modules_exist():
    assert list_files("**/*.py") >= FINGERPRINT_EXCLUDED_MODULES
