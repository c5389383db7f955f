"""Probes: cheap models whose input cannot show a disease, and a model with occluded input."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.multiclass import OneVsRestClassifier

from evenscan.data.datasets import ImageDataset, Indices
from evenscan.evaluation.evaluator import Logits, PredictFn
from evenscan.imaging.types import ImageArray
from evenscan.inference.decision_rule import DecisionRule, Probabilities

BORDER_PROBE_IMAGE_SIZE = 32
THUMBNAIL_PROBE_IMAGE_SIZE = 16
OCCLUSION_BATCH_SIZE = 64
MIN_PROBABILITY = 1e-9  # keeps the logits finite

PixelMask = NDArray[np.bool]
"""A region of an image, of shape (image_size, image_size)."""


def make_border_mask(image_size: int, border_fraction: float) -> PixelMask:
    """Return the pixels within `border_fraction * image_size` of an edge."""
    width = int(border_fraction * image_size)
    mask = np.ones((image_size, image_size), bool)
    mask[width:-width, width:-width] = False
    return mask


def fit_border_probe(training: ImageDataset, border_fraction: float) -> PredictFn:
    """Fit gradient-boosted trees on the border pixels of downscaled images."""
    return _fit_pixel_probe(training, make_border_mask(BORDER_PROBE_IMAGE_SIZE, border_fraction))


def fit_thumbnail_probe(training: ImageDataset) -> PredictFn:
    """Fit gradient-boosted trees on thumbnails that are too small to show fine detail."""
    shape = (THUMBNAIL_PROBE_IMAGE_SIZE, THUMBNAIL_PROBE_IMAGE_SIZE)
    return _fit_pixel_probe(training, np.ones(shape, bool))


def fit_majority_probe(training: ImageDataset) -> PredictFn:
    """Fit the baseline that predicts the training class frequencies for every image."""
    constant_values = pd.Series([""] * len(training.images))
    return fit_column_probe(training, constant_values)


def fit_column_probe(training: ImageDataset, values: "pd.Series[str]") -> PredictFn:
    """Fit a probe that predicts the class frequencies of the training images with the same value.

    Each value gets one pseudo-image with the overall frequencies, which smooths rare values.

    Args:
        training: The training images.
        values: A metadata column, with one value for each image of the store.
    """
    value_codes, distinct_values = pd.factorize(values)
    training_codes = value_codes[training.indices]
    if _is_multi_label(training):
        y_true = training.labels
    else:
        y_true = np.eye(training.labels.max() + 1)[training.labels]

    class_counts = np.tile(y_true.mean(axis=0), (len(distinct_values), 1))
    np.add.at(class_counts, training_codes, y_true)
    image_counts = 1 + np.bincount(training_codes, minlength=len(distinct_values))
    value_logits = _convert_to_logits(
        class_counts / image_counts[:, None], _is_multi_label(training)
    )

    def predict(images: ImageArray, indices: Indices) -> Logits:
        return value_logits[value_codes[indices]]

    return predict


def wrap_with_occlusion(
    predict: PredictFn, get_mask: Callable[[int], PixelMask], fill_image: ImageArray
) -> PredictFn:
    """Wrap `predict` so that a region of each image is replaced first.

    Args:
        predict: The model.
        get_mask: Returns the region to replace, given an image's index.
        fill_image: Supplies the replacement pixels. It should be a typical image, since black
            pixels would be out of distribution themselves.
    """

    def predict_occluded(images: ImageArray, indices: Indices) -> Logits:
        batch_logits = []
        for start in range(0, len(indices), OCCLUSION_BATCH_SIZE):
            batch_indices = indices[start : start + OCCLUSION_BATCH_SIZE]
            masks = [get_mask(index) for index in batch_indices]
            occluded_images = np.where(masks, fill_image, images[batch_indices])
            batch_logits.append(predict(occluded_images, np.arange(len(batch_indices))))
        return np.concatenate(batch_logits)

    return predict_occluded


def _fit_pixel_probe(training: ImageDataset, mask: PixelMask) -> PredictFn:
    """Fit gradient-boosted trees on the `mask` pixels of images resized to the mask's shape."""
    is_multi_label = _is_multi_label(training)
    classifier = HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=60,
        max_leaf_nodes=15,
        min_samples_leaf=5,
        l2_regularization=1.0,
        max_bins=32,
        early_stopping=False,
        random_state=0,
    )
    if is_multi_label:
        classifier = OneVsRestClassifier(classifier)
    classifier.fit(_extract_pixels(training.images, training.indices, mask), training.labels)

    def predict(images: ImageArray, indices: Indices) -> Logits:
        probabilities = classifier.predict_proba(_extract_pixels(images, indices, mask))
        return _convert_to_logits(probabilities, is_multi_label)

    return predict


def _extract_pixels(images: ImageArray, indices: Indices, mask: PixelMask) -> ImageArray:
    """Return the `mask` pixels of each resized image, of shape (len(indices), mask.sum())."""
    pixel_rows = []
    for index in indices:
        # Box filters do not overlap, so no pixel of the center contributes to the border.
        resized_image = Image.fromarray(images[index]).resize(mask.shape, Image.Resampling.BOX)
        pixel_rows.append(np.asarray(resized_image)[mask])
    return np.array(pixel_rows)


def _is_multi_label(dataset: ImageDataset) -> bool:
    return dataset.labels.ndim > 1


def _convert_to_logits(probabilities: Probabilities, is_multi_label: bool) -> Logits:
    rule = DecisionRule.create_uncalibrated(probabilities.shape[1], is_multi_label)
    return rule.compute_logits(probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))
