"""These tests cover tokens and grants: who is let in, what a refusal gives away, and what a failing catalog does."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from local import template
from support.clients.answers import file_names
from support.clients.partner import actions, error
from support.faults.proxy import Reply
from support.stack.internals import all_but, eventually, touches
from support.stack.routes import code_routes
from support.stack.server import unique
from support.tables.handwritten import log_of

SHARE_ROUTES = [route for route in code_routes() if route["path"].startswith("/shares")]


@pytest.fixture
def table(server, lake):
    return server.share(log_of(lake, "a"))


def ask_everything(table, naming="/shares", **headers):
    """The answer of each route whose path has `naming` in it."""
    names = {"share": table.share, "schema": table.schema, "table": table.name, "queryId": "1"}
    routes = [route for route in SHARE_ROUTES if naming in route["path"]]
    assert routes
    return [table.partner.request(route["method"], route["path"].format(**names), headers) for route in routes]


def statuses(responses):
    return {response.status_code for response in responses}


def without_request_id(response):
    headers = {name: value for name, value in response.headers.items() if name.lower() not in ("date", "x-request-id")}
    return response.status_code, headers, response.text.replace(response.headers["x-request-id"], "")


def test_a_missing_or_malformed_token_gets_401_on_every_route(table):
    token = table.partner.token
    wrong = [None, "", "Bearer", "Bearer nonsense", token, f"Basic {token}", f"Bearer {token[:-1]}"]
    for header in [*wrong, f"Bearer {token.swapcase()}", f"Bearer {token} {token}"]:
        assert statuses(ask_everything(table, Authorization=header)) == {401}, header
    refusal = table.query({"Authorization": None})
    assert "token" in error(refusal, 401)
    assert refusal.headers["www-authenticate"] == "Bearer"
    assert file_names(table.query({"Authorization": f"bearer {token}"})) == ["a"]


def test_a_token_ends_at_the_time_in_its_profile(server, table):
    name = unique("partner")
    server.sql(f"CREATE RECIPIENT {name}; GRANT SELECT ON SHARE {table.share} TO RECIPIENT {name}")
    brief = table.seen_by(server.activate(name, "--lifetime", "1s"))
    expiry = datetime.fromisoformat(brief.partner.profile["expirationTime"])
    eventually(lambda: datetime.now(UTC) > expiry)
    assert "expired" in error(brief.query(), 401)
    assert statuses(ask_everything(brief)) == {401}


def test_a_rotated_token_ends_at_once_and_its_successor_works(server, table):
    assert file_names(table.query()) == ["a"]
    server.sql(f"ALTER RECIPIENT {table.partner.name} ROTATE TOKEN")
    assert statuses(ask_everything(table)) == {401}
    assert file_names(table.seen_by(server.activate(table.partner.name)).query()) == ["a"]
    error(table.query(), 401)


def test_forbidden_and_missing_get_the_same_404(server, table):
    forbidden = table.seen_by(server.partner())
    missing = replace(forbidden, share=unique("share"))
    answers = ask_everything(forbidden, "{share}")
    assert statuses(answers) == {404}
    assert list(map(without_request_id, answers)) == list(map(without_request_id, ask_everything(missing, "{share}")))
    assert error(replace(table, name="other").query(), 404) == error(forbidden.query(), 404)


def test_a_granted_share_does_not_open_the_tables_of_another(server, lake, table):
    other = server.share(log_of(lake, "secret"))
    assert statuses(ask_everything(replace(table, name=other.name), "{table}")) == {404}


def test_a_revocation_holds_from_the_next_request_and_only_for_that_recipient(server, table):
    neighbour = table.seen_by(server.partner(table.share))
    assert file_names(table.query()) == ["a"]
    server.sql(f"REVOKE SELECT ON SHARE {table.share} FROM RECIPIENT {table.partner.name}")
    assert statuses(ask_everything(table, "{share}")) == {404}
    assert table.partner.client.list_shares() == []
    with pytest.raises(requests.HTTPError, match="404"):
        table.load()
    assert file_names(neighbour.query()) == ["a"]

    server.sql(f"GRANT SELECT ON SHARE {table.share} TO RECIPIENT {table.partner.name}")
    assert file_names(table.query()) == ["a"]


def test_a_recreated_recipient_inherits_no_token_and_no_grant(server, table):
    name = table.partner.name
    server.sql(f"DROP RECIPIENT {name}; CREATE RECIPIENT {name}")
    successor = table.seen_by(server.activate(name))
    assert successor.partner.client.list_shares() == []
    error(successor.query(), 404)
    server.sql(f"GRANT SELECT ON SHARE {table.share} TO RECIPIENT {name}")
    assert statuses(ask_everything(table)) == {401}


def test_a_recreated_share_inherits_no_grant_and_no_table(server, table):
    server.sql(f"DROP SHARE {table.share}; CREATE SHARE {table.share}")
    assert table.partner.client.list_shares() == []
    assert statuses(ask_everything(table, "{share}")) == {404}
    server.sql(f"GRANT SELECT ON SHARE {table.share} TO RECIPIENT {table.partner.name}")
    assert table.partner.client.list_all_tables() == []
    assert statuses(ask_everything(table, "{schema}")) == {404}


def test_a_recreated_table_is_in_no_share_and_has_no_cache(server, lake, table):
    name = table.registered_name
    assert file_names(table.query()) == ["a"]
    server.sql(f"DROP TABLE {name}; CREATE TABLE {name} USING DELTA LOCATION '{log_of(lake, 'b')}'")
    assert table.partner.client.list_all_tables() == []
    assert statuses(ask_everything(table, "{schema}")) == {404}
    server.sql(f"ALTER SHARE {table.share} ADD TABLE {name}")
    assert file_names(table.query()) == ["b"]


def test_no_token_or_signed_url_is_stored_or_logged(server, table, new_functions):
    talkative = new_functions({"HEADGATE_LOG": "trace", "RUST_LOG": "trace"}, without=all_but("query-table"))
    table = table.via(talkative)
    [file] = actions(table.query())
    error(replace(table, name="other").query(), 404)
    error(table.query({"Authorization": f"Bearer {table.partner.token}x"}), 401)
    error(table.query(version="latest"), 400)

    signed = parse_qs(urlsplit(file["url"]).query)
    stored = repr([server.items(name) for name in template.resources("AWS::DynamoDB::Table")])
    logged = json.dumps(talkative.logs("query-table"))
    for text in (stored, logged):
        assert table.partner.name in text
        for secret in (table.partner.token, *signed["X-Amz-Signature"], *signed["X-Amz-Security-Token"]):
            assert secret not in text


def test_logs_are_json_with_the_request_id_that_an_error_repeats(server, table):
    for function, response, status in [
        ("list-shares", table.partner.get("/shares"), 200),
        ("list-shares", table.partner.get("/shares", {"Authorization": None}), 401),
        ("query-table", replace(table, name="other").query(), 404),
    ]:
        request_id = response.headers["x-request-id"]
        logged = [line for line in server.logs(function) if line.get("span", {}).get("request_id") == request_id]
        assert [line["status"] for line in logged if "status" in line] == [status]
        assert status == 200 or response.json()["requestId"] == request_id


def test_a_catalog_outage_refuses_even_a_warm_request(table, new_functions):
    functions = new_functions(proxied=True, without=all_but("query-table"))
    table = table.via(functions)
    assert file_names(table.query()) == ["a"]
    functions.dynamodb_proxy.fail(lambda call: touches(call, "TokensTable"))
    error(table.query(), 503)
    functions.dynamodb_proxy.fail(lambda call: b"grant#" in call.body)
    error(table.query(), 503)
    functions.dynamodb_proxy.fail(lambda call: False)
    assert file_names(table.query()) == ["a"]


def test_unprocessed_keys_are_read_again_and_never_taken_for_missing(server, table, new_functions):
    functions = new_functions(proxied=True, without=all_but("query-table"))
    proxy = functions.dynamodb_proxy
    table = table.via(functions)

    def throttle(keys_read):
        def intercept(call):
            if call.operation != "BatchGetItem":
                return None
            asked = json.loads(call.body)["RequestItems"]
            assert all(request["ConsistentRead"] for request in asked.values())
            name, first = next(iter(asked.items()))
            read = first["Keys"][:keys_read]
            first["Keys"] = first["Keys"][keys_read:]
            items = [server.dynamodb.get_item(TableName=name, Key=key)["Item"] for key in read]
            left = {name: {"Keys": request["Keys"]} for name, request in asked.items() if request["Keys"]}
            body = json.dumps({"Responses": {name: items}, "UnprocessedKeys": left})
            return Reply(200, {"content-type": "application/x-amz-json-1.0"}, body.encode())

        return intercept

    proxy.intercept = throttle(keys_read=1)
    assert file_names(table.query()) == ["a"]
    assert sum(call.operation == "BatchGetItem" for call in proxy.calls) > 2
    proxy.intercept = throttle(keys_read=0)
    error(table.query(), 503)
