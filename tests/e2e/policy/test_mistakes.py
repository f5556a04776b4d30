"""SQL and YAML that would show more than was meant is refused, with the cause and the right spelling."""

import json
import re
import time
from datetime import date

import pytest

from support.stack.policies import adding_again, ids, set_filter, share_view
from support.stack.server import unique

ORDERS = {
    "id": [1, 2],
    "region": ["EU", "US"],
    "day": [date(2026, 5, 1), date(2018, 5, 1)],
    "code": [20260501, 20180501],
}
PARAMETERS = "id BIGINT, region STRING, day DATE, code BIGINT"
COMPARED = ["compares a date or time with a number", "DATE '2024-01-31'"]
QUOTED = ["in double quotes is text", "write `REGION`"]


@pytest.fixture
def location(lake):
    return lake.create(ORDERS, partition_by=["region", "day", "code"])


def assert_says(message, words):
    assert all(word in message for word in words), message


def file_with(location, *, body="true", query="SELECT id FROM a.b.orders", partition="true"):
    """Each value is YAML as it stands after its key, and may go on in lines that are indented by 8."""
    return f"""functions:
- name: a.b.rule
  parameters: [{PARAMETERS}]
  body: {body}
tables:
- name: a.b.orders
  location: {location}
  rowFilter: {{function: a.b.rule, columns: [id, region, day, code]}}
views:
- name: a.b.report
  query: {query}
shares:
- name: s
  tables:
  - table: a.b.orders
    partitions:
    - {partition}
recipients: [{{name: r, shares: [s]}}]
"""


def previewed_ids(catalog):
    return [row["id"] for row in json.loads(catalog.run("preview", "r", "s.b.orders", "--json").stdout)]


def test_a_mistake_is_refused_in_every_statement(server, location):
    table = server.share(location)
    mistake = "day BETWEEN 20240101 AND 20300101"
    source, name = table.registered_name, f"lake.slips.{unique('slip')}"
    for statement in [
        adding_again(table, f"PARTITION (region = 'EU'), ({mistake})"),
        f"CREATE FUNCTION {name}({PARAMETERS}) RETURN {mistake}",
        f"CREATE FUNCTION {name}({PARAMETERS}) RETURN CASE WHEN is_member('all') OR {mistake} THEN id END",
        f"CREATE VIEW {name} AS SELECT id FROM {source} WHERE {mistake}",
        f"CREATE VIEW {name} AS SELECT id FROM {source} GROUP BY id, region, day, code HAVING {mistake}",
        f"CREATE VIEW {name} AS SELECT id FROM {source} JOIN (SELECT 1 AS one) ON id = one OR {mistake}",
        f"CREATE VIEW {name} AS SELECT id FROM {source} WHERE id IN (SELECT id FROM {source} WHERE {mistake})",
    ]:
        assert_says(server.sql_error(statement), COMPARED)


@pytest.mark.parametrize(
    "meant",
    [
        "day >= '2024-01-01'",
        "code >= 20240101 - 1",
        "day BETWEEN '2024-01-01' AND DATE '2030-01-01'",
        '`REGION` <> "US"',
    ],
)
def test_the_right_spelling_is_served(server, location, meant):
    table = server.share(location)
    assert ids(share_view(server, table, f"SELECT id FROM {table.registered_name} WHERE {meant}")) == [1]
    server.sql(adding_again(table, f"PARTITION ({meant})"))
    assert ids(table) == [1]


def test_a_mistake_is_refused_in_every_part_of_a_file(catalog, location):
    mistake = "\"REGION\" <> 'US'"
    for part, text in {
        "body": mistake,
        "partition": mistake,
        "query": f"SELECT id FROM a.b.orders WHERE {mistake}",
    }.items():
        assert_says(catalog.apply_error(file_with(location, **{part: json.dumps(text)})), QUOTED)
    assert catalog.stored() == {}


def test_a_mistake_that_only_the_table_shows_is_refused_in_a_rule_and_a_replacement(server, location):
    definition = "(v STRING) RETURN v >= 20240101"
    table, name = server.share(location), f"lake.slips.{unique('slip')}"
    setting = f"ALTER TABLE {table.registered_name} SET ROW FILTER {name} ON (day)"
    assert_says(server.sql_error(f"CREATE FUNCTION {name}{definition}; {setting}"), COMPARED)

    function = set_filter(server, table, "(v STRING) RETURN v = 'EU' OR v LIKE '2026%'", "day")
    assert_says(server.sql_error(f"CREATE OR REPLACE FUNCTION {function}{definition}"), COMPARED)
    assert ids(table) == [1]


def test_the_engine_refuses_a_comparison_whose_types_only_it_knows(server):
    declared = f"CREATE FUNCTION lake.slips.{unique('slip')}(m MAP<INT, STRING>, d DATE) RETURN d > map_keys(m)[0]"
    assert_says(server.sql_error(declared), COMPARED)


def test_a_file_may_change_a_function_together_with_its_rule_but_not_against_it(catalog, location):
    def document(parameter, body, column):
        rule = {"function": "a.b.rule", "columns": [column]}
        return {
            "functions": [{"name": "a.b.rule", "parameters": [parameter], "body": body}],
            "tables": [{"name": "a.b.orders", "location": location, "rowFilter": rule}],
        }

    catalog.apply(document("v DATE", "v >= '2024-01-01'", "day"))
    before = catalog.stored()
    assert "between a time and a number" in catalog.apply_error(document("v BIGINT", "v >= 20240101", "day"))
    assert catalog.stored() == before
    assert catalog.apply(document("v BIGINT", "v >= 20240101", "code"))[-1] == "Applied."


