"""A view that takes longer than a request waits is answered with its newest finished result."""

import threading

import pytest
from deltalake import DeltaTable

from support.clients.answers import end_action, files, read_file, version_of
from support.clients.partner import error
from support.stack.internals import all_but, eventually, object_of
from support.stack.policies import objects, set_filter, share_view

WAIT_SECONDS = 1


class SlowView:
    """This class holds a view with one finished result, and a gate that keeps each further computation from ending."""

    def __init__(self, server, lake, functions):
        self.lake = lake
        self.functions = functions
        self.location = lake.create({"id": [1]})
        [self.first_file] = DeltaTable(self.location).file_uris()
        self.append(2)
        self.table = server.share(self.location)
        self.quick = share_view(server, self.table, f"SELECT id FROM {self.table.registered_name}")
        self.view = self.quick.via(functions)
        self.first = self.quick.query()
        self.gate = threading.Event()
        functions.s3_proxy.intercept = self._hold

    def _hold(self, call):
        if self._begins_computation(call):
            self.gate.wait(60)

    def _begins_computation(self, call):
        return call.method == "GET" and object_of(call) == self.first_file

    @property
    def computations(self):
        return sum(map(self._begins_computation, self.functions.s3_proxy.calls))

    def append(self, id):
        self.lake.append(self.location, {"id": [id]})

    def finish(self):
        """Lets the computation end that is held, and holds the next."""
        ended = self._ended_jobs()
        self.gate.set()
        eventually(lambda: self._ended_jobs() > ended)
        self.gate.clear()

    def _ended_jobs(self):
        return sum(line.get("message") == "a job ended" for line in self.functions.logs("worker"))

    def catch_up(self, ids):
        self.gate.set()
        eventually(lambda: (response := self.view.query()).ok and ids_in(response) == ids)


@pytest.fixture
def slow(server, lake, new_functions):
    settings = {"HEADGATE_WAIT_SECONDS": str(WAIT_SECONDS)}
    slow = SlowView(server, lake, new_functions(settings, proxied=True, without=all_but("query-table", "worker")))
    yield slow
    slow.gate.set()


def ids_in(response):
    return sorted(id for file in files(response) for id in read_file(file)["id"].to_pylist())


def test_a_slow_view_over_a_live_table_answers_with_one_computation_at_a_time_and_catches_up(slow):
    for id in (3, 4):
        slow.append(id)
        response = slow.view.query()
        assert (objects(response), version_of(response)) == (objects(slow.first), version_of(slow.first))
    assert slow.computations == 1

    slow.finish()
    # A second computation that had been started meanwhile would have the later commit, and would now be held.
    slow.append(5)
    second = eventually(
        lambda: (response := slow.view.query(includeRefreshToken=True)) and slow.computations > 1 and response
    )
    assert (ids_in(second), slow.computations) == ([1, 2, 3], 2)
    assert version_of(second) > version_of(slow.first)
    slow.catch_up([1, 2, 3, 4, 5])
    assert slow.computations == 2
    assert version_of(slow.view.query()) > version_of(second)
    assert ids_in(slow.view.query(refreshToken=end_action(second)["refreshToken"])) == [1, 2, 3]


@pytest.mark.parametrize("change", ["definition", "policy"])
def test_a_result_of_another_definition_or_policy_is_never_served(server, slow, change):
    if change == "definition":
        query = f"SELECT id FROM {slow.table.registered_name} WHERE id < 2"
        server.sql(f"CREATE OR REPLACE VIEW {slow.view.registered_name} AS {query}")
    else:
        set_filter(server, slow.table, "(n BIGINT) RETURN n < 2", "id")
    assert "being prepared" in error(slow.view.query(), 503)

    # The retry gets the first result of the new view, although the table has moved on.
    slow.append(0)
    slow.finish()
    assert ids_in(slow.view.query()) == [1]
    slow.catch_up([0, 1])


def test_a_result_from_a_vacuumed_file_is_never_served(slow):
    DeltaTable(slow.location).delete("id = 2")
    assert ids_in(slow.view.query()) == [1, 2]
    DeltaTable(slow.location).vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    assert "being prepared" in error(slow.view.query(), 503)
    slow.catch_up([1])


def test_once_a_computation_has_failed_the_earlier_result_is_not_served(slow):
    before = set(DeltaTable(slow.location).file_uris())
    slow.append(3)
    [added] = set(DeltaTable(slow.location).file_uris()) - before
    slow.lake.delete(added)
    assert ids_in(slow.view.query()) == [1, 2]
    slow.finish()
    slow.append(4)
    assert "being prepared" in error(slow.view.query(), 503)
