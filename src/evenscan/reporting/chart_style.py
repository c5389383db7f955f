"""The colors, sizes and matplotlib settings that all charts share, and their SVG export."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib as mpl
from matplotlib import rcsetup
from matplotlib.figure import Figure

ParametersT = ParamSpec("ParametersT")
Svg = bytes

BLUE = "#1f6f9f"
ORANGE = "#d1722b"
GREEN = "#2e8b6a"
RED = "#b8393f"
GRAY = "#7a8691"
COLOR_CYCLE = (BLUE, ORANGE, GREEN, "#8a5aa8", RED, "#a8922a", "#4aa9c4", "#55606b")

# Figure widths in inches, for one, two and three charts per row. With these, text has the same
# size in every chart.
FULL_WIDTH = 8.5
HALF_WIDTH = 4.2
THIRD_WIDTH = 3.1

MAX_LABEL_LENGTH = 24
SCATTER_STYLE: dict[str, Any] = {"s": 22, "alpha": 0.7, "linewidths": 0}

RC_PARAMS: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GRAY,
    "axes.prop_cycle": rcsetup.cycler(color=COLOR_CYCLE),
    "font.family": "sans-serif",
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, and has fonts for every script
    "svg.hashsalt": "evenscan",  # makes element ids deterministic
    "text.parse_math": False,  # a "$" in a class name must not start mathtext
}


def render_as_svg(plot: Callable[ParametersT, Figure]) -> Callable[ParametersT, Svg]:
    """Decorate a function that builds a figure, so that it uses `RC_PARAMS` and returns SVG."""

    @wraps(plot)
    def plot_and_export(*args: ParametersT.args, **kwargs: ParametersT.kwargs) -> Svg:
        buffer = io.BytesIO()
        with mpl.rc_context(RC_PARAMS), warnings.catch_warnings():
            # Glyphs that matplotlib's font lacks do not matter: see "svg.fonttype".
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = plot(*args, **kwargs)
            figure.savefig(buffer, format="svg", metadata={"Date": None})
        return buffer.getvalue()

    return plot_and_export


def create_figure(width: float, height: float) -> Figure:
    """Create a figure with constrained layout. The size is in inches."""
    return Figure((width, height), layout="constrained")


def truncate_label(label: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Shorten `label` to at most `max_length` characters, ending in an ellipsis if shortened."""
    if len(label) <= max_length:
        return label
    return label[: max_length - 1] + "…"
