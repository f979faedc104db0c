"""How people write a number, or a gap, in a cell."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from jaxcomp.io.tables.errors import OptionNeeded

#: What programs write for a missing value of any kind.
NOT_AVAILABLE = frozenset(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?"])
#: What stands for a missing number.
GAPS = NOT_AVAILABLE | {"", "na", "NAN", "None", ".", "-", "\N{EN DASH}", "\N{EM DASH}"}
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "-inf": -math.inf}
_WORDS |= {"infinity": math.inf, "-infinity": -math.inf}
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?P<separator>[ '{other}])\d{{3}}"
        rf"(?:(?P=separator)\d{{3}})*)(?:[{mark}]\d*)?(?:e[+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in _OTHER_MARK.items()
}


class Notation(NamedTuple):
    """A decimal mark, and whether it is so certain that the other mark must part thousands."""

    mark: str
    certain: bool

    def number(self, cell: str) -> float | None:
        """The cell's value, NaN for a gap, or None if it is not a number."""
        if cell.strip() in GAPS:
            return math.nan
        plain = unicodedata.normalize("NFKC", cell).strip().lower().replace("\N{MINUS SIGN}", "-")
        match = _NUMBER[self.mark].fullmatch(plain)
        if match is None:
            return _WORDS.get(plain)
        if match["separator"] == _OTHER_MARK[self.mark] and not self.certain:
            return None
        return float(plain.replace(match["separator"] or " ", "").replace(self.mark, "."))


_POINT, _COMMA = Notation(".", True), Notation(",", True)


def value(cell: str) -> float | None:
    """The cell as a number in either notation, NaN for a gap, or None for text."""
    number = _POINT.number(cell)
    return _COMMA.number(cell) if number is None else number


def notation(cells: Iterable[str], customary: str) -> Notation:
    """The notation that some cells show. If they could be either, the customary mark must fit."""
    marked = [cell for cell in cells if ("." in cell or "," in cell) and cell not in GAPS]
    fits = [(_POINT.number(cell) is not None, _COMMA.number(cell) is not None) for cell in marked]
    if lead := sum(point - comma for point, comma in fits):
        return _POINT if lead > 0 else _COMMA
    for cell, fit in zip(marked, fits, strict=True):
        if all(fit) and customary not in cell:
            message = f"{cell!r} could be a fraction or thousands; name the decimal mark: "
            raise OptionNeeded(message + "{option}", {"decimal": _OTHER_MARK[customary]})
    return Notation(customary, False)
