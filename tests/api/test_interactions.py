"""Interactions, against their definition and against XGBoost's own."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from brute import masked_answers, matrices
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import shapbook as sb
from shapbook.solvers.interactions import sampling
from shapbook.trees import shallow
from shapbook.trees.deep_trees import scheduling

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 6)).round(1), columns=[*"fbdace"])
ROWS, BACKGROUND, WEIGHTS = X[:3], X[-9:], RNG.random(9)


def formula(t):
    return t.a * t.b + np.sin(t.c * t.d * t.e * t.a) + t.f + (t.b > 0) * t.f


Y = formula(X)
CLASSES = pd.qcut(Y, 3, ["low", "mid", "high"]).astype(str)


def assert_exact(i, function, atol=1e-9, weights=None, groups=None):
    bit, answers = masked_answers(function, ROWS, BACKGROUND, groups)
    worths = np.average(answers, axis=2, weights=weights)
    truth = matrices(worths, [bit[name] for name in i.feature_names])
    assert i.importance().iloc[0] > 100 * atol and not i.stderr.any()
    np.testing.assert_allclose(i.values.reshape(truth.shape), truth, 0, atol)
    np.testing.assert_allclose(i.values.sum(axis=2), i.explanation().values, 0, 1e-12)
    assert np.array_equal(i.values, i.values.swapaxes(1, 2))


@pytest.mark.parametrize("n", [1, 2, 5])
def test_a_game(n):
    worths = np.random.default_rng(n).normal(size=2**n)
    game = sb.Game(range(n), lambda coalition: worths[sum(1 << j for j in coalition)])
    truth = matrices(worths[None, :, None], [1 << j for j in range(n)])
    np.testing.assert_allclose(
        sb.shapley_interactions(game), truth[0, ..., 0], 0, 1e-12
    )


@pytest.mark.parametrize("groups", [None, {"z": ["a", "f"], "g": ["e", "c"]}])
@pytest.mark.parametrize("method", ["auto", "exact", "kernel"])
def test_a_black_box(method, groups):
    masker = sb.Marginal(BACKGROUND[[*"abcdef"]], WEIGHTS)
    i = sb.explain_interactions(formula, ROWS, masker, groups=groups, method=method)
    assert_exact(i, formula, weights=WEIGHTS, groups=groups)


@pytest.fixture(params=["shallow", "deep, by pairs", "deep, by tables"])
def kernel(request, monkeypatch):
    if request.param != "shallow":
        monkeypatch.setattr(shallow, "MAX_CELLS", -1)
        dear = np.array([1.0, 1e9] if "pairs" in request.param else [1e9, 1.0])
        costs = lambda leaves, *_: np.outer(dear, leaves["n_slots"] + 1)  # noqa: E731
        monkeypatch.setattr(scheduling, "_value_costs", costs)


@pytest.mark.parametrize("groups", [None, {"z": ["a", "f"]}])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_trees(kernel, weights, groups):
    model = RandomForestClassifier(4, max_depth=7, random_state=0).fit(X, CLASSES)
    masker = sb.Marginal(BACKGROUND, weights)
    i = sb.explain_interactions(model, ROWS, masker, groups=groups, method="tree")
    assert_exact(i, model.predict_proba, weights=weights, groups=groups)
    alone = sb.explain_interactions(model, ROWS[1:2], masker, groups=groups, n_jobs=1)
    assert np.array_equal(alone.values, i[1].values)


@pytest.mark.parametrize("y", [Y, pd.factorize(CLASSES)[0]], ids=["one", "classes"])
def test_tree_paths_agree_with_xgboost(kernel, y):
    kind = xgboost.XGBRegressor if y is Y else xgboost.XGBClassifier
    gappy = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    model = kind(n_estimators=8, max_depth=8).fit(gappy, y)
    rows = xgboost.DMatrix(gappy[:40])
    theirs = model.get_booster().predict(rows, pred_interactions=True)[..., :-1, :-1]
    i = sb.explain_interactions(model, gappy[:40], sb.TreePaths())
    theirs = theirs if y is Y else np.moveaxis(theirs, 1, 3)
    np.testing.assert_allclose(i.values, theirs, 0, 1e-5)


@pytest.mark.parametrize("output", ["raw", "probability"])
@pytest.mark.parametrize("form", ["arrays", "reordered"])
def test_each_pair_sits_on_its_own_columns(kernel, form, output):
    tables, names = (X, ROWS[[*"ecabfd"]], BACKGROUND[[*"abcdef"]]), [*"ecabfd"]
    if form == "arrays":
        tables, names = [t.to_numpy() for t in (X, ROWS, BACKGROUND)], list(X)
    model = GradientBoostingClassifier(n_estimators=9, max_depth=4, random_state=0)
    i = sb.explain_interactions(model.fit(tables[0], Y > 0), *tables[1:], output=output)

    def function(t):
        scores = model.decision_function(t.to_numpy() if form == "arrays" else t)
        return scores if output == "raw" else 1 / (1 + np.exp(-scores))

    bit, answers = masked_answers(function, ROWS, BACKGROUND)
    truth = matrices(answers.mean(axis=2), [bit[name] for name in names])
    assert i.method == "tree" and i.importance().iloc[0] > 1e-3
    np.testing.assert_allclose(i.values, truth[..., 0], 0, 1e-9)


def test_a_leaf_that_needs_forty_features():
    chain = np.vstack([np.eye(40), np.zeros(40)])
    tree = DecisionTreeRegressor().fit(chain, chain.sum(axis=1) == 0)
    i = sb.explain_interactions(tree, np.zeros((1, 40)), np.ones((1, 40)))
    assert i.method == "tree" and np.allclose(i.importance(), 1 / 39, 0, 1e-12)


@pytest.mark.parametrize("y", [Y > 0, CLASSES], ids=["two", "three"])
@pytest.mark.parametrize(
    "model", [LGBMClassifier(n_estimators=10, verbose=-1), LogisticRegression()]
)
def test_probabilities(model, y):
    model = clone(model).fit(X, y)
    i = sb.explain_interactions(model, ROWS, BACKGROUND, output="probability")
    assert i.method in ("tree", "linear") and i.scale == "probability"
    assert_exact(i, lambda t: model.predict_proba(t)[:, int(y.nunique() == 2) :])


@pytest.mark.parametrize("last", [Ridge(), GradientBoostingRegressor(n_estimators=9)])
def test_an_input_that_two_players_make(last):
    step = FunctionTransformer(lambda t: t.assign(ab=t.a * t.b))
    model = make_pipeline(step, last).fit(X, Y)
    i = sb.explain_interactions(model, ROWS, BACKGROUND)
    assert i.method in ("tree", "linear")
    assert_exact(i, model.predict)


def test_a_linear_model_has_only_main_effects():
    i = sb.explain_interactions(model := Ridge().fit(X, Y), ROWS, BACKGROUND)
    e = sb.explain(model, ROWS, BACKGROUND)
    assert np.array_equal(i.values, e.values[:, :, None] * np.eye(6))


def test_a_masker_of_dependent_features():
    table = pd.DataFrame(
        np.random.default_rng(0).integers(2, size=(60, 3)), None, [*"abc"]
    )

    def f(t):
        return t.a * t.b + 2 * t.c

    def worth(coalition):
        names = [name for j, name in enumerate("abc") if coalition >> j & 1]
        return f(table[(table[names] == table.loc[0, names]).all(axis=1)]).mean()

    i = sb.explain_interactions(f, table[:1], sb.Conditional(table))
    truth = matrices(np.reshape([*map(worth, range(8))], (1, 8, 1)), [1, 2, 4])
    np.testing.assert_allclose(i.values, truth[..., 0], 0, 1e-12)


def held(estimate, truth):
    return np.mean(np.abs(estimate.values - truth) <= 1.96 * estimate.stderr + 1e-12)


@pytest.mark.parametrize("method", ["auto", "permutation"])
def test_a_masker_that_draws(method):
    """Under a normal distribution, a product's conditional mean has a closed form."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(300, 4)) @ rng.normal(size=(4, 4))
    mean, cov = table.mean(axis=0), np.cov(table.T)
    worths = np.zeros((12, 16, 1))
    for coalition in range(16):
        s = np.flatnonzero(coalition >> np.arange(4) & 1)
        slopes = np.linalg.solve(cov[np.ix_(s, s)], cov[s])
        a, b, c, _ = (mean + (table[:12, s] - mean[s]) @ slopes).T
        worths[:, coalition, 0] = a * b + (cov - cov[:, s] @ slopes)[0, 1] + c
    truth = matrices(worths, [1, 2, 4, 8])[..., 0]
    arguments = lambda t: t[:, 0] * t[:, 1] + t[:, 2], sb.Gaussian(table)
    shares = []
    for seed in range(12):  # The rows of one run share the luck of its base value.
        options = {"method": method, "budget": 8_000, "seed": seed}
        i = sb.explain_interactions(arguments[0], table[seed], arguments[1], **options)
        assert i.stderr.max() < 0.1 * np.abs(truth).max()
        shares.append(held(i, truth[seed]))
    assert np.mean(shares) > 0.9


