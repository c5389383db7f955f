"""Export real PyTorch networks to ONNX, quantize them and load a package in a new process."""

import json
import os
import subprocess
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import pytest
import timm
import torch
from onnx.numpy_helper import to_array

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.data.config import SplitConfig
from evenscan.data.experiment_data import ExperimentData
from evenscan.data.lineage import Lineage, PatientKey
from evenscan.data.splits import HOLDOUT, TRAINING
from evenscan.data.splitting import split_images
from evenscan.errors import UserError
from evenscan.evaluation.config import OperatingPointConfig, PackageConfig
from evenscan.export.exported_model import export_classifier, summarize_exported_model
from evenscan.export.inputs import ExportInputs
from evenscan.export.onnx_export import export_onnx
from evenscan.export.precision_selection import select_export_precision
from evenscan.export.quantization.equalization import equalize_channels
from evenscan.export.quantization.onnx_graph import EditableGraph
from evenscan.export.quantization.quantize import quantize_model
from evenscan.export.records import ExportPrecision
from evenscan.inference.onnx_model import ModelOutputs, OnnxModel
from evenscan.models.classifier import Classifier
from evenscan.models.config import ClassifierConfig, TopologyConfig
from evenscan.telemetry import TELEMETRY_OPT_OUTS
from evenscan.tracking.model_package import write_model_package
from support.factories import make_image_store, make_phantom_image
from support.onnx_models import make_model_metadata, make_ood_detector, write_tiny_onnx_model
from support.resuming import run_with_interruptions

IMAGE_SIZE = 64
IMAGE_COUNT = 48
CALIBRATION_IMAGE_COUNT = 32
INDICES = np.arange(IMAGE_COUNT)
TELEMETRY_PROBE_PATH = Path(__file__).parents[1] / "support/telemetry_probe.py"


class ExportedResnet(NamedTuple):
    model: Classifier
    onnx_path: Path
    outputs: ModelOutputs


@pytest.fixture(scope="module")
def images():
    return np.stack([make_phantom_image(seed) for seed in range(IMAGE_COUNT)])


@pytest.fixture(scope="module")
def resnet(images, tmp_path_factory):
    """A pre-activation network whose batch normalization layers have realistic statistics."""
    torch.manual_seed(0)
    config = ClassifierConfig(network="resnetv2_18", frozen_groups=0)
    model = Classifier(config, class_count=3, image_size=IMAGE_SIZE)
    # The time of GPTQ is cubic in the width, so the backbone has a quarter of the channels.
    model.network = timm.create_model(config.network, width_factor=0.25, in_chans=1, num_classes=3)
    with torch.no_grad():
        for _ in range(30):
            model(torch.tensor(images[:8]))
    onnx_path = tmp_path_factory.mktemp("resnet") / "float.onnx"
    export_onnx(onnx_path, model.eval(), images[:4])
    return ExportedResnet(model, onnx_path, OnnxModel(onnx_path).compute_outputs(images, INDICES))


@torch.no_grad()
def test_onnx_logits_match_pytorch_and_the_mean_of_the_activation_maps(resnet, images):
    logits = resnet.outputs.logits
    assert logits == pytest.approx(resnet.model(torch.tensor(images)).numpy(), abs=1e-4)
    bias = resnet.model.network.get_classifier().bias.numpy()
    assert resnet.outputs.activation_maps.mean(axis=1) + bias == pytest.approx(logits, abs=1e-4)


def test_equalization_preserves_the_logits_of_a_resnet(resnet, images, tmp_path):
    graph = EditableGraph(resnet.onnx_path)
    equalize_channels(graph, images)
    onnx.save(graph.build_model(), tmp_path / "equalized.onnx")
    logits = OnnxModel(tmp_path / "equalized.onnx").compute_logits(images, INDICES)
    assert logits == pytest.approx(resnet.outputs.logits, abs=1e-3)


