"""These tests cover the routes of the Iceberg REST catalog: what they list, how they page, and how they refuse."""

import json
import time
from dataclasses import replace
from urllib.parse import urljoin

import pyarrow as pa
import pytest
import requests
from pyiceberg.exceptions import ForbiddenError, NoSuchNamespaceError, NoSuchTableError

from support.clients.iceberg import duckdb_connection, pyiceberg_catalog, pyiceberg_table
from support.clients.iceberg_rest import (
    WHOLE,
    ask,
    body,
    call,
    ids,
    load,
    namespaces_path,
    refusal,
    storage,
    table_path,
)
from support.clients.partner import SharedTable
from support.stack.server import unique

LISTED = {"sales": ["a", "c", "d"], "stock": ["e"], "zoo": []}
DELTA_ONLY = ["sales.b", "zoo.f"]


@pytest.fixture(scope="module")
def table(server, lake):
    """One table under several names, of which those in `DELTA_ONLY` are closed to Iceberg clients."""
    share = unique("share")
    registered = f"lake.sales.{unique('table')}"
    names = {f"{schema}.{name}": WHOLE for schema, names in LISTED.items() for name in names}
    names |= dict.fromkeys(DELTA_ONLY, "WITH HISTORY")
    script = f"CREATE TABLE {registered} LOCATION '{lake.create({'id': [1, 2]})}'; CREATE SHARE {share};"
    script += "".join(f"ALTER SHARE {share} ADD TABLE {registered} AS {name} {how};" for name, how in names.items())
    server.sql(script)
    return SharedTable(server.partner(share), share, "sales", "a")


@pytest.fixture(scope="module")
def client(table):
    return pyiceberg_catalog(table.partner.profile, table.share)


def paged(table, path, size):
    token = ""
    pages = []
    while token is not None:
        pages.append(body(call(table.partner, "GET", path, params={"pageToken": token, "pageSize": size})))
        token = pages[-1].get("next-page-token")
    return pages


def test_the_config_names_the_share_and_only_routes_that_answer(table):
    config = body(call(table.partner, "GET", "/config", params={"warehouse": table.share}))
    assert config["overrides"] == {"prefix": f"shares/{table.share}"}
    routes = [route.split() for route in config["endpoints"]]
    assert [path.rpartition("/")[2] for method, path in routes if method not in ("GET", "HEAD")] == ["metrics"]
    for method, path in routes:
        path = path.removeprefix("/v1").format(**config["overrides"], namespace="sales", table="a")
        report = {"json": {"report-type": "scan-report"}} if method == "POST" else {}
        assert call(table.partner, method, path, **report).status_code == (200 if method == "GET" else 204), path


def test_a_config_without_a_warehouse_says_what_to_set(table):
    assert "name of a share" in refusal(call(table.partner, "GET", "/config"), 400, "BadRequestException")


def test_pyiceberg_finds_the_schemas_and_the_tables_that_were_opened_to_it(client):
    assert client.list_namespaces() == [(schema,) for schema in LISTED]
    assert {schema: [name for _, name in client.list_tables(schema)] for schema in LISTED} == LISTED
    assert (client.list_namespaces("sales"), client.load_namespace_properties("sales")) == ([], {})
    assert [client.namespace_exists(name) for name in ("sales", "other")] == [True, False]
    assert [client.table_exists(f"sales.{name}") for name in ("a", "b", "other")] == [True, False, False]
    with pytest.raises(NoSuchTableError, match="WITH ICEBERG"):
        client.load_table("sales.b")
    for namespace in ("other", ("sales", "inner")):
        with pytest.raises(NoSuchNamespaceError):
            client.list_tables(namespace)


def test_duckdb_finds_the_same_tables(table):
    with duckdb_connection(table.partner.profile, table.share) as connection:
        found = connection.execute("SELECT schema, name FROM (SHOW ALL TABLES) ORDER BY ALL").fetchall()
    assert found == [(schema, name) for schema, names in LISTED.items() for name in names]


@pytest.mark.parametrize("size", [1, 2, 100])
def test_pages_hold_every_item_once(table, size):
    path = namespaces_path(table.share)
    schemas = [page["namespaces"] for page in paged(table, path, size)]
    tables = [page["identifiers"] for page in paged(table, f"{path}/sales/tables", size)]
    assert [name for page in schemas for [name] in page] == list(LISTED)
    assert [item["name"] for page in tables for item in page] == LISTED["sales"]
    assert max(map(len, schemas + tables)) <= size


def test_a_client_that_does_not_page_gets_everything(table):
    listed = body(call(table.partner, "GET", namespaces_path(table.share), params={"pageSize": 1}))
    assert (len(listed["namespaces"]), listed.get("next-page-token")) == (len(LISTED), None)


