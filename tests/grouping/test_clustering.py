"""Association, correlated groups, the automatic hierarchy and the dendrogram."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import shapbook as sb
from shapbook.grouping.clustering import association, cluster_players


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def branches(tree):
    """The set of players under each node, the root's first."""
    if not isinstance(tree, tuple):
        return [{tree}]
    left, right = map(branches, tree)
    assert not left[0] & right[0]
    return [left[0] | right[0], *left, *right]


def test_numbers_give_the_adjusted_rank_correlation():
    frame = pd.DataFrame(normal(200, 5) @ normal(5, 5, seed=1)).round()
    squared = 1 - (1 - frame.corr("spearman") ** 2) * 199 / 198
    np.testing.assert_allclose(association(frame), squared.clip(0) ** 0.5, atol=1e-6)


def test_gaps_are_left_out_pair_by_pair():
    frame = pd.DataFrame(normal(300, 4) @ normal(4, 4, seed=1))
    frame = frame.mask(normal(300, 4, seed=2) > 0.5)
    rows = frame.notna().T.astype(int) @ frame.notna().astype(int)
    squared = 1 - (1 - frame.rank().corr() ** 2) * (rows - 1) / (rows - 2)
    np.testing.assert_allclose(association(frame), squared.clip(0) ** 0.5, atol=1e-6)


def test_every_kind_of_column_finds_its_partner():
    day = pd.Series(np.random.default_rng(0).integers(0, 6, 400))
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, unit="D")
    same = {
        "int": day,
        "huge": day + 2**62,
        "nullable": day.astype("Int64").mask(day.index % 7 == 0),
        "arrow": day.astype("int64[pyarrow]"),
        "objects": day.astype(object),
        "infinite": day.replace(5, np.inf),
        "zoned": when.dt.tz_localize("Asia/Seoul"),
        "date": when.dt.date,
        "span": when - when.min(),
        "text": day.map("abcdef".__getitem__).mask(day.index % 5 == 0),
        "category": day.astype(pd.CategoricalDtype(range(9))),
        "ordered": day.astype(pd.CategoricalDtype(range(6), ordered=True)),
        "lists": day.map(lambda d: [d]),
    }
    others = {
        "id": [f"row {i}" for i in range(400)],
        "constant": 1.0,
        "unknown": np.nan,
        "nothing": None,
        "coin": normal(400) > 0,
    }
    groups = sb.correlated_groups(pd.DataFrame(others | same), 0.97)
    assert groups == {"int + 12 more": list(same)}


def test_many_categories_go_together_only_if_they_really_do():
    city, shop = np.random.default_rng(0).integers(0, 150, (2, 1000))
    frame = pd.DataFrame({"city": city, "country": city // 10, "shop": shop})
    strength = association(frame.astype(str))
    assert strength[0, 1] > 0.99 and strength[2, :2].max() < 0.1


@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.8])
def test_every_pair_in_a_group_reaches_the_threshold(threshold):
    frame = pd.DataFrame(normal(300, 3) @ normal(3, 14, seed=1))
    groups, strength = sb.correlated_groups(frame, threshold), association(frame)
    pairs = [pair for group in groups.values() for pair in combinations(group, 2)]
    assert pairs and min(strength[pair] for pair in pairs) >= threshold


def test_a_group_never_takes_a_columns_name():
    x, y = normal(2, 50)
    frame = pd.DataFrame({"a": x, "b": -x, "a + b": y})
    assert sb.correlated_groups(frame, 1) == {"a + b (group)": ["a", "b"]}


@pytest.mark.parametrize("threshold", [0, -0.5, 70, np.nan, "high", None])
def test_bad_thresholds(threshold):
    with pytest.raises(ValueError, match="threshold"):
        sb.correlated_groups(normal(9, 2), threshold)


def test_the_hierarchy_keeps_real_families():
    family = np.array([0, 1, 2, 0, 1, 2, 0, 0, 3, 4, 1])
    frame = pd.DataFrame(normal(100, 5)[:, family] + 0.4 * normal(100, 11, seed=1))
    unions = branches(cluster_players(frame, range(11)))
    assert all(set(np.flatnonzero(family == f)) in unions for f in range(5))


def test_a_player_is_as_close_as_its_closest_column():
    frame = pd.DataFrame(normal(100, 5)[:, [0, 1, 2, 3, 4, 0]])
    assert {0, 3} in branches(cluster_players(frame, [0, 1, 1, 2, 3, 3]))


@pytest.mark.parametrize(("rows", "p"), [(1, 8), (2, 8), (30, 64), (100, 1024)])
def test_without_structure_the_hierarchy_is_balanced(rows, p):
    def cost(tree):
        return 2 * sum(map(cost, tree)) if isinstance(tree, tuple) else 1

    tree = cluster_players(pd.DataFrame(normal(rows, p)), range(p))
    assert branches(tree)[0] == set(range(p)) and cost(tree) <= 1.2 * p**2


@pytest.mark.parametrize(("p", "shown"), [(1, 1), (2, 2), (90, 40)])
def test_the_dendrogram_draws_on_the_given_axes(p, shown):
    ax = Figure().subplots()
    frame = pd.DataFrame(normal(30, p)).add_prefix("$cost_$")
    assert sb.plots.dendrogram(frame, 0.3, ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert len(ax.get_yticklabels()) == shown
