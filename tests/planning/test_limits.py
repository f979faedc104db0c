"""A job that would never answer is refused first, by functions, estimators and commands alike."""

import os

import numpy as np
import pytest

import jaxcomp as jc
from jaxcomp.core import devices
from jaxcomp.estimators import LVQClassifier, VectorQuantizer

ROWS = np.random.default_rng(0).normal(size=(50_000, 2))


def test_a_label_with_50000_classes(run, tmp_path):
    y, message = np.arange(50_000), "50,000 classes .* limit is 20,000"
    with pytest.raises(ValueError, match=message):
        jc.train(jc.LVQ1(), ROWS, y)
    with pytest.raises(ValueError, match=message):
        LVQClassifier().fit(np.tile(ROWS, (2, 1)), np.tile(y, 2))
    np.savez(tmp_path / "rows.npz", X=np.tile(ROWS, (2, 1)), y=np.tile(y, 2))
    printed = run(f"fit {tmp_path / 'rows.npz'} --out {tmp_path / 'm'}", status=1)
    assert "limit is 20,000 classes" in printed.err


def test_many_classes_train_for_a_few_steps():
    start = jc.LVQ1().init(ROWS, np.arange(50_000))
    assert jc.train(jc.LVQ1(), ROWS, np.arange(50_000), start=start, steps=5).state.step == 5


def test_ten_million_units(run, iris, tmp_path):
    with pytest.raises(ValueError, match=r"10,000,000 units .* limit is"):
        jc.train(jc.WTA(), iris[0], units=10**7)
    with pytest.raises(ValueError, match="limit is 2,000,000"):
        VectorQuantizer(10**7, steps=10).fit(iris[0])
    printed = run(f"fit iris --drop species --units 10000000 --out {tmp_path / 'm'}", status=1)
    assert "limit is 2,000,000" in printed.err


def test_a_huge_map(run, iris, tmp_path):
    printed = run(f"fit iris --map 1500x1500 --steps 10 --out {tmp_path / 'm'}", status=1)
    assert "limit is 2,000,000" in printed.err
    for kind in jc.SOM, jc.BatchSOM:
        with pytest.raises(ValueError, match=r"limit is 1e\+15"):
            jc.train(kind(jc.Grid.hexagonal(1300, 1300)), iris[0])


def test_a_length_that_the_user_gives_is_not_limited(iris):
    run = jc.train(jc.WTA(), iris[0], units=10**5, start="uniform", steps=2 * 10**9, stop=2)
    assert run.state.step == 2


def test_a_limit_on_cores_counts(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib weighs it with a container's quota.
    assert devices.cores() == 1
