"""Frames, arrays and xarray's datasets, handed to the library."""

import json
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabgrid import _native
from tabgrid.errors import UsageError

Flat = tuple[np.dtype[Any], int, Any, Any]
"""A dtype, a count, the bytes or objects in C order, and the bytes of the mask."""
Attribute = str | tuple[Flat, tuple[int, ...]]
"""JSON, or an array and its shape."""


@dataclass
class GivenVariable:
    group: str
    name: str
    dimensions: list[tuple[str | None, int, bool]]
    sample: Flat
    nullable: bool
    attrs: list[tuple[str, Attribute]]
    chunks: Sequence[int] | None
    read: Callable[[list[tuple[int, int]]], Flat]


def flat(values: Any) -> Flat:
    array = np.ascontiguousarray(values).reshape(-1)
    mask = np.ascontiguousarray(values.mask).reshape(-1).view(np.uint8) if np.ma.is_masked(values) else None
    if array.dtype.kind not in "OT":
        return array.dtype, array.size, array.view(np.uint8), mask
    objects = [None if isinstance(item, float) and item != item else item for item in array.tolist()]
    if odd := {type(item).__name__ for item in objects if not isinstance(item, str | bytes | None)}:
        raise TypeError(f"an array of objects may hold text or bytes, and this one holds {', '.join(sorted(odd))}")
    return array.dtype, array.size, objects, mask


def attribute(value: Any) -> Attribute:
    if isinstance(value, bytes | float | complex | np.generic | np.ndarray) and not isinstance(value, str):
        return flat(value), np.shape(value)
    if isinstance(value, list | tuple) and value and all(isinstance(item, float | np.number) for item in value):
        return flat(value), (len(value),)
    return json.dumps(value, allow_nan=False, default=plain)


def plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"an attribute cannot hold {type(value).__name__}")


def attributes(attrs: Mapping[Any, Any]) -> list[tuple[str, Attribute]]:
    return [(name, attribute(value)) for name, value in attrs.items()]


def variable(
    group: str,
    name: str,
    array: Any,
    *,
    dims: Sequence[str] | None = None,
    unlimited: Collection[str] = (),
    attrs: Mapping[Any, Any] | None = None,
    chunks: Sequence[int] | None = None,
) -> GivenVariable:
    """`array` is anything with a shape, a dtype and slices."""

    def read(bounds: list[tuple[int, int]]) -> Flat:
        return flat(array[tuple(slice(*pair) for pair in bounds)] if bounds else array[...])

    names: Sequence[str | None] = dims or [None] * len(array.shape)
    has_objects = array.dtype.kind in "OT"
    # Reading a lazy array in its own chunks computes each of them once.
    chunks = getattr(getattr(array, "data", None) if dims else array, "chunksize", chunks)
    return GivenVariable(
        group=group,
        name=name,
        dimensions=[(dim, size, dim in unlimited) for dim, size in zip(names, array.shape, strict=True)],
        sample=read([(0, 1)] * len(array.shape)) if has_objects else flat(np.empty(0, array.dtype)),
        nullable=has_objects or array.dtype.kind in "Mm" or np.ma.is_masked(array),
        attrs=attributes(attrs or {}),
        chunks=[max(size, 1) for size in chunks] if chunks and len(chunks) == len(names) else None,
        read=read,
    )


def of_xarray(data: Any) -> _native.Handle:
    """Encoded by the CF conventions, as xarray's own writers do it."""
    from xarray import DataArray, DataTree, conventions
    from xarray.coding.strings import CharacterArrayCoder, EncodedStringCoder

    if isinstance(data, DataArray):
        data = data.to_dataset(name="data" if data.name is None else data.name)
    tree = {"": data}
    if isinstance(data, DataTree):
        tree = {node.relative_to(data): node.to_dataset(inherit=node is data) for node in data.subtree}
    groups, variables = [], []
    for path, dataset in tree.items():
        group = "" if path == "." else path
        encoded, attrs = conventions.cf_encoder(*conventions.encode_dataset_coordinates(dataset))
        unlimited = dataset.encoding.get("unlimited_dims") or ()
        groups.append((group, attributes(attrs)))
        for name, it in encoded.items():
            if "char_dim_name" in it.encoding:
                it = CharacterArrayCoder().encode(EncodedStringCoder(allows_unicode=False).encode(it, name), name)
            fits = it.encoding.get("original_shape", it.shape) == it.shape
            chunks = it.encoding.get("chunksizes") or it.encoding.get("chunks") if fits else None
            variables.append(
                variable(group, name, it, dims=it.dims, unlimited=unlimited, attrs=it.attrs, chunks=chunks)
            )
    return _native.from_arrays(groups, variables)


def as_array(values: Any) -> Any:
    if isinstance(values, Sequence):
        array, given = np.asarray(values), np.asarray(values, object)
        if not np.all((array.astype(object) == given) | (given != given)):
            raise TypeError(f"no one type holds all of these values: as {array.dtype} some would change")
        return array
    is_sliced = isinstance(getattr(values, "dtype", None), np.dtype) and not isinstance(values, np.generic)
    return values if is_sliced else np.asarray(values)


def is_column(data: Any) -> bool:
    """Whether it is one of Arrow's kind, whose integers NumPy would round to make room for nulls."""
    return (
        is_from(data, "pyarrow", "Array", "ChunkedArray")
        or is_from(data, "pandas", "Series", "Index")
        or is_from(data, "pandas.api.extensions", "ExtensionArray")
        or is_from(data, "polars", "Series")
    )


def of_mapping(data: Mapping[str, Any]) -> _native.Handle:
    """A table if the arrays have one dimension and one length, and else a tree in which `/` parts the names."""
    if any(map(is_column, data.values())):
        if all(is_from(it, "polars", "Series") or not is_column(it) for it in data.values()):
            return handle(sys.modules["polars"].DataFrame(dict(data)))
        import pyarrow

        return handle(pyarrow.table(dict(data)))
    arrays = {name: as_array(values) for name, values in data.items()}
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) == 1 and len(shapes.pop()) == 1 and not any("/" in name for name in arrays):
        return _native.from_columns([(name, flat(array)) for name, array in arrays.items()])
    places = [(*name.strip("/").rpartition("/")[::2], array) for name, array in arrays.items()]
    return _native.from_arrays([], [variable(group, name, array) for group, name, array in places])


def is_from(data: Any, package: str, *classes: str) -> bool:
    """Whether `data` is of one of a package's classes, without importing it."""
    module = sys.modules.get(package)
    return module is not None and isinstance(data, tuple(getattr(module, name) for name in classes))


def handle(data: Any) -> _native.Handle:
    if is_from(data, "xarray", "Dataset", "DataArray", "DataTree"):
        return of_xarray(data)
    if is_from(data, "pandas", "Series") or is_from(data, "polars", "Series"):
        data = data.to_frame()
    if is_column(data):
        data = {"data": data}
    if hasattr(data, "__arrow_c_stream__"):
        return _native.from_stream(data.__arrow_c_stream__())
    if isinstance(data, Mapping):
        return of_mapping(data)
    if not (hasattr(data, "__array__") or isinstance(data, Sequence | int | float | complex)):
        raise UsageError(f"{type(data).__name__} is not a path, a frame, an array or a dataset")
    return _native.from_arrays([], [variable("", "data", as_array(data))])
