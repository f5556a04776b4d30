"""A permanent fault, which only the provider can fix, gets a 4xx that no client retries. A transient one gets a 503."""

import json

import pytest
import requests

from local.settings import HOST
from support.clients.iceberg_rest import WHOLE, ask, refusal, via
from support.clients.partner import error
from support.faults.proxy import Reply
from support.stack.internals import all_but, in_work_bucket, is_listing, is_sts, touches
from support.stack.operations import stand_in, xml_reply
from support.stack.policies import ids, set_filter

PERMANENT = ["AccessDeniedException", "UnrecognizedClientException", "ResourceNotFoundException"]
TRANSIENT = ["ThrottlingException", "RequestLimitExceeded", "ExpiredTokenException", "InvalidSignatureException"]
STATUSES = dict.fromkeys(PERMANENT, 424) | dict.fromkeys(TRANSIENT, 503)


@pytest.fixture(scope="module")
def shared(server, lake):
    """The table is converted already, since most functions here have no worker."""
    table = server.share(lake.create({"id": [1]}), WHOLE)
    assert ask(table).ok
    return table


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


@pytest.mark.parametrize("secret", ["HEADGATE_SIGNING_KEY_ARN", "HEADGATE_S3_SECRET"])
def test_secrets_managers_error_decides_the_status(server, shared, new_functions, secret):
    with stand_in(lambda call: None) as secrets:
        store = {"HEADGATE_S3_ENDPOINT": f"http://{HOST}:{server.ports.s3}"}
        settings = store | {"AWS_ENDPOINT_URL_SECRETS_MANAGER": secrets.url, secret: "key"}
        functions = new_functions(settings, without=all_but("query-table"))
        for code, status in (STATUSES | {"DecryptionFailure": 424}).items():
            refused = Reply(400, {"content-type": "application/x-amz-json-1.1"}, json.dumps({"__type": code}).encode())
            secrets.intercept = lambda call, refused=refused: refused
            response = via(shared, functions).query(includeRefreshToken=True)
            assert code not in error(response, status) and code in logged_cause(functions, response)

        secrets.intercept = lambda call: Reply(200, {}, b'{"SecretString": "no key"}')
        error(via(shared, functions).query(includeRefreshToken=True), 424)


@pytest.fixture
def filtered(server, lake):
    table = server.share(lake.create({"id": [1, 2, 3]}))
    set_filter(server, table, "(n BIGINT) RETURN n < 3", "id")
    return table


def is_write(call):
    return call.method == "PUT" and "/ledgers/" in call.path


def test_the_error_of_s3_or_sts_decides_the_status(shared, filtered, new_functions):
    functions = new_functions(proxied=True, without=all_but("query-table", "worker"))
    late = "<Code>SignatureDoesNotMatch</Code><Message>Signature expired: it is now later</Message>"
    refused = xml_reply(403, f"<ErrorResponse><Error>{late}</Error></ErrorResponse>")
    functions.s3_proxy.intercept = lambda call: refused if is_sts(call) else None
    error(via(shared, functions).query(), 503)

    for table, matches, given, code, status in [
        (shared, is_sts, 400, "RequestExpired", 503),
        (shared, is_sts, 403, "SignatureDoesNotMatch", 400),
        (shared, is_listing, 400, "TokenRefreshRequired", 503),
        (shared, is_listing, 400, "KMS.KMSInternalException", 503),
        (shared, is_listing, 400, "KMS.DisabledException", 400),
        (filtered, in_work_bucket, 404, "NoSuchBucket", 400),
        (filtered, is_write, 501, "NotImplemented", 400),
        (filtered, is_write, 405, "MethodNotAllowed", 400),
        (filtered, is_write, 400, "IncompleteBody", 503),
    ]:
        functions.s3_proxy.fail(matches, given, code)
        assert via(table, functions).query().status_code == status, code


def test_a_worker_that_may_not_be_invoked_is_not_waited_for(filtered, new_functions):
    with stand_in(lambda call: Reply(403, {"x-amzn-errortype": "AccessDeniedException"}, b"{}")) as service:
        functions = new_functions({"AWS_ENDPOINT_URL_LAMBDA": service.url}, without=all_but("query-table"))
        for tries in (1, 2):
            response = via(filtered, functions).query()
            error(response, 424)
            assert "Lambda: AccessDenied" in logged_cause(functions, response) and len(service.calls) == tries
    assert ids(filtered) == [1, 2]
