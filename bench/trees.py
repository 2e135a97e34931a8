"""Whole calls on tree models, beside the peers, with a check that the values agree.

    python -m bench.trees [CELL ... | extras]

Each contender runs in a process of its own, after a warm-up on a tiny model. Its time
includes reading the model, and is the best of three calls, or of as many as fit in ten
seconds. A peer is stopped once it has taken twice as long as the fastest peer so far.
A row on which a peer differs from us is counted as off, and must then agree with shap.
"""

import multiprocessing
import os
import sys
import tracemalloc
import warnings
from functools import cache
from importlib.util import find_spec
from time import perf_counter
from timeit import repeat

import numpy as np
from sklearn.base import clone

import shapbook as sb
from bench import contenders as by
from bench.contenders import Case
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


PEERS = {
    "shap": by.SHAP_TREES,
    "shapiq": by.SHAPIQ_TREES,
    "woodelf": by.WOODELF,
    "own": by.XGBOOST,
}


def contend(contender, tiny, job, pipe):
    warnings.simplefilter("ignore")
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    model, rows, background = job
    few = None if background is None else background[:5]
    contender.whole_call(Case(tiny, few), rows[:5])
    pipe.send("ready")
    times = []
    while len(times) < 3 and sum(times) + min(times, default=0) < 10:
        start = perf_counter()
        result = contender.whole_call(Case(model, background), rows)
        times.append(perf_counter() - start)
        if len(times) == 1:
            pipe.send("one done")
    pipe.send((min(times), contender.unpack(result, rows.shape[1])))


def race(contender, tiny, job, limit):
    """Seconds and values, or None if the first call takes more than `limit`."""
    context = multiprocessing.get_context("spawn")
    mine, theirs = context.Pipe()
    process = context.Process(target=contend, args=(contender, tiny, job, theirs))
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
    referee = by.SHAP_TREES.whole_call(Case(model, background), rows.iloc[disputed])
    return np.abs(referee - values[disputed]).max() < AGREEMENT


def compare(kind, n, m, first):
    model, X = workload(kind)
    tiny = clone(model).set_params(n_estimators=2).fit(*table(100, 30))
    job = (model, X[-n:], X[:m] if m else None)
    ours, values = race(by.OUR_EXPLAIN, model, job, None)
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


def extras():
    model, X = workload("xgboost")
    print("\n| Measure | Result |\n|---|--:|")
    calls = (lambda: sb.explain(model, X, X[:100]), lambda: model.predict(X))
    ours, native = (min(repeat(call, number=1, repeat=3)) for call in calls)
    ratio = ours / native
    print(f"| 100,000 xgboost rows against 100, beside its predict | {ratio:.1f}x |")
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