def test_a_tag_is_refused_in_either_kind_of_file(catalog, location):
    for text, line in [
        (file_with(location, partition="! (region = 'US')"), 17),
        (file_with(location, body="!!str region = 'EU'"), 4),
        ("shares: []\nauthorization:\n  bearerToken: !secret", 3),
    ]:
        message = catalog.apply_error(text)
        assert_says(message, [f"at line {line}", "for a tag", "write NOT"])
        assert "secret" not in message
    assert catalog.stored() == {}


def test_a_folded_comment_is_refused_in_every_part_of_a_file(catalog, location):
    lines = "code > 0 -- no tests\n        AND region = 'EU'"
    for part, start in {"body": "", "partition": "", "query": "SELECT id FROM a.b.orders WHERE "}.items():
        for style in (">\n        {}", "{}", '"{}"'):
            message = catalog.apply_error(file_with(location, **{part: style.format(start + lines)}))
            assert_says(message, ["at line", "YAML folds", "| block"])
    assert catalog.stored() == {}


@pytest.mark.parametrize(
    "value",
    [
        "|\n        code > 0 -- no tests\n        AND region = 'EU'",
        ">\n        region <> '! -- '\n        AND region = 'EU' -- no others",
        "|\n        region = 'EU' -- was region = 'US' OR region = 'EU'",
    ],
)
@pytest.mark.parametrize("part", ["body", "partition"])
def test_a_comment_that_hides_nothing_is_applied_and_exported(catalog, location, part, value):
    catalog.apply(file_with(location, **{part: value}))
    assert previewed_ids(catalog) == [1]
    assert catalog.apply(catalog.run("export").stdout) == ["Nothing to change."]


LONG = {"word": "x" * 20_000, "words": "xx " * 7000, "lines": "xx\n" * 7000}


def assert_brief(message):
    assert len(message) < 900 and not re.search(r"[x .\\n]{121}", message.replace("  ", "")), message[:3000]


@pytest.mark.parametrize("long", LONG)
def test_an_error_in_a_script_quotes_a_lines_worth(server, location, long):
    table = server.share(location)
    for statement in [
        "@",
        "CREATE SHARE `@`",
        "CREATE SHARE s '@'",
        "CREATE SHARE s COMMENT '@",
        "CREATE TABLE a.b.c LOCATION '@'",
        "CREATE RECIPIENT r IP FILTER ('@')",
        "CREATE RECIPIENT r TOKEN LIFETIME '@'",
        "CREATE FUNCTION a.b.c(n INT) RETURN `@`",
        "CREATE FUNCTION a.b.c(n INT) RETURN `@`(n)",
        "CREATE FUNCTION a.b.c(n INT) RETURN n '@'",
        "CREATE FUNCTION a.b.c(n INT) RETURN DATE '@' > n",
        adding_again(table, "(`@`)"),
        adding_again(table, "PARTITION (code > CAST('@' AS INT))"),
        f"CREATE VIEW a.b.c AS SELECT `@` FROM {table.registered_name}",
        f"CREATE VIEW a.b.c AS SELECT upper('@') FROM {table.registered_name}",
        "SELECT `@` FROM system.access.audit",
    ]:
        assert_brief(server.sql_error(statement.replace("@", LONG[long])))


@pytest.mark.parametrize("long", LONG)
def test_an_error_in_a_file_quotes_a_lines_worth(catalog, location, long):
    text = json.dumps(LONG[long])
    for document in [
        text,
        f"? {text}\n: 1",
        f"shares: {text}",
        f"shares: [{{name: {text}}}]",
        f"tables: [{{name: {text}}}]",
        f"recipients: [{{name: r, authentication: {text}}}]",
        f"functions: [{{name: a.b.c, parameters: [{text}], body: 'true'}}]",
        f"functions: [{{name: a.b.c, returns: {text}, body: 'true'}}]",
        file_with(location, body=text),
        file_with(location, partition=text),
        file_with(location, partition=json.dumps(f"other = '{LONG[long]}'")),
        file_with(location, query=text),
        f"authorization: {{bearerToken: ''}}\nshares: [{{name: {text}}}]\n? {text}\n: 1",
    ]:
        assert_brief(catalog.apply_error(document))


@pytest.mark.parametrize(("opening", "closing"), ["()", "[]", "{}", ("ARRAY<", ">"), ("[]", ""), ("", ")")])
def test_twenty_thousand_brackets_are_refused_at_once(catalog, opening, closing):
    brackets = f"{opening * 20_000}{closing * 20_000}"
    scripts = ["@", "SELECT a@", "CREATE FUNCTION a.b.c(n INT@) RETURN 1", "CREATE VIEW a.b.c AS SELECT @"]
    files = [
        "@",
        "shares: @",
        "functions: [{name: a.b.c, body: 'a@'}]",
        "functions: [{name: a.b.c, returns: 'INT@', body: '1'}]",
    ]
    for refusal, texts in [(catalog.sql_error, scripts), (catalog.apply_error, files)]:
        for text in texts:
            started = time.monotonic()
            message = refusal(text.replace("@", brackets))
            assert time.monotonic() - started < 5 and len(message) < 900, (text, message[:3000])


def test_a_partition_clause_has_at_most_a_thousand_brackets(server, location):
    table = server.share(location)

    def adding(count):
        return adding_again(table, "PARTITION " + ",".join(f"(code={20260501 + n})" for n in range(count)))

    for count in (1001, 20_000):
        started = time.monotonic()
        assert "at most 1000 brackets" in server.sql_error(adding(count))
        assert time.monotonic() - started < 20
    server.sql(adding(1000))
    assert ids(table) == [1]
