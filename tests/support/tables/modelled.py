"""This module writes tables as Spark would, and keeps a model of their rows and changes at every version."""

import json
import uuid
from dataclasses import dataclass, field, replace
from itertools import count
from random import Random
from urllib.parse import quote

import pyarrow as pa
from deltalake import Schema

from support.tables.actions import FEED, inline_deletion_vector, mapping, protocol, remove, with_deletion_vector
from support.tables.handwritten import Handwritten
from support.tables.random_data import partition_text, spark_bound, spark_order

CHANGE_TYPE, COMMIT_VERSION = "_change_type", "_commit_version"
FIELD_ID = b"PARQUET:field_id"


def commit_time(version):
    return 1_700_000_000_000 + version * 60_000


@dataclass
class File:
    """A file is an add action, with the file's rows and the positions that its deletion vector hides."""

    action: dict
    rows: list
    deleted: frozenset = field(default_factory=frozenset)

    @property
    def live(self):
        return [row for position, row in enumerate(self.rows) if position not in self.deleted]


class Modelled:
    """A modelled table records its rows and changes at every version as it writes them.

    Every row is a dict with a distinct `id`. `mapped` is a column mapping mode.

    With `deletion_vectors`, rows are deleted by vector. `notes` has the Delta metadata of fields, by name.
    """

    def __init__(
        self, lake, schema, partition_by=(), *, mapped=None, deletion_vectors=False, properties=None, notes=None
    ):
        self.lake = lake
        self.mapped = mapped
        self.deletion_vectors = deletion_vectors
        self.notes = notes or {}
        self.schema = pa.schema(schema)
        self.partition_by = list(partition_by)
        self.files, self.snapshots, self.changes = [], [], []
        self._numbers = count(1)
        self._stored = {column.name: self._as_stored(column) for column in self.schema}

        features = ["columnMapping"] * bool(mapped) + ["deletionVectors"] * deletion_vectors
        versions = protocol(*features, writer=["changeDataFeed", "inCommitTimestamp"])
        if not features:
            versions = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": versions["writerFeatures"]}
        properties = FEED | {"delta.enableInCommitTimestamps": "true"} | (properties or {})
        properties |= (mapping(mapped) if mapped else {}) | (
            {"delta.enableDeletionVectors": "true"} if deletion_vectors else {}
        )
        options = {"partition_by": partition_by, "configuration": properties, "protocol": versions}
        self.log = Handwritten(lake, self._fields(), **options)
        self.location = self.log.location

    @property
    def version(self):
        return self.log.version

    def append(self, *batches, **options):
        """Each batch becomes one file in each of its partitions."""
        written = [file for rows in batches for file in self.write(rows, **options)]
        return self.add(*written)

    def add(self, *files):
        self.files += files
        return self._commit([file.action for file in files], insert=[row for file in files for row in file.live])

    def delete(self, matches):
        gone, actions = self._take_out(matches)
        return self._commit(
            actions, records=not self.deletion_vectors and any("add" in one for one in actions), delete=gone
        )

    def update(self, matches, change, *, records=True):
        """Without `records`, which needs vectors, there are no change files: the feed has deletes and inserts."""
        before, actions = self._take_out(matches)
        after = [row | change(row) for row in before]
        written = self.write(after)
        self.files += written
        kinds = ("update_preimage", "update_postimage") if records else ("delete", "insert")
        actions += [file.action for file in written]
        return self._commit(actions, records=records, **dict(zip(kinds, (before, after), strict=True)))

    def undelete(self):
        """Brings back the rows that vectors hide, as a restore does."""
        actions, returned = [], []
        for index, file in enumerate(self.files):
            if file.deleted:
                whole = {name: value for name, value in file.action["add"].items() if name != "deletionVector"}
                self.files[index] = File({"add": whole}, file.rows)
                actions += [remove(file.action), {"add": whole}]
                returned += [file.rows[position] for position in file.deleted]
        return self._commit(actions, insert=returned)

    def compact(self):
        old = self.files
        self.files = self.write([row for file in self.files for row in file.live])
        added = [{"add": file.action["add"] | {"dataChange": False}} for file in self.files]
        return self._commit([*(remove(file.action, dataChange=False) for file in old), *added])

    def add_column(self, name, kind):
        self.schema = self.schema.append(pa.field(name, kind))
        self._stored[name] = self._as_stored(self.schema.field(name))
        return self._commit_schema()

    def drop_column(self, name):
        self.schema = self.schema.remove(self.schema.get_field_index(name))
        self.files = [replace(file, rows=[row | {name: None} for row in file.rows]) for file in self.files]
        return self._commit_schema()

    def drop_fields(self, **fields):
        """Drops columns in one commit. A column that is given a field's name loses only that field of its struct."""
        for name, inner in fields.items():
            position = self.schema.get_field_index(name)
            if inner is None:
                self.schema = self.schema.remove(position)
                continue
            dropped = self.schema.field(name).type.get_field_index(inner)
            shown, self._stored[name] = (
                column.with_type(pa.struct([own for index, own in enumerate(column.type) if index != dropped]))
                for column in (self.schema.field(name), self._stored[name])
            )
            self.schema = self.schema.set(position, shown)
        return self._commit_schema()

    def rename_columns(self, **new_names):
        def renamed(named):
            return {new_names.get(name, name): value for name, value in named.items()}

        self.schema = pa.schema([column.with_name(new_names.get(column.name, column.name)) for column in self.schema])
        self._stored = renamed(self._stored)
        self.partition_by = [new_names.get(name, name) for name in self.partition_by]
        self.files = [replace(file, rows=list(map(renamed, file.rows))) for file in self.files]
        return self._commit_schema()

    def write(self, rows, *, omit=(), footer=None, extra=()):
        """Files that no commit names yet. They lack the columns in `omit`, and have the notes in `footer`."""
        partitions = {}
        for row in rows:
            row = {name: None if name in omit else row.get(name) for name in [*self.schema.names, *extra]}
            partitions.setdefault(tuple(row[name] for name in self.partition_by), []).append(row)
        return [self._write_file(rows, omit, footer, extra) for rows in partitions.values()]

    def _write_file(self, rows, omit, footer, extra):
        columns = [column for column in self.schema if column.name not in (*self.partition_by, *omit)]
        stored = [self._stored[column.name] for column in columns]
        arrays = [
            pa.array([row[column.name] for row in rows], column.type).view(own.type)
            for column, own in zip(columns, stored, strict=True)
        ]
        table = pa.table(arrays, schema=pa.schema(stored, footer))
        for name in extra:
            table = table.append_column(name, [[row[name] for row in rows]])

        spelling = Random(rows[0]["id"])
        values = {self._stored[name].name: partition_text(spelling, rows[0][name]) for name in self.partition_by}
        folders = [f"{name}={quote(value or '__HIVE_DEFAULT_PARTITION__')}" for name, value in values.items()]
        path = "/".join([*(["_change_data"] if extra else []), *folders, f"{uuid.uuid4().hex}.parquet"])
        # Tables with the same rows list their files in the same order.
        fields = {"modificationTime": min(row["id"] for row in rows), "partitionValues": values}
        added = self.log.file(table, path, stats=self._statistics(rows, columns), **fields)["add"]
        return File({"add": added | {"path": quote(path, safe="/=")}}, rows)

    def _statistics(self, rows, columns):
        low, high, nulls = {}, {}, {}
        for column in columns:
            if not pa.types.is_nested(column.type):
                name = self._stored[column.name].name
                values = sorted((row[column.name] for row in rows if row[column.name] is not None), key=spark_order)
                nulls[name] = len(rows) - len(values)
                if values and not pa.types.is_decimal(column.type):
                    low[name], high[name] = spark_bound(values[0]), spark_bound(values[-1], upper=True)
        return json.dumps({"numRecords": len(rows), "minValues": low, "maxValues": high, "nullCount": nulls})

    def _take_out(self, matches):
        """The rows that go, and the actions that remove them."""
        gone, actions, kept, thinned = [], [], [], []
        for file in self.files:
            hit = {position for position, row in enumerate(file.rows) if matches(row)} - file.deleted
            gone += [file.rows[position] for position in hit]
            rest = replace(file, deleted=file.deleted | hit)
            if not hit:
                kept.append(file)
                continue
            actions.append(remove(file.action))
            if rest.live:
                thinned += [rest] if self.deletion_vectors else self.write(rest.live)
        if self.deletion_vectors and thinned:
            # One file holds the vectors of a whole commit, but for the last, which is inline.
            *stored, last = (file.deleted for file in thinned)
            for file, vector in zip(
                thinned, [*self.log.deletion_vectors(*stored), inline_deletion_vector(*last)], strict=True
            ):
                file.action = with_deletion_vector(file.action, vector)
        self.files = kept + thinned
        return gone, actions + [file.action for file in thinned]

    def _commit(self, actions, records=False, **changed):
        changes = [row | {CHANGE_TYPE: kind} for kind, rows in changed.items() for row in rows]
        for file in self.write(changes, extra=[CHANGE_TYPE]) if records else []:
            written = {name: file.action["add"][name] for name in ("path", "partitionValues", "size")}
            actions = [*actions, {"cdc": written | {"dataChange": False}}]
        self.log.commit(*actions, at=commit_time(self.version + 1))
        self.changes += [row | {COMMIT_VERSION: self.version} for row in changes]
        self.snapshots.append(pa.Table.from_pylist([row for file in self.files for row in file.live], self.schema))
        return self

    def _commit_schema(self):
        return self._commit([self.log.metadata(self._fields(), partitionColumns=self.partition_by)])

    def feed(self, start=0, end=None):
        """The changes of a range, under the latest schema."""
        schema = pa.schema([*self.schema, (CHANGE_TYPE, pa.string()), (COMMIT_VERSION, pa.int64())])
        versions = range(start, (self.version if end is None else end) + 1)
        return pa.Table.from_pylist([row for row in self.changes if row[COMMIT_VERSION] in versions], schema)

    def _as_stored(self, column):
        if not self.mapped:
            return column
        number = next(self._numbers)
        kind = column.type
        kind = pa.struct(map(self._as_stored, kind)) if pa.types.is_struct(kind) else kind
        return pa.field(f"col-{number}", kind, metadata={FIELD_ID: str(number)})

    def _fields(self):
        def note_mapping(logged, stored):
            number = int(stored.metadata[FIELD_ID])
            logged["metadata"] |= {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": stored.name}
            if pa.types.is_struct(stored.type):
                for inner, own in zip(logged["type"]["fields"], stored.type, strict=True):
                    note_mapping(inner, own)

        fields = json.loads(Schema.from_arrow(self.schema).to_json())["fields"]
        for logged in fields:
            logged["metadata"] |= self.notes.get(logged["name"], {})
            if self.mapped:
                note_mapping(logged, self._stored[logged["name"]])
        return fields
