"""`tabgrid shrink`."""

from pathlib import Path

import fastparquet
import numpy as np
import pandas as pd
import pytest
import xarray as xr


@pytest.fixture
def frame(tabgrid):
    rows = np.arange(3000)
    columns = {"byte": rows % 256, "signed": rows - 129, "eighths": rows / 8, "tenths": rows / 10}
    frame = pd.DataFrame(columns | {"shift": np.array(["late", "early"])[rows % 2], "id": [f"t{n}" for n in rows]})
    frame.to_parquet("in.parquet")
    return frame


@pytest.mark.parametrize("memory", ["100KB", "1GB"])
def test_pandas_loads_the_small_types_with_the_same_values(tabgrid, frame, memory):
    tabgrid(f"shrink in.parquet out.parquet --memory {memory}")
    found = pd.read_parquet("out.parquet")
    assert [str(it) for it in found.dtypes[:5]] == ["uint8", "int16", "float32", "float64", "category"]
    assert found["id"].dtype == frame["id"].dtype
    pd.testing.assert_frame_equal(found.astype(frame.dtypes), frame, check_exact=True)


@pytest.mark.parametrize("memory", ["120MB", "2GB"])
def test_very_many_texts_keep_their_rows_as_categories_or_as_text(tabgrid, memory):
    rng, rows = np.random.default_rng(3), np.arange(700_000)
    columns = {
        "many": rng.integers(80_000, size=len(rows)),
        "too many late": np.where(rows < 400_000, rows % 7, rows),
        "short": rng.integers(10, size=len(rows)),
    }
    frame = pd.DataFrame(columns).astype(str).mask(rng.random((len(rows), 3)) < 0.1)
    frame["many"] = "a label of some length " + frame["many"]
    frame["long"] = frame["short"] * 60
    frame["long, too many late"] = "x" * 60 + frame["too many late"]
    frame.to_parquet("in.parquet", row_group_size=100_000)
    tabgrid(f"shrink in.parquet out.parquet --memory {memory}")
    found = pd.read_parquet("out.parquet")
    assert [it == "category" for it in found.dtypes] == [memory == "2GB", False, True, True, False]
    pd.testing.assert_frame_equal(found.astype(frame.dtypes), frame)
    labels = fastparquet.ParquetFile("out.parquet").to_pandas(["many"])["many"]
    assert labels.dropna().tolist() == frame["many"].dropna().tolist()


@pytest.mark.usefixtures("frame")
def test_the_report_gives_memory_before_and_after(tabgrid):
    before, after = {"dtype": "int64", "bytes": 24_000}, {"dtype": "uint8", "bytes": 3000}
    assert tabgrid.json("shrink in.parquet")["variables"][0] == {"name": "byte", "before": before, "after": after}


@pytest.mark.usefixtures("frame")
def test_a_format_without_types_is_refused(tabgrid):
    assert "records no types" in tabgrid.refuses("shrink in.parquet out.csv")


def test_in_place_all_files_get_the_same_types(tabgrid):
    Path("parts").mkdir()
    for name, value in [("a", 1), ("b", 1000)]:
        pd.DataFrame({"n": [value] * 50, "word": [name * 9] * 50}).to_parquet(f"parts/{name}.parquet")
    tabgrid("shrink parts --in-place")
    assert [str(it) for it in pd.read_parquet("parts/a.parquet").dtypes] == ["int16", "category"]
    assert pd.read_parquet("parts").iloc[[0, -1]].values.tolist() == [[1, "a" * 9], [1000, "b" * 9]]


def test_a_grid_stays_a_grid_and_no_value_becomes_a_fill(tabgrid):
    values = {"count": [[0, 65_535]], "level": [[0.5, np.nan]], "flag": [[0, 1]]}
    grid = xr.Dataset({name: (("y", "x"), cells) for name, cells in values.items()})
    grid.to_netcdf("in.nc", encoding={"flag": {"_FillValue": -999}})
    tabgrid("shrink in.nc out.nc")
    with xr.open_dataset("out.nc") as found:
        assert [str(found[name].encoding["dtype"]) for name in values] == ["int32", "float32", "int16"]
        xr.testing.assert_equal(found, grid)
