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
