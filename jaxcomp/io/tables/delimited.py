"""CSV and TSV files. CleverCSV finds the separator, and pandas parses the rows."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Collection

import clevercsv
import numpy as np
import pandas as pd

from jaxcomp.io.tables import cells, layout
from jaxcomp.io.tables.errors import OptionNeeded
from jaxcomp.io.tables.sheet import Cells, Sheet, counted

#: The top of a file, from which its layout is worked out, is this many lines or characters.
_TOP_LINES, _TOP_CHARACTERS = 400, 100_000
#: A comma in a number that ends at a semicolon or a tab does not part columns.
_DECIMAL_COMMA = re.compile(r"(^|[;\t]) *-?\d+,\d+ *[;\t]|[;\t] *-?\d+,\d+ *$")
#: What pandas says of rows that it cannot split, and the same for a user.
_COMPLAINTS = {
    r"line (\d+), saw (\d+)": "line {} has {} cells, more than the table has columns".format,
    r"at row (\d+)": lambda row: f"a quotation mark on line {int(row) + 1} is not closed properly",
}


def read(
    text: str, header: bool | None, decimal: str | None, wanted: Collection[str], mark: str = ""
) -> Sheet:
    """A text's columns, parted by `mark` if that is known. The user expects the `wanted` names."""
    if not text or text.isspace():
        raise ValueError("the file is empty")
    if (nul := text.find("\0")) >= 0:  # pandas would end the cell there, silently.
        line = text.count("\n", 0, nul) + 1
        raise ValueError(f"line {line} has a NUL character, so the file may be damaged")
    top = [line[0] for line in itertools.islice(re.finditer(r".*\n|.+", text), _TOP_LINES)]
    top = top[: max(11, text.count("\n", 0, _TOP_CHARACTERS))]
    separator, notes = mark or _separator(top, decimal), []
    rows = _rows(top, separator)
    if separator == "\t" and layout.is_padded(rows):
        text = re.sub("\t+", "\t", text)
        rows = _rows([re.sub("\t+", "\t", line) for line in top], separator)
        notes.append("took each run of tabs for one, since every row then has as many cells")
    found = layout.find(rows, header, wanted)
    if separator == "," and not mark and header is decimal is None and found.may_be_one_column:
        problem = f"{','.join(found.body[0].cells)!r} on line {found.body[0].end} could be one "
        raise OptionNeeded(problem + "number or two; if it is one, use {option}", {"decimal": ","})
    if found.titles:
        first = " ".join(filter(None, found.titles[0].cells))[:40]
        notes.append(f"skipped {counted(len(found.titles), 'line')} above the table: {first!r}")
    if header is None and not any(found.names.values()):
        notes.append("found no header, so the columns go by number")
    take = functools.partial(_take, text, separator, found, decimal)
    return Sheet(found.names, take, found.text, found.aside, notes=notes)


def _separator(top: list[str], decimal: str | None) -> str:
    """The separator, where a space stands for any run of blanks."""
    lines = [line[:2000].rstrip("\n") for line in top if line.strip()] or [""]
    lines = lines[len(lines) // 2 :][-50:]  # Titles and names may hold any punctuation.
    sample = "\n".join(lines)
    marked = sum(bool(_DECIMAL_COMMA.search(line)) for line in lines) > len(lines) / 2
    possible = ";\t|" if marked or (decimal == "," and '"' not in sample) else ",;\t|"
    if (dialect := clevercsv.Sniffer().sniff(sample + "\n", delimiters=possible)) is None:
        raise ValueError(
            f"cannot tell what parts the columns in {lines[-1][:40]!r}; "
            "put quotation marks round any text that holds a comma, semicolon or bar"
        )
    return dialect.delimiter or (" " if len(lines[-1].split()) > 1 else ";")


def _rows(top: list[str], separator: str) -> list[layout.Row]:
    if separator == " ":
        top = [line.strip().removeprefix("# ").replace("\t", " ") for line in top]
    reader, rows, begin = csv.reader(top, delimiter=separator, skipinitialspace=True), [], 0
    try:
        for row in reader:
            rows.append(layout.Row(begin, begin := reader.line_num, [cell.strip() for cell in row]))
    except csv.Error as error:
        raise ValueError(f"line {begin + 1} cannot be split into cells: {error}") from None
    return [row for row in rows if row.filled]


def _take(
    text: str,
    separator: str,
    found: layout.Layout,
    decimal: str | None,
    features: list[int],
    others: list[int],
) -> Cells:
    shown = (row.cells[at] for row in found.body for at in features if at < len(row.cells))
    customary = "," if separator == ";" else "."
    notation = cells.Notation(decimal, True) if decimal else cells.notation(shown, customary)
    frame = _parse(text, separator, found, notation.mark, set(features))
    notes, last = [], frame[frame.index > frame.index[np.diff(frame.index, append=0) > 1].max()]
    lone = last.drop(columns=min(found.names)).isna().all(axis=None) and len(found.names) > 2
    if (
        lone
        and len(last)
        and all(cells.value(str(cell)) is None for cell in last[min(found.names)])
    ):
        frame, first = frame[: -len(last)], last[min(found.names)].iloc[0]
        notes.append(f"skipped {counted(len(last), 'line')} below the table: {first[:40]!r}")
    for column in frame.columns.difference(list(found.names)):
        if len(stray := frame[column].dropna().str.strip().loc[lambda written: written != ""]):
            raise ValueError(
                f"line {stray.index[0]} has {stray.iloc[0]!r} in column {column + 1}, "
                "which is not one of the table's columns"
            )
    empty = frame.index[-1] - frame.index[0] + 1 - len(frame)
    notes += [f"skipped {counted(empty, 'empty row')} within the table"] * bool(empty)
    return Cells.of(frame, features, others, notation, "line", notes)


def _parse(
    text: str, separator: str, found: layout.Layout, mark: str, numeric: set[int]
) -> pd.DataFrame:
    """The rows that are not blank, by their line numbers."""
    # One column more than any row needs, so that a stray separator at a line's end is harmless.
    width = 1 + max(max(found.names) + 1, *(len(row.cells) for row in found.body))
    begin = found.body[0].begin
    body = ("\n" * begin + text.split("\n", begin)[-1]).encode(errors="replace")
    try:
        frame = pd.read_csv(
            io.BytesIO(body),
            sep=r"\s+" if separator == " " else separator,
            decimal=mark,
            header=None,
            names=range(width),
            dtype={column: object for column in range(width) if column not in numeric},
            na_values={c: cells.GAPS if c in numeric else [""] for c in range(width)},
            keep_default_na=False,
            skipinitialspace=True,
            skiprows=begin,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        matches = ((re.search(said, str(error)), ours) for said, ours in _COMPLAINTS.items())
        complaints = (ours(*match.groups()) for match, ours in matches if match)
        raise ValueError(next(complaints, str(error).strip())) from None
    frame.index += begin + 1
    blank = frame[sorted(numeric)].isna().all(axis=1).to_numpy(copy=True)
    if blank.any():  # pandas reads a row of NA like an empty one.
        lines = (line.decode() for line in itertools.islice(io.BytesIO(body), begin, None))
        records = itertools.compress(csv.reader(lines, delimiter=separator), blank)
        blank[blank] = [not "".join(row).strip() for row in records]
    return frame[~blank] if blank.any() else frame
