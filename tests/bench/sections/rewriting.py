"""Rewriting one large file under a row filter and a mask, against DuckDB's COPY of the same query."""

import os
from statistics import median

from bench import customers, duck, turns
from bench.measure import check, repeated
from bench.results import MIB, BenchError, Figures, Target, duration, size, times
from bench.rig import QUERY
from bench.table import BUCKET, WORK_BUCKET

MOST_MEMORY = 1024 * MIB
DUCKDB_KEY = "duckdb/copy.parquet"


def run(rig):
    path = customers.large_file(rig.cache, rig.file_mib)
    table = customers.Customers(rig, "one_large_file", path, 1, restricted=True)
    # A comparison of two builds needs no other engine.
    if turns.is_alternating():
        ours = _summary(repeated(lambda: rewrite(rig, table), most=5, patience=45))
        rig.keep("rewriting one file", time=ours["seconds"], memory=ours["memory"])
        return
    query, target = customers.DUCKDB_QUERY.format(f"s3://{BUCKET}/{table.keys[0]}"), f"s3://{BUCKET}/{DUCKDB_KEY}"

    def in_turn():
        ours = rewrite(rig, table)
        os.sync()
        return ours, duck.copy(rig.ports.s3, query, target)

    ours, theirs = (_summary(runs) for runs in zip(*repeated(in_turn, most=3, patience=45), strict=True))
    [copy] = rig.objects(WORK_BUCKET, "copies/")
    rows = duck.fingerprint(rig.ports.s3, target)
    if (our_rows := duck.fingerprint(rig.ports.s3, f"s3://{WORK_BUCKET}/{copy['Key']}")) != rows:
        raise BenchError(f"The copy's rows and their sum are {our_rows}, but DuckDB's are {rows}")

    speed, source = theirs["seconds"] / ours["seconds"], size(path.stat().st_size)
    yield Target(
        f"Rewriting a file of {source}",
        "at least half the speed of DuckDB's `COPY`",
        f"{times(speed)}: {duration(ours['seconds'])} against {duration(theirs['seconds'])}",
        speed >= 0.5,
    )
    peak = ours["memory"]
    yield Target("The same, in the worker", "at most 1,024 MiB of memory", size(peak), peak <= MOST_MEMORY)
    [their_copy] = rig.objects(BUCKET, DUCKDB_KEY)
    yield Figures(
        "Rewriting",
        ["Engine", "Time", "Runs", "Peak memory", "Written"],
        [
            [engine, duration(summary["seconds"]), summary["runs"], size(summary["memory"]), size(written["Size"])]
            for engine, summary, written in (("Headgate", ours, copy), (f"DuckDB {duck.VERSION}", theirs, their_copy))
        ],
        f"One file of {source}, from which both write the same {rows[0]:,} rows.",
    )


def rewrite(rig, table):
    """The seconds from a query to its answer when there is no copy yet, and the worker's peak memory."""
    rig.delete(WORK_BUCKET, "ledgers/")
    rig.delete(WORK_BUCKET, "copies/")
    os.sync()
    with rig.with_workers(QUERY) as (query, workers):
        seconds = check(query.asking(table, is_patient=True), table.files).seconds
        workers.settle()
        return seconds, workers.peak_memory()


def _summary(runs):
    seconds, memory = zip(*runs, strict=True)
    return {"seconds": median(seconds), "memory": max(memory), "runs": len(runs)}
