"""Folders that the real MLflow wrote: loaded by us, and by MLflow as a pyfunc."""

import os
import pickle
import sys
from importlib import import_module

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
import yaml
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from stored_models import (
    PRICE,
    THREE,
    TWO,
    Payload,
    X,
    assert_explained_alike,
    saved_by,
)

import shapbook as sb
from shapbook.explanation import predicted_classes
from shapbook.models import adapter_for
from shapbook.models.scikit_learn.unwrapping import fitted_columns, signature_types

mlflow = import_module("mlflow")  # After `stored_models` has turned its telemetry off.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(feature names|[Tt]ype hint|integer|input example)"
)
QUIET = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
WRITES_SKOPS = hasattr(mlflow.sklearn, "SERIALIZATION_FORMAT_SKOPS")
PICKLED = {"serialization_format": "cloudpickle"}
REVERSED = X.iloc[:, ::-1]


def signature(table=X):
    return mlflow.models.infer_signature(table)


def both_ways(folder, trust=False):
    return sb.load_model(folder, trust=trust), mlflow.pyfunc.load_model(str(folder))


def edit(folder, flavor, **settings):
    content = yaml.safe_load((folder / "MLmodel").read_text())
    content["flavors"][flavor].update(settings)
    (folder / "MLmodel").write_text(yaml.safe_dump(content))


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MLflow 2 makes an "mlruns" folder wherever it runs.


@pytest.fixture
def folder(tmp_path):
    model = xgboost.XGBRegressor(n_estimators=2).fit(X, PRICE)
    return saved_by(mlflow.xgboost, model, tmp_path / "model")


BOOSTERS = {
    "xgboost": lambda table: xgboost.XGBClassifier(n_estimators=3).fit(table, THREE),
    "lightgbm": lambda table: lightgbm.train(
        {"objective": "binary", "verbose": -1}, lightgbm.Dataset(table, TWO), 3
    ),
    "catboost": lambda table: catboost.CatBoostClassifier(3, **QUIET).fit(table, TWO),
}


@pytest.mark.parametrize("names_are_in", ["the model", "the signature"])
@pytest.mark.parametrize("flavor", BOOSTERS)
def test_a_booster_needs_no_trust(flavor, names_are_in, tmp_path):
    is_named = names_are_in == "the model"
    model = BOOSTERS[flavor](X if is_named else X.to_numpy())
    options = {} if is_named else {"signature": signature()}
    saved_by(getattr(mlflow, flavor), model, tmp_path / "m", **options)
    for loaded in (*both_ways(tmp_path / "m"), sb.load_model(tmp_path / "m/MLmodel")):
        e = assert_explained_alike(loaded, model)
        assert e.method == "tree"
        shuffled = sb.explain(loaded, REVERSED[:5], REVERSED[5:15])
        np.testing.assert_allclose(shuffled.values[:, ::-1], e.values, atol=1e-9)


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("flavor", BOOSTERS)
def test_a_column_that_the_signature_lacks_gets_zero(flavor, is_named, tmp_path):
    model = BOOSTERS[flavor](X if is_named else X.to_numpy())
    saved_by(getattr(mlflow, flavor), model, tmp_path / "m", signature=signature())
    table = REVERSED.assign(id=[f"c{i}" for i in range(len(X))])
    for loaded in both_ways(tmp_path / "m"):
        expected = sb.explain(loaded, X[:5], X[5:15])
        e = pickle.loads(pickle.dumps(sb.Explainer(loaded, table[5:15])))(table[:5])
        assert e.method == "tree" and not e[:, "id"].values.any()
        np.testing.assert_allclose(e[:, list(X)].values, expected.values, atol=1e-9)
        np.testing.assert_array_equal(predicted_classes(e), predicted_classes(expected))
        loss = sb.explain_loss(loaded, table[:5], TWO[:5], table[5:15])
        expected = sb.explain_loss(loaded, X[:5], TWO[:5], X[5:15])
        np.testing.assert_allclose(loss[:, list(X)].values, expected.values, atol=1e-9)


