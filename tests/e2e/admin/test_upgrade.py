"""Today's build gives the ids, names, keys, tokens and jobs that the release c16b0a7 gave, and takes over its state.

The expected values are the release's own: see `upgrade/record.py`. If one differs, mend the code and not the record.
"""

import json
import time

import pytest

from e2e.admin.upgrade import tokens
from e2e.admin.upgrade.installation import PAST, RECORDED, RECORDED_BUCKET, WORK_BUCKET, installed
from e2e.admin.upgrade.tables import write_tables
from e2e.admin.upgrade.tour import ASYNC, ICEBERG, answers, iceberg_ids, job_of, keys, result_of, summary, tour
from support.clients.partner import DELTA
from support.stack.internals import records
from support.stack.policies import invoke_worker, rewrites
from support.stack.recipients import status_with

RELEASE = json.loads(RECORDED.read_text())
VALUES, LEFT = RELEASE["values"], RELEASE["left"]
# A new layout of the cache starts empty, so the listings that were prepared under the release's are made again.
CACHE_LAYOUT = "v3"


def with_intended_changes(values):
    """Returns the release's values as today's build must give them."""
    names = [key.replace("/v2-snapshot-", f"/{CACHE_LAYOUT}-snapshot-") for key in values["keys"]]
    names = [key.replace("/v2-window-", f"/v2-window-{CACHE_LAYOUT}-") for key in names]
    # A query now notes its client.
    jobs = {job: task.replace('"file_ids":', '"client":"Unknown","file_ids":') for job, task in values["jobs"].items()}
    return values | {"keys": sorted(names), "jobs": jobs}


EXPECTED = with_intended_changes(VALUES)


@pytest.fixture(scope="module")
def toured(server, tmp_path_factory):
    """The values that today's build gives when it starts from the release's catalog alone."""
    with installed(server, tmp_path_factory.mktemp("toured")) as own:
        own.restore(RELEASE["catalog"])
        return tour(own, write_tables(own.lake))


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
    given, expected = toured[subject], EXPECTED[subject]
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
    assert not set(EXPECTED["keys"]) - set(keys(upgraded))


def test_the_copies_of_the_release_are_served_and_none_is_made_again(upgraded):
    assert answers(upgraded) == VALUES["answers"]
    assert rewrites(upgraded.deployment) == 0


def test_the_tokens_of_the_release_go_on(upgraded):
    issued = VALUES["tokens"]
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
    query = VALUES["async"][case]
    [record] = [record for record in LEFT[stage] if record["id"]["S"] == job_of(query["id"])]
    put_job(upgraded, record)
    assert summary(result_of(upgraded, case, query["id"])) == query["result"]
    if "page" in query:
        metadata, _, *later_files = query["result"]
        assert summary(result_of(upgraded, case, query["id"], pageToken=query["page"])) == [metadata, *later_files]


def test_a_worker_helps_with_the_parts_that_the_release_cut(upgraded):
    for event in map(json.loads, LEFT["events"]):
        folder, epoch, [part, *_] = (event["assist"][name] for name in ("folder", "epoch", "parts"))
        done = f"s3://{WORK_BUCKET}/ledgers/{folder.replace('-', '')}/{epoch}/v2-done-{part.replace('-', '')}"
        assert upgraded.lake.paths(done) == [done]
        upgraded.lake.delete(done)
        invoke_worker(upgraded.deployment, event)
        assert upgraded.lake.paths(done) == [done]


def test_an_iceberg_history_of_the_release_outlives_a_collection_and_goes_on(upgraded):
    """This test comes last, because it begins new generations and adds a commit."""
    invoke_worker(upgraded.deployment, {"collect_copies_older_than_seconds": 0})
    assert {name: iceberg_ids(upgraded, name) for name in ICEBERG} == VALUES["iceberg"]
    for table in write_tables(upgraded.lake):
        table.write_later_versions()
        table.commit(6, table.orders("eu", 12))
    for name in ("whole", "masked"):
        *earlier, newest = iceberg_ids(upgraded, name)["snapshots"]
        assert earlier == VALUES["iceberg"][name]["snapshots"] and newest.startswith("7: ")
