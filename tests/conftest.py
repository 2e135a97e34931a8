"""What several test files share."""

import gc
import os
import shutil
import sys

import pytest


def pytest_collection_finish():
    """Spare the garbage collector from going through every library again and again."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def no_figure_is_left_open():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="module")
def browser():
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        give_up("playwright is not installed")
    with sync_playwright() as playwright:
        installed = shutil.which("chromium")
        try:
            chromium = playwright.chromium.launch(executable_path=installed)
        except Error:
            if installed:
                raise
            give_up("there is no chromium on PATH, and playwright has none of its own")
        yield chromium
        chromium.close()
