"""CatBoost's counters and combinations, against its own values and brute force."""

import json
import os
import pickle
from enum import Enum
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from brute import assert_values, brute_force, masked_answers, matrices
from catboost import CatBoost, CatBoostClassifier, CatBoostRegressor, Pool, sum_models
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shapbook as sb
from shapbook.methods.dispatch import break_even
from shapbook.methods.specific.oblivious import interventional, path_dependent
from shapbook.methods.specific.oblivious.reader import CbmReader
from shapbook.models import adapter_for, catboost_adapter

CATEGORIES = ["city", "job", "sex", "zip"]
Sex = Enum("Sex", {"FEMALE": "f", "MALE": "m"}, type=str)
ENUMERATION = "exact enumeration in each oblivious tree"
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "city": rng.choice(["Ayr", "Ély", "", 'a "long" name ' * 9], 400),
        "age": rng.normal(size=400),
        "job": rng.integers(-1, 3, 400),
        "sex": pd.Categorical(rng.choice(["f", "m"], 400)),
        "rent": np.where(rng.random(400) < 0.2, np.nan, rng.normal(size=400)),
        "zip": rng.integers(60, size=400).astype(str),
    }
)
y = 2.0 * ((X.city == "Ayr") ^ (X.job > 0) ^ (X.sex == "f")) + X.zip.astype(int) % 3
y += (X.age > 0) * (X.job % 2 + 2) + X.rent.isna() * (X.city == "") * 3
# The explained rows have labels that the fit never saw.
ROWS = X[:4].assign(city=["York", "Ayr", "", "Ély"], zip=["new", *X.zip[1:4]])
BACKGROUND = X[-12:]
KINDS = ["BinarizedTargetMeanValue", "Buckets:TargetBorderCount=3", "Counter"]
SETTINGS = {
    "regressor": (CatBoostRegressor, y, {}),
    "binary": (CatBoostClassifier, y > 3, {"nan_mode": "Max"}),
    "multiclass": (CatBoostClassifier, y.clip(2, 4), {"depth": 4}),
    "deep": (CatBoostRegressor, y, {"depth": 10, "iterations": 5}),
    "one-hot": (CatBoostRegressor, y, {"one_hot_max_size": 4}),
    "kinds": (CatBoostRegressor, y, {"simple_ctr": KINDS, "combinations_ctr": KINDS}),
    "bins": (CatBoostRegressor, y, {"ctr_target_border_count": 3}),
    "pruned": (CatBoostRegressor, y, {"ctr_leaf_count_limit": 5}),
    "depthwise": (CatBoostRegressor, y, {"grow_policy": "Depthwise"}),
    "lossguide": (CatBoostClassifier, y.clip(2, 4), {"grow_policy": "Lossguide"}),
}
NESTED = ["depthwise", "lossguide"]
COMBINED = [name for name in SETTINGS if name not in [*NESTED, "one-hot"]]


def unfitted(kind=CatBoostRegressor, **options):
    defaults = {"iterations": 15, "learning_rate": 0.3, "cat_features": CATEGORIES}
    if "grow_policy" not in options:
        defaults["max_ctr_complexity"] = 4  # So few rounds would get no combinations.
    return kind(**defaults | QUIET | options)


@cache
def fitted(name):
    kind, target, options = SETTINGS[name]
    model = unfitted(kind, **options).fit(X, target)
    assert CbmReader(adapter_for(model).part()).has_combinations == (name in COMBINED)
    return model


def raw(model):
    return partial(CatBoost.predict, model, prediction_type="RawFormulaVal")


def own_values(model, rows, kind="ShapValues"):
    pool = Pool(rows, cat_features=model.get_cat_feature_indices())
    return model.get_feature_importance(pool, type=kind, thread_count=1)


