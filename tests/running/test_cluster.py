"""`explain_dask`, on Dask's local scheduler and on a real cluster on loopback."""

import os
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import shapbook as sb

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(48, 5)), columns=list("abcde"))
X["city"] = pd.Categorical(np.repeat(["Seoul", "Oslo", "Lima"], 16))
X["note"] = rng.choice(np.array(["new", "old", np.nan], dtype=object), 48)
X.index = pd.Index(np.arange(48) * 10, name="id")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=2, **options
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def new_model():
    # It reads the categories' codes, and cannot take pd.NA in the text.
    return lambda t: (
        t["a"] * t["b"] * t["city"].cat.codes
        + t[["c", "d", "e"]].max(axis=1) * [note == "new" for note in t["note"]]
    )


def assert_matches(frame, e):
    assert frame.index.tolist() == e.data.index.tolist()
    np.testing.assert_allclose(frame[e.feature_names], e.values, 0, 1e-12)
    np.testing.assert_allclose(frame["base_value"], e.base_values, 0, 1e-12)
    np.testing.assert_allclose(frame["prediction"], e.predictions, 0, 1e-12)


def test_from_parquet_to_parquet(client, tmp_path):
    (tmp_path / "in").mkdir()
    for i, part in enumerate([X[:10], X[10:24], X[24:]]):
        part = part.assign(city=part["city"].cat.remove_unused_categories())
        part.to_parquet(tmp_path / "in" / f"{i}.parquet")
    frame = dd.read_parquet(tmp_path / "in")
    frame = frame.map_partitions(lambda part: part[part.index >= 100])
    explainer = sb.Explainer(new_model(), X[::4], method="permutation", budget=400)
    result = sb.explain_dask(explainer, frame, stderr=True)
    with client.as_current():
        assert len(frame.partitions[0].compute(scheduler=client)) == 0
        result.to_parquet(tmp_path / "out", compute_kwargs={"scheduler": client})
    written, e = pd.read_parquet(tmp_path / "out"), explainer(X[10:])
    assert_matches(written, e)
    assert written.index.name == "id" and e.stderr.any()
    np.testing.assert_allclose(written.filter(like="_stderr"), e.stderr, 0, 1e-12)


def test_warnings_reach_the_user(client):
    options = {"method": "permutation", "budget": 400, "tol": 1e-9}
    explainer = sb.Explainer(new_model(), X[::4], **options)
    with pytest.warns(UserWarning, match="budget ran out"):
        sb.explain_dask(explainer, dd.from_pandas(X[:4], 1)).compute(scheduler=client)
        client.get_events("warn")  # A round trip, for the warning to arrive.


def test_it_travels_once_to_each_worker_and_outlives_one(client, tmp_path):
    model, home, fatal = new_model(), os.getpid(), X["a"].iloc[30]

    class Mortal:
        def __reduce__(self):
            return arrive, ()

        def __call__(self, table):
            if os.getpid() != home and (table["a"] == fatal).any():
                if not (tmp_path / "died").exists():
                    (tmp_path / "died").touch()
                    os._exit(1)
                time.sleep(0.01)
            return model(table)

    def arrive():
        with open(tmp_path / "arrivals", "a") as log:
            print(os.getpid(), file=log)
        return Mortal()

    result = sb.explain_dask(sb.Explainer(Mortal(), X[:3]), dd.from_pandas(X, 12))
    assert_matches(result.compute(scheduler=client), sb.explain(model, X, X[:3]))
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert (tmp_path / "died").exists() and 2 <= len(arrivals) == len(set(arrivals))


def test_it_is_lazy_and_threads_take_turns():
    model, inside, calls = new_model(), [], []

    def unsafe(table):
        inside.append(1)
        time.sleep(0.002)
        calls.append(len(inside))
        inside.pop()
        return model(table)

    result = sb.explain_dask(sb.Explainer(unsafe, X[:3]), dd.from_pandas(X, 6))
    assert len(calls) == 1  # The background.
    frame = result.compute(scheduler="threads", num_workers=4)
    assert_matches(frame, sb.explain(model, X, X[:3]))
    assert max(calls) == 1


