"""Workbooks, Parquet and ARFF read as the clean CSV does, and damaged files give clear errors."""

import os
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxcomp as jc
from jaxcomp.io import read_table

FRAME = pd.DataFrame(
    {
        "Länge": [5.1, -4.9, 1.234, np.nan],
        "count": [3, 1400, 3, 0],
        "soil": ["clay", "sand", None, "loam, wet"],
        "wet": ["yes", "No", "no", "yes"],
        "old": [True, False, False, True],
        "kind": [1, 2, 1, 10],
    }
)
OPTIONS = {"label": "kind", "categorical": "soil", "missing": "ignore"}
ARFF = """% A comment
@RELATION beetles
@attribute Länge real
@attribute count integer
@attribute soil {clay,sand,'loam, wet'}
@attribute wet string
@attribute old {0,1}
@attribute kind {1,2,10}
@data
5.1,3,clay,yes,1,1
-4.9,1400,sand,No,0,2
{0 1.234, 1 3, 2 ?, 3 no}
?,0,'loam, wet',yes,1,10
"""


def titled(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame().to_excel(book, sheet_name="empty")
        FRAME.to_excel(book, sheet_name="data", index=False, startrow=3, startcol=1)
        book.sheets["data"]["A1"] = "Beetles, May"


WRITERS = {
    "a.csv": lambda path: FRAME.to_csv(path, index=False),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "titled.xlsx": titled,
    "text.xlsx": lambda path: FRAME.astype({"count": str}).to_excel(path, index=False),
    "a.parquet": FRAME.to_parquet,
    "nullable.PARQUET": lambda path: (
        FRAME.convert_dtypes().astype({"soil": "category"}).to_parquet(path)
    ),
    "indexed.parquet": lambda path: FRAME.set_index("kind").to_parquet(path),
    "a.arff": lambda path: path.write_text(ARFF, "utf-8"),
    "windows.arff": lambda path: path.write_text(ARFF, "cp1252", newline="\r\n"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_reads_alike(tmp_path, name):
    WRITERS[name](tmp_path / name)
    table, nan = read_table(tmp_path / name, **OPTIONS), np.nan
    soils = ["soil=clay", "soil=loam, wet", "soil=sand"]
    assert table.features == ["Länge", "count", *soils, "wet=yes", "old"]
    assert table.y.tolist() == [1, 2, 1, 10]
    expected = [
        [5.1, 3, 1, 0, 0, 1, 1],
        [-4.9, 1400, 0, 0, 1, 0, 0],
        [1.234, 3, nan, nan, nan, 0, 0],
        [nan, 0, 0, 1, 0, 1, 1],
    ]
    np.testing.assert_array_equal(table.X, expected)


def test_a_workbook_with_several_sheets_needs_one_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        for sheet, value in ("May", 1.5), ("June", 2.5):
            pd.DataFrame({"x": [value]}).to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(ValueError, match="'May', 'June'; name one, as in sheet='May'"):
        read_table(path)
    assert read_table(path, sheet="june").X.tolist() == [[2.5]]


@pytest.mark.parametrize(
    "name", ["id", "CustomerID", "Account no", "row", "", "size", "No of rooms"]
)
def test_distinct_whole_numbers_are_refused_only_under_an_identifiers_name(tmp_path, name):
    numbers = np.random.default_rng(0).permutation(12) * (7 if name else 1) + 1
    frame = pd.DataFrame({name: numbers, "x": 0.5})
    frame.to_csv(path := tmp_path / "a.csv", index=False, header=bool(name))
    if name in ("size", "No of rooms"):
        assert read_table(path).features == [name, "x"]
    else:
        with pytest.raises(ValueError, match=rf"only numbers the rows.*drop=\['{name or 1}'\]"):
            read_table(path)


def test_an_empty_cell_between_tabs_is_still_a_gap(tmp_path):
    (path := tmp_path / "a.tsv").write_text("1\t5\t3\n4\t\t6\n7\t8\t9\n")
    np.testing.assert_array_equal(read_table(path, missing="ignore").X[1], [4, np.nan, 6])


# Fuzzing. FUZZ_ROUNDS=20000 makes it last some minutes.

PIECES = [*b",;\t|\"'\n\r #-.0x%?{}\0\xff"]
SEEDS = {
    "a.csv": b'Title\n\na;b;"kind"\n1,5;2;x\n1.400,25;NA;"y z"\n3;4;x\n',
    "b.csv": b"id,a,wet,kind\n1,0.5,yes,1\n2,,no,2\n3,1e3,no,1\n4,2,no,1\n5,7,yes,2\n",
    "a.txt": b'"a" "kind"\n"1" 1.5 "x"\n"2"\t\t2.5 "y"\n',
    "a.dat": b"2 hexa 2 1 bubble\n#n a b\n1 x kind weight=2\n3 4e1 b fixed=1,0\n",
    "a.arff": ARFF.encode(),
}


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = (rng.randrange(len(content) + 1) for _ in range(2))
        piece = rng.choice(
            [b"", bytes([rng.choice(PIECES)]), rng.randbytes(1), content[other : other + 9]]
        )
        content[at : at + rng.choice([0, 1, 1, 4, 40])] = piece
    return content


@pytest.mark.parametrize("name", [*SEEDS, "a.xlsx", "a.parquet", "a.npz", "a.jaxcomp"])
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, name):
    path, rng = tmp_path / name, random.Random(name)
    if name == "a.jaxcomp":
        path.write_bytes(
            (Path(__file__).parents[1] / "fixtures" / "version2_run.jaxcomp").read_bytes()
        )
    elif name == "a.npz":
        np.savez(path, X=np.eye(2), y=["a", "b"], feature_names=["p", "q"])
    else:
        path.write_bytes(SEEDS[name]) if name in SEEDS else WRITERS[name](path)
    whole, refusals = path.read_bytes(), []
    choices = {
        "label": [None, "kind", 1],
        "missing": [None, "ignore"],
        "header": [None, None, True, False],
    }
    choices |= {
        "categorical": [(), (), [3]],
        "weight": [None, None, None, 2],
        "features": [None, None, 2],
    }
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 100))):
        path.write_bytes(mutated(whole, rng))
        options = {option: rng.choice(values) for option, values in choices.items()}
        readers = [lambda path, options=options: read_table(path, **options)]
        readers += [jc.io.read_cod] * (name == "a.dat")
        for read in [jc.load] if name == "a.jaxcomp" else readers:
            try:
                read(path)
            except (ValueError, MemoryError) as error:
                refusals.append(str(error))
    assert refusals
    assert [message for message in refusals if name not in message] == []
