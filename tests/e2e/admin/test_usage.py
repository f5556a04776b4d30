"""These tests cover `headgate audit` and `headgate usage`."""

import json
import os
import re
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from local.settings import binaries
from support.clients.browser import DESKTOP, PHONE, browser_page, fits, open_alone
from support.stack.deployment import deployment
from support.stack.internals import eventually
from support.stack.recipients import invite, rotate


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def day(days):
    return ago(days=days).date().isoformat()


@pytest.fixture
def own(server, tmp_path):
    with deployment(server, tmp_path, "worker", "query-table") as own:
        yield own


@pytest.fixture
def used(own):
    """Old requests that are rolled, recent ones that are not, and an operator's change, which is no use."""
    orders = {"share": "eu", "schema": "sales", "table": "orders"}
    own.record(ago(days=40), recipient="gone", bytes=7, **orders)
    for _ in range(3):
        own.record(ago(days=2), bytes=1_000_000, **orders)
    assert own.roll()
    own.record(ago(), action="deltaSharingListShares")
    own.record(ago(), recipient="zeta", outcome="denied", **orders | {"table": "returns"})
    own.sql("CREATE SHARE eu")
    return own


def expected_charts():
    return {
        "By recipient": [
            ("acme", 1, "4 requests, 3.0 MB offered"),
            ("zeta", 1 / 4, "1 request, 1 denied, 0 B offered"),
        ],
        "By table": [
            ("eu.sales.orders", 1, "3 requests, 3.0 MB offered"),
            ("eu.sales.returns", 1 / 3, "1 request, 1 denied, 0 B offered"),
        ],
        "By day": [
            (day(2), 1, "3 requests, 3.0 MB offered"),
            (day(1), 0, "0 requests, 0 B offered"),
            (day(0), 2 / 3, "2 requests, 1 denied, 0 B offered"),
        ],
    }


def ids(output):
    return [json.loads(line)["event_id"] for line in output.splitlines()]


def test_audit_prints_the_latest_records_oldest_first(own):
    assert "no audit records" in own.cli("audit").stderr
    written = [own.record(ago(days=days)) for days in (9, 5, 4)]
    assert own.roll()
    written.append(own.record(ago()))
    assert ids(own.output("audit", "--json")) == written[1:]
    assert ids(own.output("audit", "--json", "-n", 2)) == written[2:]
    assert ids(own.output("audit", "--json", "--since", "10 days")) == written


def test_an_audit_line_says_who_did_what(own, lake):
    table = own.share(lake.create({"id": [1]}))
    table.query()
    own.sql(f"REVOKE SELECT ON SHARE {table.share} FROM RECIPIENT {table.partner.name}")
    table.query()
    issued, read, revoked, denied = own.output("audit", "-n", 4).splitlines()
    who = f"{table.partner.name}  deltaSharingQueriedTable  {table.share}.sales.{table.name}"
    assert read.endswith(f"SUCCESS  {who}  version 0  files 1  from 127.0.0.1")
    assert f"REVOKE SELECT ON SHARE {table.share}" in revoked
    assert f"DENIED   {who}" in denied and "not granted" in denied
    assert "retrieveRecipientToken" in issued and table.partner.name in issued


def test_follow_prints_each_new_record_once_also_a_late_one_and_across_a_roll_up(own, tmp_path):
    own.record(ago(seconds=30))
    expected = [own.record(ago(seconds=20))]
    printed = tmp_path / "printed"

    def wait_for_all():
        eventually(lambda: printed.read_text().count("\n") >= len(expected))
        assert ids(printed.read_text()) == expected

    environment = os.environ | own.ports.operator_environment() | own.settings
    with printed.open("w") as output:
        command = [binaries() / "headgate", "audit", "--follow", "--json", "-n", "1"]
        following = subprocess.Popen(command, env=environment, stdout=output)
    try:
        wait_for_all()
        expected.append(own.record(ago()))
        wait_for_all()
        assert own.roll()
        expected.append(own.record(ago(minutes=1)))
        wait_for_all()
    finally:
        following.terminate()
        following.wait()


def test_usage_charts_requests_by_recipient_table_and_day(used):
    total, *charts, _ = used.output("usage").split("\n\n")
    assert total == f"{day(29)} to {day(0)}: 5 requests, 1 denied, 3.0 MB offered"
    shown = {}
    for title, *lines in map(str.splitlines, charts):
        bars = [re.fullmatch(r"  (\S+) +(█*) +(\d.*)", line).groups() for line in lines]
        shown[title] = [(label, len(bar) / 24, summary) for label, bar, summary in bars]
    assert shown == expected_charts()
    assert ": 2 requests," in used.output("usage", "--days", 2)
    assert ": 6 requests," in used.output("usage", "--days", 41)


def test_the_usage_page_stands_alone_shows_the_same_and_fits_a_phone(used, tmp_path):
    used.activate(invite(used, "TOKEN LIFETIME '3 days'")[0])
    file = tmp_path / "usage.html"
    used.output("usage", "--html", file)
    assert file.read_text() == used.output("usage", "--html")
    with browser_page() as page:
        open_alone(page, file.as_uri())
        assert page.locator(".figures strong").all_inner_texts() == ["5", "1", "3.0 MB"]
        assert page.locator(".bad").inner_text().startswith(f"expires {day(-3)}")
        for title, bars in expected_charts().items():
            chart = page.locator("section", has_text=title)
            assert chart.locator("span").all_inner_texts() == [text for bar in bars for text in (bar[0], bar[2])]
            widths = [bar.bounding_box()["width"] for bar in chart.locator(".bar").all()]
            assert [width / max(widths) for width in widths] == pytest.approx([bar[1] for bar in bars], abs=0.02)
        assert fits(page, DESKTOP) and fits(page, PHONE)


def test_a_long_chart_ends_in_one_row_for_the_rest(own):
    for number in range(23):
        own.record(ago(), recipient=f"partner{number}")
    assert re.search(r"\n  3 more +█+ +3 requests", own.output("usage"))


def test_usage_flags_tokens_that_need_a_rotation(own):
    assert own.output("usage").endswith("0 requests, 0 B offered\n\nNo token expires within 14 days.\n")
    soon, sooner, ended, renewed, _ = (
        own.activate(invite(own, f"TOKEN LIFETIME '{days} days'")[0]).name for days in (13, 2, 90, 90, 15)
    )
    invite(own, "TOKEN LIFETIME '1 day'")
    rotate(own, ended)
    rotate(own, renewed, "1 hour")
    own.activate(renewed)
    flagged = own.output("usage").partition("Tokens to rotate within 14 days\n")[2]
    assert [line.split()[:3] for line in flagged.splitlines()] == [
        [ended, "expired", day(0)],
        [sooner, "expires", day(-2)],
        [soon, "expires", day(-13)],
    ]
