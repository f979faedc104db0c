"""Float32 must choose the winners that float64 does."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxcomp as jc
from jaxcomp.core import algebra, compiling, winner_search
from jaxcomp.engines.blocks import Doubt


def codebook(weights):
    """A run that holds these weights."""
    return jc.train(jc.WTA(0.0), weights, start=weights, steps=1)


def exact_winners(X, weights):
    return ((X[:, None].astype(float) - weights) ** 2).sum(axis=-1).argmin(axis=1)


def far_groups(rows, offset, seed):
    signs = np.where(np.arange(rows) % 2, 1, -1)[:, None]
    return (offset * signs + np.random.default_rng(seed).normal(size=(rows, 16))).astype("f4")


@pytest.mark.parametrize(
    ("row", "weights", "error"),
    [
        (np.uint8(200), np.array([10, 190], np.uint8), 10),
        (np.uint8(200), np.array([8, 190], np.uint8), 10),
        (10000.75, [10000.0, 10001.0], 0.25),
        (10001.0, [10000.0, 10001.0], 0),
    ],
)
@pytest.mark.parametrize("features", [1, 16])
def test_the_second_unit_wins(row, weights, error, features):
    X, start = np.full((1, features), row), np.repeat(np.array(weights)[:, None], features, 1)
    run = jc.train(jc.WTA(0.0), X, start=start, steps=1)
    assert run.predict(X).tolist() == [1]
    assert run.history.quantization_error[-1] == error * features**0.5


@pytest.mark.parametrize("offset", [0, 10, 1000, 10_000])
def test_predict_on_groups_far_apart(offset):
    X, weights = far_groups(9000, offset, 0), far_groups(64, offset, 1)
    assert np.mean(codebook(weights).predict(X) == exact_winners(X, weights)) > 0.999


@pytest.mark.parametrize(
    "engine", ["auto", "plain", "stacked", "wide", "columns", "blocked", "ganged", "kernel"]
)
@pytest.mark.parametrize("offset", [0, 10_000])
def test_training_on_groups_far_apart(engine, offset, engines_run):
    class Tally(jc.GainRule):
        """Moves nothing, and counts the winners that match the label."""

        supervised = True

        def initial_memory(self, weights):
            return jax.numpy.zeros((), int)

        def gains(self, distances, label, state):
            winner = jc.nearest(distances)
            return jc.Gains(0.0, winner, state.memory + (state.labels[winner] == label))

    X, weights = far_groups(2000, offset, 0), far_groups(64, offset, 1)
    start = Tally().init(weights, np.arange(64))
    job = {"start": start, "steps": 2000, "engine": engine}
    assert jc.train(Tally(), X, exact_winners(X, weights), **job).state.memory >= 0.99 * 2000
    assert engine == "auto" or engine in engines_run


@given(seed=st.integers(0, 999), rows=st.integers(1, 700))
def test_ties_go_to_the_lowest_unit_in_any_batch(seed, rows):
    rng = np.random.default_rng(seed)
    X, weights = rng.integers(3, size=(rows, 16)), rng.integers(3, size=(64, 16))
    np.testing.assert_array_equal(codebook(weights).predict(X), exact_winners(X, weights))


def test_rare_sentinels_do_not_mislead_the_automatic_engine(engines_run):
    rng = np.random.default_rng(0)
    y = np.arange(5000) % 4
    X = rng.normal(size=(5000, 100)) + 4 * np.eye(100)[y]
    rare = rng.choice(5000, 10, replace=False)
    X[rare, 7] = 99999
    run = jc.train(jc.OLVQ1(0.3), X, y, units=200, steps=30_000)
    plain = jc.train(jc.OLVQ1(0.3), X, y, units=200, steps=30_000, engine="plain")
    assert engines_run == {"blocked", "plain"}
    np.testing.assert_array_equal(run.predict(X[rare]), plain.predict(X[rare]))
    assert (run.predict(X[rare]) == y[rare]).all()


@pytest.mark.parametrize("engine", ["auto", "blocked", "ganged"])
def test_ties_on_binary_rows_go_to_the_lowest_unit(float64, engine):
    rng = np.random.default_rng(1)
    X, order = 1.0 * (rng.random((3000, 100)) < 0.1), rng.integers(3000, size=300)
    rates, weights = np.geomspace(0.3, 0.001, 300), 1.0 * (rng.random((400, 100)) < 0.1)
    run = jc.train(jc.WTA(rates), X, start=weights, order=order, engine=engine)
    for x, rate in zip(X[order], rates, strict=True):
        winner = np.sum((x - weights) ** 2, axis=1).argmin()
        weights[winner] += rate * (x - weights[winner])
    np.testing.assert_allclose(run.state.weights, weights, atol=1e-12)


KINDS = ["heavy tails", "sentinels", "duplicates", "binary", "mixed scales", "far groups"]


def awkward(kind, rng, rows=400, features=100):
    X = rng.normal(size=(rows, features))
    if kind == "sentinels":
        X[rng.choice(rows, 3), rng.integers(features)] = 99999
    return {
        "heavy tails": rng.standard_t(1.5, X.shape),
        "sentinels": X,
        "duplicates": X[rng.integers(150, size=rows)],
        "binary": X > 0.5,
        "mixed scales": X * 10 ** rng.uniform(-3, 3, features),
        "far groups": X + 3000 * (rng.random((rows, 1)) < 0.01),
    }[kind].astype("f4")


class Replay(jc.GainRule):
    """Moves one unit or all of them, and keeps every winner."""

    learning_rate: jc.Schedule = jc.exponential(0.31, 0.02)
    spread: bool = False

    def initial_memory(self, weights):
        return jax.numpy.zeros(200, "i4")

    def gains(self, distances, label, state):
        winner, steps = jc.nearest(distances), jax.numpy.arange(200)
        winners = jax.numpy.where(steps == state.step, winner, state.memory)
        if not self.spread:
            return jc.Gains(self.learning_rate, winner, winners)
        apart = jax.numpy.abs(jax.numpy.arange(len(distances)) - winner)
        return jc.Gains(self.learning_rate * jax.numpy.exp(-2.0 * apart), memory=winners)


@pytest.mark.parametrize("spread", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=5)
@given(seed=st.integers(0, 999))
def test_fast_engines_choose_the_plain_loops_winners(kind, spread, seed):
    X, rule = awkward(kind, np.random.default_rng(seed)), Replay(spread=spread)
    job = {"start": X[:120], "order": np.random.default_rng(seed).integers(400, size=200)}
    plain = jc.train(rule, X, engine="plain", **job).state.memory
    for engine in ("auto", "blocked"):
        fast = jc.train(rule, X, engine=engine, **job).state.memory
        if (fast != plain).any():
            # They may part only where float32 itself cannot tell two units apart.
            step = int(np.argmax(fast != plain))
            before = jc.train(rule, X, engine="plain", stop=step, **job).state if step else None
            weights = np.asarray(before.weights if step else X[:120], float)
            d = np.sum((X[job["order"][step]] - weights[[fast[step], plain[step]]]) ** 2, axis=1)
            assert 0 < abs(d[0] - d[1]) < 1e-6 * d[0]


def unit_length(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-300)


@pytest.mark.parametrize("spread", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=3)
@given(seed=st.integers(0, 999))
def test_products_choose_the_plain_loops_winners_by_cosine(kind, spread, seed):
    rng, rule = np.random.default_rng(seed), Replay(spread=spread, distance="cosine")
    X = awkward(kind, rng) * (10 ** rng.uniform(-1, 1, (400, 1))).astype("f4")
    X[rng.integers(400)] = 0
    job = {"start": X[:120], "order": rng.integers(400, size=200)}
    plain, fast = (jc.train(rule, X, engine=e, **job).state.memory for e in ("plain", "blocked"))
    if (fast != plain).any():
        step = int(np.argmax(fast != plain))
        before = jc.train(rule, X, engine="plain", stop=step, **job).state if step else None
        weights = np.asarray(before.weights if step else X[:120], float)
        x, pair = X[job["order"][step]].astype(float), weights[[fast[step], plain[step]]]
        d = np.sum((unit_length(x) - unit_length(pair)) ** 2, axis=1)
        assert abs(d[0] - d[1]) < 1e-6 * max(d[0], d[0] ** 0.5)


@pytest.mark.parametrize("kind", KINDS)
def test_gmlvq_in_blocks_moves_the_plain_loops_units(kind):
    X, y = awkward(kind, np.random.default_rng(0), features=20), np.arange(400) % 3
    rule = jc.GMLVQ(relative_rate=0.05, metric_rate=0.01)
    job = {"start": rule.init(X[:60] + 0.25, y[:60]), "order": np.arange(150)}
    plain, fast = (jc.train(rule, X, y, engine=e, **job).state for e in ("plain", "blocked"))
    np.testing.assert_allclose(fast.memory.omega, plain.memory.omega, atol=1e-4)
    assert (np.abs(fast.weights - plain.weights) <= 1e-4 * np.ptp(X, axis=0).max()).all()
    moved = [(state.weights != job["start"].weights).any(axis=1) for state in (plain, fast)]
    np.testing.assert_array_equal(*moved)


@pytest.mark.parametrize(
    ("features", "units"),
    [(1, 1), (2, 7), (3, 201), (4, 700), (3, 1003), (6, 50), (40, 1), (40, 77)],
)
@pytest.mark.parametrize("kind", ["whole", "heavy tails", "sentinels", "far groups", "lost unit"])
def test_each_way_of_searching_finds_the_two_nearest(features, units, kind):
    rng = np.random.default_rng(features)
    if kind in ("whole", "lost unit"):
        rows = rng.integers(4, size=(300 + units, features)).astype("f4")
    else:
        rows = awkward(kind, rng, 300 + units, features)
    X, weights = rows[:300], rows[300:]
    if kind == "lost unit" and units > 2:
        weights[1] = np.nan
    exact = np.sum((X[:, None].astype(float) - weights) ** 2, axis=-1)
    order = np.argsort(exact, axis=1, kind="stable")[:, [0, min(1, units - 1)]].T
    for count in (1, 2):
        found = search(X, weights, count)
        least = np.take_along_axis(exact.T, order[:count], 0)
        np.testing.assert_allclose(found.distances, least, rtol=1e-5)
        if kind in ("whole", "lost unit"):
            np.testing.assert_array_equal(found.units, order[:count])


search = compiling.jit(winner_search.euclidean, static_argnums=2)


def test_a_search_among_very_many_equal_units():
    X, weights = np.eye(8, dtype="f4"), np.zeros((70_000, 8), "f4")
    weights[-3] = X[2]
    assert search(X, weights, 1).units.tolist() == [[0, 0, 69_997, 0, 0, 0, 0, 0]]


@pytest.mark.parametrize("units", [12, 17, 40, 512, 530, 1100])
def test_every_unit_can_win_and_be_the_runner_up(units):
    weights, own, next_one = np.eye(units, dtype="f4"), range(units), np.roll(range(units), 1)
    found = search(0.6 * weights + 0.4 * weights[next_one], weights, 2)
    np.testing.assert_array_equal(found.units, [own, next_one])


@pytest.mark.parametrize("lost", [1e19, 3e38, np.inf, np.nan])
def test_a_unit_whose_products_overflow_hides_no_other(lost):
    weights = np.random.default_rng(0).normal(size=(64, 12)).astype("f4")
    X, weights[-1] = 1 * weights[:-1], lost
    np.testing.assert_array_equal(search(X, weights, 1).units[0], range(63))


@pytest.mark.parametrize(("rival", "doubted"), [(500.1, True), (500.3, False)])
def test_one_rival_within_the_error_raises_a_doubt(rival, doubted):
    doubt = Doubt([np.float32(500)], [np.float32(0.1)], margin=1000)
    assert doubt.arises(jax.numpy.array([900, 500, rival])) == doubted


@pytest.mark.parametrize("count", [1, 2])
def test_a_search_is_exact_beside_far_units_and_far_rows(count):
    rng = np.random.default_rng(0)
    weights, X = rng.integers(-30, 30, (60, 12)) + 500.0, rng.integers(-30, 30, (3000, 12)) + 500.0
    weights[:3, 0], X[:30, 0] = [2e4, -9e3, 2.1e4], 2e4
    X, weights = X.astype(np.float32), weights.astype(np.float32)
    found = compiling.jit(lambda X, w: winner_search.euclidean(X, w, count).units)(X, weights)
    squares = ((X[:, None] - weights[None]) ** 2).sum(axis=2)
    assert (found == np.argsort(squares, axis=1, kind="stable")[:, :count].T).all()


def test_a_kernels_exponential_is_as_close_as_rounding_allows():
    t, decay = np.linspace(0, 87, 200_001, dtype="f4"), compiling.jit(algebra.decay)
    error = np.abs(decay(t) / np.exp(-t.astype(float)) - 1)
    assert (error <= (2 + t) * np.finfo("f4").eps).all()
    ends = np.array([0, 89, 1e30, np.inf, np.nan], "f4")
    np.testing.assert_array_equal(decay(ends), [1, 0, 0, 0, np.nan])


@pytest.mark.parametrize("size", [1, 2e14])
@pytest.mark.parametrize("rate", [1.0, 0.9999, 0.9, 1.3, -0.01])
def test_blocks_follow_gains_that_leave_little_of_a_unit(rate, size):
    class Spread(jc.GainRule):
        def gains(self, distances, label, state):
            apart = jax.numpy.abs(jax.numpy.arange(len(distances)) - jc.nearest(distances))
            return jc.Gains(rate / (1 + apart**2))

    X = size * np.random.default_rng(0).normal(size=(300, 130)).astype("f4")
    job = {"start": X[:12], "order": np.arange(12, 300)}
    plain, fast = (jc.train(Spread(), X, engine=e, **job).state for e in ("plain", "blocked"))
    np.testing.assert_allclose(fast.weights, plain.weights, atol=1e-5 * size)
