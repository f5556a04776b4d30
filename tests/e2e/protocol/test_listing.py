"""These tests cover the listings of shares, schemas and tables."""

import uuid
from types import SimpleNamespace

import pytest

from support.clients.partner import SharedTable, error
from support.stack.server import unique
from support.tables.handwritten import log_of
from support.tables.lake import rows

# One schema's name is the start of another's.
TABLES = [("sales", "a"), ("sales", "b"), ("sales", "c"), ("sales_eu", "a"), ("stock", "d")]
LISTINGS = ["shares", "schemas", "tables", "all-tables"]


@pytest.fixture(scope="module")
def shop(server, lake):
    shares = sorted(unique("share") for _ in range(3))
    table = f"lake.sales.{unique('table')}"
    full = shares[0]
    server.sql(
        f"CREATE TABLE {table} USING DELTA LOCATION '{log_of(lake)}';"
        + "".join(f"CREATE SHARE {share} COMMENT 'Daily sales';" for share in shares)
        + "".join(f"ALTER SHARE {full} ADD TABLE {table} AS {schema}.{name};" for schema, name in TABLES)
    )
    listings = {
        "shares": ("/shares", shares),
        "schemas": (f"/shares/{full}/schemas", ["sales", "sales_eu", "stock"]),
        "tables": (f"/shares/{full}/schemas/sales/tables", ["a", "b", "c"]),
        "all-tables": (f"/shares/{full}/all-tables", [name for _, name in TABLES]),
    }
    return SimpleNamespace(partner=server.partner(*shares), shares=shares, full=full, listings=listings)


def page(partner, path, **parameters):
    response = partner.get(path, **parameters)
    assert response.status_code == 200, response.text
    assert len(response.text.splitlines()) == 1
    return response.json()


def names(listing):
    return [item["name"] for item in listing["items"]]


def test_the_official_client_lists_everything(shop):
    client = shop.partner.client
    shares = client.list_shares()
    assert [share.name for share in shares] == shop.shares
    schemas = client.list_schemas(shares[0])
    assert [(table.schema, table.name) for schema in schemas for table in client.list_tables(schema)] == TABLES
    expected = [(shop.full, *table) for table in TABLES]
    assert [(table.share, table.schema, table.name) for table in client.list_all_tables()] == expected


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("listing", LISTINGS)
def test_pages_hold_each_item_once_and_the_last_has_no_token(shop, listing, size):
    path, expected = shop.listings[listing]
    token = None
    for start in range(0, len(expected), size):
        found = page(shop.partner, path, maxResults=size, pageToken=token)
        assert names(found) == expected[start : start + size]
        assert ("nextPageToken" in found) == (start + size < len(expected))
        token = found.get("nextPageToken")


@pytest.mark.parametrize("listing", LISTINGS)
def test_no_results_asked_for_gives_a_token_that_skips_nothing(shop, listing):
    path, expected = shop.listings[listing]
    first = page(shop.partner, path, maxResults=0)
    assert first["items"] == []
    second = page(shop.partner, path, maxResults=1, pageToken=first["nextPageToken"])
    third = page(shop.partner, path, maxResults=0, pageToken=second["nextPageToken"])
    rest = page(shop.partner, path, pageToken=third["nextPageToken"])
    assert names(second) + names(third) + names(rest) == expected


@pytest.mark.parametrize("listing", LISTINGS)
def test_bad_paging_parameters_are_refused_by_name(shop, listing):
    path, expected = shop.listings[listing]
    for bad in ["-1", "ten", "1.5", "9" * 30]:
        assert "maxResults" in error(shop.partner.get(path, maxResults=bad), 400)
    assert "pageToken" in error(shop.partner.get(path, pageToken="made-up"), 400)
    assert names(page(shop.partner, path, maxResults=2**31 - 1, pageToken="")) == expected


def test_a_page_token_serves_only_its_own_recipient_and_listing(server, shop):
    path = f"/shares/{shop.full}/all-tables"
    token = page(shop.partner, path, maxResults=1)["nextPageToken"]
    error(server.partner(shop.full).get(path, pageToken=token), 400)
    error(shop.partner.get(f"/shares/{shop.full}/schemas", pageToken=token), 400)
    error(shop.partner.get(f"/shares/{shop.shares[1]}/all-tables", pageToken=token), 400)


def test_paging_goes_on_after_the_last_item_seen_is_revoked(server, shop):
    partner = server.partner(*shop.shares)
    token = page(partner, "/shares", maxResults=1)["nextPageToken"]
    server.sql(f"REVOKE SELECT ON SHARE {shop.shares[0]} FROM RECIPIENT {partner.name}")
    assert names(page(partner, "/shares", pageToken=token)) == shop.shares[1:]


def test_a_recipient_sees_only_its_own_shares(server, shop):
    assert names(page(server.partner(shop.shares[1]), "/shares")) == [shop.shares[1]]
    assert page(server.partner(), "/shares") == {"items": []}


def test_an_empty_share_has_empty_listings_and_no_schema(shop):
    empty = f"/shares/{shop.shares[1]}"
    assert page(shop.partner, f"{empty}/schemas") == {"items": []}
    assert page(shop.partner, f"{empty}/all-tables", maxResults=0) == {"items": []}
    error(shop.partner.get(f"{empty}/schemas/sales/tables"), 404)


def test_ids_are_uuids_that_outlast_changes_to_the_share_and_the_table(server, lake):
    location = lake.create({"id": [1]})
    table = server.share(location)

    def ids(partner):
        [listed] = page(partner, "/shares")["items"]
        share = page(partner, f"/shares/{table.share}")["share"]
        [in_share] = page(partner, f"/shares/{table.share}/all-tables")["items"]
        [in_schema] = page(partner, f"/shares/{table.share}/schemas/sales/tables")["items"]
        assert listed["id"] == share["id"] == in_share["shareId"] == in_schema["shareId"]
        assert in_share["id"] == in_schema["id"] != share["id"]
        return [share["id"], in_share["id"]]

    before = ids(table.partner)
    assert [str(uuid.UUID(text)) for text in before] == before
    lake.append(location, {"id": [2]})
    server.sql(f"ALTER SHARE {table.share} ADD TABLE {table.registered_name} WITH HISTORY")
    assert ids(table.partner) == ids(server.partner(table.share)) == before


@pytest.mark.parametrize(
    ("stem", "schema", "name"),
    [("Partners", "Sales", "Orders"), ("Données", "Zürich-Süd", "Заказы"), ("共有", "a+b", "x&y=(1);@:")],
)
def test_names_keep_their_spelling_and_match_in_any_case(server, lake, stem, schema, name):
    share = unique(stem)
    registered = f"lake.sales.{unique('table')}"
    server.sql(
        f"CREATE TABLE {registered} USING DELTA LOCATION '{lake.create({'id': [7]})}'; CREATE SHARE `{share}`;"
        f"ALTER SHARE `{share.upper()}` ADD TABLE {registered.upper()} AS `{schema}`.`{name}`"
    )
    partner = server.partner(f"`{share.lower()}`")
    assert [(t.share, t.schema, t.name) for t in partner.client.list_all_tables()] == [(share, schema, name)]
    for spell in (str, str.upper, str.lower):
        assert page(partner, f"/shares/{spell(share)}")["share"]["name"] == share
        [listed] = page(partner, f"/shares/{spell(share)}/schemas/{spell(schema)}/tables")["items"]
        assert (listed["share"], listed["schema"], listed["name"]) == (share, schema, name)
        assert rows(SharedTable(partner, *map(spell, (share, schema, name))).load()) == {(("id", 7),): 1}
