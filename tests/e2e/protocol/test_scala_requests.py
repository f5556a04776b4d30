"""These tests repeat the requests of Spark's connector without Java. `make test-spark` runs the connector itself."""

import hashlib
import json
from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from support.clients.scala_client import Refused, ScalaClient
from support.clients.scala_files import changes_of, files_of, rows_of
from support.tables.actions import protocol
from support.tables.handwritten import Handwritten
from support.tables.lake import bucket_and_key, commit_path, read_directly, rows

in_each_format = pytest.mark.parametrize("formats", ["parquet", "delta"])
SETTINGS = {
    "defaults": {},
    "paged": {"max_files": 2},
    "paged with end action": {"max_files": 2, "end_action": True, "file_ids": "parquet"},
    "async": {"use_async": True, "end_action": True},
    "async and paged": {"use_async": True, "max_files": 2, "file_ids": "delta"},
}
with_each_setting = pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)


def orders(*ids):
    return {"id": list(ids), "region": [["EMEA", "APAC", None][number % 3] for number in ids]}


def new_orders(lake):
    return lake.create(orders(0, 1, 2), partition_by=["region"], configuration={"delta.enableChangeDataFeed": "true"})


@pytest.fixture(scope="module")
def location(lake):
    """Versions 0 to 2 append, 3 updates, 4 deletes a whole file, 5 sets a property and 6 compacts."""
    location = new_orders(lake)
    lake.append(location, orders(3, 4, 5))
    lake.append(location, orders(6, 7, 9))
    DeltaTable(location).update({"id": "90"}, predicate="id = 9")
    DeltaTable(location).delete("id = 4")
    DeltaTable(location).alter.set_table_properties({"delta.checkpointInterval": "50"})
    DeltaTable(location).optimize.compact()
    return location


@pytest.fixture(scope="module")
def table(server, location):
    return server.share(location, "WITH CHANGE DATA FEED")


def commit_time(lake, location, version):
    bucket, key = bucket_and_key(commit_path(location, version))
    return lake.s3.list_objects_v2(Bucket=bucket, Prefix=key)["Contents"][0]["LastModified"]


def instant(time):
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def schema_and_protocol(answer):
    metadata = answer.metadata.get("deltaMetadata", answer.metadata)
    return answer.lines[0], metadata["schemaString"], metadata["partitionColumns"]


def test_a_snapshot_is_read_in_the_format_that_the_metadata_came_in(table, location):
    metadata = ScalaClient(table, "parquet,delta").metadata()
    answer = ScalaClient(table, metadata.format).files()
    assert metadata.version == answer.version == 6
    assert schema_and_protocol(answer) == schema_and_protocol(metadata)
    assert metadata.metadata["size"] == sum(file.action["size"] for file in files_of(answer))
    assert rows_of(files_of(answer)) == rows(read_directly(location))


@in_each_format
@with_each_setting
def test_time_travel_by_version_and_by_time(lake, table, location, formats, settings):
    client = ScalaClient(table, formats, **settings)
    for point in [{"version": 1}, {"timestamp": instant(commit_time(lake, location, 1))}]:
        metadata = client.metadata(**point)
        answer = client.files(**point)
        assert metadata.version == answer.version == 1
        assert schema_and_protocol(answer) == schema_and_protocol(metadata)
        assert answer.pages == (3 if client.max_files else 1)
        assert rows_of(files_of(answer)) == rows(read_directly(location, 1))


@in_each_format
def test_a_filter_on_a_partition_and_a_data_column_leaves_one_file(table, formats):
    def compare(op, name, kind, value):
        column = {"op": "column", "name": name, "valueType": kind}
        not_null = {"op": "not", "children": [{"op": "isNull", "children": [column]}]}
        literal = {"op": "literal", "value": value, "valueType": kind}
        return {"op": "and", "children": [not_null, {"op": op, "children": [column, literal]}]}

    both = [compare("equal", "region", "string", "EMEA"), compare("greaterThan", "id", "long", "3")]
    # Spark rewrites the partition filter for its own list of files, and sends that as the SQL hint.
    sql = ["(CAST(partitionValues.region AS STRING) = 'EMEA')"] if formats == "parquet" else []
    answer = ScalaClient(table, formats).files(2, sql_hints=sql, json_hints={"op": "and", "children": both})
    assert rows_of(files_of(answer)) == rows(pa.table(orders(6, 9)))


@in_each_format
@with_each_setting
def test_a_refresh_renews_the_same_files_after_an_overwrite_without_history(server, lake, formats, settings):
    location = new_orders(lake)
    client = ScalaClient(server.share(location), formats, **settings)
    answer = client.files(limit=2)
    ids = {file.id for file in files_of(answer)}
    assert len(ids) == 2
    write_deltalake(location, pa.table(orders(7)), mode="overwrite")

    # Only the delta-format reader repeats the limit. Each refresh uses the token of the one before.
    for _ in range(2):
        answer = client.files(limit=2 if formats == "delta" else None, refresh_token=answer.end["refreshToken"])
        assert answer.version == 0
        assert {file.id for file in files_of(answer)} >= ids
        assert rows_of(files_of(answer)) <= rows(read_directly(location, 0))


def test_a_limit_beyond_32_bits_is_understood(table, location):
    assert rows_of(files_of(ScalaClient(table, "parquet").files(limit=2**40))) == rows(read_directly(location))


