"""These tests cover time travel, the change feed, streams, pages and async queries, under the policy as it is now."""

from collections import Counter
from functools import partial

import delta_sharing
import pyarrow as pa
import pytest

from support.clients.answers import FORMATS, end_action, files, pages, query_id, read_file, result, submit, version_of
from support.clients.partner import DELTA, actions, error
from support.stack.server import unique
from support.tables.actions import iso
from support.tables.modelled import Modelled, commit_time

SCHEMA = {"id": pa.int64(), "region": pa.string(), "owner": pa.string(), "email": pa.string(), "phone": pa.string()}
either_format = pytest.mark.parametrize("chosen", FORMATS)


def orders(*ids, region="eu"):
    """Those with even ids are acme's."""
    owners = {number: "other" if number % 2 else "acme" for number in ids}
    return [{"id": n, "region": region, "owner": owners[n], "email": f"e{n}", "phone": f"p{n}"} for n in ids]


def among(*ids):
    return lambda row: row["id"] in ids


def history(lake, **features):
    log = Modelled(lake, SCHEMA, ["region"], **features)
    log.append(orders(0, 1, 2, 3, 4, 5), orders(6, 7, region="us"))
    log.append(orders(9, 11))
    log.update(among(0, 1), lambda row: {"owner": "acme" if row["id"] else "other"})
    log.update(among(2, 3), lambda row: {"email": "new"})
    log.delete(among(4, 9))
    log.compact()
    return log.append(orders(8, 13), orders(10, region="us"))


VISIBLE = [[0, 2, 4, 6], [0, 2, 4, 6], [1, 2, 4, 6], [1, 2, 4, 6], [1, 2, 6], [1, 2, 6], [1, 2, 6, 8, 10]]
CHANGES = [(0, "insert", number) for number in (0, 2, 4, 6)] + [(2, "delete", 0), (2, "insert", 1)]
CHANGES += [
    (3, "update_postimage", 2),
    (3, "update_preimage", 2),
    (4, "delete", 4),
    (6, "insert", 8),
    (6, "insert", 10),
]


def function(server, body):
    name = f"lake.security.{unique('rule')}"
    server.sql(f"CREATE FUNCTION {name}(v STRING) RETURN {body}")
    return name


def set_owner(server, table, owner):
    server.sql(f"ALTER RECIPIENT {table.partner.name} SET PROPERTIES ('owner' = '{owner}')")


def set_mask(server, table, column="email"):
    server.sql(f"ALTER TABLE {table.registered_name} ALTER COLUMN {column} SET MASK {function(server, repr('*'))}")


def filtered(server, log, options="WITH CHANGE DATA FEED"):
    table = server.share(log.location, options)
    table.rule = function(server, "v = current_recipient('owner')")
    set_owner(server, table, "acme")
    server.sql(f"ALTER TABLE {table.registered_name} SET ROW FILTER {table.rule} ON (owner)")
    return table


@pytest.fixture(scope="module", params=[{}, {"deletion_vectors": True, "mapped": "name"}], ids=["rewrites", "vectors"])
def table(request, server, lake):
    return filtered(server, history(lake, **request.param))


def ids_in(*responses):
    return sorted(number for one in responses for file in files(one) for number in read_file(file)["id"].to_pylist())


def changes(table, chosen, start=0, end=None):
    frame = delta_sharing.load_table_changes_as_pandas(table.url, start, end, use_delta_format=chosen == "delta")
    return sorted(zip(frame["_commit_version"], frame["_change_type"], frame["id"], strict=True))


def table_id(response):
    metadata = actions(response, "metaData")[0]
    return metadata.get("deltaMetadata", metadata)["id"]


@either_format
def test_each_version_has_its_visible_rows_and_the_sources_number_and_time(table, chosen):
    for version in (3, 0, 6, 1, 5, 2, 4):
        assert sorted(table.load(version=version, use_delta_format=chosen == "delta")["id"]) == VISIBLE[version]
        response = table.query(FORMATS[chosen], timestamp=iso(commit_time(version) + 1))
        assert (version_of(response), ids_in(response)) == (version, VISIBLE[version])
        assert {(file["version"], file["timestamp"]) for file in files(response)} == {(version, commit_time(version))}


@either_format
def test_an_update_stays_a_pair_inside_the_slice_and_is_a_delete_or_an_insert_across_its_edge(table, chosen):
    assert changes(table, chosen) == CHANGES
    assert changes(table, chosen, 2, 2) == [(2, "delete", 0), (2, "insert", 1)]


