"""A subquery in a view gives DuckDB's rows, or is refused. The tables of cases are in `shared/rewrite/src/tests`."""

import duckdb
import pyarrow as pa
import pytest

from support.stack.policies import preview, share_view
from support.stack.server import unique

TABLES = {
    "t": pa.table({"id": [1, 2, 3, 4, 5], "x": [1, 2, None, 4, 5]}),
    "u": pa.table({"y": [1, None, 4, 7]}),
}


@pytest.fixture(scope="module")
def shared(server, lake):
    return {name: server.share(lake.create(rows)) for name, rows in TABLES.items()}


def query(condition, **names):
    return f"SELECT id FROM {{t}} t WHERE {condition}".format(**names)


def registered(shared):
    return {name: table.registered_name for name, table in shared.items()}


def test_a_subquery_heeds_nulls(server, shared):
    condition = "id > 1 AND x NOT IN (SELECT y FROM {u} WHERE y > 0)"
    with duckdb.connect() as database:
        database.register("all_t", TABLES["t"]).register("all_u", TABLES["u"])
        expected = database.sql(query(condition, t="all_t", u="all_u")).fetchall()
    view = share_view(server, shared["t"], query(condition, **registered(shared)))
    assert sorted((row["id"],) for row in preview(server, view)) == sorted(expected)


def test_a_form_that_spark_answers_in_its_own_way_is_refused(server, shared):
    condition = "(x IN (SELECT y FROM {u})) IS NULL"
    declared = f"CREATE VIEW lake.reporting.{unique('view')} AS {query(condition, **registered(shared))}"
    assert "is not supported; write it" in server.sql_error(declared)
