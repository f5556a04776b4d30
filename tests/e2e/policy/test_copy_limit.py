"""Copies are made unasked up to a limit on the bytes of their source files, and past it the table is refused."""

from dataclasses import replace
from functools import partial

import pyarrow as pa
import pytest

from support.clients.answers import files, read_file
from support.clients.crawl import as_client
from support.clients.partner import DELTA, error
from support.stack.operations import deployed
from support.stack.policies import adding_again, copies_in, rewrites, set_filter, set_mask, share_view
from support.tables.actions import FEED, add, inline_deletion_vector, protocol, remove, stats, with_deletion_vector
from support.tables.handwritten import Handwritten
from support.tables.parquet import parquet_bytes

LIMIT = 10_000
HALF = LIMIT // 2
FUNCTIONS = ("query-table", "table-changes", "worker")
# The log gives the bytes that vectors make Headgate copy, and only the files give those for a dropped column.
either_defect = pytest.mark.parametrize("defect", ["vector", "dropped column"])


@pytest.fixture(scope="module")
def limited(server, tmp_path_factory):
    with deployed(server, tmp_path_factory.mktemp("limited"), *FUNCTIONS, HEADGATE_COPY_LIMIT_BYTES=str(LIMIT)) as own:
        yield own


@pytest.fixture(scope="module")
def never(server, tmp_path_factory):
    with deployed(server, tmp_path_factory.mktemp("never"), *FUNCTIONS, HEADGATE_COPY_LIMIT_GIB="0") as own:
        yield own


@pytest.fixture
def log(lake):
    features = protocol("deletionVectors", writer=["changeDataFeed"])
    columns = {"id": "long", "note": "string", "region": "string"}
    return Handwritten(lake, columns, partition_by=["region"], protocol=features, configuration=FEED)


def sized(log, id, size, defect=None, region="eu"):
    """The add action of a file of exactly this size, whose only live row has this id."""
    columns = {"id": [id, -id] if defect == "vector" else [id]}
    columns |= {"passport": ["p"]} if defect == "dropped column" else {}
    body = parquet_bytes(pa.table(columns))
    # The padding lies between the last page and the footer, where no reader looks.
    footer = len(body) - 8 - int.from_bytes(body[-8:-4], "little")
    log.lake.put(f"{log.location}/{id}.parquet", body[:footer] + bytes(size - len(body)) + body[footer:])
    counts = stats(len(columns["id"]), **dict.fromkeys(columns, (None, None, 0)))
    added = add(f"{id}.parquet", size=size, stats=counts, partitionValues={"region": region})
    return with_deletion_vector(added, inline_deletion_vector(1)) if defect == "vector" else added


def ids_in(response):
    return sorted(id for file in files(response) for id in read_file(file)["id"].to_pylist())


def assert_refused(response, size, limit=LIMIT):
    message = error(response, 400)
    assert response.json()["errorCode"] == "UNSUPPORTED_TABLE_FEATURE"
    for words in (f"{size} bytes", f"at most {limit} ", "WITH COMPATIBLE COPIES", "CopyLimitGiB"):
        assert words in message


@either_defect
@pytest.mark.parametrize("clauses", ["", "PARTITION (region = 'eu')"], ids=["whole", "partition"])
@pytest.mark.parametrize("excess", [0, 1])
def test_only_the_files_that_need_a_copy_count_and_past_the_limit_none_is_made(limited, log, defect, clauses, excess):
    hidden = [sized(log, 4, LIMIT, defect, "us")] if clauses else []
    log.commit(sized(log, 1, HALF, defect), sized(log, 2, HALF + excess, defect), sized(log, 3, 2 * LIMIT), *hidden)
    table, before = limited.share(log.location, clauses), rewrites(limited)
    for _ in ("cold", "warm"):
        response = table.query(DELTA)
        if excess:
            assert_refused(response, LIMIT + 1)
        else:
            assert (ids_in(response), len(copies_in(response))) == ([1, 2, 3], 2)
    assert rewrites(limited) - before == (0 if excess else 2)


