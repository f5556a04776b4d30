"""Views, against DuckDB's result for the same query."""

import random
from datetime import date, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from support.clients.answers import FORMATS, end_action, files, query_id, read_file, result, submit, version_of
from support.clients.partner import actions, error
from support.stack.internals import all_but
from support.stack.policies import (
    cause_of,
    for_another,
    ids,
    objects,
    preview,
    set_filter,
    set_mask,
    set_properties,
    share_view,
)
from support.tables.actions import inline_deletion_vector, mapped, mapping, protocol
from support.tables.handwritten import Handwritten
from support.tables.lake import rows

BY_REGION = "(r STRING) RETURN r = current_recipient('region')"
DRAW = random.Random(6)
ORDERS = pa.table(
    {
        "id": range(60),
        "customer": [DRAW.choice([*range(8), None]) for _ in range(60)],
        "region": [DRAW.choice(["eu", "eu", "us", None]) for _ in range(60)],
        "amount": pa.array([Decimal(DRAW.randrange(10_000)) / 100 for _ in range(60)], pa.decimal128(10, 2)),
        "day": [date(2025, 1, 1) + timedelta(DRAW.randrange(90)) for _ in range(60)],
    }
)
CUSTOMERS = pa.table(
    {"Customer": range(2, 12), "Tier": ["gold", "silver", None, "gold", "basic"] * 2, "email": list("abcdefghij")}
)
QUERIES = [
    "SELECT * FROM {orders}",
    "SELECT c.Tier, count(*) AS Orders, sum(o.amount) AS total, min(day) AS first_day, max(email) AS email "
    "FROM {orders} o JOIN {customers} c ON o.customer = c.customer GROUP BY c.Tier",
    "SELECT o.id, c.email FROM {orders} o FULL JOIN {customers} c ON o.customer = c.customer",
    "SELECT customer AS who, o.id, c.email FROM {orders} o LEFT JOIN {customers} c USING (customer)",
    "SELECT month(day) AS m, count(DISTINCT customer) AS n, avg(id) AS mean, sum(id) FILTER (WHERE id > 9) AS late "
    "FROM {orders} GROUP BY 1 HAVING count(*) > 1",
    "WITH Big AS (SELECT * FROM {orders} WHERE amount > (SELECT avg(amount) FROM {orders})) "
    "SELECT id, rank() OVER (PARTITION BY customer ORDER BY amount DESC) AS place FROM big",
    "SELECT email FROM {customers} c WHERE NOT EXISTS (SELECT 1 FROM {orders} o WHERE o.customer = c.customer)",
    "SELECT email FROM {customers} WHERE customer NOT IN (SELECT customer FROM {orders})",
    "SELECT region AS word FROM {orders} UNION SELECT tier FROM {customers}",
    "SELECT a.id, b.id AS other FROM {orders} a JOIN {orders} b ON a.customer = b.customer AND a.id < b.id",
    "SELECT id, customer FROM {orders} ORDER BY customer, id LIMIT 5",
    "SELECT count(*) AS n FROM {orders}",
    "SELECT * EXCEPT (Tier) FROM {customers}",
    "SELECT customer FROM {orders} EXCEPT ALL SELECT customer FROM {customers}",
    "SELECT id FROM {orders} WHERE region = 'us'",
]


@pytest.fixture(scope="module")
def sources(server, lake):
    location = lake.create(ORDERS[:30], partition_by=["region"])
    lake.append(location, ORDERS[30:])
    orders, customers = (
        set_properties(server, server.share(location), region="eu"),
        server.share(lake.create(CUSTOMERS)),
    )
    set_filter(server, orders, "(r STRING, n BIGINT) RETURN r = current_recipient('region') AND n <> 3", "region, id")
    set_mask(server, customers, "email", "(e STRING) RETURN upper(e) || '*'")
    return orders, customers


@pytest.fixture
def location(lake):
    return lake.create({"id": [1, 2], "region": ["eu", "us"]})


@pytest.fixture
def table(server, location):
    return server.share(location)


@pytest.fixture
def view(server, table):
    return share_view(server, table, f"SELECT id FROM {table.registered_name}")


