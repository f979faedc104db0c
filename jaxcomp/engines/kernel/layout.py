"""How a run's weights are dealt out to the registers of a GPU's threads."""

import itertools
import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcomp.engines.lanes import Lanes, Parts

#: Threads run in warps, which can trade values at once, and warps in blocks, which must wait.
WARP, BLOCK = 32, 128

#: A thread has 255 registers. These many are for its units, and the rest for the rule's arithmetic.
_REGISTERS = 216
#: Fewer units are never dealt out, since a pair of winners could be taken for them.
_FEWEST_DEALT = 5
#: An H100 advances this many warps at once, each by about this many instructions a second.
_SCHEDULERS, _CLOCK = 528, 1.6e9


class Layout(NamedTuple):
    """A run takes `unit_lanes x feature_lanes` neighbouring threads: part of a warp, or a block.

    Thread `(j, k)` holds every `unit_lanes`-th unit from j on, and of each of those, every
    `feature_lanes`-th feature from k on.
    """

    units: int
    features: int
    unit_lanes: int
    feature_lanes: int

    @property
    def threads(self) -> int:
        """The threads of one run."""
        return self.unit_lanes * self.feature_lanes

    @property
    def held(self) -> tuple[int, int]:
        """How many units, and how many features of each, one thread holds."""
        return -(-self.units // self.unit_lanes), -(-self.features // self.feature_lanes)

    def blocks(self, runs: int) -> int:
        """The blocks of threads that these many runs take."""
        return -(-runs * self.threads // BLOCK)

    def registers(self, itemsize: int) -> int:
        """Roughly how many a thread needs: for weights, two samples and each unit's own numbers."""
        units, features = self.held
        return ((units + 2) * features + 4 * units) * itemsize // 4

    def seconds(self, runs: int) -> float:
        """Roughly how long one step of all the runs takes. Only the order matters much."""
        units, features = self.held
        swaps = math.log2(self.feature_lanes)
        hops = {WARP: 1, BLOCK: 7}.get(self.threads, math.log2(self.unit_lanes))
        instructions = 60 + (2.5 * units + 3) * features + (26 + 2 * swaps) * units + 16 * hops
        waiting = 150 + 12 * (units * swaps + 5 * hops)
        crowding = self.blocks(runs) * BLOCK / WARP / _SCHEDULERS
        return max(instructions + waiting, instructions * crowding) / _CLOCK

    def deal(self, array: Array) -> Parts:
        """A `[runs, ...]` array, as each thread holds it. The items are `[blocks, BLOCK]`."""
        shape = array.shape[1:]
        dealt = self._lanes.dealt_axis(shape)
        if dealt is None:
            by_lane = array[:, None]
        else:
            by_lane = jnp.moveaxis(_split(array, 1 + dealt, self.unit_lanes), 2 + dealt, 1)
        return Parts(self._by_thread(by_lane.reshape(*by_lane.shape[:2], 1, -1)), shape)

    def gather(self, parts: Parts, runs: int) -> Array:
        """The inverse of `deal`."""
        held, dealt = self._lanes.held(parts.shape), self._lanes.dealt_axis(parts.shape)
        by_lane = self._by_run(parts.items, runs)[:, :, 0].reshape(runs, -1, *held)
        if dealt is None:
            return by_lane[:, 0]
        return _join(jnp.moveaxis(by_lane, 1, 2 + dealt), 1 + dealt, self.units)

    def deal_weights(self, weights: Array) -> Parts:
        """`[runs, units, features]` weights, as `held` items that are `[blocks, BLOCK]`."""
        split = _split(_split(weights, 2, self.feature_lanes), 1, self.unit_lanes)
        by_lane = split.transpose(0, 2, 4, 1, 3)
        return Parts(self._by_thread(by_lane.reshape(*by_lane.shape[:3], -1)), self.held)

    def gather_weights(self, parts: Parts, runs: int) -> Array:
        """The inverse of `deal_weights`."""
        by_lane = self._by_run(parts.items, runs)
        split = by_lane.reshape(*by_lane.shape[:3], *self.held).transpose(0, 3, 1, 4, 2)
        return _join(_join(split, 3, self.features), 1, self.units)

    @property
    def _lanes(self) -> Lanes:
        return Lanes(self.units, self.unit_lanes)

    def _by_thread(self, by_lane: Array) -> Any:
        """`[runs, unit lanes, feature lanes, items]` as `[items, blocks, BLOCK]`."""
        runs, *_, items = by_lane.shape
        whole = jnp.broadcast_to(by_lane, (runs, self.unit_lanes, self.feature_lanes, items))
        spare = self.blocks(runs) * BLOCK // self.threads - runs
        filled = jnp.pad(whole, ((0, spare), (0, 0), (0, 0), (0, 0)))
        return filled.reshape(-1, items).T.reshape(items, -1, BLOCK)

    def _by_run(self, items: Any, runs: int) -> Array:
        by_thread = items.reshape(len(items), -1).T
        return by_thread.reshape(-1, self.unit_lanes, self.feature_lanes, len(items))[:runs]


def best_layout(units: int, features: int, runs: int, dtype: np.dtype) -> Layout | None:
    """The quickest layout for these runs, or None if a model outgrows a block's registers."""
    powers = [2**power for power in range(BLOCK.bit_length())]
    layouts = [
        layout
        for layout in (
            Layout(units, features, *lanes) for lanes in itertools.product(powers, powers)
        )
        if (layout.threads <= WARP or layout.threads == BLOCK)
        and layout.feature_lanes <= min(features, WARP)
        and (layout.unit_lanes == 1 or units >= _FEWEST_DEALT)
        and layout.registers(dtype.itemsize) <= _REGISTERS
    ]
    return min(layouts, key=lambda layout: layout.seconds(runs), default=None)


def _split(array: Array, axis: int, lanes: int) -> Array:
    """One axis as `[held, lanes]`, filled out with zeros."""
    padding = [(0, -length % lanes * (n == axis)) for n, length in enumerate(array.shape)]
    return jnp.pad(array, padding).reshape(*array.shape[:axis], -1, lanes, *array.shape[axis + 1 :])


def _join(array: Array, axis: int, length: int) -> Array:
    """The inverse of `_split`."""
    joined = array.reshape(*array.shape[:axis], -1, *array.shape[axis + 2 :])
    return joined[(slice(None),) * axis + (slice(length),)]
