"""Once a statement that takes access away has returned, no request that starts later succeeds."""

import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from support.clients import iceberg_rest
from support.clients.answers import end_action, query_id, result, submit
from support.clients.partner import DELTA
from support.stack.internals import eventually
from support.tables.actions import FEED
from support.tables.handwritten import Handwritten

OPTIONS = "WITH CHANGE DATA FEED WITH DIRECTORY ACCESS WITH ICEBERG"
REQUESTS_AFTER = 2
ENDINGS = {
    "revoke": ("REVOKE SELECT ON SHARE {share} FROM RECIPIENT {recipient}", 404),
    "drop recipient": ("DROP RECIPIENT {recipient}", 401),
    "rotate token": ("ALTER RECIPIENT {recipient} ROTATE TOKEN", 401),
    "remove table": ("ALTER SHARE {share} REMOVE TABLE sales.{table}; ALTER SHARE {share} REMOVE TABLE sales.few", 404),
}


def ways_to_data(table, restricted):
    """Each request that tells anything of a table, with tokens that were issued while access lasted."""
    feed = {"startingVersion": 0, "maxFiles": 1}
    query = query_id(submit(table))
    page, copies_page = (end_action(one.query(maxFiles=1))["nextPageToken"] for one in (table, restricted))
    feed_page = end_action(table.get("/changes", **feed))["nextPageToken"]
    query_page = end_action(result(table, query, maxFiles=1))["nextPageToken"]
    refresh = end_action(table.query(includeRefreshToken=True))["refreshToken"]
    return {
        "table": lambda: table.get(""),
        "version": lambda: table.get("/version"),
        "metadata": lambda: table.get("/metadata"),
        "query": table.query,
        "time travel": lambda: table.query(DELTA, version=0),
        "window": lambda: table.query(startingVersion=0),
        "page token": lambda: table.query(pageToken=page),
        "refresh token": lambda: table.query(refreshToken=refresh),
        "changes": lambda: table.get("/changes", **feed),
        "page token of changes": lambda: table.get("/changes", pageToken=feed_page, **feed),
        "query token": lambda: table.post(f"/queries/{query}"),
        "page token of a query": lambda: table.post(f"/queries/{query}", pageToken=query_page),
        "credentials": lambda: table.post("/temporary-table-credentials"),
        "copies": restricted.query,
        "page token of copies": lambda: restricted.query(pageToken=copies_page),
        "iceberg table": lambda: iceberg_rest.ask(table),
        "iceberg credentials": lambda: iceberg_rest.ask(table, "/credentials"),
    }


def two_files(lake):
    log = Handwritten(lake, {"id": "long", "secret": "string"}, configuration=FEED)
    return log.commit(*(log.file({"id": [number], "secret": ["s"]}) for number in range(2))).location


@pytest.mark.parametrize(("statement", "refusal"), ENDINGS.values(), ids=ENDINGS)
def test_no_request_succeeds_after_the_statement_returns(server, lake, statement, refusal):
    table = server.share(two_files(lake), OPTIONS)
    other = f"{table.registered_name}_few"
    server.sql(
        f"CREATE TABLE {other} LOCATION '{two_files(lake)}';"
        f"ALTER SHARE {table.share} ADD TABLE {other} (id) AS sales.few"
    )
    ways = ways_to_data(table, replace(table, name="few"))
    returned = threading.Event()
    before = defaultdict(list)
    after = defaultdict(list)

    def keep_asking(name):
        while len(after[name]) < REQUESTS_AFTER:
            statuses = after if returned.is_set() else before
            response = ways[name]()
            # The local gateway's own error page, for which a test runs again.
            assert "httpstatuses.com" not in response.text, response.text
            statuses[name].append(response.status_code)

    with ThreadPoolExecutor(len(ways)) as pool:
        readers = [pool.submit(keep_asking, name) for name in ways]
        try:
            eventually(lambda: all(before[name] for name in ways) or any(reader.done() for reader in readers))
            first = {name: before[name][:1] for name in ways}
            server.sql(statement.format(share=table.share, recipient=table.partner.name, table=table.name))
        finally:
            returned.set()
    for reader in readers:
        reader.result()

    assert first == {name: [200] for name in ways}
    assert after == {name: [refusal] * REQUESTS_AFTER for name in ways}
    for name, statuses in before.items():
        assert set(statuses) <= {200, refusal} and statuses == sorted(statuses), name
