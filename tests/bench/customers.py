"""Tables of real Parquet files, and a policy on them: a row filter that keeps half the rows, and a mask."""

import json
import uuid
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench import logs
from bench.files import DAY_MILLISECONDS, FIRST_MILLISECOND, characters, joined, uuids
from bench.results import MIB, progress
from bench.table import BUCKET, Shared

# Change it with anything that changes the rows.
EDITION = 1
ROW_GROUP_ROWS = 1_000_000
COLUMNS = {
    "id": "long",
    "region": "string",
    "email": "string",
    "account": "string",
    "tier": "string",
    "visits": "integer",
    "balance": "double",
    "seen_at": "timestamp",
}

FUNCTIONS = """
CREATE OR REPLACE FUNCTION lake.security.own_region(r STRING) RETURN r = current_recipient('region');
CREATE OR REPLACE FUNCTION lake.security.short_email(email STRING)
  RETURN CONCAT(LEFT(email, 2), '***@', SPLIT(email, '@')[1]);
ALTER RECIPIENT acme SET PROPERTIES ('region' = 'eu')
"""
# The same in DuckDB, over the file `{}`.
DUCKDB_MASK = """
SELECT * REPLACE (left(email, 2) || '***@' || split_part(email, '@', 2) AS email) FROM read_parquet('{}')
"""
DUCKDB_QUERY = f"{DUCKDB_MASK} WHERE region = 'eu'"


class Customers(Shared):
    """`files` times the Parquet file at `path`."""

    def __init__(self, rig, name, path, files, *, restricted):
        super().__init__(rig, name, logs.commit_text("CREATE TABLE", logs.header(COLUMNS)))
        self.files, self.keys, self._path = 0, [], path
        self.append(files)
        if restricted:
            self.mask()
            rig.sql(f"ALTER TABLE {self.registered_name} SET ROW FILTER lake.security.own_region ON (region)")

    def mask(self):
        self.rig.sql(
            f"{FUNCTIONS}; ALTER TABLE {self.registered_name} ALTER COLUMN email SET MASK lake.security.short_email"
        )

    def append(self, files):
        names = [f"part-00000-{uuid.uuid4()}.c000.snappy.parquet" for _ in range(files)]
        keys = [f"{self.name}/{name}" for name in names]
        self.rig.store(self._path, BUCKET, keys)
        add = {"partitionValues": {}, "size": self._path.stat().st_size, "modificationTime": FIRST_MILLISECOND}
        add |= {"dataChange": True, "stats": statistics(self._path)}
        self.write_commit("WRITE", [{"add": add | {"path": name}} for name in names])
        self.files += files
        self.keys += keys


def large_file(cache, mebibytes, regions=None):
    """Its last row group passes that size. It has that many regions of equal size, or else three."""
    rows = min(ROW_GROUP_ROWS, mebibytes * 1000)
    return _generated(cache, f"{mebibytes}-mib-{regions or 3}-regions", rows, mebibytes * MIB, regions)


def small_file(cache, rows=200):
    return _generated(cache, f"{rows}-rows", rows, 0)


def _generated(cache, name, group_rows, least_bytes, regions=None):
    path = cache / f"customers-{EDITION}" / f"{name}.parquet"
    if not path.exists():
        progress(f"Generating {path.name}, once")
        path.parent.mkdir(parents=True, exist_ok=True)
        random, unfinished = np.random.default_rng(0), path.with_suffix(".part")
        with pq.ParquetWriter(unfinished, _rows(random, 0, 1).schema, store_schema=False) as writer:
            for first in count(0, group_rows):
                writer.write_table(_rows(random, first, group_rows, regions), row_group_size=group_rows)
                if unfinished.stat().st_size >= least_bytes:
                    break
        unfinished.rename(path)
    return path


def _rows(random, first, rows, regions=None):
    def one_of(*words):
        return pc.take(pa.array(words), random.integers(0, len(words), rows))

    people = characters(ord("a") + random.integers(0, 26, (rows, 12), dtype=np.uint8))
    times = (FIRST_MILLISECOND + random.integers(0, 1000 * DAY_MILLISECONDS, rows)) * 1000
    columns = [
        np.arange(first, first + rows),
        one_of(*(f"region_{number}" for number in range(regions))) if regions else one_of("eu", "eu", "us", "apac"),
        joined(people, "@", one_of(*(f"firm-{number}.example" for number in range(100)))),
        uuids(random, rows),
        one_of("free", "team", "business"),
        random.integers(0, 10_000, rows, dtype=np.int32),
        random.integers(0, 10**7, rows) / 100,
        pa.array(times, pa.timestamp("us", "UTC")),
    ]
    return pa.table(columns, list(COLUMNS))


def statistics(path):
    """For the columns that a copy has them for, so that both responses are about as long."""
    footer = pq.read_metadata(path)
    groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
    lows, highs = {}, {}
    for index, (name, kind) in enumerate(COLUMNS.items()):
        if kind != "double":
            lows[name] = min(group.column(index).statistics.min for group in groups)
            highs[name] = max(group.column(index).statistics.max for group in groups)
    nulls = dict.fromkeys(COLUMNS, 0)
    counts = {"numRecords": footer.num_rows, "minValues": lows, "maxValues": highs, "nullCount": nulls}
    return json.dumps(counts, separators=(",", ":"), default=lambda time: f"{time:%FT%T.%f}"[:-3] + "Z")
