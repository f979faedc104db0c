"""Untuned `MapClassifier` and `MapRegressor` beside R's `supersom`, on the same grids and folds.

It needs Rscript, with the packages `kohonen`, `mlbench` and `MASS`.
"""

import io

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.datasets import load_diabetes
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import RepeatedKFold

import jaxcomp as jc
from experiments.tables import load, rscript
from jaxcomp.estimators import MapClassifier, MapRegressor

SPLITS = RepeatedKFold(n_splits=5, n_repeats=4, random_state=0)

#: Reads rows of `split, is_test, answer, features...`, and prints each test row's prediction.
IN_R = """
library(kohonen); set.seed(0)
all <- read.csv(file("stdin"), header = FALSE); layer <- c({layers})
for (rows in split(all, all$V1)) {{
  X <- as.matrix(rows[-(1:3)]); test <- rows$V2 == 1
  y <- if ({classes}) factor(rows$V3[!test]) else matrix(rows$V3[!test])
  part <- function(kept)
    lapply(split(seq_along(layer), layer), function(j) X[kept, j, drop = FALSE])
  k <- max(layer); grid <- somgrid({side}, {side}, "hexagonal")
  map <- supersom(c(part(!test), list(y = y)), grid, user.weights = c(rep(1, k), k),
                  maxNA.fraction = 1, cores = 1)
  writeLines(as.character(predict(map, part(test), whatmap = 1:k)$predictions$y))
}}
"""


def of_kohonen(name, columns):
    text = rscript(
        f"library(kohonen); data({name}); write.csv(cbind({columns}), row.names = FALSE)"
    )
    table = pd.read_csv(io.StringIO(text)).to_numpy(float)
    return table[:, 1:], table[:, 0]


def tables():
    """Each table's name, rows, answers, kind of model, side of the map, and sizes of layers."""
    yield "wines", *of_kohonen("wines", "vintages, wines"), MapClassifier, 5, None
    for place, name in enumerate(["ethanol", "water", "isopropanol"], 1):
        X, y = of_kohonen("nir", f"nir$composition[, {place}], nir$spectra")
        yield f"nir, {name}", X, y, MapRegressor, 6, None
    yield (
        "nir, temperature",
        *of_kohonen("nir", "nir$temperature, nir$spectra"),
        MapRegressor,
        6,
        None,
    )
    X, y = of_kohonen("yeast", "yeast$class, yeast$alpha, yeast$cdc15, yeast$cdc28, yeast$elu")
    sizes = [18, 24, 17, 14]
    usable = np.all(
        [~np.isnan(layer).all(axis=1) for layer in np.split(X, np.cumsum(sizes)[:-1], 1)], 0
    )
    yield "yeast, four layers", X[usable], y[usable], MapClassifier, 8, sizes
    for name in ("iris", "breast_cancer", "Glass", "Sonar", "Vehicle", "PimaIndiansDiabetes"):
        yield name.lower(), *load(name), MapClassifier, 8, None
    yield "diabetes", *load_diabetes(return_X_y=True), MapRegressor, 8, None


def compared(X, y, kind, side, sizes, scaled):
    """Both sides' held-out accuracy, or share of the variance explained, on rows that R answers."""
    layer = np.repeat(np.arange(1, len(sizes) + 1), sizes) if sizes else np.ones(X.shape[1], int)
    layers = [np.flatnonzero(layer == number) for number in np.unique(layer)] if sizes else None
    model = kind(
        side, side, layers=layers, missing="ignore" if sizes else "refuse", standardize=scaled
    )
    ours, truth, parts = [], [], []
    for number, (train, test) in enumerate(SPLITS.split(X)):
        ours += list(model.set_params(random_state=number).fit(X[train], y[train]).predict(X[test]))
        truth += list(y[test])
        rows = (X - np.nanmean(X[train], 0)) / np.nanstd(X[train], 0) if scaled else X
        parts.append(np.column_stack([0 * y + number, np.isin(range(len(y)), test), y, rows]))
    text = pd.DataFrame(np.concatenate(parts)).to_csv(header=False, index=False, na_rep="NA")
    classes = is_classifier(model)
    code = IN_R.format(layers=",".join(map(str, layer)), classes=str(classes).upper(), side=side)
    theirs = pd.to_numeric(rscript(code, text).split(), errors="coerce")
    both = pd.DataFrame({"truth": truth, "jaxcomp": ours, "R": theirs}).dropna()
    score = accuracy_score if classes else r2_score
    scores = {name: score(both.truth, both[name]) for name in ("jaxcomp", "R")}
    return scores | {"unanswered by R": np.isnan(theirs).mean()}


def main():
    rows = []
    for name, X, y, kind, *sizes in tables():
        measure = "accuracy" if kind is MapClassifier else "R2"
        for features, scaled in ("standardised", True), ("raw", False):
            row = {"data": name, "measure": measure, "features": features}
            rows.append(row | compared(X, y, kind, *sizes, scaled))
    table = pd.DataFrame(rows)
    table.to_csv("results/supervised_maps.csv", index=False, float_format="%.3f")

    page, panels = jc.plots.figure(1, 2, panel=(4.6, 4.4), sharey=True)
    for ax, (features, part) in zip(panels, table.groupby("features", sort=False), strict=True):
        for column, marker in ("jaxcomp", "o"), ("R", "x"):
            ax.plot(part[column], part.data + " (" + part.measure + ")", marker, label=column)
        ax.set(xlabel="held-out score", xlim=(0, 1.02), title=f"{features.capitalize()} features")
    panels[0].invert_yaxis()
    panels[0].legend(frameon=False, loc="upper left")
    page.savefig("results/supervised_maps.png")


if __name__ == "__main__":
    main()
