"""Use the book as a reader does: python -m tools.check_lab ENVIRONMENT

The environment holds what the preface says to install, and nothing else. The examples
on each chapter's page run there, in an empty folder. nbdev_test runs the notebooks.
"""

import argparse
import ast
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import nbformat
from bs4 import BeautifulSoup
from playwright.sync_api import Page, expect

from tools import ROOT
from tools.browse_book import chromium

CHAPTERS = sorted((ROOT / "nbs").glob("*.ipynb"))


def copied_examples(chapter: Path) -> nbformat.NotebookNode:
    """A new notebook, with the examples of a page and none of the library's source."""
    html = (ROOT / "_book/nbs" / chapter.name).with_suffix(".html").read_text("utf-8")
    blocks = BeautifulSoup(html, "html.parser").select(".cell .cell-code pre > code")
    if not blocks:
        sys.exit(f"{chapter.name}: its page has no examples")
    cells = [nbformat.v4.new_code_cell(block.get_text()) for block in blocks]
    return nbformat.v4.new_notebook(cells=cells)


def only_imports(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """A notebook with just the import statements of `notebook`."""
    nodes = [
        node for cell in notebook.cells for node in ast.walk(ast.parse(cell.source))
    ]
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    cell = nbformat.v4.new_code_cell("\n".join(map(ast.unparse, imports)))
    return nbformat.v4.new_notebook(cells=[cell])


def run(jupyter: Path, name: str, notebook: nbformat.NotebookNode) -> str:
    """What goes wrong with `notebook` in an empty folder, or ""."""
    with tempfile.TemporaryDirectory() as folder:
        nbformat.write(notebook, Path(folder, "it.ipynb"))
        done = subprocess.run(
            [jupyter, "execute", "it.ipynb"],
            cwd=folder,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
        left = set(os.listdir(folder)) - {"it.ipynb"}
    if done.returncode:
        return f"{name} fails:\n{done.stderr[-1500:]}"
    return f"{name} leaves {left} behind" if left else ""


def failures(jupyter: Path, jobs: int) -> list[str]:
    """Run the examples on every chapter's page, `jobs` pages at a time.

    A chapter that exports nothing has the same code on its page as `make test` runs.
    For such a page we only check that a reader has all that it imports.
    """

    def run_page(chapter: Path) -> str:
        examples = copied_examples(chapter)
        if "#| export" not in chapter.read_text("utf-8"):
            examples = only_imports(examples)
        return run(jupyter, f"The page of {chapter.name}", examples)

    with ThreadPoolExecutor(jobs) as pool:
        return [failure for failure in pool.map(run_page, CHAPTERS) if failure]


@contextmanager
def lab(jupyter: Path) -> Iterator[str]:
    """A JupyterLab with copies of the chapters. Yields an address with a {} for one."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex()
    with tempfile.TemporaryDirectory() as folder:
        for path in CHAPTERS:
            shutil.copy(path, folder)
        local = {
            f"JUPYTER_{kind}_DIR": f"{folder}/.{kind}" for kind in ("CONFIG", "DATA")
        }
        command = f"lab --no-browser --allow-root --ip=127.0.0.1 --port={port}"
        quiet = ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
        with subprocess.Popen(
            [jupyter, *command.split(), *quiet],
            cwd=folder,
            env=os.environ | local | {"JUPYTER_TOKEN": token},
            stderr=subprocess.PIPE,
            text=True,
        ) as server:
            try:
                if not any("is running at" in line for line in server.stderr or []):
                    sys.exit("JupyterLab did not start")
                yield f"http://127.0.0.1:{port}/lab/tree/{{}}?reset&token={token}"
            finally:
                server.terminate()
                server.communicate()


def read_and_play(page: Page) -> None:
    """The open chapter on SHAP values is folded; it runs; and its toy takes keys."""
    expect.set_options(timeout=90_000)
    expect(page.get_by_text("This is a still").first).to_be_attached()
    expect(page.get_by_text("| Idle")).to_be_visible()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()
    # JupyterLab draws cells in its idle time. When it draws the last one, where the run
    # ends, it takes the keyboard's focus. Keys pressed before that can miss the toy.
    last_cell = page.locator(".jp-Cell.jp-mod-active")
    expect(last_cell.locator(".jp-InputPlaceholder")).to_contain_text("The answer")
    answer = page.locator(".jp-Notebook details").last
    expect(answer).to_be_visible()
    expect(answer.locator("p").first).to_be_hidden()

    toy = page.locator("shapbook-toy[data-facts*=switches]")
    expect(toy).to_be_attached()
    page.locator(".jp-Cell").filter(has=toy).scroll_into_view_if_needed()
    expect(toy.get_by_role("status")).to_contain_text("= 33")
    toy.get_by_role("checkbox").first.focus()
    for key in ("Tab", "Space"):
        page.keyboard.press(key)
    expect(toy.get_by_role("status")).to_contain_text("(1, 5, 9, ?)")
    expect(toy.get_by_role("status")).to_contain_text("= 60")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path)
    parser.add_argument("--jobs", type=int, default=2, help="pages to run at once")
    arguments = parser.parse_args()
    jupyter = arguments.environment.absolute() / "bin" / "jupyter"
    os.environ["PATH"] = f"{jupyter.parent}{os.pathsep}{os.environ['PATH']}"
    if jupyter.with_name("pytest").exists():
        sys.exit("A reader has no pytest, so this environment must have none.")
    if messages := failures(jupyter, arguments.jobs):
        sys.exit("\n".join(messages))
    with lab(jupyter) as address, chromium() as browser:
        page = browser.new_page()
        page.goto(address.format("05_shap_values.ipynb"))
        read_and_play(page)
    print("The pages' examples run, and JupyterLab folds and plays.")
