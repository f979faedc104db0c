"""Naming a class in a model file, and finding it again among the classes already defined.

A name from a file is only ever compared with the names of those classes. It is never imported.
"""

import importlib
import pkgutil
from collections.abc import Iterator

import jaxcomp
from jaxcomp import rules


class Saveable:
    """Marks an estimator that is wholly described by its attributes, its `run_` among them."""


def name_of(cls: type) -> dict[str, str]:
    """The class's name and module. Ours all give "jaxcomp", so that they are free to move."""
    ours = cls.__module__.partition(".")[0] == "jaxcomp"
    return {"class": cls.__name__, "module": "jaxcomp" if ours else cls.__module__}


def find(base: type, name: str, module: str) -> type:
    """The subclass of `base` that `name_of` described.

    A user's class may have moved to another module since. If it was redefined, the latest counts.
    """
    _define_ours(base)
    by_module = {name_of(cls)["module"]: cls for cls in _subclasses(base) if cls.__name__ == name}
    if module in by_module:
        return by_module[module]
    if module == "jaxcomp":
        raise ValueError(f"this jaxcomp has no {name}; upgrade jaxcomp")
    by_module.pop("jaxcomp", None)
    if len(by_module) == 1:
        return by_module.popitem()[1]
    raise ValueError(
        f"it needs the class {name} of module {module}; define or import that class first"
    )


def _define_ours(base: type) -> None:
    """The package loads lazily, so a new process has yet to define most of its classes."""
    for module in pkgutil.iter_modules(rules.__path__, f"{rules.__name__}."):
        importlib.import_module(module.name)
    if base is Saveable:
        _ = jaxcomp.estimators


def _subclasses(base: type[object]) -> Iterator[type]:
    for cls in base.__subclasses__():
        yield cls
        yield from _subclasses(cls)
