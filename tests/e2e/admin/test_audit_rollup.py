"""The roll-up puts each record into the Delta table exactly once, whatever interrupts it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from deltalake import DeltaTable

from support.faults.proxy import failure
from support.stack.deployment import deployment
from support.stack.internals import records
from support.stack.routes import expanded, function_roles, permissions, resources
from support.tables.lake import read_directly


@pytest.fixture
def own(server, tmp_path):
    with deployment(server, tmp_path, "worker") as own:
        yield own


def add_records(own, count, **fields):
    """Ids of new records, over three days."""
    start = datetime.now(UTC) - timedelta(minutes=20)
    return [own.record(start - timedelta(days=number % 3), **fields) for number in range(count)]


def rolled(own):
    return sorted(read_directly(own.audit_location)["event_id"].to_pylist())


def fresh(own):
    return sorted(record["id"] for record in records(own, "AuditTable"))


def selected(own):
    return sorted(row["event_id"] for row in own.sql("SELECT event_id FROM system.access.audit"))


def assert_rolled_once(own, ids):
    assert (rolled(own), selected(own), fresh(own)) == (sorted(ids), sorted(ids), [])


def is_commit(call, version):
    return call.method == "PUT" and call.path.endswith(f"/{version:020}.json")


def test_another_engine_reads_the_table_and_it_needs_no_table_feature(own):
    time = datetime(2024, 2, 29, 23, 59, 59, 999_999, UTC)
    event_id = own.record(time, share="eu", table="orders", outcome="denied", status=404, reason="no", bytes=2**40)
    assert own.roll()
    [row] = read_directly(own.audit_location).to_pylist()
    assert (row["event_id"], row["event_time"], row["event_date"]) == (event_id, time, time.date())
    assert (row["user_identity"]["email"], row["request_params"]["table"]) == ("acme", "orders")
    assert (row["response"], row["bytes_offered"]) == (
        {"result": "DENIED", "status_code": 404, "error_message": "no"},
        2**40,
    )
    table = DeltaTable(own.audit_location)
    assert (table.protocol().min_reader_version, table.metadata().partition_columns) == (1, ["event_date"])


def test_young_records_wait_and_a_run_with_nothing_to_do_commits_nothing(own):
    assert own.roll() and selected(own) == []
    old = add_records(own, 60)
    young = own.record(datetime.now(UTC))
    assert own.roll(older_than_seconds=600)
    assert (rolled(own), fresh(own), selected(own)) == (sorted(old), [young], sorted([*old, young]))

    assert own.roll()
    version = DeltaTable(own.audit_location).version()
    assert own.roll() and DeltaTable(own.audit_location).version() == version
    assert_rolled_once(own, [*old, young])


@pytest.mark.parametrize("deletes", [0, 1], ids=["before the deletes", "between two deletes"])
def test_a_run_that_fails_after_its_commit_is_finished_by_the_next(own, deletes):
    ids = add_records(own, 60)
    allowed = iter(range(deletes))
    own.dynamodb_proxy.fail(
        lambda call: call.operation == "BatchWriteItem" and next(allowed, None) is None, 400, "AccessDeniedException"
    )
    assert not own.roll()
    assert fresh(own) and rolled(own) == selected(own) == sorted(ids)

    own.dynamodb_proxy.fail(lambda call: False)
    ids += add_records(own, 4)
    assert own.roll()
    assert_rolled_once(own, ids)


def test_a_failed_commit_deletes_nothing(own):
    ids = add_records(own, 5)
    own.s3_proxy.fail(lambda call: is_commit(call, 1), 403, "AccessDenied")
    assert not own.roll()
    assert (rolled(own), fresh(own), selected(own)) == ([], sorted(ids), sorted(ids))

    own.s3_proxy.fail(lambda call: False)
    assert own.roll()
    assert_rolled_once(own, ids)


def test_a_commit_whose_reply_is_lost_is_not_made_twice(own):
    ids = add_records(own, 5)
    lost = []

    def lose_one_reply(call):
        if is_commit(call, 1) and not lost:
            lost.append(own.s3_proxy.forward(call))
            return failure(call)

    own.s3_proxy.intercept = lose_one_reply
    own.roll()
    assert own.roll() and lost[0].status == 200
    assert_rolled_once(own, ids)


@pytest.mark.parametrize("version", [0, 1], ids=["creating the table", "appending"])
def test_two_workers_that_commit_at_once_roll_each_record_once(server, own, tmp_path, version):
    if version:
        own.record(datetime.now(UTC))
        assert own.roll()
    ids = selected(own) + add_records(own, 30)
    both_ready = threading.Barrier(2, timeout=60)

    def hold_the_commit(call):
        if is_commit(call, version * 2):
            both_ready.wait()

    with deployment(server, tmp_path, "worker", beside=own) as other, ThreadPoolExecutor() as pool:
        own.s3_proxy.intercept = other.s3_proxy.intercept = hold_the_commit
        assert any(list(pool.map(lambda worker: worker.roll(), [own, other])))
    assert not both_ready.broken
    assert_rolled_once(own, ids)


@pytest.mark.parametrize("store", ["dynamodb_proxy", "s3_proxy"])
def test_a_query_during_which_the_roll_up_runs_sees_each_record_once(server, own, tmp_path, store):
    ids = add_records(own, 10)
    with deployment(server, tmp_path, "worker", beside=own) as other:
        first_call = threading.Lock()

        def roll_before_the_first_call(call):
            if first_call.acquire(blocking=False):
                other.roll()

        getattr(own, store).intercept = roll_before_the_first_call
        assert selected(own) == sorted(ids)
    assert fresh(own) == []


def test_the_table_survives_checkpoints_and_compaction_by_another_engine(own):
    ids = add_records(own, 3)
    assert own.roll()
    DeltaTable(own.audit_location).alter.set_table_properties({"delta.checkpointInterval": "2"})
    for _ in range(2):
        ids += add_records(own, 3)
        assert own.roll()
    assert any(call.method == "PUT" and ".checkpoint." in call.path for call in own.s3_proxy.calls)
    assert_rolled_once(own, ids)

    assert DeltaTable(own.audit_location).optimize.compact()["numFilesRemoved"] == 9
    ids += add_records(own, 3)
    assert own.roll()
    assert_rolled_once(own, ids)


def test_the_template_schedules_the_job_keeps_the_bucket_and_allows_what_the_job_does(own):
    [rule] = [rule for rule in resources("AWS::Events::Rule").values() if "roll_audit_older_than" in str(rule)]
    [target] = rule["Properties"]["Targets"]
    assert target["Arn"] == {"Fn::GetAtt": ["WorkerFunction", "Arn"]} and "roll_audit_older_than" in target["Input"]
    assert "ScheduleExpression" in rule["Properties"] and "Condition" not in rule
    assert expanded()["Resources"]["AuditBucket"]["DeletionPolicy"].startswith("Retain")

    add_records(own, 3)
    own.dynamodb_proxy.calls.clear()
    assert own.roll()
    allowed = permissions(function_roles()["worker"])
    assert {(f"dynamodb:{call.operation}", "AuditTable.Arn") for call in own.dynamodb_proxy.calls} <= allowed
    assert {call.method for call in own.s3_proxy.calls} <= {"GET", "HEAD", "PUT"}
    assert {(action, "${AuditBucket.Arn}/audit/*") for action in ("s3:GetObject", "s3:PutObject")} <= allowed
