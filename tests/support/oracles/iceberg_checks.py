"""This module compares both Iceberg clients with known rows, also under filters that an unsafe bound would break."""

import re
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
from support.clients.iceberg_rest import ask, refusal, via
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
    column: str | None = None

    def without_its_column(self, names):
        """The other columns, if there are any, and the rows that are kept with those alone."""
        others = [name for name in names if name != self.column] or names
        return others, Counter(tuple(pair for pair in row if pair[0] in others) for row in self.kept.elements())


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
        yield Probe(f"{column} IS NULL", IsNull(name), nulls, name)
        yield Probe(f"{column} IS NOT NULL", NotNull(name), sum(holding.values(), Counter()), name)
        values = sorted(value for value in holding if value == value)
        for value in dict.fromkeys(values if every_value else values[:1] + values[-1:]):
            yield Probe(f"{column} = {as_text(value)}", EqualTo(name, value), holding[value], name)
        # With a NaN both clients go by a Parquet file's bounds, which leave it out.
        if len(holding) == len(values) > 1 and not isinstance(values[0], bool):
            least = values[0]
            most = values[-1]
            every = sum(holding.values(), Counter())
            yield Probe(f"{column} > {as_text(least)}", GreaterThan(name, least), every - holding[least], name)
            yield Probe(f"{column} < {as_text(most)}", LessThan(name, most), every - holding[most], name)


def assert_pyiceberg_reads(table, expected, every_value, unfiltered=(), **properties):
    loaded = pyiceberg_table(table, **properties)
    assert [column.name for column in loaded.schema().fields] == expected.column_names
    for probe in probes(expected, every_value, unfiltered):
        assert rows(loaded.scan(row_filter=probe.expression).to_arrow()) == probe.kept, f"PyIceberg: {probe.sql}"
    assert loaded.scan().count() == len(expected)


def assert_pyiceberg_filters_on_what_it_does_not_select(table, expected, unfiltered=()):
    loaded = pyiceberg_table(table)
    assert [column.name for column in loaded.schema().fields] == expected.column_names
    for probe in probes(expected, every_value=False, unfiltered=unfiltered):
        others, kept = probe.without_its_column(expected.column_names)
        assert rows(loaded.scan(probe.expression, tuple(others)).to_arrow()) == kept, f"PyIceberg: {probe.sql}"
    assert loaded.scan().count() == len(expected)


@contextmanager
def attached(table):
    """DuckDB with the table's share as `shared`, in a transaction so that it loads the table once.

    The connection is shared, and can send a request to the gateway of an earlier catalog. So use it with one gateway.
    """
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


def assert_duckdb_filters_on_what_it_does_not_select(table, expected):
    source = f"FROM shared.{table.schema}.{table.name}"
    with attached(table) as connection:
        for probe in probes(expected, every_value=False):
            others, kept = probe.without_its_column(expected.column_names)
            selected = ", ".join(map(identifier, others)) if probe.sql else "*"
            found = connection.execute(f"SELECT {selected} {source} WHERE {probe.sql or 'true'}").to_arrow_table()
            assert (found.column_names, rows(found)) == (others, kept), f"DuckDB: {probe.sql}"
        assert connection.execute(f"SELECT count(*) {source}").fetchall() == [(len(expected),)]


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
    """The files of the latest snapshot, as every engine but PyIceberg gets them."""
    return [task.file.file_path for task in pyiceberg_table(table, **WAIVER).scan().plan_files()]


def pyiceberg_files(table):
    return [task.file.file_path for task in pyiceberg_table(table).scan().plan_files()]


def own_and_copied(paths, location):
    """How many of these files are the table's own, and how many are copies."""
    own = sum(path.startswith(f"{location}/") for path in paths)
    return own, len(paths) - own


def allow_copies(server, table):
    server.sql(f"ALTER SHARE {table.share} ADD TABLE {table.registered_name} {COPIES}")


def assert_served_as_it_is(server, location, expected):
    table = server.share(location, OWN_FILES)
    assert_both_read(table, expected)
    assert all(path.startswith(f"{location}/") for path in data_files(table))
    return table


def assert_served_from_copies(server, without_copies, location, expected, reason, own=0):
    """Only `own` files stay the table's own. The refusal by the functions `without_copies` has the reason."""
    table = server.share(location, OWN_FILES)
    assert re.search(f"{reason}.*WITH COMPATIBLE COPIES", refusal(ask(via(table, without_copies)), 400))
    assert_both_read(table, expected)
    assert own_and_copied(data_files(table), location)[0] == own
    return table
