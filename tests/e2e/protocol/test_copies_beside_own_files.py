"""A file that a client would misread is replaced by a copy, which stands beside the table's other files."""

import json
from datetime import UTC, datetime

import delta_sharing
import pyarrow as pa
import pytest

from support.clients.answers import AS_SPARK, BOTH, files, names, pages, read_file
from support.clients.partner import DELTA, PARQUET, error
from support.stack.policies import copies_in, objects
from support.tables.actions import (
    FEED,
    add,
    array_of,
    field,
    inline_deletion_vector,
    map_of,
    mapped,
    mapping,
    protocol,
    remove,
    stats,
    struct_of,
    with_deletion_vector,
)
from support.tables.handwritten import Handwritten
from support.tables.lake import plain, rows
from support.tables.parquet import with_id
from support.tables.reader_cases import INT96, MICROS

WITH_FEED = "WITH CHANGE DATA FEED"
WRITES_FEED = {"protocol": {"minReaderVersion": 1, "minWriterVersion": 4}, "configuration": FEED}
HAS_VECTORS = {"protocol": protocol("deletionVectors", writer=["changeDataFeed"]), "configuration": FEED}
AS_PYTHON = {"User-Agent": "Delta-Sharing-Python/1.4.2"}
FIRST = datetime(1, 1, 1, tzinfo=UTC)
ORDINARY = datetime(2024, 1, 2, 3, 4, 5, 123456, UTC)
LAST = datetime(9999, 12, 31, 23, 59, 59, 999999, UTC)
EACH_READER = (None, False, True)


def own_files_in(response):
    return sorted(path.rpartition("/")[2] for path in objects(response) - copies_in(response))


def load_changes(table, start, **options):
    frame = delta_sharing.load_table_changes_as_pandas(table.url, start, **options)
    return frame.drop(columns="_commit_timestamp")


@pytest.fixture(scope="module")
def with_vectors(server, lake):
    """In version 0, `a` has an inline vector and `b` has one on disk. In version 1 they change places."""
    log = Handwritten(lake, {"id": "long"}, **HAS_VECTORS)
    a, b, c = (log.file({"id": range(start, start + 3)}, name) for start, name in [(0, "a"), (3, "b"), (6, "c")])
    first, both = log.deletion_vectors([0], [0, 1])
    before = [with_deletion_vector(a, inline_deletion_vector(0)), with_deletion_vector(b, first)]
    after = [with_deletion_vector(a, both), with_deletion_vector(b, inline_deletion_vector(0, 1))]
    return server.share(log.commit(*before, c).commit(*map(remove, before), *after).location, WITH_FEED)


def described(*responses):
    """Each file's kind, the rows that it holds, and how many of them its vector deletes, which must be a URL."""
    served = [file for response in responses for file in files(response)]
    assert {file["deletionVector"]["storageType"] for file in served if "deletionVector" in file} <= {"p"}
    return sorted(
        (file["kind"], read_file(file)["id"].to_pylist(), file.get("deletionVector", {}).get("cardinality", 0))
        for file in served
    )


@pytest.mark.parametrize("agent", ["Delta-Sharing-PowerBI/1.0.4", "unknown"])
@pytest.mark.parametrize("is_paged", [False, True], ids=["whole", "paged"])
def test_a_client_that_downloads_vectors_gets_no_inline_one(with_vectors, agent, is_paged):
    headers = DELTA | {"User-Agent": agent}

    def ask(request, *arguments, **options):
        if is_paged:
            return pages(lambda **token: request(*arguments, headers, maxFiles=2, **options, **token))
        return [request(*arguments, headers, **options)]

    query, whole = with_vectors.query, ("add", [6, 7, 8], 0)
    at_first = [("add", [1, 2], 0), ("add", [3, 4, 5], 1), whole]
    added = [("add", [0, 1, 2], 2), ("add", [5], 0)]
    assert described(*ask(query, version=0)) == at_first
    assert described(*ask(query)) == [*added, whole]
    assert described(*ask(query, startingVersion=1)) == [*added, ("remove", [1, 2], 0), ("remove", [3, 4, 5], 1)]
    assert described(*ask(with_vectors.get, "/changes", startingVersion=0, endingVersion=0)) == at_first
    feed = ask(with_vectors.get, "/changes", startingVersion=1)
    assert described(*feed) == [("cdc", [1], 0), ("cdc", [4], 0)]
    assert {read_file(file)["_change_type"][0].as_py() for page in feed for file in files(page)} == {"delete"}


