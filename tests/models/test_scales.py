"""Each kind of model is called on the right scale, and its answer is checked."""

import pickle
from itertools import count

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit, softmax
from sklearn import ensemble, linear_model, multiclass, multioutput, svm
from sklearn.cluster import KMeans
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shapbook as sb
from shapbook.models import Linear, Link, Trees
from shapbook.models.predictor import Predictor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(120, 3)), columns=list("abc"))
AMOUNT = np.exp(X.a / 2 + X.b / 4).to_numpy()
TWO, THREE = (AMOUNT > 1) * 1, np.digitize(AMOUNT, [0.8, 1.2])
QUIET = {"iterations": 4, "verbose": False, "allow_writing_files": False}
ADDING = {
    "logistic": linear_model.LogisticRegression,
    "boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=4),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(max_iter=4),
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=4),
    "lightgbm": lambda: lightgbm.LGBMClassifier(n_estimators=4, verbose=-1),
    "catboost": lambda: catboost.CatBoostClassifier(**QUIET),
    "pipeline": lambda: make_pipeline(StandardScaler(), ADDING["xgboost"]()),
    "search": lambda: GridSearchCV(ADDING["lightgbm"](), {"max_depth": [2]}, cv=2),
}


def forms(model):
    yield model
    if isinstance(model, xgboost.XGBModel):
        yield model.get_booster()
    if isinstance(model, lightgbm.LGBMModel):
        yield model.booster_


@pytest.mark.parametrize("name", ADDING)
@pytest.mark.parametrize("target", [TWO, THREE], ids=["binary", "multiclass"])
def test_classifiers_that_add_up(name, target):
    model, binary = ADDING[name]().fit(X, target), target is TWO
    truth = model.predict_proba(X)[:, int(binary) :]
    for form in forms(model):
        raw, probability = Predictor(form), Predictor(form, "probability")
        scores, outputs = raw(X)
        linked = expit(scores) if binary else softmax(scores, axis=1)
        np.testing.assert_allclose(linked, truth, atol=1e-6)
        np.testing.assert_allclose(
            pickle.loads(pickle.dumps(probability))(X).numbers, truth, atol=1e-6
        )
        assert raw.scale.label == ("log-odds" if binary else "softmax score")
        assert outputs == (["y0"] if binary else ["0", "1", "2"])
        link, part = probability.structure()
        assert isinstance(part, Trees | Linear) and type(part) is type(raw.structure())
        np.testing.assert_allclose(link(scores), truth, atol=1e-6)
        assert raw.columns == list("abc")
        with pytest.raises(ValueError, match="output='prediction'"):
            Predictor(model, "prediction")


@pytest.mark.parametrize(
    "model",
    [
        linear_model.GammaRegressor(),
        ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=4),
        xgboost.XGBRegressor(objective="reg:tweedie", n_estimators=4),
        lightgbm.LGBMRegressor(objective="poisson", n_estimators=4, verbose=-1),
        catboost.CatBoostRegressor(loss_function="Tweedie:variance_power=1.5", **QUIET),
    ],
    ids=lambda model: type(model).__name__,
)
def test_regressors_with_a_log_link(model):
    truth = model.fit(X, AMOUNT).predict(X)[:, None]
    for form in forms(model):
        assert Predictor(form).scale.label == "log-mean"
        np.testing.assert_allclose(np.exp(Predictor(form)(X).numbers), truth, rtol=1e-5)
        np.testing.assert_allclose(
            Predictor(form, "prediction")(X).numbers, truth, rtol=1e-6
        )
        with pytest.raises(ValueError, match="output='probability'"):
            Predictor(form, "probability")


@pytest.mark.parametrize(
    "model",
    [
        MLPClassifier(max_iter=5),
        multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
        multioutput.ClassifierChain(linear_model.LogisticRegression()),
        multioutput.MultiOutputClassifier(linear_model.LogisticRegression()),
        KNeighborsClassifier(),
        xgboost.XGBClassifier(n_estimators=4),
    ],
    ids=lambda model: type(model).__name__,
)
def test_two_labels_are_not_two_classes(model):
    truth = model.fit(X, np.c_[TWO, X.c > 0]).predict_proba(X)
    if isinstance(truth, list):
        truth = np.column_stack([part[:, 1] for part in truth])
    predictor = Predictor(model, "probability")
    np.testing.assert_allclose(predictor(X).numbers, truth, atol=1e-6)
    assert predictor(X).outputs == ["y0", "y1"]


