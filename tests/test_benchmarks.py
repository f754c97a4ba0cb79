"""The benchmark's own machinery, and every benchmark on tiny inputs."""

import numpy as np
import pytest

from tests.benchmarks import against, sections, sizes
from tests.benchmarks.probes import HAS_PEAK
from tests.benchmarks.timing import Contest, Figure, below, check, faster, judge, within

SMOKE = sections.Settings(smoke=True)
NAMES = [name for section in sections.SECTIONS for name in sections.names_in(section)]
_ = np.nan


@pytest.mark.benchmark
@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("name", NAMES)
def test_benchmark_runs_and_agrees_with_its_peers(name):
    lines = [line for contest in sections.contests(name, SMOKE) for line in judge(contest, True)]
    if not lines and not HAS_PEAK:
        pytest.skip("peak memory is measured on Linux")
    assert lines


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ([1, _, 3, _], [1, 2, 3, 4], "2 of our 4 results are missing"),
        ([*range(999), _], range(1000), "1 of our 1000 results are missing"),
        ([1, np.inf], [1, 2], "missing"),
        ([1], [1, 1], "shape"),
        ([1, 2], [_, _], "no results"),
        ([1, 2.001], [1, 2], "differs"),
    ],
)
def test_results_that_do_not_agree(ours, theirs, message):
    with pytest.raises(AssertionError, match=message):
        check("work", ours, theirs)


def test_a_peer_may_lack_results_and_start_differently():
    check("work", [1, 2, 3], [9, _, 3], rows=slice(1, None))
    with pytest.raises(AssertionError, match="differs"):
        check("work", [1, 2, 3], [9, _, 3])


def taking(seconds):
    return Figure(lambda: {"seconds": seconds})


def test_a_claim_is_judged_by_its_best_rival():
    rivals = {"slow": taking(9), "quick": taking(3), "absent": None}
    claims = [
        faster("a", taking(2), rivals, 2),
        within("b", taking(2), rivals, 1),
        below("c", taking(2), 1),
        faster("d", taking(2), {"absent": None}, 2),
    ]
    assert list(judge(Contest(claims))) == [
        "| a | 2 s | quick 3 s | 1.50× as fast **missed** | 2× |",
        "| b | 2 s | quick 3 s | 0.67× as much | ≤ 1× |",
        "| c | 2 s |  | 2 s **missed** | ≤ 1 s |",
        "| d | 2 s | absent is not installed |  | 2× |",
    ]


def test_a_cliff_is_flagged():
    seconds = {100: 1, 300: 5, 1000: 6, 3000: 4}
    calls = {size: taking(seconds[size]) for size in seconds}
    lines = judge(Contest(list(sizes.cliffs("mean", calls))))
    assert [line.split(" | ")[0] for line in lines] == ["| cliff: mean, 300", "| cliff: mean, 1k"]


def test_the_worst_ratio_comes_first():
    def line(work, here, there):
        return against.Comparison(work, against.Reading(here, "x"), against.Reading(there, "y"))

    summary, _header, *lines = against.report([line("a", 1, 2), line("b", 3, 2), line("c", 0, 0)])
    assert summary.startswith("1 of 3 lines")
    assert lines == [
        "| b | x | y | 1.50× **slower** |",
        "| c | x | y | 1.00× |",
        "| a | x | y | 0.50× |",
    ]


SLOW_CHECKOUT = """
import time, pandas
pandas.Series.ewa = lambda series, beta: time.sleep(0.3)
"""


@pytest.mark.benchmark
def test_against_a_checkout_that_is_slow_and_lacks_things(tmp_path):
    (tmp_path / "ewa_frames").mkdir()
    (tmp_path / "ewa_frames/__init__.py").write_text(SLOW_CHECKOUT)
    settings = sections.Settings(smoke=True, comparing=True)
    pandas, polars, *streams = against.compare(
        ["targets.small", "features.serving"], tmp_path, settings
    )
    assert pandas.there.value >= 0.3
    assert not pandas.failed
    assert "AttributeError" in polars.there.error
    assert not polars.here.error
    assert ["ImportError" in each.there.error for each in streams] == [True, True]
