"""Texts: their segments, their values by brute force, and the cost of getting them."""

import re

import numpy as np
import pandas as pd
import pytest
from brute import assert_values, brute_force
from bs4 import BeautifulSoup
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import shapbook as sb
from shapbook.methods.agnostic.cached import MAX_REPEATS


class Watched:
    def __init__(self, function):
        self.function, self.seen, self.sizes = function, [], []

    def __call__(self, texts):
        assert type(texts) is list and {*map(type, texts)} == {str}
        self.seen += texts
        self.sizes.append(len(texts))
        return self.function(texts)


def lengths(texts):
    return [len(text) for text in texts]


def mood(texts):
    return [
        ("good" in t) * (-2 if "not" in t else 1) + ("so" in t) * t.count("good") ** 2
        for t in texts
    ]


def by_definition(function, words, fill, **options):
    """`words` maps each segment's name to its word."""
    row = pd.DataFrame([words])
    blank = row.map(lambda word: fill)
    joined = lambda table: function([*map(" ".join, table.to_numpy())])  # noqa: E731
    return brute_force(joined, row, blank, **options)


WORDS = {"so": "so", "good": "good", "not": "not", "b2": "b2", "good (2)": "good"}
TEXT = " ".join(WORDS.values())


@pytest.mark.parametrize("fill", ["", "[MASK]", "good"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"groups": {"g": ["not", "so"]}},
        {"hierarchy": [["so", "not"], [*WORDS][1::3], "b2"]},
    ],
)
def test_values_sit_on_their_words(fill, options):
    (e,) = sb.explain_text(mood, TEXT, fill=fill, **options)
    assert_values(e, by_definition(mood, WORDS, fill, **options), 1e-12)
    assert "groups" in options or e.feature_names == [*WORDS]


@pytest.mark.parametrize(
    ("text", "segments"),
    [
        ("word", "word"),
        ("", ""),
        (" ?!\n", ""),
        ("no no, no", "no no no"),
        ("  Don't\tpay 3.50,\r\n\r\never!  ", "Don't pay 3.50 ever"),
        ("ok👍🏽👨‍👩‍👧 🇰🇷🇮🇳", "ok 👍🏽 👨‍👩‍👧 🇰🇷 🇮🇳"),
        ("이 영화는 정말 좋아요.", "이 영화는 정말 좋아요"),
        ("यह फ़िल्म अच्छी नहीं है।", "यह फ़िल्म अच्छी नहीं है"),
        ("不好看。很差", "不 好 看 很 差"),
        ("'apple' cafe\u0301 <b>&amp;", "apple cafe\u0301 < b > amp"),
    ],
)
def test_any_text_is_cut_and_shown_whole(text, segments, tmp_path):
    (e,) = sb.explain_text(model := Watched(lengths), [text])
    assert e.data.iloc[0].tolist() == segments.split() and model.seen[0] == text
    np.testing.assert_allclose(e.values[0], lengths(segments.split()))
    assert e.predictions == len(text) == e.base_values + len(segments.replace(" ", ""))
    sb.save(e, tmp_path / "e.shapbook")
    html = sb.plots.text(sb.load(tmp_path / "e.shapbook"))
    page = BeautifulSoup(html, "html.parser", preserve_whitespace_tags={"div"})
    shown = page.find(dir="auto")
    assert [span.text for span in shown.find_all(True)] == segments.split()
    assert shown.text == text
    assert "1 row" in repr(e)


def test_half_an_emoji_does_not_stop_a_text():
    (e,) = sb.explain_text(lengths, "cut \ud83d")
    assert e.values.tolist() == [[3, 1]] and sb.plots.text(e).encode()


