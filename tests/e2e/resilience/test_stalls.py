"""A call that never ends must cost a retry or a 5xx of the function's own, before Lambda ends the function."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import requests

from local import template
from support.faults.kinds import service_of
from support.faults.proxy import Cut
from support.stack.internals import all_but, is_listing, is_sts, touches
from support.tables.handwritten import log_of

# The shortest that a function has, and as long as the gateway waits for a reply that is not streamed.
TIMEOUT = template.load()["Globals"]["Function"]["Timeout"]


def status_of(table, functions, function, method, path):
    """By the function's own clock, since Lambda's counts neither its start nor the gateway."""
    headers = {"Authorization": f"Bearer {table.partner.token}"}
    try:
        response = requests.request(method, functions.endpoint + path, headers=headers, timeout=2 * TIMEOUT)
    except requests.Timeout:
        return "no reply"
    [spent] = [line["milliseconds"] for line in functions.logs(function) if "milliseconds" in line]
    return response.status_code if spent < TIMEOUT * 1000 else "ended by Lambda"


def test_a_stalled_call_ends_in_a_retry_or_a_503_within_the_functions_time(server, lake, new_functions, released):
    """One test, so that the cases wait at the same time, each at a function of its own."""
    table = server.share(log_of(lake, "one"), "WITH HISTORY WITH DIRECTORY ACCESS")
    requests_to = {
        "list-shares": ("GET", "/shares"),
        "table-version": ("GET", f"{table.path}/version"),
        "table-credentials": ("POST", f"{table.path}/temporary-table-credentials"),
    }

    def silence(proxy, call):
        return Cut(until=released)

    def half_a_body(proxy, call):
        return Cut(proxy.forward(call), released)

    def once(matches):
        numbers = count()
        return lambda call: matches(call) and next(numbers) == 0

    def at(service):
        return lambda call: service_of(call) == service

    def all_but_the_access_check(call):
        return call.operation != "BatchGetItem"

    cases = {
        "DynamoDB is silent once": ("list-shares", once(at("DynamoDB")), silence, 200),
        "DynamoDB is silent": ("list-shares", at("DynamoDB"), silence, 503),
        "DynamoDB stops in a body": ("list-shares", at("DynamoDB"), half_a_body, 503),
        "the audit table is silent": ("list-shares", lambda call: touches(call, "AuditTable"), silence, 503),
        "STS is silent": ("table-credentials", is_sts, silence, 503),
        "S3 is silent": ("table-version", at("S3"), silence, 503),
        "S3 stops in a listing": ("table-version", is_listing, half_a_body, 503),
        "all is silent after the access check": ("table-credentials", all_but_the_access_check, silence, 503),
    }

    def start(function, matches, stall, _):
        functions = new_functions(proxied=True, without=all_but(function))
        for proxy in (functions.s3_proxy, functions.dynamodb_proxy):
            proxy.intercept = lambda call, proxy=proxy: stall(proxy, call) if matches(call) else None
        return pool.submit(status_of, table, functions, function, *requests_to[function])

    with ThreadPoolExecutor(len(cases)) as pool:
        statuses = {name: start(*case) for name, case in cases.items()}
    assert {name: status.result() for name, status in statuses.items()} == {
        name: case[-1] for name, case in cases.items()
    }
