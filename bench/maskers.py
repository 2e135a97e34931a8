"""Each masker's distance from the true conditional values, on correlated normal data.

And how often the intervals of `Conditional` hold those values. We aim at 90% to 96%.

python -m bench.maskers
"""

import time
from itertools import product

import numpy as np

import shapbook as sb
from bench.measuring import show

P, ROWS = 6, 20


def case(correlation, m, seed=0, rows=ROWS):
    """A quadratic model, whose conditional mean under a normal has a closed form."""
    rng = np.random.default_rng(seed)
    sigma = correlation ** np.abs(np.subtract.outer(range(P), range(P)))
    slopes, quadratic = rng.normal(size=P), rng.normal(size=(P, P)) / P
    data = rng.multivariate_normal(np.zeros(P), sigma, rows + m, method="cholesky")

    def model(rows):
        return rows @ slopes + ((rows @ quadratic) * rows).sum(axis=1)

    def truth(x):
        def worth(present):
            s = sorted(present)
            gain = sigma[:, s] @ np.linalg.inv(sigma[np.ix_(s, s)])
            spread = sigma - gain @ sigma[s]
            return model((gain @ x[s])[None])[0] + np.trace(quadratic @ spread)

        return sb.shapley(sb.Game(range(P), worth))

    return model, data[:rows], data[rows:], np.array([truth(x) for x in data[:rows]])


MASKERS = {
    "Marginal": sb.Marginal,
    "Conditional": sb.Conditional,
    "Gaussian": sb.Gaussian,
    "Gaussian, copula": lambda table: sb.Gaussian(table, copula=True),
}


def line(correlation, m):
    model, X, background, truth = case(correlation, m)
    cells = [correlation, f"{m:,}"]
    for masker in MASKERS.values():
        start = time.perf_counter()
        values = sb.explain(model, X, masker(background), progress=False).values
        ms_per_row = 1000 * (time.perf_counter() - start) / ROWS
        error = np.linalg.norm(values - truth) / np.linalg.norm(truth)
        cells.append(f"{error:.0%} ({ms_per_row:.0f} ms)")
    return cells


def conditional_runs(correlation, m, seeds, rows=5, **options):
    """Errors, stderr and true values, each (runs, P + 1), with a new table each seed.

    The last column is independent, and the model ignores it. With an odd seed it has
    five values, and otherwise it is normal.
    """
    errors, stderr, truths = [], [], []
    for seed in seeds:
        model, X, background, truth = case(correlation, m, seed, rows)
        rng = np.random.default_rng([seed, 1])
        n = rows + m
        ignored = rng.integers(5, size=n) if seed % 2 else rng.normal(size=n)
        data = np.column_stack([np.vstack([X, background]), ignored])
        e = sb.explain(
            lambda table, model=model: model(table[:, :P]),
            data[:rows],
            sb.Conditional(data[rows:]),
            seed=seed,
            progress=False,
            **options,
        )
        truths.append(np.pad(truth, [(0, 0), (0, 1)]))
        errors.append(e.values - truths[-1])
        stderr.append(e.stderr)
    return np.vstack(errors), np.vstack(stderr), np.vstack(truths)


ROUTES = {
    "all coalitions": {},
    "permutation, 4,000": {"method": "permutation", "budget": 4_000},
    "kernel, 4,000": {"method": "kernel", "budget": 4_000},
}


def coverage_line(correlation, m, route):
    errors, stderr, _ = conditional_runs(correlation, m, range(40), **ROUTES[route])
    held = np.abs(errors) <= 1.96 * stderr
    width = np.linalg.norm(stderr) / np.linalg.norm(errors)
    shares = [f"{held[:, -1].mean():.1%}", f"{held[:, :-1].mean():.1%}"]
    return [correlation, f"{m:,}", route, *shares, f"{width:.2f}"]


if __name__ == "__main__":
    lines = (line(c, m) for c in (0.3, 0.8) for m in (300, 5000))
    title = "Error relative to the size of the true values (and time a row)"
    show(title, ["correlation", "background rows", *MASKERS], lines)
    header = ["correlation", "background rows", "route and budget"]
    header += ["ignored column", "other columns", "stderr / error"]
    lines = (coverage_line(*c) for c in product((0.3, 0.8), (200, 2000), ROUTES))
    show("Conditional: true values within 1.96 stderr", header, lines)
