"""A start that is itself a trained run, such as OLVQ1's before LVQ3."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from jaxcomp.planning.plan import Plan
from jaxcomp.planning.pools import Pools
from jaxcomp.planning.settings import Settings
from jaxcomp.planning.starts import Codebook, Source, Starts
from jaxcomp.rules.base import Rule


@dataclasses.dataclass(eq=False)
class FirstPhase(Starts):
    """Each run starts where this rule's default run ends, on the same rows and with the same seed.

    Attributes:
        before: Where that run starts in its turn.
        made: The codebooks so far. `training` fills this in, from `plans`.
    """

    rule: Rule
    before: Starts
    pools: Pools
    sampling: str
    made: dict[Source, Codebook] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self.name, self.units = type(self.rule).__name__, self.before.units
        settings = Settings(self.rule)
        given = [length for _, length in settings.lengths()]
        self.lengths = [
            given[0] if given else self.rule.default_steps(self.pools.as_shown(fold), self.units)
            for fold in range(len(self.pools.folds))
        ]
        for length in set(self.lengths):
            settings.check_functions(length)

    def __call__(self, sources: Sequence[Source]) -> list[Codebook]:
        return [self.made[source] for source in sources]

    def codes(self, fold: int) -> Any:
        return self.before.codes(fold)

    def plans(self, seeds: list[int]) -> Iterator[tuple[Plan, list[int]]]:
        """A plan for each length that the phase has, and the folds that have that length."""
        for length in sorted(set(self.lengths)):
            plan = Plan(
                Settings(self.rule), self.pools, seeds, self.before, length, [length], self.sampling
            )
            yield plan, [fold for fold, own in enumerate(self.lengths) if own == length]
