"""A kernel on disk is used wherever it is right, and never where it is stale."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import get_host_cpu_features

import shapbook as sb
from shapbook.trees.compiling import IS_TESTED_NUMBA

if not IS_TESTED_NUMBA:
    pytest.skip("this release of numba keeps its own cache", allow_module_level=True)

from shapbook.trees.compiling.cache import portable_targets

# Runs one kernel, checks it, and says where its machine code came from.
RUN_A_KERNEL = """
import numpy as np
from shapbook.models.tree_ensemble import Tree, gather
from shapbook.trees import traversal
values = np.array([[0.0], [3], [4]])
stump = Tree([1, -1, -1], [2, -1, -1], [0] * 3, [0] * 3, [0] * 3, [2, 1, 1], values)
model = gather([stump], 0, None)
assert traversal.predict(model, np.array([[-1.0, 1]])).tolist() == [[3], [4]]
print("loaded" if traversal._add_leaf_values.stats.cache_hits else "compiled")
"""
# Permissions would not stop a test that runs as root.
READ_ONLY = """
import pathlib, tempfile
def refuse(*arguments, **keywords):
    raise PermissionError
tempfile.TemporaryFile = pathlib.Path.write_bytes = refuse
"""


def run(folder, prelude="", **variables):
    env = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    env |= {"PYTHONPATH": str(folder), "XDG_CACHE_HOME": str(folder / "user")}
    command = [sys.executable, "-c", prelude + RUN_A_KERNEL]
    printed = subprocess.check_output(command, env=env | variables, cwd=folder)
    return printed.decode().strip()


@pytest.fixture
def folder(tmp_path):
    """A folder that holds a copy of the package, with nothing compiled."""
    no_caches = shutil.ignore_patterns("__pycache__")
    package = tmp_path / "built" / "shapbook"
    shutil.copytree(Path(sb.__file__).parent, package, ignore=no_caches)
    return package.parent


def test_kernels_are_compiled_anew_when_a_file_that_they_use_changes(folder):
    assert run(folder) == "compiled"
    for changed in ["games/exact.py", "trees/jit.py"]:
        with (folder / "shapbook" / changed).open("a") as file:
            file.write("\n# A change.\n")
        assert run(folder) == "compiled", changed
    assert run(folder) == "loaded"
    assert len(list(folder.rglob("*.nbc"))) == 1  # The stale files are gone.


def test_code_that_was_imported_before_an_upgrade_is_not_used_after_it(folder):
    upgrade = "import shapbook.trees.traversal as m; open(m.__file__, 'a').write('#')"
    assert run(folder, upgrade) == "compiled"
    assert run(folder) == "compiled"


def test_a_package_in_a_zip_archive_compiles_in_every_process(folder, tmp_path):
    archive = shutil.make_archive(str(tmp_path / "zipped"), "zip", folder)
    assert run(tmp_path, PYTHONPATH=archive) == "compiled"


def test_portable_code_is_read_from_a_moved_and_read_only_folder(folder):
    target = portable_targets(get_host_cpu_features().flatten())[0]
    assert run(folder, NUMBA_CPU_NAME=target, NUMBA_CPU_FEATURES="") == "compiled"
    moved = folder.rename(folder.with_name("moved"))
    for file in moved.rglob("*"):
        os.utime(file, (1, 1))
    assert run(moved, READ_ONLY) == "loaded"


def test_code_for_this_processor_is_not_used_on_another(folder):
    assert run(folder) == "compiled"
    assert run(folder, NUMBA_CPU_NAME="generic") == "compiled"


def test_a_broken_file_or_nowhere_to_write_only_costs_time(folder):
    assert run(folder, READ_ONLY) == "compiled"
    assert list(folder.rglob("*.nbc")) == []
    chosen = folder / "chosen"
    assert run(folder, NUMBA_CACHE_DIR=str(chosen)) == "compiled"
    (stored,) = folder.rglob("*.nbc")
    assert chosen in stored.parents
    whole = stored.read_bytes()
    run(folder, NUMBA_CACHE_DIR=str(chosen), NUMBA_CPU_NAME="generic")
    (foreign,) = set(folder.rglob("*.nbc")) - {stored}
    one_bit_off = whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:]
    for contents in [whole[:999], one_bit_off, foreign.read_bytes()]:
        stored.write_bytes(contents)
        assert run(folder, NUMBA_CACHE_DIR=str(chosen)) == "compiled"
    assert run(folder, NUMBA_CACHE_DIR=str(chosen)) == "loaded"


@pytest.mark.parametrize(
    ("lacking", "levels"),
    [("avx512f", [3, 2]), ("avx2", [2]), ("bmi2", [2]), ("popcnt", [])],
)
def test_a_portable_target_needs_all_of_its_instructions(monkeypatch, lacking, levels):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    names = "avx avx2 avx512f bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3"
    names += " sse4.1 sse4.2 ssse3 xsave"
    features = ",".join("+-"[name == lacking] + name for name in names.split())
    assert portable_targets(features) == [f"x86-64-v{level}" for level in levels]
