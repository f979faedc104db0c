"""From a distant start WTA uses one unit of 16, while a conscience or neural gas uses them all."""

import functools

import jax
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import jaxcomp as jc

UNITS, STEPS = 16, 40_000
RATE = jc.exponential(0.1, 0.002)
#: The distortion of a 4 x 4 grid on the unit square.
GRID_DISTORTION = 1 / (6 * UNITS)
#: Even points on the square, over which distortion is averaged.
MESH = (np.array(list(np.ndindex(64, 64))) + 0.5) / 64


def square(key):
    return jax.random.uniform(key, (2,))


@functools.partial(np.vectorize, signature="(units,features)->()")
def distortion(weights):
    return np.mean(KDTree(weights).query(MESH)[0] ** 2)


def main():
    distant = np.random.default_rng(0).normal(3, 0.1, (UNITS, 2))
    methods = {
        "WTA, distant start": (jc.WTA(RATE), distant),
        "WTA, start from samples": (jc.WTA(RATE), "samples"),
        "Conscience, distant start": (jc.Conscience(RATE), distant),
        "Neural gas, distant start": (jc.NeuralGas(RATE, jc.exponential(8, 0.01)), distant),
    }
    page, panels = jc.plots.figure(2, 3, panel=(3.8, 3.3), width_ratios=[1, 1, 1.6])
    dead_ax, distortion_ax = panels[:, 2]
    styles = zip(panels[:, :2].flat, jc.plots.COLORS, strict=False)

    rows, checkpoints = [], np.geomspace(1, STEPS, 40).astype(int)
    for (name, (rule, start)), (ax, color) in zip(methods.items(), styles, strict=True):
        results = jc.sweep(
            rule,
            square,
            start=start,
            units=UNITS,
            steps=STEPS,
            seeds=10,
            checkpoints=checkpoints,
            trajectory=True,
            progress=False,
        )
        dead, errors = results.dead_units.values, distortion(results.trajectory.values)
        jc.plots.voronoi(results.weights.sel(seed=0), MESH, ax, color)
        ax.set(aspect="equal", title=name)
        jc.plots.band(results.step, dead, dead_ax, color=color, label=name)
        jc.plots.band(results.step, errors, distortion_ax, color=color)
        rows.append((name, dead[:, -1].mean(), errors[:, -1].mean()))

    dead_ax.set(xscale="log", xlabel="step", ylabel=f"dead units, of {UNITS}")
    dead_ax.legend(frameon=False, fontsize="small", loc="center right")
    dead_ax.set_yticks(range(0, UNITS, 5))
    distortion_ax.axhline(GRID_DISTORTION, color="k", linestyle="--", lw=1, label="square grid")
    distortion_ax.set(xscale="log", yscale="log", xlabel="step", ylabel="distortion")
    distortion_ax.legend(frameon=False, fontsize="small")
    page.savefig("results/dead_units.png")
    table = pd.DataFrame(rows, columns=["method", "dead_units", "distortion"])
    table.to_csv("results/dead_units.csv", index=False, float_format="%.5g")


if __name__ == "__main__":
    main()
