"""These tests read the latest version of every sound table, in both formats."""

import json
from collections import Counter

import pyarrow.parquet as pq
import pytest

from conformance.corpus import INDEX, named
from conformance.exceptions import CLIENT_EXCEPTIONS
from conformance.responses import HEADERS, assert_files_are_the_tables_own, download_rows, files_of
from support.clients.partner import error
from support.tables.lake import rows


def records_in(add):
    return json.loads(add["stats"])["numRecords"]


def expected_rows(sample):
    if sample.expected is not None:
        expected = rows(sample.expected)
    else:
        # No reader at hand opens these. Their logs remove nothing, so their rows are those of all their files.
        assert not any("remove" in action for commit in sample.commits().values() for action in commit)
        files = (sample.folder / "table").glob("*.parquet")
        expected = sum((rows(pq.ParquetFile(file).read()) for file in files), Counter())
    logged = (action["add"] for commit in sample.commits().values() for action in commit if "add" in action)
    counted = sample.facts.get("rows")
    assert expected.total() == (sum(map(records_in, logged)) if counted is None else counted)
    return expected


def without(column, bag):
    return Counter(tuple(pair for pair in row if pair[0] != column) for row in bag.elements())


@pytest.mark.parametrize("form", HEADERS)
@pytest.mark.parametrize("name", named("rows"))
def test_a_table_gives_its_rows_or_a_refusal_that_names_the_feature(samples, count, name, form):
    sample = samples(name)
    response = sample.shared.query(HEADERS[form])
    metadata = sample.shared.get("/metadata", HEADERS[form])
    if form == "parquet" and (features := sample.features_beyond_parquet()):
        for refusal in response, metadata:
            message = error(refusal, 400)
            assert all(word in message for word in [*features, "responseformat=delta"])
        count("tables in parquet format: refused, naming the feature")
        return

    assert len(files_of(response)) == sample.facts["files"]
    assert response.headers["delta-sharing-capabilities"].split(";")[0] == f"responseformat={form}"
    for answer in response, metadata, sample.shared.get("/version"):
        assert answer.headers["delta-table-version"] == str(sample.facts["version"])
    assert_files_are_the_tables_own(response, sample)

    expected = expected_rows(sample)
    exception = CLIENT_EXCEPTIONS.get((name, form))
    if exception is None:
        frame = sample.shared.load(use_delta_format=form == "delta")
        assert list(frame.columns) == sample.expected.column_names
        assert rows(frame) == expected
        count(f"tables in {form} format: rows equal through the client")
        return

    assert download_rows(response, exception.zone) == expected
    if exception.raises:
        with pytest.raises(Exception, match=exception.raises):
            sample.shared.load(use_delta_format=form == "delta")
    else:
        given = rows(sample.shared.load(use_delta_format=form == "delta"))
        assert given != expected
        assert without(exception.differs_in, given) == without(exception.differs_in, expected)
    count(f"tables in {form} format: rows equal from the files, a client exception")


def test_every_listed_exception_is_about_a_table_that_is_run():
    assert {name for name, _ in CLIENT_EXCEPTIONS} <= set(named("rows"))
    assert {entry["outcome"] for entry in INDEX.values()} == {"rows", "error", "outside-root", "rows-or-unsupported"}


@pytest.mark.parametrize("name", [name for name, _ in CLIENT_EXCEPTIONS if (name, "delta") not in CLIENT_EXCEPTIONS])
def test_a_client_that_offers_both_formats_gets_the_one_that_it_can_read(samples, name):
    assert rows(samples(name).shared.load()) == expected_rows(samples(name))
