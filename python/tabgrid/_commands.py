"""The commands. Each takes the flags that it has on the command line, and returns what `--json` would print."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypedDict, Unpack, cast, overload

from tabgrid import _native, _values
from tabgrid._dataset import Dataset, Input, held, resolved
from tabgrid._flags import Copying, Indices, Names, Path, Reading, Shape, Writing, spelled
from tabgrid._views import Chart, Preview, Previews

Json = dict[str, Any]


class Written(TypedDict):
    path: str
    format: str
    variables: int
    rows: int | None
    bytes: int | None


class Appended(TypedDict):
    added: int
    skipped: int
    created: bool


def run(command: str, flags: Mapping[str, Any], **arguments: Any) -> Any:
    inputs: dict[str, Any] = {name: resolved(arguments[name]) for name in ("input", "other") if name in arguments}
    return _native.run(command, spelled({**flags, **arguments, **inputs}))


def formats() -> list[Json]:
    """The formats built in, what each can do, and its options."""
    return cast(list[Json], run("formats", {}))


def info(data: Input, /, **flags: Unpack[Reading]) -> Json:
    """The tree, with chunks, codecs, sizes and the statistics of row groups."""
    return cast(Json, run("info", flags, input=data))


def show(data: Input, /, *, head: int = 20, tail: int | None = None, **flags: Unpack[Reading]) -> list[Preview]:
    """The first or last values, which print as tables."""
    return Previews(Preview(**preview) for preview in run("show", flags, input=data, head=head, tail=tail))


def stats(data: Input, /, *, from_metadata: bool = False, **flags: Unpack[Reading]) -> dict[str, Json]:
    """By variable: count, nulls, min, max, mean and std."""
    return cast(dict[str, Json], run("stats", flags, input=data, from_metadata=from_metadata))


def diff(a: Input, b: Input, /, *, atol: float = 0, rtol: float = 0, **flags: Unpack[Reading]) -> list[Json]:
    """The differences in structure, attributes and values; none if the two are the same."""
    return cast(list[Json], run("diff", flags, input=a, other=b, atol=atol, rtol=rtol))


def check(data: Input, /, **flags: Unpack[Reading]) -> Json:
    """Undoes an interrupted edit, reads everything, and lists what is damaged under `problems`."""
    return cast(Json, run("check", flags, input=data))


def convert(data: Input, out: Path | None = None, *, in_place: bool = False, **flags: Unpack[Copying]) -> Written:
    """Copies into any format, with a selection and a layout. In place, it compacts, recompresses or rechunks."""
    return cast(Written, run("convert", flags, input=data, out=out, in_place=in_place))


def write(data: Input, out: Path, **flags: Unpack[Copying]) -> Written:
    """Writes a frame, arrays or an xarray dataset. The output appears whole or not at all."""
    return convert(data, out, **flags)


def append(
    data: Input,
    target: Path,
    *,
    key: Names | None = None,
    into: str | None = None,
    on_overlap: Literal["error", "skip", "allow"] = "error",
    **flags: Unpack[Copying],
) -> Appended:
    """Adds rows or records in one transaction, and creates the target if it is missing."""
    return cast(Appended, run("append", flags, input=data, out=target, key=key, into=into, on_overlap=on_overlap))


def add(data: Input, target: Path, *, into: str | None = None, **flags: Unpack[Copying]) -> list[str]:
    """Adds variables or groups to an HDF5, NetCDF or Zarr target, and returns the variables' paths."""
    return cast(list[str], run("add", flags, input=data, out=target, into=into))


def create(
    target: Path, *, vars: str, dtype: Any, shape: Shape | None = None, fill: Any = None, **flags: Unpack[Writing]
) -> None:
    """Makes an empty variable, to fill later. Size 0 is unlimited, and no shape is a scalar."""
    sizes = shape if isinstance(shape, int) else shape or None
    run("create", flags, out=target, variable=vars, dtype=dtype, shape=sizes, fill=fill)


def put(
    data: Input, target: Path, *, vars: str | None = None, slice: Indices | None = None, **flags: Any
) -> tuple[range, ...]:
    """Overwrites one region of a variable, and returns it. The data broadcasts as in NumPy.

    `group`, `vars` and `slice` address the target. The other flags are those of `convert`.
    """
    return tuple(range(*pair) for pair in run("put", flags, input=data, out=target, variable=vars, slice=slice))


def attr_get(
    path: Path, name: str | None = None, *, vars: str | None = None, group: str | None = None, from_: str | None = None
) -> Any:
    """One attribute of a group or variable, or all of them, as JSON values."""
    return run("attr_get", {}, out=path, name=name, variable=vars, group=group, from_=from_)


def attr_set(
    path: Path,
    name: str,
    value: Any,
    *,
    vars: str | None = None,
    group: str | None = None,
    type: Any = None,
    from_: str | None = None,
) -> None:
    """Sets an attribute. A NumPy value keeps its type."""
    given = _values.attribute(value)
    run("attr_set", {}, out=path, name=name, value=given, variable=vars, group=group, type=type, from_=from_)


def attr_rm(
    path: Path, name: str, *, vars: str | None = None, group: str | None = None, from_: str | None = None
) -> None:
    """Removes an attribute."""
    run("attr_rm", {}, out=path, name=name, variable=vars, group=group, from_=from_)