def test_sentences_and_spans_of_ones_own():
    text = 'Dr. No came at 3.5, e.g. late! He said "Go." a list\n 好。差'
    (e,) = sb.explain_text(lengths, text, split="sentences")
    first = "Dr. No came at 3.5, e.g. late!"
    assert e.feature_names == [first, 'He said "Go."', "a list", "好。", "差"]
    model = Watched(lengths)
    (e,) = sb.explain_text(model, "abcde", split=lambda t: [(3, 5), (0, 0), (0, 1)])
    assert e.feature_names == ["a", "de"]
    assert sorted({*model.seen}) == ["abc", "abcde", "bc", "bcde"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"texts": ["fine", None]}, "Text 1 is None"),
        ({"texts": pd.Series(["fine", np.nan], ["a", "b"])}, "Text 'b' is nan"),
        ({"texts": pd.DataFrame({"t": ["a"]})}, "pass one column"),
        ({"texts": "a " * 10_001}, "more than 10,000 segments"),
        ({"texts": ["a", "a " * 20], "method": "exact"}, "limit of 65,536"),
        ({"texts": ["a", "a " * 20], "budget": 30}, "at least 40"),
        ({"split": "letters"}, "split must be"),
        ({"split": str.split}, "pairs of whole numbers"),
        ({"split": lambda t: [(0, 2), (1, 3)]}, "overlap"),
        ({"split": lambda t: [(0, 99)]}, "inside the text"),
        ({"fill": None}, "fill must be a string"),
        ({"batch_size": 0}, "batch_size"),
        ({"background": ["a"]}, "no option 'background'"),
        ({"method": "linear"}, "is not read"),
    ],
)
def test_a_mistake_is_named_before_the_model_is_called(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        sb.explain_text(model := Watched(lengths), **{"texts": "one two"} | options)
    assert not model.seen


REVIEWS = pd.Series(
    ["good fun", "so bad", "dull plot", "good plot", "not fun"], [*"vwxyz"]
)


@pytest.mark.parametrize("labels", ["abbab", "abcac"])
@pytest.mark.parametrize("output", ["raw", "probability"])
def test_a_text_pipeline(labels, output):
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(
        REVIEWS, [*labels]
    )
    ask = model.decision_function if output == "raw" else model.predict_proba
    explanations = sb.explain_text(model, REVIEWS[3:], output=output)
    assert [e.data.index[0] for e in explanations] == ["y", "z"]
    truth = by_definition(ask, {"not": "not", "fun": "fun"}, "")
    if "c" not in labels:
        truth = {word: values[:, -1:] for word, values in truth.items()}
        assert explanations[1].details["output"] == "b"
    assert_values(explanations[1], truth, 1e-12)
    for texts in (REVIEWS, REVIEWS.tolist(), REVIEWS.to_numpy(), "good fun"):
        for background in (None, texts[:2] if len(texts) == 5 else REVIEWS):
            with pytest.raises(TypeError, match="explain_text"):
                sb.explain(model, texts, background)


def test_a_series_of_texts_is_told_from_a_row_of_categories():
    texts = REVIEWS.reset_index(drop=True)
    for background in (None, texts, texts[:2]):
        with pytest.raises(TypeError, match="explain_text"):
            sb.explain(lengths, texts, background)
    table = pd.DataFrame([["New York", "red"], ["Oslo", "blue"]])
    e = sb.explain(lambda t: t[0].str.len(), table.iloc[0], table)
    assert e.values.tolist() == [[2, 0]]


def test_scores_are_matched_by_label():
    def ranked(texts, top):
        scores = ({"up": m, "down": -m, "flat": -0.5} for m in mood(texts))
        best = (sorted(s.items(), key=lambda pair: -pair[1])[:top] for s in scores)
        return [[{"label": k, "score": v} for k, v in some] for some in best]

    (e,) = sb.explain_text(lambda texts: ranked(texts, 3), TEXT)
    assert_values(e[:, :, "up"], by_definition(mood, WORDS, ""), 1e-12)
    for top in (1, 2):
        with pytest.raises(ValueError, match="score them all"):
            sb.explain_text(lambda t, top=top: ranked(t, top), TEXT, batch_size=1)


def numbered(count, per_sentence=10):
    ends = ["." * ((i + 1) % per_sentence == 0) for i in range(count)]
    return " ".join(f"w{i}{end}" for i, end in enumerate(ends))


def flags(texts, count):
    present = np.zeros((len(texts), count))
    for row, text in zip(present, texts, strict=True):
        row[[int(n) for n in re.findall(r"\d+", text)]] = 1
    return present


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (10, {}),
        (11, {}),
        (12, {"budget": 700, "batch_size": 7}),
        (12, {"tol": 0.004, "budget": 4000}),
        (9, {"method": "permutation", "budget": 400}),
        (12, {"method": "kernel"}),
        (200, {}),
    ],
)
def test_only_the_check_asks_twice_and_the_limits_hold(count, options):
    slopes = np.random.default_rng(0).normal(size=count)
    model = Watched(lambda texts: np.tanh(flags(texts, count) @ slopes))
    (e,) = sb.explain_text(model, numbered(count), **options)
    assert len({*model.seen}) == e.details["counts"]["model_rows"]
    assert len(model.seen) == len({*model.seen}) + MAX_REPEATS
    on_top = MAX_REPEATS * (count == 10)  # Exact values take the whole budget.
    assert len(model.seen) <= options.get("budget", max(1024, 8 * count)) + on_top
    assert max(model.sizes) == options.get("batch_size", 32)
    assert (e.method == "exact") == (count == 10) == (not e.stderr.any())
    np.testing.assert_allclose(e.base_values + e.values.sum(), e.predictions)


