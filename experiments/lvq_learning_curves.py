"""On two Gaussians in 200 dimensions, LVQ follows the order-parameter equations."""

import numpy as np
import pandas as pd

import jaxcomp as jc
from jaxcomp.theory.lvq import TwoGaussians

MODEL = TwoGaussians(features=200, prior=0.8)
RATE, END = 1.0, 50
RULES = {"LVQ1": jc.LVQ1(), "LFM": jc.LFM(), "LVQ+/-": jc.LVQ21(window=1.0)}
#: Two short prototypes, at right angles to each other and to both class axes.
START = 0.01 * np.eye(MODEL.features)[2:4]
CHECKPOINTS = np.union1d(np.geomspace(20, END * MODEL.features, 50).astype(int), [400, 2000])
THEORY = {"color": "black", "linestyle": "--", "linewidth": 1}


def simulate(rule):
    results = jc.sweep(
        rule.replace(learning_rate=RATE / MODEL.features),
        MODEL,
        start=rule.init(START, [0, 1]),
        steps=END * MODEL.features,
        seeds=50,
        checkpoints=CHECKPOINTS,
        curves=[],
        trajectory=True,
        progress=False,
    )
    return MODEL.overlaps(results.trajectory)


def main():
    page, (error_ax, r_ax, q_ax) = jc.plots.figure(1, 3)
    times, tables = CHECKPOINTS / MODEL.features, []
    curves = {
        name: (simulate(rule), MODEL.learning_curve(name, RATE, START, times))
        for name, rule in RULES.items()
    }
    for name, (simulated, predicted) in curves.items():
        jc.plots.band(times, simulated.error, error_ax, label=name)
        columns = {"predicted_error": predicted.error, "simulated_error": simulated.error.mean(0)}
        tables.append(pd.DataFrame({"rule": name, "time": times} | columns))
    for _, predicted in curves.values():
        (line,) = error_ax.plot(times, predicted.error, **THEORY)
    line.set_label("theory")
    error_ax.axhline(MODEL.best_error(), color="0.4", linestyle=":", label="best plane")
    error_ax.set(xscale="log", ylabel="error", title="Learning curves", ylim=(0.14, 0.52))

    simulated, predicted = curves["LVQ1"]
    for ax, name, entries in (r_ax, "R", np.ndindex(2, 2)), (q_ax, "Q", [(0, 0), (0, 1), (1, 1)]):
        for i, j in entries:
            runs = getattr(simulated, name)[..., i, j]
            jc.plots.band(times, runs, ax, label=f"${name}_{{{i}{j}}}$")
            ax.plot(times, getattr(predicted, name)[:, i, j], **THEORY)
    r_ax.set(ylabel=r"$R_{Ss} = w_S \cdot B_s$", title="LVQ1: overlaps with the class axes")
    q_ax.set(ylabel=r"$Q_{ST} = w_S \cdot w_T$", title="LVQ1: overlaps of the prototypes")
    for ax in page.axes:
        ax.set(xlabel="steps / features", xscale="log")
        ax.legend(frameon=False, fontsize="small")
    page.savefig("results/lvq_learning_curves.png")
    pd.concat(tables).to_csv("results/lvq_learning_curves.csv", index=False, float_format="%.5g")


if __name__ == "__main__":
    main()
