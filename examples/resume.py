"""A job that smooths new Parquet files as they arrive, and saves its state between runs."""

import tempfile
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal
from tqdm import tqdm
from vega_datasets import local_data

from ewa_frames import Stream

OPTIONS = {"halflife": "3d", "times": "date", "group_by": "city", "suffix": "_smooth"}


def job(folder):
    """Safe to run again after a crash: a row that the state has seen is never counted twice."""
    state = folder / "state.parquet"
    stream = Stream.load(state) if state.exists() else Stream(**OPTIONS, overlap="skip")
    for path in tqdm(sorted(folder.glob("new/*.parquet")), unit="file"):
        result = stream.update(pl.read_parquet(path))
        if result["temp_smooth"].is_not_null().any():  # or else the file is a replay
            result.write_parquet(folder / "done" / path.name)
        stream.save(state)  # after the result, so that a crash in between loses nothing
        path.unlink()
    return stream


cities = {"Seattle": local_data.seattle_temps(), "San Francisco": local_data.sf_temps()}
hourly = pl.concat(
    pl.from_pandas(frame).select("date", "temp", city=pl.lit(city))
    for city, frame in cities.items()
).sort("date", "city")
months = hourly.group_by(pl.col("date").dt.month(), maintain_order=True)

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    for child in ("new", "done"):
        (folder / child).mkdir()
    for (month,), rows in months:
        rows.write_parquet(folder / "new" / f"{month:02}.parquet")
        if month in (6, 12):
            print(f"After month {month}:", job(folder).value)
    assert_frame_equal(pl.read_parquet(folder / "done"), hourly.ewa(**OPTIONS))
    print("Two runs gave the result of one whole call.")
