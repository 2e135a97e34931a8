"""Kernel machines have exact values from their support vectors, or are called."""

import pickle

import numpy as np
import pandas as pd
import pytest
from brute import assert_values, brute_force, masked_answers, matrices
from scipy import sparse
from sklearn import ensemble as en
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from sklearn.tree import DecisionTreeRegressor

import shapbook as sb
from shapbook.methods.specific import kernel_machine
from shapbook.solvers.estimators import KERNEL_QUADRATURE
from shapbook.solvers.product_kernel import count_node_pairs, integrate

pytestmark = pytest.mark.filterwarnings("error:shapbook", "error::RuntimeWarning")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(300, 5)), columns=list("dbeac"))
y = X.a * X.b + np.sin(2 * X.c) + X.d + 3
BOTH = np.c_[y, X.e * X.a]
TWO = y > 3
FOUR = np.digitize(y, [2, 3, 4])
ROWS, Z = X[-3:], X[:6]
WEIGHTS = np.arange(6.0)


@pytest.fixture(params=["NumPy", "compiled"])
def either_loop(request, monkeypatch):
    least = 0 if request.param == "compiled" else np.inf
    monkeypatch.setattr(kernel_machine, "_MIN_COMPILED_WORK", least)


def is_read(e):
    return KERNEL_QUADRATURE.name in e.details["estimator"]


def raw(model):
    return getattr(model, "decision_function", None) or model.predict


def process(kernel, **options):
    return GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None, **options)


def named(*models):
    return [(f"m{i}", model) for i, model in enumerate(models)]


READ = {
    "SVC": (SVC(), TWO),
    "NuSVC": (NuSVC(gamma="auto"), TWO),
    "one against one": (SVC(decision_function_shape="ovo"), FOUR),
    "one against the rest": (OneVsRestClassifier(SVC()), FOUR),
    "SVR": (SVR(C=100), y),
    "NuSVR": (NuSVR(gamma=3), y),
    "OneClassSVM": (OneClassSVM(), None),
    "ridge": (KernelRidge(kernel="rbf"), y),
    "laplacian": (KernelRidge(kernel="laplacian", gamma=0.4), BOTH),
    "process": (process(None), y),
    "process of sums": (
        process(
            2 * RBF([1, 2, 3, 4, 5]) * RBF(2) + (RBF(0.7) + 3) * 0.5 + WhiteKernel()
        ),
        y,
    ),
    "normalised process": (process(RBF(2), normalize_y=True), BOTH),
    "scaled": (make_pipeline(StandardScaler(), SVC()), TWO),
    "selected": (make_pipeline(SelectKBest(f_regression, k=3), SVR()), y),
    "a user's step": (make_pipeline(FunctionTransformer(lambda t: t**3), SVR()), y),
    "bagged": (en.BaggingRegressor(SVR(), 3, max_features=3, random_state=0), y),
    "targets": (MultiOutputRegressor(SVR()), BOTH),
    "scaled target": (
        TransformedTargetRegressor(SVR(), transformer=StandardScaler()),
        y,
    ),
}


@pytest.mark.usefixtures("either_loop")
@pytest.mark.parametrize("name", READ)
def test_values_are_those_of_every_coalition(name):
    model, target = READ[name]
    model.fit(X, target)
    e = sb.explain(model, ROWS[list("abcde")], sb.Marginal(Z, WEIGHTS))
    assert is_read(e) and e.method == "exact"
    assert_values(e, brute_force(raw(model), ROWS, Z, WEIGHTS), 1e-10)


@pytest.mark.parametrize("name", ["SVC", "laplacian", "selected", "process of sums"])
def test_interactions_of_groups(name):
    model, target = READ[name]
    model.fit(X, target)
    groups = {"pair": ["c", "d"]}
    found = sb.explain_interactions(model, ROWS, Z, groups=groups)
    e = found.explanation()
    bit, answers = masked_answers(raw(model), ROWS, Z, groups)
    truth = matrices(answers.mean(axis=2), [bit[name] for name in e.feature_names])
    assert is_read(e)
    np.testing.assert_allclose(found.values.reshape(truth.shape), truth, 0, 1e-10)


@pytest.mark.usefixtures("either_loop")
@pytest.mark.parametrize("last", [SVR(), KernelRidge(kernel="rbf")])
@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_categories_gaps_and_groups(last, sparse_threshold):
    table = X.assign(a=X.a.mask(X.b > 0), e=np.array(list("pqr"), object)[FOUR % 3])
    encode = make_column_transformer(
        (OneHotEncoder(), ["e"]),
        remainder=SimpleImputer(add_indicator=True),
        sparse_threshold=sparse_threshold,
    )
    model = make_pipeline(encode, last).fit(table, y)
    rows, background = table[-3:], table.iloc[[0, 1, 1, 2, 3]]
    groups = {"pair": ["e", "d"]}
    e = sb.explain(model, rows, background, groups=groups)
    assert is_read(e)
    assert_values(e, brute_force(model.predict, rows, background, None, groups), 1e-10)


