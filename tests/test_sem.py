"""The standard error of the mean. The property tests hold it to the oracle under every option."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ewa_frames
import ewa_frames.dask
from tests.hosts import HOSTS

X = np.array([10.0, 12, 9, 13, 11])
SEM = [np.nan, 1.006154, 0.933779, 1.004988, 0.744499]


@pytest.mark.parametrize("host", HOSTS)
def test_small_cases(host):
    assert_allclose(HOSTS[host]("sem", X, beta=0.8), SEM, atol=1e-6)
    plain = [pd.Series(X[:rows]).sem() for rows in range(1, 6)]
    assert_allclose(HOSTS[host]("sem", X, beta=1, window=5), plain)
    assert plain[-1] == pytest.approx(0.707107)


def test_by_name_and_in_chunks(tmp_path):
    frame = pd.DataFrame({"x": X, "t": range(5)})
    timed = {"beta": 0.8, "per": 1, "times": "t"}
    assert_allclose(frame.ewa.agg(["mean", "sem"], **timed)["x_sem"], SEM, atol=1e-6)
    assert_allclose(frame.ewa.asof([2, 9], statistic="sem", **timed)["x"], SEM[2::2], atol=1e-6)
    assert_allclose(frame.ewa.last(statistic="sem", **timed)["x"], SEM[-1], atol=1e-6)
    assert_allclose(dd.from_pandas(frame, 3).ewa.sem(**timed).compute()["x"], SEM, atol=1e-6)
    stream = ewa_frames.Stream(statistic="sem", **timed)
    stream.update(frame[:2])
    stream.save(tmp_path / "state")
    resumed = ewa_frames.Stream.load(tmp_path / "state")
    assert_allclose(resumed.update(frame[2:])["x"], SEM[2:], atol=1e-6)


def test_about_zero():
    weights = 0.8 ** np.arange(5)[::-1]
    std = np.sqrt(np.average(X**2, weights=weights))
    expected = std * np.sqrt(np.sum(weights**2)) / weights.sum()
    assert ewa_frames.sem(X, 0.8, demean=False)[-1] == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("beta", [0.9, 0.99999])
def test_a_long_memory_costs_no_digits(beta):
    values = np.random.default_rng(0).normal(size=200_000)
    weights = beta ** np.arange(len(values))
    ratio = ewa_frames.sem(values, beta)[-1] / ewa_frames.std(values, beta)[-1]
    assert ratio == pytest.approx(np.sqrt(np.sum(weights**2)) / weights.sum(), rel=1e-10)
