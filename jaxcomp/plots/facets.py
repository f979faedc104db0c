"""One of a sweep's figures, drawn again for each value of a dimension."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxcomp.plots import heat_maps, settings, style
from jaxcomp.plots.legends import line_legend

_MOST_ACROSS, _MOST_PANELS = 4, 64


def panels(
    draw: Callable[..., Axes],
    results: xarray.Dataset,
    *arguments: Any,
    by: str | Sequence[str],
    panel: tuple[float, float] = (3.8, 3.0),
    **options: Any,
) -> Figure:
    """A figure with a panel for each value of a dimension, all on one scale.

    Args:
        draw: `curves`, `against`, `heat_map`, or any `draw(results, ..., ax=ax)`.
        results: What `sweep` returned, or a selection from it.
        *arguments: These go to `draw`, after the results.
        by: A dimension, or two, for the figure's rows and columns.
        panel: Each panel's width and height in inches.
        **options: These go to `draw` by name.

    Examples:
        >>> rates = {"learning_rate": [0.03, 1.5]}
        >>> results = jc.sweep(jc.LVQ1(), X, y, over=rates, folds=5, steps=200)
        >>> page = jc.plots.panels(jc.plots.curves, results, "accuracy", by="learning_rate")
    """
    names = [by] if isinstance(by, str) else list(by)
    known = list(settings.checked(results, "diverged")[0]["diverged"].dims)
    if len(names) not in (1, 2) or len({*names} & {*known}) < len(names):
        raise ValueError(f"by must be one or two of {known}, not {by!r}")
    sizes = [results.sizes[name] for name in names]
    places = [dict(zip(names, place, strict=True)) for place in np.ndindex(*sizes)]
    if len(places) > _MOST_PANELS:
        raise ValueError(f"{len(places):,} panels are too many to read; select {_MOST_PANELS}")
    parts = [results.isel(place) for place in places]
    rows = sizes[0] if len(names) == 2 else -(-len(parts) // _MOST_ACROSS)
    columns = -(-len(parts) // rows)

    is_heat_map, label = draw is heat_maps.heat_map, None
    if is_heat_map:
        label, options = _on_one_scale(parts, arguments, options)
    page, grid = style.figure(rows, columns, panel, squeeze=False, sharex=True, sharey=True)
    for spare in grid.ravel()[len(parts) :]:
        spare.remove()
    drawn = list(grid.ravel()[: len(parts)])
    for number, (part, ax) in enumerate(zip(parts, drawn, strict=True)):
        draw(part, *arguments, ax=ax, **options)
        title = settings.name_of({name: part[name].item() for name in names})
        ax.set_title(settings.wrapped(title, int(10 * panel[0])), fontsize="medium")
        if number % columns:
            ax.set_ylabel("")
        if number + columns < len(parts):
            ax.set_xlabel("")
        else:
            ax.tick_params(labelbottom=True)
    if label:
        page.colorbar(drawn[0].images[0], ax=drawn, label=label)
    _share_legend(drawn, columns)
    _make_room(page, grid)
    plt.close(page)  # A notebook would show it twice, since it is returned too.
    return page


def _on_one_scale(
    parts: list[xarray.Dataset], arguments: tuple[Any, ...], options: dict[str, Any]
) -> tuple[str | None, dict[str, Any]]:
    """The label of the heat maps' colour bar, if it is wanted, and their options."""
    call = inspect.signature(heat_maps.heat_map).bind(parts[0], *arguments, **options)
    call.apply_defaults()
    given = call.arguments
    curve = settings.checked(parts[0], given["curve"])[1]
    means = np.array([heat_maps.cells(p, given["rows"], given["columns"], curve)[0] for p in parts])
    means = means[np.isfinite(means)]
    low, high = (means.min(), means.max()) if means.size else (0, 1)
    margin = 0.05 * (abs(low) or 1) * (low == high)
    limits = {} if "norm" in options else {"vmin": low - margin, "vmax": high + margin}
    label = style.text(settings.words(curve)) if given["colorbar"] else None
    return label, limits | options | {"colorbar": False}


def _share_legend(drawn: list[Axes], columns: int) -> None:
    """Keep one legend, if all the panels have the same."""
    keys = [ax.get_legend_handles_labels()[1] for ax in drawn]
    if keys[0] and all(key == keys[0] for key in keys):
        for ax in drawn:
            if legend := ax.get_legend():
                legend.remove()
        line_legend(drawn[columns - 1], beside=True)


def _make_room(page: Figure, grid: np.ndarray) -> None:
    """Widen the figure by the legends that stand beside its panels."""

    def overhang(ax: Axes) -> float:
        legend = ax.get_legend() if ax in page.axes else None
        return max(0, legend.get_window_extent().x1 - ax.bbox.x1) if legend else 0

    extra = sum(max(map(overhang, column)) for column in grid.T)
    page.set_figwidth(page.get_figwidth() + extra / page.dpi)
