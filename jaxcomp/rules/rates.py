"""The rate of an LVQ rule that was given none."""

from jaxcomp.schedules import linear


class automatic(linear):
    """A linear schedule that `train` and `sweep` lower where it would leave a run worse off.

    `update` has no data on which to judge that, so there it is `linear(start, end)`.
    """

    def scaled(self, factor: float) -> linear:
        """The schedule that a run applies: this one times `factor`, and no longer automatic."""
        return linear(factor * self.start, factor * self.end)
