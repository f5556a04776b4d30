"""This module builds random tables that statistics describe badly, as `deltalake` and as Spark would log them."""

import json
import math
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, Schema, write_deltalake

from support.tables.actions import add, protocol_and_metadata

NOON = datetime(2024, 2, 29, 12)
MICROS = [-1001, -1, 0, 1, 499, 500, 999, 1000, 1001, 1999, 3_600_000_000, 172_800_000_500]
TIMES = [datetime(1969, 12, 31, 23, 59, 59, 999_500), *(NOON + timedelta(microseconds=step) for step in MICROS)]
ENDINGS = ["", "a", "\x7f", "\x7fz", "é", "\ufffd", "\ufffdz", "😀", "\U0010ffffz"]
TEXTS = ["A", "a", "a b", "ab", "b", "é", "東" * 22, "東" * 40, "😀" * 17]
TEXTS += [stem + ending for stem in ("k" * 31, "k" * 32, "m" * 70) for ending in ENDINGS]
FLOATS = [-math.inf, -1.5, -0.0, 0.0, 0.1, 0.3, 1.0, 16_777_217.0, math.inf]
WIDE = ["-99999999999999999999.999999999999999999", "-1.000000000000000001", "-1", "0", "0.000000000000000001", "1"]
WIDE += ["1.000000000000000001", "9007199254740993", "9223372036854775808.5", "99999999999999999999.999999999999999999"]


@dataclass(frozen=True)
class Kind:
    """A kind is a column type, with the values from which random rows draw."""

    arrow: pa.DataType
    value_type: str | None  # In a JSON predicate, which has none for decimals.
    values: list


INT = Kind(pa.int32(), "int", [-(2**31), -7, -1, 0, 1, 5, 7, 10, 2**31 - 1])
LONG = Kind(pa.int64(), "long", [-(2**63), -(2**31) - 1, -1, 0, 7, 2**31, 2**53, 2**53 + 1, 2**63 - 1])
FLOAT = Kind(pa.float32(), "float", [float(np.float32(value)) for value in FLOATS] + [math.nan])
DOUBLE = Kind(pa.float64(), "double", [*sorted([*FLOATS, -1e300, 5e-324, 0.1 + 0.2, 1e300]), math.nan])
PRICE = Kind(pa.decimal128(10, 2), None, list(map(Decimal, ["0.00", "0.01", "0.07", "0.29", "1.10", "99999999.99"])))
HUGE = Kind(pa.decimal128(38, 18), None, list(map(Decimal, WIDE)))
TEXT = Kind(pa.string(), "string", sorted(["", *TEXTS]))
PLACE = Kind(pa.string(), "string", ["10", "9", "A", "a", "a b", "null", "é"])
DATE = Kind(pa.date32(), "date", [date(1900, 1, 1), date(1969, 12, 31), date(1970, 1, 1), NOON.date(), date.max])
TIME = Kind(pa.timestamp("us", "UTC"), "timestamp", [time.replace(tzinfo=UTC) for time in TIMES])
WALL_TIME = Kind(pa.timestamp("us"), "timestamp", TIMES)
BOOL = Kind(pa.bool_(), "bool", [False, True])

DATA = {"small": INT, "big": LONG, "single": FLOAT, "ratio": DOUBLE, "price": PRICE, "huge": HUGE, "note": TEXT}
DATA |= {"born": DATE, "seen": TIME, "wall": WALL_TIME, "flag": BOOL}
DATA |= {"box.small": INT, "box.lid.note": TEXT, "box.lid.seen": TIME}
PARTITIONS = {"p_small": INT, "p_place": PLACE, "p_born": DATE, "p_seen": TIME, "p_price": PRICE, "p_flag": BOOL}
COLUMNS = DATA | PARTITIONS


