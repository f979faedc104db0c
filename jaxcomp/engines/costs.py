"""Roughly how long work takes on a CPU core and on an accelerator.

Only the order matters. The numbers are fitted to timings on a core with 16 float32 lanes, and
`experiments/benchmark/shapes.py` checks the choices that they lead to.
"""

import math

LANES = 16
#: The compiler unrolls any shorter loop over runs, and then fails to vectorise it.
NARROWEST = 48
#: Above this many weights, a model spills from the first-level cache.
_CACHED = 12_000

#: In seconds, on an H100: what any job costs, one step's launches, and sending one number there.
ACCELERATOR_OVERHEAD, LAUNCHES, TRANSFER = 0.15, 25e-6, 1e-9
#: How many times as fast as one core an H100 finds winners.
SEARCH_SPEEDUP = 100


def search_seconds(features: int, units: int) -> float:
    """How long a core takes to find one row's two nearest units."""
    return 1e-9 * (10 + features + 0.15 * units + 0.012 * features * units)


def plain_seconds(size: int) -> float:
    """How long a core takes over one update of a state of `size` bytes, for any rule."""
    return 1e-9 * (5 + 0.04 * size)


def stacked_seconds(size: int) -> float:
    """How long the XLA path takes on an accelerator over one step of states of `size` bytes."""
    return LAUNCHES + size / 1e12


def estimates(features: int, units: int, dense: bool, runs: int, sharing: int) -> dict[str, float]:
    """Each CPU engine's nanoseconds an update, for a gain rule that moves all units or few.

    The sweep has `runs` runs, and `sharing` is how many runs at a time see the same samples.
    """
    cells = features * units
    times = _dense(features, units, cells) if dense else _sparse(features, units, cells)
    # Lanes that no run fills still cost time.
    times["wide"] += 0.7 * features * (sharing < NARROWEST and sharing < runs)
    times["wide"] *= max(NARROWEST, math.ceil(runs / LANES) * LANES) / runs
    if not dense and cells <= 10_000:
        shared_work = (300 + 8 * features) / min(sharing, 32)
        own_work = 35 + 0.5 * features + 0.55 * units + 0.014 * cells
        times["ganged"] = (own_work + shared_work) * math.ceil(sharing / 8) * 8 / sharing
    return times


def _sparse(features: int, units: int, cells: int) -> dict[str, float]:
    # Short rows and columns do not vectorise, and nor do the units past a multiple of the lanes.
    row = 0.12 * features if features < 48 and features % LANES else 1 + 0.026 * features
    loose = units if units < 2 * LANES else units % LANES
    packed = 0.12 * units + (0.018 if cells < _CACHED else 0.027) * cells
    return {
        "plain": 40 + 0.15 * features + units * max(row, 1.4),
        "columns": 30 + 1.2 * features + packed + loose * (2 + 0.05 * features),
        "wide": 5 + 1.1 * features + 0.22 * units + (0.04 if cells < 1200 else 0.1) * cells,
        "blocked": 130 + 1.9 * features + 0.2 * units + 0.009 * cells,
    }


def _dense(features: int, units: int, cells: int) -> dict[str, float]:
    row = min(2 + 0.25 * features, 8) if features < 48 else 2 + 0.04 * features
    packed = 0.25 * units + (0.04 if cells < _CACHED else 0.055) * cells
    return {
        "plain": 40 + units * row,
        "columns": 40
        + (packed + units % LANES * 2 if units >= 2 * LANES else 3 * units + 0.22 * cells),
        "wide": 1 + 0.5 * units + (0.045 if cells < 1400 else 0.1) * cells,
        "blocked": 150 + 1.2 * features + 1.5 * units + 0.02 * cells,
    }
