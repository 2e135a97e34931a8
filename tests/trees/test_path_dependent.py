"""A single row, a padded block and a full one give a row the same values."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

import shapbook as sb


@pytest.mark.parametrize("question", [sb.explain, sb.explain_interactions])
def test_deep_trees_give_the_same_bits_for_any_number_of_rows(question):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 18))
    y = rng.normal(size=(600, 2))
    X[rng.random(X.shape) < 0.05] = np.nan
    forest = RandomForestRegressor(2, max_features=1, random_state=0).fit(X, y)

    expected = question(forest, X[:37], sb.TreePaths()).values
    for n_rows in (1, 2, 3, 4, 7, 16, 21):
        values = question(forest, X[:n_rows], sb.TreePaths()).values
        np.testing.assert_array_equal(values, expected[:n_rows])