@in_each_format
@with_each_setting
def test_a_stream_goes_from_a_snapshot_through_windows_to_the_latest_table(table, location, formats, settings):
    client = ScalaClient(table, formats, streaming=True, **settings)
    table_id = DeltaTable(location).metadata().id
    snapshot = files_of(client.files(version=1))
    assert {file.version for file in snapshot} == {1}
    assert all(file.line["timestamp"] for file in snapshot)
    held = rows_of(snapshot)

    assert client.version() == 6
    for start, end, later_metadata in [(2, 3, []), (4, 5, [5]), (6, 6, [])]:
        window = client.window(start, end)
        assert window.version == window.metadata["version"] == start
        assert window.metadata.get("deltaMetadata", window.metadata)["id"] == table_id
        assert [line["version"] for kind, line in window.actions if kind == "metaData"] == later_metadata
        files = files_of(window)
        held.update(rows_of(file for file in files if file.kind == "add"))
        held.subtract(rows_of(file for file in files if file.kind == "remove"))
        assert held == rows(read_directly(location, end))
    assert files == [], "a compaction changes no rows"


@in_each_format
@pytest.mark.parametrize(("file_ids", "digest"), [("parquet", hashlib.md5), ("delta", hashlib.sha256)])
def test_a_restarted_stream_finds_the_files_under_the_ids_that_it_asks_for(
    lake, table, location, formats, file_ids, digest
):
    paths = [line["add"]["path"] for line in lake.actions(location, 0) if "add" in line]
    expected = sorted(digest(path.encode()).hexdigest() for path in paths)
    client = ScalaClient(table, formats, streaming=True, file_ids=file_ids)
    for answer in [client.files(version=0), client.window(0, 0), client.changes(startingVersion=0, endingVersion=0)]:
        assert [file.id for file in files_of(answer)] == expected


def test_a_stream_starts_at_the_commit_with_its_starting_time(lake, table, location):
    client = ScalaClient(table, "parquet", streaming=True)
    assert client.version(instant(commit_time(lake, location, 3))) == 3
    assert client.version("2001-01-01T00:00:00Z") == 0


def test_a_stream_that_asks_is_told_of_a_new_protocol(server, lake):
    location = new_orders(lake)
    protocol = {"minReaderVersion": 2, "minWriterVersion": 5}
    lake.commit(location, 1, {"protocol": protocol})
    client = ScalaClient(server.share(location, "WITH HISTORY"), "delta", streaming=True)

    told = client.window(0, 1, historical_protocol=True)
    assert json.loads(told.lines[0])["protocol"]["deltaProtocol"]["minReaderVersion"] == 1
    assert [line for kind, line in told.actions if kind == "protocol"] == [{"deltaProtocol": protocol, "version": 1}]
    assert json.loads(client.window(0, 1).lines[0])["protocol"]["deltaProtocol"] == protocol


@in_each_format
@with_each_setting
def test_the_change_feed_by_versions_and_by_times(lake, table, location, formats, settings):
    direct = pa.table(DeltaTable(location).load_cdf(starting_version=1, ending_version=5).read_all())
    expected = rows(direct.drop_columns("_commit_timestamp"))
    kinds = Counter(direct["_change_type"].to_pylist())
    assert kinds == {"insert": 6, "update_preimage": 1, "update_postimage": 1, "delete": 1}

    client = ScalaClient(table, formats, **settings)
    times = {version: commit_time(lake, location, version) for version in range(1, 6)}
    between = {"startingTimestamp": instant(times[1]), "endingTimestamp": instant(times[5])}
    for answer in [client.changes(startingVersion=1), client.changes(**between)]:
        assert (answer.pages > 1) == bool(client.max_files)
        assert answer.metadata["version"] == 1
        files = files_of(answer)
        assert changes_of(files) == expected
        for file in files:
            assert instant(datetime.fromtimestamp(file.line["timestamp"] / 1000, UTC)) == instant(times[file.version])


@with_each_setting
def test_a_table_that_the_format_cannot_represent_is_read_from_copies(server, lake, settings):
    location = lake.create(orders(1, 2, 3), configuration={"delta.columnMapping.mode": "name"})
    answer = ScalaClient(server.share(location), "parquet", **settings).files()
    assert rows_of(files_of(answer)) == rows(pa.table(orders(1, 2, 3)))


@with_each_setting
def test_a_table_whose_copies_the_format_cannot_represent_fails_without_a_retry(server, lake, settings):
    location = Handwritten(lake, {"v": "variant"}, protocol=protocol("variantType")).commit().location
    with pytest.raises(Refused, match=r"^400: .*variantType.*responseFormat=delta"):
        ScalaClient(server.share(location), "parquet", **settings).files()


def test_credentials_are_vended_with_and_without_a_body(server, lake):
    location = new_orders(lake)
    client = ScalaClient(server.share(location, "WITH HISTORY WITH DIRECTORY ACCESS"), "parquet")
    for credentials in [client.credentials(), client.credentials(client.metadata().metadata["location"])]:
        assert credentials["location"] == location
        assert credentials["expirationTime"] / 1000 > datetime.now(UTC).timestamp()
        keys = credentials["awsTempCredentials"]
        options = {
            "aws_access_key_id": keys["accessKeyId"],
            "aws_secret_access_key": keys["secretAccessKey"],
            "aws_session_token": keys["sessionToken"],
        }
        assert rows(read_directly(location, storage_options=options)) == rows(pa.table(orders(0, 1, 2)))


def test_the_listing_of_all_tables_ends(table):
    listed = ScalaClient(table, "parquet").all_tables()
    assert [(item["share"], item["schema"], item["name"]) for item in listed] == [(table.share, "sales", table.name)]
