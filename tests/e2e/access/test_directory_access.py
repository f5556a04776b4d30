"""These tests cover vended credentials, auxiliary locations and Get Table. MinIO enforces the session policies."""

import time
import uuid

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError
from deltalake import write_deltalake

from local.settings import REGION
from support.clients.answers import FORMATS
from support.clients.partner import actions, error
from support.tables.actions import protocol
from support.tables.handwritten import Handwritten
from support.tables.lake import BUCKET, bucket_and_key, commit_path, read_directly

WHOLE = "WITH HISTORY WITH DIRECTORY ACCESS"
CREDENTIALS = "/temporary-table-credentials"
URL_ONLY = {"accessModes": ["url"]}


def vend(table, **body):
    response = table.post(CREDENTIALS, **body)
    assert response.status_code == 200, response.text
    return response.json()["credentials"]


def keys(credentials):
    aws = credentials["awsTempCredentials"]
    return {
        "aws_access_key_id": aws["accessKeyId"],
        "aws_secret_access_key": aws["secretAccessKey"],
        "aws_session_token": aws["sessionToken"],
    }


def s3_with(lake, credentials):
    options = {"endpoint_url": lake.s3.meta.endpoint_url, "region_name": REGION, "config": Config(proxies={})}
    return boto3.client("s3", **options, **keys(credentials))


def assert_denied(call, **parameters):
    with pytest.raises(ClientError, match="AccessDenied"):
        call(Bucket=BUCKET, **parameters)


def key_of(path):
    return bucket_and_key(path)[1]


def assert_out_of_scope(s3, location):
    assert_denied(s3.get_object, Key=key_of(commit_path(location, 0)))
    assert_denied(s3.list_objects_v2, Prefix=f"{key_of(location)}/")


def advertised(table):
    """How the table can be read, which every route that describes it must say alike."""
    listings = [f"/shares/{table.share}/all-tables", f"/shares/{table.share}/schemas/{table.schema}/tables"]
    said = [table.get("").json(), *[table.partner.get(path).json()["items"][0] for path in listings]]
    said += actions(table.get("/metadata", FORMATS["delta"]), "metaData")
    said += actions(table.query(FORMATS["delta"]), "metaData")
    modes = [{key: one[key] for key in ("accessModes", "location", "auxiliaryLocations") & one.keys()} for one in said]
    assert modes == modes[:1] * 5
    return modes[0]


def one_row(lake, location=None):
    log = Handwritten(lake, {"id": "long"}, location)
    return log.commit(log.file({"id": [1]})).location


@pytest.fixture(scope="module")
def location(lake):
    location = lake.create({"id": [1, 2], "region": ["a b", "c"]}, partition_by=["region"])
    lake.append(location, {"id": [3], "region": ["c"]})
    one_row(lake, f"{location}2")
    return location


@pytest.fixture(scope="module")
def table(server, location):
    return server.share(location, WHOLE)


def test_deltalake_reads_the_table_and_its_history_with_vended_credentials(table, location):
    credentials = vend(table)
    assert credentials["location"] == location
    assert time.time() < credentials["expirationTime"] / 1000 <= time.time() + 3600
    for version, expected in [(None, [1, 2, 3]), (0, [1, 2])]:
        read = read_directly(location, version, storage_options=keys(credentials))
        assert sorted(read["id"].to_pylist()) == expected

    # The process has the operator's key too, so show that this reader uses the one it is given.
    with pytest.raises(Exception, match=r"403|AccessDenied"):
        read_directly(f"{location}2", storage_options=keys(credentials))


def test_the_credentials_cannot_write(lake, table, location):
    before = lake.paths(location)
    credentials = vend(table)
    s3 = s3_with(lake, credentials)
    first_commit = key_of(commit_path(location, 0))
    assert_denied(s3.put_object, Key=first_commit, Body=b"")
    assert_denied(s3.delete_object, Key=first_commit)
    assert_denied(s3.create_multipart_upload, Key=f"{key_of(location)}/new")
    with pytest.raises(Exception, match=r"403|AccessDenied"):
        write_deltalake(location, read_directly(location), mode="append", storage_options=keys(credentials))
    assert lake.paths(location) == before


def test_the_credentials_reach_neither_a_sibling_nor_the_folders_above(lake, table, location):
    s3 = s3_with(lake, vend(table))
    root = key_of(location)
    assert s3.list_objects_v2(Bucket=BUCKET, Prefix=f"{root}/")["KeyCount"] == len(lake.paths(f"{location}/"))
    assert_out_of_scope(s3, f"{location}2")
    for prefix in (root, root.removesuffix("orders"), ""):
        assert_denied(s3.list_objects_v2, Prefix=prefix)
    assert_denied(s3.list_objects_v2)


@pytest.mark.parametrize("name", ["ord*", "*", "order?"])
def test_a_wildcard_in_a_location_gains_nothing(server, lake, name):
    # Unescaped, each name would match the sibling. MinIO does not expand AWS's escapes, so it denies the table too.
    sibling = one_row(lake)
    location = one_row(lake, sibling.removesuffix("orders") + name)
    s3 = s3_with(lake, vend(server.share(location, WHOLE)))
    assert_out_of_scope(s3, sibling)


