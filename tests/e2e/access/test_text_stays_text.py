"""HTML, quotes and terminal escapes in what people type stay text, wherever it is shown."""

import json
import unicodedata
from dataclasses import replace
from urllib.parse import quote

import pytest
import requests
import yaml

from support.clients.browser import browser_page, open_alone
from support.clients.partner import SharedTable, error
from support.stack.deployment import deployment
from support.stack.gateway_events import call_from
from support.stack.recipients import download

REVERSE = "\u202e"
# A name can hold no space, slash or control.
NAME = f"<b>x<img\"'&amp;`{REVERSE}<script>"
QUOTED = "`" + NAME.replace("`", "``") + "`"
TEXT = f'</span><b>bold</b> "it\'s" \x1b[31m\x1b]0;title\x07 \x9b2J\x7f {REVERSE}\u2028\nforged: [line'
LITERAL = "'" + TEXT.replace("'", "''") + "'"
# What an HTTP header can carry.
AGENT = f'<b>agent</b> "it\'s" \x9b2J {REVERSE}\tend'
STATEMENTS = [
    "SHOW SHARES",
    "SHOW RECIPIENTS",
    "SHOW TABLES",
    f"SHOW ALL IN SHARE {QUOTED}",
    f"SHOW GRANTS ON SHARE {QUOTED}",
    f"DESCRIBE SHARE {QUOTED}",
    f"DESCRIBE RECIPIENT {QUOTED}",
    f"DESCRIBE TABLE lake.sales.{QUOTED}",
    "SELECT * FROM system.access.audit",
    "SELECT * FROM system.information_schema.recipients",
    f"SELECT 1 AS {QUOTED}",
]


@pytest.fixture(scope="module")
def own(server, lake, tmp_path_factory):
    functions = ("query-table", "activation-page", "activation-download")
    with deployment(server, tmp_path_factory.mktemp("text"), *functions) as own:
        [created] = own.sql(
            f"CREATE TABLE lake.sales.{QUOTED} LOCATION '{lake.create({'id': [1]})}';"
            f"CREATE SHARE {QUOTED} COMMENT {LITERAL}; ALTER SHARE {QUOTED} ADD TABLE lake.sales.{QUOTED};"
            f"CREATE RECIPIENT {QUOTED} COMMENT {LITERAL} PROPERTIES ({LITERAL} = {LITERAL}) TOKEN LIFETIME '2 days'"
        )
        own.sql(f"GRANT SELECT ON SHARE {QUOTED} TO RECIPIENT {QUOTED}")
        table = SharedTable(download(own, NAME, created["activation_link"]), quote(NAME), "sales", quote(NAME))
        headers = {"Authorization": f"Bearer {table.partner.token}", "User-Agent": AGENT}
        names = {"share": table.share, "schema": table.schema, "table": table.name}
        assert call_from(own, "203.0.113.9", "query-table", headers, "{}", **names).status_code == 200
        # A recipient can put any text into the audit, as the name of a table that it asks for.
        error(replace(table, name=quote(TEXT, safe="")).query(), 404)
        own.sql(f"ALTER RECIPIENT {QUOTED} ROTATE TOKEN EXPIRE OLD IN '1 day'")
        yield own


def assert_inert(output):
    acting = {c for c in output if c != "\n" and (unicodedata.category(c) in ("Cc", "Zl", "Zp") or c == REVERSE)}
    assert acting == set()
    assert not any(line.startswith("forged") for line in output.splitlines())


@pytest.mark.parametrize("form", [[], ["--json"]], ids=["table", "json"])
def test_results_cannot_act_on_a_terminal(own, form):
    output = own.output("sql", *form, ";".join(STATEMENTS))
    assert_inert(output)
    assert output.count("<script>") >= len(STATEMENTS) and "<b>bold</b>" in output and "<b>agent</b>" in output


def test_json_gives_the_text_back_exactly(own):
    [recipient] = own.sql("SHOW RECIPIENTS")
    assert (recipient["recipient"], recipient["comment"], recipient["properties"]) == (NAME, TEXT, {TEXT: TEXT})
    assert own.sql("SELECT share_name, comment FROM system.information_schema.shares") == [
        {"share_name": NAME, "comment": TEXT}
    ]
    trail = [json.loads(line) for line in own.output("audit", "--json").splitlines()]
    assert AGENT in {record["user_agent"] for record in trail}
    assert {NAME, TEXT} <= {record["request_params"]["table"] for record in trail}


@pytest.mark.parametrize("command", ["audit", "audit --json", "usage", "usage --html", "export"])
def test_reports_cannot_act_on_a_terminal(own, command):
    output = own.output(*command.split())
    assert_inert(output)
    assert "bold" in output


@pytest.mark.parametrize(
    "statement",
    [
        f"DESCRIBE SHARE {QUOTED[:-1]}x`",
        f"CREATE SHARE {QUOTED}",
        f"CREATE SHARE `{TEXT}`",
        f"CREATE RECIPIENT r IP FILTER ({LITERAL})",
        f"SELECT CAST({LITERAL.replace(chr(10), '')} AS INT)",
    ],
    ids=["a suggestion", "a duplicate", "a bad name", "a bad network", "a failed query"],
)
def test_errors_cannot_act_on_a_terminal(own, statement):
    done = own.cli("sql", statement, text=False)
    assert done.returncode == 1 and b"<b>" in done.stderr
    assert_inert(done.stderr.decode())


def test_an_exported_file_holds_the_text_exactly(own):
    exported = yaml.safe_load(own.output("export"))
    [share] = exported["shares"]
    [recipient] = exported["recipients"]
    assert (share["name"], share["comment"]) == (NAME, TEXT)
    assert (recipient["name"], recipient["comment"], recipient["properties"]) == (NAME, TEXT, {TEXT: TEXT})


def test_the_activation_page_shows_a_name_as_text(own):
    link = own.sql(f"DESCRIBE RECIPIENT {QUOTED}")[0]["activation_link"]
    assert "<b>" not in requests.get(f"{own.endpoint}/activation/{quote('<b>x')}").text
    with browser_page() as page:
        open_alone(page, link)
        assert page.locator(".name").text_content() == NAME
        assert (page.locator("b, img").count(), page.locator("script").count()) == (0, 1)


def test_the_usage_page_shows_names_as_text(own, tmp_path):
    own.output("usage", "--html", tmp_path / "usage.html")
    with browser_page() as page:
        open_alone(page, (tmp_path / "usage.html").as_uri())
        assert page.locator("b, img, script").count() == 0
        for title, text in [
            ("Tokens to rotate", "<b>x<img\"'&amp;"),
            ("By recipient", "<script>"),
            ("By table", "</span>"),
        ]:
            assert text in page.locator("section", has_text=title).inner_text()


def test_a_log_line_stays_one_json_object(own):
    assert [line["recipient"] for line in own.logs("query-table") if "recipient" in line] == [NAME, NAME]
