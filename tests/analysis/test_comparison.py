"""`compare`: a case worked by hand, its false alarms and power, and what it refuses."""

from pathlib import Path

import jax
import numpy as np
import pytest
import xarray
from scipy import stats
from sklearn.model_selection import RepeatedStratifiedKFold

import jaxcomp as jc


def made(values, curve="cost", held_out=20):
    """Results of `[settings, seeds, folds]` values, from folds that train on 80 rows."""
    values = np.array(values, float)
    dims, rank = ("a", "seed", "fold"), np.r_[np.arange(80), np.full(held_out, -1)]
    return xarray.Dataset(
        {
            curve: (dims, values),
            "diverged": (dims, np.zeros(values.shape, bool)),
            "row_rank": (("fold", "row"), np.tile(rank, (values.shape[2], 1))),
        },
        {name: range(size) for name, size in zip(dims, values.shape, strict=True)},
    )


BY_HAND = [[[2, 4, 6, 8, 10], [4, 6, 8, 10, 12]], [[2, 3, 4, 5, 6], [2, 3, 4, 5, 6]]]


@pytest.mark.parametrize(("held_out", "variance"), [(20, 1.125), (40, 1.75)])
def test_two_settings_by_hand(held_out, variance):
    """The differences are 1 to 5, with mean 3 and variance 2.5, and 2.5 (1/5 + 20/80) = 1.125."""
    best, other = jc.compare(made(BY_HAND, held_out=held_out)).to_dict("records")
    assert [best[n] for n in ("a", "mean", "difference", "low", "high", "p")] == [1, 4, 0, 0, 0, 1]
    reach, p = 2.776445 * variance**0.5, 2 * stats.t(4).sf(3 / variance**0.5)
    found = [other[name] for name in ("difference", "low", "high", "p")]
    assert found == pytest.approx([3, 3 - reach, 3 + reach, p], abs=1e-5)
    assert (best["worse"], other["worse"]) == (False, held_out == 20)


def test_more_seeds_and_copies_of_settings_are_no_more_evidence():
    values = np.random.default_rng(0).normal(size=(4, 1, 10)) + np.arange(4)[:, None, None]
    p = jc.compare(made(values))["p"].to_numpy()
    np.testing.assert_allclose(jc.compare(made(values.repeat(8, axis=1)))["p"], p)
    np.testing.assert_allclose(jc.compare(made(values.repeat(8, axis=0)))["p"][::8], p)


def test_near_copies_cost_far_less_than_different_settings():
    random = np.random.default_rng(0)
    pair = random.normal(size=(2, 1, 15)) + np.array([0, 2])[:, None, None]
    near = np.r_[pair, pair[1] + 1e-3 * random.normal(size=(40, 1, 15))]
    different = np.r_[pair, 2 + random.normal(size=(40, 1, 15))]
    alone, beside_near, beside_different = (
        jc.compare(made(values)).set_index("a").eval("high - low")[1]
        for values in (pair, near, different)
    )
    assert beside_near < 1.1 * alone
    assert beside_different > 1.4 * alone


@pytest.mark.parametrize("level", [0.5, 0.95, 0.99999])
def test_an_interval_leaves_out_zero_just_when_the_setting_is_worse(level):
    values = np.random.default_rng(0).normal(size=(30, 1, 20)) + np.arange(30)[:, None, None] / 3
    table = jc.compare(made(values), maximize=True, level=level)
    assert 0 < table["worse"].sum() < 29
    assert (table["worse"] == (table["high"] < 0)).all()


def test_differences_that_never_vary():
    one_row, many = ([[[0.9] * 5], [[score] * 5]] for score in (0.85, 0.1))
    assert jc.compare(made(one_row, "accuracy"))["worse"].tolist() == [False, False]
    assert jc.compare(made(many, "accuracy"))["worse"].tolist() == [False, True]
    assert jc.compare(made(many)).loc[1, ["high", "p"]].tolist() == [np.inf, 1]
    assert jc.compare(made(np.ones((3, 1, 5))))["p"].tolist() == [1, 1, 1]


