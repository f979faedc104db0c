"""The kinds of job that are timed, each through its public call and beside its strongest rival."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import jaxcomp as jc
from experiments.benchmark import peers
from experiments.benchmark.datasets import blobs, load
from experiments.benchmark.timing import first_and_best
from jaxcomp.estimators import SelfOrganizingMap, VectorQuantizer


class Job(NamedTuple):
    """A call that makes `count` updates or handles as many rows.

    Attributes:
        rival: Gives the rival's "seconds" for each of those, and any measures of its quality.
        quality: Gives the same measures for what our call returned.
    """

    work: str
    call: Callable[[], Any]
    count: int
    peer: str
    rival: Callable[[], dict]
    quality: Callable[[Any], dict] = lambda result: {}

    def measured(self, floor, goal):
        first, best = first_and_best(self.call)
        theirs, ours = self.rival(), 1e9 * best / self.count
        peer = 1e9 * theirs.pop("seconds")
        row = {"work": self.work, "peer": self.peer, "peer_ns": peer, "ours_ns": ours}
        row |= {"ratio": peer / ours, "floor": floor, "goal": goal}
        row |= {"first_call_s": first, "later_call_s": best}
        qualities = self.quality(self.call()).items() if theirs else ()
        compared = (f"{name} {value:.4g} against {theirs[name]:.4g}" for name, value in qualities)
        return row | {"quality": "; ".join(compared)}


def lvq_start(X, y, units):
    return jc.train(jc.LVQ21(0.01), X, y, units=units, steps=1).start


def lvq_sweep(name, units, rates, windows, steps):
    X, y = load(name)
    start = lvq_start(X, y, units)
    over = {
        "learning_rate": [jc.linear(a) for a in np.linspace(0.01, 0.05, rates)],
        "window": np.linspace(0.1, 0.3, windows),
    }
    return Job(
        f"LVQ2.1 sweep, {rates * windows} runs, {name} {X.shape[1]} x {units}",
        lambda: jc.sweep(
            jc.LVQ21(), X, y, over=over, start=start, steps=steps, checkpoints=1, progress=False
        ),
        rates * windows * steps,
        "R class",
        lambda: peers.r_class(X, y, start, 10**9 // (X.shape[1] * units + 60)),
    )


def lvq_run(name, units, steps):
    X, y = load(name)
    start, rule = lvq_start(X, y, units), jc.LVQ21(jc.linear(0.03))
    return Job(
        f"LVQ2.1 one run, {name} {X.shape[1]} x {units}",
        lambda: jc.train(rule, X, y, start=start, steps=steps, progress=False),
        steps,
        "R class",
        lambda: peers.r_class(X, y, start, 3 * 10**9 // (X.shape[1] * units)),
    )


def online_map(name, side, steps):
    X, rule = load(name)[0], jc.SOM(jc.Grid.rectangular(side, side))
    peer_steps = 10**9 // (side**2 * (X.shape[1] + 20))
    return Job(
        f"Online map, {name} {X.shape[1]} x {side**2}",
        lambda: jc.train(rule, X, start="samples", steps=steps, progress=False),
        steps,
        "NumbaSOM",
        lambda: peers.python("numbasom", [X[:10_000]], side=side, steps=peer_steps),
    )


def oja_sweep(name, runs, steps):
    X = load(name)[0]
    X = X - X.mean(axis=0)
    rates = np.linspace(0.001, 0.01, runs) / np.mean(np.sum(X**2, axis=1))
    options = {"over": {"learning_rate": rates}, "steps": steps, "checkpoints": 1}
    return Job(
        f"Oja sweep, {runs} runs, {name} {X.shape[1]}",
        lambda: jc.sweep(jc.Oja(), X, curves=["drift"], progress=False, **options),
        runs * steps,
        "A Numba loop",
        lambda: peers.python("numba_oja", [X, rates], steps=min(steps, 10**7 // X.shape[1])),
    )


def prediction(features, units, rows=10**6):
    X, _ = blobs(rows, features)
    run = jc.train(jc.WTA(), X[:10_000], units=units, steps=10_000)
    return Job(
        f"predict, {rows:,} rows, {features} x {units}",
        lambda: run.predict(X),
        rows,
        "faiss",
        lambda: peers.python("faiss_search", [X, run.state.weights]),
    )


def _map_errors(model, X):
    """As the rival measures them, which counts diagonal neighbors too."""
    grid = jc.Grid.rectangular(*model.grid_.shape, metric="chebyshev")
    as_eight = jc.SOM(grid), model.run_.state
    return {
        "quantization error": jc.metrics.quantization_error(model, X),
        "topographic error": jc.metrics.topographic_error(as_eight, model.rescale(X)),
    }


def batch_map(name, side, passes):
    """Both sides have the same grid and radii, and start from rows."""
    X, radii = load(name)[0], (side / 2, 0.8)
    rule = jc.BatchSOM(jc.Grid.rectangular(side, side), jc.exponential(*radii))
    options = {"n_rows": side, "n_cols": side, "n_epochs": passes, "init": "sample"}
    options |= {"sigma_initial": radii[0], "sigma_final": radii[1]}
    return Job(
        f"Batch map, {passes} passes, {name} {X.shape[1]} x {side**2}",
        lambda: jc.train(rule, X, start="samples", steps=passes, progress=False),
        len(X),
        "fastersom",
        lambda: peers.python("fastersom", [X], **options),
        lambda run: {"quantization error": jc.metrics.quantization_error(run, X)},
    )


def default_map(name):
    """Both sides have their defaults, on a grid of our size and of the rival's only lattice."""
    X = load(name)[0]
    fit = functools.partial(SelfOrganizingMap(topology="rectangular", random_state=0).fit, X)
    rows, columns = fit().grid_.shape
    return Job(
        f"Default map fit, {name} {len(X):,} x {X.shape[1]}",
        fit,
        len(X),
        "fastersom",
        lambda: peers.python("fastersom", [X], n_rows=rows, n_cols=columns),
        lambda model: _map_errors(model, X),
    )


def default_codebook(name, units):
    X = load(name)[0]
    return Job(
        f"Default codebook fit, {name} {len(X):,} x {X.shape[1]}, {units} units",
        lambda: VectorQuantizer(units, random_state=0).fit(X),
        len(X),
        "faiss",
        lambda: peers.python("faiss_kmeans", [X], units=units),
        lambda model: {"distortion": np.mean(jc.metrics.errors(model, X).astype(float) ** 2)},
    )
