"""The .dat and .cod files of LVQ_PAK and SOM_PAK (Helsinki University of Technology).

The header is `D`, `D lvq` or `D hexa|rect COLUMNS ROWS bubble|gaussian`. Each later line has D
values, with `x` for a missing one, then any labels, `weight=N` and `fixed=X,Y`. A line whose first
character is `#` is a comment.
"""

import array
import dataclasses
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from jaxcomp.core import checks
from jaxcomp.core.atomic import replacing
from jaxcomp.io.tables import text
from jaxcomp.io.tables.errors import naming
from jaxcomp.io.tables.sheet import counted

if TYPE_CHECKING:
    from jaxcomp.grid import Grid

_HEADER = re.compile(
    r"(?P<features>[1-9]\d*)(?: lvq| (?P<topology>hexa|rect) (?P<columns>[1-9]\d*) "
    r"(?P<rows>[1-9]\d*) (?P<neighborhood>bubble|gaussian))?"
)
_QUALIFIERS = "weight=", "fixed="


@dataclasses.dataclass(frozen=True)
class Samples:
    """What a .dat file of LVQ_PAK or SOM_PAK holds, as `read_dat` returns it.

    Attributes:
        X: `[rows, features]`, with NaN for a missing value.
        all_labels: Every label of each row.
        weight: `[rows]`, each row's `weight=`, or 1.
        fixed: The `fixed=` map position, across and down, of each row that has one.
        lines: `[rows]`, each row's line in the file.

    Examples:
        >>> jc.io.write_dat("two.dat", [[1, 2], [3, 4]], [("a", "big"), "b"], weight=[2, 1])
        >>> samples = jc.io.read_dat("two.dat")
        >>> samples.all_labels, samples.y.tolist(), samples.weight.tolist()
        ([('a', 'big'), ('b',)], ['a', 'b'], [2.0, 1.0])
    """

    X: np.ndarray
    all_labels: list[tuple[str, ...]]
    weight: np.ndarray
    fixed: dict[int, tuple[int, int]]
    lines: np.ndarray

    @property
    def y(self) -> np.ndarray | None:
        """`[rows]`, each row's first label or "". It is None if no row has a label."""
        return _first(self.all_labels)


@dataclasses.dataclass(frozen=True)
class Codebook:
    """What a .cod file of LVQ_PAK or SOM_PAK holds, as `read_cod` returns it.

    Attributes:
        weights: `[units, features]`. A map's units run row by row.
        all_labels: Every label of each unit.
        grid: A map's grid, or None.
        neighborhood: A map's "bubble" or "gaussian", or None.

    Examples:
        >>> jc.io.write_cod("map.cod", X[:6], grid=jc.Grid.hexagonal(2, 3))
        >>> codebook = jc.io.read_cod("map.cod")
        >>> codebook.weights.shape, codebook.grid.shape, codebook.neighborhood
        ((6, 4), (2, 3), 'gaussian')
    """

    weights: np.ndarray
    all_labels: list[tuple[str, ...]]
    grid: "Grid | None"
    neighborhood: str | None

    @property
    def labels(self) -> np.ndarray | None:
        """`[units]`, each unit's first label or "". It is None if no unit has a label."""
        return _first(self.all_labels)


def read_dat(path: str | os.PathLike[str], encoding: str | None = None) -> Samples:
    """Read a data file of LVQ_PAK or SOM_PAK.

    Args:
        path: The file to read.
        encoding: The file's encoding. Name it if it is not Unicode or Western Windows.

    Returns:
        `Samples`, with the `[rows, features]` values as `X` and the labels, as text, as `y`.

    Examples:
        >>> jc.io.write_dat("iris.dat", X, y)
        >>> samples = jc.io.read_dat("iris.dat")
        >>> samples.X.shape, samples.y[[0, 50, 100]].tolist()
        ((150, 4), ['0', '1', '2'])
    """
    with naming(path):
        return parse(text.decode(Path(path).read_bytes(), encoding)[0])[1]


