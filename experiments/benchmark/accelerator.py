"""Time per update of the Letter sweep as it widens, on whatever device JAX finds."""

import jax
import numpy as np

import jaxcomp as jc
from experiments.benchmark.datasets import load
from experiments.benchmark.timing import first_and_best

STEPS = 20_000


def measure(runs, tile):
    X, y = load("letter")
    job = {"units": 260, "steps": STEPS, "start": "samples", "checkpoints": 1, "tile": tile}
    over = {"window": np.linspace(0.1, 0.3, runs)}
    first, best = first_and_best(lambda: jc.sweep(jc.LVQ21(), X, y, over=over, **job), 1)
    return {
        "work": f"{runs} runs, tile {tile or 'auto'}",
        "device": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        "ours_ns": 1e9 * best / runs / STEPS,
        "first_call_s": first,
    }


def rows():
    for runs, tile in [(1, None), (128, None), (4096, None), (4096, 512), (4096, 2048)]:
        yield measure(runs, tile)