def smooth(rows):
    return np.tanh(rows @ np.linspace(-1, 1, 11)) + rows[:, 0] * np.sin(rows[:, 5])


WIDE = np.random.default_rng(1).normal(size=(70, 11))


@pytest.mark.parametrize(
    ("method", "budget", "m", "ran"),
    [
        ("auto", 10_000, 40, "kernel"),
        ("auto", 500, 1, "kernel"),
        ("auto", 3_000, 40, "permutation"),
        ("permutation", 12_000, 40, "permutation"),
    ],
)
def test_sampled_errors_cover(method, budget, m, ran):
    masker = sb.Marginal(WIDE[:m], 1 + np.arange(m) % 2)
    truth = sb.explain_interactions(smooth, WIDE[-20:], masker, method="exact")
    i = sb.explain_interactions(
        smooth, WIDE[-20:], masker, method=method, budget=budget
    )
    assert i.method == ran and 0.9 < held(i, truth.values) < 0.98
    assert 0.9 < held(e := i.explanation(), truth.explanation().values) < 0.99
    assert np.allclose(i.base_values + i.values.sum(axis=(1, 2)), e.predictions)
    assert i.details["counts"]["model_rows"] <= 20 * budget
    alone = sb.explain_interactions(
        smooth, WIDE[-1], masker, method=method, budget=budget
    )
    np.testing.assert_allclose(alone.values, i[-1].values, 0, 1e-12)


