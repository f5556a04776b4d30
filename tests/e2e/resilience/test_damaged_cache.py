"""Whatever is damaged in the cache table or the work bucket is made again, and no answer has other rows."""

import json
import re

import pyarrow as pa
import pytest
import requests

from support.clients.iceberg_rest import new_bucket, via
from support.clients.read_paths import READ_PATHS
from support.faults.damage import of_any_file, zstd_bomb, zstd_frame
from support.faults.parquet_damage import varint
from support.faults.sweep import SETTINGS, Sweep
from support.stack.own_work import OwnWork
from support.tables.handwritten import RollingTable


def packed(plain):
    return zstd_frame(len(plain), [plain])


def unpacked(content):
    return pa.CompressedInputStream(pa.BufferReader(content), "zstd").read()


def cut(content):
    return content[: len(content) // 2]


ANY = {
    "empty": lambda content: b"",
    "cut": cut,
    "a flipped bit": lambda content: list(of_any_file(content).values())[-1],
}
PACKED = ANY | {
    "a web page": lambda content: of_any_file(content)["a web page"],
    "a frame that states 2^63 bytes": lambda content: zstd_frame(2**63, [b"x"]),
    "a frame that states 1 GB": lambda content: zstd_frame(2**30, [b"x"]),
    "a bomb": lambda content: zstd_bomb(),
    "a sound frame of half the value": lambda content: packed(cut(unpacked(content))),
    "a sound frame of huge counts": lambda content: packed(varint(2**62) * 50),
}
FEW = {case: PACKED[case] for case in ("a flipped bit", "a sound frame of huge counts")}


def with_year(field, year):
    return lambda content: re.sub(rf'("{field}":")\d{{4}}'.encode(), rb"\g<1>" + year, content)


GENERATIONS = ANY | {
    "an array": lambda content: json.dumps([json.loads(content)]).encode(),
    # One flipped bit makes this of 1970.
    "a sweep until 9970": with_year("sweeping_until", b"9970"),
}


class DamagedCache:
    """This class damages a table's cache and checks the next read.

    One set of processes fills the cache. Another, which has none of that in memory, meets the damage.
    """

    def __init__(self, server, lake, new_functions, read_path):
        self.server = server
        self.lake = lake
        self.read_path = READ_PATHS[read_path]
        self.work = OwnWork(server, lake, new_functions)
        self.filler = self.work.start(*self.read_path.functions)
        self.sweep = Sweep(lambda: self.work.start(*self.read_path.functions, **SETTINGS))
        self.renew()

    def renew(self):
        self.work.empty()
        self.log = RollingTable(self.lake)
        self.table = self.server.share(self.log.location, self.read_path.options)

    def assert_read(self, functions, retries=0):
        for _ in range(retries + 1):
            if (response := self.read_path.ask(via(self.table, functions))).status_code != 503:
                break
        assert response.ok, f"{response.status_code} {response.text}"
        assert self.read_path.rows(response, self.lake) == (self.log.version, self.log.ids_at(self.log.version))

    def check(self, case, damage, retries=0):
        """The version that was cached is read, and then the next, which is made from it."""
        faults = len(self.sweep.faults)
        self.log.replace_oldest_file()
        self.assert_read(self.filler)
        damage()
        with self.sweep.case(case):
            self.assert_read(self.sweep.functions, retries)
            self.log.replace_oldest_file()
            self.assert_read(self.sweep.functions, retries)
        if len(self.sweep.faults) > faults:
            self.sweep.renew()
            self.renew()

    def check_objects(self, pattern, damages, retries=0):
        def damage(change):
            paths = [path for path in self.work.objects() if re.search(pattern, path) and path not in spoilt]
            assert paths, f"no object matches {pattern}"
            for path in paths:
                self.lake.put(path, change(self.lake.read(path)))
            spoilt.update(path for path in paths if re.search("[0-9a-f]{32}[^/]*$", path))

        spoilt = set()
        for case, change in damages.items():
            self.check(f"{pattern}, {case}", lambda change=change: damage(change), retries)


@pytest.fixture
def damaged(server, lake, new_functions):
    return lambda read_path: DamagedCache(server, lake, new_functions, read_path)


def test_a_damaged_cache_item(damaged):
    def damage(change):
        [head] = [item for item in work.items() if item["sk"]["S"] == "latest"]
        work.dynamodb.put_item(TableName=work.table, Item=head | {"snapshot": {"B": change(head["snapshot"]["B"])}})

    table = damaged("plain")
    work = table.work
    for case, change in PACKED.items():
        table.check(case, lambda change=change: damage(change))
    table.sweep.finish()


def test_damaged_segments(damaged):
    table = damaged("plain")
    table.check_objects("/snapshots/", ANY | {"a bomb": PACKED["a bomb"]})
    table.sweep.finish()


def test_a_damaged_copy_index(damaged):
    table = damaged("restricted")
    table.check_objects("/epoch$", GENERATIONS)
    table.check_objects("-snapshot-", FEW | {"a bomb": PACKED["a bomb"]})
    table.check_objects("/snapshots/", {"cut": cut})
    table.sweep.finish()


def test_a_damaged_conversion_to_iceberg(damaged):
    table = damaged("iceberg")
    table.check_objects("-iceberg$", FEW)
    table.check_objects(r"\.metadata\.json$", {"cut": cut})
    # The conversion that finds a note damaged gives up, and the next one starts afresh.
    for note in ("files", "shards", "entries"):
        table.check_objects(rf"\.{note}-", {"a flipped bit": ANY["a flipped bit"]}, retries=1)
    table.sweep.finish()


def test_a_collection_that_meets_a_damaged_copy_index_deletes_no_copy_that_was_just_offered(catalog, lake):
    def collect():
        event = {"collect_copies_older_than_seconds": 0}
        return requests.post(f"{functions.endpoint}/2015-03-31/functions/worker/invocations", json=event, timeout=60)

    bucket = catalog.settings["HEADGATE_WORK_BUCKET"] = new_bucket(catalog, "work")
    functions = catalog.serve("query-table", "worker")
    read_path = READ_PATHS["restricted"]
    log = RollingTable(lake)
    table = catalog.share(log.location, read_path.options)
    for page in ("/record-", "-snapshot-", "/epoch"):
        log.replace_oldest_file()
        offered = table.query()
        expected = (log.version, log.ids_at(log.version))
        pages = [path for path in lake.paths(f"s3://{bucket}/ledgers/") if page in path]
        assert pages
        for path in pages:
            lake.put(path, cut(lake.read(path)))
        # This one may fail. The next must not, or copies would pile up for ever.
        collect()
        assert read_path.rows(offered, lake) == read_path.rows(table.query(), lake) == expected, page
        assert "errorMessage" not in collect().text, page
        assert read_path.rows(table.query(), lake) == expected, page
    assert "panicked" not in (functions.processes.logs / "worker.log").read_text()
