"""Each Delta table feature gives the rows that were written, or a refusal that names it."""

import io
import json
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.clients.answers import AS_SPARK, BOTH, download, files, format_of, read_file, with_capabilities
from support.clients.partner import DELTA, PARQUET, actions, error
from support.stack.policies import copies_in
from support.tables.actions import (
    field,
    inline_deletion_vector,
    mapped,
    mapping,
    protocol,
    remove,
    struct_of,
    with_deletion_vector,
)
from support.tables.handwritten import Handwritten
from support.tables.lake import commit_path, rows

VECTORS = {"protocol": protocol("deletionVectors"), "configuration": {"delta.enableDeletionVectors": "true"}}


def ids(table, **options):
    return sorted(table.load(**options)["id"])


def assert_needs(table, feature):
    """Only a client that lists the feature is served; the others are told what to send."""
    for response in (table.get("/metadata"), table.query()):
        message = error(response, 400)
        assert feature in message
        assert f"responseformat=delta;readerfeatures={feature.lower()}" in message
    assert format_of(table.get("/metadata", BOTH | AS_SPARK)) == format_of(table.query(BOTH | AS_SPARK)) == "delta"


def assert_needs_or_is_copied(table, feature, without_copies):
    """A client that does not list the feature gets copies, or a refusal if none may be made."""
    assert_needs(table.via(without_copies), feature)
    assert "WITH COMPATIBLE COPIES" in error(table.via(without_copies).query(), 400)
    assert format_of(table.get("/metadata")) == "parquet"
    assert copies_in(table.query())


def test_an_inline_vector_hides_its_rows(server, lake, without_copies):
    log, vector = Handwritten(lake, {"id": "long"}, **VECTORS), inline_deletion_vector(0, 3, 4)
    added = log.file({"id": range(6)})
    table = server.share(log.commit(added).location, "WITH HISTORY")
    assert ids(table) == list(range(6))

    log.commit(remove(added), with_deletion_vector(added, vector))
    assert ids(table) == ids(table, use_delta_format=False) == [1, 2, 5]
    [file] = files(table.query(DELTA | AS_SPARK))
    assert file["deletionVector"] == vector
    assert "deletionVectorFileId" not in file
    assert_needs_or_is_copied(table, "deletionVectors", without_copies)


@pytest.mark.parametrize("place", [{}, {"folder": "ab"}, {"absolute": True}], ids=["root", "folder", "absolute"])
def test_vectors_in_a_file_get_a_signed_url_their_offset_and_a_stable_id(server, lake, place):
    log = Handwritten(lake, {"id": "long"}, **VECTORS)
    vectors = log.deletion_vectors([0], [1, 2], **place)
    log.commit(
        log.file({"id": [0, 1, 2]}, "a.parquet", deletionVector=vectors[0]),
        log.file({"id": [3, 4, 5]}, "b.parquet", deletionVector=vectors[1]),
    )
    table = server.share(log.location, "WITH HISTORY")
    assert ids(table) == [1, 2, 3]

    [stored] = [lake.read(path) for path in lake.paths(log.location) if path.endswith(".bin")]
    served = files(table.query(DELTA))
    for file, written in zip(served, vectors, strict=True):
        url = file["deletionVector"]["pathOrInlineDv"]
        assert file["deletionVector"] == written | {"storageType": "p", "pathOrInlineDv": url}
        assert download(url) == stored
    [vector_id] = {file["deletionVectorFileId"] for file in served + files(table.query(DELTA))}
    assert vector_id not in {file["id"] for file in served}


def test_vectors_count_while_a_file_has_one_whatever_the_property_says(server, lake, without_copies):
    log = Handwritten(lake, {"id": "long"}, **VECTORS)
    added = log.file({"id": [0, 1, 2]}, deletionVector=inline_deletion_vector(1))
    log.commit(added).commit(log.metadata(configuration={"delta.enableDeletionVectors": "false"}))
    table = server.share(log.location, "WITH HISTORY")
    assert ids(table) == ids(table, use_delta_format=False) == [0, 2]
    assert_needs_or_is_copied(table, "deletionVectors", without_copies)

    log.commit(remove(added), log.file({"id": [0, 2]}))
    assert ids(table.via(without_copies), use_delta_format=False) == [0, 2]


