"""A cell is read as it is meant, whatever its batch, or refused with a way out."""

import datetime
import math
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from shapbook.data_files import Batch, FileFormat
from shapbook.data_files.parsing import (
    booleans,
    dates,
    integers,
    kind_of,
    numbers,
    texts,
)

COMMA = {"decimal": ","}
POINT = {"decimal": "."}
SEMICOLONS = {"separator": ";"}
DAY_FIRST = {"date_format": "%d/%m/%Y"}
DAY = datetime.datetime(2024, 2, 1)


def batch_of(cells):
    table = pa.table({"x": cells})
    return Batch(table, 2 + np.arange(len(table)), "row {}".format)


def parse(parser, cells, options=None, **arguments):
    file_format = FileFormat(**(options or {}))
    return parser(batch_of(cells), "x", file_format, **arguments).to_pylist()


@pytest.mark.parametrize(
    ("parser", "options", "cell", "value"),
    [
        (numbers, {}, "1.234", 1.234),
        (numbers, {}, " +1E3\u00a0", 1000),
        (numbers, {}, "\u22120.5", -0.5),
        (numbers, {}, "-inf", -math.inf),
        (numbers, {}, "1\u202f234.5", 1234.5),
        (numbers, {}, "True", 1),
        (numbers, {}, "None", None),
        (numbers, {}, " ", None),
        (numbers, POINT, "1,234", 1234),
        (numbers, POINT, "-1,234,567.5", -1234567.5),
        (numbers, COMMA, "1,234", 1.234),
        (numbers, COMMA, "1.234", 1234),
        (numbers, COMMA, "1.234,5", 1234.5),
        (numbers, COMMA, "1,5e-3", 0.0015),
        (numbers, SEMICOLONS, "0.234", 0.234),
        (numbers, SEMICOLONS | POINT, "1.234", 1.234),
        (integers, {}, "9007199254740993", 2**53 + 1),
        (integers, {}, " -9007199254740993", -(2**53) - 1),
        (integers, {}, "3.0", 3),
        (integers, {}, "+3", 3),
        (integers, {}, "007", 7),
        (integers, {}, "nan", None),
        (integers, COMMA, "1.000,0", 1000),
        (booleans, {}, " Yes", True),
        (booleans, {}, "FALSE", False),
        (booleans, {}, "NA", None),
        (dates, {}, "2024-02-01", DAY),
        (dates, {}, "2024-02-01T00:00:00.000000000", DAY),
        (dates, {}, "9999-12-31", datetime.datetime(9999, 12, 31)),
        (dates, {}, "NaT", None),
        (dates, DAY_FIRST, "1/2/2024", DAY),
        (dates, DAY_FIRST, "2024-02-01", DAY),
        (dates, {"date_format": "%b %d, %Y"}, "Feb 1, 2024", DAY),
        (texts, {}, "NA", "NA"),
        (texts, COMMA, " 01,50", " 01,50"),
    ],
)
def test_a_cell_has_one_value_in_any_company(parser, options, cell, value):
    assert parse(parser, [cell], options) == [value]
    assert parse(parser, [None, cell, "NA"], options)[:2] == [None, value]


