"""The numbers are those of the user's model, and each way out leads to right ones."""

import os
import re
import subprocess
import sys

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy
import xgboost
from scipy.special import expit, softmax
from sklearn import ensemble, linear_model
from sklearn.cluster import KMeans
from sklearn.multioutput import MultiOutputClassifier
from sklearn.svm import LinearSVC
from test_table_forms import brute

import shapbook as sb

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4))
y = 3 * X[:, 0] + X[:, 1]
TWO, THREE, LABELS = (y > 0) * 1, np.digitize(y, [-1, 1]), (X[:, :2] > 0) * 1
ROWS, BACKGROUND = X[:3], X[-6:]
QUIET = {"iterations": 5, "verbose": False, "allow_writing_files": False}


def assert_explains(e, predict, rows=ROWS, background=BACKGROUND):
    """`e` has the predictions of `predict`, and their values by brute force."""
    answers = np.reshape(predict(rows), (len(rows), -1))
    np.testing.assert_allclose(e.predictions.reshape(answers.shape), answers, 0, 1e-6)
    for k, values in enumerate(np.atleast_3d(e.values).transpose(2, 0, 1)):
        one = lambda a, k=k: np.reshape(predict(a), (len(a), -1))[:, k]  # noqa: E731
        np.testing.assert_allclose(values, brute(one, rows, background), 0, 1e-5)


def cat(target, **options):
    return catboost.CatBoostClassifier(**QUIET, **options).fit(X, target)


def lgb(target, **options):
    options = {"n_estimators": 5, "verbose": -1} | options
    return lightgbm.LGBMClassifier(**options).fit(X, target)


def xgb(target, **options):
    return xgboost.XGBClassifier(n_estimators=4, n_jobs=1, **options).fit(X, target)


def summed(model):
    return catboost.to_classifier(catboost.sum_models([model, model]))


def through_onnx(model, folder):
    model.save_model(str(folder / "model.onnx"), format="onnx")
    return type(model)().load_model(str(folder / "model.onnx"), format="onnx")


class OwnSoftmax:
    def calc_ders_multi(self, scores, target, weight):
        chances = softmax(list(scores))
        first = (np.arange(len(chances)) == target) - chances
        return list(first), (np.outer(chances, chances) - np.diag(chances)).tolist()


CLASSIFIERS = {
    "catboost own objective": lambda _: cat(
        THREE, loss_function=OwnSoftmax(), eval_metric="MultiClass", thread_count=1
    ),
    "catboost sum": lambda _: summed(cat(THREE)),
    "catboost sum of pairs": lambda _: summed(cat(TWO, loss_function="MultiClass")),
    "catboost sum of one-vs-all": lambda _: summed(
        cat(THREE, loss_function="MultiClassOneVsAll")
    ),
    "catboost sum of labels": lambda _: summed(
        cat(LABELS, loss_function="MultiLogloss")
    ),
    "catboost soft targets": lambda _: cat(expit(y), loss_function="CrossEntropy"),
    "catboost onnx": lambda folder: through_onnx(cat(TWO), folder),
    "catboost onnx of three": lambda folder: through_onnx(cat(THREE), folder),
    "catboost unseen classes": lambda _: cat(2 * THREE, classes_count=6),
    "lightgbm early stop": lambda _: lgb(
        TWO,
        n_estimators=30,
        pred_early_stop=True,
        pred_early_stop_freq=1,
        pred_early_stop_margin=1.0,
    ),
    "lightgbm early stop of three": lambda _: lgb(
        THREE, pred_early_stop=True, pred_early_stop_freq=1, pred_early_stop_margin=0.1
    ),
    "lightgbm steep": lambda _: lgb(TWO, sigmoid=2),
    "lightgbm one-vs-all": lambda _: lgb(THREE, objective="multiclassova"),
    "xgb softmax": lambda _: xgb(THREE, objective="multi:softmax"),
    "xgb labels": lambda _: xgb(LABELS),
    "exponential": lambda _: ensemble.GradientBoostingClassifier(
        loss="exponential", n_estimators=4
    ).fit(X, TWO),
}


