"""Credentials stay inside their table even where a bucket's policy grants everything to `Principal: "*"`.

The policies are those that the functions send to STS, and the role is the template's. MinIO lets no bucket policy
widen a session, so a model of AWS's evaluation judges them.
"""

import json
from urllib.parse import parse_qs

import pytest

from support.clients.iceberg_rest import assert_denied, load, storage, via
from support.oracles.iam.evaluator import OPEN_TO_ALL, is_allowed
from support.oracles.iam.grants import statements_of
from support.stack.internals import all_but, is_sts
from support.stack.like_aws import like_aws
from support.stack.parameters import stack_with
from support.stack.server import unique
from support.tables.handwritten import Handwritten
from support.tables.lake import BUCKET, bucket_and_key, commit_path

FUNCTIONS = ("table-credentials", "iceberg-load-table", "worker")
WHOLE = "WITH HISTORY WITH DIRECTORY ACCESS WITH ICEBERG"
KEY = "arn:aws:kms:eu-west-1:111122223333:key/1234"
LAKE = f"arn:aws:s3:::{BUCKET}"
OTHER = "arn:aws:s3:::other"
HERE = {"aws:SourceIp": "127.0.0.1"}
THROUGH_S3 = {"kms:ViaService": "s3.eu-west-1.amazonaws.com"}
# With quotes and commas, 795 of the 800 characters that a filter may have.
LONGEST_FILTER = ["127.0.0.1/32", *(f"10.0.{third}.0/24" for third in range(10, 62))]
# The longest path, without its last slash, that has always been accepted in this bucket.
LONGEST_PATH = 388 - len(BUCKET)
ON_OBJECTS = ["PutObject", "DeleteObject", "PutObjectAcl", "AbortMultipartUpload", "RestoreObject", "GetObjectVersion"]
ON_BUCKETS = ["PutBucketPolicy", "GetBucketPolicy", "DeleteBucket", "ListBucketVersions", "ListBucketMultipartUploads"]
ANYTHING = [{"Effect": "Allow", "Action": "*", "Resource": "*"}]


def role():
    statements = statements_of(stack_with(DataBuckets=f"{BUCKET},other", DataKeys=KEY), "SigningRole")
    return json.loads(json.dumps(statements).replace("WorkBucket.Arn", "arn:aws:s3:::headgate-work"))


def share(server, lake, path_length, networks):
    location = f"s3://{BUCKET}/" + f"{unique('t')}/{'p' * 200}/{'q' * 200}"[:path_length]
    log = Handwritten(lake, {"id": "long"}, location)
    table = server.share(log.commit(log.file({"id": [1]})).location, WHOLE)
    if networks:
        server.sql(f"ALTER RECIPIENT {table.partner.name} SET IP FILTER ({', '.join(map(repr, networks))})")
    return table, location


@pytest.fixture(scope="module")
def on_aws(server, tmp_path_factory):
    with like_aws(server, tmp_path_factory.mktemp("aws"), *FUNCTIONS) as functions:
        yield functions


def last_policy(functions):
    [policy] = parse_qs(next(filter(is_sts, reversed(functions.s3_proxy.calls))).body.decode())["Policy"]
    assert len(policy) <= 2048
    return json.loads(policy)["Statement"]


def assert_confined(session, root, *, may_list):
    """Under a role that allows anything, so that the session's own denies are what is judged."""

    def may(action, resource, **context):
        return is_allowed(ANYTHING, session, OPEN_TO_ALL, f"s3:{action}", resource, HERE | context)

    assert is_allowed(role(), session, [], "s3:GetObject", f"{LAKE}/{root}/part.parquet", HERE)
    assert is_allowed(role(), session, [], "s3:ListBucket", LAKE, HERE | {"s3:prefix": f"{root}/"}) == may_list
    assert may("ListBucket", LAKE, **{"s3:prefix": f"{root}/"}) == may_list
    assert may("GetObject", f"{LAKE}/{root}/_delta_log/0.json") == may_list
    for elsewhere in (f"{LAKE}/{root}2/a", f"{LAKE}/a", f"{OTHER}/{root}/a", "arn:aws:s3:::headgate-work/copies/a"):
        assert not may("GetObject", elsewhere) and not may("PutObject", elsewhere), elsewhere
    for bucket, prefix in [(LAKE, ""), (LAKE, root), (LAKE, f"{root}2/"), (OTHER, f"{root}/")]:
        assert not may("ListBucket", bucket, **{"s3:prefix": prefix}), (bucket, prefix)
    assert not may("ListBucket", LAKE)
    return may


def assert_only_reads(may, root):
    assert [action for action in ON_OBJECTS if may(action, f"{LAKE}/{root}/part.parquet")] == []
    assert [action for action in ON_BUCKETS if may(action, LAKE, **{"s3:prefix": f"{root}/"})] == []


