"""Links, and models made of models, against brute force on their own predictions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
import statsmodels.formula.api as smf
from brute import assert_values, brute_force
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import decomposition as dec
from sklearn import ensemble as en
from sklearn import linear_model as lm
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline as pipe
from sklearn.pipeline import make_union
from sklearn.random_projection import SparseRandomProjection
from sklearn.svm import SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import shapbook as sb

pytestmark = pytest.mark.filterwarnings(
    "ignore:X does not have valid feature names",
    "ignore:The SAMME.R algorithm",
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "ignore:Probability of random projection|The number of components",
)

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(300, 5)), columns=list("ecadb"))
X["d"] = X.d.round()
SCORE = (X.a * X.b + X.c - X.d / 2 + X.e / 3 + rng.normal(size=300) / 2).to_numpy()
TWO, THREE, SIZE = (SCORE > 0) * 1, np.digitize(SCORE, [-1, 1]), np.exp(SCORE / 2)
RARE = np.where(np.arange(300) < 2, 3, THREE)
ROWS, Z, WEIGHTS = X[:3], X[-70:], np.arange(1.0, 71)


def xgb(kind=XGBClassifier, **options):
    return kind(n_estimators=8, max_depth=4, n_jobs=1, **options)


def lgb(kind=LGBMClassifier, **options):
    return kind(n_estimators=8, min_child_samples=5, verbose=-1, n_jobs=1, **options)


def cat(kind=CatBoostClassifier, **options):
    return kind(iterations=8, depth=3, verbose=0, allow_writing_files=False, **options)


def forest(kind=en.RandomForestClassifier):
    return kind(4, random_state=0)


def named(*members):
    return [(f"m{i}", member) for i, member in enumerate(members)]


def logistic():
    return pipe(pre.StandardScaler(), lm.LogisticRegression())


def soft():
    members = named(xgb(), "drop", forest(), logistic())
    return en.VotingClassifier(members, voting="soft", weights=[3, 9, 2, 1])


def calibrated(member, method):
    return CalibratedClassifierCV(member, method=method, cv=2)


def bag(kind, member=None):
    options = {"max_features": 4, "bootstrap_features": True, "max_samples": 0.4}
    return kind(member, 4, random_state=0, **options)


def stack(**options):
    members = named(xgb(), forest(), "drop", logistic(), LinearSVC())
    return en.StackingClassifier(members, cv=2, **options)


def target(member, **options):
    return TransformedTargetRegressor(member, **options)


def regressors():
    return named(lgb(LGBMRegressor), pipe(dec.PCA(3), lm.Ridge()), xgb(XGBRegressor))


CLASSIFIERS = {
    "xgboost": xgb,
    "lightgbm": lgb,
    "catboost": cat,
    "boosting": lambda: en.GradientBoostingClassifier(n_estimators=5),
    "histogram": lambda: en.HistGradientBoostingClassifier(max_iter=5),
    "logistic": logistic,
    "sgd": lambda: lm.SGDClassifier("log_loss", alpha=0.1, random_state=0),
    "huber": lambda: lm.SGDClassifier("modified_huber", alpha=0.1, random_state=0),
    "discriminant": LinearDiscriminantAnalysis,
    "soft vote": soft,
    "bagged trees": lambda: bag(en.BaggingClassifier),
    "bagged logistic": lambda: bag(en.BaggingClassifier, logistic()),
    "adaboost": lambda: en.AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=2), n_estimators=6
    ),
    "stack": stack,
    "stack, passed through": lambda: stack(
        passthrough=True, final_estimator=logistic()
    ),
    "one vs rest": lambda: OneVsRestClassifier(lgb()),
    "one vs rest, linear": lambda: OneVsRestClassifier(logistic()),
    "sigmoid": lambda: calibrated(pipe(pre.MinMaxScaler(), xgb()), "sigmoid"),
    "sigmoid, forest": lambda: calibrated(forest(), "sigmoid"),
    "sigmoid, svm": lambda: calibrated(LinearSVC(), "sigmoid"),
    "sigmoid, adaboost": lambda: calibrated(
        en.AdaBoostClassifier(n_estimators=5), "sigmoid"
    ),
    "sigmoid, vote": lambda: calibrated(soft(), "sigmoid"),
    "isotonic": lambda: calibrated(lgb(), "isotonic"),
    "isotonic, forest": lambda: calibrated(forest(), "isotonic"),
    "isotonic, linear": lambda: calibrated(logistic(), "isotonic"),
    "pca, logistic": lambda: pipe(dec.PCA(3), lm.LogisticRegression()),
}
if tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 8):
    CLASSIFIERS["temperature"] = lambda: calibrated(lgb(), "temperature")
    CLASSIFIERS["temperature, forest"] = lambda: calibrated(forest(), "temperature")
CASES = {f"{n}, 2": (make, TWO) for n, make in CLASSIFIERS.items()}
CASES |= {f"{n}, 3": (make, THREE) for n, make in CLASSIFIERS.items()}
CASES |= {
    "exponential": (lambda: en.GradientBoostingClassifier(loss="exponential"), TWO),
    "liblinear": (lambda: lm.LogisticRegression(solver="liblinear"), TWO),
    "steep sigmoid": (lambda: lgb(sigmoid=2.0), TWO),
    "lightgbm, each class": (lambda: lgb(objective="multiclassova"), THREE),
    "bagged trees, missed class": (lambda: bag(en.BaggingClassifier), RARE),
    "bagged forests, missed class": (lambda: bag(en.BaggingClassifier, forest()), RARE),
    "labels": (lambda: OneVsRestClassifier(xgb()), np.c_[TWO, THREE == 1, X.a > 0]),
    "targets": (lambda: MultiOutputClassifier(lgb()), np.c_[TWO, THREE]),
    "poisson": (lambda: xgb(XGBRegressor, objective="count:poisson"), SIZE),
    "tweedie": (lambda: cat(CatBoostRegressor, loss_function="Poisson"), SIZE),
    "gamma": (lm.GammaRegressor, SIZE),
    "square root": (lambda: lgb(LGBMRegressor, reg_sqrt=True), SIZE),
    "vote": (lambda: en.VotingRegressor(regressors(), weights=[1, 2, 3]), SIZE),
    "bagged regression": (lambda: bag(en.BaggingRegressor), SIZE),
    "bagged ridge": (lambda: bag(en.BaggingRegressor, lm.Ridge()), SIZE),
    "stacked": (
        lambda: en.StackingRegressor(regressors(), cv=2, passthrough=True),
        SIZE,
    ),
    "outputs": (lambda: MultiOutputRegressor(lgb(LGBMRegressor)), np.c_[SIZE, SCORE]),
    "log target": (
        lambda: target(xgb(XGBRegressor), func=np.log, inverse_func=np.exp),
        SIZE,
    ),
    "power target": (
        lambda: target(
            forest(en.ExtraTreesRegressor), transformer=pre.PowerTransformer()
        ),
        SIZE,
    ),
    "scaled target": (
        lambda: target(lm.Ridge(), transformer=pre.RobustScaler()),
        np.c_[SIZE, SCORE],
    ),
    "ranged target": (
        lambda: target(lgb(LGBMRegressor), transformer=pre.MinMaxScaler()),
        SIZE,
    ),
}
PROJECTIONS = {
    "pca": [pre.StandardScaler(), dec.PCA(3, whiten=True), pre.MinMaxScaler()],
    "svd": [dec.TruncatedSVD(3), SelectKBest(f_regression, k=2)],
    "ica": [dec.FastICA(3, random_state=0), pre.RobustScaler()],
    "random": [SparseRandomProjection(3, random_state=0)],
    "nested": [pipe(dec.IncrementalPCA(4), dec.PCA(2)), pre.MaxAbsScaler()],
    "squares": [pre.PolynomialFeatures(), dec.PCA(9)],
    "union": [make_union(dec.PCA(2), "drop", pre.Binarizer())],
    "branch": [
        make_column_transformer(
            (pre.OneHotEncoder(), ["d"]),
            (dec.PCA(2), ["a", "b", "e"]),
            remainder="passthrough",
        ).set_params(transformer_weights={"pca": 3})
    ],
}
CASES |= {n: (lambda s=s: pipe(*s, lm.Ridge()), SIZE) for n, s in PROJECTIONS.items()}


def answers(model):
    """The output to ask for, and the model's own function for it."""
    if not hasattr(model, "predict_proba"):
        return "prediction", model.predict

    def chances(table):
        probabilities = model.predict_proba(table)
        by_target = (
            probabilities if isinstance(probabilities, list) else [probabilities]
        )
        return np.hstack([p[:, 1:] if p.shape[1] == 2 else p for p in by_target])

    return "probability", chances


