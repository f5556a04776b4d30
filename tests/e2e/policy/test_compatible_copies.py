"""With the whole history shared, a client gets copies only where it cannot read the table's own files."""

import json
from collections import Counter
from functools import partial

import delta_sharing
import pyarrow as pa
import pytest

from support.clients.answers import (
    AS_SPARK,
    BOTH,
    files,
    format_of,
    pages,
    query_id,
    read_file,
    result,
    submit,
    with_capabilities,
)
from support.clients.partner import DELTA, PARQUET, actions, error
from support.stack.internals import all_but
from support.tables.actions import FEED, field, inline_deletion_vector, protocol, remove, with_deletion_vector
from support.tables.handwritten import Handwritten
from support.tables.lake import bucket_and_key, rows
from support.tables.modelled import Modelled

COPIES = "WITH HISTORY WITH CHANGE DATA FEED"
SCHEMA = {"id": pa.int64(), "region": pa.string(), "note": pa.string(), "box": pa.struct({"size": pa.int32()})}
FEATURES = {
    "vectors": {"deletion_vectors": True},
    "names": {"mapped": "name"},
    "ids and vectors": {"mapped": "id", "deletion_vectors": True},
}


def orders(*ids, region="a b"):
    return [{"id": number, "region": region, "note": f"n{number}", "box": {"size": number}} for number in ids]


def history(lake, **features):
    log = Modelled(lake, SCHEMA, ["region"], **features).append(orders(0, 1, 2, 3), orders(4, 5, region=None))
    log.delete(lambda row: row["id"] in (0, 4))
    log.update(lambda row: row["id"] == 1, lambda row: {"note": "new"})
    return log.append(orders(6, 7))


@pytest.fixture(scope="module", params=FEATURES)
def log(request, lake):
    return history(lake, **FEATURES[request.param])


@pytest.fixture(scope="module")
def table(server, log):
    return server.share(log.location, COPIES)


def is_original(file, log):
    return "/{}/{}/".format(*bucket_and_key(log.location)) in file["url"]


def test_a_parquet_only_client_reads_every_version(table, log):
    assert rows(table.load(use_delta_format=False)) == rows(log.snapshots[-1])
    for version, expected in enumerate(log.snapshots):
        assert rows(table.load(version=version, use_delta_format=False)) == rows(expected)


def test_a_parquet_only_client_reads_the_change_feed(table, log):
    feed = delta_sharing.load_table_changes_as_pandas(table.url, 0, use_delta_format=False)
    assert rows(feed.drop(columns="_commit_timestamp")) == rows(log.feed())


def test_a_parquet_only_stream_adds_up_to_the_table(table, log):
    seen = Counter()
    for file in files(table.query(version=0)) + files(table.query(startingVersion=1)):
        (seen.update if file["kind"] == "add" else seen.subtract)(read_file(file)["id"].to_pylist())
    assert seen == Counter(log.snapshots[-1]["id"].to_pylist())


def test_pages_and_async_queries_give_the_same_copies(table):
    def ids(*responses):
        return [file["id"] for response in responses for file in files(response)]

    assert ids(*pages(partial(table.query, maxFiles=1))) == ids(table.query())
    assert ids(result(table, query_id(submit(table)))) == ids(table.query())


def test_the_copies_have_the_tables_id_and_partitioning_and_no_trace_of_mapping(table, log):
    for response in table.get("/metadata"), table.query(), table.get("/changes", startingVersion=0):
        [metadata] = actions(response, "metaData")
        assert (metadata["id"], metadata["partitionColumns"]) == (log.log.metadata()["metaData"]["id"], ["region"])
        assert "columnMapping" not in response.text


def test_a_delta_client_that_lacks_the_features_gets_copies_under_the_basic_protocol(table, log):
    response = table.query(with_capabilities("responseformat=delta"))
    assert actions(response, "protocol")[0]["deltaProtocol"]["minReaderVersion"] == 1
    assert not any("deletionVector" in file for file in files(response))
    read = [number for file in files(response) for number in read_file(file)["id"].to_pylist()]
    assert sorted(read) == sorted(log.snapshots[-1]["id"].to_pylist())


