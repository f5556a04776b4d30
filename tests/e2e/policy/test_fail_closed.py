"""A policy that cannot be applied refuses the request. The operator is told why, and the recipient is not."""

import pytest

from support.clients.partner import DELTA, actions, error
from support.stack.internals import eventually
from support.stack.policies import (
    adding_again,
    cause_of,
    declare_function,
    for_another,
    full_name,
    ids,
    set_filter,
    set_mask,
    set_properties,
    share_view,
)
from support.tables.actions import FEED, mapped, mapping, protocol
from support.tables.handwritten import Handwritten

PEOPLE = {"id": [1, 2], "region": ["eu", "us"], "email": ["a@x", "b@y"]}
ID, REGION, EMAIL = mapped("id", "long", 1), mapped("region", "string", 2), mapped("email", "string", 3)
BY_REGION = "(r STRING) RETURN r = current_recipient('region')"
CREDENTIALS = "/temporary-table-credentials"
RULES = {
    "filter": lambda server, table: set_filter(server, table, "(r STRING) RETURN r = 'eu'", "region"),
    "mask": lambda server, table: set_mask(server, table, "region", "(r STRING) RETURN '*'"),
    "using": lambda server, table: set_mask(server, table, "email", "(e STRING, r STRING) RETURN r", using="region"),
    "list": lambda server, table: server.sql(adding_again(table, "(id, region)")),
}


def assert_refused(server, table, cause):
    for response in (table.query(DELTA), table.get("/metadata", DELTA)):
        assert cause in cause_of(server, response)
        assert cause not in response.text
    eventually(lambda: any(cause in line.get("error", "") for line in server.logs("query-table")))
    previewed = server.cli("preview", table.partner.name, full_name(table))
    assert (previewed.returncode, previewed.stdout, cause in previewed.stderr) == (1, "", True), previewed.stderr


def mapped_log(lake):
    log = Handwritten(lake, [ID, REGION, EMAIL], configuration=mapping("name"), protocol=protocol("columnMapping"))
    return log.commit(log.file({f"col-{number}": values for number, values in enumerate(PEOPLE.values(), 1)}))


def test_a_missing_property_refuses_every_route_until_it_is_set(server, lake):
    table = server.share(lake.create(PEOPLE, configuration=FEED), "WITH CHANGE DATA FEED")
    set_filter(server, table, BY_REGION, "region")
    cause = 'the recipient has no property "region"'
    assert_refused(server, table, cause)
    others = [table.get("/version"), table.get("/changes", startingVersion=0)]
    for response in [*others, table.query(version=0), table.query(startingVersion=0)]:
        assert cause in cause_of(server, response)

    assert ids(set_properties(server, table, region="eu")) == [1]
    server.sql(f"ALTER RECIPIENT {table.partner.name} UNSET PROPERTIES ('region')")
    assert cause in cause_of(server, table.query())


def test_a_missing_property_refuses_in_a_partition_clause_a_mask_and_a_view(server, lake):
    negated = "PARTITION (NOT region = current_recipient('zone'))"
    assert_refused(server, server.share(lake.create(PEOPLE, partition_by=["region"]), negated), 'no property "zone"')
    table = server.share(lake.create(PEOPLE))
    set_mask(server, table, "email", "(e STRING) RETURN nvl(current_recipient('cover'), e)")
    assert_refused(server, table, 'no property "cover"')
    assert_refused(server, share_view(server, table, f"SELECT id FROM {table.registered_name}"), 'no property "cover"')


def test_a_property_that_the_answer_does_not_depend_on_may_be_missing(server, lake):
    table = server.share(lake.create(PEOPLE))
    set_filter(server, table, "(r STRING) RETURN is_member('all') OR r = current_recipient('region')", "region")
    assert ids(for_another(server, table, groups="all")) == [1, 2]
    error(table.query(), 403)


@pytest.mark.parametrize("rule", RULES)
def test_a_policy_column_that_is_dropped_renamed_or_replaced_refuses(server, lake, rule):
    log = mapped_log(lake)
    table = server.share(log.location)
    RULES[rule](server, table)
    assert 1 in ids(table)
    swapped = [ID, mapped("email", "string", 2), mapped("region", "string", 3)]
    for fields, cause in [
        ([ID, EMAIL], "no column region"),
        ([ID, mapped("area", "string", 2), EMAIL], "no column region"),
        ([ID, mapped("region", "string", 4), EMAIL], "not the one that the policy was declared on"),
        (swapped, "not the one that the policy was declared on"),
    ]:
        log.commit(log.metadata(fields))
        assert_refused(server, table, cause)

    RULES[rule](server, table)
    if rule == "using":
        assert list(table.load()["email"]) == PEOPLE["email"]
    else:
        assert list(table.load()["region"]) == {"filter": [], "mask": ["*", "*"], "list": PEOPLE["email"]}[rule]