def by_duckdb(query):
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config=offline | {"default_null_order": "nulls_first_on_asc_last_on_desc"}) as database:
        database.register("all_orders", ORDERS).register("all_customers", CUSTOMERS)
        database.execute("""
            CREATE VIEW orders AS FROM all_orders WHERE region = 'eu' AND id <> 3;
            CREATE VIEW customers AS SELECT * REPLACE (upper(email) || '*' AS email) FROM all_customers
        """)
        query = query.replace("* EXCEPT", "* EXCLUDE")
        return database.sql(query.format(orders="orders", customers="customers")).to_arrow_table()


@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_a_view_is_computed_under_its_sources_policies(server, sources, query):
    orders, customers = sources
    view = share_view(server, orders, query.format(orders=orders.registered_name, customers=customers.registered_name))
    expected = by_duckdb(query)
    for chosen in FORMATS:
        read = view.load(use_delta_format=chosen == "delta")
        assert (list(read.columns), rows(read)) == (expected.column_names, rows(expected))


def test_a_column_keeps_its_type_for_a_recipient_outside_the_group(server, sources):
    orders, _ = sources
    columns = "CASE WHEN is_member('hr') THEN id ELSE NULL END AS id, if(is_member('hr'), amount, 0) AS amount"
    outside = share_view(server, orders, f"SELECT {columns} FROM {orders.registered_name}")
    inside = for_another(server, outside, region="eu", groups="hr")
    one, other = (actions(view.get("/metadata"), "metaData")[0]["schemaString"] for view in (outside, inside))
    assert one == other
    assert rows(outside.load()) == {(("amount", 0), ("id", None)): len(inside.load())}


def test_a_view_reads_mapped_columns_and_leaves_out_deleted_rows(server, lake):
    features = {"configuration": mapping("name"), "protocol": protocol("columnMapping", "deletionVectors")}
    log = Handwritten(lake, [mapped("id", "long", 1)], **features)
    table = server.share(log.commit(log.file({"col-1": [1, 2, 3]}, deletionVector=inline_deletion_vector(1))).location)
    view = share_view(server, table, f"SELECT * FROM {table.registered_name}")
    assert (ids(view, use_delta_format=False), preview(server, view)) == ([1, 3], [{"id": 1}, {"id": 3}])


def test_a_view_can_ask_for_the_recipients_properties(server, table):
    view = share_view(server, table, f"SELECT id FROM {table.registered_name} WHERE region = current_user_region()")
    one, same, other = (for_another(server, view, region=region) for region in ("eu", "eu", "us"))
    assert (ids(one), ids(other)) == ([1], [2])
    assert objects(one.query()) == objects(same.query())


def test_the_version_rises_when_a_source_the_definition_or_a_policy_changes(server, lake, location, table, view):
    def state(seen=view):
        version = version_of(seen.get("/version"))
        assert version == version_of(seen.query()) == version_of(seen.get("/metadata"))
        return version, ids(seen)

    assert state() == state() == (0, [1, 2])
    lake.append(location, {"id": [3], "region": ["eu"]})
    assert state() == (1, [1, 2, 3])
    server.sql(f"CREATE OR REPLACE VIEW {view.registered_name} AS SELECT -id AS id FROM {table.registered_name}")
    assert state() == (2, [-3, -2, -1])
    set_properties(server, view, region="eu")
    assert state() == (2, [-3, -2, -1])
    set_filter(server, table, BY_REGION, "region")
    assert state() == (3, [-3, -1])
    set_properties(server, view, region="us")
    assert state() == (4, [-2])
    set_properties(server, view, region="eu")
    assert state() == (5, [-3, -1])
    assert state(for_another(server, view, region="eu")) == (0, [-3, -1])


def test_a_view_has_no_history_feed_streaming_or_directory(server, view):
    time = "2020-01-01T00:00:00Z"
    for response in [
        view.query(version=0),
        view.query(timestamp=time),
        view.query(startingVersion=0),
        view.get("/changes", startingVersion=0),
        view.get("/metadata", version=0),
        view.get("/version", startingTimestamp=time),
    ]:
        assert "It is a view" in error(response, 400)
    error(view.post("/temporary-table-credentials"), 403)
    for option in ("HISTORY", "CHANGE DATA FEED", "DIRECTORY ACCESS"):
        assert "history" in server.sql_error(f"ALTER SHARE {view.share} ADD VIEW {view.registered_name} WITH {option}")


