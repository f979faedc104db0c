"""The table in which the runs of a tile share their settings or their order of samples."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcomp.core.xla import choose, pick

#: Up to this many columns, selects are quicker than a look-up for each run.
_MOST_SELECTED = 8


class Shared(NamedTuple):
    """A value for each run and step. Runs that have the same source read the same column.

    Attributes:
        table: `[steps, columns]`, or `[columns]` if no value changes from step to step.
        column: `[runs]`, each run's column. None if there is just one, or one for each run.
    """

    table: Any
    column: Any = None

    @staticmethod
    def columns_for(sources: np.ndarray) -> int:
        """A number of columns that suits every tile, given their `[tiles, runs]` source numbers.

        Where few runs would share, each gets its own column and so saves a look-up.
        """
        runs = sources.shape[1]
        most = 1 + int(np.count_nonzero(np.diff(np.sort(sources)), axis=1).max())
        return most if 2 * most <= runs or most == 1 else runs

    @classmethod
    def of(cls, sources: np.ndarray, columns: int) -> Self:
        """The `[runs]` source numbers themselves, shared. `holding` then gives their values."""
        if columns in (1, len(sources)):
            return cls(sources[:columns])
        distinct, column = np.unique(sources, return_inverse=True)
        return cls(np.pad(distinct, (0, columns - len(distinct)), "edge"), column.astype(np.int32))

    def holding(self, table: Any) -> Self:
        """Another table, with the same columns."""
        return self._replace(table=table)

    @property
    def single(self) -> bool:
        """Whether all runs read one column."""
        return self.table.shape[-1] == 1

    def columns(self, runs: int) -> Any:
        """`[runs]`, each run's column."""
        if self.column is not None:
            return self.column
        return np.arange(runs, dtype=np.int32) % self.table.shape[-1]

    def at(self, t: Array, run: Array | None = None) -> Array:
        """The value at step t: one number for a `run` or a `single` column, and else `[runs]`."""
        step = (t,) if self.table.ndim == 2 else ()
        if self.single:
            return pick(self.table, *step, 0)
        if run is not None:
            return pick(self.table, *step, run if self.column is None else pick(self.column, run))
        row = pick(self.table, t) if step else self.table
        if self.column is None:
            return row
        if len(row) > _MOST_SELECTED:
            return pick(row, self.column)
        return choose([jnp.broadcast_to(value, self.column.shape) for value in row], self.column)
