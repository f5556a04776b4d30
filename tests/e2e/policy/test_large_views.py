"""A view past the worker's limits is left to a Spark job. These tests play the job; `tests/spark` runs the real one."""

import json

import pyarrow as pa
import pytest
from deltalake import DeltaTable

from support.clients import iceberg_rest
from support.clients.answers import files, query_id, submit, version_of
from support.clients.iceberg_rest import follow_tables
from support.clients.partner import error
from support.oracles.iam.grants import grants_of, matches
from support.stack.emr import announce_end, error_reply
from support.stack.encryption import KEY, encrypt, keys_of
from support.stack.internals import all_but, eventually, records, unpacked
from support.stack.large_views import (
    SMALL_LIMIT,
    change_record,
    computed,
    deployed_with_spark,
    ids_in,
    inputs_of,
    large_view,
    record_path,
    submitted,
)
from support.stack.operations import doctor, metric_lines
from support.stack.parameters import stack_with
from support.stack.policies import cause_of, full_name, objects, set_filter, set_mask, set_properties, share_view
from support.tables.actions import add, field, struct_of
from support.tables.handwritten import Handwritten

LONG_AGO = "2020-01-01T00:00:00Z"
CAST_FAILURE = {"state": "failed", "fault": "sql", "cause": "CAST_INVALID_INPUT"}


@pytest.fixture(scope="module")
def own(server, lake, tmp_path_factory):
    functions = ("query-status", "list-shares", "not-found")
    folder = tmp_path_factory.mktemp("spark")
    with deployed_with_spark(server, lake, folder, *functions, *iceberg_rest.FUNCTIONS, **SMALL_LIMIT) as running:
        yield running


@pytest.fixture
def large(own, lake):
    yield large_view(own, lake)
    own.emr.alter = lambda operation, reply: reply


def next_job(own, last, ask):
    """Lets the interval after a job pass, and returns the job that a request then starts."""
    change_record(own, last, lambda record: record["end"].update(at=LONG_AGO))
    count = len(own.emr.jobs)
    [job] = eventually(lambda: (ask(), own.emr.jobs[count:])[1])
    return job


def operate(own, command, view, *options):
    return own.cli(command, view.partner.name, full_name(view), *options)


def test_one_job_is_submitted_nobody_waits_for_it_and_its_end_publishes_the_result(server, own, lake, large):
    failed_before = sum(line.get("FailedJobs", 0) for line in metric_lines(own, "worker"))
    count = len(own.emr.jobs)
    job = submitted(own, large.view)
    assert job.id in cause_of(own, large.view.query(), 503)
    assert not [each for each in records(server, "JobsTable", task=large.view.name) if each["state"] == "pending"]
    assert "has been computing it since" in operate(own, "preview", large.view).stderr

    job.succeed({"id": [3, 4]}, {"id": pa.array([], "int64")}, {"id": [1]})
    announce_end(own)
    calls = len(own.emr.operations)
    response = large.view.query()
    assert ids_in(response) == [3, 4, 1]
    assert [json.loads(file["stats"])["maxValues"] for file in files(response)] == [{"id": 4}, {"id": 1}]
    assert len({file["id"] for file in files(response)}) == 2
    assert (len(own.emr.jobs), len(own.emr.operations), inputs_of(lake, job)) == (count + 1, calls, [])
    assert sum(line.get("FailedJobs", 0) for line in metric_lines(own, "worker")) == failed_before

    shown = operate(own, "preview", large.view, "--json")
    assert [row["id"] for row in json.loads(shown.stdout)] == [3, 4, 1] and "Spark computed" in shown.stderr


def test_the_job_gets_versions_files_and_values_and_only_the_permissions_for_them(own, lake, large):
    hostile = "x' OR true --"
    set_properties(own, large.view, region=hostile)
    set_filter(own, large.table, "(v STRING) RETURN v <> current_recipient('region')", "region")
    set_mask(own, large.table, "region", "(v STRING) RETURN concat('masked ', v)")
    large.commit()
    job = submitted(own, large.view)
    [source] = job.specification["sources"]
    assert (source["location"], source["version"]) == (large.location, 1)
    assert {file["path"] for file in job.listed_files()} == set(DeltaTable(large.location).file_uris())
    assert set(job.specification["parameters"].values()) == {hostile, "masked ", "nowhere"}
    sql = [job.specification["query"], *source["conditions"], source["masks"]["region"]]
    assert all(":p" in text and "'" not in text for text in sql), sql
    assert [(each["name"], each["type"]) for each in job.specification["schema"]["fields"]] == [("id", "long")]
    assert hostile not in json.dumps(job.request)

    monitoring = job.request["configurationOverrides"]["monitoringConfiguration"]
    assert monitoring == {"managedPersistenceMonitoringConfiguration": {"enabled": False}}
    # With the driver, this is half of the default 64 vCPUs.
    assert (job.properties["spark.dynamicAllocation.maxExecutors"], job.request["executionTimeoutMinutes"]) == (
        "7",
        240,
    )

    def is_allowed(action, uri):
        statements = json.loads(job.request["executionIamPolicy"]["policy"])["Statement"]
        arn = uri.replace("s3://", "arn:aws:s3:::")
        in_stack = arn.replace(own.work.replace("s3://", "arn:aws:s3:::"), "WorkBucket.Arn")
        pairs = [(one, place) for each in statements for one in each["Action"] for place in each["Resource"]]
        by_role = any(grant.allows(action, in_stack) for grant in grants_of(stack_with(LargeViews="true"), "SparkRole"))
        return by_role and any(matches(one, action) and matches(place, arn) for one, place in pairs)

    inputs = [job.submit["entryPoint"], job.specification_uri, *source["file_lists"], job.listed_files()[0]["path"]]
    assert all(is_allowed("s3:GetObject", uri) and not is_allowed("s3:PutObject", uri) for uri in inputs)
    assert is_allowed("s3:PutObject", f"{job.output}rows/part")
    assert not is_allowed("s3:GetObject", f"{large.location}2/part")
    assert not is_allowed("s3:PutObject", f"{own.work}/copies/other/name.spark/report")


