"""The xarray engine, and xarray objects as inputs."""

import pickle

import numpy as np
import pandas as pd
import pytest
import tabgrid
import xarray as xr
from xarray.testing import assert_identical


def sample(day=1):
    times = pd.date_range(f"2020-01-{day:02}", periods=4, freq="6h")
    return xr.Dataset(
        {
            "t": (("time", "x"), np.arange(12, dtype="f4").reshape(4, 3) + day, {"units": "K", "range": [1.5, 2]}),
            "wet": ("time", [True, False, True, True]),
        },
        {"time": times, "x": [10, 20, 30], "site": ("x", ["a", "bé", "c"]), "height": 2.0},
        {"title": "sample", "version": np.int16(3)},
    )


@pytest.mark.parametrize("options", [{}, {"decode_cf": False}, {"drop_variables": "site"}, {"group": "extra"}])
def test_the_engine_gives_what_netcdf4_gives(weather, options):
    ours, theirs = (xr.open_dataset(weather, engine=engine, **options) for engine in ("tabgrid", "netcdf4"))
    assert_identical(ours, theirs)
    assert {name: it.dtype for name, it in ours.items()} == {name: it.dtype for name, it in theirs.items()}


def test_indexing_is_lazy_and_chunks_are_preferred(weather):
    ours, theirs = (xr.open_dataset(weather, engine=engine) for engine in ("tabgrid", "netcdf4"))
    points = xr.DataArray([4, 0, 4], dims="point")
    for key in ({"time": [5, 1, 1], "lon": slice(None, None, -2), "lat": 0}, {"lat": points, "lon": points}):
        assert_identical(ours.isel(key), theirs.isel(key))
    assert not ours.temp.variable._in_memory
    chunked = xr.open_dataset(weather, engine="tabgrid", chunks={})
    assert chunked.temp.chunks == ((2, 2, 2), (3, 2), (4, 3))
    assert_identical(pickle.loads(pickle.dumps(chunked)).compute(), theirs)


def test_a_tree_is_opened_and_written(weather):
    tree = xr.open_datatree(weather, engine="tabgrid")
    assert_identical(tree, xr.open_datatree(weather, engine="netcdf4"))
    tabgrid.write(tree, "copy.nc")
    assert_identical(xr.open_datatree("copy.nc", engine="netcdf4"), tree)


def test_many_files_are_one_dataset():
    for day in (1, 2, 3):
        sample(day).to_netcdf(f"day-{day}.nc")
    whole = xr.concat(map(sample, (1, 2, 3)), "time")
    assert_identical(xr.open_mfdataset("day-*.nc", engine="tabgrid").compute(), whole)
    assert_identical(xr.open_dataset("day-*.nc", engine="tabgrid", dim="time"), whole)


@pytest.mark.parametrize(("name", "engine"), [("a.nc", "netcdf4"), ("a.zarr", "zarr"), ("a.h5", "tabgrid")])
def test_a_dataset_is_written_and_appended(name, engine):
    tabgrid.write(sample(1), name)
    tabgrid.append(sample(2).chunk(time=3), name, dim="time")
    whole = xr.concat([sample(1), sample(2)], "time")
    for reader in (engine, "tabgrid"):
        back = xr.open_dataset(name, engine=reader)
        # In Zarr, it records that `version` is an int16.
        back.attrs.pop("tabgrid", None)
        assert_identical(back, whole)


def test_what_it_opens_xarray_can_write(weather):
    opened = xr.open_dataset(weather, engine="tabgrid")
    opened.to_netcdf("again.nc")
    assert_identical(xr.open_dataset("again.nc"), xr.open_dataset(weather))


def test_a_table_opens_with_nan_for_nulls():
    tabgrid.write({"n": np.ma.masked_equal([1, 2], 2), "m": [3, 4]}, "a.parquet")
    opened = tabgrid.open("a.parquet").to_xarray()
    np.testing.assert_array_equal(opened.n, [1, np.nan])
    assert opened.m.dtype == "i8"
