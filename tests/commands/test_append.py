"""`tabgrid append`."""

import sqlite3
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
import xarray as xr

GRIDS = ["t.nc", "t.zarr", "t.h5"]


@pytest.mark.parametrize("name", GRIDS)
def test_a_job_that_runs_twice_adds_each_record_once(tabgrid, as_xarray, weather, name):
    tabgrid(f"append weather.nc {name} --slice time=:10")
    assert "time = 2024-01-03T00:00:00" in tabgrid.refuses(f"append weather.nc {name} --slice time=8:")
    tabgrid(f"append weather.nc {name} --slice time=8:39 --on-overlap skip")
    tabgrid(f"append weather.nc {name} --slice time=39")
    xr.testing.assert_equal(as_xarray(name), weather)
    (weather + 1).to_netcdf("changed.nc")
    assert "other values" in tabgrid.refuses(f"append changed.nc {name} --on-overlap skip")


def test_decoded_values_are_packed_for_the_target_or_refused(tabgrid, weather):
    tabgrid("convert weather.nc t.nc --slice time=:30")
    tabgrid("append weather.nc t.nc --slice time=30:35 --decode")
    xr.testing.assert_equal(xr.load_dataset("t.nc"), weather.isel(time=slice(35)))
    (weather.isel(time=slice(35, None)) + 0.001).to_netcdf("finer.nc")
    assert "cannot be packed exactly" in tabgrid.refuses("append finer.nc t.nc")


def test_a_fixed_dimension_is_rewritten_once(tabgrid, weather):
    weather.isel(time=slice(3)).to_netcdf("t.nc", unlimited_dims=[])
    assert "rewritten" in tabgrid.run("append weather.nc t.nc --dim time --slice time=3:6").stderr
    assert "rewritten" not in tabgrid.run("append weather.nc t.nc --slice time=6:").stderr
    xr.testing.assert_identical(xr.load_dataset("t.nc"), weather)


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json", "t.parquet", "t.arrow", "t.sqlite", "d/", *GRIDS])
def test_rows_are_appended_by_name_and_key(tabgrid, name):
    Path("a.csv").write_text("day,zip,v\n2020-01-01,00420,1.5\n2020-01-02,,\n")
    Path("b.csv").write_text("v,day,zip\n,2020-01-02,\n2,2020-01-03,10115\n")
    tabgrid(f"append a.csv {name}")
    assert "day = 2020-01-02" in tabgrid.refuses(f"append b.csv {name} --key day")
    tabgrid(f"append b.csv {name} --key day --on-overlap skip")
    tabgrid(f"convert {name} out.parquet")
    assert pq.read_table("out.parquet", columns=["zip", "v"]).to_pydict() == {
        "zip": ["00420", None, "10115"],
        "v": [1.5, None, 2],
    }


def test_keys_that_go_backwards_are_named(tabgrid):
    pq.write_table(pa.table({"k": [5, 6]}), "t.parquet")
    assert "backwards at k = 3" in tabgrid.run("append - t.parquet --from csv --key k", stdin="k\n3\n").stderr


def test_a_column_that_the_target_lacks_is_refused(tabgrid):
    pq.write_table(pa.table({"level": [5]}), "t.parquet")
    assert "--rename levle=level" in tabgrid.refuses("append - t.parquet --from csv", stdin="levle\n3\n")


def test_rows_go_into_their_hive_folders(tabgrid):
    pd.DataFrame({"year": [2020], "v": [1]}).to_parquet("d", partition_cols=["year"])
    tabgrid("append - d --from csv", stdin="v,year\n2,2021\n3,2020\n")
    assert sorted(pd.read_parquet("d").astype(int).itertuples(index=False)) == [(1, 2020), (2, 2021), (3, 2020)]


def test_rows_go_into_a_compound_dataset_and_a_new_table(tabgrid):
    with h5py.File("t.h5", "w") as file:
        file.create_dataset("log", data=np.array([(1, 0.5)], [("n", "i2"), ("x", "f8")]), maxshape=(None,))
    tabgrid("append - t.h5 --from csv", stdin="x,n\n2.5,7\n")
    with h5py.File("t.h5") as file:
        assert file["log"][:].tolist() == [(1, 0.5), (7, 2.5)]
    for table in ("a", "b", "a"):
        tabgrid(f"append - t.sqlite --from csv --into {table}", stdin="n\n1\n")
    assert sqlite3.connect("t.sqlite").execute("SELECT (SELECT sum(n) FROM a), sum(n) FROM b").fetchall() == [(2, 1)]


