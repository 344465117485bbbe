import netCDF4
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def weather():
    """A NetCDF-4 file with times, a packed variable with a gap, text and a group."""
    with netCDF4.Dataset("weather.nc", "w") as file:
        file.title = "<b>weather</b>"
        file.place = b"Li\xe8ge"
        for name, size in [("time", None), ("lat", 5), ("lon", 7), ("letter", 3)]:
            file.createDimension(name, size)
        time = file.createVariable("time", "i4", ["time"])
        time.units, time[:] = "hours since 2020-01-01", np.arange(6)
        file.createVariable("lat", "f4", ["lat"])[:] = np.linspace(40, 44, 5)
        file.createVariable("lon", "f8", ["lon"])[:] = np.arange(7)
        temp = file.createVariable("temp", "i2", ["time", "lat", "lon"], zlib=True, chunksizes=(2, 3, 4), fill_value=9)
        temp[:] = np.arange(210).reshape(6, 5, 7)
        temp.scale_factor, temp.valid_range = np.float32(0.5), np.int16([0, 300])
        file.createVariable("site", str, ["lat"])[:] = np.array(["a", "bé", "", "d", "e"], object)
        codes = np.array(["abc", "de", "", "f", "g"], "S3").view("S1").reshape(5, 3)
        file.createVariable("code", "S1", ["lat", "letter"])[:] = codes
        file.createGroup("extra").createVariable("height", "f8", [])[...] = 2.0
    return "weather.nc"
