"""A wide radius orders a tangled Kohonen map, and a shrinking one spreads it as its cost falls."""

import jax
import numpy as np

import jaxcomp as jc

GRID, STEPS = jc.Grid.rectangular(10, 10), 10_000
SNAPSHOTS = [0, 100, 3000, STEPS]


def square(key):
    return jax.random.uniform(key, (2,))


def main():
    results = jc.sweep(
        jc.SOM(GRID, learning_rate=jc.exponential(0.5, 0.01), radius=jc.exponential(5, 0.5)),
        square,
        start="uniform",
        steps=STEPS,
        seeds=20,
        checkpoints=[*SNAPSHOTS, *np.geomspace(1, STEPS, 40).astype(int)],
        trajectory=True,
        progress=False,
    )
    page, panels = jc.plots.figure(2, 3, panel=(3.8, 3.3), width_ratios=[1, 1, 1.6])
    X = np.random.default_rng(0).random((3000, 2))
    for step, ax in zip(SNAPSHOTS, panels[:, :2].flat, strict=True):
        jc.plots.map_net(results.trajectory.sel(seed=0, step=step), GRID, X, ax)
        ax.set(aspect="equal", title=f"Step {step:,}")

    cost_ax, error_ax = panels[:, 2]
    curves = results[["cost", "quantization_error", "topographic_error"]]
    later = curves.sel(step=slice(1, None))
    jc.plots.band(later.step, later.cost, cost_ax)
    cost_ax.set(xscale="log", yscale="log", xlabel="step", ylabel="cost, at the step's radius")
    jc.plots.band(later.step, later.topographic_error, error_ax, label="topographic")
    jc.plots.band(later.step, later.quantization_error, error_ax, label="quantization")
    error_ax.set(xscale="log", xlabel="step", ylabel="error")
    error_ax.legend(frameon=False)
    page.savefig("results/map_unfolding.png")
    curves.mean("seed").to_dataframe().to_csv("results/map_unfolding.csv", float_format="%.5g")


if __name__ == "__main__":
    main()
