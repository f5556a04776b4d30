"""This module has the fixtures that only the tests of the protocol use."""

import pytest

from support.stack.internals import all_but


@pytest.fixture
def without_copies(new_functions):
    """These functions may copy nothing unasked."""
    used = all_but("table-metadata", "query-table", "table-changes", "worker")
    return new_functions({"HEADGATE_COPY_LIMIT_BYTES": "0"}, without=used)
