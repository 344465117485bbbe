"""JSON and JSON Lines, against Python's json, pandas and pyarrow."""

import gzip
import json
import math
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq
import pytest

ROWS = [
    {"id": 2**62, "x": 0.1, "ok": True, "name": 'é "q" \\ \n\x01😀', "tags": ["a", None], "at": {"lat": 1.5}},
    {"id": -1, "x": None, "ok": False, "name": "007", "tags": [], "at": None},
]


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_from_python_is_read(tabgrid, indent):
    Path("in.json").write_text(json.dumps(ROWS, indent=indent))
    tabgrid("convert in.json out.parquet")
    assert pq.read_table("out.parquet").to_pylist() == ROWS


def test_python_and_pyarrow_read_ours(tabgrid):
    pq.write_table(pa.Table.from_pylist(ROWS), "in.parquet")
    for name in ["out.json", "out.jsonl", "out.json.gz"]:
        tabgrid(f"convert in.parquet {name}")
    assert json.loads(Path("out.json").read_text()) == ROWS
    assert json.loads(gzip.decompress(Path("out.json.gz").read_bytes())) == ROWS
    assert pyarrow.json.read_json("out.jsonl").to_pylist() == ROWS


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_each_orient_of_pandas_is_read(tabgrid, orient):
    frame = pd.DataFrame({"n": [1, 2, 3], "s": ["a", "b", "c"]})
    frame.to_json("in.json", orient=orient)
    tabgrid("convert in.json out.parquet")
    expected = frame.reset_index() if orient == "table" else frame
    assert pq.read_table("out.parquet").to_pydict() == expected.to_dict("list")


def test_nan_and_the_infinities_reach_pandas(tabgrid):
    pq.write_table(pa.table({"x": [math.inf, -math.inf, math.nan]}), "in.parquet")
    tabgrid("convert in.parquet out.jsonl")
    pd.testing.assert_frame_equal(pd.read_json("out.jsonl", lines=True), pd.read_parquet("in.parquet"))


def test_a_late_key_and_a_late_fraction_are_kept(tabgrid):
    Path("in.jsonl").write_text('{"n": 1}\n' * 300_000 + '{"late": "x", "n": 2.5}\n')
    tabgrid("convert in.jsonl out.parquet")
    assert pq.read_table("out.parquet").slice(299_999).to_pylist() == [{"n": 1, "late": None}, {"n": 2.5, "late": "x"}]


def test_lines_are_appended_as_typed(tabgrid):
    Path("log.jsonl").write_text('{"n": 1, "x": 1.50}')
    Path("new.jsonl").write_text('{"n":2,"x":3.10}\n')
    tabgrid("append new.jsonl log.jsonl")
    assert Path("log.jsonl").read_text() == '{"n": 1, "x": 1.50}\n{"n":2,"x":3.10}\n'


def test_dedup_ignores_key_order_and_spacing(tabgrid):
    first, other = '{"a": 1, "b": {"x": "é", "y": [1]}}\n', '{"a": "1", "b": {"x": "é", "y": [1]}}\n'
    Path("in.jsonl").write_text(first + '{"b":{"y":[ 1 ],"x":"\\u00e9"},"a":1}\n' + other)
    tabgrid("dedup in.jsonl out.jsonl")
    assert Path("out.jsonl").read_text() == first + other


def test_rows_of_files_with_other_types_stay_as_typed(tabgrid):
    Path("1.jsonl").write_text('{"x":1,"y":7}\n')
    Path("2.jsonl").write_text('{"x":2.50,"y":"a"}\n')
    assert tabgrid("convert 1.jsonl 2.jsonl - --to jsonl") == '{"x":1,"y":7}\n{"x":2.50,"y":"a"}\n'
    assert tabgrid("convert 2.jsonl - --to jsonl --types x=string") == '{"x":"2.50","y":"a"}\n'
