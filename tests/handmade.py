"""Runs with weights set by hand."""

import numpy as np

import jaxcomp as jc


def run_of(rule, weights, labels=None, **changes):
    """A run that holds these weights, as if training had ended there."""
    state = rule.init(weights, labels).replace(**changes)
    return jc.Run(
        rule=rule,
        state=state,
        start=state,
        labels=None if labels is None else np.asarray(labels),
        diverged=False,
        seed=0,
        sampling="shuffle",
        rows=0,
        checkpoints=[],
        measured={},
    )
