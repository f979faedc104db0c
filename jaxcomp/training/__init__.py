"""One run, or many. Pickles of a `Run` look for it here."""

from jaxcomp.training.run import Run

__all__ = ["Run"]
