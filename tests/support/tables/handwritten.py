"""This module builds tables whose data files, deletion vectors and log the test writes itself."""

import json
import struct
import uuid
import zlib

import pyarrow as pa

from support.tables.actions import add, bitmap, field, mapping, protocol, protocol_and_metadata, remove, struct_of, z85
from support.tables.parquet import checkpoint_files, parquet_bytes


class Handwritten:
    """A hand-written table has exactly the files and actions that the test gives it.

    `columns` is a list of schema fields, or maps names to Delta types. Nothing is written before `commit`.
    """

    def __init__(self, lake, columns, location=None, **options):
        self.lake = lake
        self.location = location or lake.new_location()
        self.version = -1
        self.initial_actions = protocol_and_metadata(columns if isinstance(columns, dict) else {}, **options)
        if isinstance(columns, list):
            self.initial_actions[1] = self.metadata(columns)

    def metadata(self, fields=None, **changes):
        """The first metadata action, changed."""
        schema = {"schemaString": json.dumps(struct_of(*fields))} if fields else {}
        return {"metaData": self.initial_actions[1]["metaData"] | schema | changes}

    def commit(self, *actions, at=None):
        """The first commit gets the protocol and metadata. `at` is an in-commit timestamp."""
        self.version += 1
        stamp = [{"commitInfo": {"inCommitTimestamp": at}}] if at else []
        self.lake.commit(self.location, self.version, *stamp, *([] if self.version else self.initial_actions), *actions)
        return self

    def file(self, columns, path=None, parquet_options=None, **fields):
        """Writes a Parquet file, and returns its add action. `fields` go into the action."""
        path = path or f"{uuid.uuid4().hex}.parquet"
        table = pa.table(columns)
        body = parquet_bytes(table, **{"store_schema": True} | (parquet_options or {}))
        self.lake.put(f"{self.location}/{path}", body)
        return add(path, **{"size": len(body), "stats": json.dumps({"numRecords": len(table)})} | fields)

    def change_file(self, columns, **fields):
        written = self.file(columns, f"_change_data/{uuid.uuid4().hex}.parquet", **fields)["add"]
        return {"cdc": {name: written[name] for name in ("path", "partitionValues", "size")} | {"dataChange": False}}

    def deletion_vectors(self, *deleted, folder="", absolute=False):
        """Writes one file with a vector for each list of row positions, and returns their descriptors."""
        name = uuid.uuid4()
        path = "/".join(filter(None, [self.location, folder, f"deletion_vector_{name}.bin"]))
        kind, reference = ("p", path) if absolute else ("u", folder + z85(name.bytes))
        body = b"\x01"
        descriptors = []
        for positions in deleted:
            data = bitmap(positions)
            place = {"storageType": kind, "pathOrInlineDv": reference, "offset": len(body)}
            descriptors.append(place | {"sizeInBytes": len(data), "cardinality": len(positions)})
            body += struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data))
        self.lake.put(path, body)
        return descriptors

    def checkpoint(self, form, adds):
        """Writes a checkpoint of the current version that lists these add actions."""
        for name, body in checkpoint_files(form, self.version, self.initial_actions, adds).items():
            self.lake.put(f"{self.location}/_delta_log/{name}", body)


class RollingTable(Handwritten):
    """A rolling table replaces its oldest one-row file in each commit, so that no mix of versions is a version."""

    def __init__(self, lake, form="classic", files=3):
        features = protocol("v2Checkpoint") if form.startswith("v2") else None
        super().__init__(lake, {"id": "long", "secret": "string"}, protocol=features)
        self.form = form
        self.files = files
        self.live = [self._file_with_id(number) for number in range(files)]
        self.commit(*self.live)

    def ids_at(self, version):
        return list(range(version, version + self.files))

    def replace_oldest_file(self):
        self.live.append(self._file_with_id(self.version + self.files))
        self.commit(remove(self.live.pop(0)), self.live[-1])

    def checkpoint_and_clean_up(self):
        folder = f"{self.location}/_delta_log"
        older = [path for path in self.lake.paths(f"{folder}/") if f"/{self.version:020}." not in path]
        self.checkpoint(self.form, self.live)
        self.lake.put(f"{folder}/_last_checkpoint", json.dumps({"version": self.version, "size": self.files + 2}))
        for path in older:
            if not path.endswith("_last_checkpoint"):
                self.lake.delete(path)

    def _file_with_id(self, number):
        return self.file({"id": [number], "secret": ["s"]}, f"{number}.parquet")


def log_of(lake, *paths, location=None):
    """Returns the location of a new table whose first commit adds these paths. The files need not exist."""
    return Handwritten(lake, {"id": "long"}, location).commit(*map(add, paths)).location


def mapped_log(lake, *fields):
    return Handwritten(lake, list(fields), protocol=protocol("columnMapping"), configuration=mapping("name"))


def widened(lake, before, after, old, new):
    log = Handwritten(lake, {"v": before}, protocol=protocol("typeWidening", "timestampNtz"))
    log.commit(log.file({"v": old}))
    change = {"delta.typeChanges": [{"fromType": before, "toType": after}]}
    return log.commit(log.metadata([field("v", after, change)]), log.file({"v": new})).location
