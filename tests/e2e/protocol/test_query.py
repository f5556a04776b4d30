"""These tests cover the latest snapshot on the wire, and the requests and tables that are refused."""

import gzip
import hashlib
import json

import pytest
from deltalake import DeltaTable

from support.clients.answers import file_name, file_names
from support.clients.partner import DELTA, PARQUET, actions, error, lines
from support.stack.server import unique
from support.tables.actions import add, protocol_and_metadata, remove_path
from support.tables.handwritten import log_of
from support.tables.lake import read_directly, rows


@pytest.fixture(scope="module")
def small(server, lake):
    return server.share(log_of(lake, "a"))


def features(*names):
    return {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": names, "writerFeatures": names}


def test_a_query_repeats_the_log(server, lake):
    location = lake.create({"id": [1, 2, 3], "region": ["EMEA", "EMEA", None]}, partition_by=["region"])
    lake.append(location, {"id": [4], "region": ["APAC"]})
    log = lake.actions(location, 0) + lake.actions(location, 1)
    added = [action["add"] for action in log if "add" in action]
    [metadata] = [action["metaData"] for action in log if "metaData" in action]
    table = server.share(location)

    response = table.query()
    assert response.headers["content-type"] == "application/x-ndjson; charset=utf-8"
    assert response.headers["delta-table-version"] == "1"
    first, second, *files = lines(response)
    assert first == {"protocol": {"minReaderVersion": 1}}
    for key in ("id", "schemaString", "partitionColumns"):
        assert second["metaData"][key] == metadata[key]
    assert (second["metaData"]["numFiles"], second["metaData"]["size"]) == (3, sum(file["size"] for file in added))
    assert lines(table.get("/metadata")) == [first, second]

    def facts(file):
        return file["size"], file["partitionValues"], json.loads(file["stats"])

    assert len(files) == 3
    assert {line["file"]["id"]: facts(line["file"]) for line in files} == {
        hashlib.md5(file["path"].encode()).hexdigest(): facts(file) for file in added
    }


def test_ids_and_statistics_outlast_commits_and_checkpoints(server, lake):
    location = lake.create({"id": [1, 9]})
    table = server.share(location)
    [before] = actions(table.query())
    lake.append(location, {"id": [5]})
    DeltaTable(location).create_checkpoint()
    warm = table.query()
    server.sql(f"DROP TABLE {table.registered_name}")
    for response in (warm, server.share(location).query()):
        [after] = [file for file in actions(response) if file["id"] == before["id"]]
        assert file_name(after["url"]) == file_name(before["url"])
        stats = json.loads(after["stats"])
        assert (stats["numRecords"], stats["minValues"], stats["maxValues"]) == (2, {"id": 1}, {"id": 9})


def test_the_version_is_in_a_header_of_get_and_of_the_old_head(server, lake):
    location = log_of(lake)
    table = server.share(location)
    for version in (1, 2):
        lake.commit(location, version, add(f"file{version}"))
        for response in (table.get("/version"), table.partner.request("HEAD", table.path)):
            assert (response.status_code, response.text) == (200, "")
            assert response.headers["delta-table-version"] == str(version)


def test_a_long_answer_is_chunked_and_compressed_only_where_that_is_accepted(server, lake):
    names = [f"{number:04}" for number in range(1000)]
    table = server.share(log_of(lake, *names))
    for accepted, encoding in [("gzip, deflate", "gzip"), ("identity", None), ("gzip;q=0", None), ("br", None)]:
        response = table.partner.request("POST", f"{table.path}/query", {"Accept-Encoding": accepted}, stream=True)
        assert response.headers["transfer-encoding"] == "chunked"
        assert response.headers.get("content-encoding") == encoding
        chunks = list(response.raw.read_chunked(decode_content=False))
        assert len(chunks) > 1
        # Unlike the client's decoder, this one insists on the footer.
        body = gzip.decompress(b"".join(chunks)) if encoding else b"".join(chunks)
        assert sorted(file_name(json.loads(line)["file"]["url"]) for line in body.splitlines()[2:]) == names


@pytest.mark.parametrize("body", [b"{", b"[]", b"null", b"text", b"{} {}", b'{"limitHint": "ten"}', b'{"version": -1}'])
def test_a_malformed_body_gets_400(small, body):
    assert "body" in error(small.partner.request("POST", f"{small.path}/query", data=body), 400)


@pytest.mark.parametrize("body", [b"", b"{}", b'{"version": null, "novel": 1, "predicateHints": ["string"]}'])
def test_an_empty_body_unknown_fields_and_no_content_type_are_accepted(small, body):
    assert file_names(small.partner.request("POST", f"{small.path}/query", data=body)) == ["a"]


def test_a_table_that_parquet_format_cannot_represent_is_refused_with_the_reason(server, lake, without_copies):
    location = lake.new_location()
    lake.commit(location, 0, *protocol_and_metadata({"id": "long"}, protocol=features("deletionVectors")), add("a"))
    table = server.share(location, "WITH HISTORY").via(without_copies)
    assert file_names(table.query()) == ["a"]

    vector = {
        "storageType": "p",
        "pathOrInlineDv": f"{location}/v.bin",
        "offset": 1,
        "sizeInBytes": 34,
        "cardinality": 1,
    }
    lake.commit(location, 1, remove_path("a"), add("a", deletionVector=vector, stats='{"numRecords": 2}'))
    for response in (table.query(), table.query(PARQUET), table.query(limitHint=0), table.get("/metadata")):
        assert "deletionVectors" in error(response, 400)


@pytest.mark.parametrize(
    ("feature", "reason"),
    [("catalogManaged", "catalog-managed"), ("catalogOwned-preview", "catalog-managed"), ("novelty", "novelty")],
)
def test_a_table_that_cannot_be_read_from_its_log_is_refused_with_the_reason(server, lake, feature, reason):
    location = log_of(lake, "a")
    table = server.share(location)
    assert file_names(table.query()) == ["a"]

    protocol = features(feature) | {"writerFeatures": [feature, "inCommitTimestamp"]}
    upgrade = protocol_and_metadata(
        {"id": "long"}, configuration={"delta.enableInCommitTimestamps": "true"}, protocol=protocol
    )
    lake.commit(location, 1, {"commitInfo": {"inCommitTimestamp": 1_700_000_000_000}}, *upgrade)
    for response in (table.query(), table.query(DELTA), table.get("/metadata")):
        assert reason in error(response, 400)
    server.sql(f"DROP TABLE {table.registered_name}")
    assert reason in server.sql_error(f"CREATE TABLE lake.sales.{unique('t')} USING DELTA LOCATION '{location}'")


@pytest.mark.parametrize(
    "hint",
    [
        '{"version": 1, "size": 4}',
        '{"version": 99, "size": 4}',
        '{"version": 2, "size": 4, "parts": 3}',
        "{corrupt",
        "",
    ],
    ids=["stale", "ahead", "names missing parts", "corrupt", "empty"],
)
def test_the_last_checkpoint_file_is_only_a_hint(server, lake, hint):
    location = lake.create({"id": [0]})
    for version in (1, 2, 3):
        lake.append(location, {"id": [version]})
        if version < 3:
            DeltaTable(location).create_checkpoint()
    expected = rows(read_directly(location))
    lake.put(f"{location}/_delta_log/_last_checkpoint", hint)
    table = server.share(location)
    assert table.get("/version").headers["delta-table-version"] == "3"
    assert rows(table.load()) == expected


@pytest.mark.parametrize("warm", [False, True], ids=["cold", "warm"])
@pytest.mark.parametrize(
    ("version", "text"),
    [(2, json.dumps(add("c"))), (1, json.dumps(add("b")) + '\n{"add": {"path": "c"'), (1, '{"add": {"size": 1}}')],
    ids=["a missing commit", "a cut commit", "a file with no path"],
)
def test_a_damaged_log_is_refused_and_never_served_in_part(server, lake, warm, version, text):
    location = log_of(lake, "a")
    table = server.share(location)
    if warm:
        assert file_names(table.query()) == ["a"]
    lake.put(f"{location}/_delta_log/{version:020}.json", text)
    assert "log" in error(table.query(), 400)


def test_a_deleted_table_is_not_served_from_the_cache(server, lake):
    location = log_of(lake, "a")
    table = server.share(location)
    assert file_names(table.query()) == ["a"]
    assert table.get("/version").status_code == 200
    lake.delete(f"{location}/")
    for response in (table.query(), table.get("/metadata"), table.get("/version")):
        assert "no Delta log" in error(response, 400)
