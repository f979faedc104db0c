"""What all the figures share."""

import sys
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

#: The colours of Okabe and Ito, which stay distinct under colour blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
#: The colour map for magnitudes.
COLORMAP = "viridis"


def figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = (4.2, 3.3), **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, like those of `pyplot.subplots` but styled.

    A notebook shows the figure inline. Elsewhere it stays off screen, and needs no closing.

    Args:
        rows: The number of rows of panels.
        columns: The number of panels in each row.
        panel: Each panel's width and height in inches.
        **options: For `Figure.subplots`, such as `sharex`.

    Returns:
        The figure, and its axes: one, or an array of them.

    Examples:
        >>> page, (left, right) = jc.plots.figure(1, 2, sharey=True)
        >>> ax = jc.plots.voronoi(X[::50, :2], X[:, :2], ax=left)
    """
    in_notebook = "ipykernel" in sys.modules and "inline" in plt.get_backend()
    page = (plt.figure if in_notebook else Figure)(
        figsize=(columns * panel[0], rows * panel[1]), dpi=130, layout="constrained"
    )
    panels = page.subplots(rows, columns, **options)
    for ax in page.axes:
        _styled(ax)
    return page, panels


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """The given axes, or new ones that pyplot will show, in a figure of `size` inches."""
    return _styled(plt.subplots(figsize=size, layout="constrained")[1]) if ax is None else ax


def text(value: object) -> str:
    """A user's label as Matplotlib will show it literally: no mathematics, and never hidden."""
    escaped = str(value).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{escaped}" if escaped.startswith("_") else escaped


def _styled(ax: Axes) -> Axes:
    ax.set_prop_cycle(color=COLORS)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
