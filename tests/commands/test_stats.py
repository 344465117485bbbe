"""`tabgrid stats`."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def test_stats_of_a_packed_grid_equal_xarrays(tabgrid, weather):
    found, rain = tabgrid.json("stats weather.nc"), weather["rain"]
    expected = [rain.count(), rain.isnull().sum(), rain.min(), rain.max(), rain.mean(), rain.std(ddof=1)]
    assert list(found["rain"].values()) == pytest.approx([value.item() for value in expected], rel=1e-12)
    assert found["time"]["max"] == "2024-01-10T18:00:00"


def test_stats_lose_no_digits_to_an_offset_and_know_infinity(tabgrid):
    noise = np.random.default_rng(0).normal(size=50_000)
    pq.write_table(
        pa.table({"x": 1e9 + noise, "inf": np.where(noise > 3, np.inf, noise)}), "in.parquet", row_group_size=7000
    )
    found = tabgrid.json("stats in.parquet")
    assert found["x"]["std"] == pytest.approx(noise.std(ddof=1), rel=1e-8)
    assert (found["inf"]["mean"], found["inf"]["std"]) == ("Infinity", None)


def test_a_spread_too_large_to_compute_is_not_given_as_zero(tabgrid):
    np.save("in.npy", [1e308, -1e308])
    assert tabgrid.json("stats in.npy")["data"]["std"] is None
