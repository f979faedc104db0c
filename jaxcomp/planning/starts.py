"""The first codebook of each seed and fold."""

import heapq
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxcomp.core import checks
from jaxcomp.planning import codebooks
from jaxcomp.planning.data import Data, checked_rows, encode, numbers
from jaxcomp.planning.kmeans import Group
from jaxcomp.rules.base import Rule
from jaxcomp.state import State

#: `[units, features]` weights, and `[units]` label codes or None.
Codebook = tuple[np.ndarray, np.ndarray | None]

_DEFAULT_UNITS = 8
#: The most starts that are made together.
_AT_ONCE = 256


class Starts:
    """Where a plan's runs begin.

    Attributes:
        name: The method, or "given".
        memory: The memory of a state given as the start, or None.
    """

    name: str
    units: int
    memory: Any = None

    def __call__(self, sources: Sequence[tuple[int, int]]) -> list[Codebook]:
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
        weights, labels = start, None
        if isinstance(start, State):
            weights, labels, self.memory = start.weights, start.labels, start.memory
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
        self._weights = checked_rows(weights, features, False, "start").copy()
        self._codes = encode(np.asarray(labels), data.classes) if rule.supervised else None

    def __call__(self, sources: Sequence[tuple[int, int]]) -> list[Codebook]:
        return [(self._weights, self._codes)] * len(sources)

    def codes(self, fold: int) -> np.ndarray | None:
        return self._codes


class MadeStarts(Starts):
    """Codebooks made by a named method from each fold's training rows, a class at a time."""

    def __init__(
        self, name: str, rule: Rule, data: Data, units: Any, training_rows: list[np.ndarray]
    ) -> None:
        checks.choice("start", name, [*codebooks.METHODS, "pca"])
        if name == "pca" and not hasattr(rule, "grid"):
            raise ValueError(f"start='pca' is for maps, and {type(rule).__name__} has no grid")
        self.name, self._rule, self._data, self._rows = name, rule, data, training_rows
        self._made: dict[tuple[int, int], np.ndarray] = {}
        if rule.supervised:
            sizes = [np.bincount(data.y[rows], minlength=len(data.classes)) for rows in self._rows]
            self.units = int(allocate(units, data.classes, np.min(sizes, axis=0)).sum())
            self._counts = [allocate(units or self.units, data.classes, fold) for fold in sizes]
        else:
            asked = None if units is None else checks.count("units", units)
            self.units = rule.count_units(asked) or min(_DEFAULT_UNITS, *map(len, training_rows))
        size = 64 * self.units * data.X.shape[1]
        checks.fits_in_memory(f"{self.units:,} units", size, "use fewer units")

    def __call__(self, sources: Sequence[tuple[int, int]]) -> list[Codebook]:
        wanted = sorted((f, seed) for seed, f in set(sources) if (seed, f) not in self._made)
        # Each fold fills gaps with means of its own. Otherwise one table serves them all.
        gaps = getattr(self._rule, "gaps", False)
        for fold, group in itertools.groupby(wanted, lambda source: gaps and source[0]):
            X = _filled(self._data.table, self._rows[fold]) if gaps else self._data.table
            while some := [(seed, f) for f, seed in itertools.islice(group, _AT_ONCE)]:
                self._made |= zip(some, self._weights(X, some).astype(X.dtype), strict=True)
        codes = {fold: self.codes(fold) for fold in {fold for _, fold in sources}}
        return [(self._made[seed, fold], codes[fold]) for seed, fold in sources]

    def codes(self, fold: int) -> np.ndarray | None:
        if not self._rule.supervised:
            return None
        return np.repeat(np.arange(len(self._data.classes), dtype=np.int32), self._counts[fold])

    def _weights(self, X: np.ndarray, sources: list[tuple[int, int]]) -> np.ndarray:
        """`[sources, units, features]`."""
        groups = {fold: self._groups(fold) for fold in {fold for _, fold in sources}}
        jobs = [(groups[fold], np.random.default_rng([seed, 0])) for seed, fold in sources]
        if self.name == "pca":
            return codebooks.principal_plane(X, jobs, vars(self._rule)["grid"])
        return codebooks.METHODS[self.name](X, jobs)

    def _groups(self, fold: int) -> list[Group]:
        rows = self._rows[fold]
        if not self._rule.supervised:
            return [(rows, self.units)]
        y = self._data.y[rows]
        return [(rows[y == code], count) for code, count in enumerate(self._counts[fold])]


def allocate(units: Any, classes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`[classes]`, how many prototypes each class gets: at least one, and at most one a row.

    Args:
        units: A total, shared in proportion to the square root of each class's size; a mapping
            from each label to its count; or None for about four a class.
        classes: `[classes]` labels.
        sizes: `[classes]`, the training rows of each.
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
    counts = np.ones(len(names), int)
    claims = sorted((1.5 / size**0.5, code) for code, size in enumerate(sizes) if size > 1)
    for _ in range(total - len(names)):
        _, code = heapq.heappop(claims)
        counts[code] += 1
        if counts[code] < sizes[code]:
            heapq.heappush(claims, ((counts[code] + 0.5) / sizes[code] ** 0.5, code))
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
    if (empty := np.flatnonzero(np.isnan(X[rows]).all(axis=0))).size:
        raise ValueError(f"column {empty[0]} of X has no values in a fold's training rows")
    return np.where(np.isnan(X), np.nanmean(X[rows], axis=0), X)
