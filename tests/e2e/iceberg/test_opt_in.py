"""These tests cover which tables are open to Iceberg clients, and whether with their own files or with copies."""

import pytest
from deltalake import DeltaTable

from support.clients.iceberg_rest import (
    COPIED,
    WHOLE,
    ask,
    assert_denied,
    body,
    data_files,
    ids,
    load,
    refusal,
    snapshot_ids,
    storage,
)
from support.stack.policies import adding_again, for_another, set_filter, set_properties, share_view
from support.tables.handwritten import Handwritten

OWN_REGION = "(r STRING) RETURN r = current_recipient('region')"


@pytest.fixture
def location(lake):
    return lake.create({"id": [1, 2, 3], "region": ["eu", "us", "eu"]}, partition_by=["region"])


def folder_of_copies(lake, table):
    """The one prefix that the credentials are for, which holds every file."""
    loaded = load(table)
    folder = loaded["metadata"]["location"].rstrip("/")
    assert {entry["prefix"].rstrip("/") for entry in loaded["storage-credentials"]} == {folder}
    assert {path.rpartition("/")[0] for path in data_files(lake, loaded)} == {folder}
    return folder


def test_a_whole_table_is_served_from_its_own_files_while_it_is_opted_in(server, lake, location):
    table = server.share(location, "WITH HISTORY")
    before = lake.paths(location)
    refusal(ask(table), 404)

    server.sql(adding_again(table, "WITH ICEBERG"))
    assert [row["iceberg"] for row in server.sql(f"SHOW ALL IN SHARE {table.share}")] == [True]
    assert ids(table) == [1, 2, 3]
    assert data_files(lake, load(table)) == {path for path in before if path.endswith(".parquet")}
    assert lake.paths(location) == before

    server.sql(adding_again(table, "WITHOUT ICEBERG"))
    refusal(ask(table), 404)
    assert sorted(table.load()["id"]) == [1, 2, 3]


def test_compatible_copies_duplicate_nothing_that_can_be_read_as_it_is(server, lake):
    location = lake.create({"id": [1, 2, 3]})
    table = server.share(location, f"{WHOLE} WITH COMPATIBLE COPIES")
    assert all(path.startswith(f"{location}/") for path in data_files(lake, load(table)))
    assert not [path for path in lake.paths(load(table)["metadata"]["location"]) if path.endswith(".parquet")]


def test_a_whole_table_without_its_whole_history_is_served_from_copies(server, lake, location):
    lake.append(location, {"id": [4], "region": ["eu"]})
    table = server.share(location, WHOLE)
    for clauses in ("WITHOUT HISTORY", "WITH HISTORY FROM VERSION 1"):
        server.sql(adding_again(table, clauses))
        assert ids(table) == [1, 2, 3, 4], clauses
        assert not folder_of_copies(lake, table).startswith(location)


def test_a_schema_is_opted_in_by_the_same_rule(catalog, lake, location):
    catalog.sql(f"CREATE TABLE lake.sales.orders LOCATION '{location}'; CREATE SHARE s")
    catalog.sql("ALTER SHARE s ADD SCHEMA lake.sales WITH ICEBERG")
    assert catalog.column("SHOW ALL IN SHARE s", "iceberg") == [True]


def test_a_table_with_auxiliary_locations_is_served_only_from_copies(server, lake):
    source, clone = (Handwritten(lake, {"id": "long"}) for _ in range(2))
    borrowed = source.file({"id": [1]}, "a.parquet")["add"] | {"path": f"{source.location}/a.parquet"}
    clone.commit({"add": borrowed}, clone.file({"id": [2]}))
    table = server.share(clone.location, "WITH HISTORY", f"AUXILIARY LOCATIONS ('{source.location}')")
    server.sql(adding_again(table, "WITH ICEBERG"))
    assert ids(table) == [1, 2]
    assert not folder_of_copies(lake, table).startswith((source.location, clone.location))


def test_each_table_policy_and_history_window_has_a_prefix_of_its_own(server, lake, location):
    DeltaTable(location).delete("id = 3")
    table = server.share(location, COPIED)
    folders = set()
    for clauses, expected in [
        ("", [1, 2]),
        ("WITH HISTORY FROM VERSION 1", [1, 2]),
        ("PARTITION (region = 'eu')", [1]),
        ("PARTITION (region = 'us')", [2]),
        ("(id) PARTITION (region = 'us')", [2]),
        ("(id) PARTITION (region = 'us') WITH HISTORY", [2]),
    ]:
        server.sql(adding_again(table, f"{clauses} WITH ICEBERG"))
        assert ids(table) == expected, clauses
        folders.add(folder_of_copies(lake, table))
    folders.add(folder_of_copies(lake, server.share(lake.create({"id": [1]}), COPIED)))
    assert len(folders) == 7


