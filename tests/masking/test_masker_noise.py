"""A masker's own noise is counted in `stderr`, or the masker is refused."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import shapbook as sb
from bench import maskers


def with_lottery(seed, m):
    """Four rows, half of them in the table; the last column is independent."""
    rng = np.random.default_rng(seed)
    n = m + 2
    size = rng.normal(size=n)
    rows = pd.DataFrame({"size": size, "age": size / 2 + rng.normal(size=n)})
    rows["town"] = pd.Categorical(rng.choice(list("pqrs"), n, p=[0.6, 0.2, 0.1, 0.1]))
    rows["lottery"] = rng.normal(size=n) if seed % 2 else rng.integers(6, size=n)
    return rows[:4], sb.Conditional(rows[2:])


def price(t):
    return 3 * t["size"] + np.abs(t["age"]) * (t["town"] == "p")


def route(**options):
    return lambda X, masker: sb.explain(price, X, masker, **options)


ROUTES = {
    "all coalitions": route(),
    "permutation": route(method="permutation", budget=1200),
    "kernel": route(method="kernel", budget=1000),
    "one draw": route(budget=300),
    "groups": route(groups={"flat": ["size", "age"]}),
    "hierarchy": route(hierarchy=[["size", "age"], ["town", "lottery"]]),
    "pairs": lambda X, masker: sb.explain_interactions(price, X, masker),
    "loss": lambda X, masker: sb.explain_loss(
        price, X, np.ones(4), masker, loss="squared_error"
    ),
}


@pytest.mark.parametrize("name", ROUTES)
def test_an_independent_ignored_column_is_within_its_error_of_zero(name):
    runs = [ROUTES[name](*with_lottery(seed, 200)) for seed in range(20)]
    values = np.array([e.values[:, -1] for e in runs])
    stderr = np.array([e.stderr[:, -1] for e in runs])
    assert np.mean(np.abs(values) <= 1.96 * stderr) >= 0.88
    assert np.linalg.norm(stderr) < 1.7 * np.linalg.norm(values)
    assert "method: exact" not in repr(runs[0])


@pytest.mark.parametrize(("correlation", "m"), [(0.3, 200), (0.8, 200), (0.8, 2000)])
def test_errors_cover_the_true_conditional_values(correlation, m):
    errors, stderr, _ = maskers.conditional_runs(correlation, m, range(50, 56), 4)
    assert np.mean(np.abs(errors) <= 1.96 * stderr) >= 0.88
    assert np.linalg.norm(stderr) < 1.5 * np.linalg.norm(errors)


def test_an_identifier_that_finds_only_the_row_itself_is_no_sure_reason():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)))
    table["name"] = [f"n{i}" for i in range(300)]
    e = sb.explain(lambda t: t[0] + t[1], table[:30], sb.Conditional(table))
    assert np.mean(np.abs(e.values[:, -1]) <= 1.96 * e.stderr[:, -1]) >= 0.9


def test_reasons_doubt_the_lottery_and_not_the_size():
    cases = (with_lottery(seed, 2000) for seed in range(6))
    results = pd.concat(
        sb.reasons(sb.explain(price, X.assign(size=1.5), masker), k=4)
        for X, masker in cases
    )
    assert results[results["feature"] == "lottery"]["uncertain"].mean() >= 0.9
    assert not results[results["feature"] == "size"]["uncertain"].any()


def test_relaxing_alone_counts_and_exact_matches_do_not():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(3, size=(200, 3)), columns=list("abc"))
    rows = pd.concat([table[:1], table[:1].assign(c=7)])
    masker = sb.Conditional(table)
    matched = sb.explain(lambda t: t["a"] * t["b"], rows[:1], masker)
    assert matched.method == "exact" and not matched.stderr.any()
    both = sb.explain(lambda t: t["a"] + t["b"], rows, masker)
    assert both.method == "sampled"
    assert not both.stderr[0].any() and both.stderr[1].all()


def test_the_error_of_one_mean_is_the_textbook_one():
    """With at most 32 rows, each is a group. Here the neighbours lie evenly around."""
    table = pd.DataFrame({"a": np.arange(25) + 0.5})
    table["b"] = np.random.default_rng(0).normal(size=25)
    row = pd.DataFrame({"a": [12.5], "b": [0.0]})
    e = sb.explain(lambda t: t["b"], row, sb.Conditional(table))
    b, near = table["b"], table["b"][10:15]
    on_base = (b - b.mean()) / np.sqrt(25 * 24)
    on_near = (near - near.mean()).reindex(b.index, fill_value=0) / np.sqrt(5 * 4)
    influences = [(on_near - on_base) / 2, -(on_near + on_base) / 2]
    np.testing.assert_allclose(e.values[0, 0], (near.mean() - b.mean()) / 2)
    np.testing.assert_allclose(e.stderr[0], np.linalg.norm(influences, axis=1))


def test_each_output_has_its_own_error_in_its_own_units():
    X, masker = with_lottery(1, 200)
    alone = sb.explain(price, X, masker).stderr
    e = sb.explain(
        lambda t: np.c_[price(t), 5e6 - 1e6 * price(t), 0 * price(t)], X, masker
    )
    np.testing.assert_allclose(e.stderr, alone[..., None] * [1, 1e6, 0], rtol=1e-6)


def test_tol_stops_on_the_sampling_error_that_it_can_shrink():
    X, masker = with_lottery(1, 200)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That `tol` was not met.
        e = sb.explain(price, X[:1], masker, method="permutation", tol=0.03)
    assert e.stderr.max() > 0.03 * np.abs(e.values).max()
    assert e.details["counts"]["model_rows"] < 2**15


ROW = pd.DataFrame([[1.0, 2, 3, 4]], columns=list("abcd"))
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 4)), columns=ROW.columns)
PLAIN = ROW - TABLE.mean()


class Given(sb.Masker):
    def __init__(self, answer):
        self.answer = answer

    def fill(self, row, present):
        return self.answer(present)


def explain_with(answer):
    return sb.explain(lambda t: t.sum(axis=1), ROW, Given(answer))


@pytest.mark.parametrize(
    "where", [list(some) for size in range(4) for some in combinations("abcd", size)]
)
def test_a_fill_that_is_random_for_one_coalition_is_refused(where):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="Given.fill gave two answers.*default_rng"):
        explain_with(lambda present: TABLE + (present == where) * rng.normal())


def test_random_weights_and_a_table_that_is_overwritten_are_refused():
    rng, buffer = np.random.default_rng(0), np.zeros((9, 4))
    for answer in (
        lambda _: (TABLE, rng.random(9)),
        lambda _: rng.random(out=buffer),
        lambda _: TABLE[: rng.integers(1, 9)],
    ):
        with pytest.raises(ValueError, match="two answers"):
            explain_with(answer)


def test_randomness_that_cannot_matter_is_let_through():
    rng = np.random.default_rng(0)
    for answer in (
        lambda _: TABLE.sample(frac=1, random_state=rng),
        lambda _: TABLE.sample(frac=1, random_state=0),
        lambda _: TABLE * (1 + 1e-12 * rng.normal()),
        lambda present: TABLE.assign(**dict.fromkeys(present, rng.normal())),
    ):
        np.testing.assert_allclose(explain_with(answer).values, PLAIN)


def test_the_way_out_gives_the_values_of_its_draws():
    draws = np.random.default_rng(0).normal(size=(500, 4))
    e = explain_with(lambda _: np.random.default_rng(0).normal(size=(500, 4)))
    np.testing.assert_allclose(e.values, ROW - draws.mean(axis=0))
