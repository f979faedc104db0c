"""What `jaxcomp fit` says about the model that it has saved."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from jaxcomp import metrics
from jaxcomp.cli import accuracy, outputs
from jaxcomp.cli.fitting import Trainer
from jaxcomp.cli.models import Model
from jaxcomp.io.tables.reading import Table

#: A confusion matrix with more classes than this is too large to write.
_MOST_CLASSES = 1000
_SHOWN = 7

Tables = Iterator[tuple[str, outputs.Columns]]


def report(trained: Any, trainer: Trainer, folds: int) -> Tables:
    """Print the report, and give each table to write beside the model, with its name."""
    model, table = Model.of(trained), trainer.table
    print(f"{model}, after {int(model.run.state.step):,} steps")
    if hasattr(trained, "cv_results_"):
        print(
            f"It was the best of {len(trained.cv_results_['mean'])} settings, by cross-validation"
        )
    if not model.has_prototypes:
        weights = pd.DataFrame(np.asarray(model.run.state.weights), columns=model.features)
        print(f"\nWeights:\n{weights.to_string(max_rows=32, max_cols=10)}")
        return
    if trainer.predicts:
        yield from _scores(model, trainer, folds)
    if model.run.labels is None:
        scaled = model.scaling is not None and (model.scaling[1] != 1).any()
        error = metrics.quantization_error(model, table.X, table.weight)
        unit = " scaled units" if "layer" in trainer.given else " standard deviations"
        print(f"Quantization error: {error:.4g}{unit * bool(scaled)}")
    if model.grid is not None and model.grid.units > 1:
        print(f"Topographic error: {metrics.topographic_error(model, table.X, table.weight):.2%}")

    winners = metrics.winners(model, table.X)
    if model.clusters is None:
        title = "Prototypes, in the data's own units, each above the mean of the rows that it wins"
        left, values = _prototypes(model, table, winners)
    else:
        title = "Clusters, with the means of their rows"
        groups = np.append(model.clusters, -1)[winners]
        counts, values = model.means(table.X, groups, model.clusters.max() + 1, table.weight)
        left = pd.DataFrame({"cluster": range(len(counts)), "rows": counts})
        means = dict(zip(model.features, values.T, strict=True))
        yield "profile", outputs.distinct(dict(left), means, "cluster_") | means
    if model.grid is None and model.answers is None:
        yield "profile", model.units(table)
    shown = pd.concat([left, pd.DataFrame(values, columns=model.features).iloc[:, :_SHOWN]], axis=1)
    title += f" (the first {_SHOWN} features)" * (len(model.features) > _SHOWN)
    text = shown.to_string(index=False, max_rows=32, na_rep="-", float_format="{:.6g}".format)
    print(f"\n{title}:\n{text}")


def _scores(model: Model, trainer: Trainer, folds: int) -> Tables:
    table, measured = trainer.table, model.measures
    name, y = "Root mean square error" if measured else "Accuracy", np.asarray(table.y)
    compared = accuracy.comparable(model.predict(table.X), y, table.weight)
    print(f"{name} on the training rows: {accuracy.score(*compared, measured)}", flush=True)
    try:
        if folds:
            compared = accuracy.comparable(trainer.held_out(folds), y, table.weight)
            how = f"on held-out rows, by {min(folds, len(y))}-fold cross-validation"
            print(f"{name} {how}: {accuracy.score(*compared, measured)}")
    except ValueError as error:
        print(f"There is no cross-validated score, since a fold could not be fitted: {error}")
    print(accuracy.in_context(*compared, measured, advise=trainer.class_weight is None))
    if not measured and len(np.unique(y)) <= _MOST_CLASSES:
        classes, counts = metrics.confusion(compared[1], compared[0])
        columns = {f"predicted {label}": row for label, row in zip(classes, counts.T, strict=True)}
        yield "confusion", {"true": classes.tolist()} | columns


def _prototypes(model: Model, table: Table, winners: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Two lines for each unit, its weights and the mean of its rows, and what goes before them."""
    counts, means = model.means(table.X, winners, len(model.weights), table.weight)
    about = pd.DataFrame(model.about() | {"rows": counts})
    first = about.map(lambda v: f"{v:.6g}" if isinstance(v, float) else str(v)).assign(
        **{"": "weights"}
    )
    second = pd.DataFrame("", first.index, first.columns).assign(**{"": "mean"})
    left = pd.concat([first, second]).sort_index(kind="stable").reset_index(drop=True)
    return left, np.stack([model.weights, means], axis=1).reshape(len(left), -1)
