"""A view's limit counts only the files and the columns that it can read."""

import hashlib
import json
import re
from types import SimpleNamespace

import pyarrow as pa
import pytest

from support.clients.answers import files, read_file
from support.clients.partner import error
from support.faults.proxy import failure
from support.stack.deployment import deployment
from support.stack.encryption import KEY, encrypt, keys_of
from support.stack.internals import object_of
from support.stack.own_tables import VARIABLES
from support.stack.policies import cause_of, full_name, objects, preview, set_filter, set_mask, share_view
from support.tables.actions import add
from support.tables.handwritten import Handwritten
from support.tables.parquet import parquet_bytes

LIMIT = 100_000
SMALL = {"HEADGATE_VIEW_BYTES": str(LIMIT)}
ROWS = 1000


@pytest.fixture(scope="module")
def small(server, tmp_path_factory):
    """More functions on the shared stack's catalog, with a small limit."""
    shared = {variable: server.names[table] for table, variable in VARIABLES.items()}
    beside = SimpleNamespace(settings=SMALL | shared | {"HEADGATE_AUDIT_BUCKET": server.names["AuditBucket"]})
    with deployment(server, tmp_path_factory.mktemp("small"), "query-table", "worker", beside=beside) as functions:
        yield functions


def rows_of(part):
    ids = range(part * ROWS, (part + 1) * ROWS)
    return {"id": ids, "part": [part] * ROWS, "text": [hashlib.sha256(str(id).encode()).hexdigest() for id in ids]}


@pytest.fixture
def location(lake):
    """Four partitions of one file each. The limit has room for one file, or for the ids of all."""
    location = lake.create(rows_of(0), partition_by=["part"])
    for part in (1, 2, 3):
        lake.append(location, rows_of(part))
    return location


@pytest.fixture
def table(server, location):
    return server.share(location)


def padded(server, lake):
    """A table of one file with two row groups, which is past the limit only by bytes that no column has."""
    body = parquet_bytes(pa.table({"id": range(10)}), row_group_size=5)
    footer = 8 + int.from_bytes(body[-8:-4], "little")
    body = body[:-footer] + bytes(2 * LIMIT) + body[-footer:]
    log = Handwritten(lake, {"id": "long"})
    lake.put(f"{log.location}/padded.parquet", body)
    table = server.share(log.commit(add("padded.parquet", size=len(body))).location)
    return share_view(server, table, f"SELECT sum(id) AS n FROM {table.registered_name}"), log.location


def result(view):
    return [row for file in files(view.query()) for row in read_file(file).to_pylist()]


def longest_text(server, table, condition):
    """A view that reads every column of the files that it does not rule out."""
    totals = "count(id) AS n, max(length(text)) AS longest"
    return share_view(server, table, f"SELECT {totals} FROM {table.registered_name} WHERE {condition}")


def assert_too_large(server, view):
    response = view.query()
    assert "LargeViews=true" in error(response, 400)
    assert f"more than {LIMIT} bytes" in cause_of(server, response, 400)


@pytest.mark.parametrize(
    ("one_file", "two_files"),
    [("part = 2", "part >= 2"), ("id >= 3000", "id >= 2999")],
    ids=["partition", "statistics"],
)
def test_the_views_where_rules_files_out_before_the_limit_is_judged(server, small, table, one_file, two_files):
    view = longest_text(server, table, one_file)
    assert result(view.via(small)) == [{"n": ROWS, "longest": 64}]
    assert_too_large(server, longest_text(server, table, two_files).via(small))
    done = server.cli("preview", view.partner.name, full_name(view), "--json", env=SMALL)
    assert json.loads(done.stdout) == preview(server, view) == [{"n": ROWS, "longest": 64}]


def test_a_row_filter_on_partitions_rules_files_out(server, small, table):
    view = longest_text(server, table, "true").via(small)
    assert_too_large(server, view)
    set_filter(server, table, "(p BIGINT) RETURN p = 1", "part")
    assert result(view) == [{"n": ROWS, "longest": 64}]


def test_only_the_columns_that_the_view_and_the_policy_read_count_and_are_downloaded(server, small, table, location):
    view = share_view(server, table, f"SELECT sum(id) AS n FROM {table.registered_name}").via(small)
    assert result(view) == [{"n": sum(range(4 * ROWS))}]
    reads = [call for call in small.s3_proxy.calls if object_of(call).startswith(f"{location}/part")]
    ranges = [found for call in reads for found in re.findall(r"bytes=(\d+)-(\d+)", call.headers["range"])]
    assert 0 < sum(int(last) + 1 - int(first) for first, last in ranges) < LIMIT / 2

    set_filter(server, table, "(t STRING) RETURN t <> ''", "text")
    assert_too_large(server, view)


def test_a_masked_columns_statistics_rule_nothing_out(server, small, table):
    set_mask(server, table, "id", "(n BIGINT) RETURN n + 3000")
    assert_too_large(server, longest_text(server, table, "id >= 3000").via(small))
    assert result(longest_text(server, table, "id >= 6000")) == [{"n": ROWS, "longest": 64}]


def test_the_result_of_a_file_that_is_read_in_parts_is_under_its_key(server, lake, small):
    view, location = padded(server, lake)
    encrypt(lake, location)
    assert result(view.via(small)) == [{"n": 45}]
    assert keys_of(lake, objects(view.via(small).query())) == {KEY}


def test_a_file_that_is_read_in_parts_must_stay_the_same_and_be_there(server, lake, small):
    view, location = padded(server, lake)
    view, path = view.via(small), f"{location}/padded.parquet"
    original = lake.read(path)

    def before_parts(act):
        def intercept(call):
            is_part = object_of(call) == path and not call.headers["range"].startswith("bytes=-")
            return act(call) if is_part else None

        small.s3_proxy.intercept = intercept

    before_parts(lambda _: lake.put(path, original.replace(bytes(LIMIT), b"\1" * LIMIT, 1)))
    assert "changed while it was read" in cause_of(server, view.query(), 503)
    before_parts(lambda call: failure(call, 403, "AccessDenied"))
    assert "AccessDenied" in cause_of(server, view.query(), 400)
    before_parts(lambda _: lake.delete(path))
    assert "data files is missing" in error(view.query(), 400)
