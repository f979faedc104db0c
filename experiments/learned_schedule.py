"""A rate learned through Oja's rule beats the best swept one, and ends on the theory's c/t."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd

import jaxcomp as jc

VARIANCES, STEPS = np.array([1, 0.5, 0.5, 0.5, 0.5]), 2000
KNOTS = np.linspace(0, np.log(STEPS), 8)


def gaussian(key):
    return VARIANCES**0.5 * jax.random.normal(key, VARIANCES.shape)


gaussian.second_moments = np.diag(VARIANCES)


def schedule(heights):
    """A rate whose logarithm is piecewise linear in that of the step."""
    return lambda step: jnp.exp(jnp.interp(jnp.log1p(step), KNOTS, heights))


def error(heights, key):
    """The log of the final sin^2, from a random start."""
    rule, X = jc.Oja(schedule(heights)), jax.vmap(gaussian)(jax.random.split(key, 1 + STEPS))
    w = jc.scan(rule, rule.init(X[:1] / jnp.linalg.norm(X[0])), X[1:]).weights[0]
    return jnp.log(jnp.sum(w[1:] ** 2) / jnp.sum(w**2))


def study():
    adam = optax.chain(optax.clip(1.0), optax.adam(optax.cosine_decay_schedule(0.1, 300)))
    slopes = jax.jit(jax.vmap(jax.grad(error), (None, 0)))
    moments = adam.init(heights := jnp.full(len(KNOTS), np.log(0.01)))
    for keys in jax.random.split(jax.random.key(1), (300, 64)):
        change, moments = adam.update(jnp.nanmean(slopes(heights, keys).clip(-5, 5), 0), moments)
        heights += change
    shapes = jc.linear, jc.cosine, jc.exponential, jc.inverse_time
    grid = {"learning_rate": [f(a) for f in shapes for a in np.geomspace(0.003, 0.1, 12).round(3)]}
    swept = jc.best_rule(jc.sweep(jc.Oja(), gaussian, over=grid, steps=STEPS, seeds=200))
    rates = {
        "learned": schedule(heights),
        f"best swept: {swept.learning_rate.describe()}": swept.learning_rate.over(STEPS),
    }
    rates["theory: 2 / (t + 20)"] = lambda step: (
        2 / (step + 20)
    )  # c is 1 over the eigenvalues' gap.
    fresh = {"seeds": range(1000, 1500), "checkpoints": np.geomspace(10, STEPS, 30).astype(int)}
    return rates, jc.sweep(jc.Oja(), gaussian, over={"learning_rate": rates}, steps=STEPS, **fresh)


def main():
    rates, results = study()
    page, (left, right) = jc.plots.figure(1, 2)
    steps, errors = np.arange(1, STEPS), (np.sin(results["angle"]) ** 2).median("seed")
    for name, rate in rates.items():
        left.loglog(steps, rate(steps), label=name)
        right.loglog(errors["step"], errors.sel(learning_rate=name))
    left.set(xlabel="step", ylabel="learning rate", title="Schedules")
    right.set(xlabel="step", ylabel="median $\\sin^2$ of the angle", title="On 500 fresh seeds")
    left.legend(loc="lower left", fontsize="small")
    page.savefig("results/learned_schedule.png")
    final = {"schedule": list(rates), "median_sin2": errors.isel(step=-1)}
    pd.DataFrame(final).to_csv("results/learned_schedule.csv", index=False, float_format="%.3g")


if __name__ == "__main__":
    main()
