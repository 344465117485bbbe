"""HDF5 files that h5py writes and reads."""

from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

# Importing netCDF4 puts its own Blosc on the plugin path, which does not work with h5py's libhdf5.
hdf5plugin.register(force=True)

CUBE = (np.arange(7 * 9 * 5) * 37 % 101).astype("f4").reshape(7, 9, 5)
RECORD = np.dtype([("id", ">i2"), ("xy", "f8", (2,)), ("tag", "S3"), ("inner", [("ok", "?"), ("z", "c8")])], align=True)


def through_npy(tabgrid, name, flags=""):
    tabgrid(f"convert in.h5 out.npy --vars {name} --overwrite {flags}")
    return np.load("out.npy")


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"chunks": (2, 4, 5), "compression": "gzip", "shuffle": True, "fletcher32": True},
        {"chunks": (2, 4, 5), "compression": "lzf"},
        {"chunks": (4, 4, 4), "compression": "szip"},
        {"chunks": (2, 4, 5), "scaleoffset": 2, **hdf5plugin.Zstd()},
        {"chunks": (2, 4, 5), **hdf5plugin.Blosc()},
        {"chunks": (2, 4, 5), **hdf5plugin.Bitshuffle()},
        {"chunks": (2, 4, 2), "maxshape": (7, None, 5)},
        {"chunks": (2, 4, 2), "maxshape": (None, None, 8)},
    ],
)
@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_every_layout_gives_the_same_slice(tabgrid, layout, libver):
    with h5py.File("in.h5", "w", libver=libver, userblock_size=8192) as file:
        file.create_dataset("cube", data=CUBE, **layout)
    assert_array_equal(through_npy(tabgrid, "cube", "--slice 1:6,3:,1:4"), CUBE[1:6, 3:, 1:4])


@pytest.mark.parametrize("coding", [("nn", 8), ("nn", 10), ("nn", 32), ("ec", 16)])
@pytest.mark.parametrize("dtype", ["u1", "<i2", ">u2", ">i4", "f8"])
def test_szip_is_decoded_at_every_level_of_noise(tabgrid, dtype, coding):
    chance, size = np.geomspace(1e-4, 50, 40)[:, None], np.geomspace(1, 3000, 40)[:, None] ** 2 // 500 + 2
    random = np.random.default_rng(1)
    steps = (random.random((40, 1500)) < chance) * random.integers(0, size, (40, 1500))
    values = np.vstack([steps, steps.cumsum(axis=1), -steps]).astype(dtype)
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(40, 1100), compression="szip", compression_opts=coding)
    assert_array_equal(through_npy(tabgrid, "x"), values)


@pytest.mark.parametrize("chunks", [None, (2,)])
def test_cells_never_written_are_the_fill_value(tabgrid, chunks):
    with h5py.File("in.h5", "w", userblock_size=512) as file:
        file.create_dataset("x", (5,), ">i4", chunks=chunks, fillvalue=-7)
    assert through_npy(tabgrid, "x").tolist() == [-7] * 5


@pytest.mark.parametrize("codec", ["none", "gzip:6", "zstd", "lz4", "blosc-lz4", "blosc-zstd"])
def test_h5py_reads_each_codec(tabgrid, codec):
    np.save("cube.npy", CUBE)
    tabgrid(f"convert cube.npy out.h5 --chunks 3,4,5 --compression {codec}")
    with h5py.File("out.h5") as file:
        (dataset,) = file.values()
        assert dataset.chunks == (3, 4, 5)
        assert_array_equal(dataset, CUBE)


def test_a_copy_keeps_types_values_and_attribute_order(tabgrid):
    samples = {
        "record": np.array([(1, [2, 3], b"ab", (True, 1 + 2j))] * 3, RECORD),
        "half": np.array([0.5, -np.inf], ">f2"),
        "enum": np.array([0, 7], h5py.enum_dtype({"off": 0, "on": 7}, ">u2")),
        "opaque": np.array([b"\x00\x01\x02"], "V3"),
        "text": np.array([["é", ""], ["b", "c" * 100_000]], h5py.string_dtype()),
        "mixed": np.array([(1, "a"), (2, "bc")], [("n", "i1"), ("s", h5py.string_dtype())]),
    }
    with h5py.File("in.h5", "w", track_order=True) as file:
        for name, values in samples.items():
            file[name] = file.attrs[name] = values
        file["nothing"] = file.attrs["nothing"] = h5py.Empty("f4")
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i2"))[1] = [4, 5, 6]
    tabgrid("convert in.h5 out.h5")
    with h5py.File("out.h5") as file:
        assert list(file.attrs) == [*samples, "nothing"]
        for name, values in samples.items():
            assert (file[name].dtype, file[name].dtype.metadata) == (values.dtype, values.dtype.metadata)
        with h5py.File("in.h5") as source:
            for name in samples:
                assert_array_equal(file[name][:], source[name][:])
                assert_array_equal(file.attrs[name], source.attrs[name])
        assert file["nothing"][()] == file.attrs["nothing"] == h5py.Empty("f4")
        assert [row.tolist() for row in file["ragged"]] == [[], [4, 5, 6]]


