"""A model that is changed in place, while an Explainer holds what it read of it."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn import ensemble as en
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import shapbook as sb
from shapbook import engine
from shapbook.models.snapshot import Snapshot

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
y = X.a * X.b + X.c
ROWS, BACKGROUND = X[:4], X[-6:]


def tree():
    return DecisionTreeRegressor(random_state=0)


def lightgbm():
    return LGBMRegressor(n_estimators=4, min_child_samples=3, verbose=-1, n_jobs=1)


def xgboost():
    return XGBRegressor(n_estimators=4, n_jobs=1)


def catboost():
    return CatBoostRegressor(4, verbose=0, allow_writing_files=False, thread_count=1)


def add(array, amount):
    array += amount


def raise_unseen_leaves(model):
    """No real row's prediction changes."""
    seen = model.apply(pd.concat([ROWS, BACKGROUND]))
    model.tree_.value[np.setdiff1d(np.arange(model.tree_.node_count), seen)] += 1


def raise_unseen_lightgbm_leaves(model):
    booster = model.booster_
    seen = booster.predict(pd.concat([ROWS, BACKGROUND]), pred_leaf=True)[:, 0]
    for leaf in np.setdiff1d(np.arange(31), seen).tolist():
        booster.set_leaf_output(0, leaf, booster.get_leaf_output(0, leaf) + 1)


def reload_lightgbm(model):
    model.booster_.model_from_string(lightgbm().fit(X, -y).booster_.model_to_string())


def reload_xgboost(model):
    model.get_booster().load_model(xgboost().fit(X, -y).get_booster().save_raw("json"))


def square_catboost_leaves(model):
    model.set_leaf_values(model.get_leaf_values() ** 2)
    # CatBoost itself predicts from the old leaves, until the scale is set.
    model.set_scale_and_bias(*model.get_scale_and_bias())


TREES = {
    "leaves": (tree, raise_unseen_leaves),
    "thresholds": (tree, lambda m: add(m.tree_.threshold, 0.3)),
    "a member's rate": (
        lambda: en.VotingRegressor(
            [("a", en.GradientBoostingRegressor(n_estimators=3))]
        ),
        lambda m: m.estimators_[0].set_params(learning_rate=0.5),
    ),
    "weights": (
        lambda: en.VotingRegressor(
            [("a", tree()), ("b", lightgbm())], weights=np.ones(2)
        ),
        lambda m: add(m.weights, [0, 2]),
    ),
    "histogram": (
        lambda: en.HistGradientBoostingRegressor(max_iter=3),
        lambda m: add(m._predictors[0][0].nodes["num_threshold"], 0.5),
    ),
    "lightgbm leaves": (lightgbm, raise_unseen_lightgbm_leaves),
    "lightgbm loaded": (lightgbm, reload_lightgbm),
    "lightgbm best": (lightgbm, lambda m: setattr(m.booster_, "best_iteration", 2)),
    "xgboost loaded": (xgboost, reload_xgboost),
    "xgboost best": (xgboost, lambda m: m.get_booster().set_attr(best_iteration="1")),
    "catboost leaves": (catboost, square_catboost_leaves),
    "catboost scale": (catboost, lambda m: m.set_scale_and_bias(2, [1.0])),
}
OTHERS = {
    "scaler": (
        lambda: make_pipeline(StandardScaler(), tree()),
        lambda m: add(m[0].mean_, 0.3),
    ),
    "intercept": (LogisticRegression, lambda m: add(m.intercept_, 1)),
    "calibrator": (
        lambda: CalibratedClassifierCV(LogisticRegression(), method="isotonic", cv=2),
        lambda m: m.calibrated_classifiers_[0].calibrators[0].fit([-1, 1], [0, 1]),
    ),
    "stack": (
        lambda: en.StackingRegressor([("a", tree()), ("b", Ridge())], Ridge(), cv=2),
        lambda m: add(m.final_estimator_.coef_, [1, -1]),
    ),
}


def assert_follows(model, change, background=BACKGROUND, **options):
    explainer = sb.Explainer(model, background, **options)
    before = explainer(ROWS)
    change(model)
    e = explainer(ROWS)
    method = "auto" if isinstance(background, sb.TreePaths) else "exact"
    fresh = sb.explain(model, ROWS, background, method=method, **options)
    assert np.abs(before.values - fresh.values).max() > 1e-3
    np.testing.assert_allclose(e.values, fresh.values, 0, 1e-6)
    assert e.method == before.method != "exact"


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize(
    "background", [BACKGROUND, sb.TreePaths()], ids=["rows", "paths"]
)
def test_trees(name, background):
    make, change = TREES[name]
    assert_follows(make().fit(X, y), change, background)


@pytest.mark.parametrize("name", OTHERS)
def test_other_models(name):
    make, change = OTHERS[name]
    if hasattr(model := make(), "predict_proba"):
        assert_follows(model.fit(X, y > 0), change, output="probability")
    else:
        assert_follows(model.fit(X, y), change)


def test_the_coefficients_of_statsmodels():
    assert_follows(sm.OLS(y, X).fit(), lambda m: add(m._results.params, 1))


def test_a_setting_that_a_step_or_a_link_looks_up():
    cap = np.array(9.0)
    capped = lambda numbers: np.minimum(numbers, cap)  # noqa: E731
    step = make_pipeline(FunctionTransformer(capped), tree())
    link = TransformedTargetRegressor(
        tree(), func=np.positive, inverse_func=capped, check_inverse=False
    )
    for model in (step, link):
        cap.fill(9)
        assert_follows(model.fit(X, y), lambda _: cap.fill(0.2))


@pytest.mark.parametrize("name", TREES | OTHERS)
def test_a_model_that_stays_as_it_is_is_prepared_once(name, monkeypatch):
    explainer = sb.Explainer(
        (TREES | OTHERS)[name][0]().fit(X, (y > 0) * 1), BACKGROUND
    )
    monkeypatch.setattr(engine, "Problem", None)
    for row in range(2):
        assert explainer(X[row : row + 1]).method in ("tree", "linear")


def test_a_job_that_is_first_prepared_after_the_change():
    """TreePaths() has no rows to prepare on, so the job waits for the first call."""
    # Both members give y on the training rows, so no prediction betrays the change.
    # Nor does a masked row, which would take a second explained row to build.
    members = [("a", tree()), ("b", tree().set_params(splitter="random"))]
    model = en.VotingRegressor(members, weights=np.ones(2)).fit(X, y)
    explainer = sb.Explainer(model, sb.TreePaths())
    add(model.weights, [0, 2])
    fresh = sb.explain(model, X[:1], sb.TreePaths())
    np.testing.assert_array_equal(explainer(X[:1]).values, fresh.values)


def test_a_snapshot_that_travels_with_its_model():
    snapshot = Snapshot(model := tree().fit(X, y))
    assert not pickle.loads(pickle.dumps(snapshot)).has_changed()
    raise_unseen_leaves(model)
    assert pickle.loads(pickle.dumps(snapshot)).has_changed()
