"""Whether each LVQ rule, given no rate, ends above its start on held-out rows of real tables.

Usage: python -m experiments.default_rates

It needs Rscript, with the packages `mlbench` and `MASS`.
"""

import jax
import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

import jaxcomp as jc
from experiments.tables import load
from jaxcomp.rules.names import CLASSIFIERS

#: The tables that were looked at while the trials were designed, and those that were not.
TABLES = {
    "design": (
        *("iris", "wine", "breast_cancer", "Glass", "Ionosphere", "PimaIndiansDiabetes"),
        *("Sonar", "Vehicle", "birthwt", "Melanoma"),
    ),
    "fresh": ("digits", "Vowel", "HouseVotes84", "Satellite", "crabs", "cats", "bacteria"),
}
FOLDS, SEEDS = 5, 3


def measure(rule, X, y, per_class):
    """Held-out accuracy in per cent: at the start, and after the default rate in both forms."""
    field = rule.rate_field()
    rate = getattr(rule, field)
    results = jc.sweep(
        rule,
        X,
        y,
        over={field: {"automatic": rate, "fixed": rate.scaled(1.0)}},
        units=dict.fromkeys(y.tolist(), per_class),
        folds=FOLDS,
        seeds=SEEDS,
        checkpoints=[0],
        curves=["accuracy"],
        progress=False,
    )
    # A run that overflowed has no accuracy, and counts as wrong on every row.
    accuracy = 100 * results.accuracy.fillna(0).mean(["seed", "fold"]).to_numpy()
    lowered = (results.rate_factor[0] < 1).mean().item()
    return accuracy[0, 0], accuracy[0, -1], accuracy[1, -1], lowered


def rows():
    for group, names in TABLES.items():
        for name in names:
            X, y = load(name)
            jax.clear_caches()  # No two tables share a compiled shape.
            for per_class in 1, 4:
                for kind in CLASSIFIERS.values():
                    scores = measure(kind(), scale(X), y, per_class)
                    yield group, name, per_class, kind.__name__, *scores


def main():
    columns = ["group", "data", "per_class", "rule", "start", "automatic", "fixed", "lowered"]
    table = pd.DataFrame(rows(), columns=columns)
    table.to_csv("results/default_rates.csv", index=False, float_format="%.2f")

    gains = table[["automatic", "fixed"]].sub(table.start, axis=0)
    for by in "rule", "group":
        print(gains.groupby(table[by], sort=False).agg(["mean", "min"]).round(1))

    page, ax = jc.plots.figure(panel=(7.0, 4.2))
    places, names = pd.factorize(table.rule)
    places = places + np.random.default_rng(0).uniform(-0.08, 0.08, len(table))
    ax.scatter(gains.fixed, places + 0.18, 10, "0.6", label="the default rate, held fixed")
    ax.scatter(gains.automatic, places - 0.18, 10, label="the default, settled by trial")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(yticks=range(len(names)), yticklabels=names)
    ax.set_xlabel("held-out accuracy at the end, less that of the start (points)")
    ax.invert_yaxis()
    page.legend(loc="outside upper center", ncols=2, frameon=False)
    page.savefig("results/default_rates.png")


if __name__ == "__main__":
    main()
