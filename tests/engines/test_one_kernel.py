"""A CPU's training loops compile to whole kernels, with every core visible."""

import re
import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxcomp as jc
from jaxcomp import engines
from jaxcomp.core import compiling, devices, xla

GRID = jc.Grid.hexagonal(6, 7)
Y = np.arange(200) % 3


@pytest.mark.parametrize(
    ("engine", "rule", "features", "units", "runs"),
    [
        ("wide", jc.LVQ3(0.01), 4, 9, 48),
        ("wide", jc.LVQ21(0.01), 4, 30, 48),
        ("wide", jc.GLVQ(0.01), 4, 9, 48),
        ("columns", jc.OLVQ1(0.01), 16, 42, 1),
        ("columns", jc.SOM(GRID), 16, 42, 1),
        ("columns", jc.NeuralGas(), 16, 42, 1),
        ("plain", jc.LVQ21(0.01), 16, 42, 1),
        ("plain", jc.GMLVQ(0.01), 16, 42, 1),
        ("auto", jc.LGMLVQ(0.01), 20, 4, 1),
        ("auto", jc.GMLVQ(0.01, regularization=0.01), 20, 4, 2),
        ("plain", jc.Sanger(), 16, 4, 1),
        ("stacked", jc.Oja(), 64, 1, 32),
        ("blocked", jc.LVQ21(0.01), 100, 42, 1),
        ("blocked", jc.SOM(GRID), 100, 42, 1),
        ("ganged", jc.LVQ21(0.01), 64, 42, 16),
        ("ganged", jc.LVQ3(0.01, distance="cosine"), 64, 42, 48),
        ("pruned", jc.LVQ3(0.01), 16, 42, 48),
        ("pruned", jc.GLVQ(0.01), 70, 150, 48),
        ("pruned", jc.WTA(distance="cosine"), 16, 42, 48),
        ("wide", jc.Oja(), 20, 1, 48),
        ("ganged", jc.Sanger(0.001), 64, 2, 48),
        ("blocked", jc.GMLVQ(0.01), 20, 42, 1),
        ("blocked", jc.SOM(GRID, distance="cosine"), 18, 42, 1),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, jc.Rule) else None,
)
def test_no_step_is_dispatched_operation_by_operation(
    tmp_path, monkeypatch, engine, rule, features, units, runs
):
    """XLA writes an object file for each kernel, and names it for what it holds."""
    program = compiled(tmp_path, monkeypatch, engine, rule, features, units, runs)
    kernels = "".join(bodies_in_kernels(program))
    # Every loop's counter has the same code, and the outermost's file may be named for any of them.
    inside = set(re.findall(r"%([\w.-]+) = (?!s32\[\] )[^\n]* fusion\(", kernels))
    files = [path.name.partition("obj-file.")[2] for path in tmp_path.glob("*advance*.o")]
    apart = inside & {
        re.sub(r"^__compute_module_|(_kernel_module)?\.o$", "", name) for name in files
    }
    assert files
    assert " while(" in kernels
    assert len(inside) >= 2
    assert not apart, f"jax {jax.__version__} broke the loop up"


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("engine", ["pruned", "wide"])
def test_no_step_copies_all_the_weights(tmp_path, monkeypatch, engine, distance):
    program = compiled(tmp_path, monkeypatch, engine, jc.LVQ3(0.01, distance=distance), 20, 42, 64)
    loops = "".join(bodies_within(program, r"body=%([\w.-]+)"))
    assert "f32[42,20," in loops
    assert not re.search(r"= f32\[42,20,\S* copy\(", loops)
    assert "= f32[20,42," not in loops


def test_no_step_copies_a_learned_metric(tmp_path, monkeypatch):
    program = compiled(tmp_path, monkeypatch, "blocked", jc.GMLVQ(0.01), 128, 42, 1)
    made = re.findall(
        r"= f32\[128,128\]\S* (copy|fusion)\(", "".join(set(bodies_in_kernels(program)))
    )
    assert sorted(made) == ["copy", "fusion"]  # Once on entering the kernel, and then each turn.


def test_the_compiler_cannot_see_through_a_value_that_is_to_be_stored(monkeypatch):
    monkeypatch.setattr(xla, "tuning", lambda: True)
    stored = jax.jit(lambda x: xla.in_memory(2 * x) + 1)
    assert " while(" in stored.lower(np.ones(4)).compile().as_text()
    assert stored(np.array([np.nan, 1, -np.inf]))[1] == 3


def test_a_small_product_of_awkward_shape_compiles():
    """With some options, jaxlib 0.10 works on this one until memory runs out."""
    program = (
        "import numpy as np; from jaxcomp.core import compiling, xla; "
        "print(compiling.jit(xla.product)(np.ones((18, 16), 'f4'), np.ones((16, 27), 'f4')).sum())"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], timeout=45)
    assert float(printed) == 18 * 16 * 27


def compiled(folder, monkeypatch, engine, rule, features, units, runs):
    """The text of an engine's optimised program, which XLA writes to the folder."""
    options = compiling._CPU_OPTIONS | {"xla_dump_to": str(folder)}
    assert compiling._accepts_options()
    monkeypatch.setattr(compiling, "_CPU_OPTIONS", options)
    monkeypatch.setattr(engines, "compiled", compiling.jit(engines._advance, static_argnums=0))
    X = np.random.default_rng(0).normal(size=(len(Y), features))
    over = {"learning_rate": np.linspace(0.001, 0.002, runs)}
    with devices.host():
        jc.sweep(rule, X, Y, over=over, units=units, steps=5, curves=[], engine=engine, tile=runs)
    (program,) = folder.glob("*advance*after_optimizations.txt")
    return program.read_text()


def computations(text):
    return dict(re.findall(r"^(?:ENTRY )?%([\w.-]+) [^\n]*\{\n(.*?)^\}", text, re.M | re.S))


def bodies_in_kernels(text):
    """The computations that lie, at any depth, in a call that is marked as one kernel."""
    return bodies_within(text, r"to_apply=%([\w.-]+).*xla_cpu_small_call")


def bodies_within(text, outermost):
    """The computations whose names a pattern captures, and those that they call at any depth."""
    bodies, waiting = computations(text), re.findall(outermost, text)
    while waiting:
        body = bodies[waiting.pop()]
        yield body
        waiting += re.findall(r"(?:body|to_apply)=%([\w.-]+)", body)
