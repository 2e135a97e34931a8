"""Pipelines with steps that we do not know, against brute force."""

import category_encoders as ce
import numpy as np
import pandas as pd
import polars as pl
import pytest
from brute import assert_values, brute_force
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import shapbook as sb

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

rng = np.random.default_rng(0)
N = 3000
X = pd.DataFrame(rng.gamma(3, size=(N, 4)), columns=["pay", "debt", "age", "rent"])
X["city"] = pd.Series(
    rng.choice(list("pqrs"), N, p=[0.6, 0.3, 0.09, 0.01]), dtype=object
)
X.loc[1234, "city"] = "zed"
y = X.debt / X.pay + X.age * (X.city == "q") + X.rent + 9 * (X.city == "s")
NUMBERS = X.drop(columns="city")
ROWS, Z = X.iloc[[0, 1, (X.city == "s").argmax()]], X[X.city != "s"][-65:]
FINALS = {
    "lightgbm": (lambda: LGBMRegressor(n_estimators=9, verbose=-1, n_jobs=1), "tree"),
    "forest": (lambda: RandomForestRegressor(2, random_state=0), "tree"),
    "ridge": (Ridge, "linear"),
}


def user_step(function):
    return pre.FunctionTransformer(function)


def one_hot(**options):
    return make_column_transformer(
        (pre.OneHotEncoder(), ["city"]), remainder="passthrough", **options
    )


def in_place(table):
    table["pay"] = table.pay * 2 + table.age
    return table


STEPS = {
    "target": lambda: [ce.TargetEncoder(cols=["city"])],
    "binary": lambda: [ce.BinaryEncoder(cols=["city"])],
    "one-hot": lambda: [ce.OneHotEncoder(cols=["city"]), pre.StandardScaler()],
    "ratio": lambda: [user_step(lambda t: t.assign(r=t.debt / t.pay)), one_hot()],
    "sparse ratio": lambda: [
        user_step(lambda t: t.assign(r=t.debt / t.pay)),
        one_hot(sparse_threshold=1),
    ],
    "overlapping": lambda: [
        user_step(
            lambda t: t.assign(
                r=t.debt / t.pay, s=t.pay * t.age, u=t.age * (t.city == "q")
            )
        ),
        one_hot(),
    ],
    "four": lambda: [
        user_step(lambda t: t.assign(r=(t.debt + t.rent) / (t.pay + t.age))),
        one_hot(),
    ],
    "in place": lambda: [user_step(in_place), one_hot()],
    "products": lambda: [one_hot(), pre.PolynomialFeatures(interaction_only=True)],
    "two components": lambda: [
        make_column_transformer(
            (PCA(), ["pay", "debt"]),
            (pre.OrdinalEncoder(), ["city"]),
            remainder="passthrough",
        )
    ],
}


@pytest.mark.parametrize("final", FINALS)
@pytest.mark.parametrize("steps", STEPS)
def test_unknown_steps_stay_on_the_fast_path(steps, final):
    make, method = FINALS[final]
    model, before = make_pipeline(*STEPS[steps](), make()).fit(X.copy(), y), ROWS.copy()
    e = sb.explain(model, ROWS.iloc[:, ::-1], Z, method=method)
    assert_values(e, brute_force(model.predict, ROWS, Z), 1e-9)
    assert ROWS.equals(before)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"groups": {"money": ["pay", "debt"]}},
        {"groups": {"home": ["rent", "pay"]}},
        {"hierarchy": [["pay", ["age", "rent"]], ["debt", "city"]]},
    ],
    ids=str,
)
@pytest.mark.parametrize("output", ["raw", "probability"])
def test_ratios_with_missing_values_links_groups_and_hierarchies(output, options):
    table = X.assign(pay=X.pay.mask(X.index % 3 == 0))
    last = LGBMClassifier(n_estimators=9, verbose=-1)
    model = make_pipeline(*STEPS["overlapping"](), last).fit(table, y > 5)

    def function(t):
        return (
            model.predict(t, raw_score=True)
            if output == "raw"
            else model.predict_proba(t)[:, 1]
        )

    rows = table[:3]
    background = table[-65:]
    weights = np.arange(1, 66)
    e = sb.explain(
        model, rows, sb.Marginal(background, weights), output=output, **options
    )
    assert_values(e, brute_force(function, rows, background, weights, **options), 1e-9)
    assert e.method == "tree" and "FunctionTransformer(<lambda>)" in e.details["why"]


