"""A variable that is indexed as a NumPy array is, and reads only what is asked for."""

import math
import operator
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tabgrid._source import Source
from tabgrid._views import printable

PLAIN = {int, slice}


class Variable:
    """An array or a column in a dataset.

    Values are as they are stored, in the machine's byte order, unless the dataset was opened with `decode=True`.
    A null is NaN in floats, NaT in times and `None` in objects. With one in any other type, the result is masked.
    """

    def __init__(self, source: Source, path: str) -> None:
        self._source = source
        self.path = path

    @cached_property
    def _facts(self) -> dict[str, Any]:
        return self._source.array(self.path).facts()

    @property
    def name(self) -> str:
        return str(self._facts["name"])

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self._facts["dimensions"])

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy. `tabgrid.attr_set` changes the file."""
        return dict(self._facts["attrs"])

    @property
    def chunks(self) -> tuple[int, ...] | None:
        return tuple(self._facts["chunks"] or ()) or None

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._source.array(self.path).dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """For a column of text, the first use counts the rows."""
        return self._source.array(self.path).shape

    @property
    def ndim(self) -> int:
        return len(self.dims)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        step = max(1, (1 << 20) // max(math.prod(self.shape[1:]), 1))
        return (item for start in range(0, len(self), step) for item in self[start : start + step])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a variable's values have to be read into a new array")
        return np.asarray(unmasked(self._read(())), dtype)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        """Each of the first dimensions is cut on its own, by an index, a slice or a list of rising indices."""
        values, mask = self._source.array(self.path).read(key)
        if mask is None:
            return values
        if values.dtype.kind in "fc":
            values[mask] = np.nan
            return values
        masked: NDArray[Any] = np.ma.masked_array(values)
        masked[mask] = np.ma.masked
        return masked

    def __getitem__(self, key: Any) -> Any:
        items = key if type(key) is tuple else (key,)
        if PLAIN.issuperset(map(type, items)):
            values = self._read(items)
            return values if values.ndim else values[()]
        outer, inner = split_key(items, self.shape)
        return self._read(outer)[inner]

    def __repr__(self) -> str:
        return printable(f"<tabgrid.Variable {self.path}: {self._outline()}>")

    def _outline(self) -> str:
        sizes = ", ".join(f"{name}={'?' if size is None else size}" for name, size in self._facts["dimensions"])
        return f"{self._facts['type']} ({sizes})"


def unmasked(values: NDArray[Any]) -> NDArray[Any]:
    """With NaN or `None` for its masked cells, in a type that has room for them and keeps the others."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    is_exact = values.dtype.kind in "iu" and np.abs(values.compressed().astype(float)).max(initial=0) < 2**53
    plain: NDArray[Any] = values.data.astype(float if is_exact else object)
    plain[np.ma.getmaskarray(values)] = np.nan if is_exact else None
    return plain


def split_key(items: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Any NumPy key as what to read along each dimension, and the key that gives the result from that."""
    parsed: list[Any] = [
        item if item is None or item is ... or isinstance(item, slice) else indices(item) for item in items
    ]

    def rank(item: Any) -> int:
        is_mask = isinstance(item, np.ndarray) and item.dtype == bool
        return 0 if item is None or item is ... else item.ndim if is_mask else 1

    spare = len(shape) - sum(map(rank, parsed))
    if spare < 0:
        raise IndexError(f"too many indices: the variable has {len(shape)} dimensions")
    outer: list[Any] = []
    inner: list[Any] = []
    for item in parsed:
        if isinstance(item, slice):
            outer.append(item)
            inner.append(slice(None))
        elif rank(item) == 0:
            outer += [slice(None)] * (spare if item is ... else 0)
            inner.append(item)
        else:
            if item.dtype == bool and item.shape != shape[len(outer) :][: item.ndim]:
                raise IndexError(f"a mask of shape {item.shape} does not match the dimensions {shape[len(outer) :]}")
            for along in item.nonzero() if item.dtype == bool else [item]:
                size = shape[len(outer)]
                if along.size and not (-size <= along.min() and along.max() < size):
                    raise IndexError(f"an index is out of bounds for an axis of size {size}")
                rising, positions = np.unique(along.astype(np.int64) % max(size, 1), return_inverse=True)
                outer.append(rising.tolist())
                inner.append(positions.reshape(along.shape))
    return tuple(outer), tuple(inner)


def indices(item: Any) -> NDArray[Any]:
    array = np.asarray(item)
    if array.dtype.kind in "biu":
        return array
    if array.size == 0:
        return array.astype(int)
    try:
        return np.asarray(operator.index(item), np.int64)
    except (TypeError, OverflowError):
        raise IndexError("only integers, slices, `...`, `None` and arrays of integers or booleans index") from None
