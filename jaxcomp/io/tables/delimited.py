"""CSV and TSV files. CleverCSV finds the separator, and pandas parses the rows."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Collection, Iterator

import clevercsv
import numpy as np
import pandas as pd

from jaxcomp.io.tables import cells, layout
from jaxcomp.io.tables.errors import OptionNeeded
from jaxcomp.io.tables.sheet import Cells, Sheet, counted
from jaxcomp.io.tables.text import Text

#: The top of a file, from which its layout is worked out, is this many lines or characters.
_TOP_LINES, _TOP_CHARACTERS = 400, 100_000
#: A comma in a number that ends at a semicolon or a tab does not part columns.
_DECIMAL_COMMA = re.compile(r"(^|[;\t]) *-?\d+,\d+ *[;\t]|[;\t] *-?\d+,\d+ *$")


def read(text: Text, header: bool | None, decimal: str | None, wanted: Collection[str]) -> Sheet:
    """The columns of a delimited file. `wanted` holds the names that the user expects of them."""
    top = list(_top(text))
    if not "".join(top).strip():
        raise ValueError("the file is empty")
    if (nul := text.content.find(0)) >= 0:  # pandas would end the cell there, silently.
        line = len(text.content[: nul + 1].splitlines())
        raise ValueError(f"line {line} has a NUL character, so the file may be damaged")
    separator = _separator(top, decimal)
    found = layout.find(_rows(top, separator), header, wanted)
    if separator == "," and header is None and decimal is None and _may_be_one_column(found):
        raise OptionNeeded(
            f"{','.join(found.body[0].cells)!r} on line {found.body[0].end} could be one number or "
            "two; if it is one, use {option}",
            "decimal",
            ",",
        )
    notes = list(text.notes)
    if found.titles:
        first = " ".join(filter(None, found.titles[0].cells))[:40]
        notes.append(f"skipped {counted(len(found.titles), 'line')} above the table: {first!r}")
    if header is None and not any(found.names.values()):
        notes.append("found no header, so the columns go by number")
    take = functools.partial(_take, text, separator, found, decimal)
    return Sheet(found.names, take, text=found.text, notes=notes)


def _top(text: Text) -> Iterator[str]:
    size = 0
    for number, line in enumerate(itertools.islice(text.lines(), _TOP_LINES)):
        if size > _TOP_CHARACTERS and number > 10:
            return
        size += len(line)
        yield line


def _separator(top: list[str], decimal: str | None) -> str:
    """The separator, where a space stands for any run of blanks."""
    lines = [line[:2000].rstrip("\n") for line in top if line.strip()]
    lines = lines[len(lines) // 2 :][-50:]  # Titles and names may hold any punctuation.
    sample = "\n".join(lines)
    marked = sum(bool(_DECIMAL_COMMA.search(line)) for line in lines) > len(lines) / 2
    possible = ";\t|" if marked or (decimal == "," and '"' not in sample) else ",;\t|"
    dialect = clevercsv.Sniffer().sniff(sample + "\n", delimiters=possible)
    if dialect is None:
        raise ValueError(
            f"cannot tell what parts the columns in {lines[-1][:40]!r}; "
            "put quotation marks round any text that holds a comma, semicolon or bar"
        )
    return dialect.delimiter or (" " if len(lines[-1].split()) > 1 else ";")


def _rows(top: list[str], separator: str) -> list[layout.Row]:
    if separator == " ":
        top = [line.strip().removeprefix("# ").replace("\t", " ") for line in top]
    reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
    rows, begin = [], 0
    try:
        for row in reader:
            rows.append(layout.Row(begin, reader.line_num, [cell.strip() for cell in row]))
            begin = reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {begin + 1} cannot be split into cells: {error}") from None
    if not (rows := [row for row in rows if row.filled]):
        raise ValueError("every cell is empty")
    return rows


def _may_be_one_column(found: layout.Layout) -> bool:
    """Whether a name above rows such as 1,5 was taken for a title above two columns."""
    titled = found.titles and not found.titles[-1].cells[0].startswith("#")
    digits = (cell.lstrip("-").isdecimal() for row in found.body for cell in row.cells)
    return (
        bool(titled) and set(found.names.values()) == {""} and len(found.names) < 3 and all(digits)
    )


def _take(
    text: Text,
    separator: str,
    found: layout.Layout,
    decimal: str | None,
    features: list[int],
    others: list[int],
) -> Cells:
    shown = (cell for row in found.body for cell in _pick(row.cells, features))
    customary = "," if separator == ";" else "."
    notation = cells.Notation(decimal, True) if decimal else cells.notation(shown, customary)
    frame = _parse(text, separator, found, notation.mark, features)
    lines = frame.index.to_numpy() + found.body[0].begin + 1
    for column in frame.columns.difference(list(found.names)):
        if (stray := _written(frame[column])).any():
            at = stray.argmax()
            raise ValueError(
                f"line {lines[at]} has {frame[column].iloc[at]!r} in column {column + 1}, "
                "which is not one of the table's columns"
            )
    X = np.empty((len(features), len(frame)))
    for values, column in zip(X, features, strict=True):
        values[:] = _numbers(frame[column], notation, found.names[column], lines)
    verbatim = {column: frame[column].fillna("").to_numpy(object) for column in others}
    empty = lines[-1] - lines[0] + 1 - len(lines)
    notes = [f"skipped {counted(empty, 'empty row')} within the table"] if empty else []
    return Cells(np.ascontiguousarray(X.T), verbatim, lambda row: f"line {lines[row]}", notes)


def _pick(row: list[str], columns: list[int]) -> Iterator[str]:
    return (row[column] for column in columns if column < len(row))


def _parse(
    text: Text, separator: str, found: layout.Layout, mark: str, features: list[int]
) -> pd.DataFrame:
    """The rows that are not blank, indexed by how far below the first they lie."""
    # One column more than any row needs, so that a stray separator at a line's end is harmless.
    width = 1 + max(max(found.names) + 1, *(len(row.cells) for row in found.body))
    begin, numeric = found.body[0].begin, set(features)
    try:
        frame = pd.read_csv(
            _below(text, begin),
            sep=r"\s+" if separator == " " else separator,
            decimal=mark,
            header=None,
            names=range(width),
            dtype={column: object for column in range(width) if column not in numeric},
            na_values={c: cells.GAPS if c in numeric else [""] for c in range(width)},
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise ValueError(_ragged(text, separator, width) or str(error).strip()) from None
    blank = _blank(
        frame, csv.reader(_below(text, begin), delimiter=separator, skipinitialspace=True)
    )
    return frame[~blank] if blank.any() else frame


def _blank(frame: pd.DataFrame, records: Iterator[list[str]]) -> np.ndarray:
    """`[rows]`, whether nothing is written in a row. pandas reads a row of NA like an empty one."""
    blank = np.ones(len(frame), bool)
    for column in frame:
        blank[blank] = ~_written(frame[column][blank])
        if not blank.any():
            return blank
    blank[blank] = [not "".join(row).strip() for row in itertools.compress(records, blank)]
    return blank


def _below(text: Text, lines: int) -> io.TextIOWrapper:
    rest = text.lines()
    for _ in range(lines):
        rest.readline()
    return rest


def _ragged(text: Text, separator: str, width: int) -> str | None:
    """Why pandas could not split the rows, in the file's own line numbers."""
    reader = csv.reader(text.lines(), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if len(row) > width:
                return f"line {line} has {len(row)} cells, more than the table has columns"
            line = reader.line_num + 1
    except csv.Error:
        return f"a quotation mark on line {line} is not closed properly"
    return None


def _written(column: pd.Series) -> np.ndarray:
    written = column.notna().to_numpy(copy=True)
    if column.dtype.kind not in "biuf":
        written[written] = [bool(str(cell).strip()) for cell in column[written]]
    return written


def _numbers(
    column: pd.Series, notation: cells.Notation, name: str, lines: np.ndarray
) -> np.ndarray:
    """A column as floats. pandas has read the plain ones; the rest are read value by value."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float)
    codes, distinct = pd.factorize(column)
    numbers = []
    for code, cell in enumerate(map(str, distinct)):
        numbers.append(notation.number(cell))
        if numbers[-1] is None:
            where = repr(name) if name else f"column {column.name + 1}"
            problem = f"line {lines[(codes == code).argmax()]} has {cell[:40]!r} in {where}"
            if cells.value(cell) is not None:
                problem += f", but the decimal mark seems to be {notation.mark!r}"
                message = f"{problem}; correct it, or name the mark, as in {{option}}"
                raise OptionNeeded(message, "decimal", notation.rival().mark)
            problem += ", which is not a number; correct or delete that line, or use {option}"
            raise OptionNeeded(problem, "drop", [name or str(column.name + 1)])
    return np.array([*numbers, np.nan])[codes]
