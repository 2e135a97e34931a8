"""A model's structure is worked out once in a call, and again after a new fit."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import shapbook as sb
from shapbook.models.sklearn_adapter import SklearnAdapter

X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=list("abc"))
y = (X.a * X.b + X.c > 0) * 1
ROWS = X[:4]
BACKGROUND = X[-6:]


def tree():
    return DecisionTreeRegressor(max_depth=4, random_state=0)


# A function that makes the model, and the output to explain.
CASES = {
    "trees": (tree, "raw"),
    "linear": (LogisticRegression, "raw"),
    "link": (lambda: GradientBoostingClassifier(n_estimators=3), "probability"),
    "pipeline": (lambda: make_pipeline(StandardScaler(), Ridge()), "raw"),
    "sum": (lambda: VotingRegressor([("a", tree()), ("b", Ridge())]), "raw"),
}


@pytest.fixture(params=CASES)
def case(request):
    """A fitted model, and the output to explain."""
    make, output = CASES[request.param]
    return make().fit(X, y), output


@pytest.fixture
def examined(monkeypatch):
    """A list that gets an estimator each time that its structure is worked out."""
    estimators = []
    structure = SklearnAdapter.structure

    def recording_structure(adapter, output):
        estimators.append(adapter.model)
        return structure(adapter, output)

    monkeypatch.setattr(SklearnAdapter, "structure", recording_structure)
    return estimators


def assert_each_once(estimators):
    assert estimators
    assert len({id(estimator) for estimator in estimators}) == len(estimators)


@pytest.mark.parametrize("explain", [sb.explain, sb.explain_interactions])
def test_once_for_values_and_interactions(explain, case, examined):
    model, output = case
    explain(model, ROWS, BACKGROUND, output=output)
    assert_each_once(examined)


def test_once_for_a_loss(case, examined):
    model, _ = case
    sb.explain_loss(model, ROWS, y[:4], BACKGROUND)
    assert_each_once(examined)


def test_once_in_the_life_of_an_explainer(case, examined):
    model, output = case
    explainer = sb.Explainer(model, BACKGROUND, output=output)
    for rows in (ROWS, X[4:6]):
        assert explainer(rows).method in ("tree", "linear")
    assert_each_once(examined)


def test_once_more_after_a_new_fit(case, examined):
    model, output = case
    explainer = sb.Explainer(model, BACKGROUND, output=output)
    before = explainer(ROWS)
    model.fit(X, (X.a > X.b) * 1)
    examined.clear()
    after = explainer(ROWS)
    assert_each_once(examined)

    exact = sb.explain(model, ROWS, BACKGROUND, output=output, method="exact")
    assert after.method == before.method != "exact"
    assert np.abs(before.values - exact.values).max() > 1e-3
    np.testing.assert_allclose(after.values, exact.values, rtol=0, atol=1e-12)
