"""Cutting a plan's runs into tiles, each of which an engine advances in one call."""

import dataclasses
import functools
import math

import numpy as np

from jaxcomp import checks, schedules
from jaxcomp.engines import choice
from jaxcomp.engines.blocked import is_accurate
from jaxcomp.plan import Plan
from jaxcomp.rules.base import Rule

#: A chunk is bounded in values per table, and in arithmetic so that Ctrl-C is heard promptly.
_CHUNK_VALUES = 2**20
_CHUNK_WORK = 2**33
_LANES = 16


@dataclasses.dataclass(frozen=True)
class Tile:
    """Runs that share a compiled loop.

    Attributes:
        rule: One of the tile's rules. The others differ from it only in numbers and schedules.
        runs: `[3, size]`, the index of each run's setting, seed and fold.
        count: How many of the runs are real. The rest repeat the last, to fill the compiled size.
        shared: Whether all the runs see the same samples.
        chunk: How many steps' inputs are prepared at once.
    """

    rule: Rule
    engine: str
    runs: np.ndarray
    count: int
    shared: bool
    chunk: int


def cut(plan: Plan, engine: str, workers: int = 1, most: int | None = None) -> list[Tile]:
    """Tiles of at most `most` runs that cover the plan and keep `workers` workers busy."""
    data = plan.data
    accurate = functools.cache(lambda: is_accurate(data.table, data.centre, plan.units))
    _, seeds, folds = plan.shape
    cells = plan.units * data.X.shape[1]
    tiles = []
    for settings in plan.settings.groups():
        rule = plan.settings[settings[0]]
        fold, seed, setting = np.meshgrid(range(folds), range(seeds), settings, indexing="ij")
        runs = np.stack([setting, seed, fold]).reshape(3, folds * seeds, len(settings))
        example = rule.init(*plan.start(plan.seeds[0], 0))
        name = choice.choose(engine, rule, example, runs[0].size, accurate)
        limit = choice.most_runs(name, cells) if most is None else checks.count("tile", most)
        lanes = _LANES if name == "wide" and most is None else 1

        # Tiles stay within one stream of samples unless that would leave them too small.
        shared = runs.shape[1] == 1 or len(settings) >= min(limit, 4 * _LANES) or rule.batch
        spans = runs if shared else runs.reshape(3, 1, -1)
        size = _size(spans.shape[1], spans.shape[2], limit, workers, lanes)
        chunk = _chunk(plan, rule, size, cells)
        for span in spans.swapaxes(0, 1):
            for begin in range(0, span.shape[1], size):
                real = span[:, begin : begin + size]
                padded = real[:, np.minimum(np.arange(size), real.shape[1] - 1)]
                tiles.append(Tile(rule, name, padded, real.shape[1], shared, chunk))
    return tiles


def _size(spans: int, length: int, limit: int, workers: int, lanes: int) -> int:
    """The tile size that finishes soonest, counting padding, idle workers and a tile's overhead."""

    def duration(size: int) -> float:
        return math.ceil(spans * math.ceil(length / size) / workers) * (size + limit / 8)

    return min(range(lanes, min(limit, length + lanes - 1) + 1, lanes), key=duration)


def _chunk(plan: Plan, rule: Rule, size: int, cells: int) -> int:
    if rule.batch:
        return 1
    values = size * (plan.data.X.shape[1] / 4 if plan.data.sampler else 1)
    steps = min(schedules.PAGE, _CHUNK_VALUES / values, _CHUNK_WORK / (size * cells))
    return 2 ** int(math.log2(max(steps, 64)))
