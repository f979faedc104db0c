"""`LVQClassifierCV` beside `LVQClassifier` and a tuned RBF support vector machine, on real tables.

Every choice is made within the training rows of five outer folds. It needs Rscript, with the
packages `mlbench` and `MASS`.
"""

import time

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import jaxcomp as jc
from experiments.tables import load
from jaxcomp.estimators import LVQClassifier, LVQClassifierCV

#: The tables that were looked at when the default candidates were chosen, and the others.
SEEN = "Glass", "PimaIndiansDiabetes", "Vehicle", "Vowel", "birthwt", "crabs", "wine"
UNSEEN = (
    "iris",
    "breast_cancer",
    "Ionosphere",
    "Sonar",
    "HouseVotes84",
    "Melanoma",
    "cats",
    "digits",
)
OUTER = StratifiedKFold(5, shuffle=True, random_state=2)


def models(features):
    grid = {"C": 10.0 ** np.arange(-1, 4), "gamma": 4.0 ** np.arange(-3, 3) / features}
    return {
        "LVQClassifier": LVQClassifier(standardize=True, random_state=0),
        "LVQClassifierCV": LVQClassifierCV(random_state=0),
        "SVM": make_pipeline(
            StandardScaler(),
            GridSearchCV(SVC(), grid, cv=StratifiedKFold(5, shuffle=True, random_state=0)),
        ),
    }


def measured(name):
    (X, y), row = load(name), {"data": name.lower(), "seen": name in SEEN}
    for label, model in models(X.shape[1]).items():
        right, seconds = np.zeros(len(y)), []
        for train, test in OUTER.split(X, y):
            begin = time.perf_counter()
            model.fit(X[train], y[train])
            seconds.append(time.perf_counter() - begin)
            right[test] = model.predict(X[test]) == y[test]
        row[label] = 100 * right.mean()
        if label == "LVQClassifierCV":
            row |= {"first_fit_s": seconds[0], "later_fit_s": np.median(seconds[1:])}
    print(row, flush=True)
    return row


def main():
    table = pd.DataFrame(map(measured, SEEN + UNSEEN))
    table.to_csv("results/tuned_classifier.csv", index=False, float_format="%.2f")
    print(table.groupby("seen").mean(numeric_only=True), table.mean(numeric_only=True), sep="\n")

    page, ax = jc.plots.figure(panel=(6.0, 4.6))
    for column, marker in (("LVQClassifierCV", "o"), ("SVM", "x")):
        ax.plot(table[column] - table.LVQClassifier, table.data, marker, label=column)
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.set_xlabel("held-out accuracy less LVQClassifier's, in points")
    ax.invert_yaxis()
    ax.legend(frameon=False)
    page.savefig("results/tuned_classifier.png")


if __name__ == "__main__":
    main()
