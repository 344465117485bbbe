"""`tabgrid diff`."""

from pathlib import Path

import h5py
import numpy as np
import pytest


def test_diff_says_where_and_by_how_much(tabgrid, weather):
    weather["temp"][7, 2, 3] += 0.5
    weather["temp"].attrs["units"] = "kelvin"
    weather.drop_vars("rain").to_netcdf("other.nc")
    found = tabgrid.json("diff weather.nc other.nc", status=1)["differences"]
    found = [it for it in found if it["path"] in ("temp", "rain")]
    assert [(it["kind"], it["path"]) for it in found] == [
        ("structure", "rain"),
        ("attribute", "temp"),
        ("values", "temp"),
    ]
    assert (found[2]["count"], found[2]["index"], found[2]["max_abs_difference"]) == (1, [7, 2, 3], 0.5)


@pytest.mark.parametrize("name", ["out.zarr", "out.h5", "out.parquet", "out.csv", "out.sqlite"])
def test_a_conversion_shows_no_difference(tabgrid, weather, name):
    tabgrid(f"convert weather.nc {name}")
    assert tabgrid.json(f"diff weather.nc {name}") == {"equal": True, "differences": []}


def test_diff_takes_a_tolerance_and_counts_rows(tabgrid):
    Path("a.csv").write_text("x\n1.0\n9007199254740\n")
    Path("b.csv").write_text("x\n1.001\n9007199254740\n")
    Path("c.csv").write_text("x\n1\n")
    tabgrid("diff a.csv b.csv --atol 0.0001", status=1)
    tabgrid("diff a.csv b.csv --rtol 0.01")
    assert "rows: 2 and 1" in tabgrid("diff a.csv c.csv", status=1)


def test_diff_looks_through_links(tabgrid):
    for name in "ab":
        with h5py.File(f"{name}.h5", "w") as file:
            file["a"], file["b"], file["latest"] = [1], [2], h5py.SoftLink(name)
    assert "latest: 1 of 1 values differ" in tabgrid("diff a.h5 b.h5", status=1)
    tabgrid("convert a.h5 a.zarr")
    tabgrid("diff a.h5 a.zarr")


def test_a_tolerance_is_exact_for_large_integers(tabgrid):
    np.save("a.npy", [2**62])
    np.save("b.npy", [2**62 + 2])
    assert "by at most 2" in tabgrid("diff a.npy b.npy --atol 1", status=1)
