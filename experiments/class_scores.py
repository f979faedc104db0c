"""Calibrated class scores beside the plain ratio and difference of distances, on held-out rows.

It needs Rscript, with the packages `mlbench` and `MASS`.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

import jaxcomp as jc
from experiments.tables import load
from jaxcomp.estimators import LVQClassifier

TABLES = "PimaIndiansDiabetes breast_cancer Ionosphere Sonar birthwt crabs cats Vehicle Vowel Glass"


def judged(model, X, y):
    squares = model.transform(X) ** 2
    d = np.stack([squares[:, model.prototype_labels_ == c].min(1) for c in model.classes_], 1)
    odds = 1 / d.clip(1e-30)
    scores = {"calibrated": model.predict_proba(X), "ratio": odds / odds.sum(1, keepdims=True)}
    row = {f"{name} log loss": log_loss(y, p, labels=model.classes_) for name, p in scores.items()}
    rivals = np.stack([np.delete(d, k, 1).min(1) for k in range(d.shape[1])], 1)
    for name, table in (scores | {"difference": rivals - d}).items():
        each = [roc_auc_score(y == c, table[:, k]) for k, c in enumerate(model.classes_)]
        row[f"{name} AUC"] = np.mean(each)
    return row


def main():
    rows = []
    for name in TABLES.split():
        X, y = load(name)
        for rule in (None, "gmlvq"):
            model = LVQClassifier(rule=rule, standardize=True, random_state=0)
            for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
                scores = judged(model.fit(X[train], y[train]), X[test], y[test])
                rows.append({"data": name.lower(), "rule": rule or "default"} | scores)
    table = pd.DataFrame(rows).groupby(["data", "rule"], sort=False).mean()
    table.to_csv("results/class_scores.csv", float_format="%.3f")
    print(table.round(3).to_string(), table.mean(), sep="\n")

    page, panels = jc.plots.figure(1, 2, panel=(4.6, 5), sharey=True)
    for ax, measure in zip(panels, ("AUC", "log loss"), strict=True):
        for column, marker in zip(table.filter(like=measure), "ox+", strict=False):
            ax.plot(table[column], table.index.map(", ".join), marker, label=column.split()[0])
        ax.set_xlabel(f"held-out {measure}")
    panels[0].invert_yaxis()
    panels[0].legend(frameon=False)
    page.savefig("results/class_scores.png")


if __name__ == "__main__":
    main()
