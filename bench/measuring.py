"""What the benchmarks share: a timer, a metered model, cached truths and tables."""

import hashlib
import inspect
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

import shapbook as sb

CACHE = Path(os.environ.get("BENCH_CACHE", Path(__file__).parents[1] / ".bench_cache"))


class Metered:
    """A model that counts the rows and the seconds that it is given."""

    def __init__(self, function):
        self.function, self.rows, self.seconds = function, 0, 0.0

    def __call__(self, rows):
        start = time.perf_counter()
        result = self.function(rows)
        self.seconds += time.perf_counter() - start
        self.rows += len(rows)
        return result


def best_time(call: Callable[[], object], patience: float = 0.3) -> float:
    """The least seconds that `call` takes, repeated for `patience` seconds.

    A call of under a second is made at least twice.
    """
    times: list[float] = []
    while sum(times) < patience or (len(times) < 2 and sum(times) < 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


@contextmanager
def silenced() -> Iterator[None]:
    """Hide what is printed meanwhile, such as the peers' progress bars."""
    with open(os.devnull, "w") as void, redirect_stdout(void), redirect_stderr(void):
        yield


def cached(compute, *arrays):
    """`compute()`, kept on disk for as long as `arrays` stay the same."""
    key = hashlib.sha256(b"".join(np.asarray(a).tobytes() for a in arrays))
    path = CACHE / f"{key.hexdigest()[:20]}.npy"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, compute())
    return np.load(path)


def true_values(predict, X, background):
    """The values of a `sampling_workload` model, by the surest way that it allows.

    Trees and 14 features are exact. The network with 30 features gets the plain
    regression with six million rows each, 60 times the largest budget under test.
    """
    model = inspect.getclosurevars(predict).nonlocals["model"]

    def compute():
        if hasattr(model, "dump_model"):
            return sb.explain(model, X, background, method="tree").values
        options = {"method": "kernel", "budget": 6_000_000, "seed": 2**31}
        if X.shape[1] <= 14:
            options = {"method": "exact"}
        return sb.explain(predict, X, background, **options).values

    return cached(compute, X, background, predict(X), predict(background))


def honesty(errors, stderr, truth):
    """Three figures for error bars. A NaN fails all of them.

    Of the true values that are not 0, the share within 1.96 stderr and the share
    beyond 5; and the root mean square of all stderr over that of all errors.
    """
    real, errors = np.abs(truth) > 1e-12, np.abs(errors)
    held, near = (np.mean((errors <= z * stderr + 1e-12)[real]) for z in (1.96, 5))
    return held, 1 - near, np.sqrt(np.mean(stderr**2) / np.mean(errors**2))


def show(title, header, rows):
    """Print a Markdown table."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
