"""The meanings of SQL, in `sql`, `--where` and `--with`."""

from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def ask(tabgrid):
    columns = {
        "Site": ["a", "b", "a"],
        "byte": pa.array([100, 100, -128], pa.int8()),
        "big": [2**62, 2**62, 5],
        "single": pa.array([0.1, float("nan"), 2], pa.float32()),
    }
    pq.write_table(pa.table(columns), "t.parquet")
    return lambda query: tabgrid(f'sql "{query}"').splitlines()


def test_names_keep_their_case(ask, tabgrid):
    assert ask("SELECT Site, max(byte + 1) FROM 't.parquet' GROUP BY 1 ORDER BY 1") == [
        "Site,max(byte + 1)",
        "a,101",
        "b,101",
    ]
    assert "did you mean `Site`" in tabgrid.refuses("""sql "SELECT site FROM 't.parquet'" """)


def test_integers_never_wrap(ask, tabgrid):
    assert ask("SELECT byte + byte AS a, -byte AS b FROM 't.parquet'") == ["a,b", "200,-100", "200,-100", "-256,128"]
    assert "out of range" in tabgrid.refuses("""sql "SELECT sum(big) FROM 't.parquet'" --out out.csv""")
    assert "overflow" in tabgrid.refuses("convert t.parquet out.csv --with 'twice=big * 2'")


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("single > 1", 1),
        ("single <> 2", 1),
        ("single = 0.1", 1),
        ("single IN (0.1, 2)", 2),
        ("single * 0 / 0 > 0", 0),
        ("single IS NULL", 1),
    ],
)
def test_nan_is_missing_and_literals_take_the_columns_type(ask, tabgrid, condition, count):
    assert ask(f"SELECT count(*) AS n FROM 't.parquet' WHERE {condition}") == ["n", str(count)]
    assert len(tabgrid(f"convert t.parquet - --to csv --where '{condition}'").splitlines()) == 1 + count


def test_a_narrowing_cast_prunes_nothing(tabgrid):
    pq.write_table(pa.table({"x": [2.5, 2.75]}), "t.parquet")
    assert tabgrid("convert t.parquet - --to csv --where 'CAST(x AS INT) = 2'").split() == ["x", "2.5", "2.75"]


def test_a_plain_query_keeps_the_order_of_the_rows(tabgrid):
    pq.write_table(pa.table({"n": np.arange(200_000)}), "t.parquet", row_group_size=5000)
    tabgrid("""sql "SELECT n FROM 't.parquet' WHERE n % 3 = 0" --out out.parquet""")
    np.testing.assert_array_equal(pq.read_table("out.parquet")["n"], np.arange(0, 200_000, 3))


def test_a_late_type_restarts_the_query(tabgrid):
    Path("t.csv").write_text("v\n" + "1\n" * 3_000_000 + "0.5\n" + "1\n" * 1_000_000)
    tabgrid("""sql "SELECT sum(v) AS total FROM 't.csv'" --out out.csv""")
    assert Path("out.csv").read_text() == "total\n4000000.5\n"


def test_only_queries_run(ask, tabgrid):
    assert "only a query" in tabgrid.refuses("""sql "CREATE TABLE x AS SELECT 1" """)


def test_repeated_text_is_grouped_right_across_row_groups_and_plain_pages(tabgrid):
    words = [None if row % 7 == 0 else f"w{row * row % 5 if row < 90_000 else row % 300}" for row in range(100_000)]
    table = pa.table({"word": words})
    pq.write_table(table, "t.parquet", row_group_size=40_000, dictionary_pagesize_limit=500, write_batch_size=100)
    tabgrid("""sql "SELECT word, count(*) AS n FROM 't.parquet' GROUP BY word ORDER BY word" --out out.parquet""")
    expected = table.group_by("word").aggregate([([], "count_all")]).rename_columns(["word", "n"]).sort_by("word")
    assert pq.read_table("out.parquet") == expected


def test_picking_from_text_keeps_values_as_typed(tabgrid):
    Path("t.csv").write_text("a,b\n1,3.10\n2,1e3\n3,0.50\n4,0.0\n")
    assert tabgrid("""sql "SELECT b, a FROM 't.csv' WHERE b < 5 LIMIT 2" """) == "b,a\n3.10,1\n0.50,3\n"
    assert tabgrid("""sql "SELECT a FROM 't.csv' WHERE b = (SELECT max(b) FROM 't.csv')" """) == "a\n2\n"


@pytest.mark.parametrize("keys", ["site, year", "flag, drift", "wide, site", "year, id", "id", "day"])
@pytest.mark.parametrize("rows_of", ["'t.parquet'", "'t.parquet' WHERE wide <> 0 AND (x > 100 OR flag)"])
def test_groups_are_those_of_duckdb(tabgrid, keys, rows_of):
    rng, rows = np.random.default_rng(5), 400_000

    def gappy(values):
        return pa.array(values, mask=rng.random(rows) < 0.05)

    columns = {
        # Each row group has its labels in another order, and later ones have new labels.
        "site": gappy(np.char.add("s", (rng.integers(9, size=rows) + np.arange(rows) // 150_000).astype(str))),
        "year": gappy(rng.integers(-3, 20, rows).astype("i2")),
        "flag": gappy(rng.random(rows) < 0.3),
        "drift": np.arange(rows) // 3,
        "wide": rng.choice([-(2**63), 0, 2**63 - 1], rows),
        "id": rng.permutation(rows),
        "day": gappy(rng.integers(90, size=rows).astype("M8[D]")),
        "x": gappy(rng.integers(1000, size=rows) / 4),
    }
    pq.write_table(pa.table(columns), "t.parquet", row_group_size=70_000)
    query = f"SELECT {keys}, count(*) n, count(x) k, sum(x) s, avg(x) a, max(day) d FROM {rows_of} GROUP BY {keys}"
    tabgrid(f'sql "{query}" --out out.parquet --threads 2')
    order = [(key, "ascending") for key in keys.split(", ")]
    found = pq.read_table("out.parquet").sort_by(order)
    assert found == duckdb.sql(query).to_arrow_table().cast(found.schema).sort_by(order)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT label FROM 'parts' GROUP BY label",
        "SELECT DISTINCT label FROM 'parts'",
        "SELECT label FROM 'parts' WHERE n % 7 < 7 ORDER BY n",
    ],
)
def test_the_labels_of_all_files_may_outnumber_their_narrow_keys(tabgrid, query):
    Path("parts").mkdir()
    labels = [f"label {number:03}" for number in range(300)]
    for start in (0, 100, 200):
        label = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), labels[start : start + 100])
        pq.write_table(pa.table({"label": label, "n": range(100)}), f"parts/{start}.parquet")
    assert sorted(tabgrid(f'sql "{query}"').splitlines()[1:]) == labels


@pytest.mark.parametrize("over", ["", "OVER ()"])
def test_sums_may_differ_only_by_a_cast(tabgrid, over):
    pq.write_table(pa.table({"v": [1.25, 2.25]}), "t.parquet")
    query = f"SELECT sum(v) {over}, sum(CAST(v AS DECIMAL(9, 0))) {over} FROM 't.parquet'"
    assert tabgrid(f'sql "{query}"').splitlines()[1] == "3.5,3"
