"""Lists, globs and folders as one dataset."""

import resource
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr


def test_text_files_agree_on_a_type_without_changing_a_value(tabgrid):
    Path("1.csv").write_text("code,x,late\n3.10,1,\n")
    Path("2.csv").write_text("x,code,late\n2.5,007,4\n")
    tabgrid("convert '*.csv' out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {"code": ["3.10", "007"], "x": [1, 2.5], "late": [None, 4]}


def test_unlike_types_are_refused_with_the_way_out(tabgrid):
    pq.write_table(pa.table({"a": [1]}), "1.parquet")
    pq.write_table(pa.table({"a": ["x"]}), "2.parquet")
    assert "--types a=" in tabgrid.refuses("convert 1.parquet 2.parquet out.csv")
    assert tabgrid("convert 1.parquet 2.parquet - --to csv --types a=string") == "a\n1\nx\n"


def test_ten_thousand_files_need_few_descriptors(tabgrid):
    Path("many").mkdir()
    for number in range(10_000):
        Path(f"many/{number}.csv").write_text(f"n\n{number}\n")
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))  # noqa: E731
    subprocess.run([tabgrid.binary, "convert", "many", "out.parquet"], preexec_fn=limit, check=True)
    assert pq.read_table("out.parquet")["n"].to_pylist() == list(range(10_000))


def test_hive_folders_that_cannot_match_are_never_read(tabgrid):
    for year in (2020, 2021):
        Path(f"d/year={year}").mkdir(parents=True)
        pq.write_table(pa.table({"v": [year % 100]}), f"d/year={year}/0.parquet")
    spoilt = Path("d/year=2020/0.parquet")
    spoilt.write_bytes(b"PAR1" + bytes(20) + spoilt.read_bytes()[24:])
    assert tabgrid("convert d - --to csv --where 'year > 2020'") == "v,year\n21,2021\n"


def test_a_delta_table_is_refused(tabgrid):
    Path("d/_delta_log").mkdir(parents=True)
    assert "Delta" in tabgrid.refuses("info d")


def test_grids_join_in_the_order_of_their_coordinate_whatever_their_units(tabgrid, weather):
    weather.isel(time=slice(25, None)).to_netcdf("a.nc", encoding={"time": {"units": "minutes since 1990-01-01"}})
    weather.isel(time=slice(25)).to_netcdf("b.nc")
    tabgrid("convert a.nc b.nc out.nc")
    xr.testing.assert_identical(xr.load_dataset("out.nc"), weather)


def test_grids_on_other_coordinates_are_refused(tabgrid, weather):
    weather.assign_coords(lon=weather.lon + 1).to_netcdf("moved.nc")
    assert "variable `lon`" in tabgrid.refuses("convert weather.nc moved.nc out.nc --dim time")


def test_grids_stack_along_a_new_dimension(tabgrid, weather):
    for step in (1, 0):
        weather.isel(time=step).to_netcdf(f"step{1 - step}.nc", unlimited_dims=[])
    tabgrid("convert step0.nc step1.nc out.nc --dim time")
    xr.testing.assert_equal(xr.load_dataset("out.nc"), weather.isel(time=slice(2)))


def test_differently_packed_files_make_one_table(tabgrid):
    for day, scale in enumerate([0.5, 0.125]):
        packing = {"v": {"dtype": "i2", "scale_factor": scale, "_FillValue": -1}}
        xr.Dataset({"v": ("t", [3 * scale])}, {"t": [day]}).to_netcdf(f"{day}.nc", encoding=packing)
    assert "--decode" in tabgrid.refuses("convert 0.nc 1.nc out.nc")
    assert tabgrid("convert 0.nc 1.nc - --to csv") == "t,v\n0,1.5\n1,0.375\n"


def test_arrays_join_along_their_first_axis(tabgrid):
    np.save("1.npy", np.ones((1, 2), "i2"))
    np.save("2.npy", np.full((2, 2), 0.5))
    tabgrid("convert 1.npy 2.npy out.npy")
    assert np.load("out.npy").tolist() == [[1, 1], [0.5, 0.5], [0.5, 0.5]]


def test_a_key_that_only_some_files_store_comes_from_the_folders_of_the_others(tabgrid):
    for year, columns in {2020: {"v": [1], "year": [2020]}, 2021: {"v": [2]}}.items():
        Path(f"d/year={year}").mkdir(parents=True)
        pq.write_table(pa.table(columns), f"d/year={year}/0.parquet")
    assert tabgrid("convert d - --to csv") == "v,year\n1,2020\n2,2021\n"


def test_an_empty_grid_does_not_upset_the_order_of_the_others(tabgrid):
    for name, times in {"a.nc": [3, 4], "b.nc": [], "c.nc": [1, 2]}.items():
        xr.Dataset(coords={"t": np.array(times, "i4")}).to_netcdf(name)
    assert tabgrid("convert '*.nc' - --to csv") == "t\n1\n2\n3\n4\n"


def test_a_folders_readme_is_not_data(tabgrid):
    Path("d").mkdir()
    Path("d/1.csv").write_text("n\n1\n")
    Path("d/README.md").write_text("Counts\nof things\n")
    assert tabgrid("convert d - --to csv") == "n\n1\n"
