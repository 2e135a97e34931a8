"""`explain_spark` gives the values of the same rows in pandas."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from pyspark.ml.linalg import Vectors
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import shapbook as sb

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(24, 5)), columns=list("abcde"))
X["city"] = pd.Categorical.from_codes(np.arange(24) // 8, ["Seoul", "Oslo", "Lima"])
X["note"] = pd.Series(["new", "old", np.nan] * 8, dtype=object)
NUMBERS = X[["a", "b"]]


def frame_of(spark, table):
    return spark.createDataFrame(table.assign(id=range(len(table))))


def collected(result):
    rows = [tuple(row) for row in result.collect()]
    return pd.DataFrame(rows, columns=result.columns).set_index("id").sort_index()


def assert_matches(table, e):
    np.testing.assert_allclose(table[e.feature_names], e.values, 0, 1e-12)
    np.testing.assert_allclose(table["base_value"], e.base_values, 0, 1e-12)
    np.testing.assert_allclose(table["prediction"], e.predictions, 0, 1e-12)


def test_sampled_values_are_the_same_however_the_rows_are_cut(spark, setting):
    def model(t):  # It reads the categories' codes, and cannot take pd.NA in the text.
        is_new = [note == "new" for note in t["note"]]
        return t.a * t.b * t.city.cat.codes + t[["c", "d", "e"]].max(axis=1) * is_new

    explainer = sb.Explainer(model, X[::4], method="permutation", budget=400)
    e = explainer(X)
    assert e.stderr.any()
    setting("spark.sql.execution.arrow.maxRecordsPerBatch", 2)
    frame = frame_of(spark, X)
    # By city, at least two of the five partitions are empty.
    for cut in (frame.coalesce(1), frame.repartition(5, "city")):
        table = collected(sb.explain_spark(explainer, cut, stderr=True))
        assert_matches(table, e)
        np.testing.assert_allclose(table.filter(like="_stderr"), e.stderr, 0, 1e-12)


def test_the_features_alone_give_dasks_columns_and_a_closed_form(spark):
    model = LinearRegression().fit(NUMBERS, 2 * X.a - 3 * X.b)
    frame = spark.createDataFrame(NUMBERS[["b", "a"]])
    result = sb.explain_spark(sb.Explainer(model, NUMBERS), frame)
    assert result.columns == ["b", "a", "base_value", "prediction"]
    expected = (NUMBERS - NUMBERS.mean()) * [2, -3]
    values = sorted(result.select("a", "b").collect())
    np.testing.assert_allclose(values, expected.sort_values("a"), 0, 1e-12)


def test_several_outputs_from_parquet_to_parquet(spark, tmp_path):
    encoder = make_column_transformer(
        (OneHotEncoder(), ["note"]), ("passthrough", ["a"])
    )
    model = make_pipeline(encoder, LogisticRegression()).fit(X, X.city)
    explainer = sb.Explainer(model, X[::4])
    X.assign(id=range(24)).to_parquet(tmp_path / "in.parquet")
    frame = spark.read.parquet(str(tmp_path / "in.parquet"))
    sb.explain_spark(explainer, frame).write.parquet(str(tmp_path / "out"))
    table = pd.read_parquet(tmp_path / "out").sort_values("id")
    e = explainer(X)
    np.testing.assert_allclose(table.note_Oslo, e[:, "note", "Oslo"].values[:, 0])
    np.testing.assert_allclose(table.prediction_Seoul, model.decision_function(X)[:, 2])


def test_a_booster_names_its_features_and_categories_with_no_background(spark):
    table = X[["a", "city"]]
    model = LGBMRegressor(n_estimators=3, min_child_samples=2, verbose=-1)
    model.fit(table, X.a + 5 * (X.city == "Oslo"))
    explainer = sb.Explainer(model, sb.TreePaths())
    result = collected(sb.explain_spark(explainer, frame_of(spark, table)))
    expected = model.predict(table, pred_contrib=True)
    assert expected[:, 1].any()
    np.testing.assert_allclose(result[["a", "city", "base_value"]], expected, 0, 1e-9)


def test_an_empty_frame_has_the_same_columns(spark):
    explainer = sb.Explainer(lambda t: t.a, X)
    frame = frame_of(spark, X)
    result = sb.explain_spark(explainer, frame.where("id < 0"))
    assert result.collect() == []
    assert result.schema == sb.explain_spark(explainer, frame).schema


def test_a_masker_without_a_table_and_a_feature_named_prediction(spark):
    class Zero(sb.Masker):
        def fill(self, row, present):
            return row * 0

    frame = spark.createDataFrame([(1.0, 3.0)], ["a", "prediction"])
    explainer = sb.Explainer(lambda t: t.to_numpy() * 2, Zero())
    (row,) = sb.explain_spark(explainer, frame).collect()
    assert (len(row), row.prediction_y1, row.prediction__y0) == (8, 6, 2)


def test_other_columns_are_carried_through_untouched(spark):
    rows = [
        (2**53 + 1, "007", 1.0, Decimal("1.10"), [1, None], Vectors.dense([1, 2])),
        (None, None, 2.0, None, None, Vectors.sparse(2, {1: 3})),
    ]
    names = ["big.id", "zip code", "x`y.z", "price", "list", "vector"]
    frame = spark.createDataFrame(rows, names).selectExpr(
        "*",
        "TIMESTAMP '2024-03-31 01:30:00.000001' AS seen",
        "named_struct('at', DATE '2024-02-29', 'nan', double('nan')) AS nested",
        "map('k', 1) AS pairs",
    )
    explainer = sb.Explainer(lambda t: 3 * t["x`y.z"], sb.Baseline({"x`y.z": 0.0}))
    result = sb.explain_spark(explainer, frame)
    carried = frame.drop("x`y.z")
    assert result.columns == [*carried.columns, "x`y.z", "base_value", "prediction"]
    assert result.schema.fields[:-3] == carried.schema.fields
    found = result.collect()
    assert repr([row[:-3] for row in found]) == repr([*map(tuple, carried.collect())])
    assert [row["x`y.z"] for row in found] == [3, 6]


def test_the_model_gets_each_type_as_the_background_has_it(spark, setting):
    setting("spark.sql.session.timeZone", "GMT+9")  # A spelling that only Java knows.
    times = pd.to_datetime(["2024-01-01 09:30", None])
    table = pd.DataFrame(
        {
            "count": pd.array([2**53 + 1, None], dtype="Int64"),
            "flag": pd.array([True, None], dtype="boolean"),
            "single": np.array([0.1, np.nan], dtype="float32"),
            "price": [0.07, np.nan],
            "exact": [Decimal("0.07"), None],
            "text": pd.Series(["a", None], dtype=object),
            "day": [date(2024, 2, 29), None],
            "clock": times,
            "oslo": times.tz_localize("Asia/Tokyo").tz_convert("Europe/Oslo"),
        }
    )
    frame = spark.sql(
        """SELECT *, price AS exact, instant AS clock, instant AS oslo FROM VALUES
        (0, 9007199254740993, true, 0.1F, 0.07BD, 'a', DATE '2024-02-29',
            TIMESTAMP '2024-01-01 00:30:00Z'),
        (1, null, null, null, null, null, null, null)
        AS t(id, count, flag, single, price, text, day, instant)"""
    )

    def model(t):
        return (
            1.0 * (t["count"] % 2 == 1).fillna(False)
            + 2 * t.flag.isna()
            + 4 * (t.single == 0.1)
            + 8 * (t.price == 0.07)
            + 16 * (t.exact == Decimal("0.07"))
            + 32 * t.text.map(lambda text: text is None)
            + 64 * t.day.map(lambda day: day.day if day else 0)
            + t.clock.dt.hour.fillna(0) * t.oslo.dt.hour.fillna(0)
        ).to_numpy(float)

    explainer = sb.Explainer(model, table)
    result = collected(sb.explain_spark(explainer, frame.repartition(2)))
    assert result.prediction.tolist() == [1 + 4 + 8 + 16 + 64 * 29 + 9 * 1, 2 + 32]
    assert_matches(result, explainer(table))


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_where_the_features_names_come_from(spark):
    y = 2 * X.a - 3 * X.b
    expected = ((NUMBERS - NUMBERS.mean()) * [2, -3]).to_numpy()
    array = NUMBERS.to_numpy()
    unnamed = LinearRegression().fit(array, y)
    named = LinearRegression().fit(NUMBERS, y)
    for model, background, table in [
        (named, array, NUMBERS),
        (unnamed, NUMBERS, NUMBERS),
        (unnamed, pd.DataFrame(array), NUMBERS.set_axis(["0", "1"], axis=1)),
    ]:
        explainer = sb.Explainer(model, background)
        result = collected(sb.explain_spark(explainer, frame_of(spark, table)))
        np.testing.assert_allclose(result[table.columns], expected, 0, 1e-12)

    explainer = sb.Explainer(unnamed, array)
    result = sb.explain_spark(explainer, spark.createDataFrame(NUMBERS[:1]))
    np.testing.assert_allclose(result.first()[:2], expected[0])
    with pytest.raises(ValueError, match="3 columns, and the background 2, with no"):
        sb.explain_spark(explainer, frame_of(spark, NUMBERS))
