"""Whole calls on tree models, beside the peers, with a check that the values agree.

    python -m bench.trees [CELL ... | extras]

Each contender runs in a process of its own, after a warm-up on a tiny model. Its time
includes reading the model, and is the best of three calls, or of as many as fit in ten
seconds. A peer is stopped once it has taken twice as long as the fastest peer so far.
A row on which a peer differs from us is counted as off, and must then agree with shap.
"""

import multiprocessing
import os
import subprocess
import sys
import tracemalloc
import warnings
from functools import cache
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from time import perf_counter
from timeit import repeat

import numpy as np
from sklearn.base import clone

import shapbook as sb
from bench.workloads import table, tree_workload

# Model, rows, background rows (0 for path-dependent), and the peer to try first.
CELLS = [
    ("xgboost", 10_000, 10_000, "woodelf"),
    ("xgboost", 100_000, 100_000, "woodelf"),
    ("xgboost", 10_000, 0, "own"),
    ("lightgbm", 10_000, 10_000, "woodelf"),
    ("forest", 200, 100, "shap"),
    ("forest", 200, 0, "shapiq"),
]
AGREEMENT = 1e-4  # XGBoost, and some peers, work in 32 bits
workload = cache(tree_workload)


def by_shapbook(model, rows, background):
    background = sb.TreePaths() if background is None else background
    return sb.explain(model, rows, background, method="tree", progress=False).values


def by_shap(model, rows, background):
    import shap

    if background is not None:  # or it would keep only 100 rows
        background = shap.maskers.Independent(background, max_samples=len(background))
    return shap.TreeExplainer(model, background).shap_values(
        rows, check_additivity=False
    )


def by_shapiq(model, rows, background):
    import shapiq

    options = {}
    if background is not None:
        options = {"mode": "interventional", "reference_dataset": background.to_numpy()}
    return shapiq.TreeExplainer(model, **options).explain_X(rows.to_numpy())


by_shapiq.unpack = lambda rows, p: [[row[(j,)] for j in range(p)] for row in rows]


def by_woodelf(model, rows, background):
    from woodelf import WoodelfExplainer

    return WoodelfExplainer(model, background).shap_values(rows, verbose=False)


def by_own(model, rows, background):
    from xgboost import DMatrix

    return model.get_booster().predict(DMatrix(rows), pred_contribs=True)[:, :-1]


PEERS = {"shap": by_shap, "shapiq": by_shapiq, "woodelf": by_woodelf, "own": by_own}


def contend(explain, tiny, job, pipe):
    warnings.simplefilter("ignore")
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    model, rows, background = job
    few = None if background is None else background[:5]
    explain(model if explain.__name__ == "by_shapbook" else tiny, rows[:5], few)
    pipe.send("ready")
    times = []
    while len(times) < 3 and sum(times) + min(times, default=0) < 10:
        start = perf_counter()
        values = explain(*job)
        times.append(perf_counter() - start)
        if len(times) == 1:
            pipe.send("one done")
    values = getattr(explain, "unpack", lambda result, p: result)(values, rows.shape[1])
    pipe.send((min(times), np.asarray(values)))


def race(explain, tiny, job, limit):
    """Seconds and values, or None if the first call takes more than `limit`."""
    context = multiprocessing.get_context("spawn")
    mine, theirs = context.Pipe()
    process = context.Process(target=contend, args=(explain, tiny, job, theirs))
    process.start()
    theirs.close()
    try:
        mine.recv()
        return (mine.recv() and mine.recv()) if mine.poll(limit) else None
    finally:
        process.join(1)
        process.kill()
        process.join()


def settled(job, values, gaps):
    """Whether every row agrees with the peers, or else with shap as a referee."""
    model, rows, background = job
    disputed = np.flatnonzero(~(gaps < AGREEMENT))
    if not 0 < len(disputed) <= 50:
        return len(disputed) == 0
    referee = by_shap(model, rows.iloc[disputed], background)
    return np.abs(referee - values[disputed]).max() < AGREEMENT


def compare(kind, n, m, first):
    model, X = workload(kind)
    tiny = clone(model).set_params(n_estimators=2).fit(*table(100, 30))
    job = (model, X[-n:], X[:m] if m else None)
    ours, values = race(by_shapbook, tiny, job, None)
    shown, best, gaps = dict.fromkeys(PEERS, ""), np.inf, np.zeros(n)
    for name in sorted(PEERS, key=lambda name: name != first):
        if not (kind == "xgboost" and not m if name == "own" else find_spec(name)):
            continue
        limit = min(2 * best, 120)
        if result := race(PEERS[name], tiny, job, limit):
            shown[name], best = f"{result[0]:.2f}", min(best, result[0])
            gaps = np.maximum(gaps, np.abs(result[1] - values).max(axis=1))
        else:
            shown[name] = f"> {limit:.1f}"
    cells = [kind, f"{n:,}", f"{m:,}" if m else "paths", f"{ours:.3f}", *shown.values()]
    verdict = [f"{best / ours:.0f}x", f"{gaps.max():.0e}", f"{sum(gaps >= AGREEMENT)}"]
    cells += verdict if best < np.inf else [""] * 3
    print("|", " | ".join(cells), "|", flush=True)
    return settled(job, values, gaps)


def first_call(kind, background):
    """Seconds for a first explanation, with no compiled code on disk."""
    script = f"""
import time, shapbook as sb
from bench.workloads import tree_workload
model, X = tree_workload({kind!r})
start = time.perf_counter()
sb.explain(model, X[-200:], {background})
print(time.perf_counter() - start)
"""
    with TemporaryDirectory() as empty:
        env = os.environ | {"NUMBA_CACHE_DIR": empty}
        return float(subprocess.check_output([sys.executable, "-c", script], env=env))


def extras():
    model, X = workload("xgboost")
    explainer, times = sb.Explainer(model, X), []
    for i in range(200):
        row, start = X[i : i + 1], perf_counter()
        explainer(row)
        times.append(perf_counter() - start)
    print("\n| Measure | Result |\n|---|--:|")
    print(f"| One xgboost row, prepared (median) | {np.median(times) * 1000:.1f} ms |")
    calls = (lambda: sb.explain(model, X, X[:100]), lambda: model.predict(X))
    ours, native = (min(repeat(call, number=1, repeat=3)) for call in calls)
    ratio = ours / native
    print(f"| 100,000 xgboost rows against 100, beside its predict | {ratio:.1f}x |")
    for kind in ("xgboost", "forest"):
        print(
            f"| First call on {kind}, compiling | {first_call(kind, 'X[:100]'):.1f} s |"
        )
    million = table(1_000_000, 30)[0]
    tracemalloc.start()
    e = sb.explain(model, million, million, progress=False)
    held, peak = (size / 1e6 for size in tracemalloc.get_traced_memory())
    print(f"| Peak memory, a million rows against a million | {peak:.0f} MB |")
    print(f"| Of which the result ({len(e):,} rows) | {held:.0f} MB |")


if __name__ == "__main__":
    chosen = sys.argv[1:] or [*map(str, range(len(CELLS))), "extras"]
    print(
        "| Model | Rows | Background | shapbook (s) | shap | shapiq | woodelf | ",
        end="",
    )
    print("Booster's own | Against the fastest | Largest difference | Rows off |")
    print("|---|" + "--:|" * 10)
    agree = [compare(*CELLS[int(cell)]) for cell in chosen if cell != "extras"]
    if "extras" in chosen:
        extras()
    if not all(agree):
        sys.exit(f"The values differ from a peer's by more than {AGREEMENT}.")
