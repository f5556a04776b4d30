"""These tests cover how often a function makes a call again before it gives up."""

from collections import Counter

import pytest
import requests

from support.clients.iceberg_rest import new_bucket
from support.clients.partner import error
from support.clients.read_paths import sharing_rows
from support.faults.proxy import Cut
from support.stack.internals import all_but, is_listing, object_of
from support.stack.policies import set_filter
from support.tables.handwritten import log_of


def tries_of_listings(proxy):
    """The SDK gives all tries of one call the same id."""
    return set(Counter(call.headers["amz-sdk-invocation-id"] for call in proxy.calls if is_listing(call)).values())


def test_a_request_tries_a_call_three_times_and_the_worker_seven(catalog, lake):
    catalog.settings["HEADGATE_WORK_BUCKET"] = new_bucket(catalog, "work")
    functions = catalog.serve("table-version", "worker", proxied=True)
    table = catalog.share(log_of(lake, "one"))
    proxy = functions.s3_proxy
    proxy.fail(is_listing)
    error(table.get("/version"), 503)
    assert tries_of_listings(proxy) == {3}

    proxy.calls.clear()
    url = f"{functions.endpoint}/2015-03-31/functions/worker/invocations"
    assert "InternalError" in requests.post(url, json={"collect_copies_older_than_seconds": 0}, timeout=300).text
    assert tries_of_listings(proxy) == {7}


@pytest.mark.parametrize("broken", [1, 2], ids=["whole file", "footer"])
def test_a_data_file_whose_body_breaks_off_is_fetched_once_more(server, lake, new_functions, broken):
    location = lake.create({"id": [1, 2, 3]})
    [data_file] = [path for path in lake.paths(location) if path.endswith(".parquet")]
    table = server.share(location)
    # The footer is read by itself only where every row stays, so that the file could be served as it is.
    set_filter(server, table, "(n BIGINT) RETURN n < 4", "id")
    functions = new_functions(proxied=True, without=all_but("query-table", "worker"))
    proxy = functions.s3_proxy
    fetches = []

    def break_off(call):
        if call.method == "GET" and object_of(call) == data_file:
            fetches.append(call)
            return Cut(proxy.forward(call)) if len(fetches) == broken else None

    proxy.intercept = break_off
    response = table.via(functions).query()
    assert len(fetches) == 3, "the whole file, the footer, and one of them again"
    assert sharing_rows(response, lake) == (0, [1, 2, 3])
    # A job that fails and is started again would fetch it again as well.
    assert [line for line in functions.logs("worker") if line.get("level") in ("WARN", "ERROR")] == []
