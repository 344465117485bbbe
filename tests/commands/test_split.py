"""`tabgrid split`."""

import resource
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def files(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.is_file())


def test_keys_never_leave_their_folder_and_text_stays_as_typed(tabgrid):
    Path("in.csv").write_text("key,x\n../up,1.50\n,2\n..,3\n../up,4e0\n")
    tabgrid("split in.csv out --by key")
    assert {str(path): path.read_text() for path in files("out")} == {
        "out/key=..%2Fup/part-00000.csv": "x\n1.50\n4e0\n",
        "out/key=../part-00000.csv": "x\n3\n",
        "out/key=__HIVE_DEFAULT_PARTITION__/part-00000.csv": "x\n2\n",
    }


def test_ten_thousand_keys_need_few_open_files(tabgrid):
    pd.DataFrame({"key": np.arange(30_000) % 10_000, "row": range(30_000)}).to_csv("in.csv", index=False)
    command = [tabgrid.binary, "split", "in.csv", "out", "--by", "key", "--memory", "2MB"]
    subprocess.run(command, check=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    assert len(files("out")) == 10_000
    assert Path("out/key=77/part-00000.csv").read_text() == "row\n77\n10077\n20077\n"


@pytest.mark.parametrize("to", ["csv", "parquet", "hdf5"])
def test_size_is_a_maximum_that_is_nearly_reached(tabgrid, to):
    frame = pd.DataFrame({"x": np.random.default_rng(0).random(40_000), "row": range(40_000)})
    frame.to_parquet("in.parquet")
    tabgrid(f"split in.parquet out --size 100KB --to {to}")
    sizes = [path.stat().st_size for path in files("out")]
    assert max(sizes) <= 100_000 and min(sizes[:-1]) > 90_000
    tabgrid("convert out back.parquet")
    assert pd.read_parquet("back.parquet").equals(frame)


def test_a_row_larger_than_the_size_is_refused(tabgrid):
    Path("in.csv").write_text("text\nshort\n" + "x" * 2000 + "\n")
    assert "one row alone" in tabgrid.refuses("split in.csv out --size 1KB")


def test_hdf5_groups_nest_and_keep_attributes(tabgrid):
    table = pa.table({"year": [2021, 2020, 2021], "site": ["a/b", "c", "a/b"], "t": [1.5, 2.5, 3.5]})
    table = table.cast(table.schema.set(2, pa.field("t", pa.float64(), metadata={"units": "K"})))
    pq.write_table(table, "in.parquet")
    tabgrid("split in.parquet out.h5 --by year,site")
    with h5py.File("out.h5") as file:
        column = file["year=2021/site=a%2Fb/t"]
        assert (column[:].tolist(), column.attrs["units"]) == ([1.5, 3.5], "K")
    assert tabgrid("convert out.h5 - --to csv") == "t,year,site\n2.5,2020,c\n1.5,2021,a/b\n3.5,2021,a/b\n"


def test_numbered_groups_come_back_in_order(tabgrid):
    text = "n\n" + "".join(f"{n}\n" for n in range(25))
    Path("in.csv").write_text(text)
    tabgrid("split in.csv out.h5 --rows 2")
    assert tabgrid("convert out.h5 - --to csv") == text


def test_a_table_of_only_keys_or_of_no_rows_comes_back(tabgrid):
    for name, text in [("keys", "k\n1\n1\n2\n"), ("empty", "k,x\n")]:
        Path(f"{name}.csv").write_text(text)
        tabgrid(f"split {name}.csv {name} --by k")
        assert tabgrid(f"convert {name} - --to csv") == text


def test_only_a_folder_of_shards_is_replaced(tabgrid):
    Path("in.csv").write_text("n\n1\n2\n3\n")
    tabgrid("split in.csv out --rows 1")
    assert "--overwrite" in tabgrid.refuses("split in.csv out --rows 2")
    tabgrid("split in.csv out --rows 2 --overwrite")
    assert [path.read_text() for path in files("out")] == ["n\n1\n2\n", "n\n3\n"]
    Path("out/notes.md").write_text("mine")
    assert "holds more than" in tabgrid.refuses("split in.csv out --rows 2 --overwrite")
