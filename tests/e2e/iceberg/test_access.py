"""The Iceberg catalog is under the same tokens, grants, IP filters and audit trail as Delta Sharing."""

from dataclasses import replace

import pytest

from support.clients.iceberg_rest import (
    WHOLE,
    ask,
    assert_denied,
    call,
    ids,
    load,
    namespaces_path,
    refusal,
    storage,
    table_path,
    via,
)
from support.stack.gateway_events import call_from
from support.stack.internals import all_but, audit_of, touches
from support.stack.recipients import download, invite, rotate
from support.tables.modelled import Modelled

INSIDE, OUTSIDE = "203.0.113.9", "198.51.100.7"


@pytest.fixture(scope="module")
def shared(server, lake):
    model = Modelled(lake, [("id", "int64")], deletion_vectors=True).append([{"id": 1}, {"id": 2}], [{"id": 3}])
    return server.share(model.delete(lambda row: row["id"] == 2).location, WHOLE)


@pytest.fixture
def table(server, shared):
    return shared.seen_by(server.partner(shared.share))


def answers(table):
    """Of each route, by the action in its audit record."""
    namespaces = namespaces_path(table.share)
    routes = {
        "icebergGetConfig": ("GET", f"/config?warehouse={table.share}"),
        "icebergListNamespaces": ("GET", namespaces),
        "icebergListTables": ("GET", f"{namespaces}/{table.schema}/tables"),
        "icebergLoadTable": ("GET", table_path(table)),
        "icebergLoadCredentials": ("GET", f"{table_path(table)}/credentials"),
        "icebergReportMetrics": ("POST", f"{table_path(table)}/metrics"),
    }
    return {action: call(table.partner, *route) for action, route in routes.items()}


def assert_all_refused(table, status, kind=None):
    for response in answers(table).values():
        refusal(response, status, kind)
    assert ask(table, method="HEAD").status_code == status


def test_every_route_wants_a_live_token(server, table):
    stranger = replace(table.partner, profile=table.partner.profile | {"bearerToken": "hgt_unknown"})
    assert_all_refused(table.seen_by(stranger), 401, "NotAuthorizedException")
    refusal(ask(table.seen_by(stranger), method="DELETE"), 401)

    successor = download(server, table.partner.name, rotate(server, table.partner.name, "0 seconds"))
    assert_all_refused(table, 401, "NotAuthorizedException")
    assert ids(table.seen_by(successor)) == [1, 3]


def test_a_revoke_holds_from_the_next_request_and_looks_like_a_share_that_never_was(server, table):
    def told(table):
        return [
            response.text.replace(response.headers["x-request-id"], "").replace(table.share, "")
            for response in answers(table).values()
        ]

    assert all(response.ok for response in answers(table).values())
    server.sql(f"REVOKE SELECT ON SHARE {table.share} FROM RECIPIENT {table.partner.name}")
    assert_all_refused(table, 404)
    assert told(table) == told(replace(table, share="no_such_share"))


def test_an_oauth_profile_serves_both_clients(server, shared):
    partner = download(server, *invite(server, "AUTHENTICATION OAUTH", shared.share))
    assert "bearerToken" not in partner.profile
    assert ids(shared.seen_by(partner)) == [1, 3]


def test_the_ip_filter_guards_every_route(server, table):
    server.sql(f"ALTER RECIPIENT {table.partner.name} SET IP FILTER ('{INSIDE}')")
    assert_all_refused(table, 403, "ForbiddenException")

    names = {"share": table.share, "schema": table.schema, "table": table.name}
    headers = {"Authorization": f"Bearer {table.partner.token}"}
    assert OUTSIDE in refusal(call_from(server, OUTSIDE, "iceberg-load-table", headers, **names), 403)
    # These credentials were issued to an address inside, and are used from loopback.
    loaded = call_from(server, INSIDE, "iceberg-load-table", headers, **names).json()
    assert_denied(storage(loaded["config"]).read, loaded["metadata-location"])

    server.sql(f"ALTER RECIPIENT {table.partner.name} SET IP FILTER ('127.0.0.1')")
    assert ids(table) == [1, 3]


def test_every_route_leaves_one_record(server, table):
    for action, response in answers(table).items():
        [record] = audit_of(server, response)
        found = [record[name] for name in ("action", "recipient", "share", "outcome", "status")]
        assert found == [action, table.partner.name, table.share, "success", response.status_code]


def test_a_load_records_the_version_and_its_live_rows(server, table):
    [record] = audit_of(server, ask(table))
    assert [record[name] for name in ("table", "version", "files", "rows")] == [table.name, 1, 2, 2]


def test_a_refused_write_and_a_missing_grant_are_recorded_as_denied(server, table):
    outsider = table.seen_by(server.partner())
    for response, reason in [(ask(table, method="DELETE"), "read-only"), (ask(outsider), "not granted")]:
        [record] = audit_of(server, response)
        assert (record["outcome"], record["table"]) == ("denied", table.name)
        assert reason in record["reason"]


def test_no_credentials_leave_without_a_record(table, new_functions):
    load(table)
    failing = new_functions(proxied=True, without=all_but("iceberg-load-table", "iceberg-credentials"))
    failing.dynamodb_proxy.fail(lambda call: touches(call, "AuditTable"))
    for suffix in ("", "/credentials"):
        refusal(ask(via(table, failing), suffix), 503, "ServiceUnavailableException")
