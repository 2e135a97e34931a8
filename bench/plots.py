"""Time to show and share 100,000 explained rows, beside shap where it can."""

import io
import re
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import shap

import shapbook as sb

ROWS, FEATURES = 100_000, 20


def explanation() -> sb.Explanation:
    """Features of falling importance, of which the first two interact."""
    x = np.random.default_rng(0).normal(size=(ROWS, FEATURES))
    values = np.tanh(x) * 0.8 ** np.arange(FEATURES)
    values[:, :2] += 0.2 * x[:, :1] * x[:, 1:2]
    data = pd.DataFrame(x).add_prefix("x")
    return sb.Explanation(values, np.zeros(ROWS), values.sum(axis=1), data)


def ordinary_job(sampled: bool) -> sb.Explanation:
    """20,000 rows and three classes, all noise, which packs least well."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20_000, FEATURES, 3))
    labels = [rng.bytes(16).hex() for _ in values]
    data = pd.DataFrame(rng.normal(size=values.shape[:2]), labels).add_prefix("x")
    stderr, ends = sampled * np.abs(rng.normal(size=values.shape)) / 10, values.sum(1)
    return sb.Explanation(values, 0 * ends, ends, data, stderr, scale="softmax score")


def seconds(work: Callable[[], object]) -> float:
    """How long `work` takes, with any figure that it opens saved as a PNG."""
    start = time.perf_counter()
    work()
    if plt.get_fignums():
        plt.gcf().savefig(io.BytesIO(), format="png", dpi=100)
        plt.close("all")
    return time.perf_counter() - start


def main() -> None:
    plt.switch_backend("agg")
    e = explanation()
    x = sb.to_shap(e)
    seconds(lambda: sb.plots.bar(e[:5]))  # Loads the fonts, for both libraries.

    print(f"| {ROWS:,} rows, {FEATURES} features | shapbook (s) | shap (s) | Ratio |")
    print("|---|--:|--:|--:|")
    plots = {
        "beeswarm": (
            lambda: sb.plots.beeswarm(e),
            lambda: shap.plots.beeswarm(x, show=False),
        ),
        "scatter, colour found": (
            lambda: sb.plots.scatter(e, "x0"),
            lambda: shap.plots.scatter(x[:, "x0"], color=x, show=False),
        ),
    }
    for name, pair in plots.items():
        ours, theirs = map(seconds, pair)
        print(f"| {name} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f} |")

    print("\n| The same rows | Seconds | File (MB) |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        page, saved = Path(folder, "report.html"), Path(folder, "e.shapbook")
        for name, work, file in [
            ("heatmap", lambda: sb.plots.heatmap(e), None),
            ("reasons", lambda: sb.reasons(e), None),
            ("report", lambda: sb.report(e, page), page),
            ("save", lambda: sb.save(e, saved), saved),
            ("load", lambda: sb.load(saved), None),
        ]:
            taken = seconds(work)
            size = f"{file.stat().st_size / 1e6:.1f}" if file else ""
            print(f"| {name} | {taken:.2f} | {size} |")

        print("\n| A report of three classes | Seconds | File (MB) | Rows held |")
        print("|---|--:|--:|--:|")
        for name, sampled in [("exact", False), ("sampled", True)]:
            taken = seconds(partial(sb.report, ordinary_job(sampled), page))
            held = re.search("holds (?:all )?([0-9,]+)", page.read_text("utf-8"))[1]
            print(
                f"| {name} | {taken:.1f} | {page.stat().st_size / 1e6:.1f} | {held} |"
            )


if __name__ == "__main__":
    main()
