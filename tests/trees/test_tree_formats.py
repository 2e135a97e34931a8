"""Every kind of tree model, through every kernel, against brute force."""

import pickle
from functools import cache

import catboost
import numpy as np
import pandas as pd
import pytest
import tree_settings
import xgboost
from brute import assert_values, brute_force
from tree_cases import brute, build, split

import shapbook as sb
from shapbook.trees import shallow as tables
from shapbook.trees.deep_trees import scheduling

NAMES = [name for name in tree_settings.BUILDERS if name != "lgb_linear_tree"]
fitted = cache(build)
pytestmark = pytest.mark.filterwarnings("ignore:.*XGBRFClassifier. is deprecated")


def by_kernels(monkeypatch, model, rows, background):
    """The explanation from stored tables, row pairs, temporary tables, and a mix."""
    yield sb.explain(model, rows, background, method="tree")
    monkeypatch.setattr(tables, "MAX_CELLS", -1)
    ways = [[0]] if isinstance(background, sb.TreePaths) else [[0], [1], [0, 1]]
    for by_table in ways:

        def forced(leaves, n, m, by_table=by_table):
            has_table = np.resize(by_table, len(leaves["depth"]))
            return 1 + 1e3 * has_table, 1 + 1e3 * (1 - has_table)

        monkeypatch.setattr(scheduling, "_value_costs", forced)
        yield sb.explain(model, rows, background, method="tree")


@pytest.mark.parametrize("name", NAMES)
def test_values_equal_brute_force(name, monkeypatch):
    _, model, X, raw = fitted(name)
    rows, background = split(X)
    values, base = brute(raw, rows, background)
    size = np.abs(raw(X)).max()
    rounding = (2e-6 if name.startswith("xgb") else 1e-12) * size
    for e in by_kernels(monkeypatch, model, rows, background):
        assert e.values.shape == values.shape or values.shape[2:] == (1,)
        assert np.abs(e.values - values.reshape(e.values.shape)).max() <= rounding
        assert np.abs(e.base_values - base).max() <= rounding
        assert not e.stderr.any()


def plain_path_values(tree, x):
    def worth(present, node=0):
        left, right = tree.children_left[node], tree.children_right[node]
        if left < 0:
            return tree.value[node, 0, 0]
        if (j := tree.feature[node]) in present:
            missing_left = np.isnan(x[j]) and tree.missing_go_to_left[node]
            goes_left = missing_left or x[j] <= tree.threshold[node]
            return worth(present, left if goes_left else right)
        cover = tree.weighted_n_node_samples
        return sum(cover[c] * worth(present, c) for c in (left, right)) / cover[node]

    return sb.shapley(sb.Game(range(len(x)), worth)).to_numpy()


def own_path_values(name, model, rows):
    """Path-dependent values worked out independently: (rows, features[, outputs])."""
    if name.startswith("sk"):
        members = getattr(model, "estimators_", [model])
        X = rows.to_numpy(np.float32)
        by_member = [[plain_path_values(m.tree_, x) for x in X] for m in members]
        return np.mean(by_member, axis=0)
    if name.startswith("xgb"):
        data = xgboost.DMatrix(rows, enable_categorical=True)
        native = model.get_booster().predict(data, pred_contribs=True)
    elif name.startswith("lgb"):
        native = model.predict(rows, pred_contrib=True)
    else:
        pool = catboost.Pool(rows, cat_features=model.get_cat_feature_indices())
        native = model.get_feature_importance(pool, type="ShapValues")
    native = np.reshape(native, (len(rows), -1, rows.shape[1] + 1))[:, :, :-1]
    return native[:, 0] if native.shape[1] == 1 else native.transpose(0, 2, 1)


@pytest.mark.parametrize(
    "name",
    [
        "sk_tree_nan_weights",
        "sk_tree_deep",
        "sk_large_offset",
        "sk_single_leaf",
        "sk_pruned_zero_weights",
        "xgb_binary_nan_base_score",
        "xgb_categorical",
        "xgb_dart",
        "xgb_pruned",
        "xgb_parallel_multiclass",
        "xgb_leaf_wise",
        "lgb_categorical",
        "lgb_zero_as_missing",
        "lgb_multiclass",
        "lgb_dart",
        "cat_binary",
        "cat_one_hot",
        "cat_multiclass",
        "cat_counters",
    ],
)
def test_path_values_equal_the_librarys_own(name, monkeypatch):
    _, model, X, _ = fitted(name)
    native = own_path_values(name, model, X[:6])
    rounding = 1e-5 if name.startswith("xgb") else 1e-9
    for e in by_kernels(monkeypatch, model, X[:6], sb.TreePaths()):
        np.testing.assert_allclose(e.values, native, rtol=0, atol=rounding)


@pytest.mark.parametrize("name", NAMES)
def test_path_values_agree_between_kernels(name, monkeypatch):
    if name.startswith("xgb") and "vector" in name:
        pytest.importorskip("xgboost", "3.2", reason="it must store training counts")
    _, model, X, raw = fitted(name)
    tabled, integrated = by_kernels(monkeypatch, model, X[:12], sb.TreePaths())
    rounding = 1e-12 * np.abs(raw(X)).max()
    assert np.abs(tabled.values - integrated.values).max() <= rounding


@pytest.mark.parametrize(
    "name", ["sk_hgb_categorical", "xgb_categorical", "lgb_categorical", "cat_counters"]
)
def test_a_prepared_explainer_can_be_pickled(name):
    _, model, X, _ = fitted(name)
    explainer = sb.Explainer(model, X)
    before = explainer(X[:5])
    after = pickle.loads(pickle.dumps(explainer))(X[:5])
    assert after.method == "tree"
    np.testing.assert_array_equal(after.values, before.values)


@pytest.mark.parametrize("paths", [False, True])
def test_a_ranker_with_its_qid_column(paths):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(90, 3)), columns=list("abc"))
    X.insert(1, "qid", np.arange(90) // 30)
    model = xgboost.XGBRanker(n_estimators=5, n_jobs=1).fit(X, (X.a * X.b > X.c) * 1)
    e = sb.explain(model, X[:3], sb.TreePaths() if paths else X[-9:], method="tree")
    assert not e.to_frame()["qid"].any()
    if paths:
        without = sb.explain(model, X[:3].drop(columns="qid"), sb.TreePaths())
        np.testing.assert_allclose(e.to_frame()[list("abc")], without.values)
    else:
        assert_values(e, brute_force(model.predict, X[:3], X[-9:]), 1e-6)
