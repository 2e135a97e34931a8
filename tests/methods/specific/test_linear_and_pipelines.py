"""Linear models, and pipelines that end in a fast model, against enumeration."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn import linear_model as lm
from sklearn import preprocessing as pre
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC, LinearSVR
from xgboost import XGBRegressor

import shapbook as sb

pytestmark = pytest.mark.filterwarnings(
    "ignore:X does not have valid feature names",
    "ignore:Skipping features without any observed",
    "ignore:The current default behavior, quantile_method",
    "ignore::sklearn.exceptions.ConvergenceWarning",
)

rng = np.random.default_rng(0)
NUMBERS = pd.DataFrame(rng.gamma(3, size=(200, 3)), columns=list("abc"))
TABLE = pd.DataFrame(
    {
        "city": rng.choice(list("pqrstuvw"), 200, p=[0.32, 0.3, 0.2, 0.1] + [0.02] * 4),
        "a": NUMBERS.a.mask(NUMBERS.c > 4),
        "empty": np.nan,
        "b": NUMBERS.b,
        "kind": pd.Categorical(rng.choice(["x", "y"], 200)),
    }
)
y = (
    NUMBERS.a * (TABLE.city == "p") + NUMBERS.b + NUMBERS.c * (TABLE.kind == "x")
).values
THREE = np.digitize(y, [4, 7])
TEXT, GAPS = ["city", "kind"], ["empty", "a", "b"]


def columns(*parts, **options):
    return make_column_transformer(*parts, **options)


def steps():
    fill = SimpleImputer(add_indicator=True)
    hot = pre.OneHotEncoder(handle_unknown="ignore")
    rare = pre.OneHotEncoder(drop="first", min_frequency=9, sparse_output=False)
    strings = make_column_selector(dtype_exclude="number")
    return {
        "sparse": [columns((hot, TEXT), (fill, GAPS), sparse_threshold=1)],
        "rare": [
            columns((rare, TEXT), (make_pipeline(fill, pre.RobustScaler()), GAPS))
        ],
        "pandas": [
            columns((rare, strings), remainder=fill).set_output(transform="pandas")
        ],
        "ordinal": [
            columns((pre.OrdinalEncoder(), TEXT), remainder="passthrough"),
            SimpleImputer(keep_empty_features=True),
            pre.StandardScaler(copy=False),
            "passthrough",
        ],
        "target": [columns((pre.TargetEncoder(), TEXT), ("drop", ["a"]), (fill, []))],
        "twice": [
            columns(
                (pre.SplineTransformer(), [3]),
                (pre.FunctionTransformer(np.log1p), ["b"]),
                (pre.KBinsDiscretizer(3, strategy="uniform"), slice(3, 4)),
                (MissingIndicator(), ["b", "a"]),
            )
        ],
        "selected": [
            columns((rare, TEXT), (SimpleImputer(), ["a", "b"])),
            make_union(pre.MinMaxScaler(), pre.Binarizer()),
            SelectKBest(f_regression, k=6),
        ],
    }


FINALS = {
    "ridge": lambda: (lm.Ridge(), y, "linear"),
    "logistic": lambda: (lm.LogisticRegression(), THREE, "linear"),
    "forest": lambda: (RandomForestClassifier(3, random_state=0), THREE, "tree"),
    "xgboost": lambda: (XGBRegressor(n_estimators=5, n_jobs=1), y, "tree"),
    "lightgbm": lambda: (LGBMRegressor(n_estimators=5, verbose=-1), y, "tree"),
}


def assert_exact(model, table, method, atol=1e-9, **options):
    before = table.copy()
    background = sb.Marginal(table[-25:], weights=np.arange(25))
    fast = sb.explain(model, table[:6], background, **options)
    slow = sb.explain(model, table[:6], background, method="exact", **options)
    assert (fast.method, fast.output_names) == (method, slow.output_names)
    assert np.abs(slow.values).max() > 0.01
    np.testing.assert_allclose(fast.values, slow.values, rtol=0, atol=atol)
    np.testing.assert_allclose(fast.base_values, slow.base_values, rtol=0, atol=atol)
    assert table.equals(before)


@pytest.mark.parametrize("final", FINALS)
@pytest.mark.parametrize("name", steps())
def test_column_wise_pipelines_are_fast_and_exact(name, final):
    last, target, method = FINALS[final]()
    model = make_pipeline(*steps()[name], last).fit(TABLE, target)
    shuffled = TABLE[["b", "kind", "a", "city", "empty"]]
    assert_exact(model, shuffled, method, 1e-5 if final == "xgboost" else 1e-9)


@pytest.mark.parametrize("final", ["ridge", "forest"])
def test_groups_in_a_search_over_nested_pipelines(final):
    last, target, method = FINALS[final]()
    model = make_pipeline(make_pipeline(*steps()["rare"]), make_pipeline(last))
    search = GridSearchCV(model, {}, cv=[(np.arange(200), np.arange(9))]).fit(
        TABLE, target
    )
    assert_exact(search, TABLE, method, groups={"both": ["city", "b"]})


@pytest.mark.parametrize(
    "step",
    [
        pre.Normalizer(),
        pre.FunctionTransformer(lambda table: np.cumsum(table, axis=1)),
    ],
    ids=lambda step: type(step).__name__,
)
@pytest.mark.filterwarnings("error")
def test_steps_that_mix_every_column_stay_model_agnostic(step):
    model = make_pipeline(step, lm.Ridge()).fit(NUMBERS, y)
    assert sb.explain(model, NUMBERS[:2], NUMBERS[-9:]).method == "exact"
    with pytest.raises(ValueError, match="linear"):
        sb.explain(model, NUMBERS[:2], NUMBERS[-9:], method="linear")


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (lm.LinearRegression(fit_intercept=False), y),
        (lm.LinearRegression(), y[:, None]),
        (lm.LinearRegression(), np.c_[y, THREE, -y]),
        (lm.MultiTaskLasso(0.01), np.c_[y, THREE]),
        (lm.ElasticNetCV(cv=2), y),
        (lm.BayesianRidge(), y),
        (lm.HuberRegressor(), y),
        (lm.QuantileRegressor(alpha=0), y),
        (lm.SGDRegressor(average=True), y),
        (lm.PoissonRegressor(), y),
        (lm.GammaRegressor(), y),
        (lm.TweedieRegressor(power=0), y),
        (lm.TweedieRegressor(power=1.5), y),
        (lm.LogisticRegression(), y > 5),
        (lm.SGDClassifier(loss="log_loss", random_state=0), THREE),
        (lm.RidgeClassifier(), np.c_[y > 5, y > 3] * 1),
        (LinearDiscriminantAnalysis(), THREE),
        (LinearSVC(), THREE),
        (LinearSVR(), y),
    ],
    ids=lambda x: "" if isinstance(x, np.ndarray) else type(x).__name__,
)
@pytest.mark.parametrize(("dtype", "atol"), [("float64", 1e-9), ("float32", 2e-4)])
def test_linear_models(model, target, dtype, atol):
    table = NUMBERS.astype(dtype)
    assert_exact(model.fit(table, target), table, "linear", atol)


def test_sparse_coefficients():
    model = lm.LogisticRegression().fit(NUMBERS, THREE).sparsify()
    assert_exact(model, NUMBERS, "linear")


def test_a_small_step_in_a_large_number():
    model = lm.LinearRegression().fit([[0, 0], [1, 0], [0, 1]], [0, 1, 1])
    e = sb.explain(model, np.array([[20240131, 1]]), np.array([[20240101, 0]]))
    np.testing.assert_allclose(e.values, [[30, 1]], rtol=1e-12)
