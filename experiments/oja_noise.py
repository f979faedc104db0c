"""Oja's error floor is proportional to the rate; at a rate c/t it falls as 1/t only for large c."""

import jax
import numpy as np
import pandas as pd

import jaxcomp as jc
from jaxcomp.theory import hebbian

EIGENVALUES = np.array([3.0, 1.0, 0.5])
RATES = [0.0005, 0.001, 0.002, 0.005, 0.01, 0.02]
SCALES = [0.0625, 0.125, 0.1875, 0.25, 0.375, 0.5, 1.0, 2.0]
DRAWN_SCALES = [0.125, 0.5, 2.0]
STEPS = 20_000
THEORY = {"color": "black", "linestyle": "--", "linewidth": 1}


def gaussian(key):
    return jax.random.normal(key, (3,)) * EIGENVALUES**0.5


def simulate(rates, checkpoints, seeds):
    """`[rates, seeds, checkpoints, features]` weights, from a start at the top eigenvector."""
    results = jc.sweep(
        jc.Oja(),
        gaussian,
        over={"learning_rate": rates},
        start=np.eye(3)[:1],
        steps=checkpoints[-1],
        seeds=seeds,
        checkpoints=checkpoints,
        curves=[],
        trajectory=True,
        progress=False,
    )
    return results.trajectory.values[..., 0, :].astype(float)


def sine_squared(w):
    return np.sin(hebbian.angle(w, [1, 0, 0])) ** 2


def rows(quantity, settings, predicted, simulated):
    columns = {"setting": settings, "predicted": predicted, "simulated": simulated}
    return pd.DataFrame({"quantity": quantity} | columns)


def floors(ax):
    w = simulate(RATES, np.arange(4000, STEPS + 1, 200), seeds=64)
    squared_norm = np.sum(w**2, axis=-1)
    errors = {
        r"$\sin^2\theta$": sine_squared(w),
        "$|w|^2 - 1$": squared_norm - 1,
        r"$\lambda_1 - \langle y^2 \rangle / |w|^2$": 3 - w**2 @ EIGENVALUES / squared_norm,
    }
    floor = hebbian.noise_floor(EIGENVALUES, RATES)._asdict()
    for (label, values), (name, predicted) in zip(errors.items(), floor.items(), strict=True):
        jc.plots.band(RATES, values.mean(axis=2).T, ax, label=label, marker="o", markersize=4)
        ax.plot(RATES, predicted, zorder=3, **THEORY)
        yield rows(f"{name} at a constant rate", RATES, predicted, values.mean(axis=(1, 2)))
    ax.lines[-1].set_label("first-order theory")
    ax.set(xscale="log", yscale="log", xlabel="rate", ylabel="mean error", title="Constant rate")


def decay(ax, exponent_ax):
    steps = np.geomspace(100, STEPS, 24).round().astype(int)
    rates = {str(c): c / (100 * c + np.arange(STEPS)) for c in SCALES}
    errors = dict(zip(SCALES, sine_squared(simulate(rates, steps, seeds=256)), strict=True))
    predicted_exponents, late = hebbian.inverse_time_exponent(EIGENVALUES, SCALES), steps >= 2000
    threshold, exponents = hebbian.critical_scale(EIGENVALUES), []
    for (c, runs), exponent in zip(errors.items(), predicted_exponents, strict=True):
        time, mean = 100 * c + steps, runs.mean(axis=0)
        exponents.append(-np.polyfit(np.log(time[late]), np.log(mean[late]), 1)[0])
        if c > threshold:
            line = hebbian.inverse_time_error(EIGENVALUES, c, time)
            yield rows("final sine_squared at rate c/t", [c], line[-1], mean[-1])
        else:  # Theory gives only the slope here.
            line = mean[-1] * (time / time[-1]) ** -exponent
        if c in DRAWN_SCALES:
            jc.plots.band(steps, runs.reshape(16, 16, -1).mean(axis=1), ax, label=f"c = {c:g}")
            ax.plot(steps, line, zorder=3, **THEORY)
    yield rows("exponent at rate c/t", SCALES, predicted_exponents, exponents)
    ax.lines[-1].set_label("theory (slope alone for c = 0.125)")
    ax.plot(steps, hebbian.batch_error(EIGENVALUES, steps), ":", color="0.3", label="batch eigh")
    ax.set(xscale="log", yscale="log", xlabel="step", ylabel=r"$\sin^2\theta$, mean of 16 runs")
    ax.set_title("Rate $c / (t_0 + t)$")

    scales = np.geomspace(0.05, 2.5, 200)
    exponent_ax.plot(SCALES, exponents, "o", label="simulation")
    law = hebbian.inverse_time_exponent(EIGENVALUES, scales)
    exponent_ax.plot(scales, law, label=r"$\min(1,\ 2 c\,(\lambda_1 - \lambda_2))$", **THEORY)
    exponent_ax.axvline(threshold, color="0.6", linewidth=0.8, label="threshold")
    exponent_ax.set(xscale="log", xlabel="c", ylabel=r"p in $\sin^2\theta \propto t^{-p}$")
    exponent_ax.set_title("The 1/t law and its threshold")


def main():
    page, (floor_ax, decay_ax, exponent_ax) = jc.plots.figure(1, 3, panel=(4.2, 3.6))
    table = pd.concat([*floors(floor_ax), *decay(decay_ax, exponent_ax)])
    for ax in page.axes:
        ax.legend(frameon=False, fontsize="small")
    page.savefig("results/oja_noise.png")
    table.to_csv("results/oja_noise.csv", index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