@pytest.mark.parametrize("budget", [2_500, 6_000])
def test_background_rows_of_every_width_and_several_outputs(budget, monkeypatch):
    monkeypatch.setattr(sampling, "LARGE_CELLS", 3_000)  # So that they go in parts.
    table = np.where(np.random.default_rng(0).random(WIDE.shape) < 0.55, 0, WIDE)
    arguments = lambda t: np.c_[smooth(t), smooth(-t) ** 2], table[-12:], table[:50]
    i = sb.explain_interactions(*arguments, budget=budget)
    assert i.stderr.any() and held(i, sb.explain_interactions(*arguments).values) > 0.9


def test_a_probability_with_too_many_players_is_sampled():
    model = LogisticRegression().fit(WIDE, smooth(WIDE) > 0)
    arguments = model, WIDE[-9:], WIDE[:20]
    truth = sb.explain_interactions(*arguments, output="probability")
    i = sb.explain_interactions(*arguments, output="probability", budget=6_000)
    assert i.method == "linear" and i.stderr.any() and held(i, truth.values) > 0.9


def test_tol():
    arguments = smooth, WIDE[-2:], WIDE[:30]
    i = sb.explain_interactions(*arguments, method="permutation", tol=0.02)
    assert (i.stderr.max((1, 2)) < 0.02 * np.abs(i.explanation().values).max(1)).all()
    with pytest.warns(UserWarning, match="ran out before tol"):
        sb.explain_interactions(*arguments, tol=1e-6, budget=3_000)


def never(rows):
    raise AssertionError("The model was called.")


@pytest.mark.parametrize(
    ("model", "shape", "options", "message"),
    [
        (never, (300, 1000), {}, "2.2 GB.*at most 268 rows at a time.*groups="),
        (never, (1, 3), {"hierarchy": "auto"}, "Owen"),
        (lambda t: t.sum(axis=1), (1, 301), {}, "at most 300 players.*groups="),
        (smooth, (1, 11), {"budget": 100}, "Raise it to at least 134"),
    ],
)
def test_what_is_refused(model, shape, options, message):
    with pytest.raises(ValueError, match=message):
        sb.explain_interactions(model, np.ones(shape), np.zeros(shape[1]), **options)


