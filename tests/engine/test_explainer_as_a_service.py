"""One Explainer behind a service: requests as they come, from many threads."""

import io
import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_info
from xgboost import XGBRegressor

import shapbook as sb
from shapbook import engine

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": rng.integers(20, 70, 300),
        "city": pd.Categorical(rng.choice(list("pqr"), 300), list("rpq")),
        "income": rng.normal(size=300),
        "member": rng.random(300) < 0.5,
    }
)
y = X.age / 10 + 3 * (X.city == "q") * X.income + X.member
MODELS = {
    "lightgbm": lambda: LGBMRegressor(n_estimators=5, verbose=-1),
    "xgboost": lambda: XGBRegressor(n_estimators=5, enable_categorical=True),
    "catboost": lambda: CatBoostRegressor(
        5, cat_features=["city"], verbose=0, allow_writing_files=False
    ),
    "histogram": lambda: HistGradientBoostingRegressor(
        max_iter=5, categorical_features="from_dtype"
    ),
    "pipeline": lambda: make_pipeline(
        make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), ["city"]),
            remainder=SimpleImputer(),
        ),
        Ridge(),
    ),
}


def requests():
    """Requests as they arrive, each with the table that it stands for."""
    rows = X[:3]
    gaps = rows.assign(age=[np.nan, 30, np.nan])
    unsure = rows.assign(member=[1, np.nan, 0])
    dicts = rows.to_dict("records")
    nones = [d | {"age": a} for d, a in zip(dicts, [None, 30, None], strict=True)]
    yield dicts, rows
    yield [dict(reversed(d.items())) for d in dicts], rows
    yield pd.read_csv(io.StringIO(rows.to_csv(index=False))), rows
    yield rows.astype({"city": object}), rows
    yield nones, gaps
    yield nones[0], gaps[:1]
    yield pd.DataFrame(nones[:1]), gaps[:1]
    yield rows.assign(age=np.array([None, 30, None])), gaps
    yield dicts[0] | {"income": None}, rows[:1].assign(income=np.nan)
    yield dicts[0] | {"age": 30.5}, rows[:1].assign(age=30.5)
    flags = [True, None, False]
    yield [d | {"member": f} for d, f in zip(dicts, flags, strict=True)], unsure


@pytest.fixture
def prepared(monkeypatch):
    created = []

    class Counted(engine.Problem):
        def __init__(self, *arguments):
            created.append(1)
            super().__init__(*arguments)

    monkeypatch.setattr(engine, "Problem", Counted)
    return created


@pytest.mark.parametrize("name", MODELS)
def test_requests_as_they_come(name, prepared):
    model = MODELS[name]().fit(X, y)
    fast = sb.Explainer(model, X[-20:])
    results = [fast(request) for request, _ in requests()]
    assert len(prepared) == 1
    slow = sb.Explainer(model, X[-20:], method="exact")
    for e, (request, table) in zip(results, requests(), strict=True):
        assert e.method in ("tree", "linear")
        np.testing.assert_allclose(e.predictions, model.predict(table), atol=1e-5)
        np.testing.assert_allclose(e.values, slow(request).values, atol=1e-5)
        np.testing.assert_allclose(e.to_frame()[list(X)], slow(table).values, atol=1e-5)


@pytest.mark.parametrize(
    "step",
    [
        make_column_transformer((StandardScaler(), ["age"]), remainder="passthrough"),
        make_union(StandardScaler(), SimpleImputer()),
    ],
)
def test_a_step_that_notes_its_output_names_is_prepared_once(step, prepared):
    table = X[["age", "income"]]
    model = make_pipeline(step, Ridge()).set_output(transform="pandas").fit(table, y)
    explainer = sb.Explainer(model, table[:20])
    for row in range(3):
        model.predict(table[: row + 1])
        explainer(table[row : row + 1])
    assert len(prepared) == 1
    model[0].fit(2 * table)
    np.testing.assert_allclose(explainer(table).predictions, model.predict(table))


def test_an_unpickled_catboost_model_is_prepared_once(prepared):
    table = X[["age", "income"]]
    model = CatBoostRegressor(3, verbose=0, allow_writing_files=False)
    model = pickle.loads(pickle.dumps(model.fit(table, y)))
    explainer = sb.Explainer(model, table[:20])
    for row in range(3):
        explainer(table[row : row + 1])
    assert len(prepared) == 1


