"""These tests cover lifetimes, rotation and OAuth client credentials."""

import base64

import pytest
import requests

from support.clients.partner import error
from support.stack.gateway_events import call_from
from support.stack.internals import eventually
from support.stack.recipients import describe, download, exchange, invite, is_from_now, rotate, status_with

OAUTH = "AUTHENTICATION OAUTH"


def activated(server, settings="", share=None):
    return download(server, *invite(server, settings, share))


def rotated(server, partner, overlap=None):
    return download(server, partner.name, rotate(server, partner.name, overlap))


def statuses(server, *partners):
    return [status_with(server, partner.token) for partner in partners]


def access_token(partner):
    response = exchange(partner.profile)
    assert response.status_code == 200, response.text
    return response.json()["access_token"]


def test_a_rotation_ends_the_old_token_at_once_by_default(server):
    old = activated(server)
    link = rotate(server, old.name)
    assert "expired" in error(old.get("/shares"), 401)
    assert statuses(server, old, download(server, old.name, link)) == [401, 200]
    assert describe(server, old.name)["live_tokens"] == 1


def test_both_tokens_work_during_an_overlap_and_never_a_third(server):
    first = activated(server)
    second = rotated(server, first, "24 hours")
    assert statuses(server, first, second) == [200, 200]
    old_end, new_end = describe(server, first.name)["tokens_expire_at"]
    assert is_from_now(old_end, hours=24) and is_from_now(new_end, days=365)

    third = rotated(server, first, "24 hours")
    assert statuses(server, first, second, third) == [401, 200, 200]
    assert statuses(server, second, third, rotated(server, first)) == [401, 401, 200]


def test_an_overlap_runs_out(server):
    old = activated(server)
    new = rotated(server, old, "1 second")
    eventually(lambda: statuses(server, old, new) == [401, 200])


def test_an_overlap_neither_lengthens_a_token_nor_revives_one(server):
    partner = activated(server, "TOKEN LIFETIME '1 hour'")
    rotate(server, partner.name, "30 days")
    assert describe(server, partner.name)["tokens_expire_at"] == [partner.profile["expirationTime"]]
    rotate(server, partner.name)
    rotate(server, partner.name, "30 days")
    assert statuses(server, partner) == [401]


def test_the_profile_states_the_lifetime_and_a_new_lifetime_is_for_the_next_token(server):
    partner = activated(server, "TOKEN LIFETIME '90 days'")
    assert partner.profile["shareCredentialsVersion"] == 1
    assert is_from_now(partner.profile["expirationTime"], days=90)

    server.sql(f"ALTER RECIPIENT {partner.name} SET TOKEN LIFETIME '12 hours'")
    assert describe(server, partner.name)["tokens_expire_at"] == [partner.profile["expirationTime"]]
    assert is_from_now(rotated(server, partner).profile["expirationTime"], hours=12)
    server.sql(f"ALTER RECIPIENT {partner.name} SET TOKEN LIFETIME DEFAULT")
    assert is_from_now(rotated(server, partner).profile["expirationTime"], days=365)


def test_a_token_and_a_client_secret_end_with_their_lifetime(server):
    bearer, oauth = (activated(server, f"TOKEN LIFETIME '1 second' {kind}") for kind in ("", OAUTH))
    eventually(lambda: statuses(server, bearer) == [401] and exchange(oauth.profile).status_code == 401)
    assert bearer.profile["expirationTime"] in error(bearer.get("/shares"), 401)


@pytest.mark.parametrize("lifetime", ["0 days", "-1 days", "99999 days", "soon"])
def test_a_senseless_lifetime_is_refused(server, lifetime):
    name, _ = invite(server, "TOKEN LIFETIME '2 days'")
    server.sql_error(f"ALTER RECIPIENT {name} SET TOKEN LIFETIME '{lifetime}'")
    assert describe(server, name)["token_lifetime"] == "2 days"


