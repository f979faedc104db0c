"""Real sweeps' programs, compiled for an H100 and lowered for a TPU on a machine with neither."""

import functools
import re

import h100
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from arithmetic import Arithmetic

import jaxcomp as jc
from experiments.benchmark.accelerator import FOLDS, SWEEPS, grid
from jaxcomp import engines
from jaxcomp.core import compiling, devices
from jaxcomp.driving import scoring, tiles, trials
from jaxcomp.engines import lanes
from jaxcomp.engines.feed import STRIDE, UNROLL

GRID = jc.Grid.hexagonal(4, 5)
FEATURES = {"iris": 4, "letter": 16, "digits": 64}
MEMORY = 60 * 10**9  # JAX takes three quarters of a card.
# With no card to time them on, products cannot be chosen among, so they go straight to cuBLAS.
OPTIONS = compiling.ACCELERATOR_OPTIONS | {
    "xla_gpu_enable_triton_gemm": False,
    "xla_gpu_autotune_level": 0,
}
TRAINING = {"donate_argnums": 1, "compiler_options": OPTIONS}

GAIN_RULES = [
    *(kind() for kind in (jc.WTA, jc.Conscience, jc.LVQ1, jc.OLVQ1, jc.LVQ21, jc.LVQ3, jc.LFM)),
    *(jc.GLVQ(), jc.RSLVQ(), jc.SOM(GRID), jc.SOM(GRID, neighborhood="bubble", missing="ignore")),
]
OTHER_RULES = [
    *(kind() for kind in (jc.NeuralGas, jc.GMLVQ, jc.Hebb, jc.Oja, jc.Sanger, jc.OjaSubspace)),
    *(jc.BatchSOM(GRID), jc.LVQ1(distance="cosine")),
]


def name_of(value):
    return type(value).__name__ if isinstance(value, jc.Rule) else None


class Enough(Exception):
    """Carries a sweep's programs out of it."""


@pytest.fixture
def programs(accelerator, monkeypatch):
    """The engine that a sweep picks on an H100, and its arguments; and its program for curves."""
    monkeypatch.setattr(devices, "runs_kernels", lambda: True)
    monkeypatch.setattr(devices, "memory", lambda: MEMORY)
    monkeypatch.setattr(trials, "_on_trial", lambda plan, tile: np.zeros(len(tile.runs[0]), bool))
    seen, measure = [], scoring.score.__wrapped__

    def advance(engine, rule, states, feed):
        seen[:] = engine, (rule, states, feed)
        return states

    def stop(how, *arguments):
        raise Enough(*seen, (functools.partial(measure, how), *arguments))

    monkeypatch.setattr(engines, "advance", advance)
    monkeypatch.setattr(scoring, "score", stop)

    def of_sweep(rule, features=32, units=20, rows=2000, steps=1000, **options):
        X, y = np.random.default_rng(0).normal(size=(rows, features)), np.arange(rows) % 3
        job = {"seeds": 8, "start": "samples", "checkpoints": [1]} | options
        with pytest.raises(Enough) as caught:
            jc.sweep(rule, X, y, units=units, steps=steps, progress=False, **job)
        return caught.value.args

    return of_sweep


def trip_counts(compiled):
    """Each loop's number of turns, or None where the host must ask the device after every turn."""
    loops = re.findall(r" while\(.*", compiled.as_text())
    found = [re.search(r'known_trip_count":\{"n":"(\d+)"', loop) for loop in loops]
    return [match and int(match[1]) for match in found]


def products_at_full_precision(function, *arguments):
    text = jax.jit(function).trace(*arguments).lower(lowering_platforms=("tpu",)).as_text()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)
    assert all("precision = [HIGHEST, HIGHEST]" in product for product in products)
    assert "xla_cpu" not in text
    return len(products)


