"""Inputs long enough for lanes, segments and threads give the bits of one sequential loop."""

import threading
import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ewa_frames
from ewa_frames._engine.machine import limits, threads
from ewa_frames._engine.order import sorting
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._tuning import thresholds
from tests import routes

pytestmark = pytest.mark.usefixtures("compiled")

SIZE = 420_011
RANDOM = np.random.default_rng(2)
NOISE, OTHER = RANDOM.normal(size=(2, SIZE))
ROWS = np.arange(SIZE)
DATA = {
    "noise": NOISE,
    "gaps": np.where(RANDOM.random(SIZE) < 0.1, np.nan, NOISE),
    "sparse": np.where(RANDOM.random(SIZE) < 0.999, np.nan, NOISE),
    "flat runs": np.where(ROWS % 100_000 < 90_000, 0.1, NOISE),
    "ramp": ROWS * 1.0,
    "zeros": np.where(ROWS < 50, NOISE, 0),
    "late start": np.where(ROWS < 300_000, np.nan, NOISE),
    "spikes": np.where(ROWS % 26_000 == 0, 1e150, NOISE),
}
TIMES = RANDOM.integers(1, 9, SIZE).cumsum()
KEYS = RANDOM.integers(0, 300, SIZE)
OPTIONS = [
    {},
    {"beta": 0},
    {"beta": 0.999},
    {"ignore_na": True, "min_periods": 30},
    {"times": TIMES, "per": 3},
    {"times": RANDOM.permutation(TIMES), "per": 3, "shift": 2},
    {"weights": np.abs(OTHER), "keep_missing": True},
    {"window": 20},
    {"window": 9001},
    {"times": TIMES, "per": 3, "window": 500},
    {"group_by": np.sort(KEYS)},
    {"group_by": KEYS.astype(str), "window": 7},
    {"group_by": KEYS * 10**15, "shift": 1},
    {"group_by": KEYS, "times": TIMES, "per": 900, "shift": 2},
]


@pytest.fixture
def assert_sequential(monkeypatch, use_threads):
    def check(call, folded=False):
        """`folded` also tries the loop that is compiled for these options alone."""
        results = []
        for count in (1, 3):
            use_threads(count)
            results.append(call())
        if folded:
            with monkeypatch.context() as patch:
                patch.setattr(thresholds, "FOLD_FROM", 0)
                results.append(call())
        use_threads(1)
        with routes.forced("general"):
            wanted = call()
        for result in results:
            assert np.array_equal(result, wanted, equal_nan=True)

    return check


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: "-".join(options))
@pytest.mark.parametrize("data", DATA)
def test_mean(assert_sequential, data, options):
    assert_sequential(
        lambda: ewa_frames.mean(DATA[data], **{"beta": 0.9} | options), data == "gaps"
    )


@pytest.mark.parametrize("options", [{}, {"window": 50}, {"times": TIMES, "per": 3}], ids=str)
@pytest.mark.parametrize("data", ["gaps", "flat runs"])
def test_other_statistics(assert_sequential, data, options):
    x = DATA[data]
    assert_sequential(lambda: ewa_frames.sum(x, 0.9, **options))
    assert_sequential(lambda: ewa_frames.zscore(x, 0.9, **options))
    assert_sequential(lambda: ewa_frames.corr(x, OTHER, 0.9, **options))
    assert_sequential(lambda: ewa_frames.mean(x, 0.9, False, **options))


