"""These tests cover the IP filter: on the API by posted gateway events, and on storage by MinIO's session policies."""

import json
from http.client import HTTPConnection
from urllib.parse import parse_qs, urlencode, urlsplit

import boto3
import pytest
from botocore.config import Config

from local.settings import REGION
from support.clients.partner import actions, error
from support.stack.gateway_events import call_from
from support.stack.internals import all_but, audit_of, is_sts
from support.stack.recipients import describe, download, invite
from support.stack.routes import code_routes, expanded, resources
from support.stack.server import unique
from support.tables.lake import bucket_and_key, commit_path

OFFICES = 'IP FILTER ("203.0.113.0/24", "2001:db8::/32", "192.0.2.7")'
INSIDE, OUTSIDE = "203.0.113.9", "198.51.100.7"
HERE, ELSEWHERE = "127.0.0.1", "127.0.0.2"
WHOLE = "WITH HISTORY WITH DIRECTORY ACCESS"


@pytest.fixture(scope="module")
def partner(server):
    return server.activate(invite(server, OFFICES)[0])


@pytest.fixture
def location(lake):
    return lake.create({"id": [1, 2, 3]})


@pytest.fixture
def table(server, location):
    return server.share(location, WHOLE)


def bearer(partner):
    return {"Authorization": f"Bearer {partner.token}"}


def set_filter(server, partner, *networks, more=""):
    server.sql(f"ALTER RECIPIENT {partner.name} SET IP FILTER ({', '.join(map(repr, networks))}) {more}")


def signed_url(table):
    [file] = actions(table.query())
    return file["url"]


def statuses(url):
    """What storage answers to each of two loopback addresses."""
    parts = urlsplit(url)
    answers = []
    for source in (HERE, ELSEWHERE):
        connection = HTTPConnection(parts.hostname, parts.port, timeout=60, source_address=(source, 0))
        connection.request("GET", f"{parts.path}?{parts.query}")
        answers.append(connection.getresponse().status)
        connection.close()
    return answers


def urls_by_credentials(table, lake, location):
    """A read and a listing, signed with vended credentials."""
    keys = table.post("/temporary-table-credentials").json()["credentials"]["awsTempCredentials"]
    session = boto3.Session(keys["accessKeyId"], keys["secretAccessKey"], keys["sessionToken"], REGION)
    s3 = session.client("s3", endpoint_url=lake.s3.meta.endpoint_url, config=Config(signature_version="s3v4"))
    bucket, key = bucket_and_key(commit_path(location, 0))
    return [
        s3.generate_presigned_url("get_object", {"Bucket": bucket, "Key": key}),
        s3.generate_presigned_url("list_objects_v2", {"Bucket": bucket, "Prefix": key}),
    ]


@pytest.mark.parametrize(
    ("status", "addresses"),
    [
        (200, ["203.0.113.0", "203.0.113.255", "192.0.2.7", "2001:db8::1", "2001:DB8:ffff::", "::ffff:203.0.113.9"]),
        (403, ["203.0.112.255", "203.0.114.0", "192.0.2.8", "2001:db9::", "::1", "::ffff:198.51.100.7", "text", None]),
    ],
)
def test_the_api_answers_only_addresses_in_the_filter(server, partner, status, addresses):
    answers = {address: call_from(server, address, "list-shares", bearer(partner)).status_code for address in addresses}
    assert answers == dict.fromkeys(addresses, status)


def test_every_route_refuses_an_outside_address_and_records_it(server, table):
    server.sql(f"ALTER RECIPIENT {table.partner.name} SET {OFFICES}")
    names = {"share": table.share, "schema": table.schema, "table": table.name}
    assert len(actions(call_from(server, INSIDE, "query-table", bearer(table.partner), "{}", **names))) == 1
    for function in {route["function"] for route in code_routes() if route["path"].startswith("/shares")}:
        response = call_from(server, OUTSIDE, function, bearer(table.partner), "{}", **names)
        assert OUTSIDE in error(response, 403), function
        [record] = audit_of(server, response)
        assert (record["outcome"], record["source_ip"]) == ("denied", OUTSIDE)


def test_no_header_changes_the_address(server, partner):
    def claiming(address):
        names = ["X-Forwarded-For", "X-Real-IP", "True-Client-IP", "CloudFront-Viewer-Address"]
        return bearer(partner) | dict.fromkeys(names, address) | {"Forwarded": f"for={address}"}

    error(call_from(server, OUTSIDE, "list-shares", claiming(INSIDE)), 403)
    error(partner.get("/shares", claiming(INSIDE)), 403)
    assert call_from(server, INSIDE, "list-shares", claiming(OUTSIDE)).status_code == 200


