"""Colours for classes, keys to lines, and names for features."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from jaxcomp.plots.style import COLORS, text
from jaxcomp.training.view import View

_MOST_IN_LEGEND = 30
#: The most lines of text in a key inside the axes, and in one column of a key beside them.
_MOST_INSIDE, _MOST_IN_COLUMN = 5, 24
#: Paul Tol's nine muted colours, which stay distinct under colour blindness, and a grey.
_MUTED = (
    "#CC6677",
    "#332288",
    "#DDCC77",
    "#117733",
    "#88CCEE",
    "#882255",
    "#44AA99",
    "#999933",
    "#AA4499",
    "#BBBBBB",
)


def class_colors(count: int) -> np.ndarray:
    """`[count, 4]`, a different color for each class."""
    if count <= 6:  # The last two of `COLORS` are black and grey, which mark other things.
        return to_rgba_array(COLORS)[:count]
    if count <= len(_MUTED):
        return to_rgba_array(_MUTED)[:count]
    if count <= 20:
        return matplotlib.colormaps["tab20"](np.r_[0:20:2, 1:20:2][:count])
    return matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count))


def class_legend(ax: Axes, classes: np.ndarray, escaped: bool = False) -> None:
    """A key to `class_colors` beside the axes, unless there are too many classes to tell apart."""
    if len(classes) <= _MOST_IN_LEGEND:
        ax.legend(
            [Patch(color=color) for color in class_colors(len(classes))],
            [label if escaped else text(label) for label in classes],
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            ncols=-(-len(classes) // 15),
            handlelength=0.8,
            fontsize="small",
            frameon=False,
        )


def line_legend(ax: Axes, beside: bool = False) -> None:
    """A key to the labelled lines. One that could cover them goes beside the axes."""
    labels = ax.get_legend_handles_labels()[1]
    lines = sum(label.count("\n") + 1 for label in labels)
    if beside or lines > _MOST_INSIDE:
        columns = -(-lines // _MOST_IN_COLUMN)
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": columns}
        ax.legend(frameon=False, fontsize="x-small", labelspacing=0.3, **place)
    elif labels:
        ax.legend(frameon=False, fontsize="small")


def feature_names(view: View, names: Sequence[object] | None = None, X: object = None) -> list[str]:
    """A name to show for each feature: from `names`, the model or a DataFrame X, or its number."""
    features = view.run.state.weights.shape[1]
    if names is None:
        names = view.names or getattr(X, "columns", None)
    if names is None:
        return [f"feature {number}" for number in range(features)]
    if len(names) != features:
        raise ValueError(f"the model has {features} features, but there are {len(names)} names")
    return [text(name) for name in names]
