"""Times the Python package beside its peers, and the costs per part that docs/clusters.md quotes.

Run it with `cargo xtask bench bindings [JOB...]`. Its inputs are kept beside the binary, whose path comes first.
"""

import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import netCDF4
import numpy as np
import polars as pl
import tabgrid
import xarray as xr


def compare(job: str, calls: dict[str, Callable[[], Any]], repeats: int = 3, per: int = 1) -> None:
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(repeats):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            best[name] = min(best[name], (time.perf_counter() - start) / per)
    print(f"{job}: " + ", ".join(f"{name} {seconds * 1e3:.4g} ms" for name, seconds in best.items()), flush=True)


def write_grid(path: Path, days: range, shape: tuple[int, int]) -> Path:
    if not path.exists():
        smooth = 280 + 10 * np.sin(np.arange(shape[0] * shape[1]).reshape(shape) / 500)
        values = (smooth + np.random.default_rng(days.start).normal(size=(len(days), *shape))).round(2).astype("f4")
        axes = {"time": np.array(days, "M8[D]"), "lat": np.arange(shape[0]), "lon": np.arange(shape[1])}
        layout = {"zlib": True, "shuffle": True, "complevel": 4, "chunksizes": (1, *shape)}
        encoding: Any = {"t": layout, "time": {"units": "days since 1970-01-01"}}
        xr.Dataset({"t": (list(axes), values)}, axes).to_netcdf(path, encoding=encoding, unlimited_dims=["time"])
    return path


def large_grid(folder: Path) -> Path:
    return write_grid(folder / "large.nc", range(240), (360, 720))


def daily_files(folder: Path) -> list[Path]:
    return [write_grid(folder / f"day-{day}.nc", range(day, day + 1), (18, 36)) for day in range(1000)]


def load(folder: Path) -> None:
    path = large_grid(folder)

    def with_netcdf4() -> None:
        with netCDF4.Dataset(path) as file:
            file.set_auto_maskandscale(False)
            file["t"][:]

    peers = {"netCDF4": with_netcdf4, "h5py": lambda: h5py.File(path)["t"][:]}
    compare("249 MB of gzip", {"tabgrid": lambda: tabgrid.open(path)["t"][:], **peers})


def slices(folder: Path) -> None:
    path, plain = large_grid(folder), folder / "plain.h5"
    with h5py.File(plain, "w") as file:
        file["t"] = np.zeros((240, 36, 72), "f4")

    def each(variable: Any, days: list[int]) -> Callable[[], Any]:
        return lambda: [variable[day, 10:20, 30:40] for day in days]

    for job, source, days in [
        ("a slice of a new chunk", path, list(range(240))),
        ("a slice of the same chunk", path, [7] * 5000),
        ("a slice of a contiguous array", plain, list(range(240)) * 20),
    ]:
        calls = {"tabgrid": each(tabgrid.open(source)["t"], days), "h5py": each(h5py.File(source)["t"], days)}
        compare(job, calls, per=len(days))
    once = {"tabgrid": lambda: tabgrid.open(path)["t"][7, 1, :9], "h5py": lambda: h5py.File(path)["t"][7, 1, :9]}
    compare("open and one slice", once, repeats=20)


def many(folder: Path) -> None:
    paths = daily_files(folder)
    calls: dict[str, Callable[[], Any]] = {
        "tabgrid": lambda: tabgrid.open(paths).to_xarray(),
        "open_mfdataset": lambda: xr.open_mfdataset(paths, engine="netcdf4").close(),
    }
    compare("1,000 files", calls, repeats=2)


def csv(folder: Path) -> None:
    path, rows, rng = folder / "rows.csv", 4_000_000, np.random.default_rng(0)
    if not path.exists():
        numbers = {"id": np.arange(rows), "n": rng.integers(0, 99_999, rows), "x": rng.normal(size=rows).round(4)}
        site = pl.format("site-{}", pl.col("n") % 500).alias("site")
        pl.DataFrame(numbers | {"y": rng.uniform(0, 1000, rows).round(2)}).with_columns(site).write_csv(path)
    calls = {
        "to_polars": lambda: tabgrid.open(path).to_polars(),
        "as a stream": lambda: pl.DataFrame(tabgrid.open(path)),
        "Polars": lambda: pl.read_csv(path),
    }
    compare(f"{path.stat().st_size / 1e6:.0f} MB of CSV", calls, repeats=5)


def parts(folder: Path) -> None:
    path, paths = large_grid(folder), daily_files(folder)
    compare("opening, per file", {"tabgrid": lambda: tabgrid.open(paths, threads=1)}, per=len(paths))
    small = tabgrid.open(paths, threads=1)
    crumbs = small.parts("1KB")
    compare("planning, per part", {"tabgrid": lambda: small.parts("1KB")}, per=len(crumbs))
    compare("reading a tiny part", {"tabgrid": lambda: [part.read() for part in crumbs[:2000]]}, per=2000)
    print(f"a pickled part: {len(pickle.dumps(tabgrid.open(folder / 'day-*.nc').parts()[0]))} bytes")
    part = tabgrid.open(path, threads=1).parts()[0]
    compare(f"reading a part of {part.bytes / 1e6:.0f} MB", {"tabgrid": part.read})
    out = folder / "out.zarr"
    compare("249 MB to Zarr, one thread", {"tabgrid": lambda: tabgrid.convert(path, out, threads=1, overwrite=True)}, 1)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (load, slices, many, csv, parts)}
    inputs = Path(sys.argv[1]).with_name("bindings-inputs")
    inputs.mkdir(exist_ok=True)
    for name in sys.argv[2:] or jobs:
        jobs[name](inputs)
