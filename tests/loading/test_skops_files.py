"""Everyday models load from skops without trust, and nothing else does."""

import json
import zipfile
from functools import partial
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pytest
import skops.io
import xgboost
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import check_array
from stored_models import MIXED, PRICE, THREE, TWO, X, assert_explained_alike

import shapbook as sb


def stored(model, folder):
    skops.io.dump(model, folder / "model.bin")
    return folder / "model.bin"


def histogram_boosting():
    return ensemble.HistGradientBoostingClassifier(
        max_iter=3, categorical_features="from_dtype"
    )


ENCODER = make_column_transformer(
    (OneHotEncoder(), ["city"]),
    (StandardScaler(), make_column_selector("age", dtype_include=np.number)),
    remainder="passthrough",
)
MEMBERS = [
    ("tree", DecisionTreeClassifier(max_depth=2)),
    ("line", LogisticRegression()),
]
USUAL = [
    (ensemble.RandomForestClassifier(2, max_leaf_nodes=9, ccp_alpha=0.01), X),
    (ensemble.GradientBoostingClassifier(n_estimators=2), X),
    (ensemble.BaggingClassifier(n_estimators=2, max_features=2), X),
    (ensemble.IsolationForest(n_estimators=2), X),
    (ensemble.VotingClassifier(MEMBERS, voting="soft"), X),
    (histogram_boosting(), MIXED),
    (make_pipeline(ENCODER, SelectKBest(k=4), LogisticRegression()), MIXED),
    (GridSearchCV(Ridge(), {"alpha": [1, 2]}, scoring="r2", cv=KFold(2)), X),
    (CalibratedClassifierCV(LogisticRegression(), cv=2), X),
    (lightgbm.LGBMClassifier(n_estimators=2, verbose=-1), MIXED),
    (xgboost.XGBClassifier(n_estimators=2), X),
    (catboost.CatBoostClassifier(2, verbose=False, allow_writing_files=False), X),
]


@pytest.mark.parametrize(("model", "table"), USUAL, ids=lambda m: type(m).__name__)
def test_a_usual_model_needs_no_trust(model, table, tmp_path):
    model.fit(table, TWO)
    assert_explained_alike(sb.load_model(stored(model, tmp_path)), model, table)


def test_other_types_are_named_and_need_trust(tmp_path):
    model = KNeighborsClassifier().fit(X, TWO)
    with pytest.raises(ValueError, match="KDTree.*trust=True, or --trust"):
        sb.load_model(stored(model, tmp_path))
    assert_explained_alike(sb.load_model(stored(model, tmp_path), trust=True), model)
    with pytest.raises(ValueError, match=r"pathlib\S*Path"):
        sb.load_model(stored(FunctionTransformer(partial(Path, "ran")), tmp_path))


def test_a_function_that_may_be_named_may_not_be_called(tmp_path):
    with zipfile.ZipFile(stored([check_array, (1,)], tmp_path)) as archive:
        schema = json.loads(archive.read("schema.json"))
    function, arguments = schema["content"]
    call = {"__loader__": "ConstructorFromReduceNode", "content": arguments}
    schema["content"] = [function, function | call | {"__id__": 1}]
    with zipfile.ZipFile(tmp_path / "model.bin", "w") as archive:
        archive.writestr("schema.json", json.dumps(schema))
    with pytest.raises(ValueError, match="not known to be safe.*check_array"):
        sb.load_model(tmp_path / "model.bin")


def assert_fails_a_check(model, folder, fault):
    with pytest.raises(ValueError, match=f"fails a check: .*{fault}"):
        sb.load_model(stored(model, folder))


@pytest.mark.parametrize(
    ("field", "value", "fault"),
    [
        ("children_left", 10**6, "not joined"),
        ("children_right", 0, "not joined"),
        ("children_right", -1, "not joined"),
        ("feature", 3, "out of range"),
        ("feature", -2, "out of range"),
    ],
)
def test_a_tree_that_leaves_its_arrays_is_refused(field, value, fault, tmp_path):
    forest = ensemble.RandomForestRegressor(2, max_depth=2).fit(X, PRICE)
    getattr(forest[1].tree_, field)[0] = value
    assert_fails_a_check(make_pipeline(StandardScaler(), forest), tmp_path, fault)


@pytest.mark.parametrize(
    ("field", "fault"),
    [("left", "not joined"), ("feature_idx", "out of range"), ("bitset_idx", "set of")],
)
def test_a_histogram_tree_that_leaves_its_arrays_is_refused(field, fault, tmp_path):
    model = histogram_boosting().fit(MIXED, TWO)
    nodes = model._predictors[0][0].nodes
    nodes[field][nodes["is_categorical"] == 1] = 1000
    assert_fails_a_check(model, tmp_path, fault)


def test_a_tree_that_would_get_unchecked_rows_is_refused(tmp_path):
    tree = DecisionTreeRegressor(max_depth=2).fit(X, PRICE)
    assert_fails_a_check(Pipeline([("tree", tree.tree_)]), tmp_path, "outside")
    tree._validate_X_predict = np.add
    assert_fails_a_check(tree, tmp_path, "hides _validate_X_predict")

    boosting = ensemble.GradientBoostingClassifier(n_estimators=2).fit(X, THREE)
    boosting.estimators_ = np.tile(boosting.estimators_, 2)
    assert_fails_a_check(boosting, tmp_path, "scores do not fit")
    boosting.n_features_in_ = 1
    assert_fails_a_check(boosting, tmp_path, "another number of features")
