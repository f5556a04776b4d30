"""Warming many recipients, each with its own value in one row filter, against warming one."""

import os
from statistics import median

from bench import customers, duck
from bench.measure import repeated
from bench.results import BenchError, Target, duration, size, times
from bench.table import WORK_BUCKET
from bench.workers import WORKER

RECIPIENTS, FILES = 20, 8
MOST = 4


def run(rig):
    path = customers.large_file(rig.cache, rig.file_mib // FILES, regions=RECIPIENTS)
    table = customers.Customers(rig, "by_region", path, FILES, restricted=False)
    names = [f"region_{number}" for number in range(RECIPIENTS)]
    script = [
        f"ALTER SHARE bench REMOVE TABLE generated.{table.name}; CREATE SHARE regions",
        "CREATE FUNCTION lake.security.of_region(r STRING) RETURN r = current_recipient('region')",
        f"ALTER TABLE {table.registered_name} SET ROW FILTER lake.security.of_region ON (region)",
        f"ALTER SHARE regions ADD TABLE {table.registered_name}",
        *(f"CREATE RECIPIENT {name} PROPERTIES ('region' = '{name}')" for name in names),
        *(f"GRANT SELECT ON SHARE regions TO RECIPIENT {name}" for name in names),
    ]
    rig.sql(";".join(script))
    subject = f"{RECIPIENTS} recipients of {FILES} files with {size(FILES * path.stat().st_size)}, warmed together"
    for how in rig.both_ways():
        runs = repeated(lambda: (*_warm(rig, names[0]), *_warm(rig)), 3, patience=30)
        one, _, together, reads = map(median, zip(*runs, strict=True))
        rig.keep(f"warming {RECIPIENTS} recipients{how}", time=together)
        yield Target(
            f"{subject}{how}",
            f"each file is read once, in at most {MOST} times one recipient's time",
            f"{times(together / one)}: {duration(together)} against {duration(one)}; {reads:.0f} files read",
            together <= MOST * one and reads == FILES,
        )
    count, total = duck.fingerprint(rig.ports.s3, path)
    if (rows := duck.fingerprint(rig.ports.s3, f"s3://{WORK_BUCKET}/copies/*/*")) != (FILES * count, FILES * total):
        raise BenchError(f"The copies' rows and their sum are {rows}, and not {FILES} times {count, total}")
    rig.sql(f"DROP TABLE {table.registered_name}")


def _warm(rig, recipient=None):
    """The seconds that `headgate warm` takes when there is no copy yet, and the files that the workers read."""

    def reads():
        log = rig.log_folder / f"{WORKER}.log"
        return log.read_text().count("a file was rewritten")

    rig.delete(WORK_BUCKET, "ledgers/")
    rig.delete(WORK_BUCKET, "copies/")
    os.sync()
    with rig.with_gateway() as (gateway, ports):
        gateway.warm()
        before = reads()
        seconds, _ = rig.timed_command(ports, "warm", *filter(None, [recipient]))
        gateway.settle()
    return seconds, reads() - before