def test_an_array_type_becomes_dimensions_where_the_format_has_no_such_type(tabgrid):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("x", (7,), np.dtype(("f4", (9, 5))))[...] = CUBE
    assert_array_equal(through_npy(tabgrid, "x"), CUBE)
    tabgrid("convert in.h5 out.nc")
    assert_array_equal(xr.load_dataset("out.nc")["x"], CUBE)


def test_unusual_numbers_are_widened_and_never_rounded_unasked(tabgrid):
    with h5py.File("in.h5", "w") as file:
        twelve_bits = h5py.h5t.STD_I16BE.copy()
        twelve_bits.set_precision(12)
        h5py.h5d.create(file.id, b"odd", twelve_bits, h5py.h5s.create_simple((2,)))
        file["odd"][:] = [-2048, 2047]
        file["exact"] = np.array([1.5, -1e300], np.longdouble)
        file["third"] = np.array([1], np.longdouble) / 3
    assert through_npy(tabgrid, "odd").tolist() == [-2048, 2047]
    assert through_npy(tabgrid, "exact").tolist() == [1.5, -1e300]
    assert "more precise than float64" in tabgrid.refuses("convert in.h5 third.npy --vars third")
    assert through_npy(tabgrid, "third", "--in-opt wide_floats=round").tolist() == [1 / 3]


def test_links_cycles_and_references_survive_a_copy(tabgrid):
    with h5py.File("in.h5", "w") as file:
        file["a/cube"] = CUBE
        file["a/up"], file["same"] = file["/"], file["a/cube"]
        file["soft"], file["dangling"] = h5py.SoftLink("a/cube"), h5py.SoftLink("/nowhere")
        file["regions"] = np.array([file["a/cube"].regionref[1:3, 0, ::4]], h5py.regionref_dtype)
        file.attrs["home"] = file["a"].ref
    tabgrid("convert in.h5 out.h5")
    with h5py.File("out.h5") as file:
        assert file["same"] == file["a/cube"] == file["soft"] == file["a/up/a/cube"]
        assert file.get("dangling", getlink=True).path == "/nowhere"
        assert file[file.attrs["home"]] == file["a"]
        assert_array_equal(file["same"][file["regions"][0]].ravel(), CUBE[1:3, 0, ::4].ravel())


def test_other_files_are_read_only_below_the_files_folder(tabgrid):
    Path("data/parts").mkdir(parents=True)
    for path in ("outside.h5", "data/parts/inside.h5"):
        with h5py.File(path, "w") as file:
            file["x"] = [1, 2, 3]
    np.array([4, 5, 6]).tofile("data/parts/flat")
    with h5py.File("data/in.h5", "w") as file:
        for name, source in {"near": "parts/inside.h5", "far": "../outside.h5", "lost": "lost.h5"}.items():
            file[f"link_{name}"] = h5py.ExternalLink(source, "/x")
            layout = h5py.VirtualLayout((3,), "i8")
            layout[:] = h5py.VirtualSource(source, "x", (3,))
            file.create_virtual_dataset(f"virtual_{name}", layout)
        file.create_dataset("flat_near", (3,), "i8", external="parts/flat")
        file.create_dataset("flat_far", (3,), "i8", external="../outside.h5")
    for name, values in {"link_near": [1, 2, 3], "virtual_near": [1, 2, 3], "flat_near": [4, 5, 6]}.items():
        tabgrid(f"convert data/in.h5 {name}.npy --vars {name}")
        assert np.load(f"{name}.npy").tolist() == values
    for name in ("virtual_far", "virtual_lost", "flat_far"):
        assert "own folder" in tabgrid.refuses(f"convert data/in.h5 out.npy --vars {name}")
    assert "link_far" in tabgrid.refuses("convert data/in.h5 out.npy --vars link_far")


def test_coordinates_become_scales_that_h5py_and_xarray_see(tabgrid):
    source = xr.Dataset({"v": (("t", "y"), CUBE[0, :2])}, {"t": [1.0, 2.0], "y": np.arange(5)})
    source.to_netcdf("in.nc", unlimited_dims=["t"])
    tabgrid("convert in.nc out.h5")
    with h5py.File("out.h5") as file:
        assert [(axis.label, axis[0].name) for axis in file["v"].dims] == [("t", "/t"), ("y", "/y")]
        assert file["v"].maxshape == (None, 5)
        assert h5py.h5ds.is_attached(file["v"].id, file["y"].id, 1)
    xr.testing.assert_equal(xr.load_dataset("out.h5", engine="netcdf4"), source)


