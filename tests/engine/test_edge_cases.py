"""Small inputs, each standing for a kind of quiet fault."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import shapbook as sb

METHODS = ["auto", "exact", "permutation", "kernel"]
every_method = pytest.mark.parametrize("method", METHODS)


def total(rows):
    return np.asarray(rows, dtype=float).sum(axis=1)


def curved(rows):
    return rows["a"] * rows["b"] + np.sin(rows["c"] * rows["d"] * rows["a"])


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(30, 4)), columns=list("abcd"))


@every_method
@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame])
@pytest.mark.parametrize(
    ("row", "background", "expected"),
    [
        ([20240131, 1], [20240101, 0], [30, 1]),
        ([0.9, 0.4], [0, 0], [0.9, 0.4]),
        ([1, 1], [0.25, 0.5], [0.75, 0.5]),
        ([True, False], [0.25, 0.5], [0.75, -0.5]),
        ([1] * 15, [0] * 15, [1] * 15),
        ([7], [3], [4]),
        ([2, 3], [2, 3], [0, 0]),
    ],
)
def test_sums(method, wrap, row, background, expected):
    e = sb.explain(total, wrap([row]), wrap([background]), method=method)
    np.testing.assert_allclose(e.values[0], expected, atol=1e-9)


def test_a_model_can_tell_zero_from_minus_zero():
    e = sb.explain(lambda t: np.copysign(1, t[:, 0]) + t[:, 1], [0.0, 1], [-0.0, 0])
    assert e.values.tolist() == [[2, 1]]


@every_method
def test_the_whole_background_counts(method):
    background = np.random.default_rng(0).normal(size=(500, 6))
    budget = None if method == "exact" else 600
    e = sb.explain(total, np.ones(6), background, method=method, budget=budget)
    assert e.base_values[0] == pytest.approx(total(background).mean(), abs=1e-12)
    assert e.base_values[0] + e.values.sum() == pytest.approx(6)


@pytest.mark.parametrize("masker", [sb.Marginal, sb.Conditional, sb.Gaussian])
@pytest.mark.parametrize("method", ["auto", "permutation", "kernel"])
def test_the_order_of_columns_changes_nothing(table, method, masker):
    options = {"method": method, "budget": 300}
    usual = sb.explain(curved, table[:2], masker(table), **options).to_frame()
    for rows, background in [("abcd", "dbac"), ("cadb", "abcd")]:
        e = sb.explain(
            curved, table[list(rows)][:2], masker(table[list(background)]), **options
        )
        assert e.feature_names == list(rows)
        np.testing.assert_allclose(e.to_frame()[list("abcd")], usual, atol=1e-7)


@every_method
@pytest.mark.parametrize("as_array", [False, True])
def test_a_model_may_spoil_its_input(table, method, as_array):
    def vandal(rows):
        answer = total(rows) ** 2
        rows *= 0
        return answer

    data = table.to_numpy().copy() if as_array else table
    before = data.copy()
    e = sb.explain(vandal, data[:3], data, method=method)
    calm = sb.explain(lambda rows: total(rows) ** 2, data[:3], data, method=method)
    np.testing.assert_array_equal(e.values, calm.values)
    np.testing.assert_array_equal(data, before)
    np.testing.assert_array_equal(e.data, before[:3])


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda t: np.full(len(t), np.nan), "NaN"),
        (lambda t: np.where(t["a"] == t["b"], np.inf, 0), "infinity"),
        (lambda t: np.zeros(len(t) + 1), "rows"),
    ],
)
def test_bad_answers_are_named(model, words):
    with pytest.raises(ValueError, match=words):
        sb.explain(model, {"a": 1, "b": 0}, {"a": 0, "b": 1})


def test_the_models_own_error_comes_through(table):
    with pytest.raises(KeyError, match="nowhere"):
        sb.explain(lambda t: t["nowhere"], table)


def test_a_fickle_model_is_refused(table):
    rng = np.random.default_rng(0)
    for model in [lambda t: rng.normal(size=len(t)), lambda t: t["a"] - t["a"].mean()]:
        with pytest.raises(ValueError, match="different answers"):
            sb.explain(model, table[:1], table)


def test_an_explainer_keeps_no_state_and_pickles(table):
    explainer = sb.Explainer(curved, table, method="permutation", budget=200)
    rows, first = table[:3].copy(), explainer(table[:3])
    explainer(table.round().astype(int))
    table.iloc[:] = 0
    for again in [explainer(rows), pickle.loads(pickle.dumps(explainer))(rows)]:
        np.testing.assert_array_equal(again.values, first.values)
        np.testing.assert_array_equal(again.base_values, first.base_values)
    pd.testing.assert_frame_equal(first.data, rows)


def test_global_random_state_is_untouched(table):
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    sb.explain(curved, table[:1], sb.Gaussian(table), method="permutation")
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"background": np.zeros((0, 4))}, "empty"),
        ({"background": sb.TreePaths}, "Call it"),
        ({"background": sb.TreePaths()}, "not a tree model"),
        ({"groups": {"g": ["a", "b"], "h": ["b"]}}, "'b' is in two groups"),
        ({"groups": {"g": []}}, "'g' is empty"),
        ({"groups": {"g": ["a", "z"]}}, "'z'"),
        ({"groups": {"a": ["b", "c"]}}, "name of a column"),
        ({"groups": [["a", "b"]]}, "dict"),
        ({"hierarchy": [["a", "z"]]}, "'z'"),
        ({"hierarchy": [["a", "b"], ["a"]]}, "'a' twice"),
        ({"hierarchy": "automatic"}, "hierarchy"),
        ({"hierarchy": [["a", "b"]], "method": "kernel"}, "hierarchy"),
        ({"method": "fast"}, "method"),
        ({"method": "linear"}, "not a linear model"),
        ({"method": "exact", "budget": 100}, "budget=100"),
        ({"budget": 3}, "budget"),
        ({"budget": -1}, "budget"),
        ({"tol": 0}, "tol"),
        ({"tol": "small"}, "tol"),
        ({"seed": -1}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"output": "logit"}, "output"),
    ],
)
def test_mistakes_are_named(table, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        sb.explain(curved, table, **options)


def test_few_rows_cannot_be_their_own_background(table):
    with pytest.raises(ValueError, match="background"):
        sb.explain(curved, table[:19])


@pytest.mark.parametrize("masker", [sb.Marginal, sb.Conditional, sb.Gaussian])
def test_hopeless_exact_requests_are_refused_at_once(masker):
    wide, sent = np.random.default_rng(0).normal(size=(60, 45)), []

    def model(rows):
        sent.append(len(rows))
        return total(rows)

    with pytest.raises(ValueError, match="method='auto'"):
        sb.explain(model, wide[:2], masker(wide[2:]), method="exact")
    assert sum(sent) == 0


def test_auto_chooses_by_the_real_cost():
    rng = np.random.default_rng(0)
    sparse = (rng.random((21, 60)) < 0.05).astype(float)
    e = sb.explain(lambda t: total(t) ** 2, sparse[0], sparse[1:])
    assert e.method == "exact" and not e.stderr.any()


def test_tol_names_the_rows_that_fell_short(table):
    rows = table[:2].set_axis(["ann", "bo"])
    with pytest.warns(UserWarning, match="'ann', 'bo'") as caught:
        sb.explain(curved, rows, table, method="permutation", budget=200, tol=1e-6)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("ignore:shapbook cannot read")
@pytest.mark.parametrize("kind", [KNeighborsRegressor, Ridge, DecisionTreeRegressor])
def test_an_explainer_notices_a_new_fit(table, kind):
    model = kind().fit(table, table["a"])
    explainer = sb.Explainer(model, table)
    explainer(table[:2])
    model.fit(table, curved(table))
    fresh = sb.explain(model, table[:2], table)
    np.testing.assert_allclose(explainer(table[:2]).values, fresh.values, atol=1e-12)
