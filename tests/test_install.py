"""Each way of installing, into a clean environment outside the checkout."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).parent.parent
JOB = """
import pathlib, sys, pandas as pd, polars as pl, ewa_frames
folder = pathlib.Path(ewa_frames.__file__).parent
assert folder.is_relative_to(sys.prefix) and (folder / "py.typed").exists()
assert pd.Series([8, 2]).ewa(0.5).tolist() == [8, 4]
frame = pl.DataFrame({"k": list("baba"), "x": [8, 1, 2, 7]})
assert frame.select(pl.col("x").ewa(0.5).over("k"))["x"].to_list() == [8, 1, 4, 5]
print("done")
"""


def run(*command, folder):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_install(form, tmp_path):
    if form == "git":
        source = f"git+{ROOT.as_uri()}"  # the last commit
    else:
        run(sys.executable, "-m", "build", f"--{form}", "--outdir", tmp_path, folder=ROOT)
        [source] = tmp_path.iterdir()
    environment = tmp_path / "environment"
    venv.create(environment)
    python = shutil.which(
        "python", path=environment / ("Scripts" if sys.platform == "win32" else "bin")
    )
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-compile",
        source,
        folder=tmp_path,
    )
    assert run(python, "-c", JOB, folder=tmp_path) == "done\n"
    shutil.rmtree(environment)
