"""Hugging Face pipelines on real networks, and the results that the book has stored."""

import copy
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from brute import assert_values, brute_force
from transformers import AutoModelForSequenceClassification, pipeline

import shapbook as sb
from shapbook.teaching.stored import photograph, stored
from tools import networks
from tools.networks import resnet, sentiment

WORDS = pd.DataFrame([["not", "bad", "at", "all"]], columns=["not", "bad", "at", "all"])


def by_definition(pipe, link):
    """The values of a function of the logits, from the network without its pipeline."""

    def function(table):
        texts = [" ".join(words) for words in table.to_numpy()]
        with torch.no_grad():
            tokens = pipe.tokenizer(texts, return_tensors="pt", padding=True)
            return link(pipe.model.eval()(**tokens).logits)

    return brute_force(function, WORDS, WORDS.map(lambda word: "[MASK]"))


@pytest.mark.parametrize(
    ("output", "scale", "link"),
    [
        ("raw", "log-odds", lambda z: z[:, 1] - z[:, 0]),
        ("probability", "probability", lambda z: z.softmax(1)[:, 1]),
    ],
)
def test_sentiment(output, scale, link):
    truth = by_definition(sentiment(), link)
    sentiment().model.train()
    (e,) = sb.explain_text(sentiment(), "not bad at all", fill="[MASK]", output=output)
    assert sentiment().model.training
    sentiment().model.eval()
    assert_values(e, truth, 1e-4)
    assert (e.scale, e.details["output"]) == (scale, "POSITIVE")


@pytest.mark.parametrize(
    ("labels", "problem", "output", "link"),
    [
        ("cab", None, "raw", lambda z: z),
        ("cab", None, "probability", lambda z: z.softmax(1)),
        ("aab", None, "probability", lambda z: z.softmax(1)),
        ("ba", "multi_label_classification", "probability", torch.sigmoid),
        ("a", None, "probability", torch.sigmoid),
        ("a", "regression", "raw", lambda z: z),
    ],
)
def test_other_heads(labels, problem, output, link):
    config = copy.deepcopy(sentiment().model.config)
    config.update({"n_layers": 1, "dim": 24, "hidden_dim": 8, "initializer_range": 0.4})
    config.id2label, config.problem_type = dict(enumerate(labels)), problem
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_config(config)
    pipe = pipeline("text-classification", model, tokenizer=sentiment().tokenizer)
    (e,) = sb.explain_text(pipe, "not bad at all", fill="[MASK]", output=output)
    assert_values(e, by_definition(pipe, link), 1e-5)
    assert [name[0] for name in e.output_names or labels] == [*labels]
    assert pipe.model.config.id2label == dict(enumerate(labels))


def test_a_function_that_calls_a_pipeline():
    (e,) = sb.explain_text(
        lambda texts: sentiment()(texts, top_k=None), "not bad at all", fill="[MASK]"
    )
    assert_values(e, by_definition(sentiment(), lambda z: z.softmax(1)), 1e-4)
    with pytest.raises(ValueError, match="score them all"):
        sb.explain_text(lambda texts: sentiment()(texts), "not bad at all")
    with pytest.raises(TypeError, match="takes tokens"):
        sb.explain_text(sentiment().model, "good")
    with pytest.raises(TypeError, match="explain_text"):
        sb.explain(sentiment(), ["good", "bad"], ["", ""])


def test_a_text_too_long_for_the_model_is_not_cut_quietly():
    with pytest.raises(RuntimeError, match="(?s)512.*truncation=True"):
        sb.explain_text(sentiment(), "Good. " * 300)


def test_estimates_for_ten_words():
    text, known = "I wanted to like it but it just never works", {}

    def chance(texts):
        if new := [text for text in texts if text not in known]:
            answers = sentiment()(new, top_k=None, batch_size=len(new))
            for one, scores in zip(new, answers, strict=True):
                known[one] = {s["label"]: s["score"] for s in scores}["POSITIVE"]
        return [known[text] for text in texts]

    explained = partial(sb.explain_text, chance, text, fill="[MASK]")
    exact = explained(batch_size=128)[0].values
    for budget, allowed in [(100, 0.15), (500, 0.03)]:
        runs = [explained(budget=budget, seed=seed)[0] for seed in range(30)]
        errors = np.array([e.values - exact for e in runs])
        assert np.linalg.norm(errors, axis=2).mean() < allowed * np.linalg.norm(exact)
        assert np.mean(np.abs(errors) < [1.96 * e.stderr for e in runs]) >= 0.9


@pytest.mark.parametrize("form", [lambda image: image, np.array])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_resnet(mode, form):
    image = photograph().convert(mode)
    (e,) = sb.explain_image(resnet(), [form(image)], regions=2, output="probability")
    assert e.shape == (1, 2, 1000)
    for best in resnet()(image, top_k=3):
        predictions = e[:, :, best["label"]].predictions
        np.testing.assert_allclose(predictions, best["score"], atol=1e-4)
    np.testing.assert_allclose(e.values.sum(axis=2), 0, atol=1e-5)


def test_the_stored_results_are_the_networks_own():
    for name, e in networks.texts().items():
        assert stored(name).details["text"] == e.details["text"]
        np.testing.assert_allclose(stored(name).values, e.values, atol=1e-3)
    # All the photograph's values would take minutes. Its two ends are quick.
    (e,), kept = (
        sb.explain_image(resnet(), photograph(), regions=1),
        stored("photograph"),
    )
    e = e[:, :, kept.output_names]
    np.testing.assert_allclose(kept.predictions, e.predictions, atol=1e-3)
    np.testing.assert_allclose(kept.base_values, e.base_values, atol=1e-3)
