"""An open dataset: a tree of groups and variables, which is also one table."""

import json
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

from tabgrid import _native, _values, _views
from tabgrid._flags import Reading, spelled, text
from tabgrid._source import Source, anchored
from tabgrid._variable import Variable
from tabgrid.errors import UsageError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    import xarray

Input = Any
"""A path, glob, folder or URL, or a list of them; a `Dataset`; a frame or anything else with `__arrow_c_stream__`;
an array, or a mapping of names to arrays; or xarray's `Dataset`, `DataArray` or `DataTree`."""


def paths_in(data: Input) -> list[str] | None:
    listed = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(item, str | os.PathLike) for item in listed):
        return None
    return [os.fspath(item) for item in listed]


def resolved(data: Input) -> list[str] | _native.Handle:
    """What the library takes as an input."""
    if isinstance(data, Dataset):
        return data._alone.handle
    if isinstance(data, Variable):
        return data._source.narrowed({"vars": [data.path]}).handle
    paths = paths_in(data)
    return _values.handle(data) if paths is None else paths


def open(data: Input, /, **flags: Unpack[Reading]) -> "Dataset":
    """Opens files, or anything else that a command reads, as one dataset. No values are read yet."""
    if isinstance(data, Dataset):
        source = data._alone.narrowed(spelled(flags))
    elif isinstance(origin := resolved(data), list):
        source = Source([anchored(path) for path in origin], spelled(flags))
    else:
        source = Source(origin).narrowed(spelled(flags))
    return Dataset(source)


class Dataset:
    """A group: variables, attributes and further groups. `dataset["a/b"]` is a variable or a group below it.

    As rows, a grid is decoded and takes its long form. A dataset is a view of its files as they were when it was
    opened; open it again after an edit. If it came from paths it can be pickled, and opens them again on use.
    """

    def __init__(self, source: Source, path: str = "") -> None:
        self._source = source
        self.path = path
        self.name: str = source.root.handle.name
        self.format: str | None = source.root.handle.format
        _ = source.handle

    @cached_property
    def _facts(self) -> dict[str, Any]:
        return self._source.handle.group(self.path)

    @cached_property
    def _alone(self) -> Source:
        """This group as a root."""
        return self._source.narrowed({"group": self.path}) if self.path else self._source

    def _below(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name

    @property
    def files(self) -> list[str]:
        return self._source.root.handle.files

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy. `tabgrid.attr_set` changes the file."""
        return dict(self._facts["attrs"])

    @property
    def dims(self) -> dict[str, int | None]:
        """The sizes of the dimensions declared here; `None` where only reading everything would tell."""
        return {name: size for name, size, _ in self._facts["dimensions"]}

    @property
    def is_table(self) -> bool:
        return bool(self._facts["is_table"])

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return {name: Variable(self._source, self._below(name)) for name in self._facts["variables"]}

    @cached_property
    def groups(self) -> dict[str, "Dataset"]:
        return {name: Dataset(self._source, self._below(name)) for name in self._facts["groups"]}

    def keys(self) -> list[str]:
        return [*self.variables, *self.groups, *self._facts["links"]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, path: str) -> bool:
        try:
            self[path]
        except KeyError:
            return False
        return True

    def __getitem__(self, path: str) -> Any:
        """The `Variable` or `Dataset` at this path."""
        if path in self.variables:
            return self.variables[path]
        name, _, rest = path.strip("/").partition("/")
        if name in self._facts["links"]:
            try:
                return Dataset(self._source.narrowed({"vars": [self._below(path)]}))[self._below(path)]
            except UsageError as error:
                raise KeyError(str(error)) from None
        if name in self.groups:
            return self.groups[name][rest]
        if name in self.variables and not rest:
            return self.variables[name]
        if name:
            raise KeyError(f"{self.name} has no `{self._below(path)}`; there are: {', '.join(self.keys()[:30])}")
        return self

    def select(self, **flags: Unpack[Reading]) -> "Dataset":
        """A lazy selection or reshaping of this one."""
        return open(self, **flags)

    def table(self) -> "Dataset":
        """Its rows as a lazy table: for a grid, the long form."""
        return Dataset(self._alone.narrowed({"table": True}))

    def __arrow_c_schema__(self) -> object:
        return self._alone.handle.schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Its rows, decoded ahead on all cores as the consumer draws them."""
        return self._alone.handle.stream()

    def batches(self, rows: int | None = None) -> Iterator["Dataset"]:
        """Its rows in order, as tables in memory: of so many rows each but the last, or else as they decode."""
        return map(held, self._alone.handle.batches(rows))

    def parts(self, size: str | int = "128MB") -> list["Part"]:
        """Its rows, cut into parts of about this decoded size where the format allows a cut."""
        outlines = self._alone.handle.parts(text(size))
        return [Part(self._alone, text(size), index, *outline) for index, outline in enumerate(outlines)]

    def to_arrow(self) -> "pyarrow.Table":
        import pyarrow

        return pyarrow.table(held(self._alone.handle.load(False)))

    def to_polars(self) -> "polars.DataFrame":
        import polars

        return polars.DataFrame(held(self._alone.handle.load(True)))

    def to_pandas(self) -> "pandas.DataFrame":
        """With the index and `attrs` that it was written with. Integers and booleans with nulls become nullable."""
        table = self.to_arrow()
        return frame_of(table, [name for name in table.column_names if table[name].null_count])

    def to_xarray(self, **options: Any) -> "xarray.Dataset":
        """Lazy. The options are those of `xarray.open_dataset`."""
        import xarray

        from tabgrid.xarray import Backend

        given: Any = self
        return xarray.open_dataset(given, engine=Backend, **options)

    def close(self) -> None:
        """Lets go of its files. Using it afterwards opens them again."""
        for group in self.__dict__.get("groups", {}).values():
            group.close()
        self.__dict__.get("_alone", self._source).close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in ("_source", "path", "name", "format")}

    def __dask_tokenize__(self) -> tuple[str, str]:
        return self._source.token, self.path

    def __repr__(self) -> str:
        return _views.tree_text(self)

    def _repr_html_(self) -> str:
        return _views.tree_html(self)


