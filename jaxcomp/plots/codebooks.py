"""Figures of units that have two features, drawn in the data's own plane."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike
from scipy.spatial import Voronoi

from jaxcomp.grid import Grid
from jaxcomp.planning.data import numbers
from jaxcomp.plots.style import COLORS, axes, text

#: Far points around a codebook of size 1. They close every cell, even of units in one line.
_GUARDS = 1e3 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
_MOST_ROWS_DRAWN = 5000


def voronoi(
    weights: ArrayLike,
    X: ArrayLike | None = None,
    ax: Axes | None = None,
    color: ColorType = COLORS[0],
) -> Axes:
    """Units of two features, and the borders of their cells.

    A unit's cell is the part of the plane that is nearest to it by Euclidean distance.

    Args:
        weights: `[units, 2]`.
        X: `[rows, 2]`, any data to draw underneath.
        ax: The axes to draw on. By default, those of a new figure.
        color: The color of the units.

    Examples:
        >>> prototypes = X[::25, 2:]
        >>> ax = jc.plots.voronoi(prototypes, X[:, 2:])
    """
    ax, w = _draw_units(weights, X, ax, color)
    distinct = np.unique(w, axis=0)
    if len(distinct) > 1:
        view = ax.dataLim.get_points()
        center, size = view.mean(axis=0), np.ptp(view, axis=0).max()
        cells = Voronoi(np.concatenate([(distinct - center) / size, _GUARDS]))
        between_units = (cells.ridge_points < len(distinct)).all(axis=1)
        borders = center + size * cells.vertices[np.array(cells.ridge_vertices)[between_units]]
        ax.add_collection(LineCollection(list(borders), color="0.2", linewidth=0.7), autolim=False)
    return ax


def map_net(
    weights: ArrayLike,
    grid: Grid,
    X: ArrayLike | None = None,
    ax: Axes | None = None,
    color: ColorType = COLORS[0],
) -> Axes:
    """A map's units of two features, each joined to its neighbours on the grid.

    Args:
        weights: `[units, 2]`.
        grid: The map's grid, such as `run.rule.grid`.
        X: `[rows, 2]`, any data to draw underneath.
        ax: The axes to draw on. By default, those of a new figure.
        color: The color of the units and the lines.

    Examples:
        >>> run = jc.train(jc.SOM(jc.Grid.hexagonal(4, 4)), X, steps=200)
        >>> ax = jc.plots.map_net(run.state.weights[:, 2:], run.rule.grid, X[:, 2:])
    """
    if not isinstance(grid, Grid):
        raise TypeError(f"grid must be the map's Grid, such as run.rule.grid, not {type(grid)}")
    if (units := len(numbers(weights, "weights"))) != grid.units:
        raise ValueError(f"the grid has {grid.units} units, but weights has {units}")
    ax, w = _draw_units(weights, X, ax, color)
    ax.add_collection(LineCollection(list(w[grid.edges()]), color=color, linewidth=0.8))
    return ax


def _draw_units(
    weights: ArrayLike, X: ArrayLike | None, ax: Axes | None, color: ColorType
) -> tuple[Axes, np.ndarray]:
    w, rows = _in_plane(weights, "weights"), None if X is None else _in_plane(X, "X")
    if not np.isfinite(w).all():
        raise ValueError("weights must be finite; did the run diverge?")
    ax = axes(ax)
    if rows is not None:
        shown = rows[:: -(-len(rows) // _MOST_ROWS_DRAWN)]
        ax.scatter(shown[:, 0], shown[:, 1], s=3, color="0.78", linewidths=0, rasterized=True)
    area = np.clip(1000 / len(w), 2, 25)
    ax.scatter(w[:, 0], w[:, 1], s=area, color=color, linewidths=0, zorder=3)
    names = getattr(X, "columns", ["feature 0", "feature 1"])
    ax.set(xlabel=text(names[0]), ylabel=text(names[1]))
    return ax, w


def _in_plane(points: ArrayLike, name: str) -> np.ndarray:
    table = numbers(points, name).astype(float)
    if table.shape[1] != 2:
        raise ValueError(f"{name} must have 2 features, not {table.shape[1]}; project them first")
    return table
