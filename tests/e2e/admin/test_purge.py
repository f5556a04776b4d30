"""`headgate purge` deletes all that was derived from one table and nothing else, and the table is then served anew."""

import json
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.clients.answers import files, read_file
from support.clients.iceberg_rest import ask, body, data_files, new_bucket
from support.stack.internals import eventually, records
from support.stack.operations import deployed
from support.stack.policies import full_name, share_view
from support.stack.server import unique
from support.tables.actions import inline_deletion_vector, protocol, stats
from support.tables.handwritten import Handwritten

COUNTS = ("copies", "iceberg_files", "listings", "cache_entries")


@pytest.fixture(scope="module")
def own(server, tmp_path_factory):
    settings = {"HEADGATE_WORK_BUCKET": new_bucket(server, "work"), "HEADGATE_SEGMENT_FILES": "2"}
    functions = ("query-table", "iceberg-load-table", "worker")
    with deployed(server, tmp_path_factory.mktemp("purge"), *functions, **settings) as running:
        running.names["CacheTable"] = server.names["CacheTable"]
        yield running


class MarkedTable:
    """A marked table has a text of its own in its rows and statistics, and has been read by every route."""

    def __init__(self, own, lake):
        self.own = own
        self.lake = lake
        self.marker = unique("marker")
        log = Handwritten(lake, {"note": "string"}, protocol=protocol("deletionVectors"))
        fields = {"stats": stats(2, note=(self.marker, self.marker, 0)), "deletionVector": inline_deletion_vector(1)}
        self.location = log.commit(*(log.file({"note": [self.marker] * 2}, **fields) for _ in range(3))).location
        self.table = own.share(self.location, "WITH ICEBERG")
        [registered] = own.items("CatalogTable", pk="table", sk=self.table.registered_name)
        self.id = registered["id"]["S"]
        self.view = share_view(own, self.table, f"SELECT note FROM {self.table.registered_name}")
        self.assert_served()

    def assert_served(self):
        for shared in (self.table, self.view):
            assert [note for file in files(shared.query()) for note in notes_in(read_file(file))] == [self.marker] * 3
        copies = data_files(self.lake, body(ask(self.table)))
        assert [notes_in(parquet_table(self.lake.read(path))) for path in copies] == [[self.marker]] * 3

    def export(self):
        printed = self.own.output("iceberg", "location", self.table.partner.name, full_name(self.table), "--json")
        return json.loads(printed)["pointer"]

    def cache_items(self):
        return [
            item
            for item in self.own.items("CacheTable", pk=self.id)
            if item["pk"]["S"].startswith(("snapshot#", "survey#"))
        ]

    def places(self):
        """The folders of the work bucket in which the marker is found, and "cache table" if it is found there."""
        found = {path.split("/")[3] for path, content in stored(self.own, self.lake).items() if self.is_in(content)}
        values = (value for item in self.cache_items() for value in item.values())
        return found | {"cache table" for value in values if self.is_in(value.get("B") or str(value).encode())}

    def is_in(self, content):
        return self.marker.encode() in content + decoded(content)


def notes_in(table):
    return table["note"].to_pylist()


def parquet_table(content):
    return pq.read_table(pa.BufferReader(content))


def decoded(content):
    """The rows of a Parquet file, or else whatever the Zstandard frames in the content hold."""
    if content.startswith(b"PAR1"):
        return str(parquet_table(content).to_pylist()).encode()
    magic, found = b"\x28\xb5\x2f\xfd", b""
    for start in (index for index in range(len(content)) if content.startswith(magic, index)):
        with suppress(OSError), pa.CompressedInputStream(pa.BufferReader(content[start:]), "zstd") as stream:
            while byte := stream.read(1):
                found += byte
    return found


def stored(own, lake):
    return {path: lake.read(path) for path in lake.paths(f"s3://{own.settings['HEADGATE_WORK_BUCKET']}/")}


def purge(own, table):
    [row] = json.loads(own.output("purge", table.registered_name, "--json"))
    assert (row["table"], row["result"]) == (table.registered_name, "purged")
    return row


def test_everything_of_the_table_goes_and_is_counted_and_another_table_is_untouched(own, lake):
    other = MarkedTable(own, lake)
    others, others_items = stored(own, lake), other.cache_items()
    marked = MarkedTable(own, lake)
    assert marked.places() >= {"copies", "iceberg", "snapshots"}
    entries, source = len(stored(own, lake)) + len(marked.cache_items()), lake.paths(marked.location)

    row = purge(own, marked.table)
    assert (marked.places(), marked.cache_items()) == (set(), [])
    assert (stored(own, lake), other.cache_items(), lake.paths(marked.location)) == (others, others_items, source)
    assert all(row[count] > 0 for count in COUNTS) and row["copies"] == 4
    # Only the pointer to the current generation of each of the three folders is not counted.
    assert sum(row[count] for count in COUNTS) + 3 == entries - len(others)
    [record] = records(own, "AuditTable", action="purgeTable", statement=marked.table.name)
    assert (record["outcome"], record["table"], bool(record["operator"])) == ("success", marked.table.name, True)

    assert [purge(own, marked.table)[count] for count in COUNTS] == [0] * 4
    marked.assert_served()
    other.assert_served()


def test_the_pointer_of_an_export_comes_back_with_no_request(own, lake):
    marked = MarkedTable(own, lake)
    pointer = marked.export()
    before = lake.read(pointer)
    purge(own, marked.table)
    eventually(lambda: lake.paths(pointer), seconds=120)
    assert lake.read(pointer) != before
    copies = data_files(lake, {"metadata": json.loads(lake.read(pointer))})
    assert [notes_in(parquet_table(lake.read(path))) for path in copies] == [[marked.marker]] * 3


def test_a_dropped_table_is_purged_once_and_is_then_unknown(own, lake):
    marked = MarkedTable(own, lake)
    name, view = marked.table.registered_name, marked.view.registered_name
    assert marked.places() and "is a view" in own.cli("purge", view).stderr
    own.sql(f"DROP SHARE {marked.table.share}; DROP VIEW {view}; DROP TABLE {name}")
    assert "purged" in own.output("purge", name)
    assert (marked.places(), marked.cache_items()) == (set(), [])

    # A name of which nothing is known deletes nothing, not even a folder that has no owner.
    ownerless = f"s3://{own.settings['HEADGATE_WORK_BUCKET']}/copies/{'0' * 32}/left.parquet"
    lake.put(ownerless, b"left")
    done = own.cli("purge", name)
    assert (done.returncode, done.stdout) == (1, "") and f"there is no table {name}" in done.stderr
    assert lake.paths(ownerless)
    lake.delete(ownerless)
    outcomes = [record["outcome"] for record in records(own, "AuditTable", action="purgeTable", statement=name)]
    assert sorted(outcomes) == ["failed", "success"]
