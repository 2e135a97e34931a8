"""What each dependent masker promises."""

import numpy as np
import pandas as pd
import pytest

import shapbook as sb

RNG = np.random.default_rng(0)
PLACES = [("Korea", "Seoul"), ("Korea", "Busan"), ("Japan", "Tokyo"), ("Japan", None)]
HOTELS = pd.DataFrame(
    [PLACES[i] for i in RNG.integers(4, size=300)], columns=["country", "city"]
)
HOTELS["brand"] = pd.Categorical(RNG.choice(["inn", "grand"], 300))
HOTELS["stars"] = RNG.integers(1, 3, 300) + 2 * (HOTELS["brand"] == "grand")
HOTELS["rooms"] = RNG.normal(100, 20, 300)
LINKS = [["country", "city"], ["brand", "stars"]]


def strict(rows):
    for link in LINKS:
        known = HOTELS[link].drop_duplicates()
        assert len(rows[link].merge(known)) == len(rows), "an impossible row"
    assert rows.dtypes.equals(HOTELS.dtypes)
    return (rows["city"] == "Seoul") * rows["stars"] + rows["rooms"] / 50


@pytest.mark.parametrize("method", ["auto", "permutation", "kernel"])
@pytest.mark.parametrize("masker", [sb.Linked(HOTELS, LINKS), sb.Conditional(HOTELS)])
def test_no_impossible_row_reaches_the_model(masker, method):
    e = sb.explain(strict, HOTELS[:4], masker, method=method, budget=800)
    np.testing.assert_allclose(e.base_values, strict(HOTELS).mean())
    np.testing.assert_allclose(e.base_values + e.values.sum(1), strict(HOTELS[:4]))


def test_linked_leaves_other_columns_marginal():
    e = sb.explain(strict, HOTELS[:2], sb.Linked(HOTELS, LINKS), method="exact")
    rooms = (HOTELS["rooms"] - HOTELS["rooms"].mean()) / 50
    np.testing.assert_allclose(e.to_frame()["rooms"], rooms[:2])


@pytest.mark.parametrize("city", ["Daegu", "Tokyo"])
def test_linked_refuses_a_row_with_no_partner(city):
    rows = HOTELS[:3].assign(country="Korea", city=["Seoul", city, "Busan"])
    with pytest.raises(ValueError, match=f"{city}.*rows of X: 1"):
        sb.explain(strict, rows, sb.Linked(HOTELS, LINKS))


@pytest.mark.parametrize(
    ("links", "words"),
    [
        (["country", "city"], "linked to nothing"),
        ([["country", "town"]], "'town'"),
        ([["country", "city"], ["city", "stars"]], "'city' twice"),
        ([], "links"),
    ],
)
def test_bad_links_are_named(links, words):
    with pytest.raises((ValueError, TypeError), match=words):
        sb.Linked(HOTELS, links)


@pytest.mark.parametrize("levels", [2, 14])
def test_conditional_is_filter_and_average_on_discrete_data(levels):
    rng = np.random.default_rng(levels)
    table = rng.integers(levels, size=(4000, 3))
    table[:, 1] = (table[:, 0] + rng.integers(2, size=4000)) % levels

    def model(rows):
        return rows[:, 0] * rows[:, 2] + np.sin(rows[:, 1])

    def worth(present):
        s = sorted(present)
        return model(table[(table[:, s] == table[0, s]).all(axis=1)]).mean()

    e = sb.explain(model, table[0], sb.Conditional(table))
    np.testing.assert_allclose(e.values[0], sb.shapley(sb.Game(range(3), worth)))
    assert e.details["counts"]["relaxed"] == 0


def test_conditional_handles_dates_gaps_and_constants():
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=100, tz="UTC")})
    table = table.assign(n=np.arange(100.0), same=1.5, gaps=[np.nan, np.inf] * 50)
    near, _ = sb.Conditional(table).fill(table[50:51], ["day", "same", "gaps"])
    assert near["n"].tolist() == list(range(40, 61, 2))


def test_conditional_reports_relaxing():
    e = sb.explain(
        lambda t: t["rooms"], HOTELS[:1].assign(city="Daegu"), sb.Conditional(HOTELS)
    )
    assert e.details["counts"]["relaxed"] >= 15
    assert "too few rows agreed" in repr(e)