@pytest.mark.parametrize(
    ("other", "method"),
    [(Ridge(), "linear"), (DecisionTreeRegressor(max_depth=3), "tree")],
)
def test_a_mixture_has_the_label_of_its_other_members(other, method):
    model = en.StackingRegressor(named(SVR(), other), cv=2).fit(X, y)
    e = sb.explain(model, ROWS, Z)
    assert is_read(e) and e.method == method
    assert_values(e, brute_force(model.predict, ROWS, Z), 1e-9)


def test_a_group_may_hold_all_that_a_step_mixes():
    project = make_column_transformer((PCA(1), ["a", "c"]), remainder="passthrough")
    model = make_pipeline(project, SVR()).fit(X, y)
    groups = {"pair": ["a", "c"]}
    e = sb.explain(model, ROWS, Z, groups=groups)
    assert is_read(e)
    assert_values(e, brute_force(model.predict, ROWS, Z, None, groups), 1e-10)


def test_another_member_may_have_a_link():
    model = en.StackingClassifier(named(SVC(), LogisticRegression()), cv=2).fit(X, TWO)
    e = sb.explain(model, ROWS, Z)
    truth = brute_force(model.predict_proba, ROWS, Z)
    assert_values(e, {name: values[:, 1] for name, values in truth.items()}, 1e-9)


@pytest.mark.usefixtures("either_loop")
@pytest.mark.parametrize("gamma", [1e-3, 1, 1e4])
def test_far_outliers_and_sharp_kernels(gamma):
    model = SVR(gamma=gamma, C=1e3).fit(X[:60], y[:60])
    rows = X[6:9].copy()
    rows.iloc[0, 1] = 1e9
    background = Z.copy()
    background.iloc[0, 1:3] = [-1e12, 50]
    e = sb.explain(model, rows, background)
    assert is_read(e)
    assert_values(e, brute_force(model.predict, rows, background), 1e-9)


def test_a_large_mean_costs_no_digits():
    table = X + 1e9
    model = KernelRidge(kernel="laplacian", gamma=0.3).fit(table, y)
    e = sb.explain(model, table[-3:], table[:6])
    assert is_read(e)
    assert_values(e, brute_force(model.predict, table[-3:], table[:6]), 1e-11)


def test_a_kernel_that_the_model_itself_rounds_away_is_called():
    table = X.assign(d=1.7e9 + 1e6 * X.d)  # Seconds since 1970.
    model = KernelRidge(kernel="rbf").fit(table, y)
    assert not is_read(sb.explain(model, table[-3:], table[:6]))
    assert is_read(sb.explain(SVR().fit(table, y), table[-3:], table[:6]))


def test_a_model_in_32_bits():
    table = X.astype("float32")
    model = KernelRidge(kernel="rbf").fit(table, y.astype("float32"))
    e = sb.explain(model, table[-3:], table[:6])
    assert is_read(e)
    assert_values(e, brute_force(model.predict, table[-3:], table[:6]), 1e-5)


def test_no_support_vectors():
    e = sb.explain(SVR(epsilon=100).fit(X, y), ROWS, Z)
    assert not e.values.any()


def values_by_convolution(a, b):
    """One product game's values, from the sums of its worths by coalition size."""
    values = []
    for i in range(len(a)):
        mean_by_size = np.ones(1)
        for n, j in enumerate(np.delete(np.arange(len(a)), i), 1):
            share = np.arange(n + 1) / n  # Of the coalitions of a size that hold j.
            with_j = a[j] * share * np.r_[0, mean_by_size]
            mean_by_size = with_j + b[j] * (1 - share) * np.r_[mean_by_size, 0]
        values.append((a[i] - b[i]) * mean_by_size.mean())
    return np.array(values)


@pytest.mark.parametrize("width", [1e-4, 0.01, 0.1, 1, 100])
@pytest.mark.parametrize("row_is_the_vector", [False, True])
def test_few_nodes_leave_only_rounding(width, row_is_the_vector):
    exponents = width * np.random.default_rng(1).normal(size=(2, 120)) ** 2
    exponents[0] *= not row_is_the_vector
    a, b = np.exp(-exponents.clip(max=250))
    present, absent = a.reshape(1, -1, 1), b.reshape(1, -1, 1)
    (n_pairs,) = count_node_pairs(present, absent)
    values = integrate(present, absent, np.ones(1), np.ones((1, 1)), n_pairs, False)
    error = np.abs(values.ravel() - values_by_convolution(a, b)).max()
    assert n_pairs < 30 and error <= 1e-14 * np.maximum(a, b).prod()


