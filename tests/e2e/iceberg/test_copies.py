"""These tests cover which files are copied unasked, for which engine, and up to what limit."""

import pyarrow as pa
import pytest
from pyiceberg.exceptions import BadRequestError

from support.clients.iceberg import pyiceberg_table, read_with_duckdb
from support.clients.iceberg_rest import (
    COPIED,
    FUNCTIONS,
    WHOLE,
    ask,
    assert_denied,
    assert_reads,
    body,
    ids,
    load,
    named_objects,
    refusal,
    snapshot_ids,
    storage,
    via,
)
from support.oracles.iceberg_checks import (
    WAIVER,
    assert_both_read,
    assert_duckdb_filters_on_what_it_does_not_select,
    assert_pyiceberg_filters_on_what_it_does_not_select,
    data_files,
    own_and_copied,
    pyiceberg_files,
)
from support.stack.internals import all_but
from support.stack.policies import adding_again, rewrites
from support.tables.actions import inline_deletion_vector, mapped, mapping, protocol, with_deletion_vector
from support.tables.handwritten import Handwritten
from support.tables.lake import rows
from support.tables.parquet import numbered

ROWS = pa.table({"id": [1, 2, 3], "p": ["EU", "US", None]})


@pytest.fixture
def location(lake):
    """`deltalake`, like Spark, leaves the partition column out of the files."""
    return lake.create(ROWS, partition_by=["p"])


def files_for(lake, table, agent):
    metadata = body(ask(table, agent=agent))["metadata"]
    return [path for path in named_objects(lake, metadata) if path.endswith(".parquet")]


def test_duckdb_keeps_the_single_copy_and_pyiceberg_gets_copies_with_the_partition_column(server, location):
    table = server.share(location, WHOLE)
    before = rewrites(server)
    assert_duckdb_filters_on_what_it_does_not_select(table, ROWS)
    assert rewrites(server) == before

    assert_pyiceberg_filters_on_what_it_does_not_select(table, ROWS)
    assert rewrites(server) == before + 3
    assert [own_and_copied(files(table), location) for files in (data_files, pyiceberg_files)] == [(3, 0), (0, 3)]


def test_pyiceberg_keeps_the_files_that_hold_their_partition_column(server, lake):
    log = Handwritten(lake, {"id": "long", "p": "string"}, partition_by=["p"])
    log.commit(log.file({"id": [1], "p": ["EU"]}, partitionValues={"p": "EU"}))
    table = server.share(log.location, WHOLE)
    [first] = snapshot_ids(load(table))
    assert pyiceberg_table(table).metadata_location == load(table)["metadata-location"]

    log.commit(log.file({"id": [2]}, partitionValues={"p": "US"}))
    assert_pyiceberg_filters_on_what_it_does_not_select(table, ROWS.slice(0, 2))
    assert own_and_copied(pyiceberg_files(table), log.location) == (1, 1)
    assert ids(table, snapshot_id=first) == [1]


@pytest.mark.parametrize("agent", ["PyIceberg/0.1.0", "PyIceberg/99.0.0", "PyIceberg"])
def test_the_guards_hold_for_every_version_of_pyiceberg(server, lake, location, agent):
    assert own_and_copied(files_for(lake, server.share(location, WHOLE), agent), location) == (0, 3)
    with_null = server.share(lake.create({"v": [[{"n": 1}], None]}), WHOLE)
    assert "PyIceberg would give wrong rows" in refusal(ask(with_null, agent=agent), 400)


def test_only_the_waiver_gives_pyiceberg_the_own_files_that_it_misreads(server, without_copies, location):
    table = via(server.share(location, WHOLE), without_copies)
    for properties in ({}, dict.fromkeys(WAIVER, "false")):
        with pytest.raises(BadRequestError, match=r"p is a partition column.*header.X-Headgate-Allow-Misreads to true"):
            pyiceberg_table(table, **properties)
    assert rows(read_with_duckdb(table)) == rows(ROWS)

    waived = pyiceberg_table(table, **WAIVER)
    assert waived.scan("p = 'EU'").to_arrow()["id"].to_pylist() == [1]
    # This is the fault for which the copies are made.
    assert waived.scan("p = 'EU'", ("id",)).to_arrow()["id"].to_pylist() == []


