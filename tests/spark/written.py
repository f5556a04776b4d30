"""Tables that Delta Spark writes on the local disk, each with a copy in MinIO that Headgate serves."""

import os
from collections import Counter
from datetime import UTC, datetime, timedelta

from support.tables.lake import bucket_and_key, commit_path, plain

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

PROPERTIES = {
    "plain": {},
    "mapped": {
        "delta.enableDeletionVectors": "true",
        "delta.columnMapping.mode": "name",
        "delta.enableInCommitTimestamps": "true",
    },
    "feed": {"delta.enableChangeDataFeed": "true"},
    "feed_with_vectors": {"delta.enableChangeDataFeed": "true", "delta.enableDeletionVectors": "true"},
    "uniform": {"delta.enableIcebergCompatV2": "true", "delta.columnMapping.mode": "name"},
}
# These are the formats in which each kind of table is served from its own files.
READABLE = [("plain", "parquet"), ("plain", "delta"), ("mapped", "delta")]
# The versions that `write_history` makes.
ALTERED, FEED_ENABLED, INSERTED, UPDATED, DELETED, MERGED = range(1, 7)
# Each with the number of rows that pass it after the merge.
FILTERS = {
    "region = 'North America/é+%' AND id > 4": 3,
    "region IS NULL OR amount >= 100": 8,
    "id IN (1, 5, 21) AND NOT id = 7": 2,
    # The literal and the statistics both lose the microseconds that decide this.
    "placed >= TIMESTAMP '2023-12-05 22:13:20.0004'": 1,
}


def orders(start, stop):
    return f"""
        SELECT id, element_at(array('EMEA', 'North America/é+%', NULL), CAST(id % 3 + 1 AS INT)) AS region,
            CAST(id * 1.25 AS DECIMAL(9, 2)) AS amount, concat('item ', id) AS item,
            timestamp_micros(1700000000000500 + id * 86400000000) AS placed
        FROM range({start}, {stop})"""


def collected(frame):
    """The rows of a Spark frame as a bag, like `support.tables.lake.rows`."""
    return Counter(plain({name: in_utc(value) for name, value in row.asDict().items()}) for row in frame.collect())


def in_utc(value):
    # PySpark gives timestamps in the machine's time zone, without saying so.
    return value.astimezone(UTC) if isinstance(value, datetime) else value


class Written:
    def __init__(self, spark, server, lake, folder, kind, is_partitioned=True):
        self.spark, self.lake, self.folder = spark, lake, folder
        self.location = lake.new_location()
        self._copied = set()
        properties = PROPERTIES[kind] | {"delta.checkpointInterval": "4"}
        pairs = ", ".join(f"'{name}' = '{value}'" for name, value in properties.items())
        partitioning = "PARTITIONED BY (region)" if is_partitioned else ""
        self.sql(f"CREATE TABLE $t USING DELTA {partitioning} TBLPROPERTIES ({pairs}) AS {orders(0, 12)}")
        self.shared = server.share(self.location, "WITH CHANGE DATA FEED")

    def sql(self, statement):
        """Runs a statement in which `$t` is the table, and copies the new files."""
        self.spark.sql(statement.replace("$t", f"delta.`{self.folder}`"))
        new = {path for path in self.folder.rglob("[!.]*") if path.is_file()} - self._copied
        for path in sorted(new, key=lambda path: ("_delta_log" in path.parts, path)):
            copy = f"{self.location}/{path.relative_to(self.folder).as_posix()}"
            self.lake.put(copy, path.read_bytes())
            if path.suffix == ".json":
                # A commit's time is its file's, so both copies must have the same.
                nanoseconds = (self._modified(copy) - EPOCH) // timedelta(milliseconds=1) * 1_000_000
                os.utime(path, ns=(nanoseconds, nanoseconds))
        self._copied |= new

    def _modified(self, path):
        bucket, key = bucket_and_key(path)
        return self.lake.s3.list_objects_v2(Bucket=bucket, Prefix=key)["Contents"][0]["LastModified"]

    def time_of(self, version, milliseconds_later=0):
        info = next(line["commitInfo"] for line in self.lake.actions(self.location, version) if "commitInfo" in line)
        if stamp := info.get("inCommitTimestamp"):
            time = EPOCH + timedelta(milliseconds=stamp)
        else:
            time = self._modified(commit_path(self.location, version))
        return f"{time + timedelta(milliseconds=milliseconds_later):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"

    def direct(self, reader=None, **options):
        return (reader or self.spark.read).format("delta").options(**options).load(str(self.folder))

    def through_connector(self, reader=None, **options):
        return (reader or self.spark.read).format("deltaSharing").options(**options).load(self.shared.url)


def write_history(table, kind):
    """The table has 12 rows before, 18 after the insert, 14 after the delete and 17 after the merge."""
    if kind == "mapped":
        table.sql("ALTER TABLE $t RENAME COLUMN item TO `item name`")
    else:
        table.sql("ALTER TABLE $t SET TBLPROPERTIES ('team' = 'sales')")
    table.sql("ALTER TABLE $t SET TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')")
    name = "`item name`" if kind == "mapped" else "item"
    table.sql(f"INSERT INTO $t {orders(12, 18)}")
    table.sql("UPDATE $t SET amount = amount + 100 WHERE id IN (1, 3)")
    table.sql("DELETE FROM $t WHERE id % 5 = 0")
    table.sql(
        f"""MERGE INTO $t t USING ({orders(16, 22)}) s ON t.id = s.id
        WHEN MATCHED AND s.id = 16 THEN DELETE
        WHEN MATCHED THEN UPDATE SET amount = 0
        WHEN NOT MATCHED THEN INSERT (id, region, amount, {name}, placed)
            VALUES (s.id, s.region, s.amount, s.item, s.placed)"""
    )
