"""A table's versions are snapshots, reached by id and by time, as far as history is shared."""

import os
from datetime import UTC, datetime
from random import Random

import duckdb
import pyarrow as pa
import pytest

from support.clients.iceberg import duckdb_connection, pyiceberg_table, read_with_duckdb, select
from support.clients.iceberg_rest import COPIED, WHOLE, ask, assert_reads, load, snapshot_ids
from support.oracles.iceberg_checks import WAIVER
from support.stack.internals import eventually
from support.tables.lake import bucket_and_key, read_directly, rows
from support.tables.modelled import Modelled, commit_time

COLUMNS = [("id", pa.int64()), ("note", pa.string())]
ROUNDS = int(os.environ.get("POLICY_ROUNDS", "1"))


def batch(*numbers):
    return [{"id": number, "note": f"note {number}"} for number in numbers]


def versions(loaded):
    return [int(snapshot["summary"]["delta-version"]) for snapshot in loaded["metadata"]["snapshots"]]


@pytest.fixture(scope="module", params=[WHOLE, f"(id, note) {WHOLE}"], ids=["own files", "copies"])
def history(request, server, lake):
    """A table and its model. Every version was loaded while it was the latest."""
    model = Modelled(lake, COLUMNS, mapped="name", deletion_vectors=True).append(batch(1, 2, 3))
    table = server.share(model.location, request.param)
    for commit in [
        lambda: model.append(batch(4)),
        lambda: model.delete(lambda row: row["id"] == 2),
        lambda: model.add_column("extra", pa.int64()),
        model.compact,
    ]:
        load(table)
        commit()
    if request.param != WHOLE:
        model.snapshots = [snapshot.select(["id", "note"]) for snapshot in model.snapshots]
    return table, model


def test_each_version_is_reached_by_its_snapshot_id(history):
    table, model = history
    loaded = load(table)
    assert versions(loaded) == list(range(5))
    for snapshot_id, expected in zip(snapshot_ids(loaded), model.snapshots, strict=True):
        assert_reads(table, expected, snapshot_id=snapshot_id)


def test_each_version_is_reached_by_the_time_of_its_commit(history):
    table, model = history
    loaded = pyiceberg_table(table)
    assert loaded.snapshot_as_of_timestamp(commit_time(0) - 1) is None
    with duckdb_connection(table.partner.profile, table.share) as connection:
        for version, expected in enumerate(model.snapshots):
            for millis in (commit_time(version), commit_time(version + 1) - 1):
                assert loaded.snapshot_as_of_timestamp(millis) == loaded.snapshots()[version]
            time = datetime.fromtimestamp(commit_time(version) / 1000 + 1, UTC)
            found = select(connection, table, at=f"TIMESTAMP => TIMESTAMP '{time:%F %T}'")
            assert rows(found) == rows(expected), version


def test_snapshots_form_one_line_whose_times_rise_even_if_the_commits_do_not(server, lake):
    log = Modelled(lake, COLUMNS).append(batch(1)).log
    table = server.share(log.location, WHOLE)
    load(table)
    log.commit(log.file({"id": [2]}), at=commit_time(-5))
    first, second = load(table)["metadata"]["snapshots"]
    assert second["parent-snapshot-id"] == first["snapshot-id"]
    assert first["timestamp-ms"] < second["timestamp-ms"] and first["sequence-number"] < second["sequence-number"]


def test_an_incremental_scan_gives_every_appended_row_also_of_versions_that_nobody_loaded(server, lake):
    model = Modelled(lake, COLUMNS).append(batch(1))
    table = server.share(model.location, WHOLE)

    def appended_since(snapshot_id):
        scan = pyiceberg_table(table).incremental_append_scan(from_snapshot_id_exclusive=snapshot_id)
        return sorted(scan.to_arrow()["id"].to_pylist())

    [first] = snapshot_ids(load(table))
    model.append(batch(2)).append(batch(3))
    assert appended_since(first) == [2, 3]
    model.compact()
    assert appended_since(first) == [2, 3]
    model.append(batch(4)).compact()
    compacted = snapshot_ids(load(table))[-1]
    model.append(batch(5))
    assert appended_since(first) == [2, 3, 4, 5]
    assert appended_since(compacted) == [5]
    assert_reads(table, model.snapshots[0], snapshot_id=first)


def test_a_snapshot_from_before_a_rename_has_the_old_names(server, lake):
    model = Modelled(lake, COLUMNS, mapped="name").append(batch(1))
    table = server.share(model.location, WHOLE)
    [old] = snapshot_ids(load(table))
    model.rename_columns(note="remark")
    assert_reads(table, model.snapshots[0], snapshot_id=old)


@pytest.mark.parametrize("reuse", ["swapped", "dropped and added"])
def test_pyiceberg_alone_loses_the_snapshots_in_which_a_name_meant_another_column(server, lake, reuse):
    """It would apply a filter on that name to today's column."""
    model = Modelled(lake, [*COLUMNS, ("other", pa.string())], mapped="name")
    table = server.share(model.append([{"id": 1, "note": "a", "other": "b"}]).location, WHOLE)
    [old] = snapshot_ids(load(table))
    if reuse == "swapped":
        model.rename_columns(note="other", other="note")
    else:
        model.drop_column("note").add_column("note", pa.string())
    load(table)
    model.append([{"id": 2, "note": "c", "other": "d"}])

    every = snapshot_ids(load(table))
    loaded = pyiceberg_table(table)
    assert [snapshot.snapshot_id for snapshot in loaded.snapshots()] == every[1:]
    for snapshot_id, expected in zip(every[1:], model.snapshots[1:], strict=True):
        assert_reads(table, expected, snapshot_id=snapshot_id)
    assert loaded.snapshot_as_of_timestamp(commit_time(0)) is None
    with pytest.raises(ValueError, match="Snapshot not found"):
        loaded.scan("note = 'a'", snapshot_id=old).to_arrow()
    assert read_with_duckdb(table, "note = 'a'", snapshot_id=old)["id"].to_pylist() == [1]
    assert pyiceberg_table(table, **WAIVER).snapshot_by_id(old)


