"""Maps that learn the target as one more layer (Melssen, Wehrens and Buydens 2006)."""

import dataclasses
from collections.abc import Mapping
from numbers import Real
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from jaxcomp.core import checks
from jaxcomp.core.large_tables import Rescaled, joined
from jaxcomp.driving import rowwise
from jaxcomp.estimators.base import Seed
from jaxcomp.estimators.on_a_grid import OnAGrid
from jaxcomp.estimators.predictors import Classifier, answered
from jaxcomp.planning.scaling import offset_and_scale
from jaxcomp.planning.weights import relative
from jaxcomp.rules.base import Rule
from jaxcomp.training import Run, cells
from jaxcomp.training.train import train

#: In a unit's answer, what it learned in the target's layer counts as this many of its rows.
_LEARNED = 1.0


class _SupervisedMap(OnAGrid):
    """A map that is ordered by the features and the target, and is searched by the features alone.

    Attributes:
        run_: The map without the target's layer. Its curves are those of both layers together.
    """

    target_weight: float

    def _targets(self, y: np.ndarray) -> np.ndarray:
        """`[rows, outputs]`, the target's layer."""
        raise NotImplementedError

    def _keep(self, answers: np.ndarray, y: np.ndarray) -> None:
        """Take up each unit's `[units, outputs]` answer."""
        raise NotImplementedError

    def _answers(self, attribute: str, X: ArrayLike) -> np.ndarray:
        rows = self._rows(X)
        return rowwise.of_winners(getattr(self, attribute), self.run_.predict(rows))

    def _make_rule(self, rows: np.ndarray, y: Any) -> Rule:
        if not (isinstance(self.target_weight, Real) and 0 < float(self.target_weight) < 1):
            raise ValueError(f"target_weight must lie between 0 and 1, not {self.target_weight!r}")
        rule = super()._make_rule(rows, y)
        if not getattr(rule, "is_euclidean", False):
            raise ValueError(f"{type(self).__name__} needs a rule with Euclidean distance")
        return rule

    def _trained(self, rule: Any, scaled: Rescaled, y: Any, **options: Any) -> Run:
        (rows, features), targets = scaled.shape, self._targets(y)
        weight = (
            np.ones(rows)
            if options["sample_weight"] is None
            else relative(options["sample_weight"])
        )
        both = np.hstack([joined([scaled], rows, jax.numpy.result_type(float)), targets])
        layers: dict[str, Any] = {
            "layers": [range(features), range(features, both.shape[1])],
            "layer_weights": [1 - self.target_weight, self.target_weight],
        }
        run = train(rule, both, **options, **layers)

        learned = np.nan_to_num(np.asarray(run.state.weights) * run.scale + run.offset)
        state = run.state.replace(
            weights=jax.device_put(learned[:, :features].astype(run.state.weights.dtype))
        )
        run = dataclasses.replace(run, state=state, start=None, offset=None, scale=None)
        if np.isnan(self.offset_).any():  # This marks the columns that are left out.
            run.offset, run.scale = 0 * self.offset_, np.ones(features)
        winners = run.predict(scaled)
        run.won = cells.measure(rule, state, scaled, weight, winners)
        sums = _LEARNED * learned[:, features:]
        np.add.at(sums, winners, weight[:, None] * targets)
        self._keep(sums / (_LEARNED + run.won[0][:, None]), y)
        return run


