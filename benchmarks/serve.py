"""A model package over HTTP, against the same weights in an eager PyTorch MLflow model."""

import base64
import http.client
import io
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
import torch
from mlflow.models import infer_signature
from PIL import Image

from benchmarks.project import open_or_create_project
from benchmarks.server import ModelServer, serve_model
from evenscan.data.store import ImageStore
from evenscan.export.onnx_export import load_classifier
from evenscan.imaging.types import ImageArray
from evenscan.inference.onnx_model import OnnxModel
from evenscan.inference.predictor import ONNX_FILE_NAME
from evenscan.models.classifier import Classifier
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.classifier import (
    get_classifier_weights_path,
    load_training_summary,
)
from evenscan.pipeline.artifacts.package import load_package_summary
from evenscan.tracking.model_directory import get_data_directory

IMAGE_COUNT = 256
LOAD_CASES = ((1, 1), (1, 8), (32, 1), (32, 8))  # images per request, and concurrent clients
WARMUP_SECONDS = 1
LOAD_SECONDS = 8
LATENCY_PERCENTILES = (50, 99)

SOAK_REQUEST_COUNT = 10_000
SOAK_ROUND_COUNT = 5
SOAK_CLIENT_COUNT = 8

ENGINE_BATCH_SIZES = (1, 32)
ENGINE_SECONDS = 2

FINAL_TRAINING_ONLY_ASSIGNMENTS = (
    "gan.enabled=false",
    "search.strategy=none",
    "crossval.enabled=false",
    "arms=[{name: baseline, balance: {siir: 0}}]",
)


def run_benchmark(data_path: Path | None) -> dict[str, Any]:
    """Measure the candidate of the project `data_path`, or of one trained on that source."""
    with open_or_create_project(data_path, "quick", "package", FINAL_TRAINING_ONLY_ASSIGNMENTS):
        return _compare_servers()


def _compare_servers() -> dict[str, Any]:
    """Serve the baseline and then the candidate of the project in the working directory."""
    store = ImageStore(paths.STORE)
    training_summary = load_training_summary()
    classifier_config = training_summary.arm_config.classifier
    image_size = training_summary.train_config.size
    model = load_classifier(
        get_classifier_weights_path(), classifier_config, len(store.class_names), image_size
    )
    encoded_images = [_encode_jpeg(image) for image in store.images[:IMAGE_COUNT]]

    with tempfile.TemporaryDirectory() as temporary_directory:
        baseline_directory = Path(temporary_directory, "eager")
        _save_eager_model(baseline_directory, model, encoded_images[0])
        with serve_model(baseline_directory) as server:
            baseline = _measure_server(server, encoded_images)
    with serve_model(paths.CANDIDATE.resolve()) as server:
        evenscan = _measure_server(server, encoded_images)
        soak_result = _run_soak_test(server, encoded_images)

    speedups = {
        name: round(case["images_per_second"] / baseline["cases"][name]["images_per_second"], 2)
        for name, case in evenscan["cases"].items()
    }
    memory_ratios = {
        name: round(megabytes / baseline["megabytes"][name], 2)
        for name, megabytes in evenscan["megabytes"].items()
    }
    onnx_path = get_data_directory(paths.CANDIDATE) / ONNX_FILE_NAME
    return {
        "ratio": min(speedups.values()),
        "ratios": speedups,
        "memory_share": memory_ratios,
        "network": classifier_config.network,
        "size": image_size,
        "precision": load_package_summary().precision,
        "evenscan": evenscan,
        "eager": baseline,
        "bare_images_per_second": _measure_engines(onnx_path, store.images),
        "soak": soak_result,
    }


def _encode_jpeg(image: ImageArray) -> str:
    """Return the image as a base64-encoded JPEG file."""
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "JPEG", quality=90)
    return base64.b64encode(buffer.getvalue()).decode()


