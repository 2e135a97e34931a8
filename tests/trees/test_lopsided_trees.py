"""Trees of extreme shapes, which fill the arrays that the kernels are given."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

import shapbook as sb


def chains(n_features, n_trees):
    """Trees that split off one row on each feature, and then test the first again.

    No two of their leaves fit in one table, so there are as many tables as leaves.
    """
    X = np.vstack([np.eye(n_features), np.eye(1, n_features) / 2, np.zeros(n_features)])
    forest = RandomForestRegressor(n_trees, bootstrap=False, random_state=0)
    forest.fit(X, 4.0 ** -np.arange(len(X)))
    assert forest.estimators_[0].get_depth() == n_features + 1
    return forest, X


@pytest.mark.parametrize("n_trees", [1, 3, 100])
@pytest.mark.parametrize(
    ("explain", "n_features"), [(sb.explain, 8), (sb.explain_interactions, 7)]
)
def test_a_table_for_every_leaf(explain, n_features, n_trees):
    forest, X = chains(n_features, n_trees)
    read, called = (explain(forest, X, X, method=name) for name in ("tree", "exact"))
    np.testing.assert_allclose(read.values, called.values, rtol=0, atol=1e-14)
