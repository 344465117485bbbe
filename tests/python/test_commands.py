"""The commands as functions."""

import logging
import re
import shutil
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import tabgrid

VISITS = "id,zip,amount\n2,08123,1.50\n1,10115,2.25\n2,08123,1.50\n"


@pytest.fixture
def visits():
    Path("visits.csv").write_text(VISITS)
    return Path("visits.csv")


def command(*words):
    return subprocess.run([sys.executable, "-m", "tabgrid", *words], capture_output=True, text=True)


def test_every_command_is_a_function():
    listed = command("--help").stdout.split("Commands:")[1].split("\n\n")[0]
    names = {line.split()[0] for line in listed.splitlines() if line[2:3].isalpha()}
    assert names - set(tabgrid.__all__) == {"attr", "completions", "help", "man"}


def test_the_package_carries_the_command(weather):
    (script,) = entry_points(group="console_scripts", name="tabgrid")
    assert script.load().__module__ == "tabgrid.__main__"
    assert command("convert", weather, "a.zarr").returncode == 0
    assert tabgrid.diff(weather, "a.zarr") == []
    assert command("info", "absent.nc").returncode == 2


def test_inspecting(weather, visits):
    assert "zarr" in [format["name"] for format in tabgrid.formats()]
    assert tabgrid.info(weather)["root"]["groups"][0]["name"] == "extra"
    assert tabgrid.stats(weather, vars=["temp"])["temp"]["nulls"] == 1
    assert tabgrid.check(weather)["ok"]
    assert tabgrid.show(visits, tail=1, columns="zip")[0].columns == [["08123"]]
    assert [it["path"] for it in tabgrid.diff({"x": [1.0]}, {"x": [1.1]})] == ["x"]
    assert tabgrid.diff({"x": [1.0]}, {"x": [1.1]}, atol=0.2) == []


def test_converting_takes_pythons_values_as_flags(weather, visits):
    flags = {"slice": {"time": slice(1, None, 2)}, "sel": {"lat": [40, 44]}, "rename": {"temp": "t"}}
    tabgrid.convert(weather, "a.zarr", vars=["temp"], chunks={"time": 1}, out_opt={"version": 2}, **flags)
    written = tabgrid.open("a.zarr")["t"]
    assert (written.shape, written.chunks, Path("a.zarr/.zgroup").exists()) == ((3, 2, 7), (1, 2, 7), True)
    tabgrid.convert(visits, "a.txt", to="csv", with_={"twice": "2 * id"}, where="id = 1", drop="amount")
    assert Path("a.txt").read_text() == "id,zip,twice\n1,10115,2\n"
    assert tabgrid.open("a.txt", from_="csv", types={"id": np.float32}, in_opt={"header": True})["id"].dtype == "f4"
    tabgrid.convert(weather, in_place=True, chunks={"time": 6})
    assert tabgrid.open(weather)["temp"].chunks == (6, 5, 7)


@pytest.mark.parametrize(("shape", "expected"), [(0, (0,)), (3, (3,)), ((), ()), (None, ())])
def test_only_no_shape_creates_a_scalar(shape, expected):
    tabgrid.create("a.h5", vars="v", shape=shape, dtype="int8")
    assert tabgrid.open("a.h5")["v"].shape == expected


def test_editing():
    tabgrid.create("a.nc", vars="t", shape={"time": 0, "x": 3}, dtype=np.float32, fill=np.nan)
    assert tabgrid.put([1, 2, 3], "a.nc", vars="t", slice=(1, slice(None))) == (range(1, 2), range(3))
    assert tabgrid.add({"grid": np.eye(2)}, "a.nc", into="more") == ["more/grid"]
    tabgrid.attr_set("a.nc", "step", np.float32(0.1), vars="t")
    tabgrid.attr_set("a.nc", "version", "12")
    tabgrid.attr_set("a.nc", "levels", [1, 2], type="int8")
    tabgrid.attr_set("a.nc", "draft", 1)
    tabgrid.attr_rm("a.nc", "draft")
    assert tabgrid.attr_get("a.nc") == {"version": "12", "levels": [1, 2]}
    with netCDF4.Dataset("a.nc") as file:
        assert file["t"][:].tolist() == [[None] * 3, [1, 2, 3]]
        assert (file["t"].step.dtype, file.levels.dtype) == ("f4", "i1")


