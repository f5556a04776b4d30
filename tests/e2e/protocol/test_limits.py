"""Each stated limit on a request or on SQL: at it all works, and past it the refusal gives the limit."""

import json

import pytest
from deltalake import DeltaTable

from support.clients.answers import files
from support.clients.partner import error
from support.stack.policies import ids, preview, set_filter, set_mask, share_view
from support.stack.server import unique
from support.tables.lake import commit_path

INT32 = 2**31 - 1


@pytest.fixture(scope="module")
def table(server, lake):
    return server.share(lake.create({"id": [1, 2, 3]}), "WITH HISTORY")


def sql_hint(depth):
    return {"predicateHints": ["(" * depth + "id > 0" + ")" * depth]}


def padded(size):
    return {"padding": " " * (size - len(json.dumps({"padding": ""})))}


def page(size):
    return {"maxFiles": size}


@pytest.mark.parametrize(("body", "most"), [(sql_hint, 1000), (padded, 2 << 20), (page, INT32)])
def test_a_query_at_a_limit_is_answered_and_one_past_it_is_refused(table, body, most):
    assert len(files(table.query(**body(most)))) == 1
    assert f"limit is {most}" in error(table.query(**body(most + 1)), 400)


def test_brackets_in_a_hints_text_are_not_nesting(table):
    assert len(files(table.query(predicateHints=[f"note = 'it\\'s {'(' * 2000}'"]))) == 1


def test_a_hint_that_would_make_the_parser_go_back_at_every_level_is_skipped(table):
    assert len(files(table.query(predicateHints=["NOT (" * 40, "NOT (" * 900]))) == 1


def test_a_hint_prunes_through_nearly_a_hundred_brackets(table):
    assert files(table.query(predicateHints=["(" * 98 + "id < 0" + ")" * 98])) == []


def test_a_listings_page_size_is_an_int32(table):
    assert len(table.partner.get("/shares", maxResults=INT32).json()["items"]) == 1
    assert f"limit is {INT32}" in error(table.partner.get("/shares", maxResults=INT32 + 1), 400)


def test_a_range_of_too_many_versions_is_refused_and_a_part_of_it_is_served(server, lake):
    location, log = lake.create({"id": [1]}), "_delta_log"
    DeltaTable(location).create_checkpoint()
    # The same checkpoint again stands for 100,000 commits, of which only the last is there.
    checkpoint = lake.read(f"{location}/{log}/{0:020}.checkpoint.parquet")
    lake.put(f"{location}/{log}/{100_000:020}.checkpoint.parquet", checkpoint)
    lake.put(commit_path(location, 100_000), '{"commitInfo": {}}\n')
    lake.put(f"{location}/{log}/_last_checkpoint", json.dumps({"version": 100_000, "size": 3}))
    long = server.share(location, "WITH CHANGE DATA FEED")
    for response in (long.query(startingVersion=0), long.get("/changes", startingVersion=0)):
        assert "limit of 100000 versions" in error(response, 400)
    assert len(files(long.query(startingVersion=0, endingVersion=0))) == 1


def chain(operators):
    """True for every `n` but 1."""
    return "n" + " + 1" * (operators - 1) + f" > {operators}"


def test_the_longest_chains_run_in_the_worker_and_in_the_command(server, lake):
    table = server.share(lake.create({"id": [1, 2, 3]}))
    set_filter(server, table, f"(n BIGINT) RETURN {chain(100)}", "id")
    set_mask(server, table, "id", "(n BIGINT) RETURN n" + " + 1" * 100)
    assert ids(table) == sorted(row["id"] for row in preview(server, table)) == [102, 103]


def test_the_longest_chain_of_conditions_runs(server, lake):
    table = server.share(lake.create({"id": [1, 2, 3]}))
    set_filter(server, table, "(n BIGINT) RETURN " + " OR ".join(f"n % 1000 = {k}" for k in range(2, 101)), "id")
    assert ids(table) == sorted(row["id"] for row in preview(server, table)) == [2, 3]


def test_a_view_with_the_most_selects_runs(server, table):
    view = share_view(server, table, " UNION ALL ".join([f"SELECT id FROM {table.registered_name}"] * 100))
    assert ids(view) == sorted(row["id"] for row in preview(server, view, "-n", 1000)) == sorted([1, 2, 3] * 100)


def test_sql_past_a_limit_is_refused_in_words(server):
    done = server.cli("sql", input=f"CREATE FUNCTION lake.limits.{unique('long')}(n BIGINT) RETURN {chain(8000)}")
    assert done.returncode == 1 and "100 operators" in done.stderr.partition("\n")[0], done.stderr[:500]
