"""The official client's rows equal a direct read of the table, whatever its writer has just done."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from support.clients.partner import actions
from support.tables.lake import commit_path, read_directly, rows


def orders(*ids, region="EMEA"):
    return {"id": list(ids), "region": [region] * len(ids), "amount": [number * 1.5 for number in ids]}


def assert_same_rows(table, location, count):
    expected = rows(read_directly(location))
    assert expected.total() == count
    assert rows(table.load()) == expected
    assert rows(table.load(use_delta_format=True)) == expected
    assert table.get("/version").headers["delta-table-version"] == str(DeltaTable(location).version())


def test_each_kind_of_write_shows_in_the_next_request(server, lake):
    location = lake.create(orders(1, 2, 3), partition_by=["region"])
    table = server.share(location)
    assert_same_rows(table, location, 3)

    lake.append(location, orders(4, 5, region="APAC"))
    assert_same_rows(table, location, 5)

    DeltaTable(location).delete("id = 2")
    assert_same_rows(table, location, 4)

    merge = DeltaTable(location).merge(pa.table(orders(5, 6, region="AMER")), "t.id = s.id", "s", "t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    assert_same_rows(table, location, 5)

    lake.append(location, orders(7) | {"note": ["gift"]}, schema_mode="merge")
    assert_same_rows(table, location, 6)

    DeltaTable(location).optimize.compact()
    DeltaTable(location).create_checkpoint()
    assert_same_rows(table, location, 6)

    write_deltalake(location, pa.table(orders(8, 9) | {"note": ["a", None]}), mode="overwrite")
    assert_same_rows(table, location, 2)

    write_deltalake(location, pa.table({"region": ["x"], "total": [1]}), mode="overwrite", schema_mode="overwrite")
    assert_same_rows(table, location, 1)


def test_log_clean_up_takes_the_cached_version_away(server, lake):
    location = lake.create(orders(0), configuration={"delta.logRetentionDuration": "interval 0 seconds"})
    table = server.share(location)
    assert_same_rows(table, location, 1)

    for number in range(1, 5):
        lake.append(location, orders(number))
    DeltaTable(location).create_checkpoint()
    DeltaTable(location).cleanup_metadata()
    assert not lake.paths(commit_path(location, 0))
    assert_same_rows(table, location, 5)

    lake.append(location, orders(5))
    assert_same_rows(table, location, 6)


@pytest.mark.parametrize("new_versions", [1, 2, 3], ids=["fewer versions", "the same version", "more versions"])
def test_a_table_recreated_at_the_same_path_replaces_the_cached_one(server, lake, new_versions):
    location = lake.create(orders(1))
    lake.append(location, orders(2))
    table = server.share(location)
    assert_same_rows(table, location, 2)

    lake.delete(f"{location}/")
    for number in range(new_versions):
        lake.append(location, orders(100 + number))
    assert_same_rows(table, location, new_versions)


def test_awkward_partition_values(server, lake):
    values = [None, "a b", "50%", "%3A", "a+b", "#1", "why?", "$@&=", "Zürich", "東京", "a/b", "10:30", "a\u2028\x85b"]
    location = lake.create({"id": range(len(values)), "place": values}, partition_by=["place"])
    table = server.share(location)

    written = rows(pa.table({"id": range(len(values)), "place": values}))
    assert rows(table.load()) == written
    assert_same_rows(table, location, len(values))
    assert {file["partitionValues"]["place"] for file in actions(table.query())} == set(values)


def test_an_emptied_table_has_its_columns_and_no_rows(server, lake):
    location = lake.create(orders(1))
    DeltaTable(location).delete()
    frame = server.share(location).load()
    assert (list(frame.columns), len(frame)) == (["id", "region", "amount"], 0)
