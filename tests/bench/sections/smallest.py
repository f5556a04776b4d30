"""The largest inputs in functions of the smallest size that the template allows."""

from bench import customers
from bench.results import MIB, Target, size
from bench.sections.backfill import COLUMNS, first_read
from bench.sections.rewriting import rewrite
from bench.table import Table

MEGABYTES = 512


def run(rig):
    largest = rig.table(rig.largest, COLUMNS)
    backfill = Table(rig, rig.compared, COLUMNS, prefix="smallest_backfill", is_backfill=True)
    path = customers.large_file(rig.cache, rig.file_mib)
    restricted = customers.Customers(rig, "smallest_large_file", path, 1, restricted=True)
    with rig.with_memory(MEGABYTES):
        peaks = {
            f"the first read of {largest.files:,} files": first_read(rig, largest)[1],
            f"the first read of a commit of {size(backfill.commit_bytes)}": first_read(rig, backfill)[1],
            f"rewriting a file of {size(path.stat().st_size)}": rewrite(rig, restricted)[1],
        }
    for work, peak in peaks.items():
        yield Target(f"With {MEGABYTES} MB, {work}", "at most that much memory", size(peak), peak <= MEGABYTES * MIB)
