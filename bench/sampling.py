"""Error for each model row, and time outside the model, beside other libraries.

python -m bench.sampling [errors] [one-row] [adult] [time] [--seed N] [--repeats N]
"""

import argparse
import os
import time
import warnings
from functools import cache, partial

import lightshap
import numpy as np
import pandas as pd
import shap
from shapiq.approximator import LeverageSHAP, OddSHAP

import shapbook as sb
from bench import workloads
from bench.measuring import Metered, cached, show, true_values

sampling_workload = cache(workloads.sampling_workload)


def ours(method, model, X, background, budget, seed):
    options = {"method": method, "budget": budget, "seed": seed, "progress": False}
    return sb.explain(model, X, background, **options).values


def by_shap(model, X, background, budget, seed):
    masker = shap.maskers.Independent(background, max_samples=len(background))
    explainer = shap.PermutationExplainer(model, masker, seed=seed)
    return explainer(X, max_evals=budget // len(background), silent=True).values


def by_lightshap(model, X, background, budget, seed):
    p = X.shape[1]
    permutations = budget // len(background) // (2 * (p - 1))
    options = {"method": "permutation", "how": "sampling", "tol": 0, "verbose": False}
    return lightshap.explain_any(
        model, X, background, max_iter=permutations, random_state=seed, **options
    ).shap_values


def by_shapiq(approximator, model, X, background, budget, seed):
    (m, p), values = background.shape, []
    for i, row in enumerate(X):

        def worth(present, row=row):
            rows = np.where(present[:, None], row, background).reshape(-1, p)
            return model(rows).reshape(-1, m).mean(axis=1)

        solver = approximator(n=p, random_state=seed * len(X) + i)
        estimate = solver.approximate(budget // m, worth)
        values.append([estimate[(j,)] for j in range(p)])
    return np.array(values)


METHODS = {
    "auto": partial(ours, "auto"),
    "kernel": partial(ours, "kernel"),
    "permutation": partial(ours, "permutation"),
    "shap": by_shap,
    "lightshap": by_lightshap,
    "LeverageSHAP": partial(by_shapiq, LeverageSHAP),
    "OddSHAP": partial(by_shapiq, OddSHAP),
}


def squared_error(name, model, X, background, budget, truth, repeats):
    """The mean squared error. A peer that leaves rows unspent is credited for them."""
    metered = Metered(model)
    runs = [METHODS[name](metered, X, background, budget, s) for s in range(repeats)]
    spent = metered.rows / (repeats * len(X) * budget)
    credit = 1 if name in ("auto", "kernel", "permutation") else min(spent, 1)
    return np.mean((np.array(runs, dtype=float) - truth) ** 2) * credit


def ratios(errors, pairs):
    """Rows of error ratios, and a last row with their geometric means."""
    table = pd.DataFrame({f"{a} / {b}": errors[a] / errors[b] for a, b in pairs})
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    rows = [[name, *(f"{r:.1f}x" for r in row)] for name, row in table.iterrows()]
    return ["model, budget", *table], rows


def cells(seed, names, repeats, m=100):
    """Each method's squared error in the ten cells, with m background rows."""
    errors = {}
    for kind, p in workloads.SAMPLING_MODELS:
        model, X, background, budgets = sampling_workload(kind, p, seed)
        truth = true_values(model, X, background[:m])
        for budget in (b * m // 100 for b in budgets):
            case = model, X, background[:m], budget, truth, repeats
            errors[f"{kind} {p}, {budget:,}"] = {
                n: squared_error(n, *case) for n in names
            }
    return pd.DataFrame(errors).T


def compare_errors(seed, repeats):
    errors = cells(seed, METHODS, repeats)
    rows = [[cell, *(f"{e:.1e}" for e in row)] for cell, row in errors.iterrows()]
    show("Mean squared error, 100 background rows", ["model, budget", *errors], rows)
    errors["best of shapiq"] = errors[["LeverageSHAP", "OddSHAP"]].min(axis=1)
    pairs = [("best of shapiq", "auto"), ("shap", "auto"), ("shap", "permutation")]
    pairs += [("lightshap", "permutation"), ("LeverageSHAP", "kernel")]
    show("Their squared error over ours", *ratios(errors, pairs))


def compare_one_row(seed, repeats):
    errors = cells(
        seed, ["auto", "kernel", "LeverageSHAP", "OddSHAP"], 4 * repeats, m=1
    )
    errors["best of shapiq"] = errors[["LeverageSHAP", "OddSHAP"]].min(axis=1)
    pairs = [("best of shapiq", "auto"), ("LeverageSHAP", "auto"), ("OddSHAP", "auto")]
    pairs += [("LeverageSHAP", "kernel")]
    show("Their squared error over ours, one background row", *ratios(errors, pairs))


@cache
def adult(seed):
    """The census model on its own table, and on the codes that the peers need."""
    pipeline, table = workloads.adult_workload(os.environ["ADULT_CSV"])
    table = table.sample(106, random_state=seed)
    codes, decode = workloads.as_codes(table)
    model = pipeline.decision_function
    return model, table, (lambda rows: model(decode(rows))), codes


def compare_adult(seed, repeats):
    model, table, coded, codes = adult(seed)
    X, background = table[100:], table[:100]
    exact = partial(sb.explain, model, X, background, method="exact")
    truth = cached(lambda: exact().values, codes, model(table))
    errors = {}
    for budget in (12_000, 24_000):
        case = coded, codes[100:], codes[:100], budget, truth, 1
        names = ["auto", "permutation", "shap", "LeverageSHAP", "OddSHAP"]
        errors[f"adult, {budget:,}"] = {n: squared_error(n, *case) for n in names}
    errors = pd.DataFrame(errors).T
    errors["best of shapiq"] = errors[["LeverageSHAP", "OddSHAP"]].min(axis=1)
    pairs = [("best of shapiq", "auto"), ("shap", "auto"), ("shap", "permutation")]
    show("Their squared error over ours, census table", *ratios(errors, pairs))


def share_outside(name, model, X, background, budget):
    """The share of the time not spent in the model, once imports are done."""
    METHODS[name](model, X[:1], background, budget, 0)
    metered, start = Metered(model), time.perf_counter()
    METHODS[name](metered, X, background, budget, 1)
    return f"{1 - metered.seconds / (time.perf_counter() - start):.0%}"


def compare_time(seed, repeats):
    names, rows = ["auto", "kernel", "permutation", "shap", "lightshap"], []
    for kind, p in workloads.SAMPLING_MODELS:
        *case, budgets = sampling_workload(kind, p, seed)
        for budget in budgets:
            shares = [share_outside(name, *case, budget) for name in names]
            rows.append([f"{kind} {p}, {budget:,}", *shares])
    if "ADULT_CSV" in os.environ:
        model, table, _, _ = adult(seed)
        case = model, table[100:], table[:100], 12_000
        # shap's masker takes only numbers.
        shares = ["-" if n == "shap" else share_outside(n, *case) for n in names]
        rows.append(["adult, 12,000", *shares])
    show("Share of the time outside the model", ["model, budget", *names], rows)


PARTS = {
    "errors": compare_errors,
    "one-row": compare_one_row,
    "adult": compare_adult,
    "time": compare_time,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--seed", type=int, default=0, help="of the data and models")
    parser.add_argument("--repeats", type=int, default=2, help="runs of each method")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"unknown part: {', '.join(unknown)}")
    warnings.simplefilter("ignore")  # The peers warn that they have not converged.
    for part in args.parts or PARTS:
        if part == "adult" and "ADULT_CSV" not in os.environ:
            print("\nSkipped the census table: ADULT_CSV is not set.")
        else:
            PARTS[part](args.seed, args.repeats)
