"""This module reads the folder of test tables, and what is known of each without asking Headgate."""

import json
import os
import tarfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from deltalake import DeltaTable

from support.clients.partner import SharedTable

FOLDER = Path(os.environ.get("TABLES", ""))
if not os.environ.get("TABLES") or not (FOLDER / "index.json").is_file():
    raise pytest.UsageError("Set TABLES to a folder with an index.json; docs/reports/conformance.md has its layout.")
INDEX = json.loads((FOLDER / "index.json").read_text())


def named(outcome):
    return [name for name, entry in INDEX.items() if entry["outcome"] == outcome]


def unpack(name, into):
    with zstandard.open(FOLDER / f"{name}.tar.zst") as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        archive.extractall(into, filter="data")
    return into / name


@dataclass
class Sample:
    """A sample is a test table: its local copy, its copy in MinIO and the recipient's two views of that."""

    name: str
    folder: Path
    location: str
    by_default: SharedTable
    with_history: SharedTable

    @property
    def facts(self):
        return INDEX[self.name]

    @cached_property
    def expected(self):
        """The rows of the latest version, if they came with the table."""
        files = sorted((self.folder / "expected").glob("*.parquet"))
        return pa.concat_tables(pq.ParquetFile(file).read() for file in files) if files else None

    def commits(self):
        """The actions of each JSON commit, by version."""
        files = sorted((self.folder / "table/_delta_log").glob("[0-9]" * 20 + ".json"))
        return {int(file.stem): [json.loads(line) for line in file.read_bytes().splitlines() if line] for file in files}

    def files_ever_added(self):
        logged = (action["add"] for commit in self.commits().values() for action in commit if "add" in action)
        return [pq.ParquetFile(self.folder / "table" / file["path"]).read() for file in logged]

    def widened_files(self):
        """The rows of `type-widening`, whose older file has the narrower types."""
        files = self.files_ever_added()
        return pa.concat_tables(file.cast(files[-1].schema) for file in files)

    def features_beyond_parquet(self, over_history=False):
        """What the table uses that parquet format cannot say. A feature that is only declared is no obstacle."""
        declared = {name.removesuffix("-preview") for name in self.facts.get("readerFeatures", [])}
        if unreadable := declared & {"typeWidening", "variantType"}:
            return unreadable
        table = DeltaTable(self.folder / "table")
        used = set()
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            used.add("columnMapping")
        if "deletionVectors" in declared:
            logged = (action.get("add", {}) for commit in self.commits().values() for action in commit)
            in_history = over_history and any(file.get("deletionVector") for file in logged)
            if in_history or table.deletion_vectors().read_all().num_rows:
                used.add("deletionVectors")
        return used
