"""After a random history of writes, every way to a version gives its files, and the change feed gives the table."""

import json
from collections import Counter
from itertools import count
from random import Random
from urllib.parse import unquote, urlsplit

import delta_sharing
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from support.clients.answers import AS_SPARK
from support.clients.partner import DELTA, lines
from support.stack.internals import all_but
from support.tables.actions import add, protocol_and_metadata
from support.tables.lake import read_directly, rows

SEGMENTS = {"one list": {}, "small segments": {"HEADGATE_SEGMENT_FILES": "3"}}
REGIONS = ["EMEA", "APAC", "a b%", "Zürich", None]


class Writer:
    """A writer makes random writes with `deltalake`."""

    def __init__(self, random, lake, adds_columns=True):
        self.random = random
        self.adds_columns = adds_columns
        self.ids = count()
        self.extra_columns = []
        feed = {"delta.enableChangeDataFeed": "true"}
        self.location = lake.create(self.orders(), partition_by=["region"], configuration=feed)

    def orders(self, ids=()):
        ids = [*ids, *(next(self.ids) for _ in range(self.random.randint(2, 8)))]
        columns = {"id": ids, "region": pa.array(self.random.choices(REGIONS, k=len(ids)), pa.string())}
        numbers = {name: [self.random.randrange(99) for _ in ids] for name in ["amount", *self.extra_columns]}
        return pa.table(columns | numbers)

    def write(self):
        table = DeltaTable(self.location)
        some = f"id % 4 = {self.random.randrange(4)}"
        kinds = {"append": 6, "delete": 2, "update": 2, "merge": 2, "drop a partition": 1, "overwrite": 1}
        kinds |= {"compact": 1, "add a column": 1, "set a property": 1, "restore": 1}
        match self.random.choices(list(kinds), list(kinds.values()))[0]:
            case "append":
                write_deltalake(table, self.orders(), mode="append", schema_mode="merge")
            case "delete":
                table.delete(some)
            case "update":
                table.update({"amount": "amount + 100"}, predicate=some)
            case "merge":
                source = self.orders(self.random.sample(range(next(self.ids)), 2))
                merge = table.merge(source, "t.id = s.id", "s", "t")
                merge.when_matched_update_all().when_not_matched_insert_all().execute()
            case "drop a partition":
                table.delete("region = 'EMEA'")
            case "overwrite":
                write_deltalake(table, self.orders(), mode="overwrite", schema_mode="merge")
            case "compact":
                table.optimize.compact()
            case "add a column" if self.adds_columns:
                self.extra_columns.append(f"extra_{len(self.extra_columns)}")
                write_deltalake(table, self.orders(), mode="append", schema_mode="merge")
            case "set a property":
                table.alter.set_table_properties({"delta.checkpointInterval": str(self.random.randint(3, 9))})
            # A restore that takes a column away would end the change feed.
            case "restore" if table.version() > 0 and not self.extra_columns:
                table.restore(table.version() - 1)
        if self.random.random() < 0.15:
            DeltaTable(self.location).create_checkpoint()


def snapshot(table, **body):
    """A whole answer, less what differs from one request to the next and between a commit and a checkpoint."""
    response = table.query(DELTA | AS_SPARK, **body)
    protocol, metadata, *files = lines(response)
    adds = [line["file"]["deltaSingleAction"]["add"] | {"id": line["file"]["id"]} for line in files]
    for file in adds:
        file["path"] = f"s3:/{unquote(urlsplit(file['path']).path)}"
        file["stats"] = json.loads(file["stats"])
    metadata["metaData"].pop("version", None)
    assert metadata["metaData"]["numFiles"] == len(adds)
    assert metadata["metaData"]["size"] == sum(file["size"] for file in adds)
    return {"version": int(response.headers["delta-table-version"]), **protocol, **metadata, "files": adds}


def ways_taken(server):
    entries = (entry.get("fields", entry) for entry in server.logs("query-table"))
    return Counter(entry["cache"] for entry in entries if "cache" in entry)


def assert_files_are_those_of_deltalake(answer, location):
    logged = pa.table(DeltaTable(location, answer["version"]).get_add_actions(flatten=True)).to_pylist()
    assert Counter(
        (file["path"], file["size"], file["stats"]["numRecords"], file["partitionValues"]["region"])
        for file in answer["files"]
    ) == Counter(
        (f"{location}/{unquote(file['path'])}", file["size_bytes"], file["num_records"], file["partition.region"])
        for file in logged
    )


