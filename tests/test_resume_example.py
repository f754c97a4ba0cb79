"""The job in examples/resume.py counts every event once, however it is stopped."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ewa_frames

SCRIPT = Path(__file__).parent.parent / "examples/resume.py"
EXAMPLE = runpy.run_path(str(SCRIPT))

# Each run is a fork, which spares it the imports. It is killed within the time of three batches.
KILLER = """
import os, pathlib, random, runpy, signal, sys, time
job, folder = runpy.run_path(sys.argv[1])["job"], pathlib.Path(sys.argv[2])
job(folder / "log", folder / "rehearsal", 400)
start = time.perf_counter()
job(folder / "log", folder / "timed", 400)
batch = (time.perf_counter() - start) / 3
random.seed(0)
kills = 0
while True:
    if not (child := os.fork()):
        job(folder / "log", folder / "state", 20)
        os._exit(0)
    time.sleep(random.uniform(0, 3 * batch * (1 + kills / 20)))
    os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status != -signal.SIGKILL:
        print(kills)
        sys.exit(status)
    kills += 1
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_it_is_killed_at_random_and_started_again(tmp_path):
    random, size = np.random.default_rng(0), 1200
    hours = np.arange(size) - random.integers(0, 200, size)
    events = pd.DataFrame({"city": random.choice([*"abc"], size), "temp": random.normal(size=size)})
    events["time"] = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(hours, "h")
    events["temp"] = events["temp"].round(3)
    events.to_json(tmp_path / "log", orient="records", lines=True, date_format="iso")
    command = [sys.executable, "-c", KILLER, SCRIPT, tmp_path]
    kills = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=300).stdout
    assert int(kills) >= 3

    stream = ewa_frames.Stream.load(tmp_path / "state")
    assert stream.metadata == {"offset": (tmp_path / "log").stat().st_size, "rejected": 0}
    assert stream.late == EXAMPLE["job"](tmp_path / "log", tmp_path / "unbroken", 20).late > 500
    whole = ewa_frames.last(events, **EXAMPLE["OPTIONS"])
    pd.testing.assert_frame_equal(stream.value, whole, check_dtype=False, rtol=0, atol=1e-12)


def line(time, temp):
    return json.dumps({"city": "a", "time": time, "temp": temp}) + "\n"


@pytest.mark.parametrize(
    "bad",
    [
        line("2204-01-01T00:00Z", 99),
        line("2024-01-02T00:00", 99),
        line(None, 99),
        line("2024-01-02T00:00Z", "warm"),
        '{"city": "a"}\n',
        "no JSON\n",
    ],
)
def test_a_bad_line_is_reported_and_a_half_written_one_waits(tmp_path, capsys, bad):
    log, last = tmp_path / "log", line("2024-01-01T00:00Z", 8)
    for text in (bad, line("2024-01-04T00:00Z", 2) + last[:20], last[20:]):
        with log.open("a") as file:
            file.write(text)
        stream = EXAMPLE["job"](log, tmp_path / "state")
    assert stream.value["temp_mean"].tolist() == pytest.approx([4])
    assert stream.metadata["rejected"] == 1
    assert capsys.readouterr().err.count("Rejected the line at byte 0") == 1
