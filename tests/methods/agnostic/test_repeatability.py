"""A model must repeat its answers, on tables, texts and images alike."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import shapbook as sb
from shapbook.methods.agnostic import cached

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

REFUSED = "different answers"
X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=list("abcd"))
REVIEW = "the film was not really good but long and dull at the very end"
WORDS = REVIEW.split()
SCORES = {"not": -2.0, "good": 3.0, "dull": -1.5, "film": 0.5, "really": 1.0}
IMAGE = np.random.default_rng(1).random((8, 8, 3))


def curved(t):
    return t["a"] * t["b"] + np.sin(t["c"])


def total(texts):
    return np.array([sum(SCORES.get(w, 0) for w in text.split()) for text in texts])


def brightness(images):
    return np.tanh(8 * images[:, :4].mean(axis=(1, 2, 3)) * images[:, 5, 5, 0] - 2)


def noisy(model, size, seed):
    rng = np.random.default_rng(seed)
    return lambda batch: model(batch) + rng.normal(0, size, len(batch))


def singly(model):
    return lambda batch: np.concatenate(
        [model(batch[i : i + 1]) for i in range(len(batch))]
    )


class Zeros(sb.Masker):
    def fill(self, row, present):
        return row * 0


DOORS = {
    "table": (curved, lambda f: sb.explain(f, X[:3], X)),
    "baseline": (curved, lambda f: sb.explain(f, X[:1], X[-1:])),
    "masker": (curved, lambda f: sb.explain(f, X[:2], Zeros())),
    "reordered": (curved, lambda f: sb.explain(f, X[list("dcba")][:1], X)),
    "converted": (curved, lambda f: sb.explain(f, X[:1].round().astype(int), X)),
    "pairs": (curved, lambda f: sb.explain_interactions(f, X[:2], X)),
    "loss": (curved, lambda f: sb.explain_loss(f, X[:2], [3.0, -2.0], X)),
    "text": (total, lambda f: sb.explain_text(f, " ".join(WORDS[:7]))[0]),
    "one word": (total, lambda f: sb.explain_text(f, "good")[0]),
    "paid": (total, lambda f: sb.explain_text(f, "not good", batch_size=1)[0]),
    "image": (brightness, lambda f: sb.explain_image(f, [IMAGE], regions=4, fill=0)[0]),
}


@pytest.mark.parametrize("door", DOORS)
def test_noise_of_any_size_is_counted_or_refused(door):
    model, explain = DOORS[door]
    truth = explain(model)
    assert not truth.stderr.any()
    size = np.abs(truth.values).max()
    held = []
    for seed, noise in enumerate([1e-8, 1e-6, 1e-4, 1e-3, 3e-3, 0.02, 0.1, 1, 20]):
        try:
            e = explain(noisy(model, noise, seed))
        except ValueError as error:
            assert REFUSED in str(error) and noise > 3e-3
            continue
        assert noise < 20
        held += [*(np.abs(e.values - truth.values) < 2 * e.stderr + 1e-4 * size).flat]
        assert e.stderr.max() < 30 * noise
    assert np.mean(held) >= 0.95


def test_jitter_does_not_stop_a_text_that_does_nothing():
    explanations = sb.explain_text(noisy(total, 1e-4, 0), ["the very end", "not good"])
    np.testing.assert_allclose(explanations[0].values, 0, atol=1e-3)
    np.testing.assert_allclose(explanations[1].values, [[-2, 3]], atol=1e-3)


def test_jitter_that_follows_the_batch_is_counted():
    e = sb.explain(lambda t: curved(t) + 1e-3 * np.log(len(t)), X[:2], X)
    errors = np.abs(e.values - sb.explain(curved, X[:2], X).values)
    assert e.method == "sampled" and errors.max() > 1e-4
    assert (errors < 2 * e.stderr).all()


def test_a_run_with_jitter_is_resumed():
    faults = [OSError()]
    jittery = noisy(curved, 1e-3, 0)

    def model(t):
        if faults and (t["c"] == X["c"][8]).sum() > 1:
            raise faults.pop()
        return jittery(t)

    with pytest.raises(OSError) as caught:
        sb.explain(model, X[:9], X[-9:])
    truth = sb.explain(curved, X[:9], X[-9:]).values
    assert len(caught.value.partial)
    np.testing.assert_allclose(caught.value.resume().values, truth, atol=5e-3)


def longest(texts):
    return max(len(text.split()) for text in texts) or 1


def padded_mean(texts):
    return total(texts) / longest(texts)


def padding_counts(texts):
    return total(texts) - [0.4 * (longest(texts) - len(t.split())) for t in texts]


def last_word(texts):
    words = (text.split() + [""] * longest(texts) for text in texts)
    return total(texts) + total([some[longest(texts) - 1] for some in words])


BATCHED_TEXTS = {
    "padded mean": padded_mean,
    "padding counts": padding_counts,
    "last word": last_word,
    "centred": lambda texts: 2 * total(texts) - total(texts).mean(),
    "sorted": lambda texts: total(sorted(texts, key=len, reverse=True)),
}


@pytest.mark.parametrize("name", BATCHED_TEXTS)
@pytest.mark.parametrize("seed", range(6))
def test_a_text_model_that_looks_at_its_batch_gets_texts_singly(name, seed):
    rng = np.random.default_rng(seed)
    text = " ".join(rng.permutation(["good", "not", *WORDS[: 2 * seed]]))
    model = BATCHED_TEXTS[name]
    (e,) = sb.explain_text(model, text)
    (truth,) = sb.explain_text(singly(model), text)
    np.testing.assert_allclose(e.values, truth.values, atol=1e-9)
    np.testing.assert_allclose(e.stderr, truth.stderr, atol=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_padding_that_wins_a_maximum_for_only_some_texts(seed):
    rng = np.random.default_rng(seed)
    vectors = {word: rng.normal(size=4) for word in ["", *WORDS]}

    def pooled(texts):
        size = longest(texts)
        padded = ((text.split() + [""] * size)[:size] for text in texts)
        return [np.max([vectors[w] for w in words], axis=0).sum() for words in padded]

    (e,) = sb.explain_text(pooled, text := " ".join(WORDS[:8]))
    (truth,) = sb.explain_text(singly(pooled), text)
    assert (np.abs(e.values - truth.values) <= 2 * e.stderr + 1e-9).all()


@pytest.mark.parametrize("seed", range(20))
def test_jitter_is_not_taken_for_the_effect_of_a_batch(seed):
    model = noisy(total, 0.02, seed)
    (e,) = sb.explain_text(model, " ".join(WORDS[:7]), budget=200)
    assert (np.abs(e.values - total(WORDS[:7])) < 2 * e.stderr).all()


def test_jitter_where_the_model_is_flat():
    flat = noisy(lambda t: np.maximum(t["a"] - 9, 0), 1e-6, 0)
    for background in (X, X[:1]):
        e = sb.explain(flat, X[:1], background)
        assert (np.abs(e.values) <= 2 * e.stderr).all() and e.stderr.max() < 1e-4
        total = e.base_values + e.values.sum()
        np.testing.assert_allclose(total, e.predictions, atol=1e-15)


@pytest.mark.parametrize("place", [0, 2, 30])
def test_an_outlier_excuses_no_other_row(place):
    table = X.assign(a=X["a"].mask(X.index == place, 999_999))
    for model in (
        noisy(lambda t: t["a"] + t["b"], 1, 0),
        lambda t: t["a"] + t["b"] / t["b"].max(),
    ):
        with pytest.raises(ValueError, match=REFUSED):
            sb.explain(model, table[:5], table[5:])


def test_a_step_with_slight_jitter_is_counted():
    step = FunctionTransformer(lambda t: t + 1e-4 * np.log(len(t)))
    model = make_pipeline(step, LinearRegression()).fit(X, 2 * X["a"])
    e = sb.explain(model, X[:2], X)
    truth = (X[:2] - X.mean()) * [2, 0, 0, 0]
    assert (np.abs(e.values - truth.to_numpy()) < 2 * e.stderr).all()


def test_a_step_that_is_random_only_for_some_masked_rows():
    rng = np.random.default_rng(0)

    def step(t):
        rare = (t["a"] == X["a"][3]) & (t["b"] == X["b"][40])
        return t.assign(d=t["d"] + 5 * rare * rng.normal(size=len(t)))

    model = make_pipeline(FunctionTransformer(step), LinearRegression()).fit(X, X["d"])
    with pytest.raises(ValueError, match=REFUSED):
        sb.explain(model, X[:30], X[30:])


def test_an_image_model_that_looks_at_its_batch_gets_images_singly():
    def model(images):
        return brightness(images / (images.mean() + 0.5))

    (e,) = sb.explain_image(model, [IMAGE], regions=6, fill=0)
    (truth,) = sb.explain_image(singly(model), [IMAGE], regions=6, fill=0)
    np.testing.assert_allclose(e.values, truth.values, atol=1e-9)


def test_a_dependence_that_only_large_batches_show():
    def model(texts):
        return total(texts) * (1 + (len(texts) > 10))

    (e,) = sb.explain_text(model, text := "not really good film the end")
    np.testing.assert_allclose(e.values, [total(text.split())], atol=1e-12)
    with pytest.raises(ValueError, match="batch_size=1"):
        sb.explain_text(model, text, budget=100)
    (e,) = sb.explain_text(model, text, budget=100, batch_size=1)
    np.testing.assert_allclose(e.values, [total(text.split())], atol=1e-12)


def counting(model, sent):
    def counted(batch):
        sent.extend(batch)
        return model(batch)

    return counted


@pytest.mark.parametrize("model", [total, padded_mean])
@pytest.mark.parametrize("budget", [60, 100, 700])
def test_the_check_of_a_text_fits_in_its_budget(model, budget):
    sent = []
    sb.explain_text(counting(model, sent), " ".join(WORDS), budget=budget)
    assert len(sent) <= budget


def test_the_check_leaves_ten_words_exact_and_refuses_early():
    sent, text = [], " ".join(WORDS[:10])
    (e,) = sb.explain_text(counting(total, sent), text)
    assert e.method == "exact" and len(sent) == 2**10 + cached.MAX_REPEATS
    sent.clear()
    with pytest.raises(ValueError, match=REFUSED):
        sb.explain_text(counting(noisy(total, 5, 0), sent), text)
    assert len(sent) < 32


def test_a_long_run_on_a_table_is_refused_after_its_first_row():
    sent = []

    def centred(t):
        sent.append(len(t))
        return t["a"] - t["a"].mean()

    with pytest.raises(ValueError, match=REFUSED):
        sb.explain(centred, pd.concat([X] * 50), X)
    assert sum(sent) < 3000 * 60 * 14 / 100


@pytest.mark.parametrize("seed", range(5))
def test_one_gap_that_is_filled_from_the_batch_among_many_rows(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(3000, 4)), columns=list("abcd"))
    table.loc[rng.integers(1, 3000), "a"] = np.nan
    with pytest.raises(ValueError, match=REFUSED):
        sb.explain(lambda t: t["a"].fillna(t["a"].mean()), table[:1], table)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("statistic", ["median", "clipped"])
def test_a_statistic_of_the_batch_that_touches_one_row(statistic, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.binomial(6, 0.5, 100) * 1.0})
    table["b"] = 5 * rng.normal(size=100)
    table.loc[0, "a"] = 1
    table.loc[rng.integers(1, 100), "a"] = np.nan if statistic == "median" else 9

    def model(t):
        if statistic == "median":
            return t["a"].fillna(t["a"].median()) + t["b"]
        return t["a"].clip(upper=t["a"].median() + 3) + t["b"]

    with pytest.raises(ValueError, match=REFUSED):
        sb.explain(model, table[:1], table)


def test_a_function_that_changes_for_one_background_row_of_many():
    table = pd.DataFrame({"a": np.arange(5000.0), "b": 0.0})
    bonus = [0.0]

    def model(t):
        return t["b"] + bonus[0] * (t["a"] == 1234)

    explainer = sb.Explainer(model, table)
    explainer({"a": 1.0, "b": 1.0})
    bonus[0] = 5000.0
    np.testing.assert_allclose(explainer({"a": 1.0, "b": 1.0}).values, [[-1, 1]])


def test_the_way_out_for_neighbours_with_ties():
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(1000, 18)) * 1.0
    model = KNeighborsRegressor(algorithm="ball_tree").fit(flags, rng.normal(size=1000))
    assert sb.explain(model, flags[:1], flags[1:3]).method == "exact"
