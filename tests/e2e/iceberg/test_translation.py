"""These tests cover data files whose columns an Iceberg client would not find if they were only listed."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from support.clients.iceberg import pyiceberg_table
from support.oracles.iceberg_checks import (
    OWN_FILES,
    assert_both_read,
    assert_served_as_it_is,
    assert_served_from_copies,
    data_files,
    own_and_copied,
)
from support.tables.actions import (
    array_of,
    field,
    inline_deletion_vector,
    map_of,
    mapped,
    protocol,
    remove,
    stats,
    struct_of,
    with_deletion_vector,
)
from support.tables.handwritten import Handwritten, mapped_log, widened
from support.tables.parquet import numbered

TAGS = pa.array([[("a", 1), ("b", None)], [], None], pa.map_(pa.string(), pa.int64()))


def test_files_without_ids_are_read_by_name_at_every_depth(server, lake):
    columns = {
        "id": [1, 2, 3],
        "tiny": pa.array([-128, 127, None], pa.int8()),
        "box": [{"size": 1, "inner": {"note": "x"}}, {"size": None, "inner": None}, None],
        "parts": [[{"n": 1}, None], [], [{"n": None}]],
        "grid": [[[1], [2, None]], [[]], None],
    }
    assert_served_as_it_is(server, lake.create(columns), columns)


def test_a_map_without_ids_is_read_by_name(server, lake):
    log = Handwritten(lake, [field("tags", map_of("string", "long"))])
    assert_served_as_it_is(server, log.commit(log.file({"tags": TAGS})).location, {"tags": TAGS})


@pytest.mark.parametrize(
    ("kind", "values"),
    [(array_of("long"), pa.array([[1, None], [], None])), (map_of("string", "long"), TAGS)],
    ids=["list", "map"],
)
def test_a_mapped_collection_whose_members_have_no_ids_needs_copies(server, without_copies, lake, kind, values):
    log = mapped_log(lake, mapped("id", "long", 1), mapped("many", kind, 2))
    log.commit(log.file(numbered({"col-1": (1, [1, 2, 3]), "col-2": (2, values)})))
    assert_served_from_copies(
        server, without_copies, log.location, {"id": [1, 2, 3], "many": values}, "column many.*none for it"
    )


def test_foreign_ids_in_an_unmapped_table_do_not_swap_columns(server, without_copies, lake):
    log = Handwritten(lake, {"a": "long", "b": "long"})
    log.commit(log.file(numbered({"a": (2, [1]), "b": (1, [100])})))
    assert_served_from_copies(
        server, without_copies, log.location, {"a": [1], "b": [100]}, "field id that is not the table's"
    )


def test_a_later_file_with_foreign_ids_is_copied_beside_the_own_one(server, lake):
    log = Handwritten(lake, {"a": "long", "b": "long"})
    table = server.share(log.commit(log.file({"a": [1], "b": [100]})).location, OWN_FILES)
    assert all(path.startswith(log.location) for path in data_files(table))
    log.commit(log.file(numbered({"a": (2, [2]), "b": (1, [200])})))
    assert_both_read(table, {"a": [1, 2], "b": [100, 200]})
    assert own_and_copied(data_files(table), log.location) == (1, 1)


def test_file_columns_that_the_schema_lacks_or_spells_otherwise(server, lake):
    log = Handwritten(lake, [field("id", "long"), field("box", struct_of(field("size", "long")))])
    log.commit(
        log.file({"id": [1], "box": [{"size": 10}], "_change_type": pa.nulls(1, pa.string())}),
        log.file({"gone": [[{"deep": 1}]], "box": [{"also_gone": "x", "size": 20}], "id": [2]}),
        log.file({"ID": [3], "Box": [{"SIZE": 30}]}),
        log.file({"id": [4]}),
    )
    expected = {"id": [1, 2, 3, 4], "box": [{"size": 10}, {"size": 20}, {"size": 30}, None]}
    assert_served_as_it_is(server, log.location, expected)


def test_a_mapped_table_with_files_from_before_mapping_and_an_unnumbered_column(server, lake):
    log = mapped_log(lake, mapped("key", "long", 1, "id"), mapped("id", "long", 2, "amount"))
    updated = numbered({"id": (1, [2]), "amount": (2, [20])}).append_column("_change_type", pa.nulls(1, pa.string()))
    log.commit(log.file({"id": [1], "amount": [10]}), log.file(updated))
    assert_served_as_it_is(server, log.location, {"key": [1, 2], "id": [10, 20]})


def test_a_map_whose_group_is_named_entries_needs_copies(server, without_copies, lake):
    """`deltalake` names it so."""
    assert_served_from_copies(server, without_copies, lake.create({"tags": TAGS}), {"tags": TAGS}, "column tags")


def test_vectors_become_position_deletes_and_go_again(server, lake):
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    groups = log.file({"id": [0, 1, 2, 3, 4]}, parquet_options={"row_group_size": 2})
    second, third = log.file({"id": [5, None, 7]}, stats=stats(3, id=(5, 7, 1))), log.file({"id": [8, 9]})
    vectors = [*log.deletion_vectors([0, 3], [2]), inline_deletion_vector(0, 1)]
    thinned = list(map(with_deletion_vector, [groups, second, third], vectors))
    table = assert_served_as_it_is(server, log.commit(*thinned).location, {"id": [1, 2, 4, 5, None]})
    deletes = [file for task in pyiceberg_table(table).scan().plan_files() for file in task.delete_files]
    assert sorted((file.file_format, file.record_count) for file in deletes) == [("PARQUET", n) for n in (1, 2, 2)]

    log.commit(remove(thinned[0]), with_deletion_vector(groups, inline_deletion_vector(4)), remove(thinned[2]), third)
    assert_both_read(table, {"id": [0, 1, 2, 3, 5, None, 8, 9]})


def int96_log(lake, kind, values, **fields):
    log = Handwritten(lake, [field("at", kind)])
    added = log.file({"at": values}, parquet_options={"use_deprecated_int96_timestamps": True, "store_schema": False})
    return log.commit({"add": added["add"] | fields}).location


def test_int96_times_are_served_as_they_are(server, lake):
    times = [datetime(1700, 1, 1, tzinfo=UTC), datetime(2024, 2, 29, 1, 2, 3, 456789, UTC), None]
    known = stats(3, at=("1700-01-01T00:00:00.000Z", "2024-02-29T01:02:03.456Z", 1))
    assert_served_as_it_is(server, int96_log(lake, "timestamp", times, stats=known), {"at": times})


FAR_TIMES = [datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, 999999, UTC)]


@pytest.mark.parametrize(
    ("kind", "values", "known"),
    [
        ("timestamp", FAR_TIMES, stats(2, at=("0001-01-01T00:00:00.000Z", "9999-12-31T23:59:59.999Z", 0))),
        ("timestamp", FAR_TIMES, stats(2)),
        (array_of("timestamp"), [FAR_TIMES], stats(1)),
    ],
    ids=["with statistics", "without", "in a list"],
)
def test_int96_times_in_the_years_1_and_9999_need_copies(server, without_copies, lake, kind, values, known):
    assert_served_from_copies(
        server, without_copies, int96_log(lake, kind, values, stats=known), {"at": values}, "INT96"
    )


@pytest.mark.parametrize(
    ("before", "after", "old", "new"),
    [
        ("short", "long", pa.array([-7], pa.int16()), pa.array([2**40])),
        (
            "decimal(3,2)",
            "decimal(22,2)",
            pa.array([Decimal("1.25")]),
            pa.array([Decimal("-9.75")], pa.decimal128(22, 2)),
        ),
    ],
    ids=["long", "precision"],
)
def test_a_widening_that_iceberg_has_too_needs_no_copies(server, lake, before, after, old, new):
    """PyIceberg casts a filter's value to each file's type, and raises if it does not fit, as this decimal does."""
    expected = {"v": pa.concat_arrays([old.cast(new.type), new])}
    assert_served_as_it_is(server, widened(lake, before, after, old, new), expected)


@pytest.mark.parametrize(
    ("before", "after", "old", "new"),
    [
        ("float", "double", pa.array([0.1], pa.float32()), pa.array([0.1])),
        ("integer", "double", pa.array([7], pa.int32()), pa.array([0.5])),
        ("date", "timestamp_ntz", pa.array([date(2024, 2, 29)]), pa.array([datetime(2024, 3, 1, 12)])),
        ("decimal(3,2)", "decimal(6,4)", pa.array([Decimal("1.25")]), pa.array([Decimal("10.0001")])),
    ],
    ids=["float", "double", "timestamp", "scale"],
)
def test_a_widening_that_readers_get_wrong_needs_copies(server, without_copies, lake, before, after, old, new):
    expected = {"v": pa.concat_arrays([old.cast(new.type), new])}
    assert_served_from_copies(
        server, without_copies, widened(lake, before, after, old, new), expected, "do not take for", own=1
    )


@pytest.mark.parametrize(("logged", "stored", "expected"), [("", "", None), ("EU", None, "EU")])
def test_a_file_that_contradicts_its_partition_value_needs_copies(
    server, without_copies, lake, logged, stored, expected
):
    def columns(value):
        return {"id": [1], "p": pa.array([value], pa.string())}

    log = Handwritten(lake, {"id": "long", "p": "string"}, partition_by=["p"])
    log.commit(log.file(columns(stored), partitionValues={"p": logged}))
    assert_served_from_copies(
        server, without_copies, log.location, columns(expected), "other values for a partition column"
    )


def test_listed_structs_with_none_of_todays_fields_need_copies(server, without_copies, lake):
    log = Handwritten(lake, [field("parts", array_of(struct_of(field("n", "long"))))])
    log.commit(log.file({"parts": [[{"gone": 1}, None]]}))
    expected = {"parts": pa.array([[{"n": None}, None]], pa.list_(pa.struct({"n": pa.int64()})))}
    assert_served_from_copies(server, without_copies, log.location, expected, "none of its fields")


def test_a_path_is_decoded_once(server, lake):
    log = Handwritten(lake, {"id": "long"})
    names = {"a b": "a%20b", "a%20b": "a%2520b", "a+b=é": "a+b=%C3%A9", "[x]*;&'": "%5Bx%5D*;&'"}
    added = [log.file({"id": [number]}, f"{name}/f.parquet")["add"] for number, name in enumerate(names)]
    log.commit(*({"add": add | {"path": f"{path}/f.parquet"}} for add, path in zip(added, names.values(), strict=True)))
    assert_served_as_it_is(server, log.location, {"id": [0, 1, 2, 3]})


@pytest.mark.parametrize(("name", "logged"), [("a#b", "a%23b"), ("a?b", "a%3Fb")])
def test_a_path_that_clients_would_cut_short_needs_copies(server, without_copies, lake, name, logged):
    log = Handwritten(lake, {"id": "long"})
    log.commit({"add": log.file({"id": [1]}, name)["add"] | {"path": logged}})
    assert_served_from_copies(server, without_copies, log.location, {"id": [1]}, "a file's name")
