"""Files written by an earlier release still load.

tests/formats has one archive per format version. An archive is never changed or deleted.
"""

import base64
import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest

from evenscan.compute import state_file
from evenscan.config.io import load_params
from evenscan.data.lineage import Lineage
from evenscan.data.store import ImageStore
from evenscan.errors import UserError
from evenscan.inference.predictor import Predictor
from evenscan.tracking.model_directory import get_data_directory, load_packaged_predictor
from evenscan.training.config import CheckpointCriterion
from evenscan.training.state import TrainState
from support.factories import encode_image

FORMAT_1_ARCHIVE = Path(__file__).parents[1] / "formats/1.zip"
EXPECTED_LABEL = "Streaks"  # for the first image of the archived store
EXPECTED_LOBAR_PROBABILITY = pytest.approx(0.18496, abs=1e-4)

PREDICT_SCRIPT = """
import sys
from pathlib import Path

from evenscan.cli.predict import predict_files

exit_status = predict_files([Path("images")], "package", Path("out.csv"), Path("out.html"))
print(exit_status, sorted({"mlflow", "pandas", "torch"} & sys.modules.keys()))
"""


@pytest.fixture
def archive_directory(tmp_path):
    shutil.unpack_archive(FORMAT_1_ARCHIVE, tmp_path)
    return tmp_path


@pytest.fixture
def image(archive_directory):
    return ImageStore(archive_directory / "store").images[0]


def test_params_store_lineage_and_checkpoint_load(archive_directory):
    params = load_params(archive_directory / "params.yaml")
    assert params.classifier.topology.widths == [4]
    assert params.train.epochs == 3

    store = ImageStore(archive_directory / "store")
    assert store.source_counts == {"Clear": 21, "Lobar": 6, "Patches": 10, "Streaks": 4}
    assert store.images.shape == (8, 64, 64)
    assert store.images.sum() == 3925344
    assert sorted(store.labels) == [0, 0, 1, 1, 2, 2, 3, 3]

    assert Lineage.load(archive_directory / "lineage.parquet").table.shape == (90, 3)

    checkpoint_state = state_file.load_state(archive_directory / "checkpoint")
    train_state = TrainState.from_state_dict(checkpoint_state["fit"])
    assert train_state.step_count == 6
    assert train_state.select_snapshots()[CheckpointCriterion.BEST_LOSS].epoch.number == 1


def test_package_predicts_the_same_with_its_bundled_code_and_the_installed_code(
    archive_directory, image
):
    package_directory = archive_directory / "package"
    request = pd.DataFrame({"image": [base64.b64encode(encode_image(image)).decode()]})
    rows = [
        mlflow.pyfunc.load_model(package_directory).predict(request).iloc[0],
        load_packaged_predictor(package_directory).predict([image])[0],
        Predictor(get_data_directory(package_directory)).predict([image])[0],
    ]
    for row in rows:
        assert row["label"] == EXPECTED_LABEL
        assert row["p_Lobar"] == EXPECTED_LOBAR_PROBABILITY


def test_predict_command_runs_the_package_without_importing_mlflow_or_pandas(
    archive_directory, image
):
    image_directory = archive_directory / "images"
    image_directory.mkdir()
    (image_directory / "a.png").write_bytes(encode_image(image))
    (image_directory / "b.png").write_bytes(b"not an image")

    command = [sys.executable, "-c", PREDICT_SCRIPT]
    assert subprocess.check_output(command, cwd=archive_directory, text=True) == "1 []\n"

    csv_lines = (archive_directory / "out.csv").read_text().splitlines()
    predicted_row, unreadable_row = csv.DictReader(csv_lines)
    assert predicted_row["label"] == EXPECTED_LABEL
    assert float(predicted_row["p_Lobar"]) == EXPECTED_LOBAR_PROBABILITY
    assert unreadable_row["warning"].startswith("unreadable: ")
    assert predicted_row["model"] in (archive_directory / "out.html").read_text(encoding="utf-8")


def test_newer_format_version_raises_an_error_that_names_it(archive_directory, monkeypatch):
    params_path = archive_directory / "params.yaml"
    params_path.write_text("format: 2\nnew_key: 1")

    store_directory = archive_directory / "store"
    data_directory = get_data_directory(archive_directory / "package")
    for json_path in [store_directory / "store.json", data_directory / "predictor.json"]:
        json_path.write_text(json.dumps(json.loads(json_path.read_text()) | {"format": 2}))

    lineage_path = archive_directory / "lineage.parquet"
    lineage_table = pd.read_parquet(lineage_path)
    lineage_table.attrs["format"] = 2
    lineage_table.to_parquet(lineage_path)

    checkpoint_path = archive_directory / "checkpoint"
    with monkeypatch.context() as patch:
        patch.setattr(state_file, "FORMAT", 2)
        state_file.save_state(checkpoint_path, {})

    paths_by_loader = {
        load_params: params_path,
        ImageStore: store_directory,
        Lineage.load: lineage_path,
        state_file.load_state: checkpoint_path,
        Predictor: data_directory,
    }
    for load, path in paths_by_loader.items():
        with pytest.raises(UserError, match="has format 2, and this evenscan reads 1"):
            load(path)
