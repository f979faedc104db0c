"""Features and labels from a user's file."""

import dataclasses
import errno
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxcomp.core import checks
from jaxcomp.io.tables import arrays, datasets, screening
from jaxcomp.io.tables.errors import OptionNeeded, naming
from jaxcomp.io.tables.sheet import Sheet, counted, listing

#: A column's name, or its number from 1.
Column = str | int

_WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods", ".numbers"
#: Reading text takes up to this many times the file's size.
_READING_COST = 8


@dataclasses.dataclass(frozen=True)
class Table:
    """What `read_table` found.

    Attributes:
        X: `[rows, features]` in float64. A gap is NaN.
        y: `[rows]` labels, or None.
        features: The name of each column of X. Where the file gives none, it is "column N".
        label: The name of the label column, or None.
        named: Whether the file names its features.
        kept: The `[rows]` columns that `keep` asked for, as they are written, by name.
        notes: What was skipped, assumed or doubtful, in words for the user.
    """

    X: np.ndarray
    y: np.ndarray | None
    features: list[str]
    label: str | None
    named: bool
    kept: dict[str, np.ndarray]
    notes: list[str]


def read_table(
    path: str | os.PathLike[str],
    label: Column | None = None,
    *,
    labeled: bool = False,
    drop: Column | Sequence[Column] = (),
    features: Sequence[str] | int | None = None,
    keep: Sequence[Column] = (),
    missing: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a CSV, TSV, .npy, .npz or .dat file, or a built-in data set.

    No row or column is left out silently, and a file that could mean two things is refused with
    the option that settles it. A column is given by name, in any letter case, or by number from 1.

    Args:
        path: A file, or one of "iris", "wine", "digits" and "breast_cancer".
        label: The column of labels. Built-in data sets, .dat files and .npz files with an array y
            bring their own, unless that column is dropped.
        labeled: Whether to refuse a table that has no labels.
        drop: Columns to leave out. Every other column must hold numbers.
        features: For new rows, the features that a model expects: their names, which are picked
            out and put in order, or just how many.
        keep: Columns to hand back as they are written, such as an identifier.
        missing: "ignore" reads empty cells as NaN. Otherwise they are refused.
        header: Whether the first row names the columns. By default, it does if it holds text.
        decimal: The decimal mark, "." or ",". By default the numbers show which.
        encoding: The text encoding, such as "cp1250", if it is not Unicode or Western Windows.
    """
    if missing is not None:
        checks.choice("missing", missing, ["ignore"])
    if decimal is not None:
        checks.choice("decimal", decimal, [".", ","])
    drop = [drop] if isinstance(drop, Column) else drop
    expected = [] if isinstance(features, int | None) else list(features)
    wanted = [name for name in (label, *drop, *keep, *expected) if isinstance(name, str)]
    with naming(path):
        sheet = _open(os.fspath(path), header, decimal, encoding, wanted)
        dropped, kept = {sheet.find(name) for name in drop}, [sheet.find(name) for name in keep]
        own = None if sheet.label in dropped else sheet.label
        labels = own if label is None else sheet.find(label)
        if labeled and labels is None:
            raise _label_needed(sheet, dropped)
        free = [column for column in sheet.names if column not in dropped and column != labels]
        named = any(sheet.names[column] for column in free if column not in sheet.aside)
        if features is None:
            chosen = _every_feature(sheet, free, named)
        elif expected and named:
            chosen = _by_name(sheet, free, expected)
        else:
            chosen = _by_position(
                sheet, free, kept, features if isinstance(features, int) else len(expected)
            )
        if unused := sorted(set(free) - {*chosen, *kept}):
            sheet.notes.append(f"left out {listing(map(sheet.name, unused))}")

        cells = sheet.take(chosen, kept if labels is None else [*kept, labels])
        sheet.notes += cells.notes
        if features is None:
            screening.for_training(sheet, cells, chosen)
        screening.values(sheet, cells, chosen, gaps=missing is not None)
        return Table(
            X=cells.X,
            y=None if labels is None else screening.labels(sheet, cells, labels),
            features=[sheet.name(column) for column in chosen],
            label=None if labels is None else sheet.name(labels),
            named=named,
            kept={sheet.name(column): cells.verbatim[column] for column in kept},
            notes=sheet.notes,
        )


def _open(
    name: str, header: bool | None, decimal: str | None, encoding: str | None, wanted: list[str]
) -> Sheet:
    path = Path(name)
    if name in datasets.DATASETS and not path.is_file():
        return arrays.from_columns(datasets.columns(name), datasets.DATASETS[name])
    if not path.exists():
        known = "" if path.suffix else f"; the built-in data sets are {listing(datasets.DATASETS)}"
        raise FileNotFoundError(errno.ENOENT, f"No such file{known}", name)
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz"):
        return arrays.read(path)
    if suffix in _WORKBOOKS:
        raise ValueError("workbooks cannot be read; save the sheet as CSV")

    from jaxcomp.io.tables import (  # Like pandas below, chardet is loaded only when needed.
        pak,
        text,
    )

    size = _READING_COST * path.stat().st_size
    checks.fits_in_memory(f"reading {name}", size, "use fewer rows, or a .npy file")
    content = text.decode(path.read_bytes(), encoding)
    if suffix not in (".dat", ".cod"):
        from jaxcomp.io.tables import delimited

        return delimited.read(content, header, decimal, wanted)
    _, rows = pak.parse(content.lines())
    beside = {} if (y := rows.y) is None else {"label": y}
    names, label = [""] * rows.X.shape[1], "label" if beside else None
    sheet = arrays.from_matrix(rows.X, names, beside, label, lambda row: f"line {rows.lines[row]}")
    sheet.notes += content.notes
    if rows.fixed or (rows.weight != 1).any() or max(map(len, rows.all_labels)) > 1:
        sheet.notes.append("left out weight=, fixed= and any label after a row's first")
    return sheet


def _label_needed(sheet: Sheet, dropped: set[int]) -> OptionNeeded:
    columns = [column for column in sheet.names if column not in dropped] or list(sheet.names)
    likeliest = max(columns, key=lambda column: (column in sheet.text, column))
    message = (
        f"which of {listing(map(sheet.name, columns))} holds the labels? Say, as in {{option}}"
    )
    return OptionNeeded(message, "label", sheet.handle(likeliest))


def _every_feature(sheet: Sheet, free: list[int], named: bool) -> list[int]:
    chosen = [column for column in free if column not in sheet.aside]
    if not chosen:
        raise ValueError("no column is left to be a feature")
    if text := [column for column in chosen if column in sheet.text]:
        raise OptionNeeded(
            f"features must be numbers, but there is text in {listing(map(sheet.name, text))}, "
            f"such as {sheet.text[text[0]][:40]!r}; unless it is the label, use {{option}}",
            "drop",
            [sheet.handle(column) for column in text[:8]],
        )
    if named and (nameless := [column for column in chosen if not sheet.names[column]]):
        raise OptionNeeded(
            f"column {nameless[0] + 1} has no name; give it one or, if it numbers the rows, "
            "use {option}",
            "drop",
            [sheet.handle(column) for column in nameless],
        )
    for name, times in Counter(map(sheet.name, chosen)).items():
        if times > 1:
            raise ValueError(f"{times} columns are called {name!r}; give each its own name")
    return chosen


def _by_name(sheet: Sheet, free: list[int], expected: list[str]) -> list[int]:
    chosen: dict[str, int] = {}
    unclaimed = set(free)
    # Exact names choose first, so that "x" cannot stand in for a missing "X" as well.
    exact = set(sheet.names.values())
    for name in sorted(expected, key=lambda name: name not in exact):
        if (column := sheet.called(name)) is not None and column in unclaimed:
            chosen[name] = column
            unclaimed.remove(column)
    if absent := [name for name in expected if name not in chosen]:
        raise ValueError(
            f"the model needs {listing(absent)}, but the columns are "
            f"{listing(map(sheet.name, free))}"
        )
    return [chosen[name] for name in expected]


def _by_position(sheet: Sheet, free: list[int], kept: list[int], count: int) -> list[int]:
    chosen = [column for column in free if column not in sheet.aside and column not in sheet.text]
    if len(chosen) != count:
        chosen = [column for column in chosen if column not in kept]
    if len(chosen) != count:
        raise ValueError(
            f"it has {counted(len(chosen), 'column')} of numbers, but the model needs {count} and "
            f"cannot match them by name{'; drop the others' if len(chosen) > count else ''}"
        )
    return chosen
