"""Dask arrays and frames from any format, and a conversion that runs on Dask's workers.

Every worker needs this package, and must see the files under the same paths.
"""

import contextlib
import os
import pathlib
import uuid
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from dask.base import compute
from dask.delayed import delayed

from tabgrid import _commands, _native
from tabgrid._dataset import Dataset, Input, Part, frame_of, open
from tabgrid._flags import Copying, Path, Reading, Running, Writing, spelled, text
from tabgrid._source import Source, remembered
from tabgrid.errors import Error, UsageError

if TYPE_CHECKING:
    import dask.array
    import dask.dataframe
    import pandas

Task = Callable[[pathlib.Path], None]
"""Writes at the new path that it is given, and then renames into the output, so that a kill leaves nothing there."""
WRITING = Writing.__annotations__.keys() - Running.__annotations__.keys()


def read_array(data: Input, variable: str, *, chunks: Any = "auto", **flags: Unpack[Reading]) -> "dask.array.Array":
    """One variable. By default its blocks are whole numbers of the file's chunks."""
    import dask.array
    from dask.array.core import normalize_chunks

    found = open(data, **flags)[variable]
    # Dask cannot size blocks of objects.
    sized_as = np.dtype("S64") if found.dtype.hasobject else found.dtype
    stored = found.chunks or ((1, *found.shape[1:]) if found.shape and found.size else None)
    blocks = normalize_chunks(chunks, found.shape, dtype=sized_as, previous_chunks=stored)
    meta = np.empty((0,) * found.ndim, found.dtype)
    name = f"tabgrid-{uuid.uuid4().hex}"
    array: dask.array.Array = dask.array.from_array(found, blocks, name=name, asarray=False, fancy=False, meta=meta)
    return array


def read_frame(data: Input, *, size: str | int = "128MB", **flags: Unpack[Reading]) -> "dask.dataframe.DataFrame":
    """A table, or a grid's long form, with one partition per part.

    Integers and booleans that may hold nulls get pandas' nullable types, so that all partitions agree.
    """
    import dask.dataframe
    import pyarrow
    from dask.dataframe.utils import clear_known_categories

    dataset = open(data, **flags)
    schema, parts = pyarrow.schema(dataset), dataset.parts(size)
    recorded = {column["field_name"]: column for column in (schema.pandas_metadata or {}).get("columns", [])}
    with_nulls = [field.name for field in schema if field.nullable and field.name not in recorded]
    meta = clear_known_categories(frame_of(schema.empty_table(), with_nulls))
    frame: dask.dataframe.DataFrame = (
        dask.dataframe.from_map(_part_frame, parts, args=[with_nulls], meta=meta, label="tabgrid")
        if parts
        else dask.dataframe.from_pandas(meta, npartitions=1)
    )
    return frame


def _part_frame(part: Part, with_nulls: list[str]) -> "pandas.DataFrame":
    return frame_of(part.read().to_arrow(), with_nulls)


def convert(data: Input, out: Path, *, size: str | int = "128MB", **flags: Unpack[Copying]) -> int:
    """Writes a grid as Zarr, or a table or a grid's long form as a folder of Parquet files. Returns the tasks' count.

    The format is `to`, else Zarr for a name that ends in `.zarr`, else Parquet. A task copies about `size` decoded
    bytes. Tasks write beside `out`, and may run again when a worker dies; `out` appears once all have succeeded.
    """
    reading: dict[str, Any] = {name: value for name, value in flags.items() if name not in WRITING}
    writing: dict[str, Any] = {name: value for name, value in flags.items() if name in WRITING}
    path = os.fspath(out).rstrip("/")
    to = writing.setdefault("to", "zarr" if path.lower().endswith(".zarr") else "parquet")
    if to not in ("zarr", "parquet") or path.lower().endswith(".zip"):
        raise UsageError("workers write a Zarr folder or a Parquet folder\nhelp: use `tabgrid.convert` for others")
    if to == "parquet":
        # Decoding each file before they are joined lets files of different packing make one table.
        reading["decode"] = True
    dataset = open(data, **reading)
    staging = _native.Staging(dataset._source.root.handle, path, writing.pop("overwrite", False))
    with contextlib.closing(staging):
        tasks = (_zarr_tasks if to == "zarr" else _parquet_tasks)(dataset, staging.path, text(size), writing)
        attempt = delayed(_attempt, name="tabgrid-convert", pure=False)
        for error in compute(*(attempt(task, staging.path.parent) for task in tasks)):
            if error:
                raise error
        staging.commit()
    return len(tasks)


def _attempt(task: Task, scratch: pathlib.Path) -> Exception | None:
    """Returns its error, and has later tasks do nothing. Raising would leave others writing during the clean-up."""
    if not scratch.is_dir():
        return FileNotFoundError(f"a worker does not see {scratch}\nhelp: write to a file system that all share")
    failed = scratch / ".failed"
    try:
        if not failed.exists():
            task(scratch / f".attempt-{uuid.uuid4().hex}")
    except (Error, OSError) as error:
        with contextlib.suppress(OSError):
            failed.touch()
        return error
    return None


def _zarr_tasks(dataset: Dataset, store: pathlib.Path, size: str, writing: dict[str, Any]) -> list[Task]:
    copy = _StoreCopy(dataset._source, spelled(writing), store)
    return [partial(copy.write, path, bounds) for path, bounds in copy.open().define(store, size)]


class _StoreCopy:
    def __init__(self, source: Source, flags: dict[str, Any], store: pathlib.Path) -> None:
        self.source, self.flags, self.store, self.token = source, flags, store, uuid.uuid4().hex

    def open(self) -> _native.StoreCopy:
        return _native.StoreCopy(self.source.handle, self.flags)

    def write(self, path: str, bounds: list[tuple[int, int]], attempt: pathlib.Path) -> None:
        remembered(self.token, self.open).write(self.store, attempt, path, bounds)


def _parquet_tasks(dataset: Dataset, folder: pathlib.Path, size: str, writing: dict[str, Any]) -> list[Task]:
    parts = dataset.parts(size)
    folder.mkdir()
    if not parts:
        _commands.write(dataset.table(), folder / "part-00000.parquet", **writing)
    digits = max(5, len(str(len(parts))))
    return [partial(_write_part, part, folder / f"part-{part.index:0{digits}}.parquet", writing) for part in parts]


def _write_part(part: Part, path: pathlib.Path, writing: dict[str, Any], attempt: pathlib.Path) -> None:
    _commands.write(part.read(), attempt, **writing)
    attempt.replace(path)