@pytest.mark.usefixtures("either_loop")
def test_a_wide_row_does_not_depend_on_the_others():
    table = np.random.default_rng(2).normal(size=(12, 40))
    model = KernelRidge(kernel="rbf", gamma=0.02).fit(table[:3], [1, -2, 3])
    rows = np.vstack([table[3], 30 * table[4], table[0]])
    e = sb.explain(model, rows, table[-1:])
    for row, values in zip(rows, e.values, strict=True):
        factors = [np.exp(-0.02 * (x - table[:3]) ** 2) for x in (row, table[-1])]
        truth = model.dual_coef_ @ np.array([*map(values_by_convolution, *factors)])
        np.testing.assert_allclose(values, truth, 0, 1e-14)
        alone = sb.explain(model, row[None], table[-1:])
        np.testing.assert_allclose(alone.values[0], values, 0, 1e-16)


def test_many_tasks_in_threads(monkeypatch):
    model = SVR().fit(X, y)
    whole = sb.explain(model, X[:70], X[:20], method="exact")
    monkeypatch.setattr(kernel_machine, "SCRATCH_CELLS", 2000)
    monkeypatch.setattr(kernel_machine, "_VECTORS_PER_TASK", 50)
    monkeypatch.setattr(kernel_machine, "_MIN_COMPILED_WORK", 0)
    one, two = (sb.explain(model, X[:70], X[:20], n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(one.values, two.values)
    np.testing.assert_allclose(one.values, whole.values, 0, 1e-12)


CALLED = {
    "poly": (SVR(kernel="poly"), y),
    "callable": (KernelRidge(kernel=lambda u, v: np.exp(-np.abs(u - v).max())), y),
    "votes": (SVC(), FOUR),
    "Matern": (process(RBF() + Matern()), y),
    "dot product": (process(RBF() * DotProduct()), y),
    "PCA": (make_pipeline(PCA(3), SVR()), y),
    "a user's mixing step": (
        make_pipeline(FunctionTransformer(lambda t: t.cumsum(axis=1)), SVR()),
        y,
    ),
    "link": (
        TransformedTargetRegressor(SVR(), func=np.sinh, inverse_func=np.arcsinh),
        y,
    ),
}


@pytest.mark.parametrize("name", CALLED)
def test_other_models_are_called(name):
    model, target = CALLED[name]
    model.fit(X[:25], target[:25])
    e = sb.explain(model, ROWS[:1], Z[:2])
    assert not is_read(e)
    assert_values(e, brute_force(raw(model), ROWS[:1], Z[:2]), 1e-10)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # For `probability`.
@pytest.mark.parametrize(
    "make",
    [
        lambda: SVC(probability=True, random_state=0),
        lambda: CalibratedClassifierCV(SVC(), cv=2),
        lambda: GaussianProcessClassifier(optimizer=None),
    ],
)
def test_probabilities_are_called(make):
    model = make().fit(X[:60], TWO[:60])
    e = sb.explain(model, ROWS, Z)
    assert not is_read(e)
    assert_values(e, brute_force(lambda t: model.predict_proba(t)[:, 1], ROWS, Z), 1e-9)


def test_other_questions_are_answered_by_calls():
    model = SVR().fit(X.to_numpy(), y)
    rows, background = ROWS.to_numpy(), Z.to_numpy()
    results = [
        sb.explain(model, rows, background, hierarchy=[["x0", "x1"]]),
        sb.explain_loss(model, rows, y[-3:], background),
        sb.explain(model, rows, sb.Gaussian(X.to_numpy()), budget=500),
        sb.explain(model, rows, background, method="exact"),
        sb.explain(model, rows, background, method="kernel"),
        sb.explain(
            SVR().fit(sparse.csr_matrix(X), y),
            *map(sparse.csr_matrix, (rows, background)),
        ),
    ]
    assert not any(map(is_read, results))
    with pytest.raises(ValueError, match="not a linear model"):
        sb.explain(model, rows, background, method="linear")


def test_a_budget_leaves_it_exact_and_a_huge_background_is_sampled():
    table = np.random.default_rng(3).normal(size=(40_000, 20))
    model = SVR().fit(table[:5], table[:5, 0])
    assert is_read(sb.explain(model, table[:1], table[:50], budget=100, tol=0.1))
    assert not is_read(sb.explain(model, table[:1], table, budget=2000))


def test_a_model_that_we_misread_is_called():
    model = SVR().fit(X, y)
    model.dual_coef_ = 1.001 * model.dual_coef_  # It predicts from a private copy.
    e = sb.explain(model, ROWS, Z)
    assert not is_read(e)
    assert_values(e, brute_force(model.predict, ROWS, Z), 1e-10)


def test_an_explainer_follows_its_model_and_can_be_pickled():
    model = KernelRidge(kernel="rbf").fit(X, y)
    explainer = sb.Explainer(model, Z)
    changes = [
        lambda: model.set_params(gamma=0.7),
        lambda: np.negative(model.dual_coef_, out=model.dual_coef_),
        lambda: model.fit(X, X.e),
    ]
    for change in changes:
        explainer(ROWS)
        change()
        for each in (pickle.loads(pickle.dumps(explainer)), explainer):
            e = each(ROWS)
            assert is_read(e)
            assert_values(e, brute_force(model.predict, ROWS, Z), 1e-10)
