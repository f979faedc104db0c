"""Time per update beside the fastest peer, both on one core, through the public calls."""

import numpy as np
import optax
from sklearn.metrics import pairwise_distances_argmin
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import jaxcomp as jc
from experiments.benchmark import peers
from experiments.benchmark.datasets import blobs, load
from experiments.benchmark.timing import first_and_best

GRID = jc.Grid.rectangular(20, 20)


def row(work, call, count, peer, peer_seconds, **more):
    first, best = first_and_best(call)
    ours, theirs = 1e9 * best / count, 1e9 * peer_seconds
    measured = {"peer_ns": theirs, "ours_ns": ours, "ratio": theirs / ours, "first_call_s": first}
    return {"work": work, "peer": peer} | measured | more


def lvq_start(X, y, units):
    return jc.train(jc.LVQ21(0.01), X, y, units=units, steps=1).start


def lvq_sweep(name, units, rates, windows, steps):
    X, y = load(name)
    start = lvq_start(X, y, units)
    over = {
        "learning_rate": [
            optax.linear_schedule(a, 0, steps) for a in np.linspace(0.01, 0.05, rates)
        ],
        "window": np.linspace(0.1, 0.3, windows),
    }
    return row(
        f"LVQ2.1 sweep, {rates * windows} runs, {name} {X.shape[1]} x {units}",
        lambda: jc.sweep(
            jc.LVQ21(), X, y, over=over, start=start, steps=steps, checkpoints=1, progress=False
        ),
        rates * windows * steps,
        "R class",
        peers.r_class(X, y, start, 10**9 // (X.shape[1] * units + 60)),
    )


def lvq_run(name, units, steps):
    X, y = load(name)
    start, rule = lvq_start(X, y, units), jc.LVQ21(jc.linear(0.03))
    return row(
        f"LVQ2.1 one run, {name} {X.shape[1]} x {units}",
        lambda: jc.train(rule, X, y, start=start, steps=steps, progress=False),
        steps,
        "R class",
        peers.r_class(X, y, start, 3 * 10**9 // (X.shape[1] * units)),
    )


def online_map(name, steps):
    X, _ = load(name)
    peer_steps = 3 * 10**9 // (400 * (X.shape[1] + 20)) // 2
    return row(
        f"Online SOM, {name} {X.shape[1]} x 400",
        lambda: jc.train(jc.SOM(GRID), X, start="samples", steps=steps, progress=False),
        steps,
        "NumbaSOM",
        peers.python("numbasom", [X[:10_000]], side=20, steps=peer_steps)["seconds"] / peer_steps,
    )


def batch_map(passes=100):
    X, _ = load("digits")
    return row(
        "Batch SOM, digits 64 x 400",
        lambda: jc.train(jc.BatchSOM(GRID), X, start="samples", steps=passes, progress=False),
        passes * len(X),
        "XPySom",
        peers.python("xpysom", [X], side=20, passes=passes)["seconds"] / passes / len(X),
    )


def oja_sweep(steps=100_000):
    X, _ = load("digits")
    over = {"learning_rate": np.linspace(1e-6, 1e-5, 256)}

    def numpy_loop():
        w = np.full(64, 1 / 8, np.float32)
        for x in np.tile(X, (50, 1)):
            y = w @ x
            w += 1e-5 * y * (x - y * w)

    return row(
        "Oja sweep, 256 runs, 64 features",
        lambda: jc.sweep(jc.Oja(), X, over=over, steps=steps, checkpoints=1, progress=False),
        256 * steps,
        "NumPy loop",
        first_and_best(numpy_loop)[1] / (50 * len(X)),
    )


def modern_lvq(rule):
    X, y = load("digits")
    X, X_test, y, y_test = train_test_split(scale(X.astype(float)), y, stratify=y, random_state=0)
    peer = peers.python("sklvq", [X, y, X_test, y_test], rule=rule)

    def fit():
        return jc.train(getattr(jc, rule)(), X, y, units=10, progress=False)

    timed = row(f"{rule} fit, digits (per row)", fit, len(X), "sklvq", peer["seconds"] / len(X))
    accuracy = np.mean(fit().predict(X_test) == y_test)
    return timed | {"peer_accuracy": peer["accuracy"], "our_accuracy": accuracy}


def prediction(features, units, rows=10**6):
    X, _ = blobs(rows, features)
    run = jc.train(jc.WTA(), X[:10_000], units=units, steps=10_000)
    weights = np.asarray(run.state.weights)
    peer = first_and_best(lambda: pairwise_distances_argmin(X, weights), 1)[1] / rows
    work = f"predict, 1e6 rows, {features} x {units}"
    return row(work, lambda: run.predict(X), rows, "scikit-learn", peer)


def rows():
    yield lvq_sweep("iris", 9, 32, 32, 50_000)
    yield lvq_sweep("letter", 260, 16, 8, 100_000)
    yield lvq_sweep("digits", 50, 16, 8, 50_000)
    yield lvq_run("letter", 260, 1_000_000)
    yield lvq_run("fashion", 500, 300_000)
    yield online_map("letter", 500_000)
    yield online_map("digits", 200_000)
    yield online_map("fashion", 200_000)
    yield batch_map()
    yield oja_sweep()
    yield modern_lvq("GLVQ")
    yield modern_lvq("GMLVQ")
    yield prediction(16, 260)
    yield prediction(64, 50)
    yield prediction(3, 2500)
