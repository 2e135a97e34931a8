"""The plots: the ink matches the numbers, and every label can be read."""

import io
import os
import shutil
import subprocess
from dataclasses import replace

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from awkward import CASES, COLUMNS, classes, explained, mixed, named
from legible import assert_legible, labels, painted
from matplotlib.figure import Figure
from matplotlib.text import Text

import shapbook as sb
from shapbook.plots.patterns import strongest_partner

PLOTS = ["waterfall", "force", "bar", "beeswarm", "scatter", "heatmap"]
# A missing glyph and a collapsed layout are only warnings to matplotlib.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")


def need_korean_font():
    listed = shutil.which("fc-list") and subprocess.check_output(
        ["fc-list", ":lang=ko"]
    )
    if not listed and not os.environ.get("CI"):
        pytest.skip("no Korean font is installed")


def draw(plot, e, **options):
    return getattr(sb.plots, plot)(e[0] if plot in PLOTS[:2] else e, **options)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("plot", PLOTS)
def test_no_overlap_and_no_clipping(plot, case):
    if case == "korean":
        need_korean_font()
    assert_legible(draw(plot, CASES[case]()).figure)


@pytest.mark.parametrize("layout", [None, "constrained"])
@pytest.mark.parametrize("plot", PLOTS)
def test_a_small_axes_is_used_and_no_style_changes(plot, layout):
    before = dict(mpl.rcParams)
    ax = Figure((4.8, 3.6), layout=layout).subplots()
    assert draw(plot, mixed(), ax=ax) is ax
    assert_legible(ax.figure)
    assert not plt.get_fignums()
    assert dict(mpl.rcParams) == before


def test_six_panels_keep_clear_of_each_other():
    figure = Figure((13, 12))
    for plot, ax in zip(PLOTS, figure.subplots(3, 2).flat, strict=True):
        draw(plot, mixed(), ax=ax)
    assert_legible(figure)


def test_a_beeswarm_names_the_categories_at_its_ends():
    figure = sb.plots.beeswarm(mixed()[:, ["plan", "place"]]).figure
    boxes = {text.get_text(): box for text, box in painted(figure).items()}
    assert boxes["free"].x1 < boxes["$5 to $10"].x0
    assert "Korea, Seoul" not in boxes  # Its place makes no difference.


@pytest.mark.parametrize("kind", ["png", "pdf", "svg"])
def test_korean_survives_a_later_save(kind):
    need_korean_font()
    ax = sb.plots.scatter(CASES["korean"](), "거주 지역", color="나이")
    ax.figure.set_size_inches(9, 6)
    ax.figure.savefig(io.BytesIO(), format=kind)
    assert "서울" in labels(ax.get_xticklabels())


def test_a_script_that_no_font_has_is_reported():
    with pytest.warns(UserWarning) as caught:
        sb.plots.bar(named(["a\U000effff"]))
    assert "No installed font" in str(caught[0].message)


def test_the_check_of_legibility_can_fail():
    ax = sb.plots.bar(named(["a", "b"]))
    ax.text(0, 0, "one")
    ax.text(0, 0, "two")
    with pytest.raises(AssertionError, match="overlaps"):
        assert_legible(ax.figure)


@pytest.mark.parametrize("max_display", [1, 3, 7, 8, None])
def test_a_waterfall_runs_from_base_value_to_prediction(max_display):
    e = mixed()[5]
    bars = sb.plots.waterfall(e, max_display=max_display).containers[0]
    ends = [bar.get_x() + bar.get_width() for bar in bars]
    assert len(bars) == (max_display or 8)
    assert np.allclose([bar.get_x() for bar in bars], [e.base_values[0], *ends[:-1]])
    assert ends[-1] == pytest.approx(e.predictions[0])


def test_a_waterfall_of_some_features_still_ends_at_the_prediction():
    e = mixed()[5, ["plan", "member"]]
    ax = sb.plots.waterfall(e)
    last = ax.containers[0][-1]
    assert last.get_x() + last.get_width() == pytest.approx(e.predictions[0])
    assert "features not selected" in labels(ax.get_yticklabels())


def test_values_are_as_the_user_wrote_them():
    data = pd.DataFrame(
        {"id": [2**60 + 1], "x": np.float32([0.1]), "on": [True], "gap": [None]}
    )
    ax = sb.plots.waterfall(explained(data, [[4, 3, 2, 1]]))
    expected = [f"id = {2**60 + 1}", "x = 0.1", "on = True", "gap = missing"]
    assert labels(ax.get_yticklabels())[1:-1] == expected


def test_names_that_differ_in_the_middle_stay_different():
    names = [f"{'very_long_' * 8}{word}{'_and_so_on' * 8}" for word in ("min", "max")]
    low, high = labels(sb.plots.bar(named(names)).get_yticklabels())
    assert "min" in low and "max" in high


@pytest.mark.parametrize("plot", PLOTS)
def test_the_scale_and_the_sampling_error_are_shown(plot):
    def words(e):
        return " ".join(
            t.get_text() for t in draw(plot, e).figure.findobj(Text)
        ).lower()

    sampled, exact = words(mixed(40)), words(replace(mixed(40), stderr=None))
    assert "log-odds" in sampled
    assert "±" in sampled or "standard error" in sampled
    assert "±" not in exact and "standard error" not in exact


