"""Fixed-width text, as pandas prints and reads it."""

from pathlib import Path

import pandas as pd
from pandas.testing import assert_frame_equal

FRAME = pd.DataFrame(
    {"town": ["Köln", "Bad Ems", "Ulm"], "people": [1087353, 9800, 128928], "rain": [0.5, None, 12.25]}
)


def test_reads_what_pandas_prints(tabgrid):
    Path("in.fwf").write_text(FRAME.to_string(index=False), encoding="utf-8")
    tabgrid("convert in.fwf out.parquet")
    assert_frame_equal(pd.read_parquet("out.parquet"), FRAME)


def test_pandas_reads_ours(tabgrid):
    FRAME.to_parquet("in.parquet", index=False)
    tabgrid("convert in.parquet out.fwf")
    assert_frame_equal(pd.read_fwf("out.fwf"), FRAME)
