"""These tests cover pages, refreshed URLs and the end action."""

import re
from functools import partial

import pytest

from support.clients.answers import (
    CAPABILITIES,
    FORMATS,
    end_action,
    files,
    kinds,
    names,
    pages,
    version_of,
    with_capabilities,
)
from support.clients.partner import DELTA, PARQUET, error, lines
from support.stack.internals import all_but
from support.tables.actions import FEED, add, field, remove
from support.tables.handwritten import Handwritten

either_format = pytest.mark.parametrize("chosen", FORMATS)


def numbered(name):
    return add(name, partitionValues={"part": name}, stats='{"numRecords": 10}')


def new_log(lake, letters="abcde", location=None):
    options = {"partition_by": ["part"], "configuration": FEED}
    return Handwritten(lake, {"id": "long", "part": "string"}, location, **options).commit(*map(numbered, letters))


def overwrite(log):
    log.commit(*[remove(numbered(name)) for name in "abcde"], numbered("z"))


def by_page(responses):
    return ["".join(names(response)) for response in responses]


@pytest.fixture(scope="module")
def table(server, lake):
    log = new_log(lake)
    wider = log.metadata([field("id", "long"), field("part", "string"), field("note", "string")])
    log.commit(wider, numbered("f"), numbered("g"), remove(numbered("a"))).commit().commit(wider).commit(numbered("h"))
    return server.share(log.location, "WITH CHANGE DATA FEED")


@either_format
@pytest.mark.parametrize("size", [1, 2, 5, 100])
@pytest.mark.parametrize("route", ["latest", "version", "window", "changes"])
def test_pages_repeat_protocol_and_metadata_and_add_up_to_the_whole_answer(table, chosen, size, route):
    ask = {
        "latest": partial(table.query, FORMATS[chosen]),
        "version": partial(table.query, FORMATS[chosen], version=0),
        "window": partial(table.query, FORMATS[chosen], startingVersion=0),
        "changes": partial(table.get, "/changes", FORMATS[chosen], startingVersion=0, includeHistoricalMetadata=True),
    }[route]

    def unsigned(some_lines):
        return [re.sub(r'\?[^"]*|"expirationTimestamp":\d+', "", line) for line in some_lines]

    whole = ask()
    paged = pages(partial(ask, maxFiles=size))
    count = {"latest": 7, "version": 5}.get(route, 9)
    assert [len(files(page)) for page in paged] == [min(size, count - done) for done in range(0, count, size)]
    for page in paged:
        assert page.text.splitlines()[:2] == whole.text.splitlines()[:2]
        assert version_of(page) == version_of(whole)
    joined = [line for page in paged for line in page.text.splitlines()[2:-1]]
    assert unsigned(joined) == unsigned(whole.text.splitlines()[2:])


def test_files_come_by_partition_then_time_then_path(server, lake):
    places = {"f": (None, 9), "e": ("9", 9), "d": ("10", -1), "b": ("10", 2), "c": ("10", 2), "a": ("10", 256)}
    adds = [add(name, partitionValues={"part": part}, modificationTime=time) for name, (part, time) in places.items()]
    log = Handwritten(lake, {"id": "long", "part": "long"}, partition_by=["part"]).commit(*reversed(adds))
    assert by_page(pages(partial(server.share(log.location).query, maxFiles=1))) == list(places)


def test_hints_and_the_limit_hold_across_pages(table):
    ask = partial(table.query, predicateHints=["part <> 'c'"], limitHint=21, maxFiles=2)
    assert by_page(pages(ask)) == ["bd", "e"]


def test_a_page_token_needs_no_escaping_and_alone_gives_the_rest(table):
    token = end_action(table.get("/changes", startingVersion=0, maxFiles=6))["nextPageToken"]
    assert re.fullmatch(r"[A-Za-z0-9_-]+", token)
    rest = table.get(f"/changes?startingVersion=0&pageToken={token}")
    assert names(rest) == ["a", "g", "h"]
    assert "nextPageToken" not in end_action(rest)


@pytest.mark.parametrize("size", [0, -1, "many"])
def test_a_page_size_that_is_not_positive_is_refused(table, size):
    assert error(table.query(maxFiles=size), 400)
    assert "maxFiles" in error(table.get("/changes", startingVersion=0, maxFiles=size), 400)


