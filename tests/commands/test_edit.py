"""append, put, add, create and attr."""

import json
import sqlite3
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

GRIDS = ["t.nc", "t.zarr", "t.h5"]


def as_xarray(tabgrid, name):
    if name.endswith(".h5"):
        tabgrid(f"convert {name} seen.nc --overwrite")
    return xr.load_dataset(name.replace("t.h5", "seen.nc"))


@pytest.mark.parametrize("name", GRIDS)
def test_a_job_that_runs_twice_adds_each_record_once(tabgrid, weather, name):
    tabgrid(f"append weather.nc {name} --slice time=:10")
    assert "time = 2024-01-03T00:00:00" in tabgrid.refuses(f"append weather.nc {name} --slice time=8:")
    tabgrid(f"append weather.nc {name} --slice time=8:39 --on-overlap skip")
    tabgrid(f"append weather.nc {name} --slice time=39")
    xr.testing.assert_equal(as_xarray(tabgrid, name), weather)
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


@pytest.mark.parametrize("name", GRIDS)
def test_put_leaves_another_groups_dimension_of_the_same_name(tabgrid, name):
    for group in "ab":
        tabgrid(f"create {name} --vars {group}/v --shape time=0 --dtype float32")
    np.save("row.npy", [1, 2, 3])
    tabgrid(f"put row.npy {name} --vars a/v --slice 0:3")
    counts = {path: it["count"] + it["nulls"] for path, it in tabgrid.json(f"stats {name}").items()}
    assert counts == {"a/v": 3, "b/v": 0}


@pytest.mark.parametrize("name", GRIDS)
def test_an_empty_variable_is_filled_region_by_region(tabgrid, name):
    tabgrid(f"create {name} --vars v --shape time=0,x=3 --dtype int16 --fill -9")
    tabgrid(f"create {name} --vars w --shape time --dtype float32 --fill NaN")
    np.save("row.npy", [1, 2, 3])
    np.save("one.npy", 7)
    tabgrid(f"put row.npy {name} --vars v --slice 1:3")
    tabgrid(f"put one.npy {name} --vars v --slice time=-1,x=1:")
    found = as_xarray(tabgrid, name)
    np.testing.assert_array_equal(found["v"], [[np.nan] * 3, [1, 2, 3], [1, 7, 7]])
    assert found["w"].isnull().all() and found["w"].size == 3
    assert "do not broadcast" in tabgrid.refuses(f"put row.npy {name} --vars v --slice 0,:2")


@pytest.mark.parametrize("name", GRIDS)
def test_variables_are_added_beside_their_coordinates(tabgrid, weather, name):
    tabgrid(f"convert weather.nc {name} --vars temp")
    tabgrid(f"add weather.nc {name} --vars rain")
    xr.testing.assert_equal(as_xarray(tabgrid, name), weather)
    assert "already has it" in tabgrid.refuses(f"add weather.nc {name} --vars rain")
    tabgrid(f"add - {name} --from csv --into meta/sites", stdin="site\nnorth\n")
    assert tabgrid(f"convert {name} - --to csv --group meta/sites") == "site\nnorth\n"


@pytest.mark.parametrize("name", ["t.parquet", "t.arrow", *GRIDS])
def test_attributes_keep_the_type_of_their_latest_value(tabgrid, weather, name):
    tabgrid(f"convert weather.nc {name}")
    for text, value in [
        ("0.1 --type float32", 0.1),
        ("0.123456789012", 0.123456789012),
        ("'{\"a\":[1]}'", {"a": [1]}),
        ("7x", "7x"),
    ]:
        tabgrid(f"attr set {name} gain {text} --vars temp")
        assert json.loads(tabgrid(f"attr get {name} gain --vars temp")) == value
    tabgrid(f"attr rm {name} gain --vars temp")
    assert list(json.loads(tabgrid(f"attr get {name} --vars temp")).keys() & {"gain", "tabgrid", "units"}) == ["units"]


def test_a_rewrite_in_place_follows_a_link_and_keeps_the_mode(tabgrid, weather):
    Path("weather.nc").chmod(0o640)
    Path("latest.nc").symlink_to("weather.nc")
    tabgrid("convert latest.nc --in-place --chunks time=40,lat=2,lon=2")
    assert Path("latest.nc").is_symlink() and Path("weather.nc").stat().st_mode & 0o777 == 0o640
    with netCDF4.Dataset("weather.nc") as file:
        assert file["temp"].chunking() == [40, 2, 2]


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


@pytest.mark.parametrize(("name", "text"), [("m.csv", "a,b\n0.1,2\n3,4\n"), ("m.txt", "0.1 2\n3 4\n")])
def test_a_matrix_of_text_is_put_into_float32(tabgrid, name, text):
    np.save("t.npy", np.zeros((3, 2), "f4"))
    Path(name).write_text(text)
    tabgrid(f"put {name} t.npy --slice 1:")
    np.testing.assert_array_equal(np.load("t.npy"), np.array([[0, 0], [0.1, 2], [3, 4]], "f4"))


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


@pytest.mark.parametrize("name", GRIDS)
def test_put_stays_inside_its_group(tabgrid, name):
    np.save("row.npy", [1, 2, 3])
    tabgrid(f"create {name} --vars a/v --shape x=3 --dtype int8 --fill 0")
    assert "no group is named `b`" in tabgrid.refuses(f"put row.npy {name} --group b")
    tabgrid(f"create {name} --vars b/v --shape x=3 --dtype int8 --fill 0")
    tabgrid(f"put row.npy {name} --group /b/")
    assert {path: it["count"] for path, it in tabgrid.json(f"stats {name}").items()} == {"a/v": 0, "b/v": 3}


def test_put_takes_the_input_at_the_same_path_before_one_of_the_same_name(tabgrid):
    with h5py.File("t.h5", "w") as target, h5py.File("new.h5", "w") as new:
        target["b/v"], new["a/v"], new["b/v"] = [0], [1], [2]
        target.create_group("empty")
    assert "the group `empty` has no variables" in tabgrid.refuses("put new.h5 t.h5 --group empty")
    tabgrid("put new.h5 t.h5 --group b")
    with h5py.File("t.h5") as file:
        assert file["b/v"][:].tolist() == [2]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.npy", "d/"])
def test_a_target_without_groups_refuses_to_be_appended_into_one(tabgrid, name):
    Path("a.csv").write_text("n\n1\n")
    assert "drop `--into`" in tabgrid.refuses(f"append a.csv {name} --into g")
    tabgrid(f"append a.csv {name}")
    assert "drop `--into`" in tabgrid.refuses(f"append a.csv {name} --into g")
