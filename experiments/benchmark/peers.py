"""Timing other packages, each in a process of its own.

Python peers run under PEER_PYTHON, since sklvq needs an older scikit-learn than jaxcomp does.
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
    """Seconds per LVQ2.1 update in R's class, less its fixed cost; NaN if it is absent."""
    if not shutil.which("Rscript"):
        return _absent("R's class")
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([y, X]).astype(float).tofile(Path(folder, "data"))
        np.column_stack([start.labels, start.weights]).astype(float).tofile(Path(folder, "start"))
        Path(folder, "time.R").write_text(_R_CLASS)
        numbers = *X.shape, len(start.weights), steps, 2 * window / (1 + window**2)
        command = ["Rscript", Path(folder, "time.R"), folder, *map(str, numbers)]
        return float(subprocess.run(command, capture_output=True, check=True).stdout) / steps


def python(peer, arrays, **options):
    """What the function `peer` below returns for these arrays; NaNs if its package is absent."""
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
        return {"seconds": _absent(peer), "accuracy": np.nan}
    if done.returncode:
        raise RuntimeError(f"{peer} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def _absent(peer):
    print(f"Not installed: {peer}")
    return np.nan


def _best(call):
    times = []
    for _ in range(3):  # The first call compiles, in Numba's case.
        begin = time.perf_counter()
        call()
        times.append(time.perf_counter() - begin)
    return {"seconds": min(times)}


def numbasom(X, side, steps):
    from numbasom import SOM

    return _best(lambda: SOM((side, side)).train(X.astype(float), steps))


def xpysom(X, side, passes):
    from xpysom import XPySom

    return _best(lambda: XPySom(side, side, X.shape[1], random_seed=0, xp=np).train(X, passes))


def sklvq(X, y, X_test, y_test, rule):
    import sklvq

    model = getattr(sklvq, rule)(random_state=0)
    return _best(lambda: model.fit(X, y)) | {"accuracy": model.score(X_test, y_test)}


if __name__ == "__main__":
    try:
        timed = globals()[sys.argv[1]](*np.load(sys.argv[2]).values(), **json.loads(sys.argv[3]))
    except ModuleNotFoundError:
        sys.exit(_ABSENT)
    print(json.dumps(timed))
