"""This module compares both Iceberg clients with known rows, also under filters that an unsafe bound would break."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import duckdb
import pyarrow as pa
import pytest
from pyiceberg.exceptions import BadRequestError
from pyiceberg.expressions import AlwaysTrue, EqualTo, GreaterThan, IsNull, LessThan, NotNull

from support.clients.iceberg import identifier, literal, offline_duckdb, pyiceberg_table, select
from support.tables.lake import plain, rows

OWN_FILES = "WITH HISTORY WITH ICEBERG"
COPIES = f"{OWN_FILES} WITH COMPATIBLE COPIES"
WAIVER = {"header.X-Headgate-Allow-Misreads": "true"}

# Loading the extensions takes longer than a test's queries.
shared_duckdb = cache(offline_duckdb)


@dataclass
class Probe:
    """A probe is one filter in each client's language, and the rows that it keeps."""

    sql: str | None
    expression: object
    kept: Counter


def as_text(value):
    return literal("".join(f"\\x{byte:02x}" for byte in value) if isinstance(value, bytes) else str(value))


def probes(expected, every_value, unfiltered=()):
    """No filter; then for each plain column both null tests, ranges, and equality with its extremes or all values."""
    records = expected.to_pylist()
    records = list(zip(records, map(plain, records), strict=True))
    yield Probe(None, AlwaysTrue(), Counter(row for _, row in records))
    flat = [column.name for column in expected.schema if not pa.types.is_nested(column.type)]
    for name in (name for name in flat if name not in unfiltered):
        holding = {}
        for record, row in records:
            holding.setdefault(record[name], Counter())[row] += 1
        column = identifier(name)
        nulls = holding.pop(None, Counter())
        yield Probe(f"{column} IS NULL", IsNull(name), nulls)
        yield Probe(f"{column} IS NOT NULL", NotNull(name), sum(holding.values(), Counter()))
        values = sorted(value for value in holding if value == value)
        for value in dict.fromkeys(values if every_value else values[:1] + values[-1:]):
            yield Probe(f"{column} = {as_text(value)}", EqualTo(name, value), holding[value])
        # With a NaN both clients go by a Parquet file's bounds, which leave it out.
        if len(holding) == len(values) > 1 and not isinstance(values[0], bool):
            least = values[0]
            most = values[-1]
            every = sum(holding.values(), Counter())
            yield Probe(f"{column} > {as_text(least)}", GreaterThan(name, least), every - holding[least])
            yield Probe(f"{column} < {as_text(most)}", LessThan(name, most), every - holding[most])


def assert_pyiceberg_reads(table, expected, every_value, unfiltered=()):
    loaded = pyiceberg_table(table)
    assert [column.name for column in loaded.schema().fields] == expected.column_names
    for probe in probes(expected, every_value, unfiltered):
        assert rows(loaded.scan(row_filter=probe.expression).to_arrow()) == probe.kept, f"PyIceberg: {probe.sql}"
    assert loaded.scan().count() == len(expected)


def assert_pyiceberg_filters_on_what_it_does_not_select(table, expected, columns):
    loaded = pyiceberg_table(table)
    for column in columns:
        others = [name for name in expected.column_names if name != column]
        for probe in probes(expected, every_value=False, unfiltered=others):
            found = loaded.scan(probe.expression, tuple(others[:1])).to_arrow()
            assert len(found) == probe.kept.total(), f"PyIceberg, without the column: {probe.sql}"


@contextmanager
def attached(table):
    """DuckDB with the table's share as `shared`, in a transaction so that it loads the table once."""
    connection = shared_duckdb()
    profile = table.partner.profile
    options = f"ENDPOINT {literal(profile['icebergEndpoint'])}, TOKEN {literal(profile['bearerToken'])}"
    connection.execute(f"ATTACH {literal(table.share)} AS shared (TYPE iceberg, {options}); BEGIN")
    try:
        yield connection
    finally:
        connection.execute("ROLLBACK; DETACH shared")


def assert_duckdb_reads(table, expected, every_value):
    with attached(table) as connection:
        for probe in probes(expected, every_value):
            found = select(connection, table, probe.sql)
            assert found.column_names == expected.column_names
            assert rows(found) == probe.kept, f"DuckDB: {probe.sql}"
        counted = connection.execute(f"SELECT count(*) FROM shared.{table.schema}.{table.name}").fetchall()
        assert counted == [(len(expected),)]


def assert_both_read(table, expected):
    """For a few rows, in Arrow or by column."""
    assert_duckdb_reads(table, pa.table(expected), every_value=True)
    assert_pyiceberg_reads(table, pa.table(expected), every_value=True)


def assert_both_refused(table, reason):
    with pytest.raises(BadRequestError, match=reason):
        pyiceberg_table(table)
    with attached(table) as connection, pytest.raises(duckdb.Error, match=reason):
        select(connection, table)


def data_files(table):
    return [task.file.file_path for task in pyiceberg_table(table, **WAIVER).scan().plan_files()]


def allow_copies(server, table):
    server.sql(f"ALTER SHARE {table.share} ADD TABLE {table.registered_name} {COPIES}")


def assert_served_as_it_is(server, location, expected):
    table = server.share(location, OWN_FILES)
    assert_both_read(table, expected)
    assert all(path.startswith(f"{location}/") for path in data_files(table))
    return table


def assert_served_only_from_copies(server, location, expected, reason):
    table = server.share(location, OWN_FILES)
    assert_both_refused(table, f"{reason}.*WITH COMPATIBLE COPIES")
    allow_copies(server, table)
    assert_both_read(table, expected)
    assert not any(path.startswith(f"{location}/") for path in data_files(table))
    return table
