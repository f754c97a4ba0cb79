"""`Stream.value` is each group's unshifted result at its last row."""

import pandas as pd
import pytest

import ewa_frames
from ewa_frames import Stream
from tests.strategies import WITH_WINDOWS, assert_close
from tests.test_saved import ROWS, TIMED

SETTINGS = {
    "rows": {"beta": 0.8},
    "row window": {"beta": 0.8, "window": 4},
    "times": TIMED,
    "time window": {**TIMED, "window": "30h"},
    "short time window": {**TIMED, "window": "7h"},
}


@pytest.mark.parametrize("shift", [0, 1, 2])
@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("statistic", WITH_WINDOWS)
def test_value(statistic, setting, shift):
    options = SETTINGS[setting] | {"group_by": "id", "columns": "x"}
    options |= {"other": "z"} if statistic in ("cov", "corr") else {}
    stream = Stream(statistic=statistic, shift=shift, overlap="ties", **options)
    for start, stop in [(0, 10), (10, 11), (11, 12), (12, 19)]:  # row 11 has no value
        stream.update(ROWS[start:stop])
        results = getattr(ewa_frames, statistic)(ROWS[:stop], shift=0, **options)
        wanted = results.groupby("id").tail(1).sort_values("id")
        assert stream.value["id"].tolist() == wanted["id"].tolist()
        assert_close(stream.value["x"], wanted["x"], statistic, scale=1)
    assert stream.value["x"].notna().all()


def test_groups_are_listed_by_first_appearance():
    stream = Stream(0.5, group_by="k")
    for keys in ([7, 3, 7], [5, 3, 1]):
        stream.update(pd.DataFrame({"k": keys, "x": 1.0}))
    assert stream.value["k"].tolist() == [7, 3, 5, 1]
