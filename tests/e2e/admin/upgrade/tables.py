"""Tables whose paths, sizes, logs and commit times are the same in every run, and the statements that share them."""

import json
import struct
import uuid
import zlib
from datetime import UTC, datetime, timedelta

import pyarrow as pa

from support.tables.actions import (
    FEED,
    add,
    array_of,
    bitmap,
    field,
    inline_deletion_vector,
    map_of,
    mapped,
    mapping,
    protocol,
    protocol_and_metadata,
    remove,
    struct_of,
    with_deletion_vector,
    z85,
)
from support.tables.lake import BUCKET, commit_path
from support.tables.parquet import parquet_bytes

ROOT = f"s3://{BUCKET}/upgrade"
FIRST_COMMIT_TIME = datetime(2024, 1, 1, tzinfo=UTC)
FILE_BYTES = 4096
VECTOR_FILE = uuid.UUID(int=7)
# These have the same history, and each is shared in another way.
ORDERS = ("whole", "compatible", "selected", "masked")
HISTORY = "WITH HISTORY WITH CHANGE DATA FEED"

SCRIPT = f"""
{"".join(f"CREATE TABLE lake.sales.{name} LOCATION '{ROOT}/{name}';" for name in (*ORDERS, "mapped", "typed"))}
CREATE FUNCTION lake.rules.own(r STRING, id BIGINT)
    RETURN r = current_recipient('region') AND (id NOT IN (3, 99) OR is_member('audit'));
CREATE FUNCTION lake.rules.short(text STRING)
    RETURN CASE WHEN text LIKE '%@%' THEN concat(left(text, 1), '***') ELSE CAST(NULL AS STRING) END;
ALTER TABLE lake.sales.masked SET ROW FILTER lake.rules.own ON (region, id);
ALTER TABLE lake.sales.masked ALTER COLUMN email SET MASK lake.rules.short;
ALTER TABLE lake.sales.mapped ALTER COLUMN email SET MASK lake.rules.short;
CREATE VIEW lake.reports.totals AS SELECT region, count(*) AS orders FROM lake.sales.masked GROUP BY region;
CREATE SHARE partners;
CREATE SHARE spare;
ALTER SHARE partners ADD TABLE lake.sales.whole {HISTORY} WITH ICEBERG;
ALTER SHARE partners ADD TABLE lake.sales.compatible {HISTORY} WITH COMPATIBLE COPIES;
ALTER SHARE partners ADD TABLE lake.sales.selected PARTITION (region = 'eu') {HISTORY};
ALTER SHARE partners ADD TABLE lake.sales.masked {HISTORY} WITH ICEBERG;
ALTER SHARE partners ADD TABLE lake.sales.mapped (email, id) WITH ICEBERG;
ALTER SHARE partners ADD TABLE lake.sales.typed WITH HISTORY WITH ICEBERG;
ALTER SHARE partners ADD VIEW lake.reports.totals WITH ICEBERG;
CREATE RECIPIENT acme PROPERTIES ('region' = 'eu') TOKEN LIFETIME '36500 days';
CREATE RECIPIENT machine AUTHENTICATION OAUTH TOKEN LIFETIME '36500 days';
CREATE RECIPIENT invited;
GRANT SELECT ON SHARE partners TO RECIPIENT acme;
GRANT SELECT ON SHARE spare TO RECIPIENT acme
"""


class FixedTable:
    """A table that is written anew, commit by commit. `head` is its protocol and metadata."""

    def __init__(self, lake, name, head):
        self.lake, self.location = lake, f"{ROOT}/{name}"
        lake.delete(f"{self.location}/")
        head[1]["metaData"]["id"] = str(uuid.uuid5(uuid.NAMESPACE_URL, self.location))
        self.commit(0, *head)

    def commit(self, version, *actions):
        """The commits are an hour apart. MinIO takes an object's time from a header."""
        time = FIRST_COMMIT_TIME + timedelta(hours=version)

        def backdate(request, **_):
            request.headers["x-minio-source-mtime"] = time.isoformat()

        events = self.lake.s3.meta.events
        events.register("before-sign.s3.PutObject", backdate)
        try:
            self.lake.put(commit_path(self.location, version), "".join(json.dumps(each) + "\n" for each in actions))
        finally:
            events.unregister("before-sign.s3.PutObject", backdate)

    def file(self, path, columns, **partition):
        """Writes a Parquet file, and returns its add action. A gap before the footer gives it a fixed size."""
        table = pa.table(columns)
        data = parquet_bytes(table)
        footer = 8 + int.from_bytes(data[-8:-4], "little")
        self.lake.put(f"{self.location}/{path}", data[:-footer].ljust(FILE_BYTES - footer, b"\0") + data[-footer:])
        return add(path, size=FILE_BYTES, partitionValues=partition, stats=json.dumps({"numRecords": len(table)}))