def dedup(
    data: Input,
    out: Path | None = None,
    *,
    by: Names | None = None,
    keep: Literal["first", "last"] = "first",
    in_place: bool = False,
    **flags: Unpack[Copying],
) -> Json:
    """Drops repeated rows, across files too, and keeps the order of the rest. Returns `kept`, `dropped`, `written`."""
    return cast(Json, run("dedup", flags, input=data, out=out, by=by, keep=keep, in_place=in_place))


def sort(
    data: Input, out: Path | None = None, *, by: Names, in_place: bool = False, **flags: Unpack[Copying]
) -> list[Written]:
    """Sorts rows. Ties keep their order, missing values come last, and `name:desc` descends."""
    return cast(list[Written], run("sort", flags, input=data, out=out, by=by, in_place=in_place))


def join(
    left: Input,
    right: Input,
    out: Path,
    *,
    on: Names,
    how: Literal["inner", "left", "right", "full", "outer", "semi", "anti"] = "inner",
    suffix: str = "_right",
    **flags: Unpack[Copying],
) -> Json:
    """Joins two tables on equal keys; `a=b` pairs two names. Returns `written`, and the matches of each side."""
    return cast(Json, run("join", flags, input=left, other=right, out=out, on=on, how=how, suffix=suffix))


def split(
    data: Input,
    out: Path,
    *,
    by: Names | None = None,
    rows: int | None = None,
    size: str | int | None = None,
    **flags: Unpack[Copying],
) -> Json:
    """Cuts a table into a folder of files, or into the groups of an HDF5 file. Returns `written` and `shards`."""
    return cast(Json, run("split", flags, input=data, out=out, by=by, rows=rows, size=size))


def shrink(data: Input, out: Path | None = None, *, in_place: bool = False, **flags: Unpack[Copying]) -> Json:
    """Narrows types without changing a value, and reports the memory saved. With no output it only reports."""
    return cast(Json, run("shrink", flags, input=data, out=out, in_place=in_place))


@overload
def sql(query: str, **flags: Unpack[Reading]) -> Dataset: ...
@overload
def sql(query: str, out: Path, **flags: Unpack[Copying]) -> Written: ...
def sql(query: str, out: Path | None = None, **flags: Any) -> Dataset | Written:
    """Runs SQL whose tables are quoted paths. Without `out`, the result is a table that is computed when it is read."""
    if out is None:
        return held(_native.open_sql(query, spelled(flags)))
    return cast(Written, run("sql", flags, query=query, out=out))


def advise(
    data: Input,
    /,
    *,
    access: Literal["rows", "columns", "maps", "series"] | None = None,
    seconds: float | None = None,
    report: Path | None = None,
    overwrite: bool = False,
    **flags: Unpack[Reading],
) -> Json:
    """Tries formats and layouts on a sample of the data, and recommends one. `report` names an HTML page to write."""
    return cast(Json, run("advise", flags, input=data, access=access, seconds=seconds, out=report, overwrite=overwrite))


def plot(
    data: Input,
    out: Path | None = None,
    *,
    kind: Literal["line", "histogram", "map"] | None = None,
    x: str | None = None,
    size: tuple[int, int] | None = None,
    overwrite: bool = False,
    **flags: Unpack[Reading],
) -> Chart:
    """Draws a chart, which shows in a terminal or a notebook. `out` names a `.png` or `.svg` file to write."""
    return Chart(**run("plot", flags, input=data, out=out, kind=kind, x=x, pixels=size, overwrite=overwrite))


def map_parts(
    function: Callable[[Dataset], Input],
    data: Input,
    out: Path | None = None,
    *,
    rows: int | None = None,
    size: str | int | None = None,
    in_place: bool = False,
    **flags: Unpack[Copying],
) -> list[Written]:
    """Writes the tables that `function` makes of each part, in order. It is called on several threads.

    A part has so many `rows`, or about this `size` in memory. The first result decides the columns and their types.
    """
    return run_mapped("map_parts", function, flags, input=data, out=out, rows=rows, size=size, in_place=in_place)


def map_pairs(
    function: Callable[[Dataset, Dataset], Input],
    data: Input,
    out: Path | None = None,
    *,
    rows: int | None = None,
    size: str | int | None = None,
    ordered: bool = False,
    in_place: bool = False,
    **flags: Unpack[Copying],
) -> list[Written]:
    """As `map_parts`, for each pair of different parts: once, or both ways round if `ordered`."""
    return run_mapped(
        "map_pairs", function, flags, input=data, out=out, rows=rows, size=size, ordered=ordered, in_place=in_place
    )


def run_mapped(
    command: str, function: Callable[..., Input], flags: Mapping[str, Any], **arguments: Any
) -> list[Written]:
    """Raises what `function` raises, of which the library knows only the message."""
    raised: list[BaseException] = []

    def call(*parts: _native.Handle) -> _native.Handle:
        try:
            result = function(*map(held, parts))
            return result._alone.handle if isinstance(result, Dataset) else _values.handle(result)
        except BaseException as error:
            raised.append(error)
            raise

    try:
        return cast(list[Written], run(command, flags, function=call, **arguments))
    except Exception:
        if not raised:
            raise
    raise raised[0]
