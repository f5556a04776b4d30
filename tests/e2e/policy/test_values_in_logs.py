"""No value of a table gets into a log, an audit record or a job's record. `headgate preview` shows it."""

import pytest

from local import template
from support.clients.answers import query_id, result, submit
from support.stack.internals import eventually
from support.stack.policies import cause_of, full_name, set_filter, set_mask, share_view
from support.stack.server import unique
from support.tables.actions import add
from support.tables.handwritten import Handwritten


def with_code(server, lake, marker):
    log = Handwritten(lake, {"code": "string"})
    return server.share(log.commit(log.file({"code": [marker]})).location)


def cast_in_filter(server, lake, marker):
    table = with_code(server, lake, marker)
    set_filter(server, table, "(v STRING) RETURN CAST(v AS INT) > 0", "code")
    return table


def cast_in_mask(server, lake, marker):
    table = with_code(server, lake, marker)
    set_mask(server, table, "code", "(v STRING) RETURN CAST(CAST(v AS INT) AS STRING)")
    return table


def cast_in_view(server, lake, marker):
    table = with_code(server, lake, marker)
    return share_view(server, table, f"SELECT CAST(code AS INT) AS id FROM {table.registered_name}")


def filtered_after(server, lake, kind, action, filtered="id"):
    """Shares a table that is partitioned by a `desk` of this type, and then commits the action for its log."""
    log = Handwritten(lake, {"id": "long", "desk": kind}, partition_by=["desk"]).commit()
    table = server.share(log.location)
    set_filter(server, table, "(v BIGINT) RETURN v > 0", filtered)
    log.commit(action(log))
    return table


def bad_partition_value(server, lake, marker):
    def action(log):
        return log.file({"id": [1]}, partitionValues={"desk": marker})

    return filtered_after(server, lake, "long", action, filtered="desk")


def missing_file(server, lake, marker):
    missing = add(f"desk={marker}/gone.parquet", partitionValues={"desk": marker})
    return filtered_after(server, lake, "string", lambda _: missing)


def damaged_file(server, lake, marker):
    def action(log):
        lake.put(f"{log.location}/desk={marker}/torn.parquet", marker)
        return add(f"desk={marker}/torn.parquet", size=len(marker), partitionValues={"desk": marker})

    return filtered_after(server, lake, "string", action)


def malformed_commit(server, lake, marker):
    return filtered_after(server, lake, "string", lambda _: add("a.parquet", size=marker))


def assert_not_in_logs(server, marker):
    logs = {path.stem: path for path in server.processes.logs.glob("*.log") if path.stem in template.functions()}
    assert {"query-table", "worker"} <= logs.keys()
    for function, path in logs.items():
        assert marker not in path.read_text(), function


@pytest.mark.parametrize(
    ("plant", "status", "words"),
    [
        (cast_in_filter, 403, "in the row filter"),
        (cast_in_mask, 403, "in the mask of code"),
        (cast_in_view, 403, "a value"),
        (bad_partition_value, 400, "the column desk"),
        (missing_file, 400, "gone.parquet"),
        (damaged_file, 400, "torn.parquet"),
        (malformed_commit, 400, "log"),
    ],
)
def test_the_value_behind_a_failure_is_in_no_log_and_no_record(server, lake, plant, status, words):
    marker = unique("planted")
    table = plant(server, lake, marker)
    response = table.query()
    cause = cause_of(server, response, status)
    assert words in cause
    submitted = submit(table)
    polled = result(table, query_id(submitted)) if submitted.ok else submitted
    assert (polled.status_code, marker in response.text + polled.text) == (status, False)

    previewed = server.cli("preview", table.partner.name, full_name(table))
    assert previewed.returncode == 1
    # A file that is no Parquet file at all has no value to quote.
    if plant is not damaged_file:
        assert marker in previewed.stderr and "run headgate preview" in cause

    eventually(lambda: response.headers["x-request-id"] in str(server.logs("query-table")))
    assert_not_in_logs(server, marker)
    for records in ("AuditTable", "JobsTable"):
        assert marker not in str(server.items(records)), records


def test_a_failed_statement_prints_the_value_and_is_audited_without_it(server, lake):
    marker, name = unique("planted"), unique("table")
    log = Handwritten(lake, {"id": "long"}).commit({"protocol": {"minReaderVersion": marker, "minWriterVersion": 2}})
    assert marker in server.sql_error(f"CREATE TABLE lake.sales.{name} USING DELTA LOCATION '{log.location}'")
    audited = str(server.items("AuditTable"))
    assert name in audited and marker not in audited


def test_a_skipped_hint_is_logged_without_its_literals(server, lake):
    marker = unique("planted")
    response = with_code(server, lake, "a").query(predicateHints=[f"code = 'a' '{marker}' )"])
    assert response.ok
    eventually(lambda: "a SQL hint is malformed" in str(server.logs("query-table")))
    assert_not_in_logs(server, marker)
