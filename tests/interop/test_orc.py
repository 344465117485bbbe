"""ORC, beside pyarrow."""

import datetime as dt
import decimal

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather, orc


def varied(count=20_000):
    """Integers that reach each of ORC's run encodings, at every width."""
    rng = np.random.default_rng(0)
    widths = np.repeat(rng.integers(0, 63, count // 200), 200)
    columns = {
        "wide": rng.integers(-(2**63), 2**63, count) >> widths,
        "outliers": np.where(rng.random(count) < 0.02, 2**62 >> widths, rng.integers(-9, 9, count)),
        "extremes": rng.choice([-(2**63), 2**63 - 1, 0], count),
        "ordered": np.cumsum(rng.integers(0, 9, count)).astype("i4"),
        "ints": rng.choice([-(2**31), 2**31 - 1, 0], count).astype("i4"),
        "short": rng.integers(-(2**15), 2**15, count).astype("i2"),
        "byte": rng.integers(-2, 2, count).astype("i1"),
        "float": rng.random(count),
        "flag": rng.random(count) < 0.5,
        "text": rng.integers(0, 999, count).astype(str),
        "time": rng.integers(-(10**18), 10**18, count).astype("datetime64[ns]"),
        "day": rng.integers(0, 30_000, count).astype("datetime64[D]"),
    }
    return pa.table({name: pa.array(values, mask=rng.random(count) < 0.1) for name, values in columns.items()})


@pytest.mark.parametrize("codec", ["none", "zstd", "gzip", "snappy", "lz4"])
def test_pyarrow_reads_what_is_written(tabgrid, codec):
    rows = varied().replace_schema_metadata({"site": "pier"})
    feather.write_feather(rows, "in.arrow")
    tabgrid(f"convert in.arrow out.orc --compression {codec} --row-group-rows 7000")
    file = orc.ORCFile("out.orc")
    assert (file.nstripes, file.metadata[b"site"]) == (3, b"pier")
    found = file.read()
    assert [name for name in rows.column_names if not found[name].equals(rows[name])] == []


def test_pyarrows_file_is_read(tabgrid):
    rows = varied()
    orc.write_table(rows, "in.orc", compression="zstd", dictionary_key_size_threshold=1)
    tabgrid("convert in.orc out.arrow --memory 5MB")
    assert feather.read_table("out.arrow").equals(rows)


def test_nested_types_decimals_and_early_times_go_both_ways(tabgrid):
    rows = pa.table(
        {
            "list": [[{"a": 1}], None],
            "map": pa.array([[("a", 1.5), ("b", None)], None], pa.map_(pa.string(), pa.float64())),
            "money": [decimal.Decimal("-1.25"), None],
            "time": [dt.datetime(1960, 1, 1, 0, 0, 0, 250_000), dt.datetime(1969, 12, 31, 23, 59, 59, 500_000)],
        }
    )
    orc.write_table(rows, "in.orc")
    tabgrid("convert in.orc out.arrow")
    assert feather.read_table("out.arrow").to_pylist() == rows.to_pylist()
    tabgrid("convert out.arrow out.orc")
    assert orc.read_table("out.orc").to_pylist() == rows.to_pylist()
