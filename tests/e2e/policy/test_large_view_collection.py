"""What a Spark job writes is collected, erased and purged as other copies are, and not while the job needs it."""

import pytest
from deltalake import DeltaTable

from support.clients.iceberg_rest import follow_tables, sweep
from support.stack.emr import announce_end
from support.stack.large_views import (
    SMALL_LIMIT,
    assert_computing,
    computed,
    deployed_with_spark,
    ids_in,
    inputs_of,
    large_view,
    record_path,
    submitted,
)


@pytest.fixture(scope="module")
def own(server, lake, tmp_path_factory):
    with deployed_with_spark(server, lake, tmp_path_factory.mktemp("spark"), **SMALL_LIMIT) as running:
        yield running


@pytest.fixture
def large(own, lake):
    return large_view(own, lake)


def test_a_sweep_spares_a_running_jobs_files_and_a_lost_listing_needs_no_job(own, lake, large):
    job = submitted(own, large.view)
    name = job.write({"id": [1]})
    sweep(own, times=2)
    job.end("SUCCESS", {"state": "succeeded", "files": [name]})
    announce_end(own)
    sweep(own, times=2)
    assert ids_in(large.view.query()) == [1]

    count = len(own.emr.jobs)
    lake.delete(f"{own.work}/ledgers/{job.folder}/epoch")
    assert (ids_in(large.view.query()), len(own.emr.jobs)) == ([1], count)
    own.sql(f"DROP SHARE {large.view.share}")
    sweep(own, times=2)
    assert lake.paths(job.output) == lake.paths(record_path(own, job)) == []


def test_a_result_does_not_outlive_a_vacuumed_source_file(own, lake, large):
    job = computed(own, large.view, 1)
    DeltaTable(large.location).delete("id = 5")
    sweep(own, older_than=3600)
    assert ids_in(large.view.query()) == [1]
    DeltaTable(large.location).vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    assert_computing(large.view.query())
    sweep(own, older_than=3600)
    assert lake.paths(job.output) == []
    assert_computing(large.view.query())


@pytest.mark.parametrize("reason", ["purge", "revoke"])
def test_a_job_that_nobody_wants_is_cancelled_and_its_files_are_deleted(own, lake, large, reason):
    job = submitted(own, large.view)
    if reason == "purge":
        own.output("purge", large.table.registered_name)
    else:
        own.sql(f"REVOKE SELECT ON SHARE {large.view.share} FROM RECIPIENT {large.view.partner.name}")
        sweep(own, older_than=3600)
    follow_tables(own)
    assert (job.state, inputs_of(lake, job)) == ("CANCELLING", [])
    job.write({"id": [1]})
    job.end("CANCELLED")
    announce_end(own)
    assert lake.paths(job.output) == []
