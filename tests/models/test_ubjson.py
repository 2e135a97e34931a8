"""XGBoost's binary dump holds what its text dump does, or is refused."""

import json

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBRegressor

from shapbook.models import ubjson

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.normal(size=99), "b": pd.Categorical(rng.choice(4, 99))})
# Over 127 trees, so that their ids take one byte or two.
MODEL = XGBRegressor(n_estimators=140, max_depth=3, enable_categorical=True, n_jobs=1)
BOOSTER = MODEL.fit(X, X.a * (X.b == 2) + rng.normal(size=99)).get_booster()


def trees_in(document):
    return document["learner"]["gradient_booster"]["model"]["trees"]


def test_every_array_of_every_tree():
    binary = trees_in(ubjson.loads(BOOSTER.save_raw("ubj")))
    text = trees_in(json.loads(BOOSTER.save_raw("json")))
    assert binary.keys() == text[0].keys()
    assert binary["id"] == list(range(140))
    assert binary["categories"].lengths.any()
    for key in binary.keys() - {"id", "tree_param"}:
        joined = binary[key].joined()
        expected = [np.array(tree[key], joined.dtype) for tree in text]
        np.testing.assert_array_equal(joined, np.concatenate(expected))
        np.testing.assert_array_equal(binary[key][139], expected[139])


@pytest.mark.parametrize("old", [b"left_children", b"left_children[$l"])
def test_trees_that_are_not_alike_are_refused(old):
    before, _, after = bytes(BOOSTER.save_raw("ubj")).rpartition(old)
    with pytest.raises(ValueError, match="different members"):
        ubjson.loads(before + old[:-1] + b"d" + after)
