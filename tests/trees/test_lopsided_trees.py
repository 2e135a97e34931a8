"""Trees of extreme shapes, which fill the arrays that the kernels are given."""

import numpy as np
import pandas as pd
import pytest
from brute import assert_values, brute_force
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor

import shapbook as sb
from shapbook.methods.dispatch import break_even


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
def test_a_table_for_every_leaf(explain, n_features, n_trees, monkeypatch):
    monkeypatch.setattr(break_even, "_MAX_BACKGROUND_WITHOUT_TABLES", 0)
    forest, X = chains(n_features, n_trees)
    read, called = (explain(forest, X, X, method=name) for name in ("tree", "exact"))
    np.testing.assert_allclose(read.values, called.values, rtol=0, atol=1e-14)


def test_each_value_of_a_chain_sits_on_its_own_column():
    forest, X = chains(8, 3)
    table = pd.DataFrame(X, columns=list("hcafbgde"))
    forest = clone(forest).fit(table, forest.predict(X))
    truth = brute_force(forest.predict, table, table)
    e = sb.explain(forest, table[sorted(table)], table.iloc[:, ::-1])
    assert e.method == "tree"
    assert_values(e, truth, 1e-12)
