"""Features and labels from a user's file."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxcomp.core import checks
from jaxcomp.io.tables import decisions, screening
from jaxcomp.io.tables.cells import GAPS, value
from jaxcomp.io.tables.choosing import Column, Roles, label_needed
from jaxcomp.io.tables.errors import OptionNeeded, naming
from jaxcomp.io.tables.formats import open_sheet
from jaxcomp.io.tables.sheet import Cells, Sheet, listing
from jaxcomp.planning import categories as coding
from jaxcomp.planning.categories import Categories


@dataclasses.dataclass(frozen=True)
class Table:
    """What `read_table` found.

    Attributes:
        X: `[rows, features]` in float64. A gap is NaN.
        y: `[rows]` labels or targets, or None.
        features: The name of each column of X. Where the file gives none, it is "column N".
        label: The name of y's column, or None.
        named: Whether the file names its features.
        kept: The `[rows]` columns that `keep` asked for, as they are written, by name.
        notes: What was skipped, assumed or doubtful, in words for the user.
        weight: `[rows]`, how much each row counts, or None.
        categories: The levels of each column that features such as "soil=clay" stand for.
        source: What each column was for. Pass it as `like` to read another file in the same way.

    Examples:
        >>> table = jc.io.read_table("iris")
        >>> table.label, table.X.shape, table.frame.columns[0]
        ('species', (150, 4), 'sepal length (cm)')
    """

    X: np.ndarray
    y: np.ndarray | None
    features: list[str]
    label: str | None
    named: bool
    kept: dict[str, np.ndarray]
    notes: list[str]
    weight: np.ndarray | None = None
    categories: Categories = dataclasses.field(default_factory=dict)
    source: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def frame(self) -> Any:
        """X as a DataFrame with its columns of categories, whose coding a model then keeps."""
        return coding.collapsed(self.X, self.features, self.categories)

    def check_classes(self) -> None:
        """Refuse labels that are a measurement, unless they were named as categorical."""
        if not self.source["stated"]:
            screening.check_classes(np.asarray(self.y), str(self.label))


def read_table(
    path: str | os.PathLike[str],
    label: Column | None = None,
    *,
    labeled: bool = False,
    target: Column | None = None,
    weight: Column | None = None,
    categorical: Column | Sequence[Column] = (),
    drop: Column | Sequence[Column] = (),
    features: Sequence[str] | int | None = None,
    like: Mapping[str, Any] | None = None,
    keep: Sequence[Column] = (),
    missing: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a CSV, TSV, workbook, Parquet, ARFF, .npy, .npz or .dat file, or a built-in data set.

    No row or column is left out silently, and a file that could mean two things is refused with
    the option that settles it. A column is given by name, in any letter case, or by number from 1.

    Args:
        path: A file, or one of "iris", "wine", "digits" and "breast_cancer".
        label: The column of labels. Built-in data sets, .dat files and .npz files with an array y
            bring their own, unless that column is dropped.
        labeled: Whether to refuse a table that has no classes.
        target: In place of labels, a column of numbers to predict.
        weight: The column that says how much each row counts. A .dat file may bring its own.
        categorical: Columns of categories. Those of yes and no need not be listed.
        drop: Columns to leave out. Every other column must hold numbers.
        features: For new rows, the features that a model expects: their names, which are picked out
            and put in order, or just how many.
        like: For new rows, the `source` of the table that the model learned. It gives the features
            and their categories, and the labels if they are there.
        keep: Columns to hand back as they are written, such as an identifier.
        missing: "ignore" reads empty cells as NaN. Otherwise they are refused.
        sheet: The name of a workbook's sheet, if several have cells.
        header: Whether the first row names the columns. By default, it does if it holds text.
        decimal: The decimal mark, "." or ",". By default the numbers show which.
        encoding: The text encoding, such as "cp1250", if it is not Unicode or Western Windows.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("a.csv").write_text("Plants\\nsize;kind\\n1,5;oak\\n2,5;elm\\n")
        >>> table = jc.io.read_table("a.csv", label="kind")
        >>> table.X.tolist(), table.y.tolist()
        ([[1.5], [2.5]], ['oak', 'elm'])
    """
    if missing is not None:
        checks.choice("missing", missing, ["ignore"])
    if decimal is not None:
        checks.choice("decimal", decimal, [".", ","])
    if label is not None and target is not None:
        raise ValueError("give a label or a target, not both")
    drop, categorical = ([one] if isinstance(one, Column) else one for one in (drop, categorical))
    expected = like["features"] if like else features
    names = [] if isinstance(expected, int | None) else expected
    mentioned = label, target, weight, *drop, *keep, *categorical, *names
    wanted = [name for name in mentioned if isinstance(name, str)]
    with naming(path):
        opened = open_sheet(os.fspath(path), sheet, header, decimal, encoding, wanted)
        roles = Roles(opened, label, target, weight, categorical, drop, keep)
        if labeled and (roles.y is None or roles.measured):
            raise label_needed(opened, roles.dropped)
        table = _table(opened, roles, roles.features(expected, like or {}), missing is not None)
        if labeled:
            table.check_classes()
        return table


