"""Realistic sweeps on whatever device JAX finds, once its answers have matched the CPU's."""

import functools
import itertools
import sys
from unittest import mock

import jax
import numpy as np
from sklearn.preprocessing import scale

import jaxcomp as jc
from experiments.benchmark.datasets import blobs, load
from experiments.benchmark.timing import first_and_best, seconds
from jaxcomp import engines
from jaxcomp.core import devices
from jaxcomp.driving import feeder

CPU, DEVICE = jax.devices("cpu")[0], jax.devices()[0]
SHAPES = jc.linear, jc.cosine, jc.exponential, jc.inverse_time
FOLDS = 4

#: Rule, table, units, steps, and how many schedules, values of a second setting and seeds.
SWEEPS = [
    (jc.LVQ21(), "letter", 260, 150_000, 8, 8, 16),
    (jc.LVQ21(), "letter", 260, 150_000, 4, 4, 2),
    (jc.LVQ21(), "letter", 260, 150_000, 1, 1, 1024),
    (jc.LVQ21(), "iris", 9, 50_000, 32, 32, 16),
    (jc.LVQ3(), "digits", 50, 50_000, 8, 8, 16),
    (jc.GLVQ(), "letter", 104, 150_000, 8, 8, 4),
    (jc.SOM(jc.Grid.hexagonal(20, 20)), "letter", 400, 150_000, 8, 8, 4),
    (jc.GMLVQ(), "letter", 26, 30_000, 8, 8, 16),
    (jc.Oja(), "digits", 1, 50_000, 64, 1, 64),
]
SECOND_SETTINGS = {"window": (0.1, 0.3), "steepness": (2.0, 12.0), "radius": (1.0, 4.0)}


def sweep_on(device, *args, **options):
    with jax.default_device(device):
        return jc.sweep(*args, progress=False, **options)


def grid(rule, schedules, values):
    """An `over` with schedules of every shape, and the rule's second setting if it has one."""
    rate = "learning_rate" if rule.learning_rate is not None else "relative_rate"
    starts = np.linspace(0.01, 0.05, schedules)
    over = {rate: [SHAPES[n % len(SHAPES)](start) for n, start in enumerate(starts)]}
    second = SECOND_SETTINGS.keys() & rule.settings().keys()
    return over | {name: np.linspace(*SECOND_SETTINGS[name], values) for name in second}


def largest_difference(rule, features, units):
    """Between the device's weights and the CPU's plain loop, on rows that do not tie."""
    job = {"over": grid(rule, 4, 2), "units": units, "steps": 500, "seeds": 2, "curves": []}
    here = sweep_on(CPU, rule, *blobs(3000, features), engine="plain", **job)
    there = sweep_on(DEVICE, rule, *blobs(3000, features), **job)
    # A near tie may part one run from its twin, so the worst run is left out.
    return np.sort(abs(here.weights - there.weights).max(["unit", "feature"]), axis=None)[-2]


def realistic(rule, table, units, steps, schedules, values, seeds):
    X, y = load(table)
    rows = scale(X.astype(float))
    work = f"{type(rule).__name__}, {table} {X.shape[1]} x {units}"
    if not (difference := largest_difference(rule, X.shape[1], units)) < 1e-3:
        sys.exit(f"{work}: the device's weights differ from the CPU's by {difference:g}")

    over = grid(rule, schedules, values)
    settings = int(np.prod([len(each) for each in over.values()]))
    job = {"over": over, "units": units, "steps": steps, "folds": FOLDS}
    call = functools.partial(sweep_on, DEVICE, rule, rows, y, **job)
    # The CPU's time for an update is the same once its cores are full, so it gets fewer seeds.
    few = min(seeds, -(-8 * devices.cores() // (settings * FOLDS)))
    seeds = few if DEVICE == CPU else seeds
    first, best = first_and_best(lambda: call(seeds=seeds), 2)
    updates = settings * FOLDS * steps
    row = {
        "work": f"{work}, {settings} settings x {seeds} seeds x {FOLDS} folds",
        "ours_ns": 1e9 * best / updates / seeds,
        "first_call_s": first,
        "difference": difference,
    }
    if DEVICE == CPU:
        return row
    call = functools.partial(sweep_on, CPU, rule, rows, y, seeds=few, **job)
    on_cpu = 1e9 * first_and_best(call, 1)[1] / updates / few
    return row | {f"{devices.cores()}_cores_ns": on_cpu, "ratio": on_cpu / row["ours_ns"]}


def iris_ns(device, rates, steps=50_000):
    job = {"over": {"learning_rate": rates}, "units": 9, "steps": steps, "curves": []}
    call = functools.partial(sweep_on, device, jc.LVQ21(), *load("iris"), **job)
    call()
    return 1e9 * min(seconds(call) for _ in range(3)) / len(rates) / steps


def schedules():
    """What distinct schedules cost the host of an accelerator, and what they cost a CPU."""
    rates = np.linspace(0.01, 0.05, 4096)
    table = jax.device_put(np.zeros((4096, len(rates)), np.float32))
    with (  # The accelerator's path, less the two things that the accelerator itself does.
        mock.patch.object(devices, "on_cpu", return_value=False),
        mock.patch.object(engines, "advance", lambda engine, rule, states, feed: states),
        mock.patch.object(feeder, "_overlaid", return_value=table),
    ):
        host = iris_ns(DEVICE, [jc.linear(rate) for rate in rates])
    yield {"work": "The host's share, 4,096 linear schedules", "ours_ns": host}
    cosine = iris_ns(CPU, [jc.cosine(rate) for rate in rates[:3000]])
    slower = cosine / iris_ns(CPU, list(rates[:3000]))
    yield {"work": "CPU, 3,000 cosine schedules", "ours_ns": cosine, "over_constant": slower}


def rows():
    for row in itertools.chain(schedules(), itertools.starmap(realistic, SWEEPS)):
        yield row | {"device": DEVICE.device_kind, "jax": jax.__version__}
