"""The library enforces each limit at the number that tools/limits.py gives for it.

No test here reads the wording of limits.qmd. `make lint` checks that its numbers are
up to date.
"""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import shapbook as sb
from shapbook.indices.interactions import INTERACTION_VALUES
from shapbook.methods import budget
from shapbook.methods.agnostic import imputation
from shapbook.models import losses, predictor
from shapbook.plots import formatting
from shapbook.running import review
from shapbook.solvers import designs, gaussian_process
from shapbook.solvers.row_game import array_game
from tools.limits import LIMITS, faults, filled


def test_numbers_are_written_before_their_keys():
    page = "1,024<!--rows-->, ?<!--percent-->%, 4.0<!--release-->, 2023<!--fixed-->."
    limits = {"rows": 2**25, "percent": 100 * 1e-3, "release": "4.10"}
    assert filled(page, limits) == (
        "33,554,432<!--rows-->, 0.1<!--percent-->%, 4.10<!--release-->, "
        "2023<!--fixed-->."
    )
    assert list(faults(page, limits)) == []


@pytest.mark.parametrize(
    ("page", "fault"),
    [
        ("5<!--rows--> rows and 6<!--colums-->", "the key colums is not in"),
        ("Some rows.", "no number has the key rows"),
        ("5<!--rows--> of 1,024 in `a[3]`: [chapter 3](nbs/03.ipynb)", "1,024 has no"),
    ],
)
def test_a_page_that_cannot_be_kept_true_is_noticed(page, fault):
    [message] = faults(page, {"rows": 5})
    assert fault in message


