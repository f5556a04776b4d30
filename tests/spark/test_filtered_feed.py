"""A filtered feed of the change files that Spark wrote replays to the slice. These tests do not need the connector."""

from collections import Counter
from random import Random

import delta_sharing
import pytest

from spark.written import collected, orders
from support.stack.policies import set_filter
from support.tables.lake import rows

PARAMETERS = {"region": "region STRING", "amount": "amount DECIMAL(9, 2)"}
FEED_COLUMNS = ["_change_type", "_commit_version", "_commit_timestamp"]


def random_filters(random):
    """The first statement moves one of the rows 0 and 10 into each of these slices, and the other out of it."""
    return [
        "region = 'EMEA'",
        f"amount >= {random.randint(4, 9)}",
        f"region = 'EMEA' OR amount < {random.randint(4, 9)}",
    ]


def random_statements(random):
    moved = ", ".join(map(str, sorted({0, 10, *random.sample(range(12), 3)})))
    salt = random.randrange(1000)
    source = f"""
        SELECT id, element_at(array('EMEA', 'APAC', NULL), pmod(hash(id, {salt}), 3) + 1) AS region,
            CAST(pmod(hash({salt}, id), 16) AS DECIMAL(9, 2)) AS amount, item, placed
        FROM ({orders(random.randint(2, 5), 16)})"""
    return [
        f"""UPDATE $t SET amount = 15 - amount, region = CASE WHEN region = 'EMEA' THEN NULL ELSE 'EMEA' END
        WHERE id IN ({moved})""",
        f"""MERGE INTO $t t USING ({source}) s ON t.id = s.id
        WHEN MATCHED AND s.id % 5 = {random.randrange(5)} THEN DELETE
        WHEN MATCHED THEN UPDATE SET *
        WHEN NOT MATCHED THEN INSERT *""",
        f"UPDATE $t SET amount = amount + {random.choice([-4, -2, 2, 4])} WHERE id % 2 = {random.randrange(2)}",
    ]


def replayed(feed, version):
    """The rows of a partner who has applied the feed up to this version, with each commit's deletes first."""
    by_key = {}
    for _, commit in feed[feed["_commit_version"] <= version].groupby("_commit_version"):
        for key in commit[commit["_change_type"] == "delete"]["id"]:
            del by_key[key]
        upserts = commit[commit["_change_type"].isin(["insert", "update_postimage"])].drop(columns=FEED_COLUMNS)
        by_key |= {dict(row)["id"]: row for row in rows(upserts)}
    return Counter(by_key.values())


def assert_replays(server, shared, condition, expected, last_version):
    used = [name for name in PARAMETERS if name in condition]
    set_filter(server, shared, f"({', '.join(PARAMETERS[name] for name in used)}) RETURN {condition}", ", ".join(used))
    snapshots = [rows(shared.load(version=version)) for version in range(last_version + 1)]
    assert snapshots[-1] == expected, condition
    for use_delta_format in (False, True):
        feed = delta_sharing.load_table_changes_as_pandas(shared.url, 0, use_delta_format=use_delta_format)
        assert {"insert", "delete"} <= set(feed[feed["_commit_version"] == 1]["_change_type"]), condition
        for version, snapshot in enumerate(snapshots):
            assert replayed(feed, version) == snapshot, (condition, version, use_delta_format)


@pytest.mark.parametrize("is_partitioned", [False, True], ids=["unpartitioned", "partitioned"])
@pytest.mark.parametrize("kind", ["feed", "feed_with_vectors"])
def test_a_filtered_feed_replayed_by_key_equals_the_snapshot(server, lake, new_table, kind, is_partitioned):
    random = Random(f"{kind}, {is_partitioned}")
    table = new_table(kind, is_partitioned=is_partitioned)
    statements = random_statements(random)
    for version, statement in enumerate(statements, 1):
        table.sql(statement)
        assert any("cdc" in line for line in lake.actions(table.location, version))
    has_vectors = any(line.get("add", {}).get("deletionVector") for line in lake.actions(table.location, 1))
    assert has_vectors == (kind == "feed_with_vectors")

    for condition in random_filters(random):
        assert_replays(server, table.shared, condition, collected(table.direct().where(condition)), len(statements))
