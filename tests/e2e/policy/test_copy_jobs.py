"""These tests cover rewrites that take several workers, take too long, or lose their worker."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from local import stack
from local.settings import RESOURCES
from support.clients.answers import files, query_id, read_file, result, submit
from support.clients.partner import error
from support.faults.proxy import Reply, failure
from support.stack.internals import all_but, eventually, hold_calls, in_work_bucket
from support.stack.operations import stand_in
from support.stack.policies import cause_of, ids, objects, rewrites
from support.tables.handwritten import Handwritten

FILES = 6
ALL_IDS = list(range(FILES))
SMALL_PARTS = {"HEADGATE_PART_FILES": "2"}


@pytest.fixture
def log(lake):
    log = Handwritten(lake, {"id": "long", "secret": "string"})
    return log.commit(*(log.file({"id": [number], "secret": ["s"]}, f"data-{number}") for number in ALL_IDS))


@pytest.fixture
def table(server, log):
    return server.share(log.location, "(id)")


@pytest.fixture
def functions(new_functions):
    def start(settings=None, running=("query-table", "worker")):
        return new_functions(settings, proxied=True, without=all_but(*running))

    return start


def ids_in(response):
    return sorted(id for file in files(response) for id in read_file(file)["id"].to_pylist())


def writes_copy(call):
    return call.method == "PUT" and in_work_bucket(call) and "/copies/" in call.path


def lapse_leases(server):
    for job in server.items("JobsTable"):
        if job["pk"]["S"].startswith(("job#prepare-", "job#part-")):
            with suppress(server.dynamodb.exceptions.ConditionalCheckFailedException):
                server.dynamodb.update_item(
                    TableName=RESOURCES["JobsTable"],
                    Key={key: job[key] for key in ("pk", "sk")},
                    ConditionExpression="attribute_exists(lease_until)",
                    UpdateExpression="SET lease_until = :past",
                    ExpressionAttributeValues={":past": {"S": "2020-01-01T00:00:00Z"}},
                )


def test_a_large_job_fans_out_and_rewrites_each_file_once(table, functions, released):
    first, helper = functions(running=["query-table"]), functions(running=["worker"])
    # The local gateway runs one instance of a function, so the further workers are those of another.
    settings = SMALL_PARTS | {"AWS_ENDPOINT_URL_LAMBDA": helper.endpoint}
    stack.start_function(first.processes, first.ports, "worker", settings)
    hold_calls(first.s3_proxy, writes_copy, released)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(table.via(first).query)
        eventually(lambda: rewrites(helper) == FILES - 2)
        released.set()
    assert (ids_in(answer.result()), rewrites(first), rewrites(helper)) == (ALL_IDS, 2, FILES - 2)


@pytest.mark.parametrize(("workers", "helpers"), [(1, 0), (2, 1), (None, 3), (6, 5), (7, 5)])
def test_a_job_of_six_parts_starts_only_the_workers_that_it_may(table, functions, workers, helpers):
    first = functions(running=["query-table"])
    with stand_in(lambda call: Reply(202, {}, b"")) as invocations:
        settings = {"HEADGATE_PART_FILES": "1", "AWS_ENDPOINT_URL_LAMBDA": invocations.url}
        settings |= {"HEADGATE_JOB_WORKERS": str(workers)} if workers else {}
        stack.start_function(first.processes, first.ports, "worker", settings)
        assert (ids_in(table.via(first).query()), len(invocations.calls)) == (ALL_IDS, helpers)


def test_a_worker_whose_helpers_never_come_does_all_parts_itself(table, functions):
    alone = functions(SMALL_PARTS)
    assert (ids_in(table.via(alone).query()), rewrites(alone)) == (ALL_IDS, FILES)


def test_when_the_wait_runs_out_the_answer_is_503_and_never_the_older_version(server, log, table, functions, released):
    without_wait = functions(
        {"HEADGATE_WAIT_SECONDS": "0"}, ["query-table", "table-metadata", "query-status", "worker"]
    )
    assert ids(table) == ALL_IDS
    table = table.via(without_wait)
    hold_calls(without_wait.s3_proxy, writes_copy, released)
    log.commit(log.file({"id": [FILES], "secret": ["s"]}))
    for response in (table.query(), table.get("/metadata")):
        assert "being prepared" in error(response, 503)
        assert "files are done" in cause_of(server, response, 503)
    query = query_id(submit(table))
    assert query_id(table.post(f"/queries/{query}")) == query

    released.set()
    assert ids_in(result(table, query)) == ids_in(table.query()) == [*ALL_IDS, FILES]


def test_a_failed_upload_is_an_error_and_the_next_request_succeeds(table, functions):
    flaky = functions()
    flaky.s3_proxy.fail(writes_copy)
    error(table.via(flaky).query(), 503)
    flaky.s3_proxy.fail(lambda call: False)
    assert ids_in(table.via(flaky).query()) == ALL_IDS


@pytest.mark.parametrize("settings", [{}, SMALL_PARTS], ids=["whole", "in parts"])
def test_a_worker_killed_in_mid_rewrite_is_replaced_and_its_copies_are_kept(server, table, functions, settings):
    doomed, successor = functions(settings | {"HEADGATE_WAIT_SECONDS": "0"}), functions(settings)
    proxy = doomed.s3_proxy
    stored = []
    killed = threading.Event()
    lock = threading.Lock()

    def kill_after_three_copies(call):
        with lock:
            if writes_copy(call) and len(stored) < 3:
                stored.append(proxy.forward(call))
                return stored[-1]
        if writes_copy(call):
            killed.wait(60)
            return failure(call)

    proxy.intercept = kill_after_three_copies
    error(table.via(doomed).query(), 503)
    eventually(lambda: len(stored) == 3)
    # Without its gateway, the process that replaces it gets no job.
    for name in ("worker", "gateway"):
        doomed.processes.children[name].process.kill()
        doomed.processes.children[name].process.wait()
    killed.set()
    lapse_leases(server)
    assert (ids_in(table.via(successor).query()), rewrites(successor)) == (ALL_IDS, FILES - 3)


def test_of_two_workers_on_one_job_the_first_writer_wins(server, lake, table, functions, released):
    slow, quick = functions(), functions()
    hold_calls(slow.s3_proxy, writes_copy, released)

    def written(response):
        listed = lake.s3.list_objects_v2(Bucket=RESOURCES["WorkBucket"], Prefix=folder_of(response))["Contents"]
        return {item["Key"]: (item["ETag"], item["LastModified"]) for item in listed}

    def folder_of(response):
        return "/".join(min(objects(response)).split("/")[3:5])

    with ThreadPoolExecutor() as pool:
        late = pool.submit(table.via(slow).query)
        eventually(lambda: sum(map(writes_copy, slow.s3_proxy.calls)) == FILES)
        # Its own request would otherwise take the lapsed lease, for the worker that is busy.
        slow.dynamodb_proxy.fail(lambda call: b"job#" in call.body)
        error(late.result(), 503)
        lapse_leases(server)
        early = table.via(quick).query()
    first = written(early)
    slow.dynamodb_proxy.fail(lambda call: False)
    released.set()
    eventually(lambda: any(line.get("message") == "a job ended" and line["done"] for line in slow.logs("worker")))

    again = table.via(slow).query()
    assert (rewrites(slow), rewrites(quick)) == (FILES, FILES)
    assert (ids_in(again), objects(again), written(again)) == (ALL_IDS, objects(early), first)
