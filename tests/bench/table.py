"""A shared table in MinIO; a generated one, and its part of the snapshot cache."""

import json
import time
import uuid

import pyarrow.parquet as pq

from bench import logs
from bench.files import FILES_A_DAY, IDS_A_FILE, day_of
from local.settings import RESOURCES
from support.stack.internals import table_id

BUCKET = "bench"
SHARE = "bench"
SCHEMA = "generated"
SELECTED = FILES_A_DAY
WORK_BUCKET, CACHE_TABLE = RESOURCES["WorkBucket"], RESOURCES["CacheTable"]


class Shared:
    """Registered while it is empty: registering reads every file action, which takes a dev build minutes."""

    def __init__(self, rig, name, first_commit, options=""):
        self.rig, self.name, self.version = rig, name, 0
        self.registered_name = f"lake.{SCHEMA}.{name}"
        self.location = f"s3://{BUCKET}/{name}"
        self.path_names = {"share": SHARE, "schema": SCHEMA, "table": name}
        rig.s3.put_object(Bucket=BUCKET, Key=self.log_key(logs.commit_name(0)), Body=first_commit.encode())
        rig.sql(
            f"CREATE TABLE {self.registered_name} USING DELTA LOCATION '{self.location}';"
            f"ALTER SHARE {SHARE} ADD TABLE {self.registered_name} {options}"
        )

    def write_commit(self, operation, actions):
        self.version += 1
        key = self.log_key(logs.commit_name(self.version))
        self.rig.s3.put_object(Bucket=BUCKET, Key=key, Body=logs.commit_text(operation, actions).encode())

    def log_key(self, name):
        return f"{self.name}/_delta_log/{name}"


class Table(Shared):
    def __init__(self, rig, files, columns, prefix="files", options="", is_backfill=False):
        self.files, self.columns = files, columns
        folder = logs.generated(rig.cache, files, columns, is_backfill)
        self._log, self._sample = folder / "_delta_log", json.loads((folder / "sample.json").read_text())
        super().__init__(rig, f"{prefix}_{files}_columns_{columns}", logs.empty_table(columns), options)
        self._id = table_id(rig, self)
        rig.s3.delete_object(Bucket=BUCKET, Key=self.log_key(logs.commit_name(0)))
        for path in sorted(self._log.iterdir()):
            rig.store(path, BUCKET, [self.log_key(path.name)])
        self.version = logs.LAST_VERSION
        self.commit_bytes = (self._log / logs.commit_name(logs.LAST_VERSION)).stat().st_size

    def paths(self):
        """Of the generated log's files."""
        [checkpoint] = self._log.glob("*.parquet")
        older = pq.ParquetFile(checkpoint).read(["add.path"]).flatten()["add.path"].drop_null().to_pylist()
        newest = map(json.loads, (self._log / logs.commit_name(logs.LAST_VERSION)).read_text().splitlines())
        return older + [action["add"]["path"] for action in newest if "add" in action]

    def selections(self):
        """Query bodies that each select `SELECTED` files from the middle of the table."""
        middle = self.files // 2
        # Half in one partition and half in the next.
        first = middle - SELECTED // 2
        ids = [
            _comparison("greaterThanOrEqual", "id", "long", first * IDS_A_FILE),
            _comparison("lessThan", "id", "long", (first + SELECTED) * IDS_A_FILE),
        ]
        trees = {
            "by partition": _comparison("equal", "date", "date", day_of(middle)),
            "by statistics": {"op": "and", "children": ids},
        }
        return {how: {"jsonPredicateHints": json.dumps(tree)} for how, tree in trees.items()}

    def commit(self):
        """Rewrites three files anywhere in the table, as an update does. Every count of files stays the same."""
        actions = []
        for _ in range(3):
            old = self._sample.pop(0)
            new = _beside(old)
            self._sample.append(new)
            removed = {name: old[name] for name in ("path", "partitionValues", "size", "dataChange")}
            removed |= {"deletionTimestamp": new["modificationTime"], "extendedFileMetadata": True}
            actions += [{"remove": removed}, {"add": new}]
        self.write_commit("UPDATE", actions)

    def append(self):
        """Adds one file, and returns its path."""
        new = _beside(self._sample[0])
        self.write_commit("WRITE", [{"add": new}])
        self.files += 1
        return new["path"]

    def cached_bytes(self):
        """In the work bucket."""
        return sum(entry["Size"] for entry in self.rig.objects(WORK_BUCKET, "snapshots/", self._id))

    def empty_cache(self):
        self.rig.delete(WORK_BUCKET, "snapshots/", self._id)
        pages = self.rig.dynamodb.get_paginator("scan").paginate(TableName=CACHE_TABLE, ProjectionExpression="pk, sk")
        for key in [key for page in pages for key in page["Items"] if self._id in str(key)]:
            self.rig.dynamodb.delete_item(TableName=CACHE_TABLE, Key=key)


def _beside(add):
    """A new file in the same partition, with the same statistics."""
    path = f"{add['path'].partition('/')[0]}/part-00000-{uuid.uuid4()}.c000.snappy.parquet"
    return add | {"path": path, "modificationTime": int(time.time() * 1000)}


def _comparison(op, column, kind, value):
    operands = [{"op": "column", "name": column}, {"op": "literal", "value": str(value)}]
    return {"op": op, "children": [operand | {"valueType": kind} for operand in operands]}
