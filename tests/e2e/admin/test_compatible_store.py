"""These tests cover tables in an S3-compatible store, whose key lies in Secrets Manager.

Nothing about them goes to AWS's S3 or STS.
"""

import json
from types import SimpleNamespace

import pytest

from local.settings import ACCESS_KEY, HOST, SECRET_KEY
from support.clients.answers import files
from support.faults.proxy import Reply
from support.stack.deployment import deployment
from support.stack.internals import is_sts
from support.stack.operations import DOCTOR_FUNCTIONS, deployed, doctor, having, stand_in
from support.stack.policies import ids, preview, set_filter

KEY = json.dumps({"accessKeyId": ACCESS_KEY, "secretAccessKey": SECRET_KEY})


def secrets_manager(secrets):
    def answer(call):
        if call.operation == "GetSecretValue":
            text = secrets.get(json.loads(call.body)["SecretId"])
            missing = {"__type": "ResourceNotFoundException", "message": "It cannot be found."}
            body = {"SecretString": text} if text else missing
            return Reply(
                200 if text else 400, {"content-type": "application/x-amz-json-1.1"}, json.dumps(body).encode()
            )

    return answer


@pytest.fixture(scope="module")
def aws():
    """Stands in for all of AWS but DynamoDB and Lambda, and answers only for secrets."""
    secrets = {
        "minio/key": KEY,
        "not-json": f"{ACCESS_KEY}:{SECRET_KEY}",
        "unknown-id": KEY.replace(f'"{ACCESS_KEY}"', '"nobody"'),
        "wrong-password": KEY.replace(SECRET_KEY, "another-password"),
    }
    with stand_in(secrets_manager(secrets)) as service:
        yield service


def variables(server, aws, secret):
    return {
        **dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS"], aws.url),
        "AWS_ACCESS_KEY_ID": "unknown-to-the-store",
        "HEADGATE_S3_ENDPOINT": f"http://{HOST}:{server.ports.s3}",
        "HEADGATE_S3_SECRET": secret,
    }


@pytest.fixture(scope="module")
def own(server, aws, tmp_path_factory):
    functions = (*DOCTOR_FUNCTIONS, "table-metadata", "iceberg-load-table")
    with deployed(server, tmp_path_factory.mktemp("store"), *functions, **variables(server, aws, "minio/key")) as own:
        yield own


@pytest.fixture(scope="module")
def table(own, lake):
    return own.share(lake.create({"id": [1, 2, 3]}), "WITH HISTORY WITH ICEBERG")


def test_tables_copies_and_iceberg_are_served_from_the_store(own, table, aws, lake):
    filtered = own.share(lake.create({"id": [1, 2, 3]}))
    set_filter(own, filtered, "(n BIGINT) RETURN n > 1", "id")
    assert (ids(table), ids(filtered), len(preview(own, filtered))) == ([1, 2, 3], [2, 3], 2)
    checks = doctor(own)
    assert having(checks, "ok") == checks and any(name.startswith("Iceberg") for name in checks)

    others = [call for call in aws.calls if call.operation != "GetSecretValue"]
    assert not [call.path for call in others if is_sts(call) or b"GetCallerIdentity" not in call.body]


def test_the_key_is_read_once_and_reaches_no_partner_and_no_log(own, table, aws):
    assert table.query().ok
    aws.calls.clear()
    response = table.query()
    assert files(response) and aws.calls == []
    assert f"X-Amz-Credential={ACCESS_KEY}%2F" not in response.text
    assert not [log for log in own.processes.logs.iterdir() if SECRET_KEY in log.read_text()]


@pytest.mark.parametrize("secret", ["missing", "not-json", "unknown-id", "wrong-password"])
def test_the_doctor_points_at_a_secret_that_does_not_work(server, own, table, aws, tmp_path, secret):
    broken = SimpleNamespace(settings=own.settings | variables(server, aws, secret))
    with deployment(server, tmp_path, "list-shares", "not-found", "query-table", beside=broken) as other:
        [failed] = having(doctor(other, table.share), "failed").values()
    assert "S3Secret" in failed["fix"] and SECRET_KEY not in failed["detail"], failed
