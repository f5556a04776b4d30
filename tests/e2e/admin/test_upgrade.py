"""Today's build gives the ids, names, keys, tokens and jobs that the release c16b0a7 gave, and takes over its state.

The expected values are the release's own: see `upgrade/record.py`. If one differs, mend the code and not the record.
The differences that are intended are in `upgrade/changes.py`.
"""

import json
import time
import uuid
import zipfile

import pytest
from boto3.dynamodb.types import TypeSerializer

from e2e.admin.upgrade import tokens
from e2e.admin.upgrade.changes import comparable, with_intended_changes, without_additions
from e2e.admin.upgrade.installation import PAST, RECORDED, RECORDED_BUCKET, WORK_BUCKET, installed
from e2e.admin.upgrade.tables import HISTORY, write_tables
from e2e.admin.upgrade.tour import ASYNC, ICEBERG, answers, iceberg_ids, job_of, keys, result_of, summary, tour
from support.clients.iceberg_rest import sweep
from support.clients.partner import DELTA, error
from support.stack.internals import records
from support.stack.policies import invoke_worker
from support.stack.recipients import status_with

RELEASE = json.loads(RECORDED.read_text())
VALUES, LEFT = RELEASE["values"], RELEASE["left"]
EXPECTED = with_intended_changes(VALUES)


@pytest.fixture(scope="module")
def toured(server, tmp_path_factory):
    """The values that today's build gives when it starts from the release's catalog alone."""
    with installed(server, tmp_path_factory.mktemp("toured")) as own:
        own.restore(RELEASE["catalog"])
        return comparable(tour(own, write_tables(own.lake)))


@pytest.fixture(scope="module")
def upgraded(server, toured, tmp_path_factory):
    """Today's build on all that the release left after its tour. It follows `toured`, whose tables it reads."""
    with installed(server, tmp_path_factory.mktemp("upgraded")) as own:
        own.restore(RELEASE["catalog"])
        for item in LEFT["CatalogTable"]:
            own.put("CatalogTable", item)
        own.restore_bucket(RECORDED_BUCKET)
        yield own


def put_job(own, record):
    """Stores a record of the release's with its lease lapsed, and with its other times not yet come."""
    times = {"expires_at": {"N": str(int(time.time()) + 3600)}}
    times |= {"lease_until": {"S": PAST}} if "lease_until" in record else {}
    own.put("JobsTable", record | times | {"task": {"S": tokens.with_fixed_expiry(record["task"]["S"])}})


@pytest.mark.parametrize("subject", VALUES)
def test_a_new_deployment_gives_the_values_of_the_release(toured, subject):
    expected = EXPECTED[subject]
    given = without_additions(subject, toured[subject], expected)
    # The difference of two sets is easier to read than that of two lists.
    assert set(given) == set(expected)
    assert given == expected


def test_the_worker_runs_the_pending_jobs_of_the_release(upgraded):
    pending = {record["id"]["S"]: record for record in LEFT["pending jobs"] if '"query":' not in record["task"]["S"]}
    assert {job.partition("-")[0] for job in pending} == {"prepare", "convert", "warm"}
    for job, record in pending.items():
        put_job(upgraded, record)
        invoke_worker(upgraded.deployment, {"job": job})
    states = {job["id"]: job["state"] for job in records(upgraded.deployment, "JobsTable")}
    assert {states[job] for job in pending} == {"done"}
    copies = {key for key in EXPECTED["keys"] if key.endswith(".parquet")}
    assert not copies - set(keys(upgraded))


def test_the_copies_of_the_release_are_made_again_and_keep_their_ids(upgraded):
    assert comparable(answers(upgraded)) == EXPECTED["answers"]


def test_the_tokens_of_the_release_go_on(upgraded):
    issued = EXPECTED["tokens"]
    assert status_with(upgraded.deployment, issued["access"]) == 200
    assert tokens.activation_page(upgraded, issued["activation"]).ok
    for path in tokens.LISTINGS + tokens.ICEBERG_LISTINGS:
        assert tokens.listing_page(upgraded, path, issued[path]["token"])[0] == issued[path]["leads to"]
    for case in tokens.PAGED:
        page = issued[f"page, {case}"]
        assert summary(tokens.file_page(upgraded, case, page["token"])) == page["leads to"]
    # A view's token names a prepared listing, so under a new layout it is refused until the view is computed again.
    assert upgraded.table("totals").query().ok
    for name in tokens.REFRESHED:
        refresh = issued[f"refresh, {name}"]
        assert summary(upgraded.table(name).query(DELTA, refreshToken=refresh["token"])) == refresh["leads to"]


