"""This module acts as a recipient: with the official client, and in plain HTTP for what that client cannot say."""

import json
import uuid
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import delta_sharing
import requests

ALL_FEATURES = "deletionvectors,columnmapping,timestampntz,typewidening,varianttype,variantshredding"
DELTA = {"delta-sharing-capabilities": f"responseformat=delta;readerfeatures={ALL_FEATURES}"}
PARQUET = {"delta-sharing-capabilities": "responseformat=parquet"}


def lines(response):
    """The parsed lines of a successful NDJSON response."""
    assert response.status_code == 200, response.text
    assert response.text.endswith("\n")
    return [json.loads(line) for line in response.text.splitlines()]


def actions(response, kind="file"):
    return [line[kind] for line in lines(response) if kind in line]


def error(response, status):
    """The message of a refusal, which must have this status and the protocol's format."""
    assert response.status_code == status, response.text
    body = response.json()
    assert body["errorCode"] and body["requestId"]
    return body["message"]


@dataclass
class Partner:
    """A partner is a recipient with its profile, as which a test makes requests."""

    name: str
    profile: dict
    folder: Path

    @property
    def token(self):
        return self.profile["bearerToken"]

    @cached_property
    def profile_path(self):
        path = self.folder / f"{uuid.uuid4().hex}.share"
        path.write_text(json.dumps(self.profile))
        return str(path)

    @property
    def client(self):
        return delta_sharing.SharingClient(self.profile_path)

    def via(self, server):
        """The same recipient at another gateway."""
        return replace(self, profile=self.profile | {"endpoint": server.endpoint})

    def request(self, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        return requests.request(method, self.profile["endpoint"] + path, headers=headers, timeout=300, **options)

    def get(self, path, headers=None, **parameters):
        return self.request("GET", path, headers, params=parameters)


@dataclass
class SharedTable:
    """A shared table is one table of a share, as one recipient requests it."""

    partner: Partner
    share: str
    schema: str
    name: str

    @property
    def registered_name(self):
        return f"lake.{self.schema}.{self.name}"

    @property
    def path(self):
        return f"/shares/{self.share}/schemas/{self.schema}/tables/{self.name}"

    @property
    def url(self):
        return f"{self.partner.profile_path}#{self.share}.{self.schema}.{self.name}"

    def via(self, server):
        return replace(self, partner=self.partner.via(server))

    def seen_by(self, partner):
        return replace(self, partner=partner)

    def load(self, **options):
        return delta_sharing.load_as_pandas(self.url, **options)

    def get(self, suffix, headers=None, **parameters):
        return self.partner.get(self.path + suffix, headers, **parameters)

    def post(self, suffix, headers=None, **body):
        return self.partner.request("POST", self.path + suffix, headers, json=body)

    def query(self, headers=None, **body):
        return self.post("/query", headers, **body)
