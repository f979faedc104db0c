"""Large tables are worked through in slabs, and default runs on them follow the units."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxcomp as jc
from jaxcomp.core import large_tables
from jaxcomp.core.large_tables import Rescaled, known_bounds
from jaxcomp.estimators import HebbianPCA, LVQClassifier, SelfOrganizingMap, VectorQuantizer
from jaxcomp.planning import pools
from jaxcomp.planning.scaling import offset_and_scale


@given(seed=st.integers(0, 999), features=st.sampled_from([1, 3, 40]), size=st.integers(-200, 200))
def test_slabs_give_what_the_whole_table_does(seed, features, size):
    rng = np.random.default_rng(seed)
    unit = rng.normal(5, 1, (150_000 // features, features))
    unit[rng.random(unit.shape) < 0.1] = np.nan
    unit[: len(unit) // 2, 0] = np.nan
    offset, scale = offset_and_scale(unit * 10.0**size, True, True)
    np.testing.assert_allclose(offset / 10.0**size, np.nanmean(unit, axis=0), rtol=1e-12)
    np.testing.assert_allclose(scale / 10.0**size, np.nanstd(unit, axis=0), rtol=1e-12)
    scaled = Rescaled(unit * 10.0**size, offset, scale)
    whole = np.asarray(scaled)
    np.testing.assert_array_equal(known_bounds(scaled), [np.nanmin(whole, 0), np.nanmax(whole, 0)])


def test_a_constant_column_stays_exactly_constant():
    offset, scale = offset_and_scale(np.full((200_000, 1), 0.1), True, True)
    assert (offset.item(), scale.item()) == (0.1, 1)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize(
    "model",
    [
        VectorQuantizer(steps=1000, standardize=True),
        SelfOrganizingMap(3, steps=1000, n_clusters=2),
        LVQClassifier(steps=1000),
        HebbianPCA(standardize=True),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_fit_makes_one_float32_copy_of_a_memory_map(tmp_path, model, dtype):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", dtype, (2**17, 128))
    X[:] = np.random.default_rng(0).integers(9, size=X.shape, dtype=np.uint8)
    X[:, :2] *= np.array([20, 9], dtype)
    X[:, 2:60] = X[:, :1]
    X[:, 60:80] = X[:, 1:2]
    y = np.arange(len(X)) % 2
    model.fit(X[:100], y[:100])
    tracemalloc.start()
    try:
        model.fit(X, y).transform(X[:20_000])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.6 * 4 * X.size


@pytest.mark.parametrize("fit", [True, False])
def test_the_first_bad_cell_of_a_large_table_is_named(fit):
    X = np.random.default_rng(0).random((100_000, 3))
    model = VectorQuantizer(steps=10).fit(X[:50])
    X[[70_001, 90_000, 99_999], 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 70001, column 2"):
        model.fit(X) if fit else model.predict(X)


def test_a_discarded_fit_lets_go_of_its_rows_before_the_next_copies_them(monkeypatch):
    copies, others_alive = [], []

    def noted(parts, rows, dtype):
        table = large_tables.joined(parts, rows, dtype)
        if table.ndim == 2:
            others_alive.append(sum(copy() is not None for copy in copies))
            copies.append(weakref.ref(table.base))
        return table

    monkeypatch.setattr(pools, "joined", noted)
    X = np.random.default_rng(0).random((150_000, 60), np.float32)
    gc.disable()
    try:
        for _ in range(3):
            VectorQuantizer(3, steps=100, random_state=0).fit(X)
    finally:
        gc.enable()
    assert others_alive == [0, 0, 0]


@pytest.mark.parametrize(
    ("rule", "rows", "features", "units", "steps"),
    [
        (jc.WTA(), 5000, 3, 8, 50_000),
        (jc.WTA(), 10**6, 3, 8, 100_000),
        (jc.NeuralGas(), 10**6, 3, 256, 256_000),
        (jc.WTA(), 100, 3, 1000, 200_000),
        (jc.LVQ1(), 10**6, 3, 8, 20_000),
        (jc.SOM(jc.Grid.hexagonal(30, 30)), 10**6, 16, 900, 270_000),
        (jc.SOM(jc.Grid.hexagonal(30, 30)), 60_000, 200, 900, 150_000),
        (jc.SOM(jc.Grid.hexagonal(30, 30)), 60_000, 784, 900, 45_000),
        (jc.SOM(jc.Grid.hexagonal(50, 50)), 60_000, 784, 2500, 125_000),
        (jc.SOM(jc.Grid.hexagonal(10, 10)), 60_000, 5000, 100, 40_000),
        (jc.SOM(jc.Grid.hexagonal(12, 12)), 200, 20_000, 144, 14_400),
    ],
)
def test_default_lengths_follow_the_units(rule, rows, features, units, steps):
    assert rule.default_steps(np.broadcast_to(0.0, (rows, features)), units) == steps


@pytest.mark.parametrize(("units", "share", "distance"), [(8, 0.01, 10), (50, 0.001, 10)])
def test_a_rare_group_in_a_large_table_gets_a_unit(units, share, distance):
    for seed in range(3):
        X, rare = np.random.default_rng(seed).normal(size=(200_000, 5)), int(200_000 * share)
        X[:rare, 0] += distance
        model = VectorQuantizer(units, random_state=seed).fit(X)
        assert model.run_.state.step == 100_000
        assert jc.metrics.quantization_error(model, X[:rare]) < 3


def wide_table():
    """Six hidden causes show in 100 features. The first 30 rows are a group of their own."""
    rng = np.random.default_rng(0)
    X = np.tanh(rng.normal(size=(10_001, 6)) @ rng.normal(size=(6, 100)) / 2)
    X[:30] = 2 * rng.normal(size=100)
    return X + rng.normal(0, 0.1, X.shape)


def test_a_dear_map_is_as_good_in_a_third_of_the_steps():
    X, rule = wide_table(), jc.SOM(jc.Grid.hexagonal(22, 22))
    hasty, usual = (SelfOrganizingMap(rule=r, random_state=0).fit(X) for r in (None, rule))
    assert hasty.grid_.shape == (22, 22)
    assert (hasty.run_.state.step, usual.run_.state.step) == (33_336, 100_010)
    ours, theirs = (jc.metrics.quantization_error(model, X) for model in (hasty, usual))
    assert ours < 1.015 * theirs
    ours, theirs = (jc.metrics.topographic_error(model, X) for model in (hasty, usual))
    assert ours < theirs + 0.02
    assert not set(hasty.labels_[:30]) & set(hasty.labels_[30:])


@pytest.mark.parametrize(
    ("asked", "part"),
    [
        ({"steps": 50}, np.s_[:]),
        ({"rule": "batchsom"}, np.s_[:]),
        ({"rows": 19}, np.s_[:]),
        ({}, np.s_[1:]),
        ({}, np.s_[:, 1:]),
    ],
)
def test_any_other_map_keeps_its_rules_radius(asked, part):
    model = SelfOrganizingMap(**asked, random_state=0).fit(wide_table()[part])
    assert repr(model.run_.rule) == repr(type(model.run_.rule)(model.grid_))