def tolerance(model):
    """XGBoost works in 32 bits."""
    return 2e-6 if b"xgboost" in pickle.dumps(model) else 1e-9


def method_of(model):
    trees = b"xgboost", b"lightgbm", b"catboost", b"sklearn.tree", b"_hist_"
    return "tree" if any(name in pickle.dumps(model) for name in trees) else "linear"


@pytest.mark.parametrize("name", CASES)
def test_each_structure_is_read_and_exact(name):
    make, y = CASES[name]
    model = make().fit(X, y)
    output, function = answers(model)
    options = {"output": output, "method": method_of(model)}
    e = sb.explain(
        model, ROWS[list("abcde")], sb.Marginal(Z[list("dbcea")], WEIGHTS), **options
    )
    assert_values(e, brute_force(function, ROWS, Z, WEIGHTS), tolerance(model))
    assert e.method == options["method"]


class Reticent(LGBMClassifier):
    """Like LightGBM 4.0, it does not tell a wrapper the names of its columns."""

    feature_names_in_ = property()


class ReticentRegressor(LGBMRegressor):
    feature_names_in_ = property()


class Numbers(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.asarray(X)


BORROWING = {
    "calibrated": lambda: calibrated(lgb(Reticent), "isotonic"),
    "target": lambda: target(lgb(ReticentRegressor), transformer=pre.MinMaxScaler()),
    "threshold": lambda: TunedThresholdClassifierCV(lgb(Reticent), cv=2),
    "nested": lambda: calibrated(OneVsRestClassifier(lgb(Reticent)), "sigmoid"),
    "second member": lambda: en.VotingClassifier(
        named(pipe(Numbers(), lm.LogisticRegression()), lgb(Reticent)), voting="soft"
    ),
}


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("name", BORROWING)
def test_a_wrapper_without_names_goes_by_those_of_its_members(name):
    model = BORROWING[name]().fit(X, TWO)
    assert not hasattr(model, "feature_names_in_")
    output, function = answers(model)
    e = sb.explain(model, ROWS[list("abcde")], Z[list("dbcea")], output=output)
    assert_values(e, brute_force(function, ROWS, Z), 1e-9)


SOME = [
    "xgboost, 3",
    "logistic, 2",
    "soft vote, 2",
    "isotonic, 3",
    "vote",
    "squares",
    "stacked",
]


@pytest.mark.parametrize("name", SOME)
def test_arrays_groups_and_hierarchies(name):
    make, y = CASES[name]
    model = make().fit(X.to_numpy(), y)
    output, predict = answers(model)
    arrays, atol = (model, ROWS.to_numpy(), Z.to_numpy()), tolerance(model)
    rows, background_rows = (
        t.set_axis([f"x{j}" for j in range(5)], axis=1) for t in (ROWS, Z)
    )
    for options in [
        {},
        {"groups": {"pair": ["x4", "x0"]}},
        {"hierarchy": [["x4", ["x0", "x1"]], ["x2", "x3"]]},
        {"groups": {"pair": ["x4", "x0"]}, "hierarchy": [["pair", "x3"], "x1", "x2"]},
    ]:
        e = sb.explain(*arrays, output=output, **options)
        truth = brute_force(
            lambda t: predict(t.to_numpy()), rows, background_rows, **options
        )
        assert_values(e, truth, atol)
        assert e.method == method_of(model)


@pytest.mark.parametrize("name", ["soft vote, 3", "isotonic, 2", "stack, 2"])
def test_a_row_depends_on_no_other_row_and_no_thread(name):
    make, y = CASES[name]
    model = make().fit(X, y)
    for options in ({}, {"budget": 900}):
        many = sb.explain(model, X[:70], Z, n_jobs=2, **options)
        one = sb.explain(model, X[41:42], Z, n_jobs=1, **options)
        np.testing.assert_allclose(one.values[0], many.values[41], 0, 1e-14)
        assert many.stderr.any() == bool(options) and many.method == "tree"


def test_an_isolation_forests_score():
    model = en.IsolationForest(n_estimators=5, random_state=0).fit(X)
    e = sb.explain(model, ROWS, Z, output="prediction", method="tree")
    assert_values(e, brute_force(model.score_samples, ROWS, Z), 1e-9)


@pytest.mark.parametrize(
    "model", [OneVsRestClassifier(LinearSVC()), stack(final_estimator=LinearSVC())]
)
def test_a_decision_function(model):
    e = sb.explain(model.fit(X, THREE), ROWS, Z, method=method_of(model))
    assert_values(e, brute_force(model.decision_function, ROWS, Z), tolerance(model))


def test_the_paths_of_a_vote_are_those_of_its_members():
    members = named(forest(en.RandomForestRegressor), lgb(LGBMRegressor))
    vote = en.VotingRegressor(members, weights=[1, 3]).fit(X, SIZE)
    e, a, b = (sb.explain(m, ROWS, sb.TreePaths()) for m in (vote, *vote.estimators_))
    np.testing.assert_allclose(e.values, (a.values + 3 * b.values) / 4, 0, 1e-12)
    np.testing.assert_allclose(e.base_values, (a.base_values + 3 * b.base_values) / 4)


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (
            en.VotingRegressor(named(lm.Ridge(), SVR(kernel="poly"))),
            SIZE,
            "its member SVR is not",
        ),
        (en.VotingClassifier(named(forest(), logistic())), TWO, "gives classes"),
        (en.AdaBoostRegressor(n_estimators=3), SIZE, "median"),
        (
            en.StackingRegressor(regressors(), DecisionTreeRegressor(), cv=2),
            SIZE,
            "stack is not linear",
        ),
        (
            pipe(pre.StandardScaler(), dec.PCA(), DecisionTreeRegressor()),
            SIZE,
            "its step PCA joins",
        ),
    ],
    ids=lambda parameter: parameter if isinstance(parameter, str) else "",
)
@pytest.mark.filterwarnings("error:shapbook")
def test_what_cannot_be_read_is_named(model, y, cause):
    e = sb.explain(model.fit(X, y), ROWS[:1], Z[:5])
    assert e.method == "exact" and cause in e.details["why"]
    with pytest.raises(ValueError, match=cause):
        sb.explain(model, ROWS, Z, method="tree")


