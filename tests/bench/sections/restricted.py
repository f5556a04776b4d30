"""A table under a row filter and a mask: a warm query against one without them, and the work after a commit."""

from bench import customers
from bench.measure import check, side_by_side
from bench.results import BenchError, Target, duration, times
from bench.rig import QUERY
from bench.table import WORK_BUCKET
from bench.workers import WORKER

# The smaller shows what a policy adds to every request; the larger fans out over several workers.
SIZES = [100, 1000]


def run(rig):
    path = customers.small_file(rig.cache)
    with rig.with_workers(QUERY) as (query, workers):
        for files in SIZES:
            table = customers.Customers(rig, f"restricted_{files}", path, files, restricted=True)
            whole = customers.Customers(rig, f"unrestricted_{files}", path, files, restricted=False)
            if (made := _first_query(rig, query, workers, table)[1:]) != (files, files):
                raise BenchError(f"Expected {files:,} rewrites and copies, but counted {made}")
            with_policy, without = side_by_side((query.asking(table), files), (query.asking(whole), files))
            rig.record(f"restricted, {files} files", with_policy)
            rig.record(f"unrestricted, {files} files", without)
            ratio = with_policy.seconds / without.seconds
            yield Target(
                f"Warm query of {files:,} files under a row filter and a mask",
                "at most 1.5 times the time without them",
                f"{times(ratio)}: {duration(with_policy.seconds)} against {duration(without.seconds)}",
                ratio <= 1.5,
            )

        table.append(1)
        seconds, rewrites, copies = _first_query(rig, query, workers, table)
    rig.keep("first query after a commit of one file", time=seconds)
    yield Target(
        "The same, first after a commit of one file",
        "rewrites one file",
        f"files rewritten {rewrites}, new copies {copies}; answered in {duration(seconds)}",
        (rewrites, copies) == (1, 1),
    )


def _first_query(rig, query, workers, table):
    """Its seconds, the rewrites in the workers' log, and the new objects among the copies."""

    def counts():
        rewrites = (rig.log_folder / f"{WORKER}.log").read_text().count("a file was rewritten")
        return rewrites, len(rig.objects(WORK_BUCKET, "copies/"))

    before = counts()
    seconds = check(query.asking(table, is_patient=True), table.files).seconds
    workers.settle()
    return seconds, *(now - then for now, then in zip(counts(), before, strict=True))
