"""Tables as people save them give the clean file's result, or a message that names the cause."""

import re

import numpy as np
import pandas as pd
import pytest
import sklearn.datasets
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jaxcomp.io import read_table

CLEAN = "Länge,mass,species\n5.1,1400.25,Käfer\n-4.9,3,Müller\n6,0.5,Käfer\n"
X = [[5.1, 1400.25], [-4.9, 3], [6, 0.5]]
Y = ["Käfer", "Müller", "Käfer"]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
#: More rows than are looked at to work out a file's layout.
LONG = "a,b\n" + "".join(f"{row % 7}.5,{row % 3}\n" for row in range(600))


@pytest.fixture
def read(tmp_path):
    def read(content, *arguments, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, *arguments, **options)

    return read


SAME = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("ä", "a\N{COMBINING DIAERESIS}"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "padded": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "thousands points": GERMAN.replace("1400", "1.400"),
    "thousands spaces": GERMAN.replace("1400", "1\N{NO-BREAK SPACE}400"),
    "thousands commas": CLEAN.replace("1400.25", '"1,400.25"'),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "title": "Beetles, 2026;;\nSamples;3;\n;;\n" + GERMAN,
    "comments": "# made by a program\n# version 2\n" + CLEAN,
    "separator hint": "sep=;\n" + GERMAN,
    "group names": "Sizes,,Kind\n" + CLEAN,
    "empty rows": CLEAN.replace("Müller\n", "Müller\n\n,,\n  \n") + ",,\n\n",
    "footnotes": CLEAN + "\nSource: a survey\n* in May\n",
    "margins": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "no last newline": CLEAN.strip(),
    "letter case": CLEAN.replace("species", " SPECIES "),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_like_the_clean_file(read, form):
    table = read(SAME[form], "species")
    assert (table.X.tolist(), table.y.tolist(), table.features) == (X, Y, ["Länge", "mass"])


REFUSED = [
    ("", {}, "the file is empty"),
    ("a,b\n", {}, "no rows of numbers"),
    (bytes(range(256)), {}, "not a text file"),
    (LONG + "1\0002,3\n", {"encoding": "utf-8"}, "line 602 has a NUL"),
    ("a,b\n" + "2,x;y\n" * 3, {"label": "b"}, "cannot tell what parts the columns in '2,x;y'"),
    (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "cannot read it as utf-8"),
    (
        CLEAN,
        {},
        "text in 'species', such as 'Müller'; unless it is the label, use drop=['species']",
    ),
    (CLEAN, {"label": "specie"}, "did you mean 'species'?"),
    (CLEAN, {"labeled": True}, "label='species'"),
    ("day,a\n2026-01-02,1\n2026-01-03,2\n", {}, "use drop=['day']"),
    ("a,b\n1,2\n\n3,NA\n", {}, "line 4 has no value in 'b' (1 gap in all); to leave gaps out"),
    ("a,b\n1,2\nNA,NA\n3,4\n", {}, "line 3 has no value in 'a' (2 gaps in all)"),
    ("a,b\n1,\n2,\n", {}, "no values in 'b'; use drop=['b']"),
    ("a,b\n1,2\n3,-inf\n", {}, "line 3 has an infinite value in 'b'"),
    ("a,b\ncm,kg\n1,2\n3,4\n", {}, "line 2 has 'cm' in 'a'"),
    (LONG + "#DIV/0!,1\n", {}, "line 602 has '#DIV/0!' in 'a'"),
    ("a,b\n1,2\n3,4,5\n6,7\n", {"features": ["a", "b"]}, "line 3 has '5' in column 3"),
    (LONG + "1,2,3,4,5\n", {}, "line 602 has 5 cells"),
    (LONG + '"1,2\n3,4\n', {}, "quotation mark on line 602"),
    ("a,b\n1,x\n2,\n", {"label": "b"}, "line 3 has no label in 'b'"),
    ("a,b\n1,7\n2,NA\n", {"label": "b"}, "line 3 has no label in 'b'"),
    ("a,a\n1,2\n", {}, "2 columns are called 'a'"),
    ("ab,AB\n1,2\n", {"label": "Ab"}, "columns 1 and 2 are both called 'Ab'"),
    (",a\n0,1.5\n1,3\n", {}, "column 1 has no name"),
    ("Id,a\n" + "".join(f"{n},0.5\n" for n in range(1, 11)), {}, "'Id' only numbers the rows"),
    ("a,b\n1,x\n2,y\n3,x\n4,y\n10,Total\n", {"label": "b"}, "line 6 is the total"),
    ("a,b\n1,7\n2,3\n3,1\n4,2\n7,5\n3.4,3.6\n", {}, "line 7 is the mean"),
    ("a;b\n1.5;2,5\n2.5;3\n", {}, "line 2 has '2,5' in 'b', but the decimal mark seems to be '.'"),
    (CLEAN, {"features": ["mass", "width"]}, "the model needs 'width'"),
    ("x,y\n1,2\n", {"features": ["X", "x"]}, "the model needs 'X'"),
    ("1,5,2\n4,2,6\n", {"features": 2}, "3 columns of numbers, but the model needs 2"),
]


@pytest.mark.parametrize(("content", "options", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_a_refusal_names_the_file_and_the_cause(read, content, options, message):
    with pytest.raises(ValueError, match=rf"data\.csv: .*{re.escape(message)}"):
        read(content, **options)


@pytest.mark.parametrize(
    ("content", "option", "readings"),
    [
        ("a;b\n1.234;2\n", "decimal", {".": [[1.234, 2]], ",": [[1234, 2]]}),
        ("a\tb\n1,234\t2\n", "decimal", {".": [[1234, 2]], ",": [[1.234, 2]]}),
        ("a\n1,5\n2,7\n", "decimal", {".": [[1, 5], [2, 7]], ",": [[1.5], [2.7]]}),
        ("0,1\n0.5,2\n", "header", {True: [[0.5, 2]], False: [[0, 1], [0.5, 2]]}),
    ],
)
def test_an_ambiguous_file_needs_an_option(read, content, option, readings):
    with pytest.raises(ValueError, match=f"{option}="):
        read(content)
    assert {value: read(content, **{option: value}).X.tolist() for value in readings} == readings


def test_without_a_header_no_row_is_lost_and_columns_go_by_number(read):
    table = read(CLEAN.split("\n", 1)[1], 3)
    assert (table.X.tolist(), table.y.tolist(), table.named) == (X, Y, False)
    assert len(read("NA,2,x\n1,2,y\n3,4,x\n", "3", missing="ignore").X) == 3
    with pytest.raises(ValueError, match="line 1 could be names or data"):
        read("about 5,2\n1,2\n3,4\n")


def test_a_named_label_gives_away_a_header_of_numbers(read):
    table = read("400,415,class\n0.5,0.6,a\n0.1,0.2,b\n", "class")
    assert (table.features, table.y.tolist()) == (["400", "415"], ["a", "b"])


def test_commas_in_names_and_labels_do_not_hide_the_semicolons(read):
    table = read("who;mass, kg\nSmith, J;1,5\nDoe, A;2,5\n", "who")
    assert (table.features, table.X.tolist()) == (["mass, kg"], [[1.5], [2.5]])


def test_gaps_and_truth_values(read):
    table = read("a,b\nTRUE,?\nfalse,2\n1,#N/A \n,3\n", missing="ignore")
    np.testing.assert_array_equal(table.X, [[1, np.nan], [0, 2], [1, np.nan], [np.nan, 3]])


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["10", "-1.0"], [10, -1]),
        (["01", "1"], ["01", "1"]),
        (["NA", "EU"], ["NA", "EU"]),
        ([str(2**53), str(2**53 + 1)], [2**53, 2**53 + 1]),
        (["=1+1", "$x_$"], ["=1+1", "$x_$"]),
    ],
)
def test_labels_stay_distinct(read, written, labels):
    assert read("a,b\n1.5,{}\n2.5,{}\n".format(*written), "b").y.tolist() == labels


