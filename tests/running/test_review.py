"""The engine's last look at a result: its sums, and its `tol`."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from awkward import named

from shapbook.models import UnsupportedModel
from shapbook.running import review


def job_that_works_in(dtype):
    return SimpleNamespace(readers=[SimpleNamespace(epsilon=np.finfo(dtype).eps)])


def test_only_a_model_that_works_in_32_bits_is_excused_by_them():
    e = named(["a", "b"], method="tree")
    review.check_efficiency(e, job_that_works_in(np.float64))
    off = replace(e, predictions=e.predictions.round())
    with pytest.warns(UserWarning, match="32 bits"):
        review.check_efficiency(off, job_that_works_in(np.float32))
    with pytest.raises(UnsupportedModel, match="misses a prediction"):
        review.check_efficiency(off, job_that_works_in(np.float64))


@pytest.mark.parametrize("method", ["exact", "permutation"])
def test_a_budget_is_not_the_cure_for_the_noise_of_a_table(method):
    e = named(["a", "b"], method=method, details={"counts": {"approximate": 1}})
    e = replace(e, stderr=np.ones(e.shape))
    with pytest.warns(UserWarning, match="a larger table") as caught:
        review.warn_if_short_of_tol(e, e, tol=0.01)
    assert ("Raise budget" in str(caught[0].message)) == (method == "permutation")