@either_defect
def test_the_limit_is_on_the_latest_version_and_not_on_what_each_commit_adds(limited, log, defect):
    first = sized(log, 1, HALF, defect)
    table = limited.share(log.commit(first).location)
    assert ids_in(table.query(DELTA)) == [1]
    log.commit(second := sized(log, 2, HALF, defect))
    assert ids_in(table.query(DELTA)) == [1, 2]
    log.commit(remove(first), sized(log, 3, HALF, defect))
    assert ids_in(table.query(DELTA)) == [2, 3]
    log.commit(remove(second), larger := sized(log, 4, HALF + 1, defect))
    assert_refused(table.query(DELTA), LIMIT + 1)
    log.commit(remove(larger), sized(log, 5, 2 * LIMIT))
    assert ids_in(table.query(DELTA)) == [3, 5]


@either_defect
@pytest.mark.parametrize("paging", [{}, {"maxFiles": 10}], ids=["whole", "paged"])
def test_the_limit_holds_for_the_files_of_a_window(limited, log, defect, paging):
    log.commit().commit(sized(log, 1, HALF, defect)).commit(sized(log, 2, HALF, defect), sized(log, 3, 2 * LIMIT))
    log.commit(sized(log, 4, HALF + 1, defect))
    table = limited.share(log.location, "WITH HISTORY FROM VERSION 1 WITH CHANGE DATA FEED")
    for ask in partial(table.query, DELTA, **paging), partial(table.get, "/changes", DELTA, **paging):
        assert ids_in(ask(startingVersion=1, endingVersion=2)) == [1, 2, 3]
        assert_refused(ask(startingVersion=2, endingVersion=3), LIMIT + 1)


@either_defect
def test_a_limit_of_zero_never_copies_and_refuses_only_what_needs_a_copy(never, log, defect):
    table, before = never.share(log.commit(sized(log, 1, HALF)).location), rewrites(never)
    part = replace(table, name="part")
    never.sql(adding_again(table, "PARTITION (region = 'eu') AS sales.part"))
    assert ids_in(table.query()) == [1]
    log.commit(sized(log, 2, HALF, defect, "us"))
    assert_refused(table.query(DELTA), HALF, limit=0)
    assert ids_in(part.query(DELTA)) == [1]
    never.sql(adding_again(table, f"AS sales.{table.name} WITH HISTORY"))
    assert len(files(as_client(table, "spark").query(DELTA))) == 2
    assert rewrites(never) == before


def test_a_vector_that_is_only_sent_inline_is_no_copy(never, log):
    whole = sized(log, 1, HALF, "vector")
    log.commit(with_deletion_vector(whole, *log.deletion_vectors([1])))
    table = never.share(log.location, "PARTITION (region = 'eu') WITH HISTORY")
    [file] = files(as_client(table, "spark").query(DELTA))
    assert (file["name"], file["deletionVector"]["storageType"]) == ("1.parquet", "i")
    assert_refused(table.query(DELTA), HALF, limit=0)


LIFTS = {
    "compatible copies": lambda own, table: own.sql(adding_again(table, "WITH COMPATIBLE COPIES")),
    "a column list": lambda own, table: own.sql(adding_again(table, "(id)")),
    "a filter": lambda own, table: set_filter(own, table, "(n BIGINT) RETURN n < 9", "id"),
    "a filter on partitions": lambda own, table: set_filter(own, table, "(r STRING) RETURN r = 'eu'", "region"),
    "a mask": lambda own, table: set_mask(own, table, "note", "(n STRING) RETURN '*'"),
}


@pytest.mark.parametrize("lift", LIFTS)
def test_a_provider_who_asks_for_copies_lifts_the_limit_at_once(never, log, lift):
    table = never.share(log.commit(sized(log, 1, HALF, "dropped column")).location)
    assert_refused(table.query(DELTA), HALF, limit=0)
    LIFTS[lift](never, table)
    response = table.query(DELTA)
    assert (ids_in(response), len(copies_in(response))) == ([1], 1)


def test_a_view_has_no_limit_and_a_table_gets_its_own_back_without_compatible_copies(never, log):
    table = never.share(log.commit(sized(log, 1, HALF, "vector")).location, "WITH COMPATIBLE COPIES")
    assert ids_in(table.query()) == [1]
    never.sql(adding_again(table, "WITHOUT COMPATIBLE COPIES"))
    assert_refused(table.query(), HALF, limit=0)
    assert ids_in(share_view(never, table, f"SELECT id FROM {table.registered_name}").query()) == [1]
