"""S3 does not take a file that the worker writes."""

from collections import Counter

import pytest

from support.clients.partner import actions
from support.faults.proxy import failure
from support.stack.internals import all_but
from support.stack.policies import cause_of, ids, set_filter


@pytest.fixture
def filtered(server, lake, new_functions):
    table = server.share(lake.create({"id": [1, 2, 3]}))
    set_filter(server, table, "(n BIGINT) RETURN n < 3", "id")
    functions = new_functions(proxied=True, without=all_but("query-table", "worker"))
    return table.via(functions), functions.s3_proxy


def test_a_denied_write_is_a_400_whose_audit_record_names_the_cause(server, filtered):
    table, proxy = filtered
    for folder in ("/ledgers/", "/copies/"):
        proxy.fail(lambda call, folder=folder: call.method == "PUT" and folder in call.path, 403, "AccessDenied")
        response = table.query()
        assert "AccessDenied" in cause_of(server, response, 400)
        assert "not able to write" in response.text and "AccessDenied" not in response.text

    proxy.fail(lambda call: False)
    assert ids(table, use_delta_format=False) == [1, 2]


def test_a_conditional_write_that_meets_a_conflict_is_made_again(filtered):
    """A 409 says that another write was under way, and not that it succeeded."""
    table, proxy = filtered
    tries = Counter()

    def conflict_at_first(call):
        if call.method == "PUT" and {"if-match", "if-none-match"} & call.headers.keys():
            tries[call.path] += 1
            return failure(call, 409, "ConditionalRequestConflict") if tries[call.path] == 1 else None

    proxy.intercept = conflict_at_first
    assert len(actions(table.query())) == 1
    assert {path.split("/")[2]: count for path, count in tries.items()} == {"ledgers": 2, "copies": 2}
    assert ids(table, use_delta_format=False) == [1, 2]
