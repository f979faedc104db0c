"""What all the estimators share: checking input, rescaling it, seeding and training."""

import secrets
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxcomp.core import checks
from jaxcomp.estimators import batches
from jaxcomp.planning.scaling import moments, offset_and_scale
from jaxcomp.rules.base import Rule
from jaxcomp.training import Run
from jaxcomp.training.classes import Saveable
from jaxcomp.training.train import train

#: Cells are left for `train` and `predict` to check, since they name the one at fault.
AS_FLOAT64: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": False}

#: The type of every estimator's `random_state`.
Seed = int | np.random.RandomState | None


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, Saveable):
    """A run, and the map from the user's rows to the coordinates in which it trained.

    Attributes:
        run_: The `Run`. Its weights are in the coordinates that `rescale` gives.
        offset_, scale_: `[features]`, such that `rescale(X)` is `(X - offset_) / scale_`.
        seed_: The seed used. Pass it as `random_state` to repeat an unseeded fit.
        n_samples_seen_: The number of rows given to `fit` and to `partial_fit` since.
    """

    rule: Rule | str | None
    steps: int | None
    standardize: bool
    random_state: Seed
    verbose: bool
    run_: Run
    n_samples_seen_: int

    #: The rules that can be asked for by name.
    _named_rules: ClassVar[Mapping[str, type[Rule]]]

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Train afresh on `[rows, features]` data."""
        return self._fit(X, y, whole=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Make one update for each of `[rows, features]`, in order, from the present state.

        Schedules stretch over `steps` and then keep their last value. On an unfitted estimator,
        this first batch also gives the start and the scaling.
        """
        fitted = self.__sklearn_is_fitted__()
        if not fitted:
            self._fit(X, y, whole=False)
        rows, y = self._validated(X, y, reset=False)
        if fitted:
            self._recenter(rows)
        scaled = self._rescaled(rows)
        run = batches.learn(self.run_, scaled, y, self._bounds)
        self.n_samples_seen_ += fitted * len(rows)
        return self._adopt(run, scaled)

    def rescale(self, X: ArrayLike) -> np.ndarray:
        """`[rows, features]` in the coordinates of `run_`."""
        check_is_fitted(self)
        return self._rescaled(validate_data(self, X, reset=False, **AS_FLOAT64))

    def _fit(self, X: ArrayLike, y: ArrayLike | None, whole: bool) -> Self:
        if self.__sklearn_is_fitted__():
            del self.run_  # A fit that fails must not leave old weights in new units.
        rows, y = self._validated(X, y, reset=True)
        rule = self._make_rule(rows, y)
        self.offset_, self.scale_ = offset_and_scale(rows, self._centers(rule), self.standardize)
        self.seed_, self.n_samples_seen_ = _seed(self.random_state), len(rows)
        scaled = self._rescaled(rows)
        self._bounds = batches.bounds(scaled)
        options = {"steps": self.steps, "seed": self.seed_} | self._options(y)
        if whole:
            run = self._train(rule, scaled, y, options)
            run.moments = moments(rows), moments(scaled)
            return self._adopt(run, scaled)
        self.run_ = batches.begin(rule, scaled, y, options)
        return self

    def _rescaled(self, rows: np.ndarray) -> np.ndarray:
        scaled = rows - self.offset_
        scaled /= self.scale_
        return scaled

    def _chosen_rule(self, *arguments: object) -> Rule:
        """`rule` itself, or the rule that it names. None names the first of `_named_rules`."""
        if isinstance(self.rule, Rule):
            return self.rule
        name = next(iter(self._named_rules)) if self.rule is None else self.rule
        checks.choice(
            "rule, unless it is an instance such as jaxcomp.LVQ1(),", name, self._named_rules
        )
        return self._named_rules[name](*arguments)

    @property
    def _n_features_out(self) -> int:
        return len(self.run_.state.weights)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "run_")

    # What each estimator fills in.

    def _validated(self, X: ArrayLike, y: ArrayLike | None, reset: bool) -> tuple[np.ndarray, Any]:
        """The rows, and the labels if the estimator has use for them."""
        return validate_data(self, X, reset=reset, **AS_FLOAT64), None

    def _make_rule(self, rows: np.ndarray, y: Any) -> Rule:
        """The rule to train, once it is known to suit this estimator."""
        raise NotImplementedError

    def _centers(self, rule: Rule) -> bool:
        """Whether to subtract the mean."""
        return True

    def _recenter(self, rows: np.ndarray) -> None:
        """Take a further batch into the offset. Prototypes need an origin that stays put."""

    def _options(self, y: Any) -> dict[str, Any]:
        """Further arguments for `train`."""
        return {}

    def _train(self, rule: Rule, scaled: np.ndarray, y: Any, options: dict[str, Any]) -> Run:
        return train(rule, scaled, y, progress=self.verbose, **options)

    def _adopt(self, run: Run, scaled: np.ndarray) -> Self:
        """Take up a run that has just learned from these rescaled rows."""
        self.run_ = run
        return self


def _seed(random_state: Seed) -> int:
    if random_state is None:
        return secrets.randbelow(checks.LARGEST_COUNT)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(checks.LARGEST_COUNT))
    if isinstance(random_state, Integral) and int(random_state) > checks.LARGEST_COUNT:
        return int(random_state) % (checks.LARGEST_COUNT + 1)  # scikit-learn's seeds have 32 bits.
    return checks.count("random_state", random_state, least=0)