@pytest.mark.parametrize("background", [X[::4], sb.TreePaths()], ids=["table", "paths"])
def test_a_pipeline_with_several_outputs(background):
    encoder = make_column_transformer(
        (OneHotEncoder(), ["note"]), ("passthrough", ["a"])
    )
    model = make_pipeline(encoder, RandomForestClassifier(3, random_state=0))
    explainer = sb.Explainer(model.fit(X, X["city"]), background)
    result = sb.explain_dask(explainer, dd.from_pandas(X, 3), stderr=True)
    frame, e = result.compute(), explainer(X)
    assert list(frame) == list(result.columns) and "a_Oslo_stderr" in frame
    np.testing.assert_allclose(frame["note_Oslo"], e[:, "note", "Oslo"].values[:, 0])
    np.testing.assert_allclose(frame["prediction_Seoul"], model.predict_proba(X)[:, 2])


def test_a_masker_without_a_table_and_a_feature_named_prediction():
    class Zero(sb.Masker):
        def fill(self, row, present):
            return row * 0

    table = X[["a", "b"]][:4].rename(columns={"b": "prediction"})
    explainer = sb.Explainer(lambda t: t.to_numpy() * 2, Zero())
    frame = sb.explain_dask(explainer, dd.from_pandas(table, 2)).compute()
    assert frame.shape == (4, 8)
    np.testing.assert_allclose(frame["prediction_y1"], 2 * table["prediction"])


def test_mistakes_are_caught_before_any_work():
    explainer = sb.Explainer(new_model(), X)
    with pytest.raises(TypeError, match="Dask DataFrame"):
        sb.explain_dask(explainer, X)
    with pytest.raises(TypeError, match="Explainer"):
        sb.explain_dask(new_model(), dd.from_pandas(X, 2))
    with pytest.raises(ValueError, match="'target'"):
        sb.explain_dask(explainer, dd.from_pandas(X.assign(target=1), 2))


@pytest.mark.parametrize("gap", [None, np.nan])
def test_text_keeps_its_own_kind_of_gap(gap):
    text = pd.Series(["a", gap, "b", "a"] * 5, dtype=object)
    table = pd.DataFrame({"text": text, "n": np.arange(20.0)})

    def model(rows):
        return [10 * (value is None) for value in rows["text"]] + rows["n"]

    def by_dask(background):
        explainer = sb.Explainer(model, background)
        frame = sb.explain_dask(explainer, dd.from_pandas(table, npartitions=2))
        return frame.compute(scheduler="sync")["prediction"]

    np.testing.assert_array_equal(by_dask(table), model(table))
    with pytest.raises(ValueError, match="tells None from NaN in 'text'"):
        by_dask(table.dropna())
    with dask.config.set({"dataframe.convert-string": False}):
        np.testing.assert_array_equal(by_dask(table.dropna()), model(table))


def test_objects_that_dask_made_text_are_refused():
    table = pd.DataFrame({"code": pd.Series(["a", 1], dtype=object)})
    explainer = sb.Explainer(lambda rows: rows["code"] == 1, table)
    with pytest.raises(TypeError, match="turned column 'code' into text"):
        sb.explain_dask(explainer, dd.from_pandas(table, npartitions=1))


def test_a_code_that_would_depend_on_the_partition_is_refused():
    background = pd.DataFrame({"city": pd.Categorical(["Oslo", "Seoul"])})
    table = pd.DataFrame({"city": ["Oslo", "Rome", "Lima", "Rome"]})
    frame = dd.from_pandas(table, npartitions=2).astype("category")

    def by_dask(model):
        result = sb.explain_dask(sb.Explainer(model, background), frame)
        return result.compute(scheduler="sync")["prediction"].tolist()

    assert by_dask(lambda rows: rows["city"].isin(["Rome"])) == [0, 1, 0, 1]
    assert by_dask(lambda rows: rows["city"].cat.codes == 0) == [1, 0, 0, 0]
    with pytest.raises(ValueError, match="'city', and the background has no code for"):
        by_dask(lambda rows: rows["city"].cat.codes)
