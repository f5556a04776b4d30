"""This module reads the files of a `ScalaClient`'s answer as Spark's connector reads them."""

import io
import json
import time
from collections import Counter
from dataclasses import dataclass

import pyarrow.parquet as pq
import requests

from support.tables.lake import plain

# Spark takes a nearer expiry for a mistake.
SHORTEST_LIFE_SECONDS = 15 * 60


@dataclass
class File:
    """A file is a line of either format. `action` holds what the Delta log would."""

    kind: str
    line: dict
    action: dict

    @property
    def id(self):
        return self.line["id"]

    @property
    def version(self):
        return self.line["version"]

    def download(self):
        assert self.line["expirationTimestamp"] / 1000 > time.time() + SHORTEST_LIFE_SECONDS
        size = self.action["size"]
        response = requests.get(self.action["path"], headers={"Range": f"bytes=0-{size - 1}"}, timeout=60)
        assert response.status_code == 206, response.text
        assert response.headers["Content-Range"] == f"bytes 0-{size - 1}/{size}"
        return response.content

    def records(self):
        """For a file without a deletion vector or mapped columns, whose partition columns are strings."""
        assert "deletionVector" not in self.action
        table = pq.read_table(io.BytesIO(self.download()))
        if self.kind != "cdc":
            # Spark leaves this column, empty, in data files too. It is not in the table's schema.
            table = table.select([name for name in table.column_names if name != "_change_type"])
        return [row | self.action["partitionValues"] for row in table.to_pylist()]


def files_of(answer):
    """In the order by which a stream's checkpoint counts them."""
    files = []
    for kind, line in answer.actions:
        if kind in ("protocol", "metaData"):
            continue
        if answer.format == "delta":
            ((kind, action),) = line["deltaSingleAction"].items()
        else:
            kind = {"file": "add", "cdf": "cdc"}.get(kind, kind)
            action = line | {"path": line["url"]}
        files.append(File(kind, line, action))
    return sorted(files, key=lambda file: (file.line.get("version", 0), file.id))


def rows_of(files):
    return Counter(plain(record) for file in files for record in file.records())


def changes_of(files):
    implied = {"add": {"_change_type": "insert"}, "remove": {"_change_type": "delete"}, "cdc": {}}
    return Counter(
        plain(record | implied[file.kind] | {"_commit_version": file.version})
        for file in files
        for record in file.records()
    )


def rebuild(answer, folder):
    """A local table from a snapshot in delta format. The connector makes the same in memory."""
    protocol = json.loads(answer.lines[0])["protocol"]["deltaProtocol"]
    actions = [{"protocol": protocol}, {"metaData": answer.metadata["deltaMetadata"]}]
    (folder / "_delta_log").mkdir(parents=True)
    for file in files_of(answer):
        (folder / file.id).write_bytes(file.download())
        action = file.action | {"path": file.id}
        vector = action.get("deletionVector")
        if vector and vector["storageType"] != "i":
            assert vector["storageType"] == "p"
            copy = folder / file.line["deletionVectorFileId"]
            response = requests.get(vector["pathOrInlineDv"], timeout=60)
            response.raise_for_status()
            copy.write_bytes(response.content)
            action["deletionVector"] = vector | {"pathOrInlineDv": copy.as_uri()}
        actions.append({"add": action})
    (folder / "_delta_log" / f"{0:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))
    return folder
