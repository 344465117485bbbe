"""`tabgrid join`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def tables(tabgrid):
    Path("left.csv").write_text('id,x\n1,1.50\n2,"a,b"\n,gap\n')
    Path("right.csv").write_text("x;key\n7.10;1.0\np,q;3\nnone;\n")


@pytest.mark.usefixtures("tables")
@pytest.mark.parametrize(
    ("how", "rows"),
    [
        ("inner", ["id,x,x_right", "1,1.50,7.10"]),
        ("left", ["id,x,x_right", "1,1.50,7.10", '2,"a,b",', ",gap,"]),
        ("right", ["id,x,x_right", "1,1.50,7.10", '3,,"p,q"', ",,none"]),
        ("full", ["id,x,x_right", "1,1.50,7.10", '2,"a,b",', ",gap,", '3,,"p,q"', ",,none"]),
        ("semi", ["id,x", "1,1.50"]),
        ("anti", ["id,x", '2,"a,b"', ",gap"]),
    ],
)
def test_each_kind_keeps_text_as_typed_and_counts_matches(tabgrid, how, rows):
    done = tabgrid.run(f"join left.csv right.csv - --on id=key --how {how}")
    assert done.stdout.splitlines() == rows
    assert "left: 1 row matched, 2 rows unmatched" in done.stderr
    assert "right: 1 row matched, 2 rows unmatched" in done.stderr


@pytest.mark.usefixtures("tables")
def test_columns_are_chosen_in_the_result(tabgrid):
    assert tabgrid("join left.csv right.csv - --on id=key --suffix 2 --columns x2,id") == "x2,id\n7.10,1\n"


def test_json_lines_gain_members(tabgrid):
    Path("left.jsonl").write_text('{"id": 1, "x": 1.50}\n{"id": 2}\n')
    Path("right.csv").write_text("id,town\n1,Oslo\n")
    rows = tabgrid("join left.jsonl right.csv - --on id --how left").splitlines()
    assert [json.loads(row) for row in rows] == [{"id": 1, "x": 1.5, "town": "Oslo"}, {"id": 2, "town": None}]


@pytest.mark.parametrize("how", ["left", "full"])
def test_codes_match_where_only_one_file_has_leading_zeros(tabgrid, how):
    Path("left.csv").write_text("zip,n\n60601,1\n2139,2\n")
    Path("right.csv").write_text("zip,town\n02139,Cambridge\n60601,Chicago\n")
    tabgrid(f"join left.csv right.csv out.parquet --on zip --how {how}")
    found = pq.read_table("out.parquet").to_pydict()
    assert found["town"][:2] == ["Chicago", None]
    assert found["zip"] == ([60601, 2139] if how == "left" else ["60601", "2139", "02139"])


def test_keys_of_other_types_match_exactly_or_are_refused(tabgrid):
    pq.write_table(pa.table({"id": [-1, 2**53 + 1]}), "signed.parquet")
    pq.write_table(pa.table({"id": pa.array([2**64 - 1, 2**53 + 1], pa.uint64())}), "unsigned.parquet")
    pq.write_table(pa.table({"id": [2.0**53]}), "float.parquet")
    pq.write_table(pa.table({"id": ["-1"]}), "text.parquet")
    assert tabgrid("join signed.parquet unsigned.parquet - --to csv --on id") == f"id\n{2**53 + 1}\n"
    assert "does not fit float64" in tabgrid.refuses("join signed.parquet float.parquet out.csv --on id")
    assert "--types id=" in tabgrid.refuses("join signed.parquet text.parquet out.csv --on id")
    assert tabgrid("join signed.parquet text.parquet - --to csv --on id --types id=int64") == "id\n-1\n"


def test_one_key_may_hold_half_of_the_rows_past_the_budget(tabgrid):
    left = pd.DataFrame({"id": np.arange(20_000), "a": np.arange(20_000) * 2})
    right = pd.DataFrame({"id": np.where(np.arange(60_000) % 2, 7, np.arange(60_000)), "b": np.arange(60_000)})
    left.to_csv("left.csv", index=False)
    right.to_csv("right.csv", index=False)
    tabgrid("join left.csv right.csv out.csv --on id --how full --memory 600KB")
    found, expected = pd.read_csv("out.csv"), left.merge(right, "outer", "id")
    pd.testing.assert_frame_equal(*(it.sort_values(["id", "b"], ignore_index=True) for it in (found, expected)))
