"""Classifiers for medical images in which the class of interest is rare.

Importing this package disables the telemetry of its dependencies. This file is also the root
module of the code in a model package, so its imports are relative.
"""

from typing import TYPE_CHECKING, Any

from .telemetry import disable_telemetry

if TYPE_CHECKING:
    from .imaging.decode import read_image

__all__ = ["read_image"]

disable_telemetry()


def __getattr__(name: str) -> Any:
    """Import `read_image` on first use, so that the command line starts without NumPy."""
    if name == "read_image":
        from .imaging.decode import read_image

        return read_image
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
