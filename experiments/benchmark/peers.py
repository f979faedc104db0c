"""Timing other packages, each in a process of its own.

Python peers run under PEER_PYTHON, so that they need not be installed beside jaxcomp. Each gives
the seconds that it takes for one update or row, and any measures of its quality.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

_ABSENT = 3

_R_CLASS = """
library(class)
a <- commandArgs(TRUE); n <- as.integer(a[2:5])
read <- function(name, rows)
  t(matrix(readBin(file.path(a[1], name), "double", rows * (n[2] + 1)), ncol = rows))
data <- read("data", n[1]); start <- read("start", n[3])
X <- data[, -1]; y <- factor(data[, 1])
codebook <- list(x = start[, -1], cl = factor(start[, 1], levels(y)))
time <- function(steps) system.time(lvq2(X, y, codebook, steps, 0.03, as.numeric(a[6])))[[3]]
cat(min(replicate(2, time(n[4]))) - min(replicate(2, time(2))))
"""


def r_class(X, y, start, steps, window=0.2):
    """LVQ2.1 in R's class, less its fixed cost."""
    if not shutil.which("Rscript"):
        return _absent("R's class")
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([y, X]).astype(float).tofile(Path(folder, "data"))
        np.column_stack([start.labels, start.weights]).astype(float).tofile(Path(folder, "start"))
        Path(folder, "time.R").write_text(_R_CLASS)
        numbers = *X.shape, len(start.weights), steps, 2 * window / (1 + window**2)
        command = ["Rscript", Path(folder, "time.R"), folder, *map(str, numbers)]
        done = subprocess.run(command, capture_output=True, check=True)
    return {"seconds": float(done.stdout) / steps}


def python(peer, arrays, **options):
    """What the function `peer` below returns for these arrays; NaN if its package is absent."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "arrays.npz"), *arrays)
        interpreter = os.environ.get("PEER_PYTHON", sys.executable)
        command = [
            interpreter,
            "-P",
            __file__,
            peer,
            Path(folder, "arrays.npz"),
            json.dumps(options),
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == _ABSENT:
        return _absent(peer)
    if done.returncode:
        raise RuntimeError(f"{peer} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def _absent(peer):
    print(f"Not installed: {peer}")
    return {"seconds": np.nan}


def _best(call, count):
    times = []
    for _ in range(3):  # The first call compiles, in Numba's case.
        begin = time.perf_counter()
        call()
        times.append(time.perf_counter() - begin)
    return {"seconds": min(times) / count}


def numbasom(X, side, steps):
    from numbasom import SOM

    return _best(lambda: SOM((side, side)).train(X.astype(float), steps), steps)


def numba_oja(X, rates, steps):
    """What an expert would write: float32, with the runs innermost so that they vectorise."""
    import numba

    @numba.njit(fastmath=True)
    def sweep(W, X, order, a):
        (features, runs), y, pull, keep = W.shape, a.copy(), a.copy(), a.copy()
        for row in order:
            y[:] = 0
            for f in range(features):
                x = X[row, f]
                for r in range(runs):
                    y[r] += W[f, r] * x
            for r in range(runs):
                pull[r] = a[r] * y[r]
                keep[r] = np.float32(1) - pull[r] * y[r]
            for f in range(features):
                x = X[row, f]
                for r in range(runs):
                    W[f, r] = keep[r] * W[f, r] + pull[r] * x

    # A weight on a constant column would fade into subnormal numbers, which are slow.
    W = np.outer(X.any(axis=0), np.ones(len(rates))).astype(np.float32) / X.shape[1] ** 0.5
    order, a = np.random.default_rng(0).integers(len(X), size=steps), rates.astype(np.float32)
    return _best(lambda: sweep(W.copy(), X, order, a), steps * len(a))


def faiss_search(X, weights):
    import faiss

    index = faiss.IndexFlatL2(X.shape[1])
    index.add(weights)
    return _best(lambda: index.search(X, 1), len(X))


def faiss_kmeans(X, units):
    import faiss

    def fit():
        kmeans = faiss.Kmeans(X.shape[1], units)
        kmeans.train(X)
        return kmeans.centroids[kmeans.index.search(X, 1)[1][:, 0]]

    distortion = np.mean(np.sum((X - fit()) ** 2, axis=1), dtype=float)
    return _best(fit, len(X)) | {"distortion": distortion}


def fastersom(X, **options):
    from fastersom import SOM

    som = SOM(random_state=0, device="cpu", **options)
    return _best(lambda: som.fit(X), len(X)) | {
        "quantization error": som.quantization_error(X),
        "topographic error": som.topographic_error(X),
    }


def prosemble_lgmlvq(X, y, new, truth, **options):
    from prosemble.models import LGMLVQ

    model = LGMLVQ(**options)
    model.fit(X, y).predict(new)  # It compiles.
    begin = time.perf_counter()
    accuracy = np.mean(np.asarray(model.fit(X, y).predict(new)) == truth)
    return {"seconds": time.perf_counter() - begin, "accuracy": accuracy}


if __name__ == "__main__":
    try:
        timed = globals()[sys.argv[1]](*np.load(sys.argv[2]).values(), **json.loads(sys.argv[3]))
    except ModuleNotFoundError:
        sys.exit(_ABSENT)
    print(json.dumps(timed))
