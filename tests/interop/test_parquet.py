"""Parquet, beside pyarrow, fastparquet, DuckDB and Polars."""

import datetime as dt
import decimal
import json
from pathlib import Path

import duckdb
import fastparquet
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

READERS = {
    "pyarrow": lambda path: pq.read_table(path, page_checksum_verification=True),
    "duckdb": lambda path: pa.table(duckdb.read_parquet(path)),
    "polars": lambda path: pl.read_parquet(path).to_arrow(),
    "fastparquet": lambda path: pa.Table.from_pandas(fastparquet.ParquetFile(path).to_pandas(index=False)),
}
WRITERS = {
    "pyarrow": lambda rows, path: pq.write_table(rows, path, write_page_index=True),
    "spark": lambda rows, path: pq.write_table(rows, path, flavor="spark", store_schema=False, compression="brotli"),
    "duckdb": lambda rows, path: duckdb.from_arrow(rows).write_parquet(path),
    "polars": lambda rows, path: pl.from_arrow(rows).write_parquet(path),
    "fastparquet": lambda rows, path: fastparquet.write(path, rows.to_pandas(), compression="gzip"),
}


def varied(count, nulls=0.0):
    """Columns that reach every encoding, and every change of encoding within a chunk."""
    rng = np.random.default_rng(count)
    row = np.arange(count)
    late = row > count * 0.9
    columns = {
        "ordered": np.cumsum(rng.integers(1, 4, count)),
        "jumps": np.where(late, row << 40, row),
        "bits27": rng.integers(0, 2**26, count),
        "bits28": rng.integers(0, 2**27, count).astype("i4"),
        "bits29": rng.integers(0, 2**28, count),
        "few": rng.integers(-100, 100, count).astype("i1"),
        "one": np.full(count, 7),
        "unsigned": rng.integers(2**31 - 9, 2**31 + 9, count).astype("u4"),
        "high": (row + 2**31).astype("u4"),
        "time": (row * 10**6).astype("datetime64[us]"),
        "rounded": np.where(late, rng.random(count), rng.integers(0, 999, count) / 4),
        "single": rng.random(count, "f4"),
        "flag": rng.random(count) < 0.3,
        "name": np.char.add("é", np.where(late, row, row % 300).astype(str)),
    }
    return pa.table({name: pa.array(values, mask=rng.random(count) < nulls) for name, values in columns.items()})


def assert_read_as(path, expected, readers=READERS):
    for reader in readers:
        found = READERS[reader](path)
        for name in expected.column_names:
            assert found[name].cast(expected[name].type).equals(expected[name]), f"{reader} misreads {name}"


@pytest.mark.parametrize(
    ("count", "nulls", "codec"),
    [
        (1, 0, "none"),
        (513, 0, "gzip"),
        (3000, 0.5, "lz4"),
        (9, 1, "snappy"),
        (75_000, 0, "zstd"),
        (75_000, 0.1, "zstd"),
    ],
)
def test_every_reader_reads_every_encoding(tabgrid, count, nulls, codec):
    rows = varied(count, nulls)
    feather.write_feather(rows, "in.arrow", chunksize=count)
    tabgrid(f"convert in.arrow out.parquet --compression {codec}")
    assert_read_as("out.parquet", rows)


@pytest.mark.parametrize("step", [1, -1])
def test_text_that_repeats_in_only_some_row_groups_is_read_by_all(tabgrid, step):
    rows = pa.table({"name": (["same"] * 500 + [str(n) for n in range(500)])[::step]})
    feather.write_feather(rows, "in.arrow")
    tabgrid("convert in.arrow out.parquet --row-group-rows 500")
    assert_read_as("out.parquet", rows)


@pytest.mark.parametrize("writer", WRITERS)
def test_every_writers_file_is_read(tabgrid, writer):
    rows = varied(30_000, 0.1).drop_columns(["unsigned", "high"])
    WRITERS[writer](rows, "in.parquet")
    tabgrid("convert in.parquet out.arrow --memory 10MB")
    assert feather.read_table("out.arrow").cast(rows.schema).equals(rows)


def test_nested_and_logical_types_come_back(tabgrid):
    rows = pa.table(
        {
            "list": pa.array([[1, None], None, []], pa.list_(pa.int16())),
            "map": pa.array([[("a", 1.5)], [], None], pa.map_(pa.string(), pa.float64())),
            "struct": [{"a": "x", "b": [True]}, None, {"a": None, "b": None}],
            "money": pa.array([decimal.Decimal("-1.25"), None, decimal.Decimal(10**20)], pa.decimal128(25, 2)),
            "seconds": pa.array([0, None, 10**9], pa.timestamp("s", "Europe/Oslo")),
            "day": [dt.date(1969, 1, 1), None, dt.date(2030, 5, 6)],
        }
    )
    feather.write_feather(rows, "in.arrow")
    tabgrid("convert in.arrow out.parquet")
    assert_read_as("out.parquet", rows, ["pyarrow", "duckdb"])
    assert_read_as("out.parquet", rows.drop_columns("map"), ["polars"])
    tabgrid("convert out.parquet back.arrow")
    assert feather.read_table("back.arrow").equals(rows)


