"""The engine's short cuts give what the long way gives, and keep its checks."""

import contextlib
import copy
import dataclasses
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import get_config
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import shapbook as sb
from shapbook.inputs import sparse as sparse_inputs
from shapbook.methods import pacing
from shapbook.methods.align import tables
from shapbook.models.scikit_learn import array_calls
from shapbook.solvers import linear

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

rng = np.random.default_rng(0)
CELLS = rng.normal(size=(60, 7)) * (rng.random((60, 7)) < 0.6)
NAMES = ["g", "b10", "e", "b2", "a", "f", "c"]
Y = CELLS @ rng.normal(size=(7, 3)) + 5
FORMS = {
    "array": np.array,
    "fortran": np.asfortranarray,
    "strided": lambda cells: np.repeat(cells, 2, axis=1)[:, ::2],
    "big-endian": lambda cells: cells.astype(">f8"),
    "frame": lambda cells: pd.DataFrame(cells, columns=NAMES, copy=True),
    "sparse": sparse.csr_matrix,
}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def assert_same(e, expected):
    for name in ("values", "stderr", "base_values", "predictions"):
        np.testing.assert_allclose(
            getattr(e, name), getattr(expected, name), atol=1e-12
        )
    pd.testing.assert_frame_equal(e.data, expected.data, check_index_type=True)
    assert e.details == expected.details


@each_form
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("block_rows", [16, 1000])
def test_linear_values_in_any_layout(form, n_outputs, block_rows, monkeypatch):
    monkeypatch.setattr(pacing, "BLOCK_ROWS", block_rows)
    monkeypatch.setattr(linear, "CACHE_CELLS", 40)
    model = Ridge().fit(form(CELLS), Y[:, :n_outputs])
    weights = np.arange(1.0, 10)
    e = sb.explain(model, form(CELLS), sb.Marginal(form(CELLS[:9]), weights))
    centred = CELLS - np.average(CELLS[:9], axis=0, weights=weights)
    expected = centred[:, :, None] * np.atleast_2d(model.coef_).T
    assert e.method == "linear" and e.values.flags.writeable
    np.testing.assert_allclose(np.atleast_3d(e.values), expected, atol=1e-12)
    np.testing.assert_array_equal(e.data, CELLS)
    assert e.stderr.shape == e.shape and e.stderr.flags.writeable and not e.stderr.any()


@each_form
def test_a_feature_of_no_effect_gets_zero_with_no_sign(form):
    model = Lasso(alpha=100).fit(form(CELLS), Y[:, 0])
    assert not np.signbit(sb.explain(model, form(CELLS)).values).any()


@pytest.mark.parametrize("form", ["array", "frame"])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
@pytest.mark.parametrize("how", ["read", "called", "paths", "pipeline"])
def test_rows_that_skip_alignment_get_the_same_result(form, dtype, how, monkeypatch):
    table = FORMS[form]((10 * CELLS).astype(dtype))
    model = DecisionTreeRegressor(max_depth=4, random_state=0)
    model = make_pipeline(StandardScaler(), model) if how == "pipeline" else model
    model.fit(table, Y)
    background = sb.TreePaths() if how == "paths" else table[:5]
    arguments = model.predict if how == "called" else model, table[40:43], background
    quick = sb.explain(*arguments)
    monkeypatch.setattr(tables, "matched_rows", lambda *_: None)
    assert_same(quick, sb.explain(*arguments))


def overwrite(table):
    if sparse.issparse(table):
        table.data[:] = 9
    elif isinstance(table, pd.DataFrame):
        table.iloc[:] = 9.0
    else:
        table[:] = 9


@each_form
def test_later_edits_reach_neither_a_result_nor_an_explainer(form):
    rows, background = form(CELLS), form(CELLS[:9])
    explainer = sb.Explainer(Ridge().fit(rows, Y), background)
    first, second = explainer(rows), explainer(rows)
    values = first.values.copy()
    for table in (rows, background, second.data, second.values):
        overwrite(table)
    second.data.columns.name = "renamed"
    for e in (first, explainer(form(CELLS))):
        np.testing.assert_array_equal(e.data, CELLS)
        np.testing.assert_array_equal(e.values, values)
        assert e.data.columns.name is None


@each_form
def test_renaming_a_results_column_in_place_renames_no_other(form):
    rows = form(CELLS)
    model = Ridge().fit(rows, Y)
    e = sb.explain(model, rows)
    names = e.feature_names
    by_hand = sb.Explanation(e.values, e.base_values, e.predictions, CELLS)
    for table in (e.data, by_hand.data):
        with contextlib.suppress(ValueError):  # The newest pandas refuses this.
            table.columns.values[0] = "age"
    assert sb.explain(model, rows).feature_names == names
    assert sb.explain(model, form(CELLS)).feature_names == names


def test_a_subclass_of_a_linear_model_still_gets_its_frame():
    class FillsGaps(Ridge):
        def _decision_function(self, X):
            return super()._decision_function(X.fillna(0))

    table = FORMS["frame"](CELLS)
    e = sb.explain(FillsGaps().fit(table, Y), table)
    np.testing.assert_allclose(
        e.values, sb.explain(Ridge().fit(table, Y), table).values
    )


@each_form
@pytest.mark.parametrize("options", [{}, {"method": "permutation"}, {"tol": 0.1}])
def test_a_model_that_overwrites_its_input_spoils_nothing(form, options):
    def model(rows):
        first = (rows.toarray() if sparse.issparse(rows) else np.array(rows))[:, 0]
        overwrite(rows)
        return first

    e = sb.explain(model, form(CELLS[:3]), form(CELLS[:9]), **options)
    np.testing.assert_array_equal(e.data, CELLS[:3])
    np.testing.assert_allclose(e.values[:, 0], CELLS[:3, 0] - CELLS[:9, 0].mean())