def test_a_link_with_no_answer_for_a_masked_row_raises_as_the_model_does():
    table = pd.DataFrame({"a": [1.0, 5, 9], "b": [0.0, 3, 8]})
    model = target(lm.LinearRegression(), func=np.square, inverse_func=np.sqrt)
    model.fit(table, np.sqrt(table.a - table.b))
    with pytest.raises(ValueError, match="NaN"), np.errstate(invalid="ignore"):
        sb.explain(model, table[:1], table[1:])


def test_a_member_that_is_fitted_again():
    model = soft().fit(X, TWO)
    explainer = sb.Explainer(model, Z)
    explainer(ROWS)
    model.estimators_[1].fit(X, X.e > 0)
    assert_values(explainer(ROWS), brute_force(answers(model)[1], ROWS, Z), 2e-6)


FAMILY = sm.families
GLMS = {
    "ols": (sm.OLS, SIZE, {}, "prediction"),
    "logit": (sm.Logit, TWO, {}, "log-odds"),
    "probit": (sm.Probit, TWO, {}, "raw score"),
    "poisson": (sm.Poisson, SIZE.round(), {}, "log-mean"),
    "negative binomial": (sm.NegativeBinomial, (SIZE**2).round(), {}, "log-mean"),
    "gaussian": (sm.GLM, SIZE, {}, "prediction"),
    "binomial": (sm.GLM, TWO, {"family": FAMILY.Binomial()}, "log-odds"),
    "cloglog": (
        sm.GLM,
        TWO,
        {"family": FAMILY.Binomial(FAMILY.links.CLogLog())},
        "raw score",
    ),
    "gamma": (sm.GLM, SIZE, {"family": FAMILY.Gamma(FAMILY.links.Log())}, "log-mean"),
    "exposure": (
        sm.GLM,
        SIZE,
        {"family": FAMILY.Poisson(), "exposure": 1 + X.e**2},
        "log-mean",
    ),
}