def derived(table):
    return np.column_stack([table.day.dt.day_of_week, table.n * table.n])


def test_a_pipeline_gets_the_dtypes_of_its_signature(tmp_path):
    days = pd.date_range("2024-01-01", periods=30)
    table = pd.DataFrame({"day": days, "n": np.arange(30)})
    model = make_pipeline(FunctionTransformer(derived), Ridge())
    model.fit(table, table.n**2 + days.day_of_week)
    options = {"signature": signature(table)} | PICKLED
    saved_by(mlflow.sklearn, model, tmp_path / "m", **options)
    expected = sb.explain(model, table[25:], table[:9]).values
    ours, pyfunc = both_ways(tmp_path / "m", trust=True)
    texts = np.array(days.strftime("%Y-%m-%d"), object)
    narrow = table.astype({"n": "int8"})  # Its squares would overflow.
    for rows in (narrow, narrow.assign(day=texts)):
        for loaded in (ours, pyfunc):
            e = sb.explain(loaded, rows[25:], rows[:9])
            np.testing.assert_allclose(e.predictions, pyfunc.predict(rows[25:]))
            np.testing.assert_allclose(e.values, expected)


def test_the_parameters_of_a_signature_are_applied(tmp_path):
    model = xgboost.XGBRegressor(n_estimators=3, objective="count:poisson")
    model.fit(X, np.abs(PRICE))
    described = mlflow.models.infer_signature(X, params={"output_margin": True})
    saved_by(mlflow.xgboost, model, tmp_path / "m", signature=described)
    with pytest.raises(ValueError, match="parameters in its signature.*trust=True"):
        sb.load_model(tmp_path / "m")
    ours, pyfunc = both_ways(tmp_path / "m", trust=True)
    e = sb.explain(ours, X[:3], X[3:9], output="prediction")
    np.testing.assert_allclose(e.predictions, pyfunc.predict(X[:3]), rtol=1e-6)


@pytest.mark.parametrize("predict_fn", ["predict", "predict_proba"])
def test_a_classifier_is_explained_as_itself(predict_fn, tmp_path):
    labels = np.array(["stays", "leaves"])[TWO]
    model = RandomForestClassifier(3, max_depth=3, random_state=0)
    model.fit(X.to_numpy(), labels)
    options = {"signature": signature(), "pyfunc_predict_fn": predict_fn} | PICKLED
    saved_by(mlflow.sklearn, model, tmp_path / "m", **options)
    expected = sb.explain_loss(model, X[:5], labels[:5], X[5:15])
    ours, pyfunc = both_ways(tmp_path / "m", trust=True)
    for loaded in (ours, pyfunc):
        e = assert_explained_alike(loaded, model, output="probability")
        assert e.details == sb.explain(model, X[:5], X[5:15]).details
        assert predicted_classes(e).tolist() == model.predict(X[:5].values).tolist()
        explainer = pickle.loads(pickle.dumps(sb.Explainer(loaded, REVERSED[5:15])))
        np.testing.assert_allclose(explainer(X[:5]).values, e.values, atol=1e-9)
        loss = sb.explain_loss(loaded, X[:5], labels[:5], X[5:15])
        np.testing.assert_allclose(loss.values, expected.values)
        with pytest.raises(ValueError, match="'age'"):
            sb.explain(loaded, X.rename(columns=str.upper))
    np.testing.assert_array_equal(ours.predict(REVERSED), model.predict(X.to_numpy()))


@pytest.mark.skipif(not WRITES_SKOPS, reason="This MLflow writes only pickles.")
def test_skops_inside_a_folder_needs_no_trust(tmp_path):
    forest = RandomForestClassifier(2, max_depth=2).fit(X, TWO)
    wrapper = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(X, THREE + 7)
    options = {
        "serialization_format": "skops",
        "skops_trusted_types": ["sklearn.tree._tree.Tree"],
    }
    for flavor, model in ((mlflow.sklearn, forest), (mlflow.lightgbm, wrapper)):
        folder = saved_by(flavor, model, tmp_path / flavor.__name__, **options)
        assert_explained_alike(sb.load_model(folder), model)


