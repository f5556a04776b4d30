"""Of the logs that other writers leave, what Spark reads is read, and what is past a limit is refused by its name."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import delta_sharing
import pyarrow as pa
import pytest

from support.clients import iceberg_rest
from support.clients.answers import FORMATS, end_action, files, names, pages
from support.clients.iceberg_rest import COPIED, WHOLE, refusal
from support.clients.partner import DELTA, actions, error
from support.stack.policies import ids, set_filter
from support.tables.actions import FEED, field, inline_deletion_vector, mapped, mapping, protocol, remove, struct_of
from support.tables.handwritten import Handwritten
from support.tables.lake import rows
from support.tables.parquet import checkpoint_files

either_format = pytest.mark.parametrize("chosen", FORMATS)
DOUBLES = {"type": "array", "elementType": "double", "containsNull": True}
# Spark ML's vector, and a value of it.
VECTOR = {"type": "udt", "class": "a.VectorUDT", "sqlType": struct_of(field("size", "long"), field("values", DOUBLES))}
VALUE = {"size": 2, "values": [0.25, 0.5]}


def without(action, *keys):
    [(kind, fields)] = action.items()
    return {kind: {key: value for key, value in fields.items() if key not in keys}}


def changes(table, start, **options):
    found = delta_sharing.load_table_changes_as_pandas(table.url, starting_version=start, **options)
    return sorted(zip(found["_commit_version"], found["_change_type"], found["id"], strict=True))


BARE_METADATA = {
    "no schema": lambda action: without(action, "schemaString"),
    "a null schema": lambda action: {"metaData": action["metaData"] | {"schemaString": None}},
    "no columns": lambda action: {"metaData": action["metaData"] | {"schemaString": json.dumps(struct_of())}},
    "an id alone": lambda action: {"metaData": {"id": action["metaData"]["id"], "configuration": FEED}},
}


@pytest.mark.parametrize("bare", BARE_METADATA)
@pytest.mark.parametrize("is_shared_early", [False, True], ids=["cold", "warm"])
def test_a_table_that_is_created_without_a_schema_and_given_one_later(server, lake, bare, is_shared_early):
    log = Handwritten(lake, {"id": "long", "day": "date"}, partition_by=["day"], configuration=FEED)
    whole = log.initial_actions[1]
    log.initial_actions[1] = BARE_METADATA[bare](log.initial_actions[1])
    log.commit()
    if is_shared_early:
        table = server.share(log.location, "WITH CHANGE DATA FEED WITH ICEBERG")
        assert table.load().shape == (0, 0)
    log.commit(whole, log.file({"id": [4]}, partitionValues={"day": "2025-01-01"}))
    if not is_shared_early:
        table = server.share(log.location, "WITH CHANGE DATA FEED WITH ICEBERG")
    assert ids(table) == ids(table, use_delta_format=True) == iceberg_rest.ids(table) == [4]
    assert changes(table, 0) == [(1, "insert", 4)]
    assert len(files(table.query(DELTA, startingVersion=0))) == 1


def test_fields_that_spark_gives_a_default_may_be_left_out_cold_and_warm(server, lake):
    log = Handwritten(lake, {"id": "long"}, configuration={"comment": None})
    log.initial_actions[1] = without(log.initial_actions[1], "format", "partitionColumns")
    first, second, third = (without(log.file({"id": [id]}), "modificationTime", "dataChange") for id in (1, 2, 3))
    table = server.share(log.commit(first, second).commit(without(remove(first), "dataChange")).location)
    assert ids(table) == ids(table, use_delta_format=True) == [2]
    log.commit(third, without(remove(second), "dataChange"))
    assert ids(table) == [3]


@pytest.mark.parametrize("is_checkpointed", [False, True])
def test_user_defined_types_are_read_as_they_are_stored(server, lake, is_checkpointed):
    in_list = {
        "type": "array",
        "elementType": {"type": "udt", "pyClass": "a.B", "sqlType": "long"},
        "containsNull": True,
    }
    log = Handwritten(lake, {"id": "long", "v": VECTOR, "l": in_list, "name": "varchar(5)"})
    columns = {"id": [1, 2], "v": [VALUE, None], "l": [[7], []], "name": ["a", "b"]}
    added = log.file(columns)
    log.commit(added).commit()
    if is_checkpointed:
        for name, body in checkpoint_files("classic", 1, log.initial_actions, [added]).items():
            lake.put(f"{log.location}/_delta_log/{name}", body)
        lake.delete(f"{log.location}/_delta_log/{0:020}.json")
    table = server.share(log.location, WHOLE)
    for use_delta_format in (False, True):
        assert rows(table.load(use_delta_format=use_delta_format)) == rows(pa.table(columns))
    iceberg_rest.assert_reads(table, pa.table(columns))
    set_filter(server, table, "(n BIGINT) RETURN n = 1", "id")
    assert rows(table.load()) == rows(pa.table(columns).slice(0, 1))


def test_a_user_defined_type_under_column_mapping(server, lake):
    columns = [mapped("id", "long", 1), mapped("v", VECTOR, 2)]
    log = Handwritten(lake, columns, protocol=protocol("columnMapping"), configuration=mapping("name"))
    table = server.share(log.commit(log.file({"col-1": [1], "col-2": [VALUE]})).location, WHOLE)
    expected = pa.table({"id": [1], "v": [VALUE]})
    assert rows(table.load()) == rows(expected)
    iceberg_rest.assert_reads(table, expected)


def merge(**counts):
    metrics = {f"numTargetRows{what}": "0" for what in ("Inserted", "Updated", "Deleted")} | counts
    return {"commitInfo": {"operation": "MERGE", "operationMetrics": metrics}}


@pytest.mark.parametrize("clauses", ["", "(id)"], ids=["whole", "copied"])
def test_the_change_feed_passes_over_a_merge_that_changed_nothing(server, lake, clauses):
    feeding = {"minReaderVersion": 1, "minWriterVersion": 4}
    log = Handwritten(lake, {"id": "long", "note": "string"}, configuration=FEED, protocol=feeding)
    first, rewritten, inserted = (log.file({"id": own, "note": ["n"] * len(own)}) for own in ([4, 5], [4, 5], [6]))
    log.commit(first).commit(merge(), remove(first), rewritten).commit(merge(numTargetRowsInserted="1"), inserted)
    table = server.share(log.location, f"{clauses} WITH CHANGE DATA FEED")
    assert changes(table, 1) == changes(table, 1, use_delta_format=True) == [(2, "insert", 6)]
    assert changes(table, 1, ending_version=1) == []
    # A stream of the table's files still needs them.
    assert [file["kind"] for file in files(table.query(DELTA, startingVersion=1))] == ["remove", "add", "add"]
    assert ids(table) == [4, 5, 6]


SPELLINGS = {
    "boolean": ("true", True, ["True", "TRUE"]),
    "integer": ("7", 7, ["07", "+7", "7.0"]),
    "double": ("10000000000.0", 1e10, ["1.0E10", "10000000000"]),
    "decimal(9,2)": ("1.50", Decimal("1.5"), ["1.5", "15E-1"]),
    "date": ("2025-02-03", date(2025, 2, 3), ["2025-2-3", "2025-02-03 00:00:00"]),
    "timestamp": (
        "2025-02-03T04:00:00.000000Z",
        datetime(2025, 2, 3, 4, tzinfo=UTC),
        ["2025-02-03 04:00:00", "2025-02-03T05:00:00+01:00"],
    ),
}


@pytest.mark.parametrize("kind", SPELLINGS)
def test_a_partition_value_goes_out_in_one_spelling_on_every_route(server, lake, kind):
    canonical, value, others = SPELLINGS[kind]
    log = Handwritten(lake, {"id": "long", "p": kind}, partition_by=["p"], configuration=FEED)
    added = [log.file({"id": [1]}, partitionValues={"p": text}) for text in (canonical, *others)]
    table = server.share(
        log.commit(*added).commit(remove(added[1])).commit(added[1]).location, f"{WHOLE} WITH CHANGE DATA FEED"
    )
    expected = pa.table({"id": [1] * len(added), "p": [value] * len(added)})
    iceberg_rest.assert_reads(table, expected)
    for is_filtered in (False, True):
        if is_filtered:
            set_filter(server, table, f"(n BIGINT, p {kind}) RETURN n = 1 AND p IS NOT NULL", "id, p")
        for chosen, headers in FORMATS.items():
            answers = [
                table.query(headers),
                table.query(headers, startingVersion=0),
                table.get("/changes", headers, startingVersion=0),
            ]
            assert {file["partitionValues"]["p"] for answer in answers for file in files(answer)} == {canonical}
            assert names(answers[0]) == sorted(file["add"]["path"] for file in added)
            frame = table.load(use_delta_format=chosen == "delta")
            assert rows(frame) == rows(expected) and frame["p"].nunique() == 1


def test_a_hint_in_the_readers_own_zone_keeps_the_partition_that_it_means(server, lake):
    log = Handwritten(lake, {"id": "long", "at": "timestamp"}, partition_by=["at"])
    times = {"near.parquet": "2025-02-03 04:00:00", "far.parquet": "2025-02-05 04:00:00"}
    table = server.share(
        log.commit(*(log.file({"id": [1]}, path, partitionValues={"at": at}) for path, at in times.items())).location
    )
    for literal in ("2025-02-03 13:00:00", "2025-02-03T04:00:00Z"):
        assert names(table.query(predicateHints=[f"at = TIMESTAMP '{literal}'"])) == ["near.parquet"]


@either_format
def test_files_without_rows_are_left_out_of_the_latest_snapshot_only(server, lake, chosen):
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    headers = FORMATS[chosen]
    nothing = {"id": pa.array([], pa.int64())}
    empty, later = log.file(nothing, "a.parquet"), log.file(nothing, "c.parquet")
    table = server.share(log.commit(empty).location, "WITH HISTORY")
    assert table.load().shape == table.load(use_delta_format=chosen == "delta").shape == (0, 1)

    full = [log.file({"id": [1]}, name) for name in ("b.parquet", "d.parquet")]
    log.commit(later, *full).commit(remove(empty))
    first = table.query(headers, includeRefreshToken=True)
    refreshed = table.query(headers, refreshToken=end_action(first)["refreshToken"])
    paged = pages(lambda **token: table.query(headers, maxFiles=1, **token))
    assert names(first) == names(refreshed) == names(*paged) == ["b.parquet", "d.parquet"] and len(paged) == 2
    for answer in (first, table.get("/metadata", headers)):
        [metadata] = actions(answer, "metaData")
        assert (metadata["numFiles"], metadata["size"]) == (2, sum(file["add"]["size"] for file in full))
    # A stream's checkpoint is a position among the files of a version.
    assert names(table.query(headers, version=2)) == ["b.parquet", "c.parquet", "d.parquet"]


def test_a_file_whose_rows_are_all_deleted_is_left_out_too(server, lake):
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    table = server.share(log.commit(log.file({"id": [1, 2]}, deletionVector=inline_deletion_vector(0, 1))).location)
    assert names(table.query(DELTA)) == [] and table.load().shape == (0, 1)


def nested(depth):
    """The type of that many structs inside each other, and a value of it."""
    kind = "long"
    value = 1
    for _ in range(depth):
        kind = struct_of(field("s", kind))
        value = {"s": value}
    return kind, value


def test_a_schema_past_the_limit_on_depth_is_refused_by_that_name(server, lake):
    kind, value = nested(40)
    log = Handwritten(lake, {"id": "long", "c": kind})
    table = server.share(log.commit(log.file({"id": [1], "c": [value]})).location, WHOLE)
    assert table.load()["c"].tolist() == [value]
    assert iceberg_rest.load(table)["metadata"]["current-snapshot-id"]

    log.commit(log.metadata([field("id", "long"), field("c", nested(42)[0])]))
    deep = Handwritten(lake, {"c": nested(42)[0]}).commit().location
    registration = server.sql_error(f"CREATE TABLE lake.sales.deep LOCATION '{deep}'")
    for message in (error(table.query(), 400), refusal(iceberg_rest.ask(table), 400), registration):
        assert "the limit is 40 structs" in message and "damaged" not in message


ODD_NAMES = [
    ("a b", "a_x20b"),
    ("1", "_1"),
    ("é", "_xE9"),
    ("a-b", "a`b"),
    ("a'b", 'a"b'),
    ("null", "record"),
    ("_file", "_pos"),
    ("a,b", "a\tb"),
    ("İ", "😀"),
]


@pytest.mark.parametrize("options", [WHOLE, COPIED])
def test_iceberg_conversion_takes_any_names_for_partition_columns(server, lake, options):
    partition = [name for pair in ODD_NAMES for name in pair]
    log = Handwritten(lake, {"id": "long"} | dict.fromkeys(partition, "integer"), partition_by=partition)
    values = {name: number for number, name in enumerate(partition)}
    log.commit(log.file({"id": [1]}, partitionValues={name: str(value) for name, value in values.items()}))
    table = server.share(log.location, options)
    assert iceberg_rest.READERS["duckdb"](table).to_pylist() == [{"id": 1} | values]


def test_iceberg_conversion_takes_a_column_that_is_named_like_the_member_of_another(server, lake):
    columns = {"a": [[0.5]], "a.element": [1.5]}
    log = Handwritten(lake, {"a": DOUBLES, "a.element": "double"})
    table = server.share(log.commit(log.file(columns)).location, WHOLE)
    assert rows(iceberg_rest.READERS["duckdb"](table)) == rows(pa.table(columns))
    with pytest.raises(ValueError, match=r"multiple fields for name a\.element"):
        iceberg_rest.READERS["pyiceberg"](table)
    assert verdicts(server, table)["PyIceberg"] == "no"


def verdicts(server, table):
    return {
        row["client"]: row["reads"] for row in json.loads(server.cli("check", table.registered_name, "--json").stdout)
    }


@pytest.mark.parametrize("options", [WHOLE, "(id, key) WITH ICEBERG"], ids=["own files", "copies"])
def test_a_binary_partition_that_deltalake_wrote_has_the_bytes_that_it_was_given(server, lake, options):
    columns = {"id": [1, 2], "key": [b"red", "\x01é".encode()]}
    location = lake.create(columns | ({} if options == WHOLE else {"secret": [3, 4]}), partition_by=["key"])
    table = server.share(location, options)
    assert rows(table.load()) == rows(pa.table(columns))
    iceberg_rest.assert_reads(table, pa.table(columns))


def test_a_binary_partition_that_is_not_text_is_refused_where_it_cannot_be_spelled(server, lake):
    columns = {"id": [1], "key": [b"\x01\xff"]}
    table = server.share(lake.create(columns, partition_by=["key"]), WHOLE)
    assert "binary partition column key has a value that is not UTF-8" in error(table.query(DELTA), 400)
    assert verdicts(server, table)["Python client"] == "no"
    assert rows(iceberg_rest.READERS["pyiceberg"](table)) == rows(pa.table(columns))
    view = replace(table, name=f"{table.name}_view")
    server.sql(
        f"CREATE VIEW {view.registered_name} AS SELECT * FROM {table.registered_name};"
        f"ALTER SHARE {table.share} ADD VIEW {view.registered_name}"
    )
    assert rows(view.load()) == rows(pa.table(columns))
