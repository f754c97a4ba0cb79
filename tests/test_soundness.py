"""Threads, processes, the compile cache, and arguments that must not size an allocation."""

import os
import shutil
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ewa_frames
from ewa_frames import Stream
from ewa_frames._engine.history import Field, Kind
from ewa_frames._jit import cache, run_kernel
from ewa_frames._kernels import indexing
from ewa_frames._stream.saving import file as state_file
from tests.processes import output, start

PRELUDE = """
import os, numpy as np, polars as pl, ewa_frames
os.sched_getaffinity = lambda _: range(4)
X = np.random.default_rng(0).normal(size=1_200_000)
def work(beta):
    return ewa_frames.mean(X, beta).tobytes()
"""
SMALL = "import ewa_frames; print(ewa_frames.mean([8, 2], 0.5)[1], ewa_frames.__file__)"


@pytest.mark.spawns
def test_many_threads_from_the_first_call(tmp_path):
    code = """
from concurrent.futures import ThreadPoolExecutor
betas = [0.5, 0.9, 0.99] * 12
results = list(ThreadPoolExecutor(12).map(work, betas))
print(results == [work(beta) for beta in betas])"""
    assert output(start(PRELUDE + code, tmp_path)) == ["True"]


@pytest.mark.spawns
def test_inside_polars_pool(tmp_path):
    code = """
frame = pl.DataFrame({"x": X, "k": np.arange(len(X)) % 7}).with_columns(text=pl.format("k{}", "k"))
x = pl.col("x")
queries = [frame.lazy().select(x.ewa(0.9, group_by="text"), y=x.ewa(0.9).over("k"))] * 4
queries += [frame.lazy().ewa(0.9, group_by="k", streaming=True) for _ in range(2)]
wanted = frame["x"].ewa(0.9, group_by=frame["k"])
print(all(result["x"].equals(wanted) for result in pl.collect_all(queries)))"""
    for size in ("1", "4"):
        assert output(start(PRELUDE + code, tmp_path, POLARS_MAX_THREADS=size)) == ["True"]


@pytest.mark.parametrize("method", ["spawn", *(["fork"] if sys.platform == "linux" else [])])
@pytest.mark.spawns
def test_worker_processes(tmp_path, method):
    code = f"""
import multiprocessing, threading
def spread(beta):
    return ewa_frames.std(X, beta).tobytes()
if __name__ == "__main__":
    wanted = [work(0.5), work(0.9)]  # starts the threads that a fork leaves behind
    threading.Thread(target=spread, args=[0.9]).start()  # and compiles during the fork
    with multiprocessing.get_context("{method}").Pool(2) as pool:
        print(pool.map(work, [0.5, 0.9]) == wanted, pool.map(spread, [0.9]) == [spread(0.9)])"""
    assert output(start(PRELUDE + code, tmp_path)) == ["True", "True"]


@pytest.mark.spawns
def test_while_python_exits(tmp_path):
    code = "import atexit; wanted = work(0.9); atexit.register(lambda: print(work(0.9) == wanted))"
    assert output(start(PRELUDE + code, tmp_path)) == ["True"]


@pytest.mark.spawns
def test_processes_compile_into_an_empty_cache_together(tmp_path):
    code = """
import os, ewa_frames
for name in os.environ["ORDER"].split():
    print(getattr(ewa_frames, name)([8, 2], 0.5)[1])"""
    folder, right = str(tmp_path / "cache"), {"mean": "4.0", "var": "18.0"}
    for orders in (["mean var", "var mean", "mean var"], ["mean var"]):
        processes = [start(code, tmp_path, NUMBA_CACHE_DIR=folder, ORDER=order) for order in orders]
        for order, process in zip(orders, processes, strict=True):
            assert [float(x) for x in output(process)] == pytest.approx(
                [float(right[name]) for name in order.split()]
            )
    assert len(list(Path(folder).rglob("*.nbc"))) == 2, "each call compiles only the loop it uses"


@pytest.fixture
def package(tmp_path):
    """A copy beside the script, which then imports it."""
    source, ignore = Path(ewa_frames.__file__).parent, shutil.ignore_patterns("__pycache__")
    return shutil.copytree(source, tmp_path / "ewa_frames", ignore=ignore)


