"""Living in someone else's process: other libraries, threads, signals, forks and pickles."""

import ctypes
import itertools
import multiprocessing
import os
import pickle
import pty
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import tabgrid


@pytest.mark.parametrize("order", list(itertools.permutations(["tabgrid", "h5py", "netCDF4"])), ids="-".join)
def test_it_lives_with_other_copies_of_hdf5(weather, order):
    script = f"""
import {", ".join(order)}
with h5py.File("weather.nc") as theirs, netCDF4.Dataset("weather.nc") as others:
    tabgrid.convert("weather.nc", "copy.nc")
    assert tabgrid.open("weather.nc")["lon"][3] == theirs["lon"][3] == others["lon"][3] == 3
assert netCDF4.Dataset("copy.nc")["lon"][3] == h5py.File("copy.nc")["lon"][3] == 3
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_no_c_library_is_exported():
    library = ctypes.CDLL(tabgrid._native.__file__)
    assert [name for name in ("H5open", "nc_open", "sqlite3_open", "ZSTD_compress") if hasattr(library, name)] == []


def test_only_numpy_is_imported():
    script = "import sys, tabgrid; print({'pandas', 'pyarrow', 'xarray', 'dask', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_other_threads_run_during_a_call():
    os.mkfifo("pipe")
    # The call cannot end before this thread has run, nor can this thread's `open` before the call has begun.
    writer = threading.Thread(target=Path("pipe").write_text, args=["n\n1\n2\n"])
    writer.start()
    assert tabgrid.stats("pipe", from_="csv")["n"]["count"] == 2
    writer.join()


def test_ctrl_c_stops_a_call_and_leaves_nothing():
    calls = []

    def slow(part):
        calls.append(part)
        if len(calls) == 5:
            os.kill(os.getpid(), signal.SIGINT)
        threading.Event().wait(0.01)
        return part

    data = tabgrid.open({"n": np.arange(100_000)})
    with pytest.raises(KeyboardInterrupt):
        tabgrid.map_parts(slow, data, "out.csv", rows=1)
    assert len(calls) < 100_000 and list(Path().iterdir()) == []
    assert data.to_arrow().num_rows == 100_000


def test_progress_shows_on_a_terminal_alone():
    script = """
import time, tabgrid
tabgrid.map_parts(lambda part: time.sleep(0.1) or part, {"n": range(8)}, "out.csv", rows=1, threads=1, overwrite=True)
"""
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-c", script], stderr=theirs, check=True)
    assert "writing" in os.read(ours, 4096).decode(errors="replace")
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b""


def total(variable):
    return int(variable[:].sum())


def rows(part):
    return part.read().to_arrow()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_handles_and_parts_travel(weather, method):
    tabgrid.write({"n": np.arange(100_000)}, "n.parquet", row_group_rows=10_000)
    temp, parts = tabgrid.open(weather, slice="time=1:")["temp"], tabgrid.open("n.parquet").parts("100KB")
    expected = total(temp)
    os.chdir("/")
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.apply(np.sum, [temp]) == expected
        read = pool.map(pickle.loads, [pickle.dumps(part) for part in parts])
    assert len(parts) == 10 and len(pickle.dumps(parts[0])) < 1000
    assert pa.concat_tables(map(rows, reversed(read)))["n"][0].as_py() == 90_000
    assert pa.concat_tables(map(rows, read))["n"].to_pylist() == list(range(100_000))


def test_a_forked_child_uses_open_handles_and_is_refused_an_iterator(weather):
    data = tabgrid.open(weather, vars="temp")
    batches, expected = data.batches(1), total(data["temp"])
    next(batches)

    def child():
        assert total(data["temp"]) == expected
        assert data.to_arrow().num_rows == 210
        with pytest.raises(tabgrid.UsageError, match="fork"):
            list(batches)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_a_pickle_of_a_changed_file_is_refused():
    tabgrid.write({"n": [1]}, "n.csv")
    kept = pickle.dumps(tabgrid.open("n.csv"))
    tabgrid.append({"n": [2]}, "n.csv")
    with pytest.raises(tabgrid.RefusedError, match="has changed"):
        pickle.loads(kept).to_arrow()
    with pytest.raises(TypeError, match="from paths"):
        pickle.dumps(tabgrid.open({"n": [1]}))
