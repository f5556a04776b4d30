"""A recipient's limit on requests holds across functions, and touches nobody else."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.clients.iceberg_rest import call, refusal
from support.clients.partner import error
from support.stack.internals import audit_of, records
from support.stack.recipients import describe, download, exchange, invite, status_with
from support.tables.handwritten import log_of


@pytest.fixture(scope="module")
def shared(server, lake):
    return server.share(log_of(lake, "a"))


def in_one_minute(scenario):
    """The outcome of a run of `scenario` during which the clock's minute did not turn, which resets the counts."""
    for _ in range(4):
        minute = time.time() // 60
        outcome = scenario()
        if time.time() // 60 == minute:
            return outcome
    pytest.fail("every run met the turn of a minute")


def limit(server, partner, clause):
    server.sql(f"ALTER RECIPIENT {partner.name} SET RATE LIMIT {clause}")


def limited(server, shared, most):
    name, _ = invite(server, f"RATE LIMIT {most} PER MINUTE", shared.share)
    return shared.seen_by(server.activate(name))


def counter_of(server, partner):
    [item] = server.items("CatalogTable", pk="recipient", sk=partner.name)
    return f"rate#{item['id']['S']}"


def test_all_functions_count_together_and_refuse_with_429(server, shared):
    def scenario():
        table = limited(server, shared, 3)
        asks = [lambda: table.partner.get("/shares"), lambda: table.get("/version"), table.query]
        replies = [ask() for ask in [*asks, lambda: table.get("/metadata"), *asks]]
        return table, replies, call(table.partner, "GET", "/config", params={"warehouse": table.share})

    table, replies, iceberg = in_one_minute(scenario)
    assert [reply.status_code for reply in replies] == [200] * 3 + [429] * 4
    for reply in replies[3:]:
        assert "3 requests a minute" in error(reply, 429) and reply.json()["errorCode"] == "REQUEST_LIMIT_EXCEEDED"
        assert 1 <= int(reply.headers["retry-after"]) <= 60
    assert "3 requests a minute" in refusal(iceberg, 429) and "retry-after" in iceberg.headers
    [record] = audit_of(server, replies[-1])
    assert (record["recipient"], record["outcome"], record["status"]) == (table.partner.name, "denied", 429)
    assert [shared.query().status_code for _ in range(4)] == [200] * 4


def test_racing_requests_get_exactly_the_limit(server, shared):
    def scenario():
        table = limited(server, shared, 5)
        paths = ["/shares", f"/shares/{table.share}", f"/shares/{table.share}/schemas", table.path] * 3
        with ThreadPoolExecutor(4) as pool:
            return sorted(reply.status_code for reply in pool.map(table.partner.get, paths))

    assert in_one_minute(scenario) == [200] * 5 + [429] * 7


def test_a_changed_limit_holds_from_the_next_request(server, shared):
    def scenario():
        partner = limited(server, shared, 1).partner
        statuses = []
        for clause in (None, "2 PER MINUTE", "NONE"):
            if clause:
                limit(server, partner, clause)
            statuses.append([partner.get("/shares").status_code for _ in range(2)])
        return statuses

    assert in_one_minute(scenario) == [[200, 429], [200, 429], [200, 200]]


def test_each_minute_has_a_count_of_its_own_which_expires(server, shared):
    def scenario():
        partner = limited(server, shared, 1).partner
        pk = counter_of(server, partner)
        minute = int(time.time() // 60)
        used_up = {"pk": {"S": pk}, "sk": {"S": str(minute - 1)}, "tally": {"N": "1"}}
        server.dynamodb.put_item(TableName=server.names["JobsTable"], Item=used_up)
        return minute, [partner.get("/shares").status_code for _ in range(2)], records(server, "JobsTable", pk=pk)

    minute, statuses, items = in_one_minute(scenario)
    [count] = [item for item in items if item["sk"] == str(minute)]
    assert (statuses, count["tally"]) == ([200, 429], 1)
    assert (minute + 1) * 60 <= count["expires_at"] <= (minute + 60) * 60


def test_a_recipient_without_a_limit_is_not_counted(server, shared):
    assert shared.query().ok
    assert server.items("JobsTable", pk=counter_of(server, shared.partner)) == []


def test_the_download_and_each_exchange_count_and_bring_no_new_allowance(server):
    def scenario():
        profile = download(server, *invite(server, "AUTHENTICATION OAUTH RATE LIMIT 4 PER MINUTE")).profile
        return [status_with(server, exchange(profile).json()["access_token"]) for _ in range(2)]

    assert in_one_minute(scenario) == [200, 429]


def test_a_limit_that_means_nothing_is_refused(server, shared):
    assert "at line 1" in server.sql_error(f"ALTER RECIPIENT {shared.partner.name} SET RATE LIMIT 0 PER MINUTE")


def test_a_file_sets_keeps_exports_and_prunes_the_limit(catalog):
    with_limit = {"recipients": [{"name": "acme", "requestsPerMinute": 600}]}
    without = {"recipients": [{"name": "acme"}]}
    assert "RATE LIMIT 600 PER MINUTE" in catalog.apply(with_limit)[0]
    catalog.apply(without)
    assert catalog.export()["recipients"][0]["requestsPerMinute"] == 600
    assert "RATE LIMIT NONE" in catalog.apply(without, "--prune")[0]
    assert describe(catalog, "acme")["requests_per_minute"] is None
    assert "requestsPerMinute" in catalog.apply_error({"recipients": [{"name": "acme", "requestsPerMinute": 0}]})
