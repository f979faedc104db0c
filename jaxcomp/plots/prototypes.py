"""Pictures of prototypes: their regions and images, and GMLVQ's learned metric."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from jaxcomp import metrics
from jaxcomp.plots.legends import feature_names
from jaxcomp.plots.scatter import checked_table, scatter
from jaxcomp.plots.style import COLORS, axes, text
from jaxcomp.rules.prototype import PrototypeRule
from jaxcomp.rules.som import Map
from jaxcomp.training.view import Trained, View

_PIXELS = 500
_MOST_BARS = 40


def decision_regions(
    run: Trained, X: ArrayLike, y: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """What a model of two features predicts across the plane, under the data.

    Regions are classes, or the units' cells if they have no labels.

    Args:
        run: A model with prototypes of two features, as a run or a fitted estimator.
        X: `[rows, 2]`.
        y: `[rows]`, any labels by which to color the rows.
        ax: The axes to draw on. By default, those of a new figure.

    Examples:
        >>> run = jc.train(jc.LVQ1(0.03), X[:, 2:], y, steps=200)
        >>> ax = jc.plots.decision_regions(run, X[:, 2:], y)
    """
    view = View.of(run)
    rule, weights, labels = view.rule(PrototypeRule), view.weights, view.run.labels
    if weights.shape[1] != 2:
        raise ValueError(f"decision regions need a model of 2 features, not {weights.shape[1]}")
    rows = checked_table(view, X, rule.gaps)
    points = np.concatenate([rows, weights]).astype(float)
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = 0.06 * np.where(high > low, high - low, np.maximum(np.abs(high), 1))
    across, up = np.linspace(low - margin, high + margin, _PIXELS).T
    plane = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    regions = metrics.winners(run, plane).reshape(_PIXELS, _PIXELS)

    ax = axes(ax)
    colors = scatter(ax, view.run, rows, y, weights)
    if labels is None:
        colors = np.ones((len(weights), 4))
    else:
        regions = np.argmax(labels[:, None] == labels[None], axis=1)[regions]
    image = 0.8 + 0.2 * colors[regions, :3]
    inner = regions[1:, 1:]
    image[1:, 1:][(inner != regions[:-1, 1:]) | (inner != regions[1:, :-1])] = 0.4
    ax.imshow(image, origin="lower", extent=(*across[[0, -1]], *up[[0, -1]]), aspect="auto")
    names = feature_names(view, X=X)
    ax.set(xlabel=names[0], ylabel=names[1])
    return ax


def prototype_images(
    run: Trained, shape: tuple[int, int] | None = None, ax: Axes | None = None, **image: Any
) -> Axes:
    """Each unit's weights as a picture, for data whose features are pixels.

    A map's units keep their rows and columns, and labeled units are captioned. All share one gray
    scale.

    Args:
        run: A run or a fitted estimator.
        shape: A picture's height and width in pixels. By default it is square.
        ax: The axes to draw on. By default, those of a new figure.
        **image: For `imshow`, such as `cmap`.

    Examples:
        >>> run = jc.train(jc.LVQ1(0.03), X, y, steps=200)
        >>> ax = jc.plots.prototype_images(run, shape=(2, 2))  # Four features as four pixels.
    """
    view = View.of(run)
    run, weights = view.run, view.weights
    units, features = weights.shape
    height, width = shape or (math.isqrt(features),) * 2
    if height * width != features:
        raise ValueError(f"{features} features are not {height} x {width} pixels; pass their shape")
    lattice = run.rule.grid.shape if isinstance(run.rule, Map) else None
    columns = lattice[1] if lattice else min(units, max(10, math.ceil(units**0.5)))
    row, column = np.divmod(np.arange(units), columns)
    gap = max(1, width // 8)
    above = gap if run.labels is None else max(gap, height // 2)
    tops, lefts = above + row * (height + above), gap + column * (width + gap)
    if isinstance(run.rule, Map) and run.rule.grid.kind == "hexagonal":
        lefts += row % 2 * ((width + gap) // 2)

    mosaic = np.full((tops.max() + height + gap, lefts.max() + width + gap), np.nan)
    for unit, top, left in zip(weights, tops, lefts, strict=True):
        mosaic[top : top + height, left : left + width] = unit.reshape(height, width)
    ax = axes(ax)
    image = {"cmap": "gray_r", "interpolation": "nearest"} | image
    ax.imshow(mosaic, **image)
    for label, top, left in zip(
        () if run.labels is None else run.labels, tops, lefts, strict=False
    ):
        ax.text(left + (width - 1) / 2, top - 0.5, text(label), ha="center", va="bottom", size=8)
    ax.set_axis_off()
    return ax


def relevances(
    run: Trained,
    names: Sequence[object] | None = None,
    ax: Axes | None = None,
    unit: int | None = None,
) -> Axes:
    """Bars of GMLVQ's feature relevances, the largest first.

    Past 40 features, it shows the 40 largest if they have names, and else all in their order.

    Args:
        run: A model with a learned metric, as a run or a fitted estimator.
        names: `[features]`, the bars' labels. By default, the columns of the DataFrame that it
            learned.
        ax: The axes to draw on. By default, those of a new figure.
        unit: For `LGMLVQ`, the unit whose metric to show. By default, the mean of all.

    Examples:
        >>> run = jc.train(jc.GMLVQ(relative_rate=0.1), X, y, steps=200)
        >>> ax = jc.plots.relevances(run)
    """
    view, values = View.of(run), metrics.relevances(run, unit)
    labels, ax = feature_names(view, names), axes(ax)
    if names is None and view.names is None and len(values) > _MOST_BARS:
        ax.stairs(values, np.arange(len(values) + 1) - 0.5, fill=True, color=COLORS[0])
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set(xlabel="feature", ylabel="relevance")
        return ax
    order = np.argsort(-values, kind="stable")[:_MOST_BARS]
    ax.barh(range(len(order)), values[order], color=COLORS[0])
    size = "small" if len(order) <= 20 else "xx-small"
    ax.set_yticks(range(len(order)), [labels[feature] for feature in order], fontsize=size)
    cut = f" (the largest {len(order)} of {len(values)})" if len(order) < len(values) else ""
    ax.set(xlabel=f"relevance{cut}", ylim=(len(order) - 0.4, -0.6))
    return ax


def projection(
    run: Trained,
    X: ArrayLike,
    y: ArrayLike | None = None,
    ax: Axes | None = None,
    unit: int | None = None,
) -> Axes:
    """The data and the prototypes on the two leading axes of GMLVQ's metric.

    Args:
        run: A model with a learned metric, as a run or a fitted estimator.
        X: `[rows, features]`.
        y: `[rows]`, any labels by which to color the rows.
        ax: The axes to draw on. By default, those of a new figure.
        unit: For `LGMLVQ`, the unit whose metric to show. By default, the mean of all.

    Examples:
        >>> run = jc.train(jc.GMLVQ(relative_rate=0.1), X, y, steps=200)
        >>> ax = jc.plots.projection(run, X, y)
    """
    view = View.of(run)
    rows, prototypes = (metrics.projection(view, table, unit=unit) for table in (X, view.weights))
    ax = axes(ax)
    scatter(ax, view.run, rows, y, prototypes)
    ax.set(xlabel="first axis of the metric", ylabel="second axis of the metric")
    ax.set_aspect("equal", adjustable="datalim")
    return ax
