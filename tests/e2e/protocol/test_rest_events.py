"""Every function takes the events of a REST API, which the local gateway never sends."""

import base64
import re
import uuid
from urllib.parse import quote

import pytest
import requests

from local.settings import RESOURCES
from support.clients.partner import SharedTable, actions, error
from support.stack.internals import audit_of, touches
from support.stack.routes import code_routes, function_roles, permissions
from support.stack.server import unique
from support.tables.handwritten import log_of

# What each function says to a recipient with one table of one file, shared with no options.
ANSWERS = {
    "list-shares": (200, '"name":"Données_'),
    "get-share": (200, '"share":{"name":"Données_'),
    "list-schemas": (200, '"name":"sales"'),
    "list-tables": (200, '"name":"a+b"'),
    "list-all-tables": (200, '"name":"a+b"'),
    "get-table": (200, '"name":"a+b"'),
    "table-version": (200, ""),
    "table-metadata": (200, '"numFiles":1'),
    "query-table": (200, "/only.parquet?"),
    "table-changes": (400, "startingVersion"),
    "query-status": (404, "no such query"),
    "table-credentials": (403, "PERMISSION_DENIED"),
    "not-found": (404, "RESOURCE_DOES_NOT_EXIST"),
}


@pytest.fixture(scope="module")
def table(server, lake):
    share = unique("Données")
    name = f"lake.sales.{unique('table')}"
    server.sql(
        f"CREATE TABLE {name} USING DELTA LOCATION '{log_of(lake, 'only.parquet')}';"
        f"CREATE SHARE `{share}`; ALTER SHARE `{share}` ADD TABLE {name} AS sales.`a+b`"
    )
    return SharedTable(server.partner(f"`{share}`"), share, "sales", "a+b")


def rest_event(route, table, query=None, body=None):
    """As a REST API sends it: path parameters still encoded, headers in the caller's case, null for nothing."""
    names = {"share": table.share, "schema": table.schema, "table": table.name}
    parameters = {name: quote(names.get(name, "other")) for name in re.findall(r"\{(\w+)", route["path"])}
    path = route["path"].replace("+}", "}").format(**parameters)
    method = route["method"].replace("ANY", "GET")
    headers = {"Authorization": f"Bearer {table.partner.token}", "Host": "api.invalid", "X-Forwarded-For": "192.0.2.1"}
    return {
        "resource": route["path"],
        "path": path,
        "httpMethod": method,
        "headers": headers,
        "multiValueHeaders": {name: [value] for name, value in headers.items()},
        "queryStringParameters": query,
        "multiValueQueryStringParameters": query and {name: [value] for name, value in query.items()},
        "pathParameters": parameters or None,
        "stageVariables": None,
        "requestContext": {
            "resourcePath": route["path"],
            "httpMethod": method,
            "path": f"/delta-sharing{path}",
            "stage": "delta-sharing",
            "requestId": str(uuid.uuid4()),
            "requestTimeEpoch": 1_700_000_000_000,
            "identity": {"sourceIp": "198.51.100.7"},
        },
        "body": body,
        "isBase64Encoded": False,
    }


def post_event(server, route, event):
    url = f"{server.endpoint}/2015-03-31/functions/{route['function']}/invocations"
    return requests.post(url, json=event, timeout=300)


def invoke(server, route, event):
    """The reply as the gateway would pass it on. It must have the form that the route's mode needs."""
    response = post_event(server, route, event)
    # The local runtime unwraps a stream's prelude into a status and headers, and leaves a buffered reply as it is.
    assert ("x-request-id" in response.headers) == route["streams"], response.text
    if route["streams"]:
        return response
    reply = response.json()
    response = requests.Response()
    assert not reply.get("isBase64Encoded"), "a REST API with no binary media types would not decode this body"
    response.status_code = reply["statusCode"]
    response.encoding = "utf-8"
    response.headers.update(reply["headers"])
    response.headers.update({name: values[0] for name, values in reply.get("multiValueHeaders", {}).items()})
    response._content = (reply.get("body") or "").encode()
    return response


def route_of(function):
    return next(route for route in code_routes() if route["function"] == function)


@pytest.mark.parametrize("route", code_routes(), ids=lambda route: f"{route['method']} {route['function']}")
def test_each_function_answers_a_rest_event(server, table, route):
    event = rest_event(route, table)
    response = invoke(server, route, event)
    assert response.headers["x-request-id"] == event["requestContext"]["requestId"]
    assert response.status_code == table.partner.request(event["httpMethod"], event["path"]).status_code < 500
    if route["function"] in ANSWERS:
        status, text = ANSWERS[route["function"]]
        assert response.status_code == status and text in response.text, response.text
        assert [record["source_ip"] for record in audit_of(server, response)] == ["198.51.100.7"]


def test_a_rest_event_carries_its_query_string_and_body(server, table):
    shares, query = route_of("list-shares"), route_of("query-table")
    first = invoke(server, shares, rest_event(shares, table, {"maxResults": "0"})).json()
    second = invoke(server, shares, rest_event(shares, table, {"pageToken": first["nextPageToken"]})).json()
    assert (first["items"], [share["name"] for share in second["items"]]) == ([], [table.share])

    assert "malformed" in error(invoke(server, query, rest_event(query, table, body="{")), 400)
    encoded = rest_event(query, table, body=base64.b64encode(b'{"limitHint": 0}').decode()) | {"isBase64Encoded": True}
    assert actions(invoke(server, query, encoded)) == []


def test_odd_bytes_in_a_rest_event_get_a_refusal_and_no_crash(server, table):
    """The local gateway cannot pass these on."""
    route = route_of("query-table")
    not_text = rest_event(route, table, body=base64.b64encode(b'{"timestamp": "\xff"}').decode())
    assert "malformed" in error(invoke(server, route, not_text | {"isBase64Encoded": True}), 400)
    accented = {"headers": {"Authorization": "Bearer é"}, "multiValueHeaders": {"Authorization": ["Bearer é"]}}
    for headers in (accented, {"headers": None, "multiValueHeaders": None}):
        error(invoke(server, route, rest_event(route, table) | headers), 401)


def test_each_role_allows_the_dynamodb_calls_that_its_function_makes(table, new_functions):
    functions = new_functions(proxied=True)
    calls = functions.dynamodb_proxy.calls
    for route in code_routes():
        calls.clear()
        post_event(functions, route, rest_event(route, table))
        made = {
            (f"dynamodb:{call.operation}", f"{name}.Arn") for call in calls for name in RESOURCES if touches(call, name)
        }
        assert made or route["function"] not in ANSWERS
        assert made <= permissions(function_roles()[route["function"]]), route["function"]
