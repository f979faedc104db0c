"""One view of whatever a model file holds, for the commands that use it."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from jaxcomp.cli import inputs, outputs
from jaxcomp.grid import Grid
from jaxcomp.io.models.files import load
from jaxcomp.io.tables.reading import Table
from jaxcomp.io.tables.sheet import counted
from jaxcomp.rules.prototype import PrototypeRule
from jaxcomp.training import Run

if TYPE_CHECKING:
    from jaxcomp.estimators.base import Estimator


@dataclasses.dataclass(frozen=True)
class Model:
    """A run, with what an estimator adds to it.

    Attributes:
        run: The run, whose weights are in the coordinates that `rescale` gives.
        offset, scale: `[features]`.
        names: The features' names, or None.
        clusters: `[units]`, each unit's cluster, or None.
    """

    run: Run
    offset: np.ndarray
    scale: np.ndarray
    names: list[str] | None = None
    clusters: np.ndarray | None = None

    @classmethod
    def of(cls, saved: "Run | Estimator") -> Self:
        """The view of a run or of a fitted estimator."""
        if isinstance(saved, Run):
            features = saved.state.weights.shape[1]
            return cls(saved, np.zeros(features), np.ones(features))
        names = getattr(saved, "feature_names_in_", None)
        return cls(
            saved.run_,
            saved.offset_,
            saved.scale_,
            names=None if names is None else names.tolist(),
            clusters=getattr(saved, "unit_clusters_", None),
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
        table = inputs.read(data, reading, features=self.names or len(self.scale), keep=keep)
        if table.named != (self.names is not None):
            nameless = "the model" if table.named else data
            outputs.say(f"note: {nameless} has no feature names, so columns are taken in order")
        return table

    def rescale(self, X: np.ndarray) -> np.ndarray:
        """`[rows, features]` in the coordinates of the run."""
        return (X - self.offset) / self.scale

    @property
    def has_prototypes(self) -> bool:
        """Whether the units are points among the data, and not a Hebbian rule's directions."""
        return isinstance(self.run.rule, PrototypeRule)

    @property
    def grid(self) -> Grid | None:
        """A map's grid."""
        return getattr(self.run.rule, "grid", None)

    @property
    def features(self) -> list[str]:
        """A name for each feature."""
        return self.names or [f"feature {number}" for number in range(1, len(self.scale) + 1)]

    @property
    def weights(self) -> np.ndarray:
        """`[units, features]`: prototypes in the data's own units, or else the run's weights."""
        weights = np.asarray(self.run.state.weights)
        return weights * self.scale + self.offset if self.has_prototypes else weights

    @property
    def unscaled(self) -> Run:
        """The run with `weights` in place of its own, for drawing them."""
        return dataclasses.replace(self.run, state=self.run.state.replace(weights=self.weights))

    def places(self, units: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that say which units these are and, on a lattice, where they lie."""
        if self.grid is None or self.grid.shape is None:
            return {"unit": units}
        row, column = np.divmod(units, self.grid.shape[1])
        return {"unit": units, "row": row, "column": column}

    def units(self) -> outputs.Columns:
        """A table with a row for each unit: its place, its label or cluster, and its weights."""
        about = self.places(np.arange(len(self.run.state.weights)))
        extras = {"label": self.run.labels, "cluster": self.clusters}
        about |= {name: values for name, values in extras.items() if values is not None}
        weights = dict(zip(self.features, self.weights.T, strict=True))
        return outputs.distinct(about, weights, "unit_") | weights

    def __str__(self) -> str:
        name, units = type(self.run.rule).__name__, len(self.run.state.weights)
        if self.grid is not None and self.grid.shape is not None:
            rows, columns = self.grid.shape
            return f"{name}: a {self.grid.kind} map of {rows} x {columns} units"
        kind = "codebook" if self.run.labels is None else "classifier"
        return f"{name}: a {kind} of {counted(units, 'prototype')}"
