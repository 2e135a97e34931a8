"""A result that the memory cannot hold is refused before the work."""

import re

import numpy as np
import psutil
import pytest
from sklearn.linear_model import Ridge

import shapbook as sb
from shapbook.running import memory, result_arrays

RNG = np.random.default_rng(0)
X = RNG.normal(size=(50, 4))
MODEL = Ridge().fit(X, RNG.normal(size=(50, 3)))


def held(e):
    arrays = e.values, e.stderr, e.base_values, e.predictions, e.data.to_numpy()
    return sum(array.nbytes for array in arrays)


@pytest.mark.parametrize("model", [MODEL, MODEL.predict], ids=["read", "called"])
def test_what_fits_is_served_and_the_rest_refused(model, monkeypatch):
    explainer = sb.Explainer(model, X[:2])
    whole = explainer(X)
    monkeypatch.setattr(result_arrays, "_SURE_TO_FIT", 0)
    monkeypatch.setattr(result_arrays, "free_memory", lambda: held(whole))
    assert len(explainer(X)) == len(X)

    monkeypatch.setattr(result_arrays, "free_memory", lambda: held(whole) - 1)
    for call in (explainer, lambda rows: sb.explain(model, rows, X[:2])):
        with pytest.raises(ValueError, match="memory is free") as refusal:
            call(X)
    most = int(re.search(r"at most (\d+) rows", str(refusal.value))[1])
    np.testing.assert_allclose(explainer(X[:most]).values, whole.values[:most])


def test_a_result_of_terabytes_is_refused_on_any_machine():
    model = Ridge().fit(X, RNG.normal(size=(50, 50_000)))
    with pytest.raises(ValueError, match="50,000 outputs.*memory is free"):
        sb.explain(model, np.zeros((10**6, 4)), X[:1])


@pytest.mark.parametrize(
    ("membership", "files", "limits"),
    [
        ("0::/", {"memory.max": "5"}, [5]),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "7"}, [7]),
        ("3:cpu:/a\n4:memory:/docker/x", {"memory/memory.limit_in_bytes": "9"}, [9]),
        ("0::/a", {}, []),
    ],
)
def test_the_limits_of_cgroups_are_read(tmp_path, membership, files, limits):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(memory.cgroup_limits(tmp_path)) == limits


def test_a_cgroup_caps_the_free_memory(monkeypatch):
    limit = psutil.Process().memory_info().rss + 10**8
    monkeypatch.setattr(memory, "cgroup_limits", lambda: [10**15, limit])
    assert memory.free_memory() == pytest.approx(10**8, rel=0.1)
