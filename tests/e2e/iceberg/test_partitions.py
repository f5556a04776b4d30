"""Delta keeps partition values in the log as text. Iceberg clients get them from manifests, as typed constants."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from support.clients.iceberg import pyiceberg_table
from support.oracles.iceberg_checks import (
    OWN_FILES,
    WAIVER,
    assert_both_read,
    assert_pyiceberg_reads,
    assert_served_as_it_is,
    assert_served_from_copies,
    data_files,
)
from support.tables.actions import protocol, remove
from support.tables.handwritten import Handwritten
from support.tables.modelled import Modelled
from support.tables.parquet import numbered

ODD = ["a b", "a/b=c", "100%", "%20", "é😀", "it's", "#?", " ", "null", "__HIVE_DEFAULT_PARTITION__x"]
# For each type, the log's text and the value that it stands for.
VALUES = {
    "boolean": {"false": False, "true": True},
    "byte": {"-128": -128, "0": 0},
    "short": {"-32768": -32768, "32767": 32767},
    "integer": {"-2147483648": -(2**31), "0": 0},
    "long": {"9223372036854775807": 2**63 - 1, "-1": -1},
    "float": {"0.0": 0.0, "-1.5": -1.5, "1.0E10": 1e10},
    "double": {"0.5": 0.5, "1.0E10": 1e10, "-Infinity": float("-inf"), "NaN": float("nan")},
    "decimal(5,2)": {text: Decimal(text) for text in ("-1.29", "0.00", "999.99")},
    "decimal(12,8)": {"0E-8": Decimal("0.00000000"), "1.0E-7": Decimal("0.00000010")},
    "decimal(38,1)": {text: Decimal(text) for text in ("-" + "9" * 37 + ".9", "0.1")},
    "date": {text: date.fromisoformat(text) for text in ("0001-01-01", "1970-01-01", "9999-12-31")},
    "timestamp": {
        "1969-12-31 23:59:59.999999": datetime(1969, 12, 31, 23, 59, 59, 999999, UTC),
        "2024-02-29T01:02:03.000004Z": datetime(2024, 2, 29, 1, 2, 3, 4, UTC),
    },
    "timestamp_ntz": {
        "1970-01-01 00:00:00": datetime(1970, 1, 1),
        "2024-02-29 01:02:03.5": datetime(2024, 2, 29, 1, 2, 3, 500000),
    },
    "string": {text: text for text in ODD} | {"": None},
    "binary": {"\x01\x02": b"\x01\x02", "ab": b"ab"},
}


@pytest.mark.parametrize("kind", VALUES)
def test_partition_values_of_each_type_also_after_their_manifest_is_rewritten(server, lake, kind):
    values = VALUES[kind] | {None: None}
    log = Handwritten(lake, {"p": kind, "id": "long"}, partition_by=["p"], protocol=protocol("timestampNtz"))
    added = [log.file({"id": [0]}, partitionValues={"p": text}) for text in [*values, None]]
    table = server.share(log.commit(*added).location, OWN_FILES)
    assert len(data_files(table)) == len(added)
    log.commit(remove(added[-1]))
    expected = pa.table({"p": list(values.values()), "id": [0] * len(values)})
    assert_both_read(table, expected)
    assert_pyiceberg_reads(table, expected, every_value=True, **WAIVER)


def test_copies_hold_the_same_partition_values(server, lake):
    kinds = {f"p{number}": kind for number, kind in enumerate(VALUES)}
    log = Handwritten(lake, kinds | {"id": "long"}, partition_by=kinds, protocol=protocol("timestampNtz"))
    texts = [{name: list(VALUES[kind])[row] for name, kind in kinds.items()} for row in (0, 1)] + [dict.fromkeys(kinds)]
    log.commit(*(log.file(numbered({"id": (99, [0])}), partitionValues=values) for values in texts))
    table = server.share(log.location, OWN_FILES)
    expected = {name: [VALUES[kind].get(values[name]) for values in texts] for name, kind in kinds.items()}
    assert_both_read(table, expected | {"id": [0] * 3})
    assert not any(path.startswith(log.location) for path in data_files(table))


def test_a_double_that_pyiceberg_would_round_needs_copies(server, without_copies, lake):
    """It reads the doubles of a manifest through 32 bits."""
    log = Handwritten(lake, {"p": "double", "id": "long"}, partition_by=["p"])
    log.commit(*(log.file({"id": [0]}, partitionValues={"p": text}) for text in ("0.1", "1.0E-300")))
    assert_served_from_copies(
        server, without_copies, log.location, {"p": [0.1, 1e-300], "id": [0, 0]}, "partition value"
    )


NOON = datetime(2024, 1, 1, 12, tzinfo=UTC)
# For each type, the log's text, its value and another one.
IN_FILES = {
    "timestamp": ("2024-01-01 12:00:00", NOON, NOON.replace(hour=20)),
    "string": ("x" * 100, "x" * 100, "X" * 100),
    "date": ("2024-01-01", date(2024, 1, 1), date(2024, 1, 2)),
    "decimal(20,2)": ("-1.50", Decimal("-1.50"), Decimal("1.50")),
    "double": ("0.5", 0.5, 1.5),
    "boolean": ("true", True, False),
}


@pytest.mark.parametrize("kind", IN_FILES)
def test_a_file_that_holds_another_value_than_the_log_needs_copies(server, without_copies, lake, kind):
    """Clients would skip it by the one and return the other. A time is so if the log has it in the writer's zone."""
    text, value, other = IN_FILES[kind]
    arrow = pa.decimal128(20, 2) if kind.startswith("decimal") else None

    def location(stored):
        log = Handwritten(lake, {"id": "long", "p": kind}, partition_by=["p"])
        return log.commit(log.file({"id": [1], "p": pa.array([stored], arrow)}, partitionValues={"p": text})).location

    expected = {"id": [1], "p": [value]}
    assert_served_as_it_is(server, location(value), expected)
    assert_served_from_copies(server, without_copies, location(other), expected, "other values for a partition column")


def test_odd_characters_in_the_folders_and_in_the_columns_name(server, lake):
    columns = {"id": range(len(ODD)), "1st région-x": ODD}
    assert_served_as_it_is(server, lake.create(columns, partition_by=["1st région-x"]), columns)


def test_a_renamed_partition_column_still_prunes_the_older_manifests(server, lake):
    log = Modelled(lake, {"id": pa.int64(), "region": pa.string()}, ["region"], mapped="name")
    log.append([{"id": 1, "region": "north"}, {"id": 2, "region": None}])
    table = assert_served_as_it_is(server, log.location, log.snapshots[-1])
    log.rename_columns(region="area").append([{"id": 3, "area": "south"}])
    assert_both_read(table, log.snapshots[-1])
    for properties in ({}, WAIVER):
        assert len(list(pyiceberg_table(table, **properties).scan("area = 'north'").plan_files())) == 1


def test_a_table_that_is_overwritten_with_other_partitioning(server, lake):
    log = Handwritten(lake, {"a": "long", "b": "string"}, partition_by=["a"])
    first = log.file({"b": ["x"]}, partitionValues={"a": "1"})
    table = assert_served_as_it_is(server, log.commit(first).location, {"a": [1], "b": ["x"]})
    log.commit(log.metadata(partitionColumns=["b"]), remove(first), log.file({"a": [2]}, partitionValues={"b": "y"}))
    assert_both_read(table, {"a": [2], "b": ["y"]})
