"""Texts are a list of jobs, and get from a run all that the rows of a table get."""

import re
import threading
import time
import warnings

import joblib
import numpy as np
import pytest

import shapbook as sb
from shapbook.running import time_estimate

TEXTS = ["one", "two words", "these are three", "and here are four"]


def lengths(texts):
    return [len(text) for text in texts]


def assert_right(explanations):
    """Under `lengths`, each word is worth its letters."""
    for e, text in zip(explanations, TEXTS, strict=True):
        np.testing.assert_allclose(e.values[0], lengths(text.split()))


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_the_bar_counts_the_evaluations_of_all_texts(n_jobs, capsys):
    with joblib.parallel_config(backend="threading"):
        assert_right(sb.explain_text(lengths, TEXTS, progress=True, n_jobs=n_jobs))
    total = 2 + 4 + 8 + 16
    assert re.search(rf"{total}/{total} .*evaluation", capsys.readouterr().err)


def test_a_mistake_in_the_last_text_is_refused_before_any_call():
    def never(texts):
        raise AssertionError("The model was called.")

    with pytest.raises(ValueError, match="method='exact' needs") as caught:
        sb.explain_text(never, [*TEXTS, "word " * 20], method="exact")
    assert "text 4" in caught.value.__notes__[0]


def test_a_worker_process_sends_back_warnings_and_its_error(tmp_path):
    repaired = tmp_path / "repaired"

    def model(texts):
        warnings.warn("The model is old.", stacklevel=1)
        if "four" in texts[0] and not repaired.exists():
            raise ConnectionError("The server is away.")
        return [len(text) for text in texts]

    with pytest.warns(UserWarning, match="is old"):
        with pytest.raises(ConnectionError) as caught:
            sb.explain_text(model, TEXTS, n_jobs=2)
        stopped = caught.value
        assert 3 in stopped.remaining
        assert len(stopped.partial) + len(stopped.remaining) == len(TEXTS)
        repaired.touch()
        assert_right(stopped.resume())


def test_a_model_that_cannot_travel_is_refused_by_name():
    lock = threading.Lock()

    def locked(texts):
        with lock:
            return lengths(texts)

    with pytest.raises(TypeError, match="cannot be sent to another process"):
        sb.explain_text(locked, TEXTS, n_jobs=2)


def test_a_slow_run_is_announced_without_its_texts(monkeypatch, caplog):
    for name in ("LONG", "_WINDOW", "_PATIENCE", "_LOOK"):
        monkeypatch.setattr(time_estimate, name, getattr(time_estimate, name) / 10)

    def slow(texts):
        if caplog.records:
            raise TimeoutError
        time.sleep(0.01 * len(texts))
        return lengths(texts)

    with pytest.raises(TimeoutError):
        sb.explain_text(slow, ["secret " * 10] * 5, progress=False)
    assert "5 rows will take" in caplog.text and "fewer segments" in caplog.text
    assert "secret" not in caplog.text
