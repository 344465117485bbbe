"""Variables and groups, indexed as in NumPy."""

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tabgrid
from numpy import s_
from numpy.testing import assert_array_equal

CUBE = np.arange(6 * 5 * 7, dtype="f4").reshape(6, 5, 7)
KEYS = [
    (), ..., 2, -1, np.int8(3), s_[1, 2, 3], s_[1, 2, 3, ...], s_[::2], s_[::-1, 1, 5:0:-2], s_[..., 4], s_[2:2],
    s_[10:], s_[None, 1, None], [4, 0, 4], [], s_[:, [1, -1]], s_[[0, 5], :, [6, 1]], s_[1, :, [2, 3]],
    s_[[[0], [3]], [1, 2]], CUBE > 100, s_[:, CUBE[0] % 3 == 0], s_[[True, False] * 3, 1:], s_[True],
    s_[[1], ..., [2]], s_[:, [1], ..., [2]],
]  # fmt: skip


@pytest.mark.parametrize("layout", [{}, {"chunks": (4, 2, 3), "compression": "gzip"}])
@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_a_key_means_what_it_does_in_numpy(key, layout):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("g/cube", data=CUBE, **layout)
    found = tabgrid.open("a.h5")["g/cube"][key]
    assert type(found) is type(CUBE[key])
    assert_array_equal(found, CUBE[key], strict=True)


@pytest.mark.parametrize("key", [6, -7, (0, 0, 0, 0), [6], 1.5, "a", [True], (..., ...)])
def test_a_wrong_key_is_an_index_error(key):
    np.save("a.npy", CUBE)
    with pytest.raises(IndexError):
        tabgrid.open("a.npy")["data"][key]


def test_random_windows_of_a_large_variable():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 1000, (40, 300, 200), "i4")
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=(3, 128, 128), compression="gzip", compression_opts=1)
    variable = tabgrid.open("a.h5")["v"]
    assert_array_equal(variable, values)
    for _ in range(40):
        key = tuple(slice(*sorted(rng.integers(0, size, 2)), rng.choice([1, 1, 1, 3])) for size in values.shape)
        assert_array_equal(variable[key], values[key])


@pytest.mark.parametrize(
    "values",
    [
        np.array([1.5, 2], ">f8"),
        np.array([True, False]),
        np.array([1 + 2j, 3], "c8"),
        np.array([1, 2], "f2"),
        np.array([b"a\xff", b""], "S3"),
        np.array(["é", "bc"]),
        np.array(["2020-01-02", "NaT"], "M8[D]"),
        np.array([5, "NaT"], "m8[ms]"),
        np.array([(1, [2.0, 3.0])], [("a", "i2"), ("b", "f4", 2)]),
        np.array(7),
        np.empty((0, 3)),
    ],
    ids=lambda values: str(values.dtype),
)
def test_each_dtype_is_read_and_written(values):
    np.save("theirs.npy", values)
    found = np.asarray(tabgrid.open("theirs.npy")["data"])
    assert (found.dtype, found.shape) == (values.dtype.newbyteorder("="), values.shape)
    assert found.flags.writeable
    assert_array_equal(found, values)
    tabgrid.write(values, "ours.npy")
    assert_array_equal(np.load("ours.npy"), values, strict=True)


def test_columns_are_indexed_too_and_keep_their_nulls():
    table = pa.table({"n": [2**62 + 1, None, 3, 4], "x": [1.0, None, 3, 4], "s": ["a", None, "c", "d"]})
    pq.write_table(table, "a.parquet", row_group_size=2)
    data = tabgrid.open("a.parquet")
    assert data["n"][:3].tolist() == [2**62 + 1, None, 3]
    assert np.asarray(data["n"]).tolist() == [2**62 + 1, None, 3, 4]
    assert_array_equal(data["x"][::-2], [4, np.nan])
    assert data["s"][[3, 1]].tolist() == ["d", None]
    assert (data["n"][-1], data["s"][0], list(data["n"][2:])) == (4, "a", [3, 4])


def test_nested_values_are_objects():
    data = tabgrid.open(pa.table({"record": [{"a": None}, {"a": 1}], "list": [[1, None], None]}))
    assert (data["record"][:].tolist(), data["list"][:].tolist()) == ([{"a": None}, {"a": 1}], [[1, None], None])


def test_a_text_column_counts_its_rows():
    with open("a.csv", "w") as file:
        file.write("n\n" + "".join(f"{n}\n" for n in range(300_000)) + "0.5\n")
    column = tabgrid.open("a.csv")["n"]
    assert (len(column), column.dtype, column[-1], column[7]) == (300_001, "f8", 0.5, 7)


def test_the_tree(weather):
    with tabgrid.open(weather) as data:
        temp = data["temp"]
        assert (data.format, data.dims["time"], list(data.groups)) == ("netcdf", 6, ["extra"])
        assert (temp.dims, temp.shape, temp.chunks, temp.dtype) == (("time", "lat", "lon"), (6, 5, 7), (2, 3, 4), "i2")
        assert type(temp.attrs["scale_factor"]) is np.float32
        assert data["extra"]["height"][()] == data["/extra/height"][...] == 2
        assert "extra/height" in data and "extra/depth" not in data
    decoded = tabgrid.open(weather, decode=True, sel={"lat": slice(41, 42)}, slice={"lon": 2})
    assert_array_equal(decoded["temp"][0], [np.nan, 8])
    assert decoded["time"][1] == np.datetime64("2020-01-01T01")


def test_links_are_followed():
    with h5py.File("a.h5", "w") as file:
        file["g/a"], file["soft"] = [1, 2], h5py.SoftLink("/g/a")
    assert tabgrid.open("a.h5")["soft"][:].tolist() == [1, 2]


def test_only_the_chunks_asked_for_are_read():
    tabgrid.write(CUBE, "a.zarr", chunks=(1, 5, 7))
    with open("a.zarr/data/c/5/0/0", "wb") as file:
        file.write(b"junk")
    variable = tabgrid.open("a.zarr")["data"]
    assert_array_equal(variable[:5], CUBE[:5])
    with pytest.raises(tabgrid.DamagedError, match="a.zarr"):
        variable[5]