@pytest.mark.parametrize("name", GLMS)
def test_statsmodels(name):
    kind, y, options, scale = GLMS[name]
    table = sm.add_constant(X)
    fitted = kind(y, table, **options).fit(disp=0)
    rows, background_rows = table[:3], table[-70:]
    arguments = fitted, rows.iloc[:, ::-1], background_rows.iloc[:, ::-1]
    raw = sb.explain(*arguments, method="linear")
    assert raw.scale == scale
    assert_values(
        raw,
        brute_force(lambda t: t @ fitted.params[t.columns], rows, background_rows),
        1e-9,
    )
    mean = sb.explain(
        *arguments, output="probability" if y is TWO else "prediction", method="linear"
    )
    assert_values(mean, brute_force(fitted.predict, rows, background_rows), 1e-9)


def test_statsmodels_without_its_data_and_with_several_targets():
    for fitted in (sm.Logit(TWO, X).fit(disp=0), sm.OLS(np.c_[SIZE, SCORE], X).fit()):
        truth = brute_force(fitted.predict, ROWS, Z)
        if isinstance(fitted.model, sm.Logit):
            fitted.remove_data()
        e = sb.explain(fitted, ROWS, Z, output="prediction", method="linear")
        assert_values(e, truth, 1e-9)


def test_a_stack_with_several_targets_is_called():
    last = lm.RidgeClassifier()
    model = en.StackingClassifier(named(forest(), forest()), last, cv=2)
    e = sb.explain(model.fit(X, np.c_[TWO, THREE == 1, X.a > 0]), ROWS, Z[:5])
    assert e.method == "exact" and "several targets" in e.details["why"]


def test_a_formula_is_explained_in_the_tables_own_columns():
    table = X.assign(d=np.where(X.d > 0, "up", "down"))
    fitted = smf.logit("y ~ a * b + C(d):c + I(e ** 2)", table.assign(y=TWO)).fit(
        disp=0
    )
    e = sb.explain(
        fitted, table[:3], table[-70:], output="probability", method="linear"
    )
    assert_values(e, brute_force(fitted.predict, table[:3], table[-70:]), 1e-9)
    with pytest.raises(ValueError, match="not fitted"):
        sb.explain(fitted.model, table)
