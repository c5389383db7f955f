"""Detect out-of-distribution (OOD) images. evaluation/ood_fitting.py fits the detector."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..imaging.types import ImageArray

FloatArray = NDArray[np.floating[Any]]

THUMBNAIL_SIZE = 16  # pixels
# In gray levels per thumbnail pixel. A weaker gradient has no reliable direction, and is damped.
GRADIENT_DAMPING = 8
NORM_EPSILON = 1e-12

# The key in novelty.npz of each `OodDetector` field.
STORED_KEYS = {
    "feature_mean": "centre",
    "principal_axes": "axes",
    "explained_fractions": "shares",
    "orientation_weights": "turned",
    "score_thresholds": "limits",
}


def normalize_features(features: FloatArray) -> FloatArray:
    """Apply a signed square root and L2 normalization to each row of `features`.

    An OOD image changes the direction of the feature vector more reliably than its norm.
    """
    signed_roots = np.sign(features) * np.sqrt(np.abs(features))
    norms = np.linalg.norm(signed_roots, axis=1, keepdims=True)
    return np.asarray(signed_roots / (norms + NORM_EPSILON))


def compute_gradient_descriptor(image: ImageArray) -> FloatArray:
    """Return the direction of the intensity gradient at each pixel of a thumbnail of `image`.

    Returns:
        An array of shape (2 * THUMBNAIL_SIZE ** 2,), which is all zeros for a constant image.
    """
    thumbnail_shape = (THUMBNAIL_SIZE, THUMBNAIL_SIZE)
    thumbnail = Image.fromarray(image).resize(thumbnail_shape, Image.Resampling.BOX)
    gradients = np.array(np.gradient(np.asarray(thumbnail, np.float32)))
    magnitudes = np.hypot(*gradients)
    return np.asarray(gradients / (magnitudes + GRADIENT_DAMPING)).ravel()


@dataclass(frozen=True)
class OodDetector:
    """Flags images by a feature distance and by an orientation score.

    The second score is needed because spatially pooled features barely depend on orientation.

    Attributes:
        feature_mean: The mean normalized training feature, of shape (channel_count,).
        principal_axes: The principal axes of those features, of shape (axis_count, channel_count).
        explained_fractions: The fraction of a squared deviation along each axis that counts as
            in-distribution variation, of shape (axis_count,).
        orientation_weights: A linear function of the gradient descriptor that is high for a
            rotated, upside-down or inverted image.
        score_thresholds: The thresholds of the two scores, of shape (2,).
    """

    feature_mean: FloatArray
    principal_axes: FloatArray
    explained_fractions: FloatArray
    orientation_weights: FloatArray
    score_thresholds: FloatArray

    def compute_scores(self, features: FloatArray, gradient_descriptors: FloatArray) -> FloatArray:
        """Return each image's squared Mahalanobis distance (up to scale) and orientation score.

        Args:
            features: `ModelOutputs.features`, of shape (image_count, channel_count).
            gradient_descriptors: One row of `compute_gradient_descriptor` per image.

        Returns:
            An array of shape (image_count, 2).
        """
        # einsum avoids BLAS, whose threads would compete with those of ONNX Runtime.
        deviations = normalize_features(features) - self.feature_mean
        projections = np.einsum("if,af->ia", deviations, self.principal_axes)
        explained_squares = projections**2 * self.explained_fractions
        distances = (deviations**2).sum(axis=1) - explained_squares.sum(axis=1)
        orientation_scores = np.einsum("id,d->i", gradient_descriptors, self.orientation_weights)
        return np.stack([distances, orientation_scores], axis=1)

    def is_out_of_distribution(
        self, features: FloatArray, gradient_descriptors: FloatArray
    ) -> NDArray[np.bool]:
        """Return whether each image is blank or has a score above its threshold."""
        is_blank = ~gradient_descriptors.any(axis=1)
        scores = self.compute_scores(features, gradient_descriptors)
        return np.asarray(is_blank | (scores > self.score_thresholds).any(axis=1))

    def to_dict(self) -> dict[str, FloatArray]:
        """Return the arrays under their stored keys."""
        return {key: getattr(self, name) for name, key in STORED_KEYS.items()}

    def save(self, path: Path) -> None:
        """Write the detector to an .npz file."""
        np.savez(path, allow_pickle=False, **self.to_dict())

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file of `save`."""
        with np.load(path) as arrays:
            return cls(**{name: arrays[key] for name, key in STORED_KEYS.items()})
