"""The API reference: a page for each public namespace, from the docstrings."""

import importlib
import inspect

#: Each page's title, and the modules whose public names it holds.
SECTIONS = {
    "Rules": ["jaxcomp"],
    "Training and sweeps": ["jaxcomp"],
    "Estimators": ["jaxcomp.estimators"],
    "Metrics and maps": ["jaxcomp.metrics", "jaxcomp.maps"],
    "Plots": ["jaxcomp.plots"],
    "Files": ["jaxcomp.io"],
    "Theory": [f"jaxcomp.theory.{name}" for name in ("hebbian", "lvq", "maps", "quantization")],
}
_OF_RULES = "jaxcomp.rules", "jaxcomp.schedules", "jaxcomp.grid", "jaxcomp.state", "jaxcomp.core"

PRELUDE = """
The examples on this page begin with these lines:

```python
import jax
import jax.numpy as jnp
import numpy as np
from sklearn.datasets import load_iris

import jaxcomp as jc

X, y = load_iris(return_X_y=True)
```
"""


def public(title):
    """The functions and classes on one page, by the names under which users know them."""
    found = {}
    for module in map(importlib.import_module, SECTIONS[title]):
        own = [
            n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        for name in getattr(module, "__all__", own):
            value = getattr(module, name)
            if name.startswith("_") or not (inspect.isroutine(value) or inspect.isclass(value)):
                continue
            if module.__name__ != "jaxcomp" or value.__module__.startswith(_OF_RULES) == (
                title == "Rules"
            ):
                found[f"{module.__name__}.{name}"] = value
    return found


def page(title):
    """The Markdown from which mkdocstrings makes a page."""
    entries = [
        f"::: {value.__module__}.{value.__name__}\n    options:\n"
        f"      heading: {name.replace('jaxcomp.', 'jc.', 1)}\n      toc_label: {name.split('.')[-1]}\n"
        for name, value in public(title).items()
    ]
    return "\n".join([f"# {title}", PRELUDE, *entries])
