"""Tables as they come: each reaches the model intact, or is refused by name."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import shapbook as sb

DAYS = ["2024-03-30", None, "2024-04-01"]
COLUMNS = {
    "object": pd.Series(["a", None, "b"], dtype=object),
    "mixed": pd.Series(["a", 1, "b"], dtype=object),
    "lists": pd.Series([[1], [2, 3], []]),
    "decimal": pd.Series([Decimal("0.1"), Decimal("0.2"), None]),
    "text": pd.Series(["a", None, "b"]),
    "string": pd.Series(["a", None, "b"], dtype="string"),
    "category": pd.Series(["a", None, "b"], dtype=pd.CategoricalDtype(["z", "b", "a"])),
    "ordered": pd.Series(pd.cut([1, 5, 9], 3)),
    "bool": pd.Series([True, False, False]),
    "boolean": pd.Series([True, None, False], dtype="boolean"),
    "large": pd.Series([2**62 + 1, 2**62, 2**62 + 2]),
    "unsigned": pd.Series([2**64 - 1, 2**64 - 2, 0], dtype="uint64"),
    "Int64": pd.Series([2**62 + 1, None, 2**62], dtype="Int64"),
    "Float32": pd.Series([0.1, None, 0.3], dtype="Float32"),
    "float32": pd.Series([0.1, np.nan, np.inf], dtype="float32"),
    "date": pd.Series(pd.to_datetime(DAYS)),
    "zoned": pd.Series(pd.to_datetime(DAYS).tz_localize("Europe/Paris")),
    "duration": pd.Series(pd.to_timedelta(["1D", None, "1ns"])),
    "period": pd.Series(pd.PeriodIndex(DAYS, freq="D")),
    "arrow int": pd.Series([2**62 + 1, None, 2**62], dtype=pd.ArrowDtype(pa.int64())),
    "arrow text": pd.Series(["a", None, "b"], dtype=pd.ArrowDtype(pa.string())),
    "arrow date": pd.Series(
        [dt.date(2024, 1, 1), None, dt.date(2024, 1, 2)],
        dtype=pd.ArrowDtype(pa.date32()),
    ),
}
POLARS = {
    "text": pl.Series(["a", None, "b"]),
    "category": pl.Series(["a", None, "b"], dtype=pl.Categorical),
    "enum": pl.Series(["a", None, "b"], dtype=pl.Enum(["z", "b", "a"])),
    "bool": pl.Series([True, None, False]),
    "large": pl.Series([2**62 + 1, None, 2**62]),
    "small": pl.Series([1, 2, None], dtype=pl.UInt8),
    "nan and null": pl.Series([float("nan"), None, 1.0]),
    "null and nan": pl.Series([None, float("nan"), 1.0], dtype=pl.Float32),
    "date": pl.Series([dt.date(2024, 1, 1), None, dt.date(2024, 1, 2)]),
    "zoned": pl.Series(COLUMNS["zoned"]),
    "decimal": pl.Series([Decimal("0.10"), Decimal("0.25"), None]),
}


def check_column(table, maskers):
    """The model scores the first value, which only the explained row has."""
    first = repr(table["v"].to_list()[0])

    def model(rows):
        assert type(rows) is type(table) and list(rows.dtypes) == list(table.dtypes)
        hit = np.array([repr(value) == first for value in rows["v"].to_list()])
        return hit * rows["n"].to_numpy()

    for masker in maskers:
        e = sb.explain(model, table[:1], masker(table[1:]))
        np.testing.assert_allclose(e.values, [[3, 1]])


class Own(sb.Masker):
    def __init__(self, table):
        self.table = table

    def fill(self, row, present):
        return self.table


@pytest.mark.parametrize("name", COLUMNS)
def test_pandas_types_reach_the_model(name):
    check_column(pd.DataFrame({"v": COLUMNS[name], "n": [4, 1, 3]}), [sb.Marginal, Own])


@pytest.mark.parametrize("name", POLARS)
def test_polars_types_reach_the_model(name):
    check_column(pl.DataFrame({"v": POLARS[name], "n": [4, 1, 3]}), [sb.Marginal, Own])


@pytest.mark.parametrize("name", sorted(set(COLUMNS) - {"lists"}))
def test_dependent_maskers_keep_types(name):
    table = pd.DataFrame({"v": COLUMNS[name], "n": [4, 1, 3]})

    def model(rows):
        assert rows.dtypes.equals(table.dtypes)
        return rows["n"]

    for masker in [sb.Conditional(table, neighbours=1), sb.Linked(table, [["v", "n"]])]:
        e = sb.explain(model, table[:1], masker)
        np.testing.assert_allclose(e.values, [[2 / 3, 2 / 3]])


@pytest.mark.parametrize("name", sorted(set(COLUMNS) - {"lists"}))
@pytest.mark.parametrize("position", [0, 1])
def test_one_untyped_row_takes_the_backgrounds_types(name, position):
    table = pd.DataFrame({"v": COLUMNS[name], "n": [4, 1, 3], "t": list("xyz")})

    def model(rows):
        assert rows.dtypes.equals(table.dtypes)
        return rows["v"].isna() * rows["n"]

    expected = sb.explain(model, table.iloc[[position]], table).values
    for row in [table.iloc[position], table.iloc[position].to_dict()]:
        np.testing.assert_array_equal(sb.explain(model, row, table).values, expected)
    e = sb.explain(model, table, sb.Baseline(table.iloc[position]))
    assert not e.values[position].any()


@pytest.mark.parametrize(
    ("x_column", "background_column"),
    [
        (pd.Categorical(["a"]), pd.Categorical(["c", "b"])),
        (pd.Categorical(["a"], ["a", "b"]), pd.Categorical(["b", "b"], ["b", "a"])),
        (pd.Categorical(["a"]), ["b", None]),
        (["a"], pd.Categorical(["b", None])),
        (pd.Categorical([1]), [2, 3]),
        ([2**53 + 1], [2.0**53, np.nan]),
        ([1], pd.array([None, 2], dtype="Int64")),
        (np.float32([0.1]), [0.1, 0.2]),
        (np.int8([1]), [257, 513]),
        (np.uint8([255]), [-1, -1]),
        ([True], [2, 0.5]),
        ([True], [None, False]),
        ([np.nan], ["a", "b"]),
        (["a"], [np.nan, np.nan]),
        ([None], [1, 2]),
        (
            pd.to_datetime(["2024-01-01"]).as_unit("s"),
            pd.to_datetime(["2024-01-01 00:00:00.5"] * 2),
        ),
        (
            pd.to_datetime(["2024-01-01"]).tz_localize("UTC"),
            pd.to_datetime(["2024-01-01"] * 2).tz_localize("Asia/Seoul"),
        ),
    ],
)
def test_differing_types_change_no_value(x_column, background_column):
    X, background = (
        pd.DataFrame({"v": x_column, "n": 4}),
        pd.DataFrame({"v": background_column, "n": 2}),
    )

    def plain(column):
        return [None if pd.isna(value) else value for value in column.to_list()]

    (first,), known = plain(X["v"]), plain(X["v"]) + plain(background["v"])

    def model(rows):
        assert all(value in known for value in plain(rows["v"]))
        return np.array([value == first for value in plain(rows["v"])]) * rows["n"]

    e = sb.explain(model, X, background)
    np.testing.assert_allclose(e.values, [[3, 1]])
    pd.testing.assert_frame_equal(e.data, X)


@pytest.mark.parametrize(
    ("x_column", "background_column"),
    [
        ([1], ["1"]),
        (pd.Series([1], dtype=object), pd.Series(["1"], dtype=object)),
        (pd.Categorical(["1"]), [1]),
        (pd.to_datetime(["2024"]), ["2024"]),
        (pd.to_datetime(["2024"]), pd.to_datetime(["2024"], utc=True)),
    ],
)
def test_different_sorts_of_value_are_refused(x_column, background_column):
    with pytest.raises(TypeError, match="'v'"):
        sb.explain(
            len, pd.DataFrame({"v": x_column}), pd.DataFrame({"v": background_column})
        )


NUMBERS = np.random.default_rng(0).normal(size=(24, 3))
NUMBERS.flags.writeable = False
FRAME = pd.DataFrame(NUMBERS, columns=list("abc"))
CENTRED = (NUMBERS - NUMBERS.mean(axis=0)) * [1, 2, 3]


def weighted(rows):
    return np.asarray(rows) @ [1, 2, 3]


@pytest.mark.parametrize(
    "table",
    [
        NUMBERS,
        np.asfortranarray(NUMBERS),
        NUMBERS.astype(object),
        NUMBERS.tolist(),
        pd.DataFrame(NUMBERS, columns=[2, 0, 1]),
        pd.DataFrame(NUMBERS, columns=["a", 0, ("b", 1)]),
        pd.DataFrame(NUMBERS, columns=pd.MultiIndex.from_product([["m"], [3, 1, 2]])),
        FRAME.set_axis([7] * 24),
        FRAME.set_axis(pd.MultiIndex.from_product([list("pq"), range(12)])),
        pl.from_pandas(FRAME),
    ],
)
@pytest.mark.parametrize("method", ["exact", "permutation"])
def test_shapes_of_table(table, method):
    e = sb.explain(weighted, table, method=method, budget=400)
    np.testing.assert_allclose(e.to_frame(), CENTRED, atol=1e-12)
    assert "24 rows" in repr(e)
    if isinstance(table, pd.DataFrame):
        assert e.to_frame().index.equals(table.index)
        assert e.feature_names == list(table.columns)


@pytest.mark.parametrize("masker", [sb.Marginal, sb.Conditional, sb.Gaussian])
def test_no_rows_at_all(masker):
    e = sb.explain(lambda t: t[["a", "b"]], FRAME[:0], masker(FRAME))
    assert e.values.shape == (0, 3, 2) and e.base_values.shape == (0, 2)
    assert e.to_frame().shape == (0, 6) and "0 rows" in repr(e)


@pytest.mark.parametrize("kind", [LinearRegression, KNeighborsRegressor])
def test_a_fitted_model_gets_its_own_order(kind):
    model = kind().fit(FRAME, weighted(FRAME))
    usual = sb.explain(model, FRAME).to_frame()
    turned = FRAME[list("cab")]
    for X, background in [(turned, FRAME), (NUMBERS, FRAME), (FRAME, NUMBERS)]:
        e = sb.explain(model, X, background)
        np.testing.assert_allclose(e.to_frame()[list("abc")], usual, atol=1e-12)
    assert sb.explain(model, FRAME[:0], FRAME).values.shape == (0, 3)
    with pytest.raises(ValueError, match="another order"):
        sb.explain(model, turned, NUMBERS)
    with pytest.raises(ValueError, match="'target'"):
        sb.explain(model, FRAME.assign(target=1))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (FRAME.set_axis(list("aba"), axis=1), "duplicate column names: 'a'"),
        (FRAME[["a", "b"]], "'c'"),
        (NUMBERS[:, :2], "same columns"),
        (NUMBERS[None], "3 dimensions"),
        (sparse.csr_matrix(NUMBERS), "sparse"),
        (sparse.dok_array(NUMBERS), "sparse"),
        (FRAME.astype(pd.SparseDtype(float)), "sparse"),
        (pl.from_pandas(FRAME).lazy(), "collect"),
        (FRAME.to_dict("list"), "pd.DataFrame"),
        ([[1, 2, 3], [4]], "length"),
        ("table.csv", "not str"),
    ],
)
def test_ambiguous_tables_are_refused(table, words):
    with pytest.raises((ValueError, TypeError), match=words):
        sb.explain(weighted, table, FRAME)


def zoned(zone):
    return pd.to_datetime(["2024-01-01 10:00"]).tz_localize(zone)


@pytest.mark.parametrize(
    ("model", "x_column", "background_column"),
    [
        (lambda v: v * v, np.int8([1]), [100, 120]),
        (lambda v: v + v, [True], [1, 0]),
        (lambda v: v.astype(str) == "3", [3], [1, None]),
        (lambda v: v.astype(str) == "1", [2, None], [1, 2]),
        (lambda v: v <= 0.1, np.float32([0.1]), [0.1, 0.2]),
        (lambda v: v.dt.hour, zoned("UTC"), zoned("Asia/Tokyo")),
        (
            lambda v: v.cat.codes,
            pd.Categorical(list("cb")),
            pd.Categorical(list("abc")),
        ),
        (
            lambda v: v.cat.codes,
            pd.Categorical(list("cd")),
            pd.Categorical(list("abc")),
        ),
        (
            lambda v: v >= "mid",
            pd.Categorical(["mid"], ["mid", "top"], ordered=True),
            pd.Categorical(["low"], ["low", "mid"], ordered=True),
        ),
    ],
)
def test_a_conversion_that_the_model_notices_is_refused(
    model, x_column, background_column
):
    X, background = (
        pd.DataFrame({"v": x_column}),
        pd.DataFrame({"v": background_column}),
    )
    with pytest.raises(TypeError, match="'v'"):
        sb.explain(lambda t: model(t["v"]), X, background)


@pytest.mark.parametrize(
    ("score", "x_column", "background_column", "expected"),
    [
        (
            lambda v: v.cast(pl.Datetime).dt.hour(),
            [dt.date(2024, 1, 3)],
            [dt.datetime(2024, 1, 1, 12), dt.datetime(2024, 1, 1, 18)],
            -15,
        ),
        (lambda v: v.list.sum(), [[1, 2]], [[1.5, 2.5], [3.5]], -0.75),
        (lambda v: v.is_null(), [None], [1.5, 2.5], 1),
        (lambda v: v.is_null(), [None], ["a", "b"], 1),
        (
            lambda v: v == "a",
            pl.Series(["a"], dtype=pl.Enum(["a", "b"])),
            pl.Series(["a", "z"], dtype=pl.Categorical),
            0.5,
        ),
    ],
)
def test_differing_polars_types_change_no_value(
    score, x_column, background_column, expected
):
    X = pl.DataFrame({"v": x_column}).with_columns(n=1)
    background = pl.DataFrame({"v": background_column}).with_columns(n=0)
    e = sb.explain(lambda t: score(t["v"]).to_numpy(), X, background)
    np.testing.assert_allclose(e.values, [[expected, 0]])


def test_polars_integers_of_128_bits():
    table = pl.DataFrame(
        {"v": pl.Series([7, None, 2], dtype=pl.Int128), "n": [4, 1, 3]}
    )
    check_column(table, [sb.Marginal])
    with pytest.raises(TypeError, match="'v' has Int128 values"):
        sb.explain(len, table.with_columns(pl.col("v") * 2**62), table)