@pytest.mark.parametrize("n_rows", [1, 4, 100])
@pytest.mark.parametrize("name", [name for name in SETTINGS if name not in NESTED])
def test_path_values_equal_catboosts_own(name, n_rows):
    rows = pd.concat([ROWS, X])[:n_rows]
    own = np.moveaxis(own_values(fitted(name), rows), -1, 1)
    e = sb.explain(fitted(name), rows[X.columns[::-1]], sb.TreePaths())
    np.testing.assert_allclose(e.values[:, ::-1], own[:, :-1], 0, 1e-12)
    np.testing.assert_allclose(e.base_values, own[:, -1], 0, 1e-12)


def test_an_empty_leaf_with_a_value_leaves_the_covers_as_they_were_fitted():
    """CatBoost then adds the explained rows to its covers, so its base value moves."""
    model = unfitted(monotone_constraints={"age": 1}).fit(X, y)
    ends = np.cumsum(model.get_tree_leaf_counts())[:-1]
    leaves = np.vsplit(np.c_[model.get_leaf_values(), model.get_leaf_weights()], ends)
    means = [np.average(tree[:, 0], weights=tree[:, 1]) for tree in leaves]
    base = model.get_scale_and_bias()[1] + sum(means)
    e = sb.explain(model, ROWS, sb.TreePaths())
    np.testing.assert_allclose(e.base_values, base, 0, 1e-12)
    assert abs(own_values(model, ROWS)[0, -1] - base) > 1e-6


def test_path_values_do_not_depend_on_the_tables_or_the_threads(monkeypatch):
    explainer = sb.Explainer(fitted("regressor"), sb.TreePaths(), n_jobs=2)
    alone = explainer(X[:1]).values
    together = explainer(X).values
    np.testing.assert_array_equal(together[:1], alone)
    monkeypatch.setattr(path_dependent, "_MAX_KEPT_CELLS", 0)
    unkept = sb.explain(fitted("regressor"), X, sb.TreePaths(), n_jobs=1)
    np.testing.assert_array_equal(unkept.values, together)


def test_path_interactions_equal_catboosts_own_off_the_diagonal():
    model = fitted("regressor")
    own = own_values(model, ROWS, "ShapInteractionValues")[:, :-1, :-1]
    ours = sb.explain_interactions(model, ROWS, sb.TreePaths()).values
    is_pair = ~np.eye(X.shape[1], dtype=bool)
    np.testing.assert_allclose(ours[:, is_pair], own[:, is_pair], 0, 1e-12)
    np.testing.assert_allclose(ours.sum(2), own_values(model, ROWS)[:, :-1], 0, 1e-12)


def test_a_group_of_all_the_categories_leaves_no_combination_to_share():
    """It is then one player, as if CatBoost's counters all came from one column."""
    model = fitted("regressor")
    e = sb.explain(model, ROWS, sb.TreePaths(), groups={"labels": CATEGORIES})
    reader = CbmReader(adapter_for(model).part())
    trees = reader.general.model
    names = [X.columns[min(columns)] for columns in trees.columns]
    names = [
        name if len(columns) == 1 and name not in CATEGORIES else "labels"
        for name, columns in zip(names, trees.columns, strict=True)
    ]

    def worth(x, present, i):
        node = trees.nodes[i]
        sides = [node["left"], node["right"]]
        if node["left"] < 0 or not node["cover"]:
            return trees.values[i, 0]
        if names[node["feature"]] in present:
            return worth(x, present, sides[int(x[node["feature"]] > node["threshold"])])
        total = sum(trees.nodes["cover"][j] * worth(x, present, j) for j in sides)
        return total / node["cover"]

    x = trees.encode(ROWS)[:, 0]
    game = sb.Game(e.feature_names, lambda s: sum(worth(x, s, i) for i in trees.roots))
    np.testing.assert_allclose(e.values[0], sb.shapley(game), 0, 1e-12)


@pytest.mark.parametrize("name", SETTINGS)
def test_interventional_values_equal_brute_force(name):
    model = fitted(name)
    weights = np.arange(len(BACKGROUND))
    e = sb.explain(model, ROWS[X.columns[::-1]], sb.Marginal(BACKGROUND, weights))
    assert_values(e, brute_force(raw(model), ROWS, BACKGROUND, weights), 1e-12)
    assert e.method == "tree"
    assert (e.details["estimator"] == ENUMERATION) == (name in COMBINED)


