"""Every number in limits.qmd is the code's.

Each test quotes the page, with `{}` in place of a number, and is handed the numbers
that stand there. A number that no test quotes fails `test_every_number_is_tied`.
"""

import re
import tomllib
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import shapbook as sb
from shapbook import engine
from shapbook.api import segmented as segmented_api
from shapbook.games import files
from shapbook.games.game import MAX_PLAYERS
from shapbook.grouping import clustering
from shapbook.inputs import segmented, sparse, texts
from shapbook.methods import budget, pacing
from shapbook.methods.agnostic import cached, imputation, repeatability
from shapbook.methods.probing import covering_arrays, dependencies
from shapbook.methods.specific import job, nonadditive, tree
from shapbook.models import losses, network_state, predictor
from shapbook.plots import formatting, image_overlay, patterns, style
from shapbook.running import results, time_estimate
from shapbook.sharing import packing, report, row_selection
from shapbook.solvers import background_sampling, designs, gaussian_process
from shapbook.solvers.interactions import sampling
from shapbook.solvers.row_game import array_game
from shapbook.solvers.variance import rare_events
from shapbook.trees import link_exact, shallow
from tools import ROOT

TEXT = (ROOT / "limits.qmd").read_text("utf-8")
PAGE = " ".join(TEXT.split())
# "One" is left out, since it is mostly a pronoun.
WORDS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
OTHERS = r"eleven|twelve|\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
LARGE = "half|twice|(?:dozen|hundred|thousand|million|billion)s?"
NUMBER = (
    rf"(?i:\d+(?:[,.]\d+)*(?: million)?|\b(?:{'|'.join(WORDS)}|{OTHERS}|{LARGE})\b)"
)

# These numbers are no constants of the library. `says` adds the rest.
QUOTED = [
    "does not read gets {}.",
    "XGBoost predicts in {} bits",
    "`base_score`, and the others from {}.",
    "release {} stored it",
    "a browser from {} or later",
    # Measured: see benchmarks.qmd.
    "it suits up to a {} or so",
    "hold for one row in {}",
    "for many {} of rows",
    "Workers take a second or {} to start",
]


def pattern(quote):
    return f"({NUMBER})".join(map(re.escape, quote.split("{}")))


def value(text):
    if text in WORDS:
        return WORDS.index(text) + 2
    if text.endswith(" million"):
        return value(text.split()[0]) * 10**6
    return text if "." in text else int(text.replace(",", ""))


def says(quote):
    """Hand a test, as `stated`, what the page has at each `{}` of `quote`."""
    QUOTED.append(quote)
    return pytest.mark.parametrize("stated", [quote], indirect=True, ids=[""])


@pytest.fixture
def stated(request):
    [match] = re.finditer(pattern(request.param), PAGE)
    numbers = [value(text) for text in match.groups()]
    return numbers if len(numbers) > 1 else numbers[0]


def untied(page):
    """The numbers of `page` that nothing quotes."""
    tied = {
        match.start(group + 1)
        for quote in QUOTED
        for match in re.finditer(pattern(quote), page)
        for group in range(quote.count("{}"))
    }
    # tools/form.py keeps the numbers in links.
    links = r"\[chapter \d+|\]\([^)]*\)"
    page = re.sub(links, lambda link: " " * len(link[0]), page)
    return [n[0] for n in re.finditer(NUMBER, page) if n.start() not in tied]


def test_every_number_is_tied():
    assert untied(PAGE) == []
    assert [quote for quote in QUOTED if not re.search(pattern(quote), PAGE)] == []


def test_a_new_number_is_noticed():
    more = " At most 1,024 rows. Seven plots, or twenty, in [chapter 3](nbs/03.ipynb)."
    assert untied(PAGE + more) == [*untied(PAGE), "1,024", "Seven", "twenty"]


