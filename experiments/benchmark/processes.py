"""What only a whole process shows: the command line, the use of cores, growth and peak memory."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray

from experiments.benchmark import jobs, peers
from experiments.benchmark.datasets import blobs, load
from experiments.benchmark.timing import seconds

_CHILD = """
from experiments.benchmark.timing import first_and_best, pin
pin({cores})
import pathlib, numpy as np, jaxcomp as jc
from experiments.benchmark.datasets import blobs, load
{setup}
first, best = first_and_best(lambda: {call}, {repeats})
# getrusage would give the parent's peak, if that were higher.
peak = pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(best, int(peak) / 1024)
"""


def child(setup, call, cores=2, repeats=1):
    """The seconds of a warm call, and the process's peak memory in MB, all imports included."""
    program = _CHILD.format(cores=cores, setup=setup, call=call, repeats=repeats)
    done = subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, check=True)
    best, peak = map(float, done.stdout.split()[-2:])
    return {"seconds": best, "peak_mb": peak}


def command_line():
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{folder}/cache"}
        environment |= {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        X, y = blobs(5000, 23)
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(Path(folder, "a.csv"), index=False)
        times = {}
        for line in (
            "--help",
            "sweep",
            "oja",
            "fit a.csv --label label --out m.npz",
            "fit a.csv --label label --out m.npz --folds 0",
            "fit a.csv --label label --out map.npz --map 12x12 --class-weight balanced",
            "fit a.csv --label label --out auto.npz --rule auto",
            "predict m.npz a.csv",
        ):
            command = [sys.executable, "-m", "jaxcomp", *line.split()]
            options = {"cwd": folder, "env": environment, "capture_output": True, "check": True}
            times[line] = [seconds(lambda: subprocess.run(command, **options)) for _ in range(2)]  # noqa: B023
        made = [
            xarray.load_dataset(path)
            for path in Path(folder).glob("*/sweep/lvq*[0-9].nc")
            if "earlier" not in path.name
        ]
    X, y = load("digits")
    updates = sum(results.diverged.size * results.steps for results in made)
    in_r = updates * peers.r_class(X, y, jobs.lvq_start(X, y, made[0].units), 10**6)["seconds"]
    for line, both in times.items():
        for which, time in zip(("first", "again"), both, strict=True):
            ratio = {"ratio": in_r / time, "against": "R class"} if line == "sweep" else {}
            yield {"work": f"jaxcomp {line}, {which}", "seconds": time} | ratio


def cores():
    setup = "X, y = load('digits'); over = {'window': np.linspace(0.1, 0.3, 256)}"
    setup += "; rule = jc.LVQ21(jc.linear(0.03))"
    call = "jc.sweep(rule, X, y, units=50, steps=50_000, over=over, progress=False)"
    one, two = (child(setup, call, cores, repeats=3) for cores in (1, 2))
    ratio = {"ratio": one["seconds"] / two["seconds"], "against": "one core"}
    yield {"work": "digits sweep, two cores"} | two | ratio


def growth():
    def sweep(rows=5000, steps=50_000, units=100, runs=32):
        options = f"units={units}, steps={steps}, seeds={runs}, start='samples', progress=False"
        return child(
            f"X, y = blobs({rows}, 20)", f"jc.sweep(jc.LVQ3(jc.linear(0.03)), X, y, {options})"
        )

    base = sweep()
    yield {"work": "sweep: 5,000 rows, 50,000 steps, 100 units, 32 runs"} | base
    for name, value in {"rows": 50_000, "steps": 500_000, "units": 1000, "runs": 320}.items():
        grown = sweep(**{name: value})
        ratio = {"ratio": grown["seconds"] / base["seconds"], "against": "that sweep's time"}
        yield {"work": f"ten times the {name}"} | grown | ratio


def memory():
    yield {"work": "digits sweep, 10,000 runs of 10,000 steps"} | child(
        "X, y = load('digits'); over = {'window': np.linspace(0.05, 0.3, 400)}",
        "jc.sweep(jc.LVQ21(jc.linear(0.03)), X, y, units=50, steps=10_000, seeds=5, folds=5, "
        "over=over, progress=False)",
    )
    yield {"work": "iris, one run of 1e8 steps"} | child(
        "X, y = load('iris')", "jc.train(jc.LVQ1(1e-5), X, y, steps=10**8, progress=False).history"
    )
    yield {"work": "predict, 1e6 rows, 16 x 2,500"} | child(
        "X, _ = blobs(10**6, 16); run = jc.train(jc.WTA(), X[:9999], units=2500, steps=9999)",
        "run.predict(X)",
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "X.npy")
        np.save(path, blobs(10**6, 60)[0])
        setup = f"X = np.load({str(path)!r}, mmap_mode='r')"
        for name in ("VectorQuantizer(100)", "SelfOrganizingMap()", "HebbianPCA(steps=10**6)"):
            small, large = (
                child(setup, f"jc.estimators.{name}.fit(X[:{rows}])") for rows in (20_000, 10**6)
            )
            grown = (large["peak_mb"] - small["peak_mb"]) * 2**20 / path.stat().st_size
            ratio = {"ratio": grown, "against": "the file's size, beyond a small fit's peak"}
            yield {"work": f"{name}.fit, a 240 MB memory map"} | large | ratio


def rows():
    for part in (command_line, cores, growth, memory):
        yield from part()
