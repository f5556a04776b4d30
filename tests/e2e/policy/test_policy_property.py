"""For random tables, histories and policies, the official client reads what DuckDB makes of the same policy."""

import os
from itertools import count
from random import Random

import delta_sharing
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from support.oracles.random_policies import COLUMNS, IN_BOX, PARTITIONABLE, SCHEMA, RandomPolicy
from support.tables.actions import FEED
from support.tables.lake import read_directly, rows
from support.tables.modelled import CHANGE_TYPE, COMMIT_VERSION, Modelled

ROUNDS = int(os.environ.get("POLICY_ROUNDS", "1"))
TIME = "_commit_timestamp"
AS_UNMATCHED = {"update_preimage": "delete", "update_postimage": "insert"}
PARTS = [
    ("partitions",),
    ("filter",),
    ("columns", "masks"),
    ("partitions", "columns", "filter", "masks"),
]


class Orders:
    """This class generates the random rows and writes of a table of orders."""

    def __init__(self, random):
        self.random = random
        self.ids = count()
        self.partition_by = random.sample(list(PARTITIONABLE), random.randint(1, 2))
        self.partitions = [{name: self.value(COLUMNS[name]) for name in self.partition_by} for _ in range(4)]

    def value(self, kind):
        return None if self.random.random() < 0.15 else self.random.choice(kind.values)

    def values(self):
        box = {name: self.value(kind) for name, kind in IN_BOX.items()}
        own = {name: self.value(kind) for name, kind in COLUMNS.items()}
        return own | self.random.choice(self.partitions) | {"box": box}

    def new(self):
        return [{"id": next(self.ids)} | self.values() for _ in range(self.random.randint(10, 20))]

    def steps(self, *kinds):
        """Each kind of write once, with the remainder of the ids that it touches."""
        return [(kind, self.random.randrange(3)) for kind in self.random.sample(kinds, len(kinds))]


def written_like_spark(lake, orders, **features):
    table = Modelled(lake, SCHEMA, orders.partition_by, **features).append(orders.new())
    by_vector = ["undelete", "replace", "delete"] if table.deletion_vectors else []
    for kind, rest in orders.steps("append", "delete", "update", "compact", *by_vector):

        def touched(row, rest=rest):
            return row["id"] % 3 == rest

        match kind:
            case "append":
                table.append(orders.new())
            case "delete":
                table.delete(touched)
            case "update" | "replace":
                table.update(touched, lambda row: orders.values(), records=kind == "update")
            case "compact":
                table.compact()
            case "undelete":
                table.undelete()
    table.append(orders.new())
    return table.location, table.snapshots, table.feed


def written_by_deltalake(lake, orders):
    def new(rows=None):
        return pa.Table.from_pylist(rows or orders.new(), SCHEMA)

    location = lake.create(new(), partition_by=orders.partition_by, configuration=FEED)
    for kind, rest in orders.steps("append", "delete", "update", "overwrite"):
        table = DeltaTable(location)
        touched = f"id % 3 = {rest}"
        match kind:
            case "append" | "overwrite":
                write_deltalake(table, new(), mode=kind)
            case "delete":
                table.delete(touched)
            case "update":
                table.update({"small": "7", "note": "'ab'", "flag": "NOT flag"}, predicate=touched)
    table = DeltaTable(location)

    def feed(start):
        changes = pa.table(table.load_cdf(start).read_all()).drop_columns(TIME)
        return pa.Table.from_pylist(changes.to_pylist(), pa.schema([*SCHEMA, *list(changes.schema)[len(SCHEMA) :]]))

    versions = (read_directly(location, version).to_pylist() for version in range(table.version() + 1))
    return location, [pa.Table.from_pylist(one, SCHEMA) for one in versions], feed


WRITERS = {
    "deltalake": written_by_deltalake,
    "vectors": lambda lake, orders: written_like_spark(lake, orders, deletion_vectors=True),
    "names": lambda lake, orders: written_like_spark(lake, orders, mapped="name"),
    "ids and vectors": lambda lake, orders: written_like_spark(lake, orders, mapped="id", deletion_vectors=True),
}


def telling_policy(random, orders, parts, latest):
    """One that leaves some rows, and hides some if it can."""
    for _ in range(50):
        policy = RandomPolicy(random, orders.partition_by, parts)
        left = len(policy.result(latest))
        if left > 0 and (left < len(latest) or not may_cross(parts)):
            return policy
    raise AssertionError("no policy divides these rows")


def may_cross(parts):
    return bool({"partitions", "filter"} & set(parts))


def assert_equal_changes(frame, expected, is_sliced):
    """Where a row may cross the slice's edge, an update's image without a partner is a delete or an insert."""
    assert list(frame.columns) == expected.column_names
    if not is_sliced:
        assert rows(frame) == rows(expected)
        return
    kinds = expected[CHANGE_TYPE].to_pylist()
    plainly = pa.array([AS_UNMATCHED.get(kind, kind) for kind in kinds], pa.string())
    unmatched = expected.set_column(expected.column_names.index(CHANGE_TYPE), CHANGE_TYPE, plainly)
    assert rows(frame.replace({CHANGE_TYPE: AS_UNMATCHED})) == rows(unmatched)
    before, after = (frame[frame[CHANGE_TYPE] == kind] for kind in AS_UNMATCHED)
    assert rows(before) + rows(after) <= rows(expected)
    paired_by = [COMMIT_VERSION, *["id"] * ("id" in frame.columns)]
    assert rows(before[paired_by]) == rows(after[paired_by])


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("parts", PARTS, ids="+".join)
@pytest.mark.parametrize("writer", WRITERS)
def test_the_client_reads_what_duckdb_leaves(server, lake, writer, parts, seed):
    random = Random(f"{writer} {parts} {seed}")
    orders = Orders(random)
    location, snapshots, feed = WRITERS[writer](lake, orders)
    table = server.share(location, "WITH CHANGE DATA FEED")
    policy = telling_policy(random, orders, parts, snapshots[-1])
    statements = policy.statements(table)
    print(statements)
    server.sql(statements)

    def assert_equal(frame, source):
        expected = policy.result(source)
        assert list(frame.columns) == expected.column_names
        assert rows(frame) == rows(expected)

    # An older version comes first, so that the latest is made from it and the commits since.
    earlier, later = (random.randrange(len(snapshots) - 1) for _ in range(2))
    for in_delta_format, version in [(True, earlier), (False, later)]:
        assert_equal(table.load(version=version, use_delta_format=in_delta_format), snapshots[version])
        assert_equal(table.load(use_delta_format=in_delta_format), snapshots[-1])
        start = 0 if in_delta_format == (seed % 2 == 0) else version
        changes = delta_sharing.load_table_changes_as_pandas(table.url, start, use_delta_format=in_delta_format)
        assert_equal_changes(changes.drop(columns=TIME), policy.result(feed(start)), may_cross(parts))
