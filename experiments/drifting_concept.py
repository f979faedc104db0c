"""LVQ1 tracks two turning classes best at a middling rate, which rises with their speed."""

import jax
import jax.numpy as jnp
import numpy as np
import xarray
from scipy.stats import norm

import jaxcomp as jc

PERIODS = 1_000, 10_000, 100_000


def turning(period):
    """Two unit Gaussians on opposite sides of a circle of radius 1.5, once round in `period`."""

    def sample(key, step):
        label, angle = jax.random.bernoulli(key).astype(int), 2 * jnp.pi * step / period
        mean = (3 * label - 1.5) * jnp.array([jnp.cos(angle), jnp.sin(angle)])
        return mean + jax.random.normal(jax.random.fold_in(key, 1), (2,)), label

    return jc.drifting(sample)


def study(period):
    over = {"learning_rate": np.geomspace(1e-4, 0.5, 16)}
    job = {"units": 2, "steps": 100_000, "seeds": 8, "checkpoints": 23, "curves": ["accuracy"]}
    return jc.sweep(jc.LVQ1(), turning(period), over=over, **job)


def main():
    page, ax = jc.plots.figure(panel=(5.6, 3.6))
    means = {}
    for period in PERIODS:
        results = study(period)
        means[period] = results["accuracy"].where(~results["diverged"]).mean(["seed", "step"])
        ax.semilogx(
            results["learning_rate"], means[period], marker=".", label=f"{period:,} steps a turn"
        )
    ax.axhline(norm.cdf(1.5), color="gray", linestyle=":", label="the best possible")
    ax.set(xlabel="constant learning rate", ylabel="accuracy on the current concept")
    ax.legend(loc="lower right", fontsize="small")
    page.savefig("results/drifting_concept.png")
    xarray.Dataset(means).to_pandas().to_csv("results/drifting_concept.csv", float_format="%.4g")


if __name__ == "__main__":
    main()
