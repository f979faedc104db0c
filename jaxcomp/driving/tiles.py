"""Cutting a plan's runs into tiles, each of which an engine advances in one call."""

import dataclasses
import functools
import math

import numpy as np

from jaxcomp import schedules
from jaxcomp.core import checks, devices
from jaxcomp.driving import multihost
from jaxcomp.engines import choice
from jaxcomp.engines.blocked import is_accurate
from jaxcomp.engines.costs import NARROWEST
from jaxcomp.engines.shared import Shared
from jaxcomp.planning.plan import Plan
from jaxcomp.rules.base import Rule
from jaxcomp.state import State

#: A chunk is bounded in values per table, and in arithmetic so that Ctrl-C is heard promptly.
_CPU_CHUNK = 2**18, 2**33
_ACCELERATOR_CHUNK = 2**24, 2**39

#: Rows that come once each are sent in chunks of this many, whatever their number.
_ROWS_IN_TURN = 512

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
        rule: One of the tile's rules. The others differ from it only in numbers and schedules.
        runs: `[3, size]`, the index of each run's setting, seed and fold.
        count: How many of the runs are real. The rest repeat the last, to fill the compiled size.
        settings: For each setting, which of its values each run has.
        streams: Which order of samples each run has, as `seed * folds + fold`.
        chunk: How many steps' inputs are prepared at once.
    """

    rule: Rule
    engine: str
    runs: np.ndarray
    count: int
    settings: dict[str, Shared]
    streams: Shared
    chunk: int


def cut(plan: Plan, engine: str, workers: int = 1, most: int | None = None) -> list[Tile]:
    """Tiles of at most `most` runs that cover the plan and keep `workers` workers busy."""
    data, (_, seeds, folds) = plan.data, plan.shape
    accurate = functools.cache(lambda: is_accurate(data.table, data.center, plan.units))
    tiles = []
    for settings in plan.axes.groups():
        rule = plan.axes[settings[0]]
        fold, seed, setting = np.meshgrid(range(folds), range(seeds), settings, indexing="ij")
        example = plan.example(rule)
        name = choice.choose(engine, rule, example, setting.size, len(settings), accurate)
        if most is not None or setting.size == 1:
            sizes = range(
                1, 1 + min(checks.count("tile", 1 if most is None else most), setting.size)
            )
        elif devices.on_cpu():
            sizes = choice.tile_sizes(name, example.weights.size)
        else:
            sizes = range(1, 1 + _room(plan, rule, example, len(settings)))

        # A tile lies within a span of runs. On a CPU, sharing one order of samples pays if the
        # settings alone fill a tile.
        in_step = name == "ganged" or (
            devices.on_cpu() and len(settings) >= min(sizes[-1], NARROWEST)
        )
        count = folds * seeds if in_step else folds if rule.batch else 1
        spans = np.stack([setting, seed, fold]).reshape(3, count, -1)
        length = spans.shape[2]
        size = _size(count, length, sizes, workers)
        begins = range(0, length, size)
        places = np.minimum(np.add.outer(begins, range(size)), length - 1)
        runs = spans[:, :, places].reshape(3, -1, size)
        counts = [min(size, length - begin) for begin in begins] * count
        tiles += _tiles(plan, rule, name, runs, counts)
    return tiles


def _tiles(plan: Plan, rule: Rule, engine: str, runs: np.ndarray, counts: list[int]) -> list[Tile]:
    """Tiles of `[3, tiles, size]` runs, with tables of one shape so that they compile once."""

    def share(sources: np.ndarray) -> list[Shared]:
        columns = Shared.columns_for(sources)
        return [Shared.of(row, columns) for row in sources]

    setting, seed, fold = runs
    swept = plan.axes.positions(setting)
    settings = {name: share(swept.get(name, np.zeros_like(setting))) for name in rule.settings()}
    streams = share(seed * plan.shape[2] + fold)
    widths = [len(each[0].table) for name, each in settings.items() if plan.axes.varies(name)]
    # A sampler's draws lie in a table too.
    draws = max(1, plan.data.X.shape[1] // 4) if plan.data.sampler else 1
    values = max([*widths, len(streams[0].table) * draws])
    chunk = (
        1
        if rule.batch
        else _ROWS_IN_TURN
        if plan.in_turn_from is not None
        else _chunk(values, runs.shape[2] * plan.units * plan.data.X.shape[1])
    )
    return [
        Tile(
            rule,
            engine,
            runs[:, n],
            count,
            {k: v[n] for k, v in settings.items()},
            streams[n],
            chunk,
        )
        for n, count in enumerate(counts)
    ]


def _room(plan: Plan, rule: Rule, state: State, settings: int) -> int:
    """The most runs like `state` in one tile of an accelerator."""
    data = plan.data.X
    held = COPIES * state.nbytes
    if rule.batch:
        held += COPIES * data.nbytes + data.itemsize * len(data) * plan.units
    # Processes take tiles by their place in one list, so all must cut alike.
    fitting = int(SHARE * (multihost.least(devices.memory()) - data.nbytes) / held)
    return max(1, min(_MOST_RUNS, fitting, settings * (_ORDERS // (4 * len(data)))))


def _size(spans: int, length: int, sizes: range, workers: int) -> int:
    """The tile size that finishes soonest, counting padding, idle workers and a tile's overhead."""
    size = np.arange(sizes.start, sizes.stop, sizes.step)
    turns = np.ceil(spans * np.ceil(length / size) / workers)
    return int(size[np.argmin(turns * (size + sizes[-1] / 8))])


def _chunk(values: int, cells: int) -> int:
    """The steps in a chunk, if each has `values` in the widest table and `cells` weights."""
    most_values, most_work = _CPU_CHUNK if devices.on_cpu() else _ACCELERATOR_CHUNK
    steps = min(schedules.PAGE, most_values / values, most_work / cells)
    return 2 ** int(math.log2(max(steps, 64)))