@pytest.mark.skipif(not WRITES_SKOPS, reason="This MLflow writes only pickles.")
def test_a_folder_cannot_vouch_for_its_own_types(tmp_path):
    model = Ridge().fit(X, PRICE)
    model.hook = yaml.safe_dump
    options = {
        "serialization_format": "skops",
        "skops_trusted_types": ["yaml.safe_dump"],
    }
    saved_by(mlflow.sklearn, model, tmp_path / "m", **options)
    with pytest.raises(ValueError, match="yaml.safe_dump.*trust=True"):
        sb.load_model(tmp_path / "m")


def test_a_pickle_is_refused_whatever_the_folder_calls_it(folder, tmp_path):
    for file in folder.glob("model.*"):
        file.write_bytes(pickle.dumps(Payload(tmp_path / "ran")))
    with pytest.raises(ValueError, match="is a pickle.*trust=True, or --trust"):
        sb.load_model(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("flavor", "settings", "reason"),
    [
        ("python_function", {"code": "code"}, "folder of Python code"),
        ("xgboost", {"code": "code"}, "folder of Python code"),
        ("python_function", {"loader_module": "payload"}, "module 'payload'"),
        ("python_function", {"model_code_path": "payload.py"}, "by a Python file"),
        ("python_function", {"python_model": "model.pkl"}, "custom PythonModel"),
        ("xgboost", {"model_class": "payload.Model"}, "class 'payload.Model'"),
        ("python_function", {"data": "../model.ubj"}, "outside itself"),
    ],
)
def test_code_needs_trust(folder, flavor, settings, reason, tmp_path, monkeypatch):
    (folder / "code").mkdir()
    (folder / "code/payload.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'x')")
    monkeypatch.syspath_prepend(folder / "code")
    edit(folder, flavor, **settings)
    with pytest.raises(ValueError, match=f"{reason}.*trust=True, or --trust"):
        sb.load_model(folder)
    assert not (tmp_path / "ran").exists()


def test_a_damaged_folder(folder, tmp_path):
    (file,) = folder.glob("model.*")
    file.rename(tmp_path / "elsewhere")
    with pytest.raises(ValueError, match="lacks its file"):
        sb.load_model(folder)
    file.symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ValueError, match="outside itself"):
        sb.load_model(folder)
    with pytest.raises(ValueError, match=r"no MLmodel file.*Pass \S*model\."):
        sb.load_model(tmp_path)
    call = f"!!python/object/apply:builtins.open [{tmp_path / 'ran'}, x]"
    for text in ("", "flavors: 3", "flavors: {python_function: []}", call):
        (folder / "MLmodel").write_text(text)
        with pytest.raises(ValueError, match="description of an MLflow model"):
            sb.load_model(folder)
    assert not (tmp_path / "ran").exists()


def test_a_plain_folder_is_loaded_without_mlflow(folder, monkeypatch):
    for module in [name for name in sys.modules if name.startswith("mlflow")]:
        monkeypatch.setitem(sys.modules, module, None)
    assert type(sb.load_model(folder)) is xgboost.XGBRegressor


def custom_folder(function, folder):
    class Custom(mlflow.pyfunc.PythonModel):
        def load_context(self, context):
            self.switch = os.environ.get("MLFLOW_DISABLE_TELEMETRY")

        def predict(self, context, model_input, params=None):
            return function(model_input)

    options = {"python_model": Custom(), "signature": signature()}
    mlflow.pyfunc.save_model(str(folder), pip_requirements=[], **options)
    return folder


