"""This module reads a plain, restricted or Iceberg table once, in plain HTTP and with no retry."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow.parquet as pq

from support.clients import iceberg_rest
from support.clients.answers import files, read_file, version_of
from support.clients.iceberg_rest import WHOLE, avro_records, manifests_of
from support.clients.partner import lines

REMOVED = 2


def in_order(ids):
    return sorted(ids, key=lambda id: (id is None, id))


def sharing_rows(response, _lake):
    assert not any(line.get("endStreamAction", {}).get("errorMessage") for line in lines(response)), response.text
    return version_of(response), in_order(id for file in files(response) for id in read_file(file)["id"].to_pylist())


def iceberg_rows(response, lake):
    """Of the current snapshot, less those that its delete files name."""
    snapshot = iceberg_rest.body(response)["metadata"]["snapshots"][-1]
    entries = [entry for path in manifests_of(lake, snapshot) for entry in avro_records(lake.read(path))]
    paths = [entry["data_file"]["file_path"] for entry in entries if entry["status"] != REMOVED]
    content = {path: pq.ParquetFile(io.BytesIO(lake.read(path))).read().to_pylist() for path in paths}
    deleted = {(row["file_path"], row["pos"]) for rows in content.values() for row in rows if "pos" in row}
    found = [(path, at, row["id"]) for path, rows in content.items() for at, row in enumerate(rows) if "id" in row]
    return int(snapshot["summary"]["delta-version"]), sorted(id for path, at, id in found if (path, at) not in deleted)


@dataclass(frozen=True)
class ReadPath:
    """A read path says how a table is shared and read. `rows(response, lake)` gives the version and the column `id`."""

    options: str
    functions: tuple
    ask: Callable
    rows: Callable


READ_PATHS = {
    "plain": ReadPath("", ("query-table",), lambda table: table.query(), sharing_rows),
    "restricted": ReadPath("(id)", ("query-table", "worker"), lambda table: table.query(), sharing_rows),
    "iceberg": ReadPath(WHOLE, ("iceberg-load-table", "worker"), iceberg_rest.ask, iceberg_rows),
}
