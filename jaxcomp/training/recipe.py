"""A sweep's rules and values as text, so that results from a file can give them back."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxcomp import schedules
from jaxcomp.planning.axes import Axes, arguments, field_for
from jaxcomp.planning.study import Study
from jaxcomp.rules.base import Rule
from jaxcomp.training.as_json import Decoder, Encoder
from jaxcomp.training.journal import pack, unpack

#: The most values of Optax schedules that results hold, in all.
_MOST_TABULATED = 2**24


def write(study: Study, curves: list[list[str]]) -> dict[str, str]:
    """The attributes that hold the recipe, given the curves of each plan.

    A value that cannot be stored leaves the reason in its place.
    """
    axes, data, steps = study.axes, study.plans[0].data, study.checkpoints[-1]
    pages = study.plans[0].settings.pages
    fields = {"rate", *(name for rule in axes.rules for name in rule.fields())}

    def tabulate(schedule: schedules.Schedule, name: str) -> np.ndarray:
        if sum(array.size for array in encoder.arrays) + steps > _MOST_TABULATED:
            raise TypeError(f"its {name} had too many values to keep; named schedules need none")
        return np.concatenate(
            [pages(schedule, n, steps) for n in range(-(-steps // schedules.PAGE))]
        )

    def stored(value: object, name: str = "") -> object:
        value = _with_plain_numbers(value)
        try:
            meant = ((rule, field_for(rule, name)) for rule in axes.rules)
            setting = any(
                field in rule.fields() and rule.is_setting(field) for rule, field in meant
            )
            return encoder(
                tabulate(value, name) if setting and schedules.is_function(value) else value
            )
        except TypeError as error:
            return {"lost": str(error)}

    of_rules: list[set[str]] = [set() for _ in axes.rules]
    for numbers, names in zip(study.numbers, curves, strict=True):
        of_rules[axes.positions(numbers[:1])["rule"][0]].update(names)
    encoder = Encoder(tabulate)
    recipe = {
        "labels": axes.labels,
        "rules": [stored(rule) for rule in axes.rules],
        "values": {n: [stored(v, n) for v in axes.values[n]] for n in axes.values if n in fields},
        "listed": axes.listed and {name: column.tolist() for name, column in axes.listed.items()},
        "lacks": [[n for n in axes.values if n not in arguments(rule)] for rule in axes.rules],
        "curves": [sorted(names) for names in of_rules],
        "classes": stored(data.classes),
        "columns": data.columns,
        "categories": data.categories,
    }
    arrays = pack({str(number): array for number, array in enumerate(encoder.arrays)})
    return {"recipe": json.dumps(recipe), "recipe_arrays": base64.b64encode(arrays).decode()}


def _with_plain_numbers(value: object) -> object:
    """A number or a named schedule without NumPy scalars, which would each be a stored array."""
    if isinstance(value, schedules.Shape):
        return value.bind(**{n: _with_plain_numbers(v) for n, v in value.fields().items()})
    return value.item() if isinstance(value, np.number) else value


class Recipe:
    """The recipe in some results' attributes.

    Attributes:
        labels: For each dimension of settings, its labels before any selection.
        lacks: For each rule, the swept arguments that it does not take.
        curves: For each rule, the curves that it recorded.
    """

    def __init__(self, attributes: Mapping[Any, Any]) -> None:
        if "recipe" not in attributes:
            raise ValueError(
                "these results do not hold their rules: they are of format version 1, or have "
                "lost their attributes"
            )
        self._recipe, self._packed = json.loads(attributes["recipe"]), attributes["recipe_arrays"]
        self.labels: dict[str, list[Any]] = self._recipe["labels"]
        self.lacks: list[list[str]] = self._recipe["lacks"]
        self.curves: list[list[str]] = self._recipe["curves"]
        self.columns = self._recipe["columns"] and tuple(self._recipe["columns"])
        levels = self._recipe.get("categories") or {}
        self.categories = {name: tuple(each) for name, each in levels.items()} or None

    @property
    def classes(self) -> Any:
        """The labels in sorted order and in the type that y had, or None."""
        return self._decoded(self._recipe["classes"])

    def rule(self, chosen: Mapping[str, Any], steps: int) -> Rule:
        """The rule at these labels, for a run of that many steps."""
        listed = self._recipe["listed"]
        axes = Axes([], self.labels, {}, listed and {n: np.array(v) for n, v in listed.items()})
        place = [labels.index(chosen[name]) for name, labels in self.labels.items()]
        positions = axes.positions(
            np.array([np.ravel_multi_index(place, axes.shape) if place else 0])
        )
        rule = self._decoded(self._recipe["rules"][positions["rule"][0]])
        fields = rule.fields() | {
            field_for(rule, name): self._decoded(values[positions[name][0]])
            for name, values in self._recipe["values"].items()
            if field_for(rule, name) in rule.fields() and positions[name][0] >= 0
        }
        # A function was tabulated for the longest run.
        listed = (n for n, v in fields.items() if rule.is_setting(n) and isinstance(v, np.ndarray))
        return rule.replace(**fields | {name: fields[name][:steps] for name in listed})

    def _decoded(self, node: Any) -> Any:
        if isinstance(node, dict) and "lost" in node:
            raise ValueError(f"the results could not keep all of this setting: {node['lost']}")
        return Decoder(list(unpack(base64.b64decode(self._packed)).values()))(node)
