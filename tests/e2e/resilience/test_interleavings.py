"""A writer or an operator acts between two calls of one request: before its first call, its second, and so on."""

import itertools
import threading

import pytest
import requests
from botocore.exceptions import ClientError

from support.clients.answers import files
from support.clients.iceberg_rest import via
from support.clients.partner import error
from support.clients.read_paths import READ_PATHS
from support.faults.depth import DEPTH
from support.stack.own_work import OwnWork
from support.tables.handwritten import RollingTable
from support.tables.lake import read_directly
from support.tables.parquet import FORMS


@pytest.fixture
def work(server, lake, new_functions):
    return OwnWork(server, lake, new_functions)


def interrupted(functions, matches, act, prepare, ask, step=1):
    """Yields a call and the answer to the request in which `act` ran before that call, for each call that matches.

    Where a request makes dozens of calls, a short run takes one in every `step`.
    """
    lock = threading.Lock()
    proxies = (functions.s3_proxy, functions.dynamodb_proxy)

    def intercept(call):
        if matches(call):
            # Calls that are made side by side wait too.
            with lock:
                seen.append(f"{call.operation or call.method} {call.path}")
                if len(seen) == number:
                    act()

    for number in itertools.count(1, step if DEPTH == 1 else 1):
        prepare()
        seen = []
        for proxy in proxies:
            proxy.intercept = intercept
        response = ask()
        for proxy in proxies:
            proxy.intercept = lambda call: None
        with lock:
            if len(seen) < number:
                assert len(seen) > 1, "the request made hardly a call to interrupt"
                return
        yield f"before call {number}, {seen[number - 1]}", response


def reads_log(call):
    return "_delta_log" in call.path


@pytest.mark.parametrize("form", FORMS)
def test_deltalake_reads_the_checkpoints_that_these_tests_write(lake, form):
    log = RollingTable(lake, form)
    log.replace_oldest_file()
    log.checkpoint_and_clean_up()
    log.replace_oldest_file()
    assert sorted(read_directly(log.location)["id"].to_pylist()) == log.ids_at(2) == [2, 3, 4]


@pytest.mark.parametrize(
    ("read_path", "form", "is_warm"),
    [
        ("plain", "multi-part", False),
        ("plain", "v2 json", False),
        ("plain", "classic", True),
        ("restricted", "classic", True),
        ("iceberg", "classic", True),
    ],
)
def test_a_commit_with_checkpoint_and_clean_up_in_mid_request(server, lake, work, read_path, form, is_warm):
    read_path = READ_PATHS[read_path]
    log = RollingTable(lake, form)
    functions = work.start(*read_path.functions, proxied=True)
    table = via(server.share(log.location, read_path.options), functions)

    def move_on():
        log.replace_oldest_file()
        log.checkpoint_and_clean_up()

    def prepare():
        if is_warm:
            assert read_path.rows(read_path.ask(table), lake) == (log.version, log.ids_at(log.version))
        else:
            move_on()
        log.replace_oldest_file()

    refused = []
    step = 1 if is_warm else 3
    for moment, response in interrupted(functions, reads_log, move_on, prepare, lambda: read_path.ask(table), step):
        # The table was sound throughout, so a refusal is one that clients retry, and the retry succeeds.
        if response.status_code == 503:
            response = read_path.ask(table)
        if not response.ok:
            refused.append(f"{moment}: {response.status_code} {response.text}")
            continue
        version, ids = read_path.rows(response, lake)
        assert version >= log.version - 1 and ids == log.ids_at(version), moment
    assert refused == []


def test_a_window_whose_commits_are_cleaned_up_in_mid_request_is_whole_or_refused(server, lake, work):
    log = RollingTable(lake)
    functions = work.start("query-table", proxied=True)
    table = server.share(log.location, "WITH HISTORY").via(functions)
    starts = []

    def prepare():
        log.replace_oldest_file()
        starts.append(log.version)
        log.replace_oldest_file()

    def ask():
        return table.query(startingVersion=starts[-1], endingVersion=starts[-1] + 1)

    for moment, response in interrupted(functions, reads_log, log.checkpoint_and_clean_up, prepare, ask, step=1):
        if response.ok:
            assert [file["version"] - starts[-1] for file in files(response)] == [0, 0, 1, 1], moment
        else:
            assert response.status_code == 503 or "cleaned up" in error(response, 400), f"{moment}: {response.text}"


@pytest.mark.parametrize("read_path", READ_PATHS)
def test_the_cache_and_the_work_bucket_are_emptied_in_mid_request(server, lake, work, read_path):
    name = read_path
    read_path = READ_PATHS[read_path]
    log = RollingTable(lake)
    functions = work.start(*read_path.functions, proxied=True)
    table = via(server.share(log.location, read_path.options), functions)
    filler = via(table, work.start("query-table"))

    def prepare():
        """A worker gets a commit to work on. A plain reader gets segments that it does not have in memory."""
        log.replace_oldest_file()
        if name == "plain":
            log.replace_oldest_file()
            log.replace_oldest_file()
            assert read_path.ask(filler).ok

    assert read_path.ask(table).ok
    step = 1 if name == "plain" else 3
    for moment, response in interrupted(
        functions, work.is_called, work.empty, prepare, lambda: read_path.ask(table), step
    ):
        expected = (log.version, log.ids_at(log.version))
        assert response.ok or (response.status_code == 503 and name != "plain"), f"{moment}: {response.text}"
        if response.ok and not names_what_is_gone(read_path, response, lake):
            assert read_path.rows(response, lake) == expected, moment
        assert read_path.rows(read_path.ask(table), lake) == expected, moment


def names_what_is_gone(read_path, response, lake):
    """An answer can name a copy or a manifest that was deleted after it was looked at. Its client then fails."""
    try:
        if read_path is READ_PATHS["restricted"]:
            return not all(requests.get(file["url"], timeout=60).ok for file in files(response))
        read_path.rows(response, lake)
    except ClientError as failure:
        return failure.response["Error"]["Code"] == "NoSuchKey"
    return False
