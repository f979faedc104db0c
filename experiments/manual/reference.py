"""The API reference: a page for each public namespace, from the docstrings."""

import importlib
import inspect
import json

from jaxcomp import Rule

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
#: The rules whose methods are listed, since users override them.
_BASES = "Rule", "PrototypeRule", "GainRule", "HebbianRule"
_OF_ESTIMATORS = ["fit", "partial_fit", "predict", "predict_proba", "transform", "score_samples"]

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
    return "\n".join([f"# {title}", PRELUDE, *(_entry(*pair) for pair in public(title).items())])


def _entry(name, value):
    options = {"heading": name.replace("jaxcomp.", "jc.", 1), "toc_label": name.split(".")[-1]}
    if name.startswith("jaxcomp.estimators"):
        options["inherited_members"] = _OF_ESTIMATORS
    elif inspect.isclass(value) and issubclass(value, Rule) and value.__name__ not in _BASES:
        options["members"] = ["loss"] if "loss" in vars(value) else False
    return f"::: {value.__module__}.{value.__name__}\n    options: {json.dumps(options)}\n"
