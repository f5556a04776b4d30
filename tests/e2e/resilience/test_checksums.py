"""Writes carry a checksum on AWS, as a bucket with Object Lock demands."""

from random import Random

from support.stack.internals import all_but, in_work_bucket
from support.stack.like_aws import like_aws
from support.stack.operations import deployed


def writes(functions):
    return [call for call in functions.s3_proxy.calls if call.method == "PUT"]


def checksum_of(call):
    """A file of a mebibyte or more is streamed, and its checksum follows it."""
    in_headers = [name for name in call.headers if name.startswith("x-amz-checksum-")]
    return "header" if in_headers else "trailer" if "x-amz-checksum-" in call.headers.get("x-amz-trailer", "") else None


def copied_table(server, lake):
    columns = {"id": [1, 2], "noise": [Random(0).randbytes(1 << 20), b""], "secret": ["a", "b"]}
    return server.share(lake.create(columns), "(id, noise)")


def test_on_aws_every_write_of_a_file_or_of_bytes_has_one(server, lake, tmp_path):
    table = copied_table(server, lake)
    with like_aws(server, tmp_path, "query-table", "worker") as functions:
        assert table.via(functions).query().ok
        assert {checksum_of(call) for call in writes(functions)} == {"header", "trailer"}
    # These functions find the copy that the others stored.
    assert list(table.load()["id"]) == [1, 2]


def test_another_store_is_sent_none(server, lake, new_functions):
    functions = new_functions(proxied=True, without=all_but("query-table", "worker"))
    assert copied_table(server, lake).via(functions).query().ok
    assert {checksum_of(call) for call in filter(in_work_bucket, writes(functions))} == {None}


def test_the_audit_tables_files_and_commits_have_one(server, tmp_path):
    with deployed(server, tmp_path, "worker") as own:
        own.sql("CREATE SHARE audited")
        assert own.roll()
        assert {(call.path.rpartition(".")[2], checksum_of(call)) for call in writes(own)} == {
            ("json", "header"),
            ("parquet", "header"),
        }
