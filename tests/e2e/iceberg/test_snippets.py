"""These tests use the profile's Iceberg endpoint, and run the activation page's snippets as a recipient would."""

import html
import json
import re

import pytest
import requests

from support.clients.iceberg import offline_duckdb
from support.clients.iceberg_rest import WHOLE
from support.stack.recipients import download, invite

CARD = re.compile(r"<h2>([^<]+)</h2><pre><code>(.*?)</code>", re.DOTALL)
PLACEHOLDER = re.compile(r"<(\w+)>")


@pytest.fixture(scope="module")
def table(server, lake):
    return server.share(lake.create({"id": [1, 2]}), WHOLE)


@pytest.fixture(scope="module", params=["", "AUTHENTICATION OAUTH"], ids=["token", "oauth"])
def page(request, server, table):
    """The snippets as they are shown, and the profile that the same link gives."""
    name, link = invite(server, request.param, table.share)
    snippets = {client: html.unescape(text) for client, text in CARD.findall(requests.get(link).text)}
    return snippets, download(server, name, link).profile


def filled(page, table, client):
    snippets, profile = page
    values = profile | {"share": table.share, "schema": table.schema, "table": table.name}
    return PLACEHOLDER.sub(lambda match: values[match[1]], snippets[client])


def test_every_profile_names_the_catalog(server, table, page):
    assert page[1]["icebergEndpoint"] == table.partner.profile["icebergEndpoint"] == f"{server.endpoint}/iceberg"


def test_the_pyiceberg_snippet_reads_the_table(table, page, tmp_path, monkeypatch):
    (tmp_path / "config.share").write_text(json.dumps(page[1]))
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(filled(page, table, "PyIceberg"), names)
    assert names["rows"].to_pydict() == {"id": [1, 2]}


def test_the_duckdb_snippet_reads_the_table(table, page):
    with offline_duckdb() as connection:
        assert connection.execute(filled(page, table, "DuckDB")).fetchall() == [(1,), (2,)]


@pytest.mark.parametrize("client", ["Spark with Iceberg", "Snowflake"])
def test_the_other_snippets_ask_for_what_this_profile_has(table, page, client):
    profile = page[1]
    snippet = filled(page, table, client)
    assert profile["icebergEndpoint"] in snippet
    assert profile.get("bearerToken", profile.get("clientSecret")) in snippet
