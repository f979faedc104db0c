"""The online and batch maps."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from handmade import run_of
from sklearn.datasets import load_digits

import jaxcomp as jc

GRID = jc.Grid.hexagonal(3, 4)


def gaussian(grid, radius):
    offsets = grid.coordinates[:, None] - grid.coordinates[None]
    return np.exp(-np.sum(offsets**2, axis=-1) / (2 * radius**2))


def with_gaps(X):
    gappy = X.copy()
    gappy[np.arange(0, len(X), 2), np.arange(0, len(X), 2) // 2 % X.shape[1]] = np.nan
    return gappy


def test_a_batch_pass_by_hand():
    rule = jc.BatchSOM(jc.Grid.rectangular(1, 4), radius=1, neighborhood="bubble")
    state = rule.update(rule.init([[0], [10], [20], [30]]), [[1], [3], [11]])
    np.testing.assert_allclose(state.weights[:, 0], [5, 5, 11, 30])


def test_a_batch_pass_averages_only_the_values_that_are_there(float64, iris):
    X, W = with_gaps(iris[0]), iris[0][::13]
    rule = jc.BatchSOM(GRID, radius=0.9, missing="ignore")
    h = gaussian(GRID, 0.9)[:, np.nansum((X[:, None] - W) ** 2, axis=-1).argmin(axis=1)]
    expected = h @ np.nan_to_num(X) / (h @ ~np.isnan(X))
    np.testing.assert_allclose(jax.jit(rule.update)(rule.init(W), X).weights, expected, atol=1e-12)


@pytest.mark.parametrize("size", [1e-12, 1.0, 1e12])
def test_far_units_stay_put_when_their_weight_underflows(size):
    rule, W = jc.BatchSOM(jc.Grid.rectangular(1, 10), radius=0.5), size * np.arange(1, 11)[:, None]
    after = np.asarray(rule.update(rule.init(W), np.full((3, 1), size / 2)).weights)
    np.testing.assert_allclose(after[:5], size / 2, rtol=1e-5)
    np.testing.assert_allclose(after[5:], W[5:], rtol=1e-6)


def test_a_long_sum_far_from_the_origin_keeps_its_precision():
    X = 1000 + np.random.default_rng(0).normal(size=(500_000, 1))
    run = jc.train(jc.BatchSOM(jc.Grid.rectangular(1, 1)), X, steps=2)
    np.testing.assert_allclose(run.state.weights, [[X.mean()]], atol=1e-3)


def test_a_batch_pass_holds_no_table_of_all_rows_or_units():
    rule = jc.BatchSOM(jc.Grid.hexagonal(100, 100), radius=3.0)
    X = jax.ShapeDtypeStruct((200_000, 3), jnp.float32)
    compiled = (
        jax.jit(jc.BatchSOM.update).lower(rule, rule.init(np.zeros((10_000, 3))), X).compile()
    )
    assert compiled.memory_analysis().temp_size_in_bytes < 32e6  # Units by units would be 400 MB.


def test_the_mean_update_descends_the_cost_with_winners_held(float64, iris):
    X, rule = iris[0], jc.SOM(GRID, learning_rate=1.0, radius=0.9)
    state = rule.init(X[::13] + 0.1)
    winners = rule.winners(state, X, 2)

    def cost(weights):
        moved = state.replace(weights=weights)
        return rule.costs(moved, X, winners, rule.prepare_curves(moved)).mean()

    gradient = jax.jit(jax.grad(cost))
    moved = jax.jit(jax.vmap(lambda x: rule.update(state, x).weights))(X).mean(axis=0)
    np.testing.assert_allclose(moved - state.weights, -gradient(state.weights), atol=1e-10)


@pytest.mark.parametrize("case", ["plain", "gaps", "cosine"])
@pytest.mark.parametrize("rows", [5, 150])
def test_kohonens_cost_is_its_definition(iris, case, rows):
    X, W = (with_gaps(iris[0]) if case == "gaps" else iris[0])[:rows], iris[0][::13] + 0.1
    options = {"gaps": {"missing": "ignore"}, "cosine": {"distance": "cosine"}}.get(case, {})
    run = run_of(jc.SOM(GRID, **options), W)
    x, w = (v / np.linalg.norm(v, axis=1)[:, None] if case == "cosine" else v for v in (X, W))
    d = np.nansum((x[:, None] - w) ** 2, axis=-1)
    expected = np.sum(gaussian(GRID, 0.9)[d.argmin(axis=1)] * d, axis=1).mean() / 2
    assert jc.metrics.kohonen_cost(run, X, radius=0.9) == pytest.approx(expected, rel=1e-4)


def test_the_cost_curve_of_a_map_with_more_units_than_rows_is_its_metric(iris):
    run = jc.train(jc.SOM(jc.Grid.hexagonal(7, 9), radius=0.9), iris[0][:20], steps=5)
    on_many = jc.metrics.kohonen_cost(run, np.tile(iris[0][:20], (10, 1)))
    assert run.history["cost"][-1] == pytest.approx(on_many, rel=1e-4)


@pytest.mark.parametrize("case", [{}, {"missing": "ignore"}])
def test_each_rows_cost_is_the_same_directly(float64, iris, case):
    rule, X = jc.SOM(GRID, radius=0.9, **case), with_gaps(iris[0]) if case else iris[0]
    state = rule.init(iris[0][::13] + 0.1)
    direct, expanded = (
        rule.costs(state, X, rule.winners(state, X), moments)
        for moments in (None, rule.prepare_curves(state))
    )
    np.testing.assert_allclose(direct, expanded, rtol=1e-4)


@pytest.mark.parametrize("kind", [jc.SOM, jc.BatchSOM])
def test_sweep_curves_are_the_metrics_of_the_same_run(iris, kind):
    X = with_gaps(iris[0])
    options = {"steps": 30, "missing": "ignore", "checkpoints": 2}
    results = jc.sweep(kind(GRID), X, over={"radius": [0.7, 2.0]}, **options)
    final = results.sel(radius=0.7, seed=0, step=30)
    run = jc.train(kind(GRID, radius=0.7), X, **options)
    for curve, metric in [
        ("quantization_error", jc.metrics.quantization_error),
        ("topographic_error", jc.metrics.topographic_error),
        ("cost", jc.metrics.kohonen_cost),
    ]:
        assert float(final[curve]) == pytest.approx(metric(run, X), rel=1e-4)


def test_the_start_lies_on_the_principal_plane():
    X = 100 + np.array([[10, 20, 20], [-10, -20, -20], [0, 1, -1], [0, -1, 1]])
    run = jc.train(jc.BatchSOM(jc.Grid.rectangular(3, 5)), X, steps=1)
    W = np.asarray(run.start.weights, float)
    np.testing.assert_allclose(W.mean(axis=0), 100, atol=1e-4)
    np.testing.assert_allclose((W - 100) @ [-4, 1, 1], 0, atol=1e-3)
    long_side = W[4] - W[0]
    np.testing.assert_allclose(long_side / long_side[0], [1, 2, 2], atol=1e-4)


@pytest.mark.parametrize("kind", [jc.SOM, jc.BatchSOM])
def test_an_untuned_map_of_digits_is_ordered_and_close(kind):
    X = load_digits().data
    run = jc.train(kind(jc.Grid.hexagonal(20, 20)), X)
    assert jc.metrics.topographic_error(run, X) <= 0.05
    # MiniSom 2.3.6 reaches 21.0 in the online map's 40,000 steps, at sigma 5 from its PCA start.
    assert jc.metrics.quantization_error(run, X) <= 21.0


@pytest.mark.parametrize("kind", [jc.SOM, jc.BatchSOM])
@pytest.mark.parametrize("X", [[[3, 4]] * 2, [[True, False], [True, True]]], ids=str)
def test_more_units_than_rows_fit_them(kind, X):
    run = jc.train(kind(GRID), X)
    assert jc.metrics.quantization_error(run, X) < 0.05


def test_the_grid_sets_the_number_of_units(iris):
    with pytest.raises(ValueError, match="the grid has 12 units, not 5"):
        jc.train(jc.BatchSOM(GRID), iris[0], units=5)
    with pytest.raises(TypeError, match="grid must be"):
        jc.BatchSOM((3, 4))
