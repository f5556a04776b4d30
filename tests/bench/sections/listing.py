"""A whole listing against the baseline and the reference server."""

import os

from bench import reference, turns
from bench.events import gateway_event
from bench.measure import timing, warm
from bench.results import BenchError, Chart, Figures, Headline, Note, Target, duration, progress, size, times
from bench.rig import QUERY
from bench.scenarios import cold_query, warm_listing
from bench.wire import Discard
from local.settings import StackError

COLUMNS = 5
WARMED = "Reference server, warmed up"
FIRST = "Reference server, first request"


def run(rig):
    tables = [rig.table(files, COLUMNS) for files in rig.compared_sizes]
    rows = {
        "Headgate": {table.files: warm_listing(rig, table.files, COLUMNS) for table in tables},
        "Headgate, gzip": {table.files: warm_listing(rig, table.files, COLUMNS, gzip=True) for table in tables},
        "Headgate, empty cache": {table.files: cold_query(rig, table, table.files) for table in tables},
    }
    # A comparison of two builds needs no other server.
    if turns.is_alternating():
        return
    rows["Baseline"] = _baseline(rig, tables, gzip=False)
    rows["Baseline, gzip"] = _baseline(rig, tables, gzip=True)
    try:
        jars, origin = reference.classpath(rig)
        rows |= _reference(rig, jars, tables)
        yield Note(f"The reference server ran from {origin}.")
    except (BenchError, StackError, OSError) as error:
        progress(f"The reference server was not measured. {error}")
        yield Note("The reference server was not measured.")

    seconds = {server: timings[rig.compared].seconds for server, timings in rows.items()}
    yield from _targets(f"{rig.compared:,} files", seconds)
    ours, theirs = seconds["Headgate, gzip"], seconds["Baseline, gzip"]
    yield Headline(
        f"On {len(os.sched_getaffinity(0))} cores it lists {rig.compared:,} files in {duration(ours)} with gzip, which "
        f"clients request by default. That is {times(theirs / ours)} the speed of a Delta kernel scan with the AWS "
        "SDK's presigner and the same compression."
    )
    yield Chart("listing", f"Time to list {rig.compared:,} files with statistics on {COLUMNS} columns", seconds)
    yield Figures(
        "A whole listing",
        ["Server", *(f"{table.files:,} files" for table in tables), f"Response at {rig.compared:,}"],
        [
            [server]
            + [duration(timings[table.files].seconds) if table.files in timings else "" for table in tables]
            + [size(timings[rig.compared].size)]
            for server, timings in rows.items()
        ],
        f"The tables have statistics on {COLUMNS} columns, and the responses have no limit on their size.",
    )


def _targets(files, seconds):
    ours, cold = seconds["Headgate"], seconds["Headgate, empty cache"]
    for other, row, least in (("the reference server", WARMED, 10), ("the baseline", "Baseline", 20)):
        measured, met = f"{duration(ours)} ({duration(seconds['Headgate, gzip'])} with gzip)", None
        if row in seconds:
            measured = f"{times(seconds[row] / ours)}: {measured} against {duration(seconds[row])}"
            met = seconds[row] / ours >= least
        yield Target(f"Warm listing of {files}", f"{least} times {other}'s speed", measured, met)
    measured, met = duration(cold), None
    if FIRST in seconds:
        measured, met = f"{measured} against {duration(seconds[FIRST])}", cold <= seconds[FIRST]
    yield Target("The same with an empty cache", "no slower than the reference server's first request", measured, met)


def _baseline(rig, tables, gzip):
    headers = {"Accept-Encoding": "gzip, deflate" if gzip else "identity"}
    with rig.start("bench-baseline") as baseline:

        def asking(table):
            event = gateway_event(QUERY, table.path_names, headers, {"location": table.location})
            return lambda sink: baseline.function.invoke(event, sink)

        timings = _each(rig, "baseline, gzip" if gzip else "baseline", asking, tables)
    if gzip and any(timing.size >= timing.plain_size for timing in timings.values()):
        raise BenchError("The baseline did not compress its response. Build bench-baseline again.")
    return timings


def _reference(rig, jars, tables):
    largest = tables[-1]
    with reference.running(rig, jars, tables) as asking:
        first = asking(largest)(Discard())
        # The largest goes first: its requests give the JVM's compiler the most to work on.
        warmed = _each(rig, "reference", asking, reversed(tables))
        first = timing([first], warmed[largest.files])
    return {WARMED: warmed, FIRST: {largest.files: rig.record(f"reference, {largest.files} files, first", first)}}


def _each(rig, server, asking, tables):
    return {
        table.files: rig.record(f"{server}, {table.files} files", warm(asking(table), table.files)) for table in tables
    }
