"""This module lists small tables that tell the Python client's two readers apart, with their rows and right readers."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa

from support.tables.actions import field as column
from support.tables.actions import struct_of
from support.tables.parquet import parquet_bytes

BOTH = {"parquet", "delta"}
PARQUET = {"parquet"}
DELTA = {"delta"}
NEITHER = set()
TIME, FAR = datetime(2024, 1, 2, 3, 4, 5, 123000, UTC), datetime(9999, 12, 31, tzinfo=UTC)
LARGE = 2**53 + 1
MICROS = pa.timestamp("us", "UTC")
INT96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}


@dataclass
class Case:
    """A case is a table of a column `c` and, unless `alone`, a column `id` that holds 1.

    `values` are the right ones of `c`.
    """

    kind: object
    files: list
    values: list
    readers: set
    partitioned: bool = False
    alone: bool = False
    nullable: bool = True
    features: tuple = ()


@dataclass
class File:
    """A file is the bytes of a data file, with its partition values."""

    body: bytes
    partition_values: dict = field(default_factory=dict)


def holding(values, kind=None, name="c", **options):
    table = pa.table({"id": [1] * len(values), name: pa.array(values, kind)})
    return File(parquet_bytes(table, **{"store_schema": True} | options))


def lacking():
    return File(parquet_bytes(pa.table({"id": [1]})))


def in_partition(text, file=None):
    return File((file or lacking()).body, {"c": text})


def from_pandas(values, change=lambda frame: frame):
    frame = change(pd.DataFrame({"id": 1, "c": values}))
    return File(parquet_bytes(pa.Table.from_pandas(frame), store_schema=True))


def struct(**kinds):
    return struct_of(*(column(name, kind) for name, kind in kinds.items()))


def array(kind):
    return {"type": "array", "elementType": kind, "containsNull": True}


def map_to(kind):
    return {"type": "map", "keyType": "string", "valueType": kind, "valueContainsNull": True}


def stored(kind, values, stored_as, readers, expected=None, **options):
    return Case(kind, [holding(values, stored_as, **options)], expected or values, readers)


def partitioned(kind, texts, values, readers):
    return Case(kind, [in_partition(text) for text in texts], values, readers, partitioned=True)


# Each Delta type, with the Arrow type that it is written as, a value and that value as a partition value.
TYPES = {
    "boolean": ("boolean", pa.bool_(), True, "true"),
    "byte": ("byte", pa.int8(), -128, "-128"),
    "short": ("short", pa.int16(), 32767, "32767"),
    "integer": ("integer", pa.int32(), 2**31 - 1, "2147483647"),
    "long": ("long", pa.int64(), 2**53, str(2**53)),
    "float": ("float", pa.float32(), 0.25, "0.25"),
    "double": ("double", pa.float64(), 1e-7, "1.0E-7"),
    "decimal": ("decimal(38,2)", pa.decimal128(38, 2), Decimal("1.50"), "1.5"),
    "string": ("string", pa.string(), "é", "é"),
    "binary": ("binary", pa.binary(), b"red", "red"),
    "date": ("date", pa.date32(), date(9999, 12, 31), "9999-12-31"),
    "timestamp": ("timestamp", MICROS, FAR, "9999-12-31 00:00:00"),
    "timestamp_ntz": ("timestamp_ntz", pa.timestamp("us"), datetime(9999, 12, 31), "9999-12-31T00:00:00"),
    "array": (array(array("long")), None, [[1]], None),
    "struct": (struct(x="string"), None, {"x": "a"}, None),
    "map": (map_to("string"), pa.map_(pa.string(), pa.string()), [("k", "v")], None),
}


def _of_each_type():
    for name, (kind, arrow, value, text) in TYPES.items():
        readers = DELTA if name == "timestamp_ntz" else BOTH
        yield (
            f"{name}, added later",
            Case(kind, [lacking(), holding([value, None], arrow)], [None, value, None], readers),
        )
        if text:
            yield (
                f"{name} partition",
                partitioned(kind, [text, None], [value, None], DELTA if name == "binary" else readers),
            )


TIMES_IN_STRUCT = pa.struct({"x": MICROS})
TIMES_IN_MAP = pa.map_(pa.string(), MICROS)
X_AND_Y = struct(x="string", y="string")

CASES = dict(_of_each_type()) | {
    # Types that a reader does not have.
    "void": Case("void", [lacking()], [None], NEITHER),
    "void in a struct": Case(
        struct(x="string", y="void"), [holding([{"x": "a", "y": None}])], [{"x": "a", "y": None}], PARQUET
    ),
    "struct without fields": Case(struct(), [lacking()], [None], PARQUET),
    "shredding declared": Case("long", [holding([1])], [1], PARQUET, features=("variantType", "variantShredding")),
    # Times.
    "INT96": stored("timestamp", [TIME], MICROS, BOTH, **INT96),
    "INT96 in the year 9999": stored("timestamp", [FAR], MICROS, NEITHER, **INT96),
    "INT96 beside microseconds": Case(
        "timestamp", [holding([TIME], MICROS, **INT96), holding([TIME])], [TIME] * 2, DELTA
    ),
    "INT96 in a struct": stored(struct(x="timestamp"), [{"x": TIME}], TIMES_IN_STRUCT, DELTA, **INT96),
    "INT96 in a map": stored(map_to("timestamp"), [[("k", TIME)]], TIMES_IN_MAP, DELTA, **INT96),
    "INT96 in a list": stored(array("timestamp"), [[TIME]], pa.list_(MICROS), PARQUET, **INT96),
    "INT96 in a list of structs": stored(
        array(struct(x="timestamp")), [[{"x": TIME}]], pa.list_(TIMES_IN_STRUCT), DELTA, **INT96
    ),
    "microseconds in a struct": stored(struct(x="timestamp"), [{"x": TIME}], TIMES_IN_STRUCT, BOTH),
    "microseconds in a list": stored(array("timestamp"), [[TIME]], pa.list_(MICROS), BOTH),
    "milliseconds in a list": stored(array("timestamp"), [[TIME]], pa.list_(pa.timestamp("ms", "UTC")), PARQUET),
    "nanoseconds beside a near time": Case(
        "timestamp", [holding([TIME], pa.timestamp("ns", "UTC")), holding([TIME])], [TIME] * 2, BOTH
    ),
    "nanoseconds beside a far time": Case(
        "timestamp", [holding([TIME], pa.timestamp("ns", "UTC")), holding([FAR])], [TIME, FAR], DELTA
    ),
    "two zones": Case(
        "timestamp", [holding([TIME], pa.timestamp("us", "Asia/Tokyo")), holding([TIME])], [TIME] * 2, DELTA
    ),
    "two names of UTC": Case(
        "timestamp", [holding([TIME], pa.timestamp("us", "+00:00")), holding([TIME])], [TIME] * 2, BOTH
    ),
    # Integers that a double does not hold.
    "large integers": stored("long", [LARGE], pa.int64(), BOTH),
    "large integers and nulls": stored("long", [LARGE, None], pa.int64(), NEITHER),
    "large integers, added later": Case("long", [lacking(), holding([LARGE])], [None, LARGE], PARQUET),
    "large integers and nulls from pandas": Case(
        "long", [from_pandas(pd.array([LARGE, None], "Int64"))], [LARGE, None], PARQUET
    ),
    "large integers and an empty list": stored(array("long"), [[LARGE], []], None, BOTH),
    "large integers and a null struct": stored(struct(x="long"), [{"x": LARGE}, None], None, NEITHER),
    "large integers and a null partition": partitioned("long", [str(LARGE), None], [LARGE, None], NEITHER),
    # A schema that changed after a file was written.
    "field added to a struct": stored(X_AND_Y, [{"x": "a"}], None, DELTA, [{"x": "a", "y": None}]),
    "field added in a list": stored(array(X_AND_Y), [[{"x": "a"}]], None, DELTA, [[{"x": "a", "y": None}]]),
    "field added in a map": stored(
        map_to(X_AND_Y),
        [[("k", {"x": "a"})]],
        pa.map_(pa.string(), pa.struct({"x": pa.string()})),
        DELTA,
        [[("k", {"x": "a", "y": None})]],
    ),
    "field added in a list of lists": stored(
        array(array(X_AND_Y)), [[[{"x": "a"}]]], None, NEITHER, [[[{"x": "a", "y": None}]]]
    ),
    "field dropped from a struct": stored(struct(x="string"), [{"x": "a", "y": "b"}], None, DELTA, [{"x": "a"}]),
    "fields in another order": stored(X_AND_Y, [{"y": "b", "x": "a"}], None, BOTH),
    "column in another letter case": Case("string", [holding(["a"], name="C")], ["a"], PARQUET),
    "column in two letter cases": Case("string", [holding(["a"], name="C"), holding(["b"])], ["a", "b"], NEITHER),
    "field in another letter case": stored(struct(x="string"), [{"X": "a"}], None, NEITHER, [{"x": "a"}]),
    "required column that a file lacks": Case("string", [lacking()], [None], PARQUET, nullable=False),
    "required column with a null": Case("string", [holding(["a", None])], ["a", None], PARQUET, nullable=False),
    "byte that became an integer": Case(
        "integer", [holding([1], pa.int8()), holding([70_000], pa.int32())], [1, 70_000], BOTH
    ),
    "byte that became an integer in a list": stored(array("integer"), [[1]], pa.list_(pa.int8()), PARQUET),
    "byte that became an integer in a struct": stored(
        struct(x="integer"), [{"x": 1}], pa.struct({"x": pa.int8()}), BOTH
    ),
    "null type that became a string": Case("string", [holding([None]), holding(["a"])], [None, "a"], PARQUET),
    # Other types in a file than in the schema, as in converted Parquet.
    "unsigned": stored("short", [200], pa.uint8(), PARQUET),
    "long for an integer": stored("integer", [1], pa.int64(), PARQUET),
    "integer for a double": stored("double", [1], pa.int32(), BOTH),
    "narrower decimal": stored("decimal(12,4)", [Decimal("1.50")], pa.decimal128(5, 2), BOTH),
    "wider decimal": stored("decimal(5,2)", [Decimal("1.50")], pa.decimal128(38, 2), PARQUET),
    "bytes of a fixed length": stored("binary", [b"ab"], pa.binary(2), PARQUET),
    "bytes for a string": stored("string", [b"a"], pa.binary(), NEITHER, ["a"]),
    "integer for a date": stored("date", [3], pa.int32(), DELTA, [date(1970, 1, 4)]),
    "large string": stored("string", ["a"], pa.large_string(), BOTH),
    # Files that pandas wrote.
    "pandas frame": Case("string", [from_pandas(["a"])], ["a"], BOTH),
    "pandas index": Case("string", [from_pandas(["a"], lambda frame: frame.set_index("c"))], ["a"], DELTA),
    "pandas index outside the schema": Case(
        "string", [from_pandas(["a", "b"], lambda frame: frame.iloc[[1, 0, 1]])], ["b", "a", "b"], BOTH
    ),
    "pandas durations": Case("long", [from_pandas(pd.to_timedelta([5], "ns"))], [5], DELTA),
    "pandas labels that are numbers": Case(
        "string", [from_pandas(["a"], lambda frame: frame.set_axis([0, 1], axis=1))], [None], DELTA, alone=True
    ),
    # A partition column that the files hold too.
    "partition value in the file too": Case(
        "string", [in_partition("a", holding(["a"]))], ["a"], BOTH, partitioned=True
    ),
    "another partition value in the file": Case(
        "string", [in_partition("a", holding(["b"]))], ["a"], DELTA, partitioned=True
    ),
    "empty text in the file of a null partition": Case(
        "string", [in_partition(None, holding([""]))], [None], DELTA, partitioned=True
    ),
    "partition columns only": Case("string", [in_partition("a")], ["a"], PARQUET, partitioned=True, alone=True),
    "no rows and no statistics": Case("long", [holding([], pa.int64())], [], PARQUET, alone=True),
}
