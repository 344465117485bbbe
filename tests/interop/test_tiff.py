"""TIFF against tifffile, with imagecodecs."""

import netCDF4
import numpy as np
import pytest
import tifffile

RNG = np.random.default_rng(0)


def pixels(dtype, shape=(3, 70, 101)):
    return RNG.integers(0, 120, shape).astype(dtype)


def read(tabgrid, flags=""):
    tabgrid(f"convert in.tif out.npy --overwrite {flags}")
    return np.load("out.npy")


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u1", {}),
        ("i2", {"byteorder": ">", "rowsperstrip": 9}),
        ("u2", {"compression": "lzw", "predictor": 2, "byteorder": ">", "rowsperstrip": 16}),
        ("f4", {"compression": "zlib", "predictor": 3, "tile": (32, 48)}),
        ("f8", {"compression": "zstd", "predictor": 3, "byteorder": ">", "bigtiff": True}),
        ("i8", {"compression": "lzma", "tile": (16, 16)}),
        ("u4", {"compression": "packbits", "rowsperstrip": 1}),
        ("f2", {"tile": (64, 64)}),
        ("c8", {"byteorder": ">"}),
        ("u2", {"bitspersample": 11}),
    ],
)
def test_layouts_read_whole_and_in_part(tabgrid, dtype, options, planar):
    bands = pixels(dtype)
    stored = np.moveaxis(bands, 0, -1) if planar == "contig" else bands
    tifffile.imwrite("in.tif", stored, photometric="minisblack", planarconfig=planar, **options)
    np.testing.assert_array_equal(read(tabgrid), bands, strict=True)
    np.testing.assert_array_equal(read(tabgrid, "--slice 1:3,15:69,47:50"), bands[1:3, 15:69, 47:50])


@pytest.mark.parametrize("layout", [{"tile": (32, 32)}, {"rowsperstrip": 16}])
def test_jpeg_is_read_as_rgb(tabgrid, layout):
    ramp = np.add.outer(np.arange(70), np.arange(101)).astype("u1")
    tifffile.imwrite("in.tif", np.dstack([ramp, 200 - ramp, ramp // 2]), compression="jpeg", **layout)
    difference = np.moveaxis(read(tabgrid), 0, -1).astype(int) - tifffile.imread("in.tif")
    assert np.abs(difference).mean() < 1


def test_pages_are_variables_or_a_stack(tabgrid):
    pages = pixels("u2", (5, 20, 30))
    tifffile.imwrite("in.tif", pages)
    np.testing.assert_array_equal(read(tabgrid, "--vars image_4"), pages[3])
    np.testing.assert_array_equal(read(tabgrid, "--in-opt stack=true --slice page=1:4"), pages[1:4])


@pytest.mark.parametrize(("dtype", "bands"), [("u1", 3), ("i4", 1), ("f8", 2), ("u8", 5), ("c8", 1)])
def test_tifffile_reads_the_image_and_its_overviews(tabgrid, dtype, bands):
    image = pixels(dtype, (bands, 70, 101))
    np.save("in.npy", image)
    tabgrid("convert in.npy in.tif --out-opt tile=32")
    with tifffile.TiffFile("in.tif") as file:
        for step, page in zip([1, 2, 4], file.pages, strict=True):
            values = np.moveaxis(page.asarray(), page.axes.index("S"), 0) if bands > 1 else page.asarray()[None]
            np.testing.assert_array_equal(values, image[:, ::step, ::step], strict=True)
    np.testing.assert_array_equal(read(tabgrid, "--in-opt overview=2"), image[:, ::4, ::4])


def test_bands_may_come_last(tabgrid):
    image = pixels("u1", (40, 50, 3))
    np.save("in.npy", image)
    tabgrid("convert in.npy out.tif --out-opt bands=last --out-opt tile=16")
    np.testing.assert_array_equal(tifffile.imread("out.tif"), image)


def grid(longitudes, names=("t",)):
    with netCDF4.Dataset("in.nc", "w") as file:
        for name, values in {"time": [5, 9], "lat": [50, 49.5], "lon": longitudes}.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "i4" if name == "time" else "f4", (name,))[:] = values
        file["time"].units = "days since 2000-01-01"
        for name in names:
            file.createVariable(name, "i2", ("time", "lat", "lon"), fill_value=-9)[:] = pixels("i2", (2, 2, 3))
            file[name].setncatts({"scale_factor": np.float32(0.1), "units": "K", "crs": "EPSG:4326"})


def test_a_grid_comes_back_with_its_names_and_attributes(tabgrid):
    grid([1, 2, 3])
    tabgrid("convert in.nc out.tif")
    tabgrid("convert out.tif back.nc")
    with netCDF4.Dataset("in.nc") as before, netCDF4.Dataset("back.nc") as after:
        for name, variable in before.variables.items():
            np.testing.assert_array_equal(after[name][:], variable[:], strict=True)
            assert all(after[name].getncattr(key) == value for key, value in variable.__dict__.items())


def test_one_time_step_keeps_its_time(tabgrid):
    grid([1, 2, 3])
    tabgrid("convert in.nc out.tif --vars t --slice time=1")
    tabgrid("convert out.tif back.nc")
    with netCDF4.Dataset("back.nc") as file:
        assert (file["t"].shape, file["time"][...], file["time"].units) == ((2, 3), 9, "days since 2000-01-01")


def test_what_is_not_one_evenly_spaced_image_is_refused(tabgrid):
    grid([1, 2, 4], names=("t", "u"))
    assert "--vars" in tabgrid.refuses("convert in.nc out.tif")
    assert "`lon` is not evenly spaced" in tabgrid.refuses("convert in.nc out.tif --vars t")
    assert "tiff holds 2 to 3" in tabgrid.refuses("convert in.nc out.tif --vars t --slice time=0,lat=0")