def read_cod(path: str | os.PathLike[str], encoding: str | None = None) -> Codebook:
    """Read a codebook of LVQ_PAK or a map of SOM_PAK.

    Args:
        path: The file to read.
        encoding: The file's encoding. Name it if it is not Unicode or Western Windows.

    Returns:
        A `Codebook`. `rule.init(codebook.weights, codebook.labels)` makes it a state.

    Examples:
        >>> jc.io.write_cod("two.cod", [[0], [4]], ["a", "b"])
        >>> codebook = jc.io.read_cod("two.cod")
        >>> jc.LVQ1().init(codebook.weights, codebook.labels).labels.tolist()
        ['a', 'b']
    """
    from jaxcomp.grid import Grid  # It loads JAX, which reading data does not need.

    with naming(path):
        header, units = parse(text.decode(Path(path).read_bytes(), encoding)[0])
        if header["topology"] is None:
            return Codebook(units.X, units.all_labels, None, None)
        rows, columns = int(header["rows"]), int(header["columns"])
        if rows * columns != len(units.X):
            raise ValueError(f"the header promises {rows * columns} units, not {len(units.X)}")
    lattice = Grid.hexagonal if header["topology"] == "hexa" else Grid.rectangular
    return Codebook(units.X, units.all_labels, lattice(rows, columns), header["neighborhood"])


def write_dat(
    path: str | os.PathLike[str],
    X: ArrayLike,
    y: Iterable[object] | None = None,
    *,
    weight: ArrayLike | None = None,
    fixed: dict[int, tuple[int, int]] | None = None,
) -> None:
    """Write a data file for LVQ_PAK or SOM_PAK, atomically and in place of any file there.

    Args:
        path: Where to write.
        X: `[rows, features]`, with NaN for a missing value.
        y: For each row, a label, a tuple of labels, or "" for none.
        weight: `[rows]`, to write as `weight=`.
        fixed: Map positions by row, to write as `fixed=`.

    Examples:
        >>> from pathlib import Path
        >>> jc.io.write_dat("two.dat", [[1, 2], [3, np.nan]], ["a", "b"])
        >>> Path("two.dat").read_text().splitlines()
        ['2', '1.0 2.0 a', '3.0 x b']
    """
    table = _table(X, "X")
    tails = _labels(y, len(table))
    if weight is not None:
        if np.shape(weight) != (len(table),):
            raise ValueError(f"weight must have shape {(len(table),)}, not {np.shape(weight)}")
        for tail, value in zip(tails, np.asarray(weight, float), strict=True):
            tail += [f"weight={np.format_float_positional(value, trim='-')}"] * (value != 1).item()
    for row, (across, down) in (fixed or {}).items():
        tails[row].append(f"fixed={across},{down}")
    _write(path, "", table, tails)


def write_cod(
    path: str | os.PathLike[str],
    weights: ArrayLike,
    labels: Iterable[object] | None = None,
    grid: "Grid | None" = None,
    neighborhood: str | None = None,
) -> None:
    """Write a codebook, or with a grid a map, atomically and in place of any file there.

    The format is that of LVQ_PAK and SOM_PAK.

    Args:
        path: Where to write.
        weights: `[units, features]`.
        labels: For each unit, a label, a tuple of labels, or "" for none.
        grid: A rectangular or hexagonal grid that is not a torus.
        neighborhood: A map's "bubble" or "gaussian", by default the latter.

    Examples:
        >>> from pathlib import Path
        >>> jc.io.write_cod("map.cod", [[0, 1], [2, 3]], grid=jc.Grid.rectangular(1, 2))
        >>> Path("map.cod").read_text().splitlines()
        ['2 rect 2 1 gaussian', '0 1', '2 3']
    """
    table, kind = _table(weights, "weights"), " lvq"
    if grid is not None:
        if grid.shape is None or grid.toroidal:
            raise ValueError(f"a .cod file holds a flat rectangular or hexagonal grid, not {grid}")
        if grid.units != len(table):
            raise ValueError(f"the grid has {grid.units} units, but the weights have {len(table)}")
        neighborhood = neighborhood or "gaussian"
        checks.choice("neighborhood", neighborhood, ("bubble", "gaussian"))
        topology = "hexa" if grid.kind == "hexagonal" else "rect"
        kind = f" {topology} {grid.shape[1]} {grid.shape[0]} {neighborhood}"
    _write(path, kind, table, _labels(labels, len(table)))


