"""The snapshot cache saves reads, and whatever goes wrong with it costs time only."""

import json
import re
from random import Random

import pytest

from local.settings import RESOURCES
from support.clients.answers import file_names
from support.clients.partner import actions, error
from support.stack.internals import (
    all_but,
    cached_segments,
    cached_snapshot,
    commits_read,
    delete_cached_snapshot,
    in_work_bucket,
    is_sts,
    object_of,
    reads_log_file,
    segment_holding,
    touches,
    unpacked,
    warnings_of,
)
from support.tables.actions import add, remove_path
from support.tables.handwritten import Handwritten, log_of

NAMES = [f"file{number:02}" for number in range(20)]
STATS = {name: json.dumps({"numRecords": 1, "minValues": {"id": number}}) for number, name in enumerate(NAMES)}


@pytest.fixture
def cold(new_functions):
    """Starts a query function with nothing in memory, that cuts a segment for every four files."""
    return lambda: new_functions({"HEADGATE_SEGMENT_FILES": "4"}, proxied=True, without=all_but("query-table"))


def log_with_stats(lake):
    return Handwritten(lake, {"id": "long"}).commit(*(add(name, stats=STATS[name]) for name in NAMES)).location


def test_a_warm_request_makes_two_batched_reads_one_listing_and_the_audit_write(server, lake, cold):
    functions = cold()
    table = server.share(log_of(lake, *NAMES)).via(functions)
    assert file_names(table.query()) == NAMES
    functions.s3_proxy.calls.clear()
    functions.dynamodb_proxy.calls.clear()

    assert file_names(table.query()) == NAMES
    assert [call.operation for call in functions.dynamodb_proxy.calls] == ["BatchGetItem", "BatchGetItem", "PutItem"]
    assert touches(functions.dynamodb_proxy.calls[-1], "AuditTable")
    [listing] = functions.s3_proxy.calls
    assert "start-after=" in listing.path


def test_the_cache_moves_forward_by_reading_only_new_commits(server, lake, cold):
    first = cold()
    location = log_of(lake, *NAMES)
    table = server.share(location)
    assert file_names(table.via(first).query()) == NAMES
    assert commits_read(first) == [0]
    segments = cached_segments(server, lake, table)
    assert len(segments) == 5

    lake.commit(location, 1, add("new1"))
    lake.commit(location, 2, remove_path(NAMES[0]))
    assert file_names(table.via(first).query()) == [*NAMES[1:], "new1"]
    assert commits_read(first) == [1, 2]

    lake.commit(location, 3, add("new2"))
    second = cold()
    assert file_names(table.via(second).query()) == [*NAMES[1:], "new1", "new2"]
    assert commits_read(second) == [3]
    assert cached_snapshot(server, table)["version"] == {"N": "3"}
    assert cached_segments(server, lake, table) == segments


def test_a_small_table_lies_in_one_item_that_expires(server, lake, cold):
    table = server.share(log_of(lake, "a", "b"))
    assert file_names(table.query()) == ["a", "b"]
    assert int(cached_snapshot(server, table)["expires_at"]["N"]) > 0
    assert cached_segments(server, lake, table) == []

    functions = cold()
    assert file_names(table.via(functions).query()) == ["a", "b"]
    assert commits_read(functions) == []


