"""Policies that come down to one expression can still differ in their types, and then share no copies."""

from datetime import date

import pyarrow as pa

from support.clients.answers import version_of
from support.clients.iceberg import pyiceberg_table, read_with_duckdb
from support.clients.partner import error
from support.stack.policies import copies_in, for_another, ids, set_filter, set_mask, share_view
from support.tables.actions import FEED
from support.tables.handwritten import Handwritten


def test_a_branch_that_is_never_taken_gives_its_type_also_to_what_was_copied_before(server, lake):
    def definition(other):
        return f"(own STRING) RETURN CAST(CASE WHEN is_member('nobody') THEN {other} ELSE 1 END AS STRING)"

    def results():
        engine = read_with_duckdb(table)
        return [list(table.load()["result"]), list(view.load()["result"]), engine["result"].to_pylist()]

    table = server.share(lake.create({"result": [""]}), "WITH ICEBERG")
    function = set_mask(server, table, "result", definition("0"))
    view = share_view(server, table, f"SELECT result FROM {table.registered_name}")
    assert results() == [["1"]] * 3
    server.sql(f"CREATE OR REPLACE FUNCTION {function}{definition('0.5')}")
    assert results() == [["1.0"]] * 3


def test_a_wider_parameter_changes_a_mask(server, lake):
    table = server.share(lake.create({"v": pa.array([1], pa.int32())}))
    function = set_mask(server, table, "v", "(v INT) RETURN hash(v)")
    # These are Spark's hashes of 1 and 1L.
    assert list(table.load()["v"]) == [-559580957]
    server.sql(f"CREATE OR REPLACE FUNCTION {function}(v BIGINT) RETURN hash(v)")
    assert list(table.load()["v"]) == [-1712319331]


def test_a_parameter_of_another_kind_changes_a_mask(server, lake):
    body = "RETURN if(length(CAST(v AS STRING)) > 10, NULL, v)"
    table = server.share(lake.create({"v": [date(2020, 1, 1)]}))
    function = set_mask(server, table, "v", f"(v DATE) {body}")
    assert list(table.load()["v"]) == [date(2020, 1, 1)]
    server.sql(f"CREATE OR REPLACE FUNCTION {function}(v TIMESTAMP) {body}")
    assert list(table.load()["v"].isna()) == [True]


def test_such_a_change_ends_a_feed_raises_a_views_version_and_forgets_a_failure(server, lake):
    def definition(other):
        return f"(c STRING) RETURN c = if(is_member('nobody'), {other}, 1)"

    log = Handwritten(lake, {"id": "long", "c": "string"}, configuration=FEED)
    table = server.share(log.commit(log.file({"id": [1, 2], "c": ["1", "01"]})).location, "WITH CHANGE DATA FEED")
    function = set_filter(server, table, definition("0"), "c")
    view = share_view(server, table, f"SELECT id FROM {table.registered_name}")
    assert (ids(table), version_of(view.query())) == ([1, 2], 0)

    server.sql(f"CREATE OR REPLACE FUNCTION {function}{definition(repr('x'))}")
    assert (ids(view), version_of(view.query())) == ([1], 1)
    log.commit(log.file({"id": [3], "c": ["no number"]}))
    assert "has changed" in error(table.get("/changes", startingVersion=1), 400)

    server.sql(f"CREATE OR REPLACE FUNCTION {function}{definition('0.5')}")
    error(table.query(), 403)
    server.sql(f"CREATE OR REPLACE FUNCTION {function}{definition(repr('y'))}")
    assert ids(table) == [1]


def test_recipients_who_reach_other_types_get_their_own_values(server, lake):
    table = server.share(lake.create({"r": [""]}))
    branches = "CAST(if(false, 0, 1) AS STRING), CAST(if(false, 0.5, 1) AS STRING)"
    set_mask(server, table, "r", f"(r STRING) RETURN if(is_member('a'), {branches})")
    member = for_another(server, table, groups="a")
    assert [list(each.load()["r"]) for each in (table, member)] == [["1.0"], ["1"]]


def test_recipients_who_reach_the_same_text_in_two_ways_share_copies_and_history(server, lake):
    log = Handwritten(lake, {"e": "string"})
    table = server.share(log.commit(log.file({"e": ["x"]})).location, "WITH HISTORY WITH ICEBERG")
    inner = "CASE WHEN is_member('pii') THEN e ELSE '*' END"
    set_mask(server, table, "e", f"(e STRING) RETURN CASE WHEN is_member('staff') THEN {inner} ELSE '*' END")
    staff = for_another(server, table, groups="staff")
    pyiceberg_table(table)
    log.commit(log.file({"e": ["y"]}))
    assert [len(pyiceberg_table(each).metadata.snapshots) for each in (staff, table)] == [2, 2]
    assert copies_in(table.query()) == copies_in(staff.query())