@pytest.mark.filterwarnings("ignore:shapbook cannot read", "ignore:Failed to optimize")
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_probabilities_are_the_models_own_and_labels_are_true(name, tmp_path):
    model = CLASSIFIERS[name](tmp_path)
    pair = model.predict_proba(X).shape[1] == 2 and not name.endswith("labels")

    def chance(rows):
        return model.predict_proba(rows)[:, int(pair) :].squeeze()

    assert_explains(sb.explain(model, ROWS, BACKGROUND, output="probability"), chance)
    raw = sb.explain(model, ROWS, BACKGROUND)
    slow = sb.explain(model, ROWS, BACKGROUND, method="exact")
    np.testing.assert_allclose(raw.values, slow.values, 0, 1e-5)
    assert (raw.method == "tree") != ("onnx" in name or "early" in name)
    if name in ("lightgbm steep", "exponential", "catboost unseen classes"):
        assert raw.scale == "raw score"
    else:
        link = {"log-odds": expit, "softmax score": lambda s: softmax(s, 1)}[raw.scale]
        np.testing.assert_allclose(link(raw.predictions), chance(ROWS), 0, 1e-6)


def test_unseen_classes_are_left_off_the_raw_scale():
    model = cat(2 * THREE, classes_count=6)
    e = sb.explain(model, ROWS, BACKGROUND)
    assert e.output_names == ["0", "2", "4"]
    assert_explains(e, lambda rows: model.predict(rows, "RawFormulaVal")[:, ::2])


def test_a_link_that_the_model_does_not_use_is_not_named():
    class OneVsRest(linear_model.LogisticRegression):
        def predict_proba(self, X):
            return self._predict_proba_lr(X)

    assert sb.explain(OneVsRest().fit(X, THREE), ROWS, BACKGROUND).scale == "raw score"
    plain = linear_model.LogisticRegression().fit(X, THREE)
    assert sb.explain(plain, ROWS, BACKGROUND).scale == "softmax score"


def test_xgb_margins_are_not_passed_off_as_probabilities():
    model = xgb(TWO, objective="binary:logitraw")
    with pytest.raises(ValueError, match="Pass a function"):
        sb.explain(model, ROWS, BACKGROUND, output="probability")


def test_several_targets_without_probabilities():
    model = MultiOutputClassifier(LinearSVC()).fit(X, LABELS)
    assert_explains(sb.explain(model, ROWS, BACKGROUND), model.predict)
    model.fit(X, np.c_[TWO, THREE])
    e = sb.explain(model, ROWS, BACKGROUND)
    assert e.output_names == ["y0", "y1=0", "y1=1", "y1=2"]
    assert_explains(e, lambda a: model.predict(a)[:, [0, 1, 1, 1]] == [1, 0, 1, 2])


@pytest.mark.parametrize(
    ("since", "options", "target"),
    [
        ("1.7", {"early_stopping_rounds": 1, "num_parallel_tree": 2}, y),
        ("2.0", {"multi_strategy": "multi_output_tree"}, np.c_[y, X[:, 2]]),
        ("3.4", {"objective": "reg:expectileerror", "expectile_alpha": [0.2, 0.8]}, y),
    ],
)
def test_xgb_formats_of_each_release(since, options, target):
    pytest.importorskip("xgboost", since)
    model = xgboost.XGBRegressor(n_estimators=9, n_jobs=1, **options)
    model.fit(X, target, eval_set=[(X, 0.4 * target)], verbose=False)
    e = sb.explain(model, ROWS, BACKGROUND, method="tree")
    assert_explains(e, lambda rows: model.predict(rows, output_margin=True))


def test_xgb_rounding_is_named_when_it_is_large(recwarn):
    model = xgboost.XGBRegressor(n_estimators=600, max_depth=2, learning_rate=0.01)
    sb.explain(model.fit(X, y), X)
    assert not [w for w in recwarn if "rounding" in str(w.message)]
    with pytest.warns(UserWarning, match="own rounding"):
        sb.explain(model.set_params(base_score=1e5).fit(X, y / 9 + 1e5), X)


