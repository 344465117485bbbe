"""Zarr stores, against zarr-python and xarray."""

import json
import shutil
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, ShardingCodec, TransposeCodec, ZstdCodec

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
both_versions = pytest.mark.parametrize("version", [2, 3])

CUBE = np.arange(7 * 9 * 5, dtype="i4").reshape(7, 9, 5)
WORDS = np.array([["a", "", "é😀"], ["longer", "b", "c"], ["d", "e", "f"]], dtype="T")
TYPES = {
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3), "u2"),
    "half": CUBE.astype("f2"),
    "complex": CUBE * (1 + 2j),
    "bool": CUBE % 3 == 0,
    "bytes": np.array([b"ab", b"", b"\xff"]),
    "utf32": np.array(["é", "", "longer"]),
    "text": WORDS,
    "times": np.array(["2020-01-02T03", "NaT", "1900-01-01"], "M8[s]"),
    "spans": np.array([5, -7, 0], "m8[10ms]"),
    "records": np.array([(1, 2.5), (3, 4.5), (5, 6.5)], [("a", "i2"), ("b", "f8")]),
}


def v2(*filters, compressor=None, **more):
    return {"zarr_format": 2, "filters": filters or None, "compressors": compressor, **more}


WRITABLE = {
    "fortran": v2(compressor=numcodecs.Blosc("zstd", shuffle=2), order="F"),
    "slashes": v2(compressor=numcodecs.GZip(), chunk_key_encoding={"name": "v2", "separator": "/"}),
    "shuffle": v2(numcodecs.Shuffle(4), compressor=numcodecs.Zlib()),
    "lz4": v2(compressor=numcodecs.LZ4()),
    "bz2": v2(compressor=numcodecs.BZ2()),
    "sums": v2(numcodecs.CRC32(), numcodecs.Adler32(), numcodecs.Fletcher32()),
    "big": {"serializer": BytesCodec(endian="big"), "compressors": [GzipCodec(), Crc32cCodec()]},
    "transposed": {"filters": [TransposeCodec(order=(1, 2, 0))], "compressors": ZstdCodec(checksum=True)},
    "sharded": {"shards": (4, 8, 3), "compressors": BloscCodec()},
    "index first": {"shards": {"shape": (4, 4, 6), "index_location": "start"}},
    "nested": {"shards": (4, 8, 3), "serializer": ShardingCodec(chunk_shape=(1, 2, 3)), "compressors": None},
}
ONLY_READ = {
    "delta": v2(numcodecs.Delta("<i4", "<i2"), compressor=numcodecs.LZMA()),
    "astype": v2(numcodecs.AsType("<f8", "<i4")),
    "scaled": v2(numcodecs.FixedScaleOffset(100, 0.3, "<i4", "<i2")),
}
CODECS = WRITABLE | ONLY_READ


def weather(days):
    temp = (np.arange(12, dtype="f4").reshape(3, 4) + np.array(days, "f4")[:, None, None]) / 4
    temp[:, 0, 1] = np.nan
    variables = {
        "temp": (("time", "y", "x"), temp, {"units": "K", "actual_range": [np.nan, np.inf]}),
        "rain": (("time", "y", "x"), temp.astype("f8")),
        "count": ("time", np.array(days, "i2")),
        "note": ("time", np.array([f"day {day}" for day in days], object)),
        "height": 2.0,
    }
    time = np.datetime64("2020-01-01", "ns") + np.array(days, "m8[D]")
    dataset = xr.Dataset(variables, {"time": time, "x": [0.0, 1.0, 2.0, 3.0]}, {"title": "demo"})
    dataset["rain"].encoding = {"dtype": "i2", "scale_factor": 0.25, "_FillValue": -9}
    dataset["time"].encoding = {"units": "days since 2020-01-01"}
    return dataset


def assert_holds(store, expected):
    for consolidated in (True, False):
        found = xr.open_zarr(store, consolidated=consolidated, chunks=None)
        xr.testing.assert_equal(found, expected)
        assert expected.attrs.items() <= found.attrs.items()


