"""The first read of the largest table, against a bare scan of its log."""

from statistics import median

from bench.events import gateway_event
from bench.measure import Kept, check, repeated
from bench.results import BenchError, Target, duration, times
from bench.rig import QUERY
from bench.table import SELECTED

COLUMNS = 32


def run(rig):
    table = rig.table(rig.largest, COLUMNS)
    for how in rig.both_ways():
        runs = repeated(lambda: (_scan(rig, table), _build(rig, table), _metadata(rig, table)), 3, patience=30)
        scan, built, metadata = map(median, zip(*runs, strict=True))
        for measure, seconds, most in (("Building the cache", built, 2), ("The first `/metadata`", metadata, 1.2)):
            rig.keep(f"{measure}{how}", time=seconds)
            yield Target(
                f"{measure} of {table.files:,} files with {COLUMNS} statistics columns{how}",
                f"at most {most} times a bare scan",
                f"{times(seconds / scan)}: {duration(seconds)} against {duration(scan)}",
                seconds <= most * scan,
            )


def _build(rig, table):
    table.empty_cache()
    with rig.start(QUERY) as query:
        return check(query.asking(table, table.selections()["by partition"]), SELECTED).seconds


def _scan(rig, table):
    body = Kept()
    with rig.start("bench-baseline") as baseline:
        event = gateway_event(QUERY, table.path_names, {}, {"location": table.location, "scanOnly": True})
        seconds = baseline.function.invoke(event, body).seconds
    if int(body.text) != table.files:
        raise BenchError(f"The scan found {int(body.text):,} files")
    return seconds


def _metadata(rig, table):
    """No worker takes up the job that this leaves, so that the cache stays empty."""
    table.empty_cache()
    body = Kept()
    with rig.start("table-metadata") as metadata:
        reply = metadata.asking(table)(body)
    if f'"numFiles":{table.files}'.encode() not in body.text:
        raise BenchError(f"The metadata does not count {table.files:,} files: {body.text[-300:]}")
    return reply.seconds