def test_a_refresh_keeps_the_result_and_an_async_query_gets_the_latest(lake, location, view):
    first = view.query(includeRefreshToken=True)
    lake.append(location, {"id": [3], "region": ["eu"]})
    [file] = files(result(view, query_id(submit(view))))
    assert sorted(read_file(file)["id"].to_pylist()) == [1, 2, 3]
    refreshed = view.query(refreshToken=end_action(first)["refreshToken"])
    assert (version_of(refreshed), objects(refreshed)) == (version_of(first), objects(first))


def test_a_view_is_listed_and_tells_nothing_of_its_sources(location, table, view):
    listing = view.partner.get(f"/shares/{view.share}/schemas/reporting/tables")
    assert [item["name"] for item in listing.json()["items"]] == [view.name]
    assert actions(view.get("/metadata"), "metaData")[0]["partitionColumns"] == []
    for response in (listing, view.get(""), view.query()):
        assert response.ok and table.name not in response.text and location not in response.text


def test_a_view_whose_source_no_longer_fits_is_refused(server, lake):
    log = Handwritten(lake, {"id": "long", "region": "string"})
    table = server.share(log.commit(log.file({"id": [1], "region": ["eu"]})).location)
    view = share_view(server, table, f"SELECT * FROM {table.registered_name}")
    assert ids(view) == [1]
    log.commit(log.metadata([mapped("id", "long", 1) | {"metadata": {}}]))
    assert "no longer gives the column region" in cause_of(server, view.query())
    server.sql(f"DROP TABLE {table.registered_name}")
    assert "not a registered table" in cause_of(server, view.query())


def test_a_view_does_not_read_a_table_that_is_registered_anew_without_its_policy(server, location, table, view):
    set_filter(server, table, "(r STRING) RETURN r = 'eu'", "region")
    assert ids(view) == [1]
    server.sql(f"DROP TABLE {table.registered_name}; CREATE TABLE {table.registered_name} LOCATION '{location}'")
    assert table.registered_name in cause_of(server, view.query())
    server.sql(f"CREATE OR REPLACE VIEW {view.registered_name} AS SELECT id FROM {table.registered_name}")
    assert ids(view) == [1, 2]


def test_past_the_size_limit_of_its_sources_or_its_result_a_view_is_refused(server, lake, new_functions):
    small = new_functions({"HEADGATE_VIEW_BYTES": "5000"}, without=all_but("query-table", "worker"))
    few, many = (server.share(lake.create({"id": range(count)})) for count in (100, 10_000))
    square = f"SELECT md5(a.id || '-' || b.id) AS id FROM {few.registered_name} a, {few.registered_name} b"
    for query, cause in {
        f"SELECT max(id) AS id FROM {many.registered_name}": "its sources",
        square: "its rows",
    }.items():
        response = share_view(server, few, query).via(small).query()
        assert "size limit" in error(response, 400)
        assert f"{cause} have more than 5000 bytes" in cause_of(server, response, 400)
    assert len(files(share_view(server, few, f"SELECT id FROM {few.registered_name}").via(small).query())) == 1


def test_a_view_is_checked_when_it_is_declared(server, table, view):
    source = table.registered_name
    for query, cause in {
        f"SELECT id FROM {view.registered_name}": "is a view",
        "SELECT id FROM lake.sales.nowhere": "does not exist",
        f"SELECT id + 1 FROM {source}": "needs a name",
        "SELECT 1 AS id FROM " + ", ".join(f"lake.sales.t{number}" for number in range(33)): "at most 32",
    }.items():
        assert cause in server.sql_error(f"CREATE OR REPLACE VIEW {view.registered_name} AS {query}"), query
    assert "name of a table" in server.sql_error(f"CREATE VIEW {source} AS SELECT 1 AS id")
    assert "ADD VIEW" in server.sql_error(f"ALTER SHARE {view.share} ADD TABLE {view.registered_name}")
    assert ids(view) == [1, 2]
