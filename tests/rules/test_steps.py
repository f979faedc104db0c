"""Single steps of the classic rules, worked by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcomp as jc

LVQ21 = jc.LVQ21(learning_rate=0.5, window=0.5)
LVQ3 = jc.LVQ3(learning_rate=0.5, window=0.5, epsilon=0.25)


def step(rule, weights, x, labels=None, label=None):
    state = rule.init(np.array(weights, float)[:, None], labels)
    return rule.update(state, [x], label).weights[:, 0].tolist()


@pytest.mark.parametrize(
    ("rule", "labels", "x", "expected"),
    [
        (jc.LVQ1(0.5), "aba", 1.0, [0.5, 4, 20]),  # right: attract
        (jc.LVQ1(0.5), "baa", 1.0, [-0.5, 4, 20]),  # wrong: repel
        (jc.LVQ1(0.5), "aba", 2.0, [1, 4, 20]),  # a tie goes to the lowest index
        (LVQ21, "aba", 1.5, [0.75, 5.25, 20]),  # the winner is right
        (LVQ21, "baa", 1.5, [-0.75, 2.75, 20]),  # the runner-up is right
        (LVQ21, "aab", 1.5, [0, 4, 20]),  # both are right
        (LVQ21, "bba", 1.5, [0, 4, 20]),  # both are wrong, though a far unit is right
        (LVQ21, "aba", 1.0, [0, 4, 20]),  # the window's edge, 1/3, is outside
        (LVQ21, "aba", 1.0625, [0.53125, 5.46875, 20]),  # just inside, on plain distances
        (LVQ21, "aba", 0.0, [0, 4, 20]),  # on a prototype
        (LVQ21, "aba", 2.0, [1, 5, 20]),  # a tie
        (LVQ3, "aba", 1.5, [0.75, 5.25, 20]),
        (LVQ3, "aab", 0.5, [0.0625, 3.5625, 20]),  # both right: no window test
        (LVQ3, "bba", 1.5, [0, 4, 20]),
        (LVQ3, "aba", 0.5, [0, 4, 20]),
    ],
)
def test_lvq_branches(rule, labels, x, expected):
    assert step(rule, [0, 4, 20], x, list(labels), "a") == expected


@pytest.mark.parametrize("rule", [LVQ21, LVQ3])
def test_two_zero_distances_move_nothing(rule):
    assert step(rule, [1, 1], 1.0, [0, 1], 0) == [1, 1]


def test_olvq1_moves_then_changes_its_rate_under_the_cap():
    rule = jc.OLVQ1(0.25)
    state = rule.update(rule.init([[0.0], [9.0]], [0, 1]), [4.0], 0)
    np.testing.assert_allclose(state.weights[:, 0], [1, 9])
    np.testing.assert_allclose(state.memory, [0.2, 0.25])
    for expected in (0.8, 0.5):  # Wrong twice: 0.2 rises to 0.25, and the cap holds it there.
        state = rule.update(state, [2.0], 1)
        np.testing.assert_allclose(state.weights[0, 0], expected, rtol=1e-6)
        np.testing.assert_allclose(state.memory, [0.25, 0.25])


def test_the_dot_product_winner_is_the_most_active():
    assert step(jc.WTA(0.5), [1, 5], 2.0) == [1.5, 5]
    assert step(jc.WTA(0.5, distance="dot"), [1, 5], 2.0) == [1, 3.5]
    assert step(jc.WTA(0.5, distance="dot"), [5, 1], -2.0) == [5, -0.5]


def test_map_neighbourhoods():
    line, ring = jc.Grid.rectangular(1, 4), jc.Grid.rectangular(1, 4, toroidal=True)
    weights = [0, 4, 8, 12]
    assert step(jc.SOM(line, 0.5, 1, "bubble"), weights, 1.0) == [0.5, 2.5, 8, 12]
    assert step(jc.SOM(ring, 0.5, 1, "bubble"), weights, 1.0) == [0.5, 2.5, 8, 6.5]
    assert step(jc.SOM(line, 0.5, 0), weights, 1.0) == [0.5, 4, 8, 12]
    h = np.exp(-np.array([0, 1, 4, 9]) / 8)
    expected = weights + 0.5 * h * (1 - np.array(weights))
    np.testing.assert_allclose(step(jc.SOM(line, 0.5, 2), weights, 1.0), expected, rtol=1e-6)


def test_oja_applies_a_given_rate_as_given():
    rule = jc.Oja(learning_rate=0.5)
    assert rule.update(rule.init([[1.0, 0.0]]), [2.0, 3.0]).weights.tolist() == [[1, 3]]


def test_nan_never_wins_and_ties_go_low():
    distances = jnp.array([[np.nan, 3, -np.nan, 3, np.inf], [0, -1, -2, -2, 5]])
    assert jax.vmap(jc.two_nearest)(distances).tolist() == [[1, 3], [2, 3]]
    assert [jc.nearest(row) for row in distances] == [1, 2]


def test_a_missing_value_neither_counts_nor_moves():
    rule = jc.WTA(0.5, missing="ignore")
    state = rule.update(rule.init([[0, 0], [100, 10]]), [np.nan, 9])
    assert state.weights.tolist() == [[0, 0], [100, 9.5]]


def test_the_window_conversion():
    e = jc.window_from_squared(0.3)
    assert e == pytest.approx(0.1535, abs=1e-4)
    assert ((1 - e) / (1 + e)) ** 2 == pytest.approx(0.7 / 1.3)


def test_training_can_be_differentiated():
    def moved(rate):
        rule = jc.WTA(learning_rate=rate)
        return rule.update(rule.init([[0.0], [9.0]]), [2.0]).weights[0, 0]

    assert jax.grad(moved)(0.1) == 2
