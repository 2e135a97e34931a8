"""Under `Gaussian`, a linear model's values come from one matrix, or it is called."""

import pickle

import numpy as np
import pandas as pd
import pytest
from brute import game_of_rows, matrices
from sklearn import ensemble as en
from sklearn import preprocessing as pre
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

import shapbook as sb
from shapbook.methods.specific import gaussian_linear
from shapbook.textbook.exact import shapley_value

pytestmark = pytest.mark.filterwarnings("error:shapbook", "error::RuntimeWarning")


def correlated(n_columns, seed=0):
    rng = np.random.default_rng(seed)
    cells = rng.normal(size=(200, 3)) @ rng.normal(size=(3, n_columns))
    cells = (cells + rng.normal(size=cells.shape)) * rng.uniform(0.1, 9, n_columns) + 5
    target = cells @ (rng.normal(size=n_columns) / cells.std(axis=0))
    return pd.DataFrame(cells).add_prefix("x"), target


X, y = correlated(5)
X = X.set_axis(list("dbeac"), axis=1)
ROWS = X[:3]
WIDE, WIDE_Y = correlated(16)
WIDE_MODEL = Ridge().fit(WIDE, WIDE_Y)


def is_read(e):
    return e.details["estimator"].startswith("conditional linear SHAP")


def worths_at_conditional_means(function, rows, table, players):
    """(rows, coalitions, outputs), for `players` that are lists of columns."""
    mean, covariance = table.mean(), table.cov()
    worths = []
    for bits in range(2 ** len(players)):
        known = [c for j, player in enumerate(players) if bits >> j & 1 for c in player]
        inverse = (
            np.linalg.pinv(covariance.loc[known, known], 1e-10) if known else np.eye(0)
        )
        slopes = inverse @ covariance.loc[known].to_numpy()
        shifts = (rows[known] - mean[known]).to_numpy(float) @ slopes
        filled = pd.DataFrame(mean.to_numpy() + shifts, rows.index, table.columns)
        filled[known] = rows[known].astype(float)
        worths.append(np.reshape(function(filled), (len(rows), -1)))
    return np.stack(worths, axis=1)


def assert_conditional(e, function, rows, table, atol=1e-7):
    players = [e.groups.get(name, [name]) for name in e.feature_names]
    worths = worths_at_conditional_means(function, rows, table, players)
    game = game_of_rows(worths, {j: 1 << j for j in range(len(players))})
    truth = np.stack([shapley_value(game, j) for j in game.players], axis=1)
    assert is_read(e) and e.method == "linear" and not e.stderr.any()
    np.testing.assert_allclose(e.values.reshape(truth.shape), truth, 0, atol)
    np.testing.assert_allclose(
        e.base_values.reshape(len(rows), -1), worths[:, 0], 0, atol
    )


BRANCHES = make_column_transformer(
    (pre.RobustScaler(), ["c", "d"]), (PCA(1), ["a", "c"]), remainder="passthrough"
)
AFFINE = {
    "bare": (Ridge(), y),
    "targets": (Ridge(), np.c_[y, X.a]),
    "log-odds": (LogisticRegression(), y > y.mean()),
    "classes": (LogisticRegression(max_iter=999), np.argsort(y) % 3),
    "scaled": (make_pipeline(SimpleImputer(), pre.StandardScaler(), Ridge()), y),
    "projected": (make_pipeline(pre.MinMaxScaler(), PCA(3, whiten=True), Ridge()), y),
    "selected": (make_pipeline(SelectKBest(f_regression, k=2), Ridge()), y),
    "branches": (make_pipeline(BRANCHES, Ridge()), y),
    "bagged": (en.BaggingRegressor(Ridge(), 3, max_features=3, random_state=0), y),
    "scaled target": (
        TransformedTargetRegressor(Ridge(), transformer=pre.StandardScaler()),
        y,
    ),
}


