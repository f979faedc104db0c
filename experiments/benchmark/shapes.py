"""The automatic choice of engine against every engine, over shapes far from the headline's."""

import contextlib
import functools

import jax
import numpy as np

import jaxcomp as jc
from experiments.benchmark.datasets import blobs
from experiments.benchmark.timing import first_and_best
from jaxcomp.engines import choice

#: Rule, features, units, runs, and whether the runs differ by seed in place of rate.
SHAPES = [
    ("LVQ3", 2, 4, 10_000, False),
    ("LVQ3", 3, 7, 3, False),
    ("LVQ3", 5, 11, 200, True),
    ("LVQ3", 13, 15, 100, False),
    ("LVQ1", 7, 45, 70, False),
    ("LVQ3", 30, 10, 100, False),
    ("LVQ3", 2, 5000, 3, False),
    ("LVQ1", 19, 97, 24, True),
    ("LVQ3", 37, 203, 12, False),
    ("LVQ1", 21, 1500, 1, False),
    ("LVQ3", 101, 33, 12, False),
    ("LVQ1", 150, 120, 3, False),
    ("LVQ3", 2000, 6, 3, False),
    ("LVQ3", 2000, 70, 1, False),
    ("SOM", 2, 20, 100, False),
    ("SOM", 3, 5000, 1, False),
    ("SOM", 11, 77, 30, True),
    ("SOM", 45, 150, 3, False),
    ("SOM", 29, 1500, 1, False),
    ("SOM", 300, 35, 3, False),
    ("SOM", 2000, 200, 1, False),
    ("Oja", 3, 1, 400, True),
    ("Oja", 45, 1, 100, False),
    ("Oja", 2000, 1, 20, False),
]


def measure(name, features, units, runs, by_seed, double=False):
    X, y = blobs(max(3000, 2 * units), features)
    grid = [jc.Grid.hexagonal(*_sides(units))] if name == "SOM" else []
    rule, rates = (
        getattr(jc, name)(*grid),
        np.linspace(0.01, 0.03, runs) / (features if name == "Oja" else 1),
    )
    job = {"seeds": runs} if by_seed else {"over": {"learning_rate": rates}}
    steps = int(np.clip(3e9 / runs / (features * units + 600), 2000, 300_000))
    call = functools.partial(
        jc.sweep,
        rule,
        X,
        y,
        units=units,
        steps=steps,
        start="sphere" if name == "Oja" else "samples",
        checkpoints=1,
        curves=[],
        progress=False,
        **job,
    )
    example = rule.init(X[:units], y[:units])
    times = {}
    with jax.enable_x64(True) if double else contextlib.nullcontext():
        for engine in ["auto", *(e for e in choice.able(rule, example) if e != "kernel")]:
            # With large models, the engines that take all runs at once are slow beyond interest.
            most = {"wide": 2000, "stacked": 2000, "ganged": 0 if by_seed else 50_000}
            if engine not in most or (runs > 2 and features * units <= most[engine]):
                times[engine] = first_and_best(functools.partial(call, engine=engine), 2)
    later = {engine: 1e9 * best / runs / steps for engine, (_, best) in times.items()}
    work = f"{name} {features} x {units}, {runs} {'seeds' if by_seed else 'rates'}"
    return {
        "work": work + ", float64" * double,
        "first_call_s": times["auto"][0],
        "auto_over_best": later["auto"] / min(later.values()),
    } | {f"{engine}_ns": time for engine, time in later.items()}


def _sides(units):
    rows = max(n for n in range(1, int(units**0.5) + 1) if units % n == 0)
    return rows, units // rows


def rows():
    for shape in SHAPES:
        yield measure(*shape)
    for shape in (SHAPES[3], SHAPES[8], SHAPES[17]):
        yield measure(*shape, double=True)
