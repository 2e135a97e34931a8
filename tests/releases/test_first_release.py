"""The two promises: a release's programs keep running, and what it stored opens."""

import io
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from release_program import X, arguments, game, product, rows_for

import shapbook as sb

DATA = Path(__file__).parents[1] / "data"
# The classes that a pickle may name. Their modules can move only with a migration.
PICKLED = {
    "explainer": "Explainer",
    "explanation": "Explanation",
    "masking.background": "Masker Marginal Baseline TreePaths",
    "masking.conditional": "Conditional",
    "masking.gaussian": "Gaussian",
    "masking.linked": "Linked",
}
# What an Explainer of release 0.1.0 could hold, besides public classes.
PREPARED = {
    "grouping.groups": "Players",
    "masking.gaussian": "_Ranked _Standard",
    "methods.blackbox": "MarginalJob",
    "methods.choosing": "Effort",
    "methods.linear": "LinearMethod",
    "methods.masked": "MaskedJob",
    "methods.problem": "Problem",
    "methods.results": "Structural",
    "models": "Predictor",
    "tables.mixing": "Layout",
    "trees.deep": "Deep",
    "trees.ensemble": "Ensemble",
    "trees.method": "TreeMethod",
    "trees.paths": "Paths",
    "trees.readers.catboost": "_encode",
    "trees.readers.lightgbm": "_encode",
    "trees.readers.sklearn": "_encode _encode_histogram",
    "trees.readers.xgboost": "_encode",
    "trees.tables": "Tables",
    "trees.twigs": "Plan",
}
# Those of them that were NamedTuples, with their numbers of fields.
TUPLES = {"Players": 3, "Plan": 5}
CASES = arguments()
pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning"
)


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


class Slotted(sb.Marginal):
    __slots__ = ("note",)


def test_a_subclass_of_a_masker_is_pickled_whole():
    masker = Slotted(X)
    masker.note = "kept"
    again = pickle.loads(pickle.dumps(masker))
    assert again.note == "kept"
    assert again.fill(X[:1], [])[0].equals(masker.fill(X[:1], [])[0])


class SlottedExplainer(sb.Explainer):
    __slots__ = ("note",)


def test_a_subclass_of_explainer_is_pickled_whole():
    explainer = SlottedExplainer(product, X)
    explainer.note = "kept"
    again = pickle.loads(pickle.dumps(explainer))
    assert again.note == "kept"
    np.testing.assert_array_equal(again(X[:2]).values, explainer(X[:2]).values)


def test_a_retired_class_says_so():
    with pytest.raises(AttributeError, match="has moved"):
        sb.models.Predictor(product).ask(X)


class Noting(pickle.Unpickler):
    """Notes the names of ours that a pickle holds."""

    def find_class(self, module, name):
        if module.startswith("shapbook."):
            self.names.add((module.removeprefix("shapbook."), name))
        return super().find_class(module, name)


@pytest.mark.parametrize("name", CASES)
def test_a_pickle_names_nothing_but_public_classes(name):
    model, background, options = CASES[name]
    explainer = sb.Explainer(model, background, **options)
    e = explainer(rows_for(name))
    old = stored("explainers")[name]
    reader = Noting(io.BytesIO(pickle.dumps([explainer, e, old])))
    reader.names = set()
    reader.load()
    assert ("explainer", "Explainer") in reader.names
    assert [n for m, n in reader.names if n not in PICKLED.get(m, "").split()] == []


def as_the_release_pickled(path, name):
    """The opcodes for an object of this name, in the form that the release gave it."""
    reference = pickle.GLOBAL + f"shapbook.{path}\n{name}\n".encode()
    if name.startswith("_encode"):  # A function.
        return reference
    if name in TUPLES:
        fields = pickle.MARK + pickle.NONE * TUPLES[name] + pickle.TUPLE
        return reference + fields + pickle.NEWOBJ
    attribute = pickle.UNICODE + b"attribute_of_the_release\n" + pickle.NONE
    state = pickle.EMPTY_DICT + attribute + pickle.SETITEM
    return reference + pickle.EMPTY_TUPLE + pickle.NEWOBJ + state + pickle.BUILD


def test_all_that_the_release_could_pickle_still_unpickles():
    """In a fresh process, where no earlier import can have helped.

    A real class that has one of these names must accept the old state too. If a change
    to it fails here, rename the class, and a placeholder takes the name.
    """
    stream = b"".join(
        as_the_release_pickled(path, name)
        for path, names in PREPARED.items()
        for name in names.split()
    )
    script = f"import pickle; pickle.loads({stream + pickle.STOP!r})"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=DATA.parent.parent)


def test_no_module_for_old_pickles_hides_a_real_one():
    package = Path(sb.__file__).parent
    made_up = [
        package.joinpath(*name.split(".")[1:])
        for name, module in sys.modules.items()
        if name.startswith("shapbook.") and module.__spec__ is None
    ]
    assert package / "trees" / "twigs" in made_up
    for path in made_up:
        assert not path.with_suffix(".py").exists()
        assert not (path / "__init__.py").exists()


def test_a_pickled_game_from_a_table_has_its_worths():
    old = stored("game")
    for again in (old, pickle.loads(pickle.dumps(old))):
        assert sb.shapley(again).to_dict() == {"Ann": 4, "Ben": 6}
        assert again.players == game().players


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
    """tests/sharing/test_storage.py checks its every field."""
    e = sb.load(DATA / "version1.shapbook")
    assert len(sb.reasons(e[:, :, 0] if e.output_names else e, k=1))
    sb.save(e, tmp_path / "again.shapbook")
    pd.testing.assert_frame_equal(
        sb.load(tmp_path / "again.shapbook").to_frame(), e.to_frame()
    )
