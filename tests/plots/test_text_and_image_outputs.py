"""Which outputs the plots of a text and of an image show."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.special import softmax

import shapbook as sb


def scores(texts):
    return np.array([[t.count("a"), t.count("b"), 3 * t.count("c")] for t in texts])


def shown(e):
    return re.findall(r"(?:for|of) (y\d)", sb.plots.text(e))


def test_a_text_shows_every_output_that_is_no_class():
    (e,) = sb.explain_text(scores, "a b c")
    assert shown(e) == ["y0", "y1", "y2"]
    assert sb.plots.text(e) == "".join(sb.plots.text(e[:, :, k]) for k in range(3))
    (tokens,) = sb.explain_text(lambda t: scores(t) / 4, "a b c", output="probability")
    assert shown(tokens) == ["y0", "y1", "y2"]


def test_a_text_shows_the_likeliest_of_a_classifiers_classes():
    (e,) = sb.explain_text(lambda texts: softmax(scores(texts), axis=1), "a b c")
    assert shown(e) == shown(e * -100) == ["y2"]
    assert shown(e - e) == ["y0", "y1", "y2"]


def explained_image(outputs, link=lambda scores: scores):
    def model(batch):
        return link(np.outer(batch[:, 0, 0], np.arange(outputs)))

    return sb.explain_image(model, [np.ones((4, 4))], regions=4, fill=0)[0]


def panels(ax):
    return [one.get_xlabel().split()[3] for one in ax.figure.axes if one.images]


def test_an_image_shows_every_output_that_is_no_class_or_asks():
    e = explained_image(3)
    assert panels(sb.plots.image(e)) == ["y0", "y1", "y2"]
    with pytest.raises(ValueError, match=r"Pick one, as in e\[:, :, 'y0'\]"):
        sb.plots.image(e, ax=plt.subplots()[1])
    assert panels(sb.plots.image(e[:, :, "y0"], ax=plt.subplots()[1])) == ["y0"]
    classes = explained_image(3, lambda scores: softmax(scores, axis=1))
    assert panels(sb.plots.image(classes)) == ["y2"]


def test_an_image_says_if_it_leaves_outputs_out():
    ax = sb.plots.image(explained_image(1000))
    assert panels(ax) == [f"y{k}" for k in range(988, 1000)]
    assert ax.figure.get_suptitle() == "The 12 highest of 1,000 outputs"