@pytest.mark.parametrize("enumerated", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"groups": {"who": ["job", "age"], "where": ["city", "zip"]}},
        {"hierarchy": [["city", "age"], ["job", "sex", "rent"], ["zip"]]},
    ],
)
def test_groups_and_owen_values(options, enumerated, monkeypatch):
    if not enumerated:
        monkeypatch.setattr(interventional, "MAX_TREE_PLAYERS", 1)
    model = fitted("multiclass")
    e = sb.explain(model, ROWS, BACKGROUND, method="tree", **options)
    assert (e.details["estimator"] == ENUMERATION) == enumerated
    assert_values(e, brute_force(raw(model), ROWS, BACKGROUND, **options), 1e-12)


def test_interventional_interactions():
    model = fitted("multiclass")
    bit, answers = masked_answers(raw(model), ROWS, BACKGROUND)
    e = sb.explain_interactions(model, ROWS, BACKGROUND, method="tree")
    truth = matrices(answers.mean(axis=2), list(bit.values()))
    np.testing.assert_allclose(e.values, truth, 0, 1e-12)


def test_many_rows_are_merged_without_changing_any(monkeypatch):
    monkeypatch.setattr(interventional, "_MIN_THREADED_SECONDS", 0)
    explainer = sb.Explainer(fitted("deep"), X, n_jobs=2)
    together = explainer(X).values
    np.testing.assert_array_equal(explainer(X[-2:]).values, together[-2:])
    assert_values(explainer(X[-2:]), brute_force(raw(fitted("deep")), X[-2:], X), 1e-12)


def test_a_column_that_equals_the_baseline_gets_exactly_nothing():
    e = sb.explain(fitted("regressor"), X[:50], X[-1:])
    is_equal = (X[:50] == X.iloc[-1]).to_numpy()
    assert e.values[~is_equal].any() and not e.values[is_equal].any()


@pytest.mark.parametrize("output", ["raw", "probability"])
def test_too_large_a_background_is_left_to_calling_the_model(output, monkeypatch):
    monkeypatch.setattr(interventional, "MAX_COALITIONS", 10)
    monkeypatch.setattr(break_even, "MAX_COUNTER_LOOKUPS", 10)
    e = sb.explain(fitted("binary"), ROWS, BACKGROUND, output=output)
    assert e.method == "exact" and "too large" in e.details["why"]


@pytest.mark.parametrize("name", ["binary", "multiclass", "lossguide"])
def test_probabilities_and_losses(name):
    model = fitted(name)
    e = sb.explain(model, ROWS, BACKGROUND, output="probability", method="tree")
    outputs = slice(1, None) if name == "binary" else slice(None)
    truth = brute_force(lambda t: model.predict_proba(t)[:, outputs], ROWS, BACKGROUND)
    assert_values(e, truth, 1e-12)

    labels = model.classes_[[0, 1, 1, 0]]
    loss = sb.explain_loss(model, ROWS, labels, BACKGROUND, method="tree")
    called = sb.explain_loss(model, ROWS, labels, BACKGROUND, method="exact")
    np.testing.assert_allclose(loss.values, called.values, 0, 1e-10)


