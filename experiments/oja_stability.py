"""Oja's rule leaves every lesser eigenvector at the predicted rate, and ends at the top one."""

import jax
import numpy as np
import pandas as pd

import jaxcomp as jc
from jaxcomp.theory import hebbian

EIGENVALUES = np.array([3.0, 2.0, 1.0, 0.5])
#: Each start lies this far from an eigenvector, towards the top one.
NUDGE = 0.03
RATE, STEPS = 2.5e-5, 220_000
CHECKPOINTS = np.arange(0, STEPS + 1, 2000)
PLANE = np.array([[2.5, 0.87], [0.87, 1.5]])
THEORY = {"color": "black", "linestyle": "--", "linewidth": 1}
RECORD = {"curves": [], "trajectory": True, "progress": False}


def gaussian(key):
    return jax.random.normal(key, (4,)) * EIGENVALUES**0.5


def planar(key):
    return jax.random.multivariate_normal(key, np.zeros(2), PLANE)


def escapes(ax):
    """Oja's units do not interact, so one unit starts beside each lesser eigenvector."""
    starts = np.eye(4)[1:] + NUDGE * np.eye(4)[0]
    options = {"steps": STEPS, "seeds": 64, "checkpoints": CHECKPOINTS}
    paths = jc.sweep(jc.Oja(RATE), gaussian, start=starts, **options, **RECORD).trajectory.values
    tau, rows = RATE * CHECKPOINTS, []
    for unit, rate in enumerate(hebbian.growth_rates(EIGENVALUES)[1:, 0]):
        overlaps, line = paths[:, :, unit, 0], NUDGE * np.exp(rate * tau)
        label = rf"from $u_{unit + 2}$: $\lambda_1 - \lambda_{unit + 2}$ = {rate:g}"
        jc.plots.band(tau, np.abs(overlaps), ax, label=label)
        ax.plot(tau[line < 1.5], line[line < 1.5], zorder=3, **THEORY)
        slope = np.polyfit(tau[line < 0.2], np.log(overlaps.mean(0)[line < 0.2]), 1)[0]
        rows.append({"eigenvector": unit + 2, "predicted_rate": rate, "simulated_rate": slope})
    ax.lines[-1].set_label("growth by the Jacobian")
    ax.set(yscale="log", xlabel=r"$\tau$ = rate $\times$ steps", ylabel=r"$|w \cdot u_1|$")
    ax.set(title="Leaving the lesser eigenvectors", ylim=(0.02, 1.6))
    ax.legend(frameon=False, fontsize="small", loc="lower right")
    return pd.DataFrame(rows)


def portrait(ax):
    axis = np.linspace(-1.6, 1.6, 41)
    velocity = hebbian.mean_update(PLANE, np.stack(np.meshgrid(axis, axis), axis=-1))
    ax.streamplot(axis, axis, *np.moveaxis(velocity, -1, 0), color="0.8", linewidth=0.7)
    turns = np.linspace(0, 2 * np.pi, 6, endpoint=False) + 0.2
    ring = np.stack([np.cos(turns), np.sin(turns)], axis=1)
    starts, rate, steps = np.concatenate([0.15 * ring, 1.5 * ring]), 0.001, np.arange(0, 4001, 10)
    run = jc.train(
        jc.Oja(rate), planar, start=starts, steps=4000, checkpoints=steps, trajectory=True
    )
    for start, path in zip(starts, run.history.trajectory.values.swapaxes(0, 1), strict=True):
        (simulated,) = ax.plot(*path.T, color=jc.plots.COLORS[0], linewidth=1.2)
        (predicted,) = ax.plot(*hebbian.flow(PLANE, start, rate * steps).T, **THEORY)
    simulated.set_label("one run")
    predicted.set_label("flow")
    lesser, top = np.linalg.eigh(PLANE)[1].T
    marks = {"markersize": 8, "markeredgecolor": "black", "zorder": 4}
    ax.plot(*np.outer(top, [1, -1]), "o", color=jc.plots.COLORS[1], label="stable", **marks)
    ax.plot(*np.outer(lesser, [1, -1]), "o", color="white", label="saddle", **marks)
    ax.set(aspect="equal", xlabel="$w_1$", ylabel="$w_2$", title="Phase portrait")
    ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))


def main():
    page, (escape_ax, portrait_ax) = jc.plots.figure(1, 2, panel=(5.0, 4.0))
    escapes(escape_ax).to_csv("results/oja_stability.csv", index=False, float_format="%.4g")
    portrait(portrait_ax)
    page.savefig("results/oja_stability.png")


if __name__ == "__main__":
    main()