def test_without_history_only_the_latest_version_is_a_snapshot(server, lake):
    model = Modelled(lake, COLUMNS).append(batch(1))
    table = server.share(model.location, COPIED)
    [old] = snapshot_ids(load(table))
    model.append(batch(2))
    assert versions(load(table)) == [1]
    with pytest.raises(duckdb.Error, match=str(old)):
        read_with_duckdb(table, snapshot_id=old)


def test_a_window_has_the_versions_from_its_start(server, lake):
    model = Modelled(lake, COLUMNS).append(batch(1)).append(batch(2))
    table = server.share(model.location, f"WITH HISTORY FROM VERSION 1 {COPIED}")
    load(table)
    model.append(batch(3)).append(batch(4))
    assert versions(load(table)) == [1, 2, 3]


def assert_travel_by_time(table, expected):
    """`expected` has the rows at each time, or None for a time before the first snapshot.

    For such a time DuckDB gives no rows instead of an error, as `test_clients_faults.py` shows on a native table.
    """
    loaded = pyiceberg_table(table)
    with duckdb_connection(table.partner.profile, table.share) as connection:
        for millis, then in expected.items():
            snapshot = loaded.snapshot_as_of_timestamp(millis)
            by_duckdb = select(connection, table, at=f"TIMESTAMP => epoch_ms({millis})")
            if then is None:
                assert (snapshot, len(by_duckdb)) == (None, 0), millis
            else:
                by_pyiceberg = loaded.scan(snapshot_id=snapshot.snapshot_id).to_arrow()
                assert rows(by_pyiceberg) == rows(by_duckdb) == rows(then), millis


def commit_at_random(random, model):
    number = 10 * (model.version + 1)
    divisor = random.randint(2, 4)
    text = model.schema.names[1]

    def matches(row):
        return row["id"] % divisor == 0

    def append():
        model.append([{"id": number + n, text: f"v{number}", "region": random.choice("ab")} for n in range(3)])

    commits = [
        append,
        append,
        lambda: model.delete(matches),
        lambda: model.update(matches, lambda row: {text: f"v{number}"}),
        model.undelete,
        model.compact,
        lambda: model.add_column(f"added{number}", pa.int64()),
        lambda: model.rename_columns(**{text: f"note{number}"}),
    ]
    random.choice(commits)()


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize(
    ("options", "partition_by"),
    [(WHOLE, []), (WHOLE, ["region"]), (f"WITH HISTORY FROM VERSION 1 {COPIED}", ["region"])],
    ids=["own files", "copies for PyIceberg", "copies"],
)
def test_each_time_gives_the_rows_that_delta_had_whichever_versions_were_loaded(
    server, lake, seed, options, partition_by
):
    random = Random(f"{seed} {options} {partition_by}")
    model = Modelled(lake, [*COLUMNS, ("region", pa.string())], partition_by, mapped="name", deletion_vectors=True)
    model.append([row | {"region": "a"} for row in batch(1, 2, 3, 4)]).append(batch(5, 6))
    table = server.share(model.location, options)
    loads = sorted(random.sample(range(1, 7), 2))
    while model.version < 9:
        if model.version in loads:
            random.choice([load, pyiceberg_table])(table)
        commit_at_random(random, model)

    # The snapshots begin with the first version that was loaded.
    kept = [None] * loads[0] + model.snapshots[loads[0] :]
    assert_travel_by_time(table, {commit_time(v) + lag: then for v, then in enumerate(kept) for lag in (0, 59_999)})


def test_without_in_commit_timestamps_a_version_has_the_time_of_its_commits_file(server, lake):
    location = lake.create({"id": [0]})
    table = server.share(location, WHOLE)
    load(table)
    for number in (1, 2):
        lake.append(location, {"id": [number]})
    bucket, key = bucket_and_key(f"{location}/_delta_log/0")
    commits = lake.s3.list_objects_v2(Bucket=bucket, Prefix=key)["Contents"]
    expected, before = {}, None
    for version, commit in enumerate(commits):
        millis = round(commit["LastModified"].timestamp() * 1000)
        expected[millis - 1] = before
        expected[millis] = before = read_directly(location, version)
    assert_travel_by_time(table, expected)


@pytest.mark.parametrize(("unloaded", "first_kept"), [(99, 1), (100, 101)])
def test_up_to_99_versions_that_nobody_loaded_are_caught_up(server, lake, unloaded, first_kept):
    model = Modelled(lake, COLUMNS).append(batch(0))
    table = server.share(model.location, WHOLE)
    load(table)
    latest = unloaded + 1
    for version in range(1, latest + 1):
        model.append(batch(version) if version in (1, 50, unloaded, latest) else [])
    eventually(lambda: ask(table).status_code != 503, seconds=120)
    assert versions(load(table)) == list(range(first_kept, latest + 1))
    probed = (0, 1, 49, 50, unloaded, latest)
    assert_travel_by_time(table, {commit_time(v): model.snapshots[v] if v >= first_kept else None for v in probed})
