"""A step's outputs of any kind become numbers that are equal where its cells are."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from shapbook.methods.probing.comparison import as_comparable, differing_cells
from shapbook.models import FastPathDeclined


def test_a_text_gets_the_same_number_in_every_batch():
    table = pd.DataFrame({"city": ["Oslo", "Lima", None, "Oslo"]})
    numbers = as_comparable(table)
    np.testing.assert_array_equal(as_comparable(table[1:]), numbers[1:])
    assert numbers[0] == numbers[3] != numbers[1]
    assert np.isnan(numbers[2])


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array])
def test_neither_rounding_nor_a_missing_value_is_a_difference(form):
    before = as_comparable(form(np.array([[0.3, np.nan], [0, 1]])))
    after = as_comparable(form(np.array([[0.1 + 0.2, np.nan], [np.nan, 1]])))
    assert np.transpose(differing_cells(before, after)).tolist() == [[1, 0]]


@pytest.mark.parametrize("output", [np.zeros(3), pd.DataFrame({"a": [[1], [2]]})])
def test_an_output_that_cannot_be_compared_is_declined(output):
    with pytest.raises(FastPathDeclined, match="the steps make"):
        as_comparable(output)
