"""Format negotiation, and the headers and lines that clients depend on."""

import hashlib
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from local import stack
from support.clients.answers import (
    BOTH,
    CAPABILITIES,
    FORMATS,
    download,
    files,
    format_of,
    kinds,
    names,
    version_of,
    with_capabilities,
)
from support.clients.partner import DELTA, PARQUET, actions, error, lines
from support.stack.server import unique
from support.tables.actions import FEED, add, protocol
from support.tables.handwritten import Handwritten

SEPARATORS = "a\x85b\u2028c\u2029d"
either_format = pytest.mark.parametrize("chosen", FORMATS)


@pytest.fixture(scope="module")
def log(lake):
    columns = {"id": "long", "Region": "string"}
    log = Handwritten(lake, columns, partition_by=["Region"], configuration=FEED)
    log.initial_actions[1] = log.metadata(description=SEPARATORS, format={"provider": "parquet", "options": {}})
    log.adds = [
        log.file({"id": [1]}, "a.parquet", partitionValues={"region": SEPARATORS}),
        log.file({"id": [2]}, "b.parquet", partitionValues={"Region": "__HIVE_DEFAULT_PARTITION__"}),
        log.file({"id": [3]}, "c.parquet", partitionValues={"Region": None}),
        log.file({"id": [4]}, "d d.parquet", partitionValues={}),
    ]
    log.adds[3]["add"]["path"] = "d%20d.parquet"
    return log.commit().commit(*log.adds[:2]).commit(*log.adds[2:])


@pytest.fixture(scope="module")
def table(server, log):
    return server.share(log.location, "WITH CHANGE DATA FEED")


def every_answer(table, headers):
    return [
        table.get("/metadata", headers),
        table.query(headers),
        table.query(headers, startingVersion=1),
        table.get("/changes", headers, startingVersion=1),
    ]


@pytest.mark.parametrize(("header", "chosen"), [(None, "parquet"), ("responseformat=orc,delta", "delta")])
def test_the_reply_names_the_one_format_that_it_is_in(table, header, chosen):
    for response in every_answer(table, {CAPABILITIES: header}):
        assert response.headers[CAPABILITIES] == f"responseformat={chosen}"
        assert response.headers["content-type"] == "application/x-ndjson; charset=utf-8"
        assert ("deltaProtocol" in lines(response)[0]["protocol"]) == (chosen == "delta")


def test_an_unknown_format_is_refused(table):
    assert "parquet or delta" in error(table.query(with_capabilities("responseformat=orc")), 400)


def test_the_version_header_has_the_snapshot_or_the_start_of_the_range(table):
    assert [version_of(response) for response in every_answer(table, None)] == [2, 2, 1, 1]
    assert version_of(table.get("/version")) == 2
    assert version_of(table.partner.request("HEAD", table.path)) == 2


@either_format
def test_an_answer_is_protocol_metadata_and_files_and_nothing_else(table, chosen):
    metadata, snapshot, window, feed = map(kinds, every_answer(table, FORMATS[chosen]))
    assert metadata == ["protocol", "metaData"]
    assert snapshot == [*metadata, *["file"] * 4]
    assert window == feed == [*metadata, *["file" if chosen == "delta" else "add"] * 4]


@either_format
def test_metadata_and_query_have_the_same_protocol_and_metadata_with_size_and_file_count(table, log, chosen):
    head = lines(table.get("/metadata", FORMATS[chosen]))
    assert lines(table.query(FORMATS[chosen]))[:2] == head
    metadata, written = head[1]["metaData"], log.initial_actions[1]["metaData"]
    assert (metadata["numFiles"], metadata["size"]) == (4, sum(added["add"]["size"] for added in log.adds))
    for name in ("id", "schemaString", "partitionColumns", "description"):
        assert metadata.get("deltaMetadata", metadata)[name] == written[name]


@either_format
def test_characters_at_which_python_splits_lines_are_escaped(table, chosen):
    response = table.query(FORMATS[chosen])
    assert response.content.isascii()
    assert {"Region": SEPARATORS} in [file["partitionValues"] for file in files(response)]


@either_format
def test_every_partition_column_has_a_key_spelled_as_in_the_schema(table, chosen):
    for response in every_answer(table, FORMATS[chosen])[1:]:
        values = sorted((file["partitionValues"] for file in files(response)), key=lambda own: own["Region"] is None)
        assert values == [{"Region": SEPARATORS}, *[{"Region": None}] * 3]


@either_format
def test_a_url_is_signed_outlives_sparks_margin_and_gives_the_stated_size(table, chosen):
    served = files(table.query(FORMATS[chosen]))
    assert len(served) == 4
    for file in served:
        assert "X-Amz-Signature" in parse_qs(urlsplit(file["url"]).query)
        assert file["expirationTimestamp"] / 1000 > time.time() + 30 * 60
        assert len(download(file["url"])) == file["size"]


