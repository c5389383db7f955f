"""GPTQ (Frantar et al. 2023): round weights so that their errors cancel on calibration inputs."""

from typing import NamedTuple

import torch
from onnx import NodeProto
from torch import Tensor
from torch.nn import functional

from evenscan.export.quantization.onnx_graph import EditableGraph, get_attribute
from evenscan.imaging.types import ImageArray

# Weights are integers in [-64, 64], about 7 bits. Without VNNI, x86 adds two products of an
# unsigned and a signed byte in 16 bits, and 2 * 255 * 64 is the largest such sum that fits.
MAX_WEIGHT_LEVEL = 64
LEVEL_TOLERANCE = 0.01
# The covariance of a larger layer would need gigabytes, so it gets round-to-nearest instead.
MAX_FAN_IN = 5000
PATCHES_PER_BATCH = 256
DAMPING_FRACTION = 0.003  # of the mean input variance
DAMPING_EPSILON = 1e-12
MIN_WEIGHT_RANGE = 1e-20
BLOCK_SIZE = 128  # input dimensions per lazy batch update


class ConvolutionParameters(NamedTuple):
    """A convolution's float weight and bias."""

    weight: Tensor
    bias: Tensor


def compute_gptq_weights(
    graph: EditableGraph, images: ImageArray
) -> dict[str, ConvolutionParameters]:
    """Round the weights of the ungrouped convolutions to their quantization grids.

    Args:
        graph: Not modified.
        images: Calibration images.

    Returns:
        Each convolution's rounded weight, and a bias that corrects the mean rounding error, by
        the name of its output tensor.
    """
    convolutions = [
        node
        for node in graph.convolutions
        if get_attribute(node, "group", 1) == 1
        and graph.weights[node.output[0]][0].numel() <= MAX_FAN_IN
    ]
    patch_batches = _sample_input_patches(graph, convolutions, images)
    rounded_parameters = {}
    for output_name, batches in patch_batches.items():
        patches = torch.cat(batches)
        covariance = patches.T.cov(correction=0).view(-1, patches.shape[1])
        weight = graph.weights[output_name]
        weight_matrix = weight.flatten(1)
        rounded_matrix = _round_weight_matrix(weight_matrix, covariance)
        mean_error = (weight_matrix - rounded_matrix) @ patches.mean(dim=0)
        rounded_parameters[output_name] = ConvolutionParameters(
            weight=rounded_matrix.reshape(weight.shape),
            bias=graph.biases[output_name] + mean_error,
        )
    return rounded_parameters


def _sample_input_patches(
    graph: EditableGraph, convolutions: list[NodeProto], images: ImageArray
) -> dict[str, list[Tensor]]:
    """Return random input patches from each batch, by the convolution's output name."""
    generator = torch.Generator().manual_seed(0)
    patch_batches: dict[str, list[Tensor]] = {node.output[0]: [] for node in convolutions}
    input_names = [node.input[0] for node in convolutions]
    for activations in graph.collect_activations(input_names, images):
        for node in convolutions:
            output_name = node.output[0]
            patches = _extract_patches(activations[node.input[0]], node, graph.weights[output_name])
            sampled_indices = torch.randperm(len(patches), generator=generator)[:PATCHES_PER_BATCH]
            patch_batches[output_name].append(patches[sampled_indices])
    return patch_batches


def _extract_patches(inputs: Tensor, convolution: NodeProto, weight: Tensor) -> Tensor:
    """Return the im2col matrix of shape (image_count * position_count, fan_in)."""
    columns = functional.unfold(
        inputs,
        kernel_size=tuple(weight.shape[2:]),
        dilation=get_attribute(convolution, "dilations", 1),
        padding=get_attribute(convolution, "pads", [0, 0])[-2:],
        stride=get_attribute(convolution, "strides", 1),
    )
    return columns.transpose(1, 2).flatten(0, 1)


def _round_weight_matrix(weight_matrix: Tensor, covariance: Tensor) -> Tensor:
    """Round one input dimension at a time, and compensate its error in the remaining ones.

    Args:
        weight_matrix: Shape (output_channel_count, fan_in).
        covariance: The input covariance, of shape (fan_in, fan_in). Modified in place.
    """
    propagation = _compute_error_propagation(covariance)
    step_sizes = weight_matrix.abs().amax(dim=1).clamp(min=MIN_WEIGHT_RANGE) / MAX_WEIGHT_LEVEL
    levels = (weight_matrix.T / step_sizes).contiguous()  # (fan_in, output_channel_count)
    # Each channel's largest weight is fixed, so that the quantizer derives the same step size.
    is_fixed = levels.abs() > MAX_WEIGHT_LEVEL - LEVEL_TOLERANCE
    min_levels = torch.where(is_fixed, levels.round(), -MAX_WEIGHT_LEVEL)
    max_levels = torch.where(is_fixed, levels.round(), MAX_WEIGHT_LEVEL)
    for start in range(0, len(levels), BLOCK_SIZE):
        end = min(start + BLOCK_SIZE, len(levels))
        block_errors = []
        for index in range(start, end):
            rounded_levels = levels[index].round().clamp(min_levels[index], max_levels[index])
            error = levels[index] - rounded_levels
            levels[index:end].addr_(propagation[index, index:end], error, alpha=-1)
            block_errors.append(error)
        levels[end:] -= propagation[start:end, end:].T @ torch.stack(block_errors)
    return (levels.round() * step_sizes).T


def _compute_error_propagation(covariance: Tensor) -> Tensor:
    """Return the upper Cholesky factor of the damped inverse covariance, with a unit diagonal.

    Entry (i, j) is the fraction of the rounding error of input i that is subtracted from input j.
    """
    variances = covariance.diagonal()
    variances += DAMPING_FRACTION * variances.mean() + DAMPING_EPSILON
    # Factorizing in reverse order gives the factor of the inverse with a single factorization.
    upper_factor = torch.linalg.cholesky(covariance.flip(0, 1)).flip(0, 1)
    identity = torch.eye(len(upper_factor))
    propagation: Tensor = torch.linalg.solve_triangular(upper_factor, identity, upper=True)
    propagation /= propagation.diagonal().clone().unsqueeze(1)
    return propagation
