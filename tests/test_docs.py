"""The README's and the manual's examples run, and their links lead somewhere."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "results" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)
    plt.close("all")


@pytest.mark.parametrize("path", sorted(ROOT.glob("docs/notebooks/*.ipynb")), ids=lambda p: p.name)
def test_a_notebook_runs_and_shows_each_figure_once(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    # Whether a cell shows its progress bar depends on the machine's speed, so none is ever due.
    monkeypatch.setenv("TQDM_MININTERVAL", "inf")
    monkeypatch.chdir(tmp_path)
    for cell in NotebookClient(nbformat.read(path, 4)).execute().cells:
        outputs = cell.get("outputs", [])
        kinds = [kind for output in outputs for kind in output.get("data", ())]
        assert [output.text for output in outputs if output.get("name") == "stderr"] == []
        if cell.cell_type == "code" and "jc.plots." in cell.source:
            assert ("text/html" if "animate" in cell.source else "image/png") in kinds
        if "jc.plots.figure" in cell.source or "jc.plots.panels" in cell.source:
            assert kinds.count("image/png") == 1


def test_links_lead_to_files_and_every_page_is_listed():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    listed = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in listed] == []