@pytest.mark.parametrize("segments", SEGMENTS)
def test_the_cached_snapshot_of_each_version_equals_a_cold_read(server, lake, new_functions, segments):
    random = Random(f"snapshots, {segments}")
    writer = Writer(random, lake)
    warm = new_functions(SEGMENTS[segments], without=all_but("query-table"))
    table = server.share(writer.location, "WITH HISTORY").via(warm)
    followed = [snapshot(table)]
    for _ in range(20):
        writer.write()
        # Some requests find a tail of several commits.
        if random.random() < 0.75:
            followed.append(snapshot(table))
            assert followed[-1]["version"] == DeltaTable(writer.location).version()
    assert ways_taken(warm)["advanced"] >= 6

    versions = list(range(DeltaTable(writer.location).version() + 1))
    travelled = {version: snapshot(table, version=version) for version in random.sample(versions, len(versions))}
    for answer in followed:
        assert answer == travelled[answer["version"]]

    # The cache moves only forward, so going back through the versions of a new registration reads each one cold.
    server.sql(f"DROP SHARE {table.share}; DROP TABLE {table.registered_name}")
    fresh = server.share(writer.location, "WITH HISTORY").via(warm)
    before = ways_taken(warm)
    for version in reversed(versions):
        assert snapshot(fresh, version=version) == travelled[version]
        assert_files_are_those_of_deltalake(travelled[version], writer.location)
    assert ways_taken(warm) - before == {"cold": len(versions)}


@pytest.mark.parametrize("segments", SEGMENTS)
def test_files_that_leave_return_and_change_their_vectors_are_followed(server, lake, new_functions, segments):
    """`deltalake` writes no deletion vectors, so this log is written by hand and the test keeps its own list."""
    random = Random(f"vectors, {segments}")
    location = lake.new_location()
    features = ["deletionVectors"]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}
    lake.commit(location, 0, *protocol_and_metadata({"id": "long"}, protocol=protocol))
    warm = new_functions(SEGMENTS[segments], without=all_but("query-table"))
    table = server.share(location, "WITH HISTORY").via(warm)
    live = {}

    for version in range(1, 81):
        commit = []
        # Mostly few changes, which stay beside the segments; now and then enough to cut new ones.
        for number in random.sample(range(24), random.choice([1, 1, 1, 1, 2, 12])):
            path = f"{number:02}.parquet"
            deleted = random.randrange(3)
            vector = {
                "storageType": "i",
                "pathOrInlineDv": str(deleted) * 40,
                "sizeInBytes": 32,
                "cardinality": deleted,
            }
            fields = {"size": version, "stats": '{"numRecords": 9}'} | ({"deletionVector": vector} if deleted else {})
            old = live.pop(path, None)
            if old is None or random.random() < 0.7:
                live[path] = add(path, **fields)["add"]
                commit.append({"add": live[path]})
            # An add with the same vector replaces the file by itself.
            if old and (path not in live or old.get("deletionVector") != fields.get("deletionVector")):
                commit.append({"remove": old})
        lake.commit(location, version, *random.sample(commit, len(commit)))
        if random.random() < 0.7:
            served = [(file["path"], file["size"], file.get("deletionVector")) for file in snapshot(table)["files"]]
            assert served == [
                (f"{location}/{path}", file["size"], file.get("deletionVector")) for path, file in sorted(live.items())
            ]
    assert ways_taken(warm)["cold"] == 1


@pytest.mark.parametrize("form", ["parquet", "delta"])
def test_the_change_feed_replays_to_the_final_table(server, lake, form):
    # The client's delta reader refuses a range in which the schema changes.
    writer = Writer(Random(f"change feed, {form}"), lake, adds_columns=form == "parquet")
    table = server.share(writer.location, "WITH CHANGE DATA FEED")
    for _ in range(14):
        writer.write()
    final = read_directly(writer.location)
    assert final.num_rows > 0

    feed = delta_sharing.load_table_changes_as_pandas(table.url, 0, use_delta_format=form == "delta")
    assert {"insert", "delete", "update_preimage", "update_postimage"} == set(feed["_change_type"])
    replayed = Counter()
    for version, changes in feed.groupby("_commit_version"):
        coming = changes["_change_type"].isin(["insert", "update_postimage"])
        taken = rows(changes[~coming][final.column_names])
        assert taken <= replayed, version
        replayed = replayed - taken + rows(changes[coming][final.column_names])
    assert replayed == rows(final)
