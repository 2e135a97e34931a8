"""The second release's program keeps running, and all that it stored opens whole."""

import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import second_release_program as program

import shapbook as sb

DATA = Path(__file__).parents[1] / "data"
CASES = program.arguments()
RESULTS = [
    *CASES,
    *["pairs of trees", "pairs of outputs", "pairs selected", "pairs sampled"],
    *["squared error", "log loss", "difference", "scaled", "slice", "cohort"],
    *["text", "text with repeats", "text by sentence", "sentences"],
    *["image", "image sampled"],
]
ARRAYS = ["values", "stderr", "base_values", "predictions"]
LABELS = ["feature_names", "output_names", "scale", "groups"]
# These tell how a run went, and not what it was asked. A later release may differ.
NARRATIVE = {"why", "counts"}
pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning"
)
fresh_results = cache(program.results)


@cache
def stored(kind):
    return pickle.loads((DATA / f"second-release-{kind}.pickle").read_bytes())


def assert_same_table(table, expected):
    """Equal cells and labels. The type of text differs between versions of pandas."""
    pd.testing.assert_frame_equal(
        pd.DataFrame(table),
        pd.DataFrame(expected),
        check_dtype=False,
        check_categorical=False,
        check_index_type=False,
        check_column_type=False,
        check_freq=False,
        rtol=0,
        atol=1e-9,
    )


def assert_same_result(result, expected, atol=0.0):
    assert type(result) is type(expected)
    for name in ARRAYS:
        array = getattr(result, name)
        np.testing.assert_allclose(array, getattr(expected, name), rtol=0, atol=atol)
    for name in [*LABELS, "method"]:
        assert getattr(result, name) == getattr(expected, name)
    assert_same_table(result.data, expected.data)
    np.testing.assert_equal(result.details, expected.details)
    if isinstance(result, sb.Interactions):
        assert_same_result(result.explanation(), expected.explanation(), atol)


def test_every_stored_result_is_tested():
    assert list(stored("results")) == RESULTS == list(fresh_results())


@pytest.mark.parametrize("name", RESULTS)
def test_the_program_gives_what_it_gave(name):
    old = stored("results")[name]
    new = fresh_results()[name]
    assert type(new) is type(old)
    for label in LABELS:
        assert getattr(new, label) == getattr(old, label)
    assert_same_table(new.data, old.data)
    assert old.details.keys() <= new.details.keys()
    for key in old.details.keys() - NARRATIVE:
        np.testing.assert_equal(new.details[key], old.details[key], err_msg=key)
    np.testing.assert_allclose(new.predictions, old.predictions, atol=1e-9)
    np.testing.assert_allclose(new.base_values, old.base_values, atol=1e-9)
    if name == "conditional":
        # On purpose (see CHANGELOG.md): `stderr` counts the table's noise.
        assert (old.method, new.method) == ("exact", "sampled")
        assert new.stderr.any() and not old.stderr.any()
    else:
        assert new.method == old.method
        assert new.stderr.any() == old.stderr.any()
    # What was exact must be the same to rounding.
    error = np.hypot(new.stderr, old.stderr) if old.stderr.any() else 0
    assert (np.abs(new.values - old.values) <= 5 * error + 1e-9).all()


@pytest.mark.parametrize("name", RESULTS)
def test_a_pickled_result_is_of_use(name, tmp_path):
    result = stored("results")[name]
    assert_same_result(pickle.loads(pickle.dumps(result)), result)
    sb.save(result, tmp_path / "result.shapbook")
    assert_same_result(sb.load(tmp_path / "result.shapbook"), result)
    assert type(result).__name__ in repr(result)
    np.testing.assert_array_equal(result[0].values, result.values[:1])
    assert result.importance().is_monotonic_decreasing
    e = result
    if isinstance(result, sb.Interactions):
        e = result.explanation()
        np.testing.assert_allclose(result.values.sum(axis=2), e.values, atol=1e-9)
    if name != "slice":  # It leaves a feature out.
        total = e.base_values + e.values.sum(axis=1)
        np.testing.assert_allclose(total, e.predictions, atol=1e-6)
    assert sb.reasons(e, k=1).contribution.abs().max() == np.abs(e.values).max()


@pytest.mark.parametrize("name", program.SAVED)
def test_a_saved_file_opens_whole(name):
    loaded = sb.load(program.saved_path(DATA, name))
    assert_same_result(loaded, stored("results")[name])


@pytest.mark.parametrize("source", ["pickle", "file"])
def test_stored_results_are_drawn(source, tmp_path):
    def opened(name):
        if source == "file":
            return sb.load(program.saved_path(DATA, name))
        return stored("results")[name]

    def labels(ax):
        return " ".join(label.get_text() for label in ax.get_yticklabels())

    assert "town" in labels(sb.plots.waterfall(opened("typed")[0]))
    assert "bc" in labels(sb.plots.beeswarm(opened("groups")))
    assert "x7" in labels(sb.plots.interactions(opened("pairs sampled")))
    assert sb.plots.bar(opened("classes")).has_data()
    assert sb.plots.image(opened("image")[:, :, 0]).images
    assert "though" in sb.plots.text(opened("text"))._repr_html_()
    page = sb.report(opened("classes"), tmp_path / "report.html")
    assert "middle" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("state", ["unused", "used"])
@pytest.mark.parametrize("name", CASES)
def test_a_pickled_explainer_gives_what_a_fresh_one_gives(name, state):
    explainer = stored("explainers")[state][name]
    model, rows, background, options = CASES[name]
    fresh = sb.Explainer(model, background, **options)
    assert repr(explainer).startswith(f"Explainer({type(model).__name__}, ")
    expected = fresh(rows)
    assert_same_result(explainer(rows), expected, atol=1e-9)
    assert_same_result(pickle.loads(pickle.dumps(explainer))(rows), expected, atol=1e-9)


@pytest.mark.parametrize("name", program.maskers())
def test_a_pickled_masker_gives_what_a_fresh_one_gives(name):
    masker = stored("maskers")[name]
    model, rows, fresh, options = CASES[name]
    assert type(masker) is type(fresh)
    e = sb.explain(model, rows, masker, **options)
    assert_same_result(e, fresh_results()[name], atol=1e-9)


@pytest.mark.parametrize("name", program.games())
def test_a_pickled_game_has_its_worths(name):
    game = stored("games")[name]
    fresh = program.games()[name]
    assert type(game) is sb.Game and game.players == fresh.players
    assert game.worth(game.players) == fresh.worth(fresh.players)
    assert_same_table(sb.shapley(game), sb.shapley(fresh))


def test_pickled_tables_are_what_the_program_gives():
    fresh = program.tables(fresh_results())
    assert stored("tables").keys() == fresh.keys()
    for name in fresh.keys() - {"axioms"}:
        assert_same_table(stored("tables")[name], fresh[name])


def test_pickled_axioms_keep_their_counterexample():
    axioms = stored("tables")["axioms"]
    fresh = sb.check_axioms(sb.banzhaf, program.games()["table"])
    assert axioms.holds.to_dict() == fresh.holds.to_dict()
    assert "FAILS" in repr(axioms)
    game = axioms.game["efficiency"]
    assert sb.banzhaf(game).sum() != pytest.approx(game.worth(game.players))
