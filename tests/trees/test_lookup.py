"""Lines of a table are added to the right totals, whatever the table's width."""

import numpy as np
import pytest

from shapbook.models.tree_ensemble import Tree, gather
from shapbook.trees.subtree_tables.lookup import empty_tables, look_up
from shapbook.trees.subtree_tables.partition import TEST


@pytest.mark.parametrize("width", range(1, 10))
@pytest.mark.parametrize("n_rows", [1, 8, 21])
def test_tiles_add_each_column_to_its_own_total(width, n_rows):
    zeros = [0, 0, 0]
    stump = Tree([1, -1, -1], [2, -1, -1], zeros, zeros, zeros, zeros, np.ones((3, 1)))
    tests = np.array([(0, 1, 1, 0, 0)], TEST)
    rng = np.random.default_rng(width)
    table = rng.normal(size=(2, width))
    tables = empty_tables(np.array([1]), np.array([width]))
    tables.entries[:] = np.nan  # What lies past the table must not be added.
    tables.entries[: table.size] = table.ravel()
    tables.targets[:] = rng.permutation(12)[:width]
    X = rng.normal(size=(1, n_rows + 3))

    model = gather([stump], 0, None)
    totals = look_up(model, tests, 2, tables, 12, X, (3, n_rows + 3))
    expected = np.zeros((12, n_rows))
    expected[tables.targets] = table[1 * (X[0, 3:] > 0)].T
    np.testing.assert_array_equal(totals, expected)
