"""Classification by the nearest labelled prototype."""

import collections
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from jaxcomp import metrics
from jaxcomp.core import checks
from jaxcomp.estimators import defaults
from jaxcomp.estimators.base import Seed
from jaxcomp.estimators.predictors import Classifier
from jaxcomp.estimators.streaming import Streaming
from jaxcomp.planning import starts, weights
from jaxcomp.rules import names
from jaxcomp.rules.base import Rule
from jaxcomp.training.view import View

#: `partial_fit` waits for this many rows of each class, until the average class has `_PATIENCE`.
_ROWS_A_CLASS, _PATIENCE = 4, 25


class NearestPrototype(Classifier):
    """A classifier whose run has labeled prototypes."""

    _named_rules: ClassVar = names.CLASSIFIERS

    @property
    def prototype_labels_(self) -> Any:
        """`[units]`, the class of each prototype."""
        return self.run_.labels

    @property
    def classes_(self) -> np.ndarray:
        """`[classes]`, the labels in sorted order."""
        return np.unique(self.prototype_labels_)

    @property
    def feature_importances_(self) -> np.ndarray:
        """`[features]` shares of what tells the classes apart: `metrics.feature_importances`."""
        check_is_fitted(self)
        return metrics.feature_importances(self)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """`[rows]`, the label of each row's nearest prototype."""
        rows = self._rows(X)
        return self.run_.predict(rows)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """`[rows, classes]` probabilities, in the order of `classes_`.

        They are `metrics.class_scores`, which are calibrated on the training rows.
        """
        rows = self._rows(X)
        return metrics.class_scores(View(self.run_), rows)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The scores of `predict_proba`; with two classes, `[rows]`, the second less the first."""
        scores = self.predict_proba(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


class LVQClassifier(NearestPrototype, Streaming):
    """Learning vector quantisation: a row gets the label of its nearest prototype.

    Source: Kohonen (1990); Sato and Yamada (1996), for the default rule.

    Args:
        n_prototypes: The total, shared out by the square root of each class's size, or a mapping
            from each label to its count. By default, about four a class.
        rule: A supervised rule, or its name in lower case. By default, a tuned `GLVQ`.
        steps: How many updates. By default, a length that suits the rule and the data.
        standardize: Whether to give each feature a variance of 1, from the training rows.
        class_weight: A weight for each label in a mapping, or "balanced" to give all classes the
            same total. It multiplies any `sample_weight`.
        missing: "ignore" leaves NaN cells out of distances and updates.
        random_state: The seed. With None, one is drawn and recorded in `seed_`.
        verbose: Whether a long fit shows a progress bar on standard error.

    Examples:
        >>> model = jc.estimators.LVQClassifier(standardize=True, random_state=0)
        >>> model.fit(X, y).predict(X[::50]).tolist()
        [0, 1, 2]
    """

    def __init__(
        self,
        n_prototypes: int | Mapping[Any, int] | None = None,
        *,
        rule: Rule | str | None = None,
        steps: int | None = None,
        standardize: bool = False,
        class_weight: Mapping[Any, float] | str | None = None,
        missing: str = "refuse",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.rule = rule
        self.steps = steps
        self.standardize = standardize
        self.class_weight = class_weight
        self.missing = missing
        self.random_state = random_state
        self.verbose = verbose

    def partial_fit(  # type: ignore[override]
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Make one update for each row. The start waits for rows of all the `classes`."""
        if not self.__sklearn_is_fitted__():
            if classes is not None or not hasattr(self, "_gathered"):
                self._awaited = [] if classes is None else np.unique(classes).tolist()
        elif classes is not None and (
            odd := set(self.classes_.tolist()) ^ set(np.unique(classes).tolist())
        ):
            raise ValueError(
                f"classes must be those that have prototypes; they differ in {odd.pop()!r}"
            )
        if isinstance(self.class_weight, Mapping) and classes is not None:
            weights.of_classes(self.class_weight, np.asarray(classes))  # It refuses a slip.
        return super().partial_fit(X, y, sample_weight)

    def _make_rule(self, rows: np.ndarray, y: Any) -> Rule:
        rule = self._named(self.rule)
        if self.rule is None:
            rule = defaults.rule(self._units(y))
        return self._prototype_rule(rule, supervised=True)

    def _options(self, y: Any) -> dict[str, Any]:
        self._units(y)
        return {"units": self.n_prototypes} | ({} if self.rule else {"steps": self._steps(y)})

    def _fewest_rows(self) -> int:
        if self.n_prototypes is None or isinstance(self.n_prototypes, Mapping):
            return super()._fewest_rows()
        return max(super()._fewest_rows(), checks.count("n_prototypes", self.n_prototypes))

    def _lacking(self, rows: np.ndarray, y: Any) -> str | None:
        seen = collections.Counter(y.tolist())
        if self._awaited and (odd := seen.keys() - self._awaited):
            raise ValueError(f"y has the label {odd.pop()!r}, but the classes are {self._awaited}")
        if too_few := super()._lacking(rows, y):
            return too_few
        asked = self.n_prototypes if isinstance(self.n_prototypes, Mapping) else {}
        labels = self._awaited or list(asked or seen)
        # A class's rows limit its prototypes, but a rare class must not hold the start up for long.
        usual = 1 if len(y) >= _PATIENCE * len(labels) else _ROWS_A_CLASS
        for label in labels:
            if seen[label] < (needed := asked.get(label, usual)):
                return f"{needed} row(s) of class {label!r}"
        return "rows of a second class" if len(seen) < 2 else None

    def _steps(self, y: Any) -> int:
        if self.steps is None:
            return defaults.steps(len(y), self._units(y))
        return checks.count("steps", self.steps)

    def _units(self, y: Any) -> int:
        try:
            return int(starts.allocate(self.n_prototypes, *np.unique(y, return_counts=True)).sum())
        except ValueError as error:
            raise ValueError(f"n_prototypes={self.n_prototypes!r} will not do: {error}") from None
