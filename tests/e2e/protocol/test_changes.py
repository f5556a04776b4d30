"""These tests cover the change data feed, as the official client reads it."""

import delta_sharing
import pyarrow as pa
import pytest
from deltalake import DeltaTable

from support.clients.answers import FORMATS, files, kinds, names
from support.clients.partner import DELTA, PARQUET, actions, error
from support.tables.actions import (
    FEED,
    add,
    field,
    inline_deletion_vector,
    iso,
    mapped,
    mapping,
    protocol,
    remove,
    with_deletion_vector,
)
from support.tables.handwritten import Handwritten
from support.tables.lake import rows

WITH_FEED = "WITH CHANGE DATA FEED"
WRITES_FEED = {"minReaderVersion": 1, "minWriterVersion": 4}
either_reader = pytest.mark.parametrize("use_delta_format", [False, True], ids=["parquet", "delta"])


def load_changes(table, start, end=None, **options):
    frame = delta_sharing.load_table_changes_as_pandas(table.url, start, end, **options)
    return frame.drop(columns="_commit_timestamp")


def changed_ids(table, start, end=None, **options):
    frame = load_changes(table, start, end, **options)
    return sorted(frame[["_commit_version", "_change_type", "id"]].itertuples(False, None))


@pytest.fixture(scope="module")
def location(lake):
    def orders(ids, region):
        return {"id": ids, "amount": [1.5] * len(ids), "region": [region] * len(ids)}

    location = lake.create(orders([1, 2, 3], "EMEA"), partition_by=["region"], configuration=FEED)
    lake.append(location, orders([4], "EMEA"))
    DeltaTable(location).optimize.compact()
    DeltaTable(location).update({"amount": "2.5"}, predicate="id = 2")
    DeltaTable(location).delete("id = 1")
    merge = DeltaTable(location).merge(pa.table(orders([4, 5], "APAC")), "t.id = s.id", "s", "t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    DeltaTable(location).delete("region = 'APAC'")
    assert DeltaTable(location).version() == 6
    return location


@pytest.fixture(scope="module")
def table(server, location):
    return server.share(location, WITH_FEED)


@either_reader
@pytest.mark.parametrize(("start", "end"), [(0, None), (3, 5), (6, 6)])
def test_the_feed_equals_a_direct_read(table, location, use_delta_format, start, end):
    direct = pa.table(DeltaTable(location).load_cdf(start, end).read_all()).drop_columns("_commit_timestamp")
    assert len(direct) > 0
    assert rows(load_changes(table, start, end, use_delta_format=use_delta_format)) == rows(direct)


@pytest.mark.parametrize("chosen", FORMATS)
def test_a_commit_with_change_files_sends_only_those_and_a_compaction_nothing(table, lake, location, chosen):
    assert {"add", "remove", "cdc"} <= {kind for action in lake.actions(location, 3) for kind in action}
    served = files(table.get("/changes", FORMATS[chosen], startingVersion=1, endingVersion=3))
    assert {(file["version"], file["kind"]) for file in served} == {(1, "add"), (3, "cdc")}


@pytest.mark.parametrize("chosen", FORMATS)
def test_the_first_metadata_has_the_start_version_and_the_real_property(table, chosen):
    [metadata] = actions(table.get("/changes", FORMATS[chosen], startingVersion=3), "metaData")
    assert metadata["version"] == 3
    assert metadata.get("deltaMetadata", metadata)["configuration"]["delta.enableChangeDataFeed"] == "true"


@either_reader
def test_a_range_of_times_takes_the_commits_within_it(server, lake, use_delta_format):
    features = {"minWriterVersion": 7, "writerFeatures": ["inCommitTimestamp", "changeDataFeed"]}
    configuration = FEED | {"delta.enableInCommitTimestamps": "true"}
    log = Handwritten(lake, {"id": "long"}, protocol=WRITES_FEED | features, configuration=configuration)
    for version in range(4):
        log.commit(log.file({"id": [version]}), at=1000 * (version + 1))
    table = server.share(log.location, WITH_FEED)

    def ids(start, end):
        options = {"starting_timestamp": start, "ending_timestamp": end, "use_delta_format": use_delta_format}
        return sorted(load_changes(table, None, **options)["id"])

    assert ids(iso(2000), iso(3000)) == ids(iso(1001), iso(3999)) == [1, 2]
    assert ids(iso(3000), "2999-01-01T00:00:00Z") == [2, 3]


def test_a_range_that_cannot_be_is_refused(table):
    assert "startingVersion" in error(table.get("/changes"), 400)
    assert "after its end" in error(table.get("/changes", startingVersion=3, endingVersion=2), 400)
    assert "latest version is 6" in error(table.get("/changes", startingVersion=3, endingVersion=7), 400)


def test_history_alone_does_not_share_the_feed(server, lake):
    table = server.share(lake.create({"id": [1]}, configuration=FEED), "WITH HISTORY")
    assert WITH_FEED in error(table.get("/changes", startingVersion=0), 400)
    assert actions(table.get("/metadata"), "metaData")[0]["configuration"] == {}


def test_a_range_with_versions_that_recorded_no_feed_is_told_the_first_usable_one(server, lake):
    log = Handwritten(lake, {"id": "long"}, protocol=WRITES_FEED).commit(add("0")).commit(add("1"))
    table = server.share(log.location, WITH_FEED)
    assert "must set delta.enableChangeDataFeed" in error(table.get("/changes", startingVersion=0), 400)

    log.commit(log.metadata(configuration=FEED)).commit(add("3"))
    assert "first usable version after it is 2" in error(table.get("/changes", startingVersion=0), 400)
    assert names(table.get("/changes", startingVersion=2)) == ["3"]

    log.commit(log.metadata(configuration={})).commit(log.metadata(configuration=FEED))
    message = error(table.get("/changes", startingVersion=2), 400)
    assert "at version 4" in message and "first usable version after it is 5" in message
    assert names(table.get("/changes", startingVersion=2, endingVersion=3)) == ["3"]


def test_rows_deleted_by_a_vector_are_deletes_in_the_feed(server, lake, without_copies):
    features = protocol("deletionVectors", writer=["changeDataFeed"])
    log = Handwritten(lake, {"id": "long"}, protocol=features, configuration=FEED)
    added = log.file({"id": [0, 1, 2]})
    once, twice = (
        with_deletion_vector(added, inline_deletion_vector(1)),
        with_deletion_vector(added, *log.deletion_vectors([1, 2])),
    )
    log.commit(added).commit(remove(added), once).commit(remove(once), twice).commit(remove(twice))
    table = server.share(log.location, WITH_FEED)

    deletes = [(1, "delete", 1), (2, "delete", 2), (3, "delete", 0)]
    assert changed_ids(table, 1, use_delta_format=True) == changed_ids(table, 1, use_delta_format=False) == deletes
    assert changed_ids(table, 0, 0, use_delta_format=False) == [(0, "insert", id) for id in range(3)]
    for version in (1, 2, 3):
        response = table.via(without_copies).get("/changes", PARQUET, startingVersion=version, endingVersion=version)
        assert "deletionVectors" in error(response, 400)


def test_the_feed_of_a_mapped_table_is_served_in_delta_format_or_from_copies(server, lake, without_copies):
    features = protocol("columnMapping", writer=["changeDataFeed"])
    fields = [mapped("id", "long", 1), mapped("region", "string", 2)]
    log = Handwritten(lake, fields, partition_by=["region"], protocol=features, configuration=FEED | mapping("name"))
    values = {"partitionValues": {"col-2": "EMEA"}}
    added = log.file({"col-1": [1, 2]}, "a", **values)
    change = log.change_file({"col-1": [1], "_change_type": ["delete"]}, **values)
    log.commit(added).commit(remove(added), log.file({"col-1": [2]}, **values), change)
    table = server.share(log.location, WITH_FEED)

    response = table.get("/changes", DELTA, startingVersion=0)
    assert actions(response, "metaData")[0]["deltaMetadata"] == log.initial_actions[1]["metaData"]
    assert [(file["kind"], file["size"], file["partitionValues"]) for file in files(response)] == [
        ("add", added["add"]["size"], {"col-2": "EMEA"}),
        ("cdc", change["cdc"]["size"], {"col-2": "EMEA"}),
    ]
    changes = [(0, "insert", 1), (0, "insert", 2), (1, "delete", 1)]
    assert changed_ids(table, 0, use_delta_format=True) == changed_ids(table, 0, use_delta_format=False) == changes
    assert set(load_changes(table, 0, use_delta_format=False)["region"]) == {"EMEA"}
    assert "columnMapping" in error(table.via(without_copies).get("/changes", PARQUET, startingVersion=0), 400)


def test_a_feed_across_an_added_column_has_that_column(server, lake):
    location = lake.create({"id": [1]}, configuration=FEED)
    lake.append(location, {"id": [2], "note": ["new"]}, schema_mode="merge")
    frame = load_changes(server.share(location, WITH_FEED), 0)
    assert rows(frame[["id", "note"]]) == rows(pa.table({"id": [1, 2], "note": [None, "new"]}))


def test_a_feed_across_a_replaced_schema_is_served_only_with_its_metadata(server, lake):
    log = Handwritten(lake, {"id": "long"}, protocol=WRITES_FEED, configuration=FEED).commit(add("old"))
    table = server.share(log.commit(log.metadata([field("id", "string")]), add("new")).location, WITH_FEED)
    assert "includeHistoricalMetadata" in error(table.get("/changes", startingVersion=0), 400)
    response = table.get("/changes", startingVersion=0, includeHistoricalMetadata="True")
    assert kinds(response) == ["protocol", "metaData", "add", "metaData", "add"]


def test_rows_removed_by_a_commit_that_replaces_the_schema_are_not_read_with_the_new_one(server, lake):
    log = Handwritten(lake, {"id": "long"}, protocol=WRITES_FEED, configuration=FEED)
    added = log.file({"id": [1]})
    log.commit(added).commit(log.metadata([field("name", "string")]), remove(added), log.file({"name": ["x"]}))
    table = server.share(log.location, WITH_FEED)
    assert "schema" in error(table.get("/changes", startingVersion=1), 400)


@either_reader
@pytest.mark.parametrize(
    "stated",
    [{}, {"extendedFileMetadata": False, "size": 0}, {"extendedFileMetadata": False, "size": 0, "partitionValues": {}}],
    ids=["nothing", "no size", "placeholders"],
)
def test_a_remove_gets_the_size_and_partition_that_the_log_left_out(server, lake, use_delta_format, stated):
    columns = {"id": "long", "region": "string"}
    log = Handwritten(lake, columns, partition_by=["region"], protocol=WRITES_FEED, configuration=FEED)
    added = log.file({"id": [1]}, "a.parquet", partitionValues={"region": "EMEA"})
    log.commit(added).commit({"remove": {"path": "a.parquet", "dataChange": True} | stated})
    table = server.share(log.location, WITH_FEED)

    headers = DELTA if use_delta_format else PARQUET
    for response in (table.get("/changes", headers, startingVersion=1), table.query(headers, startingVersion=1)):
        served = [(file["kind"], file["size"], file["partitionValues"]) for file in files(response)]
        assert served == [("remove", added["add"]["size"], {"region": "EMEA"})]
    assert load_changes(table, 1, use_delta_format=use_delta_format).to_dict("records") == [
        {"id": 1, "region": "EMEA", "_change_type": "delete", "_commit_version": 1}
    ]
