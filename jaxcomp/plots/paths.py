"""How the prototypes moved during a run, as lines or as a film."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from jaxcomp.plots.legends import feature_names
from jaxcomp.plots.scatter import checked_table, scatter
from jaxcomp.plots.style import axes
from jaxcomp.rules.som import Map
from jaxcomp.training.view import Trained, View


def prototype_paths(
    run: Trained,
    X: ArrayLike | None = None,
    y: ArrayLike | None = None,
    features: Sequence[int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """Each prototype's way from its start (a cross) to its end, in two of the features.

    The paths have a point for each checkpoint.

    Args:
        run: A run that was trained with `trajectory=True`.
        X: `[rows, features]`, any data to draw underneath.
        y: `[rows]`, any labels by which to color the rows.
        features: The numbers of the two features to show.
        ax: The axes to draw on. By default, those of a new figure.

    Examples:
        >>> run = jc.train(jc.LVQ1(0.03), X, y, steps=200, trajectory=True)
        >>> ax = jc.plots.prototype_paths(run, X, y, features=(2, 3))
    """
    view = View.of(run)
    paths, rows = _in_plane(view, X, features)
    ax = axes(ax)
    colors = scatter(ax, view.run, rows, y, paths[-1], alpha=0.25)
    for path, color in zip(paths.swapaxes(0, 1), colors, strict=True):
        ax.plot(*path.T, color=color, linewidth=1.1)
    ax.scatter(paths[0, :, 0], paths[0, :, 1], c=colors, marker="x", s=25, zorder=3)
    names = feature_names(view, X=X)
    ax.set(xlabel=names[features[0]], ylabel=names[features[1]])
    return ax


class Film(FuncAnimation):
    """An animation that a notebook shows with a player."""

    def _repr_html_(self) -> str:
        return self.to_jshtml()


def animate(
    run: Trained,
    X: ArrayLike | None = None,
    y: ArrayLike | None = None,
    features: Sequence[int] = (0, 1),
    interval: float = 100,
) -> Film:
    """A film of the prototypes moving, or of a map unfolding, in two of the features.

    There is a frame for the run's start and for each checkpoint.

    Args:
        run: A run that was trained with `trajectory=True`.
        X: `[rows, features]`, any data to draw underneath.
        y: `[rows]`, any labels by which to color the rows.
        features: The numbers of the two features to show.
        interval: The milliseconds between frames.

    Returns:
        A Matplotlib animation. A notebook plays it, and `.save("run.gif")` writes it.

    Examples:
        >>> run = jc.train(jc.LVQ1(0.03), X, y, steps=200, checkpoints=2, trajectory=True)
        >>> jc.plots.animate(run, X, y, features=(2, 3)).save("run.gif", writer="pillow")
    """
    view = View.of(run)
    paths, rows = _in_plane(view, X, features)
    steps, page = [0, *view.run.curves()["step"]], Figure((4.6, 3.9), 90, layout="constrained")
    ax, names = page.subplots(), feature_names(view, X=X)
    scatter(ax, view.run, rows, y, paths[0], alpha=0.25)
    units: Any = ax.collections[-1]
    rule, net = view.run.rule, LineCollection([], color="black", linewidth=0.8)
    edges = rule.grid.edges() if isinstance(rule, Map) else np.zeros((0, 2), int)
    units.set_sizes([np.clip(1000 / paths.shape[1], 2, 40)])
    ax.add_collection(net, autolim=False)
    ax.update_datalim(paths.reshape(-1, 2))
    ax.autoscale_view()
    ax.set(xlabel=names[features[0]], ylabel=names[features[1]], title="step 0")
    page.draw_without_rendering()
    page.set_layout_engine("none")  # So that the axes hold still.

    def show(frame: int) -> list[Any]:
        units.set_offsets(paths[frame])
        net.set_segments(list(paths[frame][edges]))
        return [units, net, ax.set_title(f"step {steps[frame]:,}")]

    return Film(page, show, len(paths), interval=interval)


def _in_plane(view: View, X: Any, features: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The `[frames, units, 2]` prototypes from the start on, and the `[rows, 2]` data."""
    curves, count = view.run.curves(), view.weights.shape[1]
    if "trajectory" not in curves:
        raise ValueError("this run kept no paths; train it with trajectory=True")
    if len(features) != 2 or not set(features) <= set(range(count)):
        raise ValueError(f"features must be two numbers from 0 to {count - 1}, not {features}")
    first = curves["trajectory"][0] if view.run.start is None else view.run.start.weights
    paths = np.concatenate([np.asarray(first)[None], curves["trajectory"]])
    paths = view.points(paths)[..., list(features)]
    rows = np.empty((0, count)) if X is None else checked_table(view, X, gaps=True)
    return paths, rows[:, list(features)]
