"""npy, npz and flat binary files, against NumPy."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

CUBE = np.arange(120).reshape(4, 5, 6)
PADDED = np.dtype([("flag", "?"), ("größe", ">f8", (2,)), ("inner", [("a", "i2"), ("b", "S3")])], align=True)
ARRAYS = {
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3), "i2"),
    "half": CUBE.astype("f2"),
    "fortran": np.asfortranarray(CUBE, ">i4"),
    "complex": CUBE * (1 + 2j),
    "bool": CUBE % 3 == 0,
    "bytes": np.array([b"a\0b", b"", b"\xff"]),
    "text": np.array([["é", ""], ["longer", "😀"]]),
    "times": np.array(["2020-01-02T03", "NaT"], "M8[h]"),
    "spans": np.array([5, -7], "m8[ms]"),
    "records": np.array([(True, [1, 2], (3, b"abc")), (False, [4, 5], (6, b""))], PADDED),
}


def assert_same(found, expected):
    assert (found.shape, found.dtype.names) == (expected.shape, expected.dtype.names)
    for name in expected.dtype.names or ():
        assert_same(found[name], expected[name])
    if not expected.dtype.names:
        assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_comes_back(tabgrid, name):
    np.save("in.npy", ARRAYS[name])
    tabgrid("convert in.npy out.npy")
    assert_same(np.load("out.npy"), ARRAYS[name])


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_is_sliced(tabgrid, version):
    with open("in.npy", "wb") as file:
        np.lib.format.write_array(file, np.asfortranarray(CUBE), version)
    tabgrid("convert in.npy out.npy --slice 1:3,:,2:5")
    assert_same(np.load("out.npy"), CUBE[1:3, :, 2:5])


def test_a_compressed_file_is_read_and_written(tabgrid):
    with gzip.open("in.npy.gz", "wb") as file:
        np.save(file, CUBE)
    tabgrid("convert in.npy.gz out.npy.gz")
    with gzip.open("out.npy.gz") as file:
        assert_same(np.load(file), CUBE)


def test_arrays_saved_one_after_another_are_all_read(tabgrid):
    with open("in.npy", "wb") as file:
        np.save(file, CUBE)
        np.save(file, CUBE[0])
    tabgrid("convert in.npy out.npz")
    assert_same(np.load("out.npz")["data_2"], CUBE[0])


def test_a_table_becomes_records_with_text(tabgrid):
    Path("in.csv").write_text("name,n\nZoë,1\nBo,2\n")
    tabgrid("convert in.csv out.npy")
    assert np.load("out.npy").tolist() == [("Zoë", 1), ("Bo", 2)]


def test_a_pickle_is_refused(tabgrid):
    np.save("in.npy", np.array([{}], object))
    assert "pickle" in tabgrid.refuses("convert in.npy out.npy")
    np.savez("in.npz", objects=np.array([{}], object), cube=CUBE)
    assert "pickle" in tabgrid.refuses("show in.npz --vars objects")
    tabgrid("convert in.npz out.npy --vars cube")
    assert_same(np.load("out.npy"), CUBE)


@pytest.mark.parametrize("order", ["C", "F"])
def test_append_and_put(tabgrid, order):
    np.save("target.npy", np.asarray(CUBE, order=order))
    np.save("more.npy", CUBE + 1000)
    np.save("patch.npy", np.array([-1, -2]))
    tabgrid("append more.npy target.npy")
    tabgrid("put patch.npy target.npy --vars data --slice 3:5,1,2:4")
    expected = np.concatenate([CUBE, CUBE + 1000])
    expected[3:5, 1, 2:4] = [-1, -2]
    assert_same(np.load("target.npy"), expected)


@pytest.mark.parametrize(("save", "flags"), [(np.savez, "--compression gzip"), (np.savez_compressed, "")])
def test_an_archive_comes_back(tabgrid, save, flags):
    save("in.npz", **ARRAYS)
    tabgrid(f"convert in.npz out.npz {flags}")
    with np.load("out.npz") as found:
        assert list(found) == list(ARRAYS)
        for name, expected in ARRAYS.items():
            assert_same(found[name], expected)


def test_a_changed_byte_in_an_archive_is_found(tabgrid):
    np.savez("in.npz", values=np.arange(1_000_000))
    with open("in.npz", "r+b") as file:
        file.seek(4_000_000)
        file.write(b"\xff")
    assert "checksum" in tabgrid.refuses("convert in.npz out.npy --memory 16MB")


def test_flat_binary_is_sliced_written_and_grown(tabgrid):
    Path("in.dat").write_bytes(b"head" + CUBE.astype(">i2").tobytes())
    options = "--from raw --in-opt dtype=>i2 --in-opt shape=-1x5x6 --in-opt offset=4"
    tabgrid(f"convert in.dat out.bin {options} --slice 1:3 --out-opt dtype=<f4")
    assert_same(np.fromfile("out.bin", "<f4"), CUBE[1:3].astype("f4").ravel())
    Path("more.dat").write_bytes(Path("in.dat").read_bytes())
    tabgrid(f"append more.dat in.dat {options} --out-opt offset=4")
    assert Path("in.dat").read_bytes() == b"head" + CUBE.astype(">i2").tobytes() * 2


def test_flat_binary_is_overwritten_in_part(tabgrid):
    np.zeros(6, "<i2").tofile("target.bin")
    np.save("patch.npy", np.array([1, 2]))
    tabgrid("put patch.npy target.bin --vars data --slice :,1 --out-opt dtype=<i2 --out-opt shape=2x3")
    assert np.fromfile("target.bin", "<i2").tolist() == [0, 1, 0, 0, 2, 0]
