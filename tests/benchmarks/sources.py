"""A DuckDB query that is smoothed as it is read."""

import tempfile
from pathlib import Path

import pyarrow as pa

import ewa_frames
from tests.benchmarks.probes import HAS_PEAK, PEAK, in_new_process
from tests.benchmarks.timing import Contest, Figure, below, check, megabytes, optional, within

ROWS = "select hash(i) % 10000 as k, hash(-i) % 100000 / 7 as x from range({}) as rows(i)"
READ = """
import time, duckdb, pyarrow as pa, ewa_frames

def read(query):
    for batch in {reader}:
        pass

read(duckdb.sql({query!r}).limit(1_000_000))
start = time.perf_counter()
read(duckdb.sql({query!r}))
report = dict(seconds=time.perf_counter() - start, bytes={peak})"""
READERS = (
    "ewa_frames.mean(query, 0.9, group_by='k', streaming=True)",
    "pa.RecordBatchReader.from_stream(query)",
)


def _contest(duckdb, work, query):
    ours, theirs = (in_new_process(READ.format(reader=r, query=query, peak=PEAK)) for r in READERS)

    def verify():
        table = pa.table(duckdb.sql(query).limit(1_000_000))
        streamed = ewa_frames.mean(
            duckdb.sql(query).limit(1_000_000), 0.9, group_by="k", streaming=True
        )
        wanted = table.to_pandas().groupby("k")["x"].ewm(alpha=0.1).mean()
        check(work, streamed.read_all()["x"], wanted)

    time = within(work, Figure(ours), {"reading it": Figure(theirs)}, 1.5)
    return Contest(
        [time, below(f"{work}, peak memory", Figure(ours, "bytes", megabytes), 1e9)], verify
    )


def queries(settings):
    duckdb = optional("duckdb")
    if not (duckdb and HAS_PEAK):
        return
    made = ROWS.format(settings.huge(100_000_000))
    yield _contest(duckdb, "DuckDB, 100M computed rows in 10k groups", made)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        duckdb.sql(made).to_parquet(str(path))
        yield _contest(duckdb, "DuckDB, 100M rows of Parquet in 10k groups", f"from '{path}'")


BENCHMARKS = [queries]
