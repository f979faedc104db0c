"""The rate of an LVQ rule that was given none."""

from jaxcomp.rules.base import Rule
from jaxcomp.schedules import Schedule, linear


class automatic(linear):
    """A linear schedule that `train` and `sweep` lower where it would leave a run worse off.

    `update` has no data on which to judge that, so there it is `linear(start, end)`.
    """

    def scaled(self, factor: float) -> linear:
        """The schedule that a run applies: this one times `factor`, and no longer automatic."""
        return linear(factor * self.start, factor * self.end)


def fixed(schedule: Schedule, factor: float) -> Schedule:
    """An automatic schedule as it is applied at this factor. Any other is left as it is."""
    return schedule.scaled(factor) if isinstance(schedule, automatic) else schedule


def at_factor(rule: Rule, factor: float) -> Rule:
    """The rule with each of its automatic schedules `fixed`."""
    return rule.bind(**{name: fixed(value, factor) for name, value in rule.settings().items()})
