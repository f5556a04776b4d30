"""A file with a fault is refused whole, with its cause, before anything is changed or pruned."""

import pytest

from support.tables.handwritten import log_of

FAULTS = {
    "misspelt key": ("recipients:\n- name: r\n  ipfilter: [192.0.2.1]", ["ipfilter", "ipFilter", "line 3"]),
    "future version": (
        "tables: [{name: a.b.orders, location: 'ROOT'}]\n"
        "shares: [{name: s, tables: [{table: a.b.orders, history: true, fromVersion: 9}]}]",
        ["version 9"],
    ),
    "no table there": ("tables: [{name: a.b.c, location: 'ROOT_not'}]", ["no Delta log"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_file_changes_nothing(catalog, lake, fault):
    text, causes = FAULTS[fault]
    root = log_of(lake)
    catalog.sql("CREATE SHARE earlier; CREATE RECIPIENT earlier")
    before = catalog.stored()
    message = catalog.apply_error(text.replace("ROOT", root), "--prune")
    assert all(cause in message for cause in causes), message
    assert catalog.stored() == before