@either_format
def test_a_commit_of_hidden_rows_has_no_files(table, chosen):
    only = {"startingVersion": 1, "endingVersion": 1}
    for response in table.get("/changes", FORMATS[chosen], **only), table.query(FORMATS[chosen], **only):
        assert (version_of(response), files(response)) == (1, [])


@either_format
def test_a_commit_that_changes_vectors_gives_only_the_rows_that_changed(server, lake, chosen):
    log = Modelled(lake, SCHEMA, deletion_vectors=True).append(orders(0, 1, 2, 4, 6), orders(8, 9), orders(11, 12, 13))
    log.delete(among(0, 1))
    log.delete(among(2, 8, 9, 11))
    log.update(among(4), lambda row: {"id": 14}, records=False)
    log.undelete()
    assert changes(filtered(server, log), chosen, 1) == [
        (1, "delete", 0),
        (2, "delete", 2),
        (2, "delete", 8),
        (3, "delete", 4),
        (3, "insert", 14),
        *((4, "insert", number) for number in (0, 2, 4)),
    ]


@either_format
def test_a_stream_removes_the_files_that_it_was_given_and_adds_up_to_each_version(table, chosen):
    def by_id(response, kind):
        return {file["id"]: read_file(file)["id"].to_pylist() for file in files(response) if file["kind"] == kind}

    held = by_id(table.query(FORMATS[chosen], version=0), "add")
    # Up to the compaction, which a stream does not see.
    for version in range(1, 5):
        window = table.query(FORMATS[chosen], startingVersion=version, endingVersion=version)
        for removed, ids in by_id(window, "remove").items():
            assert held.pop(removed) == ids
        held |= by_id(window, "add")
        assert held == by_id(table.query(FORMATS[chosen], version=version), "add")
        assert sorted(number for ids in held.values() for number in ids) == VISIBLE[version]
    assert ids_in(table.query(FORMATS[chosen], startingVersion=5)) == [8, 10]


@either_format
@pytest.mark.parametrize("size", [1, 3])
def test_pages_add_up_to_the_whole_answer(table, chosen, size):
    def listed(*responses):
        return [(file["kind"], file["id"], file.get("version")) for one in responses for file in files(one)]

    query, feed = partial(table.query, FORMATS[chosen]), partial(table.get, "/changes", FORMATS[chosen])
    for ask in query, partial(query, version=3), partial(query, startingVersion=0), partial(feed, startingVersion=0):
        paged = pages(partial(ask, maxFiles=size))
        assert listed(*paged) == listed(ask())
        assert all(len(files(page)) == size for page in paged[:-1])
        assert len({tuple(page.text.splitlines()[:2]) for page in paged}) == 1


def test_pages_and_refreshed_urls_keep_their_version_after_a_commit(server, lake):
    log = history(lake)
    table = filtered(server, log, "")
    ask = partial(table.query, maxFiles=1, includeRefreshToken=True)
    first = ask()
    log.delete(among(2, 6, 10))
    assert ids_in(table.query()) == [1, 8]
    assert ids_in(*pages(ask, first)) == VISIBLE[-1]
    assert ids_in(table.query(refreshToken=end_action(first)["refreshToken"])) == VISIBLE[-1]


def test_an_async_query_makes_the_copies_and_is_paged(server, lake):
    table = filtered(server, history(lake))
    for body, expected in [
        ({}, VISIBLE[-1]),
        ({"version": 2}, VISIBLE[2]),
        ({"startingVersion": 5, "idempotencyKey": "window"}, [8, 10]),
    ]:
        assert ids_in(*pages(partial(result, table, query_id(submit(table, **body)), maxFiles=1))) == expected


def test_a_key_used_again_under_another_policy_is_another_query(server, lake):
    table = filtered(server, history(lake))
    assert ids_in(result(table, query_id(submit(table, idempotencyKey="one")))) == VISIBLE[-1]
    set_owner(server, table, "other")
    assert ids_in(result(table, query_id(submit(table, idempotencyKey="one")))) == [0, 3, 5, 7, 11, 13]


def test_history_that_was_read_under_one_policy_follows_the_next(server, lake):
    table = filtered(server, history(lake))
    assert (ids_in(table.query(version=0)), changes(table, "parquet", 4, 4)) == (VISIBLE[0], [(4, "delete", 4)])
    set_owner(server, table, "other")
    assert (ids_in(table.query(version=0)), changes(table, "parquet", 4, 4)) == ([1, 3, 5, 7], [(4, "delete", 9)])


def test_no_copy_is_made_of_a_version_before_the_shared_history(server, lake):
    table = filtered(server, history(lake), "WITH HISTORY FROM VERSION 4 WITH CHANGE DATA FEED")
    for refused in table.query(version=3), table.query(startingVersion=4), table.get("/changes", startingVersion=4):
        error(refused, 400)
    assert ids_in(table.query(version=4)) == VISIBLE[4]


