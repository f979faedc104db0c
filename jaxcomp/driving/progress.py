"""The bar that long work shows."""

import contextlib

import jax
from tqdm import tqdm


def progress_bar(updates: int, show: bool | tqdm) -> contextlib.AbstractContextManager[tqdm]:
    """A bar on standard error that appears once work has taken two seconds, or the given bar."""
    if isinstance(show, tqdm):
        return contextlib.nullcontext(show)
    show = show and jax.process_index() == 0
    return tqdm(total=updates, unit=" updates", unit_scale=True, delay=2, disable=not show)
