"""What a dataset was opened from. It travels in place of the open files, and opens them again where it arrives."""

import glob
import hashlib
import os
import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, Self, TypeVar

from tabgrid import _native
from tabgrid.errors import RefusedError

T = TypeVar("T")
KEPT = 8
"""How many datasets a worker keeps open between tasks."""

_recent: OrderedDict[Hashable, Any] = OrderedDict()
_recent_lock = threading.Lock()


def _forget() -> None:
    global _recent, _recent_lock
    _recent, _recent_lock = OrderedDict(), threading.Lock()


os.register_at_fork(after_in_child=_forget)


def remembered(key: Hashable, make: Callable[[], T]) -> T:
    """What `make` gave for this key, if that was one of the last few."""
    with _recent_lock:
        value = _recent.get(key)
    if value is None:
        value = make()
    with _recent_lock:
        _recent[key] = value
        _recent.move_to_end(key)
        if len(_recent) > KEPT:
            _recent.popitem(last=False)
    return value


def anchored(path: str) -> str:
    """The same file or glob from any working directory."""
    if path == "-" or "://" in path or os.path.isabs(path):
        return path
    is_glob = any(mark in path for mark in "*?[") and not os.path.exists(path)
    return os.path.join(glob.escape(os.getcwd()) if is_glob else os.getcwd(), path)


def stamp(files: list[str]) -> str:
    """Changes when the list does, or one of its local files."""
    digest = hashlib.sha256()
    for file in files:
        status = os.stat(file) if os.path.exists(file) else None
        digest.update(repr((file, status and (status.st_size, status.st_mtime_ns))).encode())
    return digest.hexdigest()


class Source:
    """Paths or another source, with reading flags; or values that come from no file, and cannot travel."""

    def __init__(self, origin: "list[str] | Source | _native.Handle", flags: dict[str, Any] | None = None) -> None:
        self.origin = origin
        self.flags = flags or {}
        self.token = uuid.uuid4().hex
        self.stamp: str | None = None
        self.has_travelled = False
        self.arrays: dict[str, _native.Array] = {}
        self.opened = origin if isinstance(origin, _native.Handle) else None

    @property
    def handle(self) -> _native.Handle:
        handle = self.opened
        if handle is None:
            handle = self.opened = remembered(self.token, self.open) if self.has_travelled else self.open()
        return handle

    def open(self) -> _native.Handle:
        origin = self.origin.handle if isinstance(self.origin, Source) else self.origin
        handle = _native.open({"input": origin, **self.flags})
        now = stamp(handle.files)
        if self.stamp not in (None, now):
            raise RefusedError(f"{handle.name}: it has changed since it was first opened\nhelp: open it again")
        # Another machine has to cut it into the same parts.
        memory, threads = handle.resources
        self.stamp, self.flags = now, self.flags | {"memory": str(memory), "threads": threads}
        return handle

    def array(self, path: str) -> _native.Array:
        array = self.arrays.get(path)
        if array is None:
            array = self.arrays[path] = self.handle.array(path)
        return array

    def narrowed(self, flags: dict[str, Any]) -> "Source":
        running = {name: self.flags[name] for name in ("memory", "threads", "temp_dir", "quiet") if name in self.flags}
        return Source(self, running | flags)

    @property
    def root(self) -> "Source":
        return self.origin.root if isinstance(self.origin, Source) else self

    def close(self) -> None:
        if not isinstance(self.origin, _native.Handle):
            self.opened, self.arrays = None, {}
            with _recent_lock:
                _recent.pop(self.token, None)
        if isinstance(self.origin, Source):
            self.origin.close()

    def __getstate__(self) -> dict[str, Any]:
        if not isinstance(self.origin, Source) and (isinstance(self.origin, _native.Handle) or "-" in self.origin):
            raise TypeError("only a dataset that was opened from paths can be pickled")
        return self.__dict__ | {"opened": None, "arrays": {}, "has_travelled": True}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
