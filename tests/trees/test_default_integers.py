"""NumPy 1 on Windows counts in 32 bits by default, which must not reach the kernels."""

from types import SimpleNamespace

import numpy as np
import pytest

from shapbook.trees.deep_trees import reaching_pairs
from shapbook.trees.subtree_tables import lookup
from shapbook.trees.subtree_tables.partition import SUBTREE
from shapbook.trees.traversal import STEP


class NarrowNumPy:
    """NumPy, but with the `arange` that version 1 has on Windows."""

    def __getattr__(self, name):
        return getattr(np, name)

    @staticmethod
    def arange(stop, dtype=np.int32):
        return np.arange(stop, dtype=dtype)


@pytest.mark.parametrize("n_background", [1, 31, 32, 61, 62, 63, 100])
def test_the_masks_hold_each_background_row_once(monkeypatch, n_background):
    monkeypatch.setattr(reaching_pairs, "np", NarrowNumPy())
    state = reaching_pairs.root_state(1, n_background, n_levels=1, max_slots=1)
    masks = state.reaching[0, :, 0].tolist()
    assert min(masks) > 0
    assert sum(mask.bit_count() for mask in masks) == n_background


def test_lookups_stay_in_order_with_many_subtrees_and_entries(monkeypatch):
    """Only NumPy 1 keeps the product of an int32 array and an int64 in 32 bits."""
    monkeypatch.setattr(lookup, "np", NarrowNumPy())
    n_subtrees = 20_000
    subtrees = np.zeros(n_subtrees, SUBTREE)
    subtrees["n_columns"] = 1
    subtrees["first_column"] = np.arange(n_subtrees)
    partition = SimpleNamespace(subtrees=subtrees, steps=np.zeros(1, STEP))
    targets = np.full(n_subtrees, 125_000)
    groups = lookup.group_lookups(partition, targets, 1, 1, zeros_start=0)
    np.testing.assert_array_equal(groups["batch_end"], np.sort(groups["batch_end"]))