def test_a_custom_model_is_called(tmp_path, monkeypatch):
    folder = custom_folder(lambda t: t.iloc[:, 0] * 2 + t["debt"], tmp_path / "m")
    with pytest.raises(ValueError, match="custom PythonModel"):
        sb.load_model(folder)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "1")
    model = sb.load_model(folder, trust=True)
    assert model.unwrap_python_model().switch == "true"
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "1"
    assert [t.kind for t in adapter_for(model).column_types().values()] == [
        "number"
    ] * 3
    for table in (REVERSED, REVERSED.assign(extra=X.pay)):
        values = sb.explain(model, table[:3], table[3:9]).to_frame()
        expected = (X[:3] - X[3:9].mean()) * [2, 0, 1]
        np.testing.assert_allclose(values[X.columns], expected, atol=1e-9)


def test_the_labels_of_a_custom_model_are_refused(tmp_path):
    inside = LogisticRegression().fit(X, TWO)
    folder = custom_folder(inside.predict, tmp_path / "m")
    with pytest.raises(TypeError, match="class labels"):
        sb.explain(sb.load_model(folder, trust=True), X[:3], X[3:30])


def test_a_signature_gives_types_in_the_order_of_the_fit(tmp_path):
    table = X.assign(age=np.arange(len(X)), pay=X.pay > 0, debt=X.debt.astype("f4"))
    model = catboost.CatBoostRegressor(3, **QUIET).fit(table, PRICE)
    described = signature(table.iloc[:, ::-1])
    saved_by(mlflow.catboost, model, tmp_path / "m", signature=described)
    ours, pyfunc = both_ways(tmp_path / "m")
    for loaded in (ours, pyfunc):
        assert fitted_columns(loaded) == (["age", "pay", "debt"], False)
        kinds = {j: column.kind for j, column in signature_types(loaded).items()}
        assert kinds == {0: "integer", 1: "boolean", 2: "number"}
        e = assert_explained_alike(loaded, model, table)
        np.testing.assert_allclose(e.predictions, pyfunc.predict(table[:5]))


def test_a_signature_that_feeds_lightgbm_the_wrong_columns_is_refused(tmp_path):
    model = BOOSTERS["lightgbm"](X)
    saved_by(mlflow.lightgbm, model, tmp_path / "m", signature=signature(REVERSED))
    ours, pyfunc = both_ways(tmp_path / "m")
    assert not np.allclose(pyfunc.predict(X), model.predict(X))
    for loaded in (ours, pyfunc):
        with pytest.raises(ValueError, match="feeds it the wrong ones"):
            sb.explain(loaded, X)


def test_the_predict_of_a_pyfunc_is_called_with_any_extra_columns(tmp_path):
    model = BOOSTERS["lightgbm"](X)
    saved_by(mlflow.lightgbm, model, tmp_path / "m", signature=signature())
    pyfunc = mlflow.pyfunc.load_model(str(tmp_path / "m"))
    table = REVERSED.assign(extra=X.pay)
    e = sb.explain(pyfunc.predict, table[:2], table[2:6])
    np.testing.assert_allclose(e.predictions, model.predict(X[:2]))


def test_onnx_inside_a_folder(tmp_path):
    from onnx import TensorProto, helper

    node = helper.make_node(
        "LinearRegressor",
        ["X"],
        ["y"],
        domain="ai.onnx.ml",
        coefficients=[2.0, 0.0, 1.0],
        intercepts=[5.0],
    )
    rows = helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, 3])
    scores = helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, 1])
    model = helper.make_model(
        helper.make_graph([node], "rent", [rows], [scores]),
        opset_imports=[
            helper.make_opsetid("", 17),
            helper.make_opsetid("ai.onnx.ml", 1),
        ],
        ir_version=8,
    )
    saved_by(mlflow.onnx, model, tmp_path / "m", signature=signature())
    expected = (X[:3] - X[3:9].mean()) * [2, 0, 1]
    for loaded in both_ways(tmp_path / "m"):
        for table in (REVERSED, REVERSED.assign(id="text")):
            e = sb.explain(loaded, table[:3], table[3:9])
            assert e.method == "linear"
            np.testing.assert_allclose(e.to_frame()[X.columns], expected, atol=1e-5)
