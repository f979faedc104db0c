"""With one prototype for each digit, the cost-based rules beat LVQ1 on held-out rows, untuned."""

import pandas as pd
from sklearn.datasets import load_digits

import jaxcomp as jc

RULES = {
    "LVQ1": jc.LVQ1(),
    "GLVQ": jc.GLVQ(),
    "RSLVQ": jc.RSLVQ(),
    "GMLVQ": jc.GMLVQ(),
    "GMLVQ, rank 10": jc.GMLVQ(rank=10),
}


def main():
    X, y = load_digits(return_X_y=True)
    page, ax = jc.plots.figure(panel=(5.2, 3.6))
    numbers = []
    for name, rule in RULES.items():
        results = jc.sweep(rule, X, y, units=10, folds=5, checkpoints=20, curves=["accuracy"])
        jc.plots.curves(results, ax=ax, label=name)
        final = results["accuracy"].isel(step=-1)
        numbers.append({"rule": name, "accuracy": float(final.mean()), "std": float(final.std())})
    pd.DataFrame(numbers).round(4).to_csv("results/modern_lvq.csv", index=False)
    ax.set(ylabel="held-out accuracy", title="Digits, five folds")
    page.savefig("results/modern_lvq.png")


if __name__ == "__main__":
    main()
