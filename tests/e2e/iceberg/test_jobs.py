"""Conversion is the worker's job. Until it has ended the answer is 503, and never an older snapshot."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from local import stack
from support.clients.iceberg_rest import WHOLE, announce_commit, ask, ids, load, refusal, snapshot_ids, via
from support.faults.proxy import failure
from support.stack.internals import all_but, eventually, hold_calls, object_of
from support.tables.actions import add, inline_deletion_vector, protocol, with_deletion_vector
from support.tables.handwritten import Handwritten

FILES = 5


@pytest.fixture
def log(lake):
    log = Handwritten(lake, {"id": "long"})
    return log.commit(*(log.file({"id": [number]}) for number in range(FILES)))


@pytest.fixture
def table(server, log):
    return server.share(log.location, WHOLE)


@pytest.fixture
def functions(new_functions):
    def start(settings=None, running=("iceberg-load-table", "worker")):
        return new_functions(settings, proxied=True, without=all_but(*running))

    return start


def reads_data(call):
    return call.method == "GET" and object_of(call).endswith(".parquet")


@pytest.mark.parametrize("converted_before", [False, True], ids=["first", "after a commit"])
def test_when_the_wait_runs_out_the_answer_is_503(log, table, functions, released, converted_before):
    if converted_before:
        load(table)
    log.commit(log.file({"id": [FILES]}))
    without_wait = functions({"HEADGATE_WAIT_SECONDS": "0"})
    hold_calls(without_wait.s3_proxy, reads_data, released)
    assert "being prepared" in refusal(ask(via(table, without_wait)), 503, "ServiceUnavailableException")
    assert ask(via(table, without_wait), method="HEAD").status_code == 204

    released.set()
    assert ids(table) == list(range(FILES + 1))
    assert load(via(table, without_wait))["metadata"] == load(table)["metadata"]


def test_a_commit_during_a_conversion_is_in_the_answer_to_a_later_request(server, log, table, functions, released):
    slow, later = functions(), functions()
    hold_calls(slow.s3_proxy, reads_data, released)
    with ThreadPoolExecutor() as pool:
        early = pool.submit(load, via(table, slow))
        eventually(lambda: any(map(reads_data, slow.s3_proxy.calls)))
        log.commit(log.file({"id": [FILES]}))
        late = pool.submit(load, via(table, later))
        eventually(lambda: any(b"job#convert" in call.body for call in later.dynamodb_proxy.calls))
        released.set()
    assert late.result()["metadata"]["snapshots"][-1]["summary"]["total-records"] == str(FILES + 1)
    assert snapshot_ids(early.result())[0] == snapshot_ids(late.result())[0]


@pytest.mark.parametrize("ending", [".avro", ".metadata.json"])
def test_a_failed_upload_is_an_error_and_the_next_request_succeeds(log, table, functions, ending):
    flaky = functions()
    load(table)
    log.commit(log.file({"id": [FILES]}))
    flaky.s3_proxy.fail(lambda call: call.method == "PUT" and object_of(call).endswith(ending))
    refusal(ask(via(table, flaky)), 503)
    assert ids(table) == list(range(FILES + 1))


def test_a_missing_data_file_is_an_error_and_no_short_table(lake, log, table):
    load(table)
    log.commit(log.file({"id": [FILES]}, "gone.parquet"))
    lake.delete(f"{log.location}/gone.parquet")
    assert refusal(ask(table), 400)


def test_a_conversion_reads_only_the_new_files_and_a_warm_load_writes_nothing(log, table, functions):
    load(table)
    watched = functions()
    log.commit(log.file({"id": [FILES]}, "new.parquet"))
    load(via(table, watched))
    assert set(map(object_of, filter(reads_data, watched.s3_proxy.calls))) == {f"{log.location}/new.parquet"}

    watched.s3_proxy.calls.clear()
    load(via(table, watched))
    assert {call.method for call in watched.s3_proxy.calls} == {"GET"}
    assert not [call for call in watched.s3_proxy.calls if object_of(call).endswith((".avro", ".parquet"))]


def test_after_the_commit_event_or_warm_a_load_needs_no_worker(server, log, table, functions):
    alone = via(table, functions({"HEADGATE_WAIT_SECONDS": "0"}, ["iceberg-load-table"]))
    assert server.cli("warm", table.partner.name).returncode == 0
    assert len(snapshot_ids(load(alone))) == 1
    announce_commit(server, log.location, log.commit(log.file({"id": [FILES]})).version)
    assert len(snapshot_ids(load(alone))) == 2


def test_a_large_conversion_is_spread_over_workers_and_goes_on_after_a_failure_and_a_commit(server, lake, functions):
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    added = [log.file({"id": [number]}, f"{number:03}.parquet") for number in range(120)]
    # Of these, one has a deleted row, and one a name for which it must be copied.
    thinned = with_deletion_vector(log.file({"id": [-1, 120]}), inline_deletion_vector(0))
    odd = log.file({"id": [121]}, "z#.parquet")
    table = server.share(log.commit(*added, thinned, add("z%23.parquet", size=odd["add"]["size"])).location, WHOLE)

    first, helper = functions(running=["iceberg-load-table"]), functions(running=["worker"])
    settings = {"HEADGATE_PART_FILES": "1", "AWS_ENDPOINT_URL_LAMBDA": helper.endpoint}
    stack.start_function(first.processes, first.ports, "worker", settings)

    def footers_read(own):
        return [call for call in own.s3_proxy.calls if reads_data(call) and log.location in object_of(call)]

    def fail_once_helped(call):
        if reads_data(call):
            eventually(lambda: footers_read(helper))
        return failure(call) if call.method == "PUT" and object_of(call).endswith(".avro") else None

    first.s3_proxy.intercept = fail_once_helped
    assert ask(via(table, first)).status_code == 503
    assert footers_read(helper) and len(footers_read(first) + footers_read(helper)) >= 122

    first.s3_proxy.intercept = lambda call: None
    for each in (first, helper):
        each.s3_proxy.calls.clear()
    log.commit(log.file({"id": [122]}))
    load(via(table, first))
    # The new file changes one part, of at most 32 files, and the cuts that its length forced.
    assert len(footers_read(first) + footers_read(helper)) < 80
    assert ids(table) == list(range(123))
