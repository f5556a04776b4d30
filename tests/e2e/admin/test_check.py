"""`headgate check` says which kinds of client can read a table, and the server then does as it said."""

import json
import re

import pyarrow as pa
import pytest

from support.clients.answers import AS_SPARK
from support.clients.iceberg_rest import FUNCTIONS, WHOLE, ask, ids, refusal
from support.clients.partner import DELTA, PARQUET
from support.stack.operations import deployed
from support.stack.policies import adding_again
from support.tables.actions import inline_deletion_vector, protocol
from support.tables.handwritten import Handwritten

YES, UNASKED, COPIES, NO = "yes", "from copies", "with compatible copies", "no"


def plain(lake):
    return lake.create({"id": [1]})


def with_deletion_vector(lake):
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    return log.commit(log.file({"id": [1, 2]}, deletionVector=inline_deletion_vector(1))).location


def with_foreign_ids(lake):
    log = Handwritten(lake, {"id": "long", "other": "long"})
    fields = [
        pa.field(name, pa.int64(), metadata={"PARQUET:field_id": id}) for name, id in [("id", "2"), ("other", "1")]
    ]
    return log.commit(log.file({"id": [0]}), log.file(pa.table([[1], [9]], schema=pa.schema(fields)))).location


def with_variant(lake):
    return Handwritten(lake, {"id": "long", "v": "variant"}, protocol=protocol("variantType")).commit().location


@pytest.fixture(scope="module")
def strict(server, tmp_path_factory):
    """A deployment that copies nothing unasked."""
    functions = (*FUNCTIONS, "query-table", "worker")
    with deployed(server, tmp_path_factory.mktemp("strict"), *functions, HEADGATE_COPY_LIMIT_GIB="0") as own:
        yield own


def check(server, table):
    """The rows for Parquet clients, Power BI, the Python client, recent Spark, Iceberg clients and PyIceberg."""
    done = server.cli("check", table.registered_name, "--share", table.share, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_served_if(table, verdicts, served):
    parquet, _, _, spark, iceberg, _ = verdicts
    answers = [table.query(PARQUET), table.query(DELTA | AS_SPARK), ask(table)]
    assert [answer.status_code for answer in answers] == [
        200 if verdict in served else 400 for verdict in (parquet, spark, iceberg)
    ]


@pytest.mark.parametrize(
    ("make", "verdicts", "reason"),
    [
        (plain, [YES, YES, YES, YES, YES, YES], None),
        (with_deletion_vector, [COPIES, COPIES, YES, YES, YES, YES], "deletionVectors|inline deletion vectors"),
        (with_foreign_ids, [YES, YES, YES, YES, COPIES, COPIES], "field id"),
        (with_variant, [NO, NO, NO, YES, NO, NO], "variant"),
    ],
)
def test_the_verdicts_are_what_clients_get(server, strict, lake, make, verdicts, reason):
    location = make(lake)
    table = server.share(location, WHOLE)
    unasked = [UNASKED if verdict == COPIES else verdict for verdict in verdicts]
    assert [row["reads"] for row in check(server, table)] == unasked
    assert_served_if(table, verdicts, [YES, COPIES])

    table = strict.share(location, WHOLE)
    found = check(strict, table)
    assert [row["reads"] for row in found] == verdicts
    assert all(row["reason"] is None if row["reads"] == YES else re.search(reason, row["reason"]) for row in found)
    assert_served_if(table, verdicts, [YES])
    strict.sql(adding_again(table, "WITH COMPATIBLE COPIES"))
    assert_served_if(table, verdicts, [YES, COPIES])


def test_past_the_limit_a_table_that_would_be_misread_is_refused_with_the_same_reason_and_the_remedy(strict, lake):
    table = strict.share(with_foreign_ids(lake), WHOLE)
    message = refusal(ask(table), 400)
    assert check(strict, table)[-2]["reason"] in message and "WITH COMPATIBLE COPIES" in message
    strict.sql(adding_again(table, "WITH COMPATIBLE COPIES"))
    assert ids(table) == [0, 1]


def test_the_plain_output_names_each_kind_of_client(server, lake):
    printed = server.cli("check", server.share(plain(lake)).registered_name).stdout
    assert all(name in printed for name in ("Power BI", "Python", "Spark", "Iceberg"))


def test_an_unknown_table_and_a_missing_file_are_errors(server, lake):
    location = plain(lake)
    table = server.share(location)
    lake.delete(f"{location}/part-")
    for name in ("lake.sales.no_such_table", table.registered_name):
        done = server.cli("check", name)
        assert (done.returncode, done.stdout) == (1, "") and name in done.stderr
