"""The GPU kernel against the plain loop: on a GPU if there is one, else in Pallas's interpreter."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from arithmetic import Arithmetic
from hypothesis import given
from hypothesis import strategies as st

import jaxcomp as jc
from jaxcomp.core import devices
from jaxcomp.driving import tiles
from jaxcomp.engines import choice
from jaxcomp.engines.kernel import layout, loop, threads, trust

rng = np.random.default_rng(0)
Y = np.arange(60) % 3
X = rng.normal(size=(60, 5)) + 0.5 * Y[:, None]
STEPS = 300
RATES = {
    "number": 0.02,
    "linear": jc.linear(0.1),
    "exponential": jc.exponential(0.1),
    "optax": optax.cosine_decay_schedule(0.05, STEPS),
    "array": np.linspace(0.01, 0.08, STEPS),
}


def on_the_cpu(*args, **options):
    with devices.host():
        return jc.sweep(*args, engine="plain", progress=False, **options)


@pytest.fixture(params=[(1, 4), (4, 1), (8, 2), (32, 1), (8, 4), (64, 2)], ids=str)
def every_layout(request, monkeypatch):
    """Makes the kernel deal each run out over these many lanes of units and of features."""

    def forced(units, features, runs, dtype):
        return layout.Layout(units, features, *request.param)

    monkeypatch.setattr(loop, "best_layout", forced)
    monkeypatch.setattr(choice, "best_layout", forced)
    monkeypatch.setattr(trust, "_verdicts", {})
    jax.clear_caches()
    yield
    jax.clear_caches()


def test_mixed_schedules_seeds_and_folds_over_several_chunks(
    float64, every_layout, engines_run, monkeypatch
):
    monkeypatch.setattr(tiles, "_chunk", lambda values, cells: 128)
    job = {"units": 9, "steps": STEPS, "seeds": 2, "folds": 2, "checkpoints": [1, 128, 200]}
    job |= {"over": {"learning_rate": RATES, "window": [0.2, 0.6]}, "curves": ["drift"]}
    got = jc.sweep(jc.LVQ3(), X, Y, engine="kernel", tile=40, progress=False, **job)
    assert "kernel" in engines_run
    wanted = on_the_cpu(jc.LVQ3(), X, Y, **job)
    np.testing.assert_allclose(got.weights, wanted.weights, atol=1e-12)
    np.testing.assert_allclose(got.drift, wanted.drift, atol=1e-12)
    assert got.drift.sel(step=STEPS).min() > 0.01


def test_ties_go_to_the_lowest_unit(every_layout):
    # At a rate of 1 a unit jumps to the sample, so distances stay small whole numbers.
    rows = np.random.default_rng(1).integers(2, size=(200, 7))
    rows[:40] = rows[0]
    weights, order = rows[20:57].astype(float), np.random.default_rng(2).integers(200, size=400)
    run = jc.train(jc.WTA(1.0), rows, start=weights, order=order, engine="kernel", progress=False)
    for x in rows[order]:
        weights[np.sum((x - weights) ** 2, axis=1).argmin()] = x
    np.testing.assert_array_equal(run.state.weights, weights)


def test_sums_over_units_and_memory_in_float32(every_layout):
    job = {"units": 7, "steps": STEPS, "seeds": 3, "curves": [], "tile": 3}
    got = jc.sweep(jc.RSLVQ(), X, Y, engine="kernel", progress=False, **job)
    np.testing.assert_allclose(got.weights, on_the_cpu(jc.RSLVQ(), X, Y, **job).weights, atol=1e-4)


class Busy(jc.LVQ):
    """A user's rule with arrays for fields and constants, and memory of several types."""

    learning_rate: jc.Schedule = jc.linear(0.1)
    cost: jax.Array = np.array([1.0, 2.0, 0.5])

    def initial_memory(self, weights):
        units = len(weights)
        return {
            "won": jnp.zeros(units, bool),
            "last": jnp.zeros(2, jnp.int32),
            "gap": jnp.zeros(()),
        }

    def gains(self, distances, label, state):
        memory, pair = state.memory, jc.two_nearest(distances + np.arange(len(distances)) / 9)
        wins = jnp.arange(len(distances)) == pair[0]
        rate = self.learning_rate * self.cost[label] / (2 + memory["won"].sum() + state.step % 3)
        gap = distances[0] - distances[memory["last"][1]] + jnp.take(distances, pair).max()
        after = {"won": memory["won"] ^ wins, "last": pair[::-1], "gap": memory["gap"] + gap}
        return jc.Gains(rate * jnp.where(state.labels[pair] == label, 1, -0.1), pair, after)


