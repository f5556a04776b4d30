"""These tests cover async queries, run by the real worker."""

from functools import partial

import pytest

from local import stack
from local.settings import RESOURCES
from support.clients.answers import (
    CAPABILITIES,
    FORMATS,
    end_action,
    files,
    format_of,
    names,
    pages,
    query_id,
    read_file,
    result,
    submit,
    version_of,
    with_capabilities,
)
from support.clients.partner import error
from support.stack.policies import cause_of
from support.tables.actions import add, protocol, remove
from support.tables.handwritten import Handwritten

# Nothing answers to this name, as when Lambda loses or throttles an invocation.
LOST_WORKER = {"HEADGATE_WORKER_FUNCTION": "lost-worker"}


def new_log(lake):
    log = Handwritten(lake, {"id": "long"})
    return log.commit(log.file({"id": [1]}, "a"), log.file({"id": [2]}, "b")).commit(log.file({"id": [3]}, "c"))


@pytest.fixture(scope="module")
def table(server, lake):
    return server.share(new_log(lake).location, "WITH HISTORY")


def jobs_of(server, table):
    return server.items("JobsTable", task=table.share)


def change_job(server, table, **attributes):
    [job] = jobs_of(server, table)
    assert attributes.keys() <= job.keys()
    server.dynamodb.put_item(TableName=RESOURCES["JobsTable"], Item=job | attributes)


def lapse_lease(server, table, **attributes):
    change_job(server, table, lease_until={"S": "2020-01-01T00:00:00Z"}, **attributes)


@pytest.mark.parametrize("chosen", FORMATS)
def test_a_result_has_the_format_and_ids_that_the_submission_asked_for(table, chosen):
    headers = with_capabilities("asyncquery=true", f"responseformat={chosen}") | {"fileidhash": "parquet"}
    submitted = table.query(headers)
    assert (submitted.headers[CAPABILITIES], submitted.headers["fileidhash"]) == ("asyncquery=true", "parquet")

    response = result(table, query_id(submitted))
    assert (version_of(submitted), version_of(response), format_of(response)) == (1, 1, chosen)
    assert [read_file(file)["id"].to_pylist() for file in files(response)] == [[1], [2], [3]]
    assert {len(file["id"]) for file in files(response)} == {32}


def test_a_query_is_pending_until_the_worker_has_run_and_keeps_its_version(server, lake, new_functions):
    held_back = new_functions(without={"worker"})
    log = new_log(lake)
    table = server.share(log.location).via(held_back)
    query = query_id(submit(table))
    log.commit(remove(add("a")), add("d"))
    poll = table.post(f"/queries/{query}")
    assert (query_id(poll), version_of(poll)) == (query, 1)

    stack.start_function(held_back.processes, held_back.ports, "worker")
    response = result(table, query)
    assert (version_of(response), names(response)) == (1, ["a", "b", "c"])


@pytest.mark.parametrize("spelling", ["idempotencyKey", "idempotency_key"])
def test_a_retried_submission_is_the_same_job_even_after_a_commit(server, lake, spelling):
    log = new_log(lake)
    table = server.share(log.location)
    first = query_id(submit(table, **{spelling: "one"}))
    log.commit(add("d"))
    assert query_id(submit(table, **{spelling: "one"})) == first
    assert len(jobs_of(server, table)) == 1
    assert names(result(table, first)) == ["a", "b", "c"]
    assert names(result(table, query_id(submit(table, **{spelling: "two"})))) == ["a", "b", "c", "d"]


def test_a_key_joins_neither_different_queries_nor_different_recipients(server, table):
    other = table.seen_by(server.partner(table.share))
    for asker, body, expected in [
        (table, {}, ["a", "b", "c"]),
        (table, {"version": 0}, ["a", "b"]),
        (table, {"limitHint": 1}, ["a"]),
        (other, {}, ["a", "b", "c"]),
    ]:
        assert names(result(asker, query_id(submit(asker, idempotencyKey="same", **body)))) == expected


def test_a_result_is_paged_and_can_be_refreshed(table):
    query = query_id(submit(table, maxFiles=2, includeRefreshToken=True))
    paged = pages(partial(result, table, query, maxFiles=2, queryId=query))
    assert [names(page) for page in paged] == [["a", "b"], ["c"]]
    assert paged[0].text.splitlines()[:2] == paged[1].text.splitlines()[:2]
    refreshed = submit(table, refreshToken=end_action(paged[0])["refreshToken"])
    assert names(result(table, query_id(refreshed))) == ["a", "b", "c"]


def test_a_window_is_async_only_for_a_client_that_sends_a_key(table):
    assert names(submit(table, startingVersion=1)) == ["c"]
    assert names(result(table, query_id(submit(table, startingVersion=1, idempotencyKey="window")))) == ["c"]


def test_a_failed_query_is_an_http_error(server, lake):
    log = Handwritten(lake, {"v": "variant"}, protocol=protocol("variantType"))
    table = server.share(log.commit().location)
    assert "variantType" in error(result(table, query_id(submit(table))), 400)
    assert [job["state"] for job in jobs_of(server, table)] == [{"S": "failed"}]


def test_a_poll_that_finds_the_lease_lapsed_starts_the_job_again(server, lake, new_functions):
    table = server.share(new_log(lake).location)
    query = query_id(submit(table.via(new_functions(LOST_WORKER))))
    change_job(server, table, lease_until={"S": "2999-01-01T00:00:00Z"})
    assert query_id(table.post(f"/queries/{query}")) == query
    assert [job["starts"] for job in jobs_of(server, table)] == [{"N": "1"}]

    lapse_lease(server, table)
    assert names(result(table, query)) == ["a", "b", "c"]


def test_a_job_that_never_finishes_is_given_up(server, lake, new_functions):
    table = server.share(new_log(lake).location)
    query = query_id(submit(table.via(new_functions(LOST_WORKER))))
    lapse_lease(server, table, starts={"N": "5"})
    assert "never finished" in cause_of(server, result(table, query), 500)


def test_a_job_past_its_time_to_live_is_gone_before_dynamodb_deletes_it(server, lake):
    table = server.share(new_log(lake).location)
    query = query_id(submit(table))
    assert names(result(table, query)) == ["a", "b", "c"]
    change_job(server, table, expires_at={"N": "1"})
    assert "Submit it again" in error(result(table, query), 404)


def test_a_result_does_not_outlast_the_pin_of_its_version(server, lake):
    table = server.share(new_log(lake).location)
    query = query_id(submit(table))
    assert names(result(table, query)) == ["a", "b", "c"]
    # As for a job that was submitted with a refresh token near the end of its 24 hours.
    [job] = jobs_of(server, table)
    change_job(server, table, task={"S": job["task"]["S"].replace('"until":"2', '"until":"1')})
    assert "Submit it again" in error(result(table, query), 404)