def test_classifiers_without_probabilities():
    pairs = Predictor(svm.SVC(decision_function_shape="ovo").fit(X, THREE))
    assert pairs(X).outputs == ["0 vs 1", "0 vs 2", "1 vs 2"]
    voters = [("only", KNeighborsClassifier())]
    hard = ensemble.VotingClassifier(voters).fit(X, np.array(["no", "yes"])[TWO])
    np.testing.assert_array_equal(
        Predictor(hard)(X).numbers[:, 0], hard.predict(X) == "yes"
    )


@pytest.mark.parametrize("name", ADDING)
def test_an_unfitted_model_is_refused(name):
    with pytest.raises(ValueError, match="fitted"):
        Predictor(ADDING[name]())


@pytest.mark.parametrize(
    "model", [None, "model.pkl", X, svm.SVC, KMeans(2, n_init=1).fit(X)], ids=type
)
def test_what_is_no_model_is_refused(model):
    with pytest.raises(TypeError, match="model|function"):
        Predictor(model)


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ([1, np.nan, 3], "NaN"),
        ([1, None, 3], "NaN"),
        (pd.array([1, None, 3], dtype="Int64"), "NaN"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), "NaN"),
        ([1, -np.inf, 3], "infinity"),
        ([1, 2], "shape"),
        (7, "shape"),
        (np.ones((3, 2, 2)), "shape"),
        (np.ones((3, 0)), "shape"),
        (None, "numbers"),
        (["1", "2", "3"], "numbers"),
        (pd.Series(["1", "2", "3"], dtype=object), "numbers"),
        (np.ones(3) * 1j, "numbers"),
    ],
)
def test_bad_answers_are_named(answer, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        Predictor(lambda table: answer)(X[:3])


def test_a_reused_buffer_does_not_change_earlier_answers():
    buffer = np.empty(3)
    predictor = Predictor(lambda table: np.multiply(table[:, 0], 2, out=buffer))
    first, _ = predictor(np.ones((3, 1))), predictor(np.zeros((3, 1)))
    assert first.numbers.tolist() == [[2], [2], [2]]


def test_a_predictor_learns_nothing_from_its_answers():
    predictor = Predictor(lambda table: table)
    assert predictor(X[["b", "a"]]).outputs == ["b", "a"]
    assert predictor(X).outputs == ["a", "b", "c"]
    with pytest.raises(ValueError, match="3 outputs a row, after 2"):
        predictor(X, n_outputs=2)


class Fixed(sb.Masker):
    def fill(self, row, present):
        return X[:2]


@pytest.mark.parametrize("background", [X[:2], Fixed()], ids=["plain", "custom"])
@pytest.mark.parametrize("honest", [1, 2, 3])
def test_a_model_that_changes_its_number_of_outputs(background, honest):
    calls = count()

    def model(table):
        return table if next(calls) < honest else table.a

    with pytest.raises(ValueError, match="same number every time"):
        sb.explain(model, X[-3:], background)


def test_a_vote_is_a_weighted_sum_of_parts():
    ridge = make_pipeline(StandardScaler(), linear_model.Ridge())
    members = [("a", ridge), ("b", "drop"), ("c", ensemble.ExtraTreesRegressor(2))]
    vote = ensemble.VotingRegressor(members, weights=[1, 5, 3]).fit(X, AMOUNT)
    weights, (line, trees), _ = Predictor(vote).structure()
    assert (type(line), type(trees)) == (Linear, Trees)
    assert (line.steps, trees.steps) == ((vote.estimators_[0][0],), ())
    np.testing.assert_allclose(vote.transform(X) @ weights, vote.predict(X))


def test_a_function_called_a_probability_must_give_one():
    with pytest.raises(ValueError, match="outside 0 to 1"):
        Predictor(lambda table: table.a, "probability")(X)


def test_another_output_of_a_predictor_is_like_a_new_predictor():
    model = linear_model.LogisticRegression().fit(X, THREE)
    raw = Predictor(model)
    assert isinstance(raw.structure(), Linear)
    probability = raw.with_output("probability")
    np.testing.assert_array_equal(probability(X).numbers, model.predict_proba(X))
    np.testing.assert_array_equal(raw(X).numbers, model.decision_function(X))
    assert probability.scales is raw.scales and not probability.is_raw
    assert isinstance(probability.structure(), Link)
    with pytest.raises(ValueError, match="has no output='prediction'"):
        raw.with_output("prediction")
    with pytest.raises(ValueError, match="must be one of"):
        raw.with_output("odds")