@pytest.mark.spawns
def test_with_nowhere_to_write(tmp_path, package):
    # Permissions do not stop root, but a file in a folder's place stops everyone.
    blocked = package / "_kernels" / "__pycache__"
    blocked.touch()
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked / "cache"))
    assert output(start(SMALL, tmp_path, **places)) == ["4.0", str(package / "__init__.py")]
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.spawns
def test_a_changed_recurrence_never_runs_stale_code(tmp_path, package):
    folder = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert output(start(SMALL, tmp_path, **folder))[0] == "4.0"
    assert list(tmp_path.rglob("*.nbc"))
    recurrence = package / "_statistics" / "mean.py"
    source = recurrence.read_text("utf-8")
    recurrence.write_text(source.replace("return state.mean\n", "return -state.mean\n"), "utf-8")
    assert output(start(SMALL, tmp_path, **folder))[0] == "-4.0"


@pytest.mark.spawns
def test_a_file_that_changes_under_a_process_does_not_spoil_the_cache(tmp_path, package):
    code = """
import os, pathlib, ewa_frames
if os.environ["EDIT"]:
    file = pathlib.Path(ewa_frames.__file__).parent / "_statistics" / "mean.py"
    source = file.read_text("utf-8")
    file.write_text(source.replace("return state.mean\\n", "return -state.mean\\n"), "utf-8")
print(ewa_frames.mean([8, 2], 0.5)[1])"""
    folder = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert output(start(code, tmp_path, EDIT="yes", **folder)) == ["4.0"]
    assert output(start(code, tmp_path, EDIT="", **folder)) == ["-4.0"]


@pytest.mark.parametrize("damage", ["zeroed", "cut short"])
@pytest.mark.spawns
def test_a_damaged_cache_entry_is_replaced_once(tmp_path, damage):
    folder = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    output(start(SMALL, tmp_path, **folder))
    [entry] = tmp_path.rglob("*.nbc")
    whole = entry.read_bytes()
    damaged = whole[:600] + (bytes(2048) + whole[2648:] if damage == "zeroed" else b"")
    entry.write_bytes(damaged)
    assert output(start(SMALL, tmp_path, **folder))[0] == "4.0"
    assert entry.read_bytes() != damaged
    written = entry.stat().st_mtime_ns
    assert output(start(SMALL, tmp_path, **folder))[0] == "4.0"
    assert entry.stat().st_mtime_ns == written


@pytest.mark.spawns
def test_each_processor_has_its_own_cache_entry(tmp_path):
    folder = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for processor in ({}, {"NUMBA_CPU_NAME": "generic"}):
        assert output(start(SMALL, tmp_path, **folder, **processor))[0] == "4.0"
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


