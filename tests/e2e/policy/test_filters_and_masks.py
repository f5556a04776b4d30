"""Row filters and masks, from their statements to what the official client and `headgate preview` read."""

from datetime import date

import pytest

from support.clients.partner import SharedTable, error
from support.stack.internals import records
from support.stack.policies import (
    copies_in,
    declare_function,
    for_another,
    full_name,
    ids,
    preview,
    rewrites,
    set_filter,
    set_mask,
    set_properties,
)

PEOPLE = {
    "id": [1, 2, 3, 4],
    "region": ["eu", "us", "eu", None],
    "email": ["anna@example.org", "bob@example.com", None, "di@example.net"],
}
BY_REGION = "(r STRING) RETURN r = current_recipient('region')"


def column(table, name):
    read = table.load().sort_values("id")[name]
    return [None if missing else value for value, missing in zip(read, read.isna(), strict=True)]


@pytest.fixture
def people(server, lake):
    return set_properties(server, server.share(lake.create(PEOPLE)), region="eu")


def test_the_manuals_statements_and_their_drop_forms(catalog, lake):
    catalog.serve("query-table", "table-metadata", "worker")
    sales = {"id": [1, 2, 3], "customer_id": [1, 2, 1], "year": ["2024", "2025", "2026"], "region": ["eu", "us", "eu"]}
    visible = {"customer_id": [1, 2], "region": ["eu", "us"], "signup_date": [date(2020, 1, 2)] * 2, "tier": ["a", "b"]}
    catalog.sql(f"""
        CREATE TABLE lake.sales.orders LOCATION '{lake.create(sales, partition_by=["year", "region"])}';
        CREATE TABLE lake.sales.customers LOCATION '{lake.create(visible | {"email": PEOPLE["email"][:2]})}';
        CREATE SHARE s
    """)
    partner = catalog.partner("s")
    orders, customers, mail = (SharedTable(partner, "s", "sales", name) for name in ("orders", "customers", "mail"))
    summary = SharedTable(partner, "s", "reporting", "partner_summary")
    set_properties(catalog, orders, region="eu")

    catalog.sql("""
        ALTER SHARE s ADD TABLE lake.sales.orders PARTITION (year >= '2025'), (region = current_recipient('region'));
        ALTER SHARE s ADD TABLE lake.sales.customers (customer_id, region, signup_date, tier);
        ALTER SHARE s ADD TABLE lake.sales.customers AS sales.mail WITH COMPATIBLE COPIES;
    """)
    assert (ids(orders), customers.load().to_dict("list")) == ([1, 2, 3], visible)

    catalog.sql("""
        CREATE FUNCTION lake.security.region_filter(r STRING) RETURN r = current_recipient('region');
        ALTER TABLE lake.sales.orders SET ROW FILTER lake.security.region_filter ON (region);
        CREATE FUNCTION lake.security.mask_email(email STRING) RETURN CASE
          WHEN is_account_group_member('full_data_group') THEN email
          ELSE CONCAT(LEFT(email, 2), '***@', SPLIT(email, '@')[1]) END;
        ALTER TABLE lake.sales.customers ALTER COLUMN email SET MASK lake.security.mask_email;
        CREATE VIEW lake.reporting.partner_summary AS
          SELECT c.tier, count(*) AS orders
          FROM lake.sales.orders o JOIN lake.sales.customers c ON o.customer_id = c.customer_id
          GROUP BY c.tier;   -- joins and aggregates over registered tables
        ALTER SHARE s ADD VIEW lake.reporting.partner_summary;
    """)
    assert (ids(orders), customers.load().to_dict("list")) == ([1, 3], visible)
    assert list(mail.load()["email"]) == ["an***@example.org", "bo***@example.com"]
    assert summary.load().to_dict("list") == {"tier": ["a"], "orders": [2]}
    [described] = catalog.sql("DESCRIBE TABLE lake.sales.customers")
    assert (described["row_filter"], described["masks"]) == (None, {"email": "lake.security.mask_email"})
    assert catalog.column("DESCRIBE FUNCTION lake.security.region_filter", "used_by") == [["lake.sales.orders"]]
    assert catalog.column("DESCRIBE VIEW lake.reporting.partner_summary", "columns") == [["tier", "orders"]]

    catalog.sql("""
        ALTER TABLE lake.sales.orders DROP ROW FILTER;
        ALTER TABLE lake.sales.customers ALTER COLUMN email DROP MASK;
        DROP FUNCTION lake.security.region_filter;
        DROP FUNCTION IF EXISTS lake.security.mask_email;
        DROP FUNCTION IF EXISTS lake.security.mask_email;
        DROP VIEW lake.reporting.partner_summary;
        DROP VIEW IF EXISTS lake.reporting.partner_summary;
    """)
    assert (ids(orders), list(mail.load()["email"])) == ([1, 2, 3], PEOPLE["email"][:2])
    error(summary.query(), 404)
    assert catalog.sql("SHOW FUNCTIONS") == catalog.sql("SHOW VIEWS") == []
    assert "has no row filter" in catalog.sql_error("ALTER TABLE lake.sales.orders DROP ROW FILTER")
    actions = {record["action"] for record in records(catalog, "AuditTable")}
    assert {"createFunction", "deleteFunction", "createView", "deleteView", "updateTable"} < actions


