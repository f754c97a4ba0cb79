import copy
import itertools
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ewa_frames
from ewa_frames import RunningAverage
from ewa_frames._engine.elementwise import Averages
from ewa_frames.decay import SPELLINGS

OPTIONS = [
    {"beta": 0.9},
    {"beta": 0.9, "bias_correct": False},
    {"span": 3, "init": "sma"},
    {"halflife": 2, "init": 5, "ignore_na": True},
    {"effective_window": 4, "init": "first", "min_periods": 2},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("shape", [(), (1,), (2, 3), (250_000,)], ids=str)
def test_equals_the_whole_call_with_a_pickle_at_each_step(options, shape):
    x = np.random.default_rng(0).normal(size=(9, *shape))
    x.reshape(9, -1)[5:7, 0] = np.nan, np.inf
    average = RunningAverage(**options)
    assert np.isnan(average.value)
    for value, wanted in zip(x, ewa_frames.mean(x, **options), strict=True):
        result = average.update(value)
        average = pickle.loads(pickle.dumps(average))
        np.testing.assert_array_equal(result, wanted)
        np.testing.assert_array_equal(average.value, wanted)


def test_an_absent_key_is_missing_and_a_new_one_starts_afresh():
    average = RunningAverage(0.5)
    results = [average.update(x) for x in ({"a": 8}, {"b": 1}, {"a": 2, "b": 4})]
    assert results == [{"a": 8}, {"a": 8, "b": 1}, {"a": 3.2, "b": 3.0}]
    assert average.value == results[-1]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("betas", [None, [0.3, 0.9, 0, 1, 0.6, 0.5, 0, 0.99, 0.1]], ids=str)
def test_each_key_equals_its_own_whole_call(options, betas):
    random = np.random.default_rng(0)
    columns = {"number": random.normal(size=9), "array": random.normal(size=(9, 19))}
    columns["single"] = random.normal(size=(9, 2, 300)).astype(np.float32)
    columns["gappy"] = np.where(random.random((9, 5)) < 0.3, np.nan, random.normal(size=(9, 5)))
    absent = {"number": [1, 2], "array": [0, 3, 6], "single": [4], "gappy": [7]}
    for key, rows in absent.items():
        columns[key][rows] = np.nan
    average = RunningAverage(**options)
    if betas:
        others = {name: options[name] for name in options.keys() - SPELLINGS}
        options = {"min_periods": options.get("span"), **others, "beta": pd.Index(betas)}
    wanted = {key: ewa_frames.mean(values, **options) for key, values in columns.items()}
    for row, beta in enumerate(betas or [None] * 9):
        x = {key: values[row] for key, values in columns.items() if row not in absent[key]}
        result = average.update(x, beta=beta)
        average = pickle.loads(pickle.dumps(average))
        assert len(result) == (3 if row == 0 else 4)
        for key in result:
            np.testing.assert_array_equal(result[key], wanted[key][row], strict=True)
            np.testing.assert_array_equal(average.value[key], wanted[key][row], strict=True)


def test_a_beta_for_one_step_leaves_the_usual_one():
    average = RunningAverage(0.9)
    results = [average.update(8), average.update(2, beta=0.5), average.update(6, beta=0.25)]
    assert results == pytest.approx([8, 4, 5.454545])
    wanted = ewa_frames.mean([8, 2, 6, 1], pd.Index([0.9, 0.5, 0.25, 0.9]))[-1]
    assert (average.update(1), average.beta) == (pytest.approx(wanted), 0.9)
    assert RunningAverage(span=3).beta == 0.5


@pytest.mark.parametrize(
    ("x", "beta", "says"),
    [
        ({"a": 2, "b": [1, 2]}, None, r"x\['b'\] must keep the shape"),
        ({"a": 2, "c": "high"}, None, r"x\['c'\] must hold real numbers"),
        (2.0, None, "must be a dict"),
        ({"a": 2}, 1.5, "from 0 to 1"),
        ({"a": 2}, np.nan, "from 0 to 1"),
        ({"a": 2}, "0.5", "from 0 to 1"),
    ],
)
def test_a_bad_update_of_a_dict_changes_no_key(x, beta, says):
    average = RunningAverage(0.5)
    average.update({"a": 8, "b": 1})
    with pytest.raises((TypeError, ValueError), match=says):
        average.update(x, beta)
    assert average.update({"a": 2, "b": 4}) == {"a": 4, "b": 3}


@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8", "f2", "i1"])
def test_arrays_of_any_dtype_and_strides(dtype):
    x = np.arange(24).reshape(2, 3, 4).astype(dtype)[:, ::2, ::-1]
    average = RunningAverage(0.5)
    average.update(x[0])
    np.testing.assert_allclose(average.update(x[1]), x[1].astype(float) - 4)


def test_numbers_of_any_type():
    average = RunningAverage(0.5)
    results = [average.update(x) for x in (8, None, np.float32(2), 3.2, True)]
    assert results[:4] == [8, 8, 3.2, 3.2]
    assert {type(result) for result in results} == {float}


def test_adams_update_as_published():
    """Algorithm 1 of Kingma and Ba, "Adam: A Method for Stochastic Optimization"."""
    first, second = RunningAverage(0.9), RunningAverage(0.999)
    m = v = 0
    for t, gradient in enumerate(np.random.default_rng(0).normal(size=(300, 4, 2)), 1):
        m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
        published = m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        ours = first.update(gradient) / (np.sqrt(second.update(gradient**2)) + 1e-8)
        np.testing.assert_allclose(ours, published, atol=1e-12)


def test_arrays_are_not_shared_and_float32_stays():
    average, x = RunningAverage(0.5), np.float32([8, 8])
    average.update(x)[:] = x[:] = average.value[:] = 0
    copy.copy(average).update(x)
    result = average.update(np.float32([2, 2]))
    assert (result.tolist(), result.dtype) == ([4, 4], np.float32)


@pytest.mark.parametrize(
    ("bad", "says"),
    [([1, 2, 3], "shape"), (1.0, "shape"), (["a", "b"], "text"), ({"a": 1}, "got a dict")],
)
def test_a_bad_update_changes_nothing(bad, says):
    average = RunningAverage(0.5)
    average.update([8, 8])
    with pytest.raises((TypeError, ValueError), match=says):
        average.update(bad)
    assert average.update([2, 2]).tolist() == [4, 4]


def test_a_released_pickle_still_opens():
    number, array = pickle.loads((Path(__file__).parent / "saved/running-1.pickle").read_bytes())
    assert (number.update(2), array.update([2, 7]).tolist()) == (4, [4, 5])


def test_a_released_pickle_with_a_decay_still_opens():
    """It was made with `Decay(span=3)`, and has had 8 and 4."""
    average = pickle.loads((Path(__file__).parent / "saved/running-1-decay.pickle").read_bytes())
    assert average.update(2) == pytest.approx(24 / 7)


@pytest.mark.parametrize(
    ("history", "x"),
    [
        ([], 2.0),
        ([8.0], np.float32(2)),
        ([], [2, 7]),
        ([[8, 1]], np.float32([2, 7])),
        ([[8, 1]], [2, np.nan]),
        ([[8, 1], [np.nan, 3]], [2, 7]),
        ([], {"a": 2}),
        ([{"a": 8, "b": [1, 2], "c": 1}], {"a": 2, "b": [3, 4], "d": 5}),
    ],
    ids=str,
)
def test_an_update_interrupted_at_any_line_counts_wholly_or_not_at_all(history, x):
    before = RunningAverage(0.5)
    for earlier in history:
        before.update(earlier)
    after = copy.copy(before)
    after.update(x)
    for lines in itertools.count():
        average, left = copy.copy(before), itertools.count(lines, -1)

        def interrupt(frame, event, _, left=left):
            if event == "line" and next(left) == 0:
                raise KeyboardInterrupt
            module = frame.f_globals["__name__"]
            return interrupt if module in (RunningAverage.__module__, Averages.__module__) else None

        tracer = sys.gettrace()
        sys.settrace(interrupt)
        try:
            average.update(x)
            break
        except KeyboardInterrupt:
            assert pickle.dumps(average) in (pickle.dumps(before), pickle.dumps(after))
        finally:
            sys.settrace(tracer)
    assert lines > 5


@pytest.mark.parametrize(
    "options",
    [
        {"beta": 0.9, "colour": 1},
        {"beta": 0.9, "by": "k"},
        {"beta": 0.9, "windw": 3},
        {"beta": 0.9, "bias_correct": 3},
        {"beta": 1},
        {"halflife": "1d"},
    ],
    ids=str,
)
def test_errors_offer_only_its_own_options(options):
    with pytest.raises((TypeError, ValueError)) as caught:
        RunningAverage(**options)
    assert not re.search(r"\b(window|times|group_by|shift)\b", str(caught.value))


def test_an_unknown_option_lists_the_known():
    with pytest.raises(TypeError, match=r"colour\. Its options are beta, .*ignore_na$"):
        RunningAverage(0.9, colour=1)
