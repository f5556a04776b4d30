"""The first Iceberg conversion, by the number of columns and of files."""

from bench.results import Target, duration, size, times
from bench.sections.iceberg import COLUMNS, LOAD_TABLE, load, with_files

FILES, NARROW, WIDE = 10_000, 32, 320
MOST = 12


def run(rig):
    for how in rig.both_ways():
        narrow, wide = (_convert(rig, FILES, columns, f"converted{len(how)}")[0] for columns in (NARROW, WIDE))
        rig.keep(f"first conversion with {WIDE} columns{how}", time=wide)
        yield Target(
            f"{FILES:,} files with {WIDE} columns, against {NARROW}{how}",
            f"ten times the columns in at most {MOST} times the time",
            f"{times(wide / narrow)}: {duration(wide)} against {duration(narrow)}",
            wide <= MOST * narrow,
        )
    seconds, workers, memory = _convert(rig, rig.largest, COLUMNS, "converted")
    rig.keep(f"first conversion of {rig.largest} files", time=seconds, memory=memory)
    measured = f"{duration(seconds)} on {workers} workers, the largest with {size(memory)}"
    yield Target(f"{rig.largest:,} files with statistics on {COLUMNS} columns", "it finishes", measured, True)


def _convert(rig, files, columns, prefix):
    table = with_files(rig, files, columns, prefix)
    with rig.with_workers(LOAD_TABLE) as (catalog, workers):
        return load(catalog, workers, table).seconds, workers.count(), workers.peak_memory()
