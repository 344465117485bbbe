"""SQLite, against Python's sqlite3 and pandas."""

import datetime as dt
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


def run(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def rows(path, query):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def test_a_table_from_pandas_is_read(tabgrid):
    frame = pd.DataFrame({"n": [2**62, -1], "x": [0.1, None], "s": ["007", "2020-01-01"]})
    frame["at"] = pd.to_datetime(["2020-01-02 03:04:05", None]).as_unit("us")
    with closing(sqlite3.connect("in.db")) as database:
        frame.to_sql("readings", database, index=False)
    tabgrid("convert in.db out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame)


def test_sqlite_reads_ours_under_odd_names(tabgrid):
    odd = 'a"); DROP TABLE x; --'
    pq.write_table(pa.table({odd: [1, None], "b": [b"\0", b""], "day": [dt.date(2020, 1, 2), None]}), "in.parquet")
    tabgrid("convert in.parquet out.sqlite")
    assert rows("out.sqlite", "SELECT name FROM pragma_table_info('out')") == [(odd,), ("b",), ("day",)]
    assert rows("out.sqlite", "SELECT * FROM out") == [(1, b"\0", "2020-01-02"), (None, b"", None)]


def test_commits_in_a_log_are_read_and_no_file_is_touched(tabgrid):
    Path("left").mkdir()
    with closing(sqlite3.connect("live.db")) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)")
        assert tabgrid("convert live.db - --to csv") == "n\n1\n2\n"
        for name in ["live.db", "live.db-wal"]:
            shutil.copy(name, "left")
    before = {path: path.read_bytes() for path in Path().rglob("live*")}
    for path in ["live.db", "left/live.db"]:
        assert tabgrid(f"convert {path} - --to csv") == "n\n1\n2\n"
    assert {path: path.read_bytes() for path in Path().rglob("live*")} == before


def test_an_append_keeps_indexes_and_obeys_constraints(tabgrid):
    run("log.db", "CREATE TABLE t (n INT UNIQUE ON CONFLICT REPLACE, s TEXT); CREATE INDEX by_s ON t (s)")
    Path("new.csv").write_text("n,s\n1,a\n2,b\n")
    tabgrid("append new.csv log.db")
    Path("new.csv").write_text("n,s\n3,c\n2,d\n")
    assert "UNIQUE" in tabgrid.refuses("append new.csv log.db")
    assert rows("log.db", "SELECT * FROM t INDEXED BY by_s WHERE s > ''") == [(1, "a"), (2, "b")]


def test_an_index_never_changes_the_order_of_rows(tabgrid):
    run("in.db", "CREATE TABLE t (k PRIMARY KEY, n) WITHOUT ROWID; CREATE INDEX by_n ON t (n)")
    run("in.db", "INSERT INTO t VALUES ('a', 2), ('b', 1)")
    assert tabgrid("convert in.db - --to csv --vars n") == "n\n2\n1\n"


def test_a_rewrite_in_place_never_drops_an_index(tabgrid):
    run("in.db", "CREATE TABLE t (n INTEGER); CREATE INDEX by_n ON t (n)")
    assert "indexes" in tabgrid.refuses("convert in.db --in-place")
