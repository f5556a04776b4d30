"""These tests cover time travel, and the limits that a provider puts on it."""

import time

import pytest
from deltalake import DeltaTable

from support.clients.answers import FORMATS, files, names, version_of
from support.clients.partner import actions, error
from support.tables.actions import FEED, add, field, iso, remove
from support.tables.handwritten import Handwritten
from support.tables.lake import bucket_and_key, commit_path, read_directly, rows

STAMPED = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["inCommitTimestamp", "changeDataFeed"]}
STAMPS = {"delta.enableInCommitTimestamps": "true"}
TIMES = [1_700_000_000_000 + 60_000 * version for version in range(4)]


def stamped_table(lake):
    """Version n adds the row n in the file n, at TIMES[n]. Version 1 also removes the file 0."""
    log = Handwritten(lake, {"id": "long"}, protocol=STAMPED, configuration=STAMPS | FEED)
    adds = [log.file({"id": [version]}, str(version)) for version in range(4)]
    for version, added in enumerate(adds):
        log.commit(added, *[remove(adds[0])] * (version == 1), at=TIMES[version])
    return log


@pytest.fixture(scope="module")
def table(server, lake):
    return server.share(stamped_table(lake).location, "WITH CHANGE DATA FEED")


def file_time(lake, location, version):
    bucket, key = bucket_and_key(commit_path(location, version))
    [listed] = lake.s3.list_objects_v2(Bucket=bucket, Prefix=key)["Contents"]
    return round(listed["LastModified"].timestamp() * 1000)


def by_version(table, version):
    return [
        table.get("/metadata", version=version),
        table.query(version=version),
        table.query(startingVersion=version),
        table.get("/changes", startingVersion=version),
    ]


def by_time(table, millis):
    return [
        table.get("/metadata", timestamp=iso(millis)),
        table.query(timestamp=iso(millis)),
        table.get("/version", startingTimestamp=iso(millis)),
        table.get("/changes", startingTimestamp=iso(millis)),
    ]


def add_again(server, table, clauses):
    [row] = server.sql(f"ALTER SHARE {table.share} ADD TABLE {table.registered_name} {clauses}")
    return row["history"], row["start_version"], row["change_data_feed"], row["directory_access"]


def test_the_client_reads_each_version_by_its_number_and_by_its_file_time(server, lake):
    location = lake.create({"id": [1, 2]})
    lake.append(location, {"id": [3], "note": ["new"]}, schema_mode="merge")
    DeltaTable(location).delete("id = 1")
    table = server.share(location, "WITH HISTORY")
    for version in (2, 0, 1):
        expected = rows(read_directly(location, version))
        assert rows(table.load(version=version, use_delta_format=False)) == expected
        assert rows(table.load(version=version, use_delta_format=True)) == expected
        assert rows(table.load(timestamp=iso(file_time(lake, location, version)))) == expected


def test_metadata_has_the_schema_of_the_version_asked_for(server, lake):
    log = Handwritten(lake, {"id": "long"}).commit()
    log.commit(log.metadata([field("name", "string")]))
    [metadata] = actions(server.share(log.location, "WITH HISTORY").get("/metadata", version=0), "metaData")
    assert (metadata["version"], metadata["schemaString"]) == (0, log.initial_actions[1]["metaData"]["schemaString"])


@pytest.mark.parametrize("chosen", FORMATS)
def test_files_of_a_past_version_carry_its_number_and_in_commit_timestamp(table, chosen):
    served = files(table.query(FORMATS[chosen], version=2))
    assert [(file["name"], file["version"], file["timestamp"]) for file in served] == [
        ("1", 2, TIMES[2]),
        ("2", 2, TIMES[2]),
    ]


@pytest.mark.parametrize(("offset", "in_force", "next_one"), [(-1, 1, 2), (0, 2, 2), (1, 2, 3)])
def test_a_timestamp_looks_back_and_a_starting_timestamp_forward(table, offset, in_force, next_one):
    versions = [version_of(response) for response in by_time(table, TIMES[2] + offset)]
    assert versions == [in_force, in_force, next_one, next_one]


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("2023-11-14T22:14:20Z", 1),
        ("2023-11-14T22:14:20.000Z", 1),
        ("2023-11-14T22:14:20.000000Z", 1),
        ("2023-11-14T22:14:20.000001Z", 2),
        ("2023-11-14T22:14:20+00:00", 1),
        ("2023-11-15T00:14:20%2B02:00", 1),
    ],
)
def test_timestamps_are_read_as_clients_write_them(table, text, version):
    assert version_of(table.get(f"/version?startingTimestamp={text}")) == version


def test_a_malformed_timestamp_is_told_the_accepted_form(table):
    assert "2022-01-01T00:00:00Z" in error(table.get("/version", startingTimestamp="1715988468.0"), 400)
    assert "2022-01-01T00:00:00Z" in error(table.query(timestamp="yesterday"), 400)


def test_a_time_before_the_table_has_no_snapshot_but_starts_a_range(table):
    metadata, query, version, changes = by_time(table, TIMES[0] - 1)
    for response in (metadata, query):
        assert "earliest version left is 0" in error(response, 400)
    assert version_of(version) == version_of(changes) == 0


def test_a_time_after_the_last_commit_has_a_snapshot_unless_it_is_still_to_come(table):
    metadata, query, *ranges = by_time(table, TIMES[3] + 1)
    assert version_of(metadata) == version_of(query) == 3
    for response in ranges + by_time(table, int(time.time() + 3600) * 1000):
        assert "after the table's latest version, 3" in error(response, 400)


