"""The reference has every public name, with an example that ran."""

import base64
import inspect
import io
import re
from pathlib import Path

import pytest
from PIL import Image

import shapbook as sb
from tools import ROOT, reference


@pytest.fixture(scope="module")
def page():
    return "\n\n".join(reference.reference())


def test_every_public_name_has_an_entry(page):
    for name in [*sb.__all__, *(f"plots.{plot}" for plot in sb.plots.__all__)]:
        assert name == "__version__" or f"### `sb.{name}" in page


def test_every_entry_has_an_example_its_output_and_a_link(page):
    for entry in page.split("\n### ")[1:]:
        assert entry.count("```{.python .example}") == 1
        assert "::: {.cell-output}\n\n```" in entry and ">>>" not in entry
        [notebook] = re.findall(r"^Built in \[[^<{]+\]\((.*?)\)", entry, flags=re.M)
        assert (ROOT / "book" / notebook).is_file()


def test_the_contents_lead_to_every_entry(page):
    contents = page[: page.index("## ")]
    entries = re.findall(r"^### .* \{(#.*)\}", page, flags=re.M)
    assert re.findall(r"\]\((#.*?)\)", contents) == entries


def test_every_plot_is_shown_and_the_page_stays_small(page):
    pictures = re.findall(r'<img alt="[^"]+" .*base64,(.*)">', page)
    assert len(pictures) + page.count("{=html}\n<div") == len(sb.plots.__all__)
    for data in pictures:
        Image.open(io.BytesIO(base64.b64decode(data))).verify()
    assert len(page.encode()) < 400_000  # Quarto's markup comes on top.


def test_a_chapter_is_linked_by_number_and_an_inside_page_by_title():
    chapter = reference.built_in(sb.textbook.explain)
    assert chapter.startswith("[chapter 10](../nbs/10_groups.ipynb), ")
    inside = "[The `Explanation` class](../nbs/inside/explanation.ipynb)"
    assert reference.built_in(sb.Explanation) == inside


def test_every_value_of_every_option_is_described():
    undescribed = [
        f"{name}({option}={value})"
        for name, thing in reference.public().items()
        for option, kind, words in re.findall(
            r"^(\w+) : (.*)\n((?:    .*\n?)*)", inspect.getdoc(thing), flags=re.M
        )
        for value in re.findall(r'"\w+"|None', kind)
        if option in inspect.signature(thing).parameters
        and thing is not sb.Explanation  # It has attributes, and no options.
        and value not in words
    ]
    assert undescribed == []


@pytest.mark.parametrize(
    ("marks", "fault"),
    [
        ([], "sb.a has 0 examples"),
        (["sb.a", "sb.a"], "sb.a has 2 examples"),
        (["sb.a", "sb.b"], "sb.b has an example, and is not public"),
    ],
)
def test_each_name_has_just_one_example(marks, fault):
    with pytest.raises(SystemExit, match=fault):
        reference.examples("".join(f"# %% {mark}\npass\n" for mark in marks), ["sb.a"])


def shown(code):
    return list(reference.example("sb.load", f"import shapbook as sb\n{code}"))


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("sb.load('absent')", "fails"),
        ("import warnings; sb.load; warnings.warn('Beware')", "fails.*Beware"),
        ("print('sb.load')  # sb.load", "does not use it"),
        ("sb.load", "prints nothing"),
        ("import os; sb.load; print(os.getcwd())", "path of this machine"),
        ("import matplotlib.pyplot as plt; sb.load; plt.plot()", "no `# alt:` line"),
    ],
)
def test_a_bad_example_stops_the_build(code, fault):
    with pytest.raises(SystemExit, match=f"sb.load .*{fault}"):
        shown(code)


def test_an_example_with_its_output_is_not_run():
    paragraphs = shown("sb.load('absent')\n# prints:\n#   a\n# 0 1")
    assert "```\n  a\n0 1\n```" in paragraphs and "prints" not in paragraphs[1]


def test_an_example_leaves_nothing_behind():
    code = "import os; kept = sb.load; print(os.listdir()); open('left', 'x').close()"
    assert "```\n[]\n```" in shown(code) and "```\n[]\n```" in shown(code)
    assert not Path("left").exists()
    with pytest.raises(SystemExit, match="NameError"):
        shown("print(sb.load, kept)")
