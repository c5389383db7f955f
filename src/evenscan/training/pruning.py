"""Channel pruning of the `topology` network.

The layers are pruned in order. Each keeps the channels from which a linear map best reconstructs
its whole output on sample images, and that map is folded into the layers that read it.
"""

import logging
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from evenscan.models.classifier import Classifier
from evenscan.models.config import ClassifierConfig
from evenscan.models.dag_network import DagFeatureExtractor, DagNetwork, DagNode
from evenscan.training.records import LayerPruningResult

logger = logging.getLogger(__name__)

BATCH_SIZE = 32
MIN_RELATIVE_ENERGY = 1e-9  # avoids dividing by zero for a channel that is already reconstructed


@dataclass(frozen=True)
class PruningResult:
    """A pruned classifier.

    Attributes:
        model: A new model whose tensors have only the kept channels.
        config: The configuration of `model`, with `topology.kept` set.
        layers: The outcome for each layer, the stem first.
    """

    model: Classifier
    config: ClassifierConfig
    layers: list[LayerPruningResult]


@torch.no_grad()
def prune_channels(
    model: Classifier, config: ClassifierConfig, sample_images: Tensor, tolerance: float
) -> PruningResult:
    """Remove from each layer the channels that its other channels can reconstruct.

    Args:
        model: A classifier with a `DagNetwork`. It is modified, and should not be used afterwards.
        config: The configuration of `model`.
        sample_images: Training images in [0, 1] of shape (image_count, 1, height, width).
        tolerance: A layer keeps channels until the next one would reconstruct less than this
            fraction of its squared output.
    """
    network: DagNetwork = model.eval().network
    inputs = model.normalize_inputs(sample_images)
    layer_results = [
        _prune_layer(network, layer_index, inputs, tolerance)
        for layer_index in range(len(network.features.layers))
    ]

    # The modified modules still have their original `in_channels` and similar attributes.
    pruned_topology = config.topology.model_copy(update={"kept": network.features.layer_widths})
    pruned_config = config.model_copy(update={"topology": pruned_topology})
    pruned_model = Classifier(pruned_config, model.class_count, model.image_size)
    pruned_model.load_state_dict(model.state_dict())
    pruned_model.move_to_device(sample_images.device)
    return PruningResult(pruned_model, pruned_config, layer_results)


def _prune_layer(
    network: DagNetwork, layer_index: int, inputs: Tensor, tolerance: float
) -> LayerPruningResult:
    """Prune one layer in place, and adapt the layers that read it."""
    features = network.features
    width = features.layer_widths[layer_index]
    gram = _compute_gram_matrix(features, layer_index, inputs)  # (width, width)
    ranked_channels, reconstruction_errors = _rank_channels(gram)
    kept_width = _choose_width(reconstruction_errors, tolerance)
    kept_channels = sorted(ranked_channels[:kept_width])

    # The least-squares solution of all_outputs = reconstruction @ kept_outputs.
    kept_gram = gram[kept_channels][:, kept_channels]  # (kept_width, kept_width)
    reconstruction = gram[:, kept_channels] @ torch.linalg.pinv(kept_gram, hermitian=True)
    reconstruction = reconstruction.float().to(inputs.device)  # (width, kept_width)

    _fold_into_consumers(network, layer_index, reconstruction)
    _select_output_channels(features.layers[layer_index], kept_channels)
    features.layer_widths[layer_index] = kept_width
    logger.debug("Pruned layer %d from %d to %d channels", layer_index, width, kept_width)
    return LayerPruningResult(
        width=width, kept_width=kept_width, reconstruction_errors=reconstruction_errors
    )


