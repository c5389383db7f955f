"""Every interface of a model package gives the predictions that the pipeline evaluated."""

import base64
import io
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import requests
from PIL import Image

from support.factories import encode_image, make_dicom_bytes, make_phantom_image, write_files
from support.project import ALL_STAGES, SINGLE_ARM_OVERRIDES, SPECIAL_CLASS_NAME, Project

PROBABILITY_COLUMNS = [f"p_{SPECIAL_CLASS_NAME}", "p_Clear"]
REQUEST_TIMEOUT_SECONDS = 120


def build_operating_point_project(directory):
    """Run every stage on PNG and DICOM files, with quantization and a target sensitivity."""
    files = {f"Clear/{seed}.png": seed for seed in range(55)}
    for seed in range(100, 145):
        image = make_phantom_image(seed, "Lobar")
        files[f"{SPECIAL_CLASS_NAME}/IM{seed}"] = make_dicom_bytes(image)
    overrides = [
        *SINGLE_ARM_OVERRIDES,
        "crossval.enabled=true",
        "package.quantise=true",
        f"package.operating_point={{label: '{SPECIAL_CLASS_NAME}', sensitivity: 0.9}}",
    ]
    project = Project.create(directory, overrides, source=write_files(directory / "x rays", files))
    project.run_stages(*ALL_STAGES)
    return project


@pytest.fixture
def project(project_cache, tmp_path):
    return project_cache.copy_project(build_operating_point_project, tmp_path)


@pytest.fixture
def holdout(project):
    """The pipeline's test set predictions, with each file's `path` and base64-encoded `image`."""
    predictions = project.read_parquet("models/candidate-record/holdout.parquet")
    paths = project.read_source_paths()[predictions["id"]].tolist()
    images = [encode_base64(Path(path).read_bytes()) for path in paths]
    return predictions.assign(path=paths, image=images)


@pytest.fixture(scope="module")
def server_url(project_cache, tmp_path_factory):
    """Serve the champion from outside its project, where torch and evenscan cannot be imported."""
    directory = tmp_path_factory.mktemp("server")
    trained_project = project_cache.copy_project(build_operating_point_project, directory)
    deployment = Project(directory / "deployment")
    shutil.copytree(trained_project.root / "models/champion", deployment.root / "copy")
    shutil.rmtree(trained_project.root)
    stubs = {f"{name}.py": b"raise ImportError" for name in ("torch", "timm", "evenscan")}
    deployment.environment["PYTHONPATH"] = str(write_files(directory / "stubs", stubs))
    with serve_model(deployment, "copy") as url:
        yield url


def serve_model(project, model_uri):
    return project.start_mlflow_server("models", "serve", "-m", model_uri, "--env-manager", "local")


def encode_base64(content):
    return base64.b64encode(content).decode()


def make_truncated_png():
    return encode_image(make_phantom_image(1))[:900]


def post_request(server_url, **request_options):
    url = f"{server_url}/invocations"
    return requests.post(url, timeout=REQUEST_TIMEOUT_SECONDS, **request_options)


def request_predictions(server_url, **request_options):
    """Send a request that must succeed, and return its predictions as a data frame."""
    response = post_request(server_url, **request_options)
    assert response.status_code == 200, response.text
    return pd.DataFrame(response.json()["predictions"])


def assert_predictions_match(predictions, expected):
    labels = predictions["label"].str.lstrip("'")  # CSV output escapes a leading `=`
    assert labels.tolist() == expected["label"].tolist()
    expected_probabilities = pytest.approx(expected[PROBABILITY_COLUMNS].to_numpy(), abs=1e-5)
    assert predictions[PROBABILITY_COLUMNS].to_numpy() == expected_probabilities


def test_every_request_format_gives_the_pipeline_predictions(project, server_url, holdout):
    images = holdout["image"].tolist()
    records = [{"image": image} for image in images]
    line_wrapped_images = [base64.encodebytes(base64.b64decode(image)).decode() for image in images]
    json_bodies = [
        {"dataframe_split": {"columns": ["image"], "data": [[image] for image in images]}},
        {"dataframe_records": records},
        {"inputs": {"image": images}},
        {"inputs": {"image": line_wrapped_images}},
        {"inputs": images},
        {"instances": records},
    ]
    csv_request = {
        "data": holdout[["image"]].to_csv(index=False),
        "headers": {"Content-Type": "text/csv"},
    }
    model_name = project.read_json("models/candidate-record/scores.json")["model"]
    for request in [*({"json": body} for body in json_bodies), csv_request]:
        predictions = request_predictions(server_url, **request)
        assert list(predictions) == [
            "label",
            "confidence",
            *PROBABILITY_COLUMNS,
            "warning",
            "model",
        ]
        assert_predictions_match(predictions, holdout)
        assert set(predictions["model"]) == {model_name}


def test_server_of_a_registry_uri_gives_the_pipeline_predictions(project, holdout):
    body = {"inputs": {"image": holdout["image"].tolist()}}
    with serve_model(project, f"models:/{project.model_name}@champion") as url:
        assert_predictions_match(request_predictions(url, json=body), holdout)


