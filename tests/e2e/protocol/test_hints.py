"""Hints leave out the files that cannot match, and only those."""

import json
from datetime import date

import pytest

from support.clients.answers import AS_SPARK, kinds, names
from support.clients.partner import DELTA
from support.tables.actions import add, field, inline_deletion_vector, mapped, mapping, protocol, struct_of
from support.tables.handwritten import Handwritten


def column(name, kind):
    return {"op": "column", "name": name, "valueType": kind}


def literal(value, kind):
    return {"op": "literal", "value": str(value), "valueType": kind}


def op(name, *children):
    return {"op": name, "children": list(children)}


def compare(name, comparison, value, kind):
    return op(comparison, column(name, kind), literal(value, kind))


def stats(low, high, nulls=None, records=10):
    return json.dumps({"numRecords": records, "minValues": low, "maxValues": high, "nullCount": nulls or {}})


def kept(table, hint=None, **body):
    """The files are named by one letter each. A hint is SQL text or a JSON tree."""
    if hint is not None:
        body |= {"predicateHints": [hint]} if isinstance(hint, str) else {"jsonPredicateHints": json.dumps(hint)}
    return "".join(names(table.query(DELTA, **body)))


@pytest.fixture(scope="module")
def table(server, lake):
    def file(name, region, day, ids, city, nulls, seen):
        low, high = ({"id": id, "cap": 4, "address": {"city": city}, "seen": seen} for id in ids)
        counts = {"id": 0, "cap": 0, "seen": 0, "address": {"city": nulls}}
        return add(name, partitionValues={"region": region, "day": day}, stats=stats(low, high, counts))

    address = struct_of(field("city", "string"))
    columns = {"id": "long", "cap": "long", "seen": "timestamp", "address": address, "region": "string", "day": "date"}
    log = Handwritten(lake, columns, partition_by=["day", "region"]).commit(
        file("a", "EMEA", "2024-01-01", (1, 4), "Oslo", 0, "2024-01-01T10:00:00.123Z"),
        file("b", "APAC", "2024-01-02", (5, 10), "Tokyo", 3, "2024-01-02T10:00:00.000Z"),
        file("c", None, "2024-01-03", (11, 11), "Lima", 0, "2024-01-03T10:00:00.000Z"),
    )
    return server.share(log.location, "WITH HISTORY")


EMEA = compare("region", "equal", "EMEA", "string")
SEVEN = compare("id", "equal", 7, "long")


def test_both_syntaxes_keep_the_same_files(table):
    assert kept(table, "id = 7 OR region = 'EMEA'") == kept(table, op("or", SEVEN, EMEA)) == "ab"


def test_all_hints_of_a_request_apply_together_and_to_a_past_version(table):
    hints = {"predicateHints": ["id > 4", "day IS NOT NULL"], "version": 0}
    assert kept(table, compare("id", "lessThan", 11, "long"), **hints) == "b"


def test_a_time_that_the_writer_cut_to_milliseconds_keeps_its_file(table):
    assert kept(table, compare("seen", "equal", "2024-01-01T10:00:00.123999Z", "timestamp")) == "a"


def test_timestamp_partitions_are_understood_with_and_without_a_zone(server, lake):
    times = {"a": "2024-01-01 10:00:00", "b": "2024-01-01T10:00:00.000000Z", "c": "2024-01-05 10:00:00.5"}
    log = Handwritten(lake, {"id": "long", "at": "timestamp"}, partition_by=["at"])
    log.commit(*[add(name, partitionValues={"at": time}) for name, time in times.items()])
    table = server.share(log.location)
    # A time without a zone is sent as UTC, so every reader takes it for the same instant.
    assert kept(table, compare("at", "equal", "2024-01-01T10:00:00Z", "timestamp")) == "ab"


def test_hints_name_mapped_columns_by_their_logical_names(server, lake):
    # The two columns have swapped names, so a look-up by physical name would prune the wrong file.
    fields = [mapped("x", "long", 1, "y"), mapped("y", "long", 2, "x"), mapped("region", "string", 3)]
    options = {"protocol": protocol("columnMapping"), "configuration": mapping("name"), "partition_by": ["region"]}

    def file(name, region, x, y):
        values = {"y": x, "x": y}
        return add(name, partitionValues={"col-3": region}, stats=stats(values, values))

    log = Handwritten(lake, fields, **options).commit(file("a", "EMEA", 1, 2), file("b", "APAC", 2, 1))
    table = server.share(log.location)
    assert kept(table, "x = 1") == kept(table, EMEA) == "a"


def test_a_file_with_missing_or_damaged_statistics_is_kept(server, lake):
    log = Handwritten(lake, {"id": "long"}).commit()
    table = server.share(log.location)
    assert kept(table) == ""
    texts = {"a": None, "b": "{not json", "c": stats({"id": "x"}, {}), "d": stats({"id": 1}, {"id": 2})}
    log.commit(*[add(name, stats=text) for name, text in texts.items()])
    assert kept(table, SEVEN) == "abc"


def test_a_hint_that_cannot_be_used_keeps_every_file_and_is_logged(server, table):
    def reasons():
        return [entry for entry in server.logs("query-table") if "a hint was skipped" in str(entry)]

    before = len(reasons())
    assert kept(table, compare("missing", "equal", 7, "long")) == "abc"
    [entry] = reasons()[before:]
    assert entry.get("fields", entry)["reason"]


@pytest.mark.parametrize(("limit", "expected"), [(1, "a"), (10, "a"), (11, "ab"), (2**40, "abc"), (-1, "abc")])
def test_a_limit_takes_the_same_first_files_each_time(table, limit, expected):
    assert kept(table, limitHint=limit) == kept(table, limitHint=limit) == expected


def test_a_limit_of_zero_gives_protocol_and_metadata(table):
    assert kinds(table.query(limitHint=0)) == ["protocol", "metaData"]


@pytest.mark.parametrize(
    ("hint", "expected"),
    [("day > '2024-01-01'", "b"), ("id > 2", "ab"), ("address.city > 'P' OR id = 11", "bc"), ("f(id)", "abc")],
)
def test_a_limit_counts_only_rows_that_are_certain_to_match(table, hint, expected):
    assert kept(table, hint, limitHint=1) == expected


def test_a_limit_counts_neither_deleted_nor_uncounted_rows(server, lake):
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    three = stats({}, {}, records=3)
    log.commit(add("a"), add("b", stats=three, deletionVector=inline_deletion_vector(0, 1)), add("c", stats=three))
    table = server.share(log.location, "WITH HISTORY")
    assert [names(table.query(DELTA | AS_SPARK, limitHint=limit)) for limit in (1, 2)] == [["a", "b"], ["a", "b", "c"]]


def test_the_client_reads_what_its_hints_ask_for(server, lake):
    days = [date(2024, 1, day) for day in (1, 1, 2, 3)]
    table = server.share(lake.create({"id": [1, 2, 3, 4], "day": days}, partition_by=["day"]))
    hint = op("and", compare("day", "lessThan", days[3], "date"), compare("id", "greaterThan", 2, "long"))
    for use_delta_format in (False, True):
        assert list(table.load(jsonPredicateHints=json.dumps(hint), use_delta_format=use_delta_format)["id"]) == [3]
        assert len(table.load(limit=3, use_delta_format=use_delta_format)) == 3
