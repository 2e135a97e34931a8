"""After `shapbook compile`, calls compile nothing, wherever the image runs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from llvmlite.binding import get_host_cpu_features

import shapbook as sb
from shapbook import cli
from shapbook.trees.compiling import IS_TESTED_NUMBA

PACKAGE = Path(sb.__file__).parent
pytestmark = pytest.mark.skipif(not IS_TESTED_NUMBA, reason="numba keeps its own cache")

# Other models, tables and sizes than the command's own.
LATER_CALLS = """
import tempfile
def refuse(*arguments, **keywords):  # Permissions would not stop a test run as root.
    raise PermissionError
tempfile.TemporaryFile = refuse

import numpy as np, shapbook as sb
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from numba.core import event
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

rng = np.random.default_rng(1)
X = np.asfortranarray(rng.normal(size=(400, 16)), np.float32)
X.flags.writeable = False
y = rng.integers(3, size=400)
weighted = sb.Marginal(X[:7], weights=np.arange(1, 8))
with event.install_recorder("numba:compile") as compiling:
    for model in [
        XGBClassifier(n_estimators=8),
        LGBMClassifier(n_estimators=8, verbose=-1),
        CatBoostClassifier(8, verbose=False, allow_writing_files=False),
        HistGradientBoostingClassifier(max_iter=8),
        ExtraTreesClassifier(3),
    ]:
        model.fit(X, y)
        for background in (X[:1], weighted, sb.TreePaths()):
            sb.explain(model, X[::2], background)
            sb.Explainer(model, background)(X[:1])
            sb.explain_interactions(model, X[:3], background)
        sb.explain(model, X[:1], weighted, output="probability", budget=3000)
        sb.explain(model, X[:1], weighted, hierarchy={"two": ["x0", "x1"]})
        sb.explain_loss(model, X[:2], y[:2], weighted)
    sb.explain(SVC().fit(X, y > 0), X[:9], X[:30])
print(*{e.data["dispatcher"].py_func.__name__ for _, e in compiling.buffer})
"""


def test_later_calls_compile_nothing_on_another_processor(tmp_path):
    env = os.environ | {
        "PYTHONPATH": str(PACKAGE.parent),
        "NUMBA_CACHE_DIR": str(tmp_path),
    }

    def run(*arguments, **variables):
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, env=env | variables, text=True)

    assert str(tmp_path) in run("-m", "shapbook", "compile")
    source = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    kernels = set(re.findall(r"^@kernel\ndef (\w+)", source, re.M))
    assert {path.name.split("-")[0] for path in tmp_path.rglob("*.nbc")} == kernels

    # Another name, with the same instructions, is another processor to the cache.
    features = get_host_cpu_features().flatten()
    elsewhere = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    assert run("-c", LATER_CALLS, **elsewhere).split() == []


def test_the_command_fails_if_it_can_store_nothing(monkeypatch, capsys):
    from shapbook.trees.compiling import cache

    cache.cache_folders()  # So that the folders are not chosen under the patch.
    monkeypatch.setattr(cache, "can_write", lambda folder: False)
    assert cli.main(["compile"]) == 1
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    assert cli.main(["compile"]) == 1
    assert "NUMBA_DISABLE_JIT" in capsys.readouterr().err
