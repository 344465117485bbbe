"""NetCDF files that netCDF4 and xarray write and read."""

from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

KINDS = {
    "netcdf4": "NETCDF4",
    "netcdf4-classic": "NETCDF4_CLASSIC",
    "classic": "NETCDF3_CLASSIC",
    "64bit-offset": "NETCDF3_64BIT_OFFSET",
    "cdf5": "NETCDF3_64BIT_DATA",
}
every_model = pytest.mark.parametrize("model", KINDS.values())


def write_steps(path, model, start, stop):
    with netCDF4.Dataset(path, "w", format=model) as file:
        file.setncatts({"title": "démo", "empty": "", "levels": np.array([1, 2], "i2")})
        for name, size in {"time": None, "x": 3, "unused": 2}.items():
            file.createDimension(name, size)
        file.createVariable("time", "f8", ("time",))[:] = np.arange(start, stop)
        file.createVariable("code", "S1", ("x",))[:] = np.array([b"a", b"", b"\xe9"])
        file.createVariable("height", "f4")[...] = 2.5
        level = file.createVariable("level", "i2", ("time", "x"), fill_value=-9, zlib=True)
        level[:] = np.arange(3 * start, 3 * stop).reshape(-1, 3)
        level.step = np.float32(0.1)


def contents(path):
    """Everything that netCDF4 reports, in a form that compares by value, type and order."""

    def attributes(node):
        return [(name, repr(value)) for name, value in vars(node).items()]

    def describe(group):
        group.set_auto_maskandscale(False)
        variables = group.variables.values()
        return {
            "attributes": attributes(group),
            "dimensions": [(each.name, each.size, each.isunlimited()) for each in group.dimensions.values()],
            "variables": {each.name: (each.dimensions, repr(each[...]), attributes(each)) for each in variables},
            "groups": {name: describe(child) for name, child in group.groups.items()},
        }

    with netCDF4.Dataset(path) as file:
        return describe(file) | {"model": file.data_model}


@every_model
def test_a_rewrite_gives_the_same_file_of_the_same_kind(tabgrid, model):
    write_steps("in.nc", model, 0, 5)
    before = contents("in.nc")
    tabgrid("convert in.nc --in-place")
    assert contents("in.nc") == before


@pytest.mark.parametrize(("kind", "model"), KINDS.items())
def test_each_kind_can_be_chosen(tabgrid, kind, model):
    write_steps("in.nc", "NETCDF4", 0, 5)
    tabgrid(f"convert in.nc out.nc --out-opt kind={kind}")
    assert contents("out.nc") == contents("in.nc") | {"model": model}


