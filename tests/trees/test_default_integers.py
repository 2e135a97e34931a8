"""NumPy 1 on Windows counts in 32 bits by default, which must not reach the kernels."""

import numpy as np
import pytest

from shapbook.trees.deep_trees import reaching_pairs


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
