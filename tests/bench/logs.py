"""Seeded Delta logs: a checkpoint and one commit. They are kept between runs; their data files do not exist.

A new process samples some footers before it serves a table's own files. Here each of those reads finds no file, which
costs its round trip and leads to no copy.
"""

import json
import shutil
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.files import ADD, FIRST_MILLISECOND, TEXT_MAP, adds, schema
from bench.results import progress

# Change it with anything that changes the logs.
EDITION = 1
SIZES = [100, 1000, 10_000, 100_000, 1_000_000]
STATISTICS_COLUMNS = [0, 5, 32]
CHECKPOINT_VERSION = 10
LAST_VERSION = 11
FILES_IN_COMMIT = 10
# Spark ends a row group at 128 MB. This leaves room for the error of an estimate.
ROW_GROUP_BYTES = 120_000_000

CHECKPOINT = pa.schema(
    {
        "txn": pa.struct({"appId": pa.string(), "version": pa.int64(), "lastUpdated": pa.int64()}),
        "add": ADD,
        "remove": pa.struct({"path": pa.string(), "deletionTimestamp": pa.int64(), "dataChange": pa.bool_()}),
        "metaData": pa.struct(
            {
                "id": pa.string(),
                "name": pa.string(),
                "description": pa.string(),
                "format": pa.struct({"provider": pa.string(), "options": TEXT_MAP}),
                "schemaString": pa.string(),
                "partitionColumns": pa.list_(pa.string()),
                "configuration": TEXT_MAP,
                "createdTime": pa.int64(),
            }
        ),
        "protocol": pa.struct({"minReaderVersion": pa.int32(), "minWriterVersion": pa.int32()}),
    }
)


def generated(cache, files, columns, is_backfill=False):
    """A folder with `_delta_log`, and with `sample.json`: some of the table's add actions.

    A backfill's checkpoint has a few of the files, and its one JSON commit all the others.
    """
    folder = cache / f"logs-{EDITION}" / f"{files}x{columns}{'-backfill' if is_backfill else ''}"
    if not folder.exists():
        progress(f"Generating a log of {files:,} files with {columns} statistics columns, once")
        unfinished = folder.with_suffix(".part")
        shutil.rmtree(unfinished, ignore_errors=True)
        _write(unfinished, files, columns, FILES_IN_COMMIT if is_backfill else files - FILES_IN_COMMIT)
        unfinished.rename(folder)
    return folder


def commit_name(version):
    return f"{version:020}.json"


def commit_text(operation, actions):
    return "".join(json.dumps(action) + "\n" for action in [{"commitInfo": {"operation": operation}}, *actions])


def header(kinds, **own):
    """The protocol and the metadata of a table with these columns."""
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in kinds.items()]
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}, separators=(",", ":")),
        "partitionColumns": [],
        "configuration": {},
        "createdTime": FIRST_MILLISECOND,
    }
    return [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata | own}]


def empty_table(columns):
    """The first commit of a table with the same schema."""
    return commit_text("CREATE TABLE", _header(np.random.default_rng(0), columns))


def _write(folder, files, columns, older):
    """`older` is the number of files in the checkpoint."""
    log = folder / "_delta_log"
    log.mkdir(parents=True)
    random = np.random.default_rng([files, columns])
    shuffled = random.permutation(older)
    group_rows = _rows_in_a_group(random, columns)
    with pq.ParquetWriter(log / f"{CHECKPOINT_VERSION:020}.checkpoint.parquet", CHECKPOINT) as writer:
        for start in range(0, older, group_rows):
            group = adds(random, shuffled[start : start + group_rows], columns)
            rows = _rows(group)
            if start == 0:
                rows = pa.concat_tables([pa.Table.from_pylist(_header(random, columns), CHECKPOINT), rows])
                (folder / "sample.json").write_text(json.dumps(_as_json(group[:300])))
            writer.write_table(rows, row_group_size=len(rows))
    (log / "_last_checkpoint").write_text(json.dumps({"version": CHECKPOINT_VERSION, "size": older + 2}))
    (log / commit_name(CHECKPOINT_VERSION)).write_text(commit_text("WRITE", []))
    newest = _as_json(adds(random, np.arange(older, files), columns))
    (log / commit_name(LAST_VERSION)).write_text(commit_text("WRITE", [{"add": add} for add in newest]))


def _rows_in_a_group(random, columns):
    # Long enough for the writer to give up its dictionaries, as it does in the checkpoint.
    trial, written = 20_000, pa.BufferOutputStream()
    pq.write_table(_rows(adds(random, random.integers(0, max(SIZES), trial), columns)), written)
    return ROW_GROUP_BYTES * trial // written.tell()


def _rows(group):
    return pa.table(
        [group if field.name == "add" else pa.nulls(len(group), field.type) for field in CHECKPOINT], CHECKPOINT.names
    )


def _as_json(group):
    rows = group.to_pylist(maps_as_pydicts="strict")
    return [{name: value for name, value in row.items() if value is not None} | {"dataChange": True} for row in rows]


def _header(random, columns):
    configuration = {"delta.dataSkippingNumIndexedCols": str(columns)}
    own = {"partitionColumns": ["date"], "configuration": configuration}
    return header(schema(columns) | {"date": "date"}, id=str(uuid.UUID(bytes=random.bytes(16), version=4)), **own)