@pytest.mark.parametrize("copula", [False, True])
def test_gaussian_with_singular_covariance(copula):
    a, b = np.random.default_rng(0).normal(size=(2, 400))
    table = pd.DataFrame({"a": a, "twice": 2 * a, "b": b, "fixed": 0.1})
    e = sb.explain(lambda t: t["a"], table[:3], sb.Gaussian(table, copula=copula))
    values = e.to_frame()
    np.testing.assert_allclose(values["a"], values["twice"], atol=1e-6)
    np.testing.assert_allclose(values["fixed"], 0, atol=0.01)


def test_the_copula_matches_the_normal_behind_skewed_columns():
    normal = RNG.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 4000)
    plain = sb.explain(lambda t: t[:, 0], [1, 0.5], sb.Gaussian(normal))
    masker = sb.Gaussian(np.exp(normal), copula=True)
    skewed = sb.explain(lambda t: np.log(t[:, 0]), np.exp([1, 0.5]), masker)
    np.testing.assert_allclose(skewed.values, plain.values, atol=0.03)


@pytest.mark.parametrize("method", ["exact", "permutation"])
def test_gaussian_errors_cover_the_truth(method):
    table = np.random.default_rng(0).normal(size=(50, 3)) @ np.triu(np.ones((3, 3)))
    masker = sb.Gaussian(table)

    def run(seed, budget):
        options = {"method": method, "budget": budget, "seed": seed}
        return sb.explain(lambda t: np.abs(t).prod(axis=1), table[0], masker, **options)

    truth, runs = run(999, 1_000_000), [run(seed, 6000) for seed in range(120)]
    inside = [np.abs(e.values - truth.values) <= 1.96 * e.stderr for e in runs]
    assert 0.9 <= np.mean(inside) <= 0.99


def test_gaussian_refuses_by_name():
    with pytest.raises(TypeError, match="'country', 'city', 'brand'"):
        sb.Gaussian(HOTELS)
    numbers = HOTELS[["stars", "rooms"]]
    with pytest.raises(ValueError, match="missing.*'rooms'"):
        sb.explain(len, numbers[:1].assign(rooms=np.nan), sb.Gaussian(numbers))


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, np.nan], ["a", "b"]])
def test_bad_weights_are_named(weights):
    with pytest.raises((ValueError, TypeError), match="weights"):
        sb.Marginal(HOTELS[:2], weights)


def test_faults_in_a_users_masker_are_named():
    class Given(sb.Masker):
        def __init__(self, answer):
            self.answer = answer

        def fill(self, row, present):
            return self.answer(present)

    def run(answer, **options):
        return sb.explain(lambda t: t.sum(axis=1), row, Given(answer), **options)

    row = pd.DataFrame([[1.0, 2, 3, 4]], columns=list("abcd"))
    np.testing.assert_allclose(run(lambda _: np.zeros((2, 4))).values, row)
    with pytest.raises(ValueError, match="no rows"):
        run(lambda _: row[:0])
    with pytest.raises(ValueError, match="left out the absent 'd'"):
        run(lambda _: row[["a", "b", "c"]])
    with pytest.raises(TypeError, match="Given.fill"):
        run(lambda _: None)
    with pytest.raises(ValueError, match="budget=50"):
        run(lambda present: np.zeros((99 if len(present) == 2 else 1, 4)), budget=50)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_conditional_sees_numbers_in_any_container(dtype):
    table = pd.DataFrame({"a": np.arange(0, 400, 2), "b": np.arange(200.0)})
    row, masker = pd.DataFrame({"a": [301], "b": [150.2]}), sb.Conditional(table)
    usual = sb.explain(lambda t: t["b"], row, masker).values
    e = sb.explain(lambda t: t["b"], row.astype({"a": dtype}), masker)
    np.testing.assert_allclose(e.values, usual)
    assert usual.min() > 20


def test_gaussian_draws_until_every_output_meets_tol():
    table = np.random.default_rng(0).normal(size=(500, 3))

    def large_and_small(rows):
        return np.c_[1000 * rows[:, 0], np.sin(3 * rows).prod(axis=1) + rows[:, 1] / 5]

    e = sb.explain(large_and_small, np.full((1, 3), 2.0), sb.Gaussian(table), tol=0.007)
    assert e.details["estimator"] == "enumeration over random imputations"
    assert (e.stderr.max(axis=1) <= 0.007 * np.abs(e.values).max(axis=1)).all()
