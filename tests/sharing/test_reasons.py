"""Top reasons, against a row-by-row search."""

import io
import itertools
import pickle
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from awkward import COLUMNS, classes, explained, mixed

import shapbook as sb


@pytest.mark.parametrize("k", [1, 3, 50])
@pytest.mark.parametrize("direction", ["both", "for", "against"])
def test_against_comparing_every_pair(direction, k):
    e = mixed(40)
    e = replace(e, stderr=e.stderr * np.random.default_rng(0).random(e.stderr.shape))
    scores = {"both": abs(e.values), "for": e.values, "against": -e.values}[direction]
    expected = []
    for i, (s, error) in enumerate(zip(scores, e.stderr, strict=True)):
        top = sorted(np.flatnonzero(s > 0), key=lambda j: -s[j])[:k]
        for rank, j in enumerate(top, 1):
            rivals = np.sum(abs(s - s[j]) < 2 * (error + error[j])) - 1
            doubt = rivals > 0 or s[j] < 2 * error[j]
            cell = str(e.data.iloc[i, j])
            expected.append(
                (i, rank, e.feature_names[j], cell, e.values[i, j], error[j], doubt)
            )
    table = sb.reasons(e, k, direction=direction)
    table["value"] = [str(value) for value in table["value"]]
    assert list(table.itertuples(index=False, name=None)) == expected
    assert table["uncertain"].nunique() == 2


def test_each_class_has_its_own_reasons():
    e = classes()
    table = sb.reasons(e, 2)
    for name in e.output_names:
        part = table[table["output"] == name].drop(columns="output")
        pd.testing.assert_frame_equal(part, sb.reasons(e[:, :, name], 2))


def test_the_index_and_the_types_of_values_are_kept():
    index = pd.MultiIndex.from_tuples([("a", 1), ("a", 1)], names=["shop", "day"])
    data = pd.DataFrame({0: [2**60 + 1, 2], ("x", 1): [0.5, 1.5]}, index)
    table = sb.reasons(explained(data, [[2, 1], [0, -1]]))
    assert table.index.equals(index[[0, 0, 1]])
    assert list(table["feature"]) == [0, ("x", 1), ("x", 1)]
    assert list(table["value"]) == [2**60 + 1, 0.5, 1.5]


def test_exact_ties_are_certain_and_unknown_errors_are_not():
    e = explained(pd.DataFrame({"a": [1], "b": [1]}), [[1, 1]])
    assert not sb.reasons(e)["uncertain"].any()
    assert sb.reasons(replace(e, stderr=[[0, np.nan]]))["uncertain"].all()


def test_no_rows_give_no_reasons():
    table = sb.reasons(classes()[:0])
    assert table.empty and list(table) == list(sb.reasons(classes()))


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 1.5}, {"direction": "up"}])
def test_mistakes_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must"):
        sb.reasons(mixed(5), **options)


def through_parquet(table):
    return pd.read_parquet(io.BytesIO(table.to_parquet()))


@pytest.mark.parametrize("kind", ["parquet", "feather", "csv", "excel"])
def test_reasons_of_any_types_are_written_to_a_file(kind, tmp_path):
    data = pd.DataFrame(COLUMNS | {7: 2**60 + np.arange(6), ("x", 1): 0.5})
    values = np.random.default_rng(0).normal(size=(*data.shape, 2))
    table = sb.reasons(explained(data, values, output_names=[0, "b"]), k=50)
    before = table.copy()
    path = tmp_path / "reasons.xlsx" if kind == "excel" else tmp_path / "reasons"
    getattr(table, f"to_{kind}")(path)
    back = getattr(pd, f"read_{kind}")(path)
    np.testing.assert_allclose(back["contribution"], table["contribution"])
    assert back["value"].isna().tolist() == table["value"].isna().tolist()
    assert [*map(str, back["feature"])] == [*map(str, table["feature"])]
    assert {str(2**60 + 1), "a", "2024-03-09 00:00:00-05:00"} <= {*back["value"]}
    pd.testing.assert_frame_equal(table, before)


def test_a_file_holds_each_value_or_its_text_for_any_two_types():
    columns = COLUMNS | {"long": 2**60 + np.arange(6)}
    for a, b in itertools.combinations_with_replacement(columns, 2):
        data = pd.DataFrame({"a": columns[a], "b": columns[b]})[:3]
        table = sb.reasons(explained(data, np.ones((3, 2))))
        pairs = zip(table["value"], through_parquet(table)["value"], strict=True)
        for cell, stored in pairs:
            if pd.isna(cell) is True:
                assert pd.isna(stored), (a, b)
            else:
                assert stored == str(cell) or stored == cell, (a, b)


def test_numbers_stay_numbers_and_a_changed_table_is_still_written():
    e = mixed(20)
    table = sb.reasons(e, k=8)
    incomes = table[table["feature"] == "income"]
    assert incomes["value"].max() == e.data["income"].max()
    assert through_parquet(incomes)["value"].dtype == float
    changed = pd.concat([table, table]).join(e.data).reset_index()
    assert len(through_parquet(changed)) == 2 * len(table)
    with closing(sqlite3.connect(":memory:")) as database:
        assert table.to_sql("reasons", con=database) == len(table)
    assert b"shapbook" not in pickle.dumps(table)


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_text_does_not_become_a_formula_in_a_workbook(tmp_path, engine):
    pytest.importorskip(engine)
    data = pd.DataFrame({"=1+1": ["=2+2"]}, index=["=3+3"])
    table = sb.reasons(sb.Explanation([[1.0]], [0.0], [1.0], data))
    table.to_excel(tmp_path / "alone.xlsx", engine=engine)
    with pd.ExcelWriter(tmp_path / "shared.xlsx", engine=engine) as writer:
        pd.DataFrame({"sum": ["=4+4"]}).to_excel(writer, sheet_name="before")
        table.to_excel(writer)
        pd.DataFrame({"sum": ["=5+5"]}).to_excel(writer, sheet_name="after")
    for name in ("alone.xlsx", "shared.xlsx"):
        book = openpyxl.load_workbook(tmp_path / name)
        texts = {cell.value for cell in book["Sheet1"][2] if cell.data_type == "s"}
        assert texts == {"=1+1", "=2+2", "=3+3"}
    assert book["before"]["B2"].data_type == book["after"]["B2"].data_type == "f"
