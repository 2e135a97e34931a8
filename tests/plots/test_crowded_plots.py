"""Plots of real tables: long names, many categories, and long tails."""

import numpy as np
import pandas as pd
import pytest
from awkward import explained, named
from legible import assert_legible, labels, painted
from matplotlib.figure import Figure

import shapbook as sb

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
MARRIAGES = [
    "Married-civ-spouse",
    "Married-AF-spouse",
    "Married-spouse-absent",
    "Never-married",
]
SIZES = [None, (4.8, 3.4), (3.2, 2.8)]


def axes(size):
    return size and Figure(size, layout="constrained").subplots()


def by_category(names, rows=400):
    """The later a name, the more it pushes, and the more that `x` matters."""
    codes = np.arange(rows) % len(names)
    x = np.random.default_rng(0).normal(size=rows)
    data = pd.DataFrame({"kind": np.array(names, object)[codes], "x": x})
    return explained(data, np.c_[codes, x * codes])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    "names",
    [
        MARRIAGES,
        [f"{'long ' * 20}{a}{' long' * 9}{b}{' end' * 9}" for a in "ab" for b in "cd"],
        [1, "1", "missing", None, "a b", "a  b"],
    ],
)
def test_no_two_categories_share_a_label(names, size):
    e = by_category(names)
    ticks = sb.plots.scatter(e, "kind", ax=axes(size)).get_xticklabels()
    key = sb.plots.scatter(e, "x", color="kind", ax=axes(size)).get_legend()
    for texts in (labels(ticks), labels(key.get_texts())):
        assert len(set(texts)) == len(names)
        if names is MARRIAGES:
            assert ["AF" in text for text in texts].count(True) == 1
            assert ["civ" in text for text in texts].count(True) == 1


@pytest.mark.parametrize("size", SIZES[:2])
def test_a_legend_breaks_only_between_words(size):
    names = [*MARRIAGES, "Telecommunications", "Self employed, not incorporated"]
    e = by_category(names)
    scatter = sb.plots.scatter(e, "x", color="kind", ax=axes(size))
    bars = sb.plots.bar(e.cohorts("kind"), ax=axes(size))
    for ax in (scatter, bars):
        words = " ".join(labels(ax.get_legend().get_texts())).split()
        assert set(" ".join(names).split()) <= set(words)


def test_a_cohorts_key_keeps_the_word_that_matters_and_the_count():
    ways = ["annual", "monthly"]
    names = [
        f"{'Enterprise plan ' * 5}with {way} billing {'and so on ' * 4}" for way in ways
    ]
    key = sb.plots.bar(by_category(names).cohorts("kind")).get_legend()
    for way, text in zip(ways, labels(key.get_texts()), strict=True):
        assert way in text.split() and text.endswith("(200 rows)")


@pytest.mark.parametrize("rows", [30, 1000])
def test_a_code_for_missing_bends_neither_the_axis_nor_the_colours(rows):
    ages = np.linspace(20, 70, rows)
    coded = np.where(np.arange(rows) % 3, ages, -999)
    e = explained(pd.DataFrame({"age": coded}), ages[:, None])
    ax = sb.plots.scatter(e)
    assert across(ax, [21, 69]) > 0.5
    assert across(ax, [22, 32]) == pytest.approx(across(ax, [40, 50]))
    shades = sb.plots.beeswarm(e).collections[0].get_array().data
    assert 0.2 < np.median(shades[shades > 0]) < 0.8


def test_automatic_colour_is_off_when_weak_and_never_confetti():
    rng = np.random.default_rng(0)
    x, job, noise = (
        rng.normal(size=3000),
        rng.integers(40, size=3000),
        rng.normal(size=3000),
    )
    data = pd.DataFrame({"x": x, "job": [f"job {j}" for j in job]})

    def key(effect):
        e = explained(data, np.c_[3 * x + effect, 0.1 * noise])
        return (found := sb.plots.scatter(e, "x").get_legend()) and found.get_texts()

    assert key(noise + 0.8 * (job < 10)) is None  # A tenth of the spread.
    assert key(rng.normal(size=40)[job] / 2) is None  # All of it, in forty colours.
    texts = labels(key(0.1 * noise + 4 * (job == 31) - 4 * (job == 7)))
    assert len(texts) == 4 and {"job 31", "job 7", "37 others"} < set(texts)


def across(ax, values):
    """The share of the axis that lies between the least and the most of `values`."""
    places = ax.transData.transform(np.c_[values, np.zeros(len(values))])[:, 0]
    return np.ptp(places) / ax.bbox.width


@pytest.mark.parametrize("far", [99_999, -1e6, 1e13])
def test_a_long_tail_leaves_the_rest_their_room(far):
    gains = np.r_[np.zeros(1800), np.linspace(1000, 10_000, 190), [far] * 8, np.nan]
    values = np.nan_to_num(gains)[:, None] / 1000
    e = explained(pd.DataFrame({"gain": gains}), values)
    ax = sb.plots.scatter(e)
    assert across(ax, [0, 10_000]) > 0.2 and "Uneven" in ax.get_xlabel()
    dots = ax.collections[0].get_offsets()
    assert np.array_equal(np.sort(dots[:, 1]), np.sort(values[:, 0]))
    assert far in dots[:, 0] and ax.get_xlim()[0] < far < ax.get_xlim()[1]
    *ticks, gap = labels(ax.get_xticklabels())
    written = [float(t.replace(",", "").replace("−", "-")) for t in ticks]
    assert gap == "missing" and written == [*ax.get_xticks()[:-1]] and len(ticks) > 2
    assert_legible(ax.figure)


def test_a_straight_effect_of_a_long_tail_is_squeezed_both_ways():
    gains = np.r_[np.zeros(1800), np.linspace(1000, 15_000, 195), [99_999] * 5]
    e = explained(pd.DataFrame({"gain": gains}), (gains[:, None] - 1000) / 3000)
    ax = sb.plots.scatter(e)
    heights = ax.transData.transform([(0, 0), (0, 14_000 / 3000)])[:, 1]
    assert np.ptp(heights) > 0.4 * ax.bbox.height


def test_a_beeswarm_squeezes_a_long_tail_and_an_even_plot_stays_even():
    e = named(["a", "b"], rows=5000)
    assert sb.plots.scatter(e).get_xscale() == "linear"
    assert sb.plots.beeswarm(e).get_xscale() == "linear"
    e.values[0, 0] = 200
    ax = sb.plots.beeswarm(e)
    assert across(ax, e.values[1:, 0]) > 0.3 and ax.get_xlim()[1] > 200
    assert_legible(ax.figure)


@pytest.mark.parametrize("size", SIZES)
def test_rare_but_extreme_categories_are_named(size):
    names = [f"land {i}" for i in range(60)] * 10 + ["best", "worst"] + ["home"] * 300
    worth = {"best": 5, "worst": -5, "home": 0}
    values = [[worth.get(name, len(name) / 10)] for name in names]
    ax = sb.plots.scatter(explained(pd.DataFrame({"a": names}), values), ax=axes(size))
    first, *between, last, others = labels(ax.get_xticklabels())
    assert (first, last) == ("worst", "best") and "home" in between
    assert others == f"{61 - len(between)} others"


def test_a_narrow_beeswarm_keeps_its_category_names():
    e = by_category(["Never-married", "Widowed", "Married-civ-spouse"])
    figure = sb.plots.beeswarm(e, ax=axes((4.2, 2.4))).figure
    boxes = {text.get_text(): box for text, box in painted(figure).items()}
    assert boxes["Never-married"].x1 < boxes["Married-civ-spouse"].x0
    assert_legible(figure)
