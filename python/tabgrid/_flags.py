"""The flags that commands share, as keyword arguments, and their spelling for the library.

`from` and `with` are Python's own words, so they take an underscore.
"""

import builtins
import os
from collections.abc import Mapping, Sequence
from types import EllipsisType
from typing import Any, TypedDict

import numpy as np

from tabgrid.errors import UsageError

Path = str | os.PathLike[str]
Names = str | Sequence[str]
"""A list, or one text with commas."""
Index = int | builtins.slice | EllipsisType
Indices = str | Index | Sequence[Index] | Mapping[str, Index]
Shape = str | int | Sequence[int] | Mapping[str, int]


class Running(TypedDict, total=False):
    memory: str | int
    threads: int
    temp_dir: Path
    quiet: bool


class Reading(Running, total=False):
    group: str
    vars: Names
    columns: Names
    drop: Names
    slice: Indices
    sel: str | Mapping[str, Any]
    where: str
    row_groups: Indices
    types: Mapping[str, Any]
    rename: Mapping[str, str]
    with_: Mapping[str, str]
    decode: bool
    dim: str
    dims: Names
    from_: str
    in_opt: Mapping[str, Any]


class Writing(Running, total=False):
    to: str
    compression: str
    chunks: Shape
    row_group_rows: int
    row_group_by: Names
    out_opt: Mapping[str, Any]
    overwrite: bool
    lossy: bool


class Copying(Reading, Writing, total=False):
    pass


def names(value: Names) -> list[str]:
    return value.split(",") if isinstance(value, str) else list(value)


def text(value: Any) -> str:
    """`{"time": slice(0, 10), "lat": 5}` as `time=0:10,lat=5`, and so on."""
    match value:
        case str():
            return value
        case bool() | np.bool_():
            return str(value).lower()
        case slice():
            return ":".join("" if bound is None else str(bound) for bound in (value.start, value.stop, value.step))
        case EllipsisType() | ():
            return "..."
        case Mapping():
            return ",".join(f"{name}={text(item)}" for name, item in value.items())
        case Sequence():
            return ",".join(map(text, value))
    return str(value)


def label(value: Any) -> str:
    """One coordinate value, which must not read as several."""
    spelled = str(value.isoformat() if hasattr(value, "isoformat") else value)
    if any(mark in spelled for mark in (",", "|", "..")):
        raise UsageError(f"`sel` cannot name the value {spelled!r}\nhelp: use a slice or a list, or else `where`")
    return spelled


def selection(value: str | Mapping[str, Any]) -> str:
    def choice(item: Any) -> str:
        if isinstance(item, slice):
            if item.step is not None:
                raise UsageError("a range in `sel` has no step")
            return "..".join("" if bound is None else label(bound) for bound in (item.start, item.stop))
        return "|".join(map(label, item)) if np.ndim(item) else label(item)

    return value if isinstance(value, str) else ",".join(f"{name}={choice(item)}" for name, item in value.items())


def type_name(value: Any) -> str:
    return value if isinstance(value, str) else "string" if value is str else np.dtype(value).name


def pairs(value: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(name, text(item)) for name, item in dict(value).items()]


SPELLINGS: dict[str, Any] = {
    **dict.fromkeys(["vars", "drop", "dims", "row_group_by", "by", "key", "on"], names),
    **dict.fromkeys(["slice", "row_groups", "chunks", "shape", "memory", "size", "fill"], text),
    **dict.fromkeys(["rename", "with_", "in_opt", "out_opt"], pairs),
    **dict.fromkeys(["out", "temp_dir"], os.fspath),
    **dict.fromkeys(["dtype", "type"], type_name),
    "sel": selection,
    "types": lambda value: [(name, type_name(item)) for name, item in dict(value).items()],
}


def spelled(flags: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in flags.items() if value is not None}
    if "columns" in given and "vars" not in given:
        given["vars"] = given.pop("columns")
    for name in ("vars", "row_groups"):
        # To the library, none named means all.
        if isinstance(given.get(name), list | tuple) and not given[name]:
            raise UsageError(f"`{name}` names nothing")
    return {name: SPELLINGS[name](value) if name in SPELLINGS else value for name, value in given.items()}
