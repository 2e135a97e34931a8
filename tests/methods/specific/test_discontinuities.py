"""Links and losses that jump, and leaves so large that their rounding shows."""

import numpy as np
import pandas as pd
import pytest
from brute import assert_values, brute_force
from sklearn import ensemble as en
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import FunctionTransformer

import shapbook as sb

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def data(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(600, 4)), columns=list("abcd"))
    return X, X.a * X.b + X.c + rng.normal(size=600) / 2 * (seed % 3)


X, SCORE = data(1)
ROWS, BACKGROUND = X[:10], X[-20:]


def behind(inverse, model=None):
    """A forest of whole numbers, whose predictions are tenths, behind a link."""
    model = model or en.RandomForestRegressor(10, random_state=0)
    step = FunctionTransformer(inverse_func=inverse, check_inverse=False)
    wrapped = TransformedTargetRegressor(model, transformer=step, check_inverse=False)
    return wrapped.fit(X[:200], SCORE[:200].round())


JUMPS = {
    "round": np.round,
    "floor": np.floor,
    "sign": np.sign,
    "threshold": lambda s: 1.0 * (s > 0.3),
    "bins": lambda s: np.digitize(s, [-0.7, 0.1, 1.2]),
    "tiny": lambda s: s + 1e-5 * (s >= 0.6),
    "on a curve": lambda s: np.exp(s) + (s > -0.2) / 100,
}


@pytest.mark.parametrize("name", JUMPS)
def test_a_link_that_jumps(name):
    model = behind(JUMPS[name])
    for options in ({}, {"hierarchy": [["a", "b"], ["c", "d"]]}):
        truth = brute_force(model.predict, ROWS, BACKGROUND, **options)
        assert_values(sb.explain(model, ROWS, BACKGROUND, **options), truth, 1e-10)


@pytest.mark.parametrize(
    "link",
    [np.expm1, lambda s: 10**s - 1, lambda s: s.clip(0, 1), lambda s: s + (s > 99)],
    ids=["known", "smooth", "kinks", "a jump out of reach"],
)
def test_other_links_are_still_read(link):
    model = behind(link)
    e = sb.explain(model, ROWS, BACKGROUND, method="tree")
    assert_values(e, brute_force(model.predict, ROWS, BACKGROUND), 1e-9)


@pytest.mark.parametrize(
    "link",
    [
        lambda s: s / np.abs(s).max(),
        lambda s: s - s.mean(),
        lambda s: np.minimum(s, np.quantile(s, 0.99)),
        lambda s: s + np.random.default_rng().normal(size=s.shape) / 100,
    ],
    ids=["maximum", "centre", "cap", "noise"],
)
def test_a_link_that_looks_at_its_batch_is_not_read(link):
    with pytest.raises(ValueError, match="cannot serve"):
        sb.explain(behind(link, Ridge()), ROWS[:1], BACKGROUND, method="linear")


@pytest.mark.parametrize("cut", [0.3, 0.5])
@pytest.mark.parametrize("classifies", [True, False])
def test_a_loss_that_jumps(cut, classifies):
    def cost(y, answer):
        return np.where(y > 0, 5.0 * (answer <= cut), answer > cut)

    kind = en.RandomForestClassifier if classifies else en.RandomForestRegressor
    y = (SCORE > 0) * 1
    model = kind(10, random_state=0).fit(X[:200], y[:200])
    answer = (lambda t: model.predict_proba(t)[:, 1]) if classifies else model.predict
    e = sb.explain_loss(model, ROWS, y[:10], BACKGROUND, loss=cost)
    row_loss = lambda row, answers: cost(y[row], answers[..., 0])  # noqa: E731
    assert_values(e, brute_force(answer, ROWS, BACKGROUND, loss=row_loss), 1e-10)


@pytest.mark.parametrize("seed", [3, 6, 14, 15])
def test_boosting_that_starts_from_a_chance_of_zero(seed):
    X, score = data(seed)
    start = DummyClassifier(strategy="most_frequent")
    model = en.GradientBoostingClassifier(
        init=start, n_estimators=8, max_depth=2 + seed % 4, random_state=0
    ).fit(X, np.digitize(score, [-1, 1]))
    e = sb.explain(model, X[:10], X[-20:], output="probability")
    assert_values(e, brute_force(model.predict_proba, X[:10], X[-20:]), 1e-9)

    truth = brute_force(model.decision_function, X[:10], X[-2:])
    wanted = np.stack([truth[name] for name in X], axis=1)
    sizes = np.abs(model.decision_function(X[:10]))[:, None]
    sizes = sizes + np.abs(wanted).max(axis=1, keepdims=True)
    assert (
        np.abs(sb.explain(model, X[:10], X[-2:]).values - wanted) < 1e-9 * sizes
    ).all()


def recalibrate(model, scores, chances):
    for fold in model.calibrated_classifiers_:
        for calibrator in fold.calibrators:
            calibrator.fit(scores, chances)


@pytest.mark.parametrize("edge", [0.6, 0.7])
@pytest.mark.parametrize("way", ["a cliff", "no class has a chance", "one vs rest"])
def test_an_isotonic_calibration_that_jumps_at_a_forests_answer(way, edge):
    if way == "one vs rest":  # Older releases divide by a total of 0.
        pytest.importorskip("sklearn", "1.7")
    forest = en.RandomForestClassifier(10, random_state=0)
    model = CalibratedClassifierCV(forest, method="isotonic", cv=2)
    y = np.digitize(SCORE[:200], [0] if way == "a cliff" else [-0.5, 0.5])
    model = (OneVsRestClassifier(model) if way == "one vs rest" else model).fit(
        X[:200], y
    )
    top = edge + 1e-14 if way == "a cliff" else 1
    for member in getattr(model, "estimators_", [model]):
        recalibrate(member, [0, edge, top], [0, 0, 1])

    def chances(table):
        return model.predict_proba(table)[:, int(way == "a cliff") :]

    e = sb.explain(model, ROWS, BACKGROUND, output="probability")
    assert_values(e, brute_force(chances, ROWS, BACKGROUND), 1e-9)
