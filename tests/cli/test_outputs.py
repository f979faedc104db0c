"""What commands write: nothing earlier is lost, and text stays text."""

import io
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from jaxcomp.cli.outputs import Folder, check_file, distinct, write_csv


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def write(folder, text, names=("a.txt",), overwrite=False):
    with Folder(folder, overwrite) as out:
        for name in names:
            with out.writing(name) as path:
                path.write_text(text)


def test_earlier_results_share_a_number_and_other_files_are_untouched(tmp_path, capsys):
    (tmp_path / "mine.txt").write_text("mine")
    write(tmp_path, "1")
    write(tmp_path, "2", ["a.txt", "b"])
    write(tmp_path, "3", ["a.txt", "b"])
    assert "Kept what was there as a.earlier-2.txt, b.earlier-2" in capsys.readouterr().err
    write(tmp_path, "4", overwrite=True)
    assert contents(tmp_path) == {
        "mine.txt": "mine",
        "a.earlier-1.txt": "1",
        "a.earlier-2.txt": "2",
        "b.earlier-2": "2",
        "a.txt": "4",
        "b": "3",
    }


def test_a_failed_write_changes_nothing(tmp_path):
    write(tmp_path, "whole")
    with pytest.raises(ValueError, match="shorter"), Folder(tmp_path) as folder:
        folder.csv("a.txt", {"long": [1, 2], "short": [1]})
    assert contents(tmp_path) == {"a.txt": "whole"}


def test_a_spreadsheet_finds_no_formula_and_numbers_stay_numbers():
    file = io.StringIO()
    labels = np.array(["=1+1", "@x", "+a", "-2+3", "-1", "-", "a,b"])
    write_csv(file, {"=name": labels, "n": np.float32([-0.1, np.nan, 1, 1, 1, 1, 1])})
    assert file.getvalue().splitlines() == [
        *("'=name,n", "'=1+1,-0.1", "'@x,", "'+a,1.0", "'-2+3,1.0"),
        *("-1,1.0", "-,1.0", '"a,b",1.0'),
    ]


def test_a_clash_of_names_loses_no_column():
    assert distinct({"a": [1], "b": [2]}, {"a": [3], "x_a": [4]}, "x_") == {"x_x_a": [1], "b": [2]}


def test_a_figure_is_not_clipped(tmp_path):
    page = Figure(figsize=(1, 1), dpi=50)
    page.text(2, 0.5, "beyond the edge")
    Folder(tmp_path).figure("wide.png", page)
    assert imread(tmp_path / "wide.png").min() < 0.5


@pytest.mark.parametrize("links", [True, False])
def test_commands_that_overlap_each_keep_what_they_find(tmp_path, monkeypatch, links):
    def unsupported(*_):
        raise PermissionError

    if not links:
        monkeypatch.setattr(Path, "hardlink_to", unsupported)
    write(tmp_path, "old")
    for text, folder in [("first", Folder(tmp_path)), ("second", Folder(tmp_path))]:
        with folder.writing("a.txt") as path:
            path.write_text(text)
    expected = {"a.earlier-1.txt": "old", "a.earlier-2.txt": "first", "a.txt": "second"}
    assert contents(tmp_path) == expected


@pytest.mark.parametrize("looks", range(1, 5))
def test_a_file_may_be_set_aside_by_another_command_at_any_moment(tmp_path, monkeypatch, looks):
    write(tmp_path, "old")
    file, seen, look = tmp_path / "a.txt", [], os.stat

    def look_and_lose(path, **options):
        found = look(path, **options)
        if path == file:
            seen.append(path)
            if len(seen) == looks:
                file.rename(tmp_path / "aside.txt")
        return found

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", look_and_lose)
        check_file(file, [Path(__file__)])
        write(tmp_path, "new")
    assert sorted(contents(tmp_path).values()) == ["new", "old"]
    assert file.read_text() == "new"


def test_every_file_survives_writers_that_finish_together(tmp_path):
    together = threading.Barrier(8, timeout=60)

    def command(number):
        with Folder(tmp_path).writing("a.txt") as path:
            path.write_text(str(number))
            together.wait()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(command, range(80)))
    assert sorted(map(int, contents(tmp_path).values())) == list(range(80))
    assert (tmp_path / "a.txt").exists()
