"""Cutting a plan's runs into tiles, each of which an engine advances in one call."""

import dataclasses
import functools
import math

import numpy as np

from jaxcomp import checks, schedules
from jaxcomp.engines import choice
from jaxcomp.engines.blocked import is_accurate
from jaxcomp.engines.costs import NARROWEST
from jaxcomp.engines.feed import ORDER
from jaxcomp.plan import Plan
from jaxcomp.rules.base import Rule

#: A chunk is bounded in values per table, and in arithmetic so that Ctrl-C is heard promptly.
_CHUNK_VALUES = 2**18
_CHUNK_WORK = 2**33


@dataclasses.dataclass(frozen=True)
class Tile:
    """Runs that share a compiled loop.

    Attributes:
        rule: One of the tile's rules. The others differ from it only in numbers and schedules.
        runs: `[3, size]`, the index of each run's setting, seed and fold.
        count: How many of the runs are real. The rest repeat the last, to fill the compiled size.
        widths: The number of columns in the table of each setting, and of the order of samples.
        chunk: How many steps' inputs are prepared at once.
    """

    rule: Rule
    engine: str
    runs: np.ndarray
    count: int
    widths: dict[str, int]
    chunk: int


def cut(plan: Plan, engine: str, workers: int = 1, most: int | None = None) -> list[Tile]:
    """Tiles of at most `most` runs that cover the plan and keep `workers` workers busy."""
    data, (_, seeds, folds) = plan.data, plan.shape
    accurate = functools.cache(lambda: is_accurate(data.table, data.centre, plan.units))
    cells = plan.units * data.X.shape[1]
    tiles = []
    for settings in plan.settings.groups():
        rule = plan.settings[settings[0]]
        fold, seed, setting = np.meshgrid(range(folds), range(seeds), settings, indexing="ij")
        spans = np.stack([setting, seed, fold]).reshape(3, folds * seeds, len(settings))
        example = rule.init(*plan.start(plan.seeds[0], 0))
        name = choice.choose(engine, rule, example, setting.size, len(settings), accurate)
        sizes = choice.tile_sizes(name, cells) if setting.size > 1 else range(1, 2)
        if most is not None:
            sizes = range(1, 1 + min(checks.count("tile", most), setting.size))

        # Tiles stay within one stream of samples, unless that would leave them too small.
        if name not in ("ganged", "batch") and len(settings) < min(sizes[-1], NARROWEST):
            spans = spans.reshape(3, 1, -1)
        length = spans.shape[2]
        size = _size(spans.shape[1], length, sizes, workers)
        parts = [
            (span[:, np.minimum(begin + np.arange(size), length - 1)], min(size, length - begin))
            for span in spans.swapaxes(0, 1)
            for begin in range(0, length, size)
        ]
        widths = _widths(sources(plan, rule, np.stack([runs for runs, _ in parts], axis=1)))
        chunk = _chunk(plan, rule, widths, size * cells)
        tiles += [Tile(rule, name, runs, count, widths, chunk) for runs, count in parts]
    return tiles


def sources(plan: Plan, rule: Rule, runs: np.ndarray) -> dict[str, np.ndarray]:
    """For `[3, ...]` runs, which value of each setting and which stream of samples each one has."""
    setting, seed, fold = runs
    swept = plan.settings.positions(setting)
    values = {name: swept.get(name, np.zeros_like(setting)) for name in rule.settings()}
    return values | {ORDER: seed * plan.shape[2] + fold}


def _widths(sources: dict[str, np.ndarray]) -> dict[str, int]:
    """The most distinct sources in any of the `[tiles, size]`; or the size, if that is near it."""
    widths = {}
    for name, numbers in sources.items():
        most = 1 + int(np.count_nonzero(np.diff(np.sort(numbers)), axis=1).max())
        widths[name] = most if 2 * most <= numbers.shape[1] or most == 1 else numbers.shape[1]
    return widths


def _size(spans: int, length: int, sizes: range, workers: int) -> int:
    """The tile size that finishes soonest, counting padding, idle workers and a tile's overhead."""

    def duration(size: int) -> float:
        return math.ceil(spans * math.ceil(length / size) / workers) * (size + sizes[-1] / 8)

    return min(sizes, key=duration)


def _chunk(plan: Plan, rule: Rule, widths: dict[str, int], cells: int) -> int:
    if rule.batch:
        return 1
    values = max(
        width for name, width in widths.items() if name == ORDER or plan.settings.varies(name)
    )
    if plan.data.sampler:
        values = max(values, widths[ORDER] * plan.data.X.shape[1] // 4)
    steps = min(schedules.PAGE, _CHUNK_VALUES / values, _CHUNK_WORK / cells)
    return 2 ** int(math.log2(max(steps, 64)))
