"""A view gives Spark's rows, or is refused. The tables of cases are in `shared/rewrite/src/tests`."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests

from support.clients.partner import actions
from support.stack.policies import share_view
from support.stack.server import unique

ROWS = {
    "id": pa.array([1, 2, 3, 4], pa.int32()),
    "price": pa.array([Decimal("10.25"), Decimal("0.10"), None, Decimal("2.50")], pa.decimal128(5, 2)),
}


@pytest.fixture(scope="module")
def table(server, lake):
    return server.share(lake.create(ROWS))


def test_a_view_gives_sparks_values(server, table):
    query = f"SELECT CASE WHEN id > 1 THEN 0 ELSE price END AS v FROM {table.registered_name}"
    view = share_view(server, table, query)
    files = [pq.read_table(pa.BufferReader(requests.get(file["url"]).content)) for file in actions(view.query())]
    values = [value for file in files for value in file["v"].to_pylist()]
    assert " ".join(sorted(map(str, values))) == "0.00 0.00 0.00 10.25"


def test_what_would_give_other_values_is_refused(server, table):
    query = f"SELECT first_value(id) AS v FROM {table.registered_name}"
    assert "write min_by or max_by" in server.sql_error(f"CREATE VIEW lake.views.{unique('view')} AS {query}")
