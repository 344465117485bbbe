"""Shows that an append costs what it adds, not what the file holds, and that it leaves no dead bytes.

cargo xtask bench append
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROW_GROUPS = 100
ROW_BYTES = 16


def rows(start: int, count: int) -> pa.Table:
    return pa.table({"id": np.arange(start, start + count), "level": np.random.default_rng(start).random(count)})


def write_log(path: Path, size: int) -> int:
    """Returns the next free id."""
    each = size // ROW_BYTES // ROW_GROUPS
    with pq.ParquetWriter(path, rows(0, 1).schema, compression="none", use_dictionary=False) as writer:
        for group in range(ROW_GROUPS):
            writer.write_table(rows(group * each, each), row_group_size=each)
    return ROW_GROUPS * each


def append(binary: str, batch: pa.Table, log: Path) -> float:
    source = log.with_name("batch.parquet")
    pq.write_table(batch, source)
    start = time.perf_counter()
    subprocess.run([binary, "append", source, log, "--key", "id", "--quiet"], check=True)
    return time.perf_counter() - start


def dead_bytes(path: Path) -> int:
    """All that is neither a column chunk, the footer nor the 12 bytes around them."""
    footer = pq.read_metadata(path)
    groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
    chunks = sum(group.column(number).total_compressed_size for group in groups for number in range(group.num_columns))
    return int(path.stat().st_size - chunks - footer.serialized_size - 12)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--appends", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for label, size in [("20 MB", 20_000_000), ("2 GB", 2_000_000_000)]:
            log = Path(folder, "log.parquet")
            first = write_log(log, size)
            # The first append would also pay for flushing all that was just written.
            times = [append(arguments.binary, rows(first + 1000 * step, 1000), log) for step in range(22)][1:]
            print(f"1,000 rows onto {label} in {ROW_GROUPS} row groups: {statistics.median(times) * 1000:.1f} ms")
        log = Path(folder, "many.parquet")
        times = [append(arguments.binary, rows(10 * step, 10), log) for step in range(arguments.appends)]
        last = statistics.median(times[-20:]) * 1000
        print(f"{arguments.appends:,} appends: {dead_bytes(log)} dead bytes; the last took {last:.1f} ms each")


if __name__ == "__main__":
    main()
