"""The one way in which commands read DATA."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

from jaxcomp.cli.outputs import say

if TYPE_CHECKING:
    from jaxcomp.io.tables.reading import Table

#: The type of every command's `data` argument.
Data = Annotated[
    str,
    Parameter(
        help="A CSV, TSV, .npy, .npz or .dat file, or one of iris, wine, digits and breast_cancer."
    ),
]

#: The type of a command's `model` argument.
ModelFile = Annotated[Path, Parameter(help="A file from `jaxcomp fit` or `jaxcomp.save`.")]

_GROUP = Group("Reading DATA", sort_key=9)


@Parameter(name="*", group=_GROUP)
@dataclasses.dataclass(frozen=True, kw_only=True)
class Reading:
    """The options for reading DATA. A command takes them as `reading: Reading = AS_IT_COMES`.

    Attributes:
        label: The column of labels, by name or by number from 1. Built-in data sets, .dat files
            and .npz files with an array y bring their own.
        drop: A column to leave out. Repeat it for several.
        missing: Leave empty cells out of distances and updates, instead of refusing them.
        header: Whether the first row names the columns. By default, it does if it holds text.
        decimal: The decimal mark, for a file whose numbers leave it in doubt.
        encoding: The text encoding, such as cp1250, if it is not Unicode or Western Windows.
    """

    label: str | None = None
    drop: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    missing: Literal["ignore"] | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None

    def as_typed(self) -> list[str]:
        """The options that were given, as the words of a command line."""
        words = []
        for name, given in dataclasses.asdict(self).items():
            for value in given if isinstance(given, tuple) else [given]:
                if isinstance(value, bool):
                    words.append(f"--{name}" if value else f"--no-{name}")
                elif value is not None:
                    words += [f"--{name}={value}"] if value[:1] == "-" else [f"--{name}", value]
        return words


#: No options given.
AS_IT_COMES = Reading()


def read(
    data: str,
    reading: Reading,
    *,
    labeled: bool = False,
    features: Sequence[str] | int | None = None,
    keep: Sequence[str] = (),
) -> "Table":
    """Read a file or a built-in data set, and say on standard error what was read.

    Args:
        data: The path or the name. A file wins over a built-in data set of the same name.
        reading: The user's options. X has gaps only if `reading.missing` is "ignore".
        labeled: Whether the command needs a label for every row.
        features: The features that a model expects: their names, or else their number.
        keep: Columns to hand back as they are written.

    Returns:
        A table with `X` (float64), `y` (or None), `features` (names) and `label` (a name or None).
    """
    from jaxcomp.io.tables.reading import (
        read_table,  # It loads NumPy, which `--help` can do without.
    )

    options = dataclasses.asdict(reading)
    table = read_table(data, features=features, keep=keep, labeled=labeled, **options)
    say(f"Read {data}: {_contents(table)}")
    for note in table.notes:
        say(f"note: {note}")
    return table


def _contents(table: "Table") -> str:
    import numpy as np

    from jaxcomp.io.tables.sheet import counted, listing

    parts = [counted(len(table.X), "row"), counted(len(table.features), "feature")]
    if gaps := int(np.isnan(table.X).sum()):
        parts.append(counted(gaps, "gap"))
    if table.y is not None:
        classes = np.unique(table.y).tolist()
        parts.append(f"{counted(len(classes), 'class')} in {table.label!r} ({listing(classes, 4)})")
    return ", ".join(parts)
