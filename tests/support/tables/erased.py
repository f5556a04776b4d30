"""This module builds a table with a marker in each kind of data that a provider erases, and vacuums tables."""

import json
from enum import Enum
from itertools import count
from urllib.parse import unquote

import pyarrow as pa

from support.tables.marked import LATEST
from support.tables.modelled import Modelled, commit_time


class Erased(Enum):
    """Each of these markers shows where one kind of erased data has leaked. `KEPT` is in the rows that stay."""

    KEPT = "kept.mark"
    DELETED_ROW = "deleted.mark"
    DROPPED_COLUMN = "dropped.mark"
    DROPPED_FIELD = "field.mark"
    VACUUMED_ROW = "vacuumed.mark"


BEFORE_SHARING = {Erased.DELETED_ROW, Erased.DROPPED_COLUMN, Erased.DROPPED_FIELD}
SCHEMA = {"id": pa.int64(), "region": pa.string(), "note": pa.string(), "email": pa.string(), "passport": pa.string()}
SCHEMA |= {"vault": pa.struct({"code": pa.string(), "pin": pa.string()})}
MAPPINGS = {"names": "name", "ids": "id", "unmapped": None}


class _WithNestedStatistics(Modelled):
    """The statistics of this table also have the bounds of the fields in `vault`, as Spark's do."""

    def _statistics(self, rows, columns):
        statistics = json.loads(super()._statistics(rows, columns))
        vaults = [row["vault"] for row in rows if row["vault"]]
        if vaults:
            stored = self._stored["vault"]
            names = {
                own.name: field.name for own, field in zip(stored.type, self.schema.field("vault").type, strict=True)
            }
            for part, bound in ("minValues", min), ("maxValues", max):
                bounds = {own: bound(vault[name] for vault in vaults) for own, name in names.items()}
                statistics[part][stored.name] = bounds
        return json.dumps(statistics)


def erased_table(lake, mapping):
    """Rows are deleted by vector and columns dropped before the first shared version of a marked table.

    The row with `VACUUMED_ROW` is still live. No bound has its marker, since a log keeps its statistics after VACUUM.
    """
    ids = count(1)

    def rows(*notes, region="eu"):
        vault = {"code": "c", "pin": Erased.DROPPED_FIELD.value}
        common = {"region": region, "email": "e@example.com", "passport": Erased.DROPPED_COLUMN.value, "vault": vault}
        return [common | {"id": next(ids), "note": note} for note in notes]

    kept, deleted, vacuumed = Erased.KEPT.value, Erased.DELETED_ROW.value, Erased.VACUUMED_ROW.value
    properties = {"delta.constraints.known": f"passport <> '{Erased.DROPPED_COLUMN.value}'"}
    options = {"mapped": MAPPINGS[mapping], "deletion_vectors": True, "properties": properties}
    table = _WithNestedStatistics(lake, SCHEMA, ["region"], **options)
    # The first three files each have only one thing to hide.
    table.add(
        *table.write(rows(kept, deleted, "updated"), omit=["passport", "vault"]),
        *table.write(rows(kept), omit=["vault"]),
        *table.write(rows(kept), omit=["passport"]),
        *table.write(rows(deleted, "removed")),
        *table.write(rows(kept, deleted, region="us")),
        *table.write(rows(deleted, kept, vacuumed, "zero")),
    )
    table.delete(lambda row: row["note"] == deleted)
    table.drop_fields(passport=None, vault="pin")
    table.append(rows(kept, kept))
    table.update(lambda row: row["note"] == "updated", lambda row: {"note": kept})
    table.delete(lambda row: row["note"] == "removed")
    table.append(rows(kept), rows(kept, region="us"))
    assert table.version == LATEST
    return table


def vacuum(table, *, logged=True):
    """Deletes the data files that a modelled table no longer has, and returns their paths."""

    def record(operation):
        time = commit_time(table.version + 1)
        table.log.commit({"commitInfo": {"inCommitTimestamp": time, "operation": operation}})
        table.snapshots.append(table.snapshots[-1])

    live = {f"{table.location}/{unquote(file.action['add']['path'])}" for file in table.files}
    gone = {path for path in table.lake.paths(f"{table.location}/") if path.endswith(".parquet")} - live
    if logged:
        record("VACUUM START")
    for path in gone:
        table.lake.delete(path)
    if logged:
        record("VACUUM END")
    return gone
