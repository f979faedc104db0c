"""Whole figures that set several rules' sweeps side by side.

Each takes a sweep for each rule's name, with a "schedule" dimension and perhaps a "window" one.
"""

from collections.abc import Mapping

import numpy as np
import xarray
from matplotlib.figure import Figure

from jaxcomp.analysis.ranking import ranking
from jaxcomp.plots import style, sweeps


def convergence(results: Mapping[str, xarray.Dataset]) -> Figure:
    """Held-out accuracy and drift for each rule, with the best setting of each schedule shape."""
    page, panels = style.figure(2, len(results), sharex=True, sharey="row", squeeze=False)
    for (name, one), (top, bottom) in zip(results.items(), panels.T, strict=True):
        table = ranking(one)
        shapes = table["schedule"].str.split().str[0]
        for shape in dict.fromkeys(text.split()[0] for text in one["schedule"].values):
            best = table[shapes == shape].filter(["schedule", "window"]).to_dict("records")[0]
            label = best["schedule"] + (f", window {best['window']:g}" if "window" in best else "")
            sweeps.curves(one.sel(best), "accuracy", top, label=label)
            sweeps.curves(one.sel(best), "drift", bottom)
        top.set(title=name, ylabel="held-out accuracy")
        bottom.set(ylabel="drift from the start")
        for ax in (top, bottom):
            ax.label_outer()
            ax.locator_params(axis="x", nbins=5)
    page.suptitle("Mean and middle 80% of runs, over seeds and folds", fontsize="medium")
    return page


def heat_maps(results: Mapping[str, xarray.Dataset]) -> Figure:
    """Final held-out accuracy over schedule x window for each rule, on one colour scale."""
    tables = {
        name: one if "window" in one.dims else one.expand_dims(window=["none"])
        for name, one in results.items()
    }
    means = np.concatenate([ranking(one).query("diverged == 0")["mean"] for one in tables.values()])
    # A few collapsed settings would otherwise take up the whole scale.
    low, high = np.quantile(means, [0.1, 1]) if len(means) else (0, 1)
    widths = [one.sizes["window"] + 0.5 for one in tables.values()]
    height = 1.2 + 0.26 * max(one.sizes["schedule"] for one in tables.values())
    panel = (3 + 0.6 * sum(widths)) / len(tables), height
    page, panels = style.figure(1, len(tables), panel, squeeze=False, width_ratios=widths)
    for (name, one), ax in zip(tables.items(), panels[0], strict=True):
        sweeps.heat_map(one, "schedule", ax=ax, colorbar=False, vmin=low, vmax=high)
        ax.set(title=name, ylabel="schedule and starting rate")
        ax.label_outer()
    page.colorbar(ax.images[0], ax=panels, label="held-out accuracy", extend="min")
    return page
