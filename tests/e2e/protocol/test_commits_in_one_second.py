"""S3 gives whole seconds, so quick commits share a time. MinIO gives milliseconds, unless it is told the time."""

from deltalake import DeltaTable

from support.clients.partner import actions, error
from support.tables.actions import add, protocol_and_metadata
from support.tables.lake import commit_path

SECOND = "2025-12-01T10:00:05Z"


def commit_at(lake, location, version, time, *lines):
    def stamp(request, **_):
        request.headers["X-Minio-Source-Mtime"] = time

    lake.s3.meta.events.register("before-sign.s3.PutObject", stamp)
    try:
        lake.commit(location, version, *lines)
    finally:
        lake.s3.meta.events.unregister("before-sign.s3.PutObject", stamp)


def test_a_range_from_the_latest_commits_second_begins_with_the_first_commit_in_it(server, lake):
    location = lake.new_location()
    with_changes = {"delta.enableChangeDataFeed": "true"}
    commit_at(
        lake, location, 0, "2025-12-01T10:00:00Z", *protocol_and_metadata({"id": "long"}, configuration=with_changes)
    )
    table = server.share(location, "WITH CHANGE DATA FEED")
    for version in (1, 2, 3):
        commit_at(lake, location, version, SECOND, add(f"{version}.parquet"))
        changes = actions(table.get("/changes", startingTimestamp=SECOND), "add")
        assert [change["version"] for change in changes] == list(range(1, version + 1))
        assert table.get("/version", startingTimestamp=SECOND).headers["delta-table-version"] == "1"


def test_a_range_is_refused_if_a_commit_that_was_cleaned_up_may_have_shared_its_first_second(server, lake):
    location = lake.new_location()
    with_changes = {"delta.enableChangeDataFeed": "true"}
    commit_at(
        lake, location, 0, "2025-12-01T10:00:00Z", *protocol_and_metadata({"id": "long"}, configuration=with_changes)
    )
    for version, time in [(1, SECOND), (2, SECOND), (3, SECOND), (4, "2025-12-01T10:00:06Z")]:
        commit_at(lake, location, version, time, add(f"{version}.parquet"))
    DeltaTable(location, version=2).create_checkpoint()
    for version in (0, 1):
        lake.delete(commit_path(location, version))
    table = server.share(location, "WITH CHANGE DATA FEED")
    for route in ("/changes", "/version"):
        for time in (SECOND, *(SECOND.replace("Z", f".{millis:03}Z") for millis in (1, 2, 999))):
            assert "earliest version left is 2" in error(table.get(route, startingTimestamp=time), 400)
    assert table.get("/version", startingTimestamp="2025-12-01T10:00:06Z").headers["delta-table-version"] == "4"


def test_in_commit_timestamps_are_exact_within_the_second_of_the_earliest_commit(server, lake):
    location = lake.new_location()
    on = {"delta.enableInCommitTimestamps": "true"}
    features = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["inCommitTimestamp"]}
    for version in range(4):
        stamp = {"commitInfo": {"inCommitTimestamp": 1_764_583_200_100 + version * 10_000}}
        lines = (
            [add(f"{version}.parquet")]
            if version
            else protocol_and_metadata({"id": "long"}, configuration=on, protocol=features)
        )
        commit_at(lake, location, version, f"2025-12-01T10:00:{version}0Z", stamp, *lines)
    DeltaTable(location, version=2).create_checkpoint()
    for version in (0, 1):
        lake.delete(commit_path(location, version))
    table = server.share(location, "WITH HISTORY")
    found = [table.get("/version", startingTimestamp=f"2025-12-01T10:00:20.{tenths}Z") for tenths in (0, 1, 5)]
    assert [response.headers.get("delta-table-version") for response in found] == [None, "2", "3"]
