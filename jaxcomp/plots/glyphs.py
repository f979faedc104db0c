"""Pictures in which each unit of a map holds a small chart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from numpy.typing import ArrayLike

from jaxcomp import maps, metrics
from jaxcomp.core import checks
from jaxcomp.planning.data import checked_labels
from jaxcomp.plots.lattice import BLANK, centers, draw_cells, grid_of
from jaxcomp.plots.legends import class_colors, class_legend, feature_names
from jaxcomp.plots.style import COLORS, axes
from jaxcomp.training.view import Trained, View

#: The width and height of a chart, and the radius of a circle, that fit in any cell.
_BOX, _RADIUS = np.array([0.78, 0.62]), 0.46
_MOST_BARS, _MOST_DOTS, _MOST_VALUES = 15, 20_000, 5_000_000


def codes(
    run: Trained,
    kind: str | None = None,
    features: Sequence[int] | None = None,
    names: Sequence[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each unit's weights, drawn in its cell.

    Args:
        run: A trained map, as a run or a fitted estimator.
        kind: "bars" gives each feature a color and its own scale, from the map's least value to its
            greatest. "lines" keeps one scale, as spectra and time series need: the data's own,
            unless the model standardized them. By default, up to 15 features get bars.
        features: The numbers of the features to show. By default, all.
        names: `[features]`, for the key. By default, the columns of the DataFrame that it learned.
        ax: The axes to draw on. By default, those of a new figure.

    Examples:
        >>> run = jc.train(jc.SOM(jc.Grid.hexagonal(4, 4)), X, steps=200)
        >>> ax = jc.plots.codes(run, features=[2, 3])
    """
    view, grid = View.of(run), grid_of(run)
    every = range(view.weights.shape[1])
    shown = list(every if features is None else features)
    if not shown or not set(shown) <= set(every):
        raise ValueError(f"features must be numbers from 0 to {every[-1]}, not {features}")
    if grid.units * len(shown) > _MOST_VALUES:
        raise ValueError(
            f"{grid.units * len(shown):,} weights are too many to draw; show fewer features"
        )
    checks.choice(
        "kind", kind := kind or ("bars" if len(shown) <= _MOST_BARS else "lines"), ("bars", "lines")
    )
    weights, axis = view.weights[:, shown], 0 if kind == "bars" else None
    if view.scaling is not None and np.ptp(view.scaling[1]):  # The features' own units differ.
        weights = np.asarray(view.run.state.weights)[:, shown] + 0 * weights
    low, high = np.fmin.reduce(weights, axis), np.fmax.reduce(weights, axis)
    heights = (weights - low) / np.where(high > low, high - low, 1)

    def placed(across: Any, up: Any) -> np.ndarray:
        """`[units, ..., 2]` points, from shares of a chart's width and height."""
        points = np.stack(np.broadcast_arrays(across - 0.5, 0.5 - up), axis=-1) * _BOX
        return points + np.expand_dims(centers(grid), tuple(range(1, points.ndim - 1)))

    ax = axes(ax)
    draw_cells(ax, grid, facecolors=BLANK, linewidths=1)
    if kind == "lines":
        lines = placed(np.linspace(0, 1, len(shown)), heights)
        ax.add_collection(LineCollection(list(lines), color=COLORS[0], linewidth=0.9))
        return ax
    sides = (np.arange(len(shown))[:, None] + [0, 0, 1, 1]) / len(shown)
    bars = placed(sides, (0.05 + 0.95 * np.nan_to_num(heights))[..., None] * [0, 1, 1, 0])
    ax.add_collection(
        PolyCollection(list(bars.reshape(-1, 4, 2)), facecolors=class_colors(len(shown)))
    )
    class_legend(ax, np.array(feature_names(view, names))[shown], escaped=True)
    return ax


def placed_rows(
    run: Trained, X: ArrayLike, y: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """A dot for each row in its winner's cell.

    A dot's place within the cell means nothing. Of over 20,000 rows, an even selection is drawn.

    Args:
        run: A trained map, as a run or a fitted estimator.
        X: `[rows, features]`.
        y: `[rows]`, any labels by which to color the dots.
        ax: The axes to draw on. By default, those of a new figure.

    Examples:
        >>> run = jc.train(jc.SOM(jc.Grid.hexagonal(4, 4)), X, steps=200)
        >>> ax = jc.plots.placed_rows(run, X, y)
    """
    grid, winners = grid_of(run), metrics.winners(run, X)
    labels = np.zeros(len(winners)) if y is None else checked_labels(y, len(winners), "y")
    classes, colors = np.unique(labels, return_inverse=True)
    rows = np.flatnonzero(winners >= 0)[:: -(-len(winners) // _MOST_DOTS)]
    rows = rows[np.lexsort([colors[rows], winners[rows]])]
    # A cell's dots wind outwards like a sunflower's seeds, so none hides another.
    turn = np.arange(len(rows)) - np.searchsorted(winners[rows], winners[rows])
    most = max(turn.max(initial=0) + 1, 6)
    angle, radius = (
        np.pi * (3 - 5**0.5) * turn,
        0.85 * _RADIUS * np.sqrt((turn + 0.5 * (turn > 0)) / most),
    )
    dots = centers(grid)[winners[rows]] + radius[:, None] * np.stack(
        [np.cos(angle), np.sin(angle)], 1
    )
    ax = axes(ax)
    draw_cells(ax, grid, facecolors=BLANK, linewidths=1)
    ax.apply_aspect()
    cell = 72 / ax.figure.dpi * ax.bbox.width / abs(np.diff(ax.get_xlim())[0])
    area = np.clip(0.3 * cell**2 / most, 0.3, 30)
    ax.scatter(
        dots[:, 0], dots[:, 1], s=area, c=class_colors(len(classes))[colors[rows]], linewidths=0
    )
    if y is not None:
        class_legend(ax, classes)
    return ax


def class_shares(run: Trained, X: ArrayLike, y: ArrayLike, ax: Axes | None = None) -> Axes:
    """A pie of the classes among each unit's rows. Its area is in proportion to their number.

    Args:
        run: A trained map, as a run or a fitted estimator.
        X: `[rows, features]`.
        y: `[rows]`, the labels.
        ax: The axes to draw on. By default, those of a new figure.

    Examples:
        >>> run = jc.train(jc.SOM(jc.Grid.hexagonal(4, 4)), X, steps=200)
        >>> ax = jc.plots.class_shares(run, X, y)
    """
    grid, votes = grid_of(run), maps.class_hits(run, X, y)
    totals, (unit, code) = votes.sum(axis=1), np.nonzero(votes)
    sizes, ends = (table[unit, code] / totals[unit] for table in (votes, votes.cumsum(axis=1)))
    angles = 2 * np.pi * np.linspace(ends - sizes, ends, 40, axis=1)
    arcs = np.pad(np.stack([np.sin(angles), -np.cos(angles)], axis=-1), ((0, 0), (1, 0), (0, 0)))
    radii = _RADIUS * np.sqrt(totals[unit] / max(totals.max(), 1))
    slices = centers(grid)[unit, None] + radii[:, None, None] * arcs
    ax = axes(ax)
    draw_cells(ax, grid, facecolors=BLANK, linewidths=1)
    colors = class_colors(votes.shape[1])[code]
    ax.add_collection(PolyCollection(list(slices), facecolors=colors, linewidths=0))
    class_legend(ax, np.unique(y))
    return ax
