"""Parts of hand-written tables that matter to Iceberg clients: field ids, statistics and Parquet's options."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

from support.tables.handwritten import Handwritten, field, mapping, protocol


def array_of(element):
    return {"type": "array", "elementType": element, "containsNull": True}


def map_of(key, value):
    return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}


def mapped_log(lake, *fields):
    return Handwritten(lake, list(fields), protocol=protocol("columnMapping"), configuration=mapping("name"))


def with_id(name, kind, number, nullable=True):
    return pa.field(name, kind, nullable, {"PARQUET:field_id": str(number)})


def numbered(columns):
    """From a field id and values for each name."""
    plain = pa.table({name: values for name, (_, values) in columns.items()})
    schema = pa.schema(with_id(column.name, column.type, columns[column.name][0]) for column in plain.schema)
    return pa.table(plain.columns, schema=schema)


def stats(records, **columns):
    """From the minimum, maximum and null count of each column. What is `None` is left out."""
    parts = {
        part: {name: known[position] for name, known in columns.items() if known[position] is not None}
        for position, part in enumerate(["minValues", "maxValues", "nullCount"])
    }
    return json.dumps(({} if records is None else {"numRecords": records}) | parts)


def written_with(log, columns, **options):
    """`log.file`, with options for the Parquet writer."""
    added, body = log.file(columns)["add"], io.BytesIO()
    pq.write_table(pa.table(columns), body, **options)
    log.lake.put(f"{log.location}/{added['path']}", body.getvalue())
    return {"add": added | {"size": body.tell()}}


def widened(lake, before, after, old, new):
    log = Handwritten(lake, {"v": before}, protocol=protocol("typeWidening", "timestampNtz"))
    log.commit(log.file({"v": old}))
    change = {"delta.typeChanges": [{"fromType": before, "toType": after}]}
    return log.commit(log.metadata([field("v", after, change)]), log.file({"v": new})).location
