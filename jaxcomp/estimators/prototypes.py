"""What the estimators with prototypes share."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from jaxcomp import metrics
from jaxcomp.core import checks
from jaxcomp.estimators.base import Estimator
from jaxcomp.rules.base import Rule
from jaxcomp.rules.glvq import GMLVQ
from jaxcomp.rules.prototype import MISSING, PrototypeRule
from jaxcomp.training.view import View


class PrototypeEstimator(Estimator):
    """An estimator whose units are points in the data's space."""

    missing: str

    @property
    def prototypes_(self) -> np.ndarray:
        """`[units, features]`, in the data's own units."""
        return np.asarray(self.run_.state.weights, float) * self.scale_ + self.offset_

    def transform(self, X: ArrayLike) -> np.ndarray:
        """`[rows, units]`, each row's distance to each prototype, in `rescale`'s coordinates."""
        rows = self._rows(X)
        return metrics.distances(View(self.run_), rows).astype(float)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """`[rows]`, minus each row's distance to its winner. The lowest mark the oddest rows."""
        rows = self._rows(X)
        return -metrics.errors(View(self.run_), rows).astype(float)

    def _prototype_rule(self, rule: Rule, supervised: bool) -> PrototypeRule:
        if not isinstance(rule, PrototypeRule) or rule.supervised != supervised:
            usual = next(iter(self._named_rules.values()))
            raise ValueError(
                f"{type(self).__name__} needs a rule such as {usual.__name__}, "
                f"not {type(rule).__name__}"
            )
        checks.choice("missing", self.missing, MISSING)
        return rule.replace(missing="ignore") if self.missing == "ignore" else rule

    def _centers(self, rule: Rule) -> bool:
        """Only where it changes no distance: an angle or a dot product depends on the origin."""
        return isinstance(rule, GMLVQ) or (isinstance(rule, PrototypeRule) and rule.is_euclidean)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = "ignore" in (
            self.missing,
            getattr(vars(self).get("rule"), "missing", None),
        )
        return tags
