"""This module builds Delta log actions, and the schemas, statistics and deletion vectors inside them."""

import base64
import json
import string
import struct
import uuid
from datetime import UTC, datetime, timedelta

ALPHANUMERIC = string.digits + string.ascii_uppercase + string.ascii_lowercase
BASE85_TO_Z85 = str.maketrans(
    ALPHANUMERIC + "!#$%&()*+-;<=>?@^_`{|}~", ALPHANUMERIC.swapcase() + ".-:+=^!/*?&<>()[]{}@%$#"
)
FEED = {"delta.enableChangeDataFeed": "true"}


def field(name, kind, metadata=None):
    return {"name": name, "type": kind, "nullable": True, "metadata": metadata or {}}


def mapped(name, kind, number, physical_name=None):
    physical_name = physical_name or f"col-{number}"
    return field(name, kind, {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": physical_name})


def struct_of(*fields):
    return {"type": "struct", "fields": list(fields)}


def array_of(element):
    return {"type": "array", "elementType": element, "containsNull": True}


def map_of(key, value):
    return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}


def mapping(mode):
    return {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "99"}


def protocol(*reader_features, writer=()):
    features = {"readerFeatures": list(reader_features), "writerFeatures": [*reader_features, *writer]}
    return {"minReaderVersion": 3, "minWriterVersion": 7} | features


def protocol_and_metadata(columns, partition_by=(), configuration=None, protocol=None):
    """The protocol and metadata actions of a hand-written log. `columns` maps names to Delta types."""
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in columns.items()]
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": list(partition_by),
        "configuration": configuration or {},
    }
    return [{"protocol": protocol or {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]


def add(path, **fields):
    return {"add": {"path": path, "partitionValues": {}, "size": 1, "modificationTime": 1, "dataChange": True} | fields}


def remove(added, **fields):
    kept = {name: value for name, value in added["add"].items() if name not in ("modificationTime", "stats")}
    return {"remove": kept | {"deletionTimestamp": 2, "extendedFileMetadata": True} | fields}


def remove_path(path):
    return {"remove": {"path": path, "deletionTimestamp": 1, "dataChange": True}}


def stats(records, **columns):
    """From the minimum, maximum and null count of each column. What is `None` is left out."""
    parts = {
        part: {name: known[position] for name, known in columns.items() if known[position] is not None}
        for position, part in enumerate(["minValues", "maxValues", "nullCount"])
    }
    return json.dumps(({} if records is None else {"numRecords": records}) | parts)


def iso(millis):
    time = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=millis)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def with_deletion_vector(added, vector):
    return {"add": added["add"] | {"deletionVector": vector}}


def z85(data):
    return base64.b85encode(data + bytes(-len(data) % 4)).decode().translate(BASE85_TO_Z85)


def bitmap(positions):
    """A portable 64-bit Roaring bitmap with one array container, after Delta's magic number."""
    count = len(positions)
    return struct.pack(f"<IQIIIHHI{count}H", 1681511377, 1, 0, 12346, 1, 0, count - 1, 16, *sorted(positions))


def inline_deletion_vector(*positions):
    data = bitmap(positions)
    return {"storageType": "i", "pathOrInlineDv": z85(data), "sizeInBytes": len(data), "cardinality": len(positions)}
