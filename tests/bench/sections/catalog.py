"""`apply` and `doctor` on many tables, against the same commands on one table at a time."""

import json

import yaml

from bench import customers, logs
from bench.files import FIRST_MILLISECOND
from bench.results import BenchError, Target, duration, times
from bench.table import BUCKET

TABLES, IN_TURN = 2000, 100
LEAST = 3


def run(rig):
    with rig.delayed(), rig.with_gateway("list-shares", "query-table", "query-status") as (_, ports):
        in_turn = _measure(rig, ports, "in_turn", IN_TURN, "--parallel", 1)
        together = _measure(rig, ports, "together", TABLES)
    for command, seconds in together.items():
        speed = (in_turn[command] / IN_TURN) / (seconds / TABLES)
        rig.keep(f"{command} on {TABLES} tables", time=seconds)
        yield Target(
            f"`{command}` on {TABLES:,} tables, with delays",
            f"{LEAST} times as fast as one table at a time",
            f"{times(speed)} as fast: {duration(seconds)}, against {duration(in_turn[command])} for {IN_TURN} tables",
            speed >= LEAST,
        )


def _measure(rig, ports, share, count, *options):
    names = [f"t{number}" for number in range(count)]
    data, commit, file = customers.small_file(rig.cache), rig.folder / "commit.json", rig.folder / f"{share}.yaml"
    add = {"path": "data.parquet", "partitionValues": {}, "size": data.stat().st_size, "dataChange": True}
    add |= {"modificationTime": FIRST_MILLISECOND, "stats": customers.statistics(data)}
    commit.write_text(logs.commit_text("WRITE", [*logs.header(customers.COLUMNS), {"add": add}]))
    for path, key in ((data, "data.parquet"), (commit, f"_delta_log/{logs.commit_name(0)}")):
        rig.store(path, BUCKET, [f"{share}/{name}/{key}" for name in names])
    tables = [{"name": f"lake.{share}.{name}", "location": f"s3://{BUCKET}/{share}/{name}"} for name in names]
    shares = [{"name": share, "tables": [{"table": table["name"]} for table in tables]}]
    file.write_text(yaml.safe_dump({"tables": tables, "shares": shares}))

    applying, outcome = rig.timed_command(ports, "apply", file, "--json", *options)
    checking, lines = rig.timed_command(ports, "doctor", share, "--json", *options)
    downloads = sum(json.loads(line)["check"].startswith("download ") for line in lines.splitlines())
    if (added := len(json.loads(outcome)["added_tables"]), downloads) != (count, count):
        raise BenchError(f"Of {count:,} tables, {added:,} were added and {downloads:,} downloaded")
    return {"apply": applying, "doctor": checking}
