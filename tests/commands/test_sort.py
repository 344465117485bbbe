"""`tabgrid sort`."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr


def test_text_is_sorted_by_value_and_kept_as_typed(tabgrid):
    Path("in.csv").write_text('n,tag\n10,a\n,b\n"9.50",c\nNaN,d\n1e1,e\n-0.0,f\n0,g\n')
    assert tabgrid("sort in.csv - --by n") == 'n,tag\n-0.0,f\n0,g\n"9.50",c\n10,a\n1e1,e\n,b\nNaN,d\n'
    assert tabgrid("sort in.csv - --by n:desc") == 'n,tag\n10,a\n1e1,e\n"9.50",c\n-0.0,f\n0,g\n,b\nNaN,d\n'


def test_a_late_row_decides_how_a_key_sorts(tabgrid):
    Path("in.csv").write_text("code\n" + "9\n10\n" * 300_000 + "x\n")
    tabgrid("sort in.csv out.csv --by code")
    assert Path("out.csv").read_text() == "code\n" + "10\n" * 300_000 + "9\n" * 300_000 + "x\n"


@pytest.mark.parametrize("memory", ["400KB", "1GB"])
def test_categories_and_lists_come_along(tabgrid, memory):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"key": random.integers(0, 50, 30_000), "row": range(30_000)})
    frame["size"] = pd.Categorical(random.choice(["S", "L"], len(frame)), ["S", "M", "L"])
    frame["list"] = [[n] * (n % 3) for n in range(len(frame))]
    frame.to_feather("in.arrow")
    tabgrid(f"sort in.arrow out.arrow --by key:desc --memory {memory}")
    expected = pd.read_feather("in.arrow").sort_values("key", ascending=False, kind="stable", ignore_index=True)
    pd.testing.assert_frame_equal(pd.read_feather("out.arrow"), expected)


def test_in_place_rows_move_between_the_files_of_one_hive_key(tabgrid):
    files = {"d/k=1/a.csv": "n\n5\n3\n1\n", "d/k=1/b.csv": "n\n4\n2\n", "d/k=2/a.csv": "n\n9\n0\n"}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    tabgrid("sort d --in-place --by k,n")
    assert [Path(name).read_text() for name in files] == ["n\n1\n2\n3\n", "n\n4\n5\n", "n\n0\n9\n"]


def test_in_place_takes_a_table_in_hdf5_and_refuses_a_grid(tabgrid):
    with h5py.File("table.h5", "w") as file:
        file["n"], file["x"] = [3, 1, 2], [0.3, 0.1, 0.2]
        file["x"].attrs["units"] = "m"
    tabgrid("sort table.h5 --in-place --by n")
    with h5py.File("table.h5") as file:
        assert (file["x"][:].tolist(), file["x"].attrs["units"]) == ([0.1, 0.2, 0.3], "m")
    xr.Dataset({"t": (("y", "x"), np.eye(2))}).to_netcdf("grid.nc")
    assert "no plain table" in tabgrid.refuses("sort grid.nc --in-place --by t")
