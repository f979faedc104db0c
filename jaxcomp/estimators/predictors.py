"""What the estimators that predict a class or a number share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets

from jaxcomp.driving import rowwise
from jaxcomp.estimators.prototypes import PrototypeEstimator


class Classifier(ClassifierMixin, PrototypeEstimator):
    """An estimator whose answer for a row is the class of its winner."""

    #: A default for the class, since the pickles of an earlier release lack it.
    class_weight: Any = None

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy, among the rows that have any values."""
        return accuracy_score(**answered(self.predict(X), y, sample_weight))

    def _validated(self, X: ArrayLike, y: ArrayLike | None, reset: bool) -> tuple[np.ndarray, Any]:
        rows, y = self._checked(X, y, reset=reset)
        check_classification_targets(y)
        return rows, y


def answered(predicted: np.ndarray, y: Any, sample_weight: Any) -> dict[str, Any]:
    """The arguments of a scikit-learn score, without the rows that got no answer."""
    if not (kept := rowwise.answered(predicted)).all():
        y, predicted = np.asarray(y)[kept], np.array(predicted[kept].tolist())
        sample_weight = None if sample_weight is None else np.asarray(sample_weight)[kept]
    return {"y_true": y, "y_pred": predicted, "sample_weight": sample_weight}
