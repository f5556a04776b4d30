"""These tests read every sound table through the Iceberg catalog, with PyIceberg and DuckDB."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyiceberg.exceptions import BadRequestError
from pyiceberg.expressions import NotNull

from conformance.corpus import named
from conformance.exceptions import WRITERS_ZONE
from support.clients.iceberg import pyiceberg_table, read_with_pyiceberg
from support.oracles.iceberg_checks import (
    WAIVER,
    assert_both_refused,
    assert_duckdb_filters_on_what_it_does_not_select,
    assert_pyiceberg_filters_on_what_it_does_not_select,
)

SHARES = ("by_default", "with_history")
# With the whole history, every other table must be served from its own files alone.
NEED_COPIES = {
    "parquet-all-types-legacy-format",
    "stats-writing-all-types",
    "table-with-columnmapping-mode-id",
    "table-with-columnmapping-mode-name",
    "type-widening",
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


def expected_table(sample):
    if sample.name == "type-widening":
        return sample.widened_files()
    expected = sample.expected
    if sample.name == "data-reader-partition-values":
        # Its partition values name no zone. Headgate takes UTC, and the expected rows the writer's zone.
        column = WRITERS_ZONE.differs_in
        on_the_wall = pc.local_timestamp(expected[column].cast(pa.timestamp("us", WRITERS_ZONE.zone)))
        position = expected.column_names.index(column)
        return expected.set_column(position, column, pc.assume_timezone(on_the_wall, "UTC"))
    return expected


def own_and_copied_bytes(loaded, sample):
    files = [task.file for task in loaded.scan().plan_files()]
    own = sum(file.file_size_in_bytes for file in files if file.file_path.startswith(f"{sample.location}/"))
    return own, sum(file.file_size_in_bytes for file in files) - own


@pytest.mark.parametrize("share", SHARES)
@pytest.mark.parametrize("name", [name for name in named("rows") if name not in NO_SUCH_TYPE])
def test_both_clients_give_a_tables_rows_also_under_filters_on_unselected_columns(samples, count, name, share):
    sample = samples(name)
    table = getattr(sample, share)
    expected = expected_table(sample)

    def tally(client, copied):
        line = f"{share.replace('_', ' ')}, {client}"
        count(f"{line}: rows equal")
        count(f"{line}: tables with copies", bool(copied))
        count(f"{line}: bytes of copies", copied)

    for_all = pyiceberg_table(table, **WAIVER)
    own, copied = own_and_copied_bytes(for_all, sample)
    assert own == 0 if share == "by_default" else bool(copied) == (name in NEED_COPIES)
    assert_duckdb_filters_on_what_it_does_not_select(table, expected)
    tally("DuckDB", copied)
    count("with history, DuckDB: bytes of own files", own)

    if name in NULL_COLLECTIONS:
        assert expected["array_of_structs"].null_count
        with pytest.raises(BadRequestError, match=r"PyIceberg would give wrong rows.*null list or map of structs"):
            pyiceberg_table(table)
        count(f"{share.replace('_', ' ')}, PyIceberg: refused, since it would misread the table")
        return
    dotted = DOTTED_COLUMNS.get(name, [])
    assert_pyiceberg_filters_on_what_it_does_not_select(table, expected, unfiltered=dotted)
    for column in dotted:
        with pytest.raises(pa.ArrowInvalid, match="No match for FieldRef"):
            read_with_pyiceberg(table, NotNull(column))
    loaded = pyiceberg_table(table)
    tally("PyIceberg", own_and_copied_bytes(loaded, sample)[1])
    has_own_folder = loaded.location() != for_all.location()
    assert not (has_own_folder and share == "by_default")
    count("with history, PyIceberg: tables in a folder of its own", has_own_folder)


@pytest.mark.parametrize("name", NO_SUCH_TYPE)
def test_a_type_that_iceberg_lacks_is_refused_by_name(samples, count, name):
    for share in SHARES:
        reason = f"Iceberg v2 has no type for the column .*, which is {NO_SUCH_TYPE[name]}"
        assert_both_refused(getattr(samples(name), share), reason)
    count("in both shares, DuckDB and PyIceberg: refused, naming a type that Iceberg v2 lacks")
