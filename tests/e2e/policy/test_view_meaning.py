"""A view's types, aggregates and windows give Spark's rows, or are refused when the view is declared."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests

from support.clients.partner import actions
from support.stack.policies import share_view
from support.stack.server import unique

NAN = float("nan")
ROWS = pa.table(
    {
        "id": pa.array([1, 2, 3, 4], pa.int32()),
        "g": ["a", "a", "a", "b"],
        "price": pa.array([Decimal("10.25"), Decimal("0.10"), None, Decimal("2.50")], pa.decimal128(5, 2)),
        "x": [-2.5, NAN, 0.5, None],
        "d": [date(2024, 1, 1), date(2024, 1, 20), date(2024, 3, 1), None],
        "t": [datetime(2024, 1, 1, 12, tzinfo=UTC)] * 4,
    }
)
# Each gives a column `v`, whose values are here as PySpark 3.5 prints them.
SERVED = {
    "SELECT CASE WHEN id > 1 THEN 0 ELSE price END AS v FROM {t}": "0.00 0.00 0.00 10.25",
    "SELECT sum(CASE WHEN id = 2 THEN 0.0 ELSE price END) AS v FROM {t}": "12.75",
    "SELECT CASE WHEN id = 1 THEN 1 ELSE x END AS v FROM {t} GROUP BY CASE WHEN id = 1 THEN 1 ELSE x END": (
        "0.5 1.0 None nan"
    ),
    "SELECT 0.5 AS v UNION ALL SELECT price FROM {t} WHERE id = 1": "0.50 10.25",
    "SELECT id AS v FROM {t} WHERE id = 1 UNION SELECT 5000000000": "1 5000000000",
    "SELECT NULL AS v UNION ALL SELECT d FROM {t} WHERE id = 1": "2024-01-01 None",
    "SELECT avg(id) FILTER (WHERE id < 3) AS v FROM {t} GROUP BY g": "1.5 None",
    "SELECT sum(price) AS v, count(DISTINCT id) AS n FROM {t} GROUP BY g": "10.35 2.50",
    "SELECT sum(v) AS v FROM (SELECT price AS v FROM {t} UNION ALL SELECT NULL UNION ALL SELECT 1.00) q": "13.85",
    "SELECT (SELECT count(*) FROM {t} b WHERE b.d = a.t) AS v FROM {t} a": "0 0 0 0",
    "SELECT avg(price) AS v FROM {t} GROUP BY g": "2.500000 5.175000",
    "SELECT avg(id) OVER (ORDER BY id ROWS 1 PRECEDING) AS v FROM {t}": "1.0 1.5 2.5 3.5",
    "SELECT min(x) AS v FROM {t} GROUP BY g HAVING isnan(max(x)) OR g = 'b'": "-2.5 None",
    "SELECT max(x) FILTER (WHERE id <> 2) AS v FROM {t} GROUP BY g": "0.5 None",
    "SELECT count(*) OVER (ORDER BY to_timestamp(d) RANGE INTERVAL '30' DAY PRECEDING) AS v FROM {t}": "1 1 1 2",
    "SELECT last_value(price) IGNORE NULLS OVER (ORDER BY id) AS v FROM {t}": "0.10 0.10 10.25 2.50",
    "SELECT * FROM (SELECT id AS v FROM {t} ORDER BY id DESC LIMIT 2) q": "3 4",
}
REFUSED = {
    "SELECT id AS v FROM {t} UNION ALL SELECT price FROM {t}": "CAST it to one type",
    "SELECT NULL AS v UNION SELECT d FROM {t} UNION SELECT t FROM {t}": "CAST it to one type",
    "SELECT coalesce(v, 0) AS v FROM (SELECT NULL AS v UNION ALL SELECT price FROM {t}) q": "CAST it to one type",
    "SELECT coalesce(v, 0) AS v FROM (SELECT 0.0 AS v UNION ALL SELECT price FROM {t}) q": "CAST it to one type",
    "SELECT * FROM (SELECT id FROM {t} ORDER BY id DESC) q LIMIT 2": "beside the LIMIT",
    "WITH q AS (SELECT id FROM {t} ORDER BY id DESC) SELECT * FROM q LIMIT 2": "beside the LIMIT",
    "SELECT count(*) OVER (ORDER BY d RANGE BETWEEN 30 PRECEDING AND CURRENT ROW) AS v FROM {t}": "needs an interval",
    "SELECT last_value(price, true) OVER (ORDER BY id) AS v FROM {t}": "IGNORE NULLS",
    "SELECT size(collect_list(DISTINCT g)) AS v, count(*) AS n FROM {t}": "takes no DISTINCT",
    "SELECT try_sum(DISTINCT id) AS v FROM {t}": "takes no DISTINCT",
}


@pytest.fixture(scope="module")
def table(server, lake):
    return server.share(lake.create(ROWS))


@pytest.mark.parametrize("query", SERVED)
def test_a_view_gives_sparks_values(server, table, query):
    view = share_view(server, table, query.format(t=table.registered_name))
    files = [pq.read_table(pa.BufferReader(requests.get(file["url"]).content)) for file in actions(view.query())]
    values = [value for file in files for value in file["v"].to_pylist()]
    assert " ".join(sorted(map(str, values))) == SERVED[query]


@pytest.mark.parametrize("query", REFUSED)
def test_what_would_give_other_values_is_refused(server, table, query):
    declared = f"CREATE VIEW lake.views.{unique('view')} AS {query.format(t=table.registered_name)}"
    assert REFUSED[query] in server.sql_error(declared)
