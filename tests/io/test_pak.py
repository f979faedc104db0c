"""The files of LVQ_PAK and SOM_PAK."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import jaxcomp as jc
from jaxcomp.io import read_cod, read_dat, read_table, write_cod, write_dat

DATA = "2\n1.5 x # weight=2.5\n-3.0 4.0 oak old fixed=1,0\n5.0 6e-07\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.dat"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_part_of_a_line_is_read_and_written_again(path, encoding):
    untidy = "# a comment\n" + DATA.replace(" ", " \t").replace("\n", " \r\n\r\n# more\r\n")
    path.write_bytes(untidy.encode(encoding))
    rows = read_dat(path)
    np.testing.assert_array_equal(rows.X, [[1.5, np.nan], [-3, 4], [5, 6e-7]])
    assert rows.y.tolist() == ["#", "oak", ""]
    assert rows.all_labels == [("#",), ("oak", "old"), ()]
    assert (rows.weight.tolist(), rows.fixed) == ([2.5, 1, 1], {1: (1, 0)})
    write_dat(path, rows.X, rows.all_labels, weight=rows.weight, fixed=rows.fixed)
    assert path.read_bytes() == DATA.encode()


def test_a_map_header_gives_columns_before_rows(path):
    path.write_text("1 HEXA 3 2 Bubble\n0\n1\n2\n3\n4\n5 far\n")
    book = read_cod(path)
    assert (book.grid.kind, book.grid.shape, book.neighborhood) == ("hexagonal", (2, 3), "bubble")
    assert book.grid.coordinates[5] == pytest.approx([2.5, 0.75**0.5])
    write_cod(path, book.weights.astype(int), book.labels, book.grid, book.neighborhood)
    assert path.read_text() == "1 hexa 3 2 bubble\n0\n1\n2\n3\n4\n5 far\n"


def test_a_codebook_starts_a_rule(path):
    write_cod(path, np.float32([[0.1], [1]]), ["a", "b"])
    assert path.read_text() == "1 lvq\n0.1 a\n1.0 b\n"
    book, rule = read_cod(path), jc.LVQ1(learning_rate=0.5)
    state = rule.update(rule.init(book.weights, book.labels), [3.0], "b")
    assert book.grid is None
    assert state.weights[:, 0].tolist() == pytest.approx([0.1, 2])


@given(X=arrays(float, (2, 3), elements=st.floats(allow_infinity=False)))
def test_values_come_back_exactly(tmp_path_factory, X):
    path = tmp_path_factory.mktemp("pak") / "a.dat"
    write_dat(path, X)
    np.testing.assert_array_equal(read_dat(path).X, X)


def test_a_dat_file_is_a_table(path):
    path.write_text(DATA)
    with pytest.raises(ValueError, match=r"line 4 has no label.*drop=\['label'\]"):
        read_table(path, missing="ignore")
    with pytest.raises(ValueError, match="line 2 has no value in 'column 2'"):
        read_table(path, drop="label")
    table = read_table(path, drop="label", missing="ignore")
    assert table.weight.tolist() == read_dat(path).weight.tolist()
    assert "fixed=" in table.notes[0]
    write_dat(path, [[1], [2]], [10, 2])
    assert read_table(path).y.tolist() == [10, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# only this\n", "the file is empty"),
        ("2\n", "no rows"),
        ("1.5 2.5\n3 4\n", "line 1 is '1.5 2.5', not a header"),
        ("999999999999\n1 2\n", "line 2: 2 values, but the header promises 999999999999"),
        ("2\n1 2\n3 oak\n", "line 3: .*'oak'"),
        ("1\n1 weight=heavy\n", "line 2: .*'heavy'"),
        ("1 rect 99999 99999 gaussian\n1\n", "promises 9999800001 units, not 1"),
    ],
)
def test_a_damaged_file_is_refused(path, content, message):
    path.write_text(content)
    with pytest.raises(ValueError, match=rf"file\.dat: .*{message}"):
        read_cod(path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1]], ["red oak"]), "no white space"),
        (([[1]], ["weight=2"]), "cannot be written"),
        (([[1]], ["a", "b"]), "not 2"),
        (([[np.inf]],), "infinite"),
        (([[1]], None, jc.Grid.rectangular(1, 2)), "the grid has 2 units"),
        (([[1]], None, jc.Grid.rectangular(1, 1, toroidal=True)), "flat"),
    ],
)
def test_what_the_format_cannot_hold_leaves_the_earlier_file(path, arguments, message):
    path.write_text(DATA)
    with pytest.raises(ValueError, match=message):
        write_cod(path, *arguments)
    assert path.read_text() == DATA
