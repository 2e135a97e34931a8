"""What a model's outputs are taken for: amounts, classes, labels or targets."""

from types import SimpleNamespace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import shapbook as sb
from shapbook.methods.target_order import better_order

N = 80
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(N, 3)), columns=["a", "b", "c"])
ROWS = X[:4]
BACKGROUND = X[-20:]
TARGETS = pd.DataFrame({"price": 500 + 90 * X["a"], "rooms": 3 + X["b"]})
TARGETS += RNG.normal(size=(N, 2)) / 3
TWO = (X["a"] > 0).astype(int)
THREE = np.digitize(X["a"], [-0.5, 0.5])
LABELS = np.c_[TWO, X["b"] > 0]


class Network:
    """As in skorch, `predict_proba` is whatever the network puts out."""

    def __init__(self, forward):
        self.forward_function = forward

    def fit(self, X, y):
        return self

    def predict(self, X):
        return self.forward_function(X)

    def predict_proba(self, X):
        return self.forward_function(X)

    def __sklearn_is_fitted__(self):
        return True


class Tagged(Network, RegressorMixin, BaseEstimator): ...


class MixinLast(Network, BaseEstimator, RegressorMixin): ...


class Declared(Network):
    _estimator_type = "regressor"
    classes_ = np.array([0, 1])


@pytest.mark.parametrize("kind", [Tagged, MixinLast, Declared])
@pytest.mark.parametrize("targets", [["price"], ["price", "rooms"]])
def test_a_regressor_with_predict_proba(kind, targets):
    ridge = Ridge().fit(X, TARGETS[targets])
    e = sb.explain(kind(ridge.predict), ROWS, BACKGROUND)
    expected = ridge.predict(ROWS).reshape(4, -1)
    assert e.scale == "prediction" and "output" not in e.details
    np.testing.assert_allclose(e.predictions.reshape(4, -1), expected)
    loss = sb.explain_loss(kind(ridge.predict), ROWS, TARGETS[targets][:4], BACKGROUND)
    errors = expected - TARGETS[targets][:4].to_numpy()
    np.testing.assert_allclose(loss.predictions, (errors**2).mean(axis=1))


@pytest.mark.parametrize(
    ("forward", "cause"),
    [
        (Ridge().fit(X, TARGETS).predict, "outside 0 to 1"),
        (lambda t: 1 / (1 + np.exp(-t.to_numpy()[:, :2])), "do not add up to 1"),
    ],
)
def test_a_predict_proba_that_is_not_of_two_classes_is_refused(forward, cause):
    with pytest.raises(ValueError, match=cause):
        sb.explain(Network(forward), ROWS, BACKGROUND)
    e = sb.explain(Network(forward).predict_proba, ROWS, BACKGROUND)
    np.testing.assert_allclose(e.predictions, forward(ROWS))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        MLPClassifier([3], max_iter=5, random_state=0),
        OneVsRestClassifier(LogisticRegression()),
        MultiOutputClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression()),
        RandomForestClassifier(3, random_state=0),
        KNeighborsClassifier(),
        RidgeClassifier(),
        RFE(RidgeClassifier(), n_features_to_select=2),
        make_pipeline(StandardScaler(), RidgeClassifier()),
        xgboost.XGBClassifier(n_estimators=2),
        CatBoostClassifier(
            2, loss_function="MultiLogloss", verbose=0, allow_writing_files=False
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_two_labels_are_not_two_classes(model):
    e = sb.explain(model.fit(X, LABELS), ROWS, BACKGROUND, method="exact")
    assert e.values.shape == (4, 3, 2)
    assert not {"output", "other_class"} & e.details.keys()


class Service:
    """A wrapper that offers only `predict`."""

    def __init__(self, model, answer=lambda model, X: model.predict(X)):
        self.parts = {"model": model}
        self.answer = answer

    def predict(self, X):
        return self.answer(self.parts["model"], X)


class PyFuncModel:
    """The part of MLflow's class that we use. A custom model shows no raw one."""

    __module__ = "mlflow.pyfunc"

    def __init__(self, model, predict_fn="predict", custom=False):
        self._custom = custom
        self._model_impl = model
        self._predict_fn = getattr(model, predict_fn)
        flavors = {"python_function": {"predict_fn": predict_fn}}
        self.metadata = SimpleNamespace(flavors=flavors, get_input_schema=lambda: None)

    def predict(self, data):
        return self._predict_fn(data)

    def get_raw_model(self):
        if self._custom:
            raise NotImplementedError
        return self._model_impl


@pytest.mark.parametrize("y", [TWO, TWO > 0, THREE + 1, THREE * 1.0])
@pytest.mark.parametrize(
    "wrap",
    [Service, PyFuncModel, lambda model: PyFuncModel(Service(model), custom=True)],
)
def test_a_wrapper_that_gives_labels_is_refused(wrap, y):
    model = wrap(make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y))
    with pytest.raises(TypeError, match="class labels"):
        sb.explain(model, ROWS, BACKGROUND)
    with pytest.raises(TypeError, match="class labels"):
        sb.explain_loss(model, ROWS, y[:4], BACKGROUND)
    e = sb.explain(model.predict, ROWS, BACKGROUND)
    np.testing.assert_allclose(e.predictions, model.predict(ROWS))


def test_other_labels_from_mlflow_are_refused():
    hidden = SimpleNamespace(predict=lambda t: (t["a"] > 0).astype(int))
    for model in [
        PyFuncModel(hidden, custom=True),
        PyFuncModel(LogisticRegression().fit(X, TWO * 1.0)),
        PyFuncModel(IsolationForest(n_estimators=2).fit(X)),
    ]:
        with pytest.raises(TypeError, match="class labels"):
            sb.explain(model, ROWS, BACKGROUND)


