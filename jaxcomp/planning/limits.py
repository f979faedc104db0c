"""Refusing, before any work, a job that only a slip would ask for."""

from jaxcomp.planning.data import Data
from jaxcomp.planning.starts import Starts
from jaxcomp.rules.base import Rule
from jaxcomp.rules.som import Map

#: Operations on one weight, of which a core does some tens of billions a second.
_MOST_WORK = 1e15
#: What choosing among the units costs for each, as a number of features.
_OVERHEAD = 10
#: Past this, a k-means start takes minutes and measuring a map takes hours, whatever the steps.
_MOST_SPARE_UNITS = 2_000_000
#: With more classes than the first, comparisons of a row with a prototype are held to the second.
_MANY_CLASSES, _MOST_COMPARISONS = 20_000, 10**11


def check_size(rule: Rule, data: Data, starts: Starts, steps: int, by_default: bool) -> None:
    """Refuse too many units or classes, or `steps` that came `by_default` and would take hours."""
    units, rows, features = starts.units, data.given, data.X.shape[1]
    if units > max(rows, _MOST_SPARE_UNITS) and (isinstance(rule, Map) or starts.name == "kmeans"):
        raise ValueError(
            f"{units:,} units are too many for {rows:,} rows: the limit is {_MOST_SPARE_UNITS:,}, "
            "or one a row; use fewer units"
        )
    if rule.supervised and len(data.classes) > _MANY_CLASSES and steps * units > _MOST_COMPARISONS:
        raise ValueError(
            f"the labels have {len(data.classes):,} classes in {rows:,} rows, like an identifier "
            f"or a measurement. The limit is {_MANY_CLASSES:,} classes or, for {units:,} units, "
            f"{_MOST_COMPARISONS // units:,} steps; choose other labels, or give fewer steps"
        )
    work = steps * units * (features + _OVERHEAD) * (rows + units if rule.batch else 1)
    if by_default and work > _MOST_WORK:
        raise ValueError(
            f"{units:,} units get {steps:,} steps by default, which would take many hours: "
            f"{work:.1e} operations, where the limit is {_MOST_WORK:.0e}; use fewer units, "
            "or give steps yourself"
        )
