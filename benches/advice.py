"""Holds what `advise` predicts from a sample against real conversions of five unlike datasets.

cargo xtask bench advice

The leading candidates are written and read in full on one core, as `advise` measures them. Each dataset drifts from
its start to its end, so that a sample of its head would mislead.
"""

import argparse
import json
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SIZE_TOLERANCE = 0.15
CHOICE_TOLERANCE = 0.20
READS = 3
ROWS = 500_000
LAT, LON = 360, 720

Rows = Callable[[np.random.Generator, int, float], pa.Table]
Map = Callable[[np.random.Generator, int, float], np.ndarray]


def narrow_numbers(rng: np.random.Generator, start: int, progress: float) -> pa.Table:
    columns = {"id": np.arange(start, start + ROWS), "age": rng.integers(0, 100, ROWS)}
    return pa.table(columns | {"count": rng.poisson(1 + 200 * progress, ROWS), "level": rng.integers(0, 400, ROWS) / 4})


def repeated_text(rng: np.random.Generator, start: int, progress: float) -> pa.Table:
    def draw(stem: str, count: int) -> pa.Array:
        return pa.array([f"{stem} {number}" for number in range(count)]).take(rng.integers(0, count, ROWS))

    products = draw("a product in the catalogue, number", 10 + int(20_000 * progress))
    return pa.table({"status": draw("status", 4), "city": draw("the city of", 800), "product": products})


def random_text(rng: np.random.Generator, start: int, progress: float) -> pa.Table:
    def draw(letters: int, longest: int) -> pa.Array:
        ends = np.concatenate([[0], np.cumsum(rng.integers(8, longest, ROWS))]).astype("i4")
        text = rng.integers(97, 97 + letters, ends[-1], dtype="u1")
        return pa.StringArray.from_buffers(ROWS, pa.py_buffer(ends), pa.py_buffer(text))

    return pa.table({"token": draw(26, 40), "note": draw(4 + int(20 * progress), 100)})


def smooth(rng: np.random.Generator, step: int, progress: float) -> np.ndarray:
    lat, lon = np.ogrid[-1.5 : 1.5 : LAT * 1j, 0 : 6.3 : LON * 1j]
    waves = (1 + 8 * progress) * np.sin(3 * lon + step / 9) * np.cos(2 * lat - step / 31)
    return np.asarray(np.round(260 + 35 * np.cos(lat) + waves, 2))


def noisy(rng: np.random.Generator, step: int, progress: float) -> np.ndarray:
    values = rng.standard_normal((LAT, LON), dtype="f4")
    values[: int(LAT * 0.4 * progress)] = np.nan
    return values


def write_table(path: Path, size: int, rows: Rows) -> None:
    rng = np.random.default_rng(0)
    first = rows(rng, 0, 0.0)
    count = size // first.nbytes + 1
    with pq.ParquetWriter(path, first.schema, compression="none", use_dictionary=False) as writer:
        for number in range(count):
            writer.write_table(rows(rng, number * ROWS, number / count))


def write_grid(path: Path, size: int, one_map: Map) -> None:
    rng, steps = np.random.default_rng(0), size // (4 * LAT * LON) + 1
    with netCDF4.Dataset(path, "w") as file:
        for name, length in {"time": steps, "lat": LAT, "lon": LON}.items():
            file.createDimension(name, length)
            file.createVariable(name, "f4", (name,))[:] = np.arange(length)
        variable = file.createVariable("t", "f4", ("time", "lat", "lon"), fill_value=np.nan)
        for step in range(steps):
            variable[step] = one_map(rng, step, step / steps)


DATASETS: dict[str, Callable[[Path, int], None]] = {
    "narrow-numbers.parquet": lambda path, size: write_table(path, size, narrow_numbers),
    "repeated-text.parquet": lambda path, size: write_table(path, size, repeated_text),
    "random-text.parquet": lambda path, size: write_table(path, size, random_text),
    "smooth-grid.nc": lambda path, size: write_grid(path, size, smooth),
    "noisy-grid.nc": lambda path, size: write_grid(path, size, noisy),
}


def cpu_seconds(command: list[str], folder: Path) -> float:
    """On one core this is the wall time, less what other programs take."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*command, "--threads=1", "--quiet"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def in_full(binary: str, candidate: dict[str, Any], folder: Path) -> tuple[int, float]:
    """Runs the candidate's own command, and returns the real size and the real cost."""
    _, *arguments = shlex.split(candidate["command"])
    output = folder / arguments[2]
    write = cpu_seconds([binary, *arguments], folder)
    read = min(cpu_seconds([binary, "check", output.name], folder) for _ in range(READS))
    size = sum(path.stat().st_size for path in [output, *output.rglob("*")] if path.is_file())
    if output.is_dir():
        shutil.rmtree(output)
    else:
        output.unlink()
    return size, size**0.6 * read**0.3 * write**0.1


def judge(binary: str, path: Path, leaders: int) -> bool:
    start = time.perf_counter()
    done = subprocess.run([binary, "advise", path.name, "--json"], cwd=path.parent, check=True, capture_output=True)
    print(f"{path.name}: {path.stat().st_size / 1e6:.0f} MB, advised in {time.perf_counter() - start:.1f} s")
    candidates = [it for it in json.loads(done.stdout)["candidates"] if not (it["losses"] or it["caveats"])][:leaders]
    measured = [in_full(binary, candidate, path.parent) for candidate in candidates]
    best = min(cost for _, cost in measured)
    for candidate, (size, cost) in zip(candidates, measured, strict=True):
        name, error = f"{candidate['format']} {candidate['compression']}", candidate["disk_bytes"] / size - 1
        costs = f"cost {cost / best:.2f}, predicted {candidate['cost']:.2f}"
        print(f"  {name:20}{size / 1e6:7.1f} MB, predicted {error:+6.1%}; {costs}", flush=True)
    size, cost = measured[0]
    return bool(abs(candidates[0]["disk_bytes"] / size - 1) <= SIZE_TOLERANCE and cost / best <= 1 + CHOICE_TOLERANCE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--megabytes", type=int, default=520, help="the size of each dataset")
    parser.add_argument("--leaders", type=int, default=4, help="how many candidates to measure in full")
    parser.add_argument("--only", default="", help="the datasets whose names hold this")
    arguments = parser.parse_args()
    missed = []
    for name in (name for name in DATASETS if arguments.only in name):
        with tempfile.TemporaryDirectory() as folder:
            DATASETS[name](Path(folder, name), arguments.megabytes * 10**6)
            if not judge(str(arguments.binary.resolve()), Path(folder, name), arguments.leaders):
                missed.append(name)
    if missed:
        sys.exit(f"outside the tolerances: {', '.join(missed)}")


if __name__ == "__main__":
    main()