@pytest.mark.parametrize("clauses", ["", "WITH HISTORY"])
def test_a_vector_outside_the_table_is_not_signed(server, lake, clauses):
    [vector] = Handwritten(lake, {}).deletion_vectors([0], absolute=True)
    log = Handwritten(lake, {"id": "long"}, **VECTORS)
    log.commit(log.file({"id": [0, 1]}, deletionVector=vector))
    assert "outside" in error(server.share(log.location, clauses).query(DELTA), 400)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_are_read_under_their_current_names(server, lake, without_copies, mode):
    def stored(number, kind):
        return pa.field(f"col-{number}", kind, metadata={"PARQUET:field_id": str(number)})

    city = struct_of(mapped("city", "string", 3))
    fields = [mapped("id", "long", 1), mapped("address", city, 2), mapped("region", "string", 4)]
    options = {"configuration": mapping(mode), "protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}
    log = Handwritten(lake, [*fields, mapped("old", "long", 5)], partition_by=["region"], **options)
    schema = pa.schema([stored(1, pa.int64()), stored(2, pa.struct([stored(3, pa.string())])), stored(5, pa.int64())])
    data = pa.table([[1], [{"col-3": "Oslo"}], [9]], schema=schema)
    table = server.share(log.commit(log.file(data, partitionValues={"col-4": "EMEA"})).location)
    row = {"address": [{"city": "Oslo"}], "region": ["EMEA"]}
    expected = rows(pa.table(row | {"id": [1], "old": [9]}))
    assert rows(table.load()) == rows(table.load(use_delta_format=False)) == expected
    assert_needs_or_is_copied(table, "columnMapping", without_copies)

    # One column is renamed; another is dropped and added again, which must not bring back its values.
    log.commit(log.metadata([mapped("key", "long", 1), *fields[1:], mapped("old", "long", 6)]))
    expected = rows(pa.table(row | {"key": [1], "old": [None]}))
    assert rows(table.load()) == rows(table.load(use_delta_format=False)) == expected


def test_timestamp_ntz_is_served_in_delta_format_where_the_client_offers_it(server, lake):
    written = {"id": [1], "seen": [datetime(2024, 2, 29, 23, 59, 59, 999999)]}
    table = server.share(lake.create(written))
    assert format_of(table.get("/metadata", BOTH)) == "delta"
    assert rows(table.load()) == rows(pa.table(written))
    assert [read_file(file).to_pydict() for file in files(table.query(PARQUET))] == [written]
    assert "timestampNtz" in error(table.query(with_capabilities("responseformat=delta")), 400)


@pytest.mark.parametrize("feature", ["typeWidening", "typeWidening-preview"])
def test_a_widened_column_needs_a_client_that_widens_or_copies(server, lake, without_copies, feature):
    log = Handwritten(lake, {"id": "integer"}, protocol=protocol(feature))
    table = server.share(log.commit(log.file({"id": pa.array([1], pa.int32())}, "a.parquet")).location)
    assert ids(table) == [1]

    widened = log.metadata([field("id", "long", {"delta.typeChanges": [{"fromType": "integer", "toType": "long"}]})])
    log.commit(widened, log.file({"id": [2**40]}, "b.parquet"))
    assert_needs_or_is_copied(table, "typeWidening", without_copies)
    assert {read_file(file)["id"].type for file in files(table.query())} == {pa.int64()}
    assert ids(table) == ids(table, use_delta_format=True) == [1, 2**40]
    response = table.query(with_capabilities("responseformat=delta", f"readerfeatures={feature}"))
    assert actions(response, "metaData")[0]["deltaMetadata"] == widened["metaData"]
    assert [read_file(file).to_pylist() for file in files(response)] == [[{"id": 1}], [{"id": 2**40}]]


@pytest.mark.parametrize("features", [["variantType"], ["variantType-preview"], ["variantType", "variantShredding"]])
def test_a_variant_column_needs_a_client_that_reads_variants(server, lake, features):
    log = Handwritten(lake, {"id": "long", "payload": "variant"}, protocol=protocol(*features))
    written = {"id": [1], "payload": [{"metadata": b"\x01\x00\x00", "value": b"\x0c\x2a"}]}
    table = server.share(log.commit(log.file(written)).location)
    assert_needs(table, "variantType")
    response = table.query(DELTA)
    assert actions(response, "protocol") == [{"deltaProtocol": protocol(*features)}]
    assert [read_file(file).to_pydict() for file in files(response)] == [written]


@pytest.mark.parametrize(
    ("feature", "domain", "fields"),
    [
        ("rowTracking", {"rowIdHighWaterMark": 41}, {"baseRowId": 40, "defaultRowCommitVersion": 0}),
        ("clustering", {"clusteringColumns": [["id"]]}, {"clusteringProvider": "liquid"}),
    ],
)
def test_row_tracking_and_clustering_fit_both_formats_and_keep_their_fields(server, lake, feature, domain, fields):
    writer = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": [feature, "domainMetadata"]}
    log = Handwritten(lake, {"id": "long"}, protocol=writer)
    domain = {"domain": f"delta.{feature}", "configuration": json.dumps(domain), "removed": False}
    table = server.share(log.commit({"domainMetadata": domain}, log.file({"id": [1, 2]}, **fields)).location)
    assert ids(table, use_delta_format=False) == [1, 2]

    # The first file was read by the kernel; this one comes from the log's tail.
    log.commit(log.file({"id": [3]}, **fields))
    assert ids(table, use_delta_format=True) == [1, 2, 3]
    assert [{name: file[name] for name in fields} for file in files(table.query(DELTA))] == [fields] * 2


def test_a_uniform_table_is_read_as_the_delta_table_that_it_is(server, lake):
    uniform = {"delta.enableIcebergCompatV2": "true", "delta.universalFormat.enabledFormats": "iceberg"}
    writer = {"minReaderVersion": 2, "minWriterVersion": 7, "writerFeatures": ["columnMapping", "icebergCompatV2"]}
    fields = [mapped("id", "long", 1), mapped("region", "string", 2)]
    log = Handwritten(lake, fields, partition_by=["region"], configuration=mapping("name") | uniform, protocol=writer)
    # Iceberg needs partition columns in the data files too.
    log.commit(log.file({"col-1": [1], "col-2": ["EMEA"]}, partitionValues={"col-2": "EMEA"}))
    lake.put(f"{log.location}/metadata/v1.metadata.json", "{}")
    assert rows(server.share(log.location).load()) == rows(pa.table({"id": [1], "region": ["EMEA"]}))


def checkpointed(lake, **fields):
    """A table whose log is one checkpoint, with these fields on its one file."""
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    added = {name: value for name, value in log.file({"id": [5, 10]})["add"].items() if name != "stats"}
    records = [
        log.initial_actions[0] | {"metaData": None, "add": None},
        log.initial_actions[1],
        {"add": added | fields},
    ]

    def typed(kind):
        if not pa.types.is_struct(kind):
            return pa.list_(pa.string()) if kind == pa.list_(pa.null()) else kind
        small = {"minReaderVersion", "minWriterVersion", "offset", "sizeInBytes"}
        members = [(one.name, pa.int32() if one.name in small else typed(one.type)) for one in kind]
        return pa.struct(members) if members else pa.map_(pa.string(), pa.string())

    data = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records, pa.schema(typed(pa.array(records).type))), data)
    lake.put(commit_path(log.location, 0).replace(".json", ".checkpoint.parquet"), data.getvalue())
    return log.location


def test_json_statistics_are_rebuilt_from_a_checkpoint_that_has_structs_only(server, lake):
    stats = {"numRecords": 2, "minValues": {"id": 5}, "maxValues": {"id": 10}, "nullCount": {"id": 0}}
    table = server.share(checkpointed(lake, stats_parsed=stats))
    [file] = files(table.query())
    assert json.loads(file["stats"]).items() >= stats.items()
    assert files(table.query(predicateHints=["id > 10"])) == []


def test_a_checkpoints_vector_without_a_storage_type_is_no_vector(server, lake):
    empty = {"storageType": "", "pathOrInlineDv": "", "offset": 0, "sizeInBytes": 0, "cardinality": 0}
    table = server.share(checkpointed(lake, deletionVector=empty))
    assert ids(table, use_delta_format=False) == ids(table, use_delta_format=True) == [5, 10]