def random_files(random, count):
    """The rows of each file, by dotted name. Values drift from file to file, so that runs of files differ too."""

    def column(kind, position, size, width):
        start = int(position * len(kind.values)) if random.random() < 0.85 else random.randrange(len(kind.values))
        near = kind.values[start : start + width]
        if pa.types.is_floating(kind.arrow) and random.random() < 0.2:
            near = [*near, math.nan]
        nulls = random.choice([0, 0, 0, 0, 0.4, 1])
        return [None if random.random() < nulls else random.choice(near) for _ in range(size)]

    for number in range(count):
        size = random.randint(1, 4)
        position = number / count
        columns = {name: column(kind, position, size, random.randint(1, 3)) for name, kind in DATA.items()}
        columns |= {name: column(kind, position, 1, 1) * size for name, kind in PARTITIONS.items()}
        columns["id"] = [number * 10 + row for row in range(size)]
        yield [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def nest(flat, group=dict):
    """`{"a.b": 1}` as `{"a": group({"b": 1})}`."""
    nested = {name: value for name, value in flat.items() if "." not in name}
    for outer in dict.fromkeys(name.partition(".")[0] for name in flat if "." in name):
        inner = {name.partition(".")[2]: value for name, value in flat.items() if name.startswith(f"{outer}.")}
        nested[outer] = group(nest(inner, group))
    return nested


SCHEMA = pa.schema(nest({"id": pa.int64()} | {name: kind.arrow for name, kind in COLUMNS.items()}, pa.struct))


def write_with_deltalake(lake, folder, files, struct_statistics=False):
    """Returns the table's location, and the rows of each of its files by path."""

    def null_if_empty(struct):
        return struct if any(value is not None for value in struct.values()) else None

    settings = {"delta.checkpoint.writeStatsAsJson": "false", "delta.checkpoint.writeStatsAsStruct": "true"}
    DeltaTable.create(
        folder, SCHEMA, partition_by=list(PARTITIONS), configuration=settings if struct_statistics else {}
    )
    table = DeltaTable(folder)
    for rows in files:
        write_deltalake(table, pa.Table.from_pylist([nest(row, null_if_empty) for row in rows], SCHEMA), mode="append")
    if struct_statistics:
        table.create_checkpoint()
    location = lake.new_location()
    lake.upload(folder / "_delta_log", f"{location}/_delta_log")
    by_id = {row["id"]: row for rows in files for row in rows}
    ids = {path: pq.ParquetFile(path).read(["id"])["id"].to_pylist() for path in folder.glob("p_*/**/*.parquet")}
    return location, {path.name: [by_id[number] for number in numbers] for path, numbers in ids.items()}


def write_like_spark(lake, random, files, mapped=False):
    """As above, but a log alone, in which some files lack statistics and some have deleted rows."""

    def physical(name):
        return ".".join(f"col-{part}" for part in name.split(".")) if mapped else name

    features = ["deletionVectors", "timestampNtz", *(["columnMapping"] if mapped else [])]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}
    actions = protocol_and_metadata({}, PARTITIONS, {"delta.columnMapping.mode": "name"} if mapped else {}, protocol)
    schema = json.loads(Schema.from_arrow(SCHEMA).to_json())
    for number, field in enumerate(fields_of(schema) if mapped else []):
        field["metadata"] = {
            "delta.columnMapping.id": number + 1,
            "delta.columnMapping.physicalName": physical(field["name"]),
        }
    actions[1]["metaData"]["schemaString"] = json.dumps(schema)

    live = {}
    for number, rows in enumerate(files):
        path = f"{number:04}.parquet"
        deleted = random.choice([0, 0, random.randrange(len(rows))])
        fields = {"partitionValues": {physical(name): partition_text(random, rows[0][name]) for name in PARTITIONS}}
        if random.random() < 0.95:
            fields["stats"] = spark_statistics(rows, physical)
        if deleted:
            vector = {"storageType": "i", "pathOrInlineDv": "0" * 40, "sizeInBytes": 32, "cardinality": deleted}
            fields["deletionVector"] = vector
        actions.append(add(path, **fields))
        live[path] = rows[deleted:]
    location = lake.new_location()
    lake.commit(location, 0, *actions)
    return location, live


def fields_of(struct):
    for field in struct["fields"]:
        yield field
        if isinstance(field["type"], dict):
            yield from fields_of(field["type"])


def partition_text(random, value):
    if isinstance(value, datetime):
        return value.strftime(random.choice(["%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%S.%fZ"]))
    if value is None:
        return random.choice([None, ""])
    return str(value).lower() if isinstance(value, bool) else str(value)


def spark_order(value):
    """To Spark, NaN equals itself and exceeds all else."""
    return (1, 0) if value != value else (0, value)


def spark_statistics(rows, physical):
    low, high, nulls = {}, {}, {}
    for name in DATA:
        values = sorted((row[name] for row in rows if row[name] is not None), key=spark_order)
        nulls[physical(name)] = len(rows) - len(values)
        if values:
            low[physical(name)], high[physical(name)] = spark_bound(values[0]), spark_bound(values[-1], upper=True)
    stats = {"numRecords": len(rows), "minValues": nest(low), "maxValues": nest(high), "nullCount": nest(nulls)}
    # Decimals are bare numbers with all their digits, which `json` cannot write.
    return json.dumps(stats, default=lambda decimal: f"<{decimal:f}>").replace('"<', "").replace('>"', "")


def spark_bound(value, upper=False):
    if isinstance(value, str) and len(value) > 32:
        # Old versions end a cut maximum with U+FFFD whatever follows, so that it is not always a bound.
        return value[:32] + ("\ufffd" if upper else "")
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value.isoformat() if isinstance(value, date) else value
