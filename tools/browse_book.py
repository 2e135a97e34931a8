"""Open the rendered book from disk in Chromium, offline, as a reader would."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from playwright.sync_api import Browser, Page, expect, sync_playwright

from tools import ROOT

BOOK = ROOT / "_book"
WIDTHS = {"phone": 390, "desktop": 1400}
QUIET = ["--disable-background-networking", "--disable-component-update"]
# What a user might type, and the page that should be among the first three hits.
QUERIES = {
    "combine dummy variables": "how_to/one_hot",
    "several columns as one feature": "10_groups",
    "large dataset": "how_to/faster",
    "too slow": "how_to/faster",
    "n_jobs": "how_to/faster",
    "command line": "how_to/command",
    "nightly cron job": "how_to/command",
    "concat batches": "how_to/batches",
    "decimal comma semicolons": "how_to/data_files",
    "fastapi": "how_to/web_service",
    "REST API in JSON": "how_to/web_service",
    "parallel dask": "how_to/cluster",
    "pyspark dataframe": "how_to/spark",
    "load joblib file": "how_to/stored_models",
    "onnxruntime InferenceSession": "how_to/onnx",
    "mlflow pyfunc": "how_to/mlflow",
    "export to csv": "how_to/export",
    "to_frame": "how_to/export",
    "feature importance": "how_to/importance",
    "which variables matter most": "how_to/importance",
    "beeswarm": "how_to/importance",
    "dependence plot": "how_to/feature_effect",
    "lightgbm": "how_to/boosters",
    "which background to choose": "how_to/background",
    "probabilities instead of log-odds": "how_to/probabilities",
    "multiclass": "how_to/multiclass",
    "NaN missing values": "how_to/missing_values",
    "correlated features": "how_to/correlated",
    "html report": "how_to/report",
    "convert shap explanation": "how_to/from_shap",
    "time series": "how_to/time_series",
    "3D input timesteps": "how_to/time_series",
    "multiple inputs": "how_to/several_inputs",
    "pytorch": "how_to/networks",
    "DeepExplainer": "how_to/networks",
    "captum": "how_to/networks",
    "gpu": "how_to/networks",
    "reranker cross-encoder": "how_to/similarity",
    "cosine similarity of embeddings": "how_to/similarity",
    "which words matter over many texts": "how_to/corpus",
    "LLM prompt tokens": "how_to/generation",
    "RAG": "how_to/generation",
    "retrieved passages": "how_to/generation",
    "OpenAI API": "how_to/generation",
    "API cost": "how_to/paid_models",
    "rate limit": "how_to/paid_models",
    "retry": "how_to/paid_models",
    "async": "how_to/paid_models",
    "waterfall plot": "how_to/one_prediction",
    "watrfall": "21_plots",
    "efficiency symmetry dummy": "02_axioms",
    "standard error": "04_sampling",
    "what is a shap value": "05_shap_values",
    "partition explainer owen": "11_owen",
    "kernel shap weights": "13_kernel",
    "TreeSHAP": "16_trees",
    "lime": "26_neighbours",
    "permutation importance": "26_neighbours",
    "RowGame": "inside/solvers/row_game",
}


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium") or sys.exit("Put `chromium` on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


def faults(page: Page) -> Iterator[str]:
    """Scripts that fail, files that do not load, and pages wider than the screen."""
    errors: list[str] = []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("requestfailed", lambda request: errors.append(f"no {request.url}"))
    for path in sorted(BOOK.rglob("*.html")):
        page.goto(path.as_uri())
        if page.locator("shapbook-toy").count() != page.locator(".toy").count():
            errors.append("a toy does not play")
        if page.locator("main details[open]").count():
            errors.append("a fold stands open")
        if page.locator(".csl-entry:not(:visible)").count():
            errors.append("a reference is hidden")
        page.evaluate(
            "document.querySelectorAll('details').forEach(d => d.open = true)"
        )
        for screen, width in WIDTHS.items():
            page.set_viewport_size({"width": width, "height": 900})
            if page.evaluate("document.documentElement.scrollWidth") > width:
                errors.append(f"wider than a {screen}")
        yield from (f"{path.name}: {error}" for error in errors)
        errors.clear()


def hits(page: Page, query: str) -> list[str]:
    """The pages that the search box offers for `query`, best first."""
    page.locator("input.aa-Input").fill(query)
    links = page.locator(".aa-Item a")
    page.wait_for_function(
        "asked => document.querySelector('.aa-Item a')?.search == asked",
        arg=f"?q={quote(query)}",
    )
    paths = links.evaluate_all("links => links.map(link => link.pathname)")
    return list(dict.fromkeys(paths))


def search(page: Page) -> Iterator[str]:
    """Queries that miss their page, with their words forwards or backwards."""
    page.goto((BOOK / "index.html").as_uri())
    for query, wanted in QUERIES.items():
        for words in (query, " ".join(reversed(query.split()))):
            found = [hit.rpartition("/nbs/")[2] for hit in hits(page, words)]
            has_inside_page = any(hit.startswith("inside/") for hit in found)
            if f"{wanted}.html" not in found[:3] or (" " in words and has_inside_page):
                yield f"{words!r} finds {found}"

    page.set_viewport_size({"width": WIDTHS["phone"], "height": 900})
    page.reload()
    page.locator(".quarto-search-button").click()
    hits(page, "gloves")
    page.locator(".aa-Item a").first.click()
    page.wait_for_url("**/nbs/**")


def controls(page: Page) -> None:
    """By keyboard: an answer opens, examples are copied, and all source opens."""
    page.goto((BOOK / "nbs/01_games.html").as_uri())
    page.locator("details.answer > summary").first.press("Enter")
    expect(page.locator("details.answer .cell-code").first).to_be_visible()

    page.locator(".copy-all:visible").last.press("Enter")
    expect(page.get_by_text("Copied", exact=True)).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    if "class Game" not in copied:
        sys.exit("The copy lacks what the chapter exports")
    exec(copied, {})

    page.goto((BOOK / "nbs/03_exact.html").as_uri())
    # The search takes the focus a moment late, so count the calls that open it.
    page.evaluate("() => { opened = 0; quartoOpenSearch = () => opened++; }")
    page.keyboard.press("/")
    page.locator("shapbook-toy input[type=number]").first.press("/")
    if page.evaluate("opened") != 1:
        sys.exit('"/" must open the search from the page, and not from a toy')

    page.goto((BOOK / "nbs/inside/games/game.html").as_uri())
    page.get_by_role("switch").press("Space")
    for _ in ("here", "on the next page"):
        expect(page.locator("details.library pre").first).to_be_visible()
        expect(page.locator("details.library:not([open])")).to_have_count(0)
        page.goto((BOOK / "nbs/inside/games/axioms.html").as_uri())


def sidebar(page: Page) -> None:
    """It shows the reference, and has one entry for all the inside pages."""
    page.set_viewport_size({"width": WIDTHS["desktop"], "height": 900})
    page.goto((BOOK / "index.html").as_uri())
    entries = page.locator("#quarto-sidebar")
    expect(entries.get_by_role("link", name="Reference")).to_be_in_viewport()
    expect(entries.locator("a[href*='inside/']")).to_have_text(["Inside the library"])


def framed_report(page: Page) -> None:
    """The chapter that builds the report shows it, and its links stay in the frame."""
    page.goto((BOOK / "nbs/23_report.html").as_uri())
    page.locator("iframe").scroll_into_view_if_needed()
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Ranking").click()
    expect(frame.get_by_text("Which features matter most")).to_be_in_viewport()


if __name__ == "__main__":
    with chromium() as browser:
        page = browser.new_page(
            offline=True, permissions=["clipboard-read", "clipboard-write"]
        )
        if problems := [*faults(page), *search(page)]:
            sys.exit("\n".join(problems))
        sidebar(page)
        controls(page)
        framed_report(page)
    print("Every page loads offline and fits a phone. Its search and controls work.")
