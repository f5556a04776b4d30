"""These tests cover a stream's windows of versions, and the changes of metadata and protocol within one."""

from collections import Counter

import pytest

from support.clients.answers import AS_SPARK, BOTH, FORMATS, files, format_of, names, read_file, version_of
from support.clients.partner import DELTA, PARQUET, actions, error, lines
from support.tables.actions import (
    FEED,
    add,
    field,
    inline_deletion_vector,
    mapped,
    mapping,
    protocol,
    remove,
    with_deletion_vector,
)
from support.tables.handwritten import Handwritten

UPGRADED = protocol("deletionVectors", writer=["changeDataFeed"])
either_format = pytest.mark.parametrize("chosen", FORMATS)


@pytest.fixture(scope="module")
def log(lake):
    log = Handwritten(lake, {"id": "long"}, protocol={"minReaderVersion": 1, "minWriterVersion": 4}, configuration=FEED)
    a, b, c = log.file({"id": [1, 2]}, "a"), log.file({"id": [3]}, "b"), log.file({"id": [2]}, "c")
    log.wider = log.metadata([field("id", "long"), field("note", "string")])
    log.commit(a)
    log.commit(b)
    log.commit(remove(a), c, log.change_file({"id": [1], "_change_type": ["delete"]}))
    log.commit(log.wider)
    log.commit(remove(b, dataChange=False), remove(c, dataChange=False), log.file({"id": [2, 3]}, dataChange=False))
    return log.commit({"protocol": UPGRADED}, log.file({"id": [4]}, "d"))


@pytest.fixture(scope="module")
def table(server, log):
    return server.share(log.location, "WITH CHANGE DATA FEED")


def protocol_and_metadata_lines(response):
    return [
        (kind, line[kind].get("version")) for line in lines(response) for kind in ("protocol", "metaData") & line.keys()
    ]


@either_format
def test_a_window_has_the_adds_and_removes_that_change_data(table, chosen):
    served = files(table.query(FORMATS[chosen], startingVersion=1))
    expected = [(1, "add", "b"), (2, "remove", "a"), (2, "add", "c"), (5, "add", "d")]
    assert [(file["version"], file["kind"], file["name"]) for file in served] == expected
    times = [file["timestamp"] for file in served]
    assert times[0] < times[1] == times[2] < times[3]


@either_format
def test_a_snapshot_and_the_windows_after_it_add_up_to_the_table(table, chosen):
    latest = version_of(table.get("/version"))
    seen = Counter()
    responses = [table.query(FORMATS[chosen], version=0)]
    for start in range(1, latest + 1, 2):
        responses.append(table.query(FORMATS[chosen], startingVersion=start, endingVersion=min(start + 1, latest)))
    for file in (file for response in responses for file in files(response)):
        (seen.update if file["kind"] == "add" else seen.subtract)(read_file(file)["id"].to_pylist())
    assert seen == Counter([2, 3, 4])


def test_a_window_that_changes_no_data_has_only_protocol_and_metadata(table):
    assert len(lines(table.query(startingVersion=4, endingVersion=4))) == 2


@either_format
def test_a_window_starts_with_its_first_schema_and_announces_later_ones(table, log, chosen):
    announced = actions(table.query(FORMATS[chosen], startingVersion=1), "metaData")
    assert [(one["version"], one.get("deltaMetadata", one)["schemaString"]) for one in announced] == [
        (1, log.initial_actions[1]["metaData"]["schemaString"]),
        (3, log.wider["metaData"]["schemaString"]),
    ]
    assert protocol_and_metadata_lines(table.query(FORMATS[chosen], startingVersion=3)) == [
        ("protocol", None),
        ("metaData", 3),
    ]


@either_format
def test_the_feed_announces_metadata_only_on_request(table, chosen):
    head = [("protocol", None), ("metaData", 1)]
    for flag, later in [(None, []), ("false", []), ("true", [("metaData", 3)]), ("True", [("metaData", 3)])]:
        response = table.get("/changes", FORMATS[chosen], startingVersion=1, includeHistoricalMetadata=flag)
        assert protocol_and_metadata_lines(response) == head + later


def test_protocols_are_announced_only_on_request_and_in_delta_format(table, log):
    def ranges(headers, asked):
        options = {"startingVersion": 1, "includeHistoricalProtocol": asked}
        responses = table.query(headers, **options), table.get("/changes", headers, **options)
        return [actions(response, "protocol") for response in responses]

    each = [
        {"deltaProtocol": log.initial_actions[0]["protocol"], "version": 1},
        {"deltaProtocol": UPGRADED, "version": 5},
    ]
    assert ranges(DELTA, True) == [each] * 2
    assert ranges(DELTA, False) == [[{"deltaProtocol": UPGRADED}]] * 2
    assert ranges(PARQUET, True) == [[{"minReaderVersion": 1}]] * 2


def test_a_window_with_vectors_has_them_on_both_sides_or_copies_without_their_rows(server, lake, without_copies):
    log = Handwritten(lake, {"id": "long"}, protocol=UPGRADED)
    added = log.file({"id": [0, 1, 2]})
    once, twice = (with_deletion_vector(added, inline_deletion_vector(*deleted)) for deleted in ([0], [0, 1]))
    table = server.share(log.commit(once).commit(remove(once), twice).location, "WITH HISTORY")
    served = files(table.query(DELTA | AS_SPARK, startingVersion=1))
    assert [(file["kind"], file["deletionVector"]) for file in served] == [
        ("remove", inline_deletion_vector(0)),
        ("add", inline_deletion_vector(0, 1)),
    ]
    assert "deletionVectors" in error(table.via(without_copies).query(PARQUET, startingVersion=1), 400)
    copies = files(table.query(PARQUET, startingVersion=1))
    assert [(file["kind"], read_file(file)["id"].to_pylist()) for file in copies] == [("remove", [1, 2]), ("add", [2])]


def test_a_window_in_which_columns_become_mapped_needs_delta_format_or_copies(server, lake, without_copies):
    log = Handwritten(lake, {"id": "long"})
    log.commit(log.file({"id": [1]}, "a"))
    renamed = log.metadata([mapped("key", "long", 1, "id")], configuration=mapping("name"))
    log.commit({"protocol": protocol("columnMapping")}, renamed).commit(log.file({"id": [2]}, "b"))
    table = server.share(log.location, "WITH HISTORY")
    assert names(table.query(PARQUET, startingVersion=0, endingVersion=0)) == ["a"]
    assert "columnMapping" in error(table.via(without_copies).query(PARQUET, startingVersion=0), 400)
    copies = files(table.query(PARQUET, startingVersion=0))
    assert [read_file(file).to_pylist() for file in copies] == [[{"id": 1}], [{"key": 2}]]
    response = table.query(BOTH, startingVersion=0)
    assert (format_of(response), names(response)) == ("delta", ["a", "b"])
    assert actions(response, "metaData")[1]["deltaMetadata"] == renamed["metaData"]


def test_a_window_that_names_a_file_outside_the_table_is_refused(server, lake):
    outside = add(f"{lake.new_location()}/secret.parquet")
    log = Handwritten(lake, {"id": "long"}).commit(outside).commit(remove(outside))
    table = server.share(log.location, "WITH HISTORY")
    assert names(table.query()) == []
    assert "outside" in error(table.query(startingVersion=1), 400)
