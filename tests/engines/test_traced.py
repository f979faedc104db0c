"""`jc.scan`, `rule.predict` and `rule.loss` under a user's own transformations."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.test_util import check_grads

import jaxcomp as jc
from jaxcomp.engines import traced

rng = np.random.default_rng(0)
Y = np.arange(150) % 3
X = rng.normal(size=(150, 6)) + Y[:, None]
GRID = jc.Grid.hexagonal(2, 3)


def first(rule):
    return rule.init(X[:6] / 3, Y[:6] if rule.supervised else None, steps=len(X))


def by_hand(rule, state):
    return jax.lax.scan(lambda s, pair: (rule.update(s, *pair), None), state, (X, Y))[0]


@pytest.fixture(params=["plain", "blocked"])
def form(request, monkeypatch):
    """Has `scan` take that form, and checks that it did."""
    blocked, calls = traced._in_blocks, []
    monkeypatch.setattr(traced, "_in_blocks", lambda *args: calls.append(1) or blocked(*args))
    if request.param == "blocked":
        monkeypatch.setattr(traced, "_LARGE", dict.fromkeys(traced._LARGE, (0, 0)))
    yield
    assert bool(calls) == (request.param == "blocked")


@pytest.mark.parametrize("rule", [jc.LVQ3(), jc.OLVQ1(), jc.GLVQ(), jc.SOM(GRID)], ids=type)
def test_scan_is_the_loop_by_hand_under_jit_and_vmap(float64, form, rule):
    wanted = by_hand(rule, first(rule))
    chex.assert_trees_all_close(jax.jit(jc.scan)(rule, first(rule), X, Y), wanted, atol=1e-10)
    other = rule.bind(**jax.tree.map(lambda value: value / 2, rule.settings()))
    both = jax.tree.map(lambda *values: jnp.stack(values), other, rule)
    mapped = jax.vmap(jc.scan, (0, None, None, None))(both, first(rule), X, Y)
    np.testing.assert_allclose(mapped.weights[1], wanted.weights, atol=1e-10)
    np.testing.assert_allclose(mapped.weights[0], by_hand(other, first(rule)).weights, atol=1e-10)


@pytest.mark.parametrize("kind", [jc.GLVQ, jc.RSLVQ, jc.LVQ1])
def test_gradients_through_scan_match_finite_differences(float64, form, kind):
    def spread(rate, weights, rows):
        rule = kind(**{kind().rate_field(): lambda step: rate / (1 + step)})
        return jnp.sum(jnp.sin(jc.scan(rule, rule.init(weights, Y[:6]), rows, Y).weights))

    check_grads(jax.jit(spread), (0.1, X[:6] / 3, X), order=1, eps=1e-7, atol=1e-5, rtol=1e-5)


def test_scan_carries_on_and_takes_labels_of_any_kind():
    rule, names = jc.LVQ1(), np.array(["a", "b", "c"])
    state = rule.init(X[:6] / 3, names[Y[:6]], steps=len(X))
    state = jc.scan(rule, jc.scan(rule, state, X[:50], names[Y[:50]]), X[50:], names[Y[50:]])
    np.testing.assert_allclose(state.weights, by_hand(rule, first(rule)).weights, atol=1e-6)
    assert state.labels.tolist() == ["a", "b", "c"] * 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jc.scan(jc.LVQ1(), first(jc.LVQ1()), X), "a label for each of 150 rows"),
        (lambda: jc.scan(jc.LVQ1(), first(jc.LVQ1()), X, Y[1:]), "a label for each of 150 rows"),
        (lambda: jc.scan(jc.WTA(), first(jc.WTA()), X[:, 1:]), r"\[rows, 6\], not .*\(150, 5\)"),
        (lambda: jc.scan(jc.BatchSOM(GRID), first(jc.WTA()), X), "whole table"),
        (lambda: jax.jit(lambda X: jc.train(jc.WTA(), X))(X), r"use jc\.scan"),
        (lambda: jax.grad(lambda a: jc.train(jc.WTA(a), X))(0.1), r"use jc\.scan"),
    ],
)
def test_a_wrong_call_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("rule", [jc.LVQ1(), jc.GMLVQ(), jc.SOM(GRID), jc.Oja()], ids=type)
def test_predict_under_jit_and_vmap_is_the_runs(rule):
    run = jc.train(rule, X, Y, units=6, steps=200)
    np.testing.assert_allclose(jax.jit(rule.predict)(run.state, X), run.predict(X), atol=1e-5)
    twice = jax.tree.map(lambda leaf: jnp.stack([leaf, leaf]), run.state)
    mapped = jax.vmap(rule.predict, (0, None))(twice, X)
    np.testing.assert_allclose(mapped[1], run.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    "rule",
    [
        jc.GLVQ(0.01),
        jc.GLVQ(0.01, steepness=0),
        jc.GMLVQ(0.01),
        jc.RSLVQ(0.01),
        jc.RSLVQ(0.01, variance=2),
    ],
    ids=type,
)
def test_a_step_descends_the_loss(float64, rule):
    state = first(rule)
    slope = jax.grad(lambda w: rule.loss(state.replace(weights=w), X[7], Y[7]))(state.weights)
    assert abs(slope).max() > 1e-3
    moved = rule.update(state, X[7], Y[7]).weights - state.weights
    np.testing.assert_allclose(moved, -0.01 * slope, atol=1e-14)


def test_losses_by_hand():
    state = jc.GLVQ().init([[0.0], [3.0]], ["near", "far"])
    assert jc.GLVQ(steepness=0).loss(state, [1.0], "near") == pytest.approx((1 - 4) / (1 + 4))
    assert jc.GLVQ(steepness=2).loss(state, [1.0], "far") == pytest.approx(np.tanh(0.6))
    assert jc.RSLVQ(variance=0.5).loss(state, [1.0], "near") == pytest.approx(np.log1p(np.exp(-3)))


def test_optax_lowers_the_loss_and_the_pair_serves_as_a_run(tmp_path):
    rule, adam = jc.GLVQ(steepness=0), optax.adam(0.1)
    state = first(rule)

    def loss(weights):
        return jax.vmap(rule.loss, (None, 0, 0))(state.replace(weights=weights), X, Y).mean()

    weights, moments, gradient = state.weights, adam.init(state.weights), jax.jit(jax.grad(loss))
    for _ in range(50):
        change, moments = adam.update(gradient(weights), moments)
        weights += change
    assert loss(weights) < loss(state.weights) - 0.2

    pair = rule, state.replace(weights=weights)
    wanted = np.sum((X[:, None] - np.asarray(weights)) ** 2, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(jc.metrics.winners(pair, X), wanted)
    jc.save(tmp_path / "own.jaxcomp", pair)
    np.testing.assert_array_equal(jc.load(tmp_path / "own.jaxcomp").predict(X), Y[wanted])


def test_plots_take_a_pair():
    rule = jc.SOM(GRID)
    state = jc.scan(rule, first(rule), X)
    shown = jc.plots.hits((rule, state), X, ax=jc.plots.figure()[1]).collections[0].get_array()
    assert shown.sum() == len(X)
