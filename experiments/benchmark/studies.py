"""Whole studies and the traceable layer: lists of settings, compilations, and `jc.scan`."""

import functools

import jax
import numpy as np
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import RepeatedStratifiedKFold

import jaxcomp as jc
from experiments.benchmark.datasets import blobs
from experiments.benchmark.timing import first_and_best, seconds

LVQ21, SOM = jc.LVQ21(jc.linear(0.03)), jc.SOM(jc.Grid.hexagonal(20, 20))


def compilations():
    compiled = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda name, _, **__: compiled.append(name)
    )
    rules = [jc.LVQ1(), jc.OLVQ1(), jc.LVQ21(), jc.LVQ3()]
    over = {"units": [3, 6, 12], "rows": [30, 60, 90, 120]}
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)
    tables = {"wine": load_wine(return_X_y=True), "then 1,000 other rows": blobs(1000, 13, 3)}
    for name, table in tables.items():
        compiled.clear()
        job = {"over": over, "folds": folds, "standardize": True, "progress": False}
        time = seconds(functools.partial(jc.sweep, rules, *table, **job))
        programs = sum("backend_compile" in event for event in compiled)
        work = f"4 rules x 3 unit counts x 4 sizes x 15 folds, {name}"
        yield {"work": work, "seconds": time, "programs": programs}


def list_and_grid():
    rng, table = np.random.default_rng(0), load_iris(return_X_y=True)
    grid = {"learning_rate": np.geomspace(0.001, 0.1, 25), "window": np.linspace(0.05, 0.4, 20)}
    listed = [{name: rng.uniform(v[0], v[-1]) for name, v in grid.items()} for _ in range(500)]
    job = {"units": 9, "folds": 5, "progress": False}
    by_grid, by_list = (
        first_and_best(functools.partial(jc.sweep, LVQ21, *table, over=over, **job))[1]
        for over in (grid, listed)
    )
    work = "A list of 500 settings x 5 folds, iris"
    return {"work": work, "seconds": by_list, "against": "a grid", "slower": by_list / by_grid}


def by_hand(rule, state, X, y):
    return jax.lax.scan(lambda state, row: (rule.update(state, *row), None), state, (X, y))[0]


def scans(rule, features, units, runs):
    X, y = blobs(4000, features, 10)
    state, rates = (
        rule.init(X[-units:] / 2, y[-units:], steps=len(X)),
        np.linspace(0.01, 0.03, runs),
    )

    def timed(loop):
        def one(rate, state, X, y):
            return loop(rule.bind(learning_rate=jc.linear(rate)), state, X, y)

        call = jax.jit(jax.vmap(one, (0, None, None, None)) if runs > 1 else one)
        given = jax.device_put((rates if runs > 1 else rates[0], state, X, y))
        return first_and_best(lambda: jax.block_until_ready(call(*given)))[1]

    ours, work = timed(jc.scan), f"jc.scan, {type(rule).__name__} {features} x {units}, {runs} runs"
    yield {"work": work, "seconds": ours, "against": "lax.scan", "slower": ours / timed(by_hand)}
    job = {"over": {"learning_rate": [jc.linear(rate) for rate in rates]}, "start": state}
    job |= {"order": np.arange(len(X)), "curves": [], "checkpoints": 1, "progress": False}
    swept = first_and_best(lambda: jc.sweep(rule, X, y, **job))[1]
    yield {"work": work, "seconds": ours, "against": "sweep", "slower": ours / swept}


def rows():
    yield from compilations()
    yield list_and_grid()
    for shape in (
        (LVQ21, 784, 500),
        (LVQ21, 600, 520),
        (SOM, 784, 400),
        (SOM, 130, 400),
        (LVQ21, 16, 260),
    ):
        for runs in (1, 4):
            yield from scans(*shape, runs)