@pytest.mark.parametrize("headers", [DELTA, BOTH], ids=["delta", "both"])
def test_a_capable_client_gets_the_originals_also_after_copies_were_made(table, log, headers):
    for ask in table.query, partial(table.query, startingVersion=0), partial(table.get, "/changes", startingVersion=0):
        assert not all(is_original(file, log) for file in files(ask(headers=PARQUET)))
        response = ask(headers=headers | AS_SPARK)
        assert format_of(response) == "delta"
        assert files(response) and all(is_original(file, log) for file in files(response))
    assert rows(table.load()) == rows(log.snapshots[-1])


def test_only_files_with_a_vector_are_copied(server, lake):
    log = history(lake, deletion_vectors=True)
    served = files(server.share(log.location, COPIES).query())
    assert Counter(is_original(file, log) for file in served) == Counter(not file.deleted for file in log.files)


def test_a_renamed_a_dropped_and_a_new_column_are_read_by_their_present_names(server, lake):
    log = history(lake, mapped="name")
    table = server.share(log.location, COPIES)
    assert rows(table.load(use_delta_format=False)) == rows(log.snapshots[-1])
    log.rename_columns(box="crate", region="area").drop_column("note").add_column("note", pa.string())
    expected = log.snapshots[-2].append_column("note", pa.nulls(len(log.snapshots[-2])))
    assert rows(table.load(use_delta_format=False)) == rows(expected)


def test_past_the_limit_the_option_is_named_in_the_refusal_and_can_be_switched_on_and_off(server, lake, new_functions):
    never = new_functions({"HEADGATE_COPY_LIMIT_BYTES": "0"}, without=all_but("query-table", "worker"))
    table = server.share(history(lake, deletion_vectors=True).location, "WITH HISTORY").via(never)
    again = f"ALTER SHARE {table.share} ADD TABLE {table.registered_name}"
    assert "WITH COMPATIBLE COPIES" in error(table.query(), 400)
    server.sql(f"{again} WITH COMPATIBLE COPIES")
    assert sorted(table.load(use_delta_format=False)["id"]) == [1, 2, 3, 5, 6, 7]
    server.sql(f"{again} WITHOUT COMPATIBLE COPIES")
    assert "deletionVectors" in error(table.query(), 400)


def test_the_pages_of_a_feed_do_not_change_between_originals_and_copies(server, lake):
    """The client cannot read all that the table declares, so a page without vectors fits either format."""
    declared = protocol("deletionVectors", "timestampNtz", writer=["changeDataFeed"])
    log = Handwritten(lake, {"id": "long"}, protocol=declared, configuration=FEED)
    first = log.file({"id": [1, 2]}, "a")
    log.commit(first).commit(
        log.file({"id": [3]}, "b"), remove(first), with_deletion_vector(first, inline_deletion_vector(0))
    )
    headers = with_capabilities("responseformat=delta,parquet", "readerfeatures=deletionvectors")
    ask = partial(server.share(log.location, COPIES).get, "/changes", headers, startingVersion=1)
    paged = [(file["kind"], file["name"]) for page in pages(partial(ask, maxFiles=1)) for file in files(page)]
    assert paged == [(file["kind"], file["name"]) for file in files(ask())]


def test_a_shredded_variant_is_not_passed_off_as_a_plain_one(server, lake):
    parts = pa.struct({"metadata": pa.binary(), "value": pa.binary(), "typed_value": pa.int64()})
    log = Handwritten(lake, [field("v", "variant")], protocol=protocol("variantType", "variantShredding"))
    shredded = pa.array([{"metadata": b"\x01\x00\x00", "value": None, "typed_value": 7}], parts)
    table = server.share(log.commit(log.file({"v": shredded})).location, COPIES)
    assert "variantShredding" in json.dumps(actions(table.query(DELTA), "protocol"))
    error(table.query(with_capabilities("responseformat=delta", "readerfeatures=varianttype")), 400)