@pytest.mark.parametrize("agent", [AS_SPARK, AS_PYTHON], ids=["Spark", "Python"])
def test_a_client_that_reads_inline_vectors_gets_the_own_files(with_vectors, agent):
    headers = DELTA | agent
    for response in (
        with_vectors.query(headers),
        with_vectors.query(headers, startingVersion=1),
        with_vectors.get("/changes", headers, startingVersion=1),
    ):
        assert not copies_in(response)
        assert {file["deletionVector"]["storageType"] for file in files(response) if file["name"] != "c"} == {"i", "p"}


def int96_file(log, path, times, has_statistics=True):
    bounds = [time.isoformat(timespec="milliseconds").replace("+00:00", "Z") for time in (min(times), max(times))]
    statistics = stats(len(times), at=(*bounds, 0)) if has_statistics else None
    return log.file({"at": pa.array(times, MICROS)}, path, INT96, stats=statistics)


@pytest.mark.parametrize("has_statistics", [True, False], ids=["statistics", "no statistics"])
@pytest.mark.parametrize("far", [FIRST, LAST], ids=["year 1", "year 9999"])
def test_pandas_gets_a_far_int96_time_beside_ordinary_ones(server, lake, far, has_statistics):
    log = Handwritten(lake, {"at": "timestamp"})
    table = server.share(log.commit(int96_file(log, "ordinary", [ORDINARY], has_statistics)).location)
    for headers in (PARQUET | AS_PYTHON, DELTA | AS_PYTHON, BOTH | AS_PYTHON, PARQUET):
        assert names(table.query(headers)) == ["ordinary"]
    assert rows(table.load()) == rows(pa.table({"at": [ORDINARY]}))

    log.commit(int96_file(log, "far", [far, ORDINARY], has_statistics))
    expected = rows(pa.table({"at": [ORDINARY, far, ORDINARY]}))
    for use_delta_format in EACH_READER:
        frame = table.load(use_delta_format=use_delta_format)
        assert rows(frame) == expected
        assert str(frame["at"].dtype) == "datetime64[us, UTC]"
    assert own_files_in(table.query(DELTA | AS_PYTHON)) == own_files_in(table.query(PARQUET)) == ["ordinary"]
    for headers in (PARQUET, DELTA):
        assert names(table.query(headers | AS_SPARK)) == ["far", "ordinary"]


NESTED = {
    "struct": (struct_of(field("x", "timestamp")), pa.struct({"x": MICROS}), lambda time: {"x": time}),
    "list": (array_of("timestamp"), pa.list_(MICROS), lambda time: [time]),
    "map": (map_of("string", "timestamp"), pa.map_(pa.string(), MICROS), lambda time: [("k", time)]),
}


@pytest.mark.parametrize("container", NESTED)
def test_pandas_gets_far_int96_times_inside_a_column(server, lake, container):
    kind, arrow, holding = NESTED[container]
    log = Handwritten(lake, {"c": kind})
    groups = [[holding(FIRST), holding(LAST)], [holding(ORDINARY)]]
    table = server.share(log.commit(*(log.file({"c": pa.array(own, arrow)}, None, INT96) for own in groups)).location)
    expected = sorted(plain(value) for own in groups for value in own)
    for use_delta_format in EACH_READER:
        assert sorted(map(plain, table.load(use_delta_format=use_delta_format)["c"])) == expected, use_delta_format


@pytest.mark.parametrize("has_statistics", [True, False], ids=["statistics", "no statistics"])
def test_pandas_gets_far_int96_times_in_a_change_feed(server, lake, has_statistics):
    log = Handwritten(lake, {"at": "timestamp"}, **WRITES_FEED)
    far = int96_file(log, "far", [FIRST, LAST], has_statistics)
    kept = int96_file(log, "kept", [FIRST], has_statistics)
    deleted = {"at": pa.array([LAST], MICROS), "_change_type": ["delete"]}
    log.commit(int96_file(log, "ordinary", [ORDINARY], has_statistics)).commit(far)
    log.commit(remove(far), kept, log.change_file(deleted, parquet_options=INT96)).commit(remove(kept))
    table = server.share(log.location, WITH_FEED)
    changes = pa.table(
        {
            "at": [ORDINARY, FIRST, LAST, LAST, FIRST],
            "_change_type": ["insert"] * 3 + ["delete"] * 2,
            "_commit_version": [0, 1, 1, 2, 3],
        }
    )
    for use_delta_format in (False, True):
        for start, skipped in [(0, 0), (2, 3), (3, 4)]:
            assert rows(load_changes(table, start, use_delta_format=use_delta_format)) == rows(changes.slice(skipped))
    assert not copies_in(table.get("/changes", AS_SPARK, startingVersion=0))
    assert not copies_in(table.get("/changes", AS_PYTHON, startingVersion=0, endingVersion=0))

    # Neither end of this range has a far time.
    paged = pages(lambda **token: table.get("/changes", startingVersion=0, maxFiles=2, **token))
    times = [plain(time) for page in paged for file in files(page) for time in read_file(file)["at"].to_pylist()]
    assert sorted(times) == sorted(map(plain, changes["at"].to_pylist()))


