"""Sparse rows: the values of brute force, with the model always given sparse rows."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from brute import assert_values, brute_force
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer
from sklearn.svm import SVR
from xgboost import XGBClassifier, XGBRegressor

import shapbook as sb

RNG = np.random.default_rng(0)
# Here NaN stands for a cell that is not stored. Some of the stored ones are 0.
CELLS = RNG.choice([np.nan, np.nan, 0, 1, 2, -1.5], size=(300, 5))
FRAME = pd.DataFrame(CELLS).add_prefix("x")
ZEROS = np.nan_to_num(CELLS)
Y = ZEROS[:, 0] * ZEROS[:, 1] * ZEROS[:, 4] + 2 * np.isnan(CELLS[:, 2]) + ZEROS[:, 3]


def stored(frame):
    cells = np.asarray(frame)
    places = np.nonzero(~np.isnan(cells))
    return sparse.csr_matrix((cells[places], places), shape=cells.shape)


X = stored(FRAME)
FEW = {"n_estimators": 8, "max_depth": 3}
CAT = {"verbose": 0, "allow_writing_files": False}
MODELS = {
    "xgb": (XGBRegressor(n_jobs=1, **FEW), "predict", "tree"),
    "xgb probability": (XGBClassifier(n_jobs=1, **FEW), "predict_proba", "tree"),
    "lightgbm": (LGBMRegressor(verbose=-1, n_jobs=1, **FEW), "predict", "tree"),
    "catboost": (CatBoostRegressor(**CAT, **FEW), "predict", "tree"),
    "forest": (RandomForestRegressor(3, random_state=0), "predict", "tree"),
    "boosting": (GradientBoostingClassifier(**FEW), "decision_function", "tree"),
    "ridge": (Ridge(), "predict", "linear"),
    "logistic": (LogisticRegression(), "predict_proba", "linear"),
    "selected": (
        make_pipeline(MaxAbsScaler(), SelectKBest(k=3), LogisticRegression()),
        "decision_function",
        "linear",
    ),
    "projected": (make_pipeline(TruncatedSVD(2), Ridge()), "predict", "linear"),
    "normalised": (make_pipeline(Normalizer(), Ridge()), "predict", "exact"),
    "svr": (SVR(), "predict", "exact"),
}


def fitted(name):
    model, answer, method = MODELS[name]
    model = clone(model) if name != "catboost" else model.copy()
    model.fit(X, Y if answer == "predict" else Y > 0.5)
    column = np.s_[:, 1] if answer == "predict_proba" else np.s_[:]
    output = "probability" if answer == "predict_proba" else "raw"
    return model, lambda t: getattr(model, answer)(stored(t))[column], output, method


@pytest.mark.parametrize("name", MODELS)
def test_models_keep_their_method_and_their_values(name):
    model, function, output, method = fitted(name)
    truth = brute_force(function, FRAME[:4], FRAME[-12:])
    for wish in ("auto", "exact"):
        e = sb.explain(model, X[:4], X[-12:], output=output, method=wish)
        assert e.method == (method if wish == "auto" else wish)
        assert_values(e, truth, 2e-6)
        np.testing.assert_allclose(e.predictions, function(FRAME[:4]), atol=1e-6)
    np.testing.assert_array_equal(e.data, ZEROS[:4])


@pytest.mark.parametrize("method", ["auto", "exact"])
@pytest.mark.parametrize("name", ["xgb", "logistic"])
def test_groups_hierarchies_weights_and_losses(name, method):
    model, function, output, _ = fitted(name)
    rows, weights = (X[:3], FRAME[:3]), np.arange(8.0)
    masker = sb.Marginal(X[-8:], weights)
    for options in [
        {"groups": {"ends": ["x4", "x0"]}},
        {"hierarchy": [["x0", "x3"], ["x1", "x2", "x4"]]},
    ]:
        e = sb.explain(model, rows[0], masker, output=output, method=method, **options)
        truth = brute_force(function, rows[1], FRAME[-8:], weights, **options)
        assert_values(e, truth, 2e-6)
    y = (Y[:3] > 0.5) * 1
    e = sb.explain_loss(model, rows[0], y, masker, loss="squared_error", method=method)
    truth = brute_force(
        function,
        rows[1],
        FRAME[-8:],
        weights,
        loss=lambda i, a: (a[..., 0] - y[i]) ** 2,
    )
    assert_values(e, truth, 1e-5)
    pairs = sb.explain_interactions(
        model, rows[0], masker, output=output, method=method
    )
    dense = sb.explain_interactions(function, rows[1], sb.Marginal(FRAME[-8:], weights))
    np.testing.assert_allclose(pairs.values, dense.values, atol=2e-6)


@pytest.mark.parametrize("method", ["auto", "exact"])
@pytest.mark.parametrize("name", ["xgb probability", "logistic", "lightgbm", "ridge"])
def test_columns_scattered_among_empty_ones(name, method):
    places, (model, answer, _) = np.array([31, 2, 100, 10, 9]), MODELS[name]

    def scattered(frame):
        cells = np.full((len(frame), 120), np.nan)
        cells[:, places] = frame
        return stored(cells)

    model = clone(model).fit(scattered(FRAME), Y if answer == "predict" else Y > 0.5)
    truth = brute_force(
        lambda t: getattr(model, answer)(scattered(t)).reshape(len(t), -1)[:, -1],
        FRAME[:3],
        FRAME[-9:],
    )
    output = "raw" if answer == "predict" else "probability"
    tables = scattered(FRAME[:3]), scattered(FRAME[-9:])
    e = sb.explain(model, *tables, output=output, method=method)
    assert_values(e[:, places], truth, 2e-6, names=list(FRAME))
    assert not np.delete(e.values, places, axis=1).any()


def test_tree_paths_agree_with_xgboost():
    from xgboost import DMatrix

    model = fitted("xgb")[0]
    expected = model.get_booster().predict(DMatrix(X[:9]), pred_contribs=True)
    e = sb.explain(model, X[:9], sb.TreePaths())
    np.testing.assert_allclose(e.values, expected[:, :-1], atol=1e-5)


def shuffled_with_repeats(matrix):
    cells = matrix.tocoo()
    order = np.tile(RNG.permutation(cells.nnz), 2)
    places = cells.row[order].astype(np.int64), cells.col[order].astype(np.int64)
    return sparse.coo_array((cells.data[order] / 2, places), shape=matrix.shape)


@pytest.mark.parametrize(
    "form",
    [
        sparse.csc_matrix,
        sparse.csr_array,
        sparse.lil_matrix,
        sparse.dok_array,
        shuffled_with_repeats,
        lambda matrix: matrix.astype(np.float32),
        lambda matrix: matrix.toarray(),
    ],
)
@pytest.mark.parametrize("method", ["tree", "exact"])
def test_any_form_gives_the_same(form, method):
    model = fitted("forest")[0]
    usual = sb.explain(model, X[:3], X[-9:]).values
    for rows, background in [(form(X[:3]), X[-9:]), (X[:3], form(X[-9:]))]:
        e = sb.explain(model, rows, background, method=method)
        np.testing.assert_allclose(e.values, usual, atol=1e-12)


def test_an_explainer_keeps_its_own_sparse_background():
    model, background = fitted("xgb")[0], X[-9:].copy()
    explainer = sb.Explainer(model, background)
    background.data[:] = 7
    usual = sb.explain(model, X[:3], X[-9:]).values
    for one in (explainer, pickle.loads(pickle.dumps(explainer))):
        np.testing.assert_array_equal(one(X[:3]).values, usual)


def test_what_cannot_serve_sparse_rows_says_so():
    model = fitted("ridge")[0]
    with pytest.raises(TypeError, match="plain background"):
        sb.Conditional(X)
    with pytest.raises(TypeError, match="Gaussian does not serve sparse"):
        sb.explain(model, X, sb.Gaussian(ZEROS))
    with pytest.raises(ValueError, match="X has 4 and the background 5"):
        sb.explain(model, X[:, :4], X)


def wide(rows, columns, per_row, seed=0):
    """Some columns are common and most are rare, as words are."""
    rng = np.random.default_rng(seed)
    places = (
        np.repeat(np.arange(rows), per_row),
        columns ** rng.random(rows * per_row) // 1,
    )
    cells = rng.random(rows * per_row), tuple(part.astype(int) for part in places)
    return sparse.csr_matrix(cells, shape=(rows, columns))


def squared(coefficients):
    """A model, and its values in closed form."""

    def model(rows):
        assert sparse.issparse(rows)
        return (rows @ coefficients) ** 2

    def values(row, background):
        ends = (row @ coefficients + background @ coefficients) / background.shape[0]
        return coefficients * (row.toarray()[0] * ends.sum() - background.T @ ends)

    return model, values


def test_a_black_box_pays_only_for_the_columns_that_differ():
    table, coefficients = wide(301, 20_000, 3), RNG.normal(size=20_000)
    model, values = squared(coefficients)
    e = sb.explain(model, table[0], table[1:])
    assert e.method == "exact" and e.details["counts"]["model_rows"] <= 300 * 62 + 1
    np.testing.assert_allclose(e.values[0], values(table[0], table[1:]), atol=1e-12)


@pytest.mark.parametrize("m", [1, 60, 3000])
def test_estimates_for_a_wide_black_box(m):
    table, coefficients = wide(m + 1, 20_000, 20), RNG.normal(size=20_000)
    model, values = squared(coefficients)
    e = sb.explain(model, table[0], table[1:], budget=30_000)
    truth, used = values(table[0], table[1:]), np.unique(table.indices)
    errors = np.abs(e.values[0] - truth)
    assert np.linalg.norm(errors) < 0.15 * np.linalg.norm(truth)
    assert np.mean(errors[used] <= 1.96 * e.stderr[0, used] + 1e-9) > 0.9
    assert not np.delete(e.values[0], used).any()
    np.testing.assert_allclose(e.base_values + e.values.sum(), e.predictions)
    assert e.details["counts"]["model_rows"] <= 30_000


@pytest.mark.parametrize("kind", ["ridge", "xgb", "function"])
def test_a_large_background_is_never_made_dense(kind):
    table = wide(20_000, 20_000, 8)  # 3.2 GB if dense.
    model = clone(MODELS.get(kind, MODELS["ridge"])[0])
    model.fit(table[:500], table[:500, 1:9].sum(axis=1).A1)
    model = model.predict if kind == "function" else model
    sb.explain(model, table[:1], table[:2], budget=5000)  # Compiling takes memory too.
    tracemalloc.start()
    e = sb.explain(model, table[:2], table, budget=5000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6 and e.values.any()
    np.testing.assert_allclose(e.base_values + e.values.sum(1), e.predictions, 0, 1e-5)


@pytest.mark.parametrize("m", [600, 3000])
def test_columns_of_unsampled_background_rows_are_not_confident_zeros(m):
    table, coefficients = (
        wide(m, 20_000, 20),
        np.random.default_rng(0).normal(size=20_000),
    )
    strong = np.flatnonzero(table.getnnz(axis=0) == 3)[:5]
    coefficients[strong] = 300
    e = sb.explain(lambda rows: rows @ coefficients, table[0], table, budget=12_000)
    truth = coefficients * (table[0].toarray()[0] - table.mean(axis=0).A1)
    misses = np.abs(e.values[0] - truth) / (e.stderr[0] + 1e-12)
    assert np.mean(misses[truth != 0] < 1.96) > 0.9 and misses.max() < 6


def test_a_probability_of_wide_trees_is_that_of_calling_them():
    table = wide(400, 200_000, 4)
    model = XGBClassifier(n_jobs=1, max_bin=4, **FEW).fit(
        table, table[:, 1:5].sum(1).A1 > 0.3
    )
    read = sb.explain(model, table[:2], table[-9:], output="probability")
    called = sb.explain(
        lambda rows: model.predict_proba(rows)[:, 1], table[:2], table[-9:]
    )
    assert (read.method, called.method) == (
        "tree",
        "exact",
    ) and read.values.max() > 0.01
    np.testing.assert_allclose(read.values, called.values, atol=1e-6)


def test_a_result_too_large_is_refused_before_the_work():
    table = wide(20_000, 20_000, 2)
    with pytest.raises(ValueError, match="3.0 GB.*at most 13,421 rows at a time"):
        sb.explain(lambda rows: pytest.fail("It was called."), table)
