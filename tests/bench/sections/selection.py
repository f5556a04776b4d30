"""A few files from the largest table."""

from bench.measure import check, side_by_side
from bench.results import BenchError, Target, duration, percent, size, times
from bench.rig import QUERY
from bench.table import SELECTED
from support.stack.internals import in_work_bucket

COLUMNS = 32


def run(rig):
    table, small = rig.table(rig.largest, COLUMNS), rig.table(SELECTED, COLUMNS)
    for how, body in table.selections().items():
        with rig.start(QUERY) as query:
            selected, whole = side_by_side((query.asking(table, body), SELECTED), (query.asking(small), SELECTED))
        rig.record(f"selection {how}", selected)
        rig.record(f"selection {how}, the small table", whole)
        ratio = selected.seconds / whole.seconds
        yield Target(
            f"{SELECTED:,} files selected from {table.files:,} {how}, warm",
            f"at most 3 times the time of a {SELECTED:,}-file table",
            f"{times(ratio)}: {duration(selected.seconds)} against {duration(whole.seconds)}",
            ratio <= 3,
        )

        if not (cached := table.cached_bytes()):
            raise BenchError("The work bucket has no object with the table's id in its key")
        with rig.metered(QUERY) as (query, s3, _):
            check(query.asking(table, body), SELECTED)
        read = sum(length for call, length in s3.answered if in_work_bucket(call))
        measured = f"{percent(read / cached)}: {size(read)} of {size(cached)}"
        yield Target(
            "The same, in a new process", "reads at most 5% of the cached bytes", measured, read <= cached / 20
        )
