"""Work that would fail again is not done again, until its inputs change or some minutes have passed."""

import pytest

from local.settings import RESOURCES
from support.clients.answers import query_id, result, submit
from support.clients.partner import error
from support.stack.internals import in_work_bucket
from support.stack.policies import cause_of, full_name, ids, share_view
from support.tables.handwritten import Handwritten

FAILING = "SELECT CAST(code AS BIGINT) AS id FROM {}"


class FailingView:
    """This class holds a view that fails on one row of its source, in a deployment of its own."""

    def __init__(self, catalog, lake):
        self.catalog = catalog
        running = ("query-table", "query-status", "table-metadata", "iceberg-load-table", "worker")
        self.functions = catalog.serve(*running, proxied=True)
        self.log = Handwritten(lake, {"code": "string"})
        self.bad_file = self.log.file({"code": ["x"]}, "source-bad")
        self.log.commit(self.log.file({"code": ["1"]}, "source-good"), self.bad_file)
        self.source = catalog.share(self.log.location)
        self.view = share_view(catalog, self.source, FAILING.format(self.source.registered_name))

    def downloads(self):
        """How many times the worker has fetched the source's good file."""
        calls = self.functions.s3_proxy.calls
        return sum(call.method == "GET" and "source-good" in call.path and not in_work_bucket(call) for call in calls)


@pytest.fixture
def failing(catalog, lake):
    return FailingView(catalog, lake)


def test_a_failing_view_downloads_its_sources_once_however_it_is_asked_for(failing):
    view = failing.view
    first = cause_of(failing.catalog, view.query())
    assert "'x'" not in first and "headgate preview" in first
    for response in (view.query(), view.get("/metadata"), result(view, query_id(submit(view)))):
        assert cause_of(failing.catalog, response) == first
    assert failing.downloads() == 1


def test_a_failing_conversion_is_remembered_too(failing):
    view = failing.view
    failing.catalog.sql(f"ALTER SHARE {view.share} ADD VIEW {view.registered_name} WITH ICEBERG")
    path = f"/iceberg/v1/shares/{view.share}/namespaces/{view.schema}/tables/{view.name}"
    assert [view.partner.get(path).status_code for _ in range(3)] == [403] * 3
    assert failing.downloads() == 1


def test_a_commit_to_the_source_ends_the_failure_at_once(failing):
    error(failing.view.query(), 403)
    failing.log.commit({"remove": {"path": failing.bad_file["add"]["path"], "dataChange": True}})
    assert ids(failing.view) == [1]


def test_a_replaced_view_ends_the_failure_at_once(failing):
    error(failing.view.query(), 403)
    query = FAILING.format(failing.source.registered_name) + " WHERE code <> 'x'"
    failing.catalog.sql(f"CREATE OR REPLACE VIEW {failing.view.registered_name} AS {query}")
    assert ids(failing.view) == [1]


def test_the_work_is_tried_again_once_the_time_is_up(failing, server):
    error(failing.view.query(), 403)
    [job] = [job for job in server.items("JobsTable", state="failed") if failing.view.share in job["task"]["S"]]
    lapsed = job | {"retry_after": {"S": "2020-01-01T00:00:00Z"}}
    server.dynamodb.put_item(TableName=RESOURCES["JobsTable"], Item=lapsed)
    for _ in range(2):
        error(failing.view.query(), 403)
    assert failing.downloads() == 2


def test_an_operator_who_warms_the_view_has_it_tried_again(failing):
    error(failing.view.query(), 403)
    worker = {"AWS_ENDPOINT_URL_LAMBDA": failing.functions.endpoint}
    done = failing.catalog.cli("warm", failing.view.partner.name, full_name(failing.view), env=worker)
    assert (done.returncode, failing.downloads()) == (1, 2), done.stderr
