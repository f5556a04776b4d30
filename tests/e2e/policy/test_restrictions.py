"""What a share limits: partitions and column lists."""

from datetime import date
from decimal import Decimal

import pytest
from deltalake import DeltaTable

from support.clients.answers import FORMATS, names
from support.clients.partner import actions
from support.stack.policies import adding_again, copies_in, ids, rewrites, set_filter, set_properties
from support.stack.server import unique
from support.tables.actions import FEED
from support.tables.lake import read_directly, rows

ORDERS = {
    "id": [1, 2, 3, 4, 5, 6],
    "year": ["2024", "2024", "2025", "2025", "2026", "2024"],
    "region": ["eu", "us", "eu", "us", "eu-west", None],
    "shard": [9, 10, 100, 9, 10, 2],
    "day": [date(2025, 1, day) for day in (1, 2, 9, 10, 11, 20)],
    "live": [True, False, True, False, True, False],
    "amount": [Decimal(f"{number}.50") for number in range(6)],
}


def new_orders(lake, **options):
    return lake.create(ORDERS, partition_by=["year", "region", "shard", "day", "live"], **options)


@pytest.fixture(scope="module")
def orders(server, lake):
    return set_properties(server, server.share(new_orders(lake)), region="us")


def test_a_partition_clause_selects_files_and_copies_nothing(server, orders):
    before = rewrites(server)
    server.sql(adding_again(orders, "PARTITION (year >= '2025'), (region = current_recipient('region'))"))
    assert ids(orders) == [2, 3, 4, 5]
    assert (copies_in(orders.query()), rewrites(server)) == (set(), before)


def test_a_row_filter_that_partition_values_decide_copies_nothing(server, lake):
    location, before = new_orders(lake), rewrites(server)
    table = server.share(location)
    set_filter(server, table, "(r STRING, n BIGINT) RETURN upper(r) = 'EU' OR n % 2 = 0 AND r = 'us'", "region, shard")
    assert ids(table) == [1, 2, 3]
    assert set(names(table.query())) < {uri.rpartition("/")[2] for uri in DeltaTable(location).file_uris()}
    assert rewrites(server) == before


@pytest.mark.parametrize("chosen", FORMATS)
@pytest.mark.parametrize("columns", ["amount, id", "id, region", "Year, REGION", "id"])
def test_a_column_list_gives_those_columns_in_its_order(server, lake, columns, chosen):
    location = lake.create(ORDERS, partition_by=["year", "region"])
    listed = columns.lower().split(", ")
    read = server.share(location, f"({columns})").load(use_delta_format=chosen == "delta")
    assert list(read.columns) == listed
    assert rows(read) == rows(read_directly(location).select(listed))


def test_a_partition_clause_may_name_a_column_that_the_list_hides(server, lake):
    table = server.share(new_orders(lake), "(id) PARTITION (region = 'eu')")
    assert table.load().sort_values("id").to_dict("list") == {"id": [1, 3]}
    assert actions(table.get("/metadata"), "metaData")[0]["partitionColumns"] == []


def test_only_removing_a_table_lifts_its_restrictions(server, lake):
    table = server.share(new_orders(lake, configuration=FEED), "(id, region) PARTITION (year = '2025')")

    def after(script):
        server.sql(script)
        read = table.load()
        return list(read.columns), sorted(read["id"])

    assert after(adding_again(table, "WITH CHANGE DATA FEED")) == (["id", "region"], [3, 4])
    assert after(adding_again(table, "")) == (["id", "region"], [3, 4])
    assert after(adding_again(table, "PARTITION (year = '2026')")) == (["id", "region"], [5])
    assert after(adding_again(table, "(id)")) == (["id"], [5])
    [shown] = server.sql(f"SHOW ALL IN SHARE {table.share}")
    assert (shown["columns"], shown["partitions"], shown["change_data_feed"]) == (["id"], ["year = '2026'"], True)

    removal = f"ALTER SHARE {table.share} REMOVE TABLE sales.{table.name};"
    assert after(removal + adding_again(table, "")) == (list(ORDERS), ORDERS["id"])


def test_adding_its_schema_keeps_a_tables_restrictions(server, lake):
    table, schema = server.share(new_orders(lake)), unique("schema")
    server.sql(f"""
        CREATE TABLE lake.{schema}.t LOCATION '{new_orders(lake)}';
        ALTER SHARE {table.share} ADD TABLE lake.{schema}.t (id) PARTITION (year = '2026');
        ALTER SHARE {table.share} ADD SCHEMA lake.{schema} WITH HISTORY
    """)
    assert type(table)(table.partner, table.share, schema, "t").load().to_dict("list") == {"id": [5]}


@pytest.mark.parametrize("again", ["TABLE lake.{}.t WITH HISTORY", "SCHEMA lake.{}"], ids=["table", "schema"])
def test_adding_a_table_again_without_its_alias_does_not_share_it_whole(server, lake, again):
    share, schema = unique("share"), unique("schema")
    server.sql(f"""
        CREATE TABLE lake.{schema}.t LOCATION '{new_orders(lake)}'; CREATE SHARE {share};
        ALTER SHARE {share} ADD TABLE lake.{schema}.t (id) PARTITION (year = '2026') AS recent.orders
    """)
    done = server.cli("sql", f"ALTER SHARE {share} ADD {again.format(schema)}")
    assert done.returncode == 0 or "recent.orders" in done.stderr
    shared = server.sql(f"SHOW ALL IN SHARE {share}")
    assert [(row["columns"], row["partitions"]) for row in shared] == [(["id"], ["year = '2026'"])]


def test_a_restriction_holds_for_its_own_name_alone(server, lake):
    table = server.share(new_orders(lake), "PARTITION (year = '2026')")
    server.sql(adding_again(table, "PARTITION (year = '2025') AS sales.older"))
    assert (ids(table), ids(type(table)(table.partner, table.share, "sales", "older"))) == ([5], [3, 4])


@pytest.mark.parametrize(
    ("clauses", "cause"),
    [
        ("PARTITION (id = 1)", "not partitioned by id"),
        ("PARTITION (regoin = 'eu')", "Did you mean region?"),
        ("PARTITION ()", "expected an expression"),
        ("PARTITION (region = 'eu'", "expected )"),
        ("(id, amonut)", "Did you mean amount?"),
        ("(id, ID)", "listed twice"),
        ("()", "needs a column"),
    ],
)
def test_a_clause_that_does_not_fit_is_refused_and_changes_nothing(server, orders, clauses, cause):
    before = server.sql(f"SHOW ALL IN SHARE {orders.share}")
    assert cause in server.sql_error(adding_again(orders, clauses))
    assert server.sql(f"SHOW ALL IN SHARE {orders.share}") == before
