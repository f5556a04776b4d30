"""Lambda gives a function 1,024 open files, and a disk that outlives it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.clients.answers import file_names
from support.stack.internals import all_but, reads_log_file
from support.stack.policies import ids, set_filter
from support.tables.actions import add
from support.tables.handwritten import log_of

MOST_OPEN = 64


def test_a_long_log_is_read_with_at_most_64_files_open(server, lake, new_functions):
    paths = [f"{version:03}" for version in range(100)]
    location = log_of(lake, paths[0])
    table = server.share(location)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda version: lake.commit(location, version, add(paths[version])), range(1, len(paths))))
    functions = new_functions(proxied=True, without=all_but("query-table"))
    waiting = []
    counts = []
    too_many = threading.Event()

    def gather(call):
        """Each read waits a while for the others, so that all that would overlap do."""
        if reads_log_file(call):
            waiting.append(call)
            counts.append(len(waiting))
            if len(waiting) > MOST_OPEN:
                too_many.set()
            too_many.wait(0.5)
            waiting.pop()

    functions.s3_proxy.intercept = gather
    assert file_names(table.via(functions).query()) == paths
    assert 1 < max(counts) <= MOST_OPEN


@pytest.mark.parametrize("on_lambda", [True, False])
def test_the_worker_clears_what_an_ended_one_left_on_lambdas_disk(server, lake, new_functions, tmp_path, on_lambda):
    leftovers = {"headgate-scratch-left", ".tmpLeft"}
    for folder in (*leftovers, "foreign"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "source").write_text("rows")
    table = server.share(lake.create({"id": [1, 2, 3]}))
    set_filter(server, table, "(n BIGINT) RETURN n < 3", "id")
    settings = {"TMPDIR": str(tmp_path)} | ({"LAMBDA_TASK_ROOT": "/var/task"} if on_lambda else {})
    functions = new_functions(settings, without=all_but("query-table", "worker"))

    assert ids(table.via(functions), use_delta_format=False) == [1, 2]
    # Elsewhere the folder may be a living worker's. The job's own is gone either way.
    left = {path.name for path in tmp_path.iterdir()}
    assert left == ({"foreign"} if on_lambda else {"foreign", *leftovers})