@pytest.mark.parametrize("name", AFFINE)
@pytest.mark.parametrize("groups", [None, {"pair": ["c", "d"]}])
def test_values_are_those_of_the_conditional_means(name, groups):
    model, target = AFFINE[name]
    model.fit(X, target)
    e = sb.explain(
        model, ROWS[list("abcde")], sb.Gaussian(X[list("ecabd")]), groups=groups
    )
    function = getattr(model, "decision_function", model.predict)
    assert_conditional(e, function, ROWS, X)


@pytest.mark.parametrize(("dtype", "atol"), [("int64", 1e-7), ("float32", 1e-4)])
def test_arrays_of_other_dtypes(dtype, atol):
    cells = (3 * X).to_numpy().astype(dtype)
    model = make_pipeline(pre.StandardScaler(), Ridge()).fit(cells, y)
    e = sb.explain(model, cells[:3], sb.Gaussian(cells))
    table = pd.DataFrame(cells, dtype=float).add_prefix("x")
    assert_conditional(e, lambda t: model.predict(t.to_numpy()), table[:3], table, atol)


def test_constant_and_collinear_columns():
    table = X.assign(a=X.b - 2 * X.c, e=4.0)
    model = Ridge().fit(X, y)
    rows = table[:3].assign(e=[4.0, 5.0, -1.0])
    assert_conditional(
        sb.explain(model, rows, sb.Gaussian(table)), model.predict, rows, table
    )
    # These rows break the relation between the columns.
    read = sb.explain(model, ROWS, sb.Gaussian(table))
    called = sb.explain(lambda t: model.predict(t), ROWS, sb.Gaussian(table))
    assert is_read(read)
    np.testing.assert_allclose(read.values, called.values, 0, 1e-4)


def test_interactions_and_owen_values():
    model = Ridge().fit(X, y)
    found = sb.explain_interactions(model, ROWS, sb.Gaussian(X))
    worths = worths_at_conditional_means(model.predict, ROWS, X, [[c] for c in X])
    assert is_read(found.explanation())
    truth = matrices(worths, 1 << np.arange(5))[..., 0]
    np.testing.assert_allclose(found.values, truth, 0, 1e-7)

    read, called = (
        sb.explain(f, ROWS, sb.Gaussian(X), hierarchy=[["a", "b"], ["c", "e"]])
        for f in (model, lambda t: model.predict(t))
    )
    assert is_read(read) and not is_read(called)
    np.testing.assert_allclose(read.values, called.values, 0, 1e-7)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (WIDE, {}),
        (WIDE.assign(x3=WIDE.x0 + WIDE.x1 - WIDE.x2, x7=1.0), {}),
        (WIDE, {"hierarchy": [["x0", "x9"]]}),
        (WIDE, {"groups": {"pair": ["x0", "x9"]}}),
    ],
    ids=["plain", "singular", "Owen", "groups"],
)
def test_standard_errors_cover_the_exact_values(table, options):
    def explain(**more):
        return sb.explain(WIDE_MODEL, table[:20], sb.Gaussian(table), **options, **more)

    exact = explain(budget=2**16)
    assert not exact.stderr.any()
    samples = [explain(seed=seed, budget=4000) for seed in range(15)]
    is_live = samples[0].stderr > 1e-9
    scores = np.array(
        [(e.values - exact.values)[is_live] / e.stderr[is_live] for e in samples]
    )
    assert is_live.mean() > 0.9 and 0.92 < (np.abs(scores) < 1.96).mean() < 0.98
    totals = samples[0].base_values + samples[0].values.sum(axis=1)
    np.testing.assert_allclose(totals, WIDE_MODEL.predict(table[:20]), 0, 1e-9)


