"""Avro, beside fastavro."""

import datetime as dt
import decimal
from pathlib import Path

import fastavro
import pyarrow as pa
import pytest
from pyarrow import feather

ROWS = pa.table(
    {
        "n": pa.array([1, None, -128], pa.int8()),
        "text": ["é", "", None],
        "money": pa.array([decimal.Decimal("-1.25"), None, decimal.Decimal(9)], pa.decimal128(9, 2)),
        "day": [dt.date(1969, 1, 1), None, dt.date(2030, 5, 6)],
        "seen": pa.array([0, None, 10**9], pa.timestamp("s", "Europe/Oslo")),
        "list": [[1.5, None], None, []],
        "struct": [{"a": b"x", "b": [True]}, None, {"a": None, "b": None}],
        "map": pa.array([[("a", 1)], [], None], pa.map_(pa.string(), pa.int64())),
    },
    metadata={"site": "pier"},
)


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy"])
def test_fastavro_reads_what_is_written(tabgrid, codec):
    feather.write_feather(ROWS, "in.arrow")
    tabgrid(f"convert in.arrow out.avro --compression {codec}")
    with Path("out.avro").open("rb") as file:
        reader = fastavro.reader(file)
        assert list(reader) == ROWS.to_pylist(maps_as_pydicts="strict")
    assert reader.metadata["site"] == "pier"
    tabgrid("convert out.avro back.arrow")
    assert feather.read_table("back.arrow").equals(ROWS)


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz"])
def test_many_blocks_are_read_in_order(tabgrid, codec):
    fields = [{"name": "n", "type": "long"}, {"name": "text", "type": ["string", "null"]}]
    records = [{"n": n, "text": str(n) if n % 3 else None} for n in range(20_000)]
    with Path("in.avro").open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "row", "fields": fields}, records, codec, sync_interval=999)
    tabgrid("convert in.avro out.arrow --memory 1MB")
    assert feather.read_table("out.arrow").to_pylist() == records


def test_bare_values_are_one_column(tabgrid):
    with Path("in.avro").open("wb") as file:
        fastavro.writer(file, "long", [4, 5])
    tabgrid("convert in.avro out.arrow")
    assert feather.read_table("out.arrow").to_pydict() == {"value": [4, 5]}
