"""`headgate apply` takes the reference server's file, and partners change only their endpoint."""

import re

import delta_sharing
import pytest

from support.clients.partner import Partner, SharedTable, error
from support.stack.catalogs import as_text
from support.tables.handwritten import log_of
from support.tables.lake import read_directly, rows

ORDERS_ID = "7d0c1b9e-52f4-4c57-9a53-0e1f6a2b3c4d"
SERVER = """\
# Our sharing server
version: 1
shares:
- name: "Retail"
  schemas:
  - name: "shop"
    tables:
    - name: "orders"
      location: "{orders}/"
      id: "{id}"
      historyShared: true
      startVersion: 1
    - name: "customers"
      location: "{customers}"
      id: 42
      cdfEnabled: true
    - name: "on_azure"
      location: "abfss://files@example.dfs.core.windows.net/table"
    - name: "gone"
      location: "{customers}_gone"
- name: "audit"
  schemas:
  - name: "all"
    tables:
    - name: "orders"
      location: "{orders}"
host: "localhost"
port: 8080
endpoint: "/delta-sharing"
preSignedUrlTimeoutSeconds: 3600
ssl:
  selfSigned: true
authorization:
  bearerToken: "first-old-token"
  bearerTokens:
  - token: "second-old-token"
    expirationTime: "2099-01-01T02:00:00+02:00"
  - token: "expired-old-token"
    expirationTime: 2020-01-01T00:00:00Z
"""


@pytest.fixture(scope="module")
def locations(lake):
    orders = lake.create({"id": [0]}, configuration={"delta.enableChangeDataFeed": "true"})
    for number in (1, 2):
        lake.append(orders, {"id": [number]})
    return {"orders": orders, "customers": lake.create({"name": ["a", "b"]})}


@pytest.fixture
def text(locations):
    return SERVER.format(id=ORDERS_ID, **{name: at.replace("s3:", "s3a:") for name, at in locations.items()})


def holder(catalog, token):
    profile = {"shareCredentialsVersion": 1, "endpoint": catalog.endpoint, "bearerToken": token}
    return Partner("partner", profile, catalog.processes.logs)


def statuses(catalog, *tokens):
    return [holder(catalog, f"{token}-old-token").get("/shares").status_code for token in tokens]


def test_partners_read_with_their_old_tokens_and_table_ids(catalog, text, locations):
    catalog.serve("list-shares", "list-all-tables", "query-table", "table-metadata", "table-changes")
    catalog.apply(text)
    assert statuses(catalog, "first", "second", "expired", "unknown") == [200, 200, 401, 401]

    partner = holder(catalog, "second-old-token")
    assert [share.name for share in partner.client.list_shares()] == ["audit", "Retail"]
    items = partner.get("/shares/retail/all-tables").json()["items"]
    assert {item["name"]: item["id"] for item in items} == {"orders": ORDERS_ID, "customers": "42"}

    orders, customers = (SharedTable(partner, "Retail", "shop", name) for name in ("orders", "customers"))
    assert rows(customers.load()) == rows(read_directly(locations["customers"]))
    assert rows(orders.load(version=1)) == rows(read_directly(locations["orders"], 1))
    assert sorted(delta_sharing.load_table_changes_as_pandas(orders.url, starting_version=1)["id"]) == [1, 2]

    without_history = SharedTable(holder(catalog, "first-old-token"), "audit", "all", "orders")
    assert rows(without_history.load()) == rows(read_directly(locations["orders"]))
    for refused in (orders.query(version=0), customers.query(version=0), without_history.query(version=1)):
        assert refused.status_code in (400, 403), refused.text


def test_ignored_settings_and_unservable_tables_are_named(catalog, text):
    notes = catalog.run("apply", "-", "--dry-run", input=text).stderr
    ignored = [path.rpartition(".")[2] for path in re.findall(r"^ignored: (.*)", notes, re.MULTILINE)]
    assert ignored == ["cdfEnabled", "host", "port", "endpoint", "preSignedUrlTimeoutSeconds", "ssl"]
    assert re.search(r"not served: Retail\.shop\.on_azure: .*abfss://", notes)
    assert re.search(r"not served: Retail\.shop\.gone: .*no Delta log", notes)
    assert catalog.stored() == {}


