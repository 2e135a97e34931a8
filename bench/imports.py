"""What an import adds to importing pandas, each in a new process, beside the peers."""

import compileall
import statistics
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

REPEATS = 5
STATEMENTS = {
    "shapbook": ["import shapbook", "from shapbook import explain"],
    "shap": ["import shap"],
    "shapiq": ["import shapiq"],
    "lightshap": ["import lightshap"],
    "woodelf": ["import woodelf"],
}
SCRIPT = """
from time import perf_counter
start = perf_counter()
import pandas
middle = perf_counter()
{}
print(middle - start, perf_counter() - middle)
"""


def seconds(statement: str) -> tuple[float, float]:
    """The median time to import pandas, and then to run `statement`."""
    command = [sys.executable, "-c", SCRIPT.format(statement)]
    # The first run is left out: it may have to compile, and to fill the disk's cache.
    runs = [subprocess.check_output(command).split() for _ in range(REPEATS + 1)][1:]
    pandas, added = (statistics.median(float(run[i]) for run in runs) for i in (-2, -1))
    return pandas, added


if __name__ == "__main__":
    # pip did this for the peers. It leaves a clone alone, and Python may not write.
    compileall.compile_dir(Path(__file__).parents[1] / "shapbook", quiet=1)
    print("| After `import pandas` | Seconds added | As a share of pandas' own time |")
    print("|---|--:|--:|")
    for package, statements in STATEMENTS.items():
        for statement in statements if find_spec(package) else []:
            pandas, added = seconds(statement)
            print(f"| `{statement}` | {added:.3f} | {added / pandas:.0%} |", flush=True)
