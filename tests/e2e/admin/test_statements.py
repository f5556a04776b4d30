"""What each statement does and prints."""

import json
import re
import subprocess

import pytest

from support.clients.partner import SharedTable, error
from support.stack.catalogs import listed, register
from support.tables.lake import rows

COMMANDS = ["share", "sql", "profile", "apply", "export", "discover", "audit", "usage", "completions"]
COMMANDS += ["preview", "warm", "check", "iceberg", "purge"]


def only(columns, found):
    return [tuple(row[column] for column in columns.split()) for row in found]


def test_letter_case_comments_and_backquotes(catalog, lake):
    location = lake.create({"id": [1]})
    catalog.sql(f"""
        -- a comment; with a semicolon and a ' quote
        cReAtE tAbLe `my-lake`.Ventes.`Données` using delta location '{location}';;
        create /* in the middle; */ share `a``b` comment 'not -- a /* comment */; at all';
        Alter Share `A``B` Add Table `MY-LAKE`.ventes.`DONNÉES` -- no semicolon at the end
    """)
    assert only("share comment", catalog.sql("show shares")) == [("a`b", "not -- a /* comment */; at all")]
    [shared] = catalog.sql("show all in share `a``b`")
    assert (shared["name"].lower(), shared["table"]) == ("ventes.données", "my-lake.Ventes.Données")


def test_a_doubled_quote_in_text_is_stored_as_one(catalog):
    assert catalog.column("CREATE SHARE s COMMENT 'it''s'; SHOW SHARES", "comment") == ["it's"]


@pytest.mark.parametrize("kind", ["SHARE", "RECIPIENT", "TABLE"])
def test_if_exists_and_if_not_exists_change_nothing_when_there_is_nothing_to_do(catalog, lake, kind):
    if kind == "TABLE":
        name, first, second = "a.b.c", *(f"LOCATION '{lake.create({'id': [1]})}'" for _ in range(2))
    else:
        name, first, second = "one", "COMMENT 'first'", "COMMENT 'second'"
    assert catalog.column(f"CREATE {kind} IF NOT EXISTS {name} {first}", "result") == ["created"]
    before = catalog.stored()
    assert catalog.column(f"CREATE {kind} IF NOT EXISTS {name.upper()} {second}", "result") == ["already exists"]
    assert "already exists" in catalog.sql_error(f"CREATE {kind} {name} {second}")
    assert catalog.stored() == before

    assert catalog.column(f"DROP {kind} IF EXISTS {name}", "result") == ["dropped"]
    assert catalog.column(f"DROP {kind} IF EXISTS {name}", "result") == ["does not exist"]
    assert "does not exist" in catalog.sql_error(f"DROP {kind} {name}")
    assert catalog.sql(f"SHOW {kind}S") == []


def test_every_show_and_describe(catalog, lake):
    orders, people = lake.create({"id": [1]}), lake.create({"id": [1]})
    lake.append(orders, {"id": [2]})
    catalog.sql(f"""
        CREATE TABLE lake.sales.orders LOCATION '{orders}'; CREATE TABLE lake.hr.people LOCATION '{people}';
        CREATE SHARE partners COMMENT 'Daily'; CREATE SHARE Empty;
        ALTER SHARE partners ADD TABLE lake.sales.orders WITH HISTORY FROM VERSION 1;
        ALTER SHARE partners ADD TABLE lake.hr.people AS staff.everyone;
        CREATE RECIPIENT globex;
        CREATE RECIPIENT acme IP FILTER ("203.0.113.0/24", "2001:db8::/32") COMMENT 'EU' PROPERTIES ('region' = 'EU');
        GRANT SELECT ON SHARE partners TO RECIPIENT globex; GRANT SELECT ON SHARE partners TO RECIPIENT acme;
        GRANT SELECT ON SHARE empty TO RECIPIENT acme;
    """)
    acme = ("acme", "EU", ["203.0.113.0/24", "2001:db8::/32"], {"region": "EU"})
    for statement, columns, expected in [
        ("SHOW SHARES", "share comment", [("Empty", None), ("partners", "Daily")]),
        ("SHOW RECIPIENTS", "recipient comment ip_filter properties", [acme, ("globex", None, [], {})]),
        ("SHOW TABLES", "table location", [("lake.hr.people", people), ("lake.sales.orders", orders)]),
        (
            "SHOW ALL IN SHARE partners",
            "name table history start_version",
            [("sales.orders", "lake.sales.orders", True, 1), ("staff.everyone", "lake.hr.people", False, None)],
        ),
        ("SHOW ALL IN SHARE empty", "name", []),
        ("SHOW GRANTS TO RECIPIENT acme", "share privilege", [("Empty", "SELECT"), ("partners", "SELECT")]),
        ("SHOW GRANTS ON SHARE partners", "recipient", [("acme",), ("globex",)]),
        ("DESCRIBE SHARE partners", "comment tables recipients", [("Daily", 2, ["acme", "globex"])]),
        ("DESCRIBE RECIPIENT acme", "recipient comment ip_filter properties", [acme]),
        ("DESC RECIPIENT globex", "shares live_tokens", [(["partners"], 0)]),
        ("DESCRIBE TABLE lake.sales.orders", "location version shared_as", [(orders, 1, ["partners.sales.orders"])]),
    ]:
        assert only(columns, catalog.sql(statement)) == expected, statement

    lake.delete(f"{orders}/")
    [gone] = catalog.sql("DESCRIBE TABLE lake.sales.orders")
    assert (gone["location"], gone["version"]) == (orders, None)
    assert "log" in gone["problem"]