def test_flat_binary_takes_whole_records(tabgrid):
    np.save("a.npy", np.ones((1, 3), "f4"))
    for _ in range(2):
        tabgrid("append a.npy t.bin")
    assert np.fromfile("t.bin", "f4").tolist() == [1] * 6


def test_a_lone_variable_is_not_appended_to_one_of_another_name(tabgrid):
    with h5py.File("t.h5", "w") as target, h5py.File("new.h5", "w") as new:
        target["temperature"], new["rain"] = [1.0], [2.0]
    assert "--rename rain=NAME" in tabgrid.refuses("append new.h5 t.h5")


def test_text_goes_into_a_grid_as_the_targets_types(tabgrid):
    Path("1.csv").write_text("x,code\n0.1,1.50\n")
    Path("2.csv").write_text("x,code\n0.2,2.50\n")
    tabgrid("convert 1.csv t.h5 --types x=float32,code=string")
    tabgrid("append 2.csv t.h5")
    assert tabgrid("convert t.h5 - --to csv") == "x,code\n0.1,1.50\n0.2,2.50\n"


def test_an_integer_in_text_is_not_rounded_into_a_float_column(tabgrid):
    pq.write_table(pa.table({"x": pa.array([1], pa.float32())}), "t.parquet")
    Path("new.csv").write_text("x\n16777217\n")
    assert "16777217 does not fit float32" in tabgrid.refuses("append new.csv t.parquet")


def test_a_column_that_was_empty_at_first_takes_the_type_of_its_first_value(tabgrid):
    for row in ("1,", "2,late", "3,"):
        tabgrid("append - t.parquet --from csv", stdin=f"id,note\n{row}\n")
    assert pq.read_table("t.parquet").to_pydict() == {"id": [1, 2, 3], "note": [None, "late", None]}


def test_a_member_of_a_compound_is_a_key(tabgrid):
    records = np.array([(1, 2.5), (2, 0.1)], [("id", "i4"), ("x", "f4")])
    np.save("t.npy", records[:1])
    Path("new.csv").write_text("x,id\n2.5,1\n0.1,2\n")
    assert "id = 1" in tabgrid.refuses("append new.csv t.npy --key id")
    tabgrid("append new.csv t.npy --key id --on-overlap skip")
    np.testing.assert_array_equal(np.load("t.npy"), records)


def test_shorter_text_is_padded_to_the_targets_characters(tabgrid):
    for name, text in {"t.nc": b"abc", "short.nc": b"d", "long.nc": b"efgh"}.items():
        xr.Dataset({"s": ("t", np.array([text]))}).to_netcdf(name, unlimited_dims=["t"])
    tabgrid("append short.nc t.nc")
    assert "does not fit" in tabgrid.refuses("append long.nc t.nc")
    assert xr.load_dataset("t.nc")["s"].values.tolist() == [b"abc", b"d"]


def test_a_new_shard_of_text_keeps_values_as_typed(tabgrid):
    Path("d/year=2020").mkdir(parents=True)
    Path("d/year=2020/part-0.csv").write_text("a,b\n1.50,x\n")
    tabgrid("append - d --from csv", stdin="b,year,a\ny,2020,2.50\n")
    assert Path("d/year=2020/part-1.csv").read_text() == "a,b\n2.50,y\n"


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.npy", "d/"])
def test_a_target_without_groups_refuses_to_be_appended_into_one(tabgrid, name):
    Path("a.csv").write_text("n\n1\n")
    assert "drop `--into`" in tabgrid.refuses(f"append a.csv {name} --into g")
    tabgrid(f"append a.csv {name}")
    assert "drop `--into`" in tabgrid.refuses(f"append a.csv {name} --into g")


def test_a_list_outside_the_slice_need_not_fit_the_target(tabgrid):
    feather.write_feather(pa.table({"l": [[300], [1]]}), "new.arrow")
    pq.write_table(pa.table({"l": pa.array([[5]], pa.list_(pa.int8()))}), "t.parquet")
    tabgrid("append new.arrow t.parquet --slice 1:")
    assert pq.read_table("t.parquet")["l"].to_pylist() == [[5], [1]]
