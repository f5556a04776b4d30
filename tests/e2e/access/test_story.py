"""This test follows a recipient's whole life, as the provider, the partner and the auditor see it."""

import json
from itertools import groupby

import pytest
from requests import HTTPError

from support.clients.browser import browser_page
from support.clients.partner import Partner, SharedTable
from support.stack.recipients import invite, rotate
from support.stack.server import unique


def activate_in_browser(server, page, name, link):
    page.goto(link)
    assert name in page.locator("h1").inner_text()
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").click()
    assert started.value.suggested_filename == "config.share"
    assert page.get_by_role("status").is_visible() and page.get_by_role("button").is_disabled()
    return Partner(name, json.loads(started.value.path().read_text()), server.processes.logs)


def test_a_recipient_is_created_activated_rotated_and_revoked_and_the_audit_has_every_step(server, lake):
    share, table = unique("share"), unique("orders")
    server.sql(
        f"CREATE TABLE lake.sales.{table} LOCATION '{lake.create({'id': [1, 2, 3]})}';"
        f"CREATE SHARE {share}; ALTER SHARE {share} ADD TABLE lake.sales.{table}"
    )

    def read(partner):
        return sorted(SharedTable(partner, share, "sales", table).load(use_delta_format=False)["id"])

    name, link = invite(server, "COMMENT 'Analytics team'", share)
    with browser_page() as page:
        first = activate_in_browser(server, page, name, link)
        assert read(first) == [1, 2, 3]
        assert page.goto(link).status == 404
        assert page.locator("h1").inner_text() == "This link does not work"

        second = activate_in_browser(server, page, name, rotate(server, name, "24 hours"))
    assert second.token != first.token
    assert read(first) == read(second) == [1, 2, 3]

    server.sql(f"REVOKE SELECT ON SHARE {share} FROM RECIPIENT {name}")
    for partner in (first, second):
        with pytest.raises(HTTPError, match="404"):
            read(partner)

    trail = server.sql(
        "SELECT action_name, response.result AS result, rows_offered, user_agent FROM system.access.audit "
        f"WHERE request_params.recipient_name = '{name}' AND event_time > CURRENT_TIMESTAMP - INTERVAL 1 DAY "
        "ORDER BY event_time"
    )
    activation = [("deltaSharingOpenActivationLink", "SUCCESS"), ("deltaSharingRetrieveRecipientToken", "SUCCESS")]
    steps = groupby(trail, lambda record: (record["action_name"], record["result"]))
    assert [(*step, len(list(records))) for step, records in steps] == [
        ("createRecipient", "SUCCESS", 1),
        ("grantShare", "SUCCESS", 1),
        *[(*step, 1) for step in activation],
        ("deltaSharingQueriedTable", "SUCCESS", 1),
        ("rotateRecipientToken", "SUCCESS", 1),
        *[(*step, 1) for step in activation],
        ("deltaSharingQueriedTable", "SUCCESS", 2),
        ("revokeShare", "SUCCESS", 1),
        ("deltaSharingQueriedTable", "DENIED", 2),
    ]
    assert [record["rows_offered"] for record in trail if record["rows_offered"]] == [3, 3, 3]
    assert "Chrome" in trail[3]["user_agent"]
