"""Tables to and from Arrow, pandas, Polars and DuckDB."""

import datetime
from pathlib import Path

import duckdb
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tabgrid
from pandas.testing import assert_frame_equal

TABLE = pa.table({"id": range(10), "name": [f"n{n % 3}" for n in range(10)]})


def test_a_table_is_an_arrow_stream():
    pq.write_table(TABLE, "a.parquet", row_group_size=3)
    data = tabgrid.open("a.parquet")
    assert pa.table(data).equals(TABLE) and data.to_arrow().equals(TABLE)
    assert pl.DataFrame(data).equals(pl.DataFrame(TABLE)) and data.to_polars().equals(pl.DataFrame(TABLE))
    assert_frame_equal(pd.DataFrame.from_arrow(data), TABLE.to_pandas())
    assert duckdb.sql("SELECT sum(id) FROM data WHERE name = 'n0'").fetchall() == [(18,)]


def test_values_in_memory_are_not_copied():
    assert (
        pa.table(tabgrid.open(TABLE))["id"].chunk(0).buffers()[1].address == TABLE["id"].chunk(0).buffers()[1].address
    )


def test_a_grid_streams_its_long_form(weather):
    frame = tabgrid.open(weather, vars="temp", where="temp > 104").to_pandas()
    assert frame.values.tolist() == [[pd.Timestamp("2020-01-01 05:00"), 44, 6, 104.5]]


@pytest.mark.parametrize("read", [pl.DataFrame, tabgrid.Dataset.to_polars])
def test_a_late_row_decides_the_type(read):
    Path("a.csv").write_text("n\n" + "7\n" * 3_000_000 + "08123\n")
    column = read(tabgrid.open("a.csv"))["n"]
    assert (len(column), column[0], column[-1]) == (3_000_001, "7", "08123")


def test_damage_in_a_stream_is_raised():
    tabgrid.write(np.arange(100), "a.zarr", chunks=10)
    Path("a.zarr/data/c/9").write_bytes(b"junk")
    with pytest.raises(pa.ArrowException, match="a.zarr"):
        pa.table(tabgrid.open("a.zarr"))


def test_batches_have_the_size_asked_for():
    pq.write_table(TABLE, "a.parquet", row_group_size=3)
    data = tabgrid.open("a.parquet")
    assert [batch["id"][:].tolist() for batch in data.batches(4)] == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert pa.concat_tables(batch.to_arrow() for batch in data.batches()).equals(TABLE)


INDEXES = {
    "default": pd.RangeIndex(3),
    "range": pd.RangeIndex(10, 16, 2, name="n"),
    "unnamed": pd.Index([5, 3, 9]),
    "times": pd.DatetimeIndex(["2020-01-01", "2020-01-03", "2020-02-01"], tz="Europe/Paris", name="time"),
    "levels": pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["k", "n"]),
}


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.h5", "a.nc", "a.zarr"])
@pytest.mark.parametrize("index", INDEXES)
def test_a_frame_comes_back_with_its_index_and_attrs(name, index):
    columns = {
        "x": [1.5, np.nan, 3],
        "count": pd.array([2**62 + 1, None, 3], "Int64"),
        "text": ["a", None, "c"],
        "kind": pd.Categorical(["u", "v", "u"]),
        "flag": [True, False, True],
    }
    frame = pd.DataFrame(columns, index=INDEXES[index])
    frame.attrs = {"site": "Brest", "levels": [1, 2]}
    tabgrid.write(frame, name)
    back = tabgrid.open(name).to_pandas()
    assert_frame_equal(back, frame)
    assert back.attrs == frame.attrs


def test_pandas_and_tabgrid_read_each_others_attrs_and_ordered_categories():
    frame = pd.DataFrame({"size": pd.Categorical(["s", "l"], ["s", "m", "l"], ordered=True)})
    frame.attrs = {"site": "Brest"}
    frame.to_parquet("theirs.parquet")
    tabgrid.write(frame, "ours.parquet")
    for back in (pd.read_parquet("ours.parquet"), tabgrid.open("theirs.parquet").to_pandas()):
        assert_frame_equal(back, frame)
        assert back.attrs == frame.attrs


