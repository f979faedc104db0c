"""Under any schedule Oja's rule follows one closed-form flow, while plain Hebb's norm explodes."""

import jax
import numpy as np
import pandas as pd

import jaxcomp as jc
from jaxcomp.theory import hebbian

EIGENVALUES = np.array([3.0, 1.0, 0.5])
START = np.array([[0.1, 0.5, 0.5]])
STEPS, HEBB_RATE = 10_000, 0.0005
SCHEDULES = {
    "constant": jc.constant(0.0003),
    "linear": jc.linear(0.0007),
    "exponential": jc.exponential(0.0015, 0.00005),
    "inverse-time": jc.inverse_time(0.003, 0.0001),
}
CHECKPOINTS = np.arange(0, STEPS + 1, 100)
THEORY = {"color": "black", "linestyle": "--", "linewidth": 1}


def gaussian(key):
    return jax.random.normal(key, (3,)) * EIGENVALUES**0.5


def simulate(rule):
    """`[seeds, checkpoints, features]` weights."""
    options = {"checkpoints": CHECKPOINTS, "curves": [], "trajectory": True, "progress": False}
    results = jc.sweep(rule, gaussian, start=START, steps=STEPS, seeds=200, **options)
    return results.trajectory.values[:, :, 0].astype(float)


def measure(w):
    degrees = np.degrees(hebbian.angle(w, [1, 0, 0]))
    return {"norm": np.linalg.norm(w, axis=-1), "degrees": degrees, "power": w**2 @ EIGENVALUES}


def main():
    page, panels = jc.plots.figure(2, 2)
    *oja_axes, hebb_ax = panels.flat
    tables = []
    for name, schedule in SCHEDULES.items():
        tau = np.append(0, np.cumsum(schedule(np.arange(STEPS) / STEPS)))[CHECKPOINTS]
        simulated = measure(simulate(jc.Oja(schedule)))
        predicted = measure(hebbian.flow(EIGENVALUES, START[0], tau))
        table = {"rule": "Oja", "schedule": name, "step": CHECKPOINTS}
        for ax, (curve, runs) in zip(oja_axes, simulated.items(), strict=True):
            jc.plots.band(CHECKPOINTS, runs, ax, label=name)
            ax.plot(CHECKPOINTS, predicted[curve], zorder=3, **THEORY)
            table |= {f"simulated_{curve}": runs.mean(0), f"predicted_{curve}": predicted[curve]}
        tables.append(pd.DataFrame(table))

    norms = measure(simulate(jc.Hebb(HEBB_RATE)))["norm"]
    growth = np.array([hebbian.hebb_growth([value], HEBB_RATE) for value in EIGENVALUES])
    predicted = np.linalg.norm(START * np.exp(np.outer(CHECKPOINTS, growth)), axis=1)
    typical = np.exp(np.log(norms).mean(0))
    jc.plots.band(CHECKPOINTS, norms, hebb_ax, label="Hebb", color=jc.plots.COLORS[4])
    hebb_ax.plot(CHECKPOINTS, predicted, label="theory", **THEORY)
    columns = {"step": CHECKPOINTS, "simulated_norm": typical, "predicted_norm": predicted}
    tables.append(pd.DataFrame({"rule": "Hebb", "schedule": "constant"} | columns))

    norm_ax, angle_ax, power_ax = oja_axes
    norm_ax.set(ylabel="$|w|$", title="Oja: the norm tends to 1")
    angle_ax.set(ylabel="angle to $u_1$ (degrees)", title="Oja: $w$ turns to the top eigenvector")
    power_ax.set(ylabel=r"$\langle y^2 \rangle$", title=r"Oja: the output rises to $\lambda_1 = 3$")
    hebb_ax.set(ylabel="$|w|$", yscale="log", title="Plain Hebb: the norm diverges")
    angle_ax.lines[-1].set_label("closed-form flow")
    for ax in angle_ax, hebb_ax:
        ax.legend(frameon=False, fontsize="small")
    for ax in page.axes:
        ax.set_xlabel("step")
    page.savefig("results/oja_convergence.png")
    pd.concat(tables).to_csv("results/oja_convergence.csv", index=False, float_format="%.5g")


if __name__ == "__main__":
    main()
