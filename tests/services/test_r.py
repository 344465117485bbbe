"""fst and RDS against R itself. Needs `Rscript` on PATH, with the packages fst and bit64."""

import datetime as dt
import subprocess
from pathlib import Path

import netCDF4
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

PRELUDE = """
suppressMessages({library(fst); library(bit64)})
set.seed(7)
gaps <- function(x) { x[seq_along(x) %% 11 == 3] <- NA; x }
labelled <- function(levels, n) gaps(factor(sample(levels, n, TRUE), seq_len(levels), paste0("l", seq_len(levels))))
frame <- function(n) data.frame(
  int = gaps(sample(1e6, n, TRUE)),
  real = gaps(rep_len(c(runif(999), NaN, -Inf), n)),
  truth = gaps(runif(n) < 0.5),
  text = gaps(sample(c("", "NA", "na\\u00efve", "\\u6c34", strrep("x", 70)), n, TRUE)),
  few = labelled(5, n), some = labelled(500, n), many = labelled(40000, n),
  rank = gaps(ordered(sample(c("b", "a"), n, TRUE), c("b", "a"))),
  wide = gaps(as.integer64(2)^60L + seq_len(n)),
  day = gaps(as.Date("1960-01-01") + seq_len(n)),
  when = gaps(as.POSIXct("2021-03-01", "Europe/Oslo") + seq_len(n) * 1000.25),
  span = gaps(as.difftime(seq_len(n) / 4, units = "secs"))
)
same <- function(a, b) for (name in names(a)) if (!identical(a[[name]], b[[name]])) stop("differs: ", name)
"""


