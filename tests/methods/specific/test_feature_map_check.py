"""A wrong map from a model's inputs to the players must fail, whatever its cause."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    MaxAbsScaler,
    Normalizer,
    OneHotEncoder,
    PowerTransformer,
    SplineTransformer,
    StandardScaler,
)
from sklearn.tree import DecisionTreeRegressor

import shapbook as sb
from shapbook.methods.specific import feature_map
from shapbook.methods.specific import tree as tree_method
from shapbook.models.scikit_learn import column_tracing

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(400, 5)), columns=list("abcde"))
y = X @ [5, 4, 3, 2, 3]
FINALS = {"linear": Ridge, "tree": DecisionTreeRegressor}
each_method = pytest.mark.parametrize("method", FINALS)
CAUGHT = "changes with another column"


@pytest.fixture
def corrupt(monkeypatch):
    trace = column_tracing.trace

    def change(edit):
        monkeypatch.setattr(
            feature_map, "trace", lambda *arguments: edit(np.array(trace(*arguments)))
        )

    return change


@each_method
def test_every_swap_and_every_single_wrong_entry_is_caught(method, corrupt):
    model = FINALS[method]().fit(X, y)
    maps = [[4] * 5]
    for i, j in combinations(range(5), 2):
        for changes in ({i: j, j: i}, {i: j}, {j: i}):
            maps.append([changes.get(column, column) for column in range(5)])
    for wrong in maps:
        corrupt(lambda _, wrong=wrong: wrong)
        with pytest.raises(ValueError, match=CAUGHT):
            sb.explain(model, X[:2], X[-9:], method=method)


@each_method
@pytest.mark.parametrize("background", [X[-9:], sb.Baseline(X.mean())])
def test_auto_then_falls_back_to_a_model_agnostic_method(method, background, corrupt):
    model = FINALS[method]().fit(X, y)
    right = sb.explain(model, X[:1], background)
    corrupt(lambda sources: sources[::-1])
    with pytest.warns(UserWarning, match=CAUGHT):
        e = sb.explain(model, X[:1], background)
    assert (right.method, e.method) == (method, "exact")
    np.testing.assert_allclose(e.values, right.values, atol=1e-9)


def test_path_dependent_tree_shap(corrupt):
    model = DecisionTreeRegressor().fit(X, y)
    corrupt(lambda sources: sources[::-1])
    with pytest.raises(ValueError, match=CAUGHT):
        sb.explain(model, X[:2], sb.TreePaths())


@each_method
@pytest.mark.parametrize("sparse", [0, 1])
@pytest.mark.parametrize("late", [False, True], ids=["background", "a later call"])
def test_an_input_that_one_row_sets(method, sparse, late, corrupt):
    table = X.assign(city=np.where(X.index == 333, "zed", rng.choice(["a", "b"], 400)))
    hot = make_column_transformer(
        (StandardScaler(), ["a", "b"]),
        (OneHotEncoder(drop="first"), ["city"]),
        sparse_threshold=sparse,
    )
    model = make_pipeline(hot, FINALS[method]()).fit(table, y + 99 * (X.index == 333))
    corrupt(lambda sources: [*sources[:-1], 0])
    explainer = sb.Explainer(model, table[:300] if late else table, method=method)
    if late:
        assert explainer(table[:9]).method == method
    with pytest.raises(ValueError, match=CAUGHT):
        explainer(table[330:340] if late else table[:1])


@each_method
def test_a_step_that_is_wrongly_taken_to_be_column_wise(method, monkeypatch):
    monkeypatch.setattr(column_tracing, "_ONE_TO_ONE", {"Normalizer"})
    model = make_pipeline(Normalizer(), FINALS[method]()).fit(X, y)
    with pytest.raises(ValueError, match=CAUGHT):
        sb.explain(model, X, method=method)


def test_a_reader_that_names_the_wrong_columns(monkeypatch):
    read = tree_method.read_trees
    monkeypatch.setattr(
        tree_method,
        "read_trees",
        lambda m: replace(e := read(m), columns=e.columns[::-1]),
    )
    with pytest.raises(ValueError, match=CAUGHT):
        sb.explain(
            LGBMRegressor(n_estimators=9, verbose=-1).fit(X, y), X, method="tree"
        )


def test_a_swap_inside_a_group_is_harmless(corrupt):
    model, groups = Ridge().fit(X, y), {"ab": ["a", "b"]}
    right = sb.explain(model, X, groups=groups)
    corrupt(lambda sources: sources[[1, 0, 2, 3, 4]])
    e = sb.explain(model, X, groups=groups, method="linear")
    np.testing.assert_array_equal(e.values, right.values)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("form", [pd.DataFrame, np.array, np.asfortranarray])
@pytest.mark.parametrize(
    "step",
    [PowerTransformer(), SplineTransformer()]
    + [FunctionTransformer(f) for f in (np.log1p, np.exp, np.sin, np.tanh)],
)
def test_rounding_raises_no_false_alarm(step, form, dtype):
    table = form(rng.gamma(2, size=(40, 37)).astype(dtype))
    model = make_pipeline(step, StandardScaler(), Ridge()).fit(table, y[:40])
    assert sb.explain(model, table, method="linear").method == "linear"


@pytest.mark.parametrize(
    "step", ["passthrough", MaxAbsScaler(), Binarizer(threshold=1)]
)
@pytest.mark.parametrize("wrong", [0, 17, 38], ids=["first", "rare", "explained only"])
def test_one_wrong_column_of_sparse_rows(step, wrong, corrupt):
    cells = 2 * np.eye(40)
    cells[1:5, 17] = 0.5  # These come first, and a Binarizer does not notice them.
    table = csr_matrix(cells)
    model = make_pipeline(step, Ridge()).fit(table, np.arange(40))
    e = sb.explain(model, table[30:], table[:30], method="linear")
    inputs = model[:-1].transform(table).toarray()
    expected = (inputs[30:] - inputs[:30].mean(axis=0)) * model[-1].coef_
    np.testing.assert_allclose(e.values, expected, atol=1e-12)
    corrupt(lambda sources: np.where(sources == wrong, 39, sources))
    with pytest.raises(ValueError, match=CAUGHT):
        sb.explain(model, table[30:39], table[:30], method="linear")
