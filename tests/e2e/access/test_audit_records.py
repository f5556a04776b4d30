"""Each request by a known recipient leaves one audit record, and no URL leaves without one."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from support.clients.answers import file_names
from support.clients.partner import error
from support.stack.internals import all_but, audit_of, records, touches
from support.stack.server import unique
from support.tables.actions import add
from support.tables.handwritten import log_of


@pytest.fixture
def table(server, lake):
    return server.share(log_of(lake, "a"))


def fields(record, *names):
    return tuple(record.get(name) for name in names)


def test_a_query_records_who_was_offered_what(server, lake):
    location = lake.create({"id": [1, 2, 3]})
    lake.append(location, {"id": [4, 5]})
    table = server.share(location)
    size = sum(len(lake.read(path)) for path in lake.paths(f"{location}/part-"))

    before = datetime.now(UTC)
    shouted = replace(table, share=table.share.upper(), schema="SALES", name=table.name.upper())
    [record] = audit_of(server, shouted.query({"User-Agent": "nightly-load/1"}))
    assert before <= datetime.fromisoformat(record["time"]) <= datetime.now(UTC)
    assert fields(record, "recipient", "source_ip", "user_agent") == (table.partner.name, "127.0.0.1", "nightly-load/1")
    assert fields(record, "share", "schema", "table") == (table.share, "sales", table.name)
    assert fields(record, "action", "outcome", "status", "reason") == ("deltaSharingQueriedTable", "success", 200, None)
    assert fields(record, "version", "files", "rows", "bytes") == (1, 2, 5, size)


def test_every_endpoint_leaves_one_record(server, table):
    partner = table.partner
    share = f"/shares/{table.share}"
    answers = [
        ("deltaSharingListShares", partner.get("/shares")),
        ("deltaSharingGetShare", partner.get(share)),
        ("deltaSharingListSchemas", partner.get(f"{share}/schemas")),
        ("deltaSharingListTables", partner.get(f"{share}/schemas/sales/tables")),
        ("deltaSharingListAllTables", partner.get(f"{share}/all-tables")),
        ("deltaSharingGetTableVersion", table.get("/version")),
        ("deltaSharingGetTableVersion", partner.request("HEAD", table.path)),
        ("deltaSharingGetTableMetadata", table.get("/metadata")),
        ("deltaSharingQueriedTable", table.query()),
    ]
    trail = records(server, "AuditTable")
    for action, response in answers:
        found = [record for record in trail if record.get("request_id") == response.headers["x-request-id"]]
        assert [fields(record, "recipient", "action", "outcome") for record in found] == [
            (partner.name, action, "success")
        ]


def test_a_denial_records_the_reason_that_the_recipient_was_not_told(server, table):
    outsider = table.seen_by(server.partner())
    for asked, reason in [
        (outsider, "not granted"),
        (replace(outsider, share=unique("share")), "no such share"),
        (replace(table, name="other"), "no such table"),
    ]:
        response = asked.query()
        assert reason not in error(response, 404)
        [record] = audit_of(server, response)
        assert fields(record, "recipient", "share", "table") == (asked.partner.name, asked.share, asked.name)
        assert fields(record, "outcome", "status", "files") == ("denied", 404, None)
        assert reason in record["reason"]


def test_the_use_of_an_ended_token_is_recorded(server, table):
    server.sql(f"ALTER RECIPIENT {table.partner.name} ROTATE TOKEN")
    [record] = audit_of(server, table.query())
    assert fields(record, "recipient", "outcome", "status") == (table.partner.name, "denied", 401)
    assert "expired" in record["reason"]


def test_a_bad_request_and_a_broken_table_are_recorded_as_failures(server, lake):
    location = log_of(lake, "a")
    table = server.share(location)
    malformed = table.partner.request("POST", f"{table.path}/query", data="{")
    lake.commit(location, 1, add("../elsewhere"))
    for response, reason in [(malformed, "malformed"), (table.query(), "outside")]:
        [record] = audit_of(server, response)
        assert fields(record, "outcome", "status") == ("failed", 400)
        assert reason in record["reason"]


def test_long_text_from_the_caller_cannot_keep_a_request_out_of_the_trail(server, table):
    response = replace(table, name="x" * 5000).query({"User-Agent": "y" * 5000})
    error(response, 404)
    [record] = audit_of(server, response)
    assert 0 < len(record["table"]) < 5000 and 0 < len(record["user_agent"]) < 5000


def test_a_stranger_leaves_no_record(server, table):
    for header in (None, "Bearer nonsense"):
        response = table.query({"Authorization": header})
        error(response, 401)
        assert audit_of(server, response) == []


def test_no_url_is_sent_when_the_record_cannot_be_written(server, table, new_functions):
    functions = new_functions(proxied=True, without=all_but("query-table"))
    table = table.via(functions)
    assert file_names(table.query()) == ["a"]

    functions.dynamodb_proxy.fail(lambda call: touches(call, "AuditTable"))
    response = table.query()
    error(response, 503)
    assert "X-Amz" not in response.text
    assert audit_of(server, response) == []
    error(replace(table, name="other").query(), 404)
