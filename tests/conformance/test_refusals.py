"""A table gives no rows if it has a broken log, a path outside its root, or a feature that is not supported."""

import json

import pytest

from conformance.corpus import named
from conformance.responses import HEADERS
from support.clients.answers import names
from support.clients.partner import actions, error
from support.stack.server import unique

# What the message must say.
CAUSES = {
    "data-reader-absolute-paths-escaped-chars": "no metadata",
    "deltalog-invalid-protocol-version": "invalid protocol",
    "deltalog-state-reconstruction-from-checkpoint-missing-metadata": "no metadata",
    # Its checkpoint's metadata lacks a schema as well, which the kernel meets first.
    "deltalog-state-reconstruction-from-checkpoint-missing-protocol": "metaData without a schema",
    "deltalog-state-reconstruction-without-metadata": "no metadata",
    "deltalog-state-reconstruction-without-protocol": "no protocol",
    "versions-not-contiguous": "versions are missing",
    "table-with-geo": "geo",
}


def added_by_commits(table):
    lines = (line for commit in table.glob("_delta_log/*.json") for line in commit.read_text().splitlines())
    return sorted(action["add"]["path"] for action in map(json.loads, lines) if "add" in action)


@pytest.mark.parametrize("name", named("error") + named("rows-or-unsupported"))
def test_an_unreadable_table_is_refused_with_its_cause(server, lake, tables, count, name):
    location = lake.create({"id": [1]})
    shared = server.share(location, "WITH HISTORY")
    assert len(actions(shared.query())) == 1
    lake.delete(f"{location}/")
    lake.upload(tables / name / "table", location)

    for headers in HEADERS.values():
        for response in shared.query(headers), shared.get("/metadata", headers):
            assert CAUSES[name] in error(response, 400)
    with pytest.raises(Exception, match="400 Client Error"):
        shared.load()
    for headers in HEADERS.values():
        window = shared.query(headers, startingVersion=0)
        # Here only the checkpoint is broken, and a window is read from the commits.
        if "from-checkpoint" in name:
            assert names(window) == added_by_commits(tables / name / "table")
        else:
            assert error(window, 400)

    fresh = lake.new_location()
    table = f"lake.broken.{unique('table')}"
    lake.upload(tables / name / "table", fresh)
    assert CAUSES[name] in server.sql_error(f"CREATE TABLE {table} USING DELTA LOCATION '{fresh}'")
    assert table in server.sql_error(f"ALTER SHARE {shared.share} ADD TABLE {table}")
    count(
        f"{'broken logs' if name in named('error') else 'unsupported tables'}: refused by CREATE TABLE and the server"
    )


@pytest.mark.parametrize("name", named("outside-root"))
def test_no_url_is_signed_outside_the_root(samples, count, name):
    shared = samples(name).with_history
    for headers in HEADERS.values():
        for body in {}, {"version": 0}, {"limitHint": 1}, {"maxFiles": 1}, {"startingVersion": 0}:
            response = shared.query(headers, **body)
            assert "outside" in error(response, 400)
            assert "X-Amz-Signature" not in response.text
    count("logs with a path outside the root: no URL")
