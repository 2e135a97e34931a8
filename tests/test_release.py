"""The two promises: a release's programs keep running, and what it stored opens."""

import pickle
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from release_program import X, arguments, product, rows_for

import shapbook as sb

DATA = Path(__file__).parent / "data"
MODULES = {
    "datasets": "penguins",
    "explainer": "Explainer explain",
    "explanation": "Explanation",
    "games.axioms": "banzhaf check_axioms",
    "games.exact": "shapley",
    "games.game": "Game",
    "games.sampling": "sample_shapley",
    "grouping.clustering": "correlated_groups",
    "grouping.owen": "owen",
    "masking.background": "Masker Marginal Baseline TreePaths",
    "masking.conditional": "Conditional",
    "masking.gaussian": "Gaussian",
    "masking.linked": "Linked",
    "plots": "waterfall force bar beeswarm scatter heatmap dendrogram",
    "plots.clusters": "dendrogram",
    "plots.effect": "scatter",
    "plots.one_row": "waterfall force",
    "plots.summary": "bar beeswarm heatmap",
    "running.cluster": "explain_dask",
    "sharing.reasons": "reasons",
    "sharing.report": "report",
    "sharing.shap_bridge": "to_shap from_shap",
    "sharing.storage": "save load",
}
CASES = arguments()
pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning"
)


@pytest.mark.parametrize("path", MODULES)
def test_public_names_keep_their_modules(path):
    module, top = import_module(f"shapbook.{path}"), path.partition(".")[0]
    home = getattr(sb, top) if top in ("plots", "datasets") else sb
    for name in MODULES[path].split():
        assert name in module.__all__ and name in home.__all__
        assert getattr(module, name) is getattr(home, name)


@cache
def stored(kind):
    return pickle.loads((DATA / f"release-{kind}.pickle").read_bytes())


def afresh(name):
    model, background, options = CASES[name]
    return sb.explain(model, rows_for(name), background, **options)


@pytest.mark.parametrize("name", CASES)
def test_the_program_gives_what_it_gave(name):
    old, new = stored("explanations")[name], afresh(name)
    assert (new.scale, new.groups) == (old.scale, old.groups)
    assert new.feature_names == old.feature_names
    assert old.details.keys() <= new.details.keys()
    np.testing.assert_allclose(new.predictions, old.predictions, atol=1e-9)
    same = (
        np.abs(new.values - old.values) <= 5 * np.hypot(new.stderr, old.stderr) + 1e-9
    )
    # The release gave all of an array's credit to its last column.
    assert same.all() == (name != "trees on an array")


@pytest.mark.parametrize("name", CASES)
def test_a_pickled_explainer_still_explains(name):
    explainer, new = stored("explainers")[name], afresh(name)
    for again in (explainer, pickle.loads(pickle.dumps(explainer))):
        e = again(rows_for(name))
        assert (e.method, e.details) == (new.method, new.details)
        np.testing.assert_allclose(e.values, new.values, atol=1e-9)


def test_a_pickled_explanation_is_whole(tmp_path):
    e = stored("explanations")["walks"]
    pd.testing.assert_frame_equal(e.data, X[:3], check_column_type=False)
    np.testing.assert_allclose(e.base_values + e.values.sum(axis=1), product(X[:3]))
    assert e.stderr.all() and (e.method, e.details["seed"]) == ("permutation", 7)
    sb.save(e, tmp_path / "e.shapbook")
    np.testing.assert_array_equal(
        sb.load(tmp_path / "e.shapbook")[1].values, e[1].values
    )


def test_a_version_1_file_is_of_use(tmp_path):
    """tests/test_storage.py checks its every field."""
    e = sb.load(DATA / "version1.shapbook")
    assert len(sb.reasons(e[:, :, 0] if e.output_names else e, k=1))
    sb.save(e, tmp_path / "again.shapbook")
    pd.testing.assert_frame_equal(
        sb.load(tmp_path / "again.shapbook").to_frame(), e.to_frame()
    )
