"""The tree method's promises: options, repeatability, and refusing to be wrong."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from math import factorial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor
from tree_cases import _data_with_categories, _data_with_large_ints, build, split
from xgboost import XGBClassifier, XGBRegressor

import shapbook as sb
from shapbook.methods.specific import feature_map, job, tree_shap
from shapbook.models import xgboost_adapter as xgboost_reader
from shapbook.trees import shallow as tables
from shapbook.trees.deep_trees import scheduling

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(1500, 14))).add_prefix("c")
y = X.c0 * X.c1 + np.sin(2 * X).sum(axis=1)
WEIGHTS = rng.uniform(0, 3, 700).round(1)
GROUPS = {"one": ["c0", "c5", "c13"], "two": [f"c{j}" for j in range(6, 13)]}


@pytest.fixture(scope="module", params=["shallow", "deep", "both"])
def model(request):
    if request.param == "shallow":
        return XGBRegressor(n_estimators=8, n_jobs=1).fit(X, y)
    fitted = RandomForestRegressor(2, max_features=2, random_state=0).fit(X, y)
    if request.param == "both":
        fitted.set_params(n_estimators=4, max_depth=4, warm_start=True).fit(X, y)
    return fitted


def assert_exact(model, rows, background, atol=1e-5, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        fast = sb.explain(model, rows, background, **options)
    slow = sb.explain(model, rows, background, method="exact", **options)
    assert fast.method == "tree"
    np.testing.assert_allclose(fast.values, slow.values, rtol=0, atol=atol)
    np.testing.assert_allclose(fast.base_values, slow.base_values, rtol=0, atol=atol)


def test_groups_and_weights(model):
    assert_exact(model, X[:3], sb.Marginal(X[-700:], WEIGHTS), groups=GROUPS)


def test_a_baseline_with_columns_in_another_order(model):
    assert_exact(model, X[X.columns[::-1]][:2], sb.Baseline(X.iloc[-1]))


def test_groups_along_paths():
    fitted = DecisionTreeRegressor(random_state=0).fit(X[:300], y[:300])
    tree, x = fitted.tree_, X.iloc[0].astype("float32")
    e = sb.explain(fitted, X[:1], sb.TreePaths(), groups=GROUPS)

    def worth(players, node=0):
        sides = [tree.children_left[node], tree.children_right[node]]
        if sides[0] < 0:
            return tree.value[node, 0, 0]
        name = X.columns[tree.feature[node]]
        if any(name in GROUPS.get(player, [player]) for player in players):
            return worth(players, sides[int(x[name] > tree.threshold[node])])
        beneath = [worth(players, side) for side in sides]
        return np.average(beneath, weights=tree.n_node_samples[sides])

    truth = sb.shapley(sb.Game(e.feature_names, worth))
    np.testing.assert_allclose(e.values[0], truth, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "background",
    [X[-700:], sb.Marginal(X[-700:], WEIGHTS), sb.TreePaths()],
    ids=["even", "weighted", "paths"],
)
def test_a_row_has_the_same_bits_in_any_company(model, background):
    whole = sb.explain(model, X, background).values
    order = np.random.default_rng(1).permutation(len(X))[:333]
    for picked, threads in [(order, 1), (order[:1], 2), (order[:7], 3)]:
        part = sb.explain(model, X.iloc[picked], background, n_jobs=threads)
        np.testing.assert_array_equal(part.values, whole[picked])


def test_one_explainer_serves_many_threads(model):
    explainer = sb.Explainer(model, X[-50:])
    whole = explainer(X[:80]).values
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda i: explainer(X[i : i + 10]).values, range(0, 80, 10))
    np.testing.assert_array_equal(np.vstack(list(parts)), whole)


def test_tight_memory_changes_nothing(model, monkeypatch):
    roomy = sb.explain(model, X[:60], X[-200:])
    monkeypatch.setattr(tables, "MAX_CELLS", 20_000)
    monkeypatch.setattr(job, "BLOCK_CELLS", 14 * 45)
    monkeypatch.setattr(feature_map, "BLOCK_CELLS", 14 * 45)
    monkeypatch.setattr(tree_shap, "_MAX_KEPT_CELLS", 0)
    monkeypatch.setattr(scheduling, "_MAX_RUN_COST", 1e6)
    tight = sb.explain(model, X[:60], X[-200:])
    np.testing.assert_allclose(tight.values, roomy.values, rtol=0, atol=1e-11)


def test_a_tree_with_a_hundred_players_on_a_path():
    chain = np.vstack([np.eye(100), np.zeros(100)])
    tree = DecisionTreeRegressor().fit(chain, chain.sum(axis=1) == 0)
    assert tree.get_depth() == 100
    # The one leaf that pays needs a zeros from the row, and b from the background.
    row, other = np.zeros((2, 1, 100))
    row[0, [3, 40, 99]], other[0, [0, 31, 32, 64, 70]] = 1, 1
    gain, loss = (factorial(a - 1) * factorial(b) for a, b in [(5, 3), (3, 5)])
    truth = (gain * other - loss * row) / factorial(8)
    np.testing.assert_allclose(sb.explain(tree, row, other).values, truth, atol=1e-15)
    e = sb.explain(tree, chain, sb.TreePaths())
    np.testing.assert_allclose(
        e.values.sum(axis=1) + 1 / 101, e.predictions, atol=1e-12
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: LGBMRegressor(n_estimators=5, verbose=-1),
        lambda: XGBRegressor(n_estimators=5),
        lambda: GradientBoostingRegressor(n_estimators=5),
        lambda: CatBoostRegressor(5, verbose=False, allow_writing_files=False),
    ],
    ids=["lightgbm", "xgboost", "sklearn", "catboost"],
)
@pytest.mark.parametrize("kind", ["int64", "float32", "float64", "object", "polars"])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_timestamps_in_every_container(make, kind):
    if kind == "polars" and isinstance(make(), CatBoostRegressor):
        pytest.importorskip("catboost", "1.2.10", reason="it must take polars")
    table, target = _data_with_large_ints()
    table = (table * [9, 9, 9, 9, 1]).astype("int64")
    table = pl.from_pandas(table) if kind == "polars" else table.to_numpy().astype(kind)
    fitted = make().fit(table, target)
    fast, slow = (
        sb.explain(fitted, table[:9], table[-20:], method=m) for m in ("tree", "exact")
    )
    np.testing.assert_allclose(fast.values, slow.values, rtol=0, atol=1e-5)


def test_polars_categories():
    pytest.importorskip("xgboost", "3.1", reason="it must take polars' categories")
    table, target = _data_with_categories()
    table = pl.from_pandas(table.drop(columns="size"))
    table = table.with_columns(
        pl.col("city").cast(
            pl.Enum(table["city"].drop_nulls().unique().cast(str).sort(descending=True))
        )
    )
    fitted = XGBRegressor(n_estimators=5, enable_categorical=True).fit(table, target)
    assert_exact(fitted, table[:5], table[-20:])


@pytest.fixture(scope="module")
def joined():
    table, target = _data_with_categories(missing=False)
    table = table[["a", "city", "size"]]
    target = target + 5 * ((table.city.cat.codes + table["size"].cat.codes) % 2)
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    fitted = CatBoostRegressor(200, depth=3, cat_features=["city", "size"], **quiet)
    return fitted.fit(table, target), table


def test_counters_that_join_columns_serve_in_any_groups(joined):
    fitted, table = joined
    assert_exact(fitted, table[:3], table[-20:], groups={"all": list(table)})
    assert_exact(fitted, table[:3], table[-20:])


def unreadable(name):
    if name == "linear_tree":
        return build("lgb_linear_tree")[1:3]
    start = GradientBoostingRegressor(n_estimators=3, init=LinearRegression())
    return start.fit(X.iloc[:, :4], y), X.iloc[:, :4]


@pytest.mark.parametrize("name", ["linear_tree", "init"])
def test_an_unreadable_model_raises_or_falls_back(name):
    fitted, table = unreadable(name)
    rows, background = split(table)
    with pytest.raises(ValueError, match=name):
        sb.explain(fitted, rows, background, method="tree")
    with pytest.warns(UserWarning, match=name):
        assert sb.explain(fitted, rows, background).method == "exact"


def test_a_format_from_the_future_falls_back(monkeypatch):
    _, fitted, table, _ = build("xgb_thresholds")
    monkeypatch.setattr(
        xgboost_reader, "_offset", lambda booster, sizes: sizes["moved"]
    )
    with pytest.warns(UserWarning, match="format"):
        assert sb.explain(fitted, *split(table)).method == "exact"


@pytest.mark.parametrize("side", [0, 1], ids=["row", "background"])
@pytest.mark.parametrize("cells", [2**24, -1], ids=["shallow", "deep"])
def test_one_misread_row_is_caught(side, cells, monkeypatch):
    _, fitted, table, _ = build("xgb_missing_sentinel")
    encode = xgboost_reader._encode
    monkeypatch.setattr(tables, "MAX_CELLS", cells)
    monkeypatch.setattr(  # a reader that has not heard of `missing=`
        xgboost_reader,
        "_encode",
        lambda labels, _, *rest: encode(labels, np.nan, *rest),
    )
    clean = table[(table != -999).all(axis=1)]
    sides = [clean[:12].copy(), clean[-99:].copy()]
    assert sb.explain(fitted, *sides).method == "tree"
    sides[side].iloc[7] = -999.0
    with pytest.raises(ValueError, match=f"row {sides[side].index[7]}"):
        sb.explain(fitted, *sides, method="tree")


def test_a_subclass_with_its_own_predict_is_a_black_box():
    class Clipped(DecisionTreeRegressor):
        def predict(self, X):
            return super().predict(X).clip(0)

    few = X.iloc[:, :3]
    e = sb.explain(Clipped(max_depth=3).fit(few, y), few[:5], few[-9:])
    assert e.method == "exact"


def test_many_trees_on_a_large_start_pass_the_check():
    fitted = XGBRegressor(n_estimators=600, max_depth=2, learning_rate=0.01)
    assert sb.explain(fitted.fit(X, y + 1e5), X, method="tree").method == "tree"


def test_probability_is_not_rescaled():
    few = X.iloc[:, :4]
    fitted = XGBClassifier(n_estimators=9).fit(few, y > 1)
    e = sb.explain(fitted, few[:4], few[-9:], output="probability")
    truth = sb.explain(lambda t: fitted.predict_proba(t)[:, 1], few[:4], few[-9:])
    np.testing.assert_allclose(e.values, truth.values, atol=1e-6)
    with pytest.raises(ValueError, match="probability"):
        sb.explain(fitted, few[:4], sb.TreePaths(), output="probability")
