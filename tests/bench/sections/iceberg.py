"""`loadTable`: the first conversion, a warm request by the number of files, and the first after an append."""

import json
import os
from functools import partial
from statistics import median

import pyarrow.parquet as pq

from bench import files as generated
from bench.measure import NOISE, Kept, in_turns, repeated
from bench.results import BenchError, Target, duration, percent, times
from bench.table import BUCKET, Table

LOAD_TABLE = "iceberg-load-table"
COLUMNS = 5


def run(rig):
    large, small = (with_files(rig, files, COLUMNS, "iceberg") for files in (rig.compared, 100))

    with rig.with_workers(LOAD_TABLE) as (catalog, workers):
        ask = partial(load, catalog, workers)
        ask(small)
        first = ask(large).seconds
        warm_large, warm_small = in_turns([catalog.asking(table) for table in (large, small)], [ask(large), ask(small)])
        rig.record(f"loadTable, {large.files} files", warm_large)
        rig.record(f"loadTable, {small.files} files", warm_small)
        ratio = warm_large.seconds / warm_small.seconds
        yield Target(
            "Iceberg `loadTable`, warm",
            f"the same time at {large.files:,} files as at {small.files}, within {NOISE:.0%}",
            f"{times(ratio)}: {duration(warm_large.seconds)} against {duration(warm_small.seconds)}",
            ratio <= 1 + NOISE,
        )

        def after_an_append():
            rig.store(_data_file(rig, COLUMNS), BUCKET, [f"{large.name}/{large.append()}"])
            return ask(large).seconds

        appended = median(repeated(after_an_append, most=5))
    rig.keep(f"first conversion of {rig.compared} files", time=first)
    rig.keep("loadTable after an append", time=appended)
    yield Target(
        f"The same, first after an append to {rig.compared:,} files",
        "at most 5% of the first conversion",
        f"{percent(appended / first)}: {duration(appended)} against {duration(first)}",
        appended <= first / 20,
    )


def with_files(rig, files, columns, prefix):
    """A conversion reads each file's footer, so this table has its files."""
    table = Table(rig, files, columns, prefix=prefix, options="WITH HISTORY WITH ICEBERG")
    rig.store(_data_file(rig, columns), BUCKET, [f"{table.name}/{path}" for path in table.paths()])
    os.sync()
    return table


def _data_file(rig, columns):
    path = rig.folder / "one-row.parquet"
    pq.write_table(generated.one_row(columns), path, store_schema=False)
    return path


def load(catalog, workers, table):
    """A reply whose current snapshot is the table's version, with a row for each of its files."""
    body = Kept()
    reply = catalog.asking(table, is_patient=True)(body)
    if reply.status != 200:
        raise BenchError(f"loadTable gave status {reply.status}: {body.text[:300].decode(errors='replace')}")
    workers.settle()
    metadata = json.loads(body.text)["metadata"]
    [summary] = [
        snapshot["summary"]
        for snapshot in metadata["snapshots"]
        if snapshot["snapshot-id"] == metadata["current-snapshot-id"]
    ]
    seen = [int(summary[name]) for name in ("delta-version", "total-data-files", "total-records")]
    if seen != [table.version, table.files, table.files]:
        raise BenchError(f"Expected version {table.version} with {table.files:,} files, but got {summary}")
    return reply
