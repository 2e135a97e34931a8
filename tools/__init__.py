"""Helpers that build and check the book and the package. The Makefile calls them."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def notebooks(folder: Path) -> list[Path]:
    """Every notebook under `folder`, without Jupyter's checkpoints."""
    found = sorted(folder.rglob("*.ipynb"))
    return [path for path in found if path.parent.name != ".ipynb_checkpoints"]
