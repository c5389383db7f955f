import re

import pytest
from ruamel.yaml import YAML

from evenscan.config.io import (
    format_public_params,
    load_params,
    quote_dates_in_file,
    read_yaml_mapping,
    save_params,
)
from evenscan.config.recipes import compose_params, list_recipe_names
from evenscan.config.schema import Params
from evenscan.errors import UserError

COMMENT_PATTERN = re.compile("# .*")


@pytest.fixture
def params_path(tmp_path):
    return tmp_path / "params.yaml"


@pytest.fixture(scope="module")
def commented_params_text(tmp_path_factory):
    """The `paper` recipe, with user comments at the top and inside the list of arms."""
    path = tmp_path_factory.mktemp("project") / "params.yaml"
    save_params(path, compose_params({}, "paper"))
    text = path.read_text().replace("{name: tuned}\n", "{name: tuned} # user comment\n")
    assert "# user comment" in text
    return "# agreed with radiology\n" + text


@pytest.mark.parametrize("text", ["seed: 1\nseed: 2\n", "train:\n\tepochs: 2\n", "a: [1\n"])
def test_yaml_syntax_error_names_the_line(params_path, text):
    params_path.write_text(text)
    with pytest.raises(UserError, match=r"(?s)not valid YAML.*line \d"):
        load_params(params_path)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"", "does not contain a YAML mapping"),
        ("seed: 1".encode("utf-16"), "is not encoded as UTF-8"),
        (b"format: 2", "Upgrade evenscan"),
    ],
)
def test_unreadable_file_is_rejected(params_path, content, expected_message):
    params_path.write_bytes(content)
    with pytest.raises(UserError, match=expected_message):
        load_params(params_path)


def test_missing_file_is_rejected(params_path):
    with pytest.raises(UserError, match="Change to the project directory"):
        load_params(params_path)


def test_new_file_has_descriptions_as_comments(params_path):
    params = Params()
    save_params(params_path, params)
    text = params_path.read_text()
    assert f"# {Params.model_fields['seed'].description}\nseed: 0\n" in text
    assert f" # {type(params.data).model_fields['name'].description}\n" in text


@pytest.mark.parametrize("smoke", [False, True])
@pytest.mark.parametrize("recipe", sorted(set(list_recipe_names()) - {"retrain"}))
def test_switching_recipes_replaces_values_and_preserves_comments(
    params_path, commented_params_text, recipe, smoke
):
    params_path.write_text(commented_params_text)
    save_params(params_path, compose_params(read_yaml_mapping(params_path), recipe, smoke=smoke))
    assert load_params(params_path) == compose_params({}, recipe, smoke=smoke)
    expected_comments = COMMENT_PATTERN.findall(commented_params_text)
    assert COMMENT_PATTERN.findall(params_path.read_text()) == expected_comments


def test_public_params_omit_paths_columns_filters_and_addresses():
    assignments = [
        "data.name=study",
        "ingest.manifest.keep_rows={doctor: [secret]}",
        "compute.ray=secret:6379",
    ]
    text = format_public_params(compose_params({}, "quick", "secret/scans.csv", assignments))
    assert "secret" not in text
    assert "source: path/to/data" in text


def build_alias_chain(template):
    """Return a small document whose aliases expand to 4**14 values."""
    lines = [
        f"a{level + 1}: &a{level + 1} " + template.replace("*", f"*a{level}") for level in range(14)
    ]
    return "\n".join(["a0: &a0 {x: 1}", *lines])


@pytest.mark.timeout(10)
@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("seed: " + "[" * 100 + "]" * 100, "nested more than"),
        ("".join(" " * depth + "a:\n" for depth in range(600)), "nested more than"),
        ("train: &a {size: *a}", "nested more than"),
        ("a: &a " + "x" * 1000 + "\nb: [" + "*a, " * 200 + "]", "aliases"),
        (build_alias_chain("[*, *, *, *]"), "aliases"),
        (build_alias_chain("{<<: [*, *, *, *]}"), "aliases"),
    ],
    ids=["lists", "mappings", "cycle", "aliased string", "aliased lists", "merge keys"],
)
def test_deep_or_expanding_document_is_rejected(params_path, text, expected_message):
    params_path.write_text(text)
    with pytest.raises(UserError, match=expected_message):
        load_params(params_path)


@pytest.mark.parametrize("alias", ["*budget", "{<<: *budget}"])
def test_sections_that_share_an_anchor_are_saved_independently(params_path, alias):
    params_path.write_text(f"crossval: &budget\n  epochs: 3  # user comment\ntrain: {alias}\n")
    params = compose_params(read_yaml_mapping(params_path), None, assignments=["crossval.epochs=9"])
    save_params(params_path, params)
    assert load_params(params_path) == params
    assert "# user comment" in params_path.read_text()


def test_dates_are_quoted_and_nothing_else_changes(params_path):
    text = "\ufeff# é 2024-01-01\r\na:   {0}  # {{x}}\r\nb: [{1}, '2024-01-02', 2024-06]\r\n"
    params_path.write_bytes(text.format("2024-06-30", "2024-06-30 10:00:00").encode())
    quote_dates_in_file(params_path)
    assert params_path.read_bytes() == text.format("'2024-06-30'", "'2024-06-30 10:00:00'").encode()


@pytest.mark.parametrize("old_date", ["2024-06-30", "2024-13-45"])
def test_saved_dates_are_strings_for_dvc(params_path, old_date):
    params_path.write_text(f"split:\n  holdout_from: {old_date}\n")
    assignments = ["split.holdout_from=2024-06-30", "ingest.keep_tags={StudyDate: [2024-06-30]}"]
    save_params(
        params_path, compose_params(read_yaml_mapping(params_path), None, None, assignments)
    )
    values = YAML(typ="safe").load(params_path)
    assert values["split"]["holdout_from"] == "2024-06-30"
    assert values["ingest"]["keep_tags"] == {"StudyDate": ["2024-06-30"]}
