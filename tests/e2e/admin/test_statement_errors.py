"""An error says where it is, and what was probably meant."""

import re

import pytest

from support.stack.catalogs import register


def underlined(message):
    """The line and column that a message names, and the text above its carets."""
    line, column, source, carets = re.search(r"at line (\d+), column (\d+):\n(.*)\n(.*)", message).groups()
    return int(line), int(column), source[carets.index("^") : len(carets)]


@pytest.mark.parametrize(
    ("statement", "place", "advice"),
    [
        ("CREATE RECIPIENT `é` COMMENT 'ü' PROPERTES ()", "PROPERTES", "Did you mean PROPERTIES?"),
        ("CREATE SHARE s COMMENT 'open", "'", "unterminated"),
    ],
    ids=["a word", "a point"],
)
def test_a_mistake_anywhere_is_pointed_at_before_anything_runs(catalog, statement, place, advice):
    message = catalog.sql_error(f"CREATE SHARE first;\n-- a comment\n\t{statement}")
    assert underlined(message) == (3, statement.index(place) + 2, place)
    assert advice in message
    assert catalog.stored() == {}


def test_a_missing_object_is_pointed_at_with_the_nearest_name(catalog, lake):
    register(catalog, lake, "lake.sales.orders", "lake.hr.people")
    catalog.sql("""
        CREATE SHARE partners; CREATE SHARE public; CREATE RECIPIENT acme; CREATE RECIPIENT globex;
        ALTER SHARE partners ADD TABLE lake.sales.orders
    """)
    for statement, wrong, meant in [
        ("GRANT SELECT ON SHARE {} TO RECIPIENT acme", "partnres", "partners"),
        ("REVOKE SELECT ON SHARE partners FROM RECIPIENT {}", "ACNE", "acme"),
        ("SHOW GRANTS TO RECIPIENT {}", "globe", "globex"),
        ("ALTER SHARE partners ADD TABLE {} AS a.b", "lake.sales.order", "lake.sales.orders"),
        ("ALTER SHARE partners ADD SCHEMA {}", "lake.sale", "lake.sales"),
        ("ALTER SHARE partners REMOVE TABLE {}", "sales.ordres", "sales.orders"),
        ("DESCRIBE SHARE {}", "zzz", None),
    ]:
        message = catalog.sql_error(f"SHOW SHARES;\n{statement.format(wrong)}")
        assert underlined(message) == (2, statement.index("{") + 1, wrong)
        assert re.findall(r"Did you mean (\S+)\?", message) == ([meant] if meant else [])
        assert "statement 2 of 2" in message


def test_a_statement_that_writes_to_a_table_is_told_where_to_run(catalog):
    message = catalog.sql_error("CREATE SHARE first; DELETE FROM lake.sales.orders")
    assert "never writes to a table" in message
    assert "Spark" in message
    assert catalog.stored() == {}


def test_a_repair_is_not_needed_and_the_script_goes_on(catalog):
    repair = "MSCK REPAIR TABLE lake.sales.orders SYNC METADATA"
    assert catalog.column(repair, "result") == ["not needed"]
    assert catalog.column(f"{repair}; CREATE SHARE s; SHOW SHARES", "share") == ["s"]
