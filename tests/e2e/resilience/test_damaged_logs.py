"""A damaged commit, checkpoint or checksum file gives a refusal in words, or the files that the log still names."""

import io
import itertools
import json
from dataclasses import replace
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.clients.answers import files
from support.clients.partner import DELTA
from support.faults.damage import DEEP, gzip_bomb, of_any_file
from support.faults.parquet_damage import of_footer, of_pages, rewritten
from support.faults.sweep import SETTINGS, Sweep
from support.stack.internals import all_but
from support.stack.server import unique
from support.tables.actions import add, field, protocol, protocol_and_metadata, remove_path, struct_of
from support.tables.handwritten import log_of
from support.tables.parquet import FORMS, as_json, checkpoint_files, parquet_bytes

INITIAL_ACTIONS = protocol_and_metadata({"id": "long"}, protocol=protocol("v2Checkpoint"))
INITIAL_ACTIONS[1]["metaData"]["id"] = "the same bytes in every run"
ADDS = [add(f"file{number}", stats='{"numRecords":1}') for number in range(4)]
CHANGE = [remove_path("file0"), add("file4", stats='{"numRecords":1,"minValues":{"id":4}}')]
SOUND = ["file1", "file2", "file3", "file4"]
ABSURD = [-1, 2**31, 2**63 - 1, 2**64 - 1, 10**400, 0.5, "1", None]
NESTED = "[" * DEEP + "]" * DEEP


def commit(version):
    return f"{version:020}.json"


def actions_in(name, content):
    if name.endswith(".json"):
        return [json.loads(line) for line in content.splitlines() if line.strip()]
    return pq.ParquetFile(io.BytesIO(content)).read().to_pylist()


def replay(log):
    """The independent reader. Every file of `log` counts, but for the hints."""
    live = set()
    names = sorted(name for name in log if name[0] != "_" and not name.endswith(".crc"))
    while names:
        name = names.pop(0)
        for action in actions_in(name, log[name]):
            if action.get("sidecar"):
                names.insert(0, f"_sidecars/{action['sidecar']['path']}")
            if action.get("remove") and ".checkpoint." not in name:
                live.discard(action["remove"]["path"])
            if action.get("add"):
                live.add(action["add"]["path"])
    return sorted(map(unquote, live))


class DamagedLogs:
    """This class holds one registered table, whose log each case replaces."""

    def __init__(self, server, lake, new_functions):
        self.server = server
        self.lake = lake
        self.location = log_of(lake)
        self.table = server.share(self.location, "WITH HISTORY")
        self.written = {commit(0): None}
        self.sweep = Sweep(lambda: new_functions(SETTINGS, without=all_but("query-table")))
        self.numbers = itertools.count()

    def more_tables(self, count):
        """Each a location and its table. They are registered at once, which is much quicker."""
        tables = [(log_of(self.lake), replace(self.table, name=unique("table"))) for _ in range(count)]
        script = "CREATE TABLE {0} LOCATION '{1}'; ALTER SHARE {2} ADD TABLE {0};"
        self.server.sql("".join(script.format(table.registered_name, at, table.share) for at, table in tables))
        return tables

    def write(self, log):
        for name in self.written.keys() - log.keys():
            self.lake.delete(f"{self.location}/_delta_log/{name}")
        for name, content in log.items():
            if self.written.get(name) != content:
                self.lake.put(f"{self.location}/_delta_log/{name}", content)
        self.written = log

    def query(self, **body):
        return self.table.via(self.sweep.functions).query(DELTA, **body)

    def names(self, response):
        paths = (unquote(urlsplit(file["url"]).path) for file in files(response))
        return sorted(f"s3:/{path}".removeprefix(f"{self.location}/") for path in paths)

    def ending_anew(self, log):
        """With a last commit that no cached snapshot has seen, so that the whole log is read."""
        return log | {commit(3): as_json([{"commitInfo": {"case": next(self.numbers)}}])}

    def check(self, case, log):
        self.write(log)
        with self.sweep.case(case):
            self.sweep.judge(self.query(), self.names, SOUND, lambda: replay(log))

    def damage(self, log, name, damaged):
        """`None` stands for a missing file."""
        for case, content in damaged.items():
            changed = {own: body for own, body in (log | {name: content}).items() if body is not None}
            self.check(f"{name.lstrip('0')}, {case}", self.ending_anew(changed))

    def finish(self, log):
        self.sweep.finish()
        self.write(self.ending_anew(log))
        assert self.names(self.query()) == replay(log) == SOUND


@pytest.fixture
def logs(server, lake, new_functions):
    return DamagedLogs(server, lake, new_functions)


def with_schema(text):
    return as_json([*CHANGE, {"metaData": INITIAL_ACTIONS[1]["metaData"] | {"schemaString": text}}])


def deep_schema(depth):
    start, _, end = json.dumps(struct_of(field("id", "@"))).partition('"@"')
    return start * depth + '"long"' + end * depth