def test_recipients_share_a_prefix_and_snapshot_ids_only_with_the_same_resolved_policy(server, lake, location):
    table = set_properties(server, server.share(location, WHOLE), region="eu")
    unfiltered = snapshot_ids(load(table))
    set_filter(server, table, OWN_REGION, "region")
    twin, other = (for_another(server, table, region=region) for region in ("eu", "us"))
    assert [ids(one) for one in (table, twin, other)] == [[1, 3], [1, 3], [2]]
    assert folder_of_copies(lake, table) == folder_of_copies(lake, twin) != folder_of_copies(lake, other)
    assert snapshot_ids(load(table)) == snapshot_ids(load(twin))
    assert len({*unfiltered, *snapshot_ids(load(table)), *snapshot_ids(load(other))}) == 3

    # A reader that polls for a new snapshot must notice a change of policy at the same version.
    assert snapshot_ids(load(set_properties(server, table, region="us"))) == snapshot_ids(load(other))


def test_a_recipient_without_the_property_that_its_filter_needs_gets_nothing(server, location):
    table = server.share(location, WHOLE)
    set_filter(server, table, OWN_REGION, "region")
    for suffix in ("", "/credentials"):
        refusal(ask(table, suffix), 403)


def test_lifting_a_filter_never_opens_a_history_that_is_not_shared(server, lake, location):
    table = set_properties(server, server.share(location), region="eu")
    set_filter(server, table, OWN_REGION, "region")
    server.sql(adding_again(table, "WITH ICEBERG"))
    assert ids(table) == [1, 3]
    server.sql(f"ALTER TABLE {table.registered_name} DROP ROW FILTER")
    assert ids(table) == [1, 2, 3]
    assert not folder_of_copies(lake, table).startswith(location)
    [refreshed] = body(ask(table, "/credentials"))["storage-credentials"]
    for settings in (load(table)["config"], refreshed["config"]):
        assert_denied(storage(settings).read, max(lake.paths(location)))


def test_a_view_is_served_from_copies_and_follows_its_source(server, lake, location):
    table = server.share(location)
    view = share_view(server, table, f"SELECT id * 10 AS id, region FROM {table.registered_name} WHERE region = 'eu'")
    refusal(ask(view), 404)
    server.sql(f"ALTER SHARE {view.share} ADD VIEW {view.registered_name} WITH ICEBERG")
    assert ids(view) == [10, 30]
    before = snapshot_ids(load(view))
    folder = folder_of_copies(lake, view)

    lake.append(location, {"id": [4], "region": ["eu"]})
    assert (ids(view), folder_of_copies(lake, view)) == ([10, 30, 40], folder)
    [current] = snapshot_ids(load(view))
    assert current not in before


def test_export_and_apply_keep_the_option(catalog, new_catalog, location):
    catalog.sql(f"""
        CREATE TABLE lake.sales.orders LOCATION '{location}'; CREATE SHARE s;
        CREATE FUNCTION lake.security.own{OWN_REGION};
        ALTER TABLE lake.sales.orders SET ROW FILTER lake.security.own ON (region);
        CREATE VIEW lake.sales.few AS SELECT id FROM lake.sales.orders;
        ALTER SHARE s ADD TABLE lake.sales.orders WITH ICEBERG; ALTER SHARE s ADD VIEW lake.sales.few WITH ICEBERG
    """)
    exported = catalog.export()
    copy = new_catalog()
    assert [entry["iceberg"] for entry in exported["shares"][0]["tables"]] == [True, True]
    copy.apply(exported)
    assert (copy.export(), copy.apply(exported, "--prune")) == (exported, ["Nothing to change."])

    for entry in exported["shares"][0]["tables"]:
        del entry["iceberg"]
    copy.apply(exported, "--prune")
    assert copy.column("SHOW ALL IN SHARE s", "iceberg") == [False, False]


def test_apply_takes_a_whole_table_without_its_history(catalog, location):
    tables = [{"name": "lake.sales.orders", "location": location}]
    shares = [{"name": "s", "tables": [{"table": "lake.sales.orders", "iceberg": True}]}]
    catalog.apply({"tables": tables, "shares": shares})
    assert catalog.column("SHOW ALL IN SHARE s", "iceberg") == [True]


def test_an_export_keeps_the_option_after_a_filter_was_lifted(catalog, new_catalog, location):
    catalog.sql(f"""
        CREATE TABLE lake.sales.orders LOCATION '{location}'; CREATE SHARE s;
        CREATE FUNCTION lake.security.own{OWN_REGION};
        ALTER TABLE lake.sales.orders SET ROW FILTER lake.security.own ON (region);
        ALTER SHARE s ADD TABLE lake.sales.orders WITH ICEBERG; ALTER TABLE lake.sales.orders DROP ROW FILTER
    """)
    copy = new_catalog()
    copy.apply(catalog.export())
    assert copy.column("SHOW ALL IN SHARE s", "name") == ["sales.orders"]
    assert copy.column("SHOW ALL IN SHARE s", "iceberg") == [True]
