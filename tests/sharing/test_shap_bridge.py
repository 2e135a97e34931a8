"""To and from the real shap."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from awkward import classes, mixed, named
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import shapbook as sb
from shapbook.sharing.probabilities import to_responses

shap = pytest.importorskip("shap")


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


DRAWINGS = {
    "waterfall": lambda x: shap.plots.waterfall(x[0], show=False),
    "force": lambda x: shap.plots.force(x[0], matplotlib=True, show=False),
    "bar": lambda x: shap.plots.bar(x, show=False),
    "beeswarm": lambda x: shap.plots.beeswarm(x, show=False),
    "scatter": lambda x: shap.plots.scatter(x[:, 1], color=x, show=False),
    "heatmap": lambda x: shap.plots.heatmap(x, show=False),
}


@pytest.mark.parametrize("plot", DRAWINGS)
@pytest.mark.parametrize("kind", ["mixed", "class"])
def test_shap_draws_our_values(plot, kind):
    x = sb.to_shap(mixed(40) if kind == "mixed" else classes()[:40])
    DRAWINGS[plot](x if kind == "mixed" else x[:, :, "Adelie"])
    texts = " ".join(text.get_text() for text in plt.gcf().findobj(plt.Text))
    assert ("plan" if kind == "mixed" else "flipper") in texts


@pytest.mark.parametrize(
    "e",
    [
        mixed(9),
        mixed(9)[0],
        classes(),
        classes(4)[:4],
        classes()[0],
        classes()[:, :, [0]],
        named(["a"]),
        named(list("abc"), rows=3),
    ],
)
def test_there_and_back(e):
    back = sb.from_shap(sb.to_shap(e), exact=not e.stderr.any())
    for name in ["values", "stderr", "base_values", "predictions"]:
        np.testing.assert_array_equal(
            getattr(back, name), getattr(e, name), strict=True
        )
    assert (back.feature_names, back.output_names) == (e.feature_names, e.output_names)
    assert np.array_equal(back.data.isna(), e.data.isna())
    assert np.array_equal(back.data.iloc[:, -1], e.data.iloc[:, -1])


@pytest.fixture(scope="module")
def forest():
    table = sb.datasets.penguins().dropna()
    X = table[["bill_length_mm", "bill_depth_mm", "body_mass_g"]]
    model = RandomForestClassifier(5, max_depth=3, random_state=0).fit(
        X, table["species"]
    )
    return model, X[::40], shap.TreeExplainer(model)


@pytest.mark.parametrize(
    "key", [np.s_[:], np.s_[:3], 2, np.s_[:, :, 1], np.s_[2, :, 1]], ids=str
)
def test_shaps_own_values_give_the_models_predictions(forest, key):
    model, X, explainer = forest
    e = sb.from_shap(explainer(X)[key], scale="probability")
    expected = model.predict_proba(X)[
        (key[0], key[2]) if isinstance(key, tuple) else key
    ]
    np.testing.assert_allclose(e.predictions.ravel(), np.ravel(expected), atol=1e-9)
    assert e.feature_names == list(X) and e.scale == "probability"
    assert np.isnan(e.stderr).all()
    sb.plots.bar(e)


def test_what_is_not_a_whole_explanation_is_refused(forest):
    _, X, explainer = forest
    x = explainer(X)
    for part in [
        x[:, "body_mass_g"],
        x[:, 0, 0],
        x.abs.mean(0),
        x.abs,
        x + 1,
        x * 100,
        x - x,
        x[:2][:, :2],
        x[:, [0, 1]],
        explainer(X[:3], interactions=True)[..., 0],
        explainer(X, interactions=True),
    ]:
        with pytest.raises(ValueError, match="whole|Interaction"):
            sb.from_shap(part)
    with pytest.raises(TypeError, match="shap.Explanation"):
        sb.from_shap(x.values)
    with pytest.raises(TypeError, match="sb.Explanation"):
        sb.to_shap(x)


@pytest.mark.parametrize(
    "shape", [(2, 3), (3, 3), (2, 3, 2), (2, 2, 2), (3, 3, 3), (3, 2, 3)], ids=str
)
def test_any_selection_is_the_models_own_or_refused(shape):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(30, shape[1]))).add_prefix("f")
    model = RandomForestRegressor(2, random_state=0)
    model.fit(X, rng.normal(size=(30, *shape[2:])))
    explainer = shap.TreeExplainer(model)
    x, truth = explainer(X[: shape[0]]), model.predict(X[: shape[0]])
    keys = [np.s_[:], -1, np.s_[:2], np.s_[::-1], [1, 0], [0, 0, 1]]
    for key, in_steps in itertools.product(
        itertools.product(keys, repeat=len(shape)), [False, True]
    ):
        rest = key[1:] if key[0] == -1 else (np.s_[:], *key[1:])
        try:
            rows, columns, *outputs = (
                np.atleast_1d(np.arange(size)[k])
                for size, k in zip(shape, key, strict=True)
            )
            part = x[key[0]][rest] if in_steps else x[key]
        except (IndexError, ValueError):  # shap cannot make this one.
            continue
        whole = sorted(columns) == [*range(shape[1])]
        try:
            e = sb.from_shap(part)
        except ValueError:
            assert not whole or in_steps or any(type(k) is list for k in key), key
            continue
        assert whole, key
        expected = truth[np.ix_(rows, *outputs)]
        np.testing.assert_allclose(e.predictions.reshape(expected.shape), expected)
        assert e.feature_names == list(X.columns[columns]), key
        np.testing.assert_allclose(e.data, X.iloc[rows, columns])
    pairs = explainer(X[: shape[0]], interactions=True)
    for key in (0, np.s_[:, 0], np.s_[:, :, 0], np.s_[0, :, 0], np.s_[..., 0]):
        with pytest.raises(ValueError, match="whole|Interaction"):
            sb.from_shap(pairs[key])


def test_some_of_the_classes_are_not_taken_for_all(forest):
    _, X, explainer = forest
    x = explainer(X)
    assert (
        to_responses(sb.from_shap(x[:2], scale="softmax score")).kind == "probability"
    )
    assert to_responses(sb.from_shap(x[:, :, :2], scale="softmax score")).kind == ""


def test_a_bare_explanation():
    e = sb.from_shap(shap.Explanation(np.ones((2, 3)), base_values=1.0))
    assert list(e.predictions) == [4, 4] and e.feature_names == ["x0", "x1", "x2"]
    assert pd.isna(e.data).all(axis=None)


def test_no_buffer_is_shared():
    e = named(["a", "b"])
    x = sb.to_shap(e)
    assert not np.shares_memory(x.values, e.values)
    assert not np.shares_memory(sb.from_shap(x).values, x.values)


def test_the_spread_of_shaps_walks_is_no_standard_error():
    X = np.random.default_rng(0).normal(size=(9, 3))
    walks = shap.PermutationExplainer(lambda t: t.prod(axis=1), X)
    theirs = walks(X[:2], max_evals=70, error_bounds=True)
    assert theirs.error_std.any()
    for x in (theirs, theirs[0]):
        assert np.isnan(sb.from_shap(x).stderr).all()
    ours = mixed(9)
    np.testing.assert_array_equal(
        sb.from_shap(sb.to_shap(ours)[2]).stderr, ours[2].stderr
    )
