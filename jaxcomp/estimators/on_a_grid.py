"""What the estimators that train a map share."""

import math
from typing import Any, ClassVar

import numpy as np

from jaxcomp.core import checks
from jaxcomp.estimators.prototypes import PrototypeEstimator
from jaxcomp.grid import Grid
from jaxcomp.rules import names
from jaxcomp.rules.base import Rule

_TOPOLOGIES = {"hexagonal": Grid.hexagonal, "rectangular": Grid.rectangular}
_LONGEST_DEFAULT_SIDE = 30


class OnAGrid(PrototypeEstimator):
    """An estimator whose units lie on a grid."""

    _named_rules: ClassVar = names.MAPS

    rows: int | None
    columns: int | None
    topology: str
    toroidal: bool
    #: Defaults for the class, since the pickles of an earlier release lack them.
    layers: Any = None
    layer_weights: Any = None

    @property
    def grid_(self) -> Grid:
        """Where the units lie."""
        return vars(self.run_.rule)["grid"]

    def _make_rule(self, rows: np.ndarray, y: Any) -> Rule:
        rule = self._prototype_rule(self._named(self.rule, self._grid(len(rows))), supervised=False)
        grid = getattr(rule, "grid", None)
        if grid is None:
            raise ValueError(f"a map needs a rule with a grid, not {type(rule).__name__}")
        if isinstance(self.rule, Rule):
            asked = self.rows, self.columns, self.topology, self.toroidal
            if asked != (None, None, "hexagonal", False):
                raise ValueError("the rule has a grid: omit rows, columns, topology and toroidal")
        return rule

    def _grid(self, samples: int) -> Grid:
        checks.choice("topology", self.topology, _TOPOLOGIES)
        usual = min(math.sqrt(5 * math.sqrt(samples)), _LONGEST_DEFAULT_SIDE)
        even = 2 * round(usual / 2)  # A hexagonal torus needs an even number of rows.
        sides = [side for side in (self.rows, self.columns) if side is not None] or [even]
        return _TOPOLOGIES[self.topology](sides[0], sides[-1], self.toroidal)