def test_the_least_budget_works_and_admits_that_its_errors_are_unknown():
    i = sb.explain_interactions(smooth, WIDE[-1], WIDE[:30], budget=134)
    assert np.isnan(i.stderr).all() and np.isfinite(i.values).all()


def test_the_smallest_inputs():
    assert sb.explain_interactions(formula, X[:0], BACKGROUND).shape == (0, 6, 6)
    for method in ("auto", "permutation"):
        lone = sb.explain_interactions(lambda t: 2 * t, [[3]], [[1]], method=method)
        assert lone.values.tolist() == [[[4]]] and lone.importance().empty
        same = sb.explain_interactions(formula, X[:1], X[:1], method=method)
        assert not same.values.any() and not same.stderr.any()


def test_workers_and_a_stopped_run():
    def fragile(t):
        if broken and (t.a == 99).any() and len(t) > 9:
            raise KeyboardInterrupt
        return formula(t)

    rows, broken = pd.concat([ROWS, ROWS[:1].assign(a=99.0)]), True
    with pytest.raises(KeyboardInterrupt) as stopped:
        sb.explain_interactions(fragile, rows, BACKGROUND)
    broken, whole = False, sb.explain_interactions(formula, rows, BACKGROUND, n_jobs=2)
    assert np.array_equal(stopped.value.partial.values[0], whole.values[0])
    assert np.array_equal(stopped.value.resume().values, whole.values)


def stored():
    """What tests/data/version2.shapbook holds. Never change it."""
    cells = np.arange(16.0).reshape(2, 2, 2, 2)
    cells += cells.swapaxes(1, 2)
    data = pd.DataFrame({"size": [80, 40], "lift": [True, False]}, index=[7, 3])
    ends = np.ones((2, 2)), 1 + cells.sum(axis=(1, 2))
    e = sb.Explanation(cells.sum(axis=2), *ends, data, None, ["low", "high"], "euros")
    return sb.Interactions(cells, e, cells / 8)


def test_storage(tmp_path):
    sb.save(i := stored(), tmp_path / "i")
    old = sb.load(Path(__file__).parents[1] / "data/version2.shapbook")
    for back in (old, sb.load(tmp_path / "i"), pickle.loads(pickle.dumps(i))):
        assert np.array_equal([back.values, back.stderr], [i.values, i.stderr])
        assert np.array_equal(back.explanation(), i.explanation())
        assert back.data.to_dict() == i.data.to_dict() and repr(back) == repr(i)


def test_selecting():
    i = stored()
    assert np.array_equal(i[i.data["size"] < 50].values, i.values[1:])
    for high in (i[..., "high"], i[:, :, :, 1], i[[0, 1], ..., "high"]):
        assert np.array_equal(high.stderr, i.stderr[..., 1])
        assert high.details["output"] == "high"
    assert i.importance()["size", "lift"] == 2 * i.values[:, 0, 1].mean()
    assert [len(row) for row in i] == [1, 1] and np.asarray(i) is i.values
    for key in (np.s_[:, "size"], np.s_[:, :, "high"], np.s_[0, :, :, 0, 0]):
        with pytest.raises(ValueError, match="select rows"):
            i[key]


def test_plots():
    i = sb.explain_interactions(formula, X[:30], BACKGROUND)
    ax, ranked = sb.plots.interactions(i, max_display=4), i.importance()[:4]
    assert np.allclose([bar.get_width() for bar in ax.patches], ranked)
    assert [t.get_text() for t in ax.get_yticklabels()] == [
        *map(" × ".join, ranked.index)
    ]
    a, b = X.columns.get_indexer(["a", "b"])
    for asked, wanted in [
        ({"feature": ("a", "b")}, 2 * i.values[:, a, b]),
        ({"feature": "a", "color": "b"}, 2 * i.values[:, a, b]),
        ({"feature": "a"}, 2 * i.values[:, a, b]),
        ({"feature": ("a", "a")}, i.values[:, a, a]),
    ]:
        dots = sb.plots.scatter(i, **asked).collections[0].get_offsets()
        assert sorted(map(tuple, dots)) == sorted(zip(X.a[:30], wanted, strict=True))
    with pytest.raises(TypeError, match=r"i\.explanation\(\)"):
        sb.plots.beeswarm(i)
    with pytest.raises(TypeError, match="explain_interactions"):
        sb.plots.interactions(i.explanation())
