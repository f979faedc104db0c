"""Winner-take-all reaches the Lloyd-Max optimum, or stays a/2 above it at a constant rate a."""

import jax
import numpy as np
import pandas as pd

import jaxcomp as jc
from jaxcomp.theory import quantization as theory

STEPS = 100_000
RATES = [0.005, 0.01, 0.02, 0.04]


def gaussian(key):
    return jax.random.normal(key, (1,))


def distortions(rule, **options):
    """The sweep, and the exact distortion of each of its codebooks at each checkpoint."""
    results = jc.sweep(rule, gaussian, curves=[], trajectory=True, progress=False, **options)
    return results.step, theory.gaussian_distortion(results.trajectory.sel(feature=0))


def falling_rate(ax):
    rule, checkpoints = jc.WTA(jc.exponential(0.5, 0.001)), np.geomspace(1, STEPS, 50).astype(int)
    for units, color in zip([2, 4, 8, 16], jc.plots.COLORS, strict=False):
        steps, runs = distortions(rule, units=units, steps=STEPS, seeds=64, checkpoints=checkpoints)
        optimum = theory.lloyd_max(units).distortion
        jc.plots.band(steps, runs, ax, color=color)
        line = ax.axhline(optimum, color="black", linestyle="--", linewidth=1)
        ax.text(1.3 * STEPS, 1.08 * optimum, f"{units} units", color=color, fontsize="small")
        yield f"distortion of {units} units", optimum, runs[:, -1].mean()
    ax.set(xscale="log", yscale="log", xlim=(1, 15 * STEPS), ylim=(0.004, 2))
    ax.set(xlabel="step", ylabel="distortion $D$", title="Unit Gaussian, falling rate")
    ax.legend([line], ["Lloyd-Max optimum $D^*$"], frameon=False, loc="lower left")


def constant_rate(ax):
    optimum = theory.lloyd_max(4)
    _, runs = distortions(
        jc.WTA(),
        over={"learning_rate": RATES},
        start=optimum.levels[:, None],
        steps=STEPS,
        seeds=64,
        checkpoints=range(STEPS // 5, STEPS, 1000),
    )
    excess, predicted = runs.mean(axis=2) / optimum.distortion - 1, theory.excess_distortion(RATES)
    jc.plots.band(RATES, excess.T, ax, marker="o", label="simulation")
    ax.plot(RATES, predicted, "k--", linewidth=1, label="theory, $a/2$")
    ax.set(xlabel="learning rate $a$", ylabel="$D/D^* - 1$", title="Four units, constant rate")
    ax.set_xticks(RATES[1:])
    ax.legend(frameon=False)
    names = [f"excess at rate {rate}" for rate in RATES]
    yield from zip(names, predicted, excess.mean(axis=1), strict=True)


def cells(ax):
    X = np.random.default_rng(0).normal(size=(5000, 2))
    run = jc.train(jc.WTA(), X, units=24, steps=STEPS, progress=False)
    jc.plots.voronoi(run.state.weights, X, ax)
    ax.set(aspect="equal", xlim=(-3.5, 3.5), ylim=(-3.5, 3.5), title="Cells of 24 units")


def main():
    page, (left, middle, right) = jc.plots.figure(1, 3)
    rows = [*falling_rate(left), *constant_rate(middle)]
    cells(right)
    page.savefig("results/vector_quantization.png")
    table = pd.DataFrame(rows, columns=["quantity", "predicted", "simulated"])
    table.to_csv("results/vector_quantization.csv", index=False, float_format="%.5g")


if __name__ == "__main__":
    main()
