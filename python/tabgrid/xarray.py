"""xarray's backend `engine="tabgrid"`: any format, lazily, with the file's chunks as the preferred ones."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import xarray
from numpy.typing import NDArray
from xarray.backends import AbstractDataStore, BackendArray, BackendEntrypoint, StoreBackendEntrypoint
from xarray.core import indexing

from tabgrid._dataset import Dataset, open
from tabgrid._flags import Reading
from tabgrid._variable import Variable, unmasked

DECODING = (
    "mask_and_scale",
    "decode_times",
    "concat_characters",
    "decode_coords",
    "drop_variables",
    "use_cftime",
    "decode_timedelta",
)
STRAY_BYTES = {0x10FF00 + byte: 0xDC00 + byte for byte in range(0x80, 0x100)}
"""From tabgrid's escapes for bytes that are not UTF-8 to Python's."""


def stored_bytes(text: str) -> bytes:
    return text.translate(STRAY_BYTES).encode(errors="surrogateescape")


def as_decoded(value: Any) -> Any:
    """An attribute as xarray's other engines give it, with U+FFFD for bytes that are not UTF-8."""
    if isinstance(value, list):
        return list(map(as_decoded, value))
    return stored_bytes(value).decode(errors="replace") if isinstance(value, str) else value


class LazyArray(BackendArray):
    def __init__(self, variable: Variable) -> None:
        self.variable = variable
        self.shape = variable.shape
        self.dtype = variable.dtype
        if variable._facts["type"] == "string" and self.dtype.kind == "O":
            self.dtype = np.dtype("O", metadata={"element_type": str})
        if variable._facts["nullable"] and self.dtype.kind in "biuSU":
            # xarray has no masks, so the type depends on whether a null occurs.
            self.dtype = np.asarray(variable).dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self.read)

    def read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        kept = [item for item in key if isinstance(item, slice | np.ndarray)]
        rising = tuple(np.unique(item).tolist() if isinstance(item, np.ndarray) else item for item in key)
        values = self.variable._read(rising)
        for axis, item in enumerate(kept):
            if isinstance(item, np.ndarray) and not np.all(item[:-1] < item[1:]):
                values = values.take(np.unique(item, return_inverse=True)[1], axis)
        if isinstance(values, np.ma.MaskedArray):
            values = unmasked(values.astype(self.dtype))
        return values.astype(self.dtype, copy=False)


class Store(AbstractDataStore):
    def __init__(self, group: Dataset) -> None:
        self.group = group

    def get_attrs(self) -> dict[str, Any]:
        return {name: as_decoded(value) for name, value in self.group.attrs.items()}

    def get_variables(self) -> dict[str, xarray.Variable]:
        return {name: self.variable(variable) for name, variable in self.group.variables.items()}

    def variable(self, variable: Variable) -> xarray.Variable:
        array, attrs = LazyArray(variable), {name: as_decoded(value) for name, value in variable.attrs.items()}
        encoding: dict[str, Any] = {"source": self.group.name, "original_shape": array.shape}
        if array.dtype.kind not in "OMm":
            encoding["dtype"] = array.dtype
        elif array.dtype.metadata and not variable._facts["nullable"]:
            encoding["dtype"] = str
        if enum := variable._facts["enum"]:
            encoding["dtype"] = np.dtype(array.dtype, metadata={"enum": dict(enum[1]), "enum_name": enum[0]})
        if variable.chunks:
            encoding["chunksizes"] = variable.chunks
            encoding["preferred_chunks"] = dict(zip(variable.dims, variable.chunks, strict=True))
        if array.dtype.kind == "S" and isinstance(attrs.get("_FillValue"), str):
            attrs["_FillValue"] = np.bytes_(stored_bytes(variable.attrs["_FillValue"]))
        if "least_significant_digit" in attrs:
            encoding["least_significant_digit"] = attrs.pop("least_significant_digit")
        return xarray.Variable(variable.dims, indexing.LazilyIndexedArray(array), attrs, encoding)

    def get_encoding(self) -> dict[str, Any]:
        return {"unlimited_dims": {name for name, _, unlimited in self.group._facts["dimensions"] if unlimited}}

    def close(self) -> None:
        self.group.close()


def opened(data: Any, group: str | None, options: dict[str, Any]) -> tuple[Dataset, dict[str, Any]]:
    """The group, and those of the options that are xarray's own."""
    flags: Any = {name: value for name, value in options.items() if name not in DECODING}
    data = os.path.expanduser(data) if isinstance(data, str | os.PathLike) else data
    root = data if isinstance(data, Dataset) and not flags else open(data, **flags)
    try:
        found = root[group or "/"]
    except KeyError as error:
        raise OSError(*error.args) from None
    if not isinstance(found, Dataset):
        raise OSError(f"{root.name}: `{group}` is not a group")
    return found, {name: value for name, value in options.items() if name in DECODING}


def decoded(group: Dataset, decoding: dict[str, Any]) -> xarray.Dataset:
    return StoreBackendEntrypoint().open_dataset(Store(group), **decoding)


def walk(group: Dataset) -> Iterator[Dataset]:
    yield group
    for child in group.groups.values():
        yield from walk(child)


class Backend(BackendEntrypoint):
    """Takes tabgrid's reading flags beside xarray's options. A glob or a folder is one dataset."""

    description = "Open NetCDF, HDF5, Zarr, TIFF, Parquet and other grids and tables with tabgrid"
    open_dataset_parameters = ("filename_or_obj", *DECODING, *Reading.__annotations__)
    supports_groups = True

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        """Paths are left to the engines that xarray would choose without this package."""
        return isinstance(filename_or_obj, Dataset)

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        group: str | None = None,
        **options: Any,
    ) -> xarray.Dataset:
        return decoded(*opened(filename_or_obj, group, options | {"drop_variables": drop_variables}))

    def open_groups_as_dict(
        self, filename_or_obj: Any, *, group: str | None = None, **options: Any
    ) -> dict[str, xarray.Dataset]:
        top, decoding = opened(filename_or_obj, group, options)
        paths = {it.path.removeprefix(top.path).lstrip("/"): it for it in walk(top)}
        return {(path or ".") if group else f"/{path}": decoded(it, decoding) for path, it in paths.items()}

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> xarray.DataTree:
        groups = self.open_groups_as_dict(filename_or_obj, **options)
        tree = xarray.DataTree.from_dict(groups)
        for path, dataset in groups.items():
            tree[path].set_close(dataset.close)
        return tree
