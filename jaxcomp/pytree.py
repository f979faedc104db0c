"""The base of rules, schedules, grids and states: a frozen dataclass that JAX can trace."""

import copy
import dataclasses
from collections.abc import Iterable
from typing import Any, ClassVar, Self, dataclass_transform

import jax

_SIZE_ANNOTATIONS = (int, int | None, "int", "int | None")


@dataclass_transform(frozen_default=True, eq_default=False)
class Pytree:
    """Subclasses become frozen dataclasses and pytrees, with no decorator.

    Numbers and arrays are traced, so a new value never causes a compilation. Strings, booleans,
    tuples, functions and fields annotated `int` are static.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False)(cls)
        jax.tree_util.register_pytree_with_keys(cls, cls._flatten, cls._unflatten)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed, checked as the constructor would."""
        return dataclasses.replace(self, **changes)

    def bind(self, **changes: Any) -> Self:
        """A copy with some fields changed and no check, for use under a trace."""
        bound = copy.copy(self)
        vars(bound).update(changes)
        return bound

    def fields(self) -> dict[str, Any]:
        """The fields' values, by name."""
        return {name: vars(self)[name] for name in self.__dataclass_fields__ if name in vars(self)}

    def is_static(self, name: str) -> bool:
        """Whether this field is part of the structure, and so of the compiled program."""
        value = getattr(self, name)
        return (
            isinstance(value, str | bool | tuple)
            or (callable(value) and not isinstance(value, Pytree))
            or self.__dataclass_fields__[name].type in _SIZE_ANNOTATIONS
        )

    def _flatten(self) -> tuple[list[tuple[Any, Any]], Any]:
        fields = self.fields()
        static = {name: fields.pop(name) for name in list(fields) if self.is_static(name)}
        children = [(jax.tree_util.GetAttrKey(name), value) for name, value in fields.items()]
        return children, (tuple(fields), tuple(static.items()))

    @classmethod
    def _unflatten(cls, structure: Any, children: Iterable[Any]) -> Self:
        names, static = structure
        tree = object.__new__(cls)
        vars(tree).update(static, **dict(zip(names, children, strict=True)))
        return tree