def test_a_version_that_does_not_exist_is_refused(table):
    for response in by_version(table, 4):
        assert "latest version is 3" in error(response, 400)
    for response in by_version(table, -1):
        assert "-1" in error(response, 400)


def test_two_ways_of_naming_a_version_are_refused(table):
    for response in (
        table.get("/metadata", version=1, timestamp=iso(TIMES[1])),
        table.query(version=1, timestamp=iso(TIMES[1])),
        table.query(version=1, startingVersion=1),
        table.get("/changes", startingVersion=1, startingTimestamp=iso(TIMES[1])),
    ):
        assert error(response, 400).startswith("Give")


def test_in_commit_timestamps_take_over_from_file_times_where_they_are_switched_on(server, lake):
    log = Handwritten(lake, {"id": "long"}).commit(add("0"))
    first = file_time(lake, log.location, 0)
    second = first + 3_600_000
    since = {
        "delta.inCommitTimestampEnablementVersion": "1",
        "delta.inCommitTimestampEnablementTimestamp": str(second),
    }
    log.commit({"protocol": STAMPED}, log.metadata(configuration=STAMPS | since), add("1"), at=second)
    table = server.share(log.location, "WITH HISTORY")
    assert [file["timestamp"] for file in files(table.query(startingVersion=0))] == [first, second]
    assert version_of(table.query(timestamp=iso(file_time(lake, log.location, 1)))) == 0
    assert version_of(table.get("/version", startingTimestamp=iso(first + 1))) == 1


def test_history_is_off_by_default(server, lake):
    table = server.share(stamped_table(lake).location)
    assert names(table.query()) == ["1", "2", "3"]
    for response in by_version(table, 2) + by_time(table, TIMES[2]):
        assert "The provider can add the table WITH" in error(response, 400)


def test_no_route_reaches_a_version_before_the_shared_start(server, lake):
    table = server.share(stamped_table(lake).location, "WITH CHANGE DATA FEED")
    # The refusals must hold for a version that is cached too.
    assert names(table.query(version=0)) == ["0"]
    add_again(server, table, "WITH HISTORY FROM VERSION 2")

    for response in (
        *by_version(table, 0),
        *by_version(table, 1),
        *by_time(table, TIMES[1]),
        *by_time(table, TIMES[0] - 1),
        table.query(timestamp=iso(TIMES[2] - 1)),
        table.query({"delta-sharing-capabilities": "asyncquery=true"}, version=1),
        table.query(startingVersion=2, endingVersion=1),
        table.get("/changes", startingVersion=2, endingTimestamp=iso(TIMES[1])),
    ):
        assert error(response, 400) == "The table's history is shared from version 2 on."
    assert [version_of(response) for response in by_version(table, 2) + by_time(table, TIMES[2])] == [2] * 8


def test_what_the_first_shared_version_removed_stays_hidden(server, lake):
    table = server.share(stamped_table(lake).location, "WITH HISTORY FROM VERSION 1 WITH CHANGE DATA FEED")
    _, snapshot, *ranges = by_version(table, 1)
    assert names(snapshot) == ["1"]
    for response in ranges:
        assert "changes from version 2 on" in error(response, 400)
    assert names(table.get("/changes", startingVersion=2)) == ["2", "3"]


def test_adding_a_table_again_changes_only_the_clauses_given(server, lake):
    table = server.share(stamped_table(lake).location)
    table_id = table.get("").json()["id"]
    for clauses, options in [
        ("", (False, None, False, False)),
        ("WITH HISTORY FROM VERSION 2", (True, 2, False, False)),
        ("WITH CHANGE DATA FEED", (True, 2, True, False)),
        ("", (True, 2, True, False)),
        ("WITH HISTORY WITH DIRECTORY ACCESS", (True, 0, True, True)),
        ("WITHOUT CHANGE DATA FEED", (True, 0, False, True)),
        ("WITHOUT DIRECTORY ACCESS WITHOUT HISTORY", (False, None, False, False)),
        ("WITH CHANGE DATA FEED", (True, 0, True, False)),
    ]:
        assert add_again(server, table, clauses) == options, clauses
        assert table.query(version=2).ok == options[0]
        assert table.get("/changes", startingVersion=2).ok == options[2]
    assert table.get("").json()["id"] == table_id


def test_clauses_that_cannot_hold_are_refused_and_change_nothing(server, table):
    statement = f"ALTER SHARE {table.share} ADD TABLE {table.registered_name}"
    assert "latest version is 3" in server.sql_error(f"{statement} WITH HISTORY FROM VERSION 4")
    assert "needs history" in server.sql_error(f"{statement} WITHOUT HISTORY")
    assert add_again(server, table, "") == (True, 0, True, False)


def test_a_version_that_was_cleaned_up_is_told_the_earliest_one_left(server, lake):
    location = lake.create({"id": [0]}, configuration=FEED)
    for version in range(1, 5):
        lake.append(location, {"id": [version]})
    DeltaTable(location, version=3).create_checkpoint()
    table = server.share(location, "WITH CHANGE DATA FEED")
    assert len(files(table.query(version=1))) == 2
    times = [file_time(lake, location, version) for version in range(3)]
    for version in (0, 1):
        lake.delete(commit_path(location, version))

    # The commit of version 2 is still there, but nothing is left to apply it to.
    for response in by_version(table, 1) + by_version(table, 2) + by_time(table, times[1]):
        assert "earliest version left is 3" in error(response, 400)
    assert [version_of(response) for response in by_version(table, 3)] == [3] * 4
    assert sorted(table.load(version=3)["id"]) == [0, 1, 2, 3]