def test_a_dropped_function_refuses_until_it_is_declared_again(server, lake):
    table = server.share(lake.create(PEOPLE))
    function = RULES["filter"](server, table)
    assert ids(table) == [1]
    dropped = server.cli("sql", f"DROP FUNCTION {function}")
    assert (dropped.returncode, f"requests for {table.registered_name}" in dropped.stderr) == (0, True)
    assert_refused(server, table, f"the function {function} does not exist")

    server.sql(f"CREATE FUNCTION {function}(r STRING, more INT) RETURN true")
    assert_refused(server, table, "takes 2 arguments")
    server.sql(f"CREATE OR REPLACE FUNCTION {function}(r STRING) RETURN r = 'us'")
    assert ids(table) == [2]


@pytest.mark.parametrize("partitioning", [[], ["id"]])
def test_changed_partitioning_refuses_a_partition_clause(server, lake, partitioning):
    log = Handwritten(lake, {"id": "long", "region": "string"}, partition_by=["region"])
    log.commit(*(log.file({"id": [id]}, partitionValues={"region": region}) for id, region in [(1, "eu"), (2, "us")]))
    table = server.share(log.location, "PARTITION (region = 'eu')")
    assert ids(table) == [1]
    log.commit(log.metadata(partitionColumns=partitioning))
    assert_refused(server, table, "not partitioned by region")


def test_an_expression_that_fails_on_a_row_refuses_without_quoting_it(server, lake):
    table = server.share(lake.create({"id": [1, 2], "code": ["1", "classified"]}))
    function = set_filter(server, table, "(c STRING) RETURN CAST(c AS INT) = 1", "code")
    for response in (table.query(DELTA), table.get("/metadata", DELTA)):
        assert "classified" not in cause_of(server, response) + response.text
    assert "classified" not in str([server.logs(function) for function in ("query-table", "worker")])
    previewed = server.cli("preview", table.partner.name, full_name(table))
    assert (previewed.returncode, previewed.stdout, "classified" in previewed.stderr) == (1, "", True), previewed.stderr
    server.sql(f"CREATE OR REPLACE FUNCTION {function}(c STRING) RETURN TRY_CAST(c AS INT) = 1")
    assert ids(table) == [1]


def test_a_hidden_row_cannot_make_a_mask_fail(server, lake):
    table = server.share(lake.create({"id": [1, 2], "code": ["1", "classified"]}))
    set_filter(server, table, "(n BIGINT) RETURN n = 1", "id")
    set_mask(server, table, "code", "(c STRING) RETURN CAST(c AS INT) + 1")
    assert table.load().to_dict("list") == {"id": [1], "code": ["2"]}


def test_a_column_added_later_stays_hidden_under_a_list_and_a_star(server, lake):
    location = lake.create(PEOPLE)
    table = server.share(location, "(id, region, email)")
    view = share_view(server, table, f"SELECT * FROM {table.registered_name}")
    assert ids(table) == ids(view) == [1, 2]
    lake.append(location, {"id": [3], "region": ["eu"], "email": ["c@z"], "salary": [9]}, schema_mode="merge")
    for shared in (table, view):
        assert (list(shared.load().columns), ids(shared)) == (list(PEOPLE), [1, 2, 3])
        assert "salary" not in shared.query().text


@pytest.mark.parametrize("rule", [*RULES, "partition"])
def test_a_policy_ends_directory_access_that_was_granted_before(server, lake, rule):
    whole = "WITH HISTORY WITH DIRECTORY ACCESS"
    location = lake.create(PEOPLE, partition_by=["region"])
    table = server.share(location, whole)
    assert table.post(CREDENTIALS).status_code == 200
    if rule in RULES:
        RULES[rule](server, table)
    else:
        server.sql(adding_again(table, "PARTITION (region = 'eu')"))

    assert "a row filter or a mask" in cause_of(server, table.post(CREDENTIALS))
    [listed] = table.partner.get(f"/shares/{table.share}/all-tables").json()["items"]
    for described in (listed, table.get("").json(), *actions(table.get("/metadata"), "metaData")):
        assert (described["accessModes"], location in str(described)) == (["url"], False)
    assert "directory access reaches every row" in server.sql_error(adding_again(table, whole))


def test_a_table_with_a_policy_and_a_shallow_clone_of_it_exclude_each_other(server, lake):
    source, clone = lake.create(PEOPLE), lake.create(PEOPLE)
    table, function = server.share(source), declare_function(server, BY_REGION)
    restrict = f"ALTER TABLE {table.registered_name} SET ROW FILTER {function} ON (region)"
    register = f"CREATE TABLE lake.clones.{table.name} LOCATION '{clone}' AUXILIARY LOCATIONS ('{source}')"
    server.sql(register)
    assert "cannot have both" in server.sql_error(restrict)
    server.sql(f"DROP TABLE lake.clones.{table.name}; {restrict}")
    assert "cannot have both" in server.sql_error(register)
