"""How often value +- 1.96 stderr holds the truth. It should be 92% to 98%.

On models of rare effects it should be 90% of the values that are not 0, with at most
2% beyond 5 stderr, and bars at most twice as long as the errors.

python -m bench.coverage [--seed N]
"""

import argparse
import warnings
from itertools import product

import numpy as np

import shapbook as sb
from bench import workloads
from bench.measuring import honesty, show, true_values

METHODS = ["permutation", "kernel", "auto"]
# Background rows, options, and runs of six rows each. A permutation is 26 model rows.
CASES = [
    (1, {"budget": 240}, 20),
    (1, {"budget": 2_000}, 20),
    (1, {"budget": 8_000, "tol": 0.02}, 15),
    (50, {"budget": 700}, 20),
    (50, {"budget": 1_500}, 20),
    (50, {"budget": 3_000}, 15),
    (50, {"budget": 12_000}, 10),
    (50, {"budget": 50_000, "tol": 0.01}, 10),
    (3_000, {"budget": 1_000}, 15),
    (3_000, {"budget": 12_000}, 10),
    (3_000, {"budget": 100_000}, 4),
    (3_000, {"budget": 50_000, "tol": 0.02}, 10),
]


def coverage(model, X, background, truth, runs, **options):
    """The share of intervals that hold the truth. A NaN counts as a miss."""
    hits = []
    for seed in range(runs):
        e = sb.explain(model, X, background, seed=seed, progress=False, **options)
        hits.append(np.abs(e.values - truth) <= 1.96 * e.stderr + 1e-12)
    return f"{np.mean(hits):.1%}"


def table(kind, seed):
    model, X, _, _ = workloads.sampling_workload(kind, 14, seed)
    everyone = workloads.table(6_000, 14, seed)[0].to_numpy()
    for m, options, runs in CASES:
        if kind == "mlp" and m == 3_000:
            continue  # Its exact values would take 300 million model rows.
        case = model, X, everyone[:m], true_values(model, X, everyone[:m]), runs
        coverages = [coverage(*case, method=method, **options) for method in METHODS]
        budget, tol = f"{options['budget']:,}", options.get("tol", "")
        yield [f"{m:,}", budget, tol, f"{runs * X.size:,}", *coverages]


# Rules for each feature, and the cut. At 1 a rule holds for one row in 250.
RULES = {"many rules": (1, 1.0), "few rules": (0.2, 1.0), "rarest rules": (0.2, 1.5)}


def rare_run(kind, p, m, seed):
    """An explanation of 12 rows with default options, and the true values."""
    forest, X = workloads.rare_workload(p, seed)
    rows, background = X[-12:], X[:m]
    if kind == "forest":
        truth = sb.explain(forest, rows, background, method="tree").values
        return sb.explain(
            lambda t: forest.predict_proba(t)[:, 1], rows, background
        ), truth
    share, cut = RULES[kind]
    rules = workloads.Rules(p, int(share * p), seed, cut=cut)
    return sb.explain(rules, rows, background), rules.values(rows, background)


def rare_table(seed):
    for kind, p, m in product(["forest", *RULES], (60, 100, 300), (100, 1_000)):
        runs, truths = zip(
            *(rare_run(kind, p, m, seed + i) for i in range(3)), strict=True
        )
        values = np.vstack([e.values for e in runs])
        stderr, truth = np.vstack([e.stderr for e in runs]), np.vstack(truths)
        held, far, width = honesty(values - truth, stderr, truth)
        cost = sum(e.details["counts"]["model_rows"] for e in runs) / len(truth)
        yield [
            kind,
            p,
            f"{m:,}",
            f"{held:.1%}",
            f"{far:.1%}",
            f"{width:.2f}",
            f"{cost:,.0f}",
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0, help="of the data and models")
    seed = parser.parse_args().seed
    warnings.simplefilter("ignore")  # Rows that miss `tol` are counted all the same.
    header = ["background rows", "budget", "tol", "intervals", *METHODS]
    for kind in ("gbm", "mlp"):
        show(
            f"Coverage of 95% intervals, {kind} with 14 features",
            header,
            table(kind, seed),
        )
    header = ["model", "features", "background rows", "within 1.96", "beyond 5"]
    header += ["stderr / error", "model rows a row"]
    show("Rare effects, with default options", header, rare_table(seed))
