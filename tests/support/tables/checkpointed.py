"""A hand-written table with checkpoints in each form that Delta has, and the rows of each of its versions."""

import io
import json
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

from support.tables.handwritten import Handwritten, protocol, remove

FORMS = ("classic", "multi-part", "v2 json", "v2 parquet")

TEXT, LONG, INT = pa.string(), pa.int64(), pa.int32()
TEXTS, MAP = pa.list_(TEXT), pa.map_(TEXT, TEXT)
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


def as_parquet(actions):
    kinds = [kind for kind in ACTIONS if kind == "add" or any(kind in action for action in actions)]
    return parquet_bytes(pa.Table.from_pylist(actions, pa.schema({kind: pa.struct(ACTIONS[kind]) for kind in kinds})))


def as_json(actions):
    return "".join(json.dumps(action) + "\n" for action in actions).encode()


def checkpoint_files(form, version, head, adds):
    """By their names in the log's folder, in the order in which a writer puts them."""
    stem, halves = f"{version:020}.checkpoint", [adds[::2], adds[1::2]]
    if form == "classic":
        return {f"{stem}.parquet": as_parquet(head + adds)}
    if form == "multi-part":
        parts = enumerate([head + halves[0], halves[1]], 1)
        return {f"{stem}.{number:010}.{2:010}.parquet": as_parquet(actions) for number, actions in parts}
    sidecars = {f"{version}-{number}.parquet": as_parquet(half) for number, half in enumerate(halves)}
    named = [{"path": name, "sizeInBytes": len(body), "modificationTime": 1} for name, body in sidecars.items()]
    actions = [{"checkpointMetadata": {"version": version}}, *head, *({"sidecar": sidecar} for sidecar in named)]
    ending = form.removeprefix("v2 ")
    top = {f"{stem}.{uuid.UUID(int=version)}.{ending}": (as_json if ending == "json" else as_parquet)(actions)}
    return {f"_sidecars/{name}": body for name, body in sidecars.items()} | top


class Checkpointed:
    """Each file has one row. Each commit replaces the oldest file, so that no mix of versions is a version."""

    def __init__(self, lake, form="classic", files=3):
        self.lake, self.form = lake, form
        features = protocol("v2Checkpoint") if form.startswith("v2") else None
        self.log = Handwritten(lake, {"id": "long", "secret": "string"}, protocol=features)
        self.location, self.files = self.log.location, files
        self.live = [self._file(number) for number in range(files)]
        self.log.commit(*self.live)

    @property
    def version(self):
        return self.log.version

    def ids_at(self, version):
        return list(range(version, version + self.files))

    def _file(self, number):
        return self.log.file({"id": [number], "secret": ["s"]}, f"{number}.parquet")

    def commit(self):
        self.live.append(self._file(self.version + self.files))
        self.log.commit(remove(self.live.pop(0)), self.live[-1])

    def checkpoint_and_clean_up(self):
        folder = f"{self.location}/_delta_log"
        older = [path for path in self.lake.paths(f"{folder}/") if f"/{self.version:020}." not in path]
        for name, body in checkpoint_files(self.form, self.version, self.log.head, self.live).items():
            self.lake.put(f"{folder}/{name}", body)
        self.lake.put(f"{folder}/_last_checkpoint", json.dumps({"version": self.version, "size": self.files + 2}))
        for path in older:
            if not path.endswith("_last_checkpoint"):
                self.lake.delete(path)
