"""What is done differently for a GPU or TPU, run on a CPU."""

import contextlib

import jax
import numpy as np
import pytest
import xarray

import jaxcomp as jc
from jaxcomp.core import devices
from jaxcomp.driving import placement, tiles
from jaxcomp.planning.study import Request, make_study

GRID = jc.Grid.hexagonal(2, 3)
rng = np.random.default_rng(0)


def plan_of(rule, features=16, units=260, steps=150_000, seeds=1, rows=600, **options):
    X, y = rng.normal(size=(rows, features)), np.arange(rows) % 3
    job = {"units": units, "steps": steps, "seeds": range(seeds), "checkpoints": 10}
    return make_study(Request(rule, X, y, **job, **options)).plans[0]


@pytest.mark.parametrize(
    "rule",
    [jc.LVQ3(), jc.SOM(GRID), jc.BatchSOM(GRID), jc.GMLVQ(), jc.NeuralGas(), jc.Oja()],
    ids=lambda rule: type(rule).__name__,
)
def test_the_accelerator_path_gives_the_cpus_answer(iris, rule, request, engines_run):
    # Two checkpoints leave each stretch with a whole stride and some steps more.
    job = {"units": 6, "steps": 5 if rule.batch else 300, "seeds": 7, "folds": 5, "checkpoints": 2}
    with devices.host():
        usual = jc.sweep(rule, *iris, **job)
    request.getfixturevalue("accelerator")
    engines_run.clear()
    xarray.testing.assert_allclose(jc.sweep(rule, *iris, **job), usual, atol=1e-4)
    assert engines_run == {"batch" if rule.batch else "stacked"}


def test_a_run_that_gives_up_its_memory_keeps_its_start_and_history(iris, accelerator):
    run = jc.train(jc.OLVQ1(), *iris, steps=200, stop=100, checkpoints=[0, 50], trajectory=True)
    history = run.resume(*iris).history
    np.testing.assert_array_equal(history.trajectory.sel(step=0), run.start.weights)
    np.testing.assert_array_equal(history.trajectory.sel(step=100), run.state.weights)


@pytest.mark.parametrize(("settings", "seeds"), [(47, 16), (48, 16), (1, 4096), (4096, 1)])
def test_any_mix_of_settings_seeds_and_folds_makes_one_tile(accelerator, settings, seeds):
    over = {"window": np.linspace(0.1, 0.3, settings)}
    (tile,) = tiles.cut(plan_of(jc.LVQ21(), seeds=seeds, folds=5, over=over), "auto")
    assert tile.count == settings * seeds * 5
    assert len(tile.streams.table) == seeds * 5


def test_devices_share_the_runs_evenly(accelerator):
    assert [t.count for t in tiles.cut(plan_of(jc.LVQ21(), seeds=1000), "auto", 4)] == [250] * 4


@pytest.mark.parametrize("memory", [2**31, 2**34])
def test_a_tile_counts_a_rules_memory_against_the_devices(accelerator, monkeypatch, memory):
    monkeypatch.setattr(devices, "memory", lambda: memory)
    cut = tiles.cut(plan_of(jc.GMLVQ(), features=784, units=10, seeds=4096), "auto")
    metrics = cut[0].count * 784**2 * 4
    assert memory / 64 < metrics < memory / 32
    assert sum(tile.count for tile in cut) == 4096


class TestWhereAJobGoes:
    @pytest.fixture
    def goes_to_the_cpu(self, monkeypatch):
        there = contextlib.nullcontext()
        monkeypatch.setattr(devices, "on_cpu", lambda: False)
        monkeypatch.setattr(devices, "runs_kernels", lambda: True)
        monkeypatch.setattr(devices, "cores", lambda: 8)
        monkeypatch.setattr(devices, "host", lambda: there)
        with jax.default_device(None):
            yield (
                lambda plan, engine="auto", X=None: (
                    placement.for_training([plan], engine, X, True) is there
                )
            )

    def test_small_jobs_and_single_runs_go_to_the_cpu(self, goes_to_the_cpu):
        assert goes_to_the_cpu(plan_of(jc.LVQ21(), steps=10**7))
        assert goes_to_the_cpu(plan_of(jc.LVQ21(), 4, 9, 10_000, seeds=100))
        assert goes_to_the_cpu(plan_of(jc.Oja(), 16, 1, seeds=100))

    def test_large_sweeps_go_to_the_accelerator(self, goes_to_the_cpu):
        assert not goes_to_the_cpu(plan_of(jc.LVQ21(), seeds=128))
        assert not goes_to_the_cpu(plan_of(jc.GMLVQ(), 64, 50, seeds=4096))

    def test_a_chosen_device_is_used_whatever_the_size(self, goes_to_the_cpu):
        small, device = plan_of(jc.LVQ21(), steps=10), jax.devices()[0]
        assert not goes_to_the_cpu(small, engine="stacked")
        assert not goes_to_the_cpu(small, X=jax.device_put(np.eye(3), device))
        with jax.default_device(device):
            assert not goes_to_the_cpu(small)