def test_other_readers_keep_the_statistics(tabgrid):
    rows = pa.table({"x": [0.0, float("nan"), 2.5], "n": pa.array([1, None, 2**32 - 1], pa.uint32()), "t": list("bca")})
    feather.write_feather(rows, "in.arrow")
    tabgrid("convert in.arrow out.parquet")
    group = pq.read_metadata("out.parquet").row_group(0)
    stored = [(s.min, s.max, s.null_count) for s in (group.column(i).statistics for i in range(3))]
    assert stored == [(0, 2.5, 0), (1, 2**32 - 1, 1), ("a", "c", 0)]
    assert np.signbit(stored[0][0])
    assert fastparquet.ParquetFile("out.parquet").statistics["max"] == {"x": [2.5], "n": [2**32 - 1], "t": ["c"]}
    assert duckdb.sql("SELECT count(*) FROM 'out.parquet' WHERE n > 5").fetchall() == [(1,)]


@pytest.mark.parametrize("engine", ["pyarrow", "fastparquet"])
def test_categories_keep_their_order_and_unused_labels(tabgrid, engine):
    frame = pd.DataFrame({"size": pd.Categorical(["s", "l", None, "s"], ["s", "m", "l"], ordered=True)})
    frame.to_parquet("in.parquet")
    tabgrid("convert in.parquet out.parquet --row-group-rows 2")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet", engine=engine), frame, check_categorical=False)
    found = pd.read_parquet("out.parquet", engine=engine)["size"].cat
    assert (list(found.categories), found.ordered) == (["s", "m", "l"], True)


def test_a_time_that_nanoseconds_cannot_hold_is_never_wrapped(tabgrid):
    rows = pa.table({"until": [[dt.datetime(9999, 12, 31)]]})
    pq.write_table(rows, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert "int96=us" in tabgrid.refuses("convert in.parquet out.arrow")
    tabgrid("convert in.parquet out.arrow --in-opt int96=us")
    assert feather.read_table("out.arrow").to_pylist() == rows.to_pylist()


@pytest.mark.parametrize("writer", WRITERS)
def test_an_append_keeps_another_writers_schema_codec_and_bytes(tabgrid, writer):
    rows = varied(2000).drop_columns(["unsigned", "high"])
    WRITERS[writer](rows[:500], "log.parquet")
    feather.write_feather(rows[500:], "new.arrow")
    before, old = Path("log.parquet").read_bytes(), pq.read_metadata("log.parquet")
    tabgrid("append new.arrow log.parquet")
    assert_read_as("log.parquet", rows)
    new = pq.read_metadata("log.parquet")
    assert Path("log.parquet").read_bytes().startswith(before[: -8 - old.serialized_size])
    assert new.schema.equals(old.schema)
    assert new.row_group(0).to_dict() == old.row_group(0).to_dict()
    assert new.row_group(1).column(0).compression == old.row_group(0).column(0).compression
    assert new.row_group(1).column(0).statistics.max == rows["ordered"][-1].as_py()


def test_an_append_writes_nested_int96_and_wide_decimals(tabgrid):
    def rows(year):
        money = pa.array([decimal.Decimal("-1.50"), None], pa.decimal128(5, 2))
        return pa.table({"seen": [[dt.datetime(year, 1, 2, 3), None], None], "money": money})

    pq.write_table(rows(2020), "log.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    feather.write_feather(rows(1960), "new.arrow")
    tabgrid("append new.arrow log.parquet")
    assert pq.read_table("log.parquet").to_pylist() == rows(2020).to_pylist() + rows(1960).to_pylist()


@pytest.mark.parametrize(("engine", "added"), [("pyarrow", 100), ("fastparquet", 200)])
def test_an_append_keeps_a_range_index_and_categories_true(tabgrid, engine, added):
    old, new = ["oak", "elm"], [f"tree {n}" for n in range(added)] + ["oak"]
    pd.DataFrame({"tree": pd.Categorical(old)}, index=range(10, 14, 2)).to_parquet("log.parquet", engine=engine)
    feather.write_feather(pa.table({"tree": new}), "new.arrow")
    tabgrid("append new.arrow log.parquet")
    for reader in ("pyarrow", "fastparquet"):
        found = pd.read_parquet("log.parquet", engine=reader)
        # fastparquet misreads the categories that pyarrow itself writes.
        known = len(old) if (engine, reader) == ("pyarrow", "fastparquet") else 0
        assert list(found["tree"])[known:] == (old + new)[known:]
        assert list(found.index) == list(range(10, 10 + 2 * len(found), 2))
    described = json.loads(pq.read_metadata("log.parquet").metadata[b"pandas"])
    assert described["index_columns"][0]["stop"] == 16 + 2 * added


def test_attributes_are_set_where_pyarrow_and_fastparquet_look(tabgrid):
    pq.write_table(pa.table({"depth": [1.5]}), "a.parquet")
    tabgrid("attr set a.parquet site pier")
    tabgrid("attr set a.parquet units m --vars depth")
    schema = pq.read_schema("a.parquet")
    assert (schema.metadata[b"site"], schema.field("depth").metadata[b"units"]) == (b"pier", b"m")
    assert fastparquet.ParquetFile("a.parquet").key_value_metadata["site"] == "pier"