@pytest.mark.parametrize("networks", [[], LONGEST_FILTER], ids=["no filter", "longest filter"])
@pytest.mark.parametrize("path_length", [20, LONGEST_PATH])
def test_on_aws_a_session_denies_all_but_reading_its_table(server, lake, on_aws, path_length, networks):
    table, location = share(server, lake, path_length, networks)
    root = bucket_and_key(location)[1]
    assert table.via(on_aws).post("/temporary-table-credentials").ok
    directory = last_policy(on_aws)
    metadata = load(via(table, on_aws))["metadata-location"].replace("s3://", "arn:aws:s3:::")
    iceberg = last_policy(on_aws)
    assert is_allowed(role(), iceberg, [], "s3:GetObject", metadata, HERE)

    for session in (directory, iceberg):
        may = assert_confined(session, root, may_list=session is directory)
        assert_only_reads(may, root)
        assert may("GetObject", f"{LAKE}/{root}/a", **{"aws:SourceIp": "203.0.113.9"}) == (not networks)
        assert not is_allowed(ANYTHING, session, OPEN_TO_ALL, "sqs:SendMessage", "arn:aws:sqs:eu-west-1:1:queue")
        # S3 calls KMS from an address of its own.
        assert is_allowed(role(), session, [], "kms:Decrypt", KEY, THROUGH_S3)
        assert not is_allowed(role(), session, OPEN_TO_ALL, "kms:Decrypt", KEY, HERE)


@pytest.mark.parametrize(("path_length", "networks"), [(20, []), (20, LONGEST_FILTER), (LONGEST_PATH, LONGEST_FILTER)])
def test_a_store_takes_the_denies_and_enforces_them(server, lake, new_functions, path_length, networks):
    functions = new_functions(proxied=True, without=all_but(*FUNCTIONS))
    table, location = share(server, lake, path_length, networks)
    root = bucket_and_key(location)[1]
    sibling = f"{location}2/a"
    lake.put(sibling, b"hidden")

    keys = table.via(functions).post("/temporary-table-credentials").json()["credentials"]["awsTempCredentials"]
    may = assert_confined(last_policy(functions), root, may_list=True)
    loaded = load(via(table, functions))
    assert_only_reads(assert_confined(last_policy(functions), root, may_list=False), root)
    if path_length < LONGEST_PATH:
        assert_only_reads(may, root)

    names = {"access-key-id": "accessKeyId", "secret-access-key": "secretAccessKey", "session-token": "sessionToken"}
    directory = storage(loaded["config"] | {f"s3.{name}": keys[key] for name, key in names.items()})
    iceberg = storage(loaded["config"])
    assert commit_path(location, 0) in directory.paths(f"{location}/")
    assert directory.read(commit_path(location, 0)) and iceberg.read(loaded["metadata-location"])
    for holder in (directory, iceberg):
        assert_denied(holder.read, sibling)
        assert_denied(holder.paths, f"s3://{BUCKET}/")
        assert_denied(holder.put, f"{location}/new", b"")


def test_a_location_whose_policy_cannot_fit_is_refused_when_it_is_registered(server):
    location = f"s3://{BUCKET}/{'p' * 200}/{'q' * 200}"
    assert "2048" in server.sql_error(f"CREATE TABLE lake.sales.{unique('long')} LOCATION '{location}'")


def test_the_signing_role_denies_all_but_reading_the_buckets_and_the_copies():
    def may(action, resource, context=None, statements=None):
        return is_allowed(statements or role(), ANYTHING, OPEN_TO_ALL, action, resource, context)

    work = "arn:aws:s3:::headgate-work"
    assert all(may("s3:GetObject", f"{place}/a") for place in (LAKE, OTHER, f"{work}/copies", f"{work}/iceberg"))
    assert may("s3:ListBucket", LAKE) and may("s3:ListBucket", OTHER)
    # The key aws/s3 is in no list of ours, and its own policy grants it through S3.
    assert may("kms:Decrypt", f"{KEY}5", THROUGH_S3)
    forbidden = [
        *(("s3:GetObject", f"{place}/a") for place in (f"{LAKE}2", f"{work}/snapshots", f"{work}/ledgers")),
        *(("s3:ListBucket", bucket) for bucket in (f"{LAKE}2", work)),
        *((f"s3:{action}", f"{LAKE}/a") for action in ON_OBJECTS),
        *((f"s3:{action}", LAKE) for action in ON_BUCKETS),
        *((action, KEY) for action in ("kms:Decrypt", "kms:Encrypt")),
        ("sts:AssumeRole", "arn:aws:iam::111122223333:role/other"),
    ]
    assert [call for call in forbidden if may(*call)] == []
    # The model does show the hole: without the denies, the open policy grants every one of these.
    allows = [statement for statement in role() if statement["Effect"] == "Allow"]
    assert all(may(*call, statements=allows) for call in forbidden)
