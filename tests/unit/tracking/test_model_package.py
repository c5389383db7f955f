import ast
import base64
import sys
from unittest.mock import Mock

import mlflow.pyfunc
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException

from evenscan.errors import UserError
from evenscan.tracking.model_directory import load_packaged_predictor, read_package_hash
from evenscan.tracking.model_package import list_bundled_files, write_model_package
from support.factories import encode_image
from support.onnx_models import (
    make_model_metadata,
    make_ood_detector,
    make_random_images,
    write_tiny_onnx_model,
)

PNG_BYTES = encode_image(make_random_images(1)[0])
PNG_TEXT = base64.b64encode(PNG_BYTES).decode()
SERVING_MODULE_NAMES = {"imagecodecs", "mlflow", "numpy", "onnxruntime", "pandas", "PIL", "pydicom"}


@pytest.fixture(scope="module")
def package_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("package")
    onnx_path = write_tiny_onnx_model(directory / "model.onnx")
    write_model_package(directory / "model", onnx_path, make_ood_detector(), make_model_metadata())
    return directory / "model"


@pytest.fixture(scope="module")
def served_model(package_directory):
    return mlflow.pyfunc.load_model(package_directory)


@pytest.fixture
def packaged_predictor(package_directory, monkeypatch):
    # The loader changes both for the whole process.
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    return load_packaged_predictor(package_directory)


def test_bundled_modules_import_only_each_other_and_the_serving_requirements():
    bundled_paths = list_bundled_files()
    allowed_names = SERVING_MODULE_NAMES | sys.stdlib_module_names
    for path in bundled_paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                assert {alias.name.split(".")[0] for alias in node.names} <= allowed_names, path
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                assert node.module.split(".")[0] in allowed_names, path
            elif isinstance(node, ast.ImportFrom):
                base_directory = path.parents[node.level - 1]
                assert base_directory / f"{node.module.replace('.', '/')}.py" in bundled_paths, path


def test_pyfunc_model_and_packaged_predictor_return_the_same_row(
    package_directory, served_model, packaged_predictor
):
    response = served_model.predict(pd.DataFrame({"image": [PNG_TEXT]}), params={"explain": True})
    rows = packaged_predictor.predict([packaged_predictor.decode_image(PNG_BYTES)], explain=True)
    assert response.to_dict("records") == rows
    assert list(response.columns) == [*packaged_predictor.output_columns, "heatmap"]
    assert packaged_predictor.model_name == f"tiny/{read_package_hash(package_directory)}"


def test_packaged_predictor_raises_the_installed_user_error(packaged_predictor):
    with pytest.raises(UserError):
        packaged_predictor.decode_image(b"not an image")


@pytest.mark.parametrize(
    ("texts", "expected_message"),
    [
        ([PNG_TEXT, "not base64!"], "Row 1 of `image`: not base64 text"),
        ([base64.b64encode(b"not an image").decode()], "Row 0 of `image`"),
        ([PNG_TEXT] * 257, "past the limit of 256 images"),
    ],
)
def test_invalid_request_raises_a_client_error(served_model, texts, expected_message):
    with pytest.raises(MlflowException, match=expected_message) as error_info:
        served_model.predict(pd.DataFrame({"image": texts}))
    assert error_info.value.get_http_status_code() == 400


def test_lack_of_memory_is_a_server_error(served_model, monkeypatch):
    monkeypatch.setattr("PIL.Image.Image.resize", Mock(side_effect=MemoryError()))
    with pytest.raises(MlflowException, match=r"Row 0 .* too little memory") as error_info:
        served_model.predict(pd.DataFrame({"image": [PNG_TEXT]}))
    assert error_info.value.get_http_status_code() == 503
