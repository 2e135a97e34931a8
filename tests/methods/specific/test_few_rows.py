"""A call on few rows skips work that only many repay, and gives the same values."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import tree_settings
from brute import assert_values, brute_force
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tree_cases import build
from xgboost import XGBRegressor

import shapbook as sb
from shapbook.methods.dispatch import conditions
from shapbook.methods.specific import tree_shap
from shapbook.models import lightgbm_adapter, xgboost_adapter
from shapbook.models.predictor import Predictor
from shapbook.models.scikit_learn.forest_calls import quick_to_ask
from shapbook.solvers.estimators import LIBRARY_TREE_SHAP, PATH_DEPENDENT_TREE_SHAP
from shapbook.trees import path_dependent

pytestmark = pytest.mark.filterwarnings("ignore:.*XGBRFClassifier. is deprecated")

X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4)), columns=list("dbca"))
y = X.a * X.b + X.c * (X.d > 0)
BOOSTERS = [
    name
    for name in tree_settings.BUILDERS
    if name.startswith(("xgb", "lgb")) and name != "lgb_linear_tree"
]
# Under these settings the library's own values must serve. Others may fail the check.
SERVED = ("categor", "dart", "early_stopping", "missing", "parallel")


@cache
def booster(library):
    if library == "xgboost":
        return XGBRegressor(n_estimators=25, max_depth=4, n_jobs=1).fit(X, y)
    return LGBMRegressor(n_estimators=25, n_jobs=1, verbose=-1).fit(X, y)


def assert_as_from_the_trees(e, model, rows, atol, **options):
    """An Explainer always reads the trees."""
    read = sb.Explainer(model, sb.TreePaths(), **options)(rows)
    assert read.details["estimator"] == PATH_DEPENDENT_TREE_SHAP.name
    assert (e.feature_names, e.output_names) == (read.feature_names, read.output_names)
    assert (e.scale, e.method) == (read.scale, "tree")
    np.testing.assert_allclose(e.values, read.values, rtol=0, atol=atol)
    np.testing.assert_allclose(e.base_values, read.base_values, rtol=0, atol=atol)


@pytest.mark.parametrize("name", BOOSTERS)
def test_every_setting_of_a_booster(name, monkeypatch):
    if "vector" in name:
        pytest.importorskip("xgboost", "3.2", reason="it must store training counts")
    monkeypatch.setattr(conditions, "MIN_TREES_FOR_SHORT_CUTS", 0)
    monkeypatch.setattr(xgboost_adapter, "MAX_OWN_ROWS", 20)
    monkeypatch.setattr(xgboost_adapter, "_MAX_OWN_ROWS_IN_OLDER_RELEASES", 20)
    monkeypatch.setattr(lightgbm_adapter, "_MAX_OWN_ROWS", 20)
    _, model, table, raw = build(name)
    e = sb.explain(model, table[:20], sb.TreePaths())
    if any(word in name for word in SERVED):
        assert e.details["estimator"] == LIBRARY_TREE_SHAP.name
    rounding = (2e-6 if name.startswith("xgb") else 1e-12) * np.abs(raw(table)).max()
    assert_as_from_the_trees(e, model, table[:20], rounding)


@pytest.mark.parametrize("form", ["frame", "reordered", "array", "renamed"])
@pytest.mark.parametrize(("library", "atol"), [("xgboost", 2e-6), ("lightgbm", 1e-13)])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_boosters_own_values_sit_on_their_columns(library, atol, form):
    rows = {"reordered": X[[*"cadb"]], "array": X.to_numpy()}.get(form, X)[:3]
    options = {"groups": {"z": ["a"]}} if form == "renamed" else {}
    e = sb.explain(booster(library), rows, sb.TreePaths(), **options)
    assert e.details["estimator"] == LIBRARY_TREE_SHAP.name
    assert_as_from_the_trees(e, booster(library), rows, atol, **options)


def test_xgboosts_own_interactions(monkeypatch):
    monkeypatch.setattr(xgboost_adapter, "_FIRST_QUICK_RELEASE", (0,))
    few, many = (
        sb.explain_interactions(booster("xgboost"), X[[*"cadb"]][:n], sb.TreePaths())
        for n in (2, 30)
    )
    assert few.details["estimator"] == LIBRARY_TREE_SHAP.name
    assert many.details["estimator"] == PATH_DEPENDENT_TREE_SHAP.name
    np.testing.assert_allclose(few.values, many.values[:2], rtol=0, atol=2e-6)
    assert np.array_equal(few.values, few.values.swapaxes(1, 2))


def test_players_of_several_columns_need_the_trees():
    groups = {"ab": ["a", "b"]}
    e = sb.explain(booster("xgboost"), X[:1], sb.TreePaths(), groups=groups)
    assert_as_from_the_trees(e, booster("xgboost"), X[:1], 1e-13, groups=groups)

    codes = X.round().clip(-1, 1)
    encoder = OneHotEncoder(sparse_output=False)
    model = make_pipeline(encoder, XGBRegressor(n_estimators=25)).fit(codes, y)
    e = sb.explain(model, codes[:1], sb.TreePaths())
    assert_as_from_the_trees(e, model, codes[:1], 1e-13)


def test_a_booster_without_constant_leaves_is_still_refused(capfd):
    linear = XGBRegressor(n_estimators=25, booster="gblinear").fit(X, y).get_booster()
    with pytest.raises(ValueError, match="gblinear"):
        sb.explain(linear, X[:1], sb.TreePaths())
    linear_leaves = LGBMRegressor(n_estimators=25, linear_tree=True, verbose=-1)
    with pytest.raises(ValueError, match="linear_tree"):
        sb.explain(linear_leaves.fit(X, y), X[:1], sb.TreePaths())
    assert "Fatal" not in capfd.readouterr().err


@pytest.mark.parametrize("n_rows", [1, 5, 40])
def test_threads_that_share_the_trees_give_the_same_bits(n_rows, monkeypatch):
    monkeypatch.setattr(path_dependent, "_MAX_WORK", 500)
    monkeypatch.setattr(path_dependent, "_MIN_THREAD_WORK", 1)
    monkeypatch.setattr(tree_shap.break_even, "repays_tables", lambda *_: False)
    model = booster("lightgbm")
    together = sb.Explainer(model, sb.TreePaths(), n_jobs=1)(X).values
    shared = sb.Explainer(model, sb.TreePaths(), n_jobs=2)(X[:n_rows]).values
    np.testing.assert_array_equal(shared, together[:n_rows])
    own = model.predict(X[:n_rows], pred_contrib=True)
    np.testing.assert_allclose(shared, own[:, :-1], rtol=0, atol=1e-12)


def test_values_that_32_bits_would_blur_come_from_the_trees():
    model = XGBRegressor(n_estimators=25, base_score=0, learning_rate=1, n_jobs=1)
    e = sb.explain(model.fit(X, y + 1e4), X[:2], sb.TreePaths())
    assert_as_from_the_trees(e, model, X[:2], 1e-10)


def test_a_row_that_the_library_refuses_comes_from_the_trees():
    rows = X[:2].assign(a=np.inf)  # `predict` takes it, and a DMatrix does not.
    e = sb.explain(booster("xgboost"), rows, sb.TreePaths())
    assert_as_from_the_trees(e, booster("xgboost"), rows, 1e-13)


@pytest.mark.parametrize("explain", [sb.explain, sb.explain_interactions])
@pytest.mark.parametrize(
    "background",
    [X[-9:], sb.Marginal(X[-9:], np.arange(1, 10)), sb.TreePaths()],
    ids=["even", "weighted", "paths"],
)
def test_few_rows_get_no_tables(explain, background, monkeypatch):
    model = ensemble.RandomForestClassifier(20, max_depth=4, random_state=0)
    model.fit(X, np.digitize(y, [-0.5, 0.5]))
    from_tables = explain(model, X, background)
    monkeypatch.setattr(tree_shap, "ShallowTreeSolver", None)
    e = explain(model, X[:7], background)
    np.testing.assert_allclose(e.values, from_tables.values[:7], rtol=0, atol=1e-14)
    if explain is sb.explain and isinstance(background, pd.DataFrame):
        assert_values(e, brute_force(model.predict_proba, X[:7], background), 1e-14)


@pytest.mark.parametrize("n_targets", [1, 2])
@pytest.mark.parametrize(
    "kind",
    [
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        ensemble.ExtraTreesClassifier,
        ensemble.ExtraTreesRegressor,
    ],
)
def test_a_forest_that_is_quick_to_ask_gives_its_own_answers(kind, n_targets):
    targets = np.c_[np.digitize(y, [-0.5, 0.5]), X.a > 0][:, :n_targets].squeeze()
    model = kind(7, max_depth=3, random_state=0).fit(X, targets)
    before = pickle.dumps(model)
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    quick = quick_to_ask(model, X)
    assert len(quick.estimators_) == 1
    np.testing.assert_equal(getattr(quick, method)(X), getattr(model, method)(X))
    with pytest.raises(ValueError, match="feature names"):
        quick.predict(X[[*"abcd"]])
    assert pickle.dumps(model) == before


def test_a_forest_with_a_member_of_the_users_own_is_asked_as_it_is():
    model = ensemble.RandomForestRegressor(3, max_depth=3, random_state=0).fit(X, y)
    model.estimators_[2].predict = lambda rows, check_input: rows[:, 0] ** 2
    with pytest.warns(UserWarning, match="Falling back"):
        e = sb.explain(model, X[:2], X[-5:])
    assert_values(e, brute_force(model.predict, X[:2], X[-5:]), 1e-12)


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_single_row_that_skips_the_wrapper_gets_its_answer(name):
    _, model, table, _ = build(name)
    predictor = Predictor(model)
    whole = predictor(table).numbers
    for row in range(9):
        np.testing.assert_array_equal(predictor(table[row:][:1]).numbers[0], whole[row])


def test_lightgbm_keeps_a_wrappers_parameters_for_prediction():
    stop = {"pred_early_stop_freq": 1, "pred_early_stop_margin": 0.1}
    model = LGBMClassifier(n_estimators=9, verbose=-1, pred_early_stop=True, **stop)
    raw = model.fit(X, y > 0).predict(X[:3], raw_score=True)
    assert not np.allclose(raw, model.booster_.predict(X[:3], raw_score=True))
    np.testing.assert_array_equal(Predictor(model)(X[:3]).numbers[:, 0], raw)
