"""A sweep's finished runs, kept on disk so that a killed sweep can carry on."""

import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import jax
import numpy as np

from jaxcomp import schedules
from jaxcomp.core.atomic import replacing
from jaxcomp.planning.plan import Plan

#: Results by name, with runs on the leading axis, and under "run" each run's flat index.
Part = dict[str, np.ndarray]


def fingerprint(plan: Plan, *extras: Any) -> str:
    """A digest of everything that decides a plan's results."""
    digest = hashlib.sha256()

    def add(*items: Any) -> None:
        for item in items:
            if isinstance(item, jax.Array) and jax.dtypes.issubdtype(
                item.dtype, jax.dtypes.prng_key
            ):
                add(jax.random.key_data(item))
            elif isinstance(item, np.ndarray | jax.Array):
                digest.update(f"{item.dtype}{item.shape}".encode())
                digest.update(np.ascontiguousarray(item).data)
            else:
                digest.update(repr(item).encode())

    data, rule = plan.data, plan.axes.rule
    add(data.X, data.y, data.given, np.asarray(data.classes).tolist(), plan.fold_of_row, plan.order)
    add(plan.seeds, plan.steps, plan.checkpoints, plan.sampling, plan.axes.shape, *extras)
    add(type(rule).__qualname__, list(plan.axes.values), *plan.starts([(plan.seeds[0], 0)])[0])
    add(*jax.tree.leaves(plan.starts.memory))
    for field in rule.fields():
        for value in plan.axes.candidates(field):
            if schedules.is_function(value) and not rule.is_setting(field):
                add(field, getattr(value, "__qualname__", value))  # As for the rule's own code.
            elif schedules.is_function(value):  # Only its values tell one schedule from another.
                for page in schedules.pages(value, plan.steps):
                    add(page)
            else:
                add(field, jax.tree.structure(value), *jax.tree.leaves(value))
    return digest.hexdigest()


def pack(part: Part) -> bytes:
    """A part as bytes, for a file or for another process."""
    buffer = io.BytesIO()
    arrays: dict[str, Any] = part  # NumPy's stubs would take one of them for allow_pickle.
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def unpack(packed: bytes) -> Part:
    """The part that `pack` was given."""
    return dict(np.load(io.BytesIO(packed), allow_pickle=False))


class OtherSweep(ValueError):
    """A journal belongs to a different sweep."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder} holds runs of a sweep with other data or settings; "
            "repeat that sweep to finish it, or delete the folder"
        )


class Journal:
    """A folder with a file for each finished tile. It refuses to serve any other sweep."""

    def __init__(self, folder: str | os.PathLike[str], fingerprint: str) -> None:
        self.folder, self.prefix = Path(folder), f"tile-{fingerprint[:32]}-"
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(not path.name.startswith(self.prefix) for path in self._files()):
            raise OtherSweep(self.folder)

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("tile-*[0-9].npz"))

    def read(self) -> Iterator[Part]:
        """The parts finished so far."""
        for path in self._files():
            try:
                yield unpack(path.read_bytes())
            except (BadZipFile, EOFError, ValueError):
                raise ValueError(f"{path} is damaged; delete it to run that part again") from None

    def write(self, part: Part) -> None:
        """Keep a finished part. A crash leaves it either whole or absent."""
        with replacing(
            self.folder / f"{self.prefix}{part['run'][0]}-{len(part['run'])}.npz"
        ) as path:
            path.write_bytes(pack(part))
