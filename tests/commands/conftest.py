import shutil
from pathlib import Path

import pytest
import xarray as xr

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"


@pytest.fixture
def weather(tabgrid):
    """weather.nc in the working directory, and what xarray reads from it."""
    shutil.copy(FIXTURES / "weather.nc", ".")
    return xr.load_dataset("weather.nc")


@pytest.fixture
def as_xarray(tabgrid):
    """Loads a grid with xarray. Plain HDF5 goes by way of NetCDF."""

    def load(name):
        if name.endswith(".h5"):
            tabgrid(f"convert {name} seen.nc --overwrite")
        return xr.load_dataset("seen.nc" if name.endswith(".h5") else name)

    return load
