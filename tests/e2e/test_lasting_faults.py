"""What only the operator can mend gets a 424, which no client retries. What may pass gets a 503."""

import json

import pytest
import requests

from support.backstage import all_but, touches
from support.iceberg_rest import WHOLE, ask, refusal, via
from support.operations import stand_in
from support.partner import error
from support.proxy import Reply

LASTING = ["AccessDeniedException", "UnrecognizedClientException", "ResourceNotFoundException"]
PASSING = ["ThrottlingException", "RequestLimitExceeded", "ExpiredTokenException", "InvalidSignatureException"]
STATUSES = dict.fromkeys(LASTING, 424) | dict.fromkeys(PASSING, 503)


@pytest.fixture(scope="module")
def shared(server, lake):
    return server.share(lake.create({"id": [1]}), WHOLE)


def logged_cause(functions, response):
    request_id = response.headers["x-request-id"]
    lines = [line for line in functions.logs("query-table") if request_id in json.dumps(line)]
    return " ".join(line.get("error", "") for line in lines)


@pytest.mark.parametrize("stored_in", ["TokensTable", "CatalogTable", "AuditTable"])
def test_dynamodbs_error_decides_the_status_and_reaches_only_the_log(shared, new_functions, stored_in):
    functions = new_functions(proxied=True, without=all_but("query-table", "iceberg-credentials"))
    table = via(shared, functions)
    for code, status in STATUSES.items():
        functions.dynamodb_proxy.fail(lambda call: touches(call, stored_in), 400, code)
        response = table.query()
        assert code not in error(response, status) and code in logged_cause(functions, response)
        assert code not in refusal(ask(table, "/credentials"), status)

    functions.dynamodb_proxy.fail(lambda call: False)
    assert table.query().ok


def test_the_official_client_gives_up_at_once(shared, new_functions):
    functions = new_functions(proxied=True, without=all_but("query-table", "table-metadata"))
    functions.dynamodb_proxy.fail(lambda call: True, 400, "AccessDeniedException")
    with pytest.raises(requests.HTTPError, match="SERVER_MISCONFIGURED"):
        via(shared, functions).load(use_delta_format=False)
    assert [line["status"] for line in functions.logs("query-table") if "status" in line] == [424]


def test_so_does_secrets_managers_error(shared, new_functions):
    with stand_in(lambda call: None) as secrets:
        settings = {"AWS_ENDPOINT_URL_SECRETS_MANAGER": secrets.url, "HEADGATE_SIGNING_KEY_ARN": "signing"}
        functions = new_functions(settings, without=all_but("query-table"))
        for code, status in (STATUSES | {"DecryptionFailure": 424}).items():
            refused = Reply(400, {"content-type": "application/x-amz-json-1.1"}, json.dumps({"__type": code}).encode())
            secrets.intercept = lambda call, refused=refused: refused
            response = via(shared, functions).query(includeRefreshToken=True)
            assert code not in error(response, status) and code in logged_cause(functions, response)
