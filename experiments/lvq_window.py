"""LVQ2.1's window only delays the drift that LVQ3 stops, and on digits a narrow one is best."""

import functools

import jax
import numpy as np
import pandas as pd
from matplotlib.patches import Circle
from sklearn.datasets import load_digits

import jaxcomp as jc
from jaxcomp.theory import lvq as theory

RATE, PRIOR, WINDOW = 0.01, 0.8, 0.3
THEORY = {"color": "black", "linestyle": "--", "linewidth": 1}


def two_classes(features, key):
    """Unit Gaussians at +1 (class 0) and -1 (class 1) on the first axis."""
    class_key, noise_key = jax.random.split(key)
    label = (jax.random.uniform(class_key) >= PRIOR).astype(int)
    return jax.random.normal(noise_key, (features,)).at[0].add(1 - 2 * label), label


LINE, CLOUD = functools.partial(two_classes, 1), functools.partial(two_classes, 10)


def shape(ax):
    pair = np.array([[-0.5, 0], [0.5, 0]])
    X = np.random.default_rng(0).uniform([-2.5, -1.7], [2.5, 1.7], (8000, 2))
    rule = jc.LVQ21(window=WINDOW)
    after = jax.vmap(lambda x: rule.update(rule.init(pair, [0, 1]), x, 0).weights)(X)
    ax.scatter(*X[(after != pair).any(axis=(1, 2))].T, s=3, linewidths=0, alpha=0.6)
    centers, radius = theory.window_balls(pair, WINDOW)
    for center in centers:
        ax.add_patch(Circle(center, radius, fill=False, **THEORY))
    ax.scatter(*pair.T, color=jc.plots.COLORS[1])
    ax.set(aspect="equal", adjustable="datalim", xlabel="feature 0", ylabel="feature 1")
    ax.set_title(f"Samples that pass a window of {WINDOW}")


def reach(ax, name, rule, sampler, weights, steps):
    """Draw the largest coordinate of any prototype, and return its mean at each checkpoint."""
    results = jc.sweep(
        rule,
        sampler,
        start=rule.init(weights, (weights[:, 0] < 0).astype(int)),
        steps=steps,
        seeds=20,
        checkpoints=np.geomspace(10, steps, 80).astype(int),
        curves=[],
        trajectory=True,
        progress=False,
    )
    largest = abs(results.trajectory).max(["unit", "feature"])
    jc.plots.band(results.step, largest, ax, label=name)
    ax.set(xlabel="step", ylabel="largest coordinate")
    return largest.mean("seed")


def runaway(ax):
    pair = np.array([[1.0], [-1.0]])
    free = reach(ax, "no window", jc.LVQ21(RATE, 1.0), LINE, pair, 3000).sel(step=slice(500, None))
    reach(ax, f"window {WINDOW}", jc.LVQ21(RATE, WINDOW), LINE, pair, 100_000)
    rate = theory.runaway_rate(RATE, PRIOR)
    predicted = free[0] * np.exp(rate * (free.step - free.step[0]))
    ax.plot(free.step, predicted, label="predicted growth", **THEORY)
    ax.set(xscale="log", yscale="log", title="LVQ2.1 with two prototypes")
    ax.legend(frameon=False)
    yield "predicted growth per step with no window", rate
    yield "simulated growth per step with no window", np.polyfit(free.step, np.log(free), 1)[0]


def drift(ax):
    weights = np.outer([1.5, 0.5, -0.5, -1.5], np.eye(10)[0])
    rules = {"LVQ2.1": jc.LVQ21(RATE, WINDOW)}
    rules |= {f"LVQ3 with epsilon {e}": jc.LVQ3(RATE, WINDOW, e) for e in (0.1, 0.3)}
    for name, rule in rules.items():
        largest = reach(ax, name, rule, CLOUD, weights, 100_000)
        yield f"largest coordinate of {name}", largest[-1].item()
    ax.set(title="Four prototypes, ten features", ylim=(0, None))
    ax.legend(frameon=False)


def accuracy(ax):
    names = "constant", "linear", "cosine", "exponential", "inverse-time"
    over = {"learning_rate": names, "window": [0.02, 0.05, 0.1, 0.2, 0.3, 0.5]}
    X, y = load_digits(return_X_y=True)
    results = jc.sweep(
        jc.LVQ21(), X, y, over=over, units=20, steps=50_000, folds=5, checkpoints=1, progress=False
    )
    jc.plots.heat_map(results, ax=ax)
    ax.set(title="LVQ2.1 on digits, held out", ylabel="rate, from 0.03")
    for row in jc.ranking(results).itertuples():
        value = np.nan if row.diverged else row.mean
        yield f"digits accuracy with {row.learning_rate} rate and window {row.window}", value


def main():
    page, panels = jc.plots.figure(2, 2, panel=(5.0, 3.5))
    shape(panels[0, 0])
    rows = [*runaway(panels[0, 1]), *drift(panels[1, 0]), *accuracy(panels[1, 1])]
    page.savefig("results/lvq_window.png")
    table = pd.DataFrame(rows, columns=["quantity", "value"])
    table.to_csv("results/lvq_window.csv", index=False, float_format="%.5g")


if __name__ == "__main__":
    main()