@both_versions
@pytest.mark.parametrize("target", [2, 3])
def test_every_type_comes_back(tabgrid, version, target):
    group = zarr.open_group("in.zarr", mode="w", zarr_format=version).create_group("inner")
    for name, values in TYPES.items():
        group.create_array(name, data=values, chunks=(2,) * values.ndim)
    tabgrid(f"convert in.zarr out.zarr --out-opt version={target}")
    found = zarr.open_group("out.zarr", mode="r", zarr_format=target, use_consolidated=True)
    for name, values in TYPES.items():
        assert_array_equal(found["inner"][name][...], values, strict=True)


@pytest.mark.parametrize("name", CODECS)
def test_every_codec_is_read(tabgrid, name):
    array = zarr.create_array("in.zarr", shape=CUBE.shape, dtype="i4", chunks=(2, 4, 3), fill_value=7, **CODECS[name])
    array[:4] = CUBE[:4]
    tabgrid("convert in.zarr out.npy --slice 1:,3:,1:")
    assert_array_equal(np.load("out.npy"), array[1:, 3:, 1:])


@pytest.mark.parametrize("name", CODECS)
def test_edits_keep_the_values_around_them(tabgrid, name):
    zarr.open_group("target.zarr", mode="w", zarr_format=CODECS[name].get("zarr_format", 3))
    array = zarr.create_array("target.zarr", name="data", data=CUBE, chunks=(2, 4, 3), **CODECS[name])
    before, expected = array.metadata.to_dict(), np.concatenate([array[:], CUBE])
    expected[5:9, 3, 2:4] = [-1, -2]
    np.save("more.npy", CUBE)
    np.save("patch.npy", np.array([-1, -2]))
    tabgrid("append more.npy target.zarr")
    tabgrid("put patch.npy target.zarr --vars data --slice 5:9,3,2:4")
    found = zarr.open_array("target.zarr/data")
    assert_array_equal(found[:], expected)
    assert name in ONLY_READ or found.metadata.to_dict() == before | {"shape": expected.shape}


def test_text_in_fortran_order_and_packed_bits(tabgrid):
    group = zarr.open_group("in.zarr", mode="w", zarr_format=2)
    group.create_array("text", data=WORDS, chunks=(2, 3), order="F")
    group.create_array("bits", data=TYPES["bool"], filters=[numcodecs.PackBits()])
    tabgrid("convert in.zarr out.zarr")
    assert_array_equal(zarr.open_array("out.zarr/text")[:], group["text"][:])
    assert_array_equal(zarr.open_array("out.zarr/bits")[:], TYPES["bool"])


@both_versions
@pytest.mark.parametrize("target", [2, 3])
def test_xarray_sees_the_same_dataset(tabgrid, version, target):
    weather(range(5)).to_zarr("in.zarr", zarr_format=version)
    tabgrid(f"convert in.zarr out.zarr --out-opt version={target} --chunks time=2")
    assert_holds("out.zarr", weather(range(5)))
    assert_array_equal(xr.open_zarr("out.zarr")["temp"].attrs["actual_range"], [np.nan, np.inf])
    stats = tabgrid.json("stats out.zarr")
    assert (stats["rain"]["nulls"], stats["count"]["nulls"]) == (5, 0)


@both_versions
def test_xarray_opens_a_table_with_gaps(tabgrid, version):
    Path("in.csv").write_text("z,name,a\n0,x,1.5\n,,\n2,y,0\n")
    tabgrid(f"convert in.csv out.zarr --out-opt version={version}")
    assert_array_equal(xr.open_zarr("out.zarr")["z"], [0, np.nan, 2])
    assert tabgrid("convert out.zarr - --to csv").splitlines()[:3] == ["z,name,a", "0,x,1.5", ",,"]


@pytest.mark.parametrize("shards", ["dim_0=4,dim_1=7", "4,8,3", "400B"])
def test_shards_are_written(tabgrid, shards):
    np.save("in.npy", CUBE)
    tabgrid(f"convert in.npy out.zarr --chunks 2,4,3 --out-opt shards={shards}")
    found = zarr.open_array("out.zarr/data")
    assert (found.chunks, found.shards) == ((2, 4, 3), (2, 8, 6) if shards == "400B" else (4, 8, 3))
    assert_array_equal(found[:], CUBE)


@both_versions
def test_zip_archives_are_read_and_written(tabgrid, version):
    weather(range(3)).to_zarr("in.zarr", zarr_format=version)
    shutil.make_archive("in", "zip", base_dir="in.zarr")
    tabgrid(f"convert in.zip out.zarr.zip --to zarr --out-opt version={version}")
    assert_holds(zarr.storage.ZipStore("out.zarr.zip"), weather(range(3)))