def test_credentials_are_only_for_the_tables_own_location(table, location):
    assert table.partner.request("POST", table.path + CREDENTIALS).json()["credentials"]["location"] == location
    assert vend(table, location=location.replace("s3:", "s3a:") + "/")["location"] == location
    for other in (f"{location}2", f"{location}*", f"{location}/../orders2", f"s3://{BUCKET}", "orders"):
        assert "location must be" in error(table.post(CREDENTIALS, location=other), 400)


def test_directory_access_is_opt_in_and_only_then_is_the_location_told(server, lake):
    location = one_row(lake)
    table = server.share(location, "WITH HISTORY")
    add_again = f"ALTER SHARE {table.share} ADD TABLE {table.registered_name}"
    assert advertised(table) == URL_ONLY
    assert "URL only" in error(table.post(CREDENTIALS), 403)

    server.sql(f"{add_again} WITH DIRECTORY ACCESS")
    assert advertised(table) == {"accessModes": ["url", "dir"], "location": location}
    assert actions(table.get("/metadata"), "metaData")[0]["location"] == vend(table)["location"] == location

    server.sql(f"{add_again} WITHOUT DIRECTORY ACCESS")
    assert "URL only" in error(table.post(CREDENTIALS), 403)


def test_directory_access_needs_the_whole_history(server, table):
    add = f"ALTER SHARE {table.share} ADD TABLE {table.registered_name}"
    for clauses in (
        "AS sales.other WITH DIRECTORY ACCESS",
        "AS sales.other WITH HISTORY FROM VERSION 1 WITH DIRECTORY ACCESS",
        "WITH HISTORY FROM VERSION 1",
        "WITHOUT HISTORY",
    ):
        assert "whole history" in server.sql_error(f"{add} {clauses}")


def test_a_revoked_recipient_gets_no_more_credentials(server, table):
    revoked = table.seen_by(server.partner(table.share))
    assert keys(vend(revoked)) != keys(vend(table))
    server.sql(f"REVOKE SELECT ON SHARE {table.share} FROM RECIPIENT {revoked.partner.name}")
    assert "does not exist" in error(revoked.post(CREDENTIALS), 404)


def shallow_clone(lake):
    """A source, and a clone that has one of its files with a vector, and a file of its own: the rows 1 and 3."""
    source, clone = (Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors")) for _ in range(2))
    added = source.file({"id": [1, 2]}, "a.parquet", deletionVector=source.deletion_vectors([1], absolute=True)[0])
    source.commit(added).commit(source.file({"id": [9]}))
    clone.commit({"add": added["add"] | {"path": f"{source.location}/a.parquet"}}, clone.file({"id": [3]}))
    return source.location, clone.location


def test_a_shallow_clone_is_refused_without_its_auxiliary_location(server, lake):
    _, clone = shallow_clone(lake)
    assert "outside the locations" in error(server.share(clone).query(FORMATS["delta"]), 400)


def test_a_shallow_clone_has_directory_access_only_while_its_source_is_shared_whole(server, lake):
    source, clone = shallow_clone(lake)
    table = server.share(clone, WHOLE, f"AUXILIARY LOCATIONS ('{source}')")

    def assert_url_only():
        assert advertised(table) == URL_ONLY
        for location in (None, source):
            assert "URL only" in error(table.post(CREDENTIALS, location=location), 403)

    assert sorted(table.load()["id"]) == [1, 3]
    assert_url_only()

    original = server.share(source, "WITH HISTORY")
    assert_url_only()

    add_again = f"ALTER SHARE {original.share} ADD TABLE {original.registered_name}"
    grant = f"GRANT SELECT ON SHARE {original.share} TO RECIPIENT {table.partner.name}"
    server.sql(f"{add_again} WITH HISTORY FROM VERSION 1; {grant}")
    assert_url_only()

    server.sql(f"{add_again} WITH HISTORY")
    assert advertised(table) == {"accessModes": ["url", "dir"], "location": clone, "auxiliaryLocations": [source]}
    for own, other in [(clone, source), (source, clone)]:
        s3 = s3_with(lake, vend(table, location=own))
        first_commit = commit_path(own, 0)
        assert s3.get_object(Bucket=BUCKET, Key=key_of(first_commit))["Body"].read() == lake.read(first_commit)
        assert_out_of_scope(s3, other)

    server.sql(f"REVOKE SELECT ON SHARE {original.share} FROM RECIPIENT {table.partner.name}")
    assert_url_only()


def test_get_table_describes_the_table_with_stable_uuids(server, table, location):
    described = table.partner.get(table.path.replace(table.name, table.name.upper())).json()
    share_id = table.partner.get(f"/shares/{table.share}").json()["share"]["id"]
    [listed] = table.partner.get(f"/shares/{table.share}/all-tables").json()["items"]
    assert described == {
        "name": table.name,
        "schema": "sales",
        "share": table.share,
        "shareId": str(uuid.UUID(share_id)),
        "id": str(uuid.UUID(listed["id"])),
        "format": "delta",
        "accessModes": ["url", "dir"],
        "location": location,
    }
    assert "does not exist" in error(table.seen_by(server.partner()).get(""), 404)