def test_activation_and_oauth_are_filtered_and_a_refusal_uses_nothing_up(server):
    name, link = invite(server, f"{OFFICES} AUTHENTICATION OAUTH")
    code = link.rpartition("/")[2]
    for function in ("activation-page", "activation-download"):
        refused = call_from(server, OUTSIDE, function, code=code)
        assert refused.status_code == 403 and OUTSIDE in refused.text and name not in refused.text

    profile = call_from(server, "2001:db8::1", "activation-download", code=code).json()
    form = {"grant_type": "client_credentials", "client_id": profile["clientId"]}
    body = urlencode(form | {"client_secret": profile["clientSecret"]})
    assert call_from(server, OUTSIDE, "oauth-token", body=body).status_code == 403
    token = call_from(server, INSIDE, "oauth-token", body=body).json()["access_token"]
    error(call_from(server, OUTSIDE, "list-shares", {"Authorization": f"Bearer {token}"}), 403)


def test_signed_urls_follow_the_filter_in_force_when_they_were_signed(server, table):
    unbound = signed_url(table)
    set_filter(server, table.partner, HERE, "2001:db8::/32")
    assert statuses(signed_url(table)) == [200, 403]
    assert sorted(table.load()["id"]) == [1, 2, 3]
    assert statuses(unbound) == [200, 200]

    set_filter(server, table.partner)
    assert statuses(signed_url(table)) == [200, 200]


def test_one_recipients_filter_does_not_reach_anothers_urls(server, table):
    filtered = table.seen_by(download(server, *invite(server, f"IP FILTER ('{HERE}')", table.share)))
    assert [statuses(signed_url(one)) for one in (table, filtered, table)] == [[200, 200], [200, 403], [200, 200]]


def test_vended_credentials_work_only_from_inside(server, lake, location, table):
    set_filter(server, table.partner, HERE)
    assert [statuses(url) for url in urls_by_credentials(table, lake, location)] == [[200, 403]] * 2


def test_api_only_leaves_storage_unbound(server, lake, location, table):
    set_filter(server, table.partner, HERE, more="API ONLY")
    urls = [signed_url(table), *urls_by_credentials(table, lake, location)]
    assert [statuses(url) for url in urls] == [[200, 200]] * 3
    error(call_from(server, ELSEWHERE, "list-shares", bearer(table.partner)), 403)


def test_the_longest_list_that_is_accepted_fits_a_session_policy(server, lake, location, table, new_functions):
    # With quotes and commas, 795 of the 800 characters.
    networks = [f"{HERE}/32", *(f"10.0.{third}.0/24" for third in range(10, 62))]
    set_filter(server, table.partner, *networks)
    urls = [signed_url(table), *urls_by_credentials(table, lake, location)]
    assert [statuses(url) for url in urls] == [[200, 403]] * 3

    functions = new_functions(proxied=True, without=all_but("query-table", "table-credentials"))
    signed_url(table.via(functions))
    urls_by_credentials(table.via(functions), lake, location)
    policies = [parse_qs(call.body.decode())["Policy"][0] for call in filter(is_sts, functions.s3_proxy.calls)]
    assert len(policies) == 2
    for policy in policies:
        [denial] = [statement for statement in json.loads(policy)["Statement"] if "NotIpAddress" in str(statement)]
        assert (denial["Effect"], denial["Action"]) == ("Deny", "s3:*")
        assert denial["Condition"] == {"NotIpAddress": {"aws:SourceIp": networks}} and len(policy) <= 2048

    too_long = f"IP FILTER ({', '.join(map(repr, [*networks, '10.1.0.0/16']))})"
    for start in (f"ALTER RECIPIENT {table.partner.name} SET", f"CREATE RECIPIENT {unique('partner')}"):
        assert "session policy" in server.sql_error(f"{start} {too_long}")
    assert describe(server, table.partner.name)["ip_filter"] == networks
    invite(server, f"{too_long} API ONLY")


def test_a_doubtful_network_is_refused_with_advice(server):
    assert "203.0.113.0/24" in server.sql_error(f"CREATE RECIPIENT {unique('partner')} IP FILTER ('203.0.113.9/24')")


def test_one_parameter_makes_the_api_and_the_signed_urls_dual_stack():
    assert expanded()["Parameters"]["DualStack"]["Default"] == "false"
    assert expanded()["Conditions"]["IsDualStack"] == {"Fn::Equals": [{"Ref": "DualStack"}, "true"]}
    [api] = resources("AWS::ApiGateway::RestApi").values()
    assert api["Properties"]["EndpointConfiguration"]["IpAddressType"] == {
        "Fn::If": ["IsDualStack", "dualstack", "ipv4"]
    }
    for function in resources("AWS::Lambda::Function").values():
        assert function["Properties"]["Environment"]["Variables"]["HEADGATE_DUAL_STACK"] == {"Ref": "DualStack"}
