"""These tests cover the scope of an Iceberg table's credentials. MinIO enforces their session policy."""

import pytest
from deltalake import DeltaTable

from support.clients.iceberg_rest import (
    COPIED,
    WHOLE,
    ask,
    assert_denied,
    body,
    data_files,
    load,
    named_objects,
    storage,
)
from support.stack.policies import adding_again, copies_in, for_another, set_filter, set_properties
from support.tables.lake import bucket_and_key


@pytest.fixture(params=["loadTable", "credentials"])
def vend(request):
    def storage_for(table):
        if request.param == "loadTable":
            return storage(load(table)["config"])
        return storage(body(ask(table, "/credentials"))["storage-credentials"][0]["config"])

    return storage_for


@pytest.fixture
def location(lake):
    return lake.create({"id": [1, 2], "region": ["eu", "us"]}, partition_by=["region"])


def objects_of(lake, table):
    loaded = load(table)
    return {loaded["metadata-location"], *named_objects(lake, loaded["metadata"])}


def assert_credential_scope(s3, lake, allowed, denied):
    assert allowed and denied
    for path in allowed:
        assert s3.read(path) == lake.read(path)
    for path in denied:
        assert_denied(s3.read, path)


def test_they_neither_write_nor_list(server, lake, location, vend):
    table = server.share(location, WHOLE)
    s3 = vend(table)
    loaded = load(table)
    for path in (loaded["metadata-location"], min(data_files(lake, loaded))):
        bucket, key = bucket_and_key(path)
        assert_denied(s3.put, path, b"")
        assert_denied(s3.put, f"{path}.new", b"")
        assert_denied(lambda bucket=bucket, key=key: s3.s3.delete_object(Bucket=bucket, Key=key))
        for prefix in (path, f"{path.rpartition('/')[0]}/", f"s3://{bucket}/"):
            assert_denied(s3.paths, prefix)


def test_those_of_a_whole_table_read_neither_its_log_nor_another_table(server, lake, location, vend):
    DeltaTable(location).create_checkpoint()
    lake.append(f"{location}2", {"id": [9]})
    table, sibling = (server.share(root, WHOLE) for root in (location, f"{location}2"))
    denied = {*lake.paths(f"{location}/_delta_log/"), *objects_of(lake, sibling)}
    assert_credential_scope(vend(table), lake, objects_of(lake, table), denied)


def test_they_read_nothing_else_in_the_work_bucket(server, lake, location, vend):
    table = server.share(location, WHOLE)
    s3 = vend(table)
    folder = load(table)["metadata"]["location"].rstrip("/")
    bucket = bucket_and_key(folder)[0]
    name = folder.rpartition("/")[2]
    denied = lake.paths(f"s3://{bucket}/ledgers/{name}/") + lake.paths(f"s3://{bucket}/snapshots/")[:3]
    assert_credential_scope(s3, lake, objects_of(lake, table), denied)


def test_those_of_a_policy_read_neither_the_source_nor_another_policys_copies(server, lake, location, vend):
    table = set_properties(server, server.share(location, WHOLE), region="eu")
    unfiltered = objects_of(lake, table)
    set_filter(server, table, "(r STRING) RETURN r = current_recipient('region')", "region")
    other = for_another(server, table, region="us")
    denied = {*lake.paths(location), *unfiltered, *objects_of(lake, other), *copies_in(other.query())}
    assert_credential_scope(vend(table), lake, objects_of(lake, table), denied)


def test_those_without_history_read_neither_the_source_nor_the_copies_of_a_window(server, lake, location, vend):
    lake.append(location, {"id": [3], "region": ["eu"]})
    table = server.share(location, f"WITH HISTORY FROM VERSION 1 {COPIED}")
    denied = {*lake.paths(location), *objects_of(lake, table)}
    server.sql(adding_again(table, "WITHOUT HISTORY"))
    assert_credential_scope(vend(table), lake, objects_of(lake, table), denied)
