"""SHAP values of ONNX tree ensembles: random ones, and files from the converters."""

import catboost
import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
import xgboost
from brute import assert_values, brute_force
from onnx_nodes import (
    N_COLUMNS,
    edge_rows,
    graph_of,
    ml_node,
    session_of,
    trees_by_id,
)
from sklearn import ensemble

import shapbook as sb

NAMES = [f"x{j}" for j in range(N_COLUMNS)]


def loaded(model, tmp_path):
    onnx.save(model, tmp_path / "model.onnx")
    return sb.load_model(tmp_path / "model.onnx")


def scores_of(model):
    """The function from a table to onnxruntime's scores; of two classes, the second."""
    session = session_of(model)
    (given,) = session.get_inputs()
    dtype = np.float64 if "double" in given.type else np.float32

    def scores(table):
        answer = session.run(None, {given.name: np.asarray(table, dtype)})[-1]
        answer = pd.DataFrame(answer).to_numpy(np.float64)
        return answer[:, 1:] if answer.shape[1] == 2 else answer

    return scores


def assert_exact(model, X, Z, tmp_path, output, atol=5e-6):
    e = sb.explain(loaded(model, tmp_path), X, Z, output=output, method="tree")
    frames = [pd.DataFrame(rows, columns=NAMES) for rows in (X, Z)]
    assert_values(e, brute_force(scores_of(model), *frames), atol, NAMES)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [1, 40])  # Few rows take another kernel.
@pytest.mark.parametrize("seed", range(3))
def test_random_regressors(seed, n_rows, dtype, tmp_path):
    rng = np.random.default_rng(seed)
    trees = trees_by_id(rng, "target", lambda tree: [tree % 3])
    model = graph_of(ml_node("TreeEnsembleRegressor", n_targets=3, **trees), dtype)
    X = edge_rows(rng, n_rows, dtype)
    assert_exact(model, X, edge_rows(rng, 12, dtype), tmp_path, "prediction")


@pytest.mark.parametrize(
    ("n_classes", "class_ids", "transform"),
    [
        (2, [0], "LOGISTIC"),
        (2, [1], "LOGISTIC"),
        (2, [0, 1], "LOGISTIC"),
        (2, [0, 1], "SOFTMAX"),
        (3, [0, 1, 2], "SOFTMAX"),
        (3, [0, 1, 2], "LOGISTIC"),
    ],
)
def test_random_classifiers(n_classes, class_ids, transform, tmp_path):
    rng = np.random.default_rng(4)
    node = ml_node(
        "TreeEnsembleClassifier",
        classlabels_int64s=range(n_classes),
        post_transform=transform,
        **trees_by_id(rng, "class", lambda tree: class_ids),
    )
    X, Z = np.split(edge_rows(rng, 16, np.float32), 2)
    assert_exact(graph_of(node), X, Z, tmp_path, "probability")


def random_regressor(**attributes):
    trees = trees_by_id(np.random.default_rng(0), "target", lambda tree: [0])
    return graph_of(
        ml_node("TreeEnsembleRegressor", n_targets=1, **trees, **attributes)
    )


def test_tree_paths_are_refused_for_lack_of_covers(tmp_path):
    X = edge_rows(np.random.default_rng(0), 5, np.float32)
    with pytest.raises(ValueError, match="no training counts"):
        sb.explain(loaded(random_regressor(), tmp_path), X, sb.TreePaths())


def test_the_largest_of_the_trees_is_called(tmp_path):
    model = random_regressor(aggregate_function="MAX")
    X, Z = np.split(edge_rows(np.random.default_rng(0), 16, np.float32), 2)
    e = sb.explain(loaded(model, tmp_path), X, Z)
    frames = [pd.DataFrame(rows, columns=NAMES) for rows in (X, Z)]
    assert e.method == "exact"
    assert_values(e, brute_force(scores_of(model), *frames), 1e-6, NAMES)


def training_data(n_classes):
    """Rows on a grid, with a category and missing values. No classes give numbers."""
    rng = np.random.default_rng(0)
    X = np.round(rng.normal(size=(400, N_COLUMNS)), 1).astype(np.float32)
    X[:, 0] = rng.integers(40, size=len(X))
    y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3]
    X[rng.random(X.shape) < 0.1] = np.nan
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    return X, y


def from_booster(fitted, name):
    tools = pytest.importorskip("onnxmltools", exc_type=ImportError)
    tensor = tools.convert.common.data_types.FloatTensorType([None, N_COLUMNS])
    return getattr(tools, f"convert_{name}")(fitted, initial_types=[("x", tensor)])


def from_xgboost(X, y, kind, tmp_path):
    fitted = getattr(xgboost, f"XGB{kind}")(n_estimators=8, n_jobs=1).fit(X, y)
    return fitted, from_booster(fitted, "xgboost")


