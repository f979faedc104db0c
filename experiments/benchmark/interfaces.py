"""Every rule and interface, on a small and a large table, with the first call shown apart."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import jaxcomp as jc
from experiments.benchmark.datasets import blobs
from experiments.benchmark.timing import first_and_best

#: Rows, features, and the side of a map whose units the prototype rules also have.
SIZES = {"small": (311, 7, 5), "large": (50_000, 43, 13)}
STEPS = 50_000

PROTOTYPE_RULES = "WTA NeuralGas Conscience LVQ1 OLVQ1 LVQ21 LVQ3 LFM GLVQ RSLVQ GMLVQ"
ESTIMATORS = "LVQClassifier VectorQuantizer SelfOrganizingMap HebbianPCA"


def calls(rows, features, side, folder):
    X, y = blobs(rows, features)
    grid, units = jc.Grid.hexagonal(side, side), side**2

    def train(rule, X=X, **changes):
        job = {"units": units, "steps": STEPS, "start": "samples", "progress": False} | changes
        return lambda: jc.train(rule, X, y, **job)

    for name in PROTOTYPE_RULES.split():
        yield f"train {name}", train(getattr(jc, name)())
    for name in ("Hebb", "Oja", "Sanger", "OjaSubspace"):
        yield f"train {name}, 3 units", train(getattr(jc, name)(1e-6), units=3, start=None)
    yield "train SOM", train(jc.SOM(grid))
    yield "train SOM, cosine", train(jc.SOM(grid, distance="cosine"))
    gappy = np.where(np.arange(X.size).reshape(X.shape) % 10, X, np.nan)
    yield "train SOM, gaps", train(jc.SOM(grid), gappy, missing="ignore")
    yield "train BatchSOM, 10 passes", train(jc.BatchSOM(grid), steps=10)
    for start in ("samples", "uniform", "kmeans", "pca"):
        yield f"start {start}", train(jc.SOM(grid), steps=1, start=start)
    job = {"units": units, "steps": STEPS, "seeds": 3, "folds": 5, "progress": False}
    yield (
        "sweep LVQ3, 3 seeds x 5 folds, no curves",
        lambda: jc.sweep(jc.LVQ3(), X, y, curves=[], **job),
    )
    yield "sweep LVQ3, 3 seeds x 5 folds, curves", lambda: jc.sweep(jc.LVQ3(), X, y, **job)
    yield "check_oja", lambda: jc.check_oja(X + 1)

    som, lvq = train(jc.SOM(grid))(), train(jc.LVQ1())()
    yield "predict", lambda: lvq.predict(X)
    yield "predict, one row", lambda: lvq.predict(X[:1])
    yield "class_scores", lambda: jc.metrics.class_scores(lvq, X)
    for name in ("quantization_error", "topographic_error", "kohonen_cost"):
        yield name, lambda name=name: getattr(jc.metrics, name)(som, X)
    yield "u_matrix", lambda: jc.maps.u_matrix(som)
    yield "cluster_units", lambda: jc.maps.cluster_units(som, 4)
    for name in ESTIMATORS.split():
        model = getattr(jc.estimators, name)(random_state=0)
        yield f"{name}.fit", lambda model=model: model.fit(X, y)
        yield f"{name}.transform", lambda model=model: model.transform(X)

    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(folder / "table.csv", index=False)
    yield "read_table", lambda: jc.io.read_table(folder / "table.csv", label="label")
    yield "save", lambda: jc.save(folder / "model.npz", lvq)
    yield "load", lambda: jc.load(folder / "model.npz")


def rows():
    table = {}
    for size, shape in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            for work, call in calls(*shape, Path(folder)):
                first, best = first_and_best(call, 2)
                times = {f"{size}_first_ms": 1e3 * first, f"{size}_later_ms": 1e3 * best}
                table[work] = table.get(work, {"work": work}) | times
    return table.values()