def test_whatever_is_skipped_or_doubtful_is_noted(read):
    table = read(
        "Report\n\nid,a,b,c\n007,1,2,Oak\n\n008,3,4,oak\n", "c", features=["B"], keep=["id"]
    )
    assert (table.X.tolist(), table.kept["id"].tolist()) == ([[2], [4]], ["007", "008"])
    assert table.notes == [
        "skipped 1 line above the table: 'Report'",
        "left out 'a'",
        "skipped 1 empty row within the table",
        "'Oak', 'oak' count as different classes",
    ]


def test_an_accent_far_down_a_file_is_decoded(read):
    assert read("a,b\n" + "1.5,plain\n" * 30_000 + "2.5,été\n", "b").y[-1] == "été"


@given(
    values=arrays(float, (3, 2), elements=st.floats(-1e30, 1e30, allow_subnormal=False)),
    style=st.sampled_from([(",", "."), (";", ","), ("\t", ".")]),
)
def test_what_pandas_writes_comes_back(tmp_path_factory, values, style):
    path = tmp_path_factory.mktemp("table") / "frame.csv"
    pd.DataFrame(values, columns=["a", "b"]).to_csv(
        path, index=False, sep=style[0], decimal=style[1]
    )
    np.testing.assert_allclose(read_table(path).X, values, rtol=1e-15)


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
def test_built_in_data_sets_are_those_of_scikit_learn(name):
    table, bunch = read_table(name), getattr(sklearn.datasets, f"load_{name}")()
    np.testing.assert_array_equal(table.X, bunch.data)
    np.testing.assert_array_equal(table.y, bunch.target_names[bunch.target])
    assert table.features == list(bunch.feature_names)
    assert read_table(name, drop=table.label).y is None