@both_versions
def test_xarray_and_tabgrid_take_turns_to_edit(tabgrid, version):
    weather(range(3)).to_zarr("target.zarr", zarr_format=version, encoding={"temp": {"chunks": (2, 2, 4)}})
    weather(range(3, 6)).to_zarr("more.zarr")
    tabgrid("append more.zarr target.zarr --dim time")
    weather(range(6, 8)).to_zarr("target.zarr", append_dim="time")
    xr.Dataset({"wind": ("x", np.arange(4.0))}).to_zarr("wind.zarr")
    tabgrid("add wind.zarr target.zarr")
    tabgrid("attr set target.zarr note calibrated")
    assert_holds("target.zarr", weather(range(8)).assign(wind=("x", np.arange(4.0))).assign_attrs(note="calibrated"))
    assert "consolidated" in tabgrid.refuses("attr set target.zarr/temp note hidden")


@both_versions
def test_a_created_array_reads_as_its_fill(tabgrid, version):
    tabgrid(f"create new.zarr --vars level --shape x=4 --dtype int16 --fill 7 --out-opt version={version}")
    assert zarr.open_array("new.zarr/level")[:].tolist() == [7] * 4


def test_stale_consolidated_metadata_hides_nothing(tabgrid):
    array = zarr.open_group("in.zarr", mode="w").create_array("a", data=np.arange(3))
    zarr.consolidate_metadata("in.zarr")
    array.append(np.arange(3, 5))
    tabgrid("convert in.zarr out.npy")
    assert np.load("out.npy").tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("codecs", [{"compressors": None}, {}, {"shards": (4, 9, 5)}])
@pytest.mark.parametrize("length", [0, 40])
def test_a_cut_chunk_is_named(tabgrid, codecs, length):
    zarr.create_array("in.zarr", data=CUBE, chunks=(2, 9, 5), **codecs)
    chunk = Path("in.zarr/c/0/0/0")
    chunk.write_bytes(chunk.read_bytes()[:length])
    for output in ("out.npy", "out.zarr"):
        assert "chunk [0, 0, 0]" in tabgrid.refuses(f"convert in.zarr {output}")


def test_an_unknown_codec_spoils_only_its_array(tabgrid):
    group = zarr.open_group("in.zarr", mode="w")
    for name in ("good", "odd"):
        group.create_array(name, data=CUBE)
    document = json.loads(Path("in.zarr/odd/zarr.json").read_text())
    Path("in.zarr/odd/zarr.json").write_text(json.dumps(document | {"codecs": [{"name": "unheard-of"}]}))
    assert "unheard-of" in tabgrid.refuses("convert in.zarr out.zarr")
    tabgrid("convert in.zarr out.npy --vars good")
    assert_array_equal(np.load("out.npy"), CUBE)


@pytest.mark.parametrize("name", ["..", "../up", "zarr.json"])
def test_a_name_stays_inside_the_store(tabgrid, name):
    Path("in.csv").write_text(f"a,{name}\n1,2\n")
    assert "--rename" in tabgrid.refuses("convert in.csv out.zarr")


def test_unwritten_times_with_no_fill_value_are_missing(tabgrid):
    array = zarr.create_array("in.zarr", shape=(4,), chunks=(2,), dtype="M8[s]", fill_value=None, zarr_format=2)
    array[:2] = TYPES["times"][::2]
    tabgrid("convert in.zarr out.npy")
    assert_array_equal(np.load("out.npy"), array[:])


def test_a_bare_array_stays_one_when_it_is_rewritten(tabgrid):
    zarr.create_array("target.zarr", data=CUBE, attributes={"units": "m"}, **ONLY_READ["delta"])
    np.save("more.npy", CUBE)
    tabgrid("append more.npy target.zarr")
    found = zarr.open_array("target.zarr", zarr_format=2)
    assert_array_equal(found[:], np.concatenate([CUBE, CUBE]))
    assert found.attrs["units"] == "m"


def test_showing_a_long_array_reads_only_its_start(tabgrid):
    array = zarr.create_array("in.zarr", shape=(10_000,), chunks=(5,), dtype="i4")
    array[:10] = 12345
    Path("in.zarr/c/1").write_bytes(b"damaged")
    assert tabgrid("show in.zarr --head 3").count("12345") == 3
