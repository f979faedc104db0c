"""The first codebook of each seed and fold."""

import heapq
import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcomp.core import checks
from jaxcomp.planning import codebooks
from jaxcomp.planning.data import Data, checked_rows, encode, numbers
from jaxcomp.planning.kmeans import Group
from jaxcomp.planning.pools import Pool, Pools
from jaxcomp.planning.weights import in_proportion, unless_equal
from jaxcomp.rules.base import Rule
from jaxcomp.state import State

_DEFAULT_UNITS = 8
#: The most starts that are made together.
_AT_ONCE = 256
#: Weighted rows are repeated to make at least this many, so that their shares are nearly exact.
_FEWEST_REPEATED = 1000

#: A seed and a fold.
Source = tuple[int, int]


class Codebook(NamedTuple):
    """Where a run begins.

    Attributes:
        codes: `[units]` label codes, or None.
        memory: That of the state which this came from, or None.
        diverged: Whether the first phase that led here diverged.
    """

    weights: np.ndarray
    codes: Any = None
    memory: Any = None
    diverged: Any = False


class Starts:
    """Where a plan's runs begin.

    Attributes:
        name: The method, a first phase's rule, or "given".
    """

    name: str
    units: int

    def __call__(self, sources: Sequence[Source]) -> list[Codebook]:
        """The codebook of each seed and fold."""
        raise NotImplementedError

    def codes(self, fold: int) -> Any:
        """`[units]`, the label codes of any of a fold's codebooks, or None."""
        raise NotImplementedError


class GivenStart(Starts):
    """One codebook for every run, from a state or from `[units, features]` weights."""

    name = "given"

    def __init__(self, start: Any, rule: Rule, data: Data, units: Any) -> None:
        if hasattr(start, "state"):
            raise TypeError("to start from where a run ended, pass start=run.state")
        weights, labels, memory = start, None, None
        if isinstance(start, State):
            weights, labels, memory = start.weights, start.labels, jax.device_get(start.memory)
        weights = numbers(weights, "start")
        self.units, features = weights.shape
        if features != data.X.shape[1]:
            raise ValueError(f"the start has {features} features, but X has {data.X.shape[1]}")
        if isinstance(units, Mapping):
            raise ValueError("the start already fixes each class's units, so leave units out")
        if units not in (None, self.units):
            raise ValueError(f"units is {units}, but the start has {self.units}")
        if rule.supervised and labels is None:
            raise ValueError("the start needs labels: pass start=rule.init(weights, labels)")
        rule.count_units(self.units)
        codes = encode(np.asarray(labels), data.classes) if rule.supervised else None
        if codes is not None and codes.min() < 0:
            raise ValueError("the starts of one sweep must all have the same classes")
        self.codebook = Codebook(
            checked_rows(weights, features, False, "start").copy(), codes, memory
        )

    def __call__(self, sources: Sequence[Source]) -> list[Codebook]:
        return [self.codebook] * len(sources)

    def codes(self, fold: int) -> Any:
        return self.codebook.codes


