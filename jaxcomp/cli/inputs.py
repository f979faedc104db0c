"""The one way in which commands read DATA."""

import dataclasses
import fnmatch
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from jaxcomp.cli.outputs import say
from jaxcomp.io.tables.errors import as_typed

if TYPE_CHECKING:
    from jaxcomp.io.tables.reading import Table

#: The type of every command's `data` argument.
Data = Annotated[
    str,
    Parameter(
        help="A CSV, TSV, Excel, Parquet, ARFF, .npy, .npz or .dat file, or one of iris, wine, "
        "digits and breast_cancer."
    ),
]

#: The type of a command's `model` argument.
ModelFile = Annotated[Path, Parameter(help="A file from `jaxcomp fit` or `jaxcomp.save`.")]

#: The types of `--class-weight` and `--layer`.
ClassWeight = Annotated[
    tuple[str, ...],
    Parameter(
        show_default=False,
        help="balanced, to give every class the same total weight; or CLASS=NUMBER, repeated.",
    ),
]
Layers = Annotated[
    tuple[str, ...],
    Parameter(
        show_default=False,
        help="Columns that share one part of the distance, with any weight, as in a,b,c:2 or "
        "'band*'. Repeat it for several. The other columns make one more layer.",
    ),
]

_GROUP = Group("Reading DATA", sort_key=9)


@Parameter(name="*", group=_GROUP)
@dataclasses.dataclass(frozen=True, kw_only=True)
class Reading:
    """The options for reading DATA. A command takes them as `reading: Reading = AS_IT_COMES`.

    Attributes:
        label: The column of labels, by name or by number from 1. Built-in data sets, .dat files
            and .npz files with an array y bring their own.
        target: In place of labels, a column of numbers to predict.
        weight: The column that says how much each row counts.
        categorical: A column of categories. Repeat it for several. Yes and no need no option.
        drop: A column to leave out. Repeat it for several.
        missing: Leave empty cells out of distances and updates, instead of refusing them.
        sheet: The name of a workbook's sheet, if several have cells.
        header: Whether the first row names the columns. By default, it does if it holds text.
        decimal: The decimal mark, for a file whose numbers leave it in doubt.
        encoding: The text encoding, such as cp1250, if it is not Unicode or Western Windows.
    """

    label: str | None = None
    target: str | None = None
    weight: str | None = None
    categorical: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    drop: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    missing: Literal["ignore"] | None = None
    sheet: str | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None

    def as_typed(self) -> list[str]:
        """The options that were given, as the words of a command line."""
        return [word for pair in dataclasses.asdict(self).items() for word in as_typed(*pair)]


#: No options given.
AS_IT_COMES = Reading()


def read(
    data: str,
    reading: Reading,
    *,
    labeled: bool = False,
    features: Sequence[str] | int | None = None,
    like: Mapping[str, Any] | None = None,
    keep: Sequence[str] = (),
) -> "Table":
    """Read a file or a built-in data set, and say on standard error what was read.

    Args:
        data: The path or the name. A file wins over a built-in data set of the same name.
        reading: The user's options. X has gaps only if `reading.missing` is "ignore".
        labeled: Whether the command needs a label for every row.
        features: The features that a model expects: their names, or else their number.
        like: In their place, the `source` of the table that it learned.
        keep: Columns to hand back as they are written.

    Returns:
        A table with `X` (float64), `y` (or None), `features` (names) and `label` (a name or None).
    """
    from jaxcomp.io.tables.reading import (
        read_table,  # It loads NumPy, which `--help` can do without.
    )

    options = dataclasses.asdict(reading)
    table = read_table(data, features=features, like=like, keep=keep, labeled=labeled, **options)
    say(f"Read {data}: {_contents(table)}")
    for note in table.notes:
        say(f"note: {note}")
    return table


def _contents(table: "Table") -> str:
    import numpy as np

    from jaxcomp.io.tables.sheet import counted, listing
    from jaxcomp.planning.categories import blocks

    parts = [counted(len(table.X), "row"), counted(len(table.features), "feature")]
    repeats = [at for block in blocks(table.features, table.categories) for at in block[1:]]
    if gaps := int(np.isnan(table.X).sum() - np.isnan(table.X[:, repeats]).sum()):
        parts.append(counted(gaps, "gap"))
    if table.y is not None and table.source["measured"]:
        parts.append(f"the target {table.label!r}")
    elif table.y is not None:
        classes = np.unique(table.y).tolist()
        parts.append(f"{counted(len(classes), 'class')} in {table.label!r} ({listing(classes, 4)})")
    return ", ".join(parts + ["with weights"] * (table.weight is not None))


def class_weights(typed: Sequence[str], table: "Table") -> Any:
    """The `class_weight` that `--class-weight` describes."""
    import numpy as np

    from jaxcomp.io.tables.sheet import listing

    if not typed:
        return None
    if table.y is None or table.source["measured"]:
        raise ValueError("--class-weight needs classes, so name their column with --label")
    if [word.lower() for word in typed] == ["balanced"]:
        return "balanced"
    classes, weights = {str(label): label for label in np.unique(table.y).tolist()}, {}
    for word in typed:
        name, _, number = word.rpartition("=")
        if name not in classes or not re.fullmatch(r"\d+\.?\d*|\.\d+", number):
            raise ValueError(
                f"--class-weight must be balanced, or CLASS=NUMBER for any of {listing(classes)}, "
                f"not {word!r}"
            )
        weights[classes[name]] = float(number)
    return weights


def layers(typed: Sequence[str], table: "Table") -> dict[str, Any]:
    """The `layers` and `layer_weights` that `--layer` describes."""
    from jaxcomp.io.tables.sheet import key, listing

    columns, weights = table.source["features"], []
    groups: list[list[Any]] = []
    for word in typed:
        names, weight = re.fullmatch(r"(.*?)(?::(\d+\.?\d*|\.\d+))?", word, re.DOTALL).groups("1")  # type: ignore[union-attr]
        groups.append([])
        for name in names.split(","):
            patterns = key(name), f"column{key(name)}"
            found = [c for c in columns if any(fnmatch.fnmatchcase(key(c), p) for p in patterns)]
            if not (found := [name] if name in columns else found):
                raise ValueError(f"--layer names {name!r}, but the features are {listing(columns)}")
            groups[-1] += found if table.named or table.categories else map(columns.index, found)
        weights.append(float(weight))
    return {"layers": groups, "layer_weights": weights} if typed else {}


def rows_of(table: "Table") -> Any:
    """The rows to train on, with their names and categories if they have any."""
    return table.frame if table.named or table.categories else table.X
