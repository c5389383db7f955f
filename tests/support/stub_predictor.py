"""A stand-in for `Predictor` that needs no ONNX file, and images that it can classify."""

from types import SimpleNamespace

import numpy as np

from evenscan.inference.decision_rule import DecisionRule
from evenscan.inference.onnx_model import ModelOutputs
from evenscan.inference.predictor import ModelMetadata
from support.factories import encode_image

IMAGE_SIZE = 64
CLASS_NAMES = ["Bright", "Dark"]
MARKER_SIZE = 8  # the default width of the audited border
MARKER_VALUES = {"Bright": 250, "Dark": 5}


def encode_marked_image(class_name, seed):
    """Encode a random image whose top left corner, in the border, reveals `class_name`."""
    blocks = np.random.default_rng(seed).integers(256, size=(16, 16), dtype=np.uint8)
    image = blocks.repeat(IMAGE_SIZE // 16, axis=0).repeat(IMAGE_SIZE // 16, axis=1)
    image[:MARKER_SIZE, :MARKER_SIZE] = MARKER_VALUES[class_name]
    return encode_image(image)


class MarkerModel:
    """Implements the interface of `OnnxModel` by reading the marker of `encode_marked_image`."""

    def __init__(self, logit_scale):
        self._logit_scale = logit_scale

    def compute_logits(self, images, indices):
        brightness = images[indices, :MARKER_SIZE, :MARKER_SIZE].mean(axis=(1, 2)) / 255 - 0.5
        return self._logit_scale * np.stack([brightness, -brightness], axis=1).astype(np.float32)

    def compute_outputs(self, images, indices, on_progress=None):
        logits = self.compute_logits(images, indices)
        activation_maps = np.repeat(logits[:, None], 4, axis=1)
        return ModelOutputs(logits, features=logits, activation_maps=activation_maps)


def make_stub_predictor(model_name="stub/0", logit_scale=10, **metadata_fields):
    """Build a predictor that is always right on marked images, or wrong if `logit_scale` < 0."""
    default_fields = {
        "class_names": CLASS_NAMES,
        "image_size": IMAGE_SIZE,
        "is_phantom": False,
        "model_name": model_name,
        "decision_rule": DecisionRule.create_uncalibrated(len(CLASS_NAMES)),
        "heatmap_offset": 0.0,
    }
    ood_detector = SimpleNamespace(
        is_out_of_distribution=lambda features, descriptors: np.zeros(len(features), bool)
    )
    return SimpleNamespace(
        metadata=ModelMetadata(**default_fields | metadata_fields),
        onnx_model=MarkerModel(logit_scale),
        ood_detector=ood_detector,
    )
