"""The largest table in one response, within Lambda's limits."""

from bench import client
from bench.measure import Tally, check
from bench.results import MIB, Target, duration, size
from bench.rig import QUERY

COLUMNS = 32


def run(rig):
    table = rig.table(rig.largest, COLUMNS)
    subject = f"{table.files:,} files, {COLUMNS} statistics columns"
    table.empty_cache()
    tally = Tally()
    with rig.start(QUERY) as query:
        reply = check(query.asking(table, gzip=True), table.files, tally)
        building = query.function.peak_memory()
    rig.keep("building the cache", time=reply.seconds, memory=building)
    measured = (
        f"{size(reply.size)} with gzip, column statistics {'kept' if tally.has_column_statistics() else 'left out'}"
    )
    yield Target(subject, "one whole response under 200 MiB", measured, reply.size < 200 * MIB)
    yield Target("The same, building the cache", "at most 512 MiB of memory", size(building), building <= 512 * MIB)

    with rig.start(QUERY) as query:
        listed, seconds = client.list_files(rig, query, table)
        serving = query.function.peak_memory()
    rig.keep("serving the Python client", time=seconds, memory=serving)
    yield Target(
        "The same, a new process on a built cache", "at most 512 MiB of memory", size(serving), serving <= 512 * MIB
    )
    measured = f"{listed:,} distinct files in {duration(seconds)}"
    yield Target("The same, in the Python client", "read by `list_files_in_table`", measured, listed == table.files)
