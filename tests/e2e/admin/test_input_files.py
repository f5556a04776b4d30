"""However an editor saved a script or a YAML file, it means the same, or the message says why it cannot be read."""

import codecs
import hashlib

import pytest

from support.tables.handwritten import log_of

COMMENT = "Zürich\n東京"
FILES = {
    "sql": """\
-- Données
CREATE TABLE lake.sales.orders LOCATION 'ROOT';
CREATE SHARE `Café` COMMENT 'Zürich
東京'; -- two lines
ALTER SHARE `Café` ADD TABLE lake.sales.orders;
CREATE RECIPIENT imported;
GRANT SELECT ON SHARE `Café` TO RECIPIENT imported
""",
    "yaml": """\
tables:
- name: lake.sales.orders
  location: ROOT
shares:
- name: Café
  comment: |-
    Zürich
    東京
  tables:
  - table: lake.sales.orders
recipients:
- name: imported
  shares:
  - Café
""",
    "server": """\
version: 1
shares:
- name: Café
  schemas:
  - name: sales
    tables:
    - name: orders
      location: ROOT
authorization:
  bearerToken: old-token
""",
}


def padded(text):
    """Spaces inside the two-line comment would be part of it."""
    return "".join(line + ("\n" if line.endswith(("Zürich", "東京")) else "  \t \n") for line in text.splitlines())


SAVED = {
    "clean": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "big-endian UTF-16": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "trailing spaces": lambda text: padded(text).encode(),
}
AMBIGUOUS = {
    "UTF-16 without a mark": (lambda text: text.encode("utf-16-le"), "UTF-16 without a byte-order mark"),
    "Windows-1252": (lambda text: text.encode("cp1252", "replace"), "is not valid UTF-8"),
    "cut UTF-16": (lambda text: text.encode("utf-16")[:-1], "is not valid UTF-16"),
}


def command(kind, file):
    return ["sql", "-f", file] if kind == "sql" else ["apply", file]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("kind", FILES)
def test_a_file_gives_the_same_catalog_however_it_was_saved(catalog, lake, tmp_path, kind, saved):
    root = log_of(lake, location=lake.new_location("sales/orders"))
    file = tmp_path / "input"
    file.write_bytes(SAVED[saved](FILES[kind].replace("ROOT", root)))
    catalog.run(*command(kind, file))

    comment = {} if kind == "server" else {"comment": COMMENT}
    assert catalog.export() == {
        "tables": [{"name": "lake.sales.orders", "location": root}],
        "shares": [{"name": "Café", "tables": [{"table": "lake.sales.orders"}]} | comment],
        "recipients": [{"name": "imported", "shares": ["Café"]}],
    }
    if kind == "server":
        assert f"token#{hashlib.sha256(b'old-token').hexdigest()}" in {pk for pk, _ in catalog.stored()}


def test_standard_input_is_decoded_like_a_file(catalog):
    catalog.run("sql", input=SAVED["PowerShell"]("CREATE SHARE `Café`\n"), text=False)
    catalog.run("apply", "-", input=SAVED["PowerShell"]("shares:\n- name: Thé\n"), text=False)
    assert catalog.column("SHOW SHARES", "share") == ["Café", "Thé"]


def test_an_error_has_the_same_place_however_the_script_was_saved(server):
    script = "SHOW SHARES;\n\nCREATE SHARE `é` COMENT 'x'\n"
    for saved, encode in SAVED.items():
        assert b"line 3, column 18" in server.cli("sql", input=encode(script), text=False).stderr, saved


@pytest.mark.parametrize("saved", AMBIGUOUS)
@pytest.mark.parametrize("kind", ["sql", "yaml"])
def test_an_encoding_is_never_guessed(catalog, tmp_path, kind, saved):
    encode, cause = AMBIGUOUS[saved]
    file = tmp_path / "input"
    file.write_bytes(encode(FILES[kind]))
    done = catalog.cli(*command(kind, file))
    assert done.returncode == 1
    assert all(part in done.stderr for part in (str(file), cause, "save it as UTF-8")), done.stderr
    assert catalog.stored() == {}


def test_an_invisible_cause_is_named(catalog):
    assert "200b" in catalog.sql_error("SHOW SHARES;\u200bSHOW TABLES").lower()
    assert "tab" in catalog.apply_error("shares:\n\t- name: s\n")
