"""A well-formed version checksum file that is not this log's must change nothing: the commits say what a table is."""

import json

import pytest

from support.clients import iceberg_rest
from support.clients.answers import files, version_of
from support.clients.iceberg_rest import WHOLE
from support.clients.partner import DELTA, actions
from support.stack.policies import ids, preview, set_filter
from support.tables.actions import iso, protocol, protocol_and_metadata
from support.tables.handwritten import Handwritten

COLUMNS = {"id": "long", "region": "string"}
STAMPED = {
    "protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["inCommitTimestamp"]},
    "configuration": {"delta.enableInCommitTimestamps": "true"},
}
TIMES = [1_700_000_000_000, 1_700_000_060_000]


def two_commits(lake, **options):
    log = Handwritten(lake, COLUMNS, **options)
    for first, time in zip((1, 3), TIMES, strict=True):
        log.commit(log.file({"id": [first, first + 1], "region": ["eu", "us"]}), at=time if options else None)
    return log


def leave_checksum(log, initial_actions, version=1, **fields):
    counts = {"tableSizeBytes": 1, "numFiles": 1, "numMetadata": 1, "numProtocol": 1}
    checksum = (
        counts | {"protocol": initial_actions[0]["protocol"], "metadata": initial_actions[1]["metaData"]} | fields
    )
    log.lake.put(f"{log.location}/_delta_log/{version:020}.crc", json.dumps(checksum))


@pytest.mark.parametrize("version", [0, 1], ids=["of an earlier version", "of the latest version"])
def test_the_schema_and_the_id_are_the_logs(server, lake, version):
    log = two_commits(lake)
    leave_checksum(log, protocol_and_metadata({"id": "long", "former": "string"}), version)
    table = server.share(log.location)
    for response in (table.get("/metadata"), table.query()):
        [served] = actions(response, "metaData")
        logged = log.initial_actions[1]["metaData"]
        assert json.loads(served["schemaString"]) == json.loads(logged["schemaString"])
        assert served["id"] == logged["id"]


def test_a_filter_can_be_declared_on_a_column_that_the_checksum_lacks(server, lake):
    log = two_commits(lake)
    leave_checksum(log, protocol_and_metadata({"id": "long"}))
    table = server.share(log.location)
    set_filter(server, table, "(r STRING) RETURN r = 'eu'", "region")
    assert ids(table) == sorted(row["id"] for row in preview(server, table)) == [1, 3]


def test_a_former_tables_partition_column_costs_no_rows(server, lake):
    log = two_commits(lake)
    leave_checksum(log, protocol_and_metadata(COLUMNS, partition_by=["region"]))
    table = server.share(log.location, WHOLE)
    hinted = table.query(predicateHints=["region = 'eu'"])
    assert (len(files(hinted)), sorted(table.load()["region"], key=str)) == (2, ["eu", "eu", "us", "us"])
    assert iceberg_rest.ids(table) == [1, 2, 3, 4]


def test_the_protocol_is_the_logs(server, lake):
    log = two_commits(lake, protocol=protocol("deletionVectors"))
    leave_checksum(log, [protocol_and_metadata(COLUMNS)[0], log.initial_actions[1]])
    [served] = actions(server.share(log.location).query(DELTA), "protocol")
    assert served["deltaProtocol"] == log.initial_actions[0]["protocol"]


def test_wrong_counts_and_an_empty_list_of_files_cost_no_rows(server, lake):
    log = two_commits(lake)
    leave_checksum(log, log.initial_actions, numFiles=0, tableSizeBytes=0, allFiles=[])
    assert ids(server.share(log.location)) == [1, 2, 3, 4]


def test_a_search_by_time_goes_by_the_commits_own_times(server, lake):
    log = two_commits(lake, **STAMPED)
    leave_checksum(log, log.initial_actions, inCommitTimestampOpt=TIMES[0] - 60_000)
    table = server.share(log.location, "WITH HISTORY")
    assert version_of(table.query(timestamp=iso(TIMES[0] + 1000))) == 0
    assert version_of(table.get("/version", startingTimestamp=iso(TIMES[0] + 1000))) == 1