class MapClassifier(Classifier, _SupervisedMap):
    """A Kohonen map that learns the classes too, and gives a row the class of its winner.

    Source: Melssen, Wehrens and Buydens (2006).

    Args:
        rows: How many rows the grid has. By default it is square, with about `5 sqrt(n)` units for
            n training rows, up to 30 x 30.
        columns: How many columns it has. If only one of the two is given, the other equals it.
        target_weight: The classes' share of the distance during training, between 0 and 1.
        class_weight: A weight for each label in a mapping, or "balanced".
        standardize: Whether to give each feature a variance of 1, from the training rows.
        topology: As for `SelfOrganizingMap`.
        toroidal: As for `SelfOrganizingMap`.
        layers: As for `SelfOrganizingMap`.
        layer_weights: As for `SelfOrganizingMap`.
        rule: As for `SelfOrganizingMap`.
        steps: As for `SelfOrganizingMap`.
        missing: As for `SelfOrganizingMap`.
        random_state: As for `SelfOrganizingMap`.
        verbose: As for `SelfOrganizingMap`.

    Attributes:
        classes_: `[classes]`, the labels in sorted order.
        unit_shares_: `[units, classes]`, each class's share of a unit.
        unit_answers_: `[units]`, the class with the greatest share.

    Examples:
        >>> model = jc.estimators.MapClassifier(4, 6, random_state=0)
        >>> model.fit(X, y).predict(X[::50]).tolist()
        [0, 1, 2]
    """

    def __init__(
        self,
        rows: int | None = None,
        columns: int | None = None,
        *,
        target_weight: float = 0.5,
        class_weight: Mapping[Any, float] | str | None = None,
        standardize: bool = True,
        topology: str = "hexagonal",
        toroidal: bool = False,
        layers: Any = None,
        layer_weights: Any = None,
        rule: Rule | str | None = None,
        steps: int | None = None,
        missing: str = "refuse",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.rows = rows
        self.columns = columns
        self.target_weight = target_weight
        self.class_weight = class_weight
        self.standardize = standardize
        self.topology = topology
        self.toroidal = toroidal
        self.layers = layers
        self.layer_weights = layer_weights
        self.rule = rule
        self.steps = steps
        self.missing = missing
        self.random_state = random_state
        self.verbose = verbose

    def predict(self, X: ArrayLike) -> np.ndarray:
        """`[rows]`, the class of each row's winner."""
        return self._answers("unit_answers_", X)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """`[rows, classes]`, each class's share of each row's winner."""
        return self._answers("unit_shares_", X)

    def _targets(self, y: np.ndarray) -> np.ndarray:
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; it needs two or more")
        size = 32 * len(y) * len(classes)
        checks.fits_in_memory(f"a layer of {len(classes):,} classes", size, "use fewer classes")
        return (codes[:, None] == np.arange(len(classes))).astype(np.float32)

    def _keep(self, answers: np.ndarray, y: np.ndarray) -> None:
        shares, self.classes_ = answers.clip(1e-9), np.unique(y)
        self.unit_shares_ = shares / shares.sum(axis=1, keepdims=True)
        self.unit_answers_ = self.classes_[self.unit_shares_.argmax(axis=1)]


class MapRegressor(RegressorMixin, _SupervisedMap):
    """A Kohonen map that learns one or several numbers too, and gives a row those of its winner.

    Source: Melssen, Wehrens and Buydens (2006).

    Args:
        rows: How many rows the grid has. By default it is square, with about `5 sqrt(n)` units for
            n training rows, up to 30 x 30.
        columns: How many columns it has. If only one of the two is given, the other equals it.
        target_weight: The targets' share of the distance during training, between 0 and 1. Each of
            several targets counts alike, whatever its units.
        standardize: Whether to give each feature a variance of 1, from the training rows.
        topology: As for `SelfOrganizingMap`.
        toroidal: As for `SelfOrganizingMap`.
        layers: As for `SelfOrganizingMap`.
        layer_weights: As for `SelfOrganizingMap`.
        rule: As for `SelfOrganizingMap`.
        steps: As for `SelfOrganizingMap`.
        missing: As for `SelfOrganizingMap`.
        random_state: As for `SelfOrganizingMap`.
        verbose: As for `SelfOrganizingMap`.

    Attributes:
        unit_answers_: `[units]` or `[units, targets]`, each unit's prediction.

    Examples:
        >>> model = jc.estimators.MapRegressor(4, 6, random_state=0)
        >>> print(model.fit(X[:, :3], X[:, 3]).score(X[:, :3], X[:, 3]) > 0.9)
        True
    """

    def __init__(
        self,
        rows: int | None = None,
        columns: int | None = None,
        *,
        target_weight: float = 0.5,
        standardize: bool = True,
        topology: str = "hexagonal",
        toroidal: bool = False,
        layers: Any = None,
        layer_weights: Any = None,
        rule: Rule | str | None = None,
        steps: int | None = None,
        missing: str = "refuse",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.rows = rows
        self.columns = columns
        self.target_weight = target_weight
        self.standardize = standardize
        self.topology = topology
        self.toroidal = toroidal
        self.layers = layers
        self.layer_weights = layer_weights
        self.rule = rule
        self.steps = steps
        self.missing = missing
        self.random_state = random_state
        self.verbose = verbose

    def predict(self, X: ArrayLike) -> np.ndarray:
        """`[rows]` or `[rows, targets]`, the answer of each row's winner."""
        return self._answers("unit_answers_", X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of y's variance that is explained, among the rows that have any values."""
        return r2_score(**answered(self.predict(X), y, sample_weight))

    def _validated(self, X: ArrayLike, y: ArrayLike | None, reset: bool) -> tuple[np.ndarray, Any]:
        rows, y = self._checked(X, y, reset=reset, multi_output=True, y_numeric=True)
        return rows, np.asarray(y, float)

    def _targets(self, y: np.ndarray) -> np.ndarray:
        table = y.reshape(len(y), -1)
        return Rescaled(table, *offset_and_scale(table, True, True))[:].astype(np.float32)

    def _keep(self, answers: np.ndarray, y: np.ndarray) -> None:
        offset, scale = offset_and_scale(y.reshape(len(y), -1), True, True)
        self.unit_answers_ = (answers * scale + offset).reshape(-1, *y.shape[1:])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
