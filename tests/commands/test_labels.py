"""What labels or encodes values goes with them: indexes, categories, bounds, packing, fills and enums."""

from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr


def write_ranged(path, ids, **options):
    frame = pd.DataFrame({"v": [10.0 * n for n in ids]}, index=pd.RangeIndex(ids, name="id"))
    frame.to_parquet(path, **options)
    return frame


def test_a_named_range_index_stays_with_its_rows(tabgrid):
    frame = write_ranged("in.parquet", range(5, 24, 3), row_group_size=2)
    assert tabgrid("convert in.parquet - --to csv --where 'v > 190'") == "v,id\n200.0,20\n230.0,23\n"
    tabgrid("sort in.parquet out.parquet --by v:desc")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame[::-1])


def test_a_named_range_index_is_the_key_of_an_append(tabgrid):
    old, new = write_ranged("log.parquet", range(1, 4)), write_ranged("new.parquet", range(7, 9))
    assert "id = 1" in tabgrid.refuses("append log.parquet log.parquet")
    tabgrid("append new.parquet log.parquet")
    assert "id = 7" in tabgrid.refuses("append new.parquet log.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("log.parquet"), pd.concat([old, new]))


@pytest.mark.parametrize("middle", ["t.h5", "t.nc", "t.zarr"])
def test_categories_keep_their_order_through_a_grid_format(tabgrid, middle):
    frame = pd.DataFrame({"risk": pd.Categorical(["high", None, "low"], ["low", "mid", "high"], ordered=True)})
    frame.to_parquet("in.parquet")
    tabgrid(f"convert in.parquet {middle}")
    tabgrid(f"convert {middle} back.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("back.parquet"), frame)


@pytest.mark.parametrize("command", ["convert 2000.nc 2001.nc out.nc", "append 2001.nc 2000.nc"])
def test_time_bounds_change_their_epoch_with_their_coordinate(tabgrid, command):
    for year in (2000, 2001):
        with netCDF4.Dataset(f"{year}.nc", "w") as file:
            file.createDimension("time", None)
            file.createDimension("nv", 2)
            file.createVariable("time", "f8", "time")[:] = [0.5]
            file["time"].setncatts({"units": f"days since {year}-01-01", "bounds": "bounds"})
            file.createVariable("bounds", "f8", ("time", "nv"))[:] = [[0, 1]]
    tabgrid(command)
    with netCDF4.Dataset(command.split()[-1]) as file:
        assert file["bounds"][:].tolist() == [[0, 1], [366, 367]]


@pytest.mark.parametrize("command", ["convert a.zarr b.zarr out.zarr", "append b.zarr a.zarr"])
def test_plain_integers_are_not_taken_for_packed_ones(tabgrid, command):
    xr.Dataset({"v": ("t", np.array([4], "i2"), {"scale_factor": 0.5})}).to_zarr("a.zarr", consolidated=False)
    xr.Dataset({"v": ("t", np.array([4], "i2"))}).to_zarr("b.zarr", consolidated=False)
    tabgrid(command)
    assert tabgrid(f"convert {command.split()[-1]} - --to csv") == "v\n2.0\n4.0\n"


def test_a_value_that_is_the_first_files_fill_is_not_joined_as_missing(tabgrid):
    with h5py.File("a.h5", "w") as a, h5py.File("b.h5", "w") as b:
        a["v"], b["v"] = [1, -1], [-1, 2]
        a["v"].attrs["_FillValue"] = -1
    assert "fill value" in tabgrid.refuses("convert a.h5 b.h5 out.h5")


@pytest.mark.parametrize("values", [[1, 65535], range(65536)])
def test_netcdfs_default_fill_stays_a_value(tabgrid, values):
    table = pa.table({"v": pa.array(values, pa.uint16())})
    pq.write_table(table, "in.parquet")
    tabgrid("convert in.parquet t.nc")
    with netCDF4.Dataset("t.nc") as file:
        assert file["v"][:].tolist() == list(values)
    tabgrid("convert t.nc back.parquet")
    assert pq.read_table("back.parquet")["v"].equals(table["v"])


def test_enums_with_other_labels_are_not_joined(tabgrid):
    for name, members in {"a.h5": {"sun": 0, "rain": 1}, "b.h5": {"rain": 0, "sun": 1}}.items():
        with h5py.File(name, "w") as file:
            file.create_dataset("sky", data=[0], dtype=h5py.enum_dtype(members, basetype="i1"))
    assert "enum" in tabgrid.refuses("append b.h5 a.h5")
    assert "enum" in tabgrid.refuses("convert a.h5 b.h5 out.h5")


def test_hours_counted_in_float_days_are_whole_hours(tabgrid):
    time = ("time", 737_000 + np.arange(3) / 24, {"units": "days since 0001-01-01", "calendar": "proleptic_gregorian"})
    xr.Dataset({"v": ("time", [1, 2, 3])}, {"time": time}).to_netcdf("t.nc")
    Path("new.csv").write_text("time,v\n2018-11-03T04:00:00,5\n")
    tabgrid("append new.csv t.nc")
    hours = [f"2018-11-03T0{hour}:00:00,{hour + 1}" for hour in (0, 1, 2, 4)]
    assert tabgrid("convert t.nc - --to csv").splitlines()[1:] == hours


def test_appended_categories_may_outnumber_their_first_keys(tabgrid):
    labels = [f"site {n}" for n in range(200)]
    for name, half in {"a.parquet": labels[:100], "b.parquet": labels[100:]}.items():
        pd.DataFrame({"site": pd.Categorical(half)}).to_parquet(name)
        tabgrid(f"append {name} t.h5")
    assert tabgrid("convert t.h5 - --to csv").splitlines()[1:] == labels


def test_flags_with_other_meanings_are_not_appended(tabgrid):
    for name, meanings in {"a.nc": "good bad", "b.nc": "bad good"}.items():
        xr.Dataset({"q": ("t", [0], {"flag_values": [0, 1], "flag_meanings": meanings})}).to_netcdf(name)
    assert "flag_meanings" in tabgrid.refuses("append b.nc a.nc")


def test_tables_in_other_units_are_not_joined(tabgrid):
    for units in ("K", "degC"):
        pq.write_table(pa.table([[1]], pa.schema([pa.field("t", pa.int8(), metadata={"units": units})])), units)
    assert "`units` is `degC`" in tabgrid.refuses("convert K degC out.csv")


def test_a_code_is_not_appended_as_a_number(tabgrid):
    pq.write_table(pa.table({"zip": [10115]}), "t.parquet")
    Path("new.csv").write_text("zip\n08123\n")
    assert "--types zip=" in tabgrid.refuses("append new.csv t.parquet")


def test_in_place_a_file_keeps_its_coordinate_and_its_format(tabgrid):
    xr.Dataset({"v": ("t", [1, 2])}, {"t": [5, 6]}).to_netcdf("t.nc")
    assert "another shape" in tabgrid.refuses("convert t.nc --in-place --where 'v > 1'")
    assert "stays netcdf" in tabgrid.refuses("convert t.nc --in-place --to zarr")
