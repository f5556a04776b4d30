"""Spark's Iceberg runtime reads through Headgate what Delta Spark reads directly. It does not need the connector."""

import json

import pytest

from spark.iceberg import attach, data_files
from spark.written import FILTERS, collected, orders
from support.stack.server import unique

in_each_kind = pytest.mark.parametrize("kind", ["plain", "mapped"])


@pytest.fixture(scope="module")
def session(spark):
    """The recipient's, with catalogs and settings of its own."""
    return spark.newSession()


@pytest.fixture(scope="module")
def offer(server, session):
    """Adds a written table to a share of its own, and returns its name in Spark."""

    def add(table, clauses="WITH HISTORY WITH ICEBERG", recipient_settings=""):
        share = unique("share")
        server.sql(f"CREATE SHARE {share}; ALTER SHARE {share} ADD TABLE {table.shared.registered_name} {clauses}")
        return attach(session, server, share, table.shared, recipient_settings)

    return add


def assert_same_rows(found, expected, count):
    wanted = collected(expected)
    assert wanted.total() == count
    assert collected(found) == wanted


def are_own(table, paths):
    return {path.startswith(f"{table.location}/") for path in paths}


@in_each_kind
def test_a_table_is_read_from_its_own_files(session, offer, history, kind):
    table = history(kind)
    name = offer(table)
    assert session.table(name).dtypes == table.direct().dtypes
    assert_same_rows(session.table(name), table.direct(), 17)
    assert are_own(table, data_files(session, name)) == {True}
    assert (session.table(f"{name}.delete_files").count() > 0) == (kind == "mapped")


def test_a_table_without_history_is_read_from_copies_with_no_other_clause(session, offer, history):
    table = history("mapped")
    name = offer(table, "WITH ICEBERG")
    assert_same_rows(session.table(name), table.direct(), 17)
    assert are_own(table, data_files(session, name)) == {False}


@in_each_kind
def test_filters_lose_no_row(session, offer, history, kind):
    table = history(kind)
    shared = session.table(offer(table))
    for condition, count in FILTERS.items():
        assert_same_rows(shared.where(condition), table.direct().where(condition), count)


@in_each_kind
def test_aggregates_are_of_the_rows_and_not_of_the_bounds(session, offer, history, kind):
    table = history(kind)
    shared = session.table(offer(table))
    for aggregate in ("count(*)", "count(region)", "min(id)", "max(placed)"):
        assert_same_rows(shared.selectExpr(f"{aggregate} AS n"), table.direct().selectExpr(f"{aggregate} AS n"), 1)


def test_a_table_with_uniforms_properties_keeps_its_field_ids(session, offer, new_table, lake):
    table = new_table("uniform")
    table.sql("ALTER TABLE $t ADD COLUMNS (tags ARRAY<STRING>, sizes MAP<STRING, INT>)")
    table.sql(f"INSERT INTO $t SELECT *, array(item, NULL), map(item, 2) FROM ({orders(12, 15)})")
    # Committed by hand: Delta Spark would want to run UniForm's own converter, which needs a metastore.
    [metadata] = [line["metaData"] for line in lake.actions(table.location, 1) if "metaData" in line]
    metadata["configuration"]["delta.universalFormat.enabledFormats"] = "iceberg"
    lake.commit(table.location, 3, {"metaData": metadata})

    name = offer(table)
    assert_same_rows(session.table(name), table.direct(), 15)
    # Files whose ids were not the schema's would have been refused or copied.
    assert are_own(table, data_files(session, name)) == {True}
    tags = next(field for field in json.loads(metadata["schemaString"])["fields"] if field["name"] == "tags")
    assert tags["metadata"]["delta.columnMapping.nested.ids"]


@in_each_kind
def test_a_restricted_table_is_read_from_copies(session, offer, history, kind):
    table = history(kind)
    clauses = "(id, region, placed) PARTITION (region = current_recipient('region')) WITH ICEBERG"
    name = offer(table, clauses, "PROPERTIES ('region' = 'EMEA')")
    assert_same_rows(session.table(name), table.direct().where("region = 'EMEA'").select("id", "region", "placed"), 6)
    assert are_own(table, data_files(session, name)) == {False}


def test_each_commit_is_in_the_next_read_and_can_be_read_again_later(session, offer, new_table):
    table = new_table("mapped")
    name = offer(table)
    assert_same_rows(session.table(name), table.direct(), 12)
    steps = [
        (f"INSERT INTO $t {orders(12, 18)}", 18),
        ("DELETE FROM $t WHERE id % 5 = 0", 14),
        ("ALTER TABLE $t RENAME COLUMN item TO `item name`", 14),
        ("ALTER TABLE $t ADD COLUMNS (note STRING)", 14),
        ("UPDATE $t SET note = 'late' WHERE id < 3", 14),
    ]
    for statement, count in steps:
        table.sql(statement)
        assert_same_rows(session.table(name), table.direct(), count)

    snapshots = {int(row.summary["delta-version"]): row for row in session.table(f"{name}.snapshots").collect()}
    assert sorted(snapshots) == list(range(6))
    for version, count in [(0, 12), (1, 18), (2, 14)]:
        expected = table.direct(versionAsOf=version)
        by_id = session.sql(f"SELECT * FROM {name} VERSION AS OF {snapshots[version].snapshot_id}")
        assert_same_rows(by_id, expected, count)
        assert_same_rows(
            session.sql(f"SELECT * FROM {name} TIMESTAMP AS OF '{table.time_of(version)}'"), expected, count
        )


def test_an_oauth_profile_lists_and_reads(session, offer, history):
    table = history("plain")
    name = offer(table, recipient_settings="AUTHENTICATION OAUTH")
    catalog, schema, short_name = name.split(".")
    assert [row.namespace for row in session.sql(f"SHOW NAMESPACES IN {catalog}").collect()] == [schema]
    assert [row.tableName for row in session.sql(f"SHOW TABLES IN {catalog}.{schema}").collect()] == [short_name]
    assert_same_rows(session.table(name), table.direct(), 17)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("INSERT INTO $t SELECT * FROM $t", "Access Denied"),
        ("ALTER TABLE $t ADD COLUMNS (note STRING)", "does not support endpoint: POST"),
        ("DROP TABLE $t", "does not support endpoint: DELETE"),
    ],
    ids=["insert", "alter", "drop"],
)
def test_a_write_is_refused(session, offer, history, lake, statement, reason):
    table = history("plain")
    name, before = offer(table), lake.paths(table.location)
    with pytest.raises(Exception, match=reason):
        session.sql(statement.replace("$t", name))
    assert lake.paths(table.location) == before
    assert_same_rows(session.table(name), table.direct(), 17)
