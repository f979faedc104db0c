"""Whatever a model file holds, for the commands that use it."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from jaxcomp import metrics
from jaxcomp.cli import inputs, outputs
from jaxcomp.driving import rowwise
from jaxcomp.grid import Grid
from jaxcomp.io.models.files import load
from jaxcomp.io.tables.reading import Table
from jaxcomp.io.tables.sheet import counted
from jaxcomp.planning.categories import columns_of
from jaxcomp.training.view import View


@dataclasses.dataclass(frozen=True)
class Model(View):
    """A saved run or estimator, which reads its rows from files and lists its units in tables.

    Attributes:
        answers: `[units]` or `[units, targets]`, the label or number that each unit predicts.
        shares: For a map of classes, each label and its `[units]` shares.
    """

    answers: np.ndarray | None = None
    shares: dict[Any, np.ndarray] | None = None

    @classmethod
    def of(cls, model: Any) -> Self:
        view = super().of(model)
        if view is model:
            return view
        shares = getattr(model, "unit_shares_", None)
        return dataclasses.replace(
            view,
            answers=getattr(model, "unit_answers_", view.run.labels),
            shares=None if shares is None else dict(zip(model.classes_, shares.T, strict=True)),
        )

    @property
    def measures(self) -> bool:
        """Whether the answers are numbers, and not classes."""
        return self.answers is not None and self.run.labels is None and self.shares is None

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Each row's label, number, cluster, unit or outputs. An empty row gets None or NaN."""
        found = dataclasses.replace(self.run, labels=None, diverged=False).predict(self.rows(X))
        if not self.has_prototypes and self.answers is None:
            return found
        answers = self.clusters if self.answers is None else self.answers
        return rowwise.of_winners(
            np.arange(len(self.weights)) if answers is None else answers, found
        )

    @classmethod
    def load(cls, path: Path, reading: inputs.Reading) -> Self:
        """The model in a file. It takes rows with gaps if it trained on them, or if asked to."""
        model = cls.of(load(path))
        if reading.missing is None:
            return model
        rule = model.run.rule
        if not model.has_prototypes:
            raise ValueError(f"{type(rule).__name__} cannot leave gaps out; omit --missing")
        run = dataclasses.replace(model.run, rule=rule.replace(missing=reading.missing))
        return dataclasses.replace(model, run=run)

    def read(self, data: str, reading: inputs.Reading, keep: Sequence[str] = ()) -> Table:
        """The rows of DATA, with this model's features in this model's order."""
        if getattr(self.run.rule, "gaps", False):
            reading = dataclasses.replace(reading, missing="ignore")
        like = self.run.source
        if like is None and self.categories:  # It learned from a DataFrame.
            like = {
                "features": columns_of(self.features, self.categories),
                "categories": self.categories,
            }
        if self.measures and reading.label is not None:
            reading = dataclasses.replace(reading, label=None, target=reading.label)
        table = inputs.read(
            data, reading, features=self.names or len(self.features), like=like, keep=keep
        )
        if table.named != (like or {}).get("named", self.names is not None):
            nameless = "the model" if table.named else data
            outputs.say(f"note: {nameless} has no feature names, so columns are taken in order")
        return table

    @property
    def grid(self) -> Grid | None:
        """A map's grid."""
        return getattr(self.run.rule, "grid", None)

    @property
    def features(self) -> list[str]:
        """A name for each feature."""
        numbers = range(1, self.run.state.weights.shape[1] + 1)
        return list(self.names or (f"feature {number}" for number in numbers))

    def places(self, units: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that say which units these are and, on a lattice, where they lie."""
        if self.grid is None or self.grid.shape is None:
            return {"unit": units}
        row, column = np.divmod(units, self.grid.shape[1])
        return {"unit": units, "row": row, "column": column}

    def about(self) -> dict[str, np.ndarray]:
        """The columns that give each unit's place, and its label or cluster."""
        extras = {"label": self.answers, "cluster": self.clusters}
        if self.measures:
            extras = outputs.numbered("prediction", self.answers)
        known = {name: values for name, values in extras.items() if values is not None}
        return self.places(np.arange(len(self.run.state.weights))) | known

    def units(self, table: Table | None = None) -> outputs.Columns:
        """A table with a row for each unit: `about` it, its weights, and the mean of its rows."""
        weights = dict(zip(self.features, self.weights.T, strict=True))
        columns = outputs.distinct(self.about(), weights, "unit_") | weights
        if table is None or not self.has_prototypes:
            return columns
        counts, means = self.means(
            table.X, metrics.winners(self, table.X), len(self.weights), table.weight
        )
        won = {"rows": counts} | {f"mean_{name}": means[:, k] for k, name in enumerate(weights)}
        return columns | outputs.distinct(won, columns, "unit_")

    @staticmethod
    def means(
        X: np.ndarray, groups: np.ndarray, count: int, weight: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """The size of each of `count` groups of rows, and their means, or NaN without values."""
        import pandas as pd  # Slow to import, and `predict` can do without it.

        frame, scale = pd.DataFrame(X, copy=False), 1 if weight is None else weight[:, None]
        sums, masses = ((t * scale).groupby(groups).sum() for t in (frame, frame.notna()))
        means = (sums / masses).reindex(range(count))
        return np.bincount(groups + 1, minlength=count + 1)[1:], means.to_numpy()

    def __str__(self) -> str:
        name, units = type(self.run.rule).__name__, len(self.run.state.weights)
        if self.grid is not None and self.grid.shape is not None:
            rows, columns = self.grid.shape
            return f"{name}: a {self.grid.kind} map of {rows} x {columns} units"
        if not self.has_prototypes:
            return f"{name}: a projection on {counted(units, 'component')}"
        kind = "codebook" if self.run.labels is None else "classifier"
        return f"{name}: a {kind} of {counted(units, 'prototype')}"
