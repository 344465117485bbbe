"""XML records, against pandas and ElementTree."""

from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pyarrow.parquet as pq
import pytest

FRAME = pd.DataFrame({"n": [1, -2], "x": [0.1, None], "s": ['<é> & "q"', "two\nlines"]})


@pytest.mark.parametrize("options", [{}, {"attr_cols": ["n", "x", "s"]}])
def test_records_from_pandas_are_read(tabgrid, options):
    FRAME.to_xml("in.xml", index=False, parser="etree", pretty_print=False, **options)
    tabgrid("convert in.xml out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {"n": [1, -2], "x": [0.1, None], "s": list(FRAME.s)}


@pytest.mark.parametrize("encoding", ["iso-8859-1", "utf-16", "shift_jis"])
def test_the_declared_encoding_is_used(tabgrid, encoding):
    root = ElementTree.fromstring("<data><row><s>§ é 日本</s></row></data>")
    ElementTree.ElementTree(root).write("in.xml", encoding=encoding)
    assert tabgrid("convert in.xml - --to csv") == "s\n§ é 日本\n"


def test_pandas_reads_ours(tabgrid):
    FRAME.to_parquet("in.parquet", index=False)
    tabgrid("convert in.parquet out.xml")
    pd.testing.assert_frame_equal(pd.read_xml("out.xml", parser="etree"), FRAME)


def test_odd_names_are_well_formed_and_come_back(tabgrid):
    Path("in.csv").write_text("2 m,a<b>,x:y,µ😀\n1,2,3,4\n")
    tabgrid("convert in.csv out.xml")
    assert [cell.text for cell in ElementTree.parse("out.xml").getroot()[0]] == ["1", "2", "3", "4"]
    assert tabgrid("convert out.xml - --to csv") == Path("in.csv").read_text()
