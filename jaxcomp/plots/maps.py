"""Pictures of a map, with a hexagon or a square for each unit and row 0 at the top."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from jaxcomp import maps
from jaxcomp.grid import Grid
from jaxcomp.plots.legends import class_colors, class_legend, feature_names
from jaxcomp.plots.style import COLORMAP, axes, text
from jaxcomp.rules.som import Map
from jaxcomp.training.view import Trained, View

#: For each kind of grid, a cell's number of corners and their distance from its center.
_CELLS = {"hexagonal": (6, 3**-0.5), "rectangular": (4, 2**-0.5), "explicit": (24, 0.5)}
_MOST_PLANES = 100


def map_values(
    run: Trained, values: ArrayLike, label: str = "", ax: Axes | None = None, **cells: Any
) -> Axes:
    """Color each unit by its value, from `[units]` or `[rows, columns]` values.

    `label` names the color bar. Other arguments, such as `cmap` and `clim`, go to the cells.
    """
    grid, numbers = _grid(run), np.asarray(values)
    if numbers.shape not in ((grid.units,), grid.shape):
        raise ValueError(f"{grid} needs a value for each unit, not shape {numbers.shape}")
    ax = axes(ax)
    drawn = _draw(ax, grid, array=numbers.astype(float).ravel(), **{"cmap": COLORMAP} | cells)
    ticks = MaxNLocator(5, integer=numbers.dtype.kind in "biu", steps=[1, 2, 5, 10])
    # The bar keeps a readable size beside a map that is long and thin.
    aspect = ax.get_data_ratio()
    width, height = 0.04 * max(1, aspect), max(0.9, 0.4 / aspect)
    bar = ax.inset_axes((1 + width, (1 - height) / 2, width, height))
    ax.figure.colorbar(drawn, cax=bar, label=text(label), ticks=ticks)
    return ax


def u_matrix(run: Trained, ax: Axes | None = None, **cells: Any) -> Axes:
    """Each unit's mean distance to its neighbours. Bright ridges are borders between clusters."""
    return map_values(run, maps.u_matrix(run), "mean distance to neighbours", ax, **cells)


def hits(run: Trained, X: ArrayLike, ax: Axes | None = None, **cells: Any) -> Axes:
    """How many of the `[rows, features]` each unit wins."""
    counts = maps.hits(run, X)
    return map_values(run, counts, "hits", ax, **{"clim": (0, counts.max())} | cells)


def label_map(run: Trained, X: ArrayLike, y: ArrayLike, ax: Axes | None = None) -> Axes:
    """Each unit in the color of its class, by `maps.label_units`. Units with no hits are pale."""
    grid, labels, classes = _grid(run), maps.label_units(run, X, y), np.unique(y)
    colors = class_colors(len(classes))[np.searchsorted(classes, labels)]
    colors[maps.hits(run, X).ravel() == 0, 3] = 0.35
    ax = axes(ax)
    _draw(ax, grid, facecolors=colors)
    class_legend(ax, classes)
    return ax


def component_planes(
    run: Trained,
    names: Sequence[object] | None = None,
    features: Sequence[int] | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
    **cells: Any,
) -> np.ndarray:
    """A panel for each feature's weights across the map. It returns the `[panels]` axes.

    Args:
        run: A trained map, as a run or a fitted estimator.
        names: `[features]`, the titles. By default, the columns of the DataFrame that it learned.
        features: The numbers of the features to show. By default, all.
        ax: Axes to draw on, at least one for each panel. Any to spare are hidden.
    """
    planes = maps.component_planes(run)
    titles = feature_names(View.of(run), names)
    shown = range(len(planes)) if features is None else features
    if not 0 < len(shown) <= _MOST_PLANES:
        raise ValueError(f"choose 1 to {_MOST_PLANES} features to show, not {len(shown)}")
    if not set(shown) <= set(range(len(planes))):
        raise ValueError(f"features must be numbers from 0 to {len(planes) - 1}, not {features}")
    panels = _panels(len(shown)) if ax is None else np.asarray(ax).ravel()
    if len(panels) < len(shown):
        raise ValueError(f"{len(shown)} planes need {len(shown)} axes, not {len(panels)}")
    for panel, feature in zip(panels, shown, strict=False):
        map_values(run, planes[feature], ax=panel, **cells)
        panel.set_title(titles[feature], fontsize="medium")
    for panel in panels[len(shown) :]:
        panel.set_visible(False)
    return panels[: len(shown)]


def _panels(count: int) -> np.ndarray:
    columns = math.ceil(count**0.5)
    rows = math.ceil(count / columns)
    size = 2.9 * columns, 2.2 * rows
    return np.ravel(plt.subplots(rows, columns, figsize=size, layout="constrained")[1])


def _grid(run: Trained) -> Grid:
    grid = View.of(run).rule(Map).grid
    if len(grid.axes) > 2:
        raise ValueError(f"only a grid of one or two dimensions can be drawn, not {len(grid.axes)}")
    return grid


def _draw(ax: Axes, grid: Grid, **style: Any) -> PolyCollection:
    corners, reach = _CELLS[grid.kind]
    angles = 2 * np.pi * (np.arange(corners) + 0.5) / corners
    outline = reach * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    centers = np.pad(grid.coordinates, ((0, 0), (0, 2 - len(grid.axes))))
    polygons = centers[:, None] + outline[None]
    style = {"edgecolors": "white" if grid.side <= 40 else "face", "linewidths": 0.3} | style
    drawn = PolyCollection(list(polygons), **style)
    ax.add_collection(drawn)
    (left, top), (right, bottom) = polygons.min(axis=(0, 1)), polygons.max(axis=(0, 1))
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return drawn