def _save_eager_model(output_directory: Path, model: Classifier, example_image: str) -> None:
    """Save the baseline: an MLflow model that decodes with Pillow and runs PyTorch eagerly."""
    network = model.network
    image_size = model.image_size
    mean = float(model.mean)
    std = float(model.std)

    # A local class is pickled by value, so the server does not have to import this module.
    class EagerModel(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            images = []
            for encoded_image in model_input["image"]:
                image = Image.open(io.BytesIO(base64.b64decode(encoded_image)))
                images.append(image.convert("L").resize((image_size, image_size)))
            with torch.inference_mode():
                scaled_images = torch.from_numpy(np.stack(images)).unsqueeze(1) / 255
                logits = network((scaled_images - mean) / std)
            return pd.DataFrame(logits.softmax(1).numpy())

    signature = infer_signature(pd.DataFrame({"image": [example_image]}))
    mlflow.pyfunc.save_model(
        output_directory, python_model=EagerModel(), signature=signature, pip_requirements=[]
    )


def _build_request_bodies(encoded_images: list[str], batch_size: int) -> list[bytes]:
    """Return one JSON request body for each full batch of images."""
    bodies = []
    for start in range(0, len(encoded_images) - batch_size + 1, batch_size):
        records = [{"image": image} for image in encoded_images[start : start + batch_size]]
        bodies.append(json.dumps({"dataframe_records": records}).encode())
    return bodies


def _send_requests(
    server: ModelServer,
    bodies: list[bytes],
    client_count: int,
    *,
    max_seconds: float = math.inf,
    max_request_count: float = math.inf,
) -> list[float]:
    """Generate closed-loop load: each client sends a request once its previous one completes.

    Returns:
        The latency of every request in seconds.
    """
    deadline = time.perf_counter() + max_seconds
    max_requests_per_client = max_request_count / client_count

    def run_client(client_index: int) -> list[float]:
        connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
        latencies: list[float] = []
        while time.perf_counter() < deadline and len(latencies) < max_requests_per_client:
            body = bodies[(client_index + len(latencies)) % len(bodies)]
            start_time = time.perf_counter()
            connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            content = response.read()
            if response.status != http.HTTPStatus.OK or not content:
                raise RuntimeError(f"The server returned status {response.status}: {content!r}")
            latencies.append(time.perf_counter() - start_time)
        return latencies

    all_latencies = []
    with ThreadPoolExecutor(client_count) as executor:
        for client_latencies in executor.map(run_client, range(client_count)):
            all_latencies.extend(client_latencies)
    return all_latencies


def _measure_server(server: ModelServer, encoded_images: list[str]) -> dict[str, Any]:
    """Measure the throughput and latency of each load case, and then the memory."""
    cases = {}
    for batch_size, client_count in LOAD_CASES:
        bodies = _build_request_bodies(encoded_images, batch_size)
        _send_requests(server, bodies, client_count, max_seconds=WARMUP_SECONDS)
        start_time = time.perf_counter()
        latencies = _send_requests(server, bodies, client_count, max_seconds=LOAD_SECONDS)
        seconds = time.perf_counter() - start_time

        case = {"images_per_second": round(batch_size * len(latencies) / seconds, 1)}
        for percentile in LATENCY_PERCENTILES:
            case[f"p{percentile}_ms"] = round(1000 * float(np.percentile(latencies, percentile)), 1)
        cases[f"{batch_size} images, {client_count} clients"] = case
    return {"cases": cases, "megabytes": server.measure_memory_megabytes()}


def _run_soak_test(server: ModelServer, encoded_images: list[str]) -> dict[str, Any]:
    """Track the worker's memory over many requests. Any failed request raises an error."""
    bodies = _build_request_bodies(encoded_images, batch_size=1)
    requests_per_round = SOAK_REQUEST_COUNT / SOAK_ROUND_COUNT
    worker_megabytes = [server.measure_memory_megabytes()["worker"]]
    for _ in range(SOAK_ROUND_COUNT):
        _send_requests(server, bodies, SOAK_CLIENT_COUNT, max_request_count=requests_per_round)
        worker_megabytes.append(server.measure_memory_megabytes()["worker"])
    return {"requests": SOAK_REQUEST_COUNT, "worker_megabytes": worker_megabytes}


def _measure_engines(onnx_path: Path, images: ImageArray) -> dict[str, dict[str, float]]:
    """Measure the exported graph on decoded images, without a server, in images per second."""
    # If this import fails, OpenVINO uses a telemetry stub that sends nothing.
    sys.modules["openvino_telemetry"] = None
    import openvino

    onnx_model = OnnxModel(onnx_path)
    engines = {
        "openvino": openvino.Core().compile_model(onnx_path, "CPU"),
        "onnxruntime": lambda batch: onnx_model.compute_outputs(batch, np.arange(len(batch))),
    }
    throughputs = {}
    for name, engine in engines.items():
        throughputs[name] = {
            f"{batch_size} images": _measure_engine(engine, np.array(images[:batch_size]))
            for batch_size in ENGINE_BATCH_SIZES
        }
    return throughputs


def _measure_engine(engine: Callable[[ImageArray], object], batch: ImageArray) -> float:
    engine(batch)  # warmup
    call_count = 0
    seconds = 0.0
    start_time = time.perf_counter()
    while seconds < ENGINE_SECONDS:
        engine(batch)
        call_count += 1
        seconds = time.perf_counter() - start_time
    return round(len(batch) * call_count / seconds, 1)
