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
    """

    titles: list[Row]
    names: dict[int, str]
    body: list[Row]
    text: dict[int, str]


def find(rows: list[Row], header: bool | None, wanted: Collection[str]) -> Layout:
    """Lay out a file's first rows. A header is the row with text where the rest have numbers.

    Args:
        rows: The first rows.
        header: Whether there is a header, if the user has said.
        wanted: Names that the user expects of columns, which give a header away.
    """
    # A cell counts 1 as a number, -1 as text and 0 as a gap.
    kinds = np.zeros((len(rows), max(len(row.cells) for row in rows)), int)
    for kind, row in zip(kinds, rows, strict=True):
        values = map(cells.value, row.cells)
        kind[: len(row.cells)] = [-1 if v is None else not math.isnan(v) for v in values]
    with_numbers = np.flatnonzero((kinds > 0).any(axis=1))
    voters = with_numbers[len(with_numbers) // 2 :]
    votes = kinds[voters].sum(axis=0)
    numbers, words = (kinds[:, votes > 0] > 0).sum(axis=1), (kinds[:, votes > 0] < 0).sum(axis=1)
    if not numbers.any():
        raise ValueError(
            "there are no rows of numbers, parted by commas, semicolons, tabs or spaces"
        )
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
    return Layout(titles, _names(heading, body), body, text)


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
        raise OptionNeeded(
            f"line {rows[0].end} could be names or data; use {{option}} or {{opposite}}",
            "header",
            True,
        )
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
