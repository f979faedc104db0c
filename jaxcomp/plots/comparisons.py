"""Whole figures that set several rules' sweeps side by side.

Each takes a sweep for each rule's name, and the curve that judges them. A "rate" dimension has
labels such as "linear 0.03".
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray
from matplotlib.figure import Figure

from jaxcomp.analysis.ranking import more_is_better, ranking
from jaxcomp.plots import settings, style, sweeps
from jaxcomp.plots.heat_maps import cells, heat_map


def measure(by: str) -> str:
    """What a curve is called. Some are of the weights, and not of any rows."""
    return (
        settings.words(by) if by in ("angle", "norm", "drift") else f"held-out {settings.words(by)}"
    )


def convergence(results: Mapping[str, xarray.Dataset], by: str) -> Figure:
    """The curve and the drift for each rule, with the best setting of each schedule shape."""
    page, panels = style.figure(2, len(results), sharex=True, sharey="row", squeeze=False)
    for (name, one), (top, bottom) in zip(results.items(), panels.T, strict=True):
        table = ranking(one, by)
        best = _best(table, but=("rate", "window"))
        parts = [one.sel(best)]
        if "rate" in one.dims:
            shapes = pd.Index([label.split()[0] for label in one["rate"].values])
            parts = [parts[0].isel(rate=shapes == shape) for shape in shapes.unique()]
        for part in parts:
            chosen = _best(ranking(part, by))
            label = settings.name_of(chosen).removeprefix("rate ")
            sweeps.curves(part.sel(chosen), by, top, label=label)
            sweeps.curves(part.sel(chosen), "drift", bottom)
        top.set(title=_title(name, best), ylabel=measure(by))
        bottom.set(ylabel="drift from the start")
        for ax in (top, bottom):
            ax.label_outer()
    page.suptitle("Mean and middle 80% of runs, over seeds and folds", fontsize="medium")
    return page


def heat_maps(results: Mapping[str, xarray.Dataset], by: str) -> Figure:
    """The final value over schedule x window for each rule, on one colour scale.

    Other dimensions are held at the rule's best setting.
    """
    tables = {}
    for name, one in results.items():
        best = _best(ranking(one, by), but=("rate", "window"))
        absent = {n: ["none"] for n in ("rate", "window") if n not in one.dims}
        tables[_title(name, best, across=1)] = one[[by, "diverged"]].sel(best).expand_dims(absent)
    means = np.concatenate([cells(t, "rate", "window", by)[0].ravel() for t in tables.values()])
    means, maximize = means[np.isfinite(means)], more_is_better(by)
    # A few collapsed settings would otherwise take up the whole scale.
    low, high = np.quantile(means, [0.1, 1] if maximize else [0, 0.9]) if len(means) else (0, 1)
    margin = 0.05 * (abs(low) or 1) * (low == high)
    scale = {"vmin": low - margin, "vmax": high + margin}
    widths = [one.sizes["window"] + 0.5 for one in tables.values()]
    height = 1.2 + 0.26 * max(4, *(one.sizes["rate"] for one in tables.values()))
    height += 0.2 * max(title.count("\n") for title in tables)
    panel = (3 + 0.7 * sum(widths)) / len(tables), height
    page, panels = style.figure(1, len(tables), panel, squeeze=False, width_ratios=widths)
    for (title, one), ax in zip(tables.items(), panels[0], strict=True):
        heat_map(one, "rate", "window", by, ax, colorbar=False, **scale)
        ax.set(title=title, ylabel="schedule and starting rate")
        if all("rate" in one.dims for one in results.values()):
            ax.label_outer()
    page.colorbar(ax.images[0], ax=panels, label=measure(by), extend="min" if maximize else "max")
    return page


def sizes(results: Mapping[str, xarray.Dataset], names: Sequence[str], by: str) -> Figure:
    """The final value against each named dimension, with the others at each rule's best setting."""
    page, panels = style.figure(1, len(names), sharey=True, squeeze=False)
    for x, ax in zip(names, panels[0], strict=True):
        for name, one in results.items():
            sweeps.against(one.sel(_best(ranking(one, by), but=[x])), x, by, ax, label=name)
        ax.set_ylabel(measure(by))
        ax.label_outer()
    page.suptitle("Each rule's best setting, with one size varied", fontsize="medium")
    return page


def _best(table: pd.DataFrame, but: Collection[str] = ()) -> dict[str, Any]:
    """The labels of a ranking's first setting."""
    names = list(table)[: list(table).index("mean")]
    return {name: table[name].iloc[0] for name in names if name not in but}


def _title(rule: str, held: Mapping[str, Any], across: int = 2) -> str:
    """The rule above the values that are held, with so many on a line."""
    items = list(held.items())
    lines = [settings.name_of(dict(items[n : n + across])) for n in range(0, len(items), across)]
    return style.text("\n".join([rule, *lines]))