def rules(count, seed):
    """A sum of bonuses for three near words, and its Owen values for tens."""
    rng, truth = np.random.default_rng(seed), np.zeros(count)
    triples = rng.integers(count - 6, size=(count // 2, 1)) + [0, 2, 5]
    amounts = rng.normal(size=len(triples)) * rng.lognormal(size=len(triples))
    for triple, amount in zip(triples, amounts, strict=True):
        together = (triple[:, None] // 10 == triple // 10).sum(axis=1)
        truth[triple] += amount / len({*triple // 10}) / together
    return lambda texts: flags(texts, count)[:, triples].all(axis=2) @ amounts, truth


@pytest.mark.parametrize("budget", [600, 3000])
def test_a_long_text_gets_honest_owen_values(budget):
    held = []
    for seed in range(4):
        model, truth = rules(150, seed)
        (e,) = sb.explain_text(model, numbered(150), budget=budget)
        errors = np.abs(e.values[0] - truth)
        assert np.linalg.norm(errors) < np.linalg.norm(truth)
        assert 1 / 2 < np.linalg.norm(e.stderr) / np.linalg.norm(errors) < 3
        held.append(errors <= 1.96 * e.stderr[0] + 1e-9)
    assert np.mean(held) > 0.9
    assert len(e.details["hierarchy"]) == 15 and "Owen" in e.details["why"]


def test_words_that_do_most_in_a_nearly_empty_text():
    rng = np.random.default_rng(0)
    slopes, sizes = rng.normal(size=120), rng.uniform(0.5, 1.5, 120)
    sentences = np.arange(120) // 20
    keys = rng.random((5000, 6))[:, sentences] * 1e6 + rng.random((5000, 120))
    orders, truth = keys.argsort(axis=1), np.zeros(120)
    heights = slopes[orders].cumsum(axis=1) / np.sqrt(sizes[orders].cumsum(axis=1))
    np.add.at(truth, orders, np.diff(heights, prepend=0) / 5000)

    def normalised(texts):
        present = flags(texts, 120)
        return present @ slopes / np.sqrt(present @ sizes + 1e-12)

    runs = [sb.explain_text(normalised, numbered(120, 20), seed=s)[0] for s in range(5)]
    misses = np.array([np.abs(e.values[0] - truth) / e.stderr[0] for e in runs])
    assert np.mean(misses < 1.96) > 0.9 and np.mean(misses > 3) < 0.02


def test_a_small_budget_finds_the_words_that_matter_and_says_what_it_lacks():
    slopes = np.zeros(600)
    slopes[[17, 300, 301]] = 5, -3, 1
    with pytest.warns(UserWarning, match="stderr is NaN"):
        (e,) = sb.explain_text(
            lambda texts: flags(texts, 600) @ slopes, numbered(600, 20), budget=300
        )
    np.testing.assert_allclose(e.values[0], slopes, atol=1e-9)
    assert np.isnan(e.stderr[0, slopes == 0]).any()
    assert (e.stderr[0, slopes != 0] < 1e-9).all()


def test_hierarchy_chooses_between_owen_and_shapley_at_any_length():
    def model(texts):
        return flags(texts, 60)[:, [0, 1, 10]].all(axis=1)

    (long,) = sb.explain_text(model, numbered(60), hierarchy=[])
    np.testing.assert_allclose(long.values[0, [0, 1, 10]], 1 / 3, atol=0.01)
    (short,) = sb.explain_text(model, "w0 w1. w10 w11", hierarchy="auto")
    np.testing.assert_allclose(short.values[0], [0.25, 0.25, 0.5, 0])


def test_a_text_does_not_depend_on_the_others_or_on_the_workers():
    model, texts = rules(20, 0)[0], [numbered(20), numbered(18), "w1"]
    alone = [sb.explain_text(model, text, budget=200)[0] for text in texts]
    together = sb.explain_text(model, texts, budget=200, n_jobs=2, batch_size=5)
    for one, other in zip(alone, together, strict=True):
        np.testing.assert_allclose(one.values, other.values, atol=1e-9)


def test_a_run_that_stops_keeps_its_finished_texts():
    faults = [OSError("Out of order.")]

    def model(texts):
        if "b c" in texts and faults:
            raise faults.pop()
        return lengths(texts)

    with pytest.raises(OSError, match="Out of order") as caught:
        sb.explain_text(model, ["a", "b c", "dd"])
    assert [e.feature_names for e in caught.value.partial] == [["a"]]
    assert [e.values.sum() for e in caught.value.resume()] == [1, 2, 2]


def test_the_colours_follow_the_values_and_a_text_stays_text(browser):
    text = '<img src=x onerror=alert(1)>\n</div> not "good'
    split = lambda t: [m.span() for m in re.finditer(r"\S+", t)]  # noqa: E731
    (e,) = sb.explain_text(lambda t: np.c_[mood(t), -np.c_[mood(t)]], text, split=split)
    page = browser.new_page()
    page.set_content(sb.plots.text(e))
    assert page.inner_text("[dir]") == text and not page.query_selector("img")
    titles = {
        s.inner_text(): s.get_attribute("title")
        for s in page.query_selector_all("[dir] span")
    }
    assert (titles["not"], titles['"good'], titles["<img"]) == ("+1.50", "+0.50", "0")
    assert "y1" in page.inner_text("body")
