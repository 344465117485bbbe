"""HDF4 against pyhdf."""

import ctypes
import os

import numpy as np
import pytest
from pyhdf import _hdfext
from pyhdf.SD import SD, SDC

TYPES = {"i1": SDC.INT8, "u1": SDC.UINT8, "i2": SDC.INT16, "u4": SDC.UINT32, "f4": SDC.FLOAT32, "f8": SDC.FLOAT64}
VALUES = np.random.default_rng(0).integers(0, 100, (6, 50, 40)).repeat(5, axis=2)
# The C library under pyhdf, for the calls that it does not wrap.
LIBRARY = ctypes.CDLL(_hdfext.__file__)


class ChunkDefinition(ctypes.Structure):
    _fields_ = [("lengths", ctypes.c_int32 * 32), ("coder", ctypes.c_int32 * 12)]


@pytest.fixture
def file(tabgrid):
    return SD("in.hdf", SDC.WRITE | SDC.CREATE)


def read(tabgrid, name, flags=""):
    tabgrid(f"convert in.hdf out.npy --vars {name} --lossy --overwrite {flags}")
    return np.load("out.npy")


@pytest.mark.parametrize("coder", [None, (SDC.COMP_RLE,), (SDC.COMP_SKPHUFF, 2), (SDC.COMP_DEFLATE, 6)])
def test_every_type_under_every_coder(tabgrid, file, coder):
    for dtype, code in TYPES.items():
        data = file.create(dtype, code, VALUES.shape)
        if coder:
            data.setcompress(*coder)
        data[:] = VALUES.astype(dtype)
        data.endaccess()
    file.end()
    for dtype in TYPES:
        np.testing.assert_array_equal(read(tabgrid, dtype), VALUES.astype(dtype), strict=True)
    np.testing.assert_array_equal(read(tabgrid, "f8", "--slice 2:4,7,3:9 --memory 1MB"), VALUES[2:4, 7, 3:9])


@pytest.mark.parametrize("coder", [(), (SDC.COMP_DEFLATE, 0, 6), (SDC.COMP_RLE,)])
def test_chunks_written_and_absent(tabgrid, file, coder):
    data = file.create("t", SDC.FLOAT32, VALUES.shape)
    data.setfillvalue(-1)
    assert LIBRARY.SDsetchunk(data._id, ChunkDefinition((2, 16, 64), coder), 3 if coder else 1) == 0
    data[:3] = VALUES[:3].astype("f4")
    data.endaccess()
    file.end()
    expected = np.concatenate([VALUES[:3], np.full_like(VALUES[3:], -1)])
    np.testing.assert_array_equal(read(tabgrid, "t"), expected)
    np.testing.assert_array_equal(read(tabgrid, "t", "--slice 1:5,15:49,130"), expected[1:5, 15:49, 130])


@pytest.mark.parametrize(("extend_sign", "fill_ones"), [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_bit_fields(tabgrid, file, extend_sign, fill_ones):
    data = file.create("t", SDC.INT16, VALUES.shape)
    assert LIBRARY.SDsetnbitdataset(data._id, 6, 5, extend_sign, fill_ones) >= 0
    data[:] = VALUES.astype("i2")
    data.endaccess()
    file.end()
    np.testing.assert_array_equal(read(tabgrid, "t"), SD("in.hdf").select("t").get())


def test_the_older_interface(tabgrid):
    values, scale, shape = VALUES[0].astype("f4"), np.arange(50, dtype="f4") * 2, (ctypes.c_int32 * 2)(50, 200)
    LIBRARY.DFSDsetdims(2, shape)
    LIBRARY.DFSDsetdatastrs(b"height", b"m", b"", b"")
    LIBRARY.DFSDsetdimscale(1, 50, scale.tobytes())
    assert LIBRARY.DFSDadddata(b"in.hdf", 2, shape, values.tobytes()) == 0
    variables = {variable["name"]: variable for variable in tabgrid.json("info in.hdf")["root"]["variables"]}
    assert variables.keys() <= SD("in.hdf").datasets().keys()
    assert variables["Data-Set-2"]["attributes"] == {"long_name": "height", "units": "m"}
    np.testing.assert_array_equal(read(tabgrid, "Data-Set-2"), values)
    np.testing.assert_array_equal(read(tabgrid, "fakeDim0"), scale)


def test_records_in_linked_blocks(tabgrid, file):
    long, short = (file.create(name, SDC.INT16, (0, 50, 200)) for name in ("long", "short"))
    long.dim(0).setname("time")
    short.dim(0).setname("time")
    for index, record in enumerate(VALUES.astype("i2")):
        long[index] = record
        short[index // 2] = record
    file.end()
    np.testing.assert_array_equal(read(tabgrid, "long"), VALUES)
    np.testing.assert_array_equal(read(tabgrid, "short"), VALUES[1::2])


def test_names_scales_attributes_and_fills(tabgrid, file):
    file.title = "test"
    data = file.create("t", SDC.INT16, (2, 3))
    data.setfillvalue(-7)
    data.attr("range").set(SDC.FLOAT32, [0.5, 2])
    data.dim(0).setname("row")
    data.dim(1).setname("lon")
    data.dim(1).setscale(SDC.FLOAT64, [1, 2, 4])
    unwritten = {dtype: file.create(dtype, code, (2,)) for dtype, code in TYPES.items()}
    defaults = {dtype: data.get() for dtype, data in unwritten.items()}
    file.end()
    root = tabgrid.json("info in.hdf")["root"]
    (t,) = (variable for variable in root["variables"] if variable["name"] == "t")
    assert (root["attributes"], t["dimensions"]) == ({"title": "test"}, ["row", "lon"])
    assert t["attributes"] == {"_FillValue": -7, "range": [0.5, 2]}
    assert read(tabgrid, "lon").tolist() == [1, 2, 4]
    assert read(tabgrid, "t").tolist() == [[-7] * 3] * 2
    for dtype, values in defaults.items():
        np.testing.assert_array_equal(read(tabgrid, dtype), values)


def test_a_cut_file_is_refused(tabgrid, file):
    file.create("t", SDC.INT16, VALUES.shape)[:] = VALUES.astype("i2")
    file.end()
    os.truncate("in.hdf", os.path.getsize("in.hdf") // 2)
    assert "cut short" in tabgrid.refuses("convert in.hdf out.npy")


def test_a_calibration_is_decoded_only_once_its_meaning_is_given(tabgrid, file):
    data = file.create("t", SDC.INT16, (2,))
    data[:] = np.array([10, 14], "i2")
    data.setcal(0.5, 0, 10, 0, SDC.INT16)
    file.end()
    assert "--in-opt packing=hdf4" in tabgrid.refuses("stats in.hdf")
    assert read(tabgrid, "t", "--decode --in-opt packing=hdf4").tolist() == [0, 2]
    assert read(tabgrid, "t", "--decode --in-opt packing=cf").tolist() == [15, 17]
    assert read(tabgrid, "t").tolist() == [10, 14]
    tabgrid("convert in.hdf copy.nc")
    tabgrid("diff in.hdf copy.nc")
