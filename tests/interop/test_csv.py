"""Delimited text, as pandas and pyarrow write and read it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pytest

ROWS = 30_000  # past the sample, and enough for several parts


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    words = np.array(["plain", "a, b", 'say "so"', "two\nlines", "zoë", " lead", "x;y\tz"])
    return pa.table(
        {
            "count": pa.array(rng.integers(-(10**12), 10**12, ROWS)),
            "noise": pa.array(rng.normal(size=ROWS) * 10.0 ** rng.integers(-20, 15, ROWS)),
            "price": pa.array(rng.uniform(0, 900, ROWS).round(2), mask=rng.random(ROWS) < 0.1),
            "flag": pa.array(rng.random(ROWS) < 0.5),
            "day": pa.array(rng.integers(-9000, 30_000, ROWS, np.int32), pa.date32()),
            "stamp": pa.array(rng.integers(0, 2 * 10**15, ROWS), pa.timestamp("us")),
            "text": pa.array(rng.choice(words, ROWS)),
        }
    )


def read_back(tabgrid, source):
    tabgrid(f"convert {source} out.arrow --memory 32MB")
    return pyarrow.feather.read_table("out.arrow")


@pytest.mark.parametrize("name", ["in.csv", "in.csv.gz", "in.csv.zst"])
def test_reads_what_pyarrow_writes(tabgrid, table, name):
    with pa.output_stream(name, compression="detect") as stream:
        pyarrow.csv.write_csv(table, stream)
    assert read_back(tabgrid, name).equals(table)


@pytest.mark.parametrize(
    "dialect",
    [{}, {"sep": "\t"}, {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}, {"encoding": "utf-16"}, {"quoting": 1}],
)
def test_reads_what_pandas_writes(tabgrid, table, dialect):
    table.to_pandas().to_csv("in.csv", index=False, **dialect)
    assert read_back(tabgrid, "in.csv").equals(table)


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t"), ("out.csv.gz", ",")])
def test_pyarrow_and_pandas_read_ours(tabgrid, table, name, delimiter):
    pyarrow.feather.write_feather(table, "in.arrow")
    tabgrid(f"convert in.arrow {name}")
    syntax = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
    assert pyarrow.csv.read_csv(name, parse_options=syntax).cast(table.schema).equals(table)
    frame = pd.read_csv(name, sep=delimiter, parse_dates=["day", "stamp"])
    assert pa.Table.from_pandas(frame).cast(table.schema).equals(table)


def test_pandas_reads_a_file_that_both_have_added_to(tabgrid):
    frame = pd.DataFrame({"id": [1, 2, 3], "note": ["a", "b;c", "d"]})
    frame[:1].to_csv("log.csv", sep=";", index=False)
    frame[1:2].to_parquet("new.parquet", index=False)
    tabgrid("append new.parquet log.csv")
    frame[2:].to_csv("log.csv", sep=";", index=False, header=False, mode="a")
    assert Path("log.csv").read_text() == frame.to_csv(sep=";", index=False)


def test_dates_in_both_orders_never_meet_as_typed(tabgrid):
    Path("uk.csv").write_text("day,n\n25/03/2021,1\n")
    Path("us.csv").write_text("day,n\n03/26/2021,2\n03/04/2021,3\n")
    assert tabgrid("convert us.csv - --vars day") == "day\n03/26/2021\n03/04/2021\n"
    assert tabgrid("convert uk.csv us.csv - --to csv") == "day,n\n2021-03-25,1\n2021-03-26,2\n2021-03-04,3\n"
    tabgrid("append us.csv uk.csv")
    assert Path("uk.csv").read_text() == "day,n\n25/03/2021,1\n2021-03-26,2\n2021-03-04,3\n"


def test_a_row_of_totals_is_named_and_quoted_rows_pass_as_typed(tabgrid):
    text = '"name","n","note"\n"a","1",""\n"","2","x"\n"Total","3",""\n'
    Path("in.csv").write_text(text)
    done = tabgrid.run("convert in.csv -")
    assert done.stdout == text and "looks like totals" in done.stderr
    assert tabgrid.json("stats in.csv --slice :-1")["note"]["nulls"] == 1
