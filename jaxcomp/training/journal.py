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
from jaxcomp.core import compiling
from jaxcomp.core.atomic import replacing
from jaxcomp.core.editions import edition
from jaxcomp.planning.phases import FirstPhase
from jaxcomp.planning.plan import Plan
from jaxcomp.planning.starts import GivenStart, Starts
from jaxcomp.planning.study import Study

#: How the files' names begin. Change it whenever parts or runs change.
_VERSION = "tile-v2-"

#: Results by name, with runs on the leading axis, and under "run" each run's flat index.
Part = dict[str, np.ndarray]


def fingerprint(study: Study, *extras: Any) -> str:
    """A digest of all that decides a study's results. Nothing in it depends on a CPU's rounding."""
    digest = hashlib.sha256()

    def add(*items: Any) -> None:
        for item in items:
            item = jax.random.key_data(item) if compiling.is_key(item) else item
            if isinstance(item, np.ndarray | jax.Array):
                digest.update(f"{item.dtype}{item.shape}".encode())
                digest.update(np.ascontiguousarray(item).data)
            else:
                digest.update(repr(item).encode())

    def add_rule(plan: Plan) -> None:
        add(type(plan.rule).__qualname__, vars(plan.rule).get("_edition"), plan.steps)
        for field in plan.rule.fields():
            add(field, plan.settings.chosen.get(field))
            for value in plan.settings.candidates(field):
                if not schedules.is_function(value):
                    add(jax.tree.structure(value), *jax.tree.leaves(value))
                elif plan.rule.is_setting(field):  # The rule's edition covers any other function.
                    add(edition(value, np.zeros((), int)))

    def add_starts(starts: Starts) -> None:
        add(starts.name, starts.units, starts.codes(0))
        if isinstance(starts, GivenStart):
            add(*jax.tree.leaves(starts.codebook))
        if isinstance(starts, FirstPhase):
            for plan, _ in starts.plans([0]):
                add_rule(plan)
            add_starts(starts.before)

    first, data = study.plans[0], study.plans[0].data
    add(data.sampler, data.X[data.given * (data.sampler is not None) :], data.y, data.given)
    add(np.asarray(data.classes).tolist(), *(rows for fold in study.folds for rows in fold))
    add(
        first.seeds,
        first.order,
        first.sampling,
        first.pools.standardize,
        first.example.weights.dtype,
    )
    add(data.weight, data.balanced, first.pools.layers)
    add(study.checkpoints, study.axes.labels, *extras)
    for plan, numbers in zip(study.plans, study.numbers, strict=True):
        add(numbers, len(plan.pools.folds[0].train))
        add_rule(plan)
        add_starts(plan.starts)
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
        self.folder, self.prefix = Path(folder), f"{_VERSION}{fingerprint[:32]}-"
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(not path.name.startswith(_VERSION) for path in self._files()):
            raise ValueError(
                f"{self.folder} holds a journal from another version of jaxcomp; finish that "
                "sweep with that version, or delete the folder"
            )
        if any(not path.name.startswith(self.prefix) for path in self._files()):
            raise OtherSweep(self.folder)

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("tile-*[0-9].npz"))

    def read(self) -> Iterator[Part]:
        """The parts finished so far."""
        for path in self._files():
            try:
                yield unpack(path.read_bytes())
            except BadZipFile, EOFError, ValueError:
                raise ValueError(f"{path} is damaged; delete it to run that part again") from None

    def write(self, part: Part) -> None:
        """Keep a finished part. A crash leaves it either whole or absent."""
        with replacing(
            self.folder / f"{self.prefix}{part['run'][0]}-{len(part['run'])}.npz"
        ) as path:
            path.write_bytes(pack(part))
