"""The numbers and schedules in which the runs of one plan differ."""

import collections
import dataclasses
import threading
from typing import Any

import jax
import numpy as np

from jaxcomp import schedules
from jaxcomp.rules.base import Rule
from jaxcomp.schedules import Schedule, Shape

_PAGES_KEPT = 512
_FEW_SETTINGS = 64


class Pages:
    """The latest pages of one job's schedules. The next job evaluates its functions afresh."""

    def __init__(self) -> None:
        self._kept: collections.OrderedDict[Any, np.ndarray] = collections.OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, schedule: Schedule, number: int, steps: int) -> np.ndarray:
        """A schedule's values on a numbered page. Past the end, it is the last value alone."""
        begin = min(number * schedules.PAGE, steps - 1)
        end = min(begin + schedules.PAGE, steps)
        key = id(schedule), begin, end  # The job holds its schedules, which need not be hashable.
        if (page := self._kept.get(key)) is None:
            page = schedules.tabulate(schedule, begin, end, steps)
            with self._lock:
                self._kept[key] = page
                if len(self._kept) > _PAGES_KEPT:
                    self._kept.popitem(last=False)
        return page


@dataclasses.dataclass(frozen=True)
class Settings:
    """Some versions of one rule.

    Attributes:
        rule: One of them. It supplies every field that is not in `values`.
        values: For each field that differs, the values that it takes.
        chosen: For each such field, `[count]`, which of them each version has.
    """

    rule: Rule
    values: dict[str, list[Schedule]] = dataclasses.field(default_factory=dict)
    chosen: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    count: int = 1
    pages: Pages = dataclasses.field(default_factory=Pages)

    def candidates(self, field: str) -> list[Schedule]:
        """Every value that a field takes."""
        return self.values.get(field, [getattr(self.rule, field)])

    def varies(self, field: str) -> bool:
        """Whether a field needs a value for each step.

        Among few settings, one that usually does always gets it, which saves a compilation.
        """
        default = self.rule.default(field)
        usually = default is None or (isinstance(default, Shape) and default.start != default.end)
        if usually and self.count <= _FEW_SETTINGS:
            return True
        return not all(map(schedules.is_number, self.candidates(field)))

    def page(self, field: str, index: int, number: int, steps: int) -> np.ndarray:
        """The checked values of a field's numbered candidate, on a numbered page."""
        values = self.pages(self.candidates(field)[index], number, steps)
        self.rule.check(field, values)
        return values

    def lengths(self) -> list[tuple[str, int]]:
        """The field and length of each schedule that is an array."""
        each = ((field, v) for field in self.rule.settings() for v in self.candidates(field))
        return [(field, len(v)) for field, v in each if isinstance(v, np.ndarray)]

    def check_functions(self, steps: int) -> None:
        """Check both ends of each Optax schedule. The steps between are checked when reached."""
        for field in self.rule.settings():
            for index, schedule in enumerate(self.candidates(field)):
                for number in (
                    {0, (steps - 1) // schedules.PAGE} if schedules.is_function(schedule) else ()
                ):
                    self.page(field, index, number, steps)


def as_held(rule: Rule, field: str, items: list[Any]) -> list[Any]:
    """Values for a field, checked and as the rule would hold them."""

    def held(item: Any) -> Any:
        return getattr(rule.replace(**{field: item}), field)

    many = len(items) > 100 and rule.is_setting(field)
    if many and all(isinstance(item, float | Shape) for item in items):
        held(items[0])
        rule.check(field, jax.tree.leaves(items))  # All at once, which is much quicker.
        return [item if isinstance(item, Shape) else float(item) for item in items]
    return list(map(held, items))
