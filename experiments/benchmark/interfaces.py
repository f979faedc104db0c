"""Every rule and interface, on a small and a large table, with the first call shown apart."""

import functools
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
ESTIMATORS = "LVQClassifier VectorQuantizer SelfOrganizingMap HebbianPCA MapClassifier MapRegressor"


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
    yield "train LGMLVQ, 4 units", train(jc.LGMLVQ(), units=4)
    yield "train GMLVQ, regularized, 4 units", train(jc.GMLVQ(regularization=0.01), units=4)
    weight = np.random.default_rng(0).random(rows)
    yield "train LVQ3, weights", train(jc.LVQ3(), sample_weight=weight, class_weight="balanced")
    yield "train SOM, layers", train(jc.SOM(grid), layers=[range(2)])
    yield "train SOM", train(jc.SOM(grid))
    yield "train SOM, cosine", train(jc.SOM(grid, distance="cosine"))
    gappy = np.where(np.arange(X.size).reshape(X.shape) % 10, X, np.nan)
    yield "train SOM, gaps", train(jc.SOM(grid), gappy, missing="ignore")
    yield "train BatchSOM, 10 passes", train(jc.BatchSOM(grid), steps=10)
    yield "train BatchSOM, weights", train(jc.BatchSOM(grid), steps=10, sample_weight=weight)
    for start in ("samples", "uniform", "kmeans", "pca"):
        yield f"start {start}", train(jc.SOM(grid), steps=1, start=start)
    job = {"units": units, "steps": STEPS, "seeds": 3, "folds": 5, "progress": False}
    yield (
        "sweep LVQ3, 3 seeds x 5 folds, no curves",
        lambda: jc.sweep(jc.LVQ3(), X, y, curves=[], **job),
    )
    yield "sweep LVQ3, 3 seeds x 5 folds, curves", lambda: jc.sweep(jc.LVQ3(), X, y, **job)
    yield (
        "sweep LVQ3, 3 seeds x 5 folds, weights",
        lambda: jc.sweep(jc.LVQ3(), X, y, sample_weight=weight, **job),
    )
    yield "check_oja", lambda: jc.check_oja(X + 1)

    som, lvq = train(jc.SOM(grid))(), train(jc.LVQ1())()
    yield "predict", lambda: lvq.predict(X)
    yield "predict, one row", lambda: lvq.predict(X[:1])
    yield "class_scores", lambda: jc.metrics.class_scores(lvq, X)
    yield "calibrate", lambda: jc.metrics.calibrate(lvq, X, y)
    for name in ("quantization_error", "topographic_error", "kohonen_cost"):
        yield name, lambda name=name: getattr(jc.metrics, name)(som, X)
    yield "u_matrix", lambda: jc.maps.u_matrix(som)
    yield "cluster_units", lambda: jc.maps.cluster_units(som, 4)
    for name in ESTIMATORS.split():
        model = getattr(jc.estimators, name)(random_state=0)
        yield f"{name}.fit", lambda model=model: model.fit(X, y)
        yield f"{name}.transform", lambda model=model: model.transform(X)

    tuned = jc.estimators.LVQClassifierCV(random_state=0)
    yield "LVQClassifierCV.fit", lambda: tuned.fit(X, y)
    for name, arguments in {"codes": (), "placed_rows": (X, y), "class_shares": (X, y)}.items():
        draw = functools.partial(getattr(jc.plots, name), som, *arguments)
        yield (
            f"plots.{name}",
            lambda draw=draw: draw(ax=jc.plots.figure()[1]).figure.savefig(folder / "a.png"),
        )

    frame = pd.DataFrame(X).add_prefix("x").assign(kind=np.array(list("pqrs"))[y], label=y)
    frame.to_csv(folder / "table.csv", index=False)
    frame.to_parquet(folder / "table.parquet")
    frame[:5000].to_excel(folder / "table.xlsx", index=False)
    for suffix in ("csv", "parquet", "xlsx"):
        read = functools.partial(
            jc.io.read_table, folder / f"table.{suffix}", "label", categorical="kind"
        )
        yield f"read_table, {suffix}" + ", at most 5,000 rows" * (suffix == "xlsx"), read
    yield "save", lambda: jc.save(folder / "model.npz", lvq)
    yield "load", lambda: jc.load(folder / "model.npz")


def rows():
    table = {}
    for size, shape in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            for work, call in calls(*shape, Path(folder)):
                first, best = first_and_best(call, 1 if "CV" in work else 2)
                times = {f"{size}_first_ms": 1e3 * first, f"{size}_later_ms": 1e3 * best}
                table[work] = table.get(work, {"work": work}) | times
    return table.values()
