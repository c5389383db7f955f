"""An ONNX graph with editable convolution parameters and observable activations."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import NodeProto, helper, numpy_helper
from torch import Tensor

from evenscan.imaging.types import ImageArray
from evenscan.inference.onnx_model import INPUT_NAME

CALIBRATION_BATCH_SIZE = 8
FEATURE_MAP_RANK = 4  # (batch, channel, height, width)
DEFAULT_BATCH_NORM_EPSILON = 1e-5  # from the ONNX specification


def get_attribute(node: NodeProto, name: str, default: Any) -> Any:
    """Return the value of the attribute `name` of `node`, or `default` if it has none."""
    for attribute in node.attribute:
        if attribute.name == name:
            return helper.get_attribute_value(attribute)
    return default


def iterate_input_batches(images: ImageArray) -> Iterator[dict[str, ImageArray]]:
    """Yield `images` in batches, as ONNX Runtime input feeds."""
    for start in range(0, len(images), CALIBRATION_BATCH_SIZE):
        yield {INPUT_NAME: images[start : start + CALIBRATION_BATCH_SIZE]}


class EditableGraph:
    """An ONNX model in which every convolution has an unshared weight and bias.

    Each 2D batch normalization is replaced by an equivalent depthwise convolution.

    Attributes:
        nodes: The graph's nodes in topological order.
        weights: Each convolution's weight, by the name of its output tensor.
        biases: Each convolution's bias, by the name of its output tensor.
    """

    def __init__(self, onnx_path: Path):
        self._model = onnx.load(onnx_path)
        self.nodes: list[NodeProto] = list(self._model.graph.node)
        self.weights: dict[str, Tensor] = {}
        self.biases: dict[str, Tensor] = {}
        self._extract_parameters()
        self._remove_unused_initializers()

    @property
    def convolutions(self) -> list[NodeProto]:
        """The nodes that have editable parameters, in topological order."""
        return [node for node in self.nodes if node.output[0] in self.weights]

    def build_model(self) -> onnx.ModelProto:
        """Return a copy of the model with the current `weights` and `biases`."""
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        for suffix, parameters in {"weight": self.weights, "bias": self.biases}.items():
            model.graph.initializer.extend(
                numpy_helper.from_array(parameter.numpy(), f"{output_name}.{suffix}")
                for output_name, parameter in parameters.items()
            )
        return model

    def collect_activations(
        self, tensor_names: Iterable[str], images: ImageArray
    ) -> Iterator[dict[str, Tensor]]:
        """Run the model on `images`, and yield the named intermediate tensors of each batch."""
        output_names = sorted(set(tensor_names))
        if not output_names:  # ONNX Runtime takes an empty list to mean all outputs
            return
        model = self.build_model()
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in output_names)
        options = onnxruntime.SessionOptions()
        # Spinning threads would slow the PyTorch code that runs between batches.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        for input_feed in iterate_input_batches(np.asarray(images)):
            activations = map(torch.from_numpy, session.run(output_names, input_feed))
            yield dict(zip(output_names, activations, strict=True))

    def _extract_parameters(self) -> None:
        """Fill `weights` and `biases`, and point each convolution's inputs at its entries."""
        graph = self._model.graph
        initializers = {initializer.name: initializer for initializer in graph.initializer}
        ranks = {value.name: len(value.type.tensor_type.shape.dim) for value in graph.value_info}
        for node in self.nodes:
            output_name = node.output[0]
            parameter_names = node.input[1:]
            is_editable = (
                node.op_type in ("Conv", "BatchNormalization")
                and ranks.get(output_name) == FEATURE_MAP_RANK
                and all(name in initializers for name in parameter_names)
            )
            if not is_editable:
                continue
            parameters = [
                torch.tensor(numpy_helper.to_array(initializers[name])) for name in parameter_names
            ]
            if node.op_type == "BatchNormalization":
                weight, bias = _convert_batch_norm_to_convolution(node, parameters)
            else:
                weight = parameters[0]
                bias = parameters[1] if len(parameters) > 1 else torch.zeros(len(weight))
            self.weights[output_name] = weight
            self.biases[output_name] = bias
            node.input[1:] = [f"{output_name}.weight", f"{output_name}.bias"]

    def _remove_unused_initializers(self) -> None:
        used_names = {name for node in self.nodes for name in node.input}
        initializers = self._model.graph.initializer
        for initializer in list(initializers):
            if initializer.name not in used_names:
                initializers.remove(initializer)


def _convert_batch_norm_to_convolution(
    node: NodeProto, parameters: list[Tensor]
) -> tuple[Tensor, Tensor]:
    """Turn `node` into a depthwise 1x1 convolution in place, and return its weight and bias.

    A pre-activation batch normalization cannot be folded into a preceding convolution, and has no
    integer kernel in ONNX Runtime. A depthwise convolution has one.
    """
    gamma, beta, running_mean, running_variance = parameters
    epsilon = get_attribute(node, "epsilon", DEFAULT_BATCH_NORM_EPSILON)
    scale = gamma / (running_variance + epsilon).sqrt()
    convolution = helper.make_node(
        "Conv", [node.input[0]], [node.output[0]], node.name, group=len(scale)
    )
    node.CopyFrom(convolution)
    return scale.view(-1, 1, 1, 1), beta - running_mean * scale
