"""Figures of a sweep's results."""

from typing import Any

import numpy as np
import xarray
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from jaxcomp.plots.style import COLORMAP, axes, text

_REPEATS = ("seed", "fold")


def band(x: ArrayLike, runs: ArrayLike, ax: Axes | None = None, **line: Any) -> Axes:
    """The mean of `[runs, points]` values against x, in a band of the middle 80% of runs.

    Other arguments, such as `label` and `color`, go to the line.
    """
    ax, values = axes(ax), np.atleast_2d(np.asarray(runs, float))
    if not len(values):
        values = np.full((1, values.shape[1]), np.nan)
    (drawn,) = ax.plot(x, values.mean(axis=0), **line)
    low, high = np.quantile(values, [0.1, 0.9], axis=0)
    ax.fill_between(x, low, high, color=drawn.get_color(), alpha=0.2, linewidth=0)
    return ax


def curves(
    results: xarray.Dataset, curve: str = "accuracy", ax: Axes | None = None, **line: Any
) -> Axes:
    """One `band` over seeds and folds for each setting in a sweep, or one run's `history`.

    Diverged runs are left out, and the legend counts them.
    """
    ax, values = axes(ax), _curve(results, curve)
    diverged = results.get("diverged", xarray.DataArray(False)).broadcast_like(values)
    names = [name for name in values.dims if name not in (*_REPEATS, "step")]
    for position in np.ndindex(*(values.sizes[name] for name in names)):
        where = dict(zip(names, position, strict=True))
        runs, lost = (
            array.isel(where).transpose(..., "step").values.reshape(-1, values.sizes["step"])
            for array in (values, diverged)
        )
        setting = [f"{_words(name)} {_tick(values[name].values[at])}" for name, at in where.items()]
        note = [f"{lost[:, 0].sum()} diverged"] if lost.any() else []
        label = ", ".join(filter(None, [line.get("label"), *setting, *note]))
        band(values["step"].values, runs[~lost[:, 0]], ax, **line | {"label": text(label)})
    ax.set(xlabel="step", ylabel=text(_words(curve)))
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize="small")
    return ax


def heat_map(
    results: xarray.Dataset,
    rows: str = "learning_rate",
    columns: str = "window",
    curve: str = "accuracy",
    ax: Axes | None = None,
    colorbar: bool = True,
    **image: Any,
) -> Axes:
    """A curve's last value over two of a sweep's dimensions, averaged over all the others.

    A cell with any diverged run is left blank and says so. Other arguments go to `imshow`.
    """
    ax, final = axes(ax), _curve(results, curve).isel(step=-1, missing_dims="ignore")
    if rows == columns or not {rows, columns} <= set(final.dims):
        raise ValueError(f"rows and columns must be two of {final.dims}, not {(rows, columns)}")
    others = [name for name in final.dims if name not in (rows, columns)]
    cells = final.where(~results["diverged"]).mean(others, skipna=False).transpose(rows, columns)
    image = {"cmap": COLORMAP, "aspect": "auto", **image}
    drawn = ax.imshow(cells, **image)
    shades = np.asarray(drawn.norm(cells.values))
    for (row, column), value in np.ndenumerate(np.asarray(cells, float)):
        on_dark = not np.isnan(value) and shades[row, column] < 0.6
        words = "diverged" if np.isnan(value) else f"{value:.3f}" if value < 100 else f"{value:.3g}"
        color = "white" if on_dark else "black"
        ax.text(column, row, words, ha="center", va="center", color=color, fontsize="x-small")
    ax.set_xticks(range(cells.shape[1]), [text(_tick(value)) for value in cells[columns].values])
    ax.set_yticks(range(cells.shape[0]), [text(_tick(value)) for value in cells[rows].values])
    ax.set(xlabel=text(_words(columns)), ylabel=text(_words(rows)))
    if colorbar:
        ax.figure.colorbar(drawn, ax=ax, label=text(_words(curve)))
    return ax


def _curve(results: xarray.Dataset, name: str) -> xarray.DataArray:
    if not isinstance(results, xarray.Dataset):
        raise TypeError(f"results must be a sweep's or run.history, not a {type(results).__name__}")
    return results[name]


def _words(name: object) -> str:
    return str(name).replace("_", " ")


def _tick(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
