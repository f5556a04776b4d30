"""Tables whose data files, deletion vectors and log the test writes itself."""

import base64
import io
import json
import string
import struct
import uuid
import zlib
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from support.tables.lake import add, header

ALPHANUMERIC = string.digits + string.ascii_uppercase + string.ascii_lowercase
BASE85_TO_Z85 = str.maketrans(
    ALPHANUMERIC + "!#$%&()*+-;<=>?@^_`{|}~", ALPHANUMERIC.swapcase() + ".-:+=^!/*?&<>()[]{}@%$#"
)
FEED = {"delta.enableChangeDataFeed": "true"}


def protocol(*reader_features, writer=()):
    features = {"readerFeatures": list(reader_features), "writerFeatures": [*reader_features, *writer]}
    return {"minReaderVersion": 3, "minWriterVersion": 7} | features


def field(name, kind, metadata=None):
    return {"name": name, "type": kind, "nullable": True, "metadata": metadata or {}}


def mapped(name, kind, number, physical_name=None):
    physical_name = physical_name or f"col-{number}"
    return field(name, kind, {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": physical_name})


def struct_of(*fields):
    return {"type": "struct", "fields": list(fields)}


def mapping(mode):
    return {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "99"}


def remove(added, **fields):
    kept = {name: value for name, value in added["add"].items() if name not in ("modificationTime", "stats")}
    return {"remove": kept | {"deletionTimestamp": 2, "extendedFileMetadata": True} | fields}


def with_vector(added, vector):
    return {"add": added["add"] | {"deletionVector": vector}}


def iso(millis):
    time = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=millis)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def z85(data):
    return base64.b85encode(data + bytes(-len(data) % 4)).decode().translate(BASE85_TO_Z85)


def bitmap(positions):
    """A portable 64-bit Roaring bitmap with one array container, after Delta's magic number."""
    count = len(positions)
    return struct.pack(f"<IQIIIHHI{count}H", 1681511377, 1, 0, 12346, 1, 0, count - 1, 16, *sorted(positions))


def inline_vector(*positions):
    data = bitmap(positions)
    return {"storageType": "i", "pathOrInlineDv": z85(data), "sizeInBytes": len(data), "cardinality": len(positions)}


class Handwritten:
    """`columns` is a list of schema fields, or maps names to Delta types. Nothing is written before `commit`."""

    def __init__(self, lake, columns, location=None, **options):
        self.lake = lake
        self.location = location or lake.new_location()
        self.version = -1
        self.head = header(columns if isinstance(columns, dict) else {}, **options)
        if isinstance(columns, list):
            self.head[1] = self.metadata(columns)

    def metadata(self, fields=None, **changes):
        """The first metadata action, changed."""
        schema = {"schemaString": json.dumps(struct_of(*fields))} if fields else {}
        return {"metaData": self.head[1]["metaData"] | schema | changes}

    def commit(self, *actions, at=None):
        """The first commit gets the protocol and metadata. `at` is an in-commit timestamp."""
        self.version += 1
        stamp = [{"commitInfo": {"inCommitTimestamp": at}}] if at else []
        self.lake.commit(self.location, self.version, *stamp, *([] if self.version else self.head), *actions)
        return self

    def file(self, columns, path=None, **fields):
        """Writes a Parquet file, and returns its add action."""
        path, table, data = path or f"{uuid.uuid4().hex}.parquet", pa.table(columns), io.BytesIO()
        pq.write_table(table, data)
        self.lake.put(f"{self.location}/{path}", data.getvalue())
        return add(path, **{"size": len(data.getvalue()), "stats": json.dumps({"numRecords": len(table)})} | fields)

    def change_file(self, columns, **fields):
        written = self.file(columns, f"_change_data/{uuid.uuid4().hex}.parquet", **fields)["add"]
        return {"cdc": {name: written[name] for name in ("path", "partitionValues", "size")} | {"dataChange": False}}

    def vectors(self, *deleted, folder="", absolute=False):
        """Writes one file with a vector for each list of row positions, and returns their descriptors."""
        name = uuid.uuid4()
        path = "/".join(filter(None, [self.location, folder, f"deletion_vector_{name}.bin"]))
        kind, reference = ("p", path) if absolute else ("u", folder + z85(name.bytes))
        body, descriptors = b"\x01", []
        for positions in deleted:
            data = bitmap(positions)
            place = {"storageType": kind, "pathOrInlineDv": reference, "offset": len(body)}
            descriptors.append(place | {"sizeInBytes": len(data), "cardinality": len(positions)})
            body += struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data))
        self.lake.put(path, body)
        return descriptors
