"""Print the book's reference as Markdown, from the package's docstrings."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from griffe import Docstring

import shapbook as sb
from tools import ROOT

# A name's section follows from the first part of its module's name.
SECTIONS = {
    "Explaining a model": ["explainer", "explanation"],
    "Maskers": ["masking"],
    "Games": ["games"],
    "Groups": ["grouping"],
    "Plots": ["plots"],
    "Sharing": ["sharing"],
    "Clusters": ["running"],
    "Data": ["datasets"],
}


def public() -> dict[str, Any]:
    """Each public function and class, under the name by which a user calls it."""
    found = {}
    for name in sb.__all__:
        thing = getattr(sb, name)
        if inspect.ismodule(thing):
            found |= {f"sb.{name}.{n}": getattr(thing, n) for n in thing.__all__}
        elif callable(thing):
            found[f"sb.{name}"] = thing
    return found


def chapter(thing: Any) -> str:
    """A link to the page that builds `thing`."""
    with open(inspect.getfile(thing), encoding="utf-8") as module:
        [name] = re.findall(r"File to edit: \S*?(nbs/\S+\.ipynb)", module.read())
    notebook = (ROOT / name).read_text("utf-8")
    [(words, label)] = re.findall(r'"# (.*) \{#(sec-[\w-]+)', notebook)
    # Quarto can refer only to a page that has a number.
    return f"[{words}]({name})" if "/inside/" in name else f"@{label}"


def signature(name: str, thing: Any) -> str:
    """How to call `thing`, without the annotations: the docstring gives the types."""
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    call = f"{name}{inspect.Signature(bare)}"
    lines = textwrap.fill(call, 84, subsequent_indent="    ", break_on_hyphens=False)
    return f"```python\n{lines}\n```"


def described(name: str, thing: Any) -> Iterator[str]:
    """The paragraphs of a numpydoc docstring."""
    text = inspect.getdoc(thing)
    if not text:
        raise SystemExit(f"{name} is public, and has no docstring")
    for section in Docstring(text).parse("numpy", warnings=False):
        kind = section.kind.value
        if kind == "text":
            yield section.value
            continue
        yield f"**{section.title or kind.capitalize()}**"
        if kind == "admonition":
            yield section.value.description
        elif kind == "examples":
            for form, part in section.value:
                yield part if form.value == "text" else f"```python\n{part}\n```"
        else:
            for item in section.value:
                label = getattr(item, "name", "")
                term = [
                    label and f"`{label}`",
                    item.annotation and f"*{item.annotation}*",
                ]
                body = textwrap.indent(item.description, "    ").strip()
                yield " ".join(filter(None, term)) + (body and f"\n:   {body}")


def members(name: str, owner: type) -> Iterator[str]:
    """The public methods and properties that a class defines itself."""
    for member, raw in vars(owner).items():
        special = member in ("__call__", "__getitem__") and raw.__doc__
        if member.startswith("_") and not special:
            continue
        thing, called = getattr(owner, member), f"{owner.__name__}.{member}"
        if inspect.isroutine(thing) and not hasattr(raw, "attrname"):
            heading = signature(called, thing)
        elif isinstance(raw, property) or hasattr(raw, "attrname"):
            heading = f"```python\n{called}\n```"
        else:
            continue
        yield from ["::: {.member}", heading, *described(called, thing), ":::"]


def reference() -> Iterator[str]:
    """The paragraphs of the whole page."""
    titles = {part: title for title, parts in SECTIONS.items() for part in parts}
    sections: dict[str, dict[str, Any]] = {title: {} for title in SECTIONS}
    for name, thing in public().items():
        title = titles.get(thing.__module__.split(".")[1], "Other names")
        sections.setdefault(title, {})[name] = thing
    for title, things in sections.items():
        if things:
            yield f"## {title} {{.api .unnumbered}}"
        for name, thing in things.items():
            yield f"### `{name}` {{#{name.replace('.', '-')}}}"
            yield signature(name, thing)
            yield from described(name, thing)
            if inspect.isclass(thing):
                yield from members(name, thing)
            yield f"Built in {chapter(thing)}."


if __name__ == "__main__":
    print("\n\n".join(reference()))
