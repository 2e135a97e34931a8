"""Probabilities, foreign steps, ratios, calibration and losses, beside the slower ways.

    ADULT_CSV=adult.csv python -m bench.shipped [CASE ...]

Whole calls against 100 background rows, once the code is compiled: the best of three.
A far slower way explains only the first rows, and is compared by its time a row.
"""

import os
import sys
from functools import cache, partial
from time import perf_counter

import numpy as np
import pandas as pd

import shapbook as sb
from bench.measuring import cached, show
from bench.workloads import credit_workload, probability_workload, table

FEW = 40


@cache
def credit(kind):
    return credit_workload(os.environ["ADULT_CSV"], kind)


def timed(explain, rows, repeats=3):
    """Milliseconds a row, and the result."""
    explain(rows[:2])
    times = []
    for _ in range(repeats):
        start = perf_counter()
        result = explain(rows)
        times.append(perf_counter() - start)
    return 1000 * min(times) / len(rows), result


def ours(model, X, rows, repeats=3, **options):
    explain = partial(sb.explain, model, background=X[:100], progress=False, **options)
    return timed(explain, rows, repeats)


def line(work, rows, mine, other, theirs, remark):
    return (
        work,
        f"{rows:,}",
        f"{mine:.3f}",
        other,
        f"{theirs:.3f}",
        f"{theirs / mine:.3g}x",
        remark,
    )


def exact(e, called):
    """A remark, once `e` has proved to be read, exact, and what calling gives."""
    gap = np.abs(e.values[: len(called)] - called.values).max()
    if e.method != "tree" or e.stderr.any() or called.stderr.any() or gap > 1e-5:
        sys.exit(f"Not exact: method {e.method}, {gap:.1e} from calling the model.")
    return f"exact; within {gap:.0e} of calling"


def third_party():
    (plain, X), (model, _) = credit("plain"), credit("third party")
    (theirs, _), (mine, e) = ours(plain, X, X[-5000:]), ours(model, X, X[-5000:])
    called = sb.explain(model, X[-5000:][:5], X[:100], method="exact")
    remark = exact(e, called)
    return line(
        "third party, raw", 5000, mine, "scikit-learn's encoder", theirs, remark
    )


def probability():
    import shap

    model, X = credit("plain")

    def by_shap(rows):
        Z, trees = model[:-1].transform(X[:100]), model[-1]
        explainer = shap.TreeExplainer(trees, Z, model_output="probability")
        return explainer.shap_values(model[:-1].transform(rows))

    rows = X[-1000:]
    mine, e = ours(model, X, rows, output="probability")
    theirs, values = timed(by_shap, rows)
    exact(e, sb.explain(model, rows[:5], X[:100], output="probability", method="exact"))
    names = [name.partition("__")[2] for name in model[:-1].get_feature_names_out()]
    truth = e.to_frame()[names].to_numpy()
    off = np.linalg.norm(values - truth) / np.linalg.norm(truth)
    return line(
        "plain, probability",
        1000,
        mine,
        "shap",
        theirs,
        f"exact; shap is {off:.0%} off",
    )


def against_function(kind, output):
    model, X = credit(kind)

    def function(rows):
        if output == "raw":
            return model.predict(rows, output_margin=True)
        return model.predict_proba(rows)[:, 1]

    mine, e = ours(model, X, X[-1000:], output=output)
    theirs, called = ours(function, X, X[-1000:][:FEW], repeats=1)
    return line(
        f"{kind}, {output}", 1000, mine, "as a function", theirs, exact(e, called)
    )


def continuous():
    model, X = probability_workload()

    def function(rows):
        return model.predict_proba(rows)[:, 1]

    def long_run():
        options = {"output": "probability", "budget": 1_500_000, "seed": 1}
        return sb.explain(model, rows[:FEW], X[:100], **options).values

    rows = X[-200:]
    truth = cached(long_run, rows, function(X[:100]))
    mine, e = ours(model, X, rows, output="probability")
    theirs, called = ours(function, X, rows[:FEW], repeats=2)
    a, b = (np.sqrt(np.mean((x.values[:FEW] - truth) ** 2)) for x in (e, called))
    remark = f"errors of {a:.5f} and {b:.5f}"
    return line("30 features, probability", 200, mine, "as a function", theirs, remark)


def loss(kind):
    """Log loss, beside shap's rescaled values. The truth is exact, or a long run."""
    import shap

    if kind == "census":
        pipeline, X = credit("plain")
        y = pd.read_csv(os.environ["ADULT_CSV"])["income"] == ">50K"
        model, X = pipeline[-1], pd.DataFrame(pipeline[:-1].transform(X), X.index)
    else:
        (model, X), y = probability_workload(), pd.Series(table(30_000, 30)[1] > 0.5)

    def by_shap(rows):
        explainer = shap.TreeExplainer(model, X[:100], model_output="log_loss")
        return explainer.shap_values(rows, 1.0 * y[rows.index].to_numpy())

    explain = partial(sb.explain_loss, model, y=y, background=X[:100], progress=False)
    (mine, e), (theirs, values) = timed(explain, X[-500:]), timed(by_shap, X[-500:])
    truth = explain(X[-500:][:FEW], budget=1_500_000, seed=1).values
    a, b = (
        np.linalg.norm(v[:FEW] - truth) / np.linalg.norm(truth)
        for v in (e.values, values)
    )
    remark = f"{a:.0%} off" if e.stderr.any() else "exact"
    return line(
        f"{kind}, log loss", 500, mine, "shap", theirs, f"{remark}; shap is {b:.0%} off"
    )


CASES = {
    "third_party": third_party,
    "probability": probability,
    "ratios": partial(against_function, "ratios", "raw"),
    "calibrated": partial(against_function, "calibrated", "probability"),
    "continuous": continuous,
    "census_loss": partial(loss, "census"),
    "continuous_loss": partial(loss, "30 features"),
}

if __name__ == "__main__":
    names = (
        sys.argv[1:]
        or [n for n in CASES if "ADULT_CSV" in os.environ]
        or ["continuous", "continuous_loss"]
    )
    header = "Work", "Rows", "ms a row", "Beside", "Its ms a row", "Ratio", "Values"
    show("Shipped models", header, (CASES[name]() for name in names))
