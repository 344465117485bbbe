"""A scheduler and two worker processes, on loopback."""

import os
import signal
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import tabgrid
import tabgrid.dask
import xarray as xr
from distributed import Client, LocalCluster, WorkerPlugin
from pandas.testing import assert_frame_equal


@pytest.fixture(scope="module", autouse=True)
def client(tmp_path_factory):
    on_loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    scratch = tmp_path_factory.mktemp("workers")
    with LocalCluster(n_workers=2, threads_per_worker=1, local_directory=scratch, **on_loopback) as cluster:
        with Client(cluster) as client:
            yield client


def test_an_array_is_what_one_process_reads(archive):
    array = tabgrid.dask.read_array(archive, "t", chunks=(3, 20, 15))
    np.testing.assert_array_equal(array.compute(), tabgrid.open(archive)["t"][:])
    assert tabgrid.dask.read_array(archive, "t")[7, 1, 2].compute() == tabgrid.open(archive)["t"][7, 1, 2]


def test_xarray_computes_on_the_workers(archive):
    ours, theirs = (xr.open_mfdataset(archive, engine=engine) for engine in ("tabgrid", "netcdf4"))
    xr.testing.assert_identical(ours.max("time").compute(), theirs.compute(scheduler="sync").max("time"))


def test_a_frame_is_what_one_process_reads(archive):
    frame = tabgrid.dask.read_frame(archive, size="20KB", where="lat > 1")
    assert frame.npartitions > 3
    alone = tabgrid.open(archive, where="lat > 1").to_pandas()
    assert_frame_equal(frame.compute().reset_index(drop=True), alone, check_dtype=False)


def test_partitions_of_text_agree_on_their_types(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("n,x\n" + "9007199254740993,1\n" * 200_000 + ",0.5\n")
    frame = tabgrid.dask.read_frame(path, size="500KB")
    assert frame.npartitions > 3
    assert frame.compute().iloc[[0, -1]].values.tolist() == [[9007199254740993, 1], [pd.NA, 0.5]]
    assert frame.x.sum().compute() == 200_000.5


@pytest.mark.parametrize(
    "flags", [{}, {"out_opt": {"version": 2}}, {"chunks": "time=3,lat=7", "out_opt": {"shards": "time=6,lat=7"}}]
)
def test_a_store_is_what_one_process_writes(archive, tmp_path, flags):
    assert tabgrid.dask.convert(archive, tmp_path / "many.zarr", size="5KB", **flags) > 6
    tabgrid.convert(archive, tmp_path / "one.zarr", **flags)
    assert contents(tmp_path / "many.zarr") == contents(tmp_path / "one.zarr")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class KillOnce(WorkerPlugin):
    """Kills the first worker that has finished two tasks and starts a third."""

    def __init__(self, marker, out):
        self.marker, self.out, self.started = marker, out, 0

    def transition(self, key, start, finish, **_):
        self.started += finish == "executing"
        if self.started == 3 and not self.marker.exists():
            self.marker.write_text(f"visible: {self.out.exists()}")
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("name", ["out.zarr", "out"])
def test_a_conversion_survives_a_workers_death(client, archive, tmp_path, name):
    folder, marker = tmp_path / "outputs", tmp_path / "killed"
    folder.mkdir()
    out = folder / name
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    client.register_plugin(KillOnce(marker, out), name="kill")
    tabgrid.dask.convert(archive, out, size="5KB")
    client.unregister_worker_plugin("kill")
    client.wait_for_workers(2)
    assert marker.read_text() == "visible: False"
    assert list(folder.iterdir()) == [out]
    if name == "out":
        assert len(list(out.iterdir())) > 8
        assert_frame_equal(pq.read_table(out).to_pandas(), tabgrid.open(archive).to_pandas())
    else:
        assert tabgrid.diff(archive, out) == []


def test_a_failed_conversion_leaves_the_old_output(archive, tmp_path):
    source, out = tmp_path / "damaged.zarr", tmp_path / "out.zarr"
    tabgrid.convert(archive, source)
    Path(source, "t/c/17/0/0").write_bytes(b"junk")
    tabgrid.write(np.arange(3), out)
    before = contents(tmp_path)
    with pytest.raises(tabgrid.RefusedError, match="already exists"):
        tabgrid.dask.convert(source, out)
    with pytest.raises(tabgrid.DamagedError, match="damaged.zarr"):
        tabgrid.dask.convert(source, out, size="5KB", overwrite=True)
    assert contents(tmp_path) == before
