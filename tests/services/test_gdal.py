"""GeoTIFF against GDAL. Needs its programs on PATH, with its Python utilities beside them."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import tifffile

PIXELS = np.random.default_rng(0).integers(1, 250, (6, 700, 1100))
PLACE = "-a_srs EPSG:32611 -a_ullr 500000 4000000 533000 3979000"


@pytest.fixture(autouse=True)
def projections(monkeypatch):
    """A conda environment that is only on PATH, and not activated, does not find its own data."""
    shared = Path(shutil.which("gdalinfo")).parents[1] / "share"
    monkeypatch.setenv("PROJ_DATA", str(shared / "proj"))
    monkeypatch.setenv("GDAL_DATA", str(shared / "gdal"))


def gdal(command):
    done = subprocess.run(shlex.split(command), capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Warning" not in done.stderr
    return done.stdout


def info(path):
    return json.loads(gdal(f"gdalinfo -json -checksum -proj4 {path}"))


def checksums(path):
    return [band["checksum"] for band in info(path)["bands"]]


def validate(path):
    python = Path(shutil.which("gdalinfo")).with_name("python")
    report = gdal(f"{python} -m osgeo_utils.samples.validate_cloud_optimized_geotiff --full-check=yes {path}")
    assert "is a valid cloud optimized GeoTIFF" in report
    assert "warnings" not in report


def make(flags, bands=1, dtype="u1"):
    planes = {"planarconfig": "separate"} if bands > 1 else {}
    tifffile.imwrite("plain.tif", PIXELS[:bands].squeeze().astype(dtype), photometric="minisblack", **planes)
    gdal(f"gdal_translate -q {flags} plain.tif in.tif")


@pytest.mark.parametrize(("bands", "dtype", "codec"), [(1, "f4", "gzip"), (3, "u1", "zstd"), (6, "i2", "none")])
def test_a_copy_is_a_valid_cog_in_the_same_place(tabgrid, bands, dtype, codec):
    make(f"{PLACE} -a_nodata 7 -a_scale 0.5 -a_offset 3 -mo 'note=a<b & \"c\"'", bands, dtype)
    tabgrid(f"convert in.tif out.tif --compression {codec} --out-opt tile=256")
    validate("out.tif")
    before, after = info("in.tif"), info("out.tif")
    assert after["metadata"]["IMAGE_STRUCTURE"]["LAYOUT"] == "COG"
    assert after["metadata"][""]["note"] == 'a<b & "c"'
    assert (after["geoTransform"], after["coordinateSystem"]) == (before["geoTransform"], before["coordinateSystem"])
    for old, new in zip(before["bands"], after["bands"], strict=True):
        assert all(old[key] == new[key] for key in ("checksum", "type", "noDataValue", "scale", "offset"))
        assert [overview["size"] for overview in new["overviews"]] == [[550, 350], [275, 175], [138, 88]]


@pytest.mark.parametrize(
    "flags",
    [
        PLACE,
        f"{PLACE} -mo AREA_OR_POINT=Point",
        "-a_srs '+proj=laea +lat_0=12 +lon_0=34 +datum=WGS84' -a_ullr 0 0 1100 700",
        "-a_srs EPSG:4326 -a_gt 10 0.25 0.125 50 0.0625 -0.25",
        "-a_srs EPSG:4326 -gcp 0 0 1 2 -gcp 100 0 3 2 -gcp 0 100 1 1",
    ],
)
def test_a_window_through_netcdf_lands_where_gdal_puts_it(tabgrid, flags):
    make(flags)
    gdal("gdal_translate -q -srcwin 30 10 400 200 in.tif expected.tif")
    tabgrid("convert in.tif between.nc")
    tabgrid("convert between.nc out.tif --slice y=10:210,x=30:430")
    expected, got = info("expected.tif"), info("out.tif")
    assert [got.get(key) for key in ("geoTransform", "coordinateSystem", "gcps")] == [
        expected.get(key) for key in ("geoTransform", "coordinateSystem", "gcps")
    ]
    assert checksums("out.tif") == checksums("expected.tif")


@pytest.mark.parametrize(
    ("flags", "bands", "dtype"),
    [
        ("-of COG -co COMPRESS=LZW -co PREDICTOR=YES", 3, "f4"),
        ("-co COMPRESS=ZSTD -co PREDICTOR=2 -co ENDIANNESS=BIG -co BIGTIFF=YES", 2, "i4"),
        ("-co COMPRESS=DEFLATE -co PREDICTOR=3 -co INTERLEAVE=BAND -co TILED=YES", 2, "f8"),
        ("-co NBITS=1 -co COMPRESS=CCITTFAX4 -scale 0 250 0 1", 1, "u1"),
        ("-co NBITS=12 -co COMPRESS=PACKBITS", 3, "u2"),
        ("-co TILED=YES -co SPARSE_OK=YES -a_nodata 9 -srcwin 0 0 2000 900", 1, "u1"),
    ],
)
def test_gdals_layouts_read_as_gdal_reads_them(tabgrid, flags, bands, dtype):
    make(flags, bands, dtype)
    tabgrid("convert in.tif out.tif")
    assert checksums("out.tif") == checksums("in.tif")


@pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat")])
def test_a_climate_grid_is_found_by_longitude_and_latitude(tabgrid, order):
    axes = {"lat": np.arange(-10, 10, 0.1), "lon": np.arange(100, 130, 0.1)}
    grids = dict(zip(order, np.meshgrid(*(axes[name] for name in order), indexing="ij"), strict=True))
    with netCDF4.Dataset("in.nc", "w") as file:
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f4", (name,))[:] = values
        file.createVariable("t", "f4", order)[:] = grids["lon"] * 100 + grids["lat"]
    tabgrid("convert in.nc out.tif")
    assert float(gdal("gdallocationinfo -valonly -wgs84 out.tif 112.3 4.5")) == pytest.approx(11234.5)