def table(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


def product(x):
    return x[:, 0] * x[:, 1] * x[:, 2] * x[:, 3]


@says("up to {}% of the standard deviation of the model's answers, or {}% if")
def test_the_jitter_that_is_counted(stated):
    assert stated == [
        100 * repeatability.SLIGHT_JITTER,
        100 * repeatability.MAX_JITTER,
    ]


@says("repeats itself takes {} to {} calls")
def test_the_repeats_of_a_text(stated):
    assert stated == [cached.MIN_REPEATS, cached.MAX_REPEATS]


@says("any rule on up to {} players")
def test_the_rules_that_a_trial_shows(stated):
    assert stated == covering_arrays.RULE_PLAYERS


@says("would take over {} times the rows")
def test_the_dearest_trial(stated):
    assert stated == job._TRIED_A_CALL


@says("Of one with over {} weights")
def test_the_weights_that_are_copied(stated):
    assert stated == network_state.MAX_COPIED_WEIGHTS


@says("and `image` at most {}.")
def test_the_panels_of_an_image(stated):
    assert stated == image_overlay._MAX_PANELS


@says("leads to those answers on {} rows")
def test_the_rows_on_which_a_link_is_tried(stated, monkeypatch):
    seen, X = [], table(100, 2)
    monkeypatch.setattr(
        predictor, "tried_label", lambda _, rows: seen.append(len(rows())) or "log-odds"
    )
    sb.explain(LogisticRegression().fit(X, X[:, 0] > 0), X)
    assert set(seen) == {stated}


@says("takes exact values up to | {}, or the next line if that is more")
def test_the_most_that_auto_spends_on_exact_values(stated):
    auto = budget.Budget()
    assert auto.for_exact(20, 0) == stated
    assert auto.for_exact(10_000, 0) == auto.for_sampling(10_000, 1, 0) > stated


@says("samples with | {}, or if that is more, {} to {} for each player")
def test_the_usual_sample(stated):
    def rows(players, background):
        return budget.Budget().for_sampling(players, 1, 0, background)

    each = [rows(2001, background) - rows(2000, background) for background in (1, 9999)]
    assert stated == [rows(20, 100), *each]


@says("up to {} under `Gaussian` or `Conditional`")
def test_the_sample_under_a_masker(stated):
    rows = [
        budget.Budget().for_sampling(p, imputation._MAX_DRAWS, 0) for p in (200, 201)
    ]
    assert stated == rows[1] - rows[0]


@says("it starts again with | {} times that")
def test_walking_further(stated):
    assert stated == rare_events.FURTHER


@says("it samples with at most | {} times the second line")
def test_the_sample_under_tol(stated):
    usual = budget.Budget().for_sampling(20, 1, 0)
    assert budget.Budget(tol=0.01).for_sampling(20, 1, 0) == stated * usual


@says("is refused beyond | {} |")
def test_the_most_for_an_exact_request(stated):
    assert stated == round(budget.Budget("exact").for_exact(40, 0), -6)


@says("A `budget` replaces all {}.")
def test_a_budget_replaces_every_line(stated):
    [lines] = re.findall(r"\| Setting .*\n.*\n((?:\|.*\n)+)", TEXT)
    assert stated == lines.count("\n")
    for method, tol in [("auto", None), ("auto", 0.01), ("exact", None)]:
        given = budget.Budget(method, 1234, tol)
        assert given.for_exact(20, 0) == given.for_sampling(20, 1, 0) == 1234


def halves(players):
    half = len(players) // 2
    return [halves(players[:half]), halves(players[half:])] if half else players[0]


@says(
    "With {} background rows and no repeated values, exact values end at {} players. "
    "With a balanced hierarchy they end at {},"
)
def test_where_exact_values_end(stated):
    background, flat, balanced = stated

    def is_exact(p, hierarchy):
        X = pd.DataFrame(table(background + 1, p)).add_prefix("x")
        unions = halves(list(X)) if hierarchy else None
        e = sb.explain(lambda t: t.x0 * t.x1 * t.x2, X[:1], X[1:], hierarchy=unions)
        return e.method == "exact"

    assert is_exact(flat, False) and not is_exact(flat + 1, False)
    assert is_exact(balanced, True) and not is_exact(balanced + 1, True)


@says("with fewer than about {} it is NaN")
def test_the_fewest_samples_for_a_standard_error(stated):
    X, p = table(2, 8), 8

    def stderr(samples):  # A sample is an order and its reverse.
        options = {"method": "permutation", "budget": 2 + samples * 2 * (p - 1)}
        return sb.explain(lambda x: x.prod(axis=1), X[:1], X[1:], **options).stderr

    assert np.isnan(stderr(stated - 1)).all() and np.isfinite(stderr(stated)).all()


@says("the regression on more than {} features")
def test_where_a_regression_may_stop_short(stated, monkeypatch):
    def is_calibrated(d):
        present = designs.draw_pairs(d, 4 * d, np.random.default_rng(0))
        sizes, solution = present.sum(axis=1), designs._calibrate(present).solution
        leverage = np.einsum("ij,ji->i", present - sizes[:, None] / d, solution)
        return np.allclose(np.bincount(sizes - 1, leverage), designs.strata(d)[0])

    monkeypatch.setattr(designs, "_CALIBRATING", 0)
    assert is_calibrated(stated) and not is_calibrated(stated + 1)


@says("From walks it gets exactly {},")
def test_an_ignored_feature(stated):
    X = table(3, 12)
    walks, regression = (
        sb.explain(product, X[:1], X[1:], method=method, budget=400).values[0, -1]
        for method in ("permutation", "kernel")
    )
    assert walks == stated != regression


@says("up to {} players, as a ratio does, but not all of {} or more.")
def test_the_players_that_an_input_may_join(stated):
    def is_read(joined, p):
        total = FunctionTransformer(lambda t: t[:, :joined].sum(axis=1, keepdims=True))
        model = make_pipeline(total, LogisticRegression()).fit(
            X := table(9, p), X[:, 0] > 0
        )
        return sb.explain(model, X[:1], X).method == "linear"

    most, few = stated
    assert is_read(most, 9) and not is_read(most + 1, 9)
    assert is_read(few - 1, few - 1) and not is_read(few, few)


@says("more than {} mixes for each pair")
def test_the_mixes_for_joined_inputs(stated):
    assert stated == dependencies.MAX_MASKED_ROWS


@says("have at most {} cells")
def test_the_tables_behind_a_link(stated):
    assert stated == link_exact.MAX_TABLED


@says("a background of {} rows or more, in at least {} batches of {}.")
def test_the_sample_of_a_background(stated):
    assert stated == [
        tree.MIN_ROWS_TO_SAMPLE,
        background_sampling.MIN_BATCHES,
        background_sampling.BATCH,
    ]


@says("will pass {} seconds logs")
def test_a_long_run(stated):
    assert stated == time_estimate.LONG


@says("We read XGBoost from {}, LightGBM from {} and CatBoost from {}.")
def test_the_oldest_boosters(stated):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = "\n".join(project["optional-dependencies"]["boosters"])
    floors = dict(re.findall(r"([\w-]+)>=([\d.]+)", wanted))
    assert stated == [floors["xgboost"], floors["lightgbm"], floors["catboost"]]


@says("passes {}% of a typical row's largest value")
def test_the_warning_of_rounding(stated):
    def warns(percent):
        ends = np.zeros(1), np.array([100 + percent])
        data = pd.DataFrame({"a": [0]})
        e = sb.Explanation(np.array([[100.0]]), *ends, data, method="tree")
        with warnings.catch_warnings(record=True, action="always") as caught:
            engine._warn_if_rounded(e)
        return bool(caught)

    assert warns(1.01 * stated) and not warns(0.99 * stated)


@says("shallow trees take at most {} MiB")
def test_the_tables_of_shallow_trees(stated):
    assert stated * 2**20 == shallow.MAX_CELLS * np.dtype(float).itemsize


@says("The first such answer costs {} more model rows")
def test_the_cost_of_an_answer_in_another_order(stated):
    X = pd.DataFrame(table(5, 3), columns=list("abc"))

    def rows(step):
        sizes = []
        sb.explain(lambda t: sizes.append(len(t)) or (t.a * t.b).iloc[::step], X, X)
        return sum(sizes)

    assert rows(-1) - rows(1) == stated


@says("and keep the last {}.")
def test_the_preparations_that_are_kept(stated):
    assert stated == engine._MAX_JOBS


@says("`shapley` takes at most {} players, and `check_axioms` {}.")
def test_the_largest_games(stated):
    assert stated[0] == MAX_PLAYERS

    def rule(game):
        raise LookupError("The game was let in.")

    def game(players):
        return sb.Game(range(players), lambda rows: rows.sum(axis=1), vectorized=True)

    with pytest.raises(LookupError, match="let in"):
        sb.check_axioms(rule, game(stated[1]))
    with pytest.raises(ValueError, match="smaller game"):
        sb.check_axioms(rule, game(stated[1] + 1))


@says("A game table may have {} players and {} MB.")
def test_the_largest_game_table(stated):
    assert stated == [files.MAX_LISTED, files.MAX_BYTES / 10**6]


@says("In a comma-separated file, `{}` is a decimal.")
def test_an_ambiguous_number(stated, tmp_path):
    path = tmp_path / "game.csv"
    path.write_text(f"team,worth\nAnn,{stated}\n")
    assert sb.Game.from_table(path).worth({"Ann"}) == float(stated)
    path.write_text(f"team;worth\nAnn;{stated}\n")
    with pytest.raises(ValueError, match="ambiguous"):
        sb.Game.from_table(path)


@says("in pairs, on at most {} rows")
def test_the_rows_that_are_clustered(stated):
    assert stated == clustering._SAMPLE


@says("in blocks of about {}.")
def test_a_block_of_the_tree_method(stated):
    assert stated == round(pacing.BLOCK_ROWS, -3)


def drawn(plot, rows):
    values = table(rows, 1)
    e = sb.Explanation(values, np.zeros(rows), values[:, 0], pd.DataFrame(values))
    return plot(e, ax=Figure().subplots())


@says("Above {} rows the beeswarm leaves out dots")
def test_the_dots_of_a_beeswarm(stated):
    def dots(rows):
        return len(drawn(sb.plots.beeswarm, rows).collections[0].get_offsets())

    assert dots(stated) == stated and dots(stated + 1) <= stated


@says("above {} the heatmap averages")
def test_the_columns_of_a_heatmap(stated):
    [image] = drawn(sb.plots.heatmap, stated + 1).images
    assert image.get_array().shape[1] == stated


@says("`decision` draws at most {} lines, and `bar` at most {} cohorts")
def test_the_most_lines_and_cohorts(stated):
    lines = drawn(sb.plots.decision, stated[0] + 1).collections[0].get_segments()
    assert [len(lines), len(style.CATEGORIES)] == stated


@says(
    "whose `budget` is at most {}. That needs {} model rows for each player, and at "
    "most {} players"
)
def test_the_fit_for_one_background_row(stated):
    most, each, widest = stated
    assert most == 2 * gaussian_process.MAX_GP_COALITIONS
    for p, rows, fits in [
        (widest, each * widest, True),
        (widest, each * widest - 1, False),
        (widest + 1, most, False),
    ]:
        game, _ = array_game(product, np.ones(p), np.zeros((1, p)))
        assert gaussian_process.suits_gaussian_process(game, rows) == fits


@says(
    "with over {} slopes, or if its background has over {} cells. A hierarchy or "
    'interactions for a model that is called, and `hierarchy="auto"`, need every cell '
    "of the rows and the background, up to {}."
)
def test_the_cells_of_sparse_rows(stated):
    assert stated == [
        nonadditive._MAX_LINES,
        nonadditive.LARGE_CELLS,
        sparse._MAX_DENSE,
    ]


@says(
    "may have {} pieces. By default it gets {} calls of the model, or {} for each "
    'piece up to {}, and with a `tol` {} times as many. `method="exact"` is refused '
    "beyond {}."
)
def test_the_effort_for_a_costly_model(stated):
    most, least, each, largest, times, exact = stated
    calls = [budget.Budget(batch=1).for_sampling(p, 1, 0) for p in (1, 300, most)]
    assert calls == [least, 300 * each, largest] and most == segmented.MAX_SEGMENTS
    assert budget.Budget(batch=1, tol=0.1).for_sampling(1, 1, 0) == times * least
    assert budget.Budget("exact", batch=1).for_exact(1, 0) == exact


@says("of over {} pieces gets Owen values, with its sentences as unions of at most {}")
def test_a_long_text(stated):
    assert stated == [segmented_api.MAX_FLAT, texts._LONGEST]


@says("and give up to {} walks")
def test_the_walks_for_sparse_rows(stated):
    assert budget.Budget(sparse=True).for_sampling(99, 1, 0, 10_000) == 200 * stated


@says("Values of over {} GB")
def test_the_size_of_sparse_values(stated):
    assert stated * 2**30 == results.MAX_VALUES * np.dtype(float).itemsize


@says("A result may take at most {} GB")
def test_the_size_of_interactions(stated):
    assert stated * 2**30 == results.MAX_VALUES * np.dtype(float).itemsize


@says(
    "among at most {} players. By default a row then gets about {} × players² model "
    "rows for each of {} to {} background rows. A budget that gives each background "
    "row fewer than {} × players², or more than {} players"
)
def test_sampled_interactions(stated):
    widest, each, fewest, most, least, fitted = map(float, stated)
    assert (widest, least, fitted) == (
        sampling._WIDEST,
        sampling._LEAST,
        sampling._WIDEST_FIT,
    )
    for m, reached in (1, fewest), (10_000, most):
        rows = budget.Budget(pairs=True).for_sampling(40, 1, 0, m)
        assert rows == each * 40 * 41 * reached


@says("of at least {} cells, and beyond them about {} walks")
def test_the_effort_for_a_loss(stated):
    assert stated == [nonadditive._MIN_TABLED, nonadditive._WALKS]


@says("Log loss stops at {},")
def test_the_largest_log_loss(stated):
    assert losses.log_loss(np.array([1]), np.zeros((1, 1))).round() == stated


@says("moves a loss by over {}%")
def test_the_rounding_of_a_loss(stated):
    assert float(stated) / 100 == job._LOSS_SLACK


@says("among the {} most important features")
def test_the_search_for_a_colour(stated):
    assert stated == patterns._SUSPECTS


@says("stays under {} MB, and holds at most {} rows and {} outputs")
def test_the_size_of_a_report(stated):
    assert stated == [
        -(-report.MAX_BYTES // 10**6),
        report.MAX_ROWS,
        report.MAX_OUTPUTS,
    ]


@says("up to {} cohorts, and takes {} characters of notes")
def test_what_an_author_may_add(stated):
    assert stated == [row_selection.MAX_COHORTS, report.MAX_NOTES]


@says("holds the {} largest features")
def test_the_width_of_a_report(stated):
    assert stated == packing.MAX_FEATURES


@says("Text is cut at {} characters")
def test_the_length_of_a_value(stated):
    assert formatting.category_texts(["x" * 1000])[0] == "x" * stated + "…"
