"""A subquery or join in a view gives DuckDB's rows, or is refused when the view is declared."""

import duckdb
import pyarrow as pa
import pytest

from support.stack.policies import preview, share_view
from support.stack.server import unique

TABLES = {
    "t": pa.table(
        {"id": [1, 2, 3, 4, 5], "x": [1, 2, None, 4, 5], "g": [1, 1, 2, 3, None], "f": [0.5, 0.5, 2, 3, None]}
    ),
    "u": pa.table({"y": [1, None, 4, 7], "g": [1, 1, 2, 2]}),
}
SERVED = [
    "x IN (SELECT y FROM {u})",
    "x NOT IN (SELECT y FROM {u})",
    "id > 1 AND x NOT IN (SELECT y FROM {u} WHERE y > 0)",
    "id = 2 OR x IN (SELECT y FROM {u})",
    "x IN (SELECT y FROM {u} u WHERE u.g >= t.g)",
    "id = 1 OR NOT EXISTS (SELECT 1 FROM {u} u WHERE u.y = t.x)",
    "EXISTS (SELECT 1 FROM {u} u WHERE u.g = t.g LIMIT 1)",
    "EXISTS (SELECT g FROM {u} u WHERE u.g = t.g GROUP BY g HAVING count(y) = 1)",
    "0 = (SELECT count(*) FROM {u} u WHERE u.g = t.g)",
    "x < (SELECT max(y) + 1 FROM {u} u WHERE u.g = t.g)",
    "(SELECT 1 FROM {u} WHERE y = 100) IS NOT NULL",
    "1 < (SELECT count(*) FROM {t} b WHERE b.f = t.f)",
    "coalesce((SELECT 1 FROM {u} WHERE y = 100), 0) = 0",
    "(SELECT count(*) FROM {u} u WHERE u.g = t.g GROUP BY u.g) IS NOT NULL",
    "(SELECT count(*) FROM {u} u WHERE u.g = t.g HAVING count(*) > 0) IS NULL",
    "id IN (SELECT a.id FROM {t} a JOIN {t} b ON a.g IS NOT DISTINCT FROM b.g WHERE a.x = b.x)",
    "id IN (SELECT a.id FROM {t} a JOIN {u} u ON u.y = a.x JOIN {t} b ON b.g IS NOT DISTINCT FROM a.g)",
]
REFUSED = [
    "id >= ALL (SELECT id FROM {t})",
    "x = ANY (SELECT x FROM {t} WHERE id = 2)",
    "EXISTS (SELECT 1 FROM {u} u WHERE u.g = t.g GROUP BY ROLLUP(y))",
    "id IN (SELECT r FROM {t} a, LATERAL (SELECT rank() OVER (ORDER BY y) AS r FROM {u} u WHERE u.g = a.g) w)",
    "id IN (SELECT g FROM {u} u RIGHT JOIN {t} a USING (g))",
    "id IN (SELECT g FROM (SELECT * FROM {t} z NATURAL LEFT JOIN {u} a) w)",
    "id = 1 OR x NOT IN (SELECT y FROM {u})",
    "3 NOT IN (SELECT y FROM {u})",
    "NOT (id = 1 OR x IN (SELECT y FROM {u}))",
    "(x IN (SELECT y FROM {u})) IS NULL",
    "x NOT IN (SELECT y FROM {u} u WHERE u.g > t.g)",
    "0 IN (SELECT count(*) FROM {u} u WHERE u.g = t.g)",
    "NOT EXISTS (SELECT max(y) FROM {u} u WHERE u.g = t.g)",
    "EXISTS (SELECT 1 FROM {u} u WHERE u.g = t.g LIMIT 1 OFFSET 2)",
    "EXISTS (SELECT 1 FROM (SELECT rank() OVER (ORDER BY y) AS r FROM {u} u WHERE u.g = t.g) w WHERE r = 1)",
    "EXISTS (SELECT 1 FROM {u} a LEFT JOIN (SELECT y FROM {u} u WHERE u.g = t.g) b ON a.y = b.y)",
]


@pytest.fixture(scope="module")
def shared(server, lake):
    return {name: server.share(lake.create(rows)) for name, rows in TABLES.items()}


def query(condition, **names):
    return f"SELECT id FROM {{t}} t WHERE {condition}".format(**names)


def registered(shared):
    return {name: table.registered_name for name, table in shared.items()}


@pytest.mark.parametrize("condition", SERVED)
def test_a_subquery_heeds_nulls_and_empty_groups(server, shared, condition):
    with duckdb.connect() as database:
        database.register("all_t", TABLES["t"]).register("all_u", TABLES["u"])
        expected = database.sql(query(condition, t="all_t", u="all_u")).fetchall()
    view = share_view(server, shared["t"], query(condition, **registered(shared)))
    assert sorted((row["id"],) for row in preview(server, view)) == sorted(expected)


@pytest.mark.parametrize("condition", REFUSED)
def test_a_form_that_the_engine_gets_wrong_is_refused(server, shared, condition):
    declared = f"CREATE VIEW lake.reporting.{unique('view')} AS {query(condition, **registered(shared))}"
    assert "is not supported; write it" in server.sql_error(declared)
