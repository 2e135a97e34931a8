"""Our short cuts through numba's compiler change nothing in what a kernel means."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import shapbook as sb
from shapbook.trees.jit import inline, kernel

POINT = np.dtype([("flag", np.bool_), ("x", np.float64)])


def indexing(cube, flags, points, index, out):
    out[0] = cube[index, -1, np.uint8(2)]
    out[1] = cube[-1][index][-2]
    out[2] = len(cube[index, 1]) + cube[index].size + cube[index].shape[1]
    out[3] = cube[index][1:, ::2][-1, 1]
    out[4] = cube.T[3, 0, index]
    out[-1] = points[index].x + flags[index]
    cube[index, np.int8(-2), 0] = 7.9  # Cast to the array's type.
    cube[0, 2] = 5
    flags[index] = index > 0
    points[index] = points[1 - abs(index)]
    points[0].flag = True


@pytest.mark.parametrize("index", [np.int32(-1), np.int64(0), np.uint32(1)], ids=repr)
@pytest.mark.parametrize("order", "CF")
def test_indexing_is_that_of_numba(index, order):
    def results(compiled):
        cube = np.arange(24, dtype=np.int16).reshape(2, 3, 4).copy(order)
        points = np.array([(False, 0.5), (False, 1.5)], POINT)
        arrays = [cube, np.array([True, False]), points, np.zeros(6)]
        compiled(*arrays[:3], index, arrays[3])
        return [array.tolist() for array in arrays]

    assert results(kernel(indexing)) == results(numba.njit(indexing))


@inline
def clamp(x, low, high):
    return max(low, min(x, high))


def branching(numbers, out):
    last = 0
    for i in range(len(numbers)):
        number = numbers[i]
        if i % 2 == 0:  # The only assignment, which every other pass skips.
            clamped = clamp(number, -3, np.int8(4))
        out[i] = clamped + last
        if number > 0:
            last = number
    return max(last, -1.5)


def test_variables_keep_their_values_across_branches_and_passes():
    numbers = np.array([9, -7, -8, -1, 2**40, 0])
    out = np.zeros(6)
    assert kernel(branching)(numbers, out) == 2**40
    assert out.tolist() == [4, 4 + 9, -3 + 9, -3 + 9, 4 + 9, 4 + 2**40]


def test_a_failed_compilation_leaves_the_garbage_collector_on():
    with pytest.raises(numba.TypingError):
        kernel(lambda x: x.no_such_field)(1)
    assert gc.isenabled()


# Tables, row pairs, temporary tables and quadrature, on trees with missing values.
EXPLAIN = """
import numpy as np, shapbook as sb
from sklearn.ensemble import RandomForestRegressor
rng = np.random.default_rng(0)
X = rng.normal(size=(600, 16))
y = np.sin(3 * X).sum(axis=1)
X[rng.random(X.shape) < 0.05] = np.nan
forests = [RandomForestRegressor(2, max_depth=d, random_state=0) for d in (4, 99)]
values = [
    sb.explain(forest.fit(X, y), rows, background, method="tree").values
    for forest in forests
    for rows, background in [(X, X), (X[:1], X[:9]), (X, sb.TreePaths())]
]
values = np.vstack(values)
"""
ON_A_LATER_NUMBA = f"""
import sys, numba
numba.version_info = numba.version_info._replace(short=(9, 0))
{EXPLAIN}
assert not [name for name in sys.modules if "trees.compiling." in name]
np.save(sys.argv[1], values)
"""


def test_an_untested_numba_compiles_by_itself_and_gives_the_same_bits(tmp_path):
    root = Path(sb.__file__).parent.parent
    env = os.environ | {"PYTHONPATH": str(root), "NUMBA_CACHE_DIR": str(tmp_path)}
    saved = tmp_path / "values.npy"
    subprocess.run([sys.executable, "-c", ON_A_LATER_NUMBA, saved], env=env, check=True)
    kernels = " ".join(path.name for path in tmp_path.rglob("*.nbi"))
    for name in ("_look_up", "solve_by_pairs", "solve_by_tables", "_integrate"):
        assert name in kernels
    ours = {}
    exec(EXPLAIN, ours)
    np.testing.assert_array_equal(np.load(saved), ours["values"])
