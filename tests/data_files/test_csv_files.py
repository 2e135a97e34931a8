"""A CSV file as people save it gives the clean file's cells, or names the cause."""

import gzip
import re
import shlex

import pytest

from shapbook.data_files import FileFormat, csv_file
from shapbook.data_files.reading import open_table

CLEAN = "id,city,area\n007,Köln,71.5\n008,NA,\n"
CELLS = {"id": ["007", "008"], "city": ["Köln", "NA"], "area": ["71.5", None]}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="flats.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def read(path, columns=tuple(CELLS), **options):
    (batch,) = open_table(path, FileFormat(**options)).batches(columns, 10**6)
    return batch


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (CLEAN, [2, 3]),
        (CLEAN.strip(), [2, 3]),
        ("\ufeff" + CLEAN, [2, 3]),
        ('\ufeff"id"' + CLEAN[2:], [2, 3]),
        (CLEAN.replace("\n", "\r\n"), [2, 3]),
        (CLEAN.replace("\n", "\r"), [2, 3]),
        (CLEAN.replace("\n", "\n\n"), [3, 5]),
        (CLEAN.replace("\n", "\r\n\r\n"), [3, 5]),
        (CLEAN.replace("\n", "\n,,\n"), [3, 5]),
        (CLEAN.replace("\n", "\n  \n,,,,\n , ,\n"), [5, 9]),
        ("\n,,\n \n" + CLEAN, [5, 6]),
        (CLEAN.replace("id,city,area", " id , city,area\u00a0"), [2, 3]),
        (CLEAN.replace("\n", ",\n"), [2, 3]),
        (CLEAN.replace("area\n", "area,\n"), [2, 3]),
        (CLEAN.replace("\n", ",\n").replace("area,", "area"), [2, 3]),
        ('"id","city","area"\n"007","Köln","71.5"\n"008","NA",""\n', [2, 3]),
        ('id,"a\nb",city,area\n007,"x,\n""y""",Köln,71.5\n008,5",NA,\n', [2, 3]),
    ],
)
def test_harmless_differences_give_the_same_cells(saved, content, rows):
    batch = read(saved(content))
    assert batch.table.to_pydict() == CELLS
    assert batch.row_numbers.tolist() == rows


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (gzip.compress(CLEAN.encode()), "flats.csv.gz"),
        (CLEAN.replace(",", "\t"), "flats.tsv"),
        (CLEAN, "FLATS.CSV"),
    ],
    ids=["gzip", "tabs", "capitals"],
)
def test_the_suffix_tells_the_format(saved, content, name):
    assert read(saved(content, name)).table.to_pydict() == CELLS


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        '"id";"city";"area"\n"007";"Köln";71.5\n"008";NA;\n',
        "Flats\n" + CLEAN,
        '"Flats" for sale\n' + CLEAN,
        '\n"Flats,\nfor sale"\n\nMade by,me\n' + CLEAN,
        "Flats,,\n,,\n" + CLEAN,
        "sep=,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "sep=\t\n" + CLEAN.replace(",", "\t"),
        "Flats, for sale\n\n" + CLEAN.replace(",", ";"),
        CLEAN.encode("cp1252"),
    ],
)
def test_the_options_that_a_message_names_give_the_clean_cells(saved, content):
    path = saved(content)
    with pytest.raises(ValueError) as refusal:
        read(path)
    options = {}
    for name, value in re.findall(r"--([a-z-]+) ('.'|\w+)", str(refusal.value)):
        value = int(value) if name == "skip-rows" else shlex.split(value)[0]
        options.setdefault(name.replace("-", "_"), value)
    assert read(path, **options).table.to_pydict() == CELLS


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_needs_its_name(saved, encoding):
    path = saved(CLEAN.replace("ö", "o").encode(encoding))
    with pytest.raises(ValueError, match="--encoding utf-16"):
        read(path)
    assert read(path, encoding=encoding).table["id"].to_pylist() == CELLS["id"]