def reloaded(e, folder):
    sb.save(e, folder / "e.shapbook")
    return sb.load(folder / "e.shapbook")


USES = {
    "pickle": lambda e, _: pickle.loads(pickle.dumps(e)),
    "copy": lambda e, _: copy.copy(e),
    "deepcopy": lambda e, _: copy.deepcopy(e),
    "replace": lambda e, _: dataclasses.replace(e),
    "asdict": lambda e, _: sb.Explanation(**dataclasses.asdict(e)),
    "slice": lambda e, _: e[:],
    "save": reloaded,
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_sparse_rows_are_made_dense_only_when_read(use, tmp_path, monkeypatch):
    rows = sparse.csr_matrix(CELLS)
    with monkeypatch.context() as patch:
        patch.setattr(sparse_inputs, "_to_dense", None)
        e = sb.explain(Ridge().fit(rows, Y), rows)
        assert "data" in dir(e)
        assert len(e) == len(CELLS) and e.shape == (*CELLS.shape, 3)
    np.testing.assert_array_equal(use(e, tmp_path).data, CELLS)
    assert e.data is e.data
    assert b"Deferred" not in pickle.dumps(sb.explain(Ridge().fit(rows, Y), rows))


@each_form
def test_values_in_any_layout_can_be_saved_and_selected(form, tmp_path):
    e = sb.explain(Ridge().fit(form(CELLS), Y), form(CELLS))
    assert_same(reloaded(e, tmp_path), e)
    np.testing.assert_array_equal(e[[3, 1], :, 2].values, e.values[[3, 1], :, 2])
    np.testing.assert_array_equal(e.to_frame().iloc[:, 4], e.values[:, 1, 1])


class Reversed(Ridge):
    """Looks like a Ridge to the adapter, and uses its coefficients in reverse."""

    def _decision_function(self, X):
        if isinstance(X, pd.DataFrame):
            X = X.to_numpy()
        return X @ self.coef_[::-1] + self.intercept_


@each_form
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_wrong_coefficients_that_no_real_row_shows_are_caught(form, unit):
    table = form(unit * (CELLS + CELLS[:, ::-1]))
    model = Reversed().fit(form(CELLS), Y[:, 0])
    model.coef_ /= unit
    with pytest.raises(ValueError, match="for a masked row"):
        sb.explain(model, table, method="linear")


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_trial_row_overflows_no_link(unit):
    model = PoissonRegressor().fit(CELLS, np.abs(Y[:, 0]))
    model.intercept_ -= 1e5 * model.coef_.sum()
    model.coef_ /= unit
    assert sb.explain(model, unit * (CELLS + 1e5)).method == "linear"


@pytest.mark.parametrize(
    "dtypes", [{}, {"a": int, "c": bool}, "float32", {"a": "Float64"}]
)
@pytest.mark.parametrize("output", ["raw", "probability"])
def test_a_linear_model_gives_its_own_answers_for_a_frame(dtypes, output):
    table = FORMS["frame"](CELLS).astype(dtypes)
    model = LogisticRegression().fit(table, Y[:, 0] > 5)
    e = sb.explain(model, table, table[:5], output=output)
    expected = model.decision_function(table)
    if output == "probability":
        expected = model.predict_proba(table)[:, 1]
    np.testing.assert_array_equal(e.predictions, expected)
    assert list(model.feature_names_in_) == NAMES
    with pytest.raises(ValueError, match="NaN"):
        sb.explain(model, table.assign(g=np.nan), table[:5])


@pytest.mark.parametrize("form", ["array", "frame"])
@pytest.mark.parametrize(("bad", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_large_table_is_still_searched_for_gaps(form, bad, message, monkeypatch):
    monkeypatch.setattr(array_calls, "SCRATCH_CELLS", 10)
    form = FORMS[form]
    model = Ridge().fit(form(CELLS), Y)
    e = sb.explain(model, form(CELLS))
    np.testing.assert_allclose(e.predictions, model.predict(form(CELLS)))
    assert not get_config()["assume_finite"]
    cells = CELLS.copy()
    cells[-1, -1] = bad
    with pytest.raises(ValueError, match=f"Input X contains {message}"):
        sb.explain(model, form(cells), form(CELLS))


def test_the_zeros_of_stderr_are_an_ordinary_array():
    e = sb.explain(Ridge().fit(CELLS, Y), CELLS)
    e.stderr[0] = 1
    assert e.stderr.sum() == e.stderr[0].size and (e * 2).stderr.max() == 2
    by_hand = sb.Explanation(e.values, e.base_values, e.predictions, e.data)
    assert type(by_hand.stderr) is np.ndarray and by_hand.stderr.shape == e.shape


def test_only_a_run_that_may_be_long_is_watched(monkeypatch, capsys):
    started = []
    start = threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda t: started.append(start(t)))
    model = Ridge().fit(CELLS, Y)
    sb.explain(model, CELLS)
    assert not started
    sb.explain(model.predict, CELLS[:1], CELLS[:2])
    assert started
    sb.explain(model, CELLS, progress=True)
    assert "Explaining" in "".join(capsys.readouterr())


def test_rows_far_from_the_background_get_their_own_margin():
    model = Ridge().fit(CELLS, Y)
    e = sb.explain(model, 1e9 * CELLS, CELLS[:5])
    assert e.method == "linear"
    np.testing.assert_allclose(e.values.sum(axis=1) + e.base_values, e.predictions)
