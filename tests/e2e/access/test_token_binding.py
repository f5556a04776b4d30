"""A page, refresh or query token works only for whom and what it was issued."""

import base64
from dataclasses import replace
from functools import partial

import pytest

from support.clients.answers import end_action, names, query_id, result, submit
from support.clients.partner import error
from support.stack.server import unique
from support.tables.actions import FEED, add
from support.tables.handwritten import Handwritten


def issue(table):
    """For each kind of token: a token, how to use it on a table, and the status that refuses it."""
    feed = {"startingVersion": 0, "maxFiles": 1}
    query = query_id(submit(table))
    return [
        (end_action(table.query(maxFiles=1))["nextPageToken"], lambda on, token: on.query(pageToken=token), 400),
        (
            end_action(table.get("/changes", **feed))["nextPageToken"],
            lambda on, token: on.get("/changes", pageToken=token, **feed),
            400,
        ),
        (
            end_action(table.query(includeRefreshToken=True))["refreshToken"],
            lambda on, token: on.query(refreshToken=token),
            400,
        ),
        (query, result, 404),
        (
            end_action(result(table, query, maxFiles=1))["nextPageToken"],
            # Each caller polls a query of its own, so that only the page token is foreign.
            lambda on, token: result(on, query if on is table else query_id(submit(on)), pageToken=token),
            400,
        ),
    ]


def shared_table(server, lake):
    log = Handwritten(lake, {"id": "long"}, configuration=FEED).commit(add("a"), add("b"))
    return server.share(log.location, "WITH CHANGE DATA FEED")


@pytest.fixture
def table(server, lake):
    return shared_table(server, lake)


@pytest.fixture
def tokens(table):
    issued = issue(table)
    assert [names(use(table, token)) for token, use, _ in issued] == [["b"], ["b"], ["a", "b"], ["a", "b"], ["b"]]
    return issued


def assert_useless(tokens, table):
    assert names(table.query()) == ["a", "b"]
    for token, use, status in tokens:
        assert "expired" in error(use(table, token), status)


def test_a_token_is_useless_to_another_recipient_of_the_same_share(server, table, tokens):
    assert_useless(tokens, table.seen_by(server.partner(table.share)))


def test_a_token_is_useless_to_a_new_recipient_of_the_same_name(server, table, tokens):
    name = table.partner.name
    grant = f"GRANT SELECT ON SHARE {table.share} TO RECIPIENT {name}"
    server.sql(f"DROP RECIPIENT {name}; CREATE RECIPIENT {name}; {grant}")
    assert_useless(tokens, table.seen_by(server.activate(name)))


def test_a_token_is_useless_on_another_table_and_under_another_name(server, lake, table, tokens):
    for source in (shared_table(server, lake), table):
        name = unique("other")
        server.sql(
            f"ALTER SHARE {table.share} ADD TABLE {source.registered_name} AS sales.{name} WITH CHANGE DATA FEED"
        )
        assert_useless(tokens, replace(table, name=name))


def test_a_token_is_useless_once_the_sharing_options_change(server, table, tokens):
    server.sql(f"ALTER SHARE {table.share} ADD TABLE {table.registered_name} WITH DIRECTORY ACCESS")
    # A copy, so that the page token is tried on a query submitted under the new options.
    assert_useless(tokens, replace(table))


def test_an_altered_token_is_useless(table, tokens):
    def flipped(token, at):
        raw = bytearray(base64.urlsafe_b64decode(token + "=="))
        raw[at] ^= 1
        return base64.urlsafe_b64encode(raw).decode().rstrip("=")

    for token, use, status in tokens:
        for altered in (*map(partial(flipped, token), (5, -1)), token[:-4], token + "AAAA", "x"):
            assert "expired" in error(use(table, altered), status)


def test_a_token_is_useless_after_a_revoke(server, table, tokens):
    server.sql(f"REVOKE SELECT ON SHARE {table.share} FROM RECIPIENT {table.partner.name}")
    for token, use, _ in tokens:
        assert "does not exist" in error(use(table, token), 404)