MANY = "1,a,2\n" * 3000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        ("id,city,area,id\n1,a,2,3\n", "'id' more than once"),
        (CLEAN + "\n009,Bonn\n", "row 5 has 2 cells, but the header, row 1, names 3"),
        (CLEAN + "009,Bonn,71,5\n", "row 4 has 4 cells.*decimal comma"),
        ("id,city,area,\n1,a,2,\n2,b,71,5\n", "row 3 has 4 cells"),
        ("id,city,area\n1,a,71,5\n", "row 2 has 4 cells"),
        (CLEAN + '9,"Bonn,3\n' + MANY, "row 4: a cell opens with a quotation"),
        (CLEAN + MANY + '9,Bonn,"3\n' + MANY, "row 3004: a cell opens"),
        (CLEAN + MANY + '9,"Bonn,3\n10,"Ulm",4\n', "row 3004: a cell opens"),
        (CLEAN + '9,Bonn,"3', "row 4: a cell opens"),
        (CLEAN + '9,"the \\"Hub\\"",3\n', "row 4: a cell opens"),
        (CLEAN + MANY + "9,Bo", "row 3004 has 2 cells.*cut off"),
        ("id,area,city\n1,2,a\n2,71,5,\n", "row 3 has 4 cells"),
        (CLEAN + "Total,,71.5\n\n", "row 4 seems to be a row of totals"),
        ((CLEAN + MANY).encode() + b"9,K\xf6ln,3\n", "--encoding cp1252"),
    ],
    ids=range(16),
)
def test_a_broken_file_is_refused_even_outside_the_columns_read(
    saved, content, message
):
    with pytest.raises(ValueError, match=message):
        read(saved(content), ["id"])


def test_a_separator_that_fits_only_the_other_file_is_explained(saved):
    with pytest.raises(ValueError, match="data and the background alike"):
        read(saved(CLEAN), separator=";")


def test_quotes_after_a_space_are_not_kept_as_text(saved):
    path = saved('id,city\n1,"the ""Hub"""\n2, "Bonn"\n')
    with pytest.raises(ValueError, match="row 3, column 'city'.*space before"):
        read(path, ["city"])


def test_a_cut_gzip_file_is_refused(saved):
    rows = "".join(f"{i},a,{i * i}\n" for i in range(30_000))
    packed = gzip.compress((CLEAN + rows).encode())
    with pytest.raises(ValueError, match="cannot be read"):
        read(saved(packed[:-2000], "flats.csv.gz"))


def test_total_is_a_category_if_it_occurs_higher_up(saved):
    path = saved("firm,sales\nTotal,1\nShell,2\nTotal,3\n")
    assert read(path, ["sales"]).table.num_rows == 3


def test_a_header_alone_has_no_batches(saved):
    file = open_table(saved("id,city"), FileFormat())
    assert file.names == ["id", "city"]
    assert list(file.batches(["id"], 5)) == []


def test_a_column_with_no_header_is_no_feature(saved):
    file = open_table(saved(",a,,b,\n0,1,,2,\n"), FileFormat())
    assert file.names == ["Unnamed: 0", "a", "b"]
    assert file.index_names == ["Unnamed: 0"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1.5,red,3\n2.5,blue,4\n", "like a row of data"),
        ("Flats\n" + CLEAN, "--skip-rows 1"),
        ("a;b\n1;2\n", "--separator ';'"),
    ],
)
def test_columns_by_position_need_a_true_header(saved, content, message):
    with pytest.raises(ValueError, match=message):
        open_table(saved(content), FileFormat()).check_has_header()
    open_table(saved("0,1,2\n1.5,2,3\n"), FileFormat()).check_has_header()


@pytest.mark.parametrize("max_rows", [7, 64, 1000])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_rows_keep_their_numbers_across_pieces(saved, monkeypatch, max_rows, end):
    monkeypatch.setattr(csv_file, "_PIECE_CELLS", 101)
    fillers = {0: "", 1: " ", 2: ",", 3: ",,,"}
    lines = ["row,note"]
    for number in range(2, 900):
        is_filler = number % 11 < 4 or 300 < number < 500
        lines.append(fillers[number % 4] if is_filler else f'{number},"a\nb"')
    file = open_table(saved(end.join(lines)), FileFormat())
    batches = list(file.batches(["row"], max_rows))
    assert {len(batch.table) for batch in batches[:-1]} <= {max_rows}
    assert sum(len(b.table) for b in batches) == sum("a" in line for line in lines)
    for batch in batches:
        assert batch.table["row"].to_pylist() == list(map(str, batch.row_numbers))


def test_a_line_break_in_a_cell_is_kept_as_written(saved):
    path = saved("x,note\r\n" + '1,"a\r\n\nb"\r\n' * 500)
    assert read(path, ["note"]).table["note"].to_pylist() == ["a\r\n\nb"] * 500


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"separator": ";;"}, "--separator must"),
        ({"decimal": "comma"}, "--decimal must"),
        ({"encoding": "base64"}, "--encoding base64"),
        ({"skip_rows": -1}, "--skip-rows must"),
        ({"date_format": "%d/%m/%y"}, "century"),
        ({"date_format": "%Y-%d-%m"}, "cannot be told from ISO"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        FileFormat(**options)


def test_other_paths_are_refused(saved, tmp_path):
    with pytest.raises(ValueError, match="must end in"):
        read(saved(CLEAN, "flats.xls"))
    with pytest.raises(ValueError, match="no file or folder"):
        read(tmp_path / "none.csv")
