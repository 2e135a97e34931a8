"""What reaches the executors, and what comes back from them."""

import os
import warnings

import pandas as pd
import pytest
from pyspark.errors import PythonException
from pyspark.sql.connect.session import SparkSession as ConnectSession

import shapbook as sb
from shapbook.running.cores import kernel_threads

BACKGROUND = pd.DataFrame({"a": [0.0, 2.0]})


def numbers(session, n_partitions):
    return session.range(0, 24, 1, n_partitions).selectExpr("id", "double(id) AS a")


def counted_model(log):
    """A model that notes in the file `log` each time it is pickled or unpickled."""

    def note(event):
        with open(log, "a") as file:
            print(event, os.getpid(), file=file)

    def arrive():
        note("unpickled")
        return lambda rows: 2 * rows["a"]

    class Counted:
        def __reduce__(self):
            note("pickled")
            return arrive, ()

        def __call__(self, rows):
            return 2 * rows["a"]

    return Counted()


def assert_it_travels_once(session, log):
    explainer = sb.Explainer(counted_model(log), BACKGROUND)
    result = sb.explain_spark(explainer, numbers(session, 12))
    assert "unpickled" not in log.read_text()  # Nothing has run yet.
    for _ in range(2):
        assert sorted(result.collect()) == [(i, 2 * i - 2, 2, 2 * i) for i in range(24)]
    first, *arrivals = log.read_text().splitlines()
    assert first == f"pickled {os.getpid()}"
    assert all(line.startswith("unpickled") for line in arrivals)
    assert 2 <= len(arrivals) == len(set(arrivals)) < 12


def test_the_model_is_pickled_once_and_unpickled_once_in_each_worker(spark, tmp_path):
    assert_it_travels_once(spark, tmp_path / "log")


def test_so_it_is_under_spark_connect(spark, tmp_path):
    port = spark.conf.get("spark.connect.grpc.binding.port")
    session = ConnectSession.builder.remote(f"sc://127.0.0.1:{port}").create()
    try:
        assert_it_travels_once(session, tmp_path / "log")
    finally:
        session.stop()


def test_a_task_keeps_to_its_share_of_the_cores(spark):
    def model(rows):
        return 0 * rows["a"] + kernel_threads(None) * (rows["a"] == 5)

    explainer = sb.Explainer(model, BACKGROUND, n_jobs=2)
    result = sb.explain_spark(explainer, numbers(spark, 1).where("id = 5"))
    assert result.first().prediction == 1


def test_a_warning_reaches_the_user_once(spark):
    def model(rows):
        if (rows["a"] > 2).any():
            warnings.warn("Beyond the training data", RuntimeWarning, stacklevel=1)
        return rows["a"]

    explainer = sb.Explainer(model, BACKGROUND)
    result = sb.explain_spark(explainer, numbers(spark, 4))
    with pytest.warns(RuntimeWarning, match="Beyond the training data") as caught:
        result.collect()
    assert [warning.category for warning in caught].count(RuntimeWarning) == 1

    # As an error, it would stop Spark's own thread.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error", RuntimeWarning)
        assert len(sb.explain_spark(explainer, numbers(spark, 4)).collect()) == 24
    assert [warning.category for warning in caught].count(RuntimeWarning) == 1


def test_a_missing_text_that_could_be_none_or_nan_is_refused(spark):
    def model(rows):
        return [float(text is None) for text in rows["text"]]

    explainer = sb.Explainer(model, pd.DataFrame({"text": ["a"]}, dtype=object))
    frame = spark.sql("SELECT string(null) AS text")
    with pytest.raises(PythonException, match="tells None from NaN in 'text'"):
        sb.explain_spark(explainer, frame).collect()
