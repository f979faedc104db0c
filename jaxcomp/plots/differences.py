"""How far each setting is from the best."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jaxcomp.core import checks
from jaxcomp.plots import settings
from jaxcomp.plots.style import COLORS, axes, text


def intervals(comparison: pd.DataFrame, ax: Axes | None = None, most: int = 20) -> Axes:
    """Each setting's difference from the best, with its interval. Worse settings are hollow.

    Args:
        comparison: What `compare` returned, or some of its rows.
        ax: The axes to draw on. By default, those of a new figure.
        most: How many rows to draw, from the top.

    Examples:
        >>> rates = {"learning_rate": [0.03, 1.5]}
        >>> results = jc.sweep(jc.LVQ1(), X, y, over=rates, folds=5, steps=200)
        >>> ax = jc.plots.intervals(jc.compare(results))
    """
    needed = {"mean", "difference", "low", "high", "worse", "diverged"}
    if not isinstance(comparison, pd.DataFrame) or not needed <= set(comparison):
        raise TypeError("comparison must be the table that jaxcomp.compare returns")
    table = comparison.head(checks.count("most", most))
    values = settings.described(table.iloc[:, : list(table).index("mean")])
    labels = [settings.wrapped(settings.name_of(row), 60) for _, row in values.iterrows()]
    if ax is None:
        lines = max((label.count("\n") + 1 for label in labels), default=1)
        ax = axes(None, size=(7.5, 1.4 + len(table) * (0.08 + 0.15 * lines)))

    places, bounded = np.arange(len(table)), np.isfinite(table["low"].to_numpy())
    ax.axvline(0, color="0.6", linewidth=0.8)
    for worse, color, fill in ((False, COLORS[0], COLORS[0]), (True, COLORS[1], "white")):
        chosen = table["worse"].to_numpy() == worse
        ends = table[chosen & bounded]
        ax.hlines(places[chosen & bounded], ends["low"], ends["high"], color=color)
        ax.plot(table["difference"][chosen], places[chosen], "o", color=color, mfc=fill)
    for place in places[~bounded]:
        words = "diverged" if table["diverged"].iloc[place] else "no interval"
        ax.annotate(words, (0.02, place), xycoords=("axes fraction", "data"), va="center")
    ax.set_yticks(places, labels, fontsize="small")
    ax.locator_params(axis="x", nbins=4)
    ax.set_ylim(len(table) - 0.5, -0.5)

    curve, level = comparison.attrs.get("by", "mean"), comparison.attrs.get("level")
    notes = [f"{100 * level:g}% intervals"] if level else []
    notes += ["hollow: worse"] * bool(table["worse"].any())
    notes += [f"first {len(table)} of {len(comparison):,}"] * (len(table) < len(comparison))
    ax.set_xlabel(text(f"{settings.words(curve)}, less the best's\n{'; '.join(notes)}"))
    return ax
