"""NumPy and Arrow stand in for kernels that are not worth compiling yet, with the same effect."""

import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from ewa_frames._columns import keys
from ewa_frames._jit import policy, run_kernel
from ewa_frames._kernels import indexing, runs, stand_ins
from ewa_frames._tuning import thresholds

RANDOM = np.random.default_rng(5)
SIZE = 301
GAPPY = np.where(RANDOM.random(SIZE) < 0.3, np.nan, RANDOM.random(SIZE))
BITS = RANDOM.integers(0, 2**64, 6, np.uint64)
ORDER = RANDOM.permutation(SIZE)
SORTED = np.sort(RANDOM.integers(-9, 9, SIZE))
NONE = np.empty(0, np.int64)
PARTS = [(0, SIZE), (0, 128), (128, SIZE)]
CALLS = [
    (indexing.count_rows, ORDER % 7, np.zeros(9, np.int64)),
    (indexing.number_runs, np.array([0, 3, 3, 4, SIZE]), ORDER),
    (indexing.take, SORTED, ORDER * 2 - 9, -7, ORDER),
    (indexing.take, NONE, ORDER - 1, -7, ORDER),
    (indexing.put, SORTED[:99], ORDER[:99], ORDER),
    *((indexing.fill_nulls, SORTED + 2**60, BITS, *part, GAPPY) for part in PARTS),
    (indexing.fill_nulls, GAPPY.astype(np.float32), BITS, 0, SIZE, GAPPY),
    *((indexing.mark_valid, GAPPY, *part, BITS) for part in PARTS),
    *((indexing.all_shares, np.array(x, float)) for x in ([], [0, 1], [-1], [2], [0, np.nan])),
    *(
        (runs.mark_changes, key, *words, BITS)
        for key in (SORTED, SORTED.astype(np.uint8), ORDER, np.arange(SIZE) % 128)
        for words in ((0, 5), (0, 2), (2, 4), (4, 5))
    ),
    (runs.list_flags, BITS, ORDER),
]


def effect(function, arguments):
    copies = [np.copy(a) if isinstance(a, np.ndarray) else a for a in arguments]
    return [function(*copies), *copies]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0].__name__)
def test_a_stand_in_has_the_effect_of_its_kernel(compiled, call):
    kernel, *arguments = call
    wanted = effect(lambda *copies: run_kernel(kernel, *copies), arguments)
    np.testing.assert_equal(effect(policy.cost_of(kernel).stand_in, arguments), wanted)


def test_every_stand_in_is_compared():
    own = {
        f
        for n, f in vars(stand_ins).items()
        if getattr(f, "__module__", "") == stand_ins.__name__ and n[0] != "_"
    }
    assert own == {policy.cost_of(call[0]).stand_in for call in CALLS}


def test_rows_may_be_taken_in_place():
    rows = np.array([2, -1, 0])
    stand_ins.take(np.array([-5, 6, 70]), rows, -1, rows)
    assert rows.tolist() == [70, -1, -5]


LONG = 20_011
NAMES = np.array(["", "a", "é" * 9, *(f"a long name, number {n}" for n in range(40))], object)
NUMBERS = {
    "sorted": np.sort(RANDOM.integers(0, len(NAMES), LONG)),
    "mixed": RANDOM.integers(0, len(NAMES), LONG),
    "coming back": np.arange(LONG) // 300 % len(NAMES),
}


@pytest.mark.parametrize("nulls", [False, True])
@pytest.mark.parametrize("order", NUMBERS)
@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.string_view(), pa.int64()], ids=str
)
def test_groups_do_not_depend_on_who_finds_them(
    request, monkeypatch, use_threads, kind, order, nulls
):
    use_threads(2)
    monkeypatch.setattr(thresholds, "GRAIN", 5000)
    numbers = NUMBERS[order]
    values = numbers * 10**12 if kind == pa.int64() else NAMES[numbers]
    whole = pa.array(values, kind, mask=numbers == 5 if nulls else None)
    key = pa.chunked_array([whole[:0], whole[:1], whole[1:4099], whole[4099:]])
    found = []
    for fixture in ("compiled", "uncompiled"):
        request.getfixturevalue(fixture)
        groups = keys.to_groups([key], LONG)
        found.append([groups.count, groups.in_runs, groups.codes])
    np.testing.assert_equal(*found)
    assert len(set(zip(found[0][2], numbers, strict=True))) == len(set(found[0][2])) == len(NAMES)


def test_a_first_call_compiles_nothing_for_its_keys(tmp_path):
    script = """
import sys, numpy as np, pyarrow as pa
from ewa_frames._columns import keys
rows = np.arange(300_000)
for numbers in (rows // 100, rows % 100, rows // 100 % 100):
    for key in (pa.array(numbers).cast(pa.string()), pa.array(numbers * 10**12)):
        keys.to_groups([pa.chunked_array([key])], len(rows)).codes
print("numba" in sys.modules)
"""
    environment = os.environ | {"EWA_FRAMES_COMPILE": "auto", "NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert run.stdout.strip() == "False", run.stderr
