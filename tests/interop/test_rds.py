"""RDS against pyreadr."""

import numpy as np
import pandas as pd
import pyreadr
import pytest

FRAME = pd.DataFrame(
    {
        "n": np.arange(30_000, dtype="int32"),
        "x": np.linspace(0, 1, 30_000),
        "word": ["é", "", "two words"] * 10_000,
        "flag": [True, False] * 15_000,
    }
)


@pytest.mark.parametrize("compress", [None, "gzip"])
def test_reads_what_pyreadr_writes(tabgrid, compress):
    frame = FRAME.replace({"word": {"": "a"}})
    pyreadr.write_rds("in.rds", frame, compress=compress)
    tabgrid("convert in.rds out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame)


@pytest.mark.parametrize("flags", ["", "--compression none", "--out-opt version=2"])
def test_pyreadr_reads_a_table(tabgrid, flags):
    frame = FRAME.assign(kind=pd.Categorical(["b", "a"] * 15_000))
    frame.to_parquet("in.parquet", row_group_size=7000)
    tabgrid(f"convert in.parquet out.rds --memory 2MB {flags}")
    pd.testing.assert_frame_equal(pyreadr.read_r("out.rds")[None], frame, check_dtype=False, check_categorical=False)


def test_pyreadr_reads_a_matrix(tabgrid):
    matrix = np.arange(12.0).reshape(3, 4)
    np.save("in.npy", matrix)
    tabgrid("convert in.npy out.rds")
    np.testing.assert_array_equal(pyreadr.read_r("out.rds")[None], matrix)


@pytest.mark.parametrize("suffix", ["rds", "fst"])
def test_a_value_that_r_would_read_as_na_is_refused_or_widened(tabgrid, suffix):
    pd.DataFrame({"n": np.array([1, -(2**31)], "int32")}).to_parquet("in.parquet")
    assert "--types n=int64" in tabgrid.refuses(f"convert in.parquet out.{suffix}")
    tabgrid(f"convert in.parquet out.{suffix} --types n=int64")
    assert tabgrid(f"convert out.{suffix} - --to csv") == "n\n1\n-2147483648\n"


@pytest.mark.parametrize("suffix", ["rds", "fst"])
def test_a_data_frame_takes_more_rows_and_no_region(tabgrid, suffix):
    rows = ["n,at", "1,2020-01-01T01:00:00", "2,2021-01-01T02:00:00"]
    tabgrid(f"convert - out.{suffix} --from csv", stdin=f"{rows[0]}\n{rows[1]}\n")
    tabgrid(f"append - out.{suffix} --from csv", stdin=f"{rows[0]}\n{rows[2]}\n")
    np.save("one.npy", [9])
    cause = {"rds": "takes whole rows", "fst": "has no cells"}[suffix]
    assert cause in tabgrid.refuses(f"put one.npy out.{suffix} --vars n --slice 0:1")
    assert tabgrid(f"convert out.{suffix} - --to csv").splitlines() == rows
