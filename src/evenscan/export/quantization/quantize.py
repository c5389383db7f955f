"""Quantize a float ONNX model to int8 with ONNX Runtime's `quantize_static`."""

import logging
from collections.abc import Iterator
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from evenscan.export.quantization.equalization import equalize_channels
from evenscan.export.quantization.gptq import compute_gptq_weights
from evenscan.export.quantization.onnx_graph import EditableGraph, iterate_input_batches
from evenscan.export.records import ExportPrecision
from evenscan.imaging.types import ImageArray

QUANTIZED_OPERATORS = ["Conv", "Add", "Relu", "MaxPool", "AveragePool", "Concat"]
# The fraction of leading convolutions that stay in float. They cause most of the quantization
# error, but they also have the largest feature maps and so take the most time.
FLOAT_PREFIX_FRACTIONS = {
    ExportPrecision.INT8: 0,
    ExportPrecision.INT8_WITH_FLOAT_PREFIX: 0.22,
}
MIN_CONVOLUTION_COUNT = 2


def quantize_model(float_path: Path, images: ImageArray) -> Iterator[tuple[ExportPrecision, Path]]:
    """Write quantized variants of a model next to it, each only when the caller asks for it.

    Args:
        float_path: A file of `export_onnx`.
        images: Training images, which calibrate the activation ranges and the weight rounding.

    Yields:
        Each variant's precision and path, from the fastest to the most accurate. A transformer
        has none, because little of its computation is in convolutions.
    """
    graph = EditableGraph(float_path)
    convolutions = graph.convolutions
    if len(convolutions) < MIN_CONVOLUTION_COUNT:
        return
    equalize_channels(graph, images)
    float_weights = graph.weights
    float_biases = graph.biases
    rounded_parameters = compute_gptq_weights(graph, images)
    for precision, float_fraction in FLOAT_PREFIX_FRACTIONS.items():
        # The features that the head reads cannot be equalized, so the last layer stays in float.
        float_prefix_length = int(float_fraction * len(convolutions))
        quantized_convolutions = convolutions[float_prefix_length:-1]
        graph.weights = float_weights.copy()
        graph.biases = float_biases.copy()
        for node in quantized_convolutions:
            output_name = node.output[0]
            if output_name in rounded_parameters:
                graph.weights[output_name] = rounded_parameters[output_name].weight
                graph.biases[output_name] = rounded_parameters[output_name].bias

        start = graph.nodes.index(quantized_convolutions[0])
        end = graph.nodes.index(convolutions[-1])
        node_names = [node.name for node in graph.nodes[start:end]]
        output_path = float_path.with_stem(precision)
        _write_quantized_model(graph.build_model(), node_names, images, output_path)
        yield precision, output_path


class _ImageBatchReader(CalibrationDataReader):  # type: ignore[misc]
    """Supplies calibration images to `quantize_static`."""

    def __init__(self, images: ImageArray):
        self._batches = iterate_input_batches(images)

    def get_next(self) -> dict[str, ImageArray] | None:
        """Return the next input feed, or None after the last one."""
        return next(self._batches, None)


def _write_quantized_model(
    model: onnx.ModelProto, node_names: list[str], images: ImageArray, output_path: Path
) -> None:
    # ONNX Runtime warns about preprocessing, which a graph optimized on export does not need.
    logging.disable(logging.WARNING)
    try:
        quantize_static(
            model,
            output_path,
            _ImageBatchReader(images),
            op_types_to_quantize=QUANTIZED_OPERATORS,
            nodes_to_quantize=node_names,
            per_channel=True,
            reduce_range=True,  # to `gptq.MAX_WEIGHT_LEVEL`
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
        )
    finally:
        logging.disable(logging.NOTSET)
