"""A statement takes effect whole or not at all, whoever else is at work."""

import pytest

from support.clients.partner import error
from support.faults.proxy import failure
from support.faults.races import before_commits, kinds, overtaken, together
from support.stack.catalogs import listed, register
from support.tables.handwritten import log_of


def test_of_racing_creations_one_wins(catalog):
    done = together(catalog, [f"CREATE RECIPIENT r COMMENT '{number}'" for number in range(6)])
    [winner] = [number for number, one in enumerate(done) if one.returncode == 0]
    assert sum("already exists" in one.stderr for one in done) == 5
    assert catalog.column("SHOW RECIPIENTS", "comment") == [str(winner)]
    assert len(catalog.items("TokensTable")) == 1


def test_racing_changes_to_one_recipient_all_count(catalog):
    catalog.sql("CREATE RECIPIENT r")
    done = overtaken(
        catalog, "ALTER RECIPIENT r SET COMMENT 'mine'", "ALTER RECIPIENT r SET IP FILTER ('192.0.2.0/24')"
    )
    assert done.returncode == 0, done.stderr
    together(catalog, [f"ALTER RECIPIENT r SET PROPERTIES ('{key}' = 'set')" for key in "abcdef"])
    [row] = catalog.sql("SHOW RECIPIENTS")
    assert (row["comment"], row["ip_filter"]) == ("mine", ["192.0.2.0/24"])
    assert row["properties"] == dict.fromkeys("abcdef", "set")


@pytest.mark.parametrize("inner", ["", "/inner"], ids=["the same location", "nested locations"])
def test_racing_registrations_cannot_both_reach_the_same_files(catalog, lake, inner):
    location = log_of(lake)
    log_of(lake, location=location + inner)
    done = overtaken(
        catalog, f"CREATE TABLE a.b.late LOCATION '{location}'", f"CREATE TABLE a.b.early LOCATION '{location}{inner}'"
    )
    assert (done.returncode, "a.b.early" in done.stderr) == (1, True)
    assert catalog.column("SHOW TABLES", "table") == ["a.b.early"]


@pytest.mark.parametrize("drop_is_late", [False, True])
@pytest.mark.parametrize(
    ("use", "drop"),
    [
        ("GRANT SELECT ON SHARE s TO RECIPIENT r", "DROP SHARE s"),
        ("GRANT SELECT ON SHARE s TO RECIPIENT r", "DROP RECIPIENT r"),
        ("ALTER SHARE s ADD TABLE a.b.c", "DROP SHARE s"),
        ("ALTER SHARE s ADD TABLE a.b.c", "DROP TABLE a.b.c"),
    ],
)
def test_a_drop_that_races_a_use_leaves_nothing_dangling(catalog, lake, use, drop, drop_is_late):
    register(catalog, lake, "a.b.c")
    catalog.sql("CREATE SHARE s; CREATE RECIPIENT r")
    if drop_is_late:
        assert overtaken(catalog, drop, use).returncode == 0
    else:
        assert "does not exist" in overtaken(catalog, use, drop).stderr
    assert not kinds(catalog) & {"grant", "grantee", "shared", "schema", "use"}


def test_a_schema_stays_when_its_last_table_goes_as_another_comes(catalog, lake):
    register(catalog, lake, "a.b.old", "a.b.new")
    catalog.serve("list-schemas", "list-tables")
    catalog.sql("CREATE SHARE s; ALTER SHARE s ADD TABLE a.b.old")
    assert overtaken(catalog, "ALTER SHARE s REMOVE TABLE b.old", "ALTER SHARE s ADD TABLE a.b.new").returncode == 0
    assert listed(catalog.partner("s"), "s") == ["b.new"]


@pytest.fixture(params=["sweep runs", "sweep fails"])
def drop(request, catalog):
    """Drops an object, with or without the later removal of what pointed at it."""

    def run(what):
        proxy, env = catalog.proxy()
        if request.param == "sweep fails":
            before_commits(proxy, lambda number, call: failure(call) if number > 1 else None)
        catalog.run("sql", f"DROP {what}", env=env)

    return run


@pytest.fixture
def table(catalog, lake):
    catalog.serve("list-shares", "list-schemas", "list-tables", "table-version")
    table = catalog.share(log_of(lake))
    assert table.get("/version").status_code == 200
    return table


def test_a_recreated_share_inherits_nothing(catalog, table, drop):
    catalog.sql(f"ALTER SHARE {table.share} SET COMMENT 'old'")
    drop(f"SHARE {table.share}")
    [share] = catalog.sql(f"CREATE SHARE {table.share}; DESCRIBE SHARE {table.share}")
    assert (share["comment"], share["tables"], share["recipients"]) == (None, 0, [])
    newcomer = catalog.partner(table.share)
    assert listed(newcomer, table.share) == []
    error(table.seen_by(newcomer).get("/version"), 404)

    catalog.sql(f"ALTER SHARE {table.share} ADD TABLE {table.registered_name}")
    assert table.seen_by(newcomer).get("/version").status_code == 200
    assert table.partner.client.list_shares() == []
    error(table.get("/version"), 404)


def test_a_recreated_recipient_inherits_nothing(catalog, table, drop):
    name = table.partner.name
    catalog.sql(f"ALTER RECIPIENT {name} SET PROPERTIES ('region' = 'EU')")
    drop(f"RECIPIENT {name}")
    [recipient] = catalog.sql(f"CREATE RECIPIENT {name}; DESCRIBE RECIPIENT {name}")
    assert (recipient["properties"], recipient["shares"], recipient["live_tokens"]) == ({}, [], 0)
    assert catalog.sql(f"SHOW GRANTS ON SHARE {table.share}") == []
    error(table.seen_by(catalog.activate(name)).get("/version"), 404)

    catalog.sql(f"GRANT SELECT ON SHARE {table.share} TO RECIPIENT {name}")
    error(table.get("/version"), 401)


def test_a_table_registered_again_is_in_no_share(catalog, lake, table):
    catalog.sql(f"DROP TABLE {table.registered_name}")
    register(catalog, lake, table.registered_name)
    assert listed(table.partner, table.share) == []
    error(table.get("/version"), 404)
