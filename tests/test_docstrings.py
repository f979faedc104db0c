"""Every public name says what its arguments are, and has an example that runs."""

import doctest
import inspect
import re

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.datasets import load_iris

import jaxcomp as jc
from experiments.manual.reference import SECTIONS, public

NAMES = {name: value for title in SECTIONS for name, value in public(title).items()}
every_name = pytest.mark.parametrize("name", NAMES)


@every_name
def test_every_argument_is_described(name):
    value = NAMES[name]
    if inspect.isclass(value) and issubclass(value, BaseException):
        return
    sections = re.findall(r"^(?:Args|Attributes):\n((?:    .*\n?)+)", inspect.getdoc(value), re.M)
    described = set(re.findall(r"^    \**(\w+):", "\n".join(sections), re.M))
    assert set(inspect.signature(value).parameters) - described == set()


@every_name
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = load_iris(return_X_y=True)
    known = {"jax": jax, "jnp": jnp, "np": np, "jc": jc, "X": X, "y": y, "__name__": "__main__"}
    example = doctest.DocTestParser().get_doctest(NAMES[name].__doc__, known, name, None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.DocTestRunner(optionflags=flags).run(example)
    plt.close("all")
    assert (failed, attempted > 0) == (0, True)
