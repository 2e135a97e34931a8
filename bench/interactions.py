"""Interactions beside the peers: the time for trees, and the error of estimates.

python -m bench.interactions [trees] [errors] [--seed N]

The trees race as in bench.trees. Estimates are the mean of three runs.
"""

import argparse
import sys
import warnings
from functools import partial

import numpy as np
from sklearn.base import clone

import shapbook as sb
from bench import contenders as by
from bench.measuring import cached, honesty, show
from bench.trees import AGREEMENT, race
from bench.workloads import sampling_workload, table, tree_workload

# Model, rows, background rows (0 for path-dependent), and the peers in turn.
CELLS = [
    ("xgboost", 10_000, 10_000, ["woodelf", "shapiq"]),
    ("xgboost", 2_000, 0, ["own", "woodelf", "shapiq"]),
    ("forest", 200, 100, ["shapiq", "woodelf"]),
    ("forest", 200, 0, ["shapiq", "woodelf"]),
]


PEERS = {
    "shapiq": by.SHAPIQ_TREE_PAIRS,
    "woodelf": by.WOODELF_PAIRS,
    "own": by.XGBOOST_PAIRS,
}


def race_cell(seed, kind, n, m, peers):
    model, X = tree_workload(kind, seed)
    tiny = clone(model).set_params(n_estimators=2, max_depth=3).fit(*table(100, 30))
    job = (model, X[-n:], X[:m] if m else None)
    ours, values = race(by.OUR_PAIRS, model, job, None)
    shown, best, gaps = dict.fromkeys(PEERS, ""), np.inf, np.zeros(n)
    for name in peers:
        limit = min(2 * best, 180)
        shown[name] = f"> {limit:.1f}"
        if result := race(PEERS[name], tiny, job, limit):
            shown[name], best = f"{result[0]:.2f}", min(best, result[0])
            gaps = np.maximum(gaps, np.abs(result[1] - values).max(axis=1))
    if (off := sum(~(gaps < AGREEMENT))) > n / 100:
        sys.exit(f"{off} rows differ from a peer's by more than {AGREEMENT}.")
    work = kind, f"{n:,}", f"{m:,}" if m else "paths", f"{ours:.3f}"
    return *work, *shown.values(), f"{best / ours:.0f}x", off


def estimated(approximator, model, X, background, budget, seed):
    (m, p), estimates = background.shape, []
    for i, row in enumerate(X):

        def worth(present, row=row):
            rows = np.where(present[:, None], row, background).reshape(-1, p)
            return model(rows).reshape(-1, m).mean(axis=1)

        options = {"max_order": 2, "index": "SII", "random_state": seed * len(X) + i}
        estimates.append(approximator(n=p, **options).approximate(budget // m, worth))
    return by.of_shapiq(2, estimates, p)


def compare_errors(seed):
    from shapiq.approximator import InconsistentKernelSHAPIQ, KernelSHAPIQ, ProxySHAP

    peers, lines, ratios = (KernelSHAPIQ, InconsistentKernelSHAPIQ, ProxySHAP), [], []
    for kind in ("gbm", "mlp"):
        model, X, background, _ = sampling_workload(kind, 14, seed)
        ours = partial(sb.explain_interactions, model, X, background, progress=False)
        exact = partial(lambda ours: ours(method="exact").values, ours)
        truth = by.pairs_of_matrices(
            cached(exact, X, background, model(X), "pairs"), 14
        )
        for budget in (24_000, 48_000):
            runs = [ours(budget=budget, seed=s) for s in range(3)]
            misses = (
                np.array([by.pairs_of_matrices(i.values, 14) for i in runs]) - truth
            )
            stderr = np.array([by.pairs_of_matrices(i.stderr, 14) for i in runs])
            held = honesty(misses, stderr, np.broadcast_to(truth, misses.shape))[0]
            errors = [np.mean(misses**2)]
            for peer in peers:  # Each with and without paired coalitions.
                forms = [
                    partial(peer, pairing_trick=paired) for paired in (True, False)
                ]
                case = model, X, background, budget
                estimates = [[estimated(f, *case, s) for s in range(3)] for f in forms]
                errors.append(np.mean((estimates - truth) ** 2, axis=(1, 2, 3)).min())
            ratios.append(min(errors[1:]) / errors[0])
            cells = *(f"{e:.1e}" for e in errors), f"{ratios[-1]:.1f}x", f"{held:.1%}"
            lines.append([f"{kind} 14, {budget:,}", *cells])
    lines.append(["geometric mean", *[""] * 4, f"{np.prod(ratios) ** 0.25:.1f}x", ""])
    names = "shapbook", "KernelSHAPIQ", "Inconsistent", "ProxySHAP", "best / ours"
    show(
        "Squared error of the indices", ["model, budget", *names, "within 1.96"], lines
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["trees", "errors"])
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    if "trees" in asked.parts:
        header = ["Model", "Rows", "Background", "shapbook (s)", "shapiq", "woodelf"]
        header += ["Booster's own", "Against the fastest", "Rows off"]
        show("Trees", header, (race_cell(asked.seed, *cell) for cell in CELLS))
    if "errors" in asked.parts:
        compare_errors(asked.seed)