def r(code):
    Path("script.R").write_text(PRELUDE + code)
    done = subprocess.run(["Rscript", "--vanilla", "script.R"], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(("level", "codec"), [(0, "none"), (30, "lz4"), (50, "zstd"), (75, "lz4"), (100, "zstd:9")])
def test_every_fst_level_comes_back_to_r_unchanged(tabgrid, level, codec):
    r(f'x <- frame(20011); write_fst(x, "in.fst", {level}); saveRDS(x, "x.rds", compress = FALSE)')
    tabgrid(f"convert in.fst out.fst --compression {codec} --memory 4MB")
    tabgrid("convert in.fst out.rds")
    tabgrid("convert in.fst part.fst --vars text,many,truth,when --slice 4090:12001")
    r("""
      x <- readRDS("x.rds")
      same(x, read_fst("out.fst")); same(x, readRDS("out.rds"))
      same(read_fst("out.fst", from = 2000, to = 8200), x[2000:8200, ])
      same(read_fst("part.fst"), x[4091:12001, ])
    """)


@pytest.mark.parametrize(
    ("saved", "flags"),
    [
        ('compress = "gzip"', ""),
        ('compress = "bzip2"', "--out-opt compress=bzip2"),
        ('compress = "xz", version = 2', "--out-opt compress=xz"),
        ("compress = FALSE", "--compression none --out-opt version=2"),
    ],
)
def test_every_rds_packing_comes_back_to_r_unchanged(tabgrid, saved, flags):
    r(f'saveRDS(frame(9001), "in.rds", {saved})')
    tabgrid(f"convert in.rds out.rds --memory 2MB {flags}")
    tabgrid("convert in.rds out.fst")
    r('x <- readRDS("in.rds"); stopifnot(identical(x, readRDS("out.rds"))); same(x, read_fst("out.fst"))')


@pytest.mark.parametrize("suffix", ["fst", "rds"])
def test_r_reads_arrow_types_as_its_own(tabgrid, suffix):
    table = pa.table(
        {
            "small": pa.array([-128, None], pa.int8()),
            "big": [2**62 + 1, None],
            "kind": pa.array(["b", "a"]).dictionary_encode(),
            "naive": [dt.datetime(2020, 1, 2, 3, 4, 5), None],
            "offset": pa.array([0, None], pa.timestamp("ms", "+05:30")),
            "clock": [dt.time(1, 0, 1), None],
        }
    )
    pq.write_table(table, "in.parquet", row_group_size=1)
    pq.write_table(table.slice(0, 0), "empty.parquet")
    tabgrid(f"convert in.parquet out.{suffix}")
    tabgrid(f"convert empty.parquet empty.{suffix}")
    read = "read_fst" if suffix == "fst" else "readRDS"
    shown = r(f"""
      x <- {read}("out.{suffix}")
      stopifnot(identical(dim({read}("empty.{suffix}")), c(0L, 6L)), is.na(x$big[2]), is.na(x$small[2]))
      cat(x$small[1], format(x$big[1]), levels(x$kind), format(x$naive[1]), format(x$offset[1]), unclass(x$clock)[1])
    """)
    assert shown == "-128 4611686018427387905 b a 2020-01-02 03:04:05 1970-01-01 05:30:00 3601"


def test_arrays_keep_their_indices_and_dimnames(tabgrid):
    r("""
      saveRDS(array(as.numeric(1:24), 2:4, list(side = c("l", "r"), row = NULL, key = letters[1:4])), "cube.rds")
      saveRDS(matrix(gaps(as.character(1:60000 * 7L)), 20000), "words.rds")
      saveRDS(matrix(gaps(runif(200000)), 50000), "tall.rds")
    """)
    tabgrid("convert cube.rds cube.npy --vars data")
    np.testing.assert_array_equal(np.load("cube.npy"), np.arange(1, 25).reshape((2, 3, 4), order="F"))
    for name in ("cube", "words", "tall"):
        tabgrid(f"convert {name}.rds {name}-out.rds --memory 2MB")
        r(f'stopifnot(identical(readRDS("{name}.rds"), readRDS("{name}-out.rds")))')


def test_a_grid_becomes_a_list(tabgrid):
    with netCDF4.Dataset("in.nc", "w") as file:
        file.createDimension("y", 2)
        file.createDimension("x", 3)
        file.createVariable("x", "f8", ("x",))[:] = [10, 20, 30]
        file.createVariable("t", "f8", ("y", "x"))[:] = [[1, 2, 3], [4, 5, 6]]
        file["t"].setncatts({"units": "K", "class": "not R's"})
    tabgrid("convert in.nc out.rds")
    shown = r('g <- readRDS("out.rds"); cat(g$x, g$t[2, 1], names(dimnames(g$t)), attr(g$t, "units"), class(g$t))')
    assert shown == "10 20 30 4 y x K matrix array"
    tabgrid("convert out.rds back.nc")
    with netCDF4.Dataset("back.nc") as file:
        assert (file["t"].dimensions, file["t"].getncattr("class"), file["t"][1, 0]) == (("y", "x"), "not R's", 4)


def test_compact_vectors_and_encodings_read_as_r_shows_them(tabgrid):
    r("""
      x <- data.frame(seq = 4:1, real = as.numeric(5:8), sorted = sort(c(2.5, 1, 9, 4)), int = as.character(7:10),
                      printed = as.character(c(1e5, 0.1, 1 / 3, NA)), town = iconv("K\\u00f6ln", "UTF-8", "latin1"))
      saveRDS(x, "in.rds")
      writeBin(serialize(x, NULL, xdr = FALSE), "native.rds")
    """)
    for name in ("in", "native"):
        tabgrid(f"convert {name}.rds {name}.parquet")
        assert pq.read_table(f"{name}.parquet").to_pydict() == {
            "seq": [4, 3, 2, 1],
            "real": [5, 6, 7, 8],
            "sorted": [1, 2.5, 4, 9],
            "int": ["7", "8", "9", "10"],
            "printed": ["1e+05", "0.1", "0.333333333333333", None],
            "town": ["Köln"] * 4,
        }


def test_what_is_not_data_is_refused_and_the_rest_is_read(tabgrid):
    r("""
      x <- data.frame(n = 1:2, row.names = c("a", "b"))
      x$nested <- list(1, "z")
      attr(x, "model") <- list(lm(mpg ~ wt, mtcars), compiler::cmpfun(function(a) sapply(a, function(b) b + 1)), sd)
      attr(x, "source") <- "survey"
      saveRDS(x, "in.rds")
    """)
    assert "nested" in tabgrid.refuses("convert in.rds out.csv")
    assert tabgrid("convert in.rds - --to csv --drop nested --in-opt row_names=id") == "id,n\na,1\nb,2\n"
    assert tabgrid.json("info in.rds")["root"]["attributes"] == {"source": "survey"}
