"""A file with a fault is refused whole, with its cause, before anything is changed or pruned."""

import pytest

from support.tables.handwritten import log_of

TABLES = "tables: [{name: a.b.orders, location: 'ROOT'}]\n"


def shared(entries):
    return TABLES + f"shares: [{{name: s, tables: [{entries}]}}]"


FAULTS = {
    "empty": ("# nothing yet\n", ["none of the sections"]),
    "misspelt key": ("recipients:\n- name: r\n  ipfilter: [192.0.2.1]", ["ipfilter", "ipFilter", "line 3"]),
    "misspelt section": ("recipient: []", ["recipients"]),
    "repeated key": ("recipients:\n- name: r\n  ipFilter: [192.0.2.1]\n  ipFilter: []", ["duplicate", "ipFilter"]),
    "repeated name": ("shares: [{name: s}, {name: S}]", ["share s is listed twice"]),
    "bad network": ("recipients:\n- name: r\n  ipFilter: [192.0.2.7/24]", ["192.0.2.0/24", "line 3"]),
    "bare number": ("recipients:\n- name: r\n  tokenLifetime: 30", ["not a duration", "line 3"]),
    "unknown table": (shared("{table: a.b.order}"), ["Did you mean a.b.orders?"]),
    "unknown share": ("shares: [{name: sales}]\nrecipients: [{name: r, shares: [sale]}]", ["Did you mean sales?"]),
    "version without history": (shared("{table: a.b.orders, fromVersion: 1}"), ["needs history"]),
    "future version": (shared("{table: a.b.orders, history: true, fromVersion: 9}"), ["version 9"]),
    "no table there": ("tables: [{name: a.b.c, location: 'ROOT_not'}]", ["no Delta log"]),
    "one location twice": (
        "tables: [{name: a.b.c, location: 'ROOT'}, {name: a.b.d, location: 'ROOT/'}]",
        ["listed twice"],
    ),
    "negation read as a tag": (
        "functions:\n- name: a.b.f\n  parameters: [hidden BOOLEAN]\n  body: ! hidden",
        ["line 4", "write NOT"],
    ),
    "nested": ("tables: [{name: a.b.c, location: 'ROOT'}, {name: a.b.d, location: 'ROOT/inner'}]", ["nest"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_file_changes_nothing(catalog, lake, fault):
    text, causes = FAULTS[fault]
    root = log_of(lake)
    log_of(lake, location=f"{root}/inner")
    catalog.sql("CREATE SHARE earlier; CREATE RECIPIENT earlier")
    before = catalog.stored()
    message = catalog.apply_error(text.replace("ROOT", root), "--prune")
    assert all(cause in message for cause in causes), message
    assert catalog.stored() == before
