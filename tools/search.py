"""Give the rendered book its own search, behind Quarto's search box.

Quarto's index mixes prose with source. This one keeps them apart, and book/search.js
ranks it with lunr.
"""

import json
import re
from pathlib import Path

from bs4 import BeautifulSoup, Tag

from tools import ROOT
from tools.form import Json

# How much a page counts, by its folder. A user looks for a chapter before its plumbing.
WEIGHTS = {"nbs/inside/": 0.3, "nbs/": 1.0, "": 0.6}
UNREAD = (
    "script, annotation, nav, summary, shapbook-toy, .header-section-number, "
    ".cell-output-stdout, .cell-output table, .cell-output pre"
)


def main_element(path: Path) -> Tag:
    """The <main> of a page. The long sidebar before it is not parsed."""
    html = path.read_text("utf-8")
    [main] = BeautifulSoup(html[html.index("<main") :], "html.parser").select("main")
    return main


def take(within: Tag, selector: str) -> str:
    """Remove what `selector` finds, and return its words."""
    text = " ".join(tag.extract().get_text() for tag in within.select(selector))
    return " ".join(text.split())


def entry(book: Path, path: Path) -> Json:
    """The title of a page, and the words of each of its sections."""
    href = path.relative_to(book).as_posix()
    main = main_element(path)
    take(main, UNREAD)
    title = " ".join(main.select("h1")[-1].get_text().split())
    take(main, "h1")
    sections = []
    for section in [*reversed(main.select("section.level2, section.level3")), main]:
        code = sorted(set(re.findall(r"[A-Za-z]\w+", take(section, "pre"))))
        heading = take(section, "h2, h3")
        prose = re.sub(r"\s*\n\s*", "\n", section.extract().get_text()).strip()
        anchor = "" if section is main else f"#{section['id']}"
        sections.append(
            {
                "anchor": anchor,
                "heading": heading,
                "prose": prose,
                "code": " ".join(code),
            }
        )
    weight = next(w for folder, w in WEIGHTS.items() if href.startswith(folder))
    return {"href": href, "title": title, "weight": weight, "sections": sections[::-1]}


def install(book: Path) -> None:
    """Write the index, and put our functions after Quarto's, so that they win."""
    pages = json.dumps([entry(book, path) for path in sorted(book.rglob("*.html"))])
    lunr = (ROOT / "book/lunr/lunr.min.js").read_text("utf-8")
    (book / "search.js").write_text(f"{lunr}\nvar searchPages = {pages};", "utf-8")
    (book / "search.json").unlink(missing_ok=True)
    path = book / "site_libs/quarto-search/quarto-search.js"
    ours = (ROOT / "book/search.js").read_text("utf-8")
    theirs = path.read_text("utf-8").partition(ours.partition("\n")[0])[0]
    path.write_text(f"{theirs}\n{ours}", "utf-8")


if __name__ == "__main__":
    install(ROOT / "_book")