def test_a_classifier_with_only_predict_is_refused():
    class Rule(ClassifierMixin):
        def predict(self, X):
            return np.digitize(X["a"], [-0.5, 0.5])

    with pytest.raises(TypeError, match="classifier with no scores"):
        sb.explain(Rule(), ROWS, BACKGROUND)
    e = sb.explain(lambda t: Rule().predict(t) == 1, ROWS, BACKGROUND)
    assert e.predictions.tolist() == (THREE[:4] == 1).tolist()


def test_wrappers_that_give_numbers_are_explained():
    logistic = LogisticRegression().fit(X, TWO)
    tree = DecisionTreeClassifier().fit(X, TWO)
    ridge = Ridge().fit(X, TWO)
    rounded = Service(ridge, lambda m, t: m.predict(t).clip(0, 1).round().astype(int))
    for model in [
        Service(logistic, lambda m, t: (600 + 20 * m.decision_function(t)).astype(int)),
        Service(tree, lambda m, t: m.predict_proba(t)[:, 1]),
        PyFuncModel(ridge),
        PyFuncModel(rounded, custom=True),
        PyFuncModel(logistic, "predict_proba"),
    ]:
        e = sb.explain(model, ROWS, BACKGROUND)
        np.testing.assert_allclose(e.predictions, model.predict(ROWS))


def test_an_mlflow_model_gets_the_columns_of_the_model_inside():
    inside = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(X, TARGETS["price"])
    e = sb.explain(PyFuncModel(inside), ROWS.iloc[:, ::-1], BACKGROUND.iloc[:, ::-1])
    np.testing.assert_allclose(e.predictions, inside.predict(ROWS))


def test_a_booster_that_keeps_its_init_score():
    def trained(start=None, **options):
        data = lightgbm.Dataset(X, TARGETS["rooms"], init_score=start)
        return lightgbm.train(
            {"verbose": -1}, data, 2, keep_training_booster=True, **options
        )

    y = TARGETS["rooms"][:4]
    booster = trained(X["b"])
    with pytest.raises(ValueError, match="fitted with an init_score"):
        sb.explain_loss(booster, ROWS, y, BACKGROUND)

    def advised(table):
        return booster.predict(table[X.columns], raw_score=True) + table["init_score"]

    table = X.assign(init_score=X["b"])
    e = sb.explain_loss(advised, table, TARGETS["rooms"], table[:1])
    assert e.predictions.mean() == pytest.approx(booster.eval_train()[0][2], rel=1e-5)
    continued = trained(init_model=trained())
    e = sb.explain_loss(continued, ROWS, y, BACKGROUND, method="exact")
    np.testing.assert_allclose(e.predictions, (continued.predict(ROWS) - y) ** 2)


def largest_error(y, predictions):
    return np.abs(y - predictions).max(axis=1)


@pytest.mark.parametrize("loss", ["auto", "absolute_error", largest_error])
@pytest.mark.parametrize("rows", [1, 4, N])
@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
def test_swapped_targets_are_refused(form, rows, loss):
    model = Ridge(0.01).fit(X, TARGETS)
    y = TARGETS[:rows]
    with pytest.raises(ValueError, match="far better in the order"):
        sb.explain_loss(model, X[:rows], form(y.iloc[:, ::-1]), BACKGROUND, loss=loss)
    e = sb.explain_loss(model, X[:rows], form(y), BACKGROUND, loss=loss)
    assert e.predictions.max() < 2


def test_names_settle_the_order_of_targets():
    ridge = Ridge().fit(X, TARGETS)
    for names in (["price", "rooms"], ["rooms", "price"]):  # The second fits badly.

        def model(table, names=names):
            return pd.DataFrame(ridge.predict(table), columns=names)

        expected = largest_error(TARGETS[names].to_numpy(), ridge.predict(X))
        y = TARGETS.iloc[:, ::-1]
        e = sb.explain_loss(model, X, y, BACKGROUND[:1], loss=largest_error)
        np.testing.assert_allclose(e.predictions, expected)


def test_a_loss_may_take_its_targets_in_its_own_order():
    def crossed(y, predictions):
        return largest_error(y[:, ::-1], predictions)

    model = Ridge().fit(X, TARGETS)
    e = sb.explain_loss(model, X, TARGETS.iloc[:, ::-1], BACKGROUND[:1], loss=crossed)
    expected = largest_error(TARGETS.to_numpy(), model.predict(X))
    np.testing.assert_allclose(e.predictions, expected)


@pytest.mark.parametrize("rows", [1, 2, 5, 30])
@pytest.mark.parametrize("targets", [2, 5, 50])
def test_noise_is_not_taken_for_a_swap(targets, rows):
    rng = np.random.default_rng(targets * rows)
    for noise in np.geomspace(0.1, 10, 60):
        predictions = rng.normal(size=(rows, targets))
        y = predictions + noise * rng.standard_t(3, size=(rows, targets))
        assert better_order(y, predictions) is None
        assert better_order(y.round(), predictions.round()) is None


def test_misclassified_rows_are_not_taken_for_a_swap():
    one_hot = np.eye(2)[TWO]
    assert better_order(one_hot, 1 - one_hot) is None


def test_a_swap_is_found_among_many_targets():
    predictions = RNG.normal(size=(40, 300)) * np.geomspace(1, 1e6, 300)
    y = predictions * (1 + RNG.normal(size=(40, 300)) / 4)
    order = np.arange(300)
    order[[3, 4, 9]] = 4, 9, 3
    better = better_order(y[:, order], predictions)
    assert order[better].tolist() == list(range(300))
