"""Models whose answer for a row depends on the other rows, or on when we ask."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import DMatrix, XGBClassifier, train

import shapbook as sb

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
X["store"] = np.arange(300) // 7 % 3
REFUSED = "different answers"


def plain(t):
    return t.a + 2 * t.b


def in_place(t):
    t.sort_values("c", inplace=True)
    return plain(t)


class SortedProbabilities:
    classes_ = np.array([0, 1])

    def predict_proba(self, t):
        return pd.DataFrame({"no": 1 - plain(t), "yes": plain(t)}).sort_values("no")


REORDERING = {
    "by store": lambda t: pd.concat([plain(g) for _, g in t.groupby("store")]),
    "two levels": lambda t: t.groupby("store")[["a", "b"]].apply(
        lambda g: plain(g).to_frame()
    ),
    "apply": lambda t: t.groupby("store")[["a", "b"]].apply(plain),
    "apply without keys": lambda t: t.groupby("store", group_keys=False)[
        ["a", "b"]
    ].apply(plain),
    "backwards": lambda t: plain(t)[::-1],
    "in place": in_place,
    "a classifier": SortedProbabilities(),
}


@pytest.mark.parametrize("name", REORDERING)
@pytest.mark.parametrize("background", [X[:40].sort_values("store"), X[-1:]])
def test_an_answer_is_aligned_by_its_index(name, background):
    e = sb.explain(REORDERING[name], X[5:9], background)
    truth = (X[5:9] - background.mean()) * [1, 2, 0, 0]
    np.testing.assert_allclose(e.values, truth, atol=1e-12)
    np.testing.assert_allclose(e.predictions, plain(X[5:9]), atol=1e-12)


def test_rows_that_the_model_refused_leave_no_trace():
    def needs_codes(t):
        return (t.s.cat.codes * t.v).sort_values()

    background = pd.DataFrame({"s": pd.Categorical(list("abab")), "v": [1.0, 2, 3, 4]})
    rows = pd.DataFrame({"s": ["b", "a"], "v": [5.0, 1]})
    assert sb.explain(needs_codes, rows, background).predictions.tolist() == [5, 0]

    class Zeros(sb.Masker):
        def fill(self, row, present):
            return row * 0

    explainer = sb.Explainer(REORDERING["backwards"], Zeros())
    with pytest.raises(AttributeError, match="'a'"):
        explainer(X[["b", "c"]][:2])
    np.testing.assert_allclose(explainer(X[:2]).values, X[:2] * [1, 2, 0, 0])


def test_an_index_that_was_looked_up_is_not_an_order():
    prices = pd.Series([10.0, 20, 70])
    table = pd.DataFrame({"item": [2, 0, 1], "other": [1, 2, 3]})
    e = sb.explain(lambda t: prices.loc[t["item"]], table, table)
    assert e.predictions.tolist() == [70, 10, 20] and not e.values[:, 1].any()


BATCH_DEPENDENT = {
    "centred": lambda t: t.a - t.a.mean(),
    "rolling": lambda t: t.a.rolling(3, min_periods=1).mean() + t.b,
    "next": lambda t: t.a.shift(-1).fillna(0) + t.b,
    "rank": lambda t: t.a.rank(),
    "position": lambda t: t.a + np.arange(len(t)),
    "size": lambda t: t.a * len(t),
    "sorted": lambda t: np.sort(t.a),
    "share of store": lambda t: t.a.abs() / t.a.abs().groupby(t.store).transform("sum"),
}


@pytest.mark.parametrize("name", BATCH_DEPENDENT)
@pytest.mark.parametrize(
    ("n", "m"), [(1, 1), (1, 2), (2, 2), (1, 60), (60, 60), (70, 300)]
)
@pytest.mark.parametrize("budget", [None, 5000])
def test_dependence_on_other_rows_is_refused(name, n, m, budget):
    with pytest.raises(ValueError, match=REFUSED) as caught:
        sb.explain(
            BATCH_DEPENDENT[name],
            X[-n:],
            X[-m:] if n == m > 1 else X[:m],
            budget=budget,
        )
    assert not hasattr(caught.value, "partial")


def test_dependence_that_only_some_rows_or_batches_show():
    table = X.assign(a=X.a.mask(X.index == 211))
    for model, rows in [
        (lambda t: t.a.fillna(t.a.mean()).fillna(0), table),
        (lambda t: t.a * (len(t) < 1000), X),
    ]:
        with pytest.raises(ValueError, match=REFUSED):
            sb.explain(model, rows[:1], rows)


@pytest.mark.parametrize(
    "coded",
    [
        lambda t: pd.get_dummies(t.store).iloc[:, 0] + t.a,
        lambda t: t.store.astype("category").cat.codes + t.a,
        lambda t: t.store / (t.store.max() + 1) + t.a,
    ],
    ids=["dummies", "codes", "largest"],
)
@pytest.mark.parametrize(
    ("rows", "background"), [([7], [8, 14, 15]), ([7, 14], [0]), (range(99), range(99))]
)
def test_categories_that_are_taken_from_the_batch(coded, rows, background):
    with pytest.raises(ValueError, match=REFUSED):
        sb.explain(coded, X.iloc[rows], X.iloc[background])


def test_a_model_that_takes_no_batch_of_one():
    def squeezing(t):
        return t.to_numpy().squeeze()[:, 0]

    e = sb.explain(squeezing, X[:2], X[-9:])
    np.testing.assert_allclose(e.values[:, 0], X.a[:2] - X.a[-9:].mean())


class LastRows(sb.Masker):
    def fill(self, row, present):
        return X[-3:]


@pytest.mark.parametrize(
    "masker", [LastRows(), sb.Conditional(X), sb.Gaussian(X[list(X)])]
)
def test_with_other_maskers(masker):
    with pytest.raises(ValueError, match=REFUSED):
        sb.explain(BATCH_DEPENDENT["centred"], X[:1], masker)


@pytest.mark.parametrize("n", [1, 5])
def test_the_check_fits_in_the_tightest_budget(n):
    sent, table = [], X[list("abc")]

    def counted(t):
        sent.append(len(t))
        return BATCH_DEPENDENT["centred"](t)

    with pytest.raises(ValueError, match=REFUSED):
        sb.explain(counted, table[:n], table[-9:], method="exact", budget=9 * 6 + 2)
    assert sum(sent) <= n * (9 * 6 + 2) + 9


@pytest.mark.parametrize("budget", [None, 1000])
def test_a_model_that_changes_at_any_call(budget):
    calls, turn = [], np.inf

    def model(t):
        calls.append(1)
        return t.a if len(calls) <= turn else t.b

    sb.explain(model, X[:3], X[-20:], budget=budget)
    for turn in range(1, len(calls)):  # noqa: B007
        calls.clear()
        with pytest.raises(ValueError, match="changed during the run"):
            sb.explain(model, X[:3], X[-20:], budget=budget)


def test_a_model_that_changes_before_a_run_is_resumed():
    column = ["a"]

    def model(t):
        if column == ["a"] and (t.c == X.c[8]).sum() > 1:
            raise OSError
        return t[column[0]]

    with pytest.raises(OSError) as caught:
        sb.explain(model, X[:9], X[-9:])
    column[0] = "b"
    with pytest.raises(ValueError, match=REFUSED):
        caught.value.resume()


class Wrapper:
    def fit(self, X, y):
        self.inner = DecisionTreeClassifier().fit(X, y)
        return self

    def predict_proba(self, X):
        return self.inner.predict_proba(X)


def light():
    return LGBMClassifier(n_estimators=4, min_child_samples=2, verbose=-1)


REFITTED = {
    "tree": DecisionTreeClassifier,
    "logistic": LogisticRegression,
    "lightgbm": light,
    "xgboost": lambda: XGBClassifier(n_estimators=4),
    "catboost": lambda: CatBoostClassifier(4, verbose=0, allow_writing_files=False),
    "pipeline": lambda: make_pipeline(StandardScaler(), DecisionTreeClassifier()),
    "search": lambda: GridSearchCV(DecisionTreeClassifier(), {}, cv=2),
    "search of a booster": lambda: GridSearchCV(light(), {}, cv=2),
    "calibrated": lambda: CalibratedClassifierCV(DecisionTreeClassifier(), cv=2),
    "wrapper": Wrapper,
}


@pytest.mark.parametrize("name", REFITTED)
@pytest.mark.parametrize("output", ["raw", "probability"])
def test_a_new_fit_behind_an_explainer(name, output):
    """The two fits agree on the explained row, and on most of the background."""
    model, row = REFITTED[name]().fit(X, X.a > 2), X[(X.a < 0) & (X.b < 0)][:1]
    explainer = sb.Explainer(model, X, output=output)
    old = explainer(row)
    model.fit(X, X.b > 2)
    new = sb.explain(model, row, X, output=output)
    assert np.abs(new.values - old.values).max() > 0.005
    for result in (pickle.loads(pickle.dumps(explainer))(row), explainer(row)):
        assert result.method == new.method
        np.testing.assert_allclose(result.values, new.values, atol=1e-9)


def test_a_new_fit_with_other_columns_and_classes():
    model = light().fit(X, 7 + np.digitize(X.a, [0, 1]))
    explainer = sb.Explainer(model, X)
    model.fit(X[list(X)[::-1]], X.store)
    result, new = explainer(X[:2]), sb.explain(model, X[:2], X, method="exact")
    assert result.output_names == ["0", "1", "2"]
    np.testing.assert_allclose(result.values, new.values, atol=1e-9)


@pytest.mark.parametrize("final", [Ridge, DecisionTreeRegressor])
@pytest.mark.parametrize(
    ("first", "scaler"),
    [
        (make_pipeline, lambda step: step[0]),
        (make_union, lambda step: step.transformer_list[0][1]),
        (
            lambda s: make_column_transformer((make_pipeline(s), list(X))),
            lambda step: step.transformers_[0][1][0],
        ),
    ],
    ids=["pipeline", "union", "columns"],
)
def test_a_new_fit_of_a_nested_step(first, scaler, final):
    model = make_pipeline(first(StandardScaler()), final()).fit(X, plain(X))
    explainer = sb.Explainer(model, X[-30:])
    explainer(X[:1])
    scaler(model[0]).fit(3 * X + 1)
    new = sb.explain(model, X[:1], X[-30:], method="exact")
    np.testing.assert_allclose(explainer(X[:1]).values, new.values, atol=1e-9)


def test_a_model_that_is_edited_in_place():
    line, tree = Ridge().fit(X, X.a), DecisionTreeRegressor(max_depth=2).fit(X, X.a)
    explainers = [sb.Explainer(model, X) for model in (line, tree)]
    line.coef_[3], tree.tree_.value[:] = 5, 2 * tree.tree_.value
    for model, explainer in zip((line, tree), explainers, strict=True):
        new = sb.explain(model, X[:1], X, method="exact")
        np.testing.assert_allclose(explainer(X[:1]).values, new.values, atol=1e-9)


def test_a_bare_booster_that_is_trained_further():
    table, row = (X[list("abc")] > 0) * 1.0, {"a": 1, "b": 1, "c": 0}
    settings = {"eta": 1, "base_score": 0, "reg_lambda": 0}
    booster = train(settings, DMatrix(table, table.a), 1)
    explainer = sb.Explainer(booster, table)
    old = explainer(row)
    booster.update(DMatrix(table, table.a + 5 * table.c), 1)
    new = explainer(row)
    assert new.method == "tree" and new.predictions == pytest.approx(old.predictions)
    assert new.values[0, 2] == pytest.approx(-5 * table.c.mean(), abs=1e-5)
