"""Parquet files and folders are read in order, with one schema, and in flat memory."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shapbook.data_files import FileFormat
from shapbook.data_files.reading import open_table


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def opened(path):
    return open_table(path, FileFormat())


def read(path, columns=None):
    file = opened(path)
    batches = list(file.batches(columns or file.names, 3))
    return pa.concat_tables(batch.table for batch in batches).to_pydict()


def test_small_files_are_joined_in_natural_order(tmp_path):
    for i in range(12):
        write(tmp_path / f"part-{i}.parquet", {"x": [2 * i, 2 * i + 1]})
    write(tmp_path / "part-99.parquet", {"other": pa.array([], pa.string())})
    write(tmp_path / "_temporary" / "part-0.parquet", {"x": [-1]})
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part-0.parquet.crc").touch()
    file = opened(tmp_path)
    batches = list(file.batches(["x"], 10))
    assert (file.names, file.n_rows) == (["x"], 24)
    assert [len(batch.table) for batch in batches] == [10, 10, 4]
    assert read(tmp_path) == {"x": list(range(24))}
    assert batches[2].place(1).endswith("part-10.parquet, row 2")
    assert batches[2].place(2).endswith("part-11.parquet, row 1")


def test_partitions_are_text(tmp_path):
    for value in ["01234", "__HIVE_DEFAULT_PARTITION__", "a%2Fb"]:
        write(tmp_path / f"zip={value}" / "000000_0", {"x": [1, 2]})
    zips = ["01234", "01234", None, None, "a/b", "a/b"]
    assert read(tmp_path) == {"x": [1, 2] * 3, "zip": zips}
    assert read(tmp_path, ["zip"]) == {"zip": zips}


def test_columns_are_matched_by_name_and_widened(tmp_path):
    write(tmp_path / "1.parquet", {"a": pa.array([1], pa.int8()), "b.c": [None]})
    write(tmp_path / "2.parquet", {"b.c": ["x"], "a": [0.5]})
    large = pa.array(["y"], pa.large_string()).dictionary_encode()
    write(tmp_path / "3.parquet", {"b.c": large, "a": [300]})
    assert read(tmp_path) == {"a": [1, 0.5, 300], "b.c": [None, "x", "y"]}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"a": [2]}, r"2\.parquet has no column 'b'"),
        ({"a": [2], "b": ["x"]}, "'b' is .*string in"),
        ({"a": [2], "b": [2**53 + 1]}, "does not fit in the double"),
    ],
)
def test_a_column_that_differs_is_refused_if_it_is_needed(tmp_path, second, message):
    write(tmp_path / "1.parquet", {"a": [1], "b": [0.5]})
    write(tmp_path / "2.parquet", second)
    with pytest.raises(ValueError, match=message):
        read(tmp_path)
    assert read(tmp_path, ["a"]) == {"a": [1, 2]}


@pytest.mark.parametrize(
    "index", [pd.Index(list("vwxyz"), name="id"), pd.RangeIndex(9, 0, -2, name="id")]
)
def test_a_stored_index_is_a_column(tmp_path, index):
    path = tmp_path / "flats.parquet"
    pd.DataFrame({"x": range(5)}, index).to_parquet(path)
    assert opened(path).index_names == ["id"]
    assert read(path) == {"x": list(range(5)), "id": list(index)}


def test_categories_are_given_only_if_all_the_files_agree(tmp_path):
    def save(name, cells, categories):
        frame = pd.DataFrame({"c": pd.Categorical(cells, categories), "t": cells})
        frame.to_parquet(tmp_path / name, row_group_size=2)

    save("1.parquet", [None, "a", "z", "a", None, None], ["z", "unused", "a"])
    assert opened(tmp_path).categories("c").to_pylist() == ["z", "unused", "a"]
    assert opened(tmp_path).categories("t") is None
    save("2.parquet", ["a", "z"], ["a", "z", "unused"])
    assert opened(tmp_path).categories("c") is None
    cells = read(tmp_path)
    assert cells["c"] == cells["t"]


def test_far_dates_from_spark_do_not_wrap_around(tmp_path):
    dates = {"until": [datetime.datetime(9999, 12, 31)]}
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    assert read(write(tmp_path / "a.parquet", dates, **options)) == dates


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json"])
def test_a_table_with_a_log_is_refused(tmp_path, log):
    write(tmp_path / "table" / "data" / "a.parquet", {"x": [1]})
    (tmp_path / "table" / log).parent.mkdir()
    (tmp_path / "table" / log).touch()
    for folder in [tmp_path, tmp_path / "table", tmp_path / "table" / "data"]:
        with pytest.raises(ValueError, match="deleted or replaced"):
            opened(folder)


def test_damaged_and_empty_files_are_refused(tmp_path):
    with pytest.raises(ValueError, match="has no Parquet files"):
        opened(tmp_path)
    path = write(tmp_path / "a.parquet", {"x": range(1000)})
    content = path.read_bytes()
    for damaged in [content[:-20], content[:4] + bytes(200) + content[204:], b""]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"a\.parquet cannot be read as Parquet"):
            read(tmp_path)


def test_a_file_with_no_rows_has_no_batches(tmp_path):
    file = opened(write(tmp_path / "a.pq", {"x": pa.array([], pa.int64())}))
    assert (file.names, file.n_rows, list(file.batches(["x"], 5))) == (["x"], 0, [])


@pytest.mark.parametrize("row_group_size", [20_000, 2_000_000])
def test_a_long_file_is_not_held_in_memory(tmp_path, row_group_size):
    x = np.random.default_rng(0).random(2_000_000)
    options = {"row_group_size": row_group_size, "compression": None}
    path = write(tmp_path / "a.parquet", {"x": x}, **options)
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() for _ in opened(path).batches(["x"], 10_000)]
    assert max(held) - before < x.nbytes / 3
