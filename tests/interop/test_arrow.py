"""Arrow IPC, beside pyarrow and Polars."""

import subprocess
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather


def rows(*trees):
    return pa.table({"tree": pa.array(trees).dictionary_encode(), "rings": [[len(tree)] for tree in trees]})


FIRST, SECOND = rows("oak", "elm", "oak"), rows("yew", "oak")
BOTH = FIRST.to_pylist() + SECOND.to_pylist()


def write_stream(path, *tables):
    with pa.ipc.new_stream(path, tables[0].schema) as writer:
        for table in tables:
            writer.write_table(table)


@pytest.mark.parametrize("codec", ["none", "lz4", "zstd"])
def test_replaced_dictionaries_become_one_that_every_reader_takes(tabgrid, codec):
    write_stream("in.arrows", FIRST, SECOND)
    tabgrid(f"convert in.arrows out.arrow --compression {codec} --row-group-rows 2")
    assert feather.read_table("out.arrow").to_pylist() == BOTH
    assert pl.read_ipc("out.arrow").to_dicts() == BOTH


def test_standard_output_is_a_stream(tabgrid):
    write_stream("in.arrows", FIRST, SECOND)
    command = [tabgrid.binary, "convert", "in.arrows", "-", "--to", "arrow", "--row-group-rows", "2"]
    stream = subprocess.run(command, capture_output=True, check=True).stdout
    assert pa.ipc.open_stream(stream).read_all().to_pylist() == BOTH
    assert pl.read_ipc_stream(stream).to_dicts() == BOTH


def test_polars_views_are_read(tabgrid):
    frame = pl.DataFrame({"a": ["short", None, "longer than twelve bytes"], "b": [1, 2, 3]})
    frame.write_ipc("in.arrow")
    tabgrid("convert in.arrow out.arrow --vars b,a")
    assert pl.read_ipc("out.arrow").equals(frame.select("b", "a"))


@pytest.mark.parametrize("write", [feather.write_feather, lambda table, path: pl.from_arrow(table).write_ipc(path)])
def test_an_append_adds_rows_and_labels_to_another_writers_file(tabgrid, write):
    write(FIRST, "log.arrow")
    feather.write_feather(SECOND, "new.arrow")
    inode = Path("log.arrow").stat().st_ino
    tabgrid("append new.arrow log.arrow")
    assert feather.read_table("log.arrow").to_pylist() == BOTH
    assert pl.read_ipc("log.arrow").to_dicts() == BOTH
    assert Path("log.arrow").stat().st_ino == inode


def test_an_append_extends_a_stream(tabgrid):
    write_stream("log.arrows", FIRST.select(["rings"]))
    feather.write_feather(SECOND.select(["rings"]), "new.arrow")
    tabgrid("append new.arrow log.arrows")
    assert pa.ipc.open_stream("log.arrows").read_all()["rings"].to_pylist() == [row["rings"] for row in BOTH]
