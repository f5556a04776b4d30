"""These tests cover what Gzip, UrlLifetimeMinutes, AuditRetentionDays and CopyLimitGiB do to running functions."""

from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from deltalake import DeltaTable

from support.clients.answers import files, read_file
from support.clients.partner import DELTA, error
from support.clients.wire import accepting
from support.stack.operations import DOCTOR_FUNCTIONS, deployed, doctor, having
from support.tables.actions import inline_deletion_vector, protocol
from support.tables.handwritten import Handwritten
from support.tables.lake import read_directly

SETTINGS = {"HEADGATE_GZIP": "false", "HEADGATE_URL_LIFETIME_MINUTES": "20", "HEADGATE_AUDIT_RETENTION_DAYS": "30"}
SETTINGS |= {"HEADGATE_COPY_LIMIT_GIB": "1"}


@pytest.fixture(scope="module")
def own(server, tmp_path_factory):
    with deployed(
        server, tmp_path_factory.mktemp("settings"), *DOCTOR_FUNCTIONS, "table-credentials", **SETTINGS
    ) as own:
        yield own


@pytest.fixture(scope="module")
def table(own, lake):
    return own.share(lake.create({"id": [1]}), "WITH HISTORY WITH DIRECTORY ACCESS")


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def old_ids(own):
    """The records that were not left by this module's own statements, as another engine and the command read them."""
    rolled = read_directly(own.audit_location).to_pylist()
    selected = own.sql("SELECT event_id FROM system.access.audit WHERE event_time < now() - INTERVAL 2 DAYS")
    found = {row["event_id"] for row in rolled if row["event_time"] < days_ago(2)}
    assert found == {row["event_id"] for row in selected}
    return found


def test_without_gzip_replies_are_plain_and_the_doctor_is_content(own, table):
    response = table.query(accepting("gzip"))
    assert "content-encoding" not in response.headers and len(files(response)) == 1
    checks = doctor(own)
    assert having(checks, "ok") == checks and "off" in checks["gzip"]["detail"]


def test_a_url_lives_as_long_as_was_set_and_says_so(table):
    [file] = files(table.query())
    query = {name: value for name, [value] in parse_qs(urlsplit(file["url"]).query).items()}
    signed_at = datetime.fromisoformat(query["X-Amz-Date"])
    lifetime = int(query["X-Amz-Expires"])
    assert lifetime == 20 * 60
    assert file["expirationTimestamp"] // 1000 == signed_at.timestamp() + lifetime


def test_credentials_do_not_outlive_urls(table):
    """The parameter promises how long access lasts after a revoke."""
    response = table.post("/temporary-table-credentials")
    assert response.ok, response.text
    ends = datetime.fromtimestamp(response.json()["credentials"]["expirationTime"] / 1000, UTC)
    assert ends <= datetime.now(UTC) + timedelta(minutes=20, seconds=5)


def test_the_copy_limit_counts_in_gibibytes(own, lake):
    def query(**claimed):
        log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
        log.commit(log.file({"id": [1, 2]}, deletionVector=inline_deletion_vector(1), **claimed))
        return own.share(log.location).query(DELTA)

    [copy] = files(query())
    assert read_file(copy).to_pydict() == {"id": [1]}
    message = error(query(size=2**30 + 1), 400)
    assert f"takes {2**30 + 1} bytes" in message and f"at most {2**30} " in message and "CopyLimitGiB" in message


def test_days_past_the_retention_leave_the_table_and_the_bucket(own, lake):
    kept = {own.record(days_ago(days)) for days in (3, 29)}
    own.record(days_ago(31), recipient="forgotten-partner")
    own.record(days_ago(400), recipient="forgotten-partner")
    assert own.roll() and old_ids(own) == kept
    paths = lake.paths(own.audit_location)
    assert not [path for path in paths if f"={days_ago(31):%F}/" in path or b"forgotten-partner" in lake.read(path)]

    version = DeltaTable(own.audit_location).version()
    assert own.roll() and DeltaTable(own.audit_location).version() == version


def test_an_expiry_that_cannot_delete_fails_and_the_next_one_finishes(own, lake):
    assert own.roll()
    kept = old_ids(own)
    day = days_ago(50)
    own.record(day)
    own.s3_proxy.fail(lambda call: call.method == "DELETE" or "?delete" in call.path, 403, "AccessDenied")
    assert not own.roll()
    assert old_ids(own) == kept and lake.paths(f"{own.audit_location}/event_date={day:%F}/")

    own.s3_proxy.fail(lambda call: False)
    assert own.roll() and not lake.paths(f"{own.audit_location}/event_date={day:%F}/")
