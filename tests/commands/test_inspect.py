"""Looking at a file: `show` and `check`, and what they print."""

import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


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


def test_show_stops_after_a_hundred_unrelated_variables(tabgrid):
    np.savez("in.npz", **{f"v{n}": np.zeros(1 + n % 2) for n in range(120)})
    done = tabgrid.run("show in.npz")
    assert ("v99" in done.stdout, "v100" in done.stdout, "--vars" in done.stderr) == (True, False, True)