def test_a_function_keeps_a_job_for_each_kind_of_request(prepared):
    model = MODELS["lightgbm"]().fit(X, y)
    explainer = sb.Explainer(lambda t: model.predict(t), X[-20:])
    row, text = X.iloc[0].to_dict(), X[:2].astype({"city": str})
    for request in [row, row | {"age": None}, text] * 3:
        explainer(request)
    assert len(prepared) == 2


def test_a_function_that_takes_text_still_gets_text():
    e = sb.explain(lambda t: t.city + "!" == "q!", X[:9].astype({"city": str}), X)
    truth = (X.city == "q") - (X.city == "q").mean()
    np.testing.assert_allclose(e.values[:, 1], truth[:9])


def test_new_labels_in_several_dicts():
    model = MODELS["lightgbm"]().fit(X, y)
    rows = X[:3].assign(city=pd.Categorical(["new", "new", None]))
    e = sb.explain(model, rows.to_dict("records"), X)
    np.testing.assert_allclose(e.predictions, model.predict(rows))
    with pytest.raises(TypeError, match="'city' holds numbers"):
        sb.explain(model, X.iloc[0].to_dict() | {"city": 1}, X)


def test_polars_text_against_categories():
    table = pl.from_pandas(X).with_columns(pl.col("city").cast(pl.Enum(list("rpq"))))

    def model(t):
        if t["city"].dtype != table["city"].dtype:
            raise TypeError("not the type that it was fitted on")
        return t["city"].to_physical().to_numpy()

    e = sb.explain(model, table[:3].with_columns(pl.col("city").cast(pl.String)), table)
    np.testing.assert_array_equal(e.predictions, X.city.cat.codes[:3])


NUMBERS = pd.DataFrame(rng.normal(size=(30, 14))).add_prefix("x")


@pytest.mark.parametrize("name", ["function", "sampled", "ridge", "lightgbm"])
def test_threads_change_no_global_state(name):
    table = NUMBERS if name == "sampled" else NUMBERS.iloc[:, :3]
    model = {"ridge": Ridge(), "lightgbm": MODELS["lightgbm"]()}.get(name)
    model = model.fit(table, table.x0) if model is not None else lambda t: t.x0 * t.x1
    explainer = sb.Explainer(model, table, budget=3000)
    rows = [(3 * table[i % 30 :][:1]).astype(int) for i in range(40)]
    alone = [explainer(row).values for row in rows[:9]]

    def state():
        return list(warnings.filters), warnings.showwarning, threadpool_info()

    before, interval = state(), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            values = [e.values for e in pool.map(explainer, rows)]
    finally:
        sys.setswitchinterval(interval)
    assert state() == before
    np.testing.assert_allclose(values[:9], alone, atol=1e-7)


@pytest.mark.parametrize("name", ["lightgbm", "catboost"])
def test_polars_requests_for_a_model_of_pandas_categories(name):
    model, row = MODELS[name]().fit(X, y), X[:1].assign(income=np.nan)
    e = sb.explain(model, pl.DataFrame([X.iloc[0].to_dict() | {"income": None}]), X)
    np.testing.assert_allclose(e.values, sb.explain(model, row, X).values)


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_gap_in_text_is_the_same_in_any_company(gap):
    table = pd.DataFrame({"a": 0.0, "k": pd.Series(["u", "v", gap] * 9, dtype=object)})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge(1e-9))
    explainer = sb.Explainer(model.fit(table, 10 * table.k.isna()), table)
    e = explainer([{"a": 0.0, "k": gap}, {"a": 0.0, "k": "u"}])
    np.testing.assert_allclose(e.predictions, [10, 0], atol=1e-6)


def test_a_polars_null_among_numbers(prepared):
    table = pl.from_pandas(X[["age", "income"]])
    model = MODELS["lightgbm"]().fit(table.to_numpy(), y)
    explainer = sb.Explainer(model, table)
    e = explainer(pl.DataFrame([{"age": None, "income": 1.0}]))
    assert e.predictions == model.booster_.predict([[np.nan, 1]]) and len(prepared) == 1