def test_drawn_imputed_rows_are_not_called_exact():
    for method in ("auto", "exact"):
        e = sb.explain(lambda a: a.prod(axis=1), ROWS, sb.Gaussian(X), method=method)
        assert e.stderr.any() and e.method == "sampled"


def advice(kind, call, *arguments, **options):
    with pytest.raises(kind) as caught:
        call(*arguments, **options)
    return str(caught.value)


def quoted_function(message, model):
    source = re.search("`(lambda .*?)`", message)[1]
    return eval(source, {"model": model})


def test_xgb_advice_for_sparse_rows():
    table = scipy.sparse.csr_matrix(dense := X * (X > 0))
    model = xgboost.XGBRegressor(n_estimators=5, n_jobs=1).fit(table, y)
    assert np.abs(model.predict(dense) - model.predict(table)).max() > 1
    message = advice(TypeError, sb.explain, model, table[:3], dense[-6:])
    assert "Pass the background as a sparse matrix" in message
    e = sb.explain(model, table[:3], table[-6:])
    assert_explains(
        e, lambda a: model.predict(np.where(a == 0, np.nan, a)), dense[:3], dense[-6:]
    )


def test_advice_for_a_model_that_predicts_no_quantity():
    model = KMeans(2, n_init=1).fit(X)
    function = quoted_function(advice(TypeError, sb.explain, model, X), model)
    assert_explains(sb.explain(function, ROWS, BACKGROUND), model.transform)


FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.mark.parametrize(
    ("table", "words", "follow"),
    [
        (FRAME.to_dict("list"), "with pd.DataFrame", pd.DataFrame),
        (FRAME.to_records(index=False), "with pd.DataFrame", pd.DataFrame),
        (pl.from_pandas(FRAME).lazy(), ".collect()", pl.LazyFrame.collect),
        (FRAME.astype("Sparse[float]"), ".to_dense()", lambda t: t.sparse.to_dense()),
    ],
    ids=["columns", "structured", "lazy", "sparse"],
)
def test_advice_for_tables(table, words, follow):
    model = linear_model.Ridge().fit(FRAME, y)
    assert words in advice(TypeError, sb.explain, model, table, FRAME[-6:])
    e = sb.explain(model, follow(table), FRAME[-6:])
    assert_explains(e[:3], lambda rows: rows @ model.coef_ + model.intercept_)


def test_advice_for_methods_and_scales():
    model = lgb(TWO)
    chance = {"output": "probability"}
    message = advice(ValueError, sb.explain, model, ROWS, sb.TreePaths(), **chance)
    assert "method='auto'" in message and "a background table" in message
    assert "output='probability'" in advice(
        ValueError, sb.explain, model, X, output="prediction"
    )
    e = sb.explain(model, ROWS, BACKGROUND, **chance)
    assert_explains(e, lambda rows: model.predict_proba(rows)[:, 1])


def test_advice_for_a_model_from_dask():
    plain = lightgbm.LGBMRegressor(n_estimators=4, verbose=-1).fit(X, y)
    model = lightgbm.DaskLGBMRegressor()
    vars(model).update(vars(plain))  # As its fit does, once the workers are done.
    assert "model.to_local()" in advice(TypeError, sb.explain, model, X)
    assert_explains(sb.explain(model.to_local(), ROWS, BACKGROUND), plain.predict)


def test_without_the_compiler_trees_are_called():
    script = """
import numpy as np, pytest, shapbook as sb
from sklearn.tree import DecisionTreeRegressor
model = DecisionTreeRegressor().fit(np.eye(2), [1, 0])
with pytest.warns(UserWarning, match="NUMBA_DISABLE_JIT"):
    assert sb.explain(model, [1, 0], [0, 1]).values.sum() == 1
"""
    env = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