def test_a_submission_whose_reply_is_lost_starts_no_second_job(own, large):
    own.emr.alter = lambda operation, reply: error_reply(500, "InternalServerException", "lost")
    count = len(own.emr.jobs)
    assert "InternalServerException" in cause_of(own, large.view.query(), 503)
    own.emr.alter = lambda operation, reply: reply
    [job] = own.emr.jobs[count:]
    assert job.id in cause_of(own, large.view.query(), 503)
    # Without the event of its end, the next request finds the result.
    job.succeed({"id": [7]})
    assert (ids_in(large.view.query()), len(own.emr.jobs)) == ([7], count + 1)


def test_a_refused_submission_reaches_the_operator(own, large):
    own.emr.alter = lambda operation, reply: error_reply(403, "AccessDeniedException", "not authorized to PassRole")
    assert "not authorized to PassRole" in cause_of(own, large.view.query(), 424)


def test_the_earlier_result_stands_in_during_the_interval_and_the_next_job(own, lake, large):
    first = computed(own, large.view, 1)
    version, count = version_of(large.view.query()), len(own.emr.jobs)
    for _ in range(2):
        large.commit()
        response = large.view.query()
        assert (ids_in(response), version_of(response), len(own.emr.jobs)) == ([1], version, count)

    second = next_job(own, first, large.view.query)
    assert (second.specification["sources"][0]["version"], ids_in(large.view.query())) == (2, [1])
    # It does so until the job's deadline, and not only for the hour that a worker's own computation gets.
    listings = lake.paths(f"{own.work}/ledgers/{second.folder}/")
    [newest] = [unpacked(lake, path) for path in listings if path.endswith("newest")]
    assert json.loads(lake.read(record_path(own, second)))["deadline"].encode() in newest
    large.commit()
    second.succeed({"id": [2]})
    # Without the event of its end, the schedule finds the result.
    follow_tables(own)
    response = large.view.query()
    assert (ids_in(response), version_of(response), len(own.emr.jobs)) == ([2], version + 1, count + 1)


def test_a_failure_ends_the_stand_in_and_is_the_answer_until_the_operator_tries_again(own, lake, large):
    first = computed(own, large.view, 1)
    large.commit()
    job = next_job(own, first, large.view.query)
    job.write({"id": [2]})
    job.end("FAILED", CAST_FAILURE, details="Last few exceptions: the value 'secret' cannot be cast")
    announce_end(own)
    assert lake.paths(job.output) == inputs_of(lake, job) == []

    count = len(own.emr.jobs)
    large.commit()
    expected = f"the Spark job {job.id} failed: CAST_INVALID_INPUT"
    assert expected in cause_of(own, large.view.query(), 403)
    assert expected in operate(own, "preview", large.view).stderr
    assert expected in json.dumps(doctor(own, large.view.share)[f"table {full_name(large.view)}"])
    assert len(own.emr.jobs) == count

    assert "being computed" in operate(own, "warm", large.view).stderr
    [again] = own.emr.jobs[count:]
    again.succeed({"id": [3]})
    assert ids_in(large.view.query()) == [3]


def test_the_services_details_are_kept_only_if_the_script_never_began(own, lake, large):
    job = submitted(own, large.view)
    job.end("FAILED", details="ApplicationMaxCapacityExceededException")
    assert "ApplicationMaxCapacityExceededException" in cause_of(own, large.view.query(), 424)
    job = next_job(own, job, large.view.query)
    job.end("FAILED", {"state": "started"}, details="Last few exceptions: secret.value")
    assert "runs out of memory" in cause_of(own, large.view.query(), 424)
    stored = [lake.read(path) for path in lake.paths(f"{own.work}/ledgers/spark/runs/")]
    assert "secret.value" not in f"{stored} {own.logs('worker')} {own.items('AuditTable')}"


def test_a_job_past_its_deadline_is_cancelled(own, large):
    job = submitted(own, large.view)
    change_record(own, job, lambda record: record.update(deadline=LONG_AGO))
    follow_tables(own)
    assert job.state == "CANCELLING"
    assert "had not ended by its deadline" in operate(own, "preview", large.view).stderr


