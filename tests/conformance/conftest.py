"""This module uploads and shares the test tables, and prints the closing summary."""

from collections import Counter
from functools import cache

import pytest

from conformance.corpus import Sample, unpack
from support.clients.partner import SharedTable


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    return unpack("delta-tables", tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="session")
def samples(server, lake, tables):
    """Uploads and shares a table the first time that it is asked for."""
    server.sql("CREATE SHARE conformance")
    partner = server.partner("conformance")

    @cache
    def sample(name):
        location = lake.new_location(name)
        table = name.lower().replace("-", "_")
        lake.upload(tables / name / "table", location)
        server.sql(
            f"CREATE TABLE lake.samples.t_{table} USING DELTA LOCATION '{location}';"
            f"ALTER SHARE conformance ADD TABLE lake.samples.t_{table} WITH CHANGE DATA FEED"
        )
        return Sample(name, tables / name, location, SharedTable(partner, "conformance", "samples", f"t_{table}"))

    return sample


@pytest.fixture
def count(record_property):
    """Files the test under a line of the closing summary. It counts only if the test passes."""
    return lambda line: record_property("conformance", line)


def pytest_terminal_summary(terminalreporter):
    passed = terminalreporter.getreports("passed")
    counts = Counter(line for report in passed for name, line in report.user_properties if name == "conformance")
    terminalreporter.section("conformance")
    for line, number in sorted(counts.items()):
        terminalreporter.line(f"{number:5}  {line}")
    failed = terminalreporter.getreports("failed") + terminalreporter.getreports("error")
    terminalreporter.line(f"{len(failed):5}  failed")
