"""This module writes Parquet files: data files with field ids, and checkpoints in each form that Delta has."""

import io
import json
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

FORMS = ("classic", "multi-part", "v2 json", "v2 parquet")
TEXT = pa.string()
LONG = pa.int64()
INT = pa.int32()
TEXTS = pa.list_(TEXT)
MAP = pa.map_(TEXT, TEXT)
ACTIONS = {
    "protocol": {"minReaderVersion": INT, "minWriterVersion": INT, "readerFeatures": TEXTS, "writerFeatures": TEXTS},
    "metaData": {
        "id": TEXT,
        "format": pa.struct({"provider": TEXT, "options": MAP}),
        "schemaString": TEXT,
        "partitionColumns": TEXTS,
        "configuration": MAP,
    },
    "add": {
        "path": TEXT,
        "partitionValues": MAP,
        "size": LONG,
        "modificationTime": LONG,
        "dataChange": pa.bool_(),
        "stats": TEXT,
    },
    "sidecar": {"path": TEXT, "sizeInBytes": LONG, "modificationTime": LONG},
    "checkpointMetadata": {"version": LONG},
}


def parquet_bytes(table, **options):
    file = io.BytesIO()
    pq.write_table(table, file, **{"store_schema": False} | options)
    return file.getvalue()


def with_id(name, kind, number, nullable=True):
    return pa.field(name, kind, nullable, {"PARQUET:field_id": str(number)})


def numbered(columns):
    """From a field id and values for each name."""
    plain = pa.table({name: values for name, (_, values) in columns.items()})
    schema = pa.schema(with_id(column.name, column.type, columns[column.name][0]) for column in plain.schema)
    return pa.table(plain.columns, schema=schema)


def as_parquet(actions):
    kinds = [kind for kind in ACTIONS if kind == "add" or any(kind in action for action in actions)]
    return parquet_bytes(pa.Table.from_pylist(actions, pa.schema({kind: pa.struct(ACTIONS[kind]) for kind in kinds})))


def as_json(actions):
    return "".join(json.dumps(action) + "\n" for action in actions).encode()


def checkpoint_files(form, version, initial_actions, adds):
    """By their names in the log's folder, in the order in which a writer puts them."""
    stem = f"{version:020}.checkpoint"
    halves = [adds[::2], adds[1::2]]
    if form == "classic":
        return {f"{stem}.parquet": as_parquet(initial_actions + adds)}
    if form == "multi-part":
        parts = enumerate([initial_actions + halves[0], halves[1]], 1)
        return {f"{stem}.{number:010}.{2:010}.parquet": as_parquet(actions) for number, actions in parts}
    sidecars = {f"{version}-{number}.parquet": as_parquet(half) for number, half in enumerate(halves)}
    named = [{"path": name, "sizeInBytes": len(body), "modificationTime": 1} for name, body in sidecars.items()]
    actions = [
        {"checkpointMetadata": {"version": version}},
        *initial_actions,
        *({"sidecar": sidecar} for sidecar in named),
    ]
    ending = form.removeprefix("v2 ")
    top = {f"{stem}.{uuid.UUID(int=version)}.{ending}": (as_json if ending == "json" else as_parquet)(actions)}
    return {f"_sidecars/{name}": body for name, body in sidecars.items()} | top
