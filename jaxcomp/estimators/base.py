"""What all the estimators share: checking input, rescaling it, seeding and training."""

import secrets
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxcomp.core import checks
from jaxcomp.core.large_tables import Rescaled, Table, known_bounds
from jaxcomp.planning import categories, weights
from jaxcomp.planning.layers import make_layers
from jaxcomp.planning.scaling import moments, offset_and_scale
from jaxcomp.rules.base import Rule
from jaxcomp.training import Run
from jaxcomp.training.classes import Saveable
from jaxcomp.training.train import train

#: A table of any other type is converted to the first of these.
_KEPT_TYPES = [np.float64, np.float32, np.float16, np.int64, np.int32, np.int16, np.uint8]
#: Cells are left for `train` and `predict` to check, since they name the one at fault.
AS_NUMBERS: dict[str, Any] = {"dtype": _KEPT_TYPES, "ensure_all_finite": False}

#: The type of every estimator's `random_state`.
Seed = int | np.random.RandomState | None


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, Saveable):
    """A run, and the map from the user's rows to the coordinates in which it trained.

    Attributes:
        run_: The `Run`. Its weights are in the coordinates that `rescale` gives.
        offset_, scale_: `[features]`, such that `rescale(X)` is `(X - offset_) / scale_`.
        seed_: The seed used. Pass it as `random_state` to repeat an unseeded fit.
        n_samples_seen_: The number of rows given to `fit` and to `partial_fit` since.
        categories_: If X had columns of categories, the levels of each. `feature_names_in_` then
            names the features that stand for them.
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

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train afresh on `[rows, features]` data, of which each row counts by its weight."""
        self._forget()
        table, y = self._validated(X, y, reset=True)
        rows, of_table = table, self._weights(sample_weight, y, len(table))
        weight = of_table
        if of_table is not None and not (kept := of_table > 0).all():
            rows, y = table[kept], None if y is None else y[kept]
            weight = weights.unless_equal(of_table[kept])
        rule, scaled, options = self._prepared(rows, y, weight)
        run = self._trained(rule, scaled, y, sample_weight=weight, progress=self.verbose, **options)
        raw = moments(rows)
        run.moments = raw, (raw - [self.offset_, 0 * self.offset_]) / self.scale_
        return self._adopt(run, scaled if rows is table else self._rescaled(table), of_table)

    def rescale(self, X: ArrayLike) -> np.ndarray:
        """`[rows, features]` in the coordinates of `run_`."""
        return np.asarray(self._rows(X))

    def _rows(self, X: ArrayLike) -> Rescaled:
        """`rescale`, without a copy of the whole table."""
        check_is_fitted(self)
        return self._rescaled(validate_data(self, self._coded(X, False), reset=False, **AS_NUMBERS))

    def _coded(self, X: Any, reset: bool) -> Any:
        """X with features in place of any columns of categories."""
        if reset:
            self.__dict__.pop("categories_", None)
            if found := categories.found_in(X):
                self.categories_ = found
        known = getattr(self, "categories_", None)
        return categories.expanded(X, known, get_tags(self).input_tags.allow_nan) if known else X

    def _weights(self, sample_weight: Any, y: Any, rows: int) -> np.ndarray | None:
        """`[rows]`, each row's weight times its class's, unless all are the same."""
        class_weight = getattr(self, "class_weight", None)
        weight = weights.combined(sample_weight, class_weight, y, rows)
        if not weights.is_balanced(class_weight):
            return weight
        classes, codes = np.unique(y, return_inverse=True)
        factors = weights.balanced(codes, weight, len(classes))[codes]
        return weights.unless_equal(factors if weight is None else factors * weight)

    def _prepared(
        self, rows: np.ndarray, y: Any, weight: Any
    ) -> tuple[Rule, Rescaled, dict[str, Any]]:
        """The rule, rescaled rows and options for `train`. These rows set the scaling."""
        rule = self._make_rule(rows, y)
        coding = (
            getattr(self, "feature_names_in_", np.array([])).tolist(),
            getattr(self, "categories_", None),
        )
        asked = getattr(self, "layers", None), getattr(self, "layer_weights", None)
        groups = categories.blocks(*coding), make_layers(*asked, rows.shape[1], *coding)
        self.offset_, self.scale_ = offset_and_scale(
            rows, self._centers(rule), self.standardize, weight, *groups
        )
        self.seed_, self.n_samples_seen_ = _seed(self.random_state), len(rows)
        scaled = self._rescaled(rows)
        self._bounds = np.nan_to_num(known_bounds(scaled))
        return rule, scaled, {"steps": self.steps, "seed": self.seed_} | self._options(y)

    def _rescaled(self, rows: np.ndarray) -> Rescaled:
        return Rescaled(rows, self.offset_, self.scale_)

    def _named(self, rule: Rule | str | None, *arguments: object) -> Rule:
        """The rule itself, or the one that it names. None names the first of `_named_rules`."""
        if isinstance(rule, Rule):
            return rule
        name = next(iter(self._named_rules)) if rule is None else rule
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

    def _forget(self) -> None:
        """A fit that fails must not leave old weights in new units."""
        self.__dict__.pop("run_", None)

    def _validated(self, X: ArrayLike, y: ArrayLike | None, reset: bool) -> tuple[np.ndarray, Any]:
        """The rows, and the labels if the estimator has use for them."""
        return validate_data(self, self._coded(X, reset), reset=reset, **AS_NUMBERS), None

    def _make_rule(self, rows: np.ndarray, y: Any) -> Rule:
        """The rule to train, once it is known to suit this estimator."""
        raise NotImplementedError

    def _centers(self, rule: Rule) -> bool:
        """Whether to subtract the mean."""
        return True

    def _options(self, y: Any) -> dict[str, Any]:
        """Further arguments for `train`."""
        return {}

    def _trained(self, rule: Rule, scaled: Rescaled, y: Any, **options: Any) -> Run:
        """The run, given the arguments of `train`."""
        return train(rule, scaled, y, **options)

    def _adopt(self, run: Run, scaled: Table, weight: Any) -> Self:
        """Take up a run that has just learned from these rescaled rows, with any weights."""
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
