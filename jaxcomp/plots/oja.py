"""The figure of an Oja check."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from jaxcomp.oja_check import Claim, OjaReport
from jaxcomp.plots.style import COLORS, figure

_THEORY: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}
_TOLERANCE: dict[str, Any] = {
    "color": COLORS[2],
    "alpha": 0.2,
    "linewidth": 0,
    "label": "tolerance",
}


def oja_report(report: OjaReport, axes: Sequence[Axes] | np.ndarray | None = None) -> np.ndarray:
    """A panel for each of the four claims in a report from `check_oja`, with theory drawn through.

    Args:
        report: What `check_oja` returned.
        axes: Four axes to draw on. By default, those of a new figure, `axes[0].figure`.

    Returns:
        The `[4]` axes.

    Examples:
        >>> report = jc.check_oja(X, center=True, steps=600)
        >>> axes = jc.plots.oja_report(report)
    """
    if axes is None:
        page, axes = figure(2, 2)
        page.suptitle(report.verdict)
    panels = np.ravel(np.asarray(axes))
    if len(panels) != 4:
        raise ValueError(f"oja_report needs 4 axes, not {len(panels)}")
    norm, angle, power, stability = panels

    for ax, name, run, flow in zip(
        panels, ("norm", "angle", "power"), report.run, report.flow, strict=False
    ):
        _approach(ax, report.steps, run, flow, report.claims[name])
    norm.set(ylabel="$|w|$", yscale="log" if report.run.norm.max() > 10 else "linear")
    angle.set_ylabel("angle (degrees)")
    angle.set_yscale("symlog", linthresh=0.01)
    angle.set_ylim(0, 120)
    power.set_ylabel(r"$\langle y^2 \rangle \, / \, |w|^2$")
    angle.legend(frameon=False, fontsize="small", loc="lower left")
    _growth(stability, report)

    titles = "Norm 1", "Top eigenvector", "Greatest output power", "The only stable one"
    for number, (ax, title) in enumerate(zip(panels, titles, strict=True), start=1):
        passed = all(claim.passed for claim in report.claims.values() if claim.number == number)
        ax.set_title(f"{number}. {title}: {'pass' if passed else 'FAIL'}", fontsize="medium")
    return panels


def _approach(ax: Axes, steps: np.ndarray, run: np.ndarray, flow: np.ndarray, claim: Claim) -> None:
    ax.plot(steps, run, color=COLORS[0], label="simulation")
    ax.plot(steps, flow, label="noise-free flow", **_THEORY)
    ax.axhspan(claim.expected - claim.tolerance, claim.expected + claim.tolerance, **_TOLERANCE)
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.set(xlabel="step", xlim=(0, max(steps[-1], 1)))


def _growth(ax: Axes, report: OjaReport) -> None:
    ranks, largest = np.arange(1, len(report.growth) + 1), report.eigenvalues[0]
    size = 5 if len(ranks) <= 64 else 2
    ax.axhline(0, color=COLORS[-1], linewidth=0.8)
    ax.plot(ranks, report.growth / largest, "o", color=COLORS[0], markersize=size, label="autodiff")
    ax.plot(ranks, report.predicted_growth / largest, label="formula", **_THEORY)
    ax.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True, min_n_ticks=1))
    ax.set(xlabel="eigenvector", ylabel=r"fastest growth rate / $\lambda_1$")
    ax.legend(frameon=False, fontsize="small", loc="lower right")
