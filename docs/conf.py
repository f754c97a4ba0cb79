"""Sphinx's settings. In this folder, run: python -m sphinx -W . _build/html

The Markdown is written to be read in the repository. Whatever only the site needs is made here,
in `_pages`: a page for each public name, and copies of what lies outside this folder.
"""

import inspect
import re
import shutil
from pathlib import Path

import ewa_frames

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
PAGES = DOCS / "_pages"

project = "ewa_frames"
release = ewa_frames.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_title = f"{project} {release}"
html_theme = "furo"
html_show_copyright = False
default_role = "code"  # docstrings use backticks as Markdown does
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_raise_on_error = True
nb_execution_timeout = 300
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # they name private aliases, which would tell a reader nothing
autosummary_generate = False
napoleon_use_param = False  # one entry may describe several options

# Where a link to a file outside this folder leads on the site. Any other becomes a download.
MOVED = {
    "CHANGELOG.md": "/_pages/changelog.md",
    "examples": "/_pages/examples.md",
    "examples/temperatures.ipynb": "/_pages/temperatures.ipynb",
}
LINK = re.compile(r"\[(?P<text>[^\]]*)\]\((?P<path>[^)#:]+)(?P<anchor>#[^)]*)?\)")


def relink(markdown, folder):
    """Mends the links of Markdown that was written to stand in `folder`."""

    def mended(link):
        path = (folder / link["path"]).resolve()
        if not path.exists():
            return link[0]  # it is code, or else Sphinx will report it
        name = path.relative_to(ROOT).as_posix()
        if path.is_dir() and name not in MOVED:
            return link["text"]
        if path.is_relative_to(DOCS):
            target = f"/{path.relative_to(DOCS).as_posix()}"
        else:
            target = MOVED.get(name, f"/../{name}")
        return f"[{link['text']}]({target}{link['anchor'] or ''})"

    return LINK.sub(mended, markdown)


def heading(title):
    return f"{title}\n{'=' * len(title)}\n\n"


def page_of(name):
    thing = getattr(ewa_frames, name)
    path = f"ewa_frames.{name}"
    if inspect.ismodule(thing):
        return f"{heading(name)}.. automodule:: {path}\n   :members:\n"
    if inspect.isclass(thing):
        return f"{heading(name)}.. autoclass:: {path}\n   :members:\n"
    return f"{heading(name)}.. autofunction:: {path}\n"


def list_of_names():
    names = "".join(f"   ewa_frames.{name}\n" for name in ewa_frames.__all__)
    return (
        f"{heading('Functions and classes')}"
        "A function that takes data is also a method: `ewa_frames.std(data, 0.9)` is\n"
        "`data.ewa.std(0.9)`.\n\n"
        f".. autosummary::\n   :signatures: none\n\n{names}\n"
        f".. toctree::\n   :hidden:\n\n{names}"
    )


def scripts():
    sections = [
        f"## {path.name}\n\n```python\n{path.read_text('utf-8')}```\n"
        for path in sorted(ROOT.glob("examples/*.py"))
    ]
    return "\n".join(["# Example scripts\n", *sections])


def make_pages(app):
    shutil.rmtree(PAGES, ignore_errors=True)
    PAGES.mkdir()
    pages = {f"ewa_frames.{name}.rst": page_of(name) for name in ewa_frames.__all__}
    pages["names.rst"] = list_of_names()
    pages["examples.md"] = scripts()
    pages["changelog.md"] = relink((ROOT / "CHANGELOG.md").read_text("utf-8"), ROOT)
    pages["readme.inc"] = relink((ROOT / "README.md").read_text("utf-8"), ROOT)
    for name, text in pages.items():
        (PAGES / name).write_text(text, "utf-8")
    shutil.copy(ROOT / "examples/temperatures.ipynb", PAGES)


def relink_page(app, name, source):
    if (DOCS / f"{name}.md").parent == DOCS:
        source[0] = relink(source[0], DOCS)


def setup(app):
    app.connect("builder-inited", make_pages, priority=100)
    app.connect("source-read", relink_page)
