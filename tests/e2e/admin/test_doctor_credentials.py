"""`headgate doctor` tries each kind of temporary credentials beyond their table, and changes no bucket."""

import json

import pytest

from local import stack
from local.settings import RESOURCES
from support.faults.proxy import failure
from support.stack.internals import is_sts
from support.stack.like_aws import assumed_role
from support.stack.operations import DOCTOR_FUNCTIONS, deployed, doctor, having
from support.stack.server import unique

CHECKS = {"credentials open.sales.orders", "Iceberg credentials open.sales.orders"}
EVERYWHERE = "arn:aws:s3:::*"


@pytest.fixture(scope="module")
def bucket(server):
    """Its first keys are the table's own."""
    name = unique("lake").replace("_", "-")
    stack.ensure_bucket(server.ports, name)
    return name


@pytest.fixture(scope="module")
def running(server, lake, bucket, tmp_path_factory):
    functions = (*DOCTOR_FUNCTIONS, "iceberg-load-table", "table-credentials")
    lake.append(f"s3://{bucket}/orders", {"id": [1, 2]})
    lake.put(f"s3://{bucket}/salaries", b"hidden")
    with deployed(server, tmp_path_factory.mktemp("doctor"), *functions) as own:
        own.sql(f"""
            CREATE TABLE lake.sales.orders LOCATION 's3://{bucket}/orders'; CREATE SHARE open;
            ALTER SHARE open ADD TABLE lake.sales.orders WITH HISTORY WITH DIRECTORY ACCESS WITH ICEBERG
        """)
        yield own


@pytest.fixture
def own(running):
    yield running
    running.s3_proxy.fail(lambda call: False)


def hand_out(server, own, *statements):
    """Has STS issue a session with these statements in place of each that has denies."""
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    asked = {"RoleArn": RESOURCES["SigningRole"], "RoleSessionName": "other", "Policy": policy}
    reply = assumed_role(server.ports.client("sts").assume_role(**asked)["Credentials"])
    own.s3_proxy.intercept = lambda call: reply if is_sts(call) and b"Deny" in call.body else None


def allow(action, resource=EVERYWHERE):
    return {"Effect": "Allow", "Action": action, "Resource": resource}


def test_confined_credentials_pass(own):
    checks = doctor(own, "open")
    assert having(checks, "ok").keys() == checks.keys() >= CHECKS


@pytest.mark.parametrize(
    ("action", "leak"),
    [("GetObject", "read s3://{}/salaries"), ("ListBucket", "list s3://{}/"), ("PutObject", "write s3://{}/headgate-")],
)
def test_each_kind_of_leak_fails_by_name_and_nothing_is_written(server, lake, own, bucket, action, leak):
    before = lake.paths(f"s3://{bucket}/")
    hand_out(server, own, allow(f"s3:{action}"))
    failed = having(doctor(own, "open"), "failed")
    assert failed.keys() == CHECKS
    for check in failed.values():
        assert check["detail"].startswith(f"they can {leak.format(bucket)}") and "DIRECTORY ACCESS" in check["fix"]
    assert lake.paths(f"s3://{bucket}/") == before


def test_a_write_inside_the_table_fails_too(server, own, bucket):
    hand_out(server, own, allow("s3:PutObject", f"arn:aws:s3:::{bucket}/orders/*"))
    check = doctor(own, "open")["credentials open.sales.orders"]
    assert check["status"] == "failed" and f"they can write s3://{bucket}/orders/" in check["detail"]


def test_credentials_that_reach_nothing_do_not_pass_for_confined(server, own):
    hand_out(server, own, allow("s3:GetObject", "arn:aws:s3:::nowhere/*"))
    failed = having(doctor(own, "open"), "failed")
    assert failed.keys() == CHECKS and all("they cannot" in check["detail"] for check in failed.values())


def test_an_answer_that_is_no_refusal_is_a_warning(own):
    own.s3_proxy.intercept = lambda call: failure(call) if "/headgate-doctor-" in call.path else None
    assert having(doctor(own, "open"), "warning").keys() == CHECKS


def test_credentials_for_a_whole_bucket_are_tried_on_the_work_bucket(server, lake, own):
    bucket = unique("whole").replace("_", "-")
    stack.ensure_bucket(server.ports, bucket)
    lake.append(f"s3://{bucket}", {"id": [1]})
    own.sql(f"""
        CREATE TABLE lake.sales.top LOCATION 's3://{bucket}'; CREATE SHARE whole;
        ALTER SHARE whole ADD TABLE lake.sales.top WITH HISTORY WITH DIRECTORY ACCESS WITH ICEBERG
    """)
    checks = doctor(own, "whole")
    assert having(checks, "ok").keys() == checks.keys() >= {"credentials whole.sales.top"}
    hand_out(server, own, allow("s3:ListBucket"))
    detail = doctor(own, "whole")["credentials whole.sales.top"]["detail"]
    assert detail == f"they can list s3://{RESOURCES['WorkBucket']}/"