def table(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


def product(x):
    return x[:, 0] * x[:, 1] * x[:, 2] * x[:, 3]


def test_the_rows_on_which_a_link_is_checked(monkeypatch):
    seen = []
    X = table(100, 2)
    monkeypatch.setattr(
        predictor,
        "checked_label",
        lambda _, rows: seen.append(len(rows())) or "log-odds",
    )
    sb.explain(LogisticRegression().fit(X, X[:, 0] > 0), X)
    assert set(seen) == {LIMITS["link_check_rows"]}


def test_the_most_that_auto_spends_on_exact_values():
    auto = budget.Budget()
    limit = LIMITS["auto_exact_rows"]
    assert auto.max_exact_rows(20) == limit
    assert auto.max_exact_rows(10_000) == auto.max_sampled_rows(10_000) > limit


def test_the_default_sample():
    def rows(n_players, n_background):
        return budget.Budget().max_sampled_rows(n_players, n_background=n_background)

    assert rows(20, 100) == LIMITS["default_rows"]
    assert rows(2001, 1) - rows(2000, 1) == LIMITS["min_rows_per_player"]
    assert rows(2001, 9999) - rows(2000, 9999) == LIMITS["max_rows_per_player"]


def test_the_sample_under_a_masker():
    def rows(n_players):
        return budget.Budget().max_sampled_rows(
            n_players, rows_per_worth=imputation.MAX_DRAWS
        )

    assert rows(201) - rows(200) == LIMITS["imputed_rows_per_player"]


def test_the_sample_under_tol():
    default = budget.Budget().max_sampled_rows(20)
    with_tol = budget.Budget(tol=0.01).max_sampled_rows(20)
    assert with_tol == LIMITS["tol_factor"] * default


def test_the_most_for_an_exact_request():
    rows = budget.Budget("exact").max_exact_rows(40)
    assert round(rows / 10**6) == LIMITS["exact_million_rows"]


def test_a_budget_replaces_every_default():
    for method, tol in [("auto", None), ("auto", 0.01), ("exact", None)]:
        chosen = budget.Budget(method, 1234, tol)
        assert chosen.max_exact_rows(20) == chosen.max_sampled_rows(20) == 1234


def halves(players):
    half = len(players) // 2
    return [halves(players[:half]), halves(players[half:])] if half else players[0]


@pytest.mark.parametrize(
    ("key", "balanced"), [("exact_players", False), ("exact_hierarchy_players", True)]
)
def test_where_exact_values_end(key, balanced):
    def is_exact(n_players):
        n_rows = 1 + LIMITS["example_background"]
        X = pd.DataFrame(table(n_rows, n_players)).add_prefix("x")
        unions = halves(list(X)) if balanced else None
        e = sb.explain(lambda t: t.x0 * t.x1 * t.x2, X[:1], X[1:], hierarchy=unions)
        return e.method == "exact"

    assert is_exact(LIMITS[key])
    assert not is_exact(LIMITS[key] + 1)


def test_the_fewest_samples_for_a_standard_error():
    n_players = 8
    X = table(2, n_players)

    def stderr(samples):  # A sample is an antithetic pair of permutations.
        rows = 2 + samples * 2 * (n_players - 1)
        options = {"method": "permutation", "budget": rows}
        return sb.explain(lambda x: x.prod(axis=1), X[:1], X[1:], **options).stderr

    assert np.isnan(stderr(LIMITS["stderr_samples"] - 1)).all()
    assert np.isfinite(stderr(LIMITS["stderr_samples"])).all()


def test_where_a_regression_may_stop_short(monkeypatch):
    def is_calibrated(d):
        present = designs.draw_pairs(d, 4 * d, np.random.default_rng(0))
        sizes = present.sum(axis=1)
        solution = designs._calibrate(present).solution
        leverage = np.einsum("ij,ji->i", present - sizes[:, None] / d, solution)
        return np.allclose(np.bincount(sizes - 1, leverage), designs.strata(d).n_sizes)

    monkeypatch.setattr(designs, "_MAX_CALIBRATION_WORK", 0)
    assert is_calibrated(LIMITS["unbiased_features"])
    assert not is_calibrated(LIMITS["unbiased_features"] + 1)


def test_only_permutations_give_an_ignored_feature_exactly_zero():
    X = table(3, 12)

    def ignored(method):
        e = sb.explain(product, X[:1], X[1:], method=method, budget=400)
        return e.values[0, -1]

    assert ignored("permutation") == 0
    assert ignored("kernel") != 0


def test_the_gaussian_process_for_one_background_row():
    def suits(n_players, rows):
        game, _ = array_game(product, np.ones(n_players), np.zeros((1, n_players)))
        return gaussian_process.suits_gaussian_process(game, rows)

    n_players = LIMITS["gp_players"]
    rows = LIMITS["gp_rows_per_player"] * n_players
    assert suits(n_players, rows)
    assert not suits(n_players, rows - 1)
    assert not suits(n_players + 1, LIMITS["gp_budget"])


def test_the_players_that_an_input_may_depend_on():
    def is_linear(joined, n_players):
        X = table(9, n_players)
        total = FunctionTransformer(lambda t: t[:, :joined].sum(axis=1, keepdims=True))
        model = make_pipeline(total, LogisticRegression()).fit(X, X[:, 0] > 0)
        return sb.explain(model, X[:1], X).method == "linear"

    assert is_linear(LIMITS["joined_players"], 9)
    assert not is_linear(LIMITS["joined_players"] + 1, 9)
    n_players = LIMITS["all_joined_players"]
    assert is_linear(n_players - 1, n_players - 1)
    assert not is_linear(n_players, n_players)


def test_the_warning_of_rounding():
    in_32_bits = SimpleNamespace(readers=[SimpleNamespace(epsilon=2**-23)])

    def warns(percent):
        values = np.array([[100.0]])
        prediction = np.array([100 + percent])
        data = pd.DataFrame({"a": [0]})
        e = sb.Explanation(values, np.zeros(1), prediction, data, method="tree")
        with warnings.catch_warnings(record=True, action="always") as caught:
            review.check_efficiency(e, in_32_bits)
        return bool(caught)

    assert warns(1.01 * LIMITS["rounding_percent"])
    assert not warns(0.99 * LIMITS["rounding_percent"])


def test_the_sample_for_interactions():
    def rows(n_background):
        return budget.Budget(index=INTERACTION_VALUES).max_sampled_rows(
            40, n_background=n_background
        )

    per_background_row = LIMITS["interaction_factor"] * 40 * 41
    assert rows(1) == per_background_row * LIMITS["interaction_min_background"]
    assert rows(10_000) == per_background_row * LIMITS["interaction_max_background"]


def test_the_largest_log_loss():
    largest = losses.log_loss(np.array([1]), np.zeros((1, 1)))
    assert largest.round() == LIMITS["log_loss"]


def test_the_sample_for_sparse_rows():
    rows = budget.Budget(few_players_differ=True).max_sampled_rows(
        99, n_background=10_000
    )
    assert rows == 200 * LIMITS["sparse_samples"]


def test_the_calls_for_a_text_or_an_image():
    def calls(n_segments, tol=None):
        return budget.Budget(batch_size=1, tol=tol).max_sampled_rows(n_segments)

    assert calls(1) == LIMITS["min_calls"]
    assert calls(300) == 300 * LIMITS["calls_per_segment"]
    assert calls(LIMITS["segments"]) == LIMITS["max_calls"]
    assert calls(1, tol=0.1) == LIMITS["calls_tol_factor"] * LIMITS["min_calls"]
    assert (
        budget.Budget("exact", batch_size=1).max_exact_rows(1) == LIMITS["exact_calls"]
    )


def test_the_cost_of_an_answer_in_another_order():
    X = pd.DataFrame(table(5, 3), columns=list("abc"))

    def rows(step):
        sizes = []
        sb.explain(lambda t: sizes.append(len(t)) or (t.a * t.b).iloc[::step], X, X)
        return sum(sizes)

    assert rows(-1) - rows(1) == LIMITS["reordered_rows"]


def test_the_largest_game_for_checking_axioms():
    def rule(game):
        raise LookupError("The game was let in.")

    def game(players):
        return sb.Game(range(players), lambda rows: rows.sum(axis=1), vectorized=True)

    with pytest.raises(LookupError, match="let in"):
        sb.check_axioms(rule, game(LIMITS["axiom_players"]))
    with pytest.raises(ValueError, match="smaller game"):
        sb.check_axioms(rule, game(LIMITS["axiom_players"] + 1))


def test_an_ambiguous_number_is_a_decimal_only_between_commas(tmp_path):
    path = tmp_path / "game.csv"
    path.write_text("team,worth\nAnn,1.234\n")
    assert sb.Game.from_table(path).worth({"Ann"}) == 1.234
    path.write_text("team;worth\nAnn;1.234\n")
    with pytest.raises(ValueError, match="ambiguous"):
        sb.Game.from_table(path)


def drawn(plot, rows):
    values = table(rows, 1)
    e = sb.Explanation(values, np.zeros(rows), values[:, 0], pd.DataFrame(values))
    return plot(e, ax=Figure().subplots())


def test_the_dots_of_a_beeswarm():
    def dots(rows):
        return len(drawn(sb.plots.beeswarm, rows).collections[0].get_offsets())

    limit = LIMITS["beeswarm_rows"]
    assert dots(limit) == limit
    assert dots(limit + 1) <= limit


def test_the_columns_of_a_heatmap():
    [image] = drawn(sb.plots.heatmap, LIMITS["heatmap_rows"] + 1).images
    assert image.get_array().shape[1] == LIMITS["heatmap_rows"]


def test_the_lines_of_a_decision_plot():
    axes = drawn(sb.plots.decision, LIMITS["decision_lines"] + 1)
    assert len(axes.collections[0].get_segments()) == LIMITS["decision_lines"]


def test_the_length_of_a_value():
    text = formatting.category_texts(["x" * 1000])[0]
    assert text == "x" * LIMITS["value_characters"] + "…"