def test_bars_are_the_importances_with_the_rest_summed():
    e = named(list("abcdef"))
    ax = sb.plots.bar(e, max_display=4)
    expected = [*e.importance().iloc[:3], e.importance().iloc[3:].sum()]
    assert np.allclose([bar.get_width() for bar in ax.patches], expected)
    assert labels(ax.get_yticklabels()) == ["a", "b", "c", "3 others, summed"]


@pytest.mark.parametrize("count", [3, 8, 12])
def test_bars_of_many_classes(count):
    e = classes(count)
    ax = sb.plots.bar(e)
    ends = [bar.get_x() + bar.get_width() for bar in ax.containers[-1]]
    assert np.allclose(ends, e.importance())
    if count <= 8:
        assert labels(ax.get_legend().get_texts()) == e.output_names
    assert_legible(ax.figure)


@pytest.mark.parametrize("plot", [name for name in PLOTS if name != "bar"])
def test_other_plots_say_how_to_pick_a_class(plot):
    with pytest.raises(ValueError, match=r"e\[:, :, 'Adelie'\]"):
        draw(plot, classes())
    assert not plt.get_fignums()
    texts = draw(plot, classes()[:, :, ["Adelie"]]).figure.findobj(Text)
    assert any("Adelie" in text.get_text() for text in texts)


def test_a_beeswarm_has_each_row_with_its_own_colour():
    e = named(["a", "b"])
    dots = sb.plots.beeswarm(e).collections[1]
    x = dots.get_offsets()[:, 0]
    assert np.array_equal(np.sort(x), np.sort(e.values[:, 1]))
    # b's contribution falls as its value rises, so the shade must fall with x.
    assert (np.diff(dots.get_array()[np.argsort(x)]) <= 0).all()


def test_a_heatmap_holds_the_values_and_averages_a_long_table():
    e = named(["a", "b"], rows=800)
    image = sb.plots.heatmap(e[:50]).images[0].get_array()
    assert np.allclose(image, e.values[np.argsort(e.predictions[:50])].T)
    image = sb.plots.heatmap(e, order="table").images[0].get_array()
    assert np.allclose(image, e.values.reshape(400, 2, 2).mean(axis=1).T)


@pytest.mark.parametrize("kind", COLUMNS)
def test_any_column_can_be_an_axis_or_a_colour(kind):
    data = pd.DataFrame({"a": COLUMNS[kind]})
    e = explained(data, np.arange(6.0)[:, None])
    ax = sb.plots.scatter(e, color="a")
    assert_legible(ax.figure)
    dots = np.concatenate([dots.get_offsets() for dots in ax.collections])
    assert sorted(dots[:, 1]) == list(range(6))
    low, high = ax.get_xlim()
    assert ((low < dots[:, 0]) & (dots[:, 0] < high)).all()
    assert ("missing" in labels(ax.get_xticklabels())) == data["a"].isna().any()
    ax = sb.plots.beeswarm(e)
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == 6


def test_each_dot_stands_over_the_name_of_its_category():
    data = pd.DataFrame({"a": ["x", "y", None, "z", "y", "x", "y"]})
    worth = {"x": 3.0, "y": -1.0, "z": 1.0, "missing": 0.5}
    ax = sb.plots.scatter(explained(data, data.fillna("missing").map(worth.get)))
    names = labels(ax.get_xticklabels())
    assert names == ["y", "z", "x", "missing"]
    for x, y in ax.collections[0].get_offsets():
        assert worth[names[np.abs(ax.get_xticks() - x).argmin()]] == y


@pytest.mark.parametrize("rows", [100, 2000])
@pytest.mark.parametrize("seed", range(5))
def test_the_partner_is_the_interaction_and_not_a_correlate(seed, rows):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 12))).add_prefix("x")
    data["x1"] = data["x0"] + 0.2 * rng.normal(size=rows)
    values = np.zeros(data.shape)
    values[:, 0] = 3 * np.tanh(data["x0"])
    assert strongest_partner(explained(data, values), 0) is None
    values[:, 0] += 0.5 * data["x0"] * data["x7"]
    assert strongest_partner(explained(data, values), 0) == 7


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda e: sb.plots.waterfall(e), ValueError, r"e\[0\]"),
        (lambda e: sb.plots.bar(e[:0]), ValueError, "no rows"),
        (lambda e: sb.plots.bar(e.values), TypeError, "Explanation"),
        (lambda e: sb.plots.bar(e, max_display=0), ValueError, "max_display"),
        (lambda e: sb.plots.bar(e, ax=[1]), TypeError, "ax must"),
        (lambda e: sb.plots.scatter(e, "agee"), ValueError, "agee"),
        (lambda e: sb.plots.scatter(e, color=e[:, "b"]), TypeError, "color must"),
        (lambda e: sb.plots.heatmap(e, order="best"), ValueError, "order"),
    ],
)
def test_mistakes_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call(named(["a", "b"]))
    assert not plt.get_fignums()


@pytest.mark.parametrize("a", [[np.inf, -np.inf, np.inf], [np.inf, -np.inf, 0.5]])
def test_rows_with_infinite_features_keep_their_dots(a):
    rows = pd.DataFrame({"a": a, "b": [1.0, 2.0, 3.0]})
    e = sb.explain(lambda t: (t.a > 0) + t.b, rows, rows)

    def n_dots(ax):
        ax.figure.canvas.draw()
        return sum(np.ma.count(dots.get_offsets()[:, 0]) for dots in ax.collections)

    assert n_dots(sb.plots.beeswarm(e)) == 6
    assert n_dots(sb.plots.scatter(e, "b", color="a")) == 3