def test_a_sampled_row_depends_on_the_seed_and_on_no_other_row():
    def explain(rows, **options):
        return sb.explain(WIDE_MODEL, rows, sb.Gaussian(WIDE), **options)

    rough = explain(WIDE[:30])
    precision = rough.stderr.max(axis=1) / np.abs(rough.values).max(axis=1)
    tol = float(np.median(precision))
    e = explain(WIDE[:30], tol=tol)
    assert (e.stderr.max(axis=1) <= tol * np.abs(e.values).max(axis=1)).all()
    for i in (precision.argmin(), precision.argmax()):
        alone = explain(WIDE.iloc[[i], ::-1], tol=tol)
        np.testing.assert_allclose(alone.values[0, ::-1], e.values[i], 0, 1e-12)
    assert np.abs(explain(WIDE[:30], seed=1).values - rough.values).min() > 0
    assert explain(WIDE[:30], budget=50_000).stderr.mean() < rough.stderr.mean() / 2
    with pytest.warns(UserWarning, match="budget ran out"):
        explain(WIDE[:1], tol=1e-6, budget=20_000)


@pytest.mark.parametrize(
    "step",
    [
        pre.MinMaxScaler(clip=True),
        pre.PowerTransformer(),
        pre.FunctionTransformer(lambda t: t.clip(-1e3, 1e3)),
        SimpleImputer(missing_values=0),
        make_column_transformer((pre.Binarizer(), ["a"]), remainder="passthrough"),
    ],
)
def test_a_step_that_may_bend_is_called(step):
    model = make_pipeline(step, Ridge()).fit(X, y)
    e = sb.explain(model, ROWS[:1], sb.Gaussian(X), budget=500)
    assert not is_read(e) and "not known to be affine" in e.details["why"]


def test_other_questions_are_answered_by_calls():
    model = LogisticRegression().fit(X, y > y.mean())
    normal = sb.Gaussian(X)
    pairs = sb.explain_interactions(
        WIDE_MODEL, WIDE[:1], sb.Gaussian(WIDE), budget=3000
    )
    results = [
        sb.explain(model, ROWS, sb.Gaussian(X, copula=True), budget=500),
        sb.explain(model, ROWS, normal, output="probability", budget=500),
        sb.explain(model, ROWS, normal, method="permutation", budget=500),
        sb.explain_loss(model, ROWS, [True, False, True], normal, budget=500),
        pairs.explanation(),
    ]
    assert not any(map(is_read, results))
    with pytest.raises(ValueError, match="cannot use missing"):
        sb.explain(model, ROWS.assign(a=np.nan), normal)


def test_a_model_that_we_misread_is_called():
    class Clipped(Ridge):
        def _decision_function(self, X):
            return super()._decision_function(X).clip(max=y.max() + 99)

    model = Clipped().fit(X, y)
    far = ROWS[:1] + 1e3 * np.sign(model.coef_)
    assert not is_read(sb.explain(model, far, sb.Gaussian(X), budget=500))


def test_a_matrix_that_is_too_large_to_hold_is_not_made(monkeypatch):
    model = Ridge().fit(WIDE, WIDE_Y)
    assert is_read(sb.explain(model, WIDE[:1], sb.Gaussian(WIDE)))
    monkeypatch.setattr(gaussian_linear, "_MAX_MATRIX_CELLS", 16**2 - 1)
    assert not is_read(sb.explain(model, WIDE[:1], sb.Gaussian(WIDE)))


def test_an_explainer_follows_its_model_and_can_be_pickled():
    model = make_pipeline(pre.StandardScaler(), Ridge()).fit(X, y)
    explainer = sb.Explainer(model, sb.Gaussian(X))
    changes = [
        lambda: np.negative(model[1].coef_, out=model[1].coef_),
        lambda: np.square(model[0].scale_, out=model[0].scale_),
        lambda: model.fit(X, X.e),
    ]
    for change in changes:
        explainer(ROWS)
        change()
        for each in (pickle.loads(pickle.dumps(explainer)), explainer):
            assert_conditional(each(ROWS), model.predict, ROWS, X)
