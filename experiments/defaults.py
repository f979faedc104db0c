"""The untuned `LVQClassifier` beside StatLog's published LVQ errors and R's usual chain of rules.

Usage: python -m experiments.defaults FOLDER

FOLDER holds NAME_train.csv and NAME_test.csv for letter, satimage and shuttle, with the label in
`class`. The small sets need Rscript, with the packages `class` and `mlbench`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import StandardScaler

import jaxcomp as jc
from experiments.tables import load, rscript
from jaxcomp.estimators import LVQClassifier

#: Each set's number of prototypes, and its published LVQ test error in per cent.
STATLOG = {"letter": (520, 7.9), "satimage": (200, 10.5), "shuttle": (200, 0.44)}
BUNDLED = ("iris", "wine", "breast_cancer", "digits")
MLBENCH = ("Glass", "Ionosphere", "PimaIndiansDiabetes", "Sonar", "Vehicle", "Vowel")
SEEDS = 5
SPLITS = RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=1)

#: Reads rows of `split, is_test, label, features...` and prints each split's test accuracy.
R_CHAIN = """
library(class); set.seed(0)
all <- read.csv(file("stdin"), header = FALSE)
for (rows in split(all, all$V1)) {
  X <- as.matrix(rows[-(1:3)]); y <- factor(rows$V3); test <- rows$V2 == 1; k <- nlevels(y)
  book <- lvqinit(X[!test, ], y[!test], size = 4 * k, prior = rep(1 / k, k))
  book <- lvq3(X[!test, ], y[!test], olvq1(X[!test, ], y[!test], book))
  writeLines(format(mean(lvqtest(book, X[test, ]) == y[test])))
}
"""


def against_r(X, y):
    """The cross-validated errors of jaxcomp and of R, on the same standardised splits."""
    ours, tables = [], []
    for split, (train, test) in enumerate(SPLITS.split(X, y)):
        rows = StandardScaler().fit(X[train]).transform(X)
        model = LVQClassifier(dict.fromkeys(y.tolist(), 4), random_state=split)
        ours.append(model.fit(rows[train], y[train]).score(rows[test], y[test]))
        is_test = np.isin(np.arange(len(y)), test)
        tables.append(np.column_stack([np.full(len(y), split), is_test, y, rows]))
    text = pd.DataFrame(np.concatenate(tables)).to_csv(header=False, index=False)
    theirs = np.array(rscript(R_CHAIN, text).split(), float)
    return 100 * (1 - np.mean(ours)), 100 * (1 - theirs.mean())


def statlog_errors(folder, name, prototypes):
    train, test = (pd.read_csv(folder / f"{name}_{part}.csv") for part in ("train", "test"))
    y, answers = train.pop("class"), test.pop("class")
    models = (LVQClassifier(prototypes, random_state=seed) for seed in range(SEEDS))
    return [100 * (1 - model.fit(train, y).score(test, answers)) for model in models]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, rows = parser.parse_args().folder, []
    for name, (prototypes, published) in STATLOG.items():
        errors = statlog_errors(folder, name, prototypes)
        rows.append((name, "StatLog's LVQ", np.mean(errors), published, max(errors)))
    for name in BUNDLED + MLBENCH:
        rows.append((name.lower(), "R's lvqinit, olvq1, lvq3", *against_r(*load(name)), np.nan))
    table = pd.DataFrame(rows, columns=["data", "rival", "error", "rival_error", "worst_seed"])
    table.to_csv("results/defaults.csv", index=False, float_format="%.3f")

    page, panels = jc.plots.figure(1, 2, panel=(4.6, 3.8))
    for ax, (rival, part) in zip(panels.flat, table.groupby("rival", sort=False), strict=True):
        places = np.arange(len(part))
        for shift, column, label in (-0.2, "error", "LVQClassifier"), (0.2, "rival_error", rival):
            bars = ax.barh(places + shift, part[column], 0.4, label=label)
            ax.bar_label(bars, [f"{v:.{1 + (v < 1)}f}" for v in part[column]], padding=2, size=8)
        ax.set(yticks=places, yticklabels=part.data, xlabel="test error (%)")
        ax.margins(x=0.1)
        ax.invert_yaxis()
        ax.legend(frameon=False, fontsize="small")
        print(f"{(part.rival_error - part.error).mean():.2f} points better than {rival}")
    page.savefig("results/defaults.png")


if __name__ == "__main__":
    main()
