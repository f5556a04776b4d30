"""These tests read every sound table through the Iceberg catalog, with PyIceberg and DuckDB."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyiceberg.exceptions import BadRequestError
from pyiceberg.expressions import NotNull

from conformance.corpus import named
from conformance.exceptions import WRITERS_ZONE
from conformance.test_copies import widened_files
from support.clients.iceberg import pyiceberg_table, read_with_pyiceberg
from support.clients.partner import SharedTable
from support.oracles.iceberg_checks import (
    OWN_FILES,
    allow_copies,
    assert_both_refused,
    assert_duckdb_reads,
    assert_pyiceberg_filters_on_what_it_does_not_select,
    assert_pyiceberg_reads,
    data_files,
)

# With the reason that the refusal must give. Every other table must be served from its own files.
NEED_COPIES = {
    "parquet-all-types-legacy-format": "a form that Iceberg does not have",
    "stats-writing-all-types": "has field ids, but none for it",
    "table-with-columnmapping-mode-id": "has field ids, but none for it",
    "table-with-columnmapping-mode-name": "has field ids, but none for it",
    "type-widening": "do not take for double",
}
NO_SUCH_TYPE = {"unshredded-variant": "variant", "void-column": "void"}

# PyIceberg's own faults, which no metadata or copy avoids. DuckDB must read these tables all the same.
# It raises on a filter on a column whose name has a dot.
DOTTED_COLUMNS = {"cdf-table-backtick-column-names": ["id.num", "id.num`s"]}
# It would read a null list or map of structs as an empty one, so it is refused.
NULL_COLLECTIONS = {
    "parquet-all-types",
    "parquet-all-types-legacy-format",
    "table-with-columnmapping-mode-id",
    "table-with-columnmapping-mode-name",
}


@pytest.fixture(scope="module")
def partner(server):
    server.sql("CREATE SHARE iceberg")
    return server.partner("iceberg")


@pytest.fixture
def table(server, samples, partner, name):
    shared = samples(name).shared
    server.sql(f"ALTER SHARE iceberg ADD TABLE {shared.registered_name} {OWN_FILES}")
    return SharedTable(partner, "iceberg", shared.schema, shared.name)


def expected_table(sample):
    if sample.name == "type-widening":
        return widened_files(sample)
    expected = sample.expected
    if sample.name == "data-reader-partition-values":
        # Its partition values name no zone. Headgate takes UTC, and the expected rows the writer's zone.
        column = WRITERS_ZONE.differs_in
        on_the_wall = pc.local_timestamp(expected[column].cast(pa.timestamp("us", WRITERS_ZONE.zone)))
        position = expected.column_names.index(column)
        return expected.set_column(position, column, pc.assume_timezone(on_the_wall, "UTC"))
    return expected


@pytest.mark.parametrize("name", [name for name in named("rows") if name not in NO_SUCH_TYPE])
def test_both_clients_give_a_tables_rows_with_and_without_filters(server, samples, table, count, name):
    sample = samples(name)
    is_copied = name in NEED_COPIES
    if is_copied:
        assert_both_refused(table, f"{NEED_COPIES[name]}.*WITH COMPATIBLE COPIES")
        allow_copies(server, table)
    assert all(path.startswith(f"{sample.location}/") != is_copied for path in data_files(table))
    count(f"tables as Iceberg: served from {'copies' if is_copied else 'their own files'}")

    expected = expected_table(sample)
    assert_duckdb_reads(table, expected, every_value=False)
    count("tables as Iceberg: rows equal in DuckDB")

    if name in NULL_COLLECTIONS:
        assert expected["array_of_structs"].null_count
        with pytest.raises(BadRequestError, match=r"PyIceberg would give wrong rows.*null list or map of structs"):
            pyiceberg_table(table)
        count("tables as Iceberg: refused to PyIceberg, which would misread them")
        return
    dotted = DOTTED_COLUMNS.get(name, [])
    assert_pyiceberg_reads(table, expected, every_value=False, unfiltered=dotted)
    for column in dotted:
        with pytest.raises(pa.ArrowInvalid, match="No match for FieldRef"):
            read_with_pyiceberg(table, NotNull(column))
    count(f"tables as Iceberg: rows equal in PyIceberg{', but for a client exception' if dotted else ''}")

    # PyIceberg takes a partition column as null if the scan does not select it and the files lack it.
    if partitions := [field.name for field in pyiceberg_table(table).spec().fields]:
        allow_copies(server, table)
        assert_pyiceberg_filters_on_what_it_does_not_select(table, expected, partitions)
        count("tables as Iceberg: partitioned, and with copies right in PyIceberg without selecting the partition")


@pytest.mark.parametrize("name", NO_SUCH_TYPE)
def test_a_type_that_iceberg_lacks_is_refused_by_name_with_copies_too(server, table, count, name):
    reason = f"Iceberg v2 has no type for the column .*, which is {NO_SUCH_TYPE[name]}"
    assert_both_refused(table, reason)
    allow_copies(server, table)
    assert_both_refused(table, reason)
    count("tables as Iceberg: refused, naming a type that Iceberg v2 lacks")
