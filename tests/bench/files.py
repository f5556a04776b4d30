"""The add actions of a table that was loaded day by day. A file's number is its place in that order."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

FILES_A_DAY = 1000
IDS_A_FILE = 1_000_000
FIRST_DAY = np.datetime64("2022-01-01")
FIRST_MILLISECOND = int(FIRST_DAY.astype("datetime64[ms]").astype(np.int64))
DAY_MILLISECONDS = 86_400_000

KINDS = ["double", "string", "timestamp", "integer", "long"]
FEWEST_COLUMNS = 32

TEXT_MAP = pa.map_(pa.string(), pa.string())
ADD = pa.struct(
    {
        "path": pa.string(),
        "partitionValues": TEXT_MAP,
        "size": pa.int64(),
        "modificationTime": pa.int64(),
        "dataChange": pa.bool_(),
        "stats": pa.string(),
        "tags": TEXT_MAP,
    }
)


def schema(measured):
    """The stored columns of a table with statistics on `measured` of them."""
    numbers = range(1, max(measured, FEWEST_COLUMNS))
    return {"id": "long"} | {f"col_{number:02}": KINDS[(number - 1) % len(KINDS)] for number in numbers}


def day_of(number):
    return FIRST_DAY + number // FILES_A_DAY


def adds(random, numbers, columns):
    """One action for each of `numbers`, with statistics on the first `columns` columns."""
    count = len(numbers)
    days = pa.array(day_of(numbers)).cast(pa.string())
    parts = pc.utf8_lpad(_text(numbers % 200), 5, "0")
    step = DAY_MILLISECONDS // FILES_A_DAY
    fields = [
        joined("date=", days, "/part-", parts, "-", uuids(random, count), ".c000.snappy.parquet"),
        pa.MapArray.from_arrays(np.arange(count + 1, dtype=np.int32), pa.repeat("date", count), days),
        pa.array(random.integers(16 << 20, 128 << 20, count)),
        pa.array(FIRST_MILLISECOND + numbers * step + random.integers(0, step, count)),
        pa.repeat(False, count),
        _statistics(random, numbers, columns),
        pa.nulls(count, TEXT_MAP),
    ]
    return pa.StructArray.from_arrays(fields, fields=list(ADD))


def one_row(measured):
    """A data file's content. The partition column is not stored."""
    types = {"double": pa.float64(), "string": pa.string(), "integer": pa.int32(), "long": pa.int64()}
    types["timestamp"] = pa.timestamp("us", "UTC")
    return pa.table({name: pa.array([1]).cast(types[kind]) for name, kind in schema(measured).items()})


def _statistics(random, numbers, columns):
    count = len(numbers)
    rows = random.integers(IDS_A_FILE // 10, IDS_A_FILE, count)
    if not columns:
        return joined('{"numRecords":', _text(rows), "}")
    first_ids = numbers * IDS_A_FILE
    lows, highs, nulls = ['"id":', _text(first_ids)], ['"id":', _text(first_ids + rows - 1)], ['"id":0']
    for name, kind in list(schema(columns).items())[1:columns]:
        lows += [f',"{name}":', _values(random, kind, count, half=0)]
        highs += [f',"{name}":', _values(random, kind, count, half=1)]
        nulls += [f',"{name}":', _text(random.integers(0, 1000, count) * (random.random(count) < 0.2))]
    head = ['{"numRecords":', _text(rows), ',"minValues":{']
    return joined(*head, *lows, '},"maxValues":{', *highs, '},"nullCount":{', *nulls, "}}")


def _values(random, kind, count, half):
    """JSON values from the lower or upper half of a column's range."""

    def below(limit, shape=count):
        return random.integers(half * limit // 2, (half + 1) * limit // 2, shape)

    match kind:
        case "integer":
            return _text(below(10**5))
        case "long":
            return _text(below(10**10))
        case "double":
            return joined(_text(below(10**4)), ".", _text(random.integers(1, 100, count)))
        case "string":
            return joined('"', characters(ord("a") + below(26, (count, 10))), '"')
        case "timestamp":
            times = (FIRST_MILLISECOND + below(1000 * DAY_MILLISECONDS)).astype("datetime64[ms]")
            return joined('"', pc.replace_substring(_text(times), " ", "T"), 'Z"')


def uuids(random, count):
    digits = random.integers(0, 16, (count, 36), dtype=np.uint8)
    digits[:, 14] = 4
    digits[:, 19] = digits[:, 19] % 4 + 8
    digits[:, [8, 13, 18, 23]] = 16
    return characters(np.frombuffer(b"0123456789abcdef-", np.uint8)[digits])


def characters(codes):
    """A string for each row of character codes."""
    count, width = codes.shape
    offsets = np.arange(count + 1, dtype=np.int32) * width
    return pa.StringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(codes.astype(np.uint8).tobytes()))


def _text(values):
    return pa.array(values).cast(pa.string())


def joined(*parts):
    return pc.binary_join_element_wise(*parts, "")
