import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import oracle
from tests.hosts import HOSTS, PER_ROW
from tests.strategies import WITH_WINDOWS, assert_close, calls

on_numpy = HOSTS["numpy-series"]


@settings(max_examples=20 * settings().max_examples)
@given(calls())
def test_equals_the_explicit_weighted_sum(call):
    statistic, x, options = call
    assert_close(
        on_numpy(statistic, x, **options), oracle.expected(statistic, x, **options), statistic
    )


@given(calls())
def test_every_host_gives_the_same_bits(run, call):
    statistic, x, options = call
    np.testing.assert_array_equal(run(statistic, x, **options), on_numpy(statistic, x, **options))


@given(calls(), st.randoms())
def test_shuffling_rows_with_distinct_times_shuffles_the_result(call, random):
    statistic, x, options = call
    options.pop("order_by", None)
    options |= {"times": [row**2 for row in range(len(x))], "per": 9}
    order = random.sample(range(len(x)), len(x))
    shuffled = options | {o: [options[o][i] for i in order] for o in PER_ROW if o in options}
    np.testing.assert_array_equal(
        on_numpy(statistic, [x[i] for i in order], **shuffled),
        on_numpy(statistic, x, **options)[order],
    )


@pytest.mark.parametrize("statistic", WITH_WINDOWS)
@pytest.mark.parametrize("window", [None, 5])
def test_even_times_give_the_row_wise_result(statistic, window):
    x, other = np.random.default_rng(0).normal(size=(2, 200))
    options = {"beta": 0.8} | ({"other": other} if statistic in ("cov", "corr") else {})
    hours = np.arange(200).astype("M8[h]").astype("M8[s]")
    timed = on_numpy(statistic, x, times=hours, per="1h", window=window and f"{window}h", **options)
    assert_close(timed, on_numpy(statistic, x, window=window, **options), statistic, scale=1)


@given(calls().filter(lambda call: call[0] in ("var", "std", "cov", "corr")))
def test_an_added_constant_leaves_second_moments_alone(call):
    statistic, x, options = call
    moved = [None if value is None else value + 1e9 for value in x]
    assert_close(
        on_numpy(statistic, moved, **options), on_numpy(statistic, x, **options), statistic
    )


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.floats(0, 0.999))
def test_finite_input_gives_a_mean_within_its_range(x, beta):
    for window in (None, 3):
        result = on_numpy("mean", x, beta=beta, window=window)
        assert min(x) <= result.min() <= result.max() <= max(x)


@given(st.lists(st.floats(-1e100, 1e100), min_size=1), st.floats(0, 0.999), st.floats(-3, 3))
def test_second_moments_stay_in_range(x, beta, slope):
    x, beta = [*x, 0.0, 1.0], max(beta, 0.01)  # so that there is a spread
    assert (on_numpy("var", x, beta=beta)[1:] >= 0).all()
    correlations = on_numpy("corr", x, other=[slope * v for v in x], beta=beta)
    assert not (abs(correlations) > 1).any()
    assert abs(slope) < 1e-3 or correlations[-1] == pytest.approx(np.sign(slope))


@pytest.mark.parametrize("statistic", ["var", "corr"])
@pytest.mark.parametrize("window", [None, 1500])
def test_gaps_of_hundreds_of_half_lives(statistic, window):
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    times = np.random.default_rng(1).choice([1, 200, 600, 1200], 40).cumsum().tolist()
    options = {"beta": 0.5, "per": 1, "times": times, "window": window}
    options |= {"other": y} if statistic == "corr" else {}
    assert_close(
        on_numpy(statistic, x, **options), oracle.expected(statistic, x, **options), statistic
    )


def test_a_spike_of_no_weight_costs_no_digits():
    x, options = [1, 2, 3, 1e18, 2, 1, 3], {"beta": 0.9, "weights": [1, 1, 1, 1e-60, 1, 1, 1]}
    assert_close(on_numpy("var", x, **options), oracle.expected("var", x, **options), "var", 1)


def test_an_overflowed_variance_gives_no_score_or_correlation():
    x = [1e200, 2e200, 4e200, 1e200]
    assert np.isnan(on_numpy("zscore", x, beta=0.5)).all()
    assert np.isnan(on_numpy("corr", x, other=[1, 2, 4, 1], beta=0.5)).all()
