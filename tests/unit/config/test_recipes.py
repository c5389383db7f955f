import pytest

from evenscan.config.io import dump_config
from evenscan.config.recipes import compose_params, derive_model_name, parse_assignments
from evenscan.errors import UserError
from evenscan.experiments.arms import resolve_arms
from evenscan.tracking.model_directory import RECIPE_FILE_NAME


def compose_values(current_values, *args, **kwargs):
    return dump_config(compose_params(current_values, *args, **kwargs))


def get_model_name(values):
    return values["data"]["name"]


@pytest.fixture
def champion_directory(tmp_path):
    recipe = "data: {name: scans}\narms: [{name: injected}]\ntrain: {epochs: 11}\n"
    (tmp_path / RECIPE_FILE_NAME).write_text(recipe)
    return tmp_path


def test_model_name_depends_on_source_and_classes():
    all_classes = compose_values({}, "quick", "scans/Chest X-rays/")
    assert get_model_name(all_classes) == "chest-x-rays"

    two_classes = compose_values(all_classes, "quick", None, ["ingest.classes=[Normal, COVID]"])
    assert get_model_name(two_classes) == "chest-x-rays-covid-normal"
    assert get_model_name(compose_values(two_classes, None, "cohen/index.csv")) == "cohen-index"
    assert get_model_name(compose_values(two_classes, None, "phantom")) == "phantom"


def test_directory_named_phantom_gets_a_distinct_model_name():
    assert get_model_name(compose_values({}, "quick", "./phantom")) == "data-phantom"


def test_label_mappings_get_distinct_model_names():
    label_mappings = [{}, {"a": "b"}, {"a": None}]
    names = {derive_model_name("scans", [], labels) for labels in label_mappings}
    assert len(names) == len(label_mappings)


def test_smoke_suffix_lasts_until_a_recipe_is_used_without_smoke():
    smoke_values = compose_values({}, "paper", "scans", smoke=True)
    assert get_model_name(smoke_values) == "scans-smoke"
    assert get_model_name(compose_values(smoke_values, "quick", smoke=True)) == "scans-smoke"
    assert get_model_name(compose_values(smoke_values, None, "more")) == "more-smoke"
    assert get_model_name(compose_values(smoke_values, "quick")) == "scans"


def test_recipe_preserves_source_and_project_keys():
    assignments = ["data.name=ward-7", "ingest.manifest.label=dx", "split.seed=4", "train.epochs=9"]
    current_values = compose_values({}, "quick", "manifest.csv", assignments)
    params = compose_params(current_values, "paper", "./manifest.csv")
    assert params.data.name == "ward-7"
    assert params.ingest.manifest.label == "dx"
    assert params.split.seed == 4
    assert params.train.epochs == 15


def test_new_source_resets_source_keys():
    current_values = compose_values({}, "quick", "manifest.csv", ["ingest.manifest.label=dx"])
    assert compose_params(current_values, None, "other.csv").ingest.manifest.label is None


def test_unknown_recipe_error_lists_the_recipes():
    with pytest.raises(UserError, match=r"no recipe `_smoke`\. Choose from: dl-crc, gpu"):
        compose_params({}, "_smoke")


def test_retrain_requires_a_champion(tmp_path):
    with pytest.raises(UserError, match="`retrain` needs a champion"):
        compose_params({}, "retrain", champion_directory=tmp_path)


def test_retrain_combines_champion_parameters_with_current_data_settings(champion_directory):
    current_values = compose_values({}, "quick", "scans", ["split.folds=4"])
    params = compose_params(
        current_values, "retrain", "more-scans", champion_directory=champion_directory
    )
    assert params.data.name == "scans"
    assert params.ingest.source == "more-scans"
    assert params.split.folds == 4
    assert params.train.epochs == 11
    assert params.search.strategy == "none"


def test_retrain_rejects_the_champion_of_another_model(champion_directory):
    current_values = compose_values({}, "quick", "other")
    with pytest.raises(UserError, match=r"champion of `scans`, but data\.name is `other`"):
        compose_params(current_values, "retrain", champion_directory=champion_directory)


def test_assignments_are_parsed_as_yaml_and_merged():
    overrides = parse_assignments(["a.b=1e-3", "a={c: [no, null]}"])
    assert overrides == {"a": {"b": 0.001, "c": ["no", None]}}


def test_assignment_without_a_value_is_rejected():
    with pytest.raises(UserError, match="--set takes KEY=VALUE"):
        parse_assignments(["train.epochs"])


def test_search_does_not_change_values_that_an_arm_overrides():
    params = compose_params({}, "paper", assignments=["arms=[{name: a, balance: {siir: 0.4}}]"])
    (arm,) = resolve_arms(params.arms, params.classifier, params.balance)
    assert list(arm.get_search_space(params.search)) == ["learning_rate", "dropout"]
    tuned_arm = arm.with_hyperparameters({"dropout": 0.11, "siir": 0.1})
    assert tuned_arm.classifier.dropout == 0.11
    assert tuned_arm.balance.siir == 0.4
