"""Selecting from an Explanation, and looking at it."""

import numpy as np
import pandas as pd
import pytest

import shapbook as sb

VALUES = np.arange(24.0).reshape(4, 3, 2) - 9
DATA = pd.DataFrame(np.zeros((4, 3)), [3, 0, 9, 1], ["age", "<b>$", "city"])
E = sb.Explanation(
    VALUES, np.ones((4, 2)), 1 + VALUES.sum(axis=1), DATA, VALUES**2, ["no", "yes"]
)


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (0, VALUES[:1]),
        (-1, VALUES[3:]),
        (slice(1, 3), VALUES[1:3]),
        ([2, 0], VALUES[[2, 0]]),
        ([], VALUES[:0]),
        (DATA.index[[2, 0]], VALUES[[2, 0]]),
        (DATA.index.to_series() > 2, VALUES[[0, 2]]),
        (np.s_[:, "age"], VALUES[:, :1]),
        (np.s_[[0, 1], ["city", 0]], VALUES[:2][:, [2, 0]]),
        (np.s_[:, :, "yes"], VALUES[:, :, 1]),
        (np.s_[..., "yes"], VALUES[:, :, 1]),
        (np.s_[1, 2, 0], VALUES[1:2, 2:, 0]),
        (np.s_[:, :, ["yes"]], VALUES[:, :, 1:]),
    ],
)
def test_selections(key, expected):
    part = E[key]
    np.testing.assert_array_equal(part.values, expected)
    np.testing.assert_array_equal(part.stderr, expected**2)
    assert part.data.shape == expected.shape[:2]
    assert part.to_frame().size == expected.size
    assert "<b>" not in part._repr_html_()


@pytest.mark.parametrize(
    ("key", "words"),
    [
        (np.s_[:, "height"], "no feature 'height'"),
        (np.s_[:, :, "maybe"], "no output 'maybe'"),
        (np.s_[0, 0, 0, 0], "4 keys"),
        ([True], "mask"),
        (pd.Series([True] * 4), "index"),
    ],
)
def test_bad_keys_are_named(key, words):
    with pytest.raises(ValueError, match=words):
        E[key]


def test_frames_and_importance():
    assert E.to_frame().loc[9, ("city", "yes")] == VALUES[2, 2, 1]
    expected = pd.Series(np.abs(VALUES).mean(axis=(0, 2)), DATA.columns)
    assert E.importance().to_dict() == expected.to_dict()
    assert E.importance().is_monotonic_decreasing
    assert [part.data.index[0] for part in E] == [3, 0, 9, 1]


def test_shapes_must_agree():
    with pytest.raises(ValueError, match="base_values"):
        sb.Explanation(VALUES, np.ones(4), np.ones((4, 2)), DATA)


def test_numpy_sees_the_values():
    e = sb.explain(lambda t: t.sum(axis=1), np.arange(300.0).reshape(100, 3))
    np.testing.assert_array_equal(np.abs(e).mean(0), np.abs(e.values).mean(0))
    assert not np.shares_memory(np.array(e), e.values)
    assert np.asarray(e, dtype="float32").dtype == "float32"
