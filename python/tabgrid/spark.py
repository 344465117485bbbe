"""A Spark data source: `spark.read.format("tabgrid").load(path)` reads any format as a table, a part per partition.

Every executor needs this package, and must see the files under the same paths. It needs Spark 4.1 or newer.
"""

import datetime
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession, datasource
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_schema
from pyspark.sql.types import StructField, StructType

from tabgrid._dataset import Dataset, open
from tabgrid.errors import UsageError

AS_JSON = {"types", "rename", "with_", "in_opt", "decode", "threads", "quiet"}
"""The options whose values are JSON. The others are text, as on the command line."""
OPERATORS = {
    "EqualTo": "=",
    "LessThan": "<",
    "LessThanOrEqual": "<=",
    "GreaterThan": ">",
    "GreaterThanOrEqual": ">=",
}
STAND_INS = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.string_view(): pa.string(),
    pa.binary_view(): pa.binary(),
    pa.date64(): pa.date32(),
}


def register(spark: SparkSession) -> None:
    """Adds the format `tabgrid` to a session, and lets Python sources that ask for filters have them."""
    spark.conf.set("spark.sql.python.filterPushdown.enabled", "true")
    spark.dataSource.register(Source)


def opened(options: Mapping[str, str]) -> Dataset:
    given = {f"{name}_" if name in ("from", "with") else name: value for name, value in options.items()}
    paths = json.loads(given.pop("paths", "[]")) + ([given.pop("path")] if "path" in given else [])
    given = {name: value for name, value in given.items() if name not in ("size", "pushdown")}
    flags: Any = {name: json.loads(value) if name in AS_JSON else value for name, value in given.items()}
    return open(paths, **flags)


def held_as(kind: pa.DataType) -> pa.DataType:
    """A type for the same values that Spark has."""
    if pa.types.is_dictionary(kind):
        return held_as(kind.value_type)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(held_as(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(held_as(kind.value_type))
    return STAND_INS.get(kind, kind)


class Source(datasource.DataSource):
    """Its options are the reading flags, `size` (the decoded size of a partition) and `pushdown`."""

    @classmethod
    def name(cls) -> str:
        return "tabgrid"

    def schema(self) -> StructType:
        fields = pa.schema(opened(self.options))
        return StructType([StructField(it.name, from_arrow_type(held_as(it.type), True)) for it in fields])

    def reader(self, schema: StructType) -> "Reader":
        pushes_down = json.loads(self.options.get("pushdown", "false").lower())
        return (FilteringReader if pushes_down else Reader)(dict(self.options), schema)


class Reader(datasource.DataSourceReader):
    def __init__(self, options: dict[str, str], schema: StructType) -> None:
        dataset = opened(options)
        self.size = options.get("size", "128MB")
        self.is_grid = not dataset.is_table
        self.table = dataset.table()
        self.stored = pa.schema(self.table)
        self.wanted = to_arrow_schema(schema, timezone="UTC")
        self.conditions: list[str] = []

    def partitions(self) -> list[datasource.InputPartition]:
        if missing := [name for name in self.wanted.names if name not in self.stored.names]:
            raise UsageError(f"{self.table.name} has no column `{missing[0]}`")
        flags: Any = {"vars": self.wanted.names, "where": " AND ".join(self.conditions) or None}
        parts = self.table.select(**flags).parts(self.size)
        return [datasource.InputPartition(part) for part in parts] or [datasource.InputPartition(None)]

    def read(self, partition: datasource.InputPartition) -> Iterator[pa.RecordBatch]:
        if partition.value is None:
            return
        for batch in pa.RecordBatchReader.from_stream(partition.value.read()):
            yield pa.record_batch([self.column(batch[it.name], it.type) for it in self.wanted], schema=self.wanted)

    def column(self, values: pa.Array, kind: pa.DataType) -> pa.Array:
        # The cast raises where a value would change, as one with nanoseconds would.
        values = values.cast(kind)
        return pc.if_else(pc.is_nan(values), None, values) if self.is_grid and pa.types.is_floating(kind) else values


class FilteringReader(Reader):
    """Only for a frame that is queried once: Spark keeps one plan per `load`, and uses the last filtered one for
    every scan of that frame, with or without the filter."""

    def pushFilters(self, filters: list[datasource.Filter]) -> Iterable[datasource.Filter]:
        """They only spare reading. Spark applies all of them again, by its own rules."""
        self.conditions = [condition for condition in map(self.condition, filters) if condition]
        return filters

    def condition(self, test: Any) -> str | None:
        """SQL that keeps every row that Spark would keep."""
        operator = OPERATORS.get(type(test).__name__)
        if not (operator or isinstance(test, datasource.In)) or len(test.attribute) != 1:
            return None
        (name,) = test.attribute
        kind = self.stored.field(name).type
        # To Spark NaN is above every number, and here it matches nothing. A grid gives Spark no NaN.
        if pa.types.is_floating(kind) and operator in (">", ">=") and not self.is_grid:
            return None
        values = [literal(value, kind) for value in ([test.value] if operator else test.value)]
        if not values or None in values or self.wanted.field(name).type != spark_type(kind):
            return None
        column = '"' + name.replace('"', '""') + '"'
        return f"{column} {operator or 'IN'} ({', '.join(map(str, values))})"


def spark_type(kind: pa.DataType) -> pa.DataType:
    field = StructField("", from_arrow_type(held_as(kind), True))
    return to_arrow_schema(StructType([field]), timezone="UTC")[0].type


def literal(value: Any, kind: pa.DataType) -> str | None:
    """The value in SQL, where comparing with it means the same here as in Spark."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    match value:
        case bool():
            return None
        case int() if pa.types.is_integer(kind):
            return str(value)
        case float() if kind in (pa.float32(), pa.float64()) and math.isfinite(value) and value != 0:
            return repr(value)
        case str() if kind in (pa.string(), pa.large_string(), pa.string_view()):
            return "'" + value.replace("'", "''") + "'"
        case datetime.datetime() if pa.types.is_timestamp(kind) and kind.tz is None and value.tzinfo is None:
            return f"'{value.isoformat()}'"
        case datetime.date() if pa.types.is_date32(kind):
            return f"'{value.isoformat()}'"
    return None