def test_altering_a_recipient_keeps_what_the_statement_does_not_name(catalog):
    catalog.sql("CREATE RECIPIENT r COMMENT 'kept' IP FILTER ('192.0.2.1') PROPERTIES ('a' = '1', 'b' = '2')")
    for clause, networks, properties in [
        ("SET PROPERTIES (b = '3', 'c' = '4')", ["192.0.2.1/32"], {"a": "1", "b": "3", "c": "4"}),
        ("SET IP FILTER ('198.51.100.0/24') UNSET PROPERTIES ('a')", ["198.51.100.0/24"], {"b": "3", "c": "4"}),
        ("SET IP FILTER ()", [], {"b": "3", "c": "4"}),
    ]:
        found = catalog.sql(f"ALTER RECIPIENT r {clause}; SHOW RECIPIENTS")
        assert only("comment ip_filter properties", found) == [("kept", networks, properties)]


def test_a_removed_table_leaves_that_share_alone(server, lake):
    table = server.share(lake.create({"id": [1]}))
    other = f"{table.share}_other"
    server.sql(f"CREATE SHARE {other}; ALTER SHARE {other} ADD TABLE {table.registered_name}")
    elsewhere = SharedTable(server.partner(other), other, table.schema, table.name)
    assert listed(table.partner, table.share) == [f"sales.{table.name}"]

    remove = f"ALTER SHARE {table.share} REMOVE TABLE {{}} SALES.{table.name}"
    server.sql(remove.format(""))
    error(table.query(), 404)
    assert table.partner.get(f"/shares/{table.share}/schemas").json().get("items", []) == []
    assert rows(elsewhere.load()) == {(("id", 1),): 1}
    assert "has no table" in server.sql_error(remove.format(""))
    assert server.sql(remove.format("IF EXISTS"))[0]["result"] == "is not in the share"


def test_add_schema_adds_the_tables_registered_at_that_moment(catalog, lake):
    names = [f"t{number:02}" for number in range(60)]
    register(catalog, lake, *(f"lake.sales.{name}" for name in names), "lake.sales2.near", "other.sales.far")
    catalog.serve("list-schemas", "list-tables")
    catalog.sql("CREATE SHARE s; ALTER SHARE s ADD TABLE lake.sales.t30")
    partner = catalog.partner("s")
    expected = [f"sales.{name}" for name in names]

    assert catalog.column("ALTER SHARE s ADD SCHEMA LAKE.Sales WITH HISTORY", "name") == expected
    register(catalog, lake, "lake.sales.z")
    assert listed(partner, "s") == expected
    assert [row["name"] for row in catalog.sql("SHOW ALL IN SHARE s") if not row["history"]] == ["sales.t30"]

    catalog.sql("ALTER SHARE s ADD SCHEMA lake.sales")
    assert listed(partner, "s") == [*expected, "sales.z"]


def test_results_print_as_tables_or_as_a_line_of_json_each(catalog):
    catalog.sql("CREATE SHARE one COMMENT 'first'; CREATE SHARE two")
    script = "SHOW SHARES; SHOW TABLES"
    printed = catalog.run("sql", script).stdout.splitlines()
    cells = [[cell.strip() for cell in line.strip("│").split("┆")] for line in printed if line.startswith("│")]
    assert [row[:2] for row in cells] == [["share", "comment"], ["one", "first"], ["two", ""]]
    assert printed[-1] == "No rows."

    shares, tables = map(json.loads, catalog.run("sql", "--json", script).stdout.splitlines())
    assert (only("share comment", shares), tables) == ([("one", "first"), ("two", None)], [])


@pytest.mark.parametrize(("words", "expected"), [("headgate ap", "apply"), ("headgate apply --dr", "--dry-run")])
def test_bash_completes_commands_and_options(server, words, expected):
    *_, before, last = words.split()
    complete = f"COMP_WORDS=({words}); COMP_CWORD={words.count(' ')}; _headgate headgate {last} {before}"
    script = f'{server.cli("completions", "bash").stdout}\n{complete}; echo "${{COMPREPLY[@]}}"'
    assert subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout.split() == [expected]


@pytest.mark.parametrize("shell", ["zsh", "fish", "powershell"])
def test_other_shells_have_completions(server, shell):
    script = server.cli("completions", shell).stdout
    assert all(word in script for word in [*COMMANDS, "dry-run"])


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples(server, command):
    done = server.cli(*command.split(), "--help")
    assert done.returncode == 0
    assert re.search(r"^(Examples?|Statements):\n  \S", done.stdout, re.MULTILINE)


def test_the_statements_in_the_help_run(catalog, lake):
    examples = catalog.run("sql", "--help").stdout.partition("Statements:\n")[2].splitlines()
    script = "\n".join(line for line in examples if "|" not in line)
    location = lake.create({"id": [1], "region": ["eu"], "year": [2025], "email": ["a@x"]}, partition_by=["year"])
    catalog.sql("CREATE FUNCTION lake.security.mask_email(email STRING) RETURN '*'")
    catalog.sql(script.replace("s3://bucket/path", location))
    assert catalog.column("SHOW RECIPIENTS", "recipient") == ["acme"]
