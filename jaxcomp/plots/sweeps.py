"""Lines through a sweep's results."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from jaxcomp.analysis import ranking
from jaxcomp.plots import settings
from jaxcomp.plots.legends import line_legend
from jaxcomp.plots.style import COLORS, axes, text

#: With `COLORS`, these tell apart as many lines as a legend can name.
_DASHES = ("-", "--", ":")
_MOST_NAMED = len(COLORS) * len(_DASHES)
_MOST_TICKS, _LABEL_WIDTH = 8, 44


class _Line(NamedTuple):
    """A line's name, its x and its `[runs, points]` values, and how many runs were left out."""

    name: str
    x: np.ndarray
    runs: np.ndarray
    diverged: int


def band(x: ArrayLike, runs: ArrayLike, ax: Axes | None = None, **line: Any) -> Axes:
    """The mean of several runs as a line, in a band that holds the middle 80% of them.

    Args:
        x: `[points]`, the places along the bottom.
        runs: `[runs, points]`, the values.
        ax: The axes to draw on. By default, those of a new figure.
        **line: For the line, such as `label` and `color`.

    Examples:
        >>> walks = np.random.default_rng(0).normal(size=(20, 100)).cumsum(axis=1)
        >>> ax = jc.plots.band(np.arange(100), walks, label="random walks")
    """
    ax, values = axes(ax), np.atleast_2d(np.asarray(runs, float))
    if not len(values):
        values = np.full((1, values.shape[1]), np.nan)
    (drawn,) = ax.plot(x, values.mean(axis=0), **line)
    low, high = np.quantile(values, [0.1, 0.9], axis=0)
    ax.fill_between(x, low, high, color=drawn.get_color(), alpha=0.2, linewidth=0)
    return ax


def curves(
    results: xarray.Dataset, curve: str | None = None, ax: Axes | None = None, **line: Any
) -> Axes:
    """One `band` over seeds and folds for each setting in a sweep, or one run's `history`.

    A line stops where its runs end. Diverged runs are left out, and the legend counts them. More
    than 8 settings get no bands, and of more than 24 only six are named: the best, or else the
    first.

    Args:
        results: What `sweep` returned, a selection from it, or a run's `history`.
        curve: The curve to draw. By default, the one that `ranking` judges by.
        ax: The axes to draw on. By default, those of a new figure.
        **line: For the lines, such as `label` and `color`.

    Examples:
        >>> rates = {"learning_rate": [0.03, 1.5]}
        >>> results = jc.sweep(jc.LVQ1(), X, y, over=rates, folds=5, steps=200)
        >>> ax = jc.plots.curves(results, "accuracy")
    """
    results, curve = settings.checked(results, curve)
    if "step" not in results[curve].dims:
        raise ValueError("curves are drawn along the steps, so select no single step")
    found, steps = settings.runs_of(results, curve), results["step"].values
    lines = [
        _Line(
            settings.name_of(setting),
            steps[steps <= length],
            runs[~diverged][:, steps <= length],
            diverged.sum(),
        )
        for (_, setting), runs, diverged, length in zip(
            found.settings.iterrows(), *found[1:], strict=True
        )
    ]
    ax = _draw(lines, curve, axes(ax), line)
    ax.set_xlabel("step")
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", nbins=5)
    return ax


