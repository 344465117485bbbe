"""--slice, --sel, --where, --group and --row-groups."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr


@pytest.mark.parametrize(
    ("flags", "select"),
    [
        ("--slice time=-1,lat=::-3", lambda it: it.isel(time=-1, lat=slice(None, None, -3))),
        ("--slice 3:30:7,...,5", lambda it: it.isel(time=slice(3, 30, 7), lon=5)),
        ("--sel time=2024-01-03,lat=48.1", lambda it: it.sel(time="2024-01-03", lat=48)),
        ("--sel time=2024-01-09..,lon=3..-1", lambda it: it.sel(time=slice("2024-01-09", None), lon=slice(-1, 3))),
        ("--sel 'lon=-10|20' --sel time=2024-01-02T06:00", lambda it: it.sel(lon=[-10, 20], time="2024-01-02T06")),
    ],
)
def test_a_grid_selection_equals_xarrays(tabgrid, weather, flags, select):
    tabgrid(f"convert weather.nc out.nc {flags}")
    xr.testing.assert_identical(xr.load_dataset("out.nc"), select(weather))


def test_a_value_outside_the_grid_is_refused(tabgrid, weather):
    assert "runs from 60.0 to 40.5" in tabgrid.refuses("convert weather.nc out.nc --sel lat=61")


def test_a_mistyped_name_gets_the_nearest(tabgrid, weather):
    assert "did you mean `temp`" in tabgrid.refuses("show weather.nc --vars tmep")
    assert "did you mean `time`" in tabgrid.refuses("show weather.nc --slice tim=0")
    assert "did you mean `parquet`" in tabgrid.refuses("convert weather.nc out --to parqet")


def test_a_condition_on_a_grid_may_use_a_variable_that_is_not_kept(tabgrid, weather):
    tabgrid("""convert weather.nc out.parquet --vars temp --where "rain > 5 AND time >= '2024-01-05'" """)
    rows = weather.to_dataframe(["time", "lat", "lon"]).reset_index().query("rain > 5 and time >= '2024-01-05'")
    found = pd.read_parquet("out.parquet")
    assert list(found) == ["time", "lat", "lon", "temp"]
    assert found["temp"].tolist() == rows["temp"].tolist()


def test_chunks_that_cannot_match_are_never_read(tabgrid, weather):
    tabgrid("convert weather.nc w.zarr")
    Path("w.zarr/temp/c/0/0/0").write_bytes(b"spoilt")
    assert tabgrid("""sql "SELECT count(temp) AS n FROM 'w.zarr' WHERE time > '2024-01-10'" """) == "n\n882\n"
    assert "temp" in tabgrid.refuses("""sql "SELECT count(temp) FROM 'w.zarr'" """)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("text", ["5:9", "-3:", "10:90000:7000", "::-20000", "-1"])
def test_rows_follow_pythons_rules(tabgrid, suffix, text):
    rows = np.arange(100_000)
    pd.DataFrame({"n": rows}).to_csv("in.csv", index=False)
    pq.write_table(pa.table({"n": rows}), "in.parquet", row_group_size=9000)
    expected = np.atleast_1d(eval(f"rows[{text}]"))
    assert tabgrid(f"convert in.{suffix} - --to csv --slice {text} --memory 1MB").split()[1:] == list(
        map(str, expected)
    )


def test_a_table_is_selected_by_value(tabgrid):
    Path("in.csv").write_text("day,year\n2020-01-31,2002\n2020-02-01,2005\n2020-01-05,2003\n")
    assert tabgrid("convert in.csv - --sel 'day=2020-01,year=2002|2005'") == "day,year\n2020-01-31,2002\n"


def test_row_groups_are_chosen_with_their_statistics(tabgrid):
    pq.write_table(pa.table({"n": range(10)}), "in.parquet", row_group_size=3)
    assert tabgrid("convert in.parquet - --to csv --row-groups 0,-1").split() == ["n", "0", "1", "2", "9"]
    assert tabgrid.json("stats in.parquet --from-metadata --row-groups 1:3")["n"]["max"] == 8


def test_a_glob_reads_groups_as_one_table(tabgrid):
    with h5py.File("in.h5", "w") as file:
        file["year=10/v"], file["year=9/v"], file["notes/v"] = [1, 2], [3], [99]
    assert tabgrid("convert in.h5 - --to csv --group 'year=*'") == "v,year\n3,9\n1,10\n2,10\n"


def test_members_of_a_compound_are_columns(tabgrid):
    np.save("in.npy", np.array([(1, 2.5), (3, 4.5)], [("n", "i4"), ("x", "f8")]))
    assert tabgrid("convert in.npy - --to csv --vars x --where 'n > 1'") == "x\n4.5\n"


def test_sel_goes_by_each_groups_own_coordinate(tabgrid):
    for group, labels in {"a": [1, 2], "b": [0, 1, 2], "c": [2, 3]}.items():
        data = xr.Dataset({"v": ("x", 10 * np.array(labels))}, {"x": labels})
        data.to_netcdf("in.nc", group=group, mode="w" if group == "a" else "a")
    assert "--group" in tabgrid.refuses("convert in.nc out.nc --sel x=2")
    tabgrid("convert in.nc out.nc --vars a,b --sel x=2")
    assert [xr.load_dataset("out.nc", group=group)["v"].item() for group in "ab"] == [20, 20]


def test_the_members_of_a_compound_are_chosen_as_columns(tabgrid):
    np.save("in.npy", np.array([(1, 2.5, 0), (2, 3.5, 0)], [("a", "i4"), ("b", "f4"), ("c", "i1")]))
    assert tabgrid("convert in.npy - --to csv --sel a=2 --drop c --rename b=x") == "a,x\n2,3.5\n"


def test_two_dimensions_cannot_get_one_name(tabgrid):
    xr.Dataset({"v": (("a", "b"), np.ones((2, 3)))}).to_netcdf("in.nc")
    assert "two dimensions would be named `b`" in tabgrid.refuses("convert in.nc out.zarr --rename a=b")
