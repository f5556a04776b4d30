"""This module creates recipients with settings, and uses their activation links and OAuth credentials."""

import hashlib
from datetime import UTC, datetime, timedelta

import requests

from local.settings import RESOURCES
from support.clients.partner import Partner
from support.stack.server import unique


def invite(server, settings="", share=None):
    """A new recipient's name and activation link."""
    name = unique("partner")
    [created] = server.sql(f"CREATE RECIPIENT {name} {settings}")
    if share:
        server.sql(f"GRANT SELECT ON SHARE {share} TO RECIPIENT {name}")
    return name, created["activation_link"]


def download(server, name, link):
    response = requests.post(link)
    assert response.status_code == 200, response.text
    return Partner(name, response.json(), server.processes.logs)


def rotate(server, name, overlap=None):
    """The new activation link."""
    expiry = f"EXPIRE OLD IN '{overlap}'" if overlap else ""
    return server.sql(f"ALTER RECIPIENT {name} ROTATE TOKEN {expiry}")[0]["activation_link"]


def describe(server, name):
    [row] = server.sql(f"DESCRIBE RECIPIENT {name}")
    return row


def exchange(profile, **changes):
    profile = profile | changes
    client = (profile["clientId"], profile["clientSecret"])
    return requests.post(profile["tokenEndpoint"], auth=client, data={"grant_type": "client_credentials"})


def status_with(server, token):
    return requests.get(f"{server.endpoint}/shares", headers={"Authorization": f"Bearer {token}"}).status_code


def is_from_now(text, **span):
    return abs(datetime.fromisoformat(text) - datetime.now(UTC) - timedelta(**span)) < timedelta(minutes=5)


def digest(token):
    return hashlib.sha256(token.encode()).hexdigest()


def expire_link(server, name):
    """Moves the stored expiry into the past, since a link lives for days."""
    [item] = [item for item in server.items("TokensTable") if "activation" in item and item["recipient"]["S"] == name]
    item["activation"]["M"]["expires_at"] = {"S": (datetime.now(UTC) - timedelta(seconds=1)).isoformat()}
    server.dynamodb.put_item(TableName=RESOURCES["TokensTable"], Item=item)
