"""A journal serves exactly the sweep that wrote it, on any machine."""

import os
import platform
import subprocess
import sys

import numpy as np
import optax
import pytest
import xarray

import jaxcomp as jc

rng = np.random.default_rng(0)
X, Y = rng.integers(4, size=(60, 3)).astype(float), np.arange(60) % 2
JOB = {"rule": jc.LVQ21(0.01), "X": X, "y": Y, "units": 4, "steps": 20, "seeds": 2, "folds": 2}


@pytest.mark.parametrize(
    "change",
    [
        {"seeds": [0, 2]},
        {"steps": 21},
        {"units": 5},
        {"folds": 3},
        {"folds": [(np.arange(30), np.arange(30, 60)), (np.arange(30, 60), np.arange(30))]},
        {"X": X + np.eye(60, 3)},
        {"y": 1 - Y},
        {"rule": jc.LVQ21(0.02)},
        {"rule": jc.LVQ21(optax.linear_schedule(0.01, 0.001, 9))},
        {"rule": jc.LVQ21(0.01, distance="cosine")},
        {"rule": jc.LVQ3(0.01)},
        {"over": {"window": [0.2]}},
        {"over": {"rows": [20]}},
        {"start": "samples"},
        {"start": jc.OLVQ1()},
        {"standardize": True},
        {"sampling": "independent"},
        {"checkpoints": 2},
        {"curves": ["accuracy"]},
        {"trajectory": True},
    ],
    ids=lambda change: next(iter(change)),
)
def test_any_change_to_the_job_is_refused(tmp_path, change):
    jc.sweep(**JOB, journal=tmp_path)
    with pytest.raises(ValueError, match="other data or settings"):
        jc.sweep(**JOB | change, journal=tmp_path)


@pytest.mark.parametrize("name", ["start", "rule"])
def test_another_first_phase_or_function_of_the_same_name_is_refused(tmp_path, name):
    jc.sweep(**JOB | {name: jc.LVQ1(lambda step: 0.1 / (1 + step))}, journal=tmp_path)
    with pytest.raises(ValueError, match="other data or settings"):
        jc.sweep(**JOB | {name: jc.LVQ1(lambda step: 0.2 / (1 + step))}, journal=tmp_path)


def test_a_journal_of_another_version_is_refused_by_name_and_left_in_place(tmp_path):
    (old := tmp_path / f"tile-{'0' * 32}-0-4.npz").write_bytes(b"runs")
    with pytest.raises(ValueError, match="another version of jaxcomp"):
        jc.sweep(**JOB, journal=tmp_path)
    assert old.read_bytes() == b"runs"


PROGRAM = """
import sys, jaxcomp as jc
from sklearn.datasets import load_digits
grid = jc.Grid.hexagonal(3, 3)
rules = [jc.LVQ1(0.01), jc.SOM(grid)]
results = jc.sweep(rules, *load_digits(return_X_y=True), steps=5, curves=[], journal=sys.argv[1])
results.to_netcdf(sys.argv[2])
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="It names x86 processors.")
def test_a_journal_carries_on_under_another_processors_rounding(tmp_path):
    for core in ("Nehalem", "Haswell"):
        command = [sys.executable, "-c", PROGRAM, tmp_path / "journal", tmp_path / f"{core}.nc"]
        subprocess.run(command, env=os.environ | {"OPENBLAS_CORETYPE": core}, check=True)
    xarray.testing.assert_equal(*map(xarray.load_dataset, tmp_path.glob("*.nc")))