def test_the_official_client_reads_with_an_oauth_profile(server, lake):
    table = server.share(lake.create({"id": [1, 2, 3]}))
    partner = activated(server, OAUTH, table.share)
    assert partner.profile["shareCredentialsVersion"] == 2 and "bearerToken" not in partner.profile
    assert [share.name for share in partner.client.list_shares()] == [table.share]
    for use_delta_format in (False, True):
        assert sorted(table.seen_by(partner).load(use_delta_format=use_delta_format)["id"]) == [1, 2, 3]


@pytest.mark.parametrize("scope", ["", "&scope=sharing"])
def test_the_scala_clients_exchange_is_answered_as_it_expects(server, scope):
    profile = activated(server, OAUTH).profile
    assert (profile["type"], profile["tokenEndpoint"]) == ("oauth_client_credentials", f"{server.endpoint}/oauth/token")
    pair = base64.b64encode(f"{profile['clientId']}:{profile['clientSecret']}".encode()).decode()
    headers = {
        "accept": "application/json",
        "authorization": f"Basic {pair}",
        "content-type": "application/x-www-form-urlencoded",
    }
    body = f"grant_type=client_credentials{scope}"
    for response in (
        requests.post(profile["tokenEndpoint"], body, headers=headers),
        call_from(server, "203.0.113.9", "oauth-token", headers, body),
    ):
        assert (response.status_code, response.headers["cache-control"]) == (200, "no-store")
        assert (response.json()["token_type"], response.json()["expires_in"]) == ("Bearer", 3600)
        assert status_with(server, response.json()["access_token"]) == 200


def test_the_client_may_be_named_in_the_form_and_only_one_grant_type_is_served(server):
    profile = activated(server, OAUTH).profile
    form = {"client_id": profile["clientId"], "client_secret": profile["clientSecret"]}
    issued = requests.post(profile["tokenEndpoint"], form | {"grant_type": "client_credentials"})
    assert status_with(server, issued.json()["access_token"]) == 200
    refused = requests.post(profile["tokenEndpoint"], form | {"grant_type": "password"})
    assert (refused.status_code, refused.json()["error"]) == (400, "unsupported_grant_type")


def test_no_credential_serves_as_another(server):
    partner, other, bearer = activated(server, OAUTH), activated(server, OAUTH), activated(server)
    [row] = server.sql(
        f"SELECT recipient_id FROM system.information_schema.recipients WHERE recipient_name = '{bearer.name}'"
    )
    token = access_token(partner)
    assert status_with(server, partner.profile["clientSecret"]) == 401
    assert status_with(server, token[:-4]) == 401
    for wrong in (
        {"clientSecret": token},
        {"clientSecret": other.profile["clientSecret"]},
        {"clientSecret": bearer.token, "clientId": row["recipient_id"]},
    ):
        refused = exchange(partner.profile, **wrong)
        assert (refused.status_code, refused.json()["error"]) == (401, "invalid_client")


def test_an_access_token_ends_with_the_secret_that_it_came_from(server):
    old = activated(server, OAUTH)
    token = access_token(old)
    new = rotated(server, old, "20 minutes")
    assert status_with(server, token) == 200
    assert 0 < exchange(old.profile).json()["expires_in"] <= 20 * 60

    tokens = [token, access_token(new)]
    newest = rotated(server, old)
    assert [status_with(server, token) for token in tokens] == [401, 401]
    assert [exchange(partner.profile).status_code for partner in (old, new, newest)] == [401, 401, 200]

    token = access_token(newest)
    server.sql(f"DROP RECIPIENT {old.name}; CREATE RECIPIENT {old.name} {OAUTH}")
    assert status_with(server, token) == 401


def test_a_recipient_moves_to_oauth_without_a_gap(server):
    old = activated(server)
    server.sql(f"ALTER RECIPIENT {old.name} SET {OAUTH}")
    new = rotated(server, old, "1 hour")
    assert [status_with(server, token) for token in (old.token, access_token(new))] == [200, 200]