def test_pyicebergs_refreshed_credentials_reach_its_copies_and_those_of_other_engines_do_not(server, lake, location):
    table = server.share(location, WHOLE)
    copy = min(pyiceberg_files(table))
    own, other = (
        storage(body(ask(table, "/credentials", agent=agent))["storage-credentials"][0]["config"])
        for agent in ("PyIceberg/0.12.0", "duckdb/1.5.5")
    )
    assert own.read(copy) == lake.read(copy)
    assert_denied(other.read, copy)
    assert_denied(own.read, min(lake.paths(f"{location}/_delta_log/")))


@pytest.mark.parametrize("options", [WHOLE, COPIED], ids=["for PyIceberg", "without history"])
def test_copies_are_made_up_to_the_limit_and_past_it_as_soon_as_they_are_asked_for(
    server, lake, new_functions, options
):
    def limited(shortfall):
        log = Handwritten(lake, {"id": "long", "p": "string"}, partition_by=["p"])
        added = [log.file({"id": [n]}, partitionValues={"p": p}) for n, p in [(1, "EU"), (2, "US")]]
        size = sum(file["add"]["size"] for file in added)
        settings = {"HEADGATE_COPY_LIMIT_BYTES": str(size - shortfall)}
        functions = new_functions(settings, without=all_but(*FUNCTIONS, "worker"))
        return via(server.share(log.commit(*added).location, options), functions), log, size

    at_the_limit, log, size = limited(shortfall=0)
    past_it, *_ = limited(shortfall=1)
    assert ids(at_the_limit) == [1, 2]
    with pytest.raises(BadRequestError, match=f"{size} bytes.*at most {size - 1}.*WITH COMPATIBLE COPIES"):
        pyiceberg_table(past_it)
    server.sql(adding_again(past_it, "WITH COMPATIBLE COPIES"))
    assert ids(past_it) == [1, 2]

    # The limit is for all the table's copies, and not for those of one commit.
    log.commit(log.file({"id": [3]}, partitionValues={"p": "EU"}))
    with pytest.raises(BadRequestError, match=f"at most {size} unasked"):
        pyiceberg_table(at_the_limit)


def test_only_a_misread_file_is_copied_and_both_engines_read_the_mix_also_after_a_rename(server, lake):
    def columns(first, second):
        return [mapped("id", "long", 1), mapped(first, "long", 2), mapped(second, "long", 3)]

    features = protocol("columnMapping", "deletionVectors")
    log = Handwritten(lake, columns("a", "b"), protocol=features, configuration=mapping("name"))

    def file(*numbers, a=2, b=3):
        values = {"col-1": (1, numbers), "col-2": (a, [10 * n for n in numbers]), "col-3": (b, [-n for n in numbers])}
        return with_deletion_vector(log.file(numbered(values)), inline_deletion_vector(0))

    def expected(first, second, *numbers):
        return pa.table({"id": numbers, first: [10 * n for n in numbers], second: [-n for n in numbers]})

    table = server.share(log.commit(file(1, 2), file(3, 4, a=3, b=2)).location, WHOLE)
    assert_both_read(table, expected("a", "b", 2, 4))
    [old] = snapshot_ids(load(table))
    files = set(data_files(table))
    assert own_and_copied(files, log.location) == (1, 1)

    log.commit(file(5, 6))
    assert files < set(data_files(table))
    log.commit(log.metadata(columns("renamed", "b")))
    assert_both_read(table, expected("renamed", "b", 2, 4, 6))
    assert_reads(table, expected("a", "b", 2, 4), snapshot_id=old)

    log.commit(log.metadata(columns("b", "renamed")), file(7, 8, a=3, b=2))
    assert_both_read(table, expected("b", "renamed", 2, 4, 6, 8))
    assert own_and_copied(data_files(table), log.location) == (2, 2)
    assert rows(read_with_duckdb(table, snapshot_id=old)) == rows(expected("a", "b", 2, 4))