def test_integers_with_nulls_are_not_rounded():
    Path("a.csv").write_text("n,m\n9007199254740993,1\n,2\n")
    assert tabgrid.open("a.csv").to_pandas()["n"].tolist() == [9007199254740993, pd.NA]


@pytest.mark.parametrize("name", ["a.parquet", "a.csv", "a.h5", "a.sqlite"])
def test_polars_frames_are_written_and_appended(name):
    frame = pl.DataFrame({"id": [1, 2], "name": ["a", "b" * 20], "day": [datetime.date(2020, 1, 2)] * 2})
    tabgrid.write(frame.head(1), name)
    assert tabgrid.append(frame, name, key="id", on_overlap="skip") == {"added": 1, "skipped": 1, "created": False}
    assert tabgrid.open(name).to_polars().equals(frame)


def test_a_named_index_is_the_key_of_an_append():
    frame = pd.DataFrame({"x": [1.0, 2.0]}, index=pd.Index([1, 2], name="id"))
    tabgrid.append(frame, "a.parquet")
    with pytest.raises(tabgrid.RefusedError):
        tabgrid.append(frame.tail(1), "a.parquet")
    assert_frame_equal(pd.read_parquet("a.parquet"), frame)


def test_a_duckdb_relation_is_written():
    assert tabgrid.write(duckdb.sql("SELECT * FROM range(300000) t(n)"), "a.parquet")["rows"] == 300_000
    assert pq.read_table("a.parquet")["n"].to_pylist() == list(range(300_000))


def test_arrays_are_written_and_appended():
    grid = np.arange(12.0).reshape(3, 4)
    tabgrid.write({"g/t": grid.T, "names": np.array(["a", "bc"], object)}, "a.h5")
    with h5py.File("a.h5") as file:
        assert (file["g/t"][:].tolist(), file["names"].asstr()[:].tolist()) == (grid.T.tolist(), ["a", "bc"])
    tabgrid.append(grid, "a.npy")
    tabgrid.append(grid[:1], "a.npy")
    assert np.load("a.npy").tolist() == [*grid.tolist(), grid[0].tolist()]
    tabgrid.write({"n": np.ma.masked_equal([1, 2], 2), "s": ["a", "b"]}, "a.csv")
    assert Path("a.csv").read_text() == "n,s\n1,a\n,b\n"


@pytest.mark.parametrize("column", [pa.array, pl.Series, lambda values: pd.Series(values, dtype="Int64")])
def test_columns_in_a_mapping_keep_their_nulls(column):
    tabgrid.write({"n": column([2**62 + 1, None]), "x": np.arange(2)}, "a.parquet")
    assert pq.read_table("a.parquet").to_pydict() == {"n": [2**62 + 1, None], "x": [0, 1]}


@pytest.mark.parametrize("values", [[1, "a"], [2**62 + 1, 0.5]])
def test_a_list_that_numpy_would_change_is_refused(values):
    with pytest.raises(TypeError, match="would change"):
        tabgrid.write({"n": values}, "a.parquet")


def test_objects_that_are_not_text_are_refused():
    with pytest.raises(TypeError, match="holds int"):
        tabgrid.write(np.array([1, "a"], object), "a.h5")
    assert not Path("a.h5").exists()


def test_a_function_is_mapped_over_parts_and_pairs():
    tabgrid.map_parts(lambda part: part.to_polars().select(pl.col("id").sum()), TABLE, "sums.csv", rows=4)
    assert Path("sums.csv").read_text() == "id\n6\n22\n17\n"
    tabgrid.map_pairs(lambda a, b: {"a": a["id"][:1], "b": b["id"][:1]}, TABLE, "pairs.csv", rows=4)
    assert Path("pairs.csv").read_text() == "a,b\n0,4\n0,8\n4,8\n"


def test_the_functions_own_exception_is_raised():
    with pytest.raises(ZeroDivisionError):
        tabgrid.map_parts(lambda part: 1 / 0, TABLE, "out.csv", rows=4)
    assert list(Path().iterdir()) == []
