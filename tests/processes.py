"""Runs code in a process of its own, so that a hang is a timeout and a crash is a failure."""

import os
import subprocess
import sys


def start(code, folder, **environment):
    """Every kernel is compiled there, unless the environment says otherwise."""
    script = folder / "script.py"
    if not script.exists():
        script.write_text(code)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"EWA_FRAMES_COMPILE": "always"} | environment
    return subprocess.Popen([sys.executable, script], env=environment, **pipes)


def output(process):
    try:
        out, errors = process.communicate(timeout=180)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return out.split()
