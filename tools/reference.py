"""Print the book's reference as Markdown, from the docstrings and book/examples.py."""

import ast
import base64
import html
import inspect
import io
import json
import re
import tempfile
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from griffe import Docstring
from PIL import Image

import shapbook as sb
from tools import ROOT
from tools.form import chapter_of, title_of

EXAMPLES = ROOT / "book" / "examples.py"
ALT = re.compile(r"\A# alt: (.+)\n")
PRINTS = "\n# prints:\n"

# A name's section follows from the start of its module's name.
SECTIONS = {
    "Explaining a model": ["explainer", "loading", "explanation", "concatenation"],
    "Further questions": [
        "api.interactions",
        "api.loss",
        "interactions",
        "differences",
    ],
    "Texts and images": ["api.text", "api.generation", "api.image"],
    "Maskers": ["masking"],
    "Games": ["games"],
    "Groups": ["grouping"],
    "Plots": ["plots"],
    "Sharing": ["sharing"],
    "On a cluster": ["running"],
    "Data": ["datasets"],
    "The book's own version": ["textbook"],
}


def public() -> dict[str, Any]:
    """Each public function and class, under the name by which a user calls it."""
    by_name = {}
    for name in sb.__all__:
        thing = getattr(sb, name)
        if inspect.ismodule(thing):
            by_name |= {f"sb.{name}.{n}": getattr(thing, n) for n in thing.__all__}
        elif callable(thing):
            by_name[f"sb.{name}"] = thing
    return by_name


def link(path: Path) -> str:
    """A link from the reference to a notebook."""
    title = title_of(json.loads(path.read_text("utf-8")))
    address = f"../{path.relative_to(ROOT).as_posix()}"
    if number := chapter_of(path):
        return f"[chapter {number}]({address}), “{title}”"
    return f"[{title}]({address})"


def built_in(thing: Any) -> str:
    """A link to the page that exports `thing`."""
    with open(inspect.getfile(inspect.unwrap(thing)), encoding="utf-8") as module:
        [name] = re.findall(r"File to edit: \S*?(nbs/\S+\.ipynb)", module.read())
    return link(ROOT / name)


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


def examples(text: str, names: list[str]) -> dict[str, str]:
    """The code of each cell of `text`. There must be one for each of `names`."""
    _, *parts = re.split(r"^# %% (.*)\n", text, flags=re.M)
    marked = parts[::2]
    for name in [*names, *marked]:
        if name not in names:
            raise SystemExit(f"{name} has an example, and is not public")
        if (count := marked.count(name)) != 1:
            raise SystemExit(f"{name} has {count} examples in book/examples.py, not 1")
    return dict(zip(marked, map(str.strip, parts[1::2]), strict=True))


def picture(figure: Any, alt: str) -> str:
    """A figure as an image that holds its own data."""
    drawn, packed = io.BytesIO(), io.BytesIO()
    figure.savefig(drawn, format="png", dpi=150, bbox_inches="tight")
    # A palette takes a third of the room, and a plot has few colours.
    image = Image.open(drawn).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    image.save(packed, "png", optimize=True)
    data = base64.b64encode(packed.getvalue()).decode()
    look = f'class="img-fluid" width="{image.width * 96 // 150}"'
    tag = f'<img alt="{html.escape(alt)}" {look} src="data:image/png;base64,{data}">'
    return f"```{{=html}}\n{tag}\n```"


def run(name: str, code: str, alt: str) -> tuple[str, list[str]]:
    """What `code` prints and draws, in a fresh namespace and an empty folder."""
    plt.switch_backend("agg")
    plt.close("all")
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        redirect_stdout(io.StringIO()) as printed,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("error", UserWarning)  # The page would not show it.
        try:
            exec(compile(code, name, "exec"), {"__name__": "__main__"})
            pictures = [picture(plt.figure(n), alt) for n in plt.get_fignums()]
        except Exception as error:
            raise SystemExit(f"The example of {name} fails: {error!r}") from error
        finally:
            plt.close("all")
    text = printed.getvalue().rstrip()
    if Path(folder).name in text or str(ROOT) in text:
        raise SystemExit(f"The example of {name} prints a path of this machine")
    return text, pictures


def example(name: str, cell: str) -> Iterator[str]:
    """The paragraphs of an example: its code, and what came of running it."""
    alt, code = "".join(ALT.findall(cell)), ALT.sub("", cell)
    code, _, stored = code.partition(PRINTS)
    if stored:
        text, pictures = re.sub(r"^# ", "", stored, flags=re.M), []
    else:
        text, pictures = run(name, code, alt)
    if name not in map(ast.unparse, ast.walk(ast.parse(code))):
        raise SystemExit(f"The example of {name} does not use it")
    if not (text or pictures):
        raise SystemExit(f"The example of {name} prints nothing, and draws nothing")
    if pictures and not alt:
        raise SystemExit(f"The example of {name} draws, and has no `# alt:` line")
    yield from ["**Example**", f"```{{.python .example}}\n{code}\n```"]
    kind = "{=html}" if text.startswith("<div") else ""
    printed = [f"```{kind}\n{text}\n```"] if text else []
    yield from ["::: {.cell-output}", *printed, *pictures, ":::"]


def anchor(name: str) -> str:
    return "#" + name.replace(".", "-")


def contents(sections: dict[str, dict[str, Any]]) -> str:
    """The names by section. Quarto's own list of contents is hidden on a phone."""
    lines = []
    for title, names in sections.items():
        links = (f"[`{name.split('.')[-1]}`]({anchor(name)})" for name in names)
        lines.append(f"- **{title}:** {', '.join(links)}")
    return "\n".join(lines)


def reference() -> Iterator[str]:
    """The paragraphs of the whole page."""
    titles = {part: title for title, parts in SECTIONS.items() for part in parts}
    sections: dict[str, dict[str, Any]] = {title: {} for title in SECTIONS}
    for name, thing in public().items():
        module = thing.__module__.removeprefix("shapbook.")
        package = module.partition(".")[0]
        title = titles.get(module) or titles.get(package, "Other names")
        sections.setdefault(title, {})[name] = thing
    sections = {title: things for title, things in sections.items() if things}
    cells = examples(EXAMPLES.read_text("utf-8"), list(public()))
    yield contents(sections)
    for title, things in sections.items():
        yield f"## {title} {{.api .unnumbered}}"
        for name, thing in things.items():
            yield f"### `{name}` {{{anchor(name)}}}"
            yield signature(name, thing)
            yield from described(name, thing)
            if inspect.isclass(thing):
                yield from members(name, thing)
            yield from example(name, cells[name])
            yield f"Built in {built_in(thing)}."


if __name__ == "__main__":
    print("\n\n".join(reference()))