@pytest.mark.parametrize("is_partitioned", [False, True], ids=["unpartitioned", "partitioned"])
@pytest.mark.parametrize("mode", ["name", "id"])
def test_a_copy_is_laid_out_like_the_mapped_files_beside_it(server, lake, mode, is_partitioned):
    # Two columns have swapped names, so a copy under the logical names would be misread.
    address = struct_of(mapped("city", "string", 4))
    fields = [mapped("x", "long", 1, "y"), mapped("y", "long", 2, "x"), mapped("address", address, 3)]
    log = Handwritten(
        lake,
        [*fields, mapped("region", "string", 5)],
        partition_by=["region"] * is_partitioned,
        protocol=protocol("columnMapping", "deletionVectors"),
        configuration=mapping(mode),
    )
    city = pa.struct([with_id("col-4", pa.string(), 4)])
    stored = [with_id("y", pa.int64(), 1), with_id("x", pa.int64(), 2), with_id("col-3", city, 3)]
    schema = pa.schema(stored if is_partitioned else [*stored, with_id("col-5", pa.string(), 5)])

    def file(path, numbers, region, **more):
        records = [{"y": n, "x": -n, "col-3": {"col-4": f"city {n}"}, "col-5": region} for n in numbers]
        values = {"col-5": region} if is_partitioned else {}
        return log.file(pa.Table.from_pylist(records, schema), path, partitionValues=values, **more)

    log.commit(file("whole", [1], "EMEA"), file("part", [2, 3], "APAC", deletionVector=inline_deletion_vector(0)))
    table = server.share(log.location)
    addresses = [{"city": "city 1"}, {"city": "city 3"}]
    expected = rows(pa.table({"x": [1, 3], "y": [-1, -3], "address": addresses, "region": ["EMEA", "APAC"]}))
    for use_delta_format in EACH_READER:
        assert rows(table.load(use_delta_format=use_delta_format)) == expected

    response = table.query(DELTA | AS_PYTHON)
    assert own_files_in(response) == ["whole"]
    [copy] = [file for file in files(response) if file["name"] != "whole"]
    assert list(ids_by_name(read_file(copy).schema)) == list(ids_by_name(schema))
    assert copy["partitionValues"] == ({"col-5": "APAC"} if is_partitioned else {})
    assert json.loads(copy["stats"])["minValues"].items() >= {"y": 3, "x": -3}.items()
    assert names(table.query(DELTA, predicateHints=["x = 3"])) == sorted(["whole", copy["name"]])
    assert names(table.query(DELTA, predicateHints=["x = -3"])) == ["whole"]


def ids_by_name(fields):
    for member in fields:
        yield member.name, member.metadata[b"PARQUET:field_id"]
        if pa.types.is_struct(member.type):
            yield from ids_by_name(member.type)


@pytest.mark.parametrize("named_as", ["data file", "vector"])
def test_a_log_that_names_a_file_in_the_folder_of_copies_is_refused(server, lake, named_as):
    log = Handwritten(lake, {"id": "long"}, **HAS_VECTORS)
    table = server.share(
        log.commit(log.file({"id": [1, 2]}, deletionVector=inline_deletion_vector(0))).location, WITH_FEED
    )
    [copy] = copies_in(table.query(DELTA))
    vector = {"storageType": "p", "pathOrInlineDv": copy, "offset": 1, "sizeInBytes": 34, "cardinality": 1}
    log.commit(add(copy) if named_as == "data file" else log.file({"id": [3, 4]}, deletionVector=vector))
    # Spark would get the own files, and the others would get them beside copies.
    for headers in (DELTA | AS_SPARK, DELTA, PARQUET):
        for paging in ({}, {"maxFiles": 10}):
            for response in (
                table.query(headers, **paging),
                table.query(headers, startingVersion=0, **paging),
                table.query(headers, startingVersion=1, **paging),
                table.get("/changes", headers, startingVersion=1, **paging),
            ):
                assert "outside" in error(response, 400)
