"""A kernel on disk is never used after a change to code that was compiled into it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import shapbook as sb

# numba stores a kernel under its qualified name.
PRINT_NAMES = """
from shapbook.trees.leaf_tables import tabulate_totals
from shapbook.trees.subtree_tables.lookup import look_up
print(tabulate_totals.py_func.__qualname__, look_up.py_func.__qualname__)
"""


def test_kernels_are_stored_anew_when_a_file_that_they_use_changes(tmp_path):
    package = tmp_path / "shapbook"
    no_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(sb.__file__).parent, package, ignore=no_caches)

    def stored_names():
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-c", PRINT_NAMES]
        return set(subprocess.check_output(command, env=env, cwd=tmp_path).split())

    names = stored_names()
    assert len(names) == 2
    for changed in ["games/exact.py", "trees/traversal.py"]:
        with (package / changed).open("a") as file:
            file.write("\n# A change.\n")
        names_before = names
        names = stored_names()
        assert names.isdisjoint(names_before), changed