def from_lightgbm(X, y, kind, tmp_path):
    small = {"min_data_per_group": 5, "cat_smooth": 1, "min_child_samples": 5}
    fitted = getattr(lightgbm, f"LGBM{kind}")(
        n_estimators=8, n_jobs=1, verbose=-1, **small
    )
    fitted.fit(X, y, categorical_feature=[0])
    model = from_booster(fitted, "lightgbm")
    assert b"BRANCH_EQ" in model.SerializeToString()
    return fitted, model


def from_catboost(X, y, kind, tmp_path):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    fitted = getattr(catboost, f"CatBoost{kind}")(8, depth=4, **quiet).fit(X, y)
    fitted.save_model(str(tmp_path / "catboost.onnx"), format="onnx")
    return fitted, onnx.load(tmp_path / "catboost.onnx")


def from_scikit_learn(name, **options):
    def convert(X, y, kind, tmp_path):
        skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
        fitted = getattr(ensemble, name + kind)(random_state=0, **options).fit(X, y)
        return fitted, skl2onnx.to_onnx(fitted, X[:1], target_opset=17)

    return convert


CONVERTERS = {
    "xgboost": from_xgboost,
    "lightgbm": from_lightgbm,
    "catboost": from_catboost,
    "forest": from_scikit_learn("RandomForest", n_estimators=5),
    "histograms": from_scikit_learn("HistGradientBoosting", max_iter=8),
}


def rows_on_thresholds(model, X):
    """Rows of X, with half of their cells moved onto a threshold of their column."""
    rng = np.random.default_rng(1)
    (node,) = [node for node in model.graph.node if node.op_type.startswith("Tree")]
    lists = {attribute.name: attribute for attribute in node.attribute}
    thresholds = np.array(lists["nodes_values"].floats)
    columns = np.array(lists["nodes_featureids"].ints)
    moved = [rng.choice(thresholds[columns == j], len(X)) for j in range(N_COLUMNS)]
    return np.where(rng.random(X.shape) < 0.5, X, np.transpose(moved)).astype(X.dtype)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("library", CONVERTERS)
def test_files_from_the_converters(library, n_classes, tmp_path):
    X, y = training_data(n_classes)
    kind = "Classifier" if n_classes else "Regressor"
    fitted, model = CONVERTERS[library](X, y, kind, tmp_path)

    output = "probability" if n_classes else "prediction"
    rows, background = np.split(rows_on_thresholds(model, X[:16]), 2)
    assert_exact(model, rows, background, tmp_path, output)

    # Converters round the thresholds, and skl2onnx ignores a forest's rule for NaN.
    # So the fitted model is the same only away from both.
    clear = X[~np.isnan(X).any(axis=1)][:30] + np.float32([0, 0.013, 0.013, 0.013])
    e = sb.explain(loaded(model, tmp_path), clear[:10], clear[10:])
    native = sb.explain(fitted, clear[:10], clear[10:])
    assert (e.method, e.scale) == ("tree", native.scale)
    np.testing.assert_allclose(e.values, native.values, 0, 1e-5)
    np.testing.assert_allclose(e.base_values, native.base_values, 0, 1e-5)


@pytest.mark.filterwarnings("ignore:.*may merge by mistake")
@pytest.mark.parametrize(("first_weight", "method"), [(0.0, "exact"), (0.5, "tree")])
def test_equality_tests_that_onnxruntime_merges_by_mistake(first_weight, method):
    """Leaves 3 and 5 look equal to it if their first weights are.

    Only a masked row reaches leaf 5, so no check of the real rows can tell.
    """
    node = ml_node(
        "TreeEnsembleClassifier",
        classlabels_int64s=[0, 1, 2],
        nodes_treeids=[0] * 7,
        nodes_nodeids=list(range(7)),
        nodes_modes=["BRANCH_LEQ", "LEAF", *["BRANCH_EQ", "LEAF"] * 2, "LEAF"],
        nodes_featureids=[0, 0, 1, 0, 1, 0, 0],
        nodes_values=[0.0, 0.0, 1.0, 0.0, 2.0, 0.0, 0.0],
        nodes_truenodeids=[1, 0, 3, 0, 5, 0, 0],
        nodes_falsenodeids=[2, 0, 4, 0, 6, 0, 0],
        class_treeids=[0] * 12,
        class_nodeids=np.repeat([1, 3, 5, 6], 3).tolist(),
        class_ids=[0, 1, 2] * 4,
        class_weights=[1.0, 0, 0, 0, 1, 0, first_weight, 0, 1 - first_weight, 1, 0, 0],
    )
    model = graph_of(node, np.float32)
    zeros = pd.DataFrame(0.0, [0], NAMES)
    X = zeros.assign(x0=1.0)
    Z = zeros.assign(x1=2.0)
    e = sb.explain(model, X, Z)
    assert_values(e, brute_force(scores_of(model), X, Z), 1e-6, NAMES)
    assert e.method == method
