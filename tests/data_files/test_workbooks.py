"""A workbook's cells are read as they are meant, or refused with their place."""

import datetime
import re
import zipfile

import openpyxl
import pytest

from shapbook.data_files import FileFormat, parsing
from shapbook.data_files.reading import open_table


@pytest.fixture
def saved(tmp_path):
    def save(rows, change=None, xml=()):
        """`change` edits the sheet, and `xml` makes substitutions in what is stored."""
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        if change:
            change(book.active)
        path = tmp_path / "flats.xlsx"
        book.save(path)
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        sheet = members["xl/worksheets/sheet1.xml"].decode()
        for pattern, replacement in xml:
            sheet, count = re.subn(pattern, replacement, sheet)
            assert count
        members["xl/worksheets/sheet1.xml"] = sheet
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return path

    return save


def read(path, columns=None, **options):
    file = open_table(path, FileFormat(**options))
    (batch,) = file.batches(columns or file.names, 10**6)
    return batch


def test_cells_become_text(saved):
    def pad(sheet):
        sheet["A2"].number_format = "00000"

    day = datetime.datetime(2024, 2, 1)
    cells = [1234, "007", 3.0, 0.1, True, day, day.replace(hour=9), None, "NA"]
    batch = read(saved([list("abcdefghi"), cells], pad))
    assert list(batch.table.to_pylist()[0].values()) == [
        *("01234", "007", "3", "0.1", "TRUE"),
        *("2024-02-01", "2024-02-01 09:00:00", None, "NA"),
    ]


@pytest.mark.parametrize(("decimal", "text"), [(None, "2.5"), (",", "2,5")])
def test_only_numbers_stored_as_text_follow_the_decimal_option(saved, decimal, text):
    def style(sheet):
        sheet["A4"].number_format = "0%"
        sheet["A5"].number_format = r"000\-00"

    batch = read(saved([["x"], [1.234], [text], [0.05], [1234]], style))
    numbers = parsing.numbers(batch, "x", FileFormat(decimal=decimal))
    assert numbers.to_pylist() == [1.234, 2.5, 0.05, 1234]
    assert batch.table["x"][3].as_py() == "012-34"


def test_date_cells_need_no_format_beside_text_that_does(saved):
    batch = read(saved([["x"], [datetime.date(2024, 2, 1)], ["01/02/2024"]]))
    dates = parsing.dates(batch, "x", FileFormat(date_format="%d/%m/%Y"))
    assert dates.to_pylist() == [datetime.datetime(2024, 2, 1)] * 2


def test_blank_margins_side_notes_and_a_wrong_size_do_not_matter(saved):
    rows = [[], [None, " a ", "b"], [None, 1, 2], [], [None, 3], [*[None] * 5, "note"]]
    path = saved(rows, xml=[(r'<dimension ref="[^"]*"', '<dimension ref="A1:B3"')])
    batch = read(path)
    assert batch.table.to_pydict() == {"a": ["1", "3"], "b": ["2", None]}
    assert batch.place(1).endswith("flats.xlsx, sheet 'Sheet', row 5")


def test_a_title_is_named(saved):
    path = saved([["Flats"], [], ["a", "b"], [1, 2]])
    with pytest.raises(ValueError, match="--skip-rows 2"):
        read(path, ["a", "b"])
    assert read(path, skip_rows=2).table.to_pydict() == {"a": ["1"], "b": ["2"]}


def test_one_visible_sheet_must_have_the_data(saved):
    def add(state):
        def change(sheet):
            sheet.parent.create_sheet("Empty", 0)
            other = sheet.parent.create_sheet("Other", 0)
            other.append(["z"])
            other.append([9])
            other.sheet_state = state
            sheet.parent.active = sheet

        return change

    assert read(saved([["a"], [1]], add("hidden"))).table.column_names == ["a"]
    path = saved([["a"], [1]], add("visible"))
    with pytest.raises(ValueError, match="'Other', 'Sheet'.*--sheet"):
        read(path)
    assert read(path, sheet="Other").table.column_names == ["z"]
    with pytest.raises(ValueError, match="no sheet 'other'"):
        read(path, sheet="other")


def test_formulas_give_their_stored_results(saved):
    rows = [["a", "b"], [1, 5], [2, "=A3*2"], [3, "=T(1)"], [None, "=T(1)"]]
    stored = [
        (r"<f>A3\*2</f><v ?(/>|></v>)", "<f>A3*2</f><v>4</v>"),
        (r"><f>T\(1\)", ' t="str"><f>T(1)'),
    ]
    assert read(saved(rows, xml=stored)).table["b"].to_pylist() == ["5", "4", None]


@pytest.mark.parametrize(
    ("cell", "message"), [("=A3*2", "no stored result"), ("#DIV/0!", "error #DIV/0!")]
)
def test_a_cell_with_no_value_is_refused_if_it_is_needed(saved, cell, message):
    path = saved([["a", "b"], [1, 2], [3, cell]])
    with pytest.raises(ValueError, match=f"row 3, column 'b'.*{message}"):
        read(path)
    assert read(path, ["a"]).table.num_rows == 2


def test_formulas_that_all_give_zero_were_never_calculated(saved):
    rows = [["a", "b"], [0, "=A2"], [7, "=A3"]]
    zeros = [(r"<v ?(/>|></v>)", "<v>0</v>")]
    with pytest.raises(ValueError, match="row 2, column 'b'.*none was calculated"):
        read(saved(rows, xml=zeros))
    calculated = saved(rows, xml=[*zeros, ("A3</f><v>0", "A3</f><v>7")])
    assert read(calculated).table["b"].to_pylist() == ["0", "7"]


def test_a_row_of_formulas_with_no_results_is_not_taken_for_empty(saved):
    with pytest.raises(ValueError, match="row 3, column 'a'.*no stored result"):
        read(saved([["a"], [1], ["=A2"]]))


def test_merged_cells_do_not_pass_as_missing(saved):
    def merge(sheet):
        sheet.merge_cells("A1:B1")
        sheet.merge_cells("A3:A4")

    path = saved([["Flats"], ["city", "x"], ["Bonn", 1], [None, 2]], merge)
    with pytest.raises(ValueError, match="row 3, column 'city'.*merged"):
        read(path, skip_rows=1)
    assert read(path, ["x"], skip_rows=1).table["x"].to_pylist() == ["1", "2"]


@pytest.mark.parametrize(
    "last", [["Total", 3], [None, "=SUM(B2:B3)"], [None, "=SUBTOTAL(109,Flats[b])"]]
)
def test_a_row_of_totals_is_refused(saved, last):
    path = saved([["id", "b"], ["x", 1], ["y", 2], last])
    with pytest.raises(ValueError, match="row 4 seems to be a row of totals"):
        read(path, ["id"])


def test_damaged_and_empty_workbooks_are_refused(saved):
    with pytest.raises(ValueError, match="is empty"):
        read(saved([]))
    path = saved([["a"], [1]], xml=[("</sheetData>", "")])
    with pytest.raises(ValueError, match="cannot be read as an xlsx"):
        read(path)
    path.write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="cannot be read as an xlsx"):
        read(path)


def test_a_huge_workbook_is_refused_unread(saved, monkeypatch):
    path = saved([["rent"], [1]], xml=[("<sheetData>", "<sheetData>" + " " * 10**6)])
    monkeypatch.setattr("shapbook.data_files.workbook.MAX_UNPACKED_MB", 1)
    monkeypatch.delattr(openpyxl, "load_workbook")
    with pytest.raises(ValueError, match="unpacks to 1 MB"):
        read(path)
