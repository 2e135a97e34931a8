"""To and from the real shap."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from awkward import classes, mixed, named
from sklearn.ensemble import RandomForestClassifier

import shapbook as sb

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
