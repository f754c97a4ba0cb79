"""The transformer in examples/transformer.py lets no row see its own target, or a later one."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline

from examples.transformer import RecentOutcomes

RANDOM = np.random.default_rng(0)
SIZE = 600
X = pd.DataFrame({"k": RANDOM.integers(0, 20, SIZE), "t": np.sort(RANDOM.integers(0, 200, SIZE))})
X = X.assign(known=X["t"] + RANDOM.integers(0, 9, SIZE)).set_axis(RANDOM.permutation(SIZE))
NOISE = RANDOM.normal(size=SIZE)


def model():
    return make_pipeline(RecentOutcomes("k", "t", halflife=20), SimpleImputer(), Ridge())


@pytest.mark.parametrize("known", [None, "known"])
def test_a_row_sees_only_training_targets_that_were_known_before_it(known):
    train, test = next(TimeSeriesSplit(2).split(X))
    transformer = RecentOutcomes("k", "t", known, halflife=20)
    features = pd.concat(
        [
            transformer.fit_transform(X.iloc[train], NOISE[train]),
            transformer.transform(X.iloc[test].drop(columns="known")),
        ]
    )
    rows = X.iloc[[*train, *test]]
    ages = rows["t"].to_numpy()[:, None] - X[known or "t"].to_numpy()[train]
    alike = rows["k"].to_numpy()[:, None] == X["k"].to_numpy()[train]
    weights = np.where(alike & (ages > 0), 0.5 ** (ages / 20), 0)
    counts = pd.Series(weights.sum(axis=1), rows.index)
    pd.testing.assert_series_equal(features["k_count"], counts, check_names=False)
    np.testing.assert_allclose(features["k_mean"], weights @ NOISE[train] / counts)


def test_noise_cannot_be_predicted_even_in_training():
    assert model().fit(X, NOISE).score(X, NOISE) < 0.02
    assert cross_val_score(model(), X, NOISE, cv=TimeSeriesSplit(3)).mean() < 0.02


def test_a_search_finds_a_long_memory_for_steady_groups_and_its_model_pickles():
    y = NOISE + X["k"] % 4
    grid = {"recentoutcomes__halflife": [0.1, 200]}
    search = GridSearchCV(model(), grid, cv=TimeSeriesSplit(3)).fit(X, y)
    assert search.best_params_ == {"recentoutcomes__halflife": 200}
    assert search.best_score_ > 0.3
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_a_target_known_before_its_own_row_is_refused():
    with pytest.raises(ValueError, match="would see its target"):
        RecentOutcomes("k", "known", known="t", halflife=20).fit(X, NOISE)
