"""Mend what Quarto has no setting for, above all reading the book with no server.

Browsers refuse `fetch` and JavaScript modules on file:// pages, and Quarto needs them
for its search and its table of contents. Plain scripts are allowed, so we use those.
"""

import re
from pathlib import Path

from tools import ROOT

FETCH = 'await fetch(offsetURL("search.json"))'
LOAD = """await new Promise((resolve, reject) => {
      const script = document.createElement("script");
      script.src = offsetURL("search.js");
      script.onload = () => resolve({ status: 200, json: async () => searchEntries });
      script.onerror = reject;
      document.head.append(script);
    })"""
TABSETS = re.compile(r"^import \* as tabsets .*$|^tabsets\.init\(\);$", re.M)


def search(book: Path) -> None:
    """Load the search index as a script."""
    entries = (book / "search.json").read_text("utf-8")
    (book / "search.js").write_text(f"var searchEntries = {entries};", "utf-8")
    path = book / "site_libs/quarto-search/quarto-search.js"
    code = path.read_text("utf-8")
    if FETCH in code:
        code = code.replace("var shownWarning = false", "var shownWarning = true")
        path.write_text(code.replace(FETCH, LOAD), "utf-8")


def contents(book: Path) -> None:
    """Load quarto.js as a script. It imports only tabsets, and the book has none."""
    path = book / "site_libs/quarto-html/quarto.js"
    code = TABSETS.sub("", path.read_text("utf-8"))
    if re.search(r"^(import|export) ", code, re.M):
        return  # Another release of Quarto: leave it to work from a server.
    path.write_text(f"(() => {{\n{code}\n}})();", "utf-8")
    for page in book.rglob("*.html"):
        html = page.read_text("utf-8")
        html = re.sub(r'<script src="[^"]*/tabsets\.js"[^>]*></script>', "", html)
        html = html.replace('/quarto.js" type="module"', '/quarto.js" defer')
        page.write_text(html, "utf-8")


if __name__ == "__main__":
    search(ROOT / "_book")
    contents(ROOT / "_book")