def held(handle: _native.Handle) -> Dataset:
    return Dataset(Source(handle))


@dataclass(frozen=True)
class Part:
    """A run of a dataset's rows. It is small when pickled, and any process that sees the files can read it."""

    _source: Source
    _size: str
    index: int
    rows: int | None
    """Where it is known without decoding."""
    bytes: int
    """About how many, once decoded."""

    def read(self) -> Dataset:
        """Its rows, as a table in memory."""
        return held(self._source.handle.part(self._size, self.index, (self.rows, self.bytes)))

    def __dask_tokenize__(self) -> tuple[str, str, int]:
        return self._source.token, self._size, self.index


def frame_of(table: "pyarrow.Table", with_nulls: Collection[str]) -> "pandas.DataFrame":
    """pyarrow alone would round integers with nulls to floats."""
    import pandas
    import pyarrow

    frame = table.to_pandas()
    for name in with_nulls:
        column = table[name]
        is_flag = pyarrow.types.is_boolean(column.type)
        if name in frame.columns and (is_flag or pyarrow.types.is_integer(column.type)):
            masked = "boolean" if is_flag else str(column.type).replace("uint", "UInt").replace("int", "Int")
            if not pandas.api.types.is_extension_array_dtype(frame[name]):
                frame[name] = pandas.api.types.pandas_dtype(masked).__from_arrow__(column)
    for entry in (table.schema.pandas_metadata or {}).get("columns", []):
        is_ordered = entry["pandas_type"] == "categorical" and entry["metadata"]["ordered"]
        if is_ordered and isinstance(frame.dtypes.get(entry["name"]), pandas.CategoricalDtype):
            frame[entry["name"]] = frame[entry["name"]].cat.as_ordered()
    # Where `DataFrame.to_parquet` keeps them.
    frame.attrs |= json.loads((table.schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    return frame
