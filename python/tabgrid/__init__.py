"""Inspect, select, convert, append, deduplicate and join scientific tables and grids.

Each command of the `tabgrid` program is a function here, and its flags are keyword arguments. `open` gives a lazy
tree of variables. `tabgrid.xarray`, `tabgrid.dask` and `tabgrid.spark` need the packages that they are named for.
"""

from tabgrid._commands import (
    add,
    advise,
    append,
    attr_get,
    attr_rm,
    attr_set,
    check,
    convert,
    create,
    dedup,
    diff,
    formats,
    info,
    join,
    map_pairs,
    map_parts,
    plot,
    put,
    show,
    shrink,
    sort,
    split,
    sql,
    stats,
    write,
)
from tabgrid._dataset import Dataset, Part, open
from tabgrid._native import __version__
from tabgrid._variable import Variable
from tabgrid._views import Chart, Preview
from tabgrid.errors import DamagedError, Error, RefusedError, UsageError

__all__ = [
    "Chart",
    "DamagedError",
    "Dataset",
    "Error",
    "Part",
    "Preview",
    "RefusedError",
    "UsageError",
    "Variable",
    "__version__",
    "add",
    "advise",
    "append",
    "attr_get",
    "attr_rm",
    "attr_set",
    "check",
    "convert",
    "create",
    "dedup",
    "diff",
    "formats",
    "info",
    "join",
    "map_pairs",
    "map_parts",
    "open",
    "plot",
    "put",
    "show",
    "shrink",
    "sort",
    "split",
    "sql",
    "stats",
    "write",
]