def _table(sheet: Sheet, roles: Roles, chosen: list[int], gaps: bool) -> Table:
    worded = [at for at in chosen if roles.is_worded(at)]
    numeric = [at for at in chosen if at not in worded]
    # A later file's targets may be anything, such as "to do", so they are read as they are written.
    strict_target = roles.y if roles.measured and not roles.optional else None
    extra = [at for at in (strict_target, roles.weight) if at is not None]
    y_as_written = [] if roles.y is None or roles.y in extra else [roles.y]
    cells = sheet.take(numeric + extra, roles.kept + worded + y_as_written)
    sheet.notes += cells.notes
    screening.check_finite(sheet, cells, numeric + extra)
    X, training = cells.X[:, : len(numeric)], roles.known is None
    levels, blocks = _categories(sheet, cells, roles, worded, gaps)
    absent = np.isnan(np.hstack([X, *(block[:, :1] for block in blocks.values())]) if blocks else X)
    present = [*numeric, *blocks]

    needed = list(decisions.of_text(sheet, cells, [at for at in worded if at not in blocks]))
    needed += decisions.of_strays(sheet, cells)
    needed += decisions.of_numbers(sheet, X, numeric, roles.named) if training else ()
    if not gaps:  # Those of a column that is to be dropped need no decision.
        dropped = {one.value[0] for one in needed if one.option == "drop"}
        stays = np.array([sheet.handle(at) not in dropped for at in present], bool)
        needed += decisions.of_gaps(sheet, cells, absent & stays, present, training)
    decisions.settle(needed)

    if training:
        screening.check_no_total(cells, X)
    empty = screening.without_values(sheet, cells, absent, present, training)
    if (chosen := [at for at in chosen if at not in empty]) != numeric:
        parts = dict(zip(numeric, X.T[:, :, None], strict=True)) | blocks
        X = np.hstack([parts[at] for at in chosen])
    numbers = dict(zip(extra, cells.X.T[len(numeric) :], strict=True))
    y, weight = _answers(sheet, cells, roles, numbers), None
    if roles.weight is not None:
        weight = screening.complete(cells, numbers[roles.weight], sheet.name(roles.weight), 0)
    label = None if y is None or roles.y is None else sheet.name(roles.y)
    columns = [roles.names[at] for at in chosen]
    source: dict[str, Any] = {"features": columns, "categories": levels, "label": label}
    source |= {"stated": roles.y in roles.categorical}
    source |= {"measured": roles.measured, "named": roles.named, "width": len(sheet.names)}
    return Table(
        X=np.ascontiguousarray(X),
        y=y,
        features=coding.all_features(columns, levels),
        label=label,
        named=roles.named,
        kept={sheet.name(column): cells.verbatim[column] for column in roles.kept},
        notes=sheet.notes,
        weight=weight,
        categories=levels,
        source=source,
    )


def _categories(
    sheet: Sheet, cells: Cells, roles: Roles, columns: list[int], gaps: bool
) -> tuple[Categories, dict[int, np.ndarray]]:
    """The levels and the `[rows, features]` of those of the columns that hold categories."""
    levels, blocks = {}, {}
    for column in columns:
        name, written = roles.names[column], cells.verbatim[column].astype(str).tolist()
        blanks = {cell for cell in set(written) if cell.strip() in GAPS - {"None"}}
        if roles.known is not None and name in roles.known:
            levels[name] = tuple(roles.known[name])
        elif roles.known is not None:
            raise ValueError(
                f"the model needs numbers in {sheet.name(column)!r}, not {sheet.text[column]!r:.40}"
            )
        elif set(written) == blanks:
            blocks[column] = np.full((len(written), 1), np.nan)
            continue
        elif column in roles.categorical or coding.are_answers(set(written) - blanks):
            levels[name] = coding.levels_of(set(written) - blanks, name)
            coded = listing(coding.features_of(name, levels), 4)
            sheet.notes.append(f"{name!r} became {coded}, as 1 or 0")
        else:
            continue
        values = [None if cell in blanks else cell for cell in written]
        blocks[column] = coding.indicators(values, levels[name], name, gaps)
    return levels, blocks


def _answers(sheet: Sheet, cells: Cells, roles: Roles, numbers: dict[int, np.ndarray]) -> Any:
    """The labels or targets, or None. Those that only an earlier table points to may be unfit."""
    if roles.y is None:
        return None
    if roles.y in numbers:
        return screening.complete(cells, numbers[roles.y], sheet.name(roles.y))
    if not roles.optional:
        return screening.labels(sheet, cells, roles.y)
    if roles.measured:
        found = np.array([value(str(cell)) for cell in cells.verbatim[roles.y]], float)
        if np.isfinite(found).all():
            return found
    else:
        with contextlib.suppress(OptionNeeded):
            return screening.labels(sheet, cells, roles.y)
    sheet.notes.append(f"left out {sheet.name(roles.y)!r}, which lacks some of its answers")
    return None