@pytest.mark.parametrize("form", [np.asarray, pl.from_pandas])
def test_a_ratio_in_other_tables(form):
    def ratio(t):
        t = np.asarray(t)
        return np.c_[t[:, 1] / t[:, 0], t[:, ::-1]]

    model = make_pipeline(user_step(ratio), FINALS["lightgbm"][0]()).fit(
        form(NUMBERS), y
    )
    e = sb.explain(model, form(NUMBERS[:3]), form(NUMBERS[-9:]), method="tree")
    truth = brute_force(lambda t: model.predict(form(t)), NUMBERS[:3], NUMBERS[-9:])
    assert_values(e, truth, 1e-9, list(NUMBERS))


RULES = {
    "always": lambda t: t.rent.mask(t.city == "zed", 99),
    "for some background rows": lambda t: t.rent.mask(
        (t.city == "zed") & (t.age > 5), 99
    ),
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("where", ["row", "background", "later call"])
@pytest.mark.parametrize("final", [*FINALS, "svm"])
def test_a_rule_on_one_rare_value(rule, where, final):
    assert X.age[1234] < 5
    last = SVR(kernel="sigmoid") if final == "svm" else FINALS[final][0]()
    step = user_step(lambda t: t.assign(rent=RULES[rule](t), city=t.city == "q"))
    model = make_pipeline(step, last).fit(X[:300], y[:300])
    background_rows = X[1000:1500] if where == "background" else X[-20:]
    explainer = sb.Explainer(model, background_rows)
    if where == "later call":
        explainer(X[:9])
    rows = X[X.age > 5][:2] if where == "background" else X[1234:1235]
    many_rows = pd.concat([rows, X[1300 : 1500 if final == "svm" else None]])
    e = explainer(many_rows if where == "row" else rows)[: len(rows)]
    assert_values(e, brute_force(model.predict, rows, background_rows), 1e-9)
    assert e.method == ("exact" if final == "svm" else FINALS[final][1])


@pytest.mark.parametrize("final", ["ridge", "forest", "svm"])
@pytest.mark.parametrize(("n", "m"), [(1, 1), (10, 20), (50, 100)])
def test_a_rule_on_three_columns_that_few_real_rows_meet(final, n, m):
    draw = np.random.default_rng([n, m])
    table = pd.DataFrame(draw.normal(size=(N, 6)), columns=list("abcdef"))
    step = user_step(lambda t: t.assign(g=1.0 * ((t.a > 1) & (t.c > 1) & (t.e > 1))))
    last = SVR(kernel="linear", C=9) if final == "svm" else FINALS[final][0]()
    model = make_pipeline(step, last).fit(table, table.b + 5 * step.transform(table).g)
    for _ in range(2 if final == "svm" else 6):
        rows, background_rows = (table.sample(k, random_state=draw) for k in (n, m))
        if n == 1:
            rows, background_rows = (
                rows.assign(a=2, c=0, e=2),
                background_rows.assign(a=0, c=2, e=0),
            )
        e, exact = (
            sb.explain(model, rows, background_rows, method=way)
            for way in ("auto", "exact")
        )
        np.testing.assert_allclose(e.values, exact.values, 0, 1e-9)


@pytest.mark.parametrize("way", ["products", "crossed"])
@pytest.mark.parametrize(("n", "m"), [(5, 20), (200, 100)])
def test_codes_for_each_pair_of_categories(way, n, m):
    draw = np.random.default_rng(0)
    table = pd.DataFrame(draw.integers(25, size=(N, 3)), columns=list("abc")) % [
        25,
        25,
        2,
    ]
    codes = pre.OneHotEncoder(handle_unknown="ignore")
    steps = {
        "products": [codes, pre.PolynomialFeatures(interaction_only=True)],
        "crossed": [user_step(lambda t: t.assign(ab=t.a * 25 + t.b)), codes],
    }
    model = make_pipeline(*steps[way], Ridge()).fit(table, draw.normal(size=N))
    e = sb.explain(model, table[:n], table[-m:], method="linear")
    assert_values(e, brute_force(model.predict, table[:n], table[-m:]), 1e-9)


@pytest.mark.parametrize("last", [Ridge, SVR, KNeighborsRegressor])
def test_a_step_whose_columns_depend_on_its_batch(last):
    table = X[:300].assign(city=rng.choice(list("abcdefgh"), 300))
    names = pd.get_dummies(table).columns
    whole = user_step(lambda t: t.reindex(columns=names, fill_value=False) * 1.0)
    model = make_pipeline(user_step(pd.get_dummies), whole, last()).fit(table, y[:300])
    e = sb.explain(model, table[:99], table[-60:])[:30]
    assert_values(e, brute_force(model.predict, table[:30], table[-60:]), 1e-9)


@pytest.mark.parametrize(
    "step", [lambda t: t - t.mean(), lambda t: t.rank(), lambda t: t.cumsum()]
)
def test_a_step_that_looks_at_its_batch(step):
    model = make_pipeline(user_step(step), Ridge()).fit(NUMBERS, y)
    with pytest.raises(ValueError, match="different answers.*step FunctionTransformer"):
        sb.explain(model, NUMBERS[:2], NUMBERS[-30:])


def test_one_row_against_a_baseline():
    model = make_pipeline(*STEPS["overlapping"](), Ridge()).fit(X, y)
    e = sb.explain(model, ROWS[2:], sb.Baseline(Z[:1]), method="linear")
    assert_values(e, brute_force(model.predict, ROWS[2:], Z[:1]), 1e-9)


def test_tree_paths_have_no_background_to_probe():
    model = make_pipeline(*STEPS["target"](), FINALS["forest"][0]()).fit(X, y)
    with pytest.raises(ValueError, match="its step TargetEncoder.*background table"):
        sb.explain(model, ROWS, sb.TreePaths())


@pytest.mark.parametrize("more", [[], [TruncatedSVD(5)]], ids=["words", "topics"])
def test_a_column_of_text(more):
    words = np.array([f"w{i}" for i in range(900)])
    table = X.assign(city=[" ".join(rng.choice(words, 4)) for _ in range(N)])
    text = make_pipeline(TfidfVectorizer(), *more)
    prepare = make_column_transformer((text, "city"), remainder="passthrough")
    model = make_pipeline(prepare, Ridge()).fit(table, y)
    e = sb.explain(model, table[:3], table[-30:], method="linear")
    assert_values(e, brute_force(model.predict, table[:3], table[-30:]), 1e-9)


def test_catboosts_counters_that_join_columns():
    table = X.assign(age=X.age.round().astype(str), rent=X.rent.round().astype(str))
    options = {"verbose": 0, "allow_writing_files": False, "max_ctr_complexity": 2}
    model = CatBoostRegressor(
        iterations=60, cat_features=["age", "rent", "city"], **options
    )
    model.fit(table, X.age.round() % 2 * (X.rent.round() % 2) + (X.city == "q"))
    e = sb.explain(model, table[:3], table[-30:], method="tree")
    assert_values(e, brute_force(model.predict, table[:3], table[-30:]), 1e-9)


@pytest.mark.parametrize(
    "steps",
    [
        lambda: [one_hot()],
        lambda: [one_hot(sparse_threshold=1)],
        lambda: [one_hot(sparse_threshold=0), PCA(3)],
    ],
    ids=["dense", "sparse", "then a projection"],
)
def test_before_an_opaque_model_rows_are_transformed_once(steps, monkeypatch):
    seen, encode = [], pre.OneHotEncoder.transform

    def counting(encoder, table):
        seen.append(len(table))
        return encode(encoder, table)

    monkeypatch.setattr(pre.OneHotEncoder, "transform", counting)
    model = make_pipeline(*steps(), KNeighborsRegressor(3)).fit(X[:99], y[:99])
    table = X[X.city.isin(["p", "q"])]
    seen.clear()
    e = sb.explain(model, table[:60], table[-200:])
    assert 0 < sum(seen) < e.details["counts"]["model_rows"] / 3
    assert_values(e[:2], brute_force(model.predict, table[:2], table[-200:]), 1e-9)


def test_the_steps_before_one_that_joins_columns_are_run_once():
    seen = []
    upper = user_step(lambda t: seen.append(len(t)) or t.apply(lambda c: c.str.upper()))
    first = make_column_transformer(
        (upper, ["city"]), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="pandas")
    model = make_pipeline(first, user_step(in_place), one_hot(), KNeighborsRegressor(3))
    model.fit(X[:99], y[:99])
    table = X[X.city.isin(["p", "q"])]
    seen.clear()
    e = sb.explain(model, table[:60], table[-200:])
    assert sum(seen) < e.details["counts"]["model_rows"] / 3
    assert_values(e[:2], brute_force(model.predict, table[:2], table[-200:]), 1e-9)
