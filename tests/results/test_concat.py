"""`sb.concat` gives what one call on all the rows gives, and refuses unlike batches."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import shapbook as sb
from shapbook.explanation import grouped_columns, predicted_classes
from shapbook.inputs.stacking import stacked
from shapbook.result_fields import still_deferred

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(60, 4)), columns=list("abcd"))
X.index = pd.Index([f"r{i}" for i in range(60)], name="id")
Y = X.a * X.b + X.c
LABELS = pd.cut(Y, [-np.inf, -0.5, 0.5, np.inf], labels=list("lmh")).astype(str)
BACKGROUND = X[40:]
ROWS = X[:9]
CUTS = [slice(0, 0), slice(0, 4), slice(4, 5), slice(5, 5), slice(5, 9)]
RIDGE = Ridge().fit(X, Y)
CLASSIFIER = LogisticRegression().fit(X, LABELS)


def formula(t):
    return t.a * t.b * t.d + t.c


def forest(seed):
    return RandomForestRegressor(3, max_depth=3, random_state=seed).fit(X, Y)


def assert_same(joined, whole):
    for name in ("values", "stderr", "base_values", "predictions"):
        np.testing.assert_allclose(
            getattr(joined, name), getattr(whole, name), atol=1e-12
        )
    pd.testing.assert_frame_equal(joined.data, whole.data)
    for name in ("output_names", "scale", "method", "groups"):
        assert getattr(joined, name) == getattr(whole, name)
    assert joined.details | {"counts": 0} == whole.details | {"counts": 0}
    np.testing.assert_array_equal(predicted_classes(joined), predicted_classes(whole))
    if grouped_columns(whole) is not None:
        pd.testing.assert_frame_equal(grouped_columns(joined), grouped_columns(whole))


@pytest.mark.parametrize(
    ("model", "background", "options"),
    [
        (RIDGE, BACKGROUND, {}),
        (CLASSIFIER, BACKGROUND, {"output": "probability"}),
        (CLASSIFIER, BACKGROUND, {"groups": {"ac": ["a", "c"]}}),
        (forest(0), sb.TreePaths(), {}),
        (formula, BACKGROUND, {"hierarchy": [["a", "b"], ["c", "d"]]}),
        (formula, BACKGROUND, {"method": "permutation", "budget": 250}),
        (formula, sb.Gaussian(BACKGROUND), {"budget": 2000}),
        (formula, sb.Conditional(BACKGROUND), {}),
        (formula, sb.Linked(X[:20], [["a", "b"]]), {}),
    ],
)
def test_batches_give_what_one_call_gives(model, background, options):
    explainer = sb.Explainer(model, background, **options)
    joined = sb.concat(explainer(ROWS[cut]) for cut in CUTS)
    whole = explainer(ROWS)
    assert_same(pickle.loads(pickle.dumps(joined)), whole)
    assert_same(joined, whole)
    assert np.abs((joined - whole).values).max() < 1e-12


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("groups", [None, {"g": ["x0", "x2"]}])
def test_rows_of_arrays_are_numbered_through(convert, groups):
    cells = convert(X.to_numpy())
    explainer = sb.Explainer(Ridge().fit(cells, Y), cells[40:], groups=groups)
    joined = sb.concat(explainer(cells[cut]) for cut in CUTS)
    assert_same(joined, explainer(cells[:9]))


@pytest.mark.parametrize("groups", [None, np.array(["left", "right"])])
def test_shaped_rows_unflatten(groups):
    cells = X.to_numpy().reshape(60, 2, 2)
    explainer = sb.Explainer(lambda x: x.prod(axis=1).sum(1), cells[40:], groups=groups)
    joined = sb.concat([explainer(cells[:4]), explainer(cells[4:9])])
    whole = explainer(cells[:9])
    assert_same(joined, whole)
    np.testing.assert_allclose(joined.unflatten(), whole.unflatten())


def test_a_table_keeps_its_labels_even_if_they_repeat():
    e = sb.explain(RIDGE, ROWS[:2].reset_index(drop=True), BACKGROUND)
    assert sb.concat([e, e]).data.index.tolist() == [0, 1, 0, 1]


def test_single_dicts_give_what_a_list_of_them_gives():
    records = ROWS.to_dict("records")
    explainer = sb.Explainer(RIDGE, BACKGROUND)
    assert_same(sb.concat(map(explainer, records)), explainer(records))


def test_deferred_fields_stay_deferred():
    explainer = sb.Explainer(RIDGE, BACKGROUND)
    batches = [explainer(ROWS[:4]), explainer(ROWS[4:])]
    for e in (sb.concat(batches), *batches):
        assert still_deferred(e, "data") and still_deferred(e, "stderr")


def test_features_and_outputs_are_matched_by_name():
    whole = sb.explain(CLASSIFIER, ROWS, BACKGROUND, groups={"ac": ["a", "c"]})
    joined = sb.concat([whole[:4], whole[4:, ::-1, ["m", "h", "l"]]])
    assert_same(joined, whole)


def test_a_hierarchy_and_groups_may_come_in_another_order():
    options = {"groups": {"ac": ["a", "c"]}, "hierarchy": [["ac", "b"], "d"]}
    first = sb.explain(formula, ROWS[:4], BACKGROUND, **options)
    second = sb.explain(formula, ROWS[4:][list("dcba")], BACKGROUND, **options)
    whole = sb.explain(formula, ROWS, BACKGROUND, **options)
    assert_same(sb.concat([first, second]), whole)


def test_saved_batches_join_and_the_result_is_shared(tmp_path):
    model = RandomForestClassifier(3, random_state=0).fit(X, Y > 0)
    explainer = sb.Explainer(model, BACKGROUND)
    sb.save(explainer(ROWS[:4]), tmp_path / "first")
    joined = sb.concat([sb.load(tmp_path / "first"), explainer(ROWS[4:])])
    whole = explainer(ROWS)
    sb.save(joined, tmp_path / "joined")
    assert_same(sb.load(tmp_path / "joined"), whole)
    pd.testing.assert_frame_equal(sb.reasons(joined), sb.reasons(whole))
    sb.report(joined, tmp_path / "report.html")


def test_what_changes_only_the_cost_may_differ():
    first = sb.explain(formula, ROWS[:4], BACKGROUND)
    options = {"method": "permutation", "budget": 250, "seed": 1}
    second = sb.explain(formula, ROWS[4:], BACKGROUND, **options)
    joined = sb.concat([first, second])
    assert joined.method == "permutation"
    assert not {"seed", "budget"} & set(joined.details)
    np.testing.assert_array_equal(joined.stderr, [*first.stderr, *second.stderr])
    estimators = {e.details["estimator"] for e in (first, second)}
    assert set(joined.details["estimator"].split(" + ")) == estimators
    counts = [e.details["counts"]["model_rows"] for e in (first, second, joined)]
    assert counts[0] + counts[1] == counts[2]
    # The two sides drew the same samples, though neither records a seed.
    np.testing.assert_allclose((joined - joined).stderr, 2 * joined.stderr)


def test_selections_of_one_run_count_it_once():
    e = sb.explain(formula, ROWS, BACKGROUND)
    assert sb.concat(list(e)).details == e.details


def test_a_model_in_32_bits_joins_across_methods():
    xgboost = pytest.importorskip("xgboost")
    for target in (Y - Y[40:].mean(), 1e6 + 100 * Y):
        model = xgboost.XGBRegressor(n_estimators=200).fit(X, target)
        methods = ("tree", "exact")
        batches = [sb.explain(model, ROWS[:1], BACKGROUND, method=m) for m in methods]
        assert batches[0].base_values != batches[1].base_values
        assert len(sb.concat(batches)) == 2


def test_a_noisy_model_joins():
    rng = np.random.default_rng(0)

    def noisy(t):
        return formula(t) + rng.normal(scale=1e-3, size=len(t))

    assert len(sb.concat(sb.explain(noisy, X[:1], X[1:2]) for _ in range(3))) == 3


def test_base_values_may_differ_where_they_are_not_one_exact_number():
    losses = [sb.explain_loss(RIDGE, X[cut], Y[cut], BACKGROUND) for cut in CUTS[1:3]]
    assert_same(sb.concat(losses), sb.explain_loss(RIDGE, X[:5], Y[:5], BACKGROUND))
    masker = sb.Gaussian(BACKGROUND)
    drawn = [sb.explain(formula, X[:1], masker, budget=999, seed=s) for s in (0, 1)]
    assert len(set(sb.concat(drawn).base_values)) == 2


def test_a_loss_is_joined_across_methods_but_not_models_or_backgrounds(tmp_path):
    def loss(model, rows=slice(0, 20), background=BACKGROUND, **options):
        return sb.explain_loss(model, X[rows], LABELS[rows], background, **options)

    sb.save(loss(CLASSIFIER), tmp_path / "first.shapbook")
    first = sb.load(tmp_path / "first.shapbook")
    called = loss(CLASSIFIER, background=BACKGROUND.iloc[::-1, ::-1], method="exact")
    assert len(sb.concat([first, called])) == 40
    for unlike in (
        loss(LogisticRegression(C=0.9).fit(X, LABELS)),
        loss(CLASSIFIER, slice(20, 40), background=None),
    ):
        with pytest.raises(ValueError, match="different models or different backgr"):
            sb.concat([first, unlike])


@pytest.mark.parametrize("method", ["linear", "exact"])
def test_two_fits_with_one_base_value_are_refused(method):
    fits = [Ridge(alpha).fit(X, Y) for alpha in (1, 2)]
    batches = [sb.explain(fit, ROWS, X, method=method) for fit in fits]
    np.testing.assert_allclose(batches[0].base_values, batches[1].base_values)
    with pytest.raises(ValueError, match="predictions differ.*different models"):
        sb.concat(batches)


@pytest.mark.parametrize("table", [X, X.to_numpy()], ids=["frame", "array"])
def test_a_later_edit_to_a_batch_does_not_reach_the_joined_data(table):
    explainer = sb.Explainer(lambda rows: np.sum(rows, axis=1), table[40:])
    batches = [explainer(table[:2]), explainer(table[2:4])]
    joined = sb.concat(batches)
    batches[0].data.iloc[0, 0] = 99
    np.testing.assert_array_equal(joined.data, table[:4])


def explained(model=RIDGE, background=BACKGROUND, **options):
    return sb.explain(model, ROWS, background, **options)


def gaussian(table):
    return explained(formula, sb.Gaussian(table), budget=999)


UNLIKE = {
    "features differ.*'d'": lambda: (explained(), explained()[:, :3]),
    "'g' stands for other columns": lambda: (
        explained(groups={"g": ["a", "b"], "h": ["c", "d"]}),
        explained(groups={"g": ["a", "c"], "h": ["b", "d"]}),
    ),
    "outputs differ": lambda: (explained(CLASSIFIER), explained(CLASSIFIER)[..., :2]),
    "class or output: 'm' and 'l'": lambda: (
        explained(CLASSIFIER)[..., "l"],
        explained(CLASSIFIER)[..., "m"],
    ),
    "scales differ": lambda: (explained(), explained() * 100),
    "the model: 'formula' and 'Ridge'": lambda: (explained(), explained(formula)),
    "masker": lambda: (explained(), explained(background=sb.Gaussian(BACKGROUND))),
    "background rows: 19 and 20": lambda: (explained(), explained(RIDGE, X[41:])),
    "weighted": lambda: (
        explained(),
        explained(background=sb.Marginal(BACKGROUND, np.arange(1, 21))),
    ),
    "hierarchy": lambda: (explained(), explained(hierarchy=[["a", "b"], "c", "d"])),
    "loss": lambda: (explained(), sb.explain_loss(RIDGE, ROWS, Y[:9], BACKGROUND)),
    "different models": lambda: (explained(forest(0)), explained(forest(1))),
    "from different models": lambda: (explained(), explained(Ridge(1.02).fit(X, Y))),
    "different backgrounds": lambda: (explained(), explained(background=X[20:40])),
    "base values differ": lambda: (gaussian(X[:20]), gaussian(X[20:40])),
    "texts differ.*in a list": lambda: sb.explain_text(
        lambda texts: [len(text) for text in texts], ["a b", "a  b"]
    ),
    "images differ": lambda: sb.explain_image(
        lambda images: images.mean(axis=(1, 2, 3)), RNG.random((2, 4, 4, 3)), regions=4
    ),
}


@pytest.mark.parametrize("difference", UNLIKE)
def test_unlike_batches_are_refused(difference):
    first, other = UNLIKE[difference]()
    with pytest.raises(ValueError, match=f"item 3 to item 1.*{difference}"):
        sb.concat([first[:0], first, first, other])


def test_a_batch_without_a_record_hides_no_difference():
    bare = replace(explained(), details={})
    assert sb.concat([bare, explained()]).details == {}
    with pytest.raises(ValueError, match="item 2 to item 1.*the model"):
        sb.concat([bare, explained(), explained(formula)])


def test_wrong_arguments():
    e = explained()
    pairs = sb.explain_interactions(RIDGE, ROWS, BACKGROUND)
    for argument, message in [
        (e, "not one Explanation"),
        ({"a": e}, "values"),
        ([e, e.values], "item 1 is of type ndarray"),
        ([[e], [e]], r"join lists with \+"),
        ([e, pairs], "i.explanation"),
    ]:
        with pytest.raises(TypeError, match=message):
            sb.concat(argument)
    with pytest.raises(ValueError, match="nothing to join"):
        sb.concat([])
    assert sb.concat([e[:0], e[:0]]).shape == (0, 4)


def test_interactions_are_matched_by_name():
    def two_outputs(t):
        return pd.DataFrame({"u": formula(t), "v": t.b * t.c})

    whole = sb.explain_interactions(two_outputs, ROWS, BACKGROUND)
    rest = sb.explain_interactions(two_outputs, ROWS[4:][list("bdca")], BACKGROUND)
    joined = sb.concat([whole[:4], rest[..., ::-1]])
    np.testing.assert_allclose(joined.values, whole.values, atol=1e-12)
    assert_same(joined.explanation(), whole.explanation())


def category(labels, categories=None, ordered=False):
    return pd.Series(pd.Categorical(labels, categories, ordered))


SIZES = ["small", "medium", "large"]
DAY = pd.Timestamp("2020-01-01")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (category(["b"]), category(["c", "a"]), category(["b", "c", "a"])),
        (category(["b"]), ["a"], category(["b", "a"])),
        (category([None]), category([1]), category([None, 1])),
        (category(["b"]), [np.nan], category(["b", None])),
        (category(["b"]), category([1]), category(["b", 1], ["b", 1])),
        (
            category(["large"], ["small", "large"], True),
            category(["medium"], SIZES, True),
            category(["large", "medium"], SIZES, True),
        ),
        ([1], [0.5], [1, 0.5]),
        ([1], [None], [1, np.nan]),
        ([None], [True], [np.nan, True]),
        ([True], [2], [True, 2]),
        ([None], [DAY], [pd.NaT, DAY]),
        (["a"], [np.nan], ["a", np.nan]),
        (pd.array([2**60 + 1]), [None], pd.array([2**60 + 1, None])),
    ],
)
def test_dtypes_are_those_of_one_table(first, second, expected):
    tables = [pd.DataFrame({"n": 1, "x": cells}) for cells in (first, second)]
    column = stacked(tables)["x"].reset_index(drop=True)
    pd.testing.assert_series_equal(column, pd.Series(expected, name="x"))
