"""Iceberg clients skip files by a manifest's bounds and counts, which Delta's statistics give only roughly."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from support.clients.iceberg import pyiceberg_table
from support.clients.iceberg_rest import COPIED
from support.oracles.iceberg_checks import OWN_FILES, assert_both_read, assert_served_as_it_is, attached
from support.tables.actions import inline_deletion_vector, protocol, stats, with_deletion_vector
from support.tables.handwritten import Handwritten
from support.tables.parquet import numbered

NAN = float("nan")
LONG = "x" * 32


def log_of(lake, kind, *files):
    """A table of the column `v`, with a file for each pair of values and statistics."""
    log = Handwritten(lake, {"v": kind}, protocol=protocol("timestampNtz"))
    return log.commit(*(log.file({"v": values}, stats=known) for values, known in files)).location


def assert_none_lost(server, lake, kind, *files):
    expected = {"v": [value for values, _ in files for value in values]}
    return assert_served_as_it_is(server, log_of(lake, kind, *files), expected)


@pytest.mark.parametrize(("kind", "zone", "suffix"), [("timestamp", UTC, "Z"), ("timestamp_ntz", None, "")])
def test_times_cut_to_milliseconds(server, lake, kind, zone, suffix):
    def file(year):
        times = [datetime(year, 12, 31, 23, 59, 59, micros, zone) for micros in (1, 999_999)]
        return times, stats(2, v=(f"{year}-12-31T23:59:59.000{suffix}", f"{year}-12-31T23:59:59.999{suffix}", 0))

    assert_none_lost(server, lake, kind, file(1969), file(2024))


def test_times_in_the_writers_zone(server, lake):
    def file(day, offset):
        text = f"2024-01-0{day}T04:00:00.000{offset}"
        return [datetime(2024, 1, day, 12, tzinfo=UTC)], stats(1, v=(text, text, 0))

    assert_none_lost(server, lake, "timestamp", file(1, "-08:00"), file(2, ""))


def test_strings_cut_short(server, lake):
    assert_none_lost(
        server,
        lake,
        "string",
        ([f"{LONG}a", f"{LONG}z"], stats(2, v=(LONG, LONG, 0))),
        ([f"{LONG}b", f"{LONG}😀"], stats(2, v=(LONG, f"{LONG}\ufffd", 0))),
        ([f"{LONG}c", f"{LONG}é"], stats(2, v=(LONG, f"{LONG}\x7f", 0))),
        (["é" * 70], stats(1, v=("é" * 70, "é" * 70, 0))),
        (["", "\U0010ffff" * 2], stats(2, v=("", "\U0010ffff" * 2, 0))),
    )


@pytest.mark.parametrize("known", [None, stats(None, v=(1, 3, 0))], ids=["no statistics", "no count"])
def test_the_row_count_comes_from_the_footer(server, lake, known):
    table = assert_none_lost(server, lake, "long", ([1, 2, 3], known))
    assert pyiceberg_table(table).current_snapshot().summary["total-records"] == "3"


def test_nulls_beside_values_whether_counted_or_not(server, lake):
    assert_none_lost(
        server,
        lake,
        "long",
        ([1, None], stats(2, v=(1, 1, 1))),
        ([2, None], stats(2, v=(2, 2, None))),
        ([3, None], stats(2)),
        ([4], stats(1, v=(4, 4, 0))),
        ([None, None, 5], stats(3, v=(None, None, 2))),
    )


def test_statistics_of_a_column_that_the_file_lacks(server, lake):
    log = Handwritten(lake, {"id": "long", "v": "long"})
    log.commit(log.file({"id": [1]}, stats=stats(1, v=(5, 5, 0))))
    assert_served_as_it_is(server, log.location, {"id": [1], "v": [None]})


def test_a_vector_beside_statistics_of_the_remaining_rows(server, lake):
    log = Handwritten(lake, {"v": "long"}, protocol=protocol("deletionVectors"))
    files = [
        log.file({"v": [None, 1, 2]}, stats=stats(3, v=(1, 2, 0))),
        log.file({"v": [9, None, 3]}, stats=stats(3, v=(3, 3, 1))),
    ]
    log.commit(*(with_deletion_vector(file, inline_deletion_vector(0)) for file in files))
    assert_served_as_it_is(server, log.location, {"v": [1, 2, None, 3]})


def test_floats_whose_statistics_leave_out_nan(server, lake):
    table = assert_none_lost(server, lake, "double", ([0.1, NAN, float("inf")], stats(3, v=(0.1, 0.1, 0))))
    assert len(pyiceberg_table(table).scan("v is nan").to_arrow()) == 1


@pytest.mark.parametrize("digits", [15, 38])
def test_decimals_that_passed_through_a_double(server, lake, digits):
    values = [Decimal(f"{sign}{'9' * (digits - 2)}.97") for sign in "-+"]
    files = [([value], stats(1, v=(float(value), float(value), 0))) for value in values]
    assert_none_lost(server, lake, f"decimal({digits},2)", *files)


ORDERED = {
    "flag": [False, True],
    "small": pa.array([-(2**31), 2**31 - 1], pa.int32()),
    "large": [-(2**63), 2**63 - 1],
    "price": [Decimal("-1.29"), Decimal("1.28")],
    "day": [date(1969, 12, 31), date(2024, 2, 29)],
    "at": [datetime(1969, 12, 31, tzinfo=UTC), datetime(2024, 2, 29, 0, 0, 0, 1, UTC)],
    "name": ["apple", "pear"],
}


@pytest.mark.parametrize("copied", [False, True], ids=["own files", "copies"])
def test_bounds_of_each_type_let_a_client_skip_a_file(server, lake, copied):
    expected = pa.table(ORDERED)
    files = [expected.slice(row, 1) for row in (0, 1)]
    location = lake.create(files[0])
    lake.append(location, files[1])
    # This file would be misread, and has no row to copy.
    lake.commit(location, 2, Handwritten(lake, {}, location).file(numbered({"name": (99, pa.array([], pa.string()))})))
    table = server.share(location, COPIED if copied else OWN_FILES)
    assert_both_read(table, expected)
    loaded = pyiceberg_table(table)
    for where in "small > 0", "large > 0", "price > 0.00", "day > '2000-01-01'", "name = 'pear'":
        [task] = loaded.scan(where).plan_files()
        assert task.file.file_path.startswith(location) != copied
    assert len(list(loaded.scan("at > '2000-01-01T00:00:00+00:00'").plan_files())) == 1


def test_duckdb_takes_no_minimum_or_maximum_from_widened_bounds(server, lake):
    table = server.share(lake.create(ORDERED), OWN_FILES)
    with attached(table) as connection:
        for name in "price", "at", "name":
            query = f'SELECT min("{name}"), max("{name}") FROM shared.{table.schema}.{table.name}'
            assert connection.execute(query).fetchall() == [tuple(ORDERED[name])]