def test_a_lone_record_variable_has_no_padding(tabgrid):
    with netCDF4.Dataset("in.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("n")
        file.createVariable("b", "i1", ("n",))[:] = [1, 2, 3, 4, 5]
    tabgrid("convert in.nc out.nc --out-opt kind=classic")
    assert contents("out.nc") == contents("in.nc")


def test_a_fill_value_of_the_wrong_type_is_copied_as_it_is(tabgrid):
    with netCDF4.Dataset("in.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createVariable("v", "i2").setncattr("_FillValuX", np.float32(1e20))
    Path("in.nc").write_bytes(Path("in.nc").read_bytes().replace(b"_FillValuX", b"_FillValue"))
    tabgrid("convert in.nc out.nc")
    assert contents("out.nc") == contents("in.nc") | {"model": "NETCDF4"}


def test_the_enhanced_model_survives_a_copy(tabgrid):
    with netCDF4.Dataset("in.nc", "w") as file:
        for name, size in {"a": None, "b": None, "x": 2}.items():
            file.createDimension(name, size)
        file.createVariable("long", "u8", ("a", "b"))[:] = np.arange(12).reshape(4, 3)
        file.createVariable("short", "f4", ("a",))[:2] = [1, 2]
        file.createVariable("b", "i4", ("x",))[:] = [7, 8]
        file.createVariable("x", "S1", ("x", "b"))[:] = np.array([list("abc"), list("def")], "S1")
        file.createVariable("words", str, ("a",))[1] = "é"
        file.setncattr_string("names", ["p", "q"])
        sky = file.createEnumType("u1", "sky_t", {"clear": 0, "rain": 1, "unknown": 255})
        file.createVariable("sky", sky, ("x",), fill_value=255)[0] = 1
        pair = file.createCompoundType(np.dtype([("n", "i1"), ("v", "f8", (2,))]), "pair_t")
        file.createVariable("pairs", pair, ("x",))[:] = np.array([(1, [2, 3]), (4, [5, 6])], pair.dtype)
        file.pair = np.array((1, [2, 3]), pair.dtype)
        file.createVariable("ragged", file.createVLType("i2", "run_t"), ("x",))[1] = np.array([1, 2], "i2")
        child = file.createGroup("child")
        child.createDimension("x", 3)
        child.createVariable("v", "i8", ("a", "x"))[:] = np.ones((4, 3))
    tabgrid("convert in.nc out.nc")
    assert contents("out.nc") == contents("in.nc")
    with netCDF4.Dataset("out.nc") as file:
        assert file["sky"].datatype.enum_dict == {"clear": 0, "rain": 1, "unknown": 255}
        assert [*file.enumtypes, *file.cmptypes, *file.vltypes] == ["sky_t", "pair_t", "run_t"]


def test_the_bytes_decide_between_netcdf_and_hdf5(tabgrid):
    write_steps("signed.h5", "NETCDF4", 0, 1)
    for path in ("plain.h5", "plain.nc"):
        with h5py.File(path, "w") as file:
            file["v"] = np.zeros((2, 2))
    found = [tabgrid.json(f"info {path}")["format"] for path in ("signed.h5", "plain.h5", "plain.nc")]
    assert found == ["netcdf", "hdf5", "netcdf"]
    tabgrid("convert plain.nc out.nc")
    assert contents("out.nc") == contents("plain.nc")


def test_a_table_reaches_xarray_with_its_times_text_and_gaps(tabgrid):
    Path("in.csv").write_text("day,city,rain\n2020-01-01,Oslo,1.5\n2020-01-03,Århus,\n")
    tabgrid("convert in.csv out.nc")
    found = xr.load_dataset("out.nc")
    assert found["day"].dt.day.values.tolist() == [1, 3]
    assert found["city"].values.tolist() == ["Oslo", "Århus"]
    assert found["rain"].isnull().values.tolist() == [False, True]


def test_a_forbidden_name_is_refused(tabgrid):
    Path("in.csv").write_text("% wet\n1\n")
    assert "does not start with a letter" in tabgrid.refuses("convert in.csv out.nc")


@every_model
def test_a_cut_file_is_reported(tabgrid, model):
    write_steps("in.nc", model, 0, 5)
    Path("in.nc").write_bytes(Path("in.nc").read_bytes()[:-3])
    assert "cut short" in tabgrid.refuses("convert in.nc out.nc")


@every_model
def test_netcdf4_goes_on_appending_after_an_append(tabgrid, model):
    write_steps("target.nc", model, 0, 3)
    write_steps("new.nc", model, 3, 5)
    write_steps("whole.nc", model, 0, 6)
    inode = Path("target.nc").stat().st_ino
    tabgrid("append new.nc target.nc --dim time")
    assert Path("target.nc").stat().st_ino == inode
    with netCDF4.Dataset("target.nc", "a") as file:
        file["time"][5], file["level"][5] = 5, [15, 16, 17]
    assert contents("target.nc") == contents("whole.nc")


@every_model
def test_put_past_the_end_leaves_the_gap_as_fill(tabgrid, model):
    write_steps("target.nc", model, 0, 2)
    np.save("patch.npy", np.array([[70], [71]], "i2"))
    tabgrid("put patch.npy target.nc --vars level --slice 1:3,1:2")
    with netCDF4.Dataset("target.nc") as file:
        assert file["level"][:].tolist() == [[0, 1, 2], [3, 70, 5], [None, 71, None]]
        assert file["time"][:].tolist() == [0, 1, None]


@every_model
def test_attributes_and_variables_are_added(tabgrid, model):
    write_steps("target.nc", model, 0, 2)
    xr.Dataset({"extra": ("x", np.array([5, 6, 7], "i4"))}).to_netcdf("extra.nc")
    tabgrid("attr rm target.nc title")
    tabgrid("attr set target.nc step 2 --vars level")
    tabgrid(f"attr set target.nc note {'long' * 25_000}")
    tabgrid("add extra.nc target.nc")
    with netCDF4.Dataset("target.nc", "a") as file:
        assert (file.data_model, file.ncattrs(), file.note) == (model, ["empty", "levels", "note"], "long" * 25_000)
        assert (file["level"].step, file["level"][1].tolist()) == (2, [3, 4, 5])
        assert (file["extra"].dimensions, file["extra"][:].tolist()) == (("x",), [5, 6, 7])