class MadeStarts(Starts):
    """Codebooks made by a named method from each fold's training rows, a class at a time."""

    def __init__(self, name: str, rule: Rule, pools: Pools, units: Any) -> None:
        checks.choice("start", name, [*codebooks.METHODS, "pca"])
        if name == "pca" and not hasattr(rule, "grid"):
            raise ValueError(f"start='pca' is for maps, and {type(rule).__name__} has no grid")
        self.name, self._rule, self._pools, data = name, rule, pools, pools.data
        self._made: dict[Source, np.ndarray] = {}
        trains = [fold.train for fold in pools.folds]
        if rule.supervised:
            sizes = [np.bincount(data.y[rows], minlength=len(data.classes)) for rows in trains]
            # Each fold shares out one total, so that all have as many units.
            fewest = np.min(sizes, axis=0) if units is None else sizes[0]
            self.units = int(allocate(units, data.classes, fewest).sum())
            masses = (np.bincount(data.y[rows], pools.weight(n)) for n, rows in enumerate(trains))
            self._counts = [
                allocate(units or self.units, data.classes, *fold)
                for fold in zip(sizes, masses, strict=True)
            ]
        else:
            asked = None if units is None else checks.count("units", units)
            self.units = rule.count_units(asked) or min(_DEFAULT_UNITS, *map(len, trains))
        size = 64 * self.units * data.X.shape[1]
        checks.fits_in_memory(f"{self.units:,} units", size, "use fewer units")

    @property
    def kind(self) -> Hashable:
        """Equal for two of these that would make the same codebooks."""
        rule = self._rule
        counts = np.array(self._counts).tobytes() if rule.supervised else self.units
        grid = vars(rule)["grid"] if self.name == "pca" else None
        return self.name, self._pools, counts, getattr(rule, "gaps", False), grid

    def __call__(self, sources: Sequence[Source]) -> list[Codebook]:
        wanted = sorted((f, seed) for seed, f in set(sources) if (seed, f) not in self._made)
        # Each fold fills gaps with means of its own. Otherwise one table may serve them all.
        gaps = getattr(self._rule, "gaps", False)
        apart = gaps or not self._pools.together
        for _, group in itertools.groupby(wanted, lambda source: apart and source[0]):
            while some := [(seed, fold) for fold, seed in itertools.islice(group, _AT_ONCE)]:
                self._made |= zip(some, self._weights(some, gaps), strict=True)
        codes = {fold: self.codes(fold) for fold in {fold for _, fold in sources}}
        return [Codebook(self._made[seed, fold], codes[fold]) for seed, fold in sources]

    def codes(self, fold: int) -> Any:
        if not self._rule.supervised:
            return None
        return np.repeat(np.arange(len(self._counts[fold]), dtype=np.int32), self._counts[fold])

    def _weights(self, sources: list[Source], gaps: bool) -> np.ndarray:
        """`[sources, units, features]`, for folds of one pool."""
        pool = self._pools[first := sources[0][1]]
        X = _filled(pool.tables.X, pool.fold(first).train) if gaps else pool.tables.X
        groups = {fold: self._groups(pool, fold) for fold in {fold for _, fold in sources}}
        jobs = [(groups[fold], np.random.default_rng([seed, 0])) for seed, fold in sources]
        if self.name == "pca":
            return codebooks.principal_plane(X, jobs, vars(self._rule)["grid"]).astype(X.dtype)
        return codebooks.METHODS[self.name](X, jobs).astype(X.dtype)

    def _groups(self, pool: Pool, fold: int) -> list[Group]:
        rows, weight = pool.fold(fold).train, self._pools.weight(fold)

        def group(which: slice | np.ndarray, units: int) -> Group:
            own = None if weight is None else unless_equal(weight[which])
            return rows[which] if own is None else rows[which][_repeated(own, units)], units

        if not self._rule.supervised:
            return [group(slice(None), self.units)]
        y = pool.tables.y[rows]
        return [group(y == code, count) for code, count in enumerate(self._counts[fold])]


def _repeated(weight: np.ndarray, units: int) -> np.ndarray:
    """Row numbers in proportion to their weights, with at least a different row for each unit."""
    drawn = in_proportion(weight, len(weight) * -(-_FEWEST_REPEATED // len(weight)))
    return np.append(drawn, np.setdiff1d(np.argsort(-weight, kind="stable")[:units], drawn))


def allocate(
    units: Any, classes: np.ndarray, sizes: np.ndarray, masses: np.ndarray | None = None
) -> np.ndarray:
    """`[classes]`, how many prototypes each class gets: at least one, and at most one a row.

    Args:
        units: A total, shared in proportion to the square root of each class's mass; a mapping
            from each label to its count; or None for about four a class.
        classes: `[classes]` labels.
        sizes: `[classes]`, the training rows of each.
        masses: `[classes]`, the total weight of those rows. By default it is their number.
    """
    names = classes.tolist()
    if not sizes.all():
        raise ValueError(f"class {names[sizes.argmin()]!r} has too few rows to be in every fold")
    if isinstance(units, Mapping):
        return _as_asked(units, names, sizes)
    total = int(np.minimum(sizes, 4).sum()) if units is None else checks.count("units", units)
    if not len(names) <= total <= sizes.sum():
        raise ValueError(
            f"units must lie between the {len(names)} classes and the {sizes.sum()} training rows, "
            f"not {total}"
        )
    # Rounding must not decide between classes of one weight.
    roots = np.sqrt(sizes if masses is None else masses.round(6).clip(1e-6))
    counts = np.ones(len(names), int)
    claims = sorted((1.5 / roots[code], code) for code, size in enumerate(sizes) if size > 1)
    for _ in range(total - len(names)):
        _, code = heapq.heappop(claims)
        counts[code] += 1
        if counts[code] < sizes[code]:
            heapq.heappush(claims, ((counts[code] + 0.5) / roots[code], code))
    return counts


def _as_asked(units: Mapping[Any, int], names: list[Any], sizes: np.ndarray) -> np.ndarray:
    for label in units:
        if label not in names:
            raise ValueError(f"units names the label {label!r}, but the classes are {names}")
    for label, size in zip(names, sizes, strict=True):
        if label not in units:
            raise ValueError(f"units gives no count for class {label!r}")
        if checks.count(f"units[{label!r}]", units[label]) > size:
            raise ValueError(
                f"class {label!r} has {size} training rows, too few for {units[label]} prototypes"
            )
    return np.array([units[label] for label in names])


def _filled(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """X as a start sees it: with each gap filled by its column's mean over the training `rows`."""
    known = ~np.isnan(training := X[rows])
    means = np.nansum(training, axis=0) / known.sum(axis=0).clip(1).astype(X.dtype)
    return np.where(np.isnan(X), means, X)
