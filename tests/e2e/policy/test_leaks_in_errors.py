"""A failure under a policy tells the recipient nothing of the value or the file that caused it."""

from urllib.parse import unquote

import pytest

from support.clients.answers import query_id, result, submit
from support.clients.partner import error
from support.oracles.leak_detector import LeakDetector
from support.stack.internals import audit_of
from support.stack.policies import full_name
from support.tables.actions import add
from support.tables.lake import commit_path
from support.tables.marked import FIRST_SHARED, LATEST, POLICIES, SHARING, Marker, Policy, marked_table

EVERYTHING = POLICIES["everything"]
# In Spark's default mode these casts fail, with the value in the message.
FAILING = {
    "a mask": Policy(EVERYTHING.hides, masks={"email": "CAST(CAST(v AS INT) AS STRING)"}),
    "a row filter": Policy(EVERYTHING.hides, row_filter=("email", "CAST(v AS INT) > 0")),
    "a filter on partitions": Policy(EVERYTHING.hides, row_filter=("desk", "CAST(v AS INT) > 0")),
}


def refusals(table):
    window = {"startingVersion": FIRST_SHARED}
    submitted = submit(table)
    polled = result(table, query_id(submitted)) if submitted.ok else submitted
    return [table.query(), table.get("/metadata"), table.query(**window), table.get("/changes", **window), polled]


def assert_refused_without_markers(responses, status):
    detector = LeakDetector()
    for response in responses:
        error(detector.response(response), status)
    assert detector.found == {}


@pytest.mark.parametrize("failing", FAILING)
def test_the_value_that_an_expression_fails_on_goes_to_the_preview_alone(server, lake, failing):
    table = server.share(marked_table(lake, "plain").location, SHARING)
    FAILING[failing].apply(server, table)
    responses = refusals(table)
    assert_refused_without_markers(responses, 403)
    audit = LeakDetector()
    audit.text(str(audit_of(server, responses[0])), "the audit record")
    assert audit.found == {}
    previewed = LeakDetector()
    previewed.text(server.cli("preview", table.partner.name, full_name(table)).stderr, "the preview")
    assert previewed.found.keys() & {Marker.EMAIL, Marker.DESK}


def visible_file(marked):
    """The location of a file that the last commit added, and that has rows to show."""
    file = next(file for file in reversed(marked.files) if Marker.VISIBLE.value in file.rows[0]["note"])
    return f"{marked.location}/{unquote(file.action['add']['path'])}"


def commit_file_outside(lake, marked):
    outside = add(f"{lake.new_location()}/{Marker.DESK.value}.parquet", partitionValues={"region": "eu", "desk": "d"})
    marked.log.commit(outside, at=2**41)


DAMAGE = {
    "a missing file": lambda lake, marked: lake.delete(visible_file(marked)),
    "a damaged file": lambda lake, marked: lake.put(visible_file(marked), Marker.SECRET_TEXT.value),
    "a file outside the table": commit_file_outside,
    "a damaged commit": lambda lake, marked: lake.put(
        commit_path(marked.location, LATEST + 1), f'{{"add": {{"path": "a", "size": "{Marker.SECRET_TEXT.value}"}}}}\n'
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_without_the_path_or_the_bytes_that_have_it(server, lake, damage):
    marked = marked_table(lake, "plain")
    table = server.share(marked.location, SHARING)
    EVERYTHING.apply(server, table)
    DAMAGE[damage](lake, marked)
    assert_refused_without_markers(refusals(table), 400)
