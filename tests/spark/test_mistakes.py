"""A mistake is found on the driver, before Spark has run anything."""

import threading

import pandas as pd
import pytest
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.regression import LinearRegression

import shapbook as sb

X = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 5.0]})
EXPLAINER = sb.Explainer(lambda rows: rows["a"] * rows["b"], X)


@pytest.mark.parametrize(
    ("columns", "error", "message"),
    [
        ("1.0 AS a", ValueError, "lacks the features 'b'"),
        ("1.0 AS a, 2.0 AS B", ValueError, "in their case too"),
        ("1.0 AS a, '2' AS b", TypeError, "'b' is of type string .* has numbers"),
        ("1.0 AS a, array(2.0) AS b", TypeError, "'b' is of type array"),
        ("1.0 AS a, 2.0 AS b, 3.0 AS b", ValueError, "has 'b' twice"),
        ("1.0 AS a, 2.0 AS b, 3 AS prediction", ValueError, "own 'prediction'"),
        ("1.0 AS a, 2.0 AS b, 3 AS A", ValueError, "own 'A'"),
    ],
)
def test_wrong_columns(spark, columns, error, message):
    with pytest.raises(error, match=message):
        sb.explain_spark(EXPLAINER, spark.sql(f"SELECT {columns}"))


def test_another_order_for_a_model_that_reads_by_position(spark):
    explainer = sb.Explainer(lambda rows: rows.iloc[:, 0], X)
    with pytest.raises(ValueError, match="reads its columns by position"):
        sb.explain_spark(explainer, spark.sql("SELECT 1.0 AS b, 2.0 AS a"))


def test_names_that_differ_only_in_case(spark, setting):
    frame = spark.sql("SELECT 1.0 AS Prediction")
    background = sb.Baseline({"Prediction": 0.0})
    explainer = sb.Explainer(lambda rows: rows.Prediction, background)
    with pytest.raises(ValueError, match="'Prediction'.*'prediction'.*groups="):
        sb.explain_spark(explainer, frame)
    groups = {"earlier": ["Prediction"]}
    renamed = sb.Explainer(lambda rows: rows.Prediction, background, groups=groups)
    assert sb.explain_spark(renamed, frame).columns[0] == "earlier"
    setting("spark.sql.caseSensitive", "true")
    assert sb.explain_spark(explainer, frame).first() == (1, 0, 1)


def test_wrong_arguments(spark):
    frame = spark.createDataFrame(X)
    with pytest.raises(TypeError, match="must be a Spark DataFrame"):
        sb.explain_spark(EXPLAINER, X)
    with pytest.raises(TypeError, match="must be an Explainer"):
        sb.explain_spark(len, frame)
    with pytest.raises(TypeError, match="For Spark, use explain_spark"):
        EXPLAINER(frame)
    with pytest.raises(TypeError, match="a sample in pandas as the background"):
        sb.Explainer(len, frame)
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be sent.*loads it on its first call"):
        sb.explain_spark(sb.Explainer(lambda rows: lock and rows["a"], X), frame)


def test_a_model_or_a_vector_of_pyspark_ml(spark):
    assembler = VectorAssembler(inputCols=["a", "b"], outputCol="features")
    frame = assembler.transform(spark.createDataFrame(X))
    with pytest.raises(ValueError, match="'features' is a pyspark.ml vector"):
        sb.explain_spark(EXPLAINER, frame.select("features"))
    with pytest.raises(TypeError, match="'a' is a pyspark.ml vector"):
        sb.explain_spark(EXPLAINER, frame.selectExpr("features AS a", "b"))
    with pytest.raises(TypeError, match="predicts only inside Spark"):
        sb.Explainer(LinearRegression(labelCol="a").fit(frame), X)
