"""Behind an unknown step, values sit on the right columns in any form of the table."""

import numpy as np
import pandas as pd
import pytest
from brute import assert_values, brute_force
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.svm import SVR

import shapbook as sb

CELLS = np.random.default_rng(5).normal(size=(130, 5))
TABLE = pd.DataFrame(CELLS).add_prefix("x")
y = CELLS[:, 0] * CELLS[:, 1] + 2 * CELLS[:, 2] + CELLS[:, 3]


def rare_rule(table):
    """It holds for one pair of a row and a background row."""
    cells = np.array(table, float)
    cells[:, 3] += 9 * ((cells[:, 0] == CELLS[0, 0]) & (cells[:, 2] == CELLS[120, 2]))
    return cells


def product(table):
    return np.prod(np.asarray(table), axis=1, keepdims=True)


STEPS = {
    "rule, linear": lambda: (FunctionTransformer(rare_rule), Ridge()),
    "rule, trees": lambda: (
        FunctionTransformer(rare_rule),
        RandomForestRegressor(5, random_state=0),
    ),
    "rule, opaque": lambda: (FunctionTransformer(rare_rule), SVR(kernel="poly")),
    "polynomial": lambda: (PolynomialFeatures(), Ridge()),
    "branch": lambda: (
        make_column_transformer(
            (FunctionTransformer(product), [1, 0]), remainder="passthrough"
        ),
        Ridge(),
    ),
}


@pytest.mark.parametrize("name", STEPS)
def test_an_array(name):
    model = make_pipeline(*STEPS[name]()).fit(CELLS, y)
    truth = brute_force(lambda t: model.predict(t.to_numpy()), TABLE[:2], TABLE[100:])
    assert_values(sb.explain(model, CELLS[:100], CELLS[100:])[:2], truth, 1e-9)


@pytest.mark.parametrize("name", STEPS)
def test_reordered_columns(name):
    model = make_pipeline(*STEPS[name]()).fit(TABLE, y)
    truth = brute_force(model.predict, TABLE[:2], TABLE[100:])
    e = sb.explain(model, TABLE.iloc[:100, [3, 0, 4, 2, 1]], TABLE.iloc[100:, ::-1])
    assert_values(e[:2], truth, 1e-9)
