"""Cross-layer equalization: rescale channels without changing the network's function.

A quantized tensor has one range of 256 levels for all its channels, and the channel ranges of a
pre-activation network differ by a factor of 100. The method follows Nagel et al. 2019, but uses
measured activation ranges.
"""

from collections import defaultdict

import torch
from onnx import NodeProto
from torch import Tensor

from evenscan.export.quantization.onnx_graph import EditableGraph, get_attribute
from evenscan.imaging.types import ImageArray

# Scaling a channel in all inputs of these operators scales that channel of their output.
SCALE_EQUIVARIANT_OPERATORS = {"Relu", "MaxPool", "Add"}
# Relative to the mean channel range. A channel that the calibration images barely activate needs
# headroom for other images.
MIN_RELATIVE_SCALE = 0.1
RANGE_EPSILON = 1e-12
NON_CHANNEL_DIMENSIONS = (0, 2, 3)
MEAN_INDEX = 1  # in the (minimum, mean, maximum) of `_measure_channel_statistics`


def equalize_channels(graph: EditableGraph, images: ImageArray) -> None:
    """Edit the convolutions of `graph` so that the channels of each tensor have similar ranges.

    Args:
        graph: Modified in place.
        images: The calibration images on which the ranges are measured.
    """
    scale_groups = _find_scale_groups(graph)
    statistics = _measure_channel_statistics(graph, set().union(*scale_groups), images)
    relu_inputs = {node.input[0] for node in graph.nodes if node.op_type == "Relu"}
    padded_inputs = {
        node.input[0] for node in graph.convolutions if any(get_attribute(node, "pads", []))
    }
    for scale_group in scale_groups:
        group_statistics = {name: statistics[name] for name in sorted(scale_group)}
        # A shift does not commute with ReLU or zero padding. A residual stream meets neither, so
        # it can also be centered.
        is_shiftable = scale_group.isdisjoint(relu_inputs | padded_inputs)
        centers = _compute_centers(graph, group_statistics, is_shiftable)
        # A ReLU's output determines the range of its input, whose negative part is discarded.
        channel_ranges = torch.stack(
            [
                (tensor_statistics - centers[name]).abs().amax(dim=(0, 1))
                for name, tensor_statistics in group_statistics.items()
                if name not in relu_inputs
            ]
        )
        mean_ranges = channel_ranges.mean(dim=1, keepdim=True).clamp(min=RANGE_EPSILON)
        scales = (channel_ranges / mean_ranges).amax(dim=0).clamp(min=MIN_RELATIVE_SCALE)
        _reparameterize_tensors(graph, centers, scales)


def _find_scale_groups(graph: EditableGraph) -> list[set[str]]:
    """Return the sets of tensor names that must share their channel scales and can be rescaled.

    Scale-equivariant operators connect the tensors of a group. A group can be rescaled if the
    only other nodes that write or read it are convolutions.
    """
    group_by_name: dict[str, set[str]] = defaultdict(set)
    fixed_names = {initializer.name for initializer in graph.build_model().graph.initializer}
    for node in graph.nodes:
        output_name = node.output[0]
        connected_names = {*node.input, *node.output}
        if output_name in graph.weights:
            group_by_name[output_name].add(output_name)
        elif node.op_type in SCALE_EQUIVARIANT_OPERATORS:
            merged_group = connected_names.union(*(group_by_name[name] for name in connected_names))
            group_by_name.update(dict.fromkeys(merged_group, merged_group))
        else:
            fixed_names |= connected_names
    distinct_groups = {min(group): group for group in group_by_name.values()}
    return [group for group in distinct_groups.values() if group.isdisjoint(fixed_names)]


def _measure_channel_statistics(
    graph: EditableGraph, tensor_names: set[str], images: ImageArray
) -> dict[str, Tensor]:
    """Return each tensor's minimum, mean and maximum, of shape (3, batch_count, channel_count)."""
    batch_statistics: dict[str, list[Tensor]] = defaultdict(list)
    for activations in graph.collect_activations(tensor_names, images):
        for name, values in activations.items():
            minimum = values.amin(NON_CHANNEL_DIMENSIONS)
            mean = values.mean(NON_CHANNEL_DIMENSIONS)
            maximum = values.amax(NON_CHANNEL_DIMENSIONS)
            batch_statistics[name].append(torch.stack([minimum, mean, maximum]))
    return {name: torch.stack(batches, dim=1) for name, batches in batch_statistics.items()}


def _compute_centers(
    graph: EditableGraph, group_statistics: dict[str, Tensor], is_shiftable: bool
) -> dict[str, Tensor]:
    """Return the per-channel value to subtract from each tensor of one scale group."""
    shift_factor = 1 if is_shiftable else 0
    centers = {
        name: tensor_statistics[MEAN_INDEX].mean(dim=0) * shift_factor
        for name, tensor_statistics in group_statistics.items()
    }
    # These operators have no bias, so their inputs' shifts determine the shift of their output.
    for node in graph.nodes:
        if node.op_type in SCALE_EQUIVARIANT_OPERATORS and node.output[0] in centers:
            input_centers = torch.stack([centers[name] for name in node.input])
            centers[node.output[0]] = input_centers.sum(dim=0)
    return centers


def _reparameterize_tensors(
    graph: EditableGraph, centers: dict[str, Tensor], scales: Tensor
) -> None:
    """Make each tensor in `centers` hold `(value - center) / scale`, which its consumers invert."""
    for node in graph.convolutions:
        input_name = node.input[0]
        output_name = node.output[0]
        weight = graph.weights[output_name]
        bias = graph.biases[output_name]
        if input_name in centers:
            input_centers = _broadcast_to_weight(centers[input_name], node, len(weight))
            bias += (weight * input_centers).sum(dim=(1, 2, 3))
            weight *= _broadcast_to_weight(scales, node, len(weight))
        if output_name in centers:
            weight /= scales.view(-1, 1, 1, 1)
            bias -= centers[output_name]
            bias /= scales


def _broadcast_to_weight(
    channel_values: Tensor, convolution: NodeProto, output_channel_count: int
) -> Tensor:
    """Lay out one value per input channel as (output_channel_count, channels_per_group, 1, 1)."""
    group_count = get_attribute(convolution, "group", 1)
    grouped_values = channel_values.view(group_count, -1, 1, 1)
    return grouped_values.repeat_interleave(output_channel_count // group_count, dim=0)
