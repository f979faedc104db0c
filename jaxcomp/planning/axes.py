"""The grid of settings that a sweep's `over` describes."""

import dataclasses
import functools
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import jax
import numpy as np

from jaxcomp import schedules
from jaxcomp.grid import Grid
from jaxcomp.rules.base import Rule
from jaxcomp.schedules import Shape

_PAGES_KEPT = 512


@dataclasses.dataclass(frozen=True)
class Axes:
    """Every combination of some values of a rule's fields, numbered with the last axis fastest.

    Attributes:
        rule: The rule that supplies every other field.
        values: For each swept field, its checked values.
        names: For each swept field, what the results call each value.
    """

    rule: Rule
    values: dict[str, list[Any]]
    names: dict[str, list[Any]]

    @classmethod
    def over(cls, rule: Rule, over: Mapping[str, Any] | None) -> "Axes":
        """Check `over`: a list of values for each field, or a dict that names them."""
        if not isinstance(over, Mapping | None):
            raise TypeError(f"over must map an argument's name to its values, not be {over!r}")
        known = [n for n, v in rule.fields().items() if n != "missing" and not isinstance(v, Grid)]
        values, names = {}, {}
        for field, given in (over or {}).items():
            if field not in known:
                raise ValueError(
                    f"over names {field!r}, which {type(rule).__name__} cannot sweep; "
                    f"it has {', '.join(known)}"
                )
            if isinstance(given, str) or not isinstance(given, Collection) or not len(given):
                raise ValueError(f"over[{field!r}] must be a list or dict of values, not {given!r}")
            items = list(given.values() if isinstance(given, Mapping) else given)
            values[field] = _checked(rule, field, items)
            names[field] = list(given) if isinstance(given, Mapping) else _names(field, items)
        return cls(rule, values, names)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of values along each axis."""
        return tuple(map(len, self.values.values()))

    def __len__(self) -> int:
        return math.prod(self.shape)

    def positions(self, settings: Any) -> dict[str, Any]:
        """For each swept field, which of its values these numbered settings have."""
        along = np.unravel_index(settings, self.shape) if self.values else ()
        return dict(zip(self.values, along, strict=True))

    def __getitem__(self, setting: int) -> Rule:
        chosen = self.positions(setting).items()
        return self.rule.replace(**{field: self.values[field][index] for field, index in chosen})

    def groups(self) -> list[np.ndarray]:
        """The settings, split so that each group differs only in numbers and can share a loop."""
        group = np.zeros(len(self), int)
        for field, position in self.positions(np.arange(len(self))).items():
            setting = self.rule.is_setting(field)
            kinds = [
                -1 if setting and not isinstance(value, str | bool | tuple | None) else place
                for place, value in enumerate(self.values[field])
            ]
            group = group * len(kinds) + np.unique(kinds, return_inverse=True)[1][position]
        return [np.flatnonzero(group == number) for number in np.unique(group)]

    def candidates(self, field: str) -> list[Any]:
        """Every value that a field takes."""
        return self.values.get(field, [getattr(self.rule, field)])

    @functools.cached_property
    def page(self) -> Callable[[str, int, int, int], np.ndarray]:
        """The checked values of a field's numbered candidate, on a numbered page of some steps."""

        @functools.lru_cache(_PAGES_KEPT)
        def page(field: str, index: int, number: int, steps: int) -> np.ndarray:
            begin = min(number * schedules.PAGE, steps - 1)  # Past the end, the last value holds.
            end = min(begin + schedules.PAGE, steps)
            values = schedules.tabulate(self.candidates(field)[index], begin, end, steps)
            self.rule.check(field, values)
            return values

        return page

    def varies(self, field: str) -> bool:
        """Whether a field needs a value for each step. One that usually does always gets it."""
        default = self.rule.default(field)
        if default is None or (isinstance(default, Shape) and default.start != default.end):
            return True
        return not all(map(schedules.is_number, self.candidates(field)))


def _checked(rule: Rule, field: str, items: list[Any]) -> list[Any]:
    """The values as the rule would hold them."""

    def held(item: Any) -> Any:
        return getattr(rule.replace(**{field: item}), field)

    many = len(items) > 100 and rule.is_setting(field)
    if many and all(isinstance(item, float | Shape) for item in items):
        held(items[0])
        rule.check(field, jax.tree.leaves(items))  # All at once, which is much quicker.
        return [item if isinstance(item, Shape) else float(item) for item in items]
    return list(map(held, items))


def _names(field: str, items: list[Any]) -> list[Any]:
    if all(schedules.is_number(item) and not isinstance(item, str | None) for item in items):
        names = [np.asarray(item).item() for item in items]
        if len(set(names)) < len(names):
            raise ValueError(f"over[{field!r}] repeats a value: {names}")
        return names
    texts = [schedules.describe(item) for item in items]
    return texts if len(set(texts)) == len(texts) else [f"{n}: {t}" for n, t in enumerate(texts)]