class Orders(FixedTable):
    """A partitioned table with deletion vectors and a change feed. It begins with the versions 0 and 1."""

    def __init__(self, lake, name):
        columns = {"id": "long", "region": "string", "email": "string"}
        features = protocol("deletionVectors", writer=["changeDataFeed"])
        super().__init__(lake, name, protocol_and_metadata(columns, ["region"], FEED, features))
        self.files = [self.orders("eu", 1, 2, 3, 4), self.orders("eu", 5, 6), self.orders("us", 7, 8)]
        self.commit(1, *self.files)

    def orders(self, region, *ids):
        columns = {"id": ids, "email": [f"user{number}@example.com" for number in ids]}
        return self.file(f"region={region}/from-{ids[0]}.parquet", columns, region=region)

    def write_later_versions(self):
        """Version 2 appends, 3 gives a file a vector, 4 changes that vector, and 5 deletes with a change file."""
        first, second, _ = self.files
        self.commit(2, self.orders("eu", 9), self.orders("eu", 10), self.orders("eu", 11))
        stored = with_deletion_vector(first, self.stored_vector(0))
        inline = with_deletion_vector(first, inline_deletion_vector(0, 1))
        self.commit(3, remove(first), stored)
        self.commit(4, remove(stored), inline)
        deleted = {"id": [5, 6], "email": ["user5@example.com", "user6@example.com"], "_change_type": ["delete"] * 2}
        change = self.file("_change_data/deleted.parquet", deleted, region="eu")["add"]
        change = {name: change[name] for name in ("path", "partitionValues", "size")} | {"dataChange": False}
        self.commit(5, remove(second), {"cdc": change})

    def stored_vector(self, *positions):
        data = bitmap(positions)
        body = b"\x01" + struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data))
        self.lake.put(f"{self.location}/deletion_vector_{VECTOR_FILE}.bin", body)
        place = {"storageType": "u", "pathOrInlineDv": z85(VECTOR_FILE.bytes), "offset": 1}
        return place | {"sizeInBytes": len(data), "cardinality": len(positions)}


def write_tables(lake):
    """Writes every table, and returns those of `ORDERS`, which have versions still to come."""
    columns = [mapped("id", "long", 1), mapped("email", "string", 2), mapped("note", "string", 3)]
    table = FixedTable(
        lake,
        "mapped",
        _head(columns, configuration=mapping("name"), protocol=protocol("columnMapping")),
    )
    table.commit(1, table.file("a.parquet", {"col-1": [1], "col-2": ["a@example.com"], "col-3": ["hidden"]}))

    # The name of a field's type is hashed into the key under which its Iceberg id is kept.
    kinds = ["boolean", "byte", "short", "integer", "long", "float", "double", "decimal(9,2)", "string", "binary"]
    kinds += ["date", "timestamp", "timestamp_ntz", struct_of(field("Inner", "long"))]
    kinds += [array_of(struct_of(field("member", "string"))), map_of("string", "double")]
    columns = [field(f"c{number}", kind) for number, kind in enumerate(kinds)]
    FixedTable(lake, "typed", _head(columns, protocol=protocol("timestampNtz")))
    return [Orders(lake, name) for name in ORDERS]


def _head(fields, **options):
    head = protocol_and_metadata({}, **options)
    head[1]["metaData"]["schemaString"] = json.dumps(struct_of(*fields))
    return head
