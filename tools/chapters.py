"""Write the chapter list of _quarto.yml from the files in nbs/.

A chapter's number decides its part. Quarto takes no wildcards in a book.
"""

from collections.abc import Iterator
from pathlib import Path

from tools import ROOT, notebooks

MARK = "  # From here on, `make export` writes this file from the notebooks in nbs/.\n"
PARTS = {
    "I. Fair shares": range(1, 5),
    "II. Predictions": range(5, 10),
    "III. Groups": range(10, 13),
    "IV. Making it fast": range(13, 22),
    "V. In practice": range(22, 32),
    "VI. Further questions": range(32, 100),
}
LOOK_UP = ["notation.qmd", "reference.qmd", "limits.qmd", "benchmarks.qmd"]


def inside(root: Path) -> Iterator[str]:
    """A part for nbs/inside/ and one for each folder under it, opened by its index."""
    inside_pages = notebooks(root / "nbs" / "inside")
    indexes = [path for path in inside_pages if path.name == "index.ipynb"]
    for index in sorted(indexes, key=lambda path: path.parent):
        name = index.relative_to(root).as_posix()
        if not (pages := sorted(set(index.parent.glob("*.ipynb")) - {index})):
            yield f"- {name}"
            continue
        yield from [f"- part: {name}", "  chapters:"]
        yield from (f"    - {page.relative_to(root).as_posix()}" for page in pages)


def chapter_list(root: Path) -> str:
    """The `chapters` and `appendices` keys of the book."""
    lines = ["- index.qmd"]
    notebooks = sorted(path.name for path in (root / "nbs").glob("[0-9][0-9]_*.ipynb"))
    for title, numbers in PARTS.items():
        lines += [f'- part: "{title}"', "  chapters:"]
        lines += [f"    - nbs/{name}" for name in notebooks if int(name[:2]) in numbers]
    lines += [*inside(root), "- bibliography.qmd"]
    lists = {"chapters": lines, "appendices": [f"- {page}" for page in LOOK_UP]}
    return "".join(
        f"  {key}:\n" + "".join(f"    {line}\n" for line in lists[key]) for key in lists
    )


if __name__ == "__main__":
    config = ROOT / "_quarto.yml"
    old = config.read_text("utf-8")
    new = old[: old.index(MARK)] + MARK + chapter_list(ROOT)
    if new != old:
        config.write_text(new, "utf-8")
        print("_quarto.yml: the chapter list changed")
