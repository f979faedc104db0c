"""Rows and prototypes as points in a plane."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from jaxcomp.planning.data import checked_labels, checked_rows, encode
from jaxcomp.plots.legends import class_colors, class_legend
from jaxcomp.plots.style import COLORS
from jaxcomp.training import Run
from jaxcomp.training.view import View

_GREY = COLORS[-1]


def checked_table(view: View, X: ArrayLike, gaps: bool) -> np.ndarray:
    """`[rows, features]` in the data's own units, once they are known to suit the model."""
    table = view.table(X)
    checked_rows(view.rows(table), table.shape[1], gaps)
    return table


def scatter(
    ax: Axes,
    run: Run,
    rows: np.ndarray,
    y: ArrayLike | None,
    prototypes: np.ndarray,
    alpha: float = 0.7,
) -> np.ndarray:
    """Draw rows as dots and prototypes as diamonds, by class. It returns the prototypes' colors."""
    labels = None if y is None else checked_labels(y, len(rows), "y")
    known = [part for part in (labels, run.labels) if part is not None]
    classes = np.unique(np.concatenate(known)) if known else np.empty(0)
    palette = class_colors(len(classes))
    if known:
        class_legend(ax, classes)
    dots = _GREY if labels is None else palette[encode(labels, classes)]
    ax.scatter(
        rows[:, 0],
        rows[:, 1],
        color=dots,
        s=9,
        alpha=alpha,
        linewidths=0,
        rasterized=len(rows) > 5000,
    )
    black = np.tile([0.0, 0.0, 0.0, 1.0], (len(prototypes), 1))
    colors = black if run.labels is None else palette[encode(run.labels, classes)]
    ax.scatter(
        prototypes[:, 0], prototypes[:, 1], c=colors, marker="D", s=40, edgecolors="black", zorder=4
    )
    return colors
