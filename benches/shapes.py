"""Times tabgrid beside the usual tools on awkward shapes, and compares the results.

    cargo xtask bench shapes --only "10,000 columns"

The method is that of `peers.py`.
"""

from collections.abc import Callable
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr
import zarr
from peers import Job, run

Writer = Callable[[str], object]
Change = Callable[[pl.LazyFrame], pl.LazyFrame]
GZIP = {"compression": "gzip", "compression_opts": 4, "shuffle": True}


def write_table(name: str, frame: pl.DataFrame) -> None:
    frame.write_csv(f"{name}.csv")
    frame.write_parquet(f"{name}.parquet")


def make_tables(rows: int, rng: np.random.Generator) -> None:
    wide = {f"c{at}": rng.normal(50, 20, rows // 2000).round(2) for at in range(10_000)}
    write_table("wide", pl.DataFrame(wide))
    words = np.array([*(f"word{number}" for number in range(3000)), '"so"', "and,", "end\n"])
    essays = [" ".join(line) for line in words[rng.integers(len(words), size=(rows // 400, 1000))]]
    write_table("essays", pl.DataFrame({"c0": rng.permutation(len(essays)), "text": essays}))
    sparse = {
        f"c{at}": pa.array(rng.integers(1000, size=rows // 4), mask=rng.random(rows // 4) < 0.98) for at in range(50)
    }
    write_table("sparse", pl.DataFrame(sparse))
    for suffix in ("csv", "parquet"):
        Path(f"many-{suffix}").mkdir()
    for at in range(10_000):
        part = pl.DataFrame({"id": at * 1000 + np.arange(rows // 40_000), "level": rng.random(rows // 40_000).round(3)})
        part.write_csv(f"many-csv/{at:05}.csv")
        part.write_parquet(f"many-parquet/{at:05}.parquet")


def make_grids(rows: int, rng: np.random.Generator) -> None:
    values = rng.normal(280, 2, (rows // 1000, 4000)).round(1).astype("f4")
    tiny = (max(len(values) // 250, 1), 10)
    for name, chunks in {"tiny": tiny, "huge": values.shape}.items():
        with h5py.File(f"{name}.h5", "w") as file:
            file.create_dataset("v", data=values, chunks=chunks, **GZIP)
    np.save("grid.npy", values)
    with netCDF4.Dataset("variables.nc", "w") as file:
        file.createDimension("x", rows // 4000)
        for at in range(5000):
            variable = file.createVariable(f"v{at}", "f4", ("x",), compression="zlib")
            variable.units = "K"
            variable[:] = values[: rows // 4000, at % 4000]


def frame_peers(source: str, suffix: str, change: Change) -> dict[str, Writer]:
    def with_polars(out: str) -> None:
        frame = change(pl.scan_csv(source, infer_schema_length=1000) if "csv" in source else pl.scan_parquet(source))
        frame.sink_csv(out) if suffix == "csv" else frame.sink_parquet(out, compression_level=3)

    return {"Polars": with_polars}


def table_jobs(shape: str, name: str) -> dict[str, Job]:
    def job(command: str, source: str, suffix: str, change: Change = lambda frame: frame) -> Job:
        return Job(command.format(source, "{}"), suffix, frame_peers(source, suffix, change))

    csv, parquet = f"{name}.csv", f"{name}.parquet"
    recompress = job("convert {} {} --compression zstd:3", parquet, "parquet")
    recompress.peers["pyarrow"] = lambda out: pq.write_table(
        pq.read_table(parquet), out, compression="zstd", compression_level=3
    )
    return {
        f"{shape}: CSV to Parquet": job("convert {} {}", csv, "parquet"),
        f"{shape}: Parquet to CSV": job("convert {} {}", parquet, "csv"),
        f"{shape}: recompress": recompress,
        f"{shape}: sort": job(
            "sort {} {} --by c0", parquet, "parquet", lambda it: it.sort("c0", nulls_last=True, maintain_order=True)
        ),
        f"{shape}: dedup": job(
            "dedup {} {}", parquet, "parquet", lambda it: it.unique(keep="first", maintain_order=True)
        ),
        f"{shape}: filter": job(
            'convert {} {} --where "c0 > 40"', parquet, "parquet", lambda it: it.filter(pl.col("c0") > 40)
        ),
    }


def grid_jobs(shape: str, name: str) -> dict[str, Job]:
    def to_npy(out: str) -> None:
        with h5py.File(f"{name}.h5") as file:
            np.save(out, file["v"][:])

    def rechunk(out: str) -> None:
        with h5py.File(f"{name}.h5") as file, h5py.File(out, "w") as copy:
            copy.create_dataset("v", data=file["v"][:], chunks=(20, 1000), **GZIP)

    def recompress(out: str) -> None:
        with h5py.File(f"{name}.h5") as file, h5py.File(out, "w") as copy:
            copy.create_dataset("v", data=file["v"][:], chunks=file["v"].chunks, **{**GZIP, "compression_opts": 1})

    def to_zarr(out: str) -> None:
        with h5py.File(f"{name}.h5") as file:
            zarr.open_group(out).create_array(
                "v", data=file["v"][:], chunks=(20, 4000), compressors=zarr.codecs.ZstdCodec(level=3)
            )

    return {
        f"{shape}: to npy": Job(f"convert {name}.h5 {{}}", "npy", {"h5py": to_npy}),
        f"{shape}: rechunk": Job(f"convert {name}.h5 {{}} --chunks 20,1000", "h5", {"h5py": rechunk}),
        f"{shape}: recompress": Job(f"convert {name}.h5 {{}} --compression gzip:1", "h5", {"h5py": recompress}),
        f"{shape}: to Zarr": Job(
            f"convert {name}.h5 {{}} --chunks 20,4000 --compression zstd:3", "zarr", {"zarr": to_zarr}
        ),
    }


def copy_variables(out: str, names: list[str] | None = None) -> None:
    with netCDF4.Dataset("variables.nc") as file, netCDF4.Dataset(out, "w") as copy:
        copy.createDimension("x", len(file.dimensions["x"]))
        names = names or list(file.variables)
        for name in names:
            copy.createVariable(name, "f4", ("x",), compression="zlib").units = file[name].units
        for name in names:
            copy[name][:] = file[name][:]


def variables_to_parquet(out: str) -> None:
    columns = xr.load_dataset("variables.nc")
    schema = pa.schema(pa.field(name, pa.float32(), metadata=it.attrs) for name, it in columns.items())
    pq.write_table(pa.table([it.values for it in columns.values()], schema=schema), out, compression="gzip")


JOBS = {
    **table_jobs("10,000 columns", "wide"),
    **table_jobs("long quoted text", "essays"),
    **table_jobs("mostly nulls", "sparse"),
    **{
        f"10,000 files: {kind} to Parquet": Job(
            f"convert many-{kind} {{}}", "parquet", frame_peers(f"many-{kind}/*.{kind}", "parquet", lambda it: it)
        )
        for kind in ("csv", "parquet")
    },
    **grid_jobs("100,000 chunks", "tiny"),
    **grid_jobs("one chunk", "huge"),
    "5,000 variables: copy": Job("convert variables.nc {}", "nc", {"netCDF4": copy_variables}),
    "5,000 variables: take one": Job(
        "convert variables.nc {} --vars v7", "nc", {"netCDF4": lambda out: copy_variables(out, ["v7"])}
    ),
    "5,000 variables: to Parquet": Job("convert variables.nc {}", "parquet", {"xarray": variables_to_parquet}),
}


def make_inputs(rows: int) -> None:
    rng = np.random.default_rng(2)
    make_tables(rows, rng)
    make_grids(rows, rng)


if __name__ == "__main__":
    run(__doc__, make_inputs, JOBS)
