"""Spark's Arrow columns become the pandas columns that the background has."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from shapbook.running.arrow_rows import fits, pandas_rows
from shapbook.running.partition_dtypes import restore_dtypes

TIMES = pd.Series(pd.to_datetime(["2024-03-31 01:30", None]))
ARRIVALS = {
    "float32": (pd.Series([0.1, np.nan], dtype="float32"), pa.float32()),
    "integers as floats": (pd.Series([3.0, np.nan]), pa.int32()),
    "narrow integers": (pd.Series([3, 4]), pa.int8()),
    "Int64": (pd.Series([2**53 + 1, None], dtype="Int64"), pa.int64()),
    "Float32": (pd.Series([0.5, None], dtype="Float32"), pa.float32()),
    "Arrow's integers": (pd.Series([1, None], dtype="int64[pyarrow]"), pa.int16()),
    "bool": (pd.Series([True, False]), pa.bool_()),
    "boolean": (pd.Series([True, None], dtype="boolean"), pa.bool_()),
    "booleans and NaN": (pd.Series([True, np.nan], dtype=object), pa.bool_()),
    "text and None": (pd.Series(["a", None], dtype=object), pa.string()),
    "text and NaN": (pd.Series(["a", np.nan], dtype=object), pa.large_string()),
    "string": (pd.Series(["a", None], dtype="string"), pa.string()),
    "Arrow's text": (
        pd.Series(["a", None], dtype=pd.ArrowDtype(pa.string())),
        pa.string(),
    ),
    "ordered labels": (
        pd.Series(pd.Categorical(["S", None], ["XS", "S", "M"], ordered=True)),
        pa.string(),
    ),
    "integer labels": (pd.Series(pd.Categorical([3, None], [7, 3])), pa.int64()),
    "boolean labels": (
        pd.Series(pd.Categorical([True, None], [False, True])),
        pa.bool_(),
    ),
    "decimals": (pd.Series([Decimal("0.10"), None]), pa.decimal128(5, 2)),
    "dates": (pd.Series([date(2024, 2, 29), None]), pa.date32()),
    "dates as times": (TIMES.dt.normalize().dt.as_unit("ns"), pa.date32()),
    "seconds": (TIMES.dt.as_unit("s"), pa.timestamp("us")),
    "a time zone": (TIMES.dt.tz_localize("Europe/Oslo"), pa.timestamp("us", "GMT+9")),
    "durations": ((TIMES - TIMES[0]).dt.as_unit("ns"), pa.duration("us")),
}


def arrived(values, arrow_type, template):
    """The column that the model gets for these `values`."""
    column = pa.chunked_array([pa.array(values, from_pandas=True).cast(arrow_type)])
    template = template.to_frame("x")
    return restore_dtypes(pandas_rows([column], ["x"], template), template).rows["x"]


@pytest.mark.parametrize("rows", [[0, 1], [0], [1], []], ids=str)
@pytest.mark.parametrize("name", ARRIVALS)
def test_a_column_comes_back_as_it_was(name, rows):
    template, arrow_type = ARRIVALS[name]
    expected = template.iloc[rows].reset_index(drop=True)
    column = arrived(expected, arrow_type, template)
    if name == "booleans and NaN" and 1 not in rows:
        expected = expected.astype(bool)  # Alignment makes objects of them.
    pd.testing.assert_series_equal(column, expected, check_names=False)
    assert list(map(type, column)) == list(map(type, expected))


@pytest.mark.parametrize(
    ("values", "arrow_type", "dtype"),
    [
        ([300], pa.int64(), "int8"),
        ([100], pa.int64(), "int8"),
        ([0.1], pa.float64(), "float32"),
        ([2**53 + 1], pa.int64(), "float64"),
        ([2**53 + 1, None], pa.int64(), "int64"),
        ([Decimal(2**53 + 1)], pa.decimal128(38, 0), "int64"),
        ([datetime(2024, 1, 1, 0, 0, 0, 5)], pa.timestamp("us"), "datetime64[s]"),
        ([datetime(9999, 12, 31)], pa.timestamp("us"), "datetime64[ns]"),
    ],
)
def test_no_value_is_squeezed_into_the_backgrounds_dtype(values, arrow_type, dtype):
    column = arrived(values, arrow_type, pd.Series([1]).astype(dtype))
    assert column.tolist()[0] == values[0] and column.dtype.itemsize == 8


def test_a_decimal_becomes_the_nearest_float():
    decimals = [Decimal(n).scaleb(-7) for n in range(1, 10**9, 999_983)]
    column = arrived(decimals, pa.decimal128(38, 18), pd.Series([0.5]))
    assert column.tolist() == list(map(float, decimals))


def test_the_kind_of_a_column_is_told_from_its_type():
    for template, arrow_type in ARRIVALS.values():
        assert fits(arrow_type, template) and fits(pa.null(), template)
    assert fits(pa.string(), pd.Series([np.nan]))
    assert not fits(pa.string(), pd.Series(pd.Categorical([1])))
    assert not fits(pa.string(), pd.Series(["a", 1]))
    assert not fits(pa.timestamp("us"), pd.Series([datetime(2024, 1, 1, tzinfo=UTC)]))
