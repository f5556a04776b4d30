"""A field keeps its id for as long as it lives, and no other field ever gets it."""

import pyarrow as pa
import pytest
from pyiceberg.schema import index_by_name

from support.clients.iceberg import READERS, pyiceberg_table
from support.oracles.iceberg_checks import (
    OWN_FILES,
    assert_both_read,
    assert_served_as_it_is,
    data_files,
    own_and_copied,
)
from support.tables.actions import array_of, field, map_of, mapped, mapping, protocol, remove, struct_of
from support.tables.handwritten import Handwritten
from support.tables.lake import rows
from support.tables.modelled import Modelled
from support.tables.parquet import numbered, with_id


def ids_of(table):
    return index_by_name(pyiceberg_table(table).schema())


@pytest.mark.parametrize("copied", [False, True], ids=["own files", "beside a copy"])
def test_an_unmapped_tables_ids_outlive_insertions_and_reordering(server, lake, copied):
    number, tags, size = field("id", "long"), field("tags", array_of("string")), field("size", "long")
    log = Handwritten(lake, [number, field("box", struct_of(size)), tags])
    columns = {"id": [1], "box": [{"size": 10}], "tags": [["a"]]}
    log.commit(
        log.file(numbered({name: (50 + len(name), values) for name, values in columns.items()}) if copied else columns)
    )
    table = server.share(log.location, OWN_FILES)
    before = ids_of(table)
    first = pyiceberg_table(table).current_snapshot().snapshot_id

    fields = [field("new", "long"), tags, field("box", struct_of(field("depth", "long"), size)), number]
    log.commit(
        log.metadata(fields), log.file({"new": [7], "tags": [["b"]], "box": [{"depth": 2, "size": 20}], "id": [2]})
    )
    after = ids_of(table)
    assert before.items() < after.items()
    assert min(after["new"], after["box.depth"]) > max(before.values())
    boxes = [{"depth": None, "size": 10}, {"depth": 2, "size": 20}]
    assert_both_read(table, {"new": [None, 7], "tags": [["a"], ["b"]], "box": boxes, "id": [1, 2]})
    assert own_and_copied(data_files(table), log.location) == ((1, 1) if copied else (2, 0))
    for read in READERS.values():
        assert rows(read(table, snapshot_id=first)) == rows(pa.table(columns))


def test_a_column_that_is_overwritten_with_another_type_gets_a_new_id(server, lake):
    log = Handwritten(lake, {"id": "long", "v": "long"})
    first = log.file({"id": [1], "v": [10]})
    table = assert_served_as_it_is(server, log.commit(first).location, {"id": [1], "v": [10]})
    before = ids_of(table)
    replaced = {"id": [2], "v": ["ten"]}
    log.commit(log.metadata([field("id", "long"), field("v", "string")]), remove(first), log.file(replaced))
    assert_both_read(table, replaced)
    assert ids_of(table)["id"] == before["id"]
    assert ids_of(table)["v"] not in before.values()


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_that_swap_names_or_are_dropped_and_added_again(server, lake, mode):
    log = Modelled(lake, dict.fromkeys(["id", "a", "b", "c"], pa.int64()), mapped=mode)
    log.append([{"id": 1, "a": 10, "b": 20, "c": 30}])
    table = assert_served_as_it_is(server, log.location, log.snapshots[-1])
    assert ids_of(table) == {"id": 1, "a": 2, "b": 3, "c": 4}
    log.rename_columns(a="b", b="a").drop_column("c").add_column("c", pa.int64())
    assert_both_read(table, {"id": [1], "b": [10], "a": [20], "c": [None]})
    assert ids_of(table) == {"id": 1, "b": 2, "a": 3, "c": 5}


def test_switching_mapping_on_puts_no_old_bounds_on_another_column(server, lake):
    """Delta numbers no list's element, so `b` takes the id that the element had."""
    location = lake.create({"id": [1], "tags": [[5]], "b": [100], "c": [200]})
    table = server.share(location, OWN_FILES)
    assert ids_of(table)["b"] == 4
    kinds = {"id": "long", "tags": array_of("long"), "b": "long", "c": "long"}
    fields = [mapped(name, kind, number, name) for number, (name, kind) in enumerate(kinds.items(), 1)]
    [logged] = [action["metaData"] for action in lake.actions(location, 0) if "metaData" in action]
    changed = Handwritten(lake, fields).metadata(id=logged["id"], configuration=mapping("name"))
    lake.commit(location, 1, {"protocol": protocol("columnMapping")}, changed)
    assert_both_read(table, {"id": [1], "tags": [[5]], "b": [100], "c": [200]})


def test_a_uniform_table_keeps_its_own_ids_and_files(server, lake):
    def with_members(name, kind, number, **members):
        logged = mapped(name, kind, number)
        nested = {f"col-{number}.{member}": own for member, own in members.items()}
        logged["metadata"]["delta.columnMapping.nested.ids"] = nested
        return logged

    fields = [
        mapped("region", "string", 7),
        with_members("parts", array_of(struct_of(mapped("n", "long", 5))), 3, element=21),
        with_members("tags", map_of("string", array_of("long")), 4, key=23, value=22, **{"value.element": 24}),
    ]
    properties = {"delta.enableIcebergCompatV2": "true", "delta.universalFormat.enabledFormats": "iceberg"}
    versions = protocol("columnMapping", writer=["icebergCompatV2"])
    log = Handwritten(
        lake, fields, partition_by=["region"], protocol=versions, configuration=mapping("name") | properties
    )
    parts = pa.list_(with_id("element", pa.struct([with_id("col-5", pa.int64(), 5)]), 21))
    numbers = pa.list_(with_id("element", pa.int64(), 24))
    tags = pa.map_(with_id("key", pa.string(), 23, False), with_id("value", numbers, 22))
    # UniForm's writers put the partition columns into the files, after the others.
    schema = pa.schema([with_id("col-3", parts, 3), with_id("col-4", tags, 4), with_id("col-7", pa.string(), 7)])
    stored = pa.table([[[{"col-5": 1}]], [[("a", [1, None])]], ["north"]], schema=schema)
    log.commit(log.file(stored, partitionValues={"col-7": "north"}))

    expected = {"region": ["north"], "parts": [[{"n": 1}]], "tags": stored["col-4"]}
    table = assert_served_as_it_is(server, log.location, expected)
    own = {"region": 7, "parts": 3, "parts.element": 21, "parts.element.n": 5}
    own |= {"tags": 4, "tags.key": 23, "tags.value": 22, "tags.value.element": 24}
    assert own.items() <= ids_of(table).items()