@pytest.mark.spawns
def test_a_read_only_cache_is_used(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "image"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    cache.write("old.nbc", b"warm")
    # Permissions do not stop root.
    monkeypatch.setattr(os, "access", lambda folder, _: tmp_path / "home" in folder.parents)
    cache.write("new.nbc", b"fresh")
    assert (cache.read("old.nbc"), cache.read("new.nbc")) == (b"warm", b"fresh")
    assert [path.name for path in (tmp_path / "image").rglob("*.nbc")] == ["old.nbc"]


@pytest.mark.spawns
def test_ctrl_c_while_numba_is_imported(tmp_path):
    code = """
import signal, sys, ewa_frames
class Interrupter:
    def find_spec(self, name, *rest):
        if name == "numba.core.dispatcher":
            sys.meta_path.remove(self)
            signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupter())
try:
    ewa_frames.mean([8, 2], 0.5)
except KeyboardInterrupt:
    print("interrupted", ewa_frames.mean([8, 2], 0.5)[1], ewa_frames.sum([8, 2], 0.5)[1])"""
    assert output(start(code, tmp_path)) == ["interrupted", "4.0", "6.0"]


def test_numba_told_in_code_not_to_compile(tmp_path):
    code = """
import numba, numpy as np, ewa_frames
numba.config.DISABLE_JIT = True
x = np.random.default_rng(0).normal(size=9000)
print(np.allclose(ewa_frames.mean(x, 0.5), ewa_frames.reference.ewa(x, 0.5)))"""
    assert output(start(code, tmp_path)) == ["True"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_fork_while_another_thread_updates_a_stream(tmp_path):
    code = """
import os, signal, threading, ewa_frames
stream = ewa_frames.Stream(0.5)
stream.update([8.0])
inside, forked = threading.Event(), threading.Event()
class Slow(list):
    def __iter__(self):
        inside.set()
        forked.wait()
        return super().__iter__()
threading.Thread(target=stream.update, args=[Slow([100.0])]).start()
inside.wait()
if not os.fork():
    signal.alarm(60)
    print(stream.update([2.0])[0], flush=True)
    os._exit(0)
os.wait()
forked.set()"""
    assert output(start(code, tmp_path)) == ["4.0"]


def test_importing_loads_nothing_heavy(tmp_path):
    code = (
        "import sys, ewa_frames; print(*{'numba', 'matplotlib', 'scipy', 'dask'} & {*sys.modules})"
    )
    assert output(start(code, tmp_path)) == []


@pytest.mark.parametrize(
    ("options", "right"),
    [
        ({"window": 10**18}, [8, 4]),
        ({"window": 10**30, "group_by": "k"}, [8, 2]),
        ({"window": 10**30, "times": "t", "per": 1}, [8, 4]),
        ({"shift": 10**18}, [np.nan] * 2),
        ({"shift": 10**30, "group_by": "k"}, [np.nan] * 2),
        ({"min_periods": 10**30}, [np.nan] * 2),
        ({"group_by": ["k", "k", "t"]}, [8, 2]),
    ],
    ids=str,
)
def test_no_argument_sizes_an_allocation(options, right):
    frame = pd.DataFrame({"x": [8, 2], "k": [-(2**62), 2**40], "t": [0, 1]})

    def results():
        stream = Stream(0.5, columns="x", **options)
        streamed = pd.concat([stream.update(frame[:1]), stream.update(frame[1:])])
        return streamed["x"], frame.ewa(0.5, columns="x", **options)["x"]

    results()  # compiles
    tracemalloc.start()
    try:
        np.testing.assert_array_equal(results(), [right, right])
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def test_wild_category_codes():
    keys = pd.Categorical.from_codes([100, -7, 100], ["a"], validate=False)
    assert ewa_frames.mean([8, 1, 2], 0.5, group_by=keys).tolist() == [8, 1, 4]


@pytest.mark.parametrize("fault", ["short track", "narrow track", "uneven tails", "no column"])
def test_a_state_file_of_the_wrong_shape_is_refused_whatever_its_checksum(tmp_path, fault):
    stream = Stream(0.5, False, window=3)
    stream.update([8, 4, 2])
    fields, tail = stream._state.store.fields, stream._state.store.tails[Field(Kind.WINDOW)]
    if fault == "short track":
        fields[Field(Kind.TRACK)] = fields[Field(Kind.TRACK)][:, :2].copy()
    elif fault == "narrow track":
        fields[Field(Kind.TRACK)] = fields[Field(Kind.TRACK)].astype(np.float32)
    elif fault == "uneven tails":
        tail.fields[Field(Kind.VALUES)] = np.column_stack(
            [tail.fields[Field(Kind.VALUES)]] * 2
        ).astype(int)
    else:
        del fields[Field(Kind.TRACK)]
    with pytest.raises(ValueError, match="would not load again"):
        stream.save(tmp_path / "state")
    assert not list(tmp_path.iterdir())
    content = state_file.Content(stream._options, stream._state)
    (tmp_path / "state").write_bytes(state_file._encode(content))
    with pytest.raises(ValueError, match="damaged"):
        Stream.load(tmp_path / "state")


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="for the bounds-checked run")
def test_bounds_checking_reaches_the_kernels():
    with pytest.raises(IndexError):
        run_kernel(indexing.put, np.arange(2), np.array([0, 2]), np.arange(2))
