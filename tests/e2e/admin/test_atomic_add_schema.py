"""ADD SCHEMA needs several transactions, and is still all or none wherever it is stopped."""

import os
import subprocess
import threading

import pytest

from local.settings import binaries
from support.clients.partner import SharedTable
from support.faults.proxy import failure
from support.faults.races import before_commits, kinds, overtaken, together
from support.stack.catalogs import OwnCatalog, listed, register

# More than two transactions hold.
NAMES = [f"sales.t{number:02}" for number in range(60)]
ADD_SCHEMA = "ALTER SHARE s ADD SCHEMA lake.sales"


@pytest.fixture(scope="module")
def registered(server, lake):
    """The items of the schema's tables, made once."""
    source = OwnCatalog(server, new_functions=None)
    register(source, lake, *(f"lake.{name}" for name in NAMES))
    yield source.items("CatalogTable")
    source.close()


@pytest.fixture
def partner(catalog, registered):
    """A recipient of the empty share `s`, beside a large schema."""
    catalog.put("CatalogTable", registered)
    catalog.serve("list-schemas", "list-tables", "list-all-tables", "table-version")
    catalog.sql("CREATE SHARE s")
    return catalog.partner("s")


def seen(catalog, partner):
    """What the recipient and the operator see of the share, which must agree."""
    names = listed(partner, "s")
    everything = partner.get("/shares/s/all-tables").json().get("items", [])
    assert [f"{item['schema']}.{item['name']}" for item in everything] == names
    assert catalog.column("SHOW ALL IN SHARE s", "name") == names
    assert SharedTable(partner, "s", "sales", "t00").get("/version").status_code == (200 if NAMES[0] in names else 404)
    return names


def test_nobody_sees_a_part_of_add_schema(catalog, partner):
    proxy, env = catalog.proxy()
    sights = []
    before_commits(proxy, lambda *_: sights.append(seen(catalog, partner)))
    catalog.run("sql", ADD_SCHEMA, env=env)
    assert len(sights) > 3
    assert not any(sights)
    assert seen(catalog, partner) == NAMES


def test_add_schema_that_meets_a_name_clash_adds_nothing(catalog, lake, partner):
    register(catalog, lake, "other.x.y")
    catalog.sql(f"ALTER SHARE s ADD TABLE other.x.y AS {NAMES[-1]}")
    before = catalog.stored().keys()
    assert f"already has other.x.y under the name {NAMES[-1]}" in catalog.sql_error(ADD_SCHEMA)
    assert seen(catalog, partner) == NAMES[-1:]
    assert catalog.stored().keys() == before


def test_add_schema_that_fails_midway_adds_nothing(catalog, partner):
    before = catalog.stored().keys()
    proxy, env = catalog.proxy()
    proxy.fail(lambda call: call.operation == "TransactWriteItems" and NAMES[-1].encode() in call.body)
    done = catalog.cli("sql", ADD_SCHEMA, env=env)
    assert (done.returncode, "injected" in done.stderr) == (1, True)
    assert seen(catalog, partner) == []
    assert catalog.stored().keys() == before
    catalog.sql(ADD_SCHEMA)
    assert seen(catalog, partner) == NAMES


def end_lease(catalog):
    """What waiting would do."""
    share = catalog.stored()["share", "s"]
    share["staging"]["M"]["until"] = {"S": "2000-01-01T00:00:00Z"}
    catalog.dynamodb.put_item(TableName=catalog.names["CatalogTable"], Item=share)


@pytest.fixture
def halted(catalog, partner):
    """An ADD SCHEMA process that has written some tables and waits for DynamoDB, and the event that lets it go on."""
    proxy, env = catalog.proxy()
    arrived, go_on = threading.Event(), threading.Event()

    def halt(number, call):
        if number == 3:
            arrived.set()
            go_on.wait(120)
            return failure(call) if process.poll() else None

    before_commits(proxy, halt)
    command = [binaries() / "headgate", "sql", ADD_SCHEMA]
    with subprocess.Popen(command, env=os.environ | env, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert arrived.wait(120)
            assert "shared" in kinds(catalog)
            yield process, go_on
        finally:
            process.kill()
            go_on.set()


def test_add_schema_that_is_killed_adds_nothing_and_the_next_change_cleans_up(catalog, partner, halted):
    process, _ = halted
    process.kill()
    process.wait()
    assert seen(catalog, partner) == []
    end_lease(catalog)
    catalog.sql(f"ALTER SHARE s ADD TABLE lake.{NAMES[1]}")
    assert seen(catalog, partner) == [NAMES[1]]
    assert [sk for pk, sk in catalog.stored() if pk == "shared#s"] == [NAMES[1]]


def test_add_schema_that_was_given_up_for_dead_adds_nothing_when_it_wakes(catalog, partner, halted):
    process, go_on = halted
    end_lease(catalog)
    catalog.sql(f"ALTER SHARE s ADD TABLE lake.{NAMES[1]}")
    go_on.set()
    assert "nothing was added" in process.communicate(timeout=120)[1]
    assert seen(catalog, partner) == [NAMES[1]]


def test_add_schema_does_not_reach_a_share_recreated_under_it(catalog, partner):
    recreate = f"DROP SHARE s; CREATE SHARE s; GRANT SELECT ON SHARE s TO RECIPIENT {partner.name}"
    assert overtaken(catalog, ADD_SCHEMA, recreate, at=3).returncode == 1
    assert seen(catalog, partner) == []


def test_two_operators_can_add_the_same_schema_at_once(catalog, partner):
    assert [done.returncode for done in together(catalog, [ADD_SCHEMA] * 2)] == [0, 0]
    assert seen(catalog, partner) == NAMES