def test_a_diverged_setting_is_last_and_untested():
    results = made([np.zeros((2, 5)), *BY_HAND])
    results["diverged"][0, 1, 2] = True
    table = jc.compare(results)
    assert table["a"].tolist() == [2, 1, 0]
    assert table["p"][1] == jc.compare(made(BY_HAND))["p"][1]
    assert table["worse"][2]
    assert table.loc[2, ["difference", "low", "high", "p"]].isna().all()
    assert jc.compare(results.sel(a=1))["p"].tolist() == [1]
    with pytest.raises(ValueError, match="diverged"):
        jc.compare(results.sel(a=0))


def test_a_file_of_format_version_1():
    results = xarray.load_dataset(Path(__file__).parents[1] / "fixtures" / "version1_sweep.nc")
    pair = results.sel(learning_rate="constant")
    scores = pair["quantization_error"].isel(step=-1).astype(float).mean("seed").values
    # Two folds hold out as many rows as they train on, so the variance is 3 times the plain one.
    t = stats.ttest_rel(*scores).statistic / 3**0.5
    p = jc.compare(pair, "quantization_error")["p"][1]
    assert p == pytest.approx(2 * stats.t(1).sf(abs(t)))


def test_with_a_sampler_the_seeds_are_the_repeats():
    def sampler(key):
        return jax.random.uniform(key, (2,))

    options = {"over": {"learning_rate": [0.05, 0.5]}, "units": 4, "steps": 100, "checkpoints": 1}
    results = jc.sweep(jc.WTA(), sampler, seeds=6, **options)
    scores = results["quantization_error"].isel(step=-1).values.astype(float)
    assert jc.compare(results)["p"][1] == pytest.approx(stats.ttest_rel(*scores).pvalue)
    with pytest.raises(ValueError, match="two or more seeds"):
        jc.compare(results.sel(seed=0))


def test_what_cannot_be_concluded_is_refused(iris):
    X, y = iris
    options = {"steps": 10, "seeds": 2, "checkpoints": 1}
    folded = jc.sweep(jc.LVQ1(), X, y, folds=2, **options)
    for results in (
        jc.sweep(jc.LVQ1(), X, y, sampling="independent", **options),
        jc.sweep(jc.LVQ1(), X[::2], y[::2], valid=(X[1::2], y[1::2]), **options),
        folded.sel(fold=0),
    ):
        with pytest.raises(ValueError, match="two or more folds"):
            jc.compare(results)
    with pytest.raises(ValueError, match="compare by accuracy"):
        jc.compare(folded, "train_accuracy")
    with pytest.raises(ValueError, match="level"):
        jc.compare(folded, level=95)


def test_luck_among_many_equal_settings_is_seldom_an_alarm():
    """Scores as Nadeau and Bengio model them: a fifth of their variance is common to all folds."""
    random, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        values = random.normal(size=(12, 1, 5)) + 0.5 * random.normal(size=(12, 1, 1))
        alarms += jc.compare(made(values))["worse"].any()
    assert 2 <= alarms <= 16


def worse_by_units(seed, apart):
    """Each class is two opposite corners of a square, which two prototypes cannot fit."""
    random = np.random.default_rng(seed)
    y, side = np.arange(100) % 2, random.integers(2, size=100)
    X = random.normal(size=(100, 2)) + apart * np.c_[side, side ^ y]
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=seed)
    over = {"units": [2, 8], "learning_rate": [0.003, 0.01, 0.03]}
    results = jc.sweep(jc.LVQ1(), X, y, over=over, folds=folds, steps=200, checkpoints=1)
    return jc.compare(results).groupby("units")["worse"].any()


def test_real_sweeps_seldom_alarm_on_noise_and_find_a_real_difference():
    assert sum(worse_by_units(seed, apart=0).any() for seed in range(20)) <= 1
    assert all(worse_by_units(seed, apart=5).tolist() == [True, False] for seed in range(3))