def test_the_tables_id_is_one_on_every_route_and_version(table):
    responses = [
        table.get("/metadata"),
        table.get("/metadata", DELTA, version=0),
        table.query(),
        table.query(version=2),
    ]
    responses += [table.query(DELTA, startingVersion=1), table.get("/changes", startingVersion=3)]
    assert len(set(map(table_id, responses))) == 1


def add_again(limits):
    return lambda server, table: server.sql(f"ALTER SHARE {table.share} ADD TABLE {table.registered_name} {limits}")


POLICY_CHANGES = {
    "a property": lambda server, table: set_owner(server, table, "other"),
    "the function": lambda server, table: server.sql(
        f"CREATE OR REPLACE FUNCTION {table.rule}(v STRING) RETURN v <> current_recipient('owner')"
    ),
    "no filter": lambda server, table: server.sql(f"ALTER TABLE {table.registered_name} DROP ROW FILTER"),
    "a mask": set_mask,
    "a column list": add_again("(id, owner)"),
    "a partition list": add_again("PARTITION (region = 'eu')"),
}


def tokens_of(table):
    """Calls that use tokens issued now, each with the status that refuses it."""
    asks = [table.query, partial(table.query, startingVersion=0), partial(table.get, "/changes", startingVersion=0)]
    uses = [(partial(ask, pageToken=end_action(ask(maxFiles=1))["nextPageToken"]), 400) for ask in asks]
    refresh = partial(table.query, refreshToken=end_action(table.query(includeRefreshToken=True))["refreshToken"])
    uses += [(refresh, 400), (partial(result, table, query_id(submit(table))), 404)]
    assert all(files(use()) for use, _ in uses)
    return uses


def two_files(lake, **features):
    return Modelled(lake, SCHEMA, ["region"], **features).append(orders(0, 1), orders(2, 3, region="us"))


@pytest.mark.parametrize("change", POLICY_CHANGES)
def test_another_policy_has_another_id_and_refuses_older_tokens(server, lake, change):
    table = filtered(server, two_files(lake))
    before = table_id(table.query(startingVersion=0))
    tokens = tokens_of(table)
    POLICY_CHANGES[change](server, table)
    assert table_id(table.query(startingVersion=0)) == table_id(table.get("/metadata")) != before
    for use, status in tokens:
        assert "expired" in error(use(), status)


def test_what_leaves_the_policy_as_it_is_keeps_the_id_and_the_tokens(server, lake):
    log = two_files(lake)
    table = filtered(server, log)
    before = table_id(table.get("/metadata"))
    tokens = tokens_of(table)
    server.sql(f"ALTER RECIPIENT {table.partner.name} SET PROPERTIES ('owner' = 'acme', 'tier' = 'gold')")
    log.append(orders(4))
    assert table_id(table.get("/metadata")) == before != log.log.metadata()["metaData"]["id"]
    assert all(files(use()) for use, _ in tokens)


@either_format
def test_a_window_announces_a_new_column_unless_a_column_list_hides_it(server, lake, chosen):
    def announced(table):
        response = table.query(FORMATS[chosen], startingVersion=0)
        named = ["rating" in str(metadata) for metadata in actions(response, "metaData")]
        return named, Counter("rating" in read_file(file).column_names for file in files(response))

    log = Modelled(lake, SCHEMA).append(orders(0, 1)).add_column("rating", pa.int64())
    table = filtered(server, log.append([row | {"rating": 5} for row in orders(2, 3)]))
    assert announced(table) == ([False, True], {False: 1, True: 1})
    add_again("(id, email)")(server, table)
    named, stored = announced(table)
    assert not any(named)
    assert stored == {False: 2}


def test_history_in_which_a_masked_column_had_another_name_is_refused_even_if_it_was_read_before(server, lake):
    log = two_files(lake, mapped="name")
    table = server.share(log.location, "WITH CHANGE DATA FEED")
    set_mask(server, table)
    first = {"startingVersion": 0, "endingVersion": 0}
    asks = [partial(table.query, version=0), partial(table.query, **first), partial(table.get, "/changes", **first)]
    assert [ids_in(ask()) for ask in asks] == [[0, 1, 2, 3]] * 3
    before = table_id(table.get("/metadata"))

    log.rename_columns(email="phone", phone="email")
    set_mask(server, table)
    frame = table.load()
    assert (set(frame["email"]), set(frame["phone"])) == ({"*"}, {"e0", "e1", "e2", "e3"})
    assert [ask().status_code for ask in asks] == [403] * 3
    assert table_id(table.get("/metadata")) != before