@pytest.mark.parametrize(
    ("parser", "options", "cell", "message"),
    [
        (numbers, {}, "1,234", "--decimal , if"),
        (numbers, {}, "1.234.567", "--decimal ,"),
        (numbers, SEMICOLONS, "1.234", "decimals or thousands"),
        (numbers, SEMICOLONS, " \u22121.234", "decimals or thousands"),
        (numbers, COMMA, "1.5", "with --decimal ,"),
        (numbers, COMMA, "0.234", "with --decimal ,"),
        (numbers, COMMA, "1,234.5", "with --decimal ,"),
        (numbers, POINT, "1,5", r"with --decimal \."),
        (numbers, {}, "12 34", "not a plain number"),
        (numbers, {}, "5%", "percentage"),
        (numbers, {}, "$5", "currency"),
        (numbers, {}, "(5)", "brackets"),
        (numbers, {}, "#DIV/0!", "spreadsheet's error"),
        (numbers, {}, "-", "is not a number"),
        (integers, {}, "0x10", "not a plain number"),
        (integers, {}, "1.5", "not an integer"),
        (integers, {}, "1.2345678901234568e17", "all its digits"),
        (integers, {}, "9" * 20, "64 bits"),
        (integers, SEMICOLONS, "1.000", "decimals or thousands"),
        (booleans, {}, "2", "not a boolean"),
        (dates, {}, "01/02/2024", "'%d/%m/%Y' or --date-format '%m/%d/%Y'"),
        (dates, {}, "2024/02/01", "Pass --date-format '%Y/%m/%d', if"),
        (dates, {}, "2024-02-31", "not a real date"),
        (dates, {}, "45323", "format them as dates"),
        (dates, DAY_FIRST, "31/02/2024", "not a real date"),
        (dates, DAY_FIRST, "01/02/24", "year of two digits"),
        (dates, DAY_FIRST, "today", "not a real date"),
    ],
)
def test_a_doubtful_cell_is_refused_with_its_row(parser, options, cell, message):
    with pytest.raises(ValueError, match=f"^row 2, column 'x': .*{message}"):
        parse(parser, [cell], options)
    with pytest.raises(ValueError, match=f"^row 7, column 'x': .*{message}"):
        parse(parser, [None] * 5 + [cell, "NA", cell], options)


@pytest.mark.parametrize("decimal", [".", ","])
def test_floats_come_back_to_the_last_bit(decimal):
    rng = np.random.default_rng(0)
    floats = (rng.normal(size=5000) * 10.0 ** rng.integers(-30, 30, 5000)).tolist()
    cells = [repr(x).replace(".", decimal) for x in floats]
    assert parse(numbers, cells, {"decimal": decimal}) == floats


def test_time_zones_are_never_dropped_or_made_up():
    in_utc = [DAY.replace(tzinfo=datetime.UTC)]
    assert parse(dates, ["2024-02-01T01:00:00+01:00"]) == in_utc
    with_offset = {"date_format": "%d.%m.%Y %H:%M %z"}
    assert parse(dates, ["01.02.2024 05:30 +0530"], with_offset) == in_utc
    with pytest.raises(ValueError, match="row 4.*has no time zone"):
        parse(dates, [None, "2024-02-01T00:00Z", "2024-02-01T00:00"])
    with pytest.raises(ValueError, match="has a time zone"):
        parse(dates, ["2024-02-01T00:00Z"], zoned=False)
    with pytest.raises(ValueError, match="has no time zone"):
        parse(dates, [DAY], zoned=True)


def test_stored_types_are_converted():
    amounts = [Decimal(i) / 1000 for i in range(2000)]
    assert parse(numbers, amounts) == [float(amount) for amount in amounts]
    assert parse(numbers, [True, None]) == [1, None]
    assert parse(numbers, [2**53 + 1]) == [float(2**53)]
    assert parse(integers, [3.0, math.nan]) == [3, None]
    assert parse(integers, [Decimal("3.00")]) == [3]
    assert parse(booleans, [1.0, 0.0, math.nan]) == [True, False, None]
    assert parse(texts, [3.0, 2.5, math.nan]) == ["3", "2.5", None]
    assert parse(dates, [DAY.date()]) == [DAY]
    assert parse(dates, [20240201], {"date_format": "%Y%m%d"}) == [DAY]
    for parser in (numbers, integers, booleans, dates, texts):
        assert parse(parser, [None]) == [None]
        with pytest.raises(ValueError, match="'x' is stored as list"):
            parse(parser, [[1]])
    with pytest.raises(ValueError, match="stored as timestamp"):
        parse(numbers, [DAY])


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "NA", "-3"], "integer"),
        (["1", "2.5e3", "-inf", ".5"], "number"),
        (["01234", "56789"], "text"),
        (["1", "two"], "text"),
        (["yes", "no"], "text"),
        (["True", None, "false"], "boolean"),
        (["2024-02-01", "2024-02-01 10:00"], "date"),
    ],
)
def test_the_kind_of_a_column(cells, kind):
    assert kind_of(batch_of(cells), "x", FileFormat()) == kind


@pytest.mark.parametrize("cell", ["1,5", "5%", "€ 5", "01/02/2024", "1 Feb 2024"])
def test_what_looks_like_a_number_or_a_date_never_passes_as_text(cell):
    with pytest.raises(ValueError, match="row 2"):
        kind_of(batch_of([cell]), "x", FileFormat())
