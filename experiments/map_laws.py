"""A Kohonen chain stops short of the data's edge and spaces its units by the magnification law."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import jaxcomp as jc
from jaxcomp.theory import maps, quantization

UNITS = 50
CHAIN = jc.Grid.rectangular(1, UNITS)
THEORY = {"color": "black", "linestyle": "--", "linewidth": 1}


def uniform(key):
    return jax.random.uniform(key, (1,))


def rising(key):
    return jnp.log1p(uniform(key) * np.expm1(3)) / 3


def rising_density(x):
    return np.exp(3 * x)


def settled(rule, sampler, units, steps):
    """`[seeds, units]`, the ordered weights averaged over the second half of each run."""
    results = jc.sweep(
        rule,
        sampler,
        start=(np.arange(units)[:, None] + 0.5) / units,
        steps=steps,
        seeds=16,
        checkpoints=range(steps // 2, steps, steps // 400),
        curves=[],
        trajectory=True,
        progress=False,
    )
    return np.sort(results.trajectory.sel(feature=0)).mean(axis=1)


def boundary(ax):
    ranks = np.arange(15)
    for radius in 1, 2, 4:
        rule = jc.SOM(CHAIN, jc.exponential(0.1, 0.002), radius)
        runs, predicted = settled(rule, uniform, UNITS, 60_000), maps.fixed_point(UNITS, radius)
        jc.plots.band(ranks, runs[:, ranks], ax, marker="o", markersize=4, label=f"radius {radius}")
        (line,) = ax.plot(ranks, predicted[ranks], **THEORY)
        yield f"first weight at radius {radius}", predicted[0], runs[:, 0].mean()
    line.set_label("theory")
    ax.plot(ranks, maps.fixed_point(UNITS, 0)[ranks], ":", color="0.4", label="even spacing")
    ax.set(xlabel=f"unit, of {UNITS}", ylabel="weight", title="The boundary effect", ylim=(0, None))
    ax.legend(frameon=False)


def magnification(ax):
    rate, plain = jc.exponential(0.2, 0.01), quantization.density_exponent(1)
    cases = [
        ("map", jc.SOM(CHAIN, rate, 2), UNITS, 200_000, 10, maps.magnification(2)),
        ("neural gas", jc.NeuralGas(rate, 1), 20, 300_000, 4, plain),
        ("WTA", jc.WTA(rate), 12, 400_000, 1, plain),
    ]
    for name, rule, units, steps, trim, exponent in cases:
        runs = settled(rule, rising, units, steps)
        measured = quantization.measured_exponent(runs, rising_density, trim).mean()
        inner = runs[:, trim:-trim]
        p, density = rising_density((inner[:, 1:] + inner[:, :-1]).mean(0) / 2), 1 / np.diff(inner)
        label = f"{name}: {measured:.3f}, predicted {exponent:.3f}"
        jc.plots.band(p, density, ax, marker="o", markersize=3, label=label)
        ax.plot(p, p**exponent * np.mean(density / p**exponent), **THEORY)
        yield f"exponent of {name}", exponent, measured
    ax.set(xscale="log", yscale="log", ylim=(6, 250), title="The magnification law")
    ax.set(xlabel="density of data, $e^{3x}$", ylabel="density of units")
    ax.set_xticks([2, 5, 10, 20], ["2", "5", "10", "20"])
    ax.tick_params(which="minor", labelbottom=False)
    ax.legend(frameon=False, fontsize="small", loc="upper left", title="slope", alignment="left")


def main():
    page, (left, right) = jc.plots.figure(1, 2, panel=(5.0, 3.8))
    rows = [*boundary(left), *magnification(right)]
    page.savefig("results/map_laws.png")
    table = pd.DataFrame(rows, columns=["quantity", "predicted", "simulated"])
    table.to_csv("results/map_laws.csv", index=False, float_format="%.5g")


if __name__ == "__main__":
    main()
