"""Paths, pickles, wrong files and missing libraries."""

import pickle
import sys
import zipfile

import joblib
import pytest
import xgboost
from sklearn.linear_model import Ridge
from stored_models import PRICE, Payload, X, assert_explained_alike

import shapbook as sb

NAMES = "model.pkl model.json model.ubj model.txt model.cbm model.onnx model.skops"


@pytest.mark.parametrize("name", [*NAMES.split(), "MLmodel"])
@pytest.mark.parametrize("protocol", [0, 1, 2, 5])
def test_a_pickle_is_refused_under_any_name(name, protocol, tmp_path):
    (tmp_path / name).write_bytes(pickle.dumps(Payload(tmp_path / "ran"), protocol))
    message = "MLflow model" if name == "MLmodel" else "trust=True, or --trust"
    with pytest.raises(ValueError, match=message):
        sb.load_model(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("compress", [0, 3, "gzip", "bz2", "xz", "lzma"])
def test_a_joblib_file_runs_only_with_trust(compress, tmp_path):
    file = tmp_path / "model.json"
    joblib.dump(Payload(tmp_path / "ran"), file, compress=compress)
    with pytest.raises(ValueError, match="trust=True, or --trust"):
        sb.load_model(file)
    assert not (tmp_path / "ran").exists()
    sb.load_model(file, trust=True)
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("protocol", [0, 1, 4])
def test_a_trusted_pickle_is_the_model(protocol, tmp_path):
    model = Ridge().fit(X, PRICE)
    file = tmp_path / "model"
    file.write_bytes(pickle.dumps(model, protocol))
    assert_explained_alike(sb.load_model(str(file), trust=True), model)
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(ValueError, match="cannot be read as a pickle"):
        sb.load_model(file, trust=True)


@pytest.mark.parametrize("opening", [b"{L", b"{", b"tree\n", b"CBM1", b"\x08\x08"])
def test_no_other_reader_unpickles(opening, tmp_path):
    (tmp_path / "model").write_bytes(opening + pickle.dumps(Payload(tmp_path / "ran")))
    with pytest.raises(ValueError, match="cannot be read as"):
        sb.load_model(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("trust", ["no", 1, None, ["builtins.dict"]])
def test_trust_is_a_bool(trust, tmp_path):
    with pytest.raises(TypeError, match="`trust` must be True or False"):
        sb.load_model(tmp_path, trust=trust)


@pytest.mark.parametrize("trust", [False, True])
@pytest.mark.parametrize(
    "content", [b"city,age\nOslo,3\n", b"x1,x2\n1,2\n", b'{"a": 1}', b"[1]", b"PAR1"]
)
def test_a_file_of_another_kind(content, trust, tmp_path):
    (tmp_path / "model.pkl").write_bytes(content)
    with pytest.raises(ValueError, match="not a model in a known format"):
        sb.load_model(tmp_path / "model.pkl", trust=trust)


def test_paths_that_hold_no_model(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.json"):
        sb.load_model(tmp_path / "absent.json")
    with pytest.raises(TypeError, match="`path` must be"):
        sb.load_model(Ridge())
    with pytest.raises(ValueError, match="has no MLmodel file"):
        sb.load_model(tmp_path)
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr("MLmodel", "")
    with pytest.raises(ValueError, match="unpack it"):
        sb.load_model(tmp_path / "model.zip")


@pytest.mark.parametrize("uri", ["models:/churn/3", "runs:/1f/model", "scheme://model"])
def test_a_uri_is_not_fetched(uri):
    with pytest.raises(ValueError, match="Download the file or folder first"):
        sb.load_model(uri, trust=True)


def test_a_missing_library_is_named_with_its_extra(tmp_path, monkeypatch):
    model = xgboost.XGBRegressor(n_estimators=1).fit(X, PRICE)
    model.save_model(tmp_path / "model.ubj")
    joblib.dump(model, tmp_path / "model.joblib")
    (tmp_path / "model.onnx").write_bytes(b"\x08\x08")
    (tmp_path / "MLmodel").write_text("flavors: {}")
    with zipfile.ZipFile(tmp_path / "model.skops", "w") as archive:
        archive.writestr("schema.json", "{}")
    for module in ("xgboost", "xgboost.sklearn", "onnxruntime", "yaml", "skops.io"):
        monkeypatch.setitem(sys.modules, module, None)
    for name, extra in {
        "model.ubj": "boosters",
        "model.joblib": "boosters",
        "model.onnx": "onnx",
        "MLmodel": "mlflow",
        "model.skops": "skops",
    }.items():
        with pytest.raises(ImportError, match=rf'pip install "shapbook\[{extra}\]"'):
            sb.load_model(tmp_path / name, trust=True)


def test_a_path_given_as_the_model_points_to_load_model(tmp_path):
    for path in ("model.json", tmp_path):
        for call in (
            lambda model: sb.explain(model, X),
            lambda model: sb.Explainer(model, X),
            lambda model: sb.explain_loss(model, X, PRICE),
        ):
            with pytest.raises(TypeError, match=r"sb\.load_model"):
                call(path)


def test_a_bundle_is_not_a_model(tmp_path):
    path = tmp_path / "bundle.pkl"
    path.write_bytes(pickle.dumps({"model": None, "scaler": None}))
    with pytest.raises(ValueError, match="dict with the keys 'model', 'scaler'"):
        sb.load_model(path, trust=True)


def test_a_class_from_the_training_script_is_named(tmp_path):
    path = tmp_path / "model.pkl"
    path.write_bytes(b"\x80\x02c__main__\nMyOwnScaler\n)\x81.")
    with pytest.raises(ValueError, match="MyOwnScaler.*script or notebook"):
        sb.load_model(path, trust=True)
