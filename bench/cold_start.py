"""A new process's first explanation, with and without compiled code on disk.

    python -m bench.cold_start

The time runs from just before `import shapbook`. The model is loaded by then, and so
are its library and pandas. Each is the best of three processes.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.measuring import show
from bench.workloads import tree_workload

REPEATS = 3
N_ROWS = 200
SCRIPT = """
import pickle, sys, time
with open(sys.argv[1], "rb") as file:
    model, rows, background = pickle.load(file)
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
OURS = """
import shapbook as sb
sb.explain(model, rows, sb.TreePaths() if background is None else background)
"""
SHAP = """
import shap
shap.TreeExplainer(model, background).shap_values(rows, check_additivity=False)
"""


def run(arguments: list[str], cache: Path) -> bytes:
    """The output of a new Python process that keeps its compiled code in `cache`."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.check_output([sys.executable, *arguments], env=environment)


def seconds(statements: str, job: Path, caches: list[Path]) -> str:
    arguments = ["-c", SCRIPT.format(statements), str(job)]
    return f"{min(float(run(arguments, cache)) for cache in caches):.2f}"


def lines(folder: Path) -> Iterator[list[str]]:
    compiled = [folder / "compiled"] * REPEATS
    run(["-m", "shapbook", "compile"], compiled[0])
    for kind in ("xgboost", "forest"):
        model, X = tree_workload(kind)
        for name, background in {"100": X[:100], "none": None}.items():
            job = folder / "job.pickle"
            job.write_bytes(pickle.dumps((model, X[-N_ROWS:], background)))
            empty = [folder / f"{kind}-{name}-{i}" for i in range(REPEATS)]
            ours = seconds(OURS, job, empty), seconds(OURS, job, compiled)
            yield [kind, name, *ours, seconds(SHAP, job, compiled)]


if __name__ == "__main__":
    header = ["Model", "Background", "Nothing compiled (s)", "Compiled (s)", "shap (s)"]
    with TemporaryDirectory() as folder:
        show(f"Import, and {N_ROWS} rows", header, lines(Path(folder)))
