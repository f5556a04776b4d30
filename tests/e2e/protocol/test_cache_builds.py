"""These tests cover who fills an empty cache: one of many requests, or the worker when it hears of a commit."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import quote_plus

import pytest
import requests

from support.clients.answers import file_names
from support.stack.internals import (
    all_but,
    cached_snapshot,
    commits_read,
    eventually,
    hold_calls,
    reads_log_file,
    touches,
)
from support.tables.actions import add, remove_path
from support.tables.handwritten import log_of
from support.tables.lake import bucket_and_key, commit_path

NAMES = [f"file{number:02}" for number in range(10)]


@pytest.fixture
def cold(new_functions):
    return lambda name="query-table": new_functions(
        {"HEADGATE_SEGMENT_FILES": "4"}, proxied=True, without=all_but(name)
    )


def asked_for_the_build_lock(functions):
    return any(b"turn#" in call.body for call in functions.dynamodb_proxy.calls)


def announce(worker, bucket, key):
    event = {"source": "aws.s3", "detail": {"bucket": {"name": bucket}, "object": {"key": key, "size": 1}}}
    response = requests.post(f"{worker.endpoint}/2015-03-31/functions/worker/invocations", json=event, timeout=300)
    assert response.ok and "errorMessage" not in response.text, response.text


def test_cold_requests_in_several_processes_cause_one_read_of_the_log(server, lake, cold):
    table = server.share(log_of(lake, *NAMES))
    processes = [cold() for _ in range(4)]
    released = threading.Event()
    for functions in processes:
        hold_calls(functions.s3_proxy, reads_log_file, released)
    with ThreadPoolExecutor(len(processes)) as pool:
        answers = [pool.submit(table.via(functions).query) for functions in processes]
        eventually(lambda: all(map(asked_for_the_build_lock, processes)))
        released.set()
    assert [file_names(answer.result()) for answer in answers] == [NAMES] * 4
    assert sorted(map(commits_read, processes)) == [[], [], [], [0]]


def test_a_builder_that_dies_is_replaced_when_its_lease_lapses(server, lake, cold):
    table = server.share(log_of(lake, *NAMES))
    builder = cold()
    waiter = cold()
    released = threading.Event()

    def ask_in_vain():
        with suppress(requests.RequestException):
            table.via(builder).query()

    hold_calls(builder.s3_proxy, reads_log_file, released)
    threading.Thread(target=ask_in_vain, daemon=True).start()
    eventually(lambda: any(map(reads_log_file, builder.s3_proxy.calls)))
    assert asked_for_the_build_lock(builder)
    # Without its gateway, the process that replaces it gets no request.
    for child in builder.processes.children.values():
        child.process.kill()
    released.set()
    assert (file_names(table.via(waiter).query()), commits_read(waiter)) == (NAMES, [0])


def test_the_event_of_a_commit_warms_the_cache(server, lake, cold):
    worker = cold("worker")
    reader = cold()
    location = log_of(lake, *NAMES, location=lake.new_location("a b+c"))
    table = server.share(location)
    announce(worker, *bucket_and_key(commit_path(location, 0)))
    assert commits_read(worker) == [0]
    assert (file_names(table.via(reader).query()), commits_read(reader)) == (NAMES, [])

    # Events can come late, twice, and with their key encoded. Each brings the cache up to the log's end.
    lake.commit(location, 1, remove_path(NAMES[0]))
    lake.commit(location, 2, add("new"))
    bucket, key = bucket_and_key(commit_path(location, 1))
    for _ in range(2):
        announce(worker, bucket, quote_plus(key, safe="/"))
    assert (commits_read(worker), cached_snapshot(server, table)["version"]) == ([1, 2], {"N": "2"})
    assert (file_names(table.via(reader).query()), commits_read(reader)) == ([*NAMES[1:], "new"], [])


def test_an_event_that_names_no_registered_table_reads_and_caches_nothing(server, lake, cold):
    worker = cold("worker")
    registered = log_of(lake, "a")
    unregistered = log_of(lake, "a")
    server.share(registered)
    for path in (
        commit_path(unregistered, 0),
        commit_path(f"{registered}/nested", 0),
        commit_path(registered.rpartition("/")[0], 0),
        commit_path(registered.replace("s3://lake/", "s3://elsewhere/"), 0),
        f"{registered}/data.json",
        "s3://lake/%FF//../_delta_log/0.json",
        "s3:///",
    ):
        announce(worker, *bucket_and_key(path))
    assert worker.s3_proxy.calls == []
    assert not [call for call in worker.dynamodb_proxy.calls if touches(call, "CacheTable")]