def parse(content: str) -> tuple[re.Match[str], Samples]:
    """The header and the rows of either kind of file."""
    rows = (
        (number, words)
        for number, line in enumerate(content.split("\n"), start=1)
        if not line.startswith("#") and (words := line.split())
    )
    number, words = next(rows, (0, []))
    if not words:
        raise ValueError("the file is empty")
    if (header := _HEADER.fullmatch(" ".join(words).lower())) is None:
        raise ValueError(
            f"line {number} is {' '.join(words)[:40]!r}, not a header such as '5', '5 lvq' or "
            "'5 hexa 12 8 bubble'; if this is a plain table, give it the suffix .txt"
        )
    features, values = int(header["features"]), array.array("d")
    labels, weight, fixed, numbers = [], [], {}, []
    for row, (number, words) in enumerate(rows):
        try:
            values.extend(_values(words, features))
            tail = words[features:]
            labels.append(tuple(word for word in tail if not word.startswith(_QUALIFIERS)))
            given = dict(word.split("=", 1) for word in tail if word.startswith(_QUALIFIERS))
            weight.append(float(given.get("weight", 1)))
            if "fixed" in given:
                across, _, down = given["fixed"].partition(",")
                fixed[row] = int(across), int(down)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
        numbers.append(number)
    if not numbers:
        raise ValueError("there are no rows below the header")
    X = np.frombuffer(values).reshape(-1, features)
    return header, Samples(X, labels, np.array(weight), fixed, np.array(numbers))


def feature_names(content: str) -> list[str] | None:
    """The names on a line that begins with `#n`, as MATLAB's SOM Toolbox writes them."""
    found = re.search(r"^#n[ \t](.*)", content[:100_000], re.MULTILINE)
    return None if found is None else found[1].split()


def _values(words: list[str], features: int) -> list[float]:
    if len(words) < features:
        raise ValueError(f"{counted(len(words), 'value')}, but the header promises {features}")
    return [np.nan if word in ("x", "X") else float(word) for word in words[:features]]


def _first(labels: list[tuple[str, ...]]) -> np.ndarray | None:
    return np.array([row[0] if row else "" for row in labels]) if any(labels) else None


def _table(values: ArrayLike, name: str) -> np.ndarray:
    table = np.asarray(values)
    if table.ndim != 2 or not table.size or table.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a table of numbers, not {table.dtype} of {table.shape}")
    if np.isinf(table).any():
        raise ValueError(f"{name} has an infinite value, which the format cannot hold")
    return table.astype(int) if table.dtype == bool else table


def _labels(labels: Iterable[object] | None, rows: int) -> list[list[str]]:
    """The words that follow each row's values."""
    entries = [None] * rows if labels is None else list(labels)
    if len(entries) != rows:
        raise ValueError(f"{counted(rows, 'row')} need as many labels, not {len(entries)}")
    groups = (entry if isinstance(entry, tuple | list) else [entry] for entry in entries)
    tails = [[str(one) for one in group if one is not None and str(one)] for group in groups]
    for word in (word for tail in tails for word in tail):
        if word.split() != [word] or word.startswith(_QUALIFIERS):
            raise ValueError(
                f"the label {word!r} cannot be written: it must have no white space, "
                "and not begin with weight= or fixed="
            )
    return tails


def _write(
    path: str | os.PathLike[str], kind: str, table: np.ndarray, tails: list[list[str]]
) -> None:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f"{table.shape[1]}{kind}\n")
        for row, tail in zip(table, tails, strict=True):
            values = ["x" if value != value else str(value) for value in row]
            file.write(" ".join(values + tail) + "\n")
