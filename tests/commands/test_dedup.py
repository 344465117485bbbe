"""`tabgrid dedup`."""

import csv
import gzip
import io
import random
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def test_csv_is_compared_by_unquoted_fields_and_kept_as_typed(tabgrid):
    kept = ["a,b", '"x",3.10', "x,3.1", '"x,y",z', 'x,"y,z"', 'say "hi",', '"two\nlines",1']
    repeats = ["x,3.10", '"x","3.1"', '"say ""hi""",""', '"two\nlines","1"']
    write("in.csv", "\n".join([*kept, *repeats, ""]))
    for by in ("", "--by a,b"):
        assert tabgrid(f"dedup in.csv - {by}") == "\n".join([*kept, ""])


def test_json_is_compared_by_value(tabgrid):
    kept = ['{"a": 1, "b": {"x": [1.50], "y": "é"}}', '{"a":2}']
    repeats = ['{"b":{"y":"\\u00e9","x":[1.5]},"a":1}', '{ "a" : 2, "b": null }']
    write("in.jsonl", "\n".join([*kept, *repeats, ""]))
    done = tabgrid.run("dedup in.jsonl -")
    assert done.stdout.splitlines() == kept
    assert "dropped 2 duplicates of 4 rows" in done.stderr


def test_a_late_key_makes_json_rows_differ(tabgrid):
    write("in.jsonl", '{"a":1}\n' * 300_000 + '{"a":1,"late":true}\n')
    tabgrid("dedup in.jsonl out.jsonl")
    assert Path("out.jsonl").read_text() == '{"a":1}\n{"a":1,"late":true}\n'


@pytest.mark.parametrize("keep", ["first", "last"])
def test_a_small_budget_gives_the_same_rows_and_leaves_no_spill(tabgrid, keep):
    numbers = random.Random(1)
    rows = [[numbers.randrange(20_000), f'note, "{n}"'] for n in range(60_000)]
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([["id", "note"], *rows])
    Path("spill").mkdir()
    found = pd.read_csv(io.StringIO(tabgrid(f"dedup in.csv - --by id --keep {keep} --memory 500KB --temp-dir spill")))
    assert found.equals(pd.read_csv("in.csv").drop_duplicates("id", keep=keep, ignore_index=True))
    assert not list(Path("spill").iterdir())


def test_in_place_each_file_keeps_its_format_and_hive_keys_count(tabgrid):
    write("data/year=1/a.csv", "id;x\n1;a\n2;b\n")
    Path("data/year=1/b.csv.gz").write_bytes(gzip.compress(b"id,x\n2,b\n3,c\n"))
    write("data/year=2/a.csv", "id,x\n1,a\n")
    pq.write_table(pa.table({"id": [1, 4], "x": ["a", "d"]}), "data/year=2/b.parquet")
    names, untouched = sorted(Path().rglob("*")), Path("data/year=1/a.csv").stat().st_ino
    tabgrid("dedup data --in-place")
    assert sorted(Path().rglob("*")) == names
    assert Path("data/year=1/a.csv").stat().st_ino == untouched
    assert gzip.decompress(Path("data/year=1/b.csv.gz").read_bytes()) == b"id,x\n3,c\n"
    assert Path("data/year=2/a.csv").read_text() == "id,x\n1,a\n"
    assert pq.ParquetFile("data/year=2/b.parquet").read().to_pydict() == {"id": [4], "x": ["d"]}


def test_in_place_leaves_no_untrue_parquet_summary(tabgrid):
    frame = pd.DataFrame({"id": [1, 2, 2, 3]})
    frame.to_parquet("parts", engine="fastparquet", file_scheme="hive", row_group_offsets=2, index=False)
    assert "removed parts/_metadata" in tabgrid.run("dedup parts --in-place").stderr
    assert pd.read_parquet("parts", engine="fastparquet")["id"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--vars a", "`--vars` leaves out"),
        ("--drop b", "`--drop` leaves out"),
        ("--slice 0:1", "`--slice` leaves out"),
        ("a.csv", "among the inputs twice"),
        ("--to parquet", "keeps its format"),
    ],
)
def test_in_place_refuses_what_would_lose_data(tabgrid, flags, cause):
    write("a.csv", "a,b\n1,2\n1,3\n")
    assert cause in tabgrid.refuses(f"dedup a.csv {flags} --in-place")
    assert Path("a.csv").read_text() == "a,b\n1,2\n1,3\n"


def test_a_mistyped_column_is_named(tabgrid):
    write("a.csv", "amount\n1\n")
    assert "did you mean `amount`" in tabgrid.refuses("dedup a.csv b.csv --by amonut")
