"""Short chunks leave the middle of a long window or shift in the store, and lose nothing by it."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import ewa_frames
from ewa_frames._engine.windows import middles
from ewa_frames._tuning import thresholds

SIZE = 900
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(RANDOM.normal(size=(SIZE, 2)), columns=["x", "y"])
FRAME = FRAME.mask(RANDOM.random(FRAME.shape) < 0.1).assign(
    k=RANDOM.choice(3, SIZE, p=[0.6, 0.38, 0.02]),
    t=RANDOM.choice([0, 1, 2, 30], SIZE, p=[0.2, 0.5, 0.29, 0.01]).cumsum(),
    w=RANDOM.choice([0, 1, 2.5], SIZE),
    own=RANDOM.uniform(0.95, 1, SIZE),
)
FRAME.loc[400:460, "x"] = np.nan
CUTS = [0, *np.unique(RANDOM.integers(1, SIZE, 120)), SIZE]
TIMED = {"times": "t", "per": 1}


@pytest.fixture
def skipped(monkeypatch):
    """Makes short tails count as long, and lists the middles that are found."""
    monkeypatch.setattr(thresholds, "LEAF_ROWS", 4)
    monkeypatch.setattr(thresholds, "SHORTEST_MIDDLE", 7)
    monkeypatch.setattr(thresholds, "SHORTEST_RUN", 7)
    found, find = [], middles.Finder.middle
    monkeypatch.setattr(middles.Finder, "middle", lambda *a: found.append(find(*a)) or found[-1])
    return found


@pytest.mark.parametrize("grouped", [{}, {"group_by": "k"}], ids=str)
@pytest.mark.parametrize(
    ("statistic", "options"),
    [
        ("mean", {"window": 70}),
        ("mean", {"shift": 70}),
        ("mean", {"window": 70, "shift": 50, "bias_correct": False}),
        ("mean", {"window": 70, "beta": "own", "ignore_na": True}),
        ("sum", {"shift": 50, **TIMED}),
        ("zscore", {"window": 70, "weights": "w", "min_periods": 20}),
        ("trend", {"window": 70}),
        ("trend", {"window": 200, "shift": 1, **TIMED}),
        ("count", {"window": 200, "shift": 3, **TIMED}),
        ("corr", {"window": 200, "other": "y", "min_count": 20, **TIMED}),
        ("cov", {"window": 70, "shift": 40, "columns": ["x", "y"]}),
        ("regress", {"window": 200, "on": "y", **TIMED}),
    ],
    ids=str,
)
def test_short_chunks_equal_the_whole_call(skipped, tmp_path, statistic, options, grouped):
    options = {"beta": 0.98, "columns": "x", **options, **grouped}
    stream = ewa_frames.Stream(statistic=statistic, overlap="ties", **options)
    parts = []
    for number, (start, stop) in enumerate(pairwise(CUTS)):
        parts.append(stream.update(FRAME[start:stop]))
        if number == 60:
            stream.save(tmp_path / "state")
            stream = ewa_frames.Stream.load(tmp_path / "state")
        if number % 20 == 19 and "times" in options and options.get("shift", 0) < 2:
            times = FRAME.t[stop - 1] + np.array([0, 3, 90])
            wanted = FRAME[:stop].ewa.asof(times, statistic=statistic, **options)
            pd.testing.assert_frame_equal(stream.asof(times), wanted, rtol=1e-10)
    whole = getattr(FRAME.ewa, statistic)(**options)
    pd.testing.assert_frame_equal(pd.concat(parts), whole, rtol=1e-10)
    pd.testing.assert_frame_equal(stream.value, FRAME.ewa.last(statistic=statistic, **options))
    assert sum(map(bool, skipped)) > 30
