"""The key layout of a saved `Classifier`. It can be recognized without importing torch."""

from collections.abc import Collection

BACKBONE_PREFIX = "network."
NORMALIZATION_KEYS = ("mean", "std")


def has_classifier_keys(keys: Collection[str]) -> bool:
    """Whether `keys` are those of a `Classifier`'s state dict, and not of a bare backbone's."""
    has_backbone = any(key.startswith(BACKBONE_PREFIX) for key in keys)
    return has_backbone and all(key in keys for key in NORMALIZATION_KEYS)
