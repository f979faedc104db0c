"""What all the estimators share: checking input, rescaling it, seeding and training."""

import secrets
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

from jaxcomp.core import checks
from jaxcomp.core.large_tables import Rescaled, Table, known_bounds
from jaxcomp.planning import categories, weights
from jaxcomp.planning.data import empty_rows
from jaxcomp.planning.layers import make_layers
from jaxcomp.planning.scaling import moments, offset_and_scale
from jaxcomp.rules.base import Rule
from jaxcomp.training import Run
from jaxcomp.training.classes import Saveable
from jaxcomp.training.train import train

#: A table of any other type is converted to the first of these.
_KEPT_TYPES = [np.float64, np.float32, np.float16, np.int64, np.int32, np.int16, np.uint8]
#: Cells are left for `train` and `predict` to check, since they name the one at fault.
_AS_NUMBERS: dict[str, Any] = {"dtype": _KEPT_TYPES, "ensure_all_finite": False}

#: The type of every estimator's `random_state`.
Seed = int | np.random.RandomState | None


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, Saveable):
    """A run, and the map from the user's rows to the coordinates in which it trained.

    Attributes:
        run_: The `Run`. Its weights are in the coordinates that `rescale` gives.
        offset_, scale_: `[features]`, such that `rescale(X)` is `(X - offset_) / scale_`.
        seed_: The seed used. Pass it as `random_state` to repeat an unseeded fit.
        n_samples_seen_: The number of rows given to `fit` and to `partial_fit` since.
        categories_: If X had columns of categories, the levels of each.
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
        empty = (
            empty_rows(table) if get_tags(self).input_tags.allow_nan else np.zeros(len(table), bool)
        )
        rows, of_table = table, self._weights(sample_weight, y, empty)
        weight = of_table
        if of_table is not None and not (kept := of_table > 0).all():
            rows, y = table[kept], None if y is None else y[kept]
            weight = weights.unless_equal(of_table[kept])
        rule, scaled, options = self._prepared(rows, y, weight)
        run = self._trained(rule, scaled, y, sample_weight=weight, progress=self.verbose, **options)
        raw, run.empty_rows = moments(rows), int(empty.sum())
        run.moments = raw, (raw - [self.offset_, 0 * self.offset_]) / self.scale_
        return self._adopt(run, scaled if rows is table else self._rescaled(table), of_table)

    def rescale(self, X: ArrayLike) -> np.ndarray:
        """`[rows, features]` in the coordinates of `run_`."""
        return np.asarray(self._rows(X))

    def _rows(self, X: ArrayLike) -> Rescaled:
        """`rescale`, without a copy of the whole table."""
        check_is_fitted(self)
        return self._rescaled(self._checked(X, reset=False))

    def _checked(self, X: Any, *y: Any, reset: bool, **options: Any) -> Any:
        """scikit-learn's `validate_data`, with features in place of any columns of categories."""
        if reset:
            self.__dict__.pop("categories_", None)
            if found := categories.found_in(X):
                self.categories_ = found
        if not hasattr(self, "categories_"):
            return validate_data(self, X, *y, reset=reset, **_AS_NUMBERS, **options)
        validate_data(self, X, *y, reset=reset, skip_check_array=True)
        X = categories.expanded(X, self.categories_, get_tags(self).input_tags.allow_nan)
        return (check_X_y if y else check_array)(X, *y, **_AS_NUMBERS, **options)

    def _weights(self, sample_weight: Any, y: Any, empty: np.ndarray) -> np.ndarray | None:
        """`[rows]`, each row's weight times its class's, or 0 if it is empty. None if all equal."""
        class_weight = getattr(self, "class_weight", None)
        weight = weights.combined(sample_weight, class_weight, y, len(empty))
        if empty.any() and not (weight := ~empty * (1.0 if weight is None else weight)).any():
            raise ValueError("X has no values in any row that has weight")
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
        coding = self._features, getattr(self, "categories_", None)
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
    def _features(self) -> list[str]:
        """A name for each feature, once any categories are coded."""
        columns = map(str, getattr(self, "feature_names_in_", range(self.n_features_in_)))
        return categories.all_features(columns, getattr(self, "categories_", None))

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
        return self._checked(X, reset=reset), None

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