def test_applying_twice_changes_nothing_and_keeps_what_the_file_cannot_say(catalog, text):
    catalog.apply(text)
    assert catalog.column("DESCRIBE RECIPIENT imported_2", "tokens_expire_at") == [["2099-01-01T00:00:00.000Z"]]
    catalog.sql("ALTER RECIPIENT imported SET IP FILTER ('192.0.2.0/24'); ALTER SHARE retail SET COMMENT 'ours'")
    before = catalog.stored()
    assert catalog.apply(text, "--prune") == ["Nothing to change."]
    assert catalog.apply(catalog.run("export").stdout, "--prune") == ["Nothing to change."]
    assert catalog.stored() == before


def test_a_token_follows_the_file_until_it_is_rotated(catalog, text):
    catalog.serve("list-shares")
    catalog.apply(text)
    edited = text.replace("2020-01-01", "2098-01-01").replace('  bearerToken: "first-old-token"\n', "")
    assert "Changes: 1. Widening access: 1. Removing: 0." in catalog.apply(edited)
    assert statuses(catalog, "first", "second", "expired") == [200, 200, 200]

    catalog.sql("ALTER RECIPIENT imported_2 ROTATE TOKEN")
    catalog.apply(edited, "--prune")
    assert statuses(catalog, "first", "second", "expired") == [401, 401, 200]


def test_a_dropped_token_does_not_come_back_and_newer_recipients_are_not_pruned(catalog, text):
    catalog.serve("list-shares")
    catalog.apply(text)
    newer = catalog.partner("retail")
    catalog.sql("DROP RECIPIENT imported")
    assert catalog.apply(text, "--prune") == ["Nothing to change."]
    assert statuses(catalog, "first", "second") == [401, 200]
    assert [share.name for share in newer.client.list_shares()] == ["Retail"]


def test_a_file_without_a_token_opens_nothing(catalog, text):
    catalog.serve("list-shares")
    assert "no token" in catalog.run("apply", "-", input=text.partition("authorization:")[0]).stderr
    assert catalog.sql("SHOW RECIPIENTS") == []
    error(holder(catalog, "anything").get("/shares"), 401)


@pytest.mark.parametrize("fault", ["nested", "future version", "name"])
def test_one_table_that_cannot_be_served_does_not_stop_the_rest(catalog, lake, fault):
    good = {"name": "good", "location": log_of(lake)}
    bad = {"name": "bad", "location": log_of(lake)} | {
        "nested": {"location": log_of(lake, location=f"{good['location']}/inner")},
        "future version": {"historyShared": True, "startVersion": 9},
        "name": {"name": "bad 50%"},
    }[fault]
    shares = [{"name": "s", "schemas": [{"name": "d", "tables": [good, bad]}]}]
    document = {"version": 1, "shares": shares, "authorization": {"bearerToken": "old"}}
    assert "not served: s.d.bad" in catalog.run("apply", "-", input=as_text(document)).stderr
    assert catalog.column("SHOW ALL IN SHARE s", "name") == ["d.good"]
    assert catalog.column("SHOW GRANTS ON SHARE s", "recipient") == ["imported"]


@pytest.mark.parametrize(
    "authorization",
    ["{bearerToken: x%s}", "{bearerToken: %s}", "{bearerTokens: [x%s]}", "{bearerTokens: x%s}", "x%s"],
)
def test_a_token_is_never_printed_or_stored(catalog, authorization):
    secret = "1234567890123456789012345"
    done = catalog.cli("apply", "-", input=f"version: 1\nshares: []\nauthorization: {authorization % secret}")
    assert done.returncode == 0 or "bearerToken:" not in authorization
    assert secret not in done.stdout + done.stderr + str(catalog.stored()) + str(catalog.items("AuditTable"))
