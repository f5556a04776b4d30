"""What the worker makes from a file under SSE-KMS is under that file's key, or is not made."""

import pytest

from support.clients import iceberg_rest
from support.faults.proxy import Reply
from support.stack.encryption import KEY, encrypt, keys_of
from support.stack.internals import all_but
from support.stack.policies import cause_of, copies_in, ids, set_filter, share_view
from support.tables.actions import inline_deletion_vector, protocol, with_deletion_vector
from support.tables.handwritten import Handwritten
from support.tables.lake import BUCKET

ROWS = {"id": [1, 2], "region": ["eu", "us"]}
KEY_HEADER = "x-amz-server-side-encryption-aws-kms-key-id"
EITHER = pytest.mark.parametrize("key", [KEY, None], ids=["encrypted", "plain"])


def under(lake, key, location):
    return encrypt(lake, location) if key else location


def filtered(server, location, options=""):
    table = server.share(location, options)
    set_filter(server, table, "(r STRING) RETURN r = 'eu'", "region")
    return table


def is_write_of_a_copy(call):
    return call.method == "PUT" and "/copies/" in call.path


@EITHER
def test_a_copy_has_the_key_of_its_source(server, lake, key):
    table = filtered(server, under(lake, key, lake.create(ROWS)), iceberg_rest.WHOLE)
    assert ids(table) == iceberg_rest.ids(table) == [1]
    assert keys_of(lake, copies_in(table.query())) == {key}
    assert keys_of(lake, iceberg_rest.data_files(lake, iceberg_rest.load(table))) == {key}


@EITHER
def test_a_view_has_the_key_of_the_first_source_that_has_one(server, lake, key):
    first, second = server.share(lake.create(ROWS)), server.share(under(lake, key, lake.create({"id": [3]})))
    query = f"SELECT id FROM {first.registered_name} UNION ALL SELECT id FROM {second.registered_name}"
    view = share_view(server, first, query)
    assert ids(view) == [1, 2, 3]
    assert keys_of(lake, copies_in(view.query())) == {key}


@EITHER
def test_position_deletes_have_the_key_of_their_data_file(server, lake, key):
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    log.commit(with_deletion_vector(log.file({"id": [1, 2]}), inline_deletion_vector(0)))
    table = server.share(under(lake, key, log.location), iceberg_rest.WHOLE)
    assert iceberg_rest.ids(table) == [2]
    files = iceberg_rest.data_files(lake, iceberg_rest.load(table))
    assert keys_of(lake, [path for path in files if path.endswith(".deletes.parquet")]) == {key}


@pytest.mark.parametrize(
    "headers",
    [
        {"x-amz-server-side-encryption": "aws:kms:dsse"},
        {"x-amz-server-side-encryption": "aws:kms", "x-amz-server-side-encryption-bucket-key-enabled": "true"},
    ],
    ids=["two layers", "bucket key"],
)
def test_a_write_that_is_refused_is_not_tried_with_less(server, lake, new_functions, headers):
    table = filtered(server, encrypt(lake, lake.create(ROWS)))
    functions = new_functions(proxied=True, without=all_but("query-table", "worker"))
    proxy = functions.s3_proxy

    def intercept(call):
        if is_write_of_a_copy(call):
            return Reply(403, {}, b"<Error><Code>AccessDenied</Code></Error>")
        if call.method == "GET" and call.path.startswith(f"/{BUCKET}/") and ".parquet" in call.path:
            reply = proxy.forward(call)
            return Reply(reply.status, reply.headers | headers, reply.body)
        return None

    proxy.intercept = intercept
    response = table.via(functions).query()
    cause = cause_of(server, response, 400)
    assert KEY in cause and "DataKeys" in cause and KEY not in response.text
    writes = list(filter(is_write_of_a_copy, proxy.calls))
    assert writes and all(call.headers.items() >= (headers | {KEY_HEADER: KEY}).items() for call in writes)