def test_delta_format_has_the_fields_that_python_needs(server, lake):
    log = Handwritten(lake, {"id": "long"})
    log.commit(log.file({"id": [7]}, modificationTime=1234))
    table = server.share(log.location)
    response = table.query(DELTA)
    assert actions(response, "metaData")[0]["deltaMetadata"]["format"] == {"provider": "parquet", "options": {}}
    assert [(file["modificationTime"], file["dataChange"]) for file in files(response)] == [(1234, True)]
    assert list(table.load(use_delta_format=True)["id"]) == [7]


@either_format
@pytest.mark.parametrize("asked", [None, "parquet", "DELTA"])
def test_a_file_id_is_the_hash_of_its_log_path_that_the_format_or_header_picks(table, log, chosen, asked):
    digest = {"parquet": hashlib.md5, "delta": hashlib.sha256}[(asked or chosen).lower()]
    expected = {added["add"]["path"][0]: digest(added["add"]["path"].encode()).hexdigest() for added in log.adds}
    for response in every_answer(table, FORMATS[chosen] | {"fileidhash": asked})[1:]:
        assert {file["name"][0]: file["id"] for file in files(response)} == expected
        assert response.headers.get("fileidhash") == (asked and asked.lower())


def test_an_unknown_file_id_scheme_is_refused(table):
    for response in every_answer(table, {"fileidhash": "crc32"})[1:]:
        assert "fileidhash" in error(response, 400)


@pytest.mark.parametrize(
    "body",
    [
        "",
        '{"predicateHints": ["string"], "unknown": {"a": 1}}',
        '{"version": 2, "includeRefreshToken": false, "predicateHints": []}',
        '{"limitHint": 9223372036854775807}',
        '{"version": null, "timestamp": null, "limitHint": null, "jsonPredicateHints": null, "maxFiles": null}',
        '{"idempotency_key": "k"}',
    ],
)
def test_the_bodies_that_connectors_send_are_read_without_a_content_type(table, body):
    response = table.partner.request("POST", f"{table.path}/query", data=body)
    assert "content-type" not in response.request.headers
    assert kinds(response) == ["protocol", "metaData", *["file"] * 4]


@either_format
def test_a_table_without_files_has_protocol_and_metadata(server, lake, chosen):
    table = server.share(Handwritten(lake, {"id": "long"}).commit().location)
    response = table.query(FORMATS[chosen])
    assert kinds(response) == ["protocol", "metaData"]
    assert [(metadata["size"], metadata["numFiles"]) for metadata in actions(response, "metaData")] == [(0, 0)]


def test_features_that_concern_only_the_log_cause_no_refusal(server, lake):
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("v2Checkpoint", "vacuumProtocolCheck"))
    table = server.share(log.commit(log.file({"id": [1, 2]})).location)
    assert format_of(table.query(BOTH)) == "parquet"
    for use_delta_format in (False, True):
        assert list(table.load(use_delta_format=use_delta_format)["id"]) == [1, 2]


def test_delta_format_is_chosen_before_a_declared_feature_is_first_used(server, lake):
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    table = server.share(log.commit(add("a")).location)
    assert format_of(table.get("/metadata", BOTH)) == "delta"
    assert format_of(table.get("/metadata", with_capabilities("responseformat=delta,parquet"))) == "parquet"
    assert names(table.query(PARQUET)) == ["a"]


def test_a_permanent_fault_is_a_400_that_clients_do_not_retry(server, lake):
    log = Handwritten(lake, {"id": "long"}, configuration=FEED).commit(add("a"))
    table = server.share(log.location, "WITH CHANGE DATA FEED")
    log.commit({"protocol": protocol("fromTheFuture")})
    for response in every_answer(table, BOTH):
        assert "fromTheFuture" in error(response, 400)

    lake.delete(f"{log.location}/")
    for response in [*every_answer(table, BOTH), table.get("/version")]:
        assert "no Delta log" in error(response, 400)


def test_a_bucket_with_dots_in_its_name_is_signed_for(server, lake):
    stack.ensure_bucket(server.ports, "lake.with.dots")
    log = Handwritten(lake, {"id": "long"}, f"s3://lake.with.dots/{unique('orders')}")
    assert list(server.share(log.commit(log.file({"id": [1]})).location).load()["id"]) == [1]


def test_a_name_that_no_client_can_address_is_refused(server, table):
    assert '"a%b"' in server.sql_error(f"ALTER SHARE {table.share} ADD TABLE {table.registered_name} AS sales.`a%b`")