def test_an_axis_without_a_coordinate_is_only_labelled(tabgrid):
    xr.Dataset({"v": (("t", "y"), CUBE[0, :2])}, {"t": [1.0, 2.0]}).to_netcdf("in.nc")
    tabgrid("convert in.nc out.h5")
    with h5py.File("out.h5") as file:
        assert sorted(file) == ["t", "v"]
    assert_array_equal(xr.load_dataset("out.h5", engine="netcdf4")["v"], CUBE[0, :2])
    variables = tabgrid.json("info out.h5")["root"]["variables"]
    assert {each["name"]: each["dimensions"] for each in variables} == {"t": ["t"], "v": ["t", "y"]}


def write_series(path, start, stop, libver="earliest"):
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("t", data=np.arange(start, stop), maxshape=(None,), chunks=(4,)).make_scale("t")
        layout = {"maxshape": (None, 9, 5), "chunks": (4, 9, 5), "compression": "gzip", "fillvalue": -1}
        file.create_dataset("cube", data=CUBE[start:stop], **layout).dims[0].attach_scale(file["t"])


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_h5py_goes_on_appending_after_an_append(tabgrid, libver):
    write_series("target.h5", 0, 3, libver)
    write_series("new.h5", 3, 5)
    inode = Path("target.h5").stat().st_ino
    tabgrid("append new.h5 target.h5 --dim t")
    assert Path("target.h5").stat().st_ino == inode
    with h5py.File("target.h5", "a") as file:
        file["cube"].resize(7, axis=0)
        file["cube"][6] = CUBE[6]
    with h5py.File("target.h5") as file:
        assert file["t"][:].tolist() == [0, 1, 2, 3, 4]
        assert_array_equal(file["cube"], [*CUBE[:5], np.full((9, 5), -1), CUBE[6]])


def test_a_user_block_survives_an_edit_and_stops_a_rewrite(tabgrid):
    with h5py.File("target.h5", "w", userblock_size=512) as file:
        file.create_dataset("x", data=[1, 2], maxshape=(3,))
    with open("target.h5", "r+b") as raw:
        raw.write(b"signed")
    Path("row.csv").write_text("x\n3\n")
    tabgrid("append row.csv target.h5")
    assert "would lose its user block" in tabgrid.refuses("append row.csv target.h5")
    with h5py.File("target.h5") as file:
        assert (file["x"][:].tolist(), Path("target.h5").read_bytes()[:6]) == ([1, 2, 3], b"signed")


def test_h5py_reads_noisy_floats_that_are_no_larger_than_its_own(tabgrid):
    noisy = (280 + np.random.default_rng(0).normal(size=(300, 500))).astype("f4")
    with h5py.File("in.h5", "w") as file:
        size = file.create_dataset(
            "x", data=noisy, chunks=(300, 500), compression=4, shuffle=True
        ).id.get_storage_size()
    tabgrid("convert in.h5 out.h5 --chunks 150,500")
    with h5py.File("out.h5") as file:
        assert_array_equal(file["x"], noisy)
        assert file["x"].id.get_storage_size() <= size


def test_put_replaces_a_chunk_that_skipped_its_filter(tabgrid):
    with h5py.File("target.h5", "w") as file:
        dataset = file.create_dataset("x", (4,), "i4", chunks=(4,), shuffle=True)
        dataset.id.write_direct_chunk((0,), np.arange(4, dtype="i4").tobytes(), filter_mask=1)
    np.save("patch.npy", np.array([70_000], "i4"))
    tabgrid("put patch.npy target.h5 --vars x --slice 1:2")
    with h5py.File("target.h5") as file:
        assert file["x"][:].tolist() == [0, 70_000, 2, 3]


def test_variables_and_attributes_are_added_in_place(tabgrid):
    write_series("target.h5", 0, 3)
    xr.Dataset({"extra": ("t", [5, 6, 7])}, {"t": [0, 1, 2]}).to_netcdf("extra.nc")
    tabgrid("add extra.nc target.h5")
    tabgrid(f"attr set target.h5 note {'long' * 25_000} --vars cube")
    with h5py.File("target.h5") as file:
        assert file["extra"][:].tolist() == [5, 6, 7]
        assert all(h5py.h5ds.is_attached(file[name].id, file["t"].id, 0) for name in ("cube", "extra"))
        assert file["cube"].attrs["note"] == "long" * 25_000


def test_a_damaged_heap_of_text_is_refused_and_not_walked_for_ever(tabgrid):
    with h5py.File("in.h5", "w") as file:
        file.attrs["note"] = "text"
    data = bytearray(Path("in.h5").read_bytes())
    first_object = data.index(b"GCOL") + 16
    data[first_object : first_object + 16] = bytes(16)
    Path("in.h5").write_bytes(data)
    assert "is damaged" in tabgrid.refuses("info in.h5")


def test_a_damaged_chunk_index_is_never_read_as_fill(tabgrid):
    write_series("in.h5", 0, 7)
    data = Path("in.h5").read_bytes()
    Path("in.h5").write_bytes(data.replace(b"TREE\x01", b"XXXX\x01"))
    assert "libhdf5" in tabgrid.refuses("convert in.h5 out.npy --vars cube")
    Path("in.h5").write_bytes(data[:-9])
    assert "cut short" in tabgrid.refuses("info in.h5")
