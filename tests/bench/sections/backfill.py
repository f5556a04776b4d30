"""A table whose files came in one large JSON commit, with no checkpoint after it."""

from bench.measure import check
from bench.results import MIB, Target, duration, size, times
from bench.rig import QUERY
from bench.table import Table

COLUMNS = 32


def run(rig):
    backfill = Table(rig, rig.compared, COLUMNS, prefix="backfill", is_backfill=True)
    seconds, memory = first_read(rig, backfill)
    usual_seconds, _ = first_read(rig, rig.table(rig.compared, COLUMNS))
    yield Target(
        f"First read of {backfill.files:,} files in one commit of {size(backfill.commit_bytes)}",
        "at most 2 times that of the same files in a checkpoint",
        f"{times(seconds / usual_seconds)}: {duration(seconds)} against {duration(usual_seconds)}",
        seconds <= 2 * usual_seconds,
    )
    yield Target("The same, building the cache", "at most 512 MiB of memory", size(memory), memory <= 512 * MIB)


def first_read(rig, table):
    """The seconds of a new process's query on an empty cache, and its peak memory."""
    table.empty_cache()
    with rig.start(QUERY) as query:
        seconds, memory = check(query.asking(table, gzip=True), table.files).seconds, query.function.peak_memory()
    rig.keep(f"first read of {table.name}", time=seconds, memory=memory)
    return seconds, memory
