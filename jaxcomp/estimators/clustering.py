"""Codebooks and maps learned without labels."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from jaxcomp import maps, metrics
from jaxcomp.core import checks
from jaxcomp.core.large_tables import Rescaled, Table
from jaxcomp.estimators import batches, revival
from jaxcomp.estimators.base import Seed
from jaxcomp.estimators.on_a_grid import OnAGrid
from jaxcomp.estimators.prototypes import PrototypeEstimator
from jaxcomp.estimators.streaming import Streaming
from jaxcomp.planning.data import checked_rows
from jaxcomp.rules import names
from jaxcomp.rules.base import Rule
from jaxcomp.rules.quantization import WTA
from jaxcomp.rules.som import SOM
from jaxcomp.schedules import inverse_time
from jaxcomp.training import Run
from jaxcomp.training.view import View

_MANY_ROWS, _MANY_UNITS, _MANY_FEATURES = 10_000, 400, 100


class _Quantizer(ClusterMixin, PrototypeEstimator, Streaming):
    """An estimator whose answer for a row is its winning unit.

    Attributes:
        labels_: `[rows]`, what `predict` gives for the rows last trained on.
    """

    def predict(self, X: ArrayLike) -> np.ndarray:
        """`[rows]`, each row's winning unit, or its cluster on a map with `n_clusters`."""
        return self._assign(self._rows(X))

    def score(
        self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the mean distance to the winner, in `rescale`'s coordinates."""
        rows = self._rows(X)
        return -metrics.quantization_error(View(self.run_), rows, sample_weight)

    def _assign(self, scaled: Table) -> np.ndarray:
        return self.run_.predict(scaled)

    def _adopt(self, run: Run, scaled: Table, weight: Any) -> Self:
        self.run_ = run
        self.labels_ = self._assign(scaled)
        return self


class VectorQuantizer(_Quantizer):
    """A codebook learned by competition: an online counterpart of k-means.

    Unless `rule` is an instance, `partial_fit` moves a unit that the stream has left behind onto
    one of the latest rows. The default rule then becomes a `Conscience`, which keeps up better.

    Source: MacQueen (1967), for online k-means.

    Args:
        n_prototypes: The size of the codebook. By default 8, or the number of rows if less.
        rule: An unsupervised prototype rule, or one of "wta", "neuralgas" and "conscience".
        steps: How many updates. By default, a length that suits the rule and the data.
        standardize: Whether to give each feature a variance of 1, from the training rows.
        missing: "ignore" leaves NaN cells out of distances and updates.
        random_state: The seed. With None, one is drawn and recorded in `seed_`.
        verbose: Whether a long fit shows a progress bar on standard error.

    Examples:
        >>> model = jc.estimators.VectorQuantizer(2, random_state=0)
        >>> sorted(model.fit([[0], [2], [10], [12]]).prototypes_.round().ravel().tolist())
        [1.0, 11.0]
    """

    _named_rules: ClassVar = names.CODEBOOKS

    def __init__(
        self,
        n_prototypes: int | None = None,
        *,
        rule: Rule | str | None = None,
        steps: int | None = None,
        standardize: bool = False,
        missing: str = "refuse",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.rule = rule
        self.steps = steps
        self.standardize = standardize
        self.missing = missing
        self.random_state = random_state
        self.verbose = verbose

    def _make_rule(self, rows: np.ndarray, y: Any) -> Rule:
        return self._prototype_rule(self._named(self.rule), supervised=False)

    def _options(self, y: Any) -> dict[str, Any]:
        if self.n_prototypes is not None:
            checks.count("n_prototypes", self.n_prototypes)
        # A run that is this long forgets whatever Lloyd's passes had gained.
        long = self.steps is None and self.n_samples_seen_ > _MANY_ROWS
        plain = long and not isinstance(self.rule, Rule)
        return {"units": self.n_prototypes, "start": "kmeans++" if plain else "kmeans"}

    def _forget(self) -> None:
        super()._forget()
        self.__dict__.pop("_wins", None)

    def _fewest_rows(self) -> int:
        asked = 1 if self.n_prototypes is None else checks.count("n_prototypes", self.n_prototypes)
        return max(super()._fewest_rows(), asked)

    def _begun(self, rows: np.ndarray, y: Any) -> Run:
        run = super()._begun(rows, y)
        self.labels_ = run.predict(self._rescaled(rows))
        return run

    def _learned(self, scaled: np.ndarray, y: Any) -> Run:
        if isinstance(self.rule, Rule):
            return super()._learned(scaled, y)
        run, units = self.run_, self._n_features_out
        checked_rows(scaled, scaled.shape[1], getattr(run.rule, "gaps", False))
        if not hasattr(self, "_wins"):
            self._wins = revival.record(self.labels_[self.labels_ >= 0], units)
        size = revival.rows_at_once(units)
        for rows in np.split(scaled, range(size, len(scaled), size)):
            learned = batches.learn(run, rows, y, self._bounds)
            run = revival.revived(learned, rows, self._wins)
            if run is not learned and self.rule is None and isinstance(run.rule, WTA):
                run = revival.following(run)
        return run


class SelfOrganizingMap(_Quantizer, OnAGrid):
    """Kohonen's map. Units are numbered row by row.

    Source: Kohonen (1982); Wehrens and Buydens (2007), for layers.

    Args:
        rows: How many rows the grid has. By default it is square, with about `5 sqrt(n)` units for
            n training rows, up to 30 x 30.
        columns: How many columns it has. If only one of the two is given, the other equals it.
        topology: "hexagonal" or "rectangular".
        toroidal: Whether opposite edges meet.
        layers: Groups of columns, each with a set share of the distance, as for `train`.
        layer_weights: Those shares. By default they are equal.
        n_clusters: If set, the units are grouped, and `predict` gives the group of the winner.
        rule: "som", "batchsom", or a rule with a grid, which then stands for the first four.
        steps: How many updates, or passes of "batchsom". By default, a length that suits the data.
        standardize: Whether to give each feature a variance of 1, from the training rows.
        missing: "ignore" leaves NaN cells out of distances and updates.
        random_state: The seed. With None, one is drawn and recorded in `seed_`.
        verbose: Whether a long fit shows a progress bar on standard error.

    Attributes:
        unit_clusters_: `[units]`, the cluster of each unit, or None without `n_clusters`.

    Examples:
        >>> model = jc.estimators.SelfOrganizingMap(4, 6, n_clusters=3, random_state=0)
        >>> jc.maps.hits(model.fit(X), X).shape, sorted(set(model.labels_.tolist()))
        ((4, 6), [0, 1, 2])
    """

    def __init__(
        self,
        rows: int | None = None,
        columns: int | None = None,
        *,
        topology: str = "hexagonal",
        toroidal: bool = False,
        layers: Any = None,
        layer_weights: Any = None,
        n_clusters: int | None = None,
        rule: Rule | str | None = None,
        steps: int | None = None,
        standardize: bool = False,
        missing: str = "refuse",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.rows = rows
        self.columns = columns
        self.topology = topology
        self.toroidal = toroidal
        self.layers = layers
        self.layer_weights = layer_weights
        self.n_clusters = n_clusters
        self.rule = rule
        self.steps = steps
        self.standardize = standardize
        self.missing = missing
        self.random_state = random_state
        self.verbose = verbose

    def _make_rule(self, rows: np.ndarray, y: Any) -> Rule:
        rule = super()._make_rule(rows, y)
        units = vars(rule)["grid"].units
        if self.n_clusters is not None and checks.count("n_clusters", self.n_clusters) > units:
            raise ValueError(f"n_clusters is {self.n_clusters}, but there are {units} units")
        return rule

    def _trained(self, rule: Rule, scaled: Rescaled, y: Any, **options: Any) -> Run:
        own = self.steps is None and not isinstance(self.rule, Rule)
        if own and isinstance(rule, SOM) and _is_dear(rule.grid.units, *scaled.shape):
            # A radius that falls quickly at first makes as good a map in a third of the steps.
            options["steps"] = rule.default_steps(scaled.rows, rule.grid.units) // 3
            rule = rule.replace(radius=inverse_time(rule.grid.side / 2, 0.6))
        return super()._trained(rule, scaled, y, **options)

    def _assign(self, scaled: Table) -> np.ndarray:
        units = self.run_.predict(scaled)
        return units if self.unit_clusters_ is None else np.append(self.unit_clusters_, -1)[units]

    def _adopt(self, run: Run, scaled: Table, weight: Any) -> Self:
        self.unit_clusters_ = None
        if self.n_clusters is not None:
            self.unit_clusters_ = maps.cluster_units(run, self.n_clusters)
        return super()._adopt(run, scaled, weight)


def _is_dear(units: int, rows: int, features: int) -> bool:
    """Whether a map is worth hastening. A small or narrow one is quick, and would lose more."""
    return units >= _MANY_UNITS and rows > _MANY_ROWS and features >= _MANY_FEATURES