def against(
    results: xarray.Dataset,
    x: str,
    curve: str | None = None,
    ax: Axes | None = None,
    **line: Any,
) -> Axes:
    """A curve's last value against one swept argument, such as `units` or `rows`.

    There is a `band` for each setting of the other arguments, as in `curves`. A point with any
    diverged run is left out. In a list of settings, each entry is a point.

    Args:
        results: What `sweep` returned, or a selection from it.
        x: The name of the swept argument that runs along the bottom.
        curve: The curve to draw. By default, the one that `ranking` judges by.
        ax: The axes to draw on. By default, those of a new figure.
        **line: For the lines, such as `label` and `color`.

    Examples:
        >>> rates = {"learning_rate": [0.03, 1.5]}
        >>> results = jc.sweep(jc.LVQ1(), X, y, over=rates, folds=5, steps=200)
        >>> ax = jc.plots.against(results, "learning_rate")
    """
    results, curve = settings.checked(results, curve)
    found = settings.runs_of(results, curve)
    table = found.settings.reset_index(drop=True)
    if x not in table:
        raise ValueError(f"x must be one of the swept {list(table)}, not {x!r}")
    given = pd.Series(results[x].values).drop_duplicates()
    given = given[given.notna() & (given != "")]
    numeric = given.dtype.kind in "iuf"
    places = np.sort(given.to_numpy()) if numeric else np.arange(len(given))
    finals = np.where(found.diverged.any(axis=1, keepdims=True), np.nan, found.values[:, :, -1])

    listed = results[x].dims == ("setting",)
    others = [name for name in table if name != x and (name == "rule" or not listed)]
    lines = []
    for _, group in table.groupby(others or np.zeros(len(table)), sort=False, dropna=False):
        name, lost = settings.name_of(group.iloc[0][others]), found.diverged[group.index].sum()
        if group[x].isna().all():  # A rule that lacks x is the same all along it.
            at, rows = places, np.repeat(group.index[0], len(places))
        else:
            group = group[group[x].isin(given)]
            at = group[x].to_numpy(float) if numeric else pd.Index(given).get_indexer(group[x])
            at, rows = np.sort(at), group.index[np.argsort(at, kind="stable")]
        lines.append(_Line(name, at, finals[rows].T, lost))
    style = {"marker": "o", "markersize": 4} | ({"linestyle": "none"} if listed else {})
    ax = _draw(lines, curve, axes(ax), style | normalize_kwargs(line, Line2D), bands=not listed)

    if not numeric:
        labels = [settings.wrapped(str(value), 20) for value in given]
        ax.set_xticks(places, labels, rotation=30, ha="right", rotation_mode="anchor")
    elif len(places):
        if places[0] > 0 and np.median(places) < places[0] + 0.4 * np.ptp(places):
            ax.set_xscale("log")  # The values crowd at the low end.
        elif places[0] == 0 and len(places) > 2 and places[-1] > 30 * places[1]:
            ax.set_xscale("symlog", linthresh=places[1])
        if len(places) <= _MOST_TICKS and not listed:
            ax.set_xticks(places, settings.ticks(places))
            ax.set_xticks([], minor=True)
    ax.set_xlabel("training rows" if x == "rows" else text(settings.words(x)))
    return ax


def _draw(
    lines: list[_Line], curve: str, ax: Axes, style: dict[str, Any], bands: bool = True
) -> Axes:
    style = normalize_kwargs(style, Line2D)
    given, named, rest = style.pop("label", None), lines, []
    if len(lines) > _MOST_NAMED:
        ordered = _best_first(lines, curve)
        named, rest = ordered[:6], ordered[6:]  # The other two colours are black and grey.
    for number, one in enumerate(named):
        note = f"{one.diverged} diverged" if one.diverged else ""
        label = ", ".join(filter(None, [given, one.name, note]))
        look: dict[str, Any] = {"label": settings.wrapped(label, _LABEL_WIDTH)}
        if len(lines) > len(COLORS):
            dash, color = divmod(number, len(COLORS))
            look |= {"color": COLORS[color], "linestyle": _DASHES[dash]}
        with_band = bands and len(lines) <= len(COLORS)
        _line(one, ax, with_band, look | style)
    lost = sum(one.diverged for one in rest)
    for number, one in enumerate(rest):
        label = f"{len(rest):,} others" + (f", {lost:,} diverged" if lost else "")
        faint = {"color": "0.8", "linewidth": 0.6, "zorder": 1, "label": "" if number else label}
        _line(one, ax, False, style | faint)
    ax.set_ylabel(text(settings.words(curve)))
    line_legend(ax)
    return ax


def _line(line: _Line, ax: Axes, with_band: bool, style: dict[str, Any]) -> None:
    if len(line.x) == 1:
        style = {"marker": "o"} | style
    if with_band:
        band(line.x, line.runs, ax, **style)
    else:
        ax.plot(line.x, pd.DataFrame(line.runs).mean(skipna=False).to_numpy(), **style)


def _best_first(lines: list[_Line], curve: str) -> list[_Line]:
    """By their last points, or as they are if it is not known whether more is better."""
    maximize = ranking.more_is_better(curve)
    if maximize is None:
        return lines
    last = np.array([one.runs[:, -1].mean() if one.runs.size else np.nan for one in lines])
    order = np.lexsort([-last if maximize else last, np.array([one.diverged for one in lines]) > 0])
    return [lines[place] for place in order]
