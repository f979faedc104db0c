"""What MkDocs calls to gather the pages, run the notebooks and set the equations."""

import html
import re
from pathlib import Path

import nbformat
from latex2mathml.converter import convert
from mkdocs.structure.files import File
from nbclient import NotebookClient
from nbconvert import MarkdownExporter

from experiments.manual import reference

ROOT = Path(__file__).parents[2]
PAGES = "*.md", "docs/*.md", "docs/notebooks/*.ipynb", "results/*"


def on_files(files, config):
    for path in (path for pattern in PAGES for path in sorted(ROOT.glob(pattern))):
        name = path.relative_to(ROOT)
        files.append(File.generated(config, name.as_posix(), abs_src_path=str(path)))
        if path.suffix == ".ipynb":
            for made, content in _executed(path).items():
                files.append(
                    File.generated(config, name.with_name(made).as_posix(), content=content)
                )
    for title in reference.SECTIONS:
        name = f"reference/{title.lower().replace(' ', '-')}.md"
        files.append(File.generated(config, name, content=reference.page(title)))
    return files


def _executed(path):
    """A notebook's page and its pictures, by name."""
    notebook = NotebookClient(nbformat.read(path, 4), coalesce_streams=True).execute()
    text, made = MarkdownExporter().from_notebook_node(notebook, {"unique_key": path.stem})
    text += f'\n\n<a href="{path.name}" download>Download this notebook</a>\n'
    return {f"{path.stem}.md": text, **made["outputs"]}


def on_page_markdown(markdown, **_):
    """In the repository a link leads to a notebook, and on the site to its page."""
    return markdown.replace(".ipynb)", ".md)")


def on_page_content(content, **_):
    """Browsers draw MathML themselves, so the site needs no script from elsewhere."""

    def as_mathml(match):
        return convert(html.unescape(match[2]), display="block" if match[1] == "div" else "inline")

    return re.sub(
        r'<(div|span) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', as_mathml, content, flags=re.S
    )