RUNS = {
    "three": ROWS * 3 // SIZE,
    "ragged": np.sort(KEYS**2 // 100),
    "short": RANDOM.random(SIZE).cumsum().astype(int) // 3,
    "unsorted": RANDOM.permutation(300)[np.sort(KEYS)],
    "one comes back": np.sort(KEYS) % 290,
}


@pytest.mark.parametrize(
    ("statistic", "options"),
    [
        ("mean", {"beta": 0.9999}),
        ("mean", {"init": "first", "shift": 1}),
        ("sum", {"shift": 70, "keep_missing": True}),
        ("mean", {"window": 12, "shift": 2}),
        ("mean", {"window": 3000}),
        ("zscore", {"window": 5, "min_periods": 3}),
        ("zscore", {"order_by": TIMES // 8}),
        ("sum", {"times": TIMES, "per": 3, "shift": 1}),
        ("sum", {"times": TIMES // 8, "per": 3, "shift": 2, "window": 20}),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(value),
)
@pytest.mark.parametrize("runs", RUNS)
def test_groups_in_runs(assert_sequential, runs, statistic, options):
    """Also through Polars, which takes nulls as flags and may be told which results have one."""
    function, options = (
        getattr(ewa_frames, statistic),
        {"beta": 0.9, "group_by": RUNS[runs]} | options,
    )
    assert_sequential(lambda: function(DATA["gaps"], **options), runs == "ragged")
    for x in (NOISE, DATA["gaps"]):
        result = function(pl.Series(x, nan_to_null=True), **options)
        assert result.equals(pl.Series(function(x, **options), nan_to_null=True))


MIXED = {
    "many": RANDOM.integers(0, 5000, SIZE),
    "in turn": ROWS % 8,
    "skewed": RANDOM.zipf(1.3, SIZE) % 5000,
}


@pytest.mark.parametrize(
    ("statistic", "options"),
    [
        ("mean", {"init": "first", "shift": 1}),
        ("mean", {"weights": np.abs(OTHER), "min_periods": 3, "ignore_na": True}),
        ("zscore", {}),
        ("corr", {"other": OTHER}),
        ("sum", {"times": TIMES, "per": 9000, "shift": 1}),
        ("trend", {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(value),
)
@pytest.mark.parametrize("keys", MIXED)
def test_mixed_groups(assert_sequential, keys, statistic, options):
    function = getattr(ewa_frames, statistic)
    options = {"beta": 0.9, "group_by": MIXED[keys]} | options
    assert_sequential(lambda: function(DATA["gaps"], **options), keys == "many")


@pytest.mark.parametrize("order", "CF")
def test_mixed_groups_in_a_block(assert_sequential, order):
    block = np.array([DATA["gaps"], OTHER, DATA["spikes"]]).T.copy(order)
    assert_sequential(lambda: ewa_frames.mean(block, 0.9, group_by=MIXED["many"]))


@pytest.mark.parametrize(
    "options", [{}, {"shift": 2}, {"times": "t", "per": 3, "window": 30}], ids=str
)
def test_a_stream_of_sorted_groups(use_threads, options):
    use_threads(3)
    frame = pd.DataFrame({"x": DATA["gaps"], "k": RUNS["ragged"], "t": TIMES})
    options = {"beta": 0.9, "group_by": "k", "columns": "x"} | options
    stream = ewa_frames.Stream(**options)
    parts = [stream.update(frame[start : start + 150_001]) for start in range(0, SIZE, 150_001)]
    np.testing.assert_allclose(pd.concat(parts)["x"], frame.ewa(**options)["x"], atol=1e-12)
    np.testing.assert_allclose(stream.value["x"], frame.ewa.last(**options | {"shift": 0})["x"])


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
@pytest.mark.parametrize("runs", ["ragged", "unsorted", "one comes back"])
def test_text_keys_in_runs(use_threads, runs, kind):
    """Neighbours differ in one byte, at any place in texts of any length."""
    use_threads(3)
    names = ["", *("a" * n + "b" + "a" * (size - n) for size in range(45) for n in range(size + 1))]
    texts = pa.array(names).take(RUNS[runs]).cast(kind)
    chunks = pa.chunked_array([texts[:5], texts[5:5], texts[5:100_001], texts[100_001:]])
    wanted = ewa_frames.mean(NOISE, 0.9, group_by=RUNS[runs])
    assert np.array_equal(ewa_frames.mean(NOISE, 0.9, group_by=chunks), wanted)
    both = ewa_frames.mean(NOISE, 0.9, group_by=[chunks, ROWS // 50_000])
    assert np.array_equal(
        both, ewa_frames.mean(NOISE, 0.9, group_by=RUNS[runs] * 9 + ROWS // 50_000)
    )


def test_decay_by_time_is_exact_to_the_last_digit_or_two():
    gaps = np.concatenate([RANDOM.random(500), RANDOM.random(500) * 990, np.arange(40.0)])
    x = np.array([[1.0], [np.nan]]).repeat(len(gaps), 1).T.ravel()
    times = np.column_stack([0 * gaps, gaps]).ravel()
    sums = ewa_frames.sum(x, halflife=1, times=times, group_by=np.arange(len(x)) // 2)[1::2]
    np.testing.assert_allclose(sums, np.exp2(-gaps), rtol=4e-16)
    assert (sums[-40:] == 0.5 ** np.arange(40)).all()


@pytest.mark.parametrize("init", ["first", "sma", 3])
def test_starts(assert_sequential, init):
    assert_sequential(lambda: ewa_frames.mean(DATA["gaps"], span=12, init=init))


@pytest.mark.parametrize("width", [2, 3, 7, 20, 1000])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "options", [{}, {"window": 9}, {"shift": 2, "keep_missing": True}], ids=str
)
def test_a_block_equals_its_columns(use_threads, width, order, options):
    use_threads(3)
    cells = np.where(ROWS % 100_000 < 50_000, 0.1, DATA["gaps"])
    block = np.asarray(cells[: SIZE // width * width].reshape(-1, width), order=order)
    for function, more in [
        (ewa_frames.mean, {}),
        (ewa_frames.zscore, {"group_by": KEYS[: len(block)]}),
    ]:
        wanted = np.column_stack([function(column, 0.8, **options, **more) for column in block.T])
        assert np.array_equal(function(block, 0.8, **options, **more), wanted, equal_nan=True)


def test_long_results_agree_with_pandas(use_threads):
    use_threads(3)
    x = pd.Series(DATA["gaps"])
    np.testing.assert_allclose(x.ewa(0.99), x.ewm(alpha=0.01).mean(), atol=1e-12)
    wanted = x.groupby(KEYS).transform(lambda part: part.ewm(alpha=0.1).mean())
    for keys in (KEYS, KEYS - 10**12, KEYS * 10**15, KEYS / 7, pl.Series(KEYS.astype(str))):
        np.testing.assert_allclose(x.ewa(0.9, group_by=keys), wanted, atol=1e-12)


@pytest.mark.parametrize("dtype", [pa.float64(), pa.float32(), pa.int16()], ids=str)
@pytest.mark.parametrize("offset", [0, 3, 16])
def test_nulls_in_long_arrow_slices(use_threads, dtype, offset):
    use_threads(3)
    x = (DATA["gaps"] * 100).round()
    column = pa.array(x, from_pandas=True).cast(dtype)[offset:]
    result = ewa_frames.mean(column, 0.9, keep_missing=True)
    wanted = pa.array(ewa_frames.mean(x[offset:], 0.9, keep_missing=True), from_pandas=True)
    assert result.equals(wanted.cast(result.type))


@pytest.mark.parametrize(
    "values",
    [
        KEYS,
        -TIMES,
        RANDOM.integers(0, 2**60, SIZE),
        np.append(KEYS, 2**62),
        NOISE.round(1),
        RANDOM.choice([-(2**63), 2**63 - 1, 0, 1, 2], SIZE),
    ],
    ids=["ties", "descending", "wide", "one far out", "floats with both zeros", "full range"],
)
def test_the_sort_is_stable(use_threads, values):
    use_threads(3)
    assert np.array_equal(sorting.argsort(values), np.argsort(values, kind="stable"))


@pytest.mark.parametrize("first", [1, 2, 63, 64, 65, 128, 1000])
def test_the_rows_of_the_first_run(first):
    groups = Grouping.from_offsets(np.array([0, first, first + 1, 2000]))
    assert groups.early_rows_of_first() == range(first)


def test_the_environment_limits_threads(use_threads, monkeypatch):
    use_threads(8)
    assert threads.count(10**9) == 8
    monkeypatch.setenv("EWA_FRAMES_THREADS", "2")
    assert threads.count(10**9) == 2
    monkeypatch.setenv("EWA_FRAMES_THREADS", "many")
    with pytest.raises(ValueError, match=r"EWA_FRAMES_THREADS.*'many'"):
        ewa_frames.mean(NOISE, 0.9)


@pytest.mark.parametrize("window", [127, 128, 129, 256, 700])
@pytest.mark.parametrize("timed", [False, True])
def test_windows_of_several_parts(window, timed):
    x, keys = DATA["gaps"][:3000], (ROWS[:3000] > 1900).astype(int)
    # Bursts and lulls make a window shed many rows at once, or none for long.
    times = RANDOM.choice([0, 0, 0, 1, 2, 150], 3000, p=[0.2, 0.2, 0.2, 0.2, 0.195, 0.005]).cumsum()
    clock = times if timed else ROWS[:3000]
    ages = clock[:, None] - clock
    inside = np.tri(3000, dtype=bool) & (ages < window) & (keys[:, None] == keys) & (x == x)
    weights = np.where(inside, 0.99 ** ages.clip(0), 0)
    options = {"times": times, "per": 1} if timed else {}
    result = ewa_frames.sum(x, 0.99, window=window, group_by=keys, **options)
    np.testing.assert_allclose(np.nan_to_num(result), weights @ np.nan_to_num(x), atol=1e-11)


def test_settled_weights_give_the_same_results_as_fresh_ones():
    """After some hundred rows without a gap, the loops stop recomputing the shares."""
    x, y = pd.Series(NOISE[:20_000]), pd.Series(OTHER[:20_000])
    x[[3000, 9000]] = np.nan
    for statistic in ("mean", "sum", "var", "std"):
        wanted = getattr(x.ewm(alpha=0.2), statistic)()
        np.testing.assert_allclose(getattr(x.ewa, statistic)(0.8), wanted, atol=1e-12)
    np.testing.assert_allclose(x.ewa.corr(y, 0.8), x.ewm(alpha=0.2).corr(y), atol=1e-12)
    wanted = np.convolve(y, 0.2 * 0.8 ** np.arange(9))[: len(y)]
    np.testing.assert_allclose(y.ewa(0.8, False, window=9), wanted, atol=1e-12)


@pytest.mark.parametrize(
    ("membership", "files", "wanted"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "6400000 100000"}, 8),
        ("0::/pod/job", {"pod/cpu.max": "50000 100000", "pod/job/cpu.max": "400000 100000"}, 1),
        ("3:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": "200", "cpu/cpu.cfs_period_us": "100"}, 2),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 8),
        (None, {}, 8),
    ],
)
def test_a_containers_quota_limits_threads(
    use_threads, monkeypatch, tmp_path, membership, files, wanted
):
    use_threads(8)
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "cgroup")
    for name, text in (files | {"cgroup": membership} if membership else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert threads.count(10**9) == wanted
    (tmp_path / "cgroup").unlink(missing_ok=True)  # it is read once
    assert threads.count(10**9) == wanted


def test_no_thread_goes_on_after_an_error(use_threads):
    use_threads(2)
    done, began = [], threading.Event()

    def work(item):
        if threading.current_thread() is threading.main_thread():
            began.wait(60)
            raise KeyError(item)
        began.set()
        time.sleep(0.01)
        done.append(item)

    with pytest.raises(KeyError):
        threads.each(work, range(10_000), 10**9)
    finished = len(done)
    time.sleep(0.05)
    assert 0 < len(done) == finished < 9999


def test_threads_take_each_item_once(use_threads):
    use_threads(4)
    items, taken = range(20_000), []
    assert threads.each(lambda item: taken.append(item) or -item, items, 10**9) == [
        -item for item in items
    ]
    assert sorted(taken) == list(items)