def test_a_page_token_is_only_for_the_query_that_it_came_from(table):
    token = end_action(table.query(PARQUET, maxFiles=1))["nextPageToken"]
    for response in (
        table.query(pageToken=token, version=0),
        table.query(pageToken=token, predicateHints=["part = 'h'"]),
        table.query(DELTA, pageToken=token),
        table.get("/changes", pageToken=token, startingVersion=0),
    ):
        assert "pageToken" in error(response, 400)
    assert "refreshToken" in error(table.query(refreshToken=token), 400)


def test_later_pages_keep_their_version_on_another_instance_while_the_table_changes(server, lake, new_functions):
    log = new_log(lake)
    table = server.share(log.location)
    first = table.query(maxFiles=2)
    overwrite(log)
    assert names(table.query()) == ["z"]
    elsewhere = table.via(new_functions(without=all_but("query-table")))
    assert by_page(pages(partial(elsewhere.query, maxFiles=2), first)) == ["ab", "cd", "e"]


def test_an_open_range_ends_where_it_did_on_its_first_page(server, lake):
    log = new_log(lake)
    ask = partial(server.share(log.location, "WITH HISTORY").query, startingVersion=0, maxFiles=3)
    first = ask()
    overwrite(log)
    assert by_page(pages(ask, first)) == ["abc", "de"]


@either_format
def test_a_refresh_gives_the_same_version_and_ids_after_an_overwrite_without_history(server, lake, chosen):
    log = new_log(lake)
    ask = partial(server.share(log.location).query, FORMATS[chosen], includeRefreshToken=True)
    first = latest = ask()
    overwrite(log)
    assert names(ask()) == ["z"]
    for _ in range(2):
        latest = ask(refreshToken=end_action(latest)["refreshToken"])
        assert (version_of(latest), names(latest)) == (0, list("abcde"))
        assert [file["id"] for file in files(latest)] == [file["id"] for file in files(first)]


def test_a_refresh_may_drop_the_hints_and_be_paged(table):
    first = table.query(includeRefreshToken=True, limitHint=1, predicateHints=["part > 'c'"])
    assert names(first) == ["d"]
    ask = partial(table.query, includeRefreshToken=True, refreshToken=end_action(first)["refreshToken"], maxFiles=4)
    assert by_page(pages(ask)) == ["bcde", "fgh"]


def test_a_refresh_token_is_only_for_the_latest_version(table):
    token = end_action(table.query(includeRefreshToken=True))["refreshToken"]
    assert "latest version" in error(table.query(refreshToken=token, version=0), 400)
    assert "refreshToken" not in end_action(table.query(includeRefreshToken=True, version=0))


def test_tokens_do_not_carry_over_to_a_table_recreated_at_the_same_path(server, lake):
    location = new_log(lake).location
    table = server.share(location)
    end = end_action(table.query(includeRefreshToken=True, maxFiles=1))
    lake.delete(f"{location}/")
    new_log(lake, "vwxyz", location)
    assert "replaced" in error(table.query(pageToken=end["nextPageToken"]), 400)
    assert "replaced" in error(table.query(refreshToken=end["refreshToken"]), 400)


def test_the_capability_brings_an_end_action_but_no_pages(server, lake):
    letters = [f"{number:05}" for number in range(10_001)]
    table = server.share(new_log(lake, letters).location, "WITH CHANGE DATA FEED")
    headers = with_capabilities("responseformat=parquet", "includeEndStreamAction=true")
    for response in (table.query(headers), table.get("/changes", headers, startingVersion=0)):
        served = files(response)
        assert [file["name"] for file in served] == letters
        assert end_action(response) == {"minUrlExpirationTimestamp": min(f["expirationTimestamp"] for f in served)}
        assert response.headers[CAPABILITIES] == "responseformat=parquet;includeendstreamaction=true"
    assert lines(table.get("/metadata", headers))[2:] == [{"endStreamAction": {}}]


def test_a_client_that_asked_for_no_end_action_gets_none(table):
    for response in (
        table.query(),
        table.query(includeRefreshToken=False, pageToken=""),
        table.query(with_capabilities("includeendstreamaction=false")),
        table.get("/changes", startingVersion=0),
    ):
        assert "endStreamAction" not in kinds(response)
