"""Principal components learned by a Hebbian rule."""

import dataclasses
from typing import Any, ClassVar, Self

import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, check_is_fitted

from jaxcomp.core import checks
from jaxcomp.core.eigen import leading_axes
from jaxcomp.core.large_tables import Rescaled, Table, by_column, known_bounds, slabs
from jaxcomp.estimators import averaging, batches
from jaxcomp.estimators.base import Seed
from jaxcomp.estimators.streaming import Streaming
from jaxcomp.planning import data
from jaxcomp.planning.weights import relative
from jaxcomp.rules import names
from jaxcomp.rules.base import Rule
from jaxcomp.rules.hebbian import Oja
from jaxcomp.rules.prototype import PrototypeRule
from jaxcomp.training import Run

_MOST_FOR_START = 1000


class HebbianPCA(Streaming):
    """Principal component analysis, one sample at a time. Unlike the bare rules, it centers.

    Unless `rule` is an instance, a stream that `partial_fit` began gets averaged components.

    Source: Sanger (1989).

    Args:
        n_components: How many components.
        rule: A Hebbian rule, or one of "sanger", "ojasubspace" and "oja" (for one component).
        steps: How many updates. By default, enough for the gaps between the data's eigenvalues.
        standardize: Whether to give each feature a variance of 1, from the training rows.
        random_state: The seed. With None, one is drawn and recorded in `seed_`.
        verbose: Whether a long fit shows a progress bar on standard error.

    Attributes:
        explained_variance_: `[components]`, each output's variance on the rows last trained on.
        explained_variance_ratio_: `[components]`, the same as shares of the total variance.

    Examples:
        >>> model = jc.estimators.HebbianPCA(2, random_state=0)
        >>> model.fit(X).explained_variance_ratio_.round(2).tolist()
        [0.92, 0.05]
    """

    _named_rules: ClassVar = names.COMPONENTS
    #: During a stream: the rule's own weights, the averaged components' variances, and its rows.
    _stream: tuple[np.ndarray, np.ndarray, int]

    def __init__(
        self,
        n_components: int = 2,
        *,
        rule: Rule | str | None = None,
        steps: int | None = None,
        standardize: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.rule = rule
        self.steps = steps
        self.standardize = standardize
        self.random_state = random_state
        self.verbose = verbose

    @property
    def components_(self) -> np.ndarray:
        """`[components, features]`, the weights in `rescale`'s coordinates, of arbitrary sign."""
        return np.asarray(self.run_.state.weights, float)

    @property
    def mean_(self) -> np.ndarray:
        """`[features]`, the mean of all the rows seen, `partial_fit`'s among them."""
        return self.offset_

    def transform(self, X: ArrayLike) -> np.ndarray:
        """`[rows, components]`, the outputs `w.x` for the centered rows."""
        rows = self._rows(X)
        return self.run_.predict(rows).astype(float)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The `[rows, features]` that `[rows, components]` outputs stand for."""
        check_is_fitted(self)
        return check_array(X) @ self.components_ * self.scale_ + self.offset_

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """`[rows]`, minus the distance from each row to what its outputs stand for."""
        rows, components = self.rescale(X), self.components_
        return -np.linalg.norm(rows - self.run_.predict(rows) @ components, axis=1)

    def _make_rule(self, rows: np.ndarray, y: Any) -> Rule:
        rule = self._named(self.rule)
        if isinstance(rule, PrototypeRule) or rule.supervised:
            raise ValueError(f"HebbianPCA needs a rule such as Sanger, not {type(rule).__name__}")
        if checks.count("n_components", self.n_components) > rows.shape[1]:
            raise ValueError(
                f"n_components is {self.n_components}, but X has only {rows.shape[1]} feature(s)"
            )
        if isinstance(rule, Oja) and self.n_components > 1:
            raise ValueError("Oja's rule finds one component; set n_components=1, or use Sanger's")
        if np.equal(*known_bounds(_without_gaps(rows))).all():
            raise ValueError(f"X has no variance to explain in its {len(rows)} sample(s)")
        return rule

    def _rescaled(self, rows: np.ndarray) -> Rescaled:
        return super()._rescaled(_without_gaps(rows))

    def _with_gathered(self, rows: np.ndarray, y: Any) -> tuple[np.ndarray, Any]:
        return super()._with_gathered(_without_gaps(rows), y)

    def _fewest_rows(self) -> int:
        return max(super()._fewest_rows(), checks.count("n_components", self.n_components) + 1)

    def _lacking(self, rows: np.ndarray, y: Any) -> str | None:
        alike = (rows == rows[0]).all()
        return super()._lacking(rows, y) or ("rows that differ" if alike else None)

    def _recenter(self, rows: np.ndarray) -> None:
        scaled = self._rescaled(rows)[:]
        data.checked_rows(scaled, rows.shape[1], gaps=False)
        seen = self.n_samples_seen_ + len(rows)
        self.offset_ = self.offset_ + self.scale_ * scaled.sum(axis=0) / seen

    def _options(self, y: Any) -> dict[str, Any]:
        return {"units": self.n_components}

    def _forget(self) -> None:
        super()._forget()
        self.__dict__.pop("_stream", None)

    def _begun(self, rows: np.ndarray, y: Any) -> Run:
        """A short stream would be over before the rule had left a random start."""
        run = super()._begun(rows, y)
        if isinstance(self.rule, Rule):
            return run
        axes = leading_axes(self._rescaled(rows)[:_MOST_FOR_START], self.n_components)[1]
        self._stream = axes[: self.n_components], np.zeros(self.n_components), 0
        run = _holding(run, self._stream[0])
        return dataclasses.replace(run, start=run.state)

    def _learned(self, scaled: np.ndarray, y: Any) -> Run:
        if not hasattr(self, "_stream"):
            return super()._learned(scaled, y)
        run, components = self.run_, self.components_
        data.checked_rows(scaled, scaled.shape[1], gaps=False)
        # `run_` shows the components, and the rule carries on from its own weights.
        weights, variances, seen = self._stream
        run = _holding(run, weights)
        for begin in range(0, len(scaled), averaging.ROWS_AT_ONCE):
            rows = scaled[begin : begin + averaging.ROWS_AT_ONCE]
            run = batches.learn(run, rows, y, self._bounds)
            weights = np.asarray(run.state.weights, float)
            components, variances = averaging.averaged(
                components, variances, seen + begin, weights, rows
            )
        self._stream = weights, variances, seen + len(scaled)
        return _holding(run, components)

    def _adopt(self, run: Run, scaled: Table, weight: Any) -> Self:
        self.run_, freedom = run, max(len(scaled) - 1, 1)
        components, outputs, total = self.components_, np.zeros(len(self.components_)), 0.0
        roots = None if weight is None else relative(weight)[:, None] ** 0.5
        for some, slab in zip(slabs(scaled), by_column(scaled), strict=True):
            slab = slab if roots is None else slab * roots[some]
            outputs += np.sum((slab @ components.T) ** 2, axis=0)
            total += np.einsum("rf,rf", slab, slab) / freedom
        self.explained_variance_ = outputs / freedom
        self.explained_variance_ratio_ = self.explained_variance_ / (total or 1)
        return self


def _holding(run: Run, weights: np.ndarray) -> Run:
    held = jax.device_put(weights.astype(run.state.weights.dtype))
    return dataclasses.replace(run, state=run.state.replace(weights=held))


def _without_gaps(rows: np.ndarray) -> np.ndarray:
    if np.isnan(rows.min()):
        row, column = np.argwhere(np.isnan(rows))[0]
        raise ValueError(
            f"X has NaN at row {row}, column {column}; HebbianPCA takes no gaps, so fill them"
        )
    return rows
