"""A job that follows a log of events, in whatever order they arrive, and survives being killed.

    python examples/resume.py events.jsonl state.parquet

It takes in the lines that it has not yet seen, and stops at the end of the log. How far it has read
is saved in the state file itself, so however it is stopped, no event is lost or counted twice. For
a queue such as Kafka, only `read_lines` changes. Without arguments, it runs on a year of weather.
"""

import datetime as dt
import itertools
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import ewa_frames
from ewa_frames import Stream

OPTIONS = {
    "statistic": ["mean", "std", "count"],
    "halflife": "3d",
    "times": "time",
    "group_by": "city",
    "columns": "temp",
}


def job(log, state, batch=1000):
    stream = Stream.load(state) if state.exists() else Stream(**OPTIONS, overlap="merge")
    progress = stream.metadata or {"offset": 0, "rejected": 0}
    while lines := read_lines(log, progress["offset"], batch):
        events = []
        for line in lines:
            try:
                events.append(parse(line))
            except (ValueError, TypeError, KeyError, OverflowError) as error:
                print(f"Rejected the line at byte {progress['offset']}: {error!r}", file=sys.stderr)
                progress["rejected"] += 1
            progress["offset"] += len(line)
        stream.update(events)
        stream.save(state, metadata=progress)  # the state and its offset, both or neither
    return stream


def read_lines(log, offset, most):
    """A last line with no end is still being written, and waits for the next run."""
    with log.open("rb") as file:
        file.seek(offset)
        return [line for line in itertools.islice(file, most) if line.endswith(b"\n")]


def parse(line):
    event = json.loads(line)
    time = dt.datetime.fromisoformat(event["time"])
    # One mistyped year would outweigh all else in its city, and make every later event late.
    if time > dt.datetime.now(dt.UTC) + dt.timedelta(days=1):
        raise ValueError(f"{time} is in the future")
    temp = None if event["temp"] is None else float(event["temp"])
    return {"city": str(event["city"]), "time": time, "temp": temp}


def demonstrate(folder):
    from vega_datasets import local_data

    cities = {"Seattle": local_data.seattle_temps(), "San Francisco": local_data.sf_temps()}
    events = pd.concat([rows.assign(city=city) for city, rows in cities.items()], ignore_index=True)
    events["time"] = events.pop("date").dt.tz_localize("UTC")
    delays = pd.to_timedelta(np.random.default_rng(0).exponential(12, len(events)), "h")
    arrivals = events.iloc[np.argsort(events["time"] + delays)]

    log, state = folder / "events.jsonl", folder / "state.parquet"
    for half in (arrivals[:9000], arrivals[9000:]):
        half.to_json(log, orient="records", lines=True, date_format="iso", mode="a")
        stream = job(log, state)
        print(stream.value, f"{stream.late} late events, {stream.metadata}", sep="\n")
    whole = ewa_frames.last(arrivals, **OPTIONS)
    np.testing.assert_allclose(stream.value.iloc[:, 1:4], whole.iloc[:, 1:4], rtol=1e-12)
    print("Two runs gave the result of one whole call.")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(job(Path(sys.argv[1]), Path(sys.argv[2])).value)
    else:
        with tempfile.TemporaryDirectory() as name:
            demonstrate(Path(name))
