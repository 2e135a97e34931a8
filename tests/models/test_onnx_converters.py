"""A model from a real converter is explained as it was before its conversion."""

import numpy as np
import pandas as pd
import pytest
from brute import assert_values, brute_force
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import shapbook as sb
from shapbook.explanation import predicted_classes

onnxruntime = pytest.importorskip("onnxruntime")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 4)).astype(np.float32)
Y = X[:, 0] * X[:, 1] + X[:, 2] + RNG.normal(0, 0.3, 200)
TARGETS = {
    "number": Y,
    "count": np.exp(Y / 3),
    "two": np.where(Y > 0, "yes", "no"),
    "bit": (Y > 0).astype(int),
    "three": np.digitize(Y, [-0.5, 0.5]),
    "numbers": np.c_[Y, X[:, 3]],
    "bits": (np.c_[Y, X[:, 3]] > 0).astype(int),
}
TABLE = pd.DataFrame(
    {
        "a b": X[:, 0],
        "2nd": np.where(RNG.random(200) < 0.2, np.nan, X[:, 2]).astype(np.float32),
        "rooms": RNG.integers(1, 4, 200),
        "home-town": pd.Series(np.where(X[:, 1] > 0, "u", "v"), dtype=object),
        "unused": X[:, 3],
    }
)


def converted(model, rows, **options):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    opsets = {"": 17, "ai.onnx.ml": 3}
    return skl2onnx.to_onnx(
        model, rows[:1], target_opset=opsets, options=options or None
    )


def assert_like_native(proto, model, rows, method=None):
    """On every scale: the model's values, labels, classes and, by default, method."""
    outputs = ["raw"]
    if hasattr(model, "predict_proba"):
        outputs.append("probability")
    elif not hasattr(model, "classes_"):
        outputs.append("prediction")
    for output in outputs:
        e = sb.explain(proto, rows[:5], rows[20:30], output=output)
        native = sb.explain(model, rows[:5], rows[20:30], output=output)
        assert np.abs(native.values).max() > 0.005
        np.testing.assert_allclose(e.values, native.values, atol=2e-5)
        np.testing.assert_allclose(e.base_values, native.base_values, atol=2e-5)
        assert e.scale == native.scale
        assert e.method == (method or native.method)
        assert e.output_names == native.output_names
        assert e.details.get("output") == native.details.get("output")
        assert np.array_equal(predicted_classes(e), predicted_classes(native))


def forest(kind=ensemble.RandomForestClassifier):
    return kind(4, max_depth=4, random_state=0)


def logistic():
    return linear_model.LogisticRegression()


def ridge_behind(*steps):
    return make_pipeline(*steps, linear_model.Ridge())


CLASSIFIERS = [
    forest(),
    ensemble.GradientBoostingClassifier(n_estimators=4, random_state=0),
    logistic(),
    linear_model.SGDClassifier(loss="log_loss", alpha=0.1, random_state=0),
    linear_model.SGDClassifier(alpha=0.1, random_state=0),
    linear_model.RidgeClassifier(),
    svm.LinearSVC(random_state=0),
    svm.SVC(),
    svm.SVC(kernel="poly"),
    MLPClassifier((4,), learning_rate_init=0.1, tol=0.01, random_state=0),
    make_pipeline(PCA(3), logistic()),
    CalibratedClassifierCV(svm.LinearSVC(random_state=0), cv=2),
]
CASES = [
    *((model, target) for model in CLASSIFIERS for target in ("two", "three")),
    (svm.SVC(), "bit"),
    (svm.SVC(decision_function_shape="ovo"), "three"),
    (ensemble.HistGradientBoostingClassifier(max_iter=4), "two"),
    (OneVsRestClassifier(logistic()), "three"),
    (
        ensemble.VotingClassifier(
            [("a", logistic()), ("b", forest())], voting="soft", flatten_transform=False
        ),
        "two",
    ),
    (forest(ensemble.RandomForestRegressor), "numbers"),
    (linear_model.Ridge(), "numbers"),
    (linear_model.PoissonRegressor(), "count"),
    (svm.SVR(), "number"),
    (svm.OneClassSVM(), "number"),
    (ridge_behind(preprocessing.MinMaxScaler()), "number"),
    (ridge_behind(preprocessing.PowerTransformer()), "number"),
    (ridge_behind(preprocessing.PolynomialFeatures()), "number"),
    (
        ridge_behind(make_column_transformer((PCA(1), [0, 2]), ("passthrough", [1]))),
        "number",
    ),
]


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(("model", "target"), CASES, ids=lambda x: str(x)[:20])
def test_scikit_learn(model, target):
    model.fit(X, TARGETS[target])
    # Old scikit-learn's own 32-bit PCA is only called, though its graph is read.
    has_pca = any(isinstance(step, PCA) for step in model.get_params().values())
    assert_like_native(converted(model, X), model, X, "linear" if has_pca else None)


@pytest.mark.parametrize(
    ("model", "target", "rows", "zipmap"),
    [
        (logistic(), "two", X, False),
        (logistic(), "two", X, "columns"),
        (logistic(), "three", X, "columns"),
        (logistic(), "two", X.astype(float), False),
        (MultiOutputClassifier(logistic()), "bits", X, False),
    ],
)
def test_other_outputs_and_dtypes(model, target, rows, zipmap):
    model.fit(rows, TARGETS[target])
    proto = converted(model, rows, zipmap=zipmap)
    for given in (proto, onnxruntime.InferenceSession(proto.SerializeToString())):
        assert_like_native(given, model, rows)