def test_load_model_gives_the_pipeline_predictions(project, holdout):
    model = mlflow.pyfunc.load_model(str(project.root / "models/champion"))
    assert_predictions_match(model.predict(holdout[["image"]]), holdout)


def test_concurrent_clients_receive_their_own_predictions(server_url, holdout):
    def predict_image(image):
        return request_predictions(server_url, json={"inputs": [image]})

    with ThreadPoolExecutor(max_workers=8) as executor:
        predictions = pd.concat(executor.map(predict_image, holdout["image"]))
    assert_predictions_match(predictions, holdout)


def test_invalid_row_gives_http_400_with_its_index_and_the_server_continues(server_url, holdout):
    valid_image = holdout["image"][0]
    file_path = holdout["path"][0]
    oversized_png = encode_image(Image.new("1", (9000, 9000)))
    cases = [
        (["?!"], "Row 1 of `image`: not base64"),
        ([None], "Row 1 of `image`: not base64"),
        ([file_path], "Row 1 of `image`: not base64"),
        ([f"{server_url}/ping"], "Row 1 of `image`: not base64"),
        ([encode_base64(file_path.encode())], "Row 1 of `image`: not a PNG"),
        ([encode_base64(make_truncated_png())], "Row 1 of `image`: "),
        ([encode_base64(oversized_png)], "Row 1 of `image`: the image exceeds the limit"),
        ([valid_image] * 256, "Row 256 of `image`: past the limit"),
    ]
    for further_images, expected_message in cases:
        records = [{"image": image} for image in [valid_image, *further_images]]
        response = post_request(server_url, json={"dataframe_records": records})
        assert response.status_code == 400
        assert expected_message in response.json()["message"]

    predictions = request_predictions(server_url, json={"inputs": [valid_image]})
    assert_predictions_match(predictions, holdout[:1])


def test_out_of_distribution_images_get_warnings_and_heatmaps(server_url):
    blank_image = np.zeros((99, 99), np.uint8)
    flipped_image = make_phantom_image(1)[::-1]
    images = [encode_base64(encode_image(image)) for image in (blank_image, flipped_image)]
    body = {"inputs": images, "params": {"explain": True}}
    predictions = request_predictions(server_url, json=body)
    assert predictions["warning"].str.contains("unlike the training images").all()
    heatmap = Image.open(io.BytesIO(base64.b64decode(predictions["heatmap"][1])))
    assert heatmap.mode == "RGBA"


def test_operating_point_threshold_determines_the_label(project, holdout):
    operating_point = project.read_json("models/candidate-record/scores.json")["operating_point"]
    assert operating_point["out_of_fold"]
    is_above_threshold = holdout[f"p_{SPECIAL_CLASS_NAME}"] >= operating_point["threshold"]
    assert (holdout["label"] == SPECIAL_CLASS_NAME).tolist() == is_above_threshold.tolist()
    assert "The target is 90.0% sensitivity" in project.read_text("reports/report.html")


def test_package_has_a_model_card_and_a_working_example_but_no_pickle(project, server_url):
    package_paths = (project.root / "models/candidate").rglob("*")
    suffixes = {path.suffix for path in package_paths if path.is_file()}
    assert suffixes == {"", ".json", ".md", ".npz", ".onnx", ".py", ".txt", ".yaml"}
    assert "torch" not in project.read_text("models/candidate/requirements.txt")
    assert r"=\<i\>\$x\$ \& 肺: recall" in project.read_text("models/candidate/MODEL_CARD.md")
    example = project.read_json("models/candidate/serving_input_example.json")
    assert "unlike" in request_predictions(server_url, json=example)["warning"][0]


@pytest.mark.parametrize("model_uri", ["models/champion", "models:/{model_name}/1"])
def test_predict_command_matches_the_pipeline_and_escapes_names(project, holdout, model_uri):
    write_files(project.root, {"=cmd/<b>.png": 1, "=cmd/truncated.png": make_truncated_png()})
    input_paths = [*holdout["path"], "=cmd", "missing.png"]
    model_option = f"--model={model_uri.format(model_name=project.model_name)}"
    options = [model_option, "--out=out.csv", "--html=out.html"]
    result = project.run("evenscan", "predict", *input_paths, *options, exit_code=1)
    assert f"2 of {len(holdout) + 3} files could not be read" in result.stderr

    rows = pd.read_csv(project.root / "out.csv", dtype={"warning": str})
    assert_predictions_match(rows[:-3], holdout)
    assert rows["path"].tolist()[-3:] == ["./=cmd/<b>.png", "./=cmd/truncated.png", "missing.png"]
    assert rows["warning"][-2:].str.startswith("unreadable: ").all()
    assert not rows["label"].dropna().str.startswith("=").any()

    html = project.read_text("out.html")
    assert "=cmd/&lt;b&gt;.png" in html
    assert "<i>" not in html
    assert html.count('alt="Class activation map"') == len(holdout) + 1


def test_predict_command_imports_neither_torch_nor_mlflow(project, holdout):
    script = shutil.which("evenscan", path=project.environment["PATH"])
    result = project.run(sys.executable, "-Ximporttime", script, "predict", holdout["path"][0])
    assert " onnxruntime\n" in result.stderr
    assert " torch\n" not in result.stderr
    assert " mlflow\n" not in result.stderr
