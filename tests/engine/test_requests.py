"""A prepared Explainer answers rows as JSON gives them, without preparing again."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import shapbook as sb
from shapbook import textbook
from shapbook.engine import Engine

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "size": RNG.normal(size=300),
        "rooms": RNG.integers(1, 6, 300),
        # Their codes are not in the order of the labels.
        "city": pd.Categorical(RNG.choice(list("zqam"), 300), list("zqam")),
        "zone": pd.Categorical(RNG.choice([20, 5, 10], 300), [20, 5, 10]),
    }
)
Y = X["size"] * (X.city == "q") + X.rooms * (X.city == "a") + X.zone.astype(int) / 5
BACKGROUND = X[:8]
REQUEST = {"zone": 10, "city": "a", "rooms": 3, "size": 0.5}
CHANGES = [
    {},
    {"size": 2, "city": "q", "zone": 5},
    {"size": None},
    {"rooms": None},
    {"rooms": 2.5},
    {"zone": 20.0},
]


def xgboost():
    library = pytest.importorskip("xgboost")
    return library.XGBRegressor(n_estimators=5, enable_categorical=True).fit(X, Y)


def lightgbm():
    library = pytest.importorskip("lightgbm")
    return library.LGBMRegressor(n_estimators=5, verbose=-1).fit(X, Y).booster_


def catboost():
    library = pytest.importorskip("catboost")
    model = library.CatBoostRegressor(iterations=5, allow_writing_files=False)
    return model.fit(X, Y, cat_features=["city", "zone"], verbose=0)


def pipeline():
    encoder = (OneHotEncoder(), ["city", "zone"])
    steps = make_column_transformer(encoder, remainder=SimpleImputer())
    return make_pipeline(steps, Ridge()).fit(X, Y)


@pytest.mark.parametrize("fit", [xgboost, lightgbm, catboost, pipeline])
def test_requests_of_changing_types(fit, monkeypatch):
    model = fit()
    explainer = sb.Explainer(model, BACKGROUND)
    monkeypatch.delattr(Engine, "_prepare")
    dtypes = X.dtypes.to_dict() | {"rooms": float}
    for change in CHANGES:
        request = REQUEST | change
        row = pd.DataFrame([request])[list(X)].astype(dtypes)
        expected = textbook.explain(
            lambda table: model.predict(table.astype(dtypes)), row, BACKGROUND
        )
        values = explainer(request).to_frame().iloc[0]
        np.testing.assert_allclose(values[expected.index], expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:shapbook cannot read")
def test_an_unseen_label_that_matters_only_in_masked_rows():
    """XGBoost 3.2 takes "b" for "m", which with one room changes no prediction."""
    library = pytest.importorskip("xgboost")
    rows = X[["rooms", "city"]]
    model = library.XGBRegressor(n_estimators=1, max_depth=2, enable_categorical=True)
    model.fit(rows, (rows.rooms > 1) * (10 + (rows.city != "m")))
    dtypes = {"city": pd.CategoricalDtype(list("zqamb"))}
    request = {"rooms": 1, "city": "b"}
    try:
        expected = textbook.explain(
            lambda table: model.predict(table.astype(dtypes)),
            request,
            rows[:8].astype(dtypes),
        )
    except library.core.XGBoostError:
        pytest.skip("This XGBoost refuses the label itself.")
    e = sb.Explainer(model, rows[:8])(request)
    np.testing.assert_allclose(e.values[0], expected, atol=1e-5)
