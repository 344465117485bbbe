"""Times dedup, sort, join and rechunking on inputs of growing size, under one memory budget.

    python benches/scaling.py target/release/tabgrid --sizes 500MB 5GB --memory 256MB

A size is that of each input once decoded. Inputs, outputs and spill take up to four times the size on disk.
The best time counts, and the highest peak: a first run also pays for the system's fresh pages of file cache.
Needs numpy, pyarrow and h5py.
"""

import argparse
import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROW_BYTES = 100
GROUP_ROWS = 200_000
MAP_EDGE = 512

JOBS = {
    "dedup": "dedup left.parquet out.parquet",
    "sort": "sort left.parquet out.parquet --by id",
    "join": "join left.parquet right.parquet out.parquet --on id --how left",
    "rechunk": "convert maps.h5 out.h5 --chunks=-1,16,16 --compression gzip:1",
}

# A process starts with the peak memory of its parent, so a bare interpreter stands in between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024))
"""


def parse_size(text: str) -> int:
    match = re.fullmatch(r"([\d.]+)([MG])B", text)
    if not match:
        raise argparse.ArgumentTypeError("write a size as 500MB or 5GB")
    return int(float(match[1]) * {"M": 1e6, "G": 1e9}[match[2]])


def write_table(path: Path, rows: int, keys: int) -> None:
    """Rows in a scattered order of `id`. Those after the first `keys` repeat earlier ones."""
    schema = pa.schema({"id": pa.int64(), "amount": pa.float64(), "label": pa.string()})
    stride = next(step for step in range(int(keys * 0.618), 2 * keys) if math.gcd(step, keys) == 1)
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for start in range(0, rows, GROUP_ROWS):
            ids = np.arange(start, min(start + GROUP_ROWS, rows)) * stride % keys
            labels = pc.utf8_lpad(pa.array(ids).cast(pa.string()), ROW_BYTES - 20, path.stem[0])
            writer.write_table(pa.table([ids, ids % 9973 / 4, labels], schema=schema))


def write_maps(path: Path, size: int) -> None:
    """One chunk per map, to become one per small tile and all times."""
    steps, ramp = size // (4 * MAP_EDGE**2), np.add.outer(np.arange(MAP_EDGE), np.arange(MAP_EDGE) // 8)
    with h5py.File(path, "w") as file:
        shape, chunks = (steps, MAP_EDGE, MAP_EDGE), (1, MAP_EDGE, MAP_EDGE)
        maps = file.create_dataset("level", shape, "f4", chunks=chunks, compression="gzip", compression_opts=1)
        for step in range(steps):
            maps[step] = ramp + step


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, *command], cwd=folder, stdout=subprocess.PIPE, check=True
    )
    for output in folder.glob("out.*"):
        output.unlink()
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--sizes", nargs="+", type=parse_size, default=[500_000_000, 5_000_000_000])
    parser.add_argument("--memory", default="256MB")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--folder", type=Path, help="where the inputs are made; it should be on a disk")
    options = parser.parse_args()

    first_seconds: dict[str, float] = {}
    print(f"{'job':8} {'input':>9} {'time':>9} {'peak':>7} {'growth':>7}")
    for size in options.sizes:
        with tempfile.TemporaryDirectory(dir=options.folder) as name:
            folder, rows = Path(name), size // ROW_BYTES
            if set(options.only) != {"rechunk"}:
                write_table(folder / "left.parquet", rows, keys=rows * 3 // 4)
            if "join" in options.only:
                write_table(folder / "right.parquet", rows, keys=rows)
            if "rechunk" in options.only:
                write_maps(folder / "maps.h5", size)
            for job in options.only:
                flags = ["--memory", options.memory, "--temp-dir", ".", "--quiet"]
                command = [str(options.binary.resolve()), *JOBS[job].split(), *flags]
                times, peaks = zip(*(measure(command, folder) for _ in range(options.repeat)), strict=True)
                seconds, peak = min(times), max(peaks)
                growth = seconds / first_seconds.setdefault(job, seconds)
                print(f"{job:8} {size / 1e6:6.0f} MB {seconds:7.2f} s {peak:4.0f} MB {growth:6.1f}x", flush=True)


if __name__ == "__main__":
    main()
