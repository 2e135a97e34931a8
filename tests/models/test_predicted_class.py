"""Each row's recorded class, against the model's own `predict`."""

import copy
import pickle
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoost, CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import ensemble, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import shapbook as sb
from shapbook.explanation import predicted_classes
from shapbook.models import predicted_class

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(90, 3)), RNG.permutation(90), [*"abc"])
SCORE = X.a + X.b + RNG.normal(size=90)
TARGETS = {2: (SCORE > 1).to_numpy(int), 3: np.digitize(SCORE, [-1, 1])}
ROWS, BACKGROUND = X[:30] * 0.9, X[-2:]
CAT = {"iterations": 5, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
Logistic = linear_model.LogisticRegression
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


class Cautious:
    """A user's own classifier, with a rule that its probabilities do not show."""

    def fit(self, X, y):
        self.inner = Logistic().fit(X, y)
        self.classes_ = self.inner.classes_
        return self

    def predict_proba(self, X):
        return self.inner.predict_proba(X)

    def predict(self, X):
        return np.where(X.c > 1, "refer", self.inner.predict(X).astype(str))


class Lowest(Logistic):
    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmin(axis=1)]


def svc():
    return SVC(probability=True, class_weight="balanced", random_state=0)


def members():
    return [("tree", DecisionTreeClassifier(max_depth=2)), ("linear", Logistic())]


# Their classes are worked out from the scores. A forest of two trees has many ties.
ARGMAX = {
    "linear": Logistic,
    "margin": LinearSVC,
    "huber": lambda: linear_model.SGDClassifier("modified_huber", random_state=0),
    "tree": lambda: DecisionTreeClassifier(min_samples_leaf=2, random_state=0),
    "forest": lambda: ensemble.RandomForestClassifier(2, random_state=0),
    "bagging": lambda: ensemble.BaggingClassifier(n_estimators=2, random_state=0),
    "ada": lambda: ensemble.AdaBoostClassifier(n_estimators=3),
    "boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=9),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(max_iter=9),
    "calibrated": lambda: CalibratedClassifierCV(LinearSVC(), cv=2),
    "vote": lambda: ensemble.VotingClassifier(members(), voting="soft"),
    "xgboost": lambda: XGBClassifier(n_estimators=3, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=9, verbose=-1, n_jobs=1),
    "catboost": lambda: CatBoostClassifier(**CAT),
}
ASKED = {
    "svc": svc,
    "hard vote": lambda: ensemble.VotingClassifier(members()),
    "pipeline": lambda: make_pipeline(StandardScaler(), svc()),
    "stack": lambda: ensemble.StackingClassifier(members(), svc(), cv=2),
    "own class": Cautious,
    "subclass": Lowest,
}


def model_classes(model, rows=ROWS):
    return [str(label) for label in np.ravel(model.predict(rows))]


def recorded(e):
    classes = predicted_classes(e)
    return None if classes is None else classes.tolist()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ARGMAX | ASKED)
def test_the_class_is_the_models_own(name, classes):
    model = (ARGMAX | ASKED)[name]().fit(X, TARGETS[classes])
    for output in ["raw", "probability"][: 1 + hasattr(model, "predict_proba")]:
        e = sb.explain(model, ROWS[:12], BACKGROUND, output=output, method="exact")
        assert recorded(e) == model_classes(model, ROWS[:12])


@pytest.mark.parametrize("labels", [[False, True], ["on", "late"], [2.0, 5.0]], ids=str)
def test_a_threshold_counts_also_if_it_is_set_later(labels):
    model = CatBoostClassifier(**CAT).fit(X, np.array(labels)[TARGETS[2]])
    explainer = sb.Explainer(model, BACKGROUND)
    before = recorded(explainer(ROWS))
    assert before == model_classes(model)
    model.set_probability_threshold(0.4)
    assert recorded(explainer(ROWS)) == model_classes(model) != before


def test_a_booster_whose_predict_cuts_its_margin_at_a_half():
    model = XGBClassifier(n_estimators=5, objective="binary:logitraw", n_jobs=1)
    e = sb.explain(model.fit(X, TARGETS[2]), X, BACKGROUND)
    assert (
        recorded(e)
        == model_classes(model, X)
        != [str(int(s > 0)) for s in e.predictions]
    )


