"""Tests of reading an external source with a model's classes."""

import pytest

from evenscan.data.config import IngestConfig
from evenscan.errors import UserError
from evenscan.evaluation.external_store import (
    LabelMismatches,
    build_external_dataset,
    parse_label_mappings,
)
from support.factories import write_files

CLASS_NAMES = ["COVID", "Normal"]
MANIFEST = b"path,label\n1.png,covid\n2.png,NORMAL\n3.png,covid|normal\n4.png,Mass\n"


def build_dataset(tmp_path, class_names, **config_values):
    files = {f"{seed}.png": seed for seed in range(1, 5)} | {"manifest.csv": MANIFEST}
    source = write_files(tmp_path / "source", files) / "manifest.csv"
    store_directory = tmp_path / "store"
    store_directory.mkdir()
    config = IngestConfig(source=str(source), size=64, **config_values)
    return build_external_dataset(config, class_names, tmp_path, store_directory)


def test_single_label_model_gets_the_images_with_exactly_one_of_its_classes(tmp_path):
    dataset = build_dataset(tmp_path, CLASS_NAMES)
    assert sorted(dataset.store.label_matrix.tolist()) == [[False, True], [True, False]]
    assert dataset.label_mismatches == LabelMismatches(
        {"Mass": 1}, no_class_count=1, several_classes_count=1
    )


def test_multi_label_model_gets_every_image(tmp_path):
    dataset = build_dataset(tmp_path, CLASS_NAMES, multi_label=True)
    assert sorted(dataset.store.label_matrix.sum(axis=1)) == [0, 1, 1, 2]
    assert dataset.label_mismatches == LabelMismatches({"Mass": 1})


def test_source_without_any_of_the_classes_raises(tmp_path):
    with pytest.raises(UserError, match="Map them with --label"):
        build_dataset(tmp_path, ["Cat", "Dog"])


def test_label_mappings_rename_or_drop_labels():
    renames = parse_label_mappings(["COVID-19= covid", "Mass="], CLASS_NAMES)
    assert renames == {"COVID-19": "covid", "Mass": None}


@pytest.mark.parametrize("label_mapping", ["COVID", "Mass=Tumor"])
def test_invalid_label_mapping_raises(label_mapping):
    with pytest.raises(UserError, match=f"not `{label_mapping}`"):
        parse_label_mappings([label_mapping], CLASS_NAMES)
