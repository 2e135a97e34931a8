"""Workers, progress, and runs that are stopped."""

import io
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_info

import shapbook as sb
from shapbook.running import progress as progress_module

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 7)), columns=list("abcdefg"))
X["g"] = X["g"].round()
ROWS, BACKGROUND = X[:9].set_axis(list("zzyxwvuts")), X[9:]


def new_model():
    """A function that is pickled by value, as one from a notebook is."""
    return lambda t: t["a"] * t["b"] * t["c"] + t[["d", "e", "f", "g"]].max(axis=1)


def assert_same(a, b):
    pd.testing.assert_frame_equal(a.data, b.data)
    for name in ("values", "stderr", "base_values", "predictions"):
        np.testing.assert_allclose(getattr(a, name), getattr(b, name), 0, 1e-12)


def own_masker():
    class Lowest(sb.Masker):
        def fill(self, row, present):
            return row - 1

    return Lowest()


CASES = {
    "exact": lambda: {"background": BACKGROUND},
    "permutation": lambda: {"method": "permutation", "budget": 900},
    "kernel": lambda: {"method": "kernel", "budget": 1500},
    "tol": lambda: {"method": "permutation", "budget": 3000, "tol": 0.5},
    "hierarchy": lambda: {"hierarchy": "auto", "budget": 600},
    "groups": lambda: {"groups": {"ab": ["a", "b"]}},
    "baseline": lambda: {"background": sb.Baseline(X.mean())},
    "conditional": lambda: {"background": sb.Conditional(BACKGROUND), "budget": 600},
    "linked": lambda: {"background": sb.Linked(X, [["f", "g"]]), "budget": 600},
    "gaussian": lambda: {"background": sb.Gaussian(BACKGROUND), "budget": 600},
    "own masker": lambda: {"background": own_masker(), "hierarchy": [list("abcd")]},
}


@pytest.mark.parametrize("case", CASES)
def test_workers_order_and_chunks_change_nothing(case):
    options = {"background": BACKGROUND} | CASES[case]()
    rows = ROWS[:4]
    alone = sb.explain(new_model(), rows, **options)
    assert_same(sb.explain(new_model(), rows, n_jobs=2, **options), alone)
    assert_same(sb.explain(new_model(), rows[:0:-1], **options), alone[:0:-1])


@pytest.mark.parametrize("model", [Ridge(), RandomForestRegressor(3, random_state=0)])
@pytest.mark.parametrize("n_jobs", [1, 2, -1, -9])
def test_threads_change_nothing(model, n_jobs):
    model.fit(X, X["a"] * X["b"])
    assert_same(sb.explain(model, X, n_jobs=n_jobs), sb.explain(model, X))


def test_rows_keep_their_places_across_blocks():
    rows = np.random.default_rng(0).normal(size=(50_001, 2))
    model = Ridge().fit(rows, rows @ [1, 2])
    e = sb.explain(model, rows, np.zeros((1, 2)))
    np.testing.assert_allclose(e.values, rows * model.coef_, atol=1e-12)


def test_the_model_is_called_from_one_thread_unless_the_user_says_otherwise():
    callers, model = set(), new_model()

    def watched(table):
        callers.add(threading.get_ident())
        return model(table)

    alone = sb.explain(watched, ROWS, BACKGROUND, progress=True)
    assert callers == {threading.get_ident()}
    for config, n_jobs in [({}, 2), ({"n_jobs": 2}, None)]:
        callers.clear()
        with joblib.parallel_config(backend="threading", **config):
            assert_same(sb.explain(watched, ROWS, BACKGROUND, n_jobs=n_jobs), alone)
        assert len(callers) > 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_backend_that_cannot_stream():
    with joblib.parallel_config(backend="multiprocessing"):
        result = sb.explain(new_model(), ROWS, BACKGROUND, n_jobs=2)
    assert_same(result, sb.explain(new_model(), ROWS, BACKGROUND))


