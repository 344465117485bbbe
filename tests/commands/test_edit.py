"""Changing what a file holds besides its values: `add`, `attr` and its layout."""

import json
from pathlib import Path

import netCDF4
import pytest
import xarray as xr

GRIDS = ["t.nc", "t.zarr", "t.h5"]


@pytest.mark.parametrize("name", GRIDS)
def test_variables_are_added_beside_their_coordinates(tabgrid, as_xarray, weather, name):
    tabgrid(f"convert weather.nc {name} --vars temp")
    tabgrid(f"add weather.nc {name} --vars rain")
    xr.testing.assert_equal(as_xarray(name), weather)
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