def test_a_page_token_is_for_one_listing_and_one_recipient(server, table):
    path = namespaces_path(table.share)
    token = paged(table, f"{path}/sales/tables", 1)[0]["next-page-token"]
    for partner, listing, sent in [
        (table.partner, f"{path}/stock/tables", token),
        (table.partner, path, token),
        (server.partner(table.share), f"{path}/sales/tables", token),
        (table.partner, f"{path}/sales/tables", token[:-4]),
    ]:
        refusal(call(partner, "GET", listing, params={"pageToken": sent}), 400, "BadRequestException")
    assert "pageSize" in refusal(call(table.partner, "GET", path, params={"pageToken": "", "pageSize": "x"}), 400)


def test_a_load_has_the_stored_metadata_and_one_session_in_three_places(table):
    response = ask(table)
    loaded = body(response)
    config = response.json()["config"]
    assert "etag" not in response.headers
    assert json.loads(storage(config).read(loaded["metadata-location"])) == loaded["metadata"]
    assert loaded["metadata"]["format-version"] == 2
    assert [entry["config"] for entry in loaded["storage-credentials"]] == [config] * 2
    assert time.time() < int(config["s3.session-token-expires-at-ms"]) / 1000 <= time.time() + 3600


def test_the_refresh_endpoint_gives_one_entry_that_reads_the_table(table):
    loaded = load(table)
    profile = table.partner.profile
    url = urljoin(f"{profile['icebergEndpoint']}/", loaded["config"]["client.refresh-credentials-endpoint"])
    refreshed = requests.get(url, headers={"Authorization": f"Bearer {table.partner.token}"})
    [entry] = body(refreshed)["storage-credentials"]
    assert loaded["metadata-location"].startswith(entry["prefix"])
    assert json.loads(storage(entry["config"]).read(loaded["metadata-location"])) == loaded["metadata"]


def test_what_is_missing_has_the_exception_that_clients_look_for(table):
    namespaces = namespaces_path(table.share)
    missing = table_path(replace(table, name="other"))
    for path, kind in [
        ("/config?warehouse=other", "NoSuchWarehouseException"),
        (namespaces_path("other"), "NoSuchNamespaceException"),
        (f"{namespaces}/other", "NoSuchNamespaceException"),
        (f"{namespaces}?parent=other", "NoSuchNamespaceException"),
        (f"{namespaces}/other/tables", "NoSuchNamespaceException"),
        (missing, "NoSuchTableException"),
        (f"{missing}/credentials", "NoSuchTableException"),
        (f"{namespaces}/sales/views", "NotFoundException"),
    ]:
        response = call(table.partner, "GET", path)
        assert response.headers["x-request-id"] in refusal(response, 404, kind), path
        assert call(table.partner, "HEAD", path).status_code == 404, path


def test_a_table_that_was_not_opened_has_no_route(table):
    for suffix, method in [("", "GET"), ("/credentials", "GET"), ("/metrics", "POST")]:
        assert "WITH ICEBERG" in refusal(ask(replace(table, name="b"), suffix, method), 404, "NoSuchTableException")


def test_every_write_is_refused_in_words(table):
    share = f"/shares/{table.share}"
    namespaces = namespaces_path(table.share)
    posts = [namespaces, *(f"{namespaces}/sales/{rest}" for rest in ("properties", "tables", "register", "views"))]
    posts += [table_path(table), f"{share}/tables/rename", f"{share}/transactions/commit"]
    writes = [("POST", path) for path in posts] + [("DELETE", table_path(table)), ("DELETE", f"{namespaces}/sales")]
    for method, path in writes:
        assert "read-only" in refusal(call(table.partner, method, path, json={}), 403, "ForbiddenException"), path


def test_pyiceberg_cannot_change_the_table(table, client):
    with pytest.raises(OSError, match="ACCESS_DENIED"):
        pyiceberg_table(table).append(pa.table({"id": [3]}))
    with pytest.raises((ForbiddenError, NotImplementedError)):
        client.drop_table("sales.a")
    assert ids(table) == [1, 2]


@pytest.mark.parametrize(
    ("stem", "schema", "name"),
    [("Partners", "Sales", "Orders"), ("Données", "Zürich-Süd", "Заказы"), ("共有", "a+b", "x&y=(1);@:")],
)
def test_names_keep_their_spelling_and_match_in_any_case(server, lake, stem, schema, name):
    share = unique(stem)
    registered = f"lake.sales.{unique('table')}"
    server.sql(
        f"CREATE TABLE {registered} LOCATION '{lake.create({'id': [7]})}'; CREATE SHARE `{share}`;"
        f"ALTER SHARE `{share}` ADD TABLE {registered} AS `{schema}`.`{name}` {WHOLE}"
    )
    table = SharedTable(server.partner(f"`{share}`"), share, schema, name)
    assert ids(table) == [7]
    for spell in (str.upper, str.lower):
        client = pyiceberg_catalog(table.partner.profile, spell(share))
        assert client.list_namespaces() == [(schema,)]
        assert client.list_tables((spell(schema),)) == [(schema, name)]
        assert client.load_table((spell(schema), spell(name))).metadata_location == load(table)["metadata-location"]

    refresh = load(table)["config"]["client.refresh-credentials-endpoint"]
    assert body(call(table.partner, "GET", refresh.removeprefix("v1")))["storage-credentials"]