def test_numpy_files(tmp_path):
    def read(save, *arrays, options=(), **named):
        path = tmp_path / ("a.npy" if save is np.save else "a.npz")
        save(path, *arrays, **named)
        return read_table(path, **dict(options))

    assert read(np.save, np.uint8([200, 10])).X.tolist() == [[200], [10]]
    assert read(np.save, X, options={"label": 2}).y.tolist() == [1400.25, 3, 0.5]
    table = read(np.savez, X=X, y=Y, feature_names=["a", "b"], ids=[7, 8, 9], other=[1])
    assert (table.X.tolist(), table.y.tolist(), table.features) == (X, Y, ["a", "b"])
    assert table.notes == ["left out the arrays 'other'", "left out 'ids'"]
    assert read(np.savez, x=[1, 2], y=[3, 4]).X.tolist() == [[1, 3], [2, 4]]
    records = np.array([(1.5, "a"), (2.5, "b")], [("size", float), ("kind", "U1")])
    assert read(np.save, records, options={"label": "kind"}).features == ["size"]
    for message, named in {
        "Python objects": {"X": np.array([[{}]])},
        "needs an array called X": {"train": X, "test": X},
        r"y has shape \(2,\), for 3 rows": {"X": X, "y": [1, 2]},
        r"shape \(1, 2, 2\)": {"X": np.ones((1, 2, 2))},
        "no rows": {"X": np.ones((0, 2))},
        "row 2 has no value in 'column 1'": {"X": [[1, 2], [np.nan, 4]]},
    }.items():
        with pytest.raises(ValueError, match=message):
            read(np.savez, **named)


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_a_truncated_numpy_file_is_refused(tmp_path, name):
    (np.save if name == "a.npy" else np.savez)(tmp_path / name, X)
    whole = (tmp_path / name).read_bytes()
    for length in range(0, len(whole), 7):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(ValueError, match="not a whole NumPy file"):
            read_table(tmp_path / name)
