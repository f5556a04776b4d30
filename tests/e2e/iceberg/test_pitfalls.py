"""A table that only PyIceberg would misread is copied for it or refused to it, unless it waives that."""

import json

import pyarrow as pa
import pytest
from pyiceberg.exceptions import BadRequestError
from pyiceberg.expressions import In, LessThan

from support.clients.iceberg import READERS, pyiceberg_table, read_with_pyiceberg
from support.clients.iceberg_rest import COPIED, via
from support.clients.partner import SharedTable
from support.oracles.iceberg_checks import (
    OWN_FILES,
    WAIVER,
    assert_both_read,
    assert_duckdb_reads,
    assert_served_as_it_is,
    data_files,
    own_and_copied,
    pyiceberg_files,
    shared_duckdb,
)
from support.stack.server import unique
from support.tables.actions import array_of, field, map_of, mapped, remove, struct_of
from support.tables.handwritten import Handwritten, mapped_log, widened
from support.tables.parquet import numbered

PART = struct_of(field("n", "long"))
ARROW_PART = pa.struct({"n": pa.int64()})
# Each with its Arrow type, rows that have every other kind of null, and a row with a null collection.
NESTED_TYPES = {
    "list": (array_of(PART), pa.list_(ARROW_PART), [[{"n": None}, None], []], None),
    "map": (map_of("string", PART), pa.map_(pa.string(), ARROW_PART), [[("a", {"n": None}), ("b", None)], []], None),
    "in a struct": (
        struct_of(field("size", "long"), field("parts", array_of(PART))),
        pa.struct({"size": pa.int64(), "parts": pa.list_(ARROW_PART)}),
        [None, {"size": None, "parts": []}],
        {"size": 1, "parts": None},
    ),
    "in a list": (array_of(array_of(PART)), pa.list_(pa.list_(ARROW_PART)), [None, [], [[], [None]]], [None]),
}


def assert_refused_to_pyiceberg(table, reason):
    with pytest.raises(BadRequestError, match=f"PyIceberg would give wrong rows: the column v {reason}"):
        pyiceberg_table(table)


def assert_needs_copies(table, without_copies, reason):
    with pytest.raises(BadRequestError, match=f"the column v {reason}.*WITH COMPATIBLE COPIES.*Allow-Misreads"):
        pyiceberg_table(via(table, without_copies))


def verdicts(server, table):
    """For other Iceberg clients, and for PyIceberg."""
    return [row["reads"] for row in json.loads(server.cli("check", table.registered_name, "--json").stdout)[-2:]]


@pytest.mark.parametrize("options", [OWN_FILES, COPIED], ids=["own files", "copies"])
@pytest.mark.parametrize(("kind", "arrow", "harmless", "null"), NESTED_TYPES.values(), ids=NESTED_TYPES)
def test_pyiceberg_is_refused_from_the_first_null_collection_of_structs(
    server, lake, options, kind, arrow, harmless, null
):
    def columns(values):
        return pa.table({"id": pa.array([1] * len(values)), "v": pa.array(values, arrow)})

    log = Handwritten(lake, [field("id", "long"), field("v", kind)])
    table = server.share(
        log.commit(log.file(columns(harmless), parquet_options={"write_page_index": True})).location, options
    )
    assert_both_read(table, columns(harmless))

    log.commit(log.file(columns([*harmless, null]), parquet_options={"row_group_size": 1}))
    assert_refused_to_pyiceberg(table, "may hold a null list or map of structs")
    log.commit(log.file(columns(harmless), parquet_options={"write_page_index": True}))
    assert_refused_to_pyiceberg(table, "may hold a null list or map of structs")
    assert_duckdb_reads(table, columns([*harmless * 3, null]), every_value=False)


def test_a_footer_that_does_not_rule_a_null_out_is_refused_and_the_waiver_loads_it(server, lake, tmp_path):
    log = Handwritten(lake, [field("v", array_of(PART))])
    values = {"v": [[{"n": 1}], []]}
    file = tmp_path / "file.parquet"
    # DuckDB writes no histogram of levels, and a count of nulls cannot tell a null list from an empty one.
    shared_duckdb().from_arrow(pa.table(values)).write_parquet(str(file))
    added = log.file(values)["add"] | {"size": file.stat().st_size}
    lake.put(f"{log.location}/{added['path']}", file.read_bytes())
    table = server.share(log.commit({"add": added}).location, OWN_FILES)
    assert_refused_to_pyiceberg(table, "may hold.*header.X-Headgate-Allow-Misreads to true")
    assert verdicts(server, table) == ["yes", "no"]
    waived = pyiceberg_table(table, **WAIVER)
    assert waived.scan().to_arrow().to_pydict() == values