def test_a_damaged_cache_costs_one_replay_of_the_log(server, lake, cold):
    def put_snapshot(item):
        server.dynamodb.put_item(TableName=RESOURCES["CacheTable"], Item=item)

    def flip_a_bit(item, _):
        packed = bytearray(item["snapshot"]["B"])
        packed[len(packed) // 2] ^= 1
        put_snapshot(item | {"snapshot": {"B": bytes(packed)}})

    writer = cold()
    other = server.share(log_of(lake, "secret"))
    assert file_names(other.query()) == ["secret"]
    damages = {
        "no snapshot item": lambda *_: delete_cached_snapshot(server, table),
        "a flipped bit": flip_a_bit,
        "a snapshot item of the wrong type": lambda item, _: put_snapshot(item | {"snapshot": {"S": "text"}}),
        "another table's snapshot item": lambda item, _: put_snapshot(
            cached_snapshot(server, other) | {"pk": item["pk"]}
        ),
        "one segment gone": lambda _, segments: lake.delete(segments[2]),
        "all segments gone": lambda _, segments: [lake.delete(segment) for segment in segments],
        "a corrupt segment": lambda _, segments: lake.put(segments[2], b"rubbish"),
        "a segment in another's place": lambda _, segments: lake.put(segments[2], lake.read(segments[3])),
    }
    reader, next_reader = cold(), cold()
    for number, (name, damage) in enumerate(damages.items()):
        # A process remembers segments by their content, so no two tables may have the same.
        files = [f"{file}-{number}" for file in NAMES]
        table = server.share(log_of(lake, *files))
        assert file_names(table.via(writer).query()) == files
        damage(cached_snapshot(server, table), cached_segments(server, lake, table))
        assert (file_names(table.via(reader).query()), commits_read(reader)) == (files, [0]), name
        assert (file_names(table.via(next_reader).query()), commits_read(next_reader)) == (files, []), name


def test_statistics_that_are_gone_are_read_from_the_log_again(server, lake, cold):
    table = server.share(log_with_stats(lake))
    reader = cold()
    assert file_names(table.via(cold()).query()) == NAMES
    assert len(cached_segments(server, lake, table)) == 10
    lake.delete(segment_holding(server, lake, table, STATS[NAMES[9]]))
    assert [file["stats"] for file in actions(table.via(reader).query())] == list(STATS.values())
    assert commits_read(reader) == [0]


def test_a_commit_is_applied_rightly_when_the_segment_that_it_touches_is_gone(server, lake, cold):
    location = log_of(lake, *NAMES)
    table = server.share(location)
    assert file_names(table.via(cold()).query()) == NAMES
    for segment in cached_segments(server, lake, table):
        lake.delete(segment)
    lake.commit(location, 1, remove_path(NAMES[-1]))
    assert file_names(table.via(cold()).query()) == NAMES[:-1]


@pytest.mark.parametrize(("items", "segments"), [(True, False), (False, True), (True, True)])
def test_an_unreachable_cache_changes_no_answer(server, lake, cold, items, segments):
    functions = cold()
    location = log_of(lake, *NAMES)
    functions.dynamodb_proxy.fail(lambda call: items and touches(call, "CacheTable"), 400, "AccessDeniedException")
    functions.s3_proxy.fail(lambda call: segments and in_work_bucket(call), 403, "AccessDenied")
    table = server.share(location).via(functions)
    assert file_names(table.query()) == NAMES
    lake.commit(location, 1, remove_path(NAMES[0]), add("new"))
    assert file_names(table.query()) == [*NAMES[1:], "new"]

    warnings = warnings_of(functions)
    assert ("a snapshot was not cached" in warnings, "a cache segment was not written" in warnings) == (items, segments)


def test_a_bucket_that_takes_segments_and_gives_none_back_changes_no_answer(server, lake, cold):
    first, second = cold(), cold()
    for functions in (first, second):
        functions.s3_proxy.fail(lambda call: call.method == "GET" and in_work_bucket(call), 403, "AccessDenied")
    table = server.share(log_with_stats(lake))
    assert file_names(table.via(cold()).query()) == NAMES
    assert file_names(table.via(second).query(predicateHints=["id < 0"])) == []

    # Each tries the stored list in vain, builds it again, and remembers what it wrote.
    assert (file_names(table.via(first).query()), commits_read(first)) == (NAMES, [0])
    assert file_names(table.via(second).query()) == NAMES
    assert commits_read(second) == [0]
    assert (file_names(table.via(second).query()), commits_read(second)) == (NAMES, [])


def test_a_new_process_fetches_only_the_segments_and_statistics_that_it_needs(server, lake, new_functions):
    def file(number):
        bounds = {"id": number, "note": chance.randbytes(100).hex()}
        stats = json.dumps({"numRecords": 1, "minValues": bounds, "maxValues": bounds, "nullCount": {"id": 0}})
        path = f"{chance.randbytes(4).hex()}-{number}.parquet"
        values = {"part": str(number // 1024)}
        return add(path, partitionValues=values, modificationTime=number, stats=stats)

    def ask(limit, **hints):
        """The files served, and the segments whose columns and whose statistics were fetched."""
        reader = new_functions({"HEADGATE_RESPONSE_BYTES": str(limit)}, proxied=True, without=all_but("query-table"))
        served = actions(table.via(reader).query(**hints))
        fetched = b"".join(unpacked(lake, object_of(call)) for call in reader.s3_proxy.calls if in_work_bucket(call))
        assert commits_read(reader) == []
        found = (re.findall(pattern, fetched) for pattern in (rb"-(\d+)\.parquet", rb'"minValues": {"id": (\d+)'))
        return served, *({int(number) // 128 for number in numbers} for numbers in found)

    chance = Random(5)
    log = Handwritten(lake, {"id": "long", "note": "string", "part": "long"}, partition_by=["part"])
    # Without the history, a new process would also list the files that it samples for dropped columns.
    table = server.share(log.commit(*map(file, range(4096))).location, "WITH HISTORY")
    writer = new_functions({"HEADGATE_SEGMENT_FILES": "128"}, without=all_but("query-table"))
    assert actions(table.via(writer).query(limitHint=0)) == []

    for hint, count, segments in [("part = 2", 1024, set(range(16, 24))), ("id BETWEEN 250 AND 259", 10, {1, 2})]:
        served, columns, stats = ask(10**9, predicateHints=[hint])
        assert (len(served), columns, stats) == (count, segments, segments)

    served, columns, stats = ask(500_000)
    assert [file["stats"] for file in served] == ['{"numRecords":1}'] * 4096
    # Only the sample that sized the response, of 1,024 files, is read with its statistics.
    assert (len(columns), len(stats)) == (32, 8)


def test_a_cached_snapshot_is_not_served_when_the_tail_cannot_be_read(server, lake, cold):
    functions = cold()
    location = log_of(lake, "a")
    table = server.share(location).via(functions)
    assert file_names(table.query()) == ["a"]
    functions.s3_proxy.fail(lambda call: not is_sts(call))
    error(table.query(), 503)
    functions.s3_proxy.fail(lambda call: not is_sts(call), 403, "AccessDenied")
    error(table.query(), 400)

    lake.commit(location, 1, remove_path("a"), add("b"))
    functions.s3_proxy.fail(reads_log_file)
    error(table.query(), 503)
    functions.s3_proxy.fail(lambda call: False)
    assert file_names(table.query()) == ["b"]


def test_a_new_process_does_not_take_a_recreated_table_for_the_stored_one(server, lake, cold):
    location = log_of(lake, "old")
    table = server.share(location)
    assert file_names(table.query()) == ["old"]
    lake.delete(f"{location}/")
    log_of(lake, "new", location=location)
    assert file_names(table.via(cold()).query()) == ["new"]
