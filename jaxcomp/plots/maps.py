"""Pictures in which each unit of a map has a color."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from jaxcomp import maps
from jaxcomp.plots.lattice import BLANK, centers, draw_cells, grid_of
from jaxcomp.plots.legends import class_colors, class_legend, feature_names
from jaxcomp.plots.style import COLORMAP, axes, text
from jaxcomp.training.view import Trained, View

#: Whole numbers that span no more values than this get a color each.
_MOST_STEPS = 20
_MOST_PLANES = 100


def map_values(
    run: Trained, values: ArrayLike, label: str = "", ax: Axes | None = None, **cells: Any
) -> Axes:
    """Color each unit by its value, from `[units]` or `[rows, columns]` values.

    `label` names the color bar. Other arguments, such as `cmap` and `clim`, go to the cells. A NaN
    leaves its unit blank, and a few whole numbers get a color each.
    """
    grid = grid_of(run)
    numbers: Any = np.ma.asarray(values)
    if numbers.shape not in ((grid.units,), grid.shape):
        raise ValueError(f"{grid} needs a value for each unit, not shape {numbers.shape}")
    ax = axes(ax)
    whole, shown = numbers.dtype.kind in "biu", np.ma.masked_invalid(numbers.astype(float).ravel())
    colors = matplotlib.colormaps[COLORMAP].with_extremes(bad=BLANK)
    style: dict[str, Any] = {"cmap": colors}
    if whole and shown.count() and (span := int(shown.max() - shown.min()) + 1) <= _MOST_STEPS:
        style = {"cmap": colors.resampled(span), "clim": (shown.min() - 0.5, shown.max() + 0.5)}
    drawn = draw_cells(ax, grid, array=shown, **cells if "norm" in cells else style | cells)
    ticks = MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10], min_n_ticks=1)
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
    """How many of the `[rows, features]` each unit wins. A unit that wins none is blank."""
    return map_values(run, np.ma.masked_equal(maps.hits(run, X), 0), "hits", ax, **cells)


def unit_means(
    run: Trained,
    X: ArrayLike,
    values: ArrayLike,
    label: str = "",
    ax: Axes | None = None,
    **cells: Any,
) -> Axes:
    """The mean of `[rows]` values, which need not be a feature, over each unit's rows."""
    label = label or f"mean {getattr(values, 'name', None) or 'value'}"
    return map_values(run, maps.unit_means(run, X, values), label, ax, **cells)


def clusters(run: Trained, clusters: int | ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """Each unit in the color of its cluster, within `cluster_borders`.

    `clusters` is their number, or each unit's. By default they are an estimator's own.
    """
    names, codes = np.unique(_of_units(run, clusters), return_inverse=True)
    ax = axes(ax)
    draw_cells(ax, grid_of(run), facecolors=class_colors(len(names))[codes])
    class_legend(ax, np.array([f"cluster {name}" for name in names]))
    return cluster_borders(run, codes, ax)


def cluster_borders(
    run: Trained, clusters: int | ArrayLike | None = None, ax: Axes | None = None, **line: Any
) -> Axes:
    """Lines between units of different `clusters`. The `ax` may hold any picture of the map."""
    grid, groups, ax = grid_of(run), _of_units(run, clusters), axes(ax)
    if not ax.collections:
        draw_cells(ax, grid, facecolors=BLANK)
    edges = grid.edges()
    ends = centers(grid)[edges[groups[edges[:, 0]] != groups[edges[:, 1]]]]
    ends = ends[np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) < 1.01]  # Those that share a side.
    side = 3**-0.5 if grid.kind == "hexagonal" else 1
    across = (ends[:, 1] - ends[:, 0])[:, None, ::-1] * [1, -1] * side
    borders = ends.mean(axis=1, keepdims=True) + across * np.array([[-0.5], [0.5]])
    style: dict[str, Any] = {
        "color": "black",
        "linewidth": 2,
        "capstyle": "round",
        "zorder": 4,
    } | line
    ax.add_collection(LineCollection(list(borders), **style), autolim=False)
    return ax


def _of_units(run: Trained, clusters: Any) -> np.ndarray:
    """`[units]`, each unit's cluster."""
    if clusters is None and (clusters := View.of(run).clusters) is None:
        raise ValueError("this map has no clusters of its own; pass their number, or each unit's")
    groups = maps.cluster_units(run, clusters) if np.ndim(clusters) == 0 else np.ravel(clusters)
    if len(groups) != (units := grid_of(run).units):
        raise ValueError(f"clusters needs one for each of the {units} units, not {len(groups)}")
    return groups


def label_map(run: Trained, X: ArrayLike, y: ArrayLike, ax: Axes | None = None) -> Axes:
    """Each unit in the color of its class, by `maps.label_units`. Units with no hits are pale."""
    grid, labels, classes = grid_of(run), maps.label_units(run, X, y), np.unique(y)
    colors = class_colors(len(classes))[np.searchsorted(classes, labels)]
    colors[maps.hits(run, X).ravel() == 0, 3] = 0.35
    ax = axes(ax)
    draw_cells(ax, grid, facecolors=colors)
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