def test_raw_scores_are_not_called_probabilities():
    model = logistic().fit(X, TARGETS["two"])
    proto = converted(model, X, raw_scores=True)
    e = sb.explain(proto, X[:3], X)
    assert e.scale == "raw score"
    np.testing.assert_allclose(e.values, sb.explain(model, X[:3], X).values, atol=1e-5)
    with pytest.raises(ValueError, match="no output='probability'"):
        sb.explain(proto, X[:3], X, output="probability")


@pytest.mark.parametrize("target", ["two", "three"])
def test_normalised_margins_are_not_called_probabilities(target):
    model = OneVsRestClassifier(svm.LinearSVC()).fit(X, TARGETS[target])
    proto = converted(model, X)
    assert sb.explain(proto, X[:3], X[:1]).scale == "raw score"
    with pytest.raises(ValueError, match="no output='probability'"):
        sb.explain(proto, X[:3], X[:1], output="probability")


def pipeline(encoder, final):
    numbers = make_pipeline(SimpleImputer(), preprocessing.StandardScaler())
    columns = make_column_transformer(
        (encoder, ["home-town"]),
        (numbers, ["2nd", "a b"]),
        (preprocessing.OneHotEncoder(), ["rooms"]),
        sparse_threshold=0,
    )
    return make_pipeline(columns, final)


@pytest.mark.parametrize("final", [forest(), logistic()])
@pytest.mark.parametrize(
    "encoder",
    [
        preprocessing.OneHotEncoder(handle_unknown="ignore"),
        preprocessing.OneHotEncoder(drop="first"),
        preprocessing.OrdinalEncoder(),
    ],
)
def test_column_transformers(encoder, final):
    model = pipeline(encoder, final).fit(TABLE, TARGETS["two"])
    proto = converted(model, TABLE, zipmap=False)
    assert_like_native(proto, model, TABLE)

    session = onnxruntime.InferenceSession(proto.SerializeToString())
    names = [argument.name for argument in session.get_inputs()]

    def probability(table):
        columns = [table[[name]].to_numpy() for name in TABLE]
        return session.run(None, dict(zip(names, columns, strict=True)))[1][:, 1]

    shuffled = TABLE.iloc[:, ::-1].astype({"a b": float})
    e = sb.explain(session, shuffled[:3], shuffled[20:26], output="probability")
    assert e.method != "exact"
    assert_values(e, brute_force(probability, TABLE[:3], TABLE[20:26]), 1e-6)


def test_a_missing_text_that_the_encoder_has_met():
    table = TABLE.copy()
    table.loc[Y > 0.5, "home-town"] = np.nan
    assert table["home-town"][:30].isna().any()
    model = pipeline(preprocessing.OneHotEncoder(), linear_model.Ridge()).fit(table, Y)
    assert_like_native(converted(model, table), model, table)


def test_a_session_is_read_though_its_encoder_refuses_the_imputed_text():
    imputer = SimpleImputer(strategy="constant", missing_values="", fill_value="?")
    encoder = make_pipeline(imputer, preprocessing.OneHotEncoder())
    model = pipeline(encoder, logistic()).fit(TABLE, TARGETS["two"])
    session = onnxruntime.InferenceSession(converted(model, TABLE).SerializeToString())
    assert_like_native(session, model, TABLE)


def test_a_hinge_loss_is_explained_by_its_margin_and_not_its_label():
    tools = pytest.importorskip("onnxmltools", exc_type=ImportError)
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBClassifier(n_estimators=4, n_jobs=1, objective="binary:hinge")
    model.fit(X, TARGETS["bit"])
    types = [("input", tools.convert.common.data_types.FloatTensorType([None, 4]))]
    proto = tools.convert_xgboost(model, initial_types=types)
    native = sb.explain(model, X[:5], X[20:30])
    for given in (proto, onnxruntime.InferenceSession(proto.SerializeToString())):
        e = sb.explain(given, X[:5], X[20:30])
        assert (e.method, e.scale) == ("tree", "raw score")
        np.testing.assert_allclose(e.values, native.values, atol=2e-5)


@pytest.mark.parametrize("target", ["number", "count", "bit", "three"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_onnxmltools(library, target):
    tools = pytest.importorskip("onnxmltools", exc_type=ImportError)
    booster = pytest.importorskip(library)
    kind = "Regressor" if target in ("number", "count") else "Classifier"
    options = {"n_estimators": 4, "n_jobs": 1}
    if library == "xgboost":
        name = f"XGB{kind}"
        objective = "count:poisson"
    else:
        name = f"LGBM{kind}"
        objective = "poisson"
        options["verbose"] = -1
    if target == "count":
        options["objective"] = objective
    model = getattr(booster, name)(**options).fit(X, TARGETS[target])
    types = [("input", tools.convert.common.data_types.FloatTensorType([None, 4]))]
    proto = getattr(tools, f"convert_{library}")(model, initial_types=types)
    assert_like_native(proto, model, X)


@pytest.mark.parametrize("target", ["number", "two", "bit", "three"])
def test_catboost(target, tmp_path):
    catboost = pytest.importorskip("catboost")
    kind = "CatBoostRegressor" if target == "number" else "CatBoostClassifier"
    model = getattr(catboost, kind)(
        iterations=4, depth=3, verbose=0, thread_count=1, allow_writing_files=False
    )
    path = tmp_path / "model.onnx"
    model.fit(X, TARGETS[target]).save_model(str(path), format="onnx")
    assert_like_native(onnxruntime.InferenceSession(path), model, X)