@pytest.mark.parametrize("step", [StandardScaler(), PCA(2)])
def test_behind_a_pipeline_that_moves_or_joins_columns(step):
    table = X.fillna({"rent": 0})
    prepare = make_column_transformer((step, ["rent", "age"]), remainder="passthrough")
    final = unfitted(cat_features=[2, 3, 4, 5], max_ctr_complexity=2, depth=3)
    model = make_pipeline(prepare, final).fit(table, y)
    e = sb.explain(model, table[:3], table[-9:], method="tree")
    assert_values(e, brute_force(model.predict, table[:3], table[-9:]), 1e-12)
    if isinstance(step, StandardScaler):
        own = own_values(final, prepare.transform(table[:3]))
        paths = sb.explain(model, table[:3], sb.TreePaths()).to_frame()
        np.testing.assert_allclose(
            paths[["rent", "age", *CATEGORIES]], own[:, :-1], 0, 1e-12
        )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_whole_numbers_as_labels(form):
    codes = np.random.default_rng(1).integers(4, size=(300, 4))
    model = unfitted(CatBoostClassifier, cat_features=[0, 1, 3])
    model.fit(codes, codes.sum(axis=1) % 2)
    paths = sb.explain(model, form(codes[:3]), sb.TreePaths())
    values = paths.to_frame().to_numpy()
    np.testing.assert_allclose(values, own_values(model, codes[:3])[:, :-1], 0, 1e-12)
    for output in ("raw", "probability"):
        e = sb.explain(model, form(codes[:3]), form(codes[-9:]), output=output)
        called = sb.explain(model, codes[:3], codes[-9:], output=output, method="exact")
        np.testing.assert_allclose(e.to_frame(), called.values, 0, 1e-12)


def test_two_labels_with_one_hash_are_one_category():
    table = X.assign(city=X.city.replace("Ayr", "19771"))
    model = unfitted().fit(table, y)
    rows = table[:1].iloc[[0, 0, 0]].assign(city=["19771", "135374", "other"])
    first, second, other = sb.explain(model, rows, sb.TreePaths()).values
    assert (first == second).all() and (first != other).any()


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="it needs Linux")
def test_labels_are_hashed_in_memory(monkeypatch, tmp_path):
    model = fitted("regressor")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    assert sb.explain(model, ROWS, BACKGROUND).method == "tree"
    with catboost_adapter._private_file() as file:
        assert file.exists()
    assert not file.exists()


def test_elsewhere_labels_are_hashed_in_a_folder_that_is_deleted(monkeypatch, tmp_path):
    model = fitted("regressor")
    monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert sb.explain(model, ROWS, BACKGROUND).method == "tree"
    assert not list(tmp_path.iterdir())


def test_with_nowhere_to_hash_labels_the_model_is_called(monkeypatch, tmp_path):
    model = fitted("regressor")
    monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.warns(UserWarning, match="cannot list its hashes"):
        assert sb.explain(model, ROWS, BACKGROUND).method == "exact"


def test_a_wrong_hash_is_caught(monkeypatch):
    monkeypatch.setattr(catboost_adapter, "_hash_texts", lambda t: dict.fromkeys(t, 0))
    with pytest.warns(UserWarning, match="cannot read"):
        assert sb.explain(fitted("regressor"), ROWS, BACKGROUND).method == "exact"


@pytest.mark.parametrize("policy", ["Depthwise", "Lossguide"])
def test_path_values_of_other_trees_follow_their_json(policy, tmp_path):
    """CatBoost's own values do not add up for these, so we walk its dump."""
    table = X[["age", "job", "rent"]].fillna(0).astype("float32")
    model = unfitted(grow_policy=policy, cat_features=None, iterations=4).fit(table, y)
    model.save_model(str(tmp_path / "model.json"), format="json")
    trees = json.loads((tmp_path / "model.json").read_text())["trees"]

    def cover(node):
        return (
            cover(node["left"]) + cover(node["right"])
            if "split" in node
            else node["weight"]
        )

    def worth(present, node):
        if "split" not in node:
            return node["value"]
        sides = [node["left"], node["right"]]
        column = node["split"]["float_feature_index"]
        if column in present:
            return worth(
                present, sides[int(table.iloc[0, column] > node["split"]["border"])]
            )
        return sum(cover(side) * worth(present, side) for side in sides) / cover(node)

    game = sb.Game(range(3), lambda present: sum(worth(present, t) for t in trees))
    e = sb.explain(model, table[:1], sb.TreePaths())
    np.testing.assert_allclose(e.values[0], sb.shapley(game), 0, 1e-12)


def shrunk(folder):
    model = fitted("regressor").copy()
    model.shrink(9, 3)
    model.set_scale_and_bias(-2, [5.0])
    return model


