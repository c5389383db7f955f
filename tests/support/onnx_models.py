"""A tiny ONNX classifier that is built node by node, since exporting from PyTorch takes seconds."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from evenscan.inference.decision_rule import DecisionRule
from evenscan.inference.ood_detector import THUMBNAIL_SIZE, OodDetector
from evenscan.inference.predictor import ONNX_FILE_NAME, OOD_FILE_NAME, ModelMetadata

CLASS_NAMES = ["a", "b", "c"]
IMAGE_SIZE = 32
CHANNEL_COUNT = 8
POSITION_COUNT = 16


def make_random_images(image_count, seed=0):
    """Return uint8 noise images of different brightness."""
    rng = np.random.default_rng(seed)
    brightness = rng.uniform(0.2, 1, (image_count, 1, 1))
    return (255 * brightness * rng.random((image_count, IMAGE_SIZE, IMAGE_SIZE))).astype(np.uint8)


def write_tiny_onnx_model(path):
    """Write a network with one pre-activation residual block, and return `path`.

    The ranges of the channels of its tensor `stem` differ by a factor of about 100.
    """
    make_node = helper.make_node
    nodes = [
        make_node("Cast", ["images"], ["float_images"], to=TensorProto.FLOAT),
        make_node("Unsqueeze", ["float_images", "channel_axis"], ["input"]),
        make_node("Conv", ["input", "stem_weight"], ["stem"], strides=[8, 8]),
        make_node("BatchNormalization", ["stem", "gamma", "beta", "mean", "variance"], ["norm"]),
        make_node("Relu", ["norm"], ["activation"]),
        make_node("Conv", ["activation", "block_weight"], ["residual"], pads=[1, 1, 1, 1]),
        make_node("Add", ["stem", "residual"], ["sum"]),
        make_node("Conv", ["sum", "last_weight"], ["feature_map"]),
        make_node("Reshape", ["feature_map", "flat_shape"], ["flat_map"]),
        make_node("Transpose", ["flat_map"], ["tokens"], perm=[0, 2, 1]),
        make_node("ReduceMean", ["tokens"], ["features"], axes=[1], keepdims=0),
        make_node("MatMul", ["features", "head_weight"], ["logits"]),
        make_node("MatMul", ["tokens", "head_weight"], ["maps"]),
    ]
    for node in nodes:
        node.name = f"node_{node.output[0]}"
    input_shape = ["batch", IMAGE_SIZE, IMAGE_SIZE]
    output_shapes = {
        "logits": ["batch", len(CLASS_NAMES)],
        "features": ["batch", CHANNEL_COUNT],
        "maps": ["batch", POSITION_COUNT, len(CLASS_NAMES)],
    }
    graph = helper.make_graph(
        nodes,
        "tiny",
        inputs=[helper.make_tensor_value_info("images", TensorProto.UINT8, input_shape)],
        outputs=[
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in output_shapes.items()
        ],
        initializer=_make_initializers(),
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10)
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return path


def make_ood_detector():
    """Return a detector for the tiny model that flags only blank images."""
    return OodDetector(
        feature_mean=np.zeros(CHANNEL_COUNT),
        principal_axes=np.eye(2, CHANNEL_COUNT),
        explained_fractions=np.full(2, 0.5),
        orientation_weights=np.zeros(2 * THUMBNAIL_SIZE**2),
        score_thresholds=np.full(2, 10.0),
    )


def make_model_metadata(**overrides):
    """Return metadata for the tiny model. `overrides` replace fields."""
    defaults = {
        "class_names": CLASS_NAMES,
        "image_size": IMAGE_SIZE,
        "is_phantom": False,
        "model_name": "tiny",
        "decision_rule": DecisionRule.create_uncalibrated(len(CLASS_NAMES)),
        "heatmap_offset": 0.0,
    }
    return ModelMetadata(**defaults | overrides)


def write_data_directory(directory, **metadata_overrides):
    """Write the files that `Predictor` loads, and return `directory`."""
    write_tiny_onnx_model(directory / ONNX_FILE_NAME)
    make_ood_detector().save(directory / OOD_FILE_NAME)
    make_model_metadata(**metadata_overrides).save(directory)
    return directory


def _make_initializers():
    rng = np.random.default_rng(0)
    channel_scales = np.geomspace(0.1, 10, CHANNEL_COUNT)
    output_scales = channel_scales.reshape(-1, 1, 1, 1)
    input_scales = channel_scales.reshape(1, -1, 1, 1)
    square_shape = (CHANNEL_COUNT, CHANNEL_COUNT)
    parameters = {
        "stem_weight": output_scales * rng.normal(0, 0.002, (CHANNEL_COUNT, 1, 8, 8)),
        "gamma": rng.uniform(0.5, 1.5, CHANNEL_COUNT),
        "beta": rng.normal(0, 0.5, CHANNEL_COUNT),
        "mean": channel_scales * rng.normal(0, 0.5, CHANNEL_COUNT),
        "variance": channel_scales**2,
        "block_weight": output_scales * rng.normal(0, 0.1, (*square_shape, 3, 3)),
        "last_weight": rng.normal(0, 0.3, (*square_shape, 1, 1)) / input_scales,
        "head_weight": rng.normal(0, 0.5, (CHANNEL_COUNT, len(CLASS_NAMES))),
    }
    arrays = {name: value.astype(np.float32) for name, value in parameters.items()}
    arrays["channel_axis"] = np.array([1], np.int64)
    arrays["flat_shape"] = np.array([-1, CHANNEL_COUNT, POSITION_COUNT], np.int64)
    return [numpy_helper.from_array(array, name) for name, array in arrays.items()]
