"""Cutting a plan's runs into tiles, each of which an engine advances in one call."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np

from jaxcomp import schedules
from jaxcomp.core import checks, devices
from jaxcomp.engines import choice
from jaxcomp.engines.costs import NARROWEST, SHARING
from jaxcomp.engines.shared import Shared
from jaxcomp.engines.survey import products_pay
from jaxcomp.planning.plan import Plan

#: A chunk is bounded in values per table, and in arithmetic so that Ctrl-C is heard promptly.
_CPU_CHUNK = 2**18, 2**33
_ACCELERATOR_CHUNK = 2**24, 2**39

#: Rows that come once each are sent in chunks of this many, whatever their number.
_ROWS_IN_TURN = 512
#: A whole chunk is drawn from a sampler, so short runs get short chunks.
_FEW_DRAWS = 4096
#: A batch rule's runs are short, so its chunks need be no longer than this.
_MOST_PASSES = 128

#: These many runs fill an accelerator, even at one thread each.
_MOST_RUNS = 2**17
#: A tile's states are held as they began, at the last checkpoint, and while they are worked on.
COPIES = 8
#: A tile may take this share of an accelerator. Two are there at once, beside data and curves.
SHARE = 1 / 4
#: The bytes of shuffled row numbers that the host keeps for one tile.
_ORDERS = 2**31


@dataclasses.dataclass(frozen=True)
class Tile:
    """Runs that share a compiled loop.

    Attributes:
        runs: `[3, size]`, the index of each run's setting, seed and fold.
        count: How many of the runs are real. The rest repeat the last, to fill the compiled size.
        settings: For each setting, which of its values each run has.
        streams: Which order of samples each run has, as `seed * folds + fold`.
        chunk: How many steps' inputs are prepared at once.
        relief: The engine that takes over if `pruned` runs out of `patience`.
    """

    engine: str
    runs: np.ndarray
    count: int
    settings: dict[str, Shared]
    streams: Shared
    chunk: int
    relief: str = "plain"
    patience: float = math.inf


def cut(
    plan: Plan,
    engine: str,
    workers: int = 1,
    most: int | None = None,
    folds: Sequence[int] | None = None,
    memory: int | None = None,
) -> list[Tile]:
    """Tiles of at most `most` runs that cover the plan, or some folds, and keep workers busy.

    `memory` is the bytes that an accelerator has, by default the current one.
    """
    rule, state, (settings, seeds, _) = plan.rule, plan.example, plan.shape
    folds = range(plan.shape[2]) if folds is None else folds
    fold, seed, setting = np.meshgrid(folds, range(seeds), range(settings), indexing="ij")

    @functools.cache
    def pays() -> bool:
        pool, angles = plan.pools[0], getattr(rule, "distance", None) == "cosine"
        rows = pool.fold(0).train
        return products_pay(pool.tables.X, rows, plan.pools.center, plan.units, angles)

    # An engine that needs many runs at once is no use if it leaves most of the cores idle.
    each = -(-setting.size // workers) if devices.on_cpu() else setting.size
    work = choice.work_of(rule, state, each, min(settings, each)).pruning()
    name = choice.choose(engine, rule, state, work, pays)
    if most is not None or setting.size == 1:
        sizes = range(1, 1 + min(1 if most is None else checks.count("tile", most), setting.size))
    elif devices.on_cpu():
        sizes = work.tile_sizes(name)
    else:
        sizes = range(1, 1 + _room(plan, memory or devices.memory()))

    # A tile lies within a span of runs. On a CPU, sharing one order of samples pays if the
    # settings alone fill a tile.
    count = len(folds) if rule.batch or not plan.pools.together else 1
    if name in SHARING or (devices.on_cpu() and settings >= min(sizes[-1], NARROWEST)):
        count = len(folds) * seeds
    spans = np.stack([setting, seed, fold]).reshape(3, count, -1)
    length = spans.shape[2]
    size = _size(count, length, sizes, workers)
    begins = range(0, length, size)
    places = np.minimum(np.add.outer(begins, range(size)), length - 1)
    counts = [min(size, length - begin) for begin in begins] * count
    tiles = _tiles(plan, name, spans[:, :, places].reshape(3, -1, size), counts)
    if name != "pruned" or engine != "auto":
        return tiles
    whole = work.in_one_tile(size)
    relief = choice.choose(engine, rule, state, whole, pays)
    patience = whole.patience(relief)
    return [dataclasses.replace(tile, relief=relief, patience=patience) for tile in tiles]


def _tiles(plan: Plan, engine: str, runs: np.ndarray, counts: list[int]) -> list[Tile]:
    """Tiles of `[3, tiles, size]` runs, with tables of one shape so that they compile once."""

    def share(sources: np.ndarray) -> list[Shared]:
        columns = Shared.columns_for(sources)
        return [Shared.of(row, columns) for row in sources]

    (setting, seed, fold), same = runs, np.zeros(plan.settings.count, int)
    settings = {n: share(plan.settings.chosen.get(n, same)[setting]) for n in plan.rule.settings()}
    streams = share(seed * plan.shape[2] + fold)
    widths = [len(each[0].table) for name, each in settings.items() if plan.settings.varies(name)]
    # A sampler's draws lie in a table too.
    draws = max(1, plan.data.X.shape[1] // 4) if plan.data.sampler else 1
    cells = runs.shape[2] * plan.example.weights.size / (8 if engine == "pruned" else 1)
    chunk = _chunk(max([*widths, len(streams[0].table) * draws]), cells)
    if plan.data.sampler and plan.steps <= _FEW_DRAWS:
        chunk = min(chunk, _FEW_DRAWS)
    if plan.in_turn_from is not None:
        chunk = _ROWS_IN_TURN
    if plan.rule.batch:
        chunk = _passes(cells * (len(plan.data.X) + plan.units))
    return [
        Tile(engine, runs[:, n], count, {k: v[n] for k, v in settings.items()}, streams[n], chunk)
        for n, count in enumerate(counts)
    ]


def _room(plan: Plan, memory: int) -> int:
    """The most runs in one tile of an accelerator."""
    (rows, features), itemsize = plan.data.X.shape, plan.example.weights.dtype.itemsize
    held, data = COPIES * plan.example.nbytes, rows * features * itemsize
    if plan.rule.batch:
        held += COPIES * data + itemsize * rows * plan.units
    fitting = int(SHARE * (memory - 2 * data) / held)
    return max(1, min(_MOST_RUNS, fitting, plan.settings.count * (_ORDERS // (4 * rows))))


def _size(spans: int, length: int, sizes: range, workers: int) -> int:
    """The tile size that finishes soonest, counting padding, idle workers and a tile's overhead."""
    size = np.arange(sizes.start, sizes.stop, sizes.step)
    turns = np.ceil(spans * np.ceil(length / size) / workers)
    times = turns * (size + sizes[-1] / 8)
    return sizes[int(times.argmin())]


def _chunk(values: int, cells: float) -> int:
    """The steps in a chunk, if each has `values` in the widest table and `cells` weights."""
    most_values, most_work = _CPU_CHUNK if devices.on_cpu() else _ACCELERATOR_CHUNK
    steps = min(schedules.PAGE, most_values / values, most_work / cells)
    return 2 ** int(math.log2(max(steps, 64)))


def _passes(work: float) -> int:
    """The steps in a chunk of a batch rule. An accelerator's host keeps up with one at a time."""
    steps = min(_MOST_PASSES, _CPU_CHUNK[1] / work) if devices.on_cpu() else 1
    return 2 ** int(math.log2(max(steps, 1)))