@pytest.mark.parametrize("stage", ["pending jobs", "ended queries"])
@pytest.mark.parametrize("case", ASYNC)
def test_an_async_query_of_the_release_gets_its_result(upgraded, case, stage):
    query = EXPECTED["async"][case]
    [record] = [record for record in LEFT[stage] if record["id"]["S"] == job_of(query["id"])]
    put_job(upgraded, record)
    expected = query["result"]
    if (case, stage) == ("refused", "ended queries"):
        expected = VALUES["async"][case]["result"]
    if case == "latest":
        # The release noted no client, and an unknown one gets a copy of the file with the inline vector.
        expected = EXPECTED["answers"]["whole, parquet, latest"]
        assert "Start the query again" in error(result_of(upgraded, case, query["id"], pageToken=query["page"]), 400)
    assert comparable(summary(result_of(upgraded, case, query["id"]))) == expected


def test_a_request_for_help_with_the_parts_of_the_release_ends_without_error_or_work(upgraded):
    before = upgraded.work_keys()
    for event in LEFT["events"]:
        invoke_worker(upgraded.deployment, json.loads(event))
    assert upgraded.work_keys() == before


def test_a_page_token_of_the_release_is_refused_where_copies_now_stand_among_the_files(upgraded):
    name, fields, _ = tokens.PAGED["latest"]
    token = VALUES["tokens"]["page, latest"]["token"]
    response = upgraded.table(name).query(DELTA | {"User-Agent": "unknown"}, maxFiles=1, pageToken=token, **fields)
    assert "Start the query again" in error(response, 400)


def stored_export(own, name):
    """Stores an export of a table with the whole history as the release did, and returns its pointer."""
    [recipient] = records(own.deployment, "CatalogTable", pk="recipient", sk="acme")
    [shared] = records(own.deployment, "CatalogTable", pk="shared#partners", sk=f".{name}")
    identity = str(tokens.digest([shared["table_id"], str(tokens.digest([[], [], None, []]))]))
    root = {"bucket": WORK_BUCKET, "path": "iceberg/"}
    folder = f"iceberg/{tokens.digest([identity, 0, shared['options']['compatible_copies'], root]).hex}/"
    export_id = uuid.uuid4()
    item = {
        "pk": "export",
        "sk": f"{recipient['id']}.partners.sales.{name}",
        "format": 1,
        "revision": export_id.hex,
        "id": str(export_id),
        "created_at": PAST,
        "recipient": "acme",
        "recipient_id": recipient["id"],
        "share": "partners",
        "name": shared["name"],
        "folder": {"prefix": root | {"path": folder}, "region": "us-east-1"},
        "source": shared["root"],
        "principal": None,
    }
    own.put("CatalogTable", TypeSerializer().serialize(item)["M"])
    return f"s3://{WORK_BUCKET}/{folder}{export_id.hex}.metadata.json"


def test_exports_and_iceberg_ids_of_the_release_go_on_and_its_files_are_collected(upgraded):
    """This test comes last, because it changes a share, begins new generations and adds a commit."""
    clauses = f"{HISTORY} WITH COMPATIBLE COPIES WITH ICEBERG"
    upgraded.deployment.sql(f"ALTER SHARE partners ADD TABLE lake.sales.compatible {clauses}")
    pointers = [stored_export(upgraded, name) for name in ("whole", "compatible")]
    assert pointers[0].startswith(VALUES["iceberg"]["whole"]["folder"])

    def exported_versions():
        pointed = [json.loads(upgraded.lake.read(pointer))["snapshots"] for pointer in pointers]
        return [[snapshot["summary"]["delta-version"] for snapshot in snapshots] for snapshots in pointed]

    sweep(upgraded.deployment, times=2)
    with zipfile.ZipFile(RECORDED_BUCKET) as archive:
        assert not {key for key in archive.namelist() if not key.startswith("ledgers/")} & set(upgraded.work_keys())
    assert exported_versions() == [["5"], ["5"]]
    # Each history begins anew, at the snapshot that was the release's newest.
    anew = {name: ids | {"snapshots": ids["snapshots"][-1:]} for name, ids in VALUES["iceberg"].items()}
    assert {name: iceberg_ids(upgraded, name) for name in ICEBERG} == anew

    for table in write_tables(upgraded.lake):
        table.write_later_versions()
        table.commit(6, table.orders("eu", 12))
    invoke_worker(upgraded.deployment, {"follow_tables_and_retire_within_seconds": 0})
    assert exported_versions() == [["5", "6"], ["5", "6"]]
    for name in ("whole", "masked"):
        *earlier, newest = iceberg_ids(upgraded, name)["snapshots"]
        assert earlier == anew[name]["snapshots"] and newest.startswith("7: ")