def test_large_tables(visits):
    assert tabgrid.dedup(visits, "unique.csv")["dropped"] == 1
    tabgrid.sort("unique.csv", by="id", in_place=True)
    assert Path("unique.csv").read_text() == "id,zip,amount\n1,10115,2.25\n2,08123,1.50\n"
    joined = tabgrid.join("unique.csv", {"id": [2], "who": ["b"]}, "j.csv", on="id", how="left", types={"id": "int8"})
    assert joined["left"] == {"matched": 1, "unmatched": 1}
    assert tabgrid.split(visits, "shards", by="id", to="parquet")["shards"] == 2
    assert "int8" in str(tabgrid.shrink(visits))
    assert tabgrid.sql("SELECT sum(amount) AS total FROM 'shards'")["total"][:].tolist() == [5.25]
    assert tabgrid.sql("SELECT DISTINCT zip FROM 'visits.csv'", "zips.parquet")["rows"] == 2


def test_advice_and_charts(weather, visits):
    assert tabgrid.advise(visits, access="columns", seconds=0.1, report="advice.html")["candidates"]
    assert "<html" in Path("advice.html").read_text()
    chart = tabgrid.plot(weather, "map.png", vars="temp", slice={"time": 0}, size=(400, 300))
    assert (chart.kind, "<svg" in chart._repr_svg_(), Path("map.png").read_bytes()[1:4]) == ("map", True, b"PNG")


def test_errors_are_exceptions(weather, visits):
    with pytest.raises(FileNotFoundError, match="absent.nc"):
        tabgrid.open("absent.nc")
    with pytest.raises(tabgrid.UsageError, match="did you mean `temp`"):
        tabgrid.open(weather, vars="tmep")
    with pytest.raises(tabgrid.RefusedError, match="already exists"):
        tabgrid.convert(visits, visits)
    with pytest.raises(TypeError, match="unexpected keyword argument `overwrit`"):
        tabgrid.convert(visits, "a.parquet", overwrit=True)
    with pytest.raises(TypeError, match="in_place"):
        tabgrid.dedup(visits)
    with pytest.raises(tabgrid.UsageError, match="cannot name"):
        tabgrid.open(visits, sel={"zip": "08123|10115"})
    Path("cut.nc").write_bytes(Path(weather).read_bytes()[:3000])
    with pytest.raises(tabgrid.DamagedError, match="cut.nc"):
        tabgrid.open("cut.nc")


def test_notes_are_logged(weather, caplog):
    tabgrid.convert(weather, "quiet.csv", vars="temp", quiet=True)
    assert caplog.record_tuples == []
    tabgrid.convert(weather, "a.csv", vars="temp")
    assert [(name, level, "title" in text) for name, level, text in caplog.record_tuples] == [
        ("tabgrid", logging.WARNING, True)
    ]


def test_views_escape_what_a_file_holds(weather):
    page = tabgrid.open(weather)._repr_html_()
    assert "&lt;b&gt;weather" in page and "<b>" not in page and "height" in page
    hostile = {"<i>\x1b": ["<script>\x1b[2J"]}
    for view in (tabgrid.open(hostile), tabgrid.show(hostile)):
        assert "\x1b" not in repr(view) and "\\x1b" in repr(view)
        assert "&lt;i&gt;" in view._repr_html_() and "<script>" not in view._repr_html_()


def test_the_manuals_examples_run():
    root = Path(__file__).resolve().parents[2]
    shutil.copy(root / "fixtures/weather.nc", ".")
    exec("".join(re.findall(r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL)), {})
    assert Path("warmest.csv").exists() and Path("mean.nc").exists()
