"""These tests read the latest version of every sound table, in both formats, with the official client."""

import json
from collections import Counter

import pyarrow.parquet as pq
import pytest

from conformance.corpus import INDEX, named
from conformance.exceptions import CLIENT_EXCEPTIONS, COPIED_FOR_A_CAUSE, NO_NTZ
from conformance.responses import (
    AS_CLIENT,
    AS_SPARK,
    assert_files_are_the_tables_own,
    copies_in,
    download_rows,
    files_of,
    schema_of,
)
from support.clients.partner import error
from support.tables.lake import rows

WITH_FEATURES = [name for name in named("rows") if INDEX[name].get("minReaderVersion") != 1]
HINTED_TYPES = {"long": "long", "integer": "int", "string": "string"}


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


def assert_a_hint_loses_no_row(table, form, fields, expected):
    """The hint asks for the greatest value of the first column that has a type which hints know."""
    for field in fields:
        name, kind = field["name"], HINTED_TYPES.get(str(field["type"]))
        if kind and (values := {dict(row)[name] for row in expected} - {None}):
            sides = [{"op": "column", "name": name}, {"op": "literal", "value": str(max(values))}]
            hint = json.dumps({"op": "equal", "children": [side | {"valueType": kind} for side in sides]})
            given = rows(table.load(use_delta_format=form == "delta", jsonPredicateHints=hint))
            assert Counter(row for row in expected.elements() if (name, max(values)) in row) <= given <= expected
            return


@pytest.mark.parametrize("form", AS_CLIENT)
@pytest.mark.parametrize("name", named("rows"))
def test_by_default_a_table_gives_its_rows_or_a_refusal_that_names_the_feature(samples, count, name, form):
    sample = samples(name)
    table = sample.by_default
    line = f"by default, {form} format"
    response, metadata = table.query(AS_CLIENT[form]), table.get("/metadata", AS_CLIENT[form])
    features = sample.features_beyond_parquet()
    if "variantType" in features:
        assert all("variantType" in error(refusal, 400) for refusal in (response, metadata))
        with pytest.raises(Exception, match=r"(?s)400 Client Error.*variantType"):
            table.load(use_delta_format=form == "delta")
        count(f"{line}: refused, naming the feature")
        return

    assert response.headers["delta-sharing-capabilities"].split(";")[0] == f"responseformat={form}"
    for answer in response, metadata, table.get("/version"):
        assert answer.headers["delta-table-version"] == str(sample.facts["version"])
    assert not any("deletionVector" in file for file in files_of(response))
    copies = copies_in(response, sample)
    must_be_copied = features - {"columnMapping"} if form == "delta" else features
    assert bool(copies) == bool(sample.facts["files"] and (must_be_copied or (name, form) in COPIED_FOR_A_CAUSE))
    if not copies:
        assert len(files_of(response)) == sample.facts["files"]
        assert_files_are_the_tables_own(response, sample)
    count(f"{line}: tables with copies", bool(copies))
    count(f"{line}: bytes of copies", sum(file["size"] for file in copies))

    expected = rows(sample.widened_files()) if name == "type-widening" else expected_rows(sample)
    fields = schema_of(response)["fields"]
    lacks_a_type = form == "parquet" and any(field["type"] == "timestamp_ntz" for field in fields)
    exception = CLIENT_EXCEPTIONS.get((name, form), NO_NTZ if lacks_a_type else None)
    if exception is None:
        frame = table.load(use_delta_format=form == "delta")
        assert (
            list(frame.columns)
            == (sample.expected if sample.expected is not None else sample.widened_files()).column_names
        )
        assert rows(frame) == expected
        assert_a_hint_loses_no_row(table, form, fields, expected)
        count(f"{line}: rows equal through the client")
        return

    assert download_rows(response, exception.zone) == expected
    if exception.raises:
        with pytest.raises(Exception, match=exception.raises):
            table.load(use_delta_format=form == "delta")
        count(f"{line}: rows equal from the files, and the client raises an error")
    else:
        given = rows(table.load(use_delta_format=form == "delta"))
        assert given != expected
        assert without(exception.differs_in, given) == without(exception.differs_in, expected)
        count(f"{line}: rows equal from the files, and the client differs in one column")
    if form == "parquet" and (name, "delta") not in CLIENT_EXCEPTIONS:
        # A client that offers both formats gets the one that it can read.
        assert rows(table.load()) == expected


@pytest.mark.parametrize("name", WITH_FEATURES)
def test_with_its_whole_history_a_table_with_features_is_read_from_its_own_files(samples, count, name):
    sample = samples(name)
    features = sample.features_beyond_parquet()
    response = sample.with_history.query(AS_SPARK)
    assert len(files_of(response)) == sample.facts["files"]
    assert_files_are_the_tables_own(response, sample)
    if features & {"typeWidening", "variantType"}:
        assert download_rows(response, "UTC") == expected_rows(sample)
        count("with history, delta format: rows equal from the own files, whose feature the client does not offer")
    elif features:
        assert rows(sample.with_history.load(use_delta_format=True)) == expected_rows(sample)
        count("with history, delta format: rows equal through the client, with vectors or column mapping")


def test_every_listed_exception_is_about_a_table_that_is_run():
    assert {name for name, _ in CLIENT_EXCEPTIONS | COPIED_FOR_A_CAUSE} <= set(named("rows"))
    assert {entry["outcome"] for entry in INDEX.values()} == {"rows", "error", "outside-root", "rows-or-unsupported"}
