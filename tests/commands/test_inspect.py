"""show, stats, diff and check."""

import subprocess
from pathlib import Path

import h5py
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
    tabgrid(f"diff weather.nc {name}")


def test_diff_takes_a_tolerance_and_counts_rows(tabgrid):
    Path("a.csv").write_text("x\n1.0\n9007199254740\n")
    Path("b.csv").write_text("x\n1.001\n9007199254740\n")
    Path("c.csv").write_text("x\n1\n")
    tabgrid("diff a.csv b.csv --atol 0.0001", status=1)
    tabgrid("diff a.csv b.csv --rtol 0.01")
    assert "rows: 2 and 1" in tabgrid("diff a.csv c.csv", status=1)


def test_check_names_each_damaged_chunk_and_counts_absent_ones(tabgrid, weather):
    tabgrid("convert weather.nc w.zarr")
    Path("w.zarr/rain/c/5/0/0").unlink()
    assert tabgrid.json("check w.zarr")["absent_chunks"] == {"rain": 1}
    for step in (3, 30):
        Path(f"w.zarr/temp/c/{step}/0/0").write_bytes(b"spoilt")
    problems = tabgrid.json("check w.zarr", status=1)["problems"]
    assert len(problems) == 2 and "3:4" in problems[0] and "30:31" in problems[1]


def test_show_gives_the_last_rows_decoded(tabgrid, weather):
    last = tabgrid("show weather.nc --tail 2").splitlines()[-2].split()
    assert last[:4] == ["2024-01-10T18:00:00", "40.5", "20.0", str(weather["temp"].values[-1, -1, -1])]


def test_a_file_cannot_drive_the_terminal(tabgrid):
    pq.write_table(pa.table({"\x1b[2J": ["\x1b]0;x\x07"]}, metadata={"k\x1b": "\x9b"}), "in.parquet")
    for command in ("show", "info", "stats"):
        assert not set(tabgrid(f"{command} in.parquet")) & set("\x1b\x07\x9b")


def test_a_closed_pipe_is_no_error(tabgrid):
    np.save("in.npy", np.arange(1_000_000))
    child = subprocess.Popen([tabgrid.binary, "convert", "in.npy", "-", "--to", "csv"], stdout=-1, stderr=-1)
    child.stdout.close()
    assert (child.stderr.read(), child.wait()) == (b"", 0)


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


def test_a_spread_too_large_to_compute_is_not_given_as_zero(tabgrid):
    np.save("in.npy", [1e308, -1e308])
    assert tabgrid.json("stats in.npy")["data"]["std"] is None


def test_show_stops_after_a_hundred_unrelated_variables(tabgrid):
    np.savez("in.npz", **{f"v{n}": np.zeros(1 + n % 2) for n in range(120)})
    done = tabgrid.run("show in.npz")
    assert ("v99" in done.stdout, "v100" in done.stdout, "--vars" in done.stderr) == (True, False, True)
