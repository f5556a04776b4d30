"""After a commit both clients get the new rows at once, from the table's own files and from copies."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from support.clients.iceberg import duckdb_connection, pyiceberg_table, select
from support.clients.iceberg_rest import (
    COPIED,
    WHOLE,
    ask,
    assert_reads,
    data_files,
    files_in,
    ids,
    load,
    manifests_of,
    refusal,
    snapshot_ids,
    via,
)
from support.tables.actions import remove
from support.tables.handwritten import Handwritten
from support.tables.lake import read_directly
from support.tables.modelled import Modelled

COLUMNS = [("id", pa.int64()), ("region", pa.string()), ("note", pa.string())]


@pytest.fixture(params=[WHOLE, COPIED], ids=["own files", "copies"])
def options(request):
    return request.param


def batch(*numbers, **values):
    return [{"id": n, "region": ("eu", "us")[n % 2], "note": f"note {n}"} | values for n in numbers]


def field_ids(table):
    return {field.name: field.field_id for field in pyiceberg_table(table).schema().fields}


def current_manifests(lake, table):
    return set(manifests_of(lake, load(table)["metadata"]["snapshots"][-1]))


def test_appends_and_deletes_by_vector(server, lake, options):
    model = Modelled(lake, COLUMNS, ["region"], deletion_vectors=True).append(batch(*range(8)))
    table = server.share(model.location, options)
    for commit in [
        lambda: model,
        lambda: model.delete(lambda row: row["id"] in (0, 3)),
        lambda: model.append(batch(8, 9)),
        lambda: model.delete(lambda row: row["id"] in (2, 8)),
        lambda: model.update(lambda row: row["id"] == 5, lambda row: {"note": "changed"}),
        model.undelete,
        model.compact,
        lambda: model.delete(lambda row: True),
        lambda: model.append(batch(10)),
    ]:
        expected = commit().snapshots[-1]
        assert_reads(table, expected)
        totals = load(table)["metadata"]["snapshots"][-1]["summary"]
        assert int(totals["total-records"]) - int(totals["total-position-deletes"]) == len(expected)


def test_a_merge_by_deltalake(server, lake, options):
    location = lake.create({"id": [1, 2], "note": ["a", "b"]})
    lake.append(location, {"id": [9], "note": ["untouched"]})
    table = server.share(location, options)
    load(table)

    changes = pa.table({"id": [2, 3], "note": ["merged", "new"]})
    merge = DeltaTable(location).merge(changes, "t.id = s.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    # The merge notes its strings as Arrow views, on which PyIceberg fails. It gets a copy of that file.
    assert_reads(table, read_directly(location))
    assert ids(table, where="note = 'merged'") == [2]


def test_an_added_column_and_an_overwrite_keep_the_field_ids(server, lake, options):
    location = lake.create({"id": [1, 2], "note": ["a", "b"]})
    table = server.share(location, options)
    before = field_ids(table)

    lake.append(location, {"id": [4], "note": ["d"], "extra": [[1.5]]}, schema_mode="merge")
    assert_reads(table, read_directly(location))

    reordered = pa.table({"first": ["x"], "note": ["y"], "id": [5]})
    write_deltalake(location, reordered, mode="overwrite", schema_mode="overwrite")
    assert_reads(table, reordered)
    assert field_ids(table).items() > before.items()


def test_renamed_swapped_dropped_and_added_columns(server, lake, options):
    model = Modelled(lake, [*COLUMNS, ("other", pa.string())], ["region"], mapped="name")
    table = server.share(model.append(batch(1, 2, other="o")).location, options)
    before = field_ids(table)

    assert_reads(table, model.rename_columns(note="other", other="note", region="area").snapshots[-1])
    assert [field_ids(table)[name] for name in ("other", "area")] == [before["note"], before["region"]]
    assert ids(table, where="area = 'us' AND other = 'note 1'") == [1]

    assert_reads(table, model.drop_column("note").snapshots[-1])
    # The old files still hold the dropped column of this name.
    model.add_column("note", pa.string()).append(batch(3, area="eu", other="new"))
    others = ["note 1", "note 2", "new"]
    notes = [None, None, "note 3"]
    assert_reads(table, pa.table({"id": [1, 2, 3], "area": ["us", "eu", "eu"], "other": others, "note": notes}))
    assert field_ids(table)["note"] not in before.values()


def test_a_changed_type_and_changed_partitions_start_the_snapshots_anew(server, lake):
    location = lake.create({"id": [1], "code": [7]})
    table = server.share(location, WHOLE)
    seen = [load(table)]
    for partitions in (None, ["code"]):
        written = pa.table({"id": [len(seen)], "code": ["seven"]})
        write_deltalake(location, written, mode="overwrite", schema_mode="overwrite", partition_by=partitions)
        assert_reads(table, written)
        seen.append(load(table))
    assert [len(snapshot_ids(loaded)) for loaded in seen] == [1, 1, 1]
    assert len({loaded["metadata"]["table-uuid"] for loaded in seen}) == 1


@pytest.mark.parametrize("versions", [1, 2, 3], ids=["shorter", "as long", "longer"])
def test_a_table_that_is_dropped_and_made_again_is_another_table(server, lake, options, versions):
    location = lake.create({"id": [1], "old": ["a"]})
    lake.append(location, {"id": [2], "old": ["b"]})
    table = server.share(location, options)
    before = load(table)

    lake.delete(f"{location}/")
    for number in range(versions):
        lake.append(location, {"new": [1.5], "id": [10 + number]})
    assert_reads(table, read_directly(location))
    after = load(table)
    assert after["metadata"]["table-uuid"] != before["metadata"]["table-uuid"]
    assert not set(snapshot_ids(after)) & set(snapshot_ids(before))


def test_a_commit_that_would_be_misread_is_refused_or_copied_and_never_passed_over(server, without_copies, lake):
    logs = [Handwritten(lake, {"id": "long"}) for _ in range(2)]
    table, strict = (server.share(log.commit(log.file({"id": [1]})).location, WHOLE) for log in logs)
    strict = via(strict, without_copies)
    [own] = snapshot_ids(load(table))
    load(strict)

    foreign = pa.schema([pa.field("id", pa.int64(), metadata={"PARQUET:field_id": "7"})])
    added = [log.file(pa.table({"id": [2]}, foreign)) for log in logs]
    for log, file in zip(logs, added, strict=True):
        log.commit(file)
    assert "WITH COMPATIBLE COPIES" in refusal(ask(strict), 400)
    assert (ids(table), ids(table, snapshot_id=own)) == ([1, 2], [1])

    for log, file in zip(logs, added, strict=True):
        log.commit(remove(file))
    assert ids(table) == ids(strict) == [1]
    # Travel to the refused version's time must not find the version before it.
    assert [len(snapshot_ids(load(one))) for one in (table, strict)] == [3, 1]


def test_a_table_without_files_is_empty(server, lake, options):
    model = Modelled(lake, COLUMNS).append()
    table = server.share(model.location, options)
    assert (ids(table), list(field_ids(table))) == ([], model.schema.names)
    model.append(batch(1))
    assert ids(table) == [1]


def test_clients_that_stay_open_see_each_commit(server, lake):
    location = lake.create({"id": [0]})
    table = server.share(location, WHOLE)
    held = pyiceberg_table(table)
    with duckdb_connection(table.partner.profile, table.share) as connection:
        for number in range(1, 4):
            lake.append(location, {"id": [number]})
            assert len(select(connection, table)) == len(held.refresh().scan().to_arrow()) == number + 1


def test_only_the_manifest_of_a_file_that_goes_is_written_again(server, lake, options):
    model = Modelled(lake, COLUMNS).append(batch(1), batch(2))
    table = server.share(model.location, options)
    [first] = current_manifests(lake, table)
    assert load(table)["metadata-location"] == load(table)["metadata-location"]

    model.append(batch(3))
    [second] = current_manifests(lake, table) - {first}
    assert (current_manifests(lake, table), len(files_in(lake, second))) == ({first, second}, 1)

    files = data_files(lake, load(table))
    model.delete(lambda row: row["id"] == 1)
    assert current_manifests(lake, table) & {first, second} == {second}
    assert data_files(lake, load(table)) <= files


def test_many_small_commits_do_not_pile_up_manifests(server, lake):
    model = Modelled(lake, COLUMNS).append(batch(0))
    counts = []
    table = server.share(model.location, WHOLE)
    for number in range(1, 20):
        counts.append(len(current_manifests(lake, table)))
        model.append(batch(number))
    assert counts[-1] < max(counts)
    assert_reads(table, model.snapshots[-1])
