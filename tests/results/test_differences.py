"""Arithmetic on explanations, cohorts, and the errors for shap's habits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import shapbook as sb

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(30, 6)), RNG.permutation(30), [*"abcdef"])


def f(t):
    return np.tanh(t.sum(axis=1)) + t.a * t.b


def g(t):
    return np.sin(t.a * t.c * t.d) + t.b


E = sb.explain(f, X)


def test_a_difference_explains_the_difference_of_the_models():
    gap, truth = E - sb.explain(g, X[[*"fedcba"]]), sb.explain(lambda t: f(t) - g(t), X)
    for name in ("values", "base_values", "predictions"):
        assert np.allclose(getattr(gap, name), getattr(truth, name))
    assert gap.scale == "difference in model output" and not gap.stderr.any()
    assert gap.details["model"] == "f minus g" and gap.data.equals(X)


@pytest.mark.parametrize(("other", "seed"), [(g, 0), (g, 1), (lambda t: -f(t), 0)])
def test_the_errors_of_a_difference_cover(other, seed):
    options = {"method": "permutation", "budget": 900}
    gap = sb.explain(f, X, **options) - sb.explain(other, X, seed=seed, **options)
    truth = E - sb.explain(other, X)
    assert 0.9 < np.mean(np.abs(gap.values - truth.values) < 1.96 * gap.stderr) < 0.99


def test_the_errors_cover_for_models_that_are_opposed_only_in_their_interactions():
    def plus(t):
        return 9 * t.sum(axis=1) + f(t)

    def minus(t):
        return 9 * t.sum(axis=1) - f(t)

    options = {"method": "permutation", "budget": 900}
    gap = sb.explain(plus, X, **options) - sb.explain(minus, X, **options)
    assert 0.9 < np.mean(np.abs(gap.values - 2 * E.values) < 1.96 * gap.stderr) < 0.99


def test_a_difference_names_the_estimators_of_both_sides():
    kernel = replace(E, details=E.details | {"estimator": "Kernel SHAP"})
    tree = replace(E, details=E.details | {"estimator": "interventional TreeSHAP"})
    unrecorded = replace(E, details={"seed": 0})
    assert (kernel - kernel).details["estimator"] == "Kernel SHAP"
    both = "Kernel SHAP + interventional TreeSHAP"
    assert (kernel - tree).details["estimator"] == both
    assert ((kernel - tree) - (tree - tree)).details["estimator"] == both
    for difference in (kernel - unrecorded, unrecorded - kernel):
        assert "estimator" not in difference.details


def test_the_estimator_survives_selecting_scaling_and_saving(tmp_path):
    e = replace(E, details=E.details | {"estimator": "Kernel SHAP"})
    sb.save(e, tmp_path / "e.shapbook")
    cohort = e.cohorts(X.a > 0)[True]
    for derived in (e[:2, ["b"]], e * 100, cohort, sb.load(tmp_path / "e.shapbook")):
        assert derived.details["estimator"] == "Kernel SHAP"


def test_interactions_keep_their_estimator(tmp_path):
    e = replace(E, details=E.details | {"estimator": "Kernel SHAP"})
    pairs = sb.Interactions(e.values[:, :, None] * np.eye(e.shape[1]), e)
    sb.save(pairs, tmp_path / "pairs.shapbook")
    for derived in (
        pairs[:2],
        pairs.explanation(),
        sb.load(tmp_path / "pairs.shapbook"),
    ):
        assert derived.details["estimator"] == "Kernel SHAP"


def test_outputs_are_matched_by_name():
    def both(t):
        return pd.DataFrame({"f": f(t), "g": g(t)})

    e, turned = sb.explain(both, X), sb.explain(lambda t: both(t)[["g", "f"]], X)
    assert e.shape == (30, 6, 2) and not (e - turned).values.any()
    assert (e[..., "f"] - e[..., "g"]).details["output"] == "f minus g"
    with pytest.raises(ValueError, match="outputs differ"):
        e - e[..., "f"]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (E[:5], "30 rows and the other 5"),
        (E[::-1], "indexes differ"),
        (replace(E, data=X.assign(c=0)), "values of 'c' differ"),
        (E[:, :5], "only one explanation has 'f'"),
        (E * 100, "scales differ"),
        (replace(E, groups={"a": ["a", "z"]}), "'a' stands for other columns"),
    ],
)
def test_unlike_explanations_are_not_subtracted(other, message):
    with pytest.raises(ValueError, match=message):
        E - other


def test_scaling():
    e = sb.explain(f, X[:2], X, budget=500)
    for scaled in (e * -100, -100 * e, np.float32(-100) * e, e / -0.01):
        assert scaled.scale == "model output × -100"
        assert np.allclose(scaled, -100 * e.values)
        assert np.allclose(scaled.stderr, 100 * e.stderr) and e.stderr.any()
        assert np.allclose(scaled.base_values + scaled.values.sum(1), -100 * f(X[:2]))
    assert (e * 3 / 3).scale == e.scale and (e * 10 * 10).scale == (e * 100).scale
    for other in (e, "2", np.ones(6), X.a, True):
        with pytest.raises(TypeError):
            e * other
    with pytest.raises(ValueError, match="nan"):
        e * np.nan


def test_cohorts_hold_every_row_once():
    labels = pd.cut(X.a, [-1, 0, 9], labels=["small", "large"])  # It has gaps.
    for by in (labels, labels.sort_index(), labels.array):
        found = E.cohorts(by)
        assert list(found) == ["small", "large", "missing"]
        assert found["large"].to_frame().equals(E.to_frame()[X.a > 0])
        assert sum(map(len, found.values())) == len(E)
    assert list(replace(E, data=X > 0).cohorts("b")) == [False, True]


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("a", "pd.qcut"),
        (2, "no feature 2"),
        ([1, 2], "2 entries for 30 rows"),
        ((X.a > 0)[1:], "index lacks"),
        (X > 0, "6 columns"),
    ],
)
def test_what_makes_no_cohorts(by, message):
    with pytest.raises(ValueError, match=message):
        E.cohorts(by)


def test_the_table_and_the_bars_have_one_order():
    named = {"few": E[:4], "$rest$": E[4:, ::-1]}
    table = sb.compare(named)
    assert list(table) == list(named) and table.mean(axis=1).is_monotonic_decreasing
    assert np.allclose(table["$rest$"], E.to_frame()[4:].abs().mean()[table.index])
    ax = sb.plots.bar(named, max_display=4)
    drawn = np.reshape([bar.get_width() for bar in ax.patches], (2, 4)).T
    assert np.allclose(drawn, [*table[:3].to_numpy(), table[3:].sum()])
    assert [t.get_text() for t in ax.get_yticklabels()[:3]] == list(table.index[:3])
    for view in (sb.compare, sb.plots.bar):
        with pytest.raises(ValueError, match="scales differ"):
            view({"plain": E, "percent": E * 100})
        with pytest.raises(ValueError, match="'none' has no rows"):
            view({"all": E, "none": E[:0]})


@pytest.mark.parametrize(
    "e", [E, E[:3], E[:, :2]], ids=["many", "few", "some features"]
)
def test_decision_lines_run_from_the_base_to_the_prediction(e):
    ax = sb.plots.decision(e, max_display=3)
    ways = [line.get_xydata() for line in ax.lines] or ax.collections[0].get_segments()
    ends = sorted((way[-1, 0], way[0, 0]) for way in ways)
    assert np.allclose(ends, sorted(zip(e.predictions, e.base_values, strict=True)))


@pytest.mark.parametrize(
    ("habit", "kind", "ours"),
    [
        (lambda: E.abs, AttributeError, r"e\.importance\(\)"),
        (lambda: E.mean(0), AttributeError, r"e\.to_frame\(\)\.mean"),
        (lambda: E.nothing, AttributeError, "no attribute 'nothing'"),
        (lambda: sb.Explainer(f, X).shap_values(X), AttributeError, r"\(X\)\.values"),
        (lambda: sb.Explainer(f, X)(X, X.a), TypeError, "explain_loss"),
        (lambda: sb.explain(f, X, output="log_loss"), ValueError, "explain_loss"),
        (lambda: sb.plots.decision(0, E.values, X), TypeError, "only e by position"),
        (lambda: sb.plots.beeswarm(E.cohorts(X.a > 0)), TypeError, r"plots\.bar"),
        (lambda: sb.TreeExplainer, AttributeError, r"sb\.explain"),
        (lambda: sb.plots.violin, AttributeError, "beeswarm"),
        (lambda: sb.explain(f, X, max_evals=9), TypeError, "budget="),
        (lambda: sb.explain_loss(f, X, X.a, model_output=1), TypeError, "output="),
        (
            lambda: sb.explain_interactions(f, X, buget=1),
            TypeError,
            "no option 'buget'",
        ),
    ],
)
def test_a_habit_from_shap_is_answered(habit, kind, ours):
    with pytest.raises(kind, match=ours):
        habit()


@pytest.mark.parametrize("name", sb.plots.__all__)
def test_every_plot_answers_show(name):
    with pytest.raises(TypeError, match=r"plt\.show"):
        getattr(sb.plots, name)(E, show=False)


def of_image(image, regions, gain=1):
    def top_half(images):
        return gain * np.asarray(images, float)[:, :32].sum(axis=(1, 2, 3))

    return sb.explain_image(top_half, image, regions=regions, fill=0)[0]


def of_text(text, gain=1):
    return sb.explain_text(lambda texts: [gain * len(t) for t in texts], text)[0]


def square_at(corner):
    square = np.zeros((64, 64), np.uint8)
    square[corner : corner + 10, corner : corner + 10] = 1
    return square


def test_regions_that_share_only_their_names_are_not_subtracted():
    plain = np.ones((64, 64, 3))  # So every region is equally bright.
    with pytest.raises(ValueError, match="cut into different regions"):
        of_image(plain, square_at(10)) - of_image(plain, square_at(40))


def test_images_that_share_only_their_brightness_are_not_subtracted():
    red = square_at(10)[..., None] * [1.0, 0.0, 0.0]
    with pytest.raises(ValueError, match="images differ"):
        of_image(red, 4) - of_image(red[..., ::-1], 4)


def test_texts_that_share_only_their_words_are_not_subtracted():
    with pytest.raises(ValueError, match="texts differ"):
        of_text("a good film") - of_text("a good\nfilm")


def test_a_difference_on_one_input_keeps_it_also_after_saving(tmp_path):
    image = square_at(10)[..., None].repeat(3, axis=2)
    for once, twice, keys in [
        (of_text("a good film"), of_text("a good film", 2), ["text", "spans"]),
        (of_image(image, 4), of_image(image * 1.0, 4, 2), ["image", "regions"]),
    ]:
        sb.save(once, tmp_path / "once.shapbook")
        gap = twice - sb.load(tmp_path / "once.shapbook")
        assert once.values.any() and np.allclose(gap.values, once.values)
        for key in keys:
            np.testing.assert_equal(gap.details[key], once.details[key])


def test_an_image_with_missing_pixels_is_the_same_as_itself():
    image = np.ones((64, 64, 3))
    image[50, 50] = np.nan
    once = of_image(image, 4)
    assert np.allclose((of_image(image, 4, 2) - once).values, once.values)