@pytest.mark.parametrize("name", ["linear", "xgboost", "lightgbm", "catboost"])
def test_a_known_argmax_costs_no_call(name, monkeypatch):
    monkeypatch.delattr(predicted_class, "_call_predict")
    model = ARGMAX[name]().fit(X, TARGETS[2])
    assert recorded(sb.explain(model, ROWS, BACKGROUND)) == model_classes(model)


@pytest.fixture(scope="module")
def tuned():
    return FixedThresholdClassifier(Logistic(), threshold=0.1).fit(X, TARGETS[2])


def test_the_class_stays_with_its_row(tuned, tmp_path):
    e, truth = sb.explain(tuned, ROWS, BACKGROUND), np.array(model_classes(tuned))
    assert recorded(e[::-2, :1] * 100) == truth[::-2].tolist()
    assert [recorded(row)[0] for row in e] == truth.tolist()
    assert recorded(e.cohorts(ROWS.c > 0)[True]) == truth[ROWS.c > 0].tolist()
    pairs = sb.explain_interactions(tuned, ROWS, BACKGROUND)
    assert recorded(pairs[3:].explanation()) == truth[3:].tolist()
    sb.save(e, tmp_path / "e")
    sb.save(pairs, tmp_path / "pairs")
    copies = [sb.load(tmp_path / "e"), sb.load(tmp_path / "pairs").explanation()]
    copies += [pickle.loads(pickle.dumps(e)), copy.deepcopy(e)]
    with joblib.parallel_config(backend="threading"):
        copies.append(sb.explain(tuned, ROWS, BACKGROUND, n_jobs=2))
    assert all(recorded(one) == truth.tolist() for one in copies)


def test_a_text_has_its_class():
    texts = ["good film", "bad film", "dull plot", "bad plot"]
    tuned = FixedThresholdClassifier(Logistic(), threshold=0.01)
    model = make_pipeline(CountVectorizer(), tuned).fit(texts, [1, 0, 0, 0])
    (e,) = sb.explain_text(model, "bad film")
    assert e.predictions < 0.5 and recorded(e) == model_classes(model, ["bad film"])


def test_sparse_rows_have_classes():
    rows = sparse.csr_matrix(X.where(X > 0, 0).to_numpy())
    model = svc().fit(rows, TARGETS[2])
    assert recorded(sb.explain(model, rows[:9], rows[-2:])) == model_classes(
        model, rows[:9]
    )


def test_a_stopped_run_keeps_the_classes_of_its_finished_rows():
    class Stopping(Cautious):
        stop = True

        def predict_proba(self, rows):
            if self.stop and (rows.a == X.a.iloc[-3]).sum() > 1:
                raise KeyboardInterrupt
            return super().predict_proba(rows)

    model, rows = Stopping().fit(X, TARGETS[2]), X[:-2]
    with pytest.raises(KeyboardInterrupt) as stopped:
        sb.explain(model, rows, BACKGROUND)
    done = stopped.value.partial
    assert len(done) and recorded(done) == model_classes(model, done.data)
    model.stop = False
    assert recorded(stopped.value.resume()) == model_classes(model, rows)


def test_no_class_is_recorded_where_none_is_known(tuned):
    class Unfinished(Cautious):
        def predict(self, X):
            raise NotImplementedError

    y = TARGETS[2]
    models = [
        tuned.predict_proba,
        Unfinished().fit(X, y),
        CatBoost(CAT | {"loss_function": "Logloss"}).fit(X, y),
        OneVsRestClassifier(Logistic()).fit(X, (X > 0) * 1),
        DecisionTreeClassifier().fit(X, (X > 0) * 1),
        XGBClassifier(n_estimators=2, n_jobs=1).fit(X, (X[["a", "b"]] > 0) * 1),
        linear_model.LinearRegression().fit(X, y),
    ]
    for model in models:
        assert recorded(sb.explain(model, ROWS[:3], BACKGROUND)) is None, model
    e = sb.explain(tuned, ROWS, BACKGROUND)
    loss = sb.explain_loss(tuned, ROWS, y[:30], BACKGROUND)
    for other in (e - e, loss, replace(e, data=e.data[::-1])):
        assert recorded(other) is None