def test_workers_keep_to_their_share_of_the_cores(tmp_path):
    home, share = os.getpid(), max(joblib.cpu_count() // 2, 1)

    def model(table):
        if os.getpid() != home:
            threads = [pool["num_threads"] for pool in threadpool_info()]
            (tmp_path / str(max(joblib.cpu_count(), *threads))).touch()
        return table["a"]

    before = threadpool_info()
    sb.explain(model, ROWS[:3], BACKGROUND[:1], n_jobs=2)
    assert [file.name for file in tmp_path.iterdir()] == [str(share)]
    with joblib.parallel_config(backend="threading"):
        sb.explain(model, ROWS[:3], BACKGROUND[:1], n_jobs=2)
    assert threadpool_info() == before


def test_a_fickle_model_is_refused_by_a_worker():
    home = os.getpid()

    def noisy_elsewhere(table):
        return np.random.default_rng().normal(size=len(table)) * (os.getpid() != home)

    with pytest.raises(ValueError, match="different answers"):
        sb.explain(noisy_elsewhere, ROWS, BACKGROUND[:2], n_jobs=2)


@pytest.mark.parametrize("kind", ["plain", "own init", "unpicklable", "interrupt"])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_finished_rows_survive_and_the_run_can_go_on(kind, n_jobs, tmp_path):
    class Refused(Exception):
        def __init__(self, code, reason):
            super().__init__(f"{code} {reason}")
            self.lock = threading.Lock() if kind == "unpicklable" else None

    model, mended, poison = new_model(), tmp_path / "mended", ROWS["a"].iloc[-1]
    error, arguments = {
        "plain": (OSError, ["503 busy"]),
        "interrupt": (KeyboardInterrupt, ["503 busy"]),
    }.get(kind, (Refused, [503, "busy"]))

    def flaky(table):
        if (table["a"] == poison).sum() > 1 and not mended.exists():
            raise error(*arguments)
        return model(table)

    with pytest.raises(error) as caught:
        sb.explain(flaky, ROWS, BACKGROUND, n_jobs=n_jobs)
    stopped, whole = caught.value, sb.explain(model, ROWS, BACKGROUND)
    assert str(stopped) == "503 busy" and "resume()" in stopped.__notes__[-1]
    done = np.setdiff1d(range(len(ROWS)), stopped.remaining)
    assert len(done) > 0 and len(ROWS) - 1 in stopped.remaining
    assert_same(stopped.partial, whole[done])
    if kind == "plain":
        assert_same(pickle.loads(pickle.dumps(stopped)).partial, whole[done])
    mended.touch()
    assert_same(stopped.resume(), whole)


def test_a_model_that_fails_at_once_leaves_an_empty_partial():
    with pytest.raises(ZeroDivisionError) as caught:
        sb.explain(lambda table: 1 / 0, ROWS, BACKGROUND)
    assert len(caught.value.partial) == 0 and not hasattr(caught.value, "__notes__")


def test_a_resumed_run_still_warns_about_tol():
    model, calls = new_model(), []

    def once(table):
        calls.append(1)
        return model(table) if len(calls) != 3 else 1 / 0

    with pytest.raises(ZeroDivisionError) as caught:
        sb.explain(once, ROWS, BACKGROUND, method="permutation", budget=900, tol=1e-9)
    with pytest.warns(UserWarning, match="9 of 9 rows"):
        caught.value.resume()


STUCK = """
import os, signal, sys, time
import numpy as np, shapbook as sb
signal.signal(signal.SIGINT, signal.default_int_handler)
home = os.getpid()
def model(rows):
    if os.getpid() != home:
        os.write(1, b"%d\\n" % os.getpid())
        time.sleep(600)
    return rows.sum(axis=1)
try:
    sb.explain(model, np.ones((4, 4)), np.zeros((1, 4)), n_jobs=2)
except KeyboardInterrupt as stopped:
    print(len(stopped.remaining), flush=True)
    sys.stdin.read()
"""


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_ends_workers_that_are_in_the_middle_of_a_call():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", STUCK], **pipes) as child:
        workers = [int(child.stdout.readline()) for _ in range(2)]
        child.send_signal(signal.SIGINT)
        assert int(child.stdout.readline()) == 4
        for worker in workers:
            with pytest.raises(ProcessLookupError):
                os.kill(worker, 0)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("screen", "progress", "delay", "shown"),
    [
        (Terminal, None, 0.01, True),
        (Terminal, None, 600, False),
        (Terminal, False, 0.01, False),
        (io.StringIO, None, 0.01, False),
        (io.StringIO, True, 600, True),
    ],
)
def test_who_sees_a_bar(screen, progress, delay, shown, monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen())
    monkeypatch.setattr(progress_module, "DELAY", delay)

    def slow(table):
        time.sleep(0.05)
        return table["a"]

    sb.explain(slow, ROWS, BACKGROUND[:1], progress=progress)
    text = sys.stderr.getvalue()
    assert "9/9" in text and "<00:00" in text if shown else text == ""


@pytest.mark.parametrize("attended", [True, False])
def test_a_notebook_has_a_bar_only_if_a_person_runs_it(attended, monkeypatch, capsys):
    shell = SimpleNamespace(kernel=SimpleNamespace(_allow_stdin=attended))
    monkeypatch.setitem(
        sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell)
    )
    monkeypatch.setattr(progress_module, "DELAY", 0)
    sb.explain(np.sin, np.ones((5, 1)), np.zeros((1, 1)))
    assert ("5/5" in capsys.readouterr().out) == attended
