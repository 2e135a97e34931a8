"""Very wide tables, very large and very small models, and closed forms.

    ADULT_CSV=adult.csv python -m bench.special_cases [JOB ...] [--seed N]

Each time is for a whole call, unless the job says "prepared". A black box is the same
model passed to shapbook as a function. It explains only the first rows, and its time is
scaled up to all of them.
"""

import argparse
import os
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge

import shapbook as sb
from bench import contenders as by
from bench import workloads
from bench.contenders import Case, Contender
from bench.measuring import best_time, show, silenced

N_BACKGROUND = 100
N_BLACK_BOX_ROWS = 5
PATIENCE = 1.5

large_booster = cache(workloads.large_booster_workload)


@cache
def catboost(seed: int) -> tuple[Any, Any]:
    return workloads.catboost_workload(os.environ["ADULT_CSV"], seed)


def line(ours: float, peer: str, theirs: float, remark: str) -> list[str]:
    times = [f"{1000 * seconds:,.2f}" for seconds in (ours, theirs)]
    return [times[0], peer, times[1], f"{theirs / ours:.2f}", remark]


def beside(peer: Contender, case: Case, rows: Any, is_prepared: bool = False) -> list:
    """Our time and the `peer`'s, and the largest difference between the values."""
    seconds = []
    values = []
    for contender in (by.OUR_EXPLAINER if is_prepared else by.OUR_EXPLAIN, peer):
        if is_prepared:
            call = partial(contender.prepare(case), rows)
        else:
            call = partial(contender.whole_call, case, rows)
        values.append(contender.unpack(call(), rows.shape[1]))
        seconds.append(best_time(call, PATIENCE))
    gap = np.abs(values[0] - values[1]).max()
    return line(seconds[0], peer.name, seconds[1], f"within {gap:.0e}")


def beside_black_box(
    model: Any, function: Callable, X: Any, n_rows: int, truth: Callable
) -> list:
    """`truth` gives the exact values of some rows, independently of our fast method."""
    rows = X[-n_rows:]
    few = rows[:N_BLACK_BOX_ROWS]
    explain = partial(sb.explain, background=X[:N_BACKGROUND], progress=False)
    gap = np.abs(explain(model, rows).values[: len(few)] - truth(few)).max()
    ours = best_time(partial(explain, model, rows), PATIENCE)
    theirs = best_time(partial(explain, function, few)) * len(rows) / len(few)
    return line(ours, "black box", theirs, f"within {gap:.0e}")


def catboost_paths(seed: int) -> list:
    model, X = catboost(seed)
    return beside(by.CATBOOST, Case(model, None), X[-1_000:])


def catboost_background(seed: int) -> list:
    model, X = catboost(seed)

    def function(rows: Any) -> np.ndarray:
        return model.predict(rows, prediction_type="RawFormulaVal")

    def truth(rows: Any) -> np.ndarray:
        return sb.explain(function, rows, X[:N_BACKGROUND], method="exact").values

    return beside_black_box(model, function, X, 1_000, truth)


def rbf_values(model: Any, row: np.ndarray, background: np.ndarray) -> np.ndarray:
    """An RBF machine's values, by a quadrature that is exact for its polynomial."""
    nodes, weights = np.polynomial.legendre.leggauss(len(row) // 2 + 1)
    present = np.exp(-model._gamma * (row - model.support_vectors_) ** 2)
    values = np.zeros(len(row))
    for other in background:
        absent = np.exp(-model._gamma * (other - model.support_vectors_) ** 2)
        for t, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            mixed = t * present + (1 - t) * absent
            slopes = (present - absent) / mixed * mixed.prod(axis=1, keepdims=True)
            values += weight * model.dual_coef_[0] @ slopes
    return values / len(background)


def svc(seed: int) -> list:
    model, X = workloads.svm_workload(seed=seed)

    def truth(rows: np.ndarray) -> list[np.ndarray]:
        return [rbf_values(model, row, X[:N_BACKGROUND]) for row in rows]

    return beside_black_box(
        model, lambda rows: model.decision_function(rows), X, 100, truth
    )


def gaussian(seed: int) -> list:
    """The truth is shap's own estimate, from 25 times its permutations."""
    import shap

    X, y = workloads.table(2_000, 50, seed)
    model = Ridge().fit(X, y)
    case = Case(model, X[:1_000], is_gaussian=True)
    rows = X[-1_000:]
    masker = shap.maskers.Impute(case.background)
    long_run = shap.LinearExplainer(model, masker, nsamples=25 * by.IMPUTE_SAMPLES)
    truth = long_run.shap_values(rows)
    errors = []
    for contender in (by.OUR_EXPLAIN, by.SHAP_IMPUTE):
        values = contender.unpack(contender.whole_call(case, rows), X.shape[1])
        errors.append(np.linalg.norm(values - truth) / np.linalg.norm(truth))
    *times, _ = beside(by.SHAP_IMPUTE, case, rows)
    return [*times, f"{errors[0]:.1%} off; shap {errors[1]:.1%}"]


def bag_of_words(seed: int) -> list:
    model, X = workloads.bag_of_words_workload(seed)
    return beside(by.SHAP_LINEAR, Case(model, X[:N_BACKGROUND]), X[-1_000:])


def wide_ridge(seed: int) -> list:
    X, y = workloads.table(2_000, 2_000, seed)
    X = np.ascontiguousarray(X)
    return beside(by.SHAP_LINEAR, Case(Ridge().fit(X, y), X[:N_BACKGROUND]), X)


def large_booster_row(peer: Contender, seed: int) -> list:
    model, X = large_booster(seed)
    return beside(peer, Case(model, None), X[-1:])


def prepared_row(seed: int) -> list:
    model, X = workloads.tree_workload("xgboost", seed)
    model.get_booster().feature_names = None  # As if it had been fitted on an array.
    return beside(by.XGBOOST, Case(model, None), X[-1:].to_numpy(), is_prepared=True)


def iris(seed: int) -> list:
    X, y = load_iris(return_X_y=True)
    model = RandomForestClassifier(random_state=seed).fit(X, y)
    return beside(by.SHAP_TREES, Case(model, None), X)


JOBS = {
    "catboost_paths": catboost_paths,
    "catboost_background": catboost_background,
    "svc": svc,
    "gaussian": gaussian,
    "bag_of_words": bag_of_words,
    "wide_ridge": wide_ridge,
    "large_booster": partial(large_booster_row, by.XGBOOST),
    "large_booster_shap": partial(large_booster_row, by.SHAP_TREES),
    "prepared_row": prepared_row,
    "iris": iris,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("jobs", nargs="*", help=f"of {list(JOBS)}")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    names = asked.jobs or list(JOBS)
    if "ADULT_CSV" not in os.environ:
        names = [name for name in names if not name.startswith("catboost")]
    header = ["Job", "shapbook (ms)", "Beside", "Its time (ms)", "Lead", "Values"]
    with silenced():
        lines = [[name, *JOBS[name](asked.seed)] for name in names]
    show("Special cases", header, lines)
