"""`tabgrid put`, into what `create` and other tools make."""

from pathlib import Path

import h5py
import numpy as np
import pytest

GRIDS = ["t.nc", "t.zarr", "t.h5"]


@pytest.mark.parametrize("name", GRIDS)
def test_put_leaves_another_groups_dimension_of_the_same_name(tabgrid, name):
    for group in "ab":
        tabgrid(f"create {name} --vars {group}/v --shape time=0 --dtype float32")
    np.save("row.npy", [1, 2, 3])
    tabgrid(f"put row.npy {name} --vars a/v --slice 0:3")
    counts = {path: it["count"] + it["nulls"] for path, it in tabgrid.json(f"stats {name}").items()}
    assert counts == {"a/v": 3, "b/v": 0}


@pytest.mark.parametrize("name", GRIDS)
def test_an_empty_variable_is_filled_region_by_region(tabgrid, as_xarray, name):
    tabgrid(f"create {name} --vars v --shape time=0,x=3 --dtype int16 --fill -9")
    tabgrid(f"create {name} --vars w --shape time --dtype float32 --fill NaN")
    np.save("row.npy", [1, 2, 3])
    np.save("one.npy", 7)
    tabgrid(f"put row.npy {name} --vars v --slice 1:3")
    tabgrid(f"put one.npy {name} --vars v --slice time=-1,x=1:")
    found = as_xarray(name)
    np.testing.assert_array_equal(found["v"], [[np.nan] * 3, [1, 2, 3], [1, 7, 7]])
    assert found["w"].isnull().all() and found["w"].size == 3
    assert "do not broadcast" in tabgrid.refuses(f"put row.npy {name} --vars v --slice 0,:2")


@pytest.mark.parametrize(("name", "text"), [("m.csv", "a,b\n0.1,2\n3,4\n"), ("m.txt", "0.1 2\n3 4\n")])
def test_a_matrix_of_text_is_put_into_float32(tabgrid, name, text):
    np.save("t.npy", np.zeros((3, 2), "f4"))
    Path(name).write_text(text)
    tabgrid(f"put {name} t.npy --slice 1:")
    np.testing.assert_array_equal(np.load("t.npy"), np.array([[0, 0], [0.1, 2], [3, 4]], "f4"))


@pytest.mark.parametrize("name", GRIDS)
def test_put_stays_inside_its_group(tabgrid, name):
    np.save("row.npy", [1, 2, 3])
    tabgrid(f"create {name} --vars a/v --shape x=3 --dtype int8 --fill 0")
    assert "no group is named `b`" in tabgrid.refuses(f"put row.npy {name} --group b")
    tabgrid(f"create {name} --vars b/v --shape x=3 --dtype int8 --fill 0")
    tabgrid(f"put row.npy {name} --group /b/")
    assert {path: it["count"] for path, it in tabgrid.json(f"stats {name}").items()} == {"a/v": 0, "b/v": 3}


def test_put_takes_the_input_at_the_same_path_before_one_of_the_same_name(tabgrid):
    with h5py.File("t.h5", "w") as target, h5py.File("new.h5", "w") as new:
        target["b/v"], new["a/v"], new["b/v"] = [0], [1], [2]
        target.create_group("empty")
    assert "the group `empty` has no variables" in tabgrid.refuses("put new.h5 t.h5 --group empty")
    tabgrid("put new.h5 t.h5 --group b")
    with h5py.File("t.h5") as file:
        assert file["b/v"][:].tolist() == [2]