def damaged_commits():
    def adding(**fields):
        return as_json([CHANGE[0], {"add": CHANGE[1]["add"] | fields}])

    content = as_json(CHANGE)
    return (
        of_any_file(content, flips=10)
        | {f"a size of {str(size)[:20]}": adding(size=size) for size in ABSURD}
        | {
            "cut in the last line": content[:-5],
            "a Parquet file": parquet_bytes(pa.table({"id": [1]})),
            "a gzip bomb": gzip_bomb(),
            "an array": b"[" + content.replace(b"\n", b",", 1) + b"]",
            "a number": b"1\n",
            "no path": adding(path=None),
            "no size": content.replace(b'"size"', b'"sise"'),
            "a path that is no UTF-8": content.replace(b"file4", b"file\xff"),
            "half a surrogate pair": content.replace(b"file4", b"file\\ud800"),
            "a time of 2^63": adding(modificationTime=2**63 - 1),
            "2^64 records": adding(stats=f'{{"numRecords":{2**64 - 1}}}'),
            "deep statistics": adding(stats=f'{{"numRecords":1,"minValues":{NESTED}}}'),
            "deep commit information": content + f'{{"commitInfo":{{"a":{NESTED}}}}}\n'.encode(),
            "a deep unknown action": content + f'{{"other":{NESTED}}}\n'.encode(),
            "a schema of 40 levels": with_schema(deep_schema(40)),
            "a deep schema": with_schema(deep_schema(DEEP)),
            "a cut schema": with_schema(deep_schema(1)[:-9]),
            "a decimal of 2^31 digits": with_schema(json.dumps(struct_of(field("id", f"decimal({2**31},-1)")))),
            "reader version 2^31": content
            + as_json([{"protocol": INITIAL_ACTIONS[0]["protocol"] | {"minReaderVersion": 2**31}}]),
        }
    )


FIRST_COMMITS = {commit(0): as_json(INITIAL_ACTIONS), commit(1): as_json(ADDS)}
COMMITS = FIRST_COMMITS | {commit(2): as_json(CHANGE)}


def test_a_damaged_commit_in_a_log_that_is_read_whole(logs):
    logs.damage(COMMITS, commit(2), damaged_commits())
    logs.damage(COMMITS, commit(0), of_any_file(COMMITS[commit(0)], flips=6))
    logs.finish(COMMITS)
    assert logs.sweep.refusals > 10


def test_a_damaged_commit_after_a_cached_version(logs):
    """Headgate's own parser reads these, and not the kernel's."""
    was_refused = False
    for case, content in damaged_commits().items():
        # After a refusal the cache still holds the version before.
        if not was_refused:
            logs.write(FIRST_COMMITS)
            assert len(logs.names(logs.query())) == len(ADDS)
        refusals = logs.sweep.refusals
        logs.check(case, FIRST_COMMITS | {commit(2): content})
        was_refused = logs.sweep.refusals > refusals
    logs.finish(COMMITS)
    assert logs.sweep.refusals > 10


def checkpointed(form):
    """The commits before the checkpoint are cleaned up, so nothing else names its files."""
    return checkpoint_files(form, 1, INITIAL_ACTIONS, ADDS) | {commit(2): as_json(CHANGE)}


@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_or_missing_file_of_a_checkpoint(logs, form):
    log = checkpointed(form)
    # Of two sidecars, the second.
    for name in list(log)[form.startswith("v2") : -1]:
        logs.damage(log, name, of_any_file(log[name], flips=12 if form == "classic" else 3) | {"missing": None})
    logs.finish(log)
    assert logs.sweep.refusals > 3


def test_a_checkpoint_that_states_what_cannot_be(logs):
    log = checkpointed("multi-part")
    # Its first column is the files' paths.
    name = list(log)[1]
    logs.damage(log, name, of_footer(log[name]) | of_pages(log[name]))
    logs.finish(log | {name: rewritten(log[name])})
    assert logs.sweep.refusals > 3


def test_a_checkpoint_that_misstates_its_sidecars(logs):
    log = checkpointed("v2 json")
    name = list(log)[2]
    *others, last = actions_in(name, log[name])
    changes = [{"sizeInBytes": size} for size in (0, 1, -1, 2**40, 2**63 - 1)]
    changes += [{"path": path} for path in ("", "..", f"../{name}", "%")]
    damaged = {str(change): as_json([*others, {"sidecar": last["sidecar"] | change}]) for change in changes}
    logs.damage(log, name, damaged)
    logs.finish(log)


def test_a_damaged_last_checkpoint_changes_no_answer(logs):
    hint = {"version": 1, "size": 6}
    damaged = of_any_file(json.dumps(hint).encode(), flips=2) | {"deep": NESTED.encode()}
    changes = [{"version": number} for number in (0, 2, 4, *ABSURD)] + [{"parts": 2**32 - 1}, {"size": -1}]
    damaged |= {str(change)[:40]: json.dumps(hint | change).encode() for change in changes}
    log = checkpointed("classic")
    # A process looks at the hint only for a table that it has not seen.
    tables = logs.more_tables(len(damaged))
    for (case, content), (location, table) in zip(damaged.items(), tables, strict=True):
        logs.location, logs.table, logs.written = location, table, {commit(0): None}
        logs.check(case, log | {"_last_checkpoint": content})
    logs.finish(log)
    assert logs.sweep.refusals == 0
