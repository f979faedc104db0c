"""Fit the weights of jaxcomp's model of costs to this machine, and write them to costs.json.

Run it on one core of an idle machine. It takes about half an hour.
"""

import collections
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from experiments.benchmark.shapes import candidates, nanoseconds, random_shapes
from jaxcomp.engines import costs


def timings(shapes):
    for shape in shapes:
        yield shape.work, {engine: nanoseconds(shape, engine)[0] for engine in candidates(shape)}


def fitted(timings):
    """For each kind of rule and engine, the weights of least squared relative error."""
    cases = collections.defaultdict(list)
    for work, times in timings:
        for engine, time in times.items():
            # An engine's time matters less where it is far from the best.
            care = (min(times.values()) / time) ** 0.5
            cases[work.kind, engine].append((work.terms(engine), time, care))
    weights = collections.defaultdict(dict)
    for (kind, engine), found in sorted(cases.items()):
        terms, times, care = map(np.array, zip(*found, strict=True))
        table = pd.DataFrame(list(terms))
        solved = nnls(table.mul(care / times, axis=0), care)[0]
        named = zip(table, solved, strict=True)
        weights[kind][engine] = {term: float(f"{w:.3g}") for term, w in named if w}
    return weights


def write(weights):
    Path(costs.__file__).with_suffix(".json").write_text(json.dumps(weights, indent=1) + "\n")


if __name__ == "__main__":
    write(fitted(timings(random_shapes(600, seed=0))))
