"""These tests cover when a source file is rewritten, and when a copy is reused."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable

from local.settings import RESOURCES
from support.clients.answers import download, files, names, read_file
from support.clients.partner import error
from support.stack.policies import (
    adding_again,
    copies_in,
    for_another,
    full_name,
    ids,
    invoke_worker,
    objects,
    rewrites,
    set_filter,
    set_mask,
    set_properties,
    share_view,
)
from support.tables.actions import inline_deletion_vector, protocol
from support.tables.handwritten import Handwritten
from support.tables.lake import bucket_and_key, commit_path

BY_REGION = "(r STRING) RETURN r = current_recipient('region')"
COLUMNS = {"id": "long", "region": "string"}


def batch(number):
    return {"id": [number, -number], "region": ["eu", "us"]}


@pytest.fixture
def location(lake):
    location = lake.create(batch(1))
    lake.append(location, batch(2))
    return location


@pytest.fixture
def table(server, location):
    table = set_properties(server, server.share(location, "WITH HISTORY"), region="eu")
    set_filter(server, table, BY_REGION, "region")
    return table


def contents(response):
    return {file["id"]: download(file["url"]) for file in files(response)}


def test_recipients_who_resolve_alike_share_copies(server, table):
    before = rewrites(server)
    own = copies_in(table.query())
    assert copies_in(for_another(server, table, region="eu", groups="other").query()) == own
    assert (len(own), rewrites(server) - before) == (2, 2)

    different = for_another(server, table, region="us")
    assert ids(different) == [-2, -1]
    folders = [{path.rpartition("/")[0] for path in paths} for paths in (own, copies_in(different.query()))]
    assert folders[0].isdisjoint(folders[1])


def test_a_commit_rewrites_its_own_files_alone(server, lake, location, table):
    first = contents(table.query())
    before = rewrites(server)
    lake.append(location, batch(3))
    assert (ids(table), rewrites(server) - before) == ([1, 2, 3], 1)
    assert contents(table.query()).items() > first.items()

    DeltaTable(location).delete("abs(id) = 1")
    DeltaTable(location).alter.set_table_properties({"delta.logRetentionDuration": "interval 9 days"})
    assert (ids(table), ids(table, version=1), rewrites(server) - before) == ([2, 3], [1, 2], 1)


def test_a_copy_that_is_made_again_has_the_same_id_and_bytes(server, lake, table):
    first = contents(table.query())
    before = rewrites(server)
    folder = min(copies_in(table.query())).split("/")[4]
    for prefix in ("copies", "ledgers"):
        lake.delete(f"s3://{RESOURCES['WorkBucket']}/{prefix}/{folder}/")
    assert (contents(table.query()), rewrites(server) - before) == (first, 2)


def test_a_file_is_served_as_it_is_only_if_it_has_nothing_to_hide(server, lake):
    def passing(number, **more):
        return pa.table({"id": [number], "region": ["eu"]} | more)

    log = Handwritten(lake, COLUMNS, protocol=protocol("deletionVectors"))
    log.commit(
        log.file(passing(1), "clean"),
        log.file(batch(2), "mixed"),
        log.file({"id": [3, -3], "region": ["eu", None]}, "null"),
        log.file({"id": [4, -4], "region": ["eu", "eu"]}, "vector", deletionVector=inline_deletion_vector(1)),
        log.file(passing(5, dropped=["secret"]), "dropped"),
        log.file(passing(6).replace_schema_metadata({"note": "secret"}), "note"),
        log.file({"id": [-7], "region": ["us"]}, "foreign"),
    )
    table = set_properties(server, server.share(log.location), region="eu")
    set_filter(server, table, BY_REGION, "region")
    response = table.query()
    assert ids(table) == [1, 2, 3, 4, 5, 6]
    assert (objects(response) - copies_in(response), len(files(response))) == ({f"{log.location}/clean"}, 6)
    assert not any(b"secret" in content for content in contents(response).values())

    set_mask(server, table, "region", "(r STRING) RETURN upper(r)")
    assert len(copies_in(table.query())) == 6


def test_under_a_column_list_only_a_file_without_the_hidden_column_is_served_as_it_is(server, lake):
    log = Handwritten(lake, COLUMNS)
    table = server.share(log.commit(log.file({"id": [1]}, "old"), log.file(batch(2), "new")).location, "(id)")
    response = table.query()
    assert (ids(table), objects(response) - copies_in(response)) == ([-2, 1, 2], {f"{log.location}/old"})
    assert [read_file(file).column_names for file in files(response)] == [["id"], ["id"]]


def test_a_file_too_large_to_rewrite_refuses_the_query(server, lake):
    log = Handwritten(lake, COLUMNS)
    table = server.share(log.commit(log.file(batch(1)), log.file(batch(2), size=4 << 30)).location, "(id)")
    assert "4 GiB" in error(table.query(), 400)


@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_a_source_file_that_cannot_be_read_never_shortens_the_table(server, lake, damage):
    log = Handwritten(lake, COLUMNS)
    table = server.share(log.commit(log.file(batch(1)), log.file(batch(2), "second")).location, "(id)")
    path = f"{log.location}/second"
    whole = lake.read(path)
    lake.delete(path) if damage == "missing" else lake.put(path, whole[:-20])
    error(table.query(), 400)
    lake.put(path, whole)
    assert ids(table) == [-2, -1, 1, 2]


def test_warm_prepares_what_a_recipient_is_granted(server, table):
    view = share_view(server, table, f"SELECT id FROM {table.registered_name}")
    warmed = server.cli("warm", table.partner.name)
    assert warmed.returncode == 0, warmed.stderr
    assert f"{full_name(table)} for {table.partner.name}: ready, 2 files prepared" in warmed.stdout
    assert f"{full_name(view)} for {table.partner.name}: ready" in warmed.stdout
    before = len(server.logs("worker"))
    assert (ids(table), ids(view), len(server.logs("worker"))) == ([1, 2], [1, 2], before)
    assert "0 files prepared" in server.cli("warm", table.partner.name, full_name(table)).stdout


def test_warm_names_the_cause_of_a_refusal(server, table):
    refused = server.cli("warm", for_another(server, table).partner.name)
    assert (refused.returncode, 'no property "region"' in refused.stderr) == (1, True)


def test_the_event_of_a_commit_prepares_each_policy_and_view(server, lake, location, table):
    for_another(server, table)
    other = for_another(server, table, region="us")
    view = share_view(server, table, f"SELECT id FROM {table.registered_name}")
    lake.append(location, batch(3))
    bucket, key = bucket_and_key(commit_path(location, 2))
    invoke_worker(server, {"detail": {"bucket": {"name": bucket}, "object": {"key": key}}})
    before = len(server.logs("worker"))
    assert (ids(table), ids(view), ids(other)) == ([1, 2, 3], [1, 2, 3], [-3, -2, -1])
    assert len(server.logs("worker")) == before


def test_lifting_a_policy_brings_back_the_tables_own_files(server, location, table):
    server.sql(adding_again(table, "WITH COMPATIBLE COPIES"))
    assert len(copies_in(table.query())) == 2
    server.sql(f"ALTER TABLE {table.registered_name} DROP ROW FILTER")
    assert names(table.query()) == sorted(uri.rpartition("/")[2] for uri in DeltaTable(location).file_uris())