def test_each_recipient_reads_its_own_rows_and_a_null_passes_no_filter(server, people):
    function = set_filter(server, people, BY_REGION, "region")
    assert (ids(people), ids(for_another(server, people, region="us"))) == ([1, 3], [2])
    assert ids(set_properties(server, people, region="mars")) == []

    server.sql(f"CREATE OR REPLACE FUNCTION {function}(r STRING) RETURNS BOOLEAN RETURN NOT r = current_user_region()")
    assert ids(people) == [1, 2, 3]


def test_a_filter_and_other_masks_see_the_values_before_any_mask(server, people):
    set_filter(server, people, BY_REGION, "region")
    set_mask(server, people, "region", "(r STRING) RETURN 'somewhere'")
    set_mask(server, people, "email", "(e STRING, r STRING, n BIGINT) RETURN r || n", using="region, id")
    assert people.load().to_dict("list") == {"id": [1, 3], "region": ["somewhere"] * 2, "email": ["eu1", "eu3"]}


def test_a_mask_keeps_its_columns_type(server, people):
    set_mask(server, people, "id", "(n BIGINT) RETURN CAST(n * 10 AS STRING)")
    set_mask(server, people, "email", "(e STRING) RETURN NULL")
    assert (ids(people), column(people, "email")) == ([10, 20, 30, 40], [None] * 4)


def test_groups_come_from_the_comma_separated_property(server, people):
    set_mask(server, people, "email", "(e STRING) RETURN IF(is_account_group_member('full'), e, mask(e))")
    masked = ["xxxx@xxxxxxx.xxx", "xxx@xxxxxxx.xxx", None, "xx@xxxxxxx.xxx"]
    assert column(people, "email") == masked

    before = rewrites(server)
    assert column(set_properties(server, people, groups="staff, full ,"), "email") == PEOPLE["email"]
    assert (copies_in(people.query()), rewrites(server)) == (set(), before)


def test_a_column_can_name_the_group(server, people):
    set_filter(server, people, "(r STRING) RETURN is_member(r)", "region")
    assert (ids(people), ids(set_properties(server, people, groups="us,asia"))) == ([], [2])


def test_a_property_is_a_value_and_never_sql(server, lake):
    values = ["x' OR '1'='1", "x\\' OR true --", "é"]
    table = server.share(lake.create({"id": range(len(values)), "region": values}, partition_by=["region"]))
    set_filter(server, table, BY_REGION, "region")
    assert ids(set_properties(server, table, region=values[1])) == [1]


def test_preview_shows_what_the_recipient_reads_and_stores_nothing(server, people):
    set_filter(server, people, BY_REGION, "region")
    set_mask(server, people, "email", "(e STRING) RETURN left(e, 1)")
    before = rewrites(server)
    expected = [{"id": 1, "region": "eu", "email": "a"}, {"id": 3, "region": "eu", "email": None}]
    assert (preview(server, people), preview(server, people, "-n", 1)) == (expected, expected[:1])
    assert rewrites(server) == before
    assert column(people, "email") == ["a", None]
    previews = records(server, "AuditTable", action="previewTable")
    assert [record["recipient"] for record in previews if record["table"] == people.name] == [people.partner.name] * 2
    assert f"previewTable  {people.partner.name} {full_name(people)}" in server.cli("audit").stdout

    set_properties(server, people, region="mars")
    assert "The columns are id, region, email." in server.cli("preview", people.partner.name, full_name(people)).stdout


def test_preview_has_partition_columns_and_needs_the_grant(server, lake):
    table = server.share(lake.create(PEOPLE, partition_by=["region"]), "(region, id) PARTITION (region = 'us')")
    assert preview(server, table) == [{"region": "us", "id": 2}]
    refused = server.cli("preview", server.partner().name, full_name(table))
    assert (refused.returncode, refused.stdout, "cannot read it" in refused.stderr) == (1, "", True)


def test_a_function_is_checked_when_it_is_declared(server):
    declared = "CREATE FUNCTION lake.security.refused(r STRING) RETURN rand() < 0.5"
    assert "not deterministic" in server.sql_error(declared)


def test_a_rule_is_checked_against_the_schema(server, people):
    on_text = declare_function(server, "(v STRING) RETURN v")
    for clause, cause in {
        f"SET ROW FILTER {on_text} ON (region)": "must give a boolean",
        f"SET ROW FILTER {on_text} ON (regoin)": "Did you mean region?",
        "SET ROW FILTER lake.security.missing ON (region)": "does not exist",
        f"ALTER COLUMN id SET MASK {on_text}": "the column id is long",
        f"ALTER COLUMN email.domain SET MASK {on_text}": "whole column",
        "ALTER COLUMN email DROP MASK": "has no mask on email",
    }.items():
        assert cause in server.sql_error(f"ALTER TABLE {people.registered_name} {clause}"), clause
    assert ids(people) == PEOPLE["id"]