@pytest.mark.parametrize("rule", GAIN_RULES + OTHER_RULES, ids=name_of)
def test_the_xla_path_scans_fixed_lengths_in_place_at_full_precision(programs, rule):
    chosen, arguments, curves = programs(rule)
    assert (chosen == engines.KERNEL_OR_STACKED) == (rule in GAIN_RULES)
    engine = engines.ENGINES["batch" if rule.batch else "stacked"]
    compiled = h100.compile_for(engine, *arguments, **TRAINING)
    counts = trip_counts(compiled)
    # Only the loop over whole strides, and that over the steps left, ask the device.
    assert counts.count(None) == (0 if rule.batch else 2)
    assert rule.batch or STRIDE // UNROLL in counts
    assert compiled.memory_analysis().alias_size_in_bytes >= arguments[1].weights.nbytes
    assert None not in trip_counts(h100.compile_for(*curves))
    assert products_at_full_precision(engine, *arguments) or not rule.batch
    assert products_at_full_precision(*curves) or not isinstance(rule, jc.HebbianRule)


@pytest.mark.parametrize("engine", ["plain", "wide", "pruned", "columns", "blocked", "ganged"])
def test_the_cpus_engines_lower_at_full_precision_if_asked_for(programs, engine):
    _, arguments, _ = programs(jc.LVQ3(), engine=engine)
    products = products_at_full_precision(engines.ENGINES[engine], *arguments)
    assert bool(products) == (engine in ("blocked", "ganged"))


@pytest.mark.parametrize("double", [False, True])
@pytest.mark.parametrize("rule", GAIN_RULES, ids=name_of)
def test_a_chunk_of_a_gain_rule_is_one_kernel_and_no_loop(programs, rule, double):
    with jax.enable_x64(double):
        compiled = h100.compile_for(engines.kernel, *programs(rule)[1])
    assert compiled.as_text().count('custom_call_target="mosaic_gpu') == 1
    assert not trip_counts(compiled)


def test_the_kernel_compiles_every_operation_that_it_accepts(programs):
    _, (rule, states, feed), _ = programs(Arithmetic())
    state = jax.tree.map(lambda leaf: leaf[0], states)
    traced = str(jax.make_jaxpr(Arithmetic().gains)(jnp.ones(20), None, state))
    assert [name for name in lanes.ELEMENTWISE if not re.search(rf"= {name}\b", traced)] == []
    assert "mosaic_gpu" in h100.compile_for(engines.kernel, rule, states, feed).as_text()


@pytest.mark.parametrize(
    ("rule", "table", "units", "steps", "schedules", "values", "seeds"), SWEEPS, ids=name_of
)
def test_the_benchmarks_sweeps_make_one_tile_and_spill_nothing(
    programs, capfd, monkeypatch, rule, table, units, steps, schedules, values, seeds
):
    monkeypatch.setenv("MOSAIC_GPU_DUMP_PTXAS", "1")
    job = {"over": grid(rule, schedules, values), "seeds": seeds, "folds": FOLDS}
    chosen, arguments, _ = programs(rule, FEATURES[table], units, steps=steps, **job)
    assert len(arguments[1].weights) == schedules * values * seeds * FOLDS
    if chosen == engines.KERNEL_OR_STACKED:
        h100.compile_for(engines.kernel, *arguments)
        assert re.findall(r"(\d+) bytes spill", "".join(capfd.readouterr())) == ["0", "0"]


@pytest.mark.parametrize(
    ("rule", "features", "units"),
    [
        (jc.GMLVQ(), 784, 10),
        (jc.LVQ21(), 784, 500),
        (jc.NeuralGas(), 3, 2000),
        (jc.BatchSOM(GRID), 300, 20),
        (jc.LVQ21(), 64, 200),
    ],
    ids=name_of,
)
def test_a_full_tile_stays_within_its_share_of_the_memory(
    programs, monkeypatch, rule, features, units
):
    memory = 2**32
    monkeypatch.setattr(devices, "memory", lambda: memory)
    chosen, arguments, curves = programs(
        rule, features, units, seeds=6000, start=None if units == 20 else "sphere"
    )
    states = arguments[1]
    assert len(states.weights) < 6000
    engine = engines.ENGINES[chosen.split()[0]]
    training = h100.compile_for(engine, *arguments, **TRAINING).memory_analysis()
    kept = 3 * states.nbytes  # The start, and the states at two checkpoints.
    assert (
        kept + training.argument_size_in_bytes + training.temp_size_in_bytes < tiles.SHARE * memory
    )
    assert h100.compile_for(*curves).memory_analysis().temp_size_in_bytes < memory / 5
