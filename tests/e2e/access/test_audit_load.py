"""A stranger cannot run up the audit table, and a busy recipient makes no key hot."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
import requests

from support.clients.partner import error
from support.stack.deployment import deployment
from support.stack.internals import audit_of, records
from support.stack.recipients import describe, invite


@pytest.fixture
def own(server, tmp_path):
    functions = ("query-table", "list-shares", "activation-page", "activation-download", "oauth-token")
    with deployment(server, tmp_path, *functions) as own:
        yield own


def test_strangers_go_to_the_log_and_a_metric_and_not_to_the_table(own):
    name, link = invite(own)
    before = own.items("AuditTable")
    calls = {
        "list-shares": requests.get(f"{own.endpoint}/shares", headers={"Authorization": "Bearer nonsense"}),
        "query-table": requests.post(f"{own.endpoint}/shares/a/schemas/b/tables/c/query"),
        "activation-page": requests.get(link[:-2]),
        "activation-download": requests.post(link[:-2]),
        "oauth-token": requests.post(f"{own.endpoint}/oauth/token", auth=(name, "nonsense")),
    }
    assert own.items("AuditTable") == before
    assert requests.get(describe(own, name)["activation_link"]).ok
    for function, response in calls.items():
        lines = own.logs(function)
        [metric] = [line for line in lines if line.get("UnauthenticatedRequests")]
        [declared] = metric["_aws"]["CloudWatchMetrics"]
        assert (declared["Namespace"], metric["UnauthenticatedRequests"]) == ("Headgate", 1)
        assert "UnauthenticatedRequests" in [each["Name"] for each in declared["Metrics"]]
        [line] = [line for line in lines if response.headers["x-request-id"] in json.dumps(line)]
        assert (line["message"], line["source_ip"]) == ("refused", "127.0.0.1")


def test_a_token_that_ended_over_a_week_ago_counts_as_a_strangers(own):
    partner = own.partner()
    [token] = [item for item in own.items("TokensTable") if "hash" in item]
    for days, recorded in [(6, 1), (8, 0)]:
        expiry = {"expires_at": {"S": (datetime.now(UTC) - timedelta(days=days)).isoformat()}}
        own.dynamodb.put_item(TableName=own.settings["HEADGATE_TOKENS_TABLE"], Item=token | expiry)
        response = partner.get("/shares")
        assert "expired" in error(response, 401)
        assert len(audit_of(own, response)) == recorded
    assert sum(line.get("UnauthenticatedRequests", 0) for line in own.logs("list-shares")) == 2


def test_one_busy_recipient_spreads_over_many_keys(own):
    partner = own.partner()
    for _ in range(100):
        assert partner.get("/shares").ok
    keys = Counter(record["pk"] for record in records(own, "AuditTable"))
    assert keys.total() == 102 and len(keys) >= 12 and max(keys.values()) <= 25