def test_int8_models_are_accurate_and_small_and_cannot_saturate_without_vnni(resnet, images):
    quantized_paths = dict(quantize_model(resnet.onnx_path, images[:CALIBRATION_IMAGE_COUNT]))
    assert list(quantized_paths) == [ExportPrecision.INT8, ExportPrecision.INT8_WITH_FLOAT_PREFIX]
    float_logits = resnet.outputs.logits
    for path in quantized_paths.values():
        errors = OnnxModel(path).compute_logits(images, INDICES) - float_logits
        held_out_errors = errors[CALIBRATION_IMAGE_COUNT:]
        assert held_out_errors.std(axis=0).mean() < 0.25 * float_logits.std(axis=0).mean()

        arrays = [to_array(initializer) for initializer in onnx.load(path).graph.initializer]
        max_weight = max(abs(array.astype(int)).max() for array in arrays if array.dtype == np.int8)
        assert 2 * 255 * max_weight < 2**15
        assert path.stat().st_size < 0.5 * resnet.onnx_path.stat().st_size


def build_tiny_classifier(class_count, seed):
    torch.manual_seed(seed)
    topology = TopologyConfig(blocks=["1"], widths=[8])
    config = ClassifierConfig(
        network="topology", topology=topology, weights="random", frozen_groups=0
    )
    return Classifier(config, class_count, IMAGE_SIZE).eval()


@pytest.fixture(scope="module")
def shared_inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    store = make_image_store("phantom", directory / "store", phantom_images=200)
    splits = split_images(store.index, SplitConfig())
    patient_key = PatientKey.load_or_create(directory / "patient.key")
    return ExportInputs(
        model=build_tiny_classifier(len(store.class_names), seed=0),
        network_name="topology",
        lineage=Lineage.from_images(store.table.iloc[splits.get_indices(TRAINING)], patient_key),
        data=ExperimentData(store, splits, patient_key),
        out_of_fold=None,
        config=PackageConfig(),
        work_directory=directory,
        checkpoint=CheckpointManager(),
    )


@pytest.fixture
def inputs(shared_inputs):
    """Inputs with an empty checkpoint. Tests share the float ONNX file, which is slow to write."""
    return replace(shared_inputs, checkpoint=CheckpointManager())


def export_and_summarize(inputs):
    return summarize_exported_model(export_classifier(inputs, "tiny"), "tiny/0", inputs.config.rule)


def test_resumed_export_matches_an_uninterrupted_export(inputs, tmp_path):
    expected_summary = export_and_summarize(inputs)
    summary, start_count = run_with_interruptions(
        lambda checkpoint: export_and_summarize(replace(inputs, checkpoint=checkpoint)),
        tmp_path / "checkpoint",
    )
    assert start_count > 4
    assert summary == expected_summary
    assert summary.quantization_notes
    assert summary.holdout.metrics.image_count == len(inputs.data.splits.get_indices(HOLDOUT))


def test_float_is_selected_with_its_operating_point_if_quantization_is_disabled(inputs):
    class_name = inputs.data.store.class_names[0]
    operating_point = OperatingPointConfig(label=class_name, sensitivity=0.5)
    config = PackageConfig(quantise=False, operating_point=operating_point)
    candidate, notes = select_export_precision(replace(inputs, config=config))
    assert (candidate.precision, notes) == (ExportPrecision.FLOAT, [])
    assert candidate.operating_point.label == class_name
    assert candidate.decision_rule.operating_class_index == 0


def test_export_that_differs_from_the_pytorch_model_raises_a_user_error(inputs):
    select_export_precision(replace(inputs, config=PackageConfig(quantise=False)))
    other_model = build_tiny_classifier(inputs.model.class_count, seed=1)
    with pytest.raises(UserError, match=r"classifier\.network='topology' failed verification"):
        select_export_precision(replace(inputs, model=other_model))


def test_package_disables_telemetry_in_a_process_without_evenscan(tmp_path):
    onnx_path = write_tiny_onnx_model(tmp_path / "model.onnx")
    write_model_package(tmp_path / "model", onnx_path, make_ood_detector(), make_model_metadata())
    environment = {
        name: value for name, value in os.environ.items() if name not in TELEMETRY_OPT_OUTS
    }
    environment["RAY_USAGE_STATS_ENABLED"] = "1"
    # -S skips the start-up hooks of the virtual environment, which may set the variables too.
    environment["PYTHONPATH"] = sysconfig.get_path("purelib")
    command = [sys.executable, "-S", "-P", TELEMETRY_PROBE_PATH, tmp_path / "model"]
    state = json.loads(subprocess.check_output(command, env=environment, cwd=tmp_path))
    assert state == {
        "has_mlflow_client": False,
        "mlflow_event_count": 0,
        "has_imported_onnxruntime": True,
        "has_imported_evenscan": False,
        "ray_usage_stats": "1",
    }
