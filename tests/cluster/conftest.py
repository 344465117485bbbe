import numpy as np
import pandas as pd
import pytest
import xarray as xr


@pytest.fixture
def archive(tmp_path):
    """The glob of four NetCDF files of five days each, with one missing value in each."""
    for number in range(4):
        values = np.random.default_rng(number).normal(280, 5, (5, 20, 30)).astype("f4")
        values[1, 2, 3] = np.nan
        days = pd.date_range("2020-01-01", periods=20)[5 * number :][:5]
        coordinates = {"time": days, "lat": np.arange(20, dtype="f4") / 10, "lon": np.arange(30, dtype="u2")}
        grid = xr.Dataset({"t": (list(coordinates), values, {"units": "K"})}, coordinates, {"title": "archive"})
        encoding = {"t": {"zlib": True, "chunksizes": (1, 20, 30)}, "time": {"units": "days since 2020-01-01"}}
        grid.to_netcdf(tmp_path / f"in-{number}.nc", encoding=encoding, unlimited_dims=["time"])
    return str(tmp_path / "in-*.nc")
