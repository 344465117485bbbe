"""Spark in local mode, on loopback."""

import datetime
import os
import sys

import numpy as np
import pyarrow as pa
import pytest
import tabgrid
import tabgrid.spark
from pyspark.sql import SparkSession, datasource


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        tabgrid.spark.register(session)
        yield session


def rows(table):
    return [[None if value != value else value for value in row.values()] for row in table.to_pylist()]


@pytest.mark.parametrize("name", [None, "a.h5", "a.zarr"])
def test_a_grid_is_what_one_process_reads(spark, archive, tmp_path, name):
    path = tabgrid.convert(archive, tmp_path / name)["path"] if name else archive
    frame = spark.read.format("tabgrid").option("size", "80KB").load(path)
    assert frame.rdd.getNumPartitions() == len(tabgrid.open(path).parts("80KB")) > 1
    assert rows(frame.toArrow()) == rows(tabgrid.open(path).to_arrow())


def test_filters_and_columns_spare_reading(spark, archive, tmp_path):
    store = tmp_path / "a.zarr"
    tabgrid.convert(archive, store)
    expected = tabgrid.open(store, where="time >= '2020-01-19' AND lat > 1.5 AND lon IN (3, 4)").to_arrow()
    (store / "t/c/0/0/0").write_bytes(b"junk")
    pushed = spark.read.format("tabgrid").option("pushdown", True).load(str(store))
    late = pushed.where("time >= TIMESTAMP_NTZ '2020-01-19' AND lat > 1.5F AND lon IN (3, 4)")
    assert rows(late.toArrow()) == rows(expected) != []
    assert spark.read.format("tabgrid").option("where", "time >= '2020-01-19'").load(str(store)).count() == 1200
    assert spark.read.format("tabgrid").schema("lat float").load(str(store)).count() == 12_000


def test_pushed_filters_keep_sparks_meanings(spark, tmp_path):
    path = str(tmp_path / "a.parquet")
    columns = {'o"dd': ["it's", "b", None], "x": [1.0, np.nan, 3.0], "big": pa.array([2**64 - 1, 1, 2], pa.uint64())}
    tabgrid.write(pa.table(columns), path)
    pushed = spark.read.format("tabgrid").option("pushdown", True)
    assert pushed.load([path, path]).where("""`o"dd` = "it's" """).select("big").collect() == [(2**64 - 1,)] * 2
    assert pushed.load(path).where("x > 2").count() == 2
    assert pushed.load(path).where("x < -5").count() == 0


def test_one_querys_filter_does_not_reach_the_next(spark, archive):
    frame = spark.read.format("tabgrid").load(archive)
    assert (frame.where("lon = 3").count(), frame.count()) == (400, 12_000)


def test_a_filter_becomes_a_condition(archive):
    options = {"path": archive}
    reader = tabgrid.spark.FilteringReader(options, tabgrid.spark.Source(options).schema())
    filters = [datasource.LessThan(("time",), datetime.datetime(2020, 1, 2)), datasource.IsNull(("t",))]
    assert list(reader.pushFilters(filters)) == filters
    assert sum(part.value.read().to_arrow().num_rows for part in reader.partitions()) == 600
