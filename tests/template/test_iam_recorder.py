"""These tests cover the IAM recorder: what it records, and that faults behind it reach the caller."""

import json
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
import requests
from botocore.config import Config

from local import template
from local.settings import ACCESS_KEY, HOST, REGION, RESOURCES, SECRET_KEY
from support.faults.proxy import Reply
from support.oracles.iam.needs import UNKNOWN
from support.oracles.iam.watch import recording
from support.stack.operations import stand_in

KEY = {"pk": {"S": "a"}, "sk": {"S": "b"}}
OBJECT = {"Bucket": "lake", "Key": "a b/é&+"}
PART = OBJECT | {"UploadId": "1"}


@pytest.fixture(scope="module")
def watch(tmp_path_factory):
    """Not the session's, which these calls would fail."""
    with recording(tmp_path_factory.mktemp("recorder")) as watch:
        yield watch


@pytest.fixture(scope="module")
def aws():
    def answer(call):
        return Reply(404 if "missing" in call.path else 200, {}, b"{}" if call.operation else b"<Result/>")

    with stand_in(answer) as service:
        yield service


@pytest.fixture(scope="module")
def proxies(watch):
    return {"http": watch.enrol("get-share", template.functions()["get-share"])["HTTP_PROXY"]}


@pytest.fixture(scope="module")
def client(aws, proxies):
    session = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name=REGION)
    config = Config(proxies=proxies, retries={"total_max_attempts": 1}, request_checksum_calculation="when_required")
    return lambda service: session.client(service, endpoint_url=aws.url, config=config)


def needs_since(watch, start):
    return [(need.action, need.resource) for _, need in watch.calls(start)[0]]


@pytest.mark.parametrize(
    ("operation", "arguments", "action"),
    [
        ("head_object", OBJECT, "GetObject"),
        ("create_multipart_upload", OBJECT, "PutObject"),
        ("upload_part", PART | {"PartNumber": 1}, "PutObject"),
        ("complete_multipart_upload", PART, "PutObject"),
        ("abort_multipart_upload", PART, "AbortMultipartUpload"),
        ("delete_objects", {"Bucket": "lake", "Delete": {"Objects": [{"Key": OBJECT["Key"]}]}}, "DeleteObject"),
    ],
)
def test_an_operation_of_s3_needs_the_action_that_aws_asks_for(watch, client, operation, arguments, action):
    start = watch.position()
    getattr(client("s3"), operation)(**arguments)
    assert needs_since(watch, start) == [(f"s3:{action}", f"lake/{OBJECT['Key']}")]


def test_to_be_told_that_an_object_is_missing_needs_the_buckets_listing(watch, client):
    s3 = client("s3")
    start = watch.position()
    with pytest.raises(s3.exceptions.ClientError):
        s3.get_object(Bucket="lake", Key="missing")
    assert needs_since(watch, start) == [("s3:GetObject", "lake/missing"), ("s3:ListBucket", "lake")]


def test_a_write_under_a_kms_key_needs_that_key(watch, client):
    start = watch.position()
    client("s3").put_object(Bucket="lake", Key="a", ServerSideEncryption="aws:kms", SSEKMSKeyId="key")
    assert needs_since(watch, start) == [("s3:PutObject", "lake/a"), ("kms:GenerateDataKey", "key")]


def test_a_transaction_needs_the_action_of_each_member(watch, client):
    start = watch.position()
    members = [
        {"Put": {"TableName": "one", "Item": KEY}},
        {"Delete": {"TableName": "two", "Key": KEY}},
        {"ConditionCheck": {"TableName": "six", "Key": KEY, "ConditionExpression": "attribute_exists(pk)"}},
    ]
    client("dynamodb").transact_write_items(TransactItems=members)
    assert needs_since(watch, start) == [
        ("dynamodb:PutItem", "one"),
        ("dynamodb:DeleteItem", "two"),
        ("dynamodb:ConditionCheckItem", "six"),
    ]


@pytest.mark.parametrize(
    ("service", "operation", "arguments"),
    [
        ("s3", "get_object", OBJECT | {"VersionId": "1"}),
        ("s3", "put_object", OBJECT | {"Tagging": "a=b"}),
        ("s3", "delete_bucket", {"Bucket": "lake"}),
        ("dynamodb", "describe_table", {"TableName": "one"}),
        ("kms", "list_keys", {}),
    ],
)
def test_a_call_that_is_not_understood_is_allowed_to_nobody(watch, client, service, operation, arguments):
    start = watch.position()
    getattr(client(service), operation)(**arguments)
    [(caller, need)], _ = watch.calls(start)
    assert need.action == UNKNOWN and list(caller.faults(need))


def test_a_refused_call_fails_the_check_once_and_is_named(watch, client):
    client("dynamodb").put_item(TableName=RESOURCES["CatalogTable"], Item=KEY)
    with pytest.raises(AssertionError, match=r"get-share may not dynamodb:PutItem on CatalogTable\.Arn with the key a"):
        watch.check()
    watch.check()


def test_only_the_stacks_own_address_is_passed_on(aws, proxies):
    aws.calls.clear()
    with pytest.raises(requests.ConnectionError):
        requests.get(f"http://localhost:{aws.port}/lake/a", proxies=proxies, timeout=30)
    assert aws.calls == []


def test_a_large_body_passes_both_ways_unchanged(proxies):
    body = json.dumps(list(range(1_000_000))).encode()
    with stand_in(lambda call: Reply(200, {}, call.body)) as echo:
        assert requests.put(f"{echo.url}/lake/a", body, proxies=proxies, timeout=30).content == body


@pytest.mark.parametrize(("resets", "seen"), [(False, "IncompleteRead"), (True, "ConnectionResetError")])
def test_a_body_that_ends_early_or_is_reset_does_so_for_the_caller(proxies, resets, seen):
    with socket.create_server((HOST, 0)) as listener, ThreadPoolExecutor() as pool:
        url = f"http://{HOST}:{listener.getsockname()[1]}/lake/a"
        asked = pool.submit(requests.get, url, proxies=proxies, stream=True, timeout=30)
        listener.settimeout(30)
        with listener.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\nhalf")
            response = asked.result()
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
        with pytest.raises(requests.RequestException, match=seen):
            response.json()
