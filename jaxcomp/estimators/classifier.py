"""Classification by the nearest labelled prototype."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from jaxcomp import metrics, starts
from jaxcomp.estimators.base import AS_FLOAT64
from jaxcomp.estimators.prototypes import PrototypeEstimator
from jaxcomp.rules.base import Rule
from jaxcomp.rules.glvq import GLVQ
from jaxcomp.schedules import linear

#: Chosen by cross-validation. The rate stays above 0, so that `partial_fit` goes on learning.
_DEFAULT_RULE = GLVQ(relative_rate=linear(0.3, 0.003), steepness=12.0)
#: That rule does not drift, and gains from a longer run than other rules can stand.
_STEPS_PER_UNIT, _MOST_EPOCHS = 2500, 200


class LVQClassifier(ClassifierMixin, PrototypeEstimator):
    """Learning vector quantisation: a row gets the label of its nearest prototype.

    Args:
        n_prototypes: The total, shared out by the square root of each class's size, or a mapping
            from each label to its count. By default, about four a class.
        rule: A supervised rule, or its name in lower case. By default, a tuned `GLVQ`.
        steps: How many updates. By default, a length that suits the rule and the data.
        standardize: Whether to give each feature a variance of 1, from the training rows.
        missing: "ignore" leaves NaN cells out of distances and updates.
        random_state: The seed. With None, one is drawn and recorded in `seed_`.
        verbose: Whether a long fit shows a progress bar on standard error.
    """

    _rule_names: ClassVar = ("GLVQ", "GMLVQ", "RSLVQ", "LVQ1", "OLVQ1", "LVQ21", "LVQ3", "LFM")

    def __init__(
        self,
        n_prototypes: int | Mapping[Any, int] | None = None,
        *,
        rule: Rule | str | None = None,
        steps: int | None = None,
        standardize: bool = False,
        missing: str = "refuse",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.rule = rule
        self.steps = steps
        self.standardize = standardize
        self.missing = missing
        self.random_state = random_state
        self.verbose = verbose

    @property
    def prototype_labels_(self) -> Any:
        """`[units]`, the class of each prototype."""
        return self.run_.labels

    @property
    def classes_(self) -> np.ndarray:
        """`[classes]`, the labels in sorted order."""
        return np.unique(self.prototype_labels_)

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> Self:
        """Make one update for each row. The first batch needs rows of all the `classes`."""
        if classes is not None:
            known = self.classes_ if self.__sklearn_is_fitted__() else np.unique(y)
            if odd := set(known.tolist()) ^ set(np.unique(classes).tolist()):
                raise ValueError(
                    "classes must be those of the first batch, where prototypes start; "
                    f"they differ in {odd.pop()!r}"
                )
        return super().partial_fit(X, y)

    def predict(self, X: Any) -> np.ndarray:
        """`[rows]`, the label of each row's nearest prototype."""
        rows = self.rescale(X)
        return self.run_.predict(rows)

    def predict_proba(self, X: Any) -> np.ndarray:
        """`[rows, classes]` scores that sum to 1, in the order of `classes_`.

        They are `metrics.class_scores`, which rank rows well but are not calibrated.
        """
        rows = self.rescale(X)
        return metrics.class_scores(self.run_, rows)

    def decision_function(self, X: Any) -> np.ndarray:
        """The scores of `predict_proba`; with two classes, `[rows]`, the second less the first."""
        scores = self.predict_proba(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def _validated(self, X: Any, y: Any, reset: bool) -> tuple[np.ndarray, Any]:
        rows, y = validate_data(self, X, y, reset=reset, **AS_FLOAT64)
        check_classification_targets(y)
        return rows, y

    def _make_rule(self, rows: np.ndarray) -> Rule:
        rule = _DEFAULT_RULE if self.rule is None else self._chosen_rule()
        return self._prototype_rule(rule, supervised=True)

    def _options(self, rule: Rule, scaled: np.ndarray, y: Any) -> dict[str, Any]:
        options: dict[str, Any] = {"units": self.n_prototypes}
        classes, sizes = np.unique(y, return_counts=True)
        try:
            units = int(starts.allocate(self.n_prototypes, classes, sizes).sum())
        except ValueError as error:
            raise ValueError(f"n_prototypes={self.n_prototypes!r} will not do: {error}") from None
        if self.rule is None and self.steps is None:
            long = min(_STEPS_PER_UNIT * units, _MOST_EPOCHS * len(scaled))
            options["steps"] = max(long, rule.default_steps(scaled, units))
        return options
