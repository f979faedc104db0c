"""Where the table starts in a CSV file: any title, then any header, then rows of numbers."""

import itertools
import math
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from jaxcomp.io.tables import cells
from jaxcomp.io.tables.errors import OptionNeeded
from jaxcomp.io.tables.sheet import key


class Row(NamedTuple):
    """A row that is not blank: the lines before it, its last line, and its cells, stripped."""

    begin: int
    end: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        """The columns in which something is written."""
        return [column for column, cell in enumerate(self.cells) if cell]


class Layout(NamedTuple):
    """The top of a file, taken apart.

    Attributes:
        titles: The rows above the table.
        names: Each column's name by position. Empty margins are not columns.
        body: The first rows of data.
        text: A cell from each column that holds more text than numbers.
        aside: A first column of row names, as R's `write.table` writes them.
    """

    titles: list[Row]
    names: dict[int, str]
    body: list[Row]
    text: dict[int, str]
    aside: set[int]

    @property
    def may_be_one_column(self) -> bool:
        """Whether a name above rows such as 1,5 was taken for a title above two columns."""
        titled = bool(self.titles) and not self.titles[-1].cells[0].startswith("#")
        digits = all(cell.lstrip("-").isdecimal() for row in self.body for cell in row.cells)
        return titled and digits and len(self.names) < 3 and not any(self.names.values())


def is_padded(rows: list[Row]) -> bool:
    """Whether all rows fill as many cells, and only the few that are longer have empty ones."""
    longer = sum(len(row.cells) > len(row.filled) for row in rows if row.cells[-1])
    return len({len(row.filled) for row in rows}) == 1 and 0 < longer < len(rows) / 2


def find(rows: list[Row], header: bool | None, wanted: Collection[str]) -> Layout:
    """Lay out a file's first rows, given any word from the user on a header or its names.

    A header is the row with text where the rest have numbers.
    """
    # A cell counts 1 as a number, -1 as text and 0 as a gap.
    kinds = np.zeros((len(rows), max((len(row.cells) for row in rows), default=0)), int)
    for kind, row in zip(kinds, rows, strict=True):
        values = map(cells.value, row.cells)
        kind[: len(row.cells)] = [-1 if v is None else not math.isnan(v) for v in values]
    with_numbers = np.flatnonzero((kinds > 0).any(axis=1))
    voters = with_numbers[len(with_numbers) // 2 :]
    votes = kinds[voters].sum(axis=0)
    numbers, words = (kinds[:, votes > 0] > 0).sum(axis=1), (kinds[:, votes > 0] < 0).sum(axis=1)
    if not numbers.any() and header and len(rows) > 1:  # Every column may hold categories.
        body = rows[1:]
        return Layout([], _names(rows[0].cells, body), body, dict(enumerate(body[0].cells)), set())
    if not numbers.any():
        marks = "commas, semicolons, tabs or spaces"
        problem = f"there are no rows of numbers (which in a text file are parted by {marks})"
        raise OptionNeeded(problem + "; for names above categories, use {option}", {"header": True})
    first = int((numbers > numbers.max() / 2).argmax())  # The first row that is plainly data.

    def likeness(at: int) -> tuple[int, int, bool]:
        """How like a header a row is. Of equals the first wins, since units come below names."""
        apart = rows[at].end < rows[at + 1].begin or rows[at].cells[0].startswith("# ")
        return words[at], len(rows[at].filled), not apart

    named = max(range(first), key=likeness, default=None)
    if named is not None and 0 < words[named] <= numbers[named]:
        first, named = named, None  # It may as well be data with a slip in it.
    if header is False or named is None or not words[named] or _is_title(rows[named], rows[first]):
        named = None
        if header or (header is None and _names_are_numbers(rows[first:], words[first], wanted)):
            named = first
    if named is None:
        start = next(at for at, row in enumerate(rows) if at == first or _is_data(row, numbers[at]))
        titles, body, heading = rows[:start], rows[start:], []
    else:
        titles, body, heading = rows[:named], rows[named + 1 :], rows[named].cells
    if not body:
        raise ValueError("there are no rows below the header")
    examples = voters[kinds[voters].argmin(axis=0)]
    text = {int(at): rows[examples[at]].cells[at] for at in np.flatnonzero(votes < 0)}
    firsts = {row.cells[0] for row in body if row.filled[-1] == len(heading) > 0}
    named_rows = len(firsts) == len(body) and (0 in text or all(map(str.isdecimal, firsts)))
    names = _names([""] * named_rows + heading, body)
    return Layout(titles, names, body, text, {0} if named_rows else set())


def _is_title(row: Row, data: Row) -> bool:
    comment = row.cells[0].startswith("#") and len(row.cells) < len(data.cells)
    return comment or (row.filled == [0] and len(data.filled) > 1)


def _is_data(row: Row, numbers: int) -> bool:
    """Whether a row above the first full one, in a file with no header, must not be skipped."""
    return bool(numbers) or (len(row.filled) > 1 and not row.cells[0].startswith("#"))


def _names_are_numbers(rows: list[Row], words: int, wanted: Collection[str]) -> bool:
    """Whether a first row that looks like data is a header, such as one of years or wavelengths."""
    written = {key(cell) for cell in set(rows[0].cells).difference(*(r.cells for r in rows[1:]))}
    if any(key(name) in written for name in wanted if cells.value(name) is None):
        return True
    if len(rows) > 1 and (words or _is_series(*rows[:2])):
        message = f"line {rows[0].end} could be names or data; use {{option}} or {{opposite}}"
        raise OptionNeeded(message, {"header": True})
    return False


def _is_series(row: Row, below: Row) -> bool:
    """Whether a row's whole numbers rise evenly, as 0, 1, 2 or years do, unlike the next row's."""
    whole, others = ([int(c) for c in one.cells if c.isdecimal()] for one in (row, below))
    steps = {after - before for before, after in itertools.pairwise(whole)}
    if len(steps) != 1 or min(steps) <= 0 or len(whole) < len(row.filled) - 1:
        return False
    if len(others) < len(whole):
        return len(whole) > 2 or whole == [0, 1]
    return len(whole) > 3 and len(set(np.diff(others))) > 1


def _names(heading: list[str], body: list[Row]) -> dict[int, str]:
    if not heading:
        lengths = [len(row.cells) for row in body]
        usual = max(lengths[:20], key=lengths.count)
        width = max(row.filled[-1] + 1 for row in body if len(row.cells) == usual)
        return dict.fromkeys(range(width), "")
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in heading]
    names[0] = names[0].removeprefix("# ")  # NumPy writes its header as a comment.
    used = {column for row in body for column in row.filled}
    return {column: name for column, name in enumerate(names) if name or column in used}