def _compute_gram_matrix(features: DagFeatureExtractor, layer_index: int, inputs: Tensor) -> Tensor:
    """Return the inner products of a layer's output channels, over all images and positions."""
    width = features.layer_widths[layer_index]
    gram = torch.zeros(width, width, dtype=torch.float64)
    for batch in torch.split(inputs, BATCH_SIZE):
        feature_maps = features.compute_layer_outputs(batch, layer_count=layer_index + 1)[-1]
        channels = feature_maps.transpose(0, 1).flatten(1)  # (width, batch_size * position_count)
        gram += (channels @ channels.T).cpu()
    return gram


def _rank_channels(gram: Tensor) -> tuple[list[int], list[float]]:
    """Order channels greedily: each next one removes the most reconstruction error.

    This is a pivoted Cholesky factorization. `residual_gram` is the Gram matrix of what the
    selected channels cannot reconstruct, so its trace is the squared reconstruction error.

    Returns:
        The channel indices in that order, and the relative error after each was selected.
    """
    residual_gram = gram.clone()  # (width, width)
    total_energy = float(gram.trace()) or 1.0  # the trace is 0 if the layer's output is all zeros
    ranked_channels: list[int] = []
    reconstruction_errors: list[float] = []
    for _ in range(len(gram)):
        residual_energies = residual_gram.diagonal().clamp(min=MIN_RELATIVE_ENERGY * total_energy)
        error_reductions = residual_gram.square().sum(dim=0) / residual_energies  # (width,)
        error_reductions[ranked_channels] = -1  # excludes the selected channels
        best_channel = int(error_reductions.argmax())
        ranked_channels.append(best_channel)

        # Project the new channel out of every channel.
        inner_products = residual_gram[best_channel]  # (width,)
        best_energy = residual_energies[best_channel]
        residual_gram -= torch.outer(inner_products, inner_products) / best_energy
        reconstruction_errors.append(max(0.0, float(residual_gram.trace()) / total_energy))
    return ranked_channels, reconstruction_errors


def _choose_width(reconstruction_errors: list[float], tolerance: float) -> int:
    """Return the smallest width at which one more channel reduces the error by < `tolerance`."""
    for width, (error, next_error) in enumerate(pairwise(reconstruction_errors), start=1):
        if error - next_error < tolerance:
            return width
    return len(reconstruction_errors)


def _fold_into_consumers(network: DagNetwork, layer_index: int, reconstruction: Tensor) -> None:
    """Make every consumer of a layer read its kept channels through `reconstruction`.

    Args:
        network: The network, whose `layer_widths` still has the layer's width before pruning.
        layer_index: The pruned layer.
        reconstruction: Maps the kept channels to all channels. Its shape is (width, kept_width).
    """
    features = network.features
    consumers: list[tuple[nn.Module, list[int]]] = [
        (layer.convolution, layer.source_indices) for layer in features.layers
    ]
    # `fc` is a sequence of layers if `classifier.head` is set.
    first_linear = next(module for module in network.fc.modules() if isinstance(module, nn.Linear))
    consumers.append((first_linear, features.output_indices))

    for consumer, source_indices in consumers:
        if layer_index not in source_indices:
            continue
        # One slice per source, of shape (output_width, source_width, *kernel_shape).
        source_widths = [features.layer_widths[index] for index in source_indices]
        weight_slices = list(torch.split(consumer.get_parameter("weight"), source_widths, dim=1))
        slice_index = source_indices.index(layer_index)
        # o: output channel, i: input channel before pruning, k: kept channel.
        weight_slices[slice_index] = torch.einsum(
            "oi...,ik->ok...", weight_slices[slice_index], reconstruction
        )
        consumer.weight = nn.Parameter(torch.cat(weight_slices, dim=1))


def _select_output_channels(layer: DagNode, kept_channels: list[int]) -> None:
    """Remove the other channels from the layer's convolution and batch norm."""
    for tensor in (*layer.parameters(), *layer.buffers()):
        if tensor.ndim > 0:  # `num_batches_tracked` is a scalar
            kept_values = tensor[kept_channels]
            tensor.grad = None
            tensor.data = kept_values
