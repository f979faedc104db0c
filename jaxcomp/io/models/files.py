"""Saving and loading runs and fitted estimators."""

import os
from typing import Any

import jax
import numpy as np

from jaxcomp import schedules
from jaxcomp.core import checks
from jaxcomp.io.models import archive
from jaxcomp.io.models.archive import ModelFileError
from jaxcomp.rules.base import Rule
from jaxcomp.state import State
from jaxcomp.training import Run
from jaxcomp.training.as_json import Decoder, Encoder
from jaxcomp.training.classes import Saveable


def save(path: str | os.PathLike[str], model: Run | Saveable | tuple[Rule, State]) -> None:
    """Write a model to a file that `load` reads, in place of any file there.

    The file holds all that is needed to predict and to go on training, and no pickle. The write is
    atomic: a crash or a full disk leaves the earlier file whole. An Optax schedule is stored as its
    value at each step.

    Args:
        path: Where to write.
        model: A `Run`, a fitted estimator or a `(rule, state)`.

    Examples:
        >>> run = jc.train(jc.LVQ1(0.03), X, y, steps=200)
        >>> jc.save("iris.model", run)
        >>> np.array_equal(jc.load("iris.model").state.weights, run.state.weights)
        True
    """
    if isinstance(model, tuple) and len(model) == 2:
        model = Run.of(*model)
    if not isinstance(model, Run | Saveable):
        raise TypeError(
            f"save(path, model) takes a Run or a jaxcomp estimator, not a {type(model).__name__}"
        )
    run = model if isinstance(model, Run) else getattr(model, "run_", None)
    if run is None:
        raise ValueError(f"this {type(model).__name__} is not fitted; call fit before save")

    def tabulate(schedule: schedules.Schedule, name: str) -> np.ndarray:
        steps = int(run.state.horizon)
        checks.fits_in_memory(f"{name} at {steps:,} steps", 24 * steps, "use a named schedule")
        with jax.enable_x64(run.state.weights.dtype == np.float64):
            return np.concatenate(list(schedules.pages(schedule, steps)))

    encode = Encoder(tabulate)
    archive.write(path, encode(model), encode.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """The `Run` or estimator that `save` wrote. Loading runs no code from the file.

    A rule of your own loads once its class has been defined or imported.

    Args:
        path: The file to read.

    Raises:
        ModelFileError: A `ValueError`, if the file is foreign, truncated, damaged or too new.

    Examples:
        >>> jc.save("iris.model", jc.train(jc.LVQ1(0.03), X, y, steps=200))
        >>> jc.load("iris.model").predict(X[[0, 50, 100]]).tolist()
        [0, 1, 2]
    """
    description, arrays = archive.read(path)
    try:
        model = Decoder(arrays)(description)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ModelFileError(f"{path} cannot be loaded: {error}") from error
    if not isinstance(model, Run | Saveable):
        raise ModelFileError(f"{path} holds neither a run nor an estimator")
    return model
