"""What all the estimators share: checking input, rescaling it, seeding and training."""

import secrets
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxcomp.core import checks
from jaxcomp.core.large_tables import Rescaled, Table, known_bounds
from jaxcomp.estimators import batches
from jaxcomp.planning.data import checked_rows
from jaxcomp.planning.scaling import moments, offset_and_scale
from jaxcomp.rules.base import Rule
from jaxcomp.training import Run
from jaxcomp.training.classes import Saveable
from jaxcomp.training.train import train

#: A table of any other type is converted to the first of these.
_KEPT_TYPES = [np.float64, np.float32, np.float16, np.int64, np.int32, np.int16, np.uint8]
#: Cells are left for `train` and `predict` to check, since they name the one at fault.
AS_NUMBERS: dict[str, Any] = {"dtype": _KEPT_TYPES, "ensure_all_finite": False}

#: `partial_fit` gathers at least this many rows for a start, and waits no longer for a class.
_FEWEST_GATHERED, _MOST_GATHERED = 30, 10_000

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
    #: The rows and labels that `partial_fit` has had, for as long as they are too few for a start.
    _gathered: tuple[np.ndarray, Any]

    #: The rules that can be asked for by name.
    _named_rules: ClassVar[Mapping[str, type[Rule]]]

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Train afresh on `[rows, features]` data."""
        self.__dict__.pop("run_", None)  # A fit that fails must not leave old weights in new units.
        self.__dict__.pop("_gathered", None)
        rows, y = self._validated(X, y, reset=True)
        rule, scaled, options = self._prepared(rows, y)
        run = train(rule, scaled, y, progress=self.verbose, **options)
        raw = moments(rows)
        run.moments = raw, (raw - [self.offset_, 0 * self.offset_]) / self.scale_
        return self._adopt(run, scaled)

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Make one update for each of `[rows, features]`, in order, from the present state.

        Schedules stretch over `steps` and then keep their last value. An unfitted estimator first
        gathers enough rows for its start and its scaling, and then learns them too.
        """
        fitted = self.__sklearn_is_fitted__()
        rows, y = self._validated(X, y, reset=not fitted and not hasattr(self, "_gathered"))
        rows = rows.astype(float, copy=False)
        if fitted:
            self._recenter(rows)
        else:
            rows, y = self._with_gathered(rows, y)
            if self._still_gathers(rows, y):
                return self
            self.run_ = self._begun(rows, y)
            self.__dict__.pop("_gathered", None)
        scaled = self._rescaled(rows)[:]
        run = self._learned(scaled, y)
        self.n_samples_seen_ += fitted * len(rows)
        return self._adopt(run, scaled)

    def rescale(self, X: ArrayLike) -> np.ndarray:
        """`[rows, features]` in the coordinates of `run_`."""
        return np.asarray(self._rows(X))

    def _rows(self, X: ArrayLike) -> Rescaled:
        """`rescale`, without a copy of the whole table."""
        if hasattr(self, "_gathered"):
            raise NotFittedError(f"{self._waiting(*self._gathered)}; give it more, or use fit")
        check_is_fitted(self)
        return self._rescaled(validate_data(self, X, reset=False, **AS_NUMBERS))

    def _prepared(self, rows: np.ndarray, y: Any) -> tuple[Rule, Rescaled, dict[str, Any]]:
        """The rule, rescaled rows and options for `train`. These rows set the scaling."""
        rule = self._make_rule(rows, y)
        self.offset_, self.scale_ = offset_and_scale(rows, self._centers(rule), self.standardize)
        self.seed_, self.n_samples_seen_ = _seed(self.random_state), len(rows)
        scaled = self._rescaled(rows)
        self._bounds = known_bounds(scaled)
        return rule, scaled, {"steps": self.steps, "seed": self.seed_} | self._options(y)

    def _with_gathered(self, rows: np.ndarray, y: Any) -> tuple[np.ndarray, Any]:
        # Only gaps and infinities can be judged before there is a scaling.
        unusable = np.where(np.isfinite(rows), 0, rows)
        checked_rows(unusable, rows.shape[1], get_tags(self).input_tags.allow_nan)
        earlier, labels = getattr(self, "_gathered", (rows[:0], None if y is None else y[:0]))
        return np.concatenate([earlier, rows]), None if y is None else np.concatenate([labels, y])

    def _still_gathers(self, rows: np.ndarray, y: Any) -> bool:
        """Whether these rows are too few for a start, in which case they are kept."""
        if not self._lacking(rows, y):
            return False
        if len(rows) >= _MOST_GATHERED and len(rows) >= self._fewest_rows():
            raise ValueError(f"{self._waiting(rows, y)}; shuffle the stream, or begin with fit")
        self._gathered = rows, y
        return True

    def _waiting(self, rows: np.ndarray, y: Any) -> str:
        return (
            f"{type(self).__name__} has had {len(rows):,} row(s) from partial_fit, and needs "
            f"{self._lacking(rows, y)} to start"
        )

    def _rescaled(self, rows: np.ndarray) -> Rescaled:
        return Rescaled(rows, self.offset_, self.scale_)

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
        return validate_data(self, X, reset=reset, **AS_NUMBERS), None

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

    def _fewest_rows(self) -> int:
        """How many rows `partial_fit` needs for a start."""
        return _FEWEST_GATHERED

    def _lacking(self, rows: np.ndarray, y: Any) -> str | None:
        """What `partial_fit` needs for a start, unless these rows will do."""
        return f"{self._fewest_rows():,} rows" if len(rows) < self._fewest_rows() else None

    def _begun(self, rows: np.ndarray, y: Any) -> Run:
        """The run of a stream that begins with these rows, before its first update."""
        rule, scaled, options = self._prepared(rows, y)
        return batches.begin(rule, scaled, y, options)

    def _learned(self, scaled: np.ndarray, y: Any) -> Run:
        """`run_` after one update for each of these rescaled rows."""
        return batches.learn(self.run_, scaled, y, self._bounds)

    def _adopt(self, run: Run, scaled: Table) -> Self:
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
