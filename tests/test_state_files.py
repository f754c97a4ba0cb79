"""State goes to any binary file object, and carries the caller's own metadata."""

import copy
import datetime as dt
import gzip
import io
import math

import numpy as np
import pyarrow as pa
import pytest

from ewa_frames import Stream
from ewa_frames._stream.saving import durable


@pytest.fixture
def stream():
    stream = Stream(0.5)
    stream.update([8])
    return stream


@pytest.mark.parametrize(
    "opened",
    [open, gzip.open, lambda path, mode: io.FileIO(path, mode), lambda p, m: pa.OSFile(str(p), m)],
    ids=["buffered", "gzip", "raw", "arrow"],
)
def test_file_objects_are_left_open(stream, tmp_path, opened):
    with opened(tmp_path / "state", "wb") as file:
        stream.save(file, metadata={"offset": 1})
        assert not file.closed
    with opened(tmp_path / "state", "rb") as file:
        loaded = Stream.load(file)
        assert not file.closed
    assert (loaded.update([2]).tolist(), loaded.metadata) == ([4], {"offset": 1})


def test_a_raw_file_that_takes_a_few_bytes_at_a_time(stream):
    class Trickle(io.RawIOBase):
        content = b""

        def writable(self):
            return True

        def write(self, data):
            self.content += bytes(data[:100])
            return len(data[:100])

    stream.save(file := Trickle())
    assert Stream.load(io.BytesIO(file.content)).update([2]).tolist() == [4]


def test_what_is_no_binary_file_or_no_state(stream):
    with pytest.raises(TypeError, match='mode="wb"'):
        stream.save(io.StringIO())
    with pytest.raises(TypeError, match='mode="rb"'):
        Stream.load(io.StringIO())
    stream.save(file := io.BytesIO())
    with pytest.raises(ValueError, match=r"\.seek\(0\)"):
        Stream.load(file)
    with pytest.raises(TypeError, match=r"io\.BytesIO"):
        Stream.load(file.getvalue())
    with pytest.raises(ValueError, match="the file is truncated"):
        Stream.load(io.BytesIO(file.getvalue()[:-9]))
    file.seek(0)
    assert Stream.load(file).update([2]).tolist() == [4]


def test_metadata_comes_back_as_it_was_and_stays_until_it_is_replaced(stream, tmp_path):
    """Its keys may be the tags that options are saved with."""
    path = tmp_path / "state"
    metadata = {"date": "today", "tuple": [2**70, 0.1, None, True], "é": {"decay": "\n"}}
    assert stream.metadata == {}
    stream.save(path, metadata=metadata)
    stream.metadata.clear()
    Stream.load(path, overlap="ties").save(path)
    assert Stream.load(path).metadata == copy.copy(stream).metadata == metadata
    stream.save(path, metadata={})
    assert Stream.load(path).metadata == {}


@pytest.mark.parametrize(
    ("metadata", "advice"),
    [
        ({"offset": np.int64(1)}, r"int64.*int\(\)"),
        ({"day": dt.date(2024, 1, 1)}, r"date.*str\(\)"),
        ({"loss": math.nan}, "finite"),
        ({"offsets": {0: 7}}, r"keys with str\(\)"),
        ({"range": (0, 7)}, r"list\(\)"),
        (7, "must be a dict"),
    ],
    ids=str,
)
def test_metadata_that_is_not_json_changes_nothing(stream, tmp_path, metadata, advice):
    stream.save(tmp_path / "state", metadata={"offset": 0})
    before = (tmp_path / "state").read_bytes()
    with pytest.raises(TypeError, match=advice):
        stream.save(tmp_path / "state", metadata=metadata)
    assert (tmp_path / "state").read_bytes() == before
    assert stream.metadata == {"offset": 0}


def test_a_failed_save_leaves_the_old_state_with_the_old_metadata(stream, tmp_path, monkeypatch):
    def full(_):
        raise OSError("no space left")

    stream.save(tmp_path / "state", metadata={"offset": 1})
    stream.update([2])
    monkeypatch.setattr(durable, "_flush", full)
    with pytest.raises(OSError, match="no space"):
        stream.save(tmp_path / "state", metadata={"offset": 2})
    loaded = Stream.load(tmp_path / "state")
    assert loaded.metadata == stream.metadata == {"offset": 1}
    assert loaded.value["value"].tolist() == [8]