def test_a_result_is_published_only_whole_with_the_views_columns_and_under_the_sources_key(own, lake, large):
    encrypt(lake, large.location)
    job = submitted(own, large.view)
    assert job.properties["spark.hadoop.fs.s3a.encryption.key"] == KEY
    generated = struct_of(field("id", "long", {"delta.generationExpression": "salary + 1"}))
    telling = pa.table({"id": [1]}, metadata={"org.apache.spark.sql.parquet.row.metadata": json.dumps(generated)})
    for end, words in [
        (lambda job: job.succeed(telling, key=KEY), "metadata of the sources' columns"),
        (lambda job: job.succeed({"id": [1]}), "not under the KMS key"),
        (lambda job: job.succeed({"id": [1], "region": ["eu"]}, key=KEY), "other columns"),
        (lambda job: job.end("SUCCESS", {"state": "succeeded", "files": ["gone.parquet"]}), "is missing"),
        (lambda job: job.end("SUCCESS", {"state": "succeeded", "files": ["../../other.parquet"]}), "something other"),
    ]:
        end(job)
        assert words in cause_of(own, large.view.query(), 424)
        assert lake.paths(job.output) == []
        job = next_job(own, job, large.view.query)
    job.succeed({"id": [1]}, key=KEY)
    assert keys_of(lake, objects(large.view.query())) == {KEY}


def test_a_result_past_the_limit_is_left_to_spark_and_a_small_view_is_not(own, lake):
    few = own.share(lake.create({"id": range(100)}))
    name, count = few.registered_name, len(own.emr.jobs)
    assert len(ids_in(share_view(own, few, f"SELECT id FROM {name}").query())) == 100
    assert len(own.emr.jobs) == count
    square = share_view(own, few, f"SELECT md5(concat(a.id, '-', b.id)) AS id FROM {name} a, {name} b")
    assert len(submitted(own, square).listed_files()) == 1


def test_a_view_past_the_workers_memory_is_left_to_spark(own, lake, new_functions):
    """The engine has 25 MiB in a function of 300 MB, and a join cannot spill."""
    settings = own.settings | {"HEADGATE_VIEW_BYTES": "", "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "300"}
    functions = new_functions(settings, without=all_but("query-table", "worker"))
    source = own.share(lake.create({"id": range(200_000)}))
    wide = f"(SELECT id, repeat(CAST(id AS STRING), 40) AS text FROM {source.registered_name})"
    join = share_view(own, source, f"SELECT count(*) AS n FROM {wide} a JOIN {wide} b ON a.text = b.text")
    assert "JOIN" in submitted(own, join.via(functions)).specification["query"]


def test_no_job_is_started_for_a_collated_column_or_a_file_outside_the_table(own, lake):
    collated = field("name", "string", {"__COLLATIONS": {"name": "ICU.en_US"}})
    log = Handwritten(lake, [field("id", "long"), collated])
    table = own.share(log.commit(log.file({"id": range(10_000), "name": ["a"] * 10_000})).location)
    name, count = table.registered_name, len(own.emr.jobs)
    reading = share_view(own, table, f"SELECT id, name FROM {name}")
    assert "the column name has a collation" in cause_of(own, reading.query(), 400)
    submitted(own, share_view(own, table, f"SELECT id FROM {name}"))

    # The first file alone is past the limit, so only the list for the job comes to the later one.
    log.commit(add("s3://lake/other/part.parquet", modificationTime=2**42))
    assert "outside the locations" in error(share_view(own, table, f"SELECT id FROM {name}").query(), 400)
    assert len(own.emr.jobs) == count + 1


def test_an_async_query_stays_pending_without_using_up_its_starts(server, own, large):
    submitted(own, large.view)
    query = query_id(submit(large.view))

    def is_postponed():
        jobs = records(server, "JobsTable", task=large.view.name)
        return any((job["state"], job.get("starts")) == ("pending", 0) for job in jobs)

    eventually(is_postponed)
    assert query_id(large.view.post(f"/queries/{query}")) == query


def test_iceberg_clients_get_the_newest_result_although_the_source_has_moved_on(own, large):
    own.sql(f"ALTER SHARE {large.view.share} ADD VIEW {large.view.registered_name} WITH ICEBERG")
    assert "being computed" in iceberg_rest.refusal(iceberg_rest.ask(large.view), 503)
    job = own.emr.jobs[-1]
    for id in (1, 2):
        large.commit()
        job.succeed({"id": [id]})
        announce_end(own)
        assert iceberg_rest.ids(large.view) == [id]
        job = next_job(own, job, lambda: iceberg_rest.load(large.view))


def test_without_the_parameter_the_refusal_and_the_preview_name_it(server, lake, new_functions):
    table = server.share(lake.create({"id": range(10_000)}))
    view = share_view(server, table, f"SELECT id FROM {table.registered_name}")
    assert "LargeViews=true" in error(
        view.via(new_functions(SMALL_LIMIT, without=all_but("query-table", "worker"))).query(), 400
    )
    assert "LargeViews=true" in server.cli("preview", view.partner.name, full_name(view), env=SMALL_LIMIT).stderr
