"""Fitting, there and back, layouts, and tables to grids and back."""

import datetime as dt
import decimal
import signal
import subprocess
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

AWKWARD = pa.table(
    {
        "when": pa.array([dt.datetime(2020, 1, 1, 12, tzinfo=dt.UTC), None, None], pa.timestamp("us", "Asia/Tokyo")),
        "day": [dt.date(1999, 12, 31), None, dt.date(2024, 2, 29)],
        "span": pa.array([1, None, 3], pa.duration("ms")),
        "flag": [True, None, False],
        "count": pa.array([-128, None, 127], pa.int8()),
        "level": [float("nan"), None, 1.5],
        "name": ["", None, "São Tomé"],
        "kind": pa.array(["a", None, "a"]).dictionary_encode(),
        "price": [decimal.Decimal("1.10"), None, decimal.Decimal("-0.05")],
    }
)


@pytest.mark.parametrize(
    "middle", ["t.h5", "t.nc", "t.zarr", "t.zarr --out-opt version=2", "t.nc --out-opt kind=classic"]
)
def test_a_table_comes_back_from_a_grid_format(tabgrid, middle):
    pq.write_table(AWKWARD, "in.parquet")
    tabgrid(f"convert in.parquet {middle}")
    tabgrid(f"convert {middle.split()[0]} back.parquet")
    back = pq.read_table("back.parquet")
    assert back.schema == AWKWARD.schema
    assert str(back.to_pydict()) == str(AWKWARD.to_pydict())
    tabgrid(f"diff in.parquet {middle.split()[0]}")


@pytest.mark.parametrize("name", ["t.nc", "t.zarr"])
def test_xarray_reads_stood_in_types_naturally(tabgrid, name):
    pq.write_table(AWKWARD.select(["day", "count"]), "in.parquet")
    tabgrid(f"convert in.parquet {name}")
    found = xr.load_dataset(name)
    np.testing.assert_array_equal(found["day"], np.array(["1999-12-31", "NaT", "2024-02-29"], "M8[ns]"))
    np.testing.assert_array_equal(found["count"], [-128, np.nan, 127])


def test_a_fill_never_equals_a_value(tabgrid):
    values = [*range(256), None]
    pq.write_table(pa.table({"byte": pa.array(values, pa.uint8())}), "in.parquet")
    tabgrid("convert in.parquet out.nc")
    with netCDF4.Dataset("out.nc") as file:
        assert file["byte"][:].tolist() == values


def test_netcdf_comes_back_from_zarr_whole(tabgrid, weather):
    tabgrid("convert weather.nc w.zarr")
    tabgrid("convert w.zarr back.nc")
    xr.testing.assert_identical(xr.load_dataset("back.nc"), weather)
    with netCDF4.Dataset("back.nc") as file:
        assert file.dimensions["time"].isunlimited() and file["rain"].dtype == "int16"


def test_a_value_that_does_not_fit_is_named_with_its_row(tabgrid):
    pq.write_table(pa.table({"id": [1, 2, 3_000_000_000]}), "in.parquet")
    message = tabgrid.refuses("convert in.parquet out.nc --out-opt kind=classic")
    assert "variable `id`, row 2: 3000000000 does not fit int32" in message


def test_packing_is_not_dropped_silently(tabgrid, weather):
    assert "--decode" in tabgrid.refuses("convert weather.nc rain.npy --vars rain")
    assert "lat" in tabgrid.run("convert weather.nc rain.npy --vars rain --decode").stderr
    np.testing.assert_array_equal(np.load("rain.npy"), weather["rain"])


@pytest.mark.parametrize("memory", ["1GB", "30KB"])
@pytest.mark.parametrize("chunks", [(40, 3, 4), (7, 5, 21)])
def test_rechunking_keeps_every_value(tabgrid, weather, memory, chunks):
    tabgrid(f"convert weather.nc out.nc --chunks {','.join(map(str, chunks))} --memory {memory}")
    found = xr.load_dataset("out.nc")
    xr.testing.assert_identical(found, weather)
    assert found["rain"].encoding["chunksizes"] == chunks
    tabgrid(f"convert out.nc out.parquet --memory {memory}")
    np.testing.assert_array_equal(pd.read_parquet("out.parquet")["temp"], weather["temp"].values.ravel())


def test_a_grid_becomes_a_long_table_and_a_grid_again(tabgrid, weather):
    tabgrid("convert weather.nc long.parquet")
    expected = weather.to_dataframe(["time", "lat", "lon"]).reset_index()
    pd.testing.assert_frame_equal(pd.read_parquet("long.parquet"), expected, check_dtype=False, check_exact=True)
    tabgrid("convert long.parquet grid.nc --dims time,lat,lon")
    xr.testing.assert_equal(xr.load_dataset("grid.nc"), weather)


def test_absent_cells_are_missing_and_repeated_ones_are_refused(tabgrid):
    Path("in.csv").write_text("y,x,v\n2,b,1\n1,a,2\n3,a,3\n")
    tabgrid("convert in.csv out.nc --dims y,x")
    np.testing.assert_array_equal(xr.load_dataset("out.nc")["v"], [[2, np.nan], [np.nan, 1], [3, np.nan]])
    Path("twice.csv").write_text("y,x,v\n1,a,2\n1,a,3\n")
    assert "y=1, x=a" in tabgrid.refuses("convert twice.csv twice.nc --dims y,x")