def through_json(folder):
    fitted("regressor").save_model(str(folder / "model.json"), format="json")
    return CatBoostRegressor().load_model(str(folder / "model.json"), format="json")


@pytest.mark.parametrize(
    "make",
    [
        shrunk,
        through_json,
        lambda _: sum_models([fitted("regressor"), fitted("deep")], [1, -2]),
        lambda _: sum_models([fitted("regressor"), unfitted(depth=0).fit(X, y)]),
        lambda _: unfitted(border_count=1000, max_ctr_complexity=6).fit(X, y),
    ],
    ids=["shrunk", "json", "sum of two depths", "single leaves", "many borders"],
)
def test_models_that_were_edited_or_stored(make, tmp_path):
    model = make(tmp_path)
    e = pickle.loads(pickle.dumps(sb.Explainer(model, BACKGROUND)))(ROWS)
    assert e.details["estimator"] == ENUMERATION
    assert_values(e, brute_force(raw(model), ROWS, BACKGROUND), 1e-12)
    paths = sb.explain(model, ROWS, sb.TreePaths())
    totals = paths.base_values + paths.values.sum(axis=1)
    np.testing.assert_allclose(totals, raw(model)(ROWS), 0, 1e-12)


@pytest.mark.parametrize("background", [sb.TreePaths(), BACKGROUND])
def test_a_model_with_no_split(background):
    e = sb.explain(unfitted(depth=0).fit(X, y), ROWS, background, method="tree")
    assert not e.values.any()


def test_a_refit_under_an_explainer_is_noticed():
    model = unfitted().fit(X, y)
    explainer = sb.Explainer(model, BACKGROUND)
    explainer(ROWS)
    model.fit(X, -(y**2))
    assert_values(explainer(ROWS), brute_force(model.predict, ROWS, BACKGROUND), 1e-11)


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t.assign(sex=t.sex == "f", job=t.job.astype("Int64")),
        lambda t: t.assign(
            city=t.city.str.encode("utf-8"), job=t.job.astype("category")
        ),
        lambda t: t.assign(
            city=t.city.astype("string[pyarrow]").replace("Ély", "Ayr\0x")
        ),
        lambda t: t.assign(job=(t.job + 1).astype("uint64") + np.uint64(2**62)),
        lambda t: t.to_numpy(),
        lambda t: t.assign(sex=pd.Series(list(map(Sex, t.sex)), dtype=object)),
    ],
    ids=["bool, Int64", "bytes, category", "arrow", "uint64", "objects", "enum"],
)
def test_labels_of_any_type(convert):
    table = convert(X)
    model = unfitted(cat_features=[0, 2, 3, 5]).fit(table, y)
    e = sb.explain(model, table[:30], sb.TreePaths())
    np.testing.assert_allclose(
        e.values, own_values(model, table[:30])[:, :-1], 0, 1e-12
    )


def test_the_loss_of_a_vote_with_a_linear_model():
    numbers = make_column_transformer(("passthrough", ["job", "age"]))
    members = [
        ("linear", make_pipeline(numbers, LogisticRegression())),
        ("trees", unfitted(CatBoostClassifier, cat_features=tuple(CATEGORIES))),
    ]
    model = VotingClassifier(members, voting="soft").fit(X, y > 3)
    read, called = (
        sb.explain_loss(model, ROWS, y[:4] > 3, BACKGROUND, method=method).values
        for method in ("tree", "exact")
    )
    np.testing.assert_allclose(read, called, 0, 1e-10)


def test_a_regressor_for_each_target():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    member = CatBoostRegressor(5, verbose=0, allow_writing_files=False)
    model = MultiOutputRegressor(member).fit(X, X[:, :2] * X[:, 2:])
    read = sb.explain(model, X[:2], X[2:12], method="tree")
    called = sb.explain(model, X[:2], X[2:12], method="exact")
    np.testing.assert_allclose(read.values, called.values, atol=1e-10)
