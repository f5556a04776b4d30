"""These tests cover SELECT over the audit and the catalog."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

import pytest

from support.stack.deployment import deployment
from support.stack.recipients import is_from_now

AUDIT = "system.access.audit"
NOW = datetime.now(UTC)
# Days ago, recipient, table, outcome.
PAST = [
    (400, "acme", "orders", "success"),
    (10, "acme", "orders", "success"),
    (10, "zeta", "orders", "denied"),
    (3, "acme", "orders", "success"),
    (3, "acme", "orders", "success"),
    (3, "acme", "returns", "failed"),
    (2, "zeta", "orders", "denied"),
]


def ago(days):
    return NOW - timedelta(days=days)


def day(days):
    return ago(days).date().isoformat()


@pytest.fixture(scope="module")
def past(server, tmp_path_factory):
    """Each record of PAST twice: once rolled and once fresh."""
    with deployment(server, tmp_path_factory.mktemp("past"), "worker") as past:
        for is_rolled in (True, False):
            for days, recipient, table, outcome in PAST:
                past.record(ago(days), recipient=recipient, share="eu", table=table, outcome=outcome, source_ip="::1")
            assert not is_rolled or past.roll()
        yield past


@pytest.fixture
def own(server, tmp_path):
    with deployment(server, tmp_path, "worker", "query-table") as own:
        yield own


def values(server, query):
    return [tuple(row.values()) for row in server.sql(query)]


def test_a_record_has_every_field_before_and_after_it_is_rolled(own, lake):
    location = lake.create({"id": [1, 2, 3]})
    lake.append(location, {"id": [4, 5]})
    table = own.share(location)
    request_id = table.query({"User-Agent": "nightly-load/1"}).headers["x-request-id"]
    query = f"SELECT * FROM {AUDIT} WHERE request_id = '{request_id}'"
    [record] = own.sql(query)
    assert is_from_now(record["event_time"])
    assert record == {
        "event_time": record["event_time"],
        "event_date": record["event_time"][:10],
        "service_name": "deltaSharingDataService",
        "action_name": "deltaSharingQueriedTable",
        "user_identity": {"email": table.partner.name, "recipient_id": record["user_identity"]["recipient_id"]},
        "request_params": {
            "share": table.share,
            "schema": "sales",
            "table": table.name,
            "recipient_name": table.partner.name,
            "statement": None,
        },
        "response": {"result": "SUCCESS", "status_code": 200, "error_message": None},
        "source_ip_address": "127.0.0.1",
        "user_agent": "nightly-load/1",
        "request_id": request_id,
        "table_version": 1,
        "files_offered": 2,
        "rows_offered": 5,
        "bytes_offered": sum(len(lake.read(path)) for path in lake.paths(f"{location}/part-")),
        "event_id": record["event_id"],
    }
    joined = f"{AUDIT} a JOIN system.information_schema.recipients r ON a.user_identity.recipient_id = r.recipient_id"
    assert values(own, f"SELECT r.recipient_name FROM {joined}") == [(table.partner.name,)]
    assert own.roll() and own.items("AuditTable") == []
    assert own.sql(query) == [record]


def test_a_query_of_recent_access_written_for_databricks_works(past):
    rows = past.sql(
        f"""SELECT event_time, user_identity.email, action_name, request_params.share, request_params."table",
                   response.result, source_ip_address
            FROM {AUDIT}
            WHERE service_name = 'deltaSharingDataService' AND event_time >= CURRENT_TIMESTAMP - INTERVAL 7 DAYS
            ORDER BY event_time DESC"""
    )
    assert Counter((datetime.fromisoformat(time), *rest) for time, *rest in map(dict.values, rows)) == Counter(
        (ago(days), recipient, "deltaSharingQueriedTable", "eu", table, outcome.upper(), "::1")
        for days, recipient, table, outcome in PAST * 2
        if days < 7
    )
    assert list(rows[0]) == ["event_time", "email", "action_name", "share", "table", "result", "source_ip_address"]


def test_records_group_by_date_and_hour(past):
    query = f"SELECT DATE(event_time), HOUR(event_time), COUNT(*) FROM {AUDIT} GROUP BY 1, 2 ORDER BY 1"
    assert values(past, query) == [(day(days), NOW.hour, count) for days, count in [(400, 2), (10, 4), (3, 6), (2, 2)]]


@pytest.mark.parametrize(
    "ending",
    [
        "GROUP BY user_identity.email ORDER BY COUNT(*) DESC",
        "GROUP BY user_identity.email HAVING COUNT(*) > 1 ORDER BY user_identity.email",
        "GROUP BY ALL ORDER BY email",
    ],
)
def test_a_field_groups_and_sorts_by_its_path_or_its_name(past, ending):
    assert values(past, f"SELECT user_identity.email, COUNT(*) FROM {AUDIT} {ending}") == [("acme", 10), ("zeta", 4)]


@pytest.mark.parametrize("column", ["request_params.table", "request_params.`table`", "request_params['table']"])
def test_a_parameter_can_be_named_in_each_of_sparks_ways(past, column):
    query = f"SELECT {column}, count(*) AS n FROM {AUDIT} WHERE response.result != 'SUCCESS' GROUP BY 1 HAVING n > 2"
    assert values(past, query) == [("orders", 4)]


@pytest.mark.parametrize(
    ("condition", "days"),
    [
        (f"event_time >= '{ago(3).isoformat()}'", {3, 2}),
        (f"event_time > '{ago(3).isoformat()}'", {2}),
        (f"event_time <= '{ago(10).isoformat()}'", {400, 10}),
        (f"'{ago(10).isoformat()}' > event_time", {400}),
        (f"event_time = '{(ago(3) + timedelta(hours=14)).isoformat().replace('+00', '+14')}'", {3}),
        (f"event_time NOT BETWEEN '{day(11)}' AND '{day(2)}'", {400, 2}),
        (f"DATE(event_time) <= '{day(3)}' AND event_date > '{day(11)}'", {10, 3}),
        (f"CAST(event_time AS DATE) IN ('{day(400)}', '{day(2)}')", {400, 2}),
        (f"event_date != '{day(3)}'", {400, 10, 2}),
        (f"event_date = '{day(400)}' OR user_identity.email = 'zeta' AND event_date = '{day(2)}'", {400, 2}),
        (f"event_date = '{day(2)}' OR YEAR(event_time) = {ago(400).year} AND event_date < '{day(10)}'", {400, 2}),
        (f"date_trunc('day', event_time) = '{day(3)}'", {3}),
        ("event_time > CURRENT_TIMESTAMP + INTERVAL 7 DAYS", set()),
    ],
    ids=lambda value: re.sub(r"'\d[^']*'|\d{4}", "T", value) if isinstance(value, str) else "",
)
def test_a_time_filter_loses_no_record(past, condition, days):
    found = values(past, f"SELECT event_date FROM {AUDIT} WHERE {condition}")
    assert sorted(found) == sorted((day(record[0]),) for record in PAST * 2 if record[0] in days)


@pytest.mark.parametrize(
    ("condition", "rolled", "fresh"),
    [
        ("event_time >= CURRENT_TIMESTAMP - INTERVAL 7 DAYS", {3, 2}, range(-2, 8)),
        ("event_date >= current_date() - INTERVAL 5 DAYS", {3, 2}, range(-2, 6)),
        (f"DATE(event_time) = '{day(10)}'", {10}, [10]),
        (f"event_time BETWEEN '{day(11)}' AND '{day(4)}'", {10}, range(4, 12)),
    ],
    ids=["an interval", "the date column", "one day", "between"],
)
def test_only_the_days_asked_for_are_read(past, condition, rolled, fresh):
    past.s3_proxy.calls.clear()
    past.dynamodb_proxy.calls.clear()
    assert past.sql(f"SELECT event_id FROM {AUDIT} WHERE {condition}")
    files = [unquote(call.path) for call in past.s3_proxy.calls if call.path.endswith(".parquet")]
    assert sorted(re.search("event_date=([^/]+)", path)[1] for path in files) == sorted(map(day, rolled))
    assert {call.operation for call in past.dynamodb_proxy.calls} == {"Query"}
    queried = {re.search(rb'"([\d-]+)#\d\d"', call.body)[1].decode() for call in past.dynamodb_proxy.calls}
    assert set(map(day, rolled)) <= queried <= set(map(day, fresh))


def test_a_store_that_cannot_be_read_fails_the_query_and_does_not_shorten_it(past):
    for proxy, matches in [
        (past.s3_proxy, lambda call: day(10) in call.path),
        (past.s3_proxy, lambda call: "_delta_log" in call.path),
        (past.dynamodb_proxy, lambda call: day(3).encode() in call.body),
    ]:
        proxy.fail(matches, 403, "AccessDenied")
        done = past.cli("sql", f"SELECT count(*) FROM {AUDIT} WHERE event_date > '{day(20)}'")
        proxy.fail(lambda call: False)
        assert (done.returncode, done.stdout) == (1, "")


def test_the_information_schema_describes_the_catalog(own, lake):
    location = lake.create({"id": [1]})
    table = own.share(location)
    own.sql("CREATE RECIPIENT idle AUTHENTICATION OAUTH; ALTER RECIPIENT idle SET COMMENT 'Trial'")

    def read(columns, name):
        return values(own, f"SELECT {columns} FROM system.information_schema.{name} ORDER BY 1")

    assert read("recipient_name, comment, authentication_type, updated_at > created_at", "recipients") == [
        ("idle", "Trial", "OAUTH_CLIENT_CREDENTIALS", True),
        (table.partner.name, None, "TOKEN", False),
    ]
    assert read("share_name", "shares") == [(table.share,)]
    assert read("table_catalog, table_schema, table_name, storage_path", "tables") == [
        ("lake", "sales", table.name, location)
    ]
    assert read("share_name, recipient_name, privilege_type", "grants") == [(table.share, table.partner.name, "SELECT")]
    own.sql(f"DROP RECIPIENT {table.partner.name}")
    assert read("*", "grants") == []


def test_select_reads_the_system_tables_and_writes_nothing(past):
    assert AUDIT in past.sql_error("SELECT * FROM lake.sales.orders")
    assert AUDIT in past.sql_error("SELECT * FROM system.information_schema.recipient")
    past.sql_error(f"SELECT * INTO copy FROM {AUDIT}")


def test_a_column_is_not_lost_to_another_of_its_name(past):
    joined = "SELECT * FROM (SELECT 1 AS n) a JOIN (SELECT 2 AS n) b ON a.n < b.n"
    assert "two columns are named n" in past.sql_error(joined)


def test_an_and_is_not_taken_for_part_of_a_distinct_test(past):
    assert "put brackets" in past.sql_error("SELECT true IS DISTINCT FROM true AND false AS found")
    assert past.sql("SELECT (true IS DISTINCT FROM true) AND false AS found") == [{"found": False}]


def test_each_change_by_an_operator_is_recorded_with_its_statement(own, lake):
    changes = [
        ("createTable", f"CREATE TABLE lake.sales.orders USING DELTA LOCATION '{lake.create({'id': [1]})}'"),
        ("createShare", "CREATE SHARE eu"),
        ("updateShare", "ALTER SHARE eu ADD TABLE lake.sales.orders WITH HISTORY"),
        ("createRecipient", "CREATE RECIPIENT acme"),
        ("updateRecipient", "ALTER RECIPIENT acme SET IP FILTER ('203.0.113.0/24') API ONLY"),
        ("rotateRecipientToken", "ALTER RECIPIENT acme ROTATE TOKEN EXPIRE OLD IN '2 hours'"),
        ("grantShare", "GRANT SELECT ON SHARE eu TO RECIPIENT acme"),
        ("revokeShare", "REVOKE SELECT ON SHARE eu FROM RECIPIENT acme"),
        ("updateShare", "ALTER SHARE eu REMOVE TABLE sales.orders"),
        ("deleteRecipient", "DROP RECIPIENT acme"),
        ("deleteShare", "DROP SHARE eu"),
        ("deleteTable", "DROP TABLE lake.sales.orders"),
    ]
    script = ";".join(statement for _, statement in changes) + "; SHOW SHARES; DROP SHARE eu"
    assert own.cli("sql", script, env={"USER": "admin"}).returncode == 1
    assert values(
        own, f"SELECT action_name, request_params.statement, response.result FROM {AUDIT} ORDER BY event_time"
    ) == [*[(*change, "SUCCESS") for change in changes], ("deleteShare", "DROP SHARE eu", "FAILED")]
    who = f"SELECT DISTINCT service_name, user_identity.email FROM {AUDIT}"
    assert values(own, who) == [("headgateCatalog", "local:admin")]