def test_bounds_and_other_calendars_in_a_table(tabgrid):
    attributes = {"units": "days since 2001-01-01", "calendar": "360_day", "bounds": "bnds"}
    xr.Dataset(
        {"bnds": (("time", "nv"), [[58, 60]]), "v": ("time", [7])}, {"time": ("time", [59], attributes)}
    ).to_netcdf("in.nc")
    assert tabgrid("convert in.nc - --to csv").splitlines() == [
        "time,bnds_0,bnds_1,v",
        "2001-02-30T00:00:00,2001-02-29T00:00:00,2001-03-01T00:00:00,7",
    ]


def test_unrelated_dimensions_are_refused_with_the_choices(tabgrid):
    xr.Dataset({"a": ("x", [1, 2]), "b": ("y", [1, 2, 3])}).to_netcdf("in.nc")
    assert "`--vars a` over (x), or `--vars b` over (y)" in tabgrid.refuses("convert in.nc out.csv")


def test_a_table_becomes_records_or_a_matrix(tabgrid):
    Path("in.csv").write_text("n,x,word\n1,0.5,é\n2,,oak\n")
    tabgrid("convert in.csv out.npy")
    assert str(np.load("out.npy").tolist()) == "[(1, 0.5, 'é'), (2, nan, 'oak')]"
    tabgrid("convert in.csv out.txt --drop word")
    np.testing.assert_array_equal(np.loadtxt("out.txt"), [[1, 0.5], [2, np.nan]])


def test_row_groups_follow_a_count_or_a_key_and_merge_in_place(tabgrid):
    pq.write_table(pa.table({"key": [row // 250 for row in range(1000)]}), "in.parquet", row_group_size=7)
    sizes = lambda path: [group["rows"] for group in tabgrid.json(f"info {path}")["root"]["row_groups"]]  # noqa: E731
    tabgrid("convert in.parquet out.parquet --row-group-by key --row-group-rows 200")
    assert sizes("out.parquet") == [200, 50] * 4
    tabgrid("convert in.parquet --in-place")
    assert sizes("in.parquet") == [1000]


def test_text_keeps_its_spelling_through_a_selection(tabgrid):
    Path("in.csv").write_text("a,b,c\n1,3.10,x\n2,1e3,y\n")
    assert tabgrid("convert in.csv - --vars b,a --where 'b < 5'") == "b,a\n3.10,1\n"
    assert tabgrid("convert in.csv - --rename b=price --slice 1:") == "a,price,c\n2,1e3,y\n"


def test_types_round_floats_and_refuse_anything_else(tabgrid):
    pq.write_table(pa.table({"x": [0.1, 2.5]}), "in.parquet")
    tabgrid("convert in.parquet out.parquet --types x=float16")
    assert pq.read_table("out.parquet")["x"].to_numpy().tolist() == np.array([0.1, 2.5], "f2").tolist()
    assert "0.1 does not fit int8" in tabgrid.refuses("convert in.parquet no.parquet --types x=int8")


def test_the_pandas_index_follows_a_rename_and_a_selection(tabgrid):
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 4]}, pd.Index(["p", "q"], name="key"))
    frame.to_parquet("in.parquet")
    tabgrid("convert in.parquet out.parquet --vars b --rename key=id")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame[["b"]].rename_axis("id"))


def test_links_become_copies_where_a_format_has_none(tabgrid):
    with h5py.File("in.h5", "w") as file:
        file["real/x"] = [1, 2]
        file["alias"] = h5py.SoftLink("/real/x")
    tabgrid("convert in.h5 out.zarr")
    assert tabgrid("convert out.zarr - --to csv --vars alias") == "alias\n1\n2\n"


def test_the_bytes_name_the_format_before_the_extension(tabgrid):
    pq.write_table(pa.table({"a": [1]}), "really-parquet.csv")
    assert tabgrid.json("info really-parquet.csv")["format"] == "parquet"


def test_bad_inputs_name_the_path_and_the_cause(tabgrid):
    Path("noise.xyz").write_bytes(bytes(range(256)))
    assert "gone.csv: No such file" in tabgrid.refuses("convert gone.csv out.parquet")
    assert "noise.xyz: its bytes and its name show no format" in tabgrid.refuses("convert noise.xyz out.parquet")


def test_overwrite_spares_a_folder_of_other_things(tabgrid, weather):
    Path("mine.zarr").mkdir()
    Path("mine.zarr/thesis.tex").write_text("years of work")
    assert "not replaced" in tabgrid.refuses("convert weather.nc mine.zarr --overwrite")


@pytest.mark.parametrize("name", ["participants.csv", "2020_results.csv"])
def test_overwrite_does_not_take_a_users_files_for_shards(tabgrid, name):
    Path("mine").mkdir()
    Path("mine", name).write_text("a\n1\n")
    Path("in.csv").write_text("a\n2\n")
    assert "not replaced" in tabgrid.refuses("split in.csv mine --rows 1 --overwrite")


@pytest.mark.parametrize("name", ["out.h5", "out.zarr"])
def test_nulls_among_all_values_of_a_type_are_marked_in_a_wider_one(tabgrid, name):
    table = pa.table({"a": pa.array([*range(-128, 128), None], pa.int8())})
    pq.write_table(table, "in.parquet")
    tabgrid(f"convert in.parquet {name}")
    tabgrid(f"convert {name} back.parquet")
    assert pq.read_table("back.parquet")["a"] == table["a"]


def test_a_hangup_does_not_stop_a_command_under_nohup(tabgrid):
    argv = ["nohup", tabgrid.binary, "convert", "-", "out.csv", "--from", "csv"]
    text = b"a\n" + b"1\n" * 500_000
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as command:
        # A pipe holds less than this, so the command is reading once the write returns.
        command.stdin.write(text)
        command.stdin.flush()
        command.send_signal(signal.SIGHUP)
    assert command.returncode == 0
    assert Path("out.csv").read_bytes() == text
