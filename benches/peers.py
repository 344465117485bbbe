"""Times tabgrid beside Polars, DuckDB and xarray on made-up data, and compares the results.

    cargo xtask bench peers --rows 4000000

Peers are timed inside this process, after their imports; tabgrid pays for its own start. The best of three counts.
"""

import argparse
import shlex
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import xarray as xr
from zarr.codecs import ZstdCodec

GROUPING = (
    "SELECT site, count(*) AS n, max(level) AS top FROM 'log.parquet' WHERE level > 50 GROUP BY site ORDER BY site"
)


@dataclass
class Job:
    """`command` has {} for the output. Each peer is given the output's name."""

    command: str
    suffix: str
    peers: dict[str, Callable[[str], object]]


def make_inputs(rows: int) -> None:
    rng = np.random.default_rng(1)
    sites = np.array([f"site {number}" for number in range(300)])
    columns = {
        "id": rng.integers(rows, size=rows),
        "site": sites[rng.integers(len(sites), size=rows)],
        "level": rng.gamma(4, 15, rows).round(2),
        "count": rng.poisson(20, rows),
    }
    pl.DataFrame(columns).write_csv("log.csv")
    pl.DataFrame(columns).write_parquet("log.parquet")
    t, y, x = np.ix_(np.arange(max(rows // 10_000, 24)), np.arange(180), np.arange(360))
    temp = (280 + 20 * np.cos(y / 60) + 5 * np.sin(x / 20 + t / 7) + rng.normal(0, 0.2, (t.size, 180, 360))).round(2)
    layout = {"zlib": True, "chunksizes": (1, 180, 360), "dtype": "f4"}
    xr.Dataset({"temp": (("time", "lat", "lon"), temp)}).to_netcdf("maps.nc", encoding={"temp": layout})


def table_job(command: str, suffix: str, frame: Callable[[], pl.LazyFrame], query: str) -> Job:
    def with_polars(out: str) -> None:
        frame().sink_csv(out) if suffix == "csv" else frame().sink_parquet(out, compression_level=3)

    options = "" if suffix == "csv" else "(COMPRESSION zstd, COMPRESSION_LEVEL 3)"
    return Job(
        command,
        suffix,
        {"Polars": with_polars, "DuckDB": lambda out: duckdb.sql(f"COPY ({query}) TO '{out}' {options}")},
    )


def to_zarr(out: str) -> None:
    maps = xr.open_dataset("maps.nc", chunks={"time": 12}).drop_encoding()
    maps.to_zarr(out, encoding={"temp": {"chunks": (12, 90, 120), "compressors": ZstdCodec(level=3)}})


def to_series(out: str) -> None:
    maps = xr.load_dataset("maps.nc")
    maps.to_netcdf(out, encoding={"temp": {"zlib": True, "complevel": 4, "chunksizes": (maps.sizes["time"], 15, 15)}})


def grouped() -> pl.LazyFrame:
    high = pl.scan_parquet("log.parquet").filter(pl.col("level") > 50)
    return high.group_by("site").agg(n=pl.len(), top=pl.max("level")).sort("site")


JOBS = {
    "CSV to Parquet": table_job("convert log.csv {}", "parquet", lambda: pl.scan_csv("log.csv"), "FROM 'log.csv'"),
    "Parquet to CSV": table_job(
        "convert log.parquet {}", "csv", lambda: pl.scan_parquet("log.parquet"), "FROM 'log.parquet'"
    ),
    "group by": table_job(f'sql "{GROUPING}" --out {{}}', "csv", grouped, GROUPING),
    "sort": table_job(
        "sort log.parquet {} --by id",
        "parquet",
        lambda: pl.scan_parquet("log.parquet").sort("id", maintain_order=True),
        "FROM 'log.parquet' ORDER BY id",
    ),
    "dedup": table_job(
        "dedup log.csv {} --by id",
        "csv",
        lambda: pl.scan_csv("log.csv", infer_schema=False).unique("id", keep="first", maintain_order=True),
        "SELECT DISTINCT ON (id) * FROM 'log.csv'",
    ),
    "NetCDF to Zarr": Job("convert maps.nc {} --chunks 12,90,120 --compression zstd:3", "zarr", {"xarray": to_zarr}),
    "rechunk NetCDF": Job("convert maps.nc {} --chunks lat=15,lon=15", "nc", {"xarray": to_series}),
}


def best_time(write: Callable[[str], object], out: str) -> float:
    times = []
    for _ in range(3):
        shutil.rmtree(out) if Path(out).is_dir() else Path(out).unlink(missing_ok=True)
        start = time.perf_counter()
        write(out)
        times.append(time.perf_counter() - start)
    return min(times)


def compare(binary: str, name: str, job: Job) -> None:
    def with_tabgrid(out: str) -> None:
        subprocess.run([binary, *shlex.split(job.command.format(out)), "--quiet"], check=True)

    ours = best_time(with_tabgrid, f"tabgrid.{job.suffix}")
    theirs = {peer: best_time(write, f"{peer}.{job.suffix}") for peer, write in job.peers.items()}
    # The first peer keeps the same order of rows.
    subprocess.run(
        [binary, "diff", f"tabgrid.{job.suffix}", f"{next(iter(theirs))}.{job.suffix}", "--quiet"], check=True
    )
    best = min(theirs, key=lambda peer: theirs[peer])
    print(f"| {name} | {ours:.3f} s | {best} {theirs[best]:.3f} s | {theirs[best] / ours:.1f}x |", flush=True)


def run(description: str, make_inputs: Callable[[int], None], jobs: dict[str, Job]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("binary", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--rows", type=int, default=4_000_000, help="sets the size of every input")
    parser.add_argument("--only", default="", help="run the jobs whose name has this text")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        make_inputs(arguments.rows)
        print("| job | tabgrid | best peer | ratio |\n| --- | --- | --- | --- |")
        for name, job in jobs.items():
            if arguments.only in name:
                compare(arguments.binary, name, job)


if __name__ == "__main__":
    run(__doc__, make_inputs, JOBS)