def test_a_users_own_rule(float64, every_layout):
    job = {"units": 11, "steps": STEPS, "progress": False}
    got = jc.train(Busy(), X, Y, engine="kernel", **job).state
    with devices.host():
        wanted = jc.train(Busy(), X, Y, engine="plain", **job).state
    for one, other in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-9, strict=True)


@given(
    units=st.integers(1, 3000),
    features=st.integers(1, 1000),
    runs=st.integers(1, 5000),
    dtype=st.sampled_from(["f4", "f8"]),
)
def test_a_layout_holds_every_weight_in_registers(units, features, runs, dtype):
    chosen = layout.best_layout(units, features, runs, np.dtype(dtype))
    words = units * features * np.dtype(dtype).itemsize // 4
    if chosen is None:
        assert words > 2000
    else:
        assert chosen.held[0] * chosen.unit_lanes >= units
        assert chosen.held[1] * chosen.feature_lanes >= features
        assert words <= 255 * chosen.threads


class TestTheCheckAtFirstUse:
    @pytest.fixture(autouse=True)
    def hopper(self, accelerator, monkeypatch):
        monkeypatch.setattr(devices, "runs_kernels", lambda: True)
        monkeypatch.setattr(loop, "_threads", threads.Threads)
        monkeypatch.setattr(trust, "_verdicts", {})
        jax.clear_caches()
        yield
        jax.clear_caches()

    def sweep(self, rule=None, units=9, **options):
        job = {"units": units, "steps": 100, "seeds": 2, "curves": [], "progress": False}
        return jc.sweep(rule or jc.LVQ21(), X, Y, **job, **options).weights

    def test_a_sound_kernel_is_checked_once_and_then_runs(self, engines_run):
        first = self.sweep()
        assert engines_run == {"kernel", "stacked"}
        engines_run.clear()
        np.testing.assert_array_equal(self.sweep(), first)
        assert engines_run == {"kernel"}
        np.testing.assert_allclose(first, self.sweep(engine="stacked"), atol=1e-5)

    def test_a_kernel_that_does_not_compile_gives_way(self, monkeypatch):
        monkeypatch.delattr(threads.Threads, "read")
        with pytest.warns(jc.KernelWarning, match=r"LVQ21 .* did not compile .* XLA path runs"):
            got = self.sweep()
        np.testing.assert_array_equal(got, self.sweep(engine="stacked"))
        with pytest.raises(RuntimeError, match="did not compile"):
            self.sweep(engine="kernel")

    def test_a_kernel_that_disagrees_gives_way_even_if_the_job_would_hide_it(self, monkeypatch):
        monkeypatch.setattr(threads.Threads, "anywhere", lambda self, flags: flags.sum() < 0)
        with pytest.warns(jc.KernelWarning, match="disagreed with the XLA path on 2 of 2"):
            got = self.sweep(jc.LVQ1(jc.linear(0.0, 0.1)))
        np.testing.assert_array_equal(
            got, self.sweep(jc.LVQ1(jc.linear(0.0, 0.1)), engine="stacked")
        )

    @pytest.mark.parametrize(
        ("rule", "units"), [(jc.NeuralGas(), 9), (jc.WTA(), 6000), (jc.WTA(distance="dot"), 9)]
    )
    def test_what_the_kernel_cannot_take_goes_quietly_to_xla(self, rule, units, engines_run):
        self.sweep(rule, units)
        assert engines_run == {"stacked"}


def test_every_operation_that_the_kernel_accepts():
    rows = np.round(4 * X) / 4  # Their distances are exact, in whatever order they are summed.
    job = {"units": 20, "steps": 30, "progress": False}
    got = jc.train(Arithmetic(), rows, engine="kernel", **job).state.memory
    with devices.host():
        wanted = jc.train(Arithmetic(), rows, engine="plain", **job).state.memory
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)
