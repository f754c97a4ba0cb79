"""Runs the examples, and every Python block in the README and the manual."""

import doctest
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ENDINGS = {
    "features.py": "what was trained on",
    "gradients.py": "adam",
    "resume.py": "one whole call",
    "temperatures.py": "12.8",
    "transformer.py": "half-life 12h",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks(page, tmp_path, monkeypatch):
    """A page's blocks share their variables. `pycon` blocks must print what they show."""
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    variables = {}
    failures = 0
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S):
        assert language in ("python", "pycon", "sh", "text", "dockerfile")
        if language == "python":
            exec(code, variables)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, variables, page.name, None, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
            failures += runner.run(test, clear_globs=False).failed
            variables = test.globs
    assert not failures


def anchors(page):
    """As a repository's browser makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name} has no #{anchor}"


def test_messages_point_to_headings_that_exist():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("ewa_frames/**/*.py"))
    pointers = re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", source)
    assert pointers
    for path, anchor in pointers:
        assert (ROOT / path).exists()
        assert not anchor or anchor in anchors(ROOT / path), f"{path} has no #{anchor}"


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script.name, str(tmp_path / "picture.png")])
    runpy.run_path(str(script), run_name="__main__")
    assert ENDINGS[script.name] in capsys.readouterr().out
    assert (tmp_path / "picture.png").exists() == (script.name == "temperatures.py")


USES_RMS = """
import numpy as np, pandas as pd, ewa_frames
random = np.random.default_rng(0)
frame = pd.DataFrame({"x": random.normal(size=40), "k": random.integers(0, 3, 40), "t": range(40)})
timed = {"times": "t", "per": 2, "group_by": "k"}
for more in ({}, {"group_by": "k", "shift": 2}, {"window": 4}, timed, timed | {"window": 9}):
    options = {"beta": 0.8, "columns": "x", **more}
    wanted = np.sqrt(frame.assign(x=frame.x**2).ewa(**options).x)
    np.testing.assert_allclose(frame.ewa.rms(**options).x, wanted)
    stream = ewa_frames.Stream(statistic="rms", **options)
    stream.update(frame[:25])
    stream.save("state")
    np.testing.assert_allclose(ewa_frames.Stream.load("state").update(frame[25:]).x, wanted[25:])
"""


USES_HUBER = """
import dask.dataframe as dd, numpy as np, pandas as pd, pytest, ewa_frames, ewa_frames.dask
x = np.random.default_rng(0).standard_cauchy(200_000)
wanted, mean, weight = [], x[0], 0.0
for value in x.tolist():
    weight = 0.8 * weight + 1
    mean += min(max(value - mean, -1), 1) / weight
    wanted.append(mean)
for size in (10, len(x)):  # uncompiled, and in compiled lanes
    np.testing.assert_allclose(pd.Series(x[:size]).ewa.huber(0.8), wanted[:size], atol=1e-9)
frame = pd.DataFrame({"x": x[:40], "t": range(40)})
parts = dd.from_pandas(frame[["x"]], npartitions=4).ewa.huber(0.8)
np.testing.assert_allclose(parts.compute().x, wanted[:40])
with pytest.raises(TypeError, match="window"):
    frame.x.ewa.huber(0.8, window=5)
timed = {"statistic": "huber", "halflife": 3, "times": "t"}
with pytest.raises((TypeError, ValueError), match="order in which"):
    ewa_frames.Stream(**timed, overlap="merge")
first, second = ewa_frames.Stream(**timed), ewa_frames.Stream(**timed)
first.update(frame[:20]), second.update(frame[20:])
with pytest.raises((TypeError, ValueError), match="order in which"):
    first.merge(second)
"""


@pytest.mark.parametrize(
    ("name", "uses"), [("rms", USES_RMS), ("huber", USES_HUBER)], ids=["rms", "huber"]
)
def test_the_recipe_for_a_statistic(tmp_path, name, uses):
    page = (ROOT / "docs/contributing.md").read_text("utf-8")
    square, function, huber = re.findall(r"^```(?:python|text)\n(.*?)^```", page, re.M | re.S)
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(ROOT / "ewa_frames", tmp_path / "ewa_frames", ignore=ignore)
    (package / "_statistics/new.py").write_text(square if name == "rms" else huber, "utf-8")
    with (package / "_api/functions.py").open("a", encoding="utf-8") as file:
        file.write(function.replace("rms", name))
    subprocess.run([sys.executable, "-c", uses], cwd=tmp_path, check=True)


@pytest.mark.filterwarnings("default")
@pytest.mark.spawns
def test_notebook(monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbclient.execute(nbformat.read(ROOT / "examples/temperatures.ipynb", 4))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 4