@pytest.mark.parametrize("last", [[], None], ids=["empty", "null"])
def test_a_null_list_is_found_in_a_copy_among_the_own_files_of_a_mapped_table(server, lake, last):
    log = mapped_log(lake, mapped("v", array_of(struct_of(mapped("n", "long", 2))), 1))
    log.commit(log.file(numbered({"col-1": (1, [[{"col-2": 1}], last])})))
    table = server.share(log.location, OWN_FILES)
    assert own_and_copied(data_files(table), log.location) == (0, 1)
    if last is None:
        assert_refused_to_pyiceberg(table, "may hold a null list")
    else:
        assert_both_read(table, {"v": [[{"n": 1}], []]})


def test_a_null_list_of_plain_values_or_in_a_hidden_column_is_no_obstacle(server, lake):
    columns = {"plain": [[1], None], "v": [[{"n": 1}], None]}
    table = server.share(lake.create(columns), "(plain) WITH ICEBERG")
    assert_both_read(table, {"plain": columns["plain"]})
    assert_served_as_it_is(server, lake.create({"plain": columns["plain"]}), {"plain": columns["plain"]})


def test_the_refusal_ends_with_the_last_snapshot_that_has_the_file(server, lake):
    log = Handwritten(lake, [field("v", array_of(PART))])
    with_null = log.file({"v": pa.array([None], pa.list_(ARROW_PART))})
    sound = {"v": [[{"n": 1}]]}
    latest = server.share(log.commit(with_null).location, COPIED)
    share = unique("share")
    server.sql(f"CREATE SHARE {share}; ALTER SHARE {share} ADD TABLE {latest.registered_name} {OWN_FILES}")
    with_history = SharedTable(server.partner(share), share, latest.schema, latest.name)
    for table in (latest, with_history):
        assert_refused_to_pyiceberg(table, "may hold")
    log.commit(remove(with_null), log.file(sound))
    assert_both_read(latest, sound)
    assert_refused_to_pyiceberg(with_history, "may hold")


def test_a_field_that_is_renamed_two_collections_deep_reaches_pyiceberg_only_as_copies(server, without_copies, lake):
    def column(name):
        return mapped("v", array_of(array_of(struct_of(mapped(name, "long", 2, "old")))), 1, "v")

    log = mapped_log(lake, column("old"))
    table = server.share(log.commit(log.file({"v": [[[{"old": 1}]]]})).location, OWN_FILES)
    assert_both_read(table, {"v": [[[{"old": 1}]]]})
    assert own_and_copied(pyiceberg_files(table), log.location) == (1, 0)

    log.commit(log.metadata([column("new")]))
    assert_needs_copies(table, without_copies, "has nested fields with other names")
    # Only a copy's footer tells whether it has a null list of structs.
    assert verdicts(server, table) == ["yes", "with care"]
    assert_both_read(table, {"v": [[[{"new": 1}]]]})
    assert own_and_copied(data_files(table), log.location) == (1, 0)


def test_check_says_that_pyiceberg_gets_copies_of_files_without_their_partition_column(server, lake):
    table = server.share(lake.create({"id": [1, 2], "p": ["EU", "US"]}, partition_by=["p"]), OWN_FILES)
    assert verdicts(server, table) == ["yes", "from copies"]


def test_a_filter_finds_the_nans_in_a_copy(server, lake):
    table = server.share(lake.create({"id": [1, 2], "f": [1.0, float("nan")]}), COPIED)
    assert [read(table, "f != 1.0")["id"].to_pylist() for read in READERS.values()] == [[2], [2]]


@pytest.mark.parametrize("edge", [None, 2**31 - 1])
def test_ints_from_before_a_widening_to_long_reach_pyiceberg_only_as_copies(server, without_copies, lake, edge):
    expected = pa.table({"v": [-7, edge, 2**40]})
    location = widened(lake, "integer", "long", pa.array([-7, edge], pa.int32()), [2**40])
    table = server.share(location, OWN_FILES)
    assert_needs_copies(table, without_copies, "was widened to long")
    assert verdicts(server, table) == ["yes", "from copies"]

    assert [own_and_copied(files(table), location) for files in (data_files, pyiceberg_files)] == [(2, 0), (1, 1)]
    assert_both_read(table, expected)
    assert read_with_pyiceberg(table, In("v", [-7, 2**41]))["v"].to_pylist() == [-7]
    assert read_with_pyiceberg(table, LessThan("v", 2**40))["v"].null_count == 0
