"""A mask over many small files, against DuckDB's COPY of the same query."""

from statistics import median

from bench import customers, duck
from bench.measure import repeated
from bench.results import BenchError, Target, duration, times
from bench.sections.rewriting import DUCKDB_KEY, rewrite
from bench.table import BUCKET, WORK_BUCKET

FILES, ROWS = 2000, 1000
MOST = 1.5


def run(rig):
    table = customers.Customers(rig, "many_small_files", customers.small_file(rig.cache, ROWS), FILES, restricted=False)
    table.mask()
    query = customers.DUCKDB_MASK.format(f"s3://{BUCKET}/{table.name}/*.parquet")
    target = f"s3://{BUCKET}/{DUCKDB_KEY}"
    for how in rig.both_ways():
        runs = repeated(lambda: (rewrite(rig, table)[0], duck.copy(rig.reached.s3, query, target)[0]), 3, patience=25)
        ours, theirs = map(median, zip(*runs, strict=True))
        rig.keep(f"a mask over {FILES} files{how}", time=ours)
        yield Target(
            f"A mask over {FILES:,} files of {ROWS:,} rows{how}",
            f"at most {MOST} times DuckDB's `COPY`",
            f"{times(ours / theirs)}: {duration(ours)} against {duration(theirs)}",
            ours <= MOST * theirs,
        )
    rows = [duck.fingerprint(rig.ports.s3, path) for path in (f"s3://{WORK_BUCKET}/copies/*/*.parquet", target)]
    if rows[0] != rows[1]:
        raise BenchError(f"The copies' rows and their sum are {rows[0]}, but DuckDB's are {rows[1]}")
