"""The figures that suit a saved model, with its features' names and units."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from jaxcomp import plots
from jaxcomp.cli import accuracy
from jaxcomp.cli.models import Model
from jaxcomp.io.tables.reading import Table
from jaxcomp.plots.style import figure, text
from jaxcomp.rules.glvq import GMLVQ

_PANEL = 5.6, 4.2
_PLANES_PER_PAGE = 36
_MOST_TICKS = 64
#: A map with more units has no room for a chart in each.
_MOST_CHARTS = 1000

Named = Iterator[tuple[str, Figure]]


def every(model: Model, table: Table | None) -> Named:
    """Each figure that the model and any rows allow, with a name for its file."""
    run = model.run
    if curves := {n: v for n, v in run.curves().items() if n != "step" and v.ndim == 1}:
        yield "curves", _curves(run.curves()["step"], curves)
    if model.grid is not None and len(model.grid.axes) <= 2:
        yield from _of_map(model, table)
    else:
        yield "prototypes" if model.has_prototypes else "weights", _weights(model)
    count = len(model.features)
    if math.isqrt(count) ** 2 == count and all(n.startswith("pixel") for n in model.features):
        yield "images", _alone(plots.prototype_images, model)
    if isinstance(run.rule, GMLVQ):
        yield "relevances", _alone(plots.relevances, model, model.features)
    if table is None:
        return
    labels = None if table.source["measured"] else table.y
    if labels is not None and model.answers is not None and not model.measures:
        known = accuracy.as_known(labels, np.unique(model.answers))
        predicted, y, _ = accuracy.comparable(model.predict(table.X), known, None)
        yield "confusion", _alone(plots.confusion, y, predicted)
    if model.has_prototypes and count == 2:
        page = _alone(plots.decision_regions, model, table.X, labels)
        page.axes[0].set(xlabel=text(model.features[0]), ylabel=text(model.features[1]))
        yield "regions", page
    elif isinstance(run.rule, GMLVQ) and count > 2:
        yield "projection", _alone(plots.projection, model, table.X, labels)


def _of_map(model: Model, table: Table | None) -> Named:
    if model.grid is not None and model.grid.units > 1:
        yield "u_matrix", _alone(plots.u_matrix, model)
    for page, first in enumerate(range(0, len(model.features), _PLANES_PER_PAGE), start=1):
        shown = range(len(model.features))[first : first + _PLANES_PER_PAGE]
        planes, panels = _panels(len(shown), (2.9, 2.2))
        plots.component_planes(model, model.features, shown, panels)
        yield f"planes_{page}" if page > 1 else "planes", planes
    if len(model.weights) <= _MOST_CHARTS:
        yield "codes", _alone(plots.codes, model, names=model.features)
    if model.clusters is not None:
        yield "clusters", _alone(plots.clusters, model)
    if table is not None:
        yield "hits", _alone(plots.hits, model, table.X)
        if table.y is not None and table.source["measured"]:
            yield "means", _alone(plots.unit_means, model, table.X, table.y, f"mean {table.label}")
        elif table.y is not None:
            yield "labels", _alone(plots.label_map, model, table.X, table.y)
            yield "shares", _alone(plots.class_shares, model, table.X, table.y)
            yield "rows", _alone(plots.placed_rows, model, table.X, table.y)


def _alone(draw: Callable[..., Axes], *arguments: object, **options: object) -> Figure:
    page, ax = figure(panel=_PANEL)
    draw(*arguments, ax=ax, **options)
    return page


def _panels(count: int, size: tuple[float, float]) -> tuple[Figure, np.ndarray]:
    columns = count if count <= 3 else math.ceil(count**0.5)
    page, panels = figure(math.ceil(count / columns), columns, size, squeeze=False)
    for spare in panels.ravel()[count:]:
        spare.set_visible(False)
    return page, panels.ravel()[:count]


def _curves(steps: np.ndarray, curves: dict[str, np.ndarray]) -> Figure:
    page, panels = _panels(len(curves), (3.8, 2.9))
    for ax, (name, values) in zip(panels, curves.items(), strict=True):
        ax.plot(steps, values, marker=".")
        ax.set(xlabel="step", ylabel=name.replace("_", " "))
        ax.locator_params("x", nbins=4)
    return page


def _weights(model: Model) -> Figure:
    """A row of colors for each unit. Prototypes are shown against each other, by feature."""
    values, meaning = np.asarray(model.run.state.weights, float), "weight"
    if model.has_prototypes:
        spread = values.std(axis=0)
        values = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
        meaning = "standard score among the prototypes"
    units, features = values.shape
    size = min(4 + 0.2 * features, 14), min(3 + 0.14 * units, 11)
    page, ax = figure(panel=size)
    image = ax.imshow(values, cmap="RdBu_r", norm=CenteredNorm(), aspect="auto")
    page.colorbar(image, label=meaning)
    if features <= _MOST_TICKS:
        names = [text(name[:40]) for name in model.features]
        ax.set_xticks(range(features), names, rotation=45, ha="right", rotation_mode="anchor")
    else:
        ax.set_xlabel("feature")
    labels = model.run.labels
    if labels is None:
        ax.set_ylabel("unit")
        ax.locator_params("y", integer=True, min_n_ticks=1)
    else:
        starts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])
        middles = (starts + np.r_[starts[1:], units] - 1) / 2
        step = math.ceil(len(starts) / _MOST_TICKS)
        ax.set_yticks(middles[::step], [text(label) for label in labels[starts][::step]])
        ax.hlines(starts[1:] - 0.5, -0.5, features - 0.5, color="black", linewidth=0.7)
    return page
