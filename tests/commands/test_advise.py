"""`tabgrid advise`."""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr


def run_in_a_shell(tabgrid, command):
    """Returns the path that the command wrote."""
    before = set(Path().iterdir())
    path = f"{tabgrid.binary.parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(command, shell=True, env=os.environ | {"PATH": path}, check=True)
    [made] = set(Path().iterdir()) - before
    return made


def size(path):
    return sum(each.stat().st_size for each in [path, *path.rglob("*")] if each.is_file())


def first(advice, **wanted):
    return next(it for it in advice["candidates"] if wanted.items() <= it.items())


@pytest.fixture
def frame(tabgrid):
    rows = np.arange(2000)
    frame = pd.DataFrame({"id": rows, "level": np.sin(rows), "the site": np.array(["north", "south"])[rows % 2]})
    frame.to_csv("in.csv", index=False)
    return frame


def test_every_format_that_writes_is_measured_or_ruled_out_and_no_file_stays(tabgrid, frame):
    Path("scratch").mkdir()
    advice = tabgrid.json("advise in.csv --temp-dir scratch --seconds 60")
    named = {it["format"] for it in advice["candidates"] + advice["unfit"]}
    assert named == {it["name"] for it in tabgrid.json("formats") if it["write"]}
    assert sorted(map(str, Path().rglob("*"))) == ["in.csv", "scratch"]
    assert advice["choice"] == advice["candidates"][0]
    assert (advice["choice"]["cost"], advice["choice"]["losses"], advice["choice"]["caveats"]) == (1, [], [])
    assert first(advice, format="csv")["losses"] == ["types are not recorded"]
    assert first(advice, format="fst")["caveats"] == ["read only by R"]


def test_a_small_file_is_measured_whole_so_its_size_is_exact(tabgrid, frame):
    advice = tabgrid.json("advise in.csv --seconds 60")
    assert "all values" in advice["method"]
    for candidate in (first(advice, format="parquet"), first(advice, format="jsonl")):
        assert candidate["sampled"] == 1
        assert size(run_in_a_shell(tabgrid, candidate["command"])) == candidate["disk_bytes"]


def test_the_printed_command_runs_with_the_selection_and_awkward_names(tabgrid, frame):
    name = "./-it's $HOME; a file.csv"
    Path("in.csv").rename(name)
    flags = """--vars 'id,the site' --slice -100: --where "\\"the site\\" = 'north'" --types id=int16 --rename id=n"""
    printed = tabgrid(f"advise {shlex.quote(name)} {flags}").splitlines()[-1]
    made = run_in_a_shell(tabgrid, printed)
    tabgrid(f"convert {made} out.parquet")
    found = pd.read_parquet("out.parquet")
    assert found.to_dict("list") == {"n": list(range(1900, 2000, 2)), "the site": ["north"] * 50}


def test_the_command_never_names_a_file_that_exists(tabgrid, frame):
    frame.to_parquet("in.parquet")
    command = first(tabgrid.json("advise in.parquet --seconds 60"), format="parquet")["command"]
    assert run_in_a_shell(tabgrid, command) == Path("in-2.parquet")


@pytest.mark.parametrize("name", ["in.csv", "in.parquet", "in.nc"])
def test_the_sample_is_spread_over_an_input_whose_head_is_unlike_the_rest(tabgrid, name):
    values = np.random.default_rng(0).integers(0, 2**50, 2**20)
    values[: 2**19] = 2**49
    xr.Dataset({"n": (("y", "x"), values.reshape(-1, 256))}).to_netcdf(
        "in.nc", encoding={"n": {"chunksizes": (16, 256)}}
    )
    pd.DataFrame({"n": values}).to_csv("in.csv", index=False)
    pd.DataFrame({"n": values}).to_parquet("in.parquet", row_group_size=50_000)
    advice = tabgrid.json(f"advise {name} --memory 16MB --seconds 100")
    assert advice["sampled"] < 0.5 and "extrapolated" in advice["method"]
    assert advice["input"]["memory_bytes"] == pytest.approx(values.nbytes, rel=0.05)
    candidate = first(advice, format="zarr" if name == "in.nc" else "parquet", compression="zstd")
    assert candidate["disk_bytes"] == pytest.approx(size(run_in_a_shell(tabgrid, candidate["command"])), rel=0.15)


def test_chunks_across_the_read_are_pointed_out_and_better_ones_tried(tabgrid):
    grid = xr.Dataset({"t": (("time", "y", "x"), np.random.default_rng(0).random((256, 64, 64), dtype="f4"))})
    grid.to_netcdf("in.nc", encoding={"t": {"chunksizes": (1, 64, 64)}})
    advice = tabgrid.json("advise in.nc --access series --seconds 60")
    assert any("across the read" in finding for finding in advice["findings"])
    made = run_in_a_shell(tabgrid, first(advice, format="netcdf", chunks="time=256,y=16,x=16")["command"])
    assert xr.load_dataset(made)["t"].encoding["chunksizes"] == (256, 16, 16)


def test_a_grid_keeps_its_form(tabgrid, weather):
    advice = tabgrid.json("advise weather.nc --access maps --seconds 60")
    assert advice["choice"]["format"] in ("netcdf", "hdf5", "zarr")
    assert "the grid becomes a table" in first(advice, format="parquet")["losses"]
    assert "one array" in next(it["reason"] for it in advice["unfit"] if it["format"] == "npy")
    tabgrid(f"diff weather.nc {run_in_a_shell(tabgrid, advice['choice']['command'])}")


def test_tiny_row_groups_and_wide_types_are_pointed_out(tabgrid, frame):
    frame.to_parquet("in.parquet", row_group_size=20)
    groups, types = tabgrid.json("advise in.parquet --access rows")["findings"]
    assert "100 row groups are tiny, at 20 rows" in groups
    assert "`id` to int16" in types


def test_a_tie_goes_to_the_format_that_does_most(tabgrid):
    Path("in.csv").write_text("n\n1\n")
    choice = tabgrid.json("advise in.csv --seconds 60")["choice"]
    assert choice["append"] and choice["partial_reads"]


def test_large_variables_are_sampled_however_many_small_ones_there_are(tabgrid):
    noise = np.random.default_rng(0).random((512, 512))
    small = {f"s{n}": n for n in range(70)}
    xr.Dataset({"noise": (("y", "x"), noise), "flat": (("y", "x"), 0 * noise)} | small).to_netcdf("in.nc")
    candidate = first(tabgrid.json("advise in.nc --memory 16MB --seconds 100"), format="zarr", compression="zstd")
    assert candidate["disk_bytes"] == pytest.approx(size(run_in_a_shell(tabgrid, candidate["command"])), rel=0.15)


def test_with_no_time_there_is_still_a_choice(tabgrid, frame):
    advice = tabgrid.json("advise in.csv --seconds 0")
    assert advice["choice"]["losses"] == []
    assert any("no time" in it["reason"] for it in advice["unfit"])


def test_refusals(tabgrid, frame):
    frame[:0].to_parquet("empty.parquet")
    Path("page.html").write_text("mine")
    assert "no values" in tabgrid.refuses("advise empty.parquet --report new.html")
    assert "no grid" in tabgrid.refuses("advise in.csv --access maps")
    assert "--overwrite" in tabgrid.refuses("advise in.csv --report page.html")
    assert Path("page.html").read_text() == "mine"
